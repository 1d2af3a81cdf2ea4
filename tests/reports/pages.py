"""Reading written pages, with and without a browser."""

import json
from html.parser import HTMLParser
from urllib.parse import unquote

from spanwatch.reports.station import draw_station, read_station

# The pages on which an address's fragment names a site.
_KINDS = {"terminal.html": "terminal", "station.html": "station", "circuits.html": "circuit"}


class Page(HTMLParser):
    """A page's text, tags, element ids, addresses, figures and tables."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.ids, self.addresses, self.blocks = [], set(), [], []
        self._words = []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join("".join(self._words).split())
        self.figures = [block for block in self.blocks if "layout" in block]
        self.rows = [row for block in self.blocks for row in block.get("rows", [])]
        for block in self.blocks:
            cells = len(block.get("columns", ()))
            self.addresses += [a for row in block.get("rows", []) for a in row[cells:] if a]

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.tags.append(tag)
        self.ids.add(attrs.get("id"))
        self.addresses += [attrs[name] for name in ("href", "src") if name in attrs]

    def handle_data(self, data):
        if self.cdata_elem == "script":
            self.blocks.append(json.loads(data))
        else:
            self._words.append(data)


def write_station(folder, station, query, settings, studies_stale=False):
    tables = read_station(station, query, settings.zone)
    return draw_station(folder, station, tables, settings, studies_stale)


def data_of(path):
    """What a data script hands to the page."""
    return json.loads(f"[{path.read_text(encoding='utf-8').partition('(')[2][:-3]}]")[1]


def present_of(folder, kind):
    """Each site's present state, by name."""
    parts = (folder / "data" / "now").glob(f"{kind}.*.js")
    tables = [data_of(part)["tables"]["site"] for part in parts]
    return {
        row[0]: dict(zip(table, row, strict=True))
        for table in tables
        for row in zip(*table.values(), strict=True)
    }


def visit(page, address):
    """Open a page, and wait until its scripts have drawn it."""
    page.goto(address)
    page.wait_for_function(
        """(!window.Plotly || document.body.dataset.drawn) && !document.querySelector(
            ':is(#event, #terminal):not([data-showing]), [data-site-kind]:not([data-drawn])')"""
    )
    assert page.evaluate("window.harmed") is None


def broken_links(folder):
    """Every address that leaves the folder, or leads to no file, section, site or event."""
    pages = {path.name: Page(path) for path in folder.glob("*.html")}
    broken = []
    for name, page in pages.items():
        for address in set(page.addresses) - {"data:,"}:
            file, _, place = address.partition("#")
            target = file or name
            if not (folder / target).is_file():
                found = False
            elif file == "event.html" and place:
                key, _, event = place.partition("/")
                data = folder / "data" / "terminals" / f"{key}.0.js"
                found = data.exists() and event in ["", *(e["id"] for e in data_of(data)["events"])]
            elif file in _KINDS and place:
                found = unquote(place) in present_of(folder, _KINDS[target])
            else:
                found = not place or place in pages[target].ids
            if not found:
                broken.append((name, address))
    return broken
