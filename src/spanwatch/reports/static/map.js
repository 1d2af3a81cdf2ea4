// Zooms the map, and names as many of its sites as there is room for, the most urgent first.
"use strict";

document.querySelectorAll(".map").forEach((map) => {
  const MOST_ZOOM = 64, MOST_NAMES = 60;
  const view = map.querySelector(".view"), world = map.querySelector(".world");
  const [closer, further] = map.querySelectorAll("button");
  const markers = [...world.querySelectorAll("a")];
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  let zoom = 1, names = [];

  function label() {
    names.forEach((name) => name.remove());
    names = [];
    const frame = view.getBoundingClientRect();
    const seen = markers.map((marker) => [marker, marker.firstElementChild.getBoundingClientRect()])
      .filter(([, box]) => meet(box, frame));
    const taken = seen.map(([, box]) => box);
    const fits = (box) => box.left >= frame.left && box.right <= frame.right && box.top >= frame.top
      && box.bottom <= frame.bottom - 16 && !taken.some((other) => meet(box, other));
    for (const [marker] of seen.slice(0, MOST_NAMES)) {
      const name = marker.appendChild(spanwatch.element("b", marker.dataset.name, { ariaHidden: "true" }));
      const side = ["right", "left", "above", "below"].find((each) => {
        name.className = each;
        return fits(name.getBoundingClientRect());
      });
      // A site with a warning is named even where that crowds its neighbours.
      if (side || !["watch", "ice", undefined].includes(marker.dataset.level)) {
        name.className = side ?? "above";
        taken.push(name.getBoundingClientRect());
        names.push(name);
      } else {
        name.remove();
      }
    }
  }

  function zoomBy(factor) {
    const x = view.scrollLeft + view.clientWidth / 2, y = view.scrollTop + view.clientHeight / 2;
    const next = Math.min(Math.max(zoom * factor, 1), MOST_ZOOM), grown = next / zoom;
    zoom = next;
    world.style.width = world.style.height = `${100 * zoom}%`;
    view.classList.toggle("zoomed", zoom > 1);
    view.scrollTo(x * grown - view.clientWidth / 2, y * grown - view.clientHeight / 2);
    label();
  }

  closer.addEventListener("click", () => zoomBy(2));
  further.addEventListener("click", () => zoomBy(0.5));
  view.addEventListener("scrollend", label);
  view.addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse" && event.buttons) view.scrollBy(-event.movementX, -event.movementY);
  });
  new ResizeObserver(label).observe(view);
});
