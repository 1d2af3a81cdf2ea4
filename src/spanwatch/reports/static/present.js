// A site's present state, from the small files that are written at every update.
"use strict";

spanwatch.present = (() => {
  const PARTS = 16;
  const ONE_ROW = ["outlook", "watch", "deicing"];
  const showing = new Map();

  async function read(kind, name) {
    const part = [...name].reduce((sum, letter) => sum + letter.codePointAt(0), 0) % PARTS;
    const file = await spanwatch.reread(`data/now/${kind}.${part}.js`).catch(() => null);
    const site = file?.sites.find(([each]) => each === name)?.[1];
    if (!site) return null;
    const tables = Object.entries(file.columns).map(([table, columns]) => {
      const rows = (site[table] ?? []).map((row) => Object.fromEntries(columns.map((key, at) => [key, row[at]])));
      return [table, ONE_ROW.includes(table) ? rows[0] ?? null : rows];
    });
    return { ...site, ...Object.fromEntries(tables), written: file.written, hours: file.hours };
  }

  // Draws the warnings and the current to apply, and again after each update. Returns the site's
  // rows, or null. `redrawn` is called with those of each later update.
  async function present(kind, name, holder, redrawn) {
    const ticket = {};
    showing.set(holder, ticket);
    const site = await read(kind, name);
    if (showing.get(holder) !== ticket) return site;
    if (site) {
      holder.innerHTML = site.html; // rendered by the pipeline, with users' text escaped
      spanwatch.tick();
      spanwatch.onUpdate(site.written, async () => {
        if (showing.get(holder) !== ticket) return;
        const next = await present(kind, name, holder, redrawn);
        redrawn?.(next);
      });
    } else {
      const words = `Nothing is known of the present state of ${kind} ${name}. It may have left the project, or the overview may not have been written since it came.`;
      holder.replaceChildren(spanwatch.element("p", words, { className: "callout warn" }));
    }
    holder.dataset.showing = name;
    return site;
  }

  return present;
})();
