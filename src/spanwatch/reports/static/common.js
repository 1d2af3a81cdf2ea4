// What all pages share: loading data from script files, and making elements from text.
"use strict";

const spanwatch = (() => {
  const requests = new Map();
  const arrived = new Map();

  function load(name) {
    if (!requests.has(name)) {
      requests.set(name, new Promise((resolve, reject) => {
        const script = document.createElement("script");
        script.onload = () => resolve(arrived.get(name));
        script.onerror = () => reject(new Error(`${name} is missing`));
        script.src = name;
        document.head.append(script);
      }));
    }
    return requests.get(name);
  }

  function decode(text, Type) {
    return new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
  }

  // Times are the project's wall clock. As text, Plotly leaves them alone in any browser's zone.
  function clock(seconds) {
    return new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ");
  }

  // One column of packed series as x and y, with the line broken at pauses over `gap` seconds.
  function unpack(packs, column, gap) {
    const x = [], y = [];
    let previous = Infinity;
    for (const pack of packs.filter((one) => column in one.columns)) {
      const seconds = decode(pack.seconds, Int32Array);
      decode(pack.columns[column], Float32Array).forEach((value, row) => {
        if (!Number.isFinite(value)) return;
        const time = pack.start + seconds[row];
        if (time - previous > gap) {
          x.push(clock(previous));
          y.push(null);
        }
        x.push(clock(time));
        y.push(Math.round(value * 100) / 100);
        previous = time;
      });
    }
    return { x, y };
  }

  function element(tag, text, properties = {}) {
    return Object.assign(document.createElement(tag), { textContent: text }, properties);
  }

  function embedded(parent) {
    return JSON.parse(parent.querySelector(":scope > script").textContent);
  }

  // "3 hours ago" or "in 20 minutes", by the reader's clock.
  function age(ms) {
    const minutes = (ms - Date.now()) / 60000;
    if (Math.abs(minutes) < 1) return "just now";
    const [unit, size] = [["year", 525960], ["month", 43830], ["day", 1440], ["hour", 60]]
      .find(([, length]) => Math.abs(minutes) >= 2 * length) ?? ["minute", 1];
    return new Intl.RelativeTimeFormat("en").format(Math.trunc(minutes / size), unit);
  }

  function tick() {
    for (const time of document.querySelectorAll("time[data-aged]")) {
      if (!time.firstElementChild) time.append(" ", element("span", ""));
      const words = `(${age(Date.parse(time.dateTime))})`;
      if (time.firstElementChild.textContent !== words) time.firstElementChild.textContent = words;
    }
  }
  tick();
  setInterval(tick, 1000);

  const loaded = (name, data) => arrived.set(name, data);
  return { load, loaded, clock, unpack, element, embedded };
})();
