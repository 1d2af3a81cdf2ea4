// The part of a station's or a circuit's page that changes at every update.
"use strict";

(() => {
  const { element } = spanwatch;
  const root = document.querySelector("[data-site-kind]"), kind = root.dataset.siteKind;
  const part = (name) => document.querySelector(`[data-part="${name}"]`);
  const LIMITS = { span: "its span", equipment: "its equipment", silent: "its fallback: no forecast" };
  const number = (key, label, digits = 0) => ({ key, label, digits, kind: "number" });
  const Kind = kind === "station" ? "Station" : "Circuit";
  let nextHour;

  function columnsOf(site) {
    const addresses = new Map(site.addresses);
    const emergency = Object.keys(site.forecast[0]).filter((key) => key.startsWith("emergency_"))
      .filter((key) => site.forecast.some((row) => row[key] !== row.rating_a))
      .map((key) => number(key, `For ${key.match(/\d+/)[0]} min, A`));
    return [
      { key: "time", label: "Hour from", kind: "time" }, { key: "state", label: "State", kind: "tag" },
      number("rating_a", "Rating, A"), number("rating_mva", "MVA"), ...emergency,
      { key: "limited_by", label: "Limited at", link: (row) => addresses.get(row.limited_by) },
      { key: "limit", label: "By" }, { key: "weather", label: "Weather", kind: "tag" },
      number("forecast_air_c", "Forecast air with margin, °C", 1), number("assumed_air_c", "Assumed air, °C", 1),
      number("wind_speed_ms", "Forecast wind, m/s", 1), number("credited_wind_ms", "Cross wind counted on, m/s", 1),
      number("irradiance_wm2", "Assumed sun, W/m²"),
      { key: "basis", label: "Basis", kind: "tag" }, { key: "flag", label: "Flag", kind: "prose" },
    ];
  }

  // Each hour is a level step, so that the line never slopes between two ratings.
  function steps(rows, key, name, color, width, dash) {
    const x = rows.flatMap((row) => [row.time, row.valid_until]);
    const y = rows.flatMap((row) => [row[key] ?? null, row[key] ?? null]);
    const trace = { type: "scatter", mode: "lines", x, y, name, line: { color, width, dash } };
    return y.some((value) => value !== null) ? [trace] : [];
  }

  function drawPlot(rows) {
    const data = [
      ...steps(rows, "forecast_a", "Rating from the forecast", "#0072B2", 2.5, "solid"),
      ...steps(rows, "assumed_a", "Rating in assumed weather", "#E69F00", 2.5, "solid"),
      ...steps(rows, "static_a", "Static", "#1f2933", 1.5, "dot"),
    ];
    const xaxis = { type: "date", title: { text: `Time, ${document.documentElement.dataset.zone}` }, hoverformat: "%Y-%m-%d %H:%M" };
    const yaxis = { title: { text: "Current per phase, A" }, rangemode: "tozero" };
    const layout = { xaxis, yaxis, height: 300, showlegend: true, hovermode: "x unified" };
    return spanwatch.draw(part("forecast-plot"), { data, layout });
  }

  function drawTable(site, rows) {
    const now = Math.max(Date.now(), site.written);
    const name = kind === "station" ? "thermal_forecast_ratings" : "thermal_circuit_ratings";
    const stated = rows.map((row) => ({ ...row, state: row.until_ms <= now ? "expired" : null }));
    spanwatch.table(part("forecast-table"), { name, columns: columnsOf(site), rows: stated, pageRows: 6 });
    const next = rows.find((row) => row.until_ms > now);
    part("run-out").hidden = Boolean(next);
    if (next) nextHour = setTimeout(() => drawTable(site, rows), Math.min(next.until_ms - now, 3600_000));
  }

  async function drawForecast(site) {
    const rows = site.forecast.map((row) => ({
      ...row,
      weather: row.assumed ? "assumed" : "forecast",
      limit: LIMITS[row.limit_kind],
      [row.assumed ? "assumed_air_c" : "forecast_air_c"]: row.air_temp_c,
      [row.assumed ? "assumed_a" : "forecast_a"]: row.rating_a,
    }));
    const [issued] = rows.map((row) => row.issued_time).filter(Boolean).sort();
    const assumed = rows.filter((row) => row.assumed).length;
    part("issued").textContent = [
      issued && (kind === "station" ? `From the weather forecast issued at ${issued}, less a margin for its error.`
        : `From its stations' weather forecasts, the oldest issued at ${issued}, less a margin for their error.`),
      site.hours && rows.length >= site.hours && `At most ${site.hours} hours are shown; spanwatch sql has the rest.`,
    ].filter(Boolean).join(" ");
    part("assumed").hidden = !assumed;
    part("assumed").firstElementChild.textContent = assumed === 1 ? "1 hour has" : `${assumed} hours have`;
    drawTable(site, rows);
    await drawPlot(rows);
  }

  async function draw(site) {
    clearTimeout(nextHour);
    part("forecast").hidden = !site?.forecast.length;
    part("no-forecast").hidden = !site || site.forecast.length > 0;
    part("warnings").hidden = !site?.warnings?.length;
    if (site?.warnings) {
      spanwatch.table(part("warnings-table"), {
        name: "thermal_warnings", rows: site.warnings, pageRows: 5,
        columns: [
          { key: "time", label: "Time", kind: "time" }, { key: "event", label: "Event" },
          { key: "level", label: "Level", kind: "tag" }, { key: "reason", label: "Why", kind: "prose" },
        ],
      });
    }
    if (part("report")) {
      let words = site?.logged ? "This station's full report is not written yet. It follows once its models are trained."
        : "This station has no logs, so it has no record and no full report.";
      if (site?.report) words = element("a", "This station's full report", { href: site.report });
      part("report").replaceChildren(site ? words : "");
    }
    if (site?.forecast.length) await drawForecast(site);
  }

  function wanted() {
    try {
      return decodeURIComponent(location.hash.slice(1));
    } catch {
      return location.hash.slice(1);
    }
  }

  async function show() {
    const name = root.dataset.site ?? wanted();
    if (!("site" in root.dataset)) {
      const heading = name ? `${Kind} ${name}` : `${Kind}s`;
      document.querySelector("h1").textContent = heading;
      document.title = `${heading} · spanwatch`;
      root.hidden = !name;
      part("list").hidden = Boolean(name);
    }
    if (name) await draw(await spanwatch.present(kind, name, part("present"), draw));
    root.dataset.drawn = name ?? "";
  }

  if (!("site" in root.dataset)) {
    addEventListener("hashchange", () => {
      scrollTo(0, 0);
      show();
    });
  }
  show();
})();
