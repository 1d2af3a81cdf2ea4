"""Reading written pages without a browser."""

import json
from html.parser import HTMLParser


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
        self.addresses += [row[-1] for row in self.rows if row[-1]]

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


def data_of(path):
    """What a data script hands to the page."""
    return json.loads(f"[{path.read_text(encoding='utf-8').partition('(')[2][:-3]}]")[1]


def broken_links(folder):
    """Every address that leaves the folder, or leads to no file, section or event."""
    pages = {path.name: Page(path) for path in folder.glob("*.html")}
    broken = []
    for name, page in pages.items():
        for address in set(page.addresses) - {"data:,"}:
            file, _, place = address.partition("#")
            target = file or name
            if not (folder / target).is_file():
                found = False
            elif target == "event.html" and place:
                key, _, event = place.partition("/")
                data = folder / "data" / "terminals" / f"{key}.0.js"
                found = data.exists() and event in ["", *(e["id"] for e in data_of(data)["events"])]
            else:
                found = not place or place in pages[target].ids
            if not found:
                broken.append((name, address))
    return broken
