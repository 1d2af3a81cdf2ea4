// Draws a page's figures, and fills in every row of a long series when its plot is zoomed.
"use strict";

spanwatch.draw = (() => {
  const MOST_TILES = 4;
  const template = { layout: JSON.parse(document.getElementById("base-layout").textContent) };
  template.layout.font.family = getComputedStyle(document.body).fontFamily;
  // Plotly's default toolbar offers to upload the figure's data, so the buttons are listed.
  const config = {
    responsive: true,
    displaylogo: false,
    showSendToCloud: false,
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
  };

  function draw(target, figure) {
    return Plotly.newPlot(target, figure.data, { ...figure.layout, template }, config);
  }

  function followZoom(target, { tiles, gaps }) {
    const outline = target.data.map(({ x, y }) => ({ x, y }));
    let showing = "";
    target.on("plotly_relayout", async () => {
      // Plotly gives a range of dates as text, which sorts as time does.
      const { range: [from, to], autorange } = target.layout.xaxis;
      let names = tiles
        .filter(([, first, last]) => spanwatch.clock(last) >= from && spanwatch.clock(first) <= to)
        .map(([name]) => name);
      if (autorange || names.length > MOST_TILES) names = [];
      if (names.join() === showing) return;
      showing = names.join();
      const packs = await Promise.all(names.map(spanwatch.load));
      if (names.join() !== showing) return;
      const series = packs.length
        ? target.data.map(({ meta }) => spanwatch.unpack(packs, meta, gaps[meta]))
        : outline;
      Plotly.restyle(target, { x: series.map(({ x }) => x), y: series.map(({ y }) => y) });
    });
  }

  async function drawHolder(holder) {
    const figure = spanwatch.embedded(holder), target = holder.querySelector("div");
    if (target.data) return;
    await draw(target, figure);
    if (figure.layout.meta) followZoom(target, figure.layout.meta);
  }

  // One figure at a time, so that the page can be read and scrolled meanwhile.
  async function drawVisible(parent) {
    for (const holder of parent.querySelectorAll(".plot:not(details:not([open]) .plot)")) {
      await drawHolder(holder);
      await new Promise((resolve) => setTimeout(resolve));
    }
  }

  document.querySelectorAll("details").forEach((details) => {
    details.addEventListener("toggle", () => drawVisible(details));
  });
  drawVisible(document).then(() => { document.body.dataset.drawn = "yes"; });
  return draw;
})();
