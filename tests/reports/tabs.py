"""Opening pages in headless Chromium, from disk and offline, at a desktop's and a phone's width."""

import csv
from contextlib import contextmanager

WIDTHS = (1280, 390)
_READY = """(!window.Plotly || document.body.dataset.drawn)
    && !document.querySelector('#event:not([data-showing]), #terminal:not([data-showing])')"""
# Labels that lie on one another or beyond their figure, and text beyond the window.
_OUT_OF_PLACE = """() => {
  const faults = [];
  for (const plot of document.querySelectorAll('.js-plotly-plot')) {
    const frame = plot.getBoundingClientRect();
    const labels = [...plot.querySelectorAll('svg text')]
      .filter((one) => !one.closest('.hoverlayer, .textpoint') && one.textContent.trim())
      .map((one) => [one, one.getBoundingClientRect()]).filter(([, box]) => box.width);
    labels.forEach(([one, a], index) => {
      if (a.left < frame.left - 1 || a.right > frame.right + 1
        || a.top < frame.top - 1 || a.bottom > frame.bottom + 1) faults.push(one.textContent);
      for (const [other, b] of labels.slice(0, index)) {
        // The boxes of an axis's slanted ticks overlap where their letters do not.
        const slanted = /rotate\\([^0]/.test(one.getAttribute('transform'))
          && one.parentNode.parentNode === other.parentNode.parentNode;
        if (!slanted && Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
          && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2) {
          faults.push(`${one.textContent} on ${other.textContent}`);
        }
      }
    });
  }
  for (const one of document.querySelectorAll('main :is(td, p, li, .main-svg), nav a')) {
    if (one.getBoundingClientRect().right > innerWidth + 1) faults.push(one.textContent);
  }
  return faults;
}"""


@contextmanager
def open_tab(browser, width, folder):
    """A tab that fails its test on an error, or on a request from outside the folder."""
    context = browser.new_context(
        viewport={"width": width, "height": 800}, timezone_id="America/Denver", offline=True
    )
    context.set_default_timeout(120_000)
    tab, faults = context.new_page(), []
    inside = folder.as_uri(), "data:", "blob:"
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("request", lambda request: request.url.startswith(inside) or faults.append(request.url))
    try:
        yield tab
    finally:
        context.close()
    assert faults == []


def go(tab, folder, address):
    tab.goto("about:blank")
    tab.goto(f"{folder.as_uri()}/{address}")
    settle(tab)


def settle(tab):
    tab.wait_for_function(_READY)
    assert tab.evaluate("window.harmed") is None


def out_of_place(tab):
    return tab.evaluate(_OUT_OF_PLACE)


def traces(plot):
    """A drawn figure's traces by name."""
    return {trace.get("name"): trace for trace in plot.evaluate("plot => plot.data")}


def download(tab, table):
    """Press a table's button, and return the file."""
    with tab.expect_download() as started:
        table.get_by_role("button", name="Download CSV").press("Enter")
    assert started.value.suggested_filename.endswith(".csv")
    return started.value.path()


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
