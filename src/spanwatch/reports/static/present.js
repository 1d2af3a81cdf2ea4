// A site's present state, from the small files that are written at every update.
"use strict";

spanwatch.present = (() => {
  const PARTS = 16;
  const ONE_ROW = ["outlook", "span"];
  const { element } = spanwatch;
  const KINDS = { terminal: tr("Terminal"), station: tr("Station"), circuit: tr("Line") };
  const showing = new Map();

  // An alarm's time left and its reading's age, by the reader's clock.
  const units = [["year", 525960], ["month", 43830], ["day", 1440], ["hour", 60], ["minute", 1]]
    .map(([unit, minutes]) => [minutes, new Intl.NumberFormat(document.documentElement.lang, { style: "unit", unit })]);
  function count() {
    for (const time of document.querySelectorAll("time[data-apart]")) {
      const apart = Math.abs(Date.parse(time.dateTime) - Date.now()) / 60000;
      const [minutes, format] = units.find(([size]) => apart >= 2 * size) ?? units.at(-1);
      const words = format.format(Math.floor(apart / minutes));
      if (time.textContent !== words) time.textContent = words;
    }
  }
  count();
  setInterval(count, 5000);

  async function read(kind, name) {
    const part = [...name].reduce((sum, letter) => sum + letter.codePointAt(0), 0) % PARTS;
    const file = await spanwatch.reread(`data/now/${kind}.${part}.js`).catch(() => null);
    const { site, ...tables } = Object.fromEntries(Object.entries(file?.tables ?? {}).map(([table, columns]) => {
      const row = (at) => Object.fromEntries(Object.entries(columns).map(([key, cells]) => [key, cells[at]]));
      const rows = Object.values(columns)[0].flatMap((site, at) => (site === name ? [row(at)] : []));
      return [table, ONE_ROW.includes(table) ? rows[0] ?? null : rows];
    }));
    return site?.length ? { ...site[0], ...tables, ...file.shared } : null;
  }

  const callout = (words, kind = "") => element("p", words, { className: `callout ${kind}` });

  function unlisted({ outlook }) {
    const last = { time: outlook?.issued_time, mm: Math.max(outlook?.now_mm, 0).toFixed(1) };
    if (outlook?.state === "silent") return callout(tr("Its ice is unknown: it has been silent since {time}.", last), "warn");
    if ((outlook?.now_mm ?? null) === null || outlook.state === "fault") {
      return callout(tr("Its ice is unknown: it has no usable readings."), "warn");
    }
    return callout(tr("This terminal has no open warning. Its reading at {time} showed {mm} mm of ice.", last));
  }

  function draw(holder, kind, site) {
    const line = site.heading ? `<article class="line panel">${site.rows && kind !== "station" ? site.columns : ""}${site.heading}${site.rows ?? ""}</article>` : "";
    holder.innerHTML = site.banners + site.stamp + line; // rendered by the pipeline, with users' text escaped
    if (kind !== "circuit") holder.querySelectorAll("details").forEach((details) => { details.open = true; });
    if (site.wrong) holder.append(callout(`${tr("No current results.")} ${site.wrong}`, "bad"));
    if (!site.rows) holder.append(kind === "terminal" ? unlisted(site) : callout(kind === "station" ? tr("This station has no open warning.") : `${tr("This line has no open warning.")} ${site.reason ?? ""}`));
    spanwatch.tick();
    count();
  }

  // Draws the line's instruction and the site's warnings, and again after each update. Returns the
  // site's rows, or null. `redrawn` is called with those of each later update.
  async function present(kind, name, holder, redrawn) {
    const ticket = {};
    showing.set(holder, ticket);
    const site = await read(kind, name);
    if (showing.get(holder) !== ticket) return site;
    if (site) {
      draw(holder, kind, site);
      spanwatch.onUpdate(site.written, async () => {
        if (showing.get(holder) !== ticket) return;
        const next = await present(kind, name, holder, redrawn);
        redrawn?.(next);
      });
    } else {
      holder.replaceChildren(callout(tr("Nothing is known of the present state of {name}. It may have left the project, or the console may not have been written since it came.", { name }), "warn"));
    }
    holder.dataset.showing = name;
    // Every table that is downloaded from this part of the page names the site in a column.
    const story = holder.closest("[data-part=story], [data-site-kind]");
    Object.assign((story?.dataset.site ? document.body : story ?? holder).dataset, { aboutLabel: KINDS[kind], about: name });
    return site;
  }

  return present;
})();
