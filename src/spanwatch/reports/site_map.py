"""What `static/map.js` draws: the routes and the sites, and how each stands."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spanwatch.reports import paths
from spanwatch.reports.alarms import Line
from spanwatch.reports.files import Query
from spanwatch.reports.pages import Addresses
from spanwatch.reports.present import UNSEEN, Present
from spanwatch.reports.series import spread

MOST_POINTS = 60_000  # of all routes; beyond it, each keeps its ends and an even share of the rest
_PER_DEGREE = 10_000


def network(
    query: Query, present: Present, lines: Sequence[Line], address: Addresses
) -> dict[str, Any]:
    """Rows for the map. Positions are longitude and latitude, in ten-thousandths of a degree.

    lines: name, level of ice, load in per cent, when that expires in ms, and its routes, each as
    its first position and the steps from there.
    sites: kind, name, line, level, when that grows old in ms, position, and an unusual address.
    """
    routes = query("SELECT station, circuit, longitudes, latitudes FROM register_routes")
    share = min(MOST_POINTS / max(sum(map(len, routes["latitudes"])), 1), 1)
    courses: dict[str, list[list[int]]] = {}
    for _, line, east, north in routes.itertuples(index=False):
        kept = spread(len(east), max(int(share * len(east)), 2))
        points = np.rint(_PER_DEGREE * np.stack([east, north], axis=1)[kept]).astype(int)
        points[1:] = points[1:] - points[:-1]
        courses.setdefault(line, []).append(points.ravel().tolist())

    alarms = {(a.kind, a.site): a for line in lines for a in line.alarms}
    # A warning that is still open counts, whatever the newest readings show.
    ice = {name: row["level"] for name, row in present.iced.items()}
    for line in lines:
        if iced := [row[0].level for row in line.rows if row[0].kind != "station"]:
            ice[line.name] = iced[0]
    loaded = present.lines[["load_pct", "until_ms"]].dropna().astype(int)
    loads = {name: load for name, *load in loaded.itertuples()}

    sites, drawn, settings = [], set(routes["station"]), present.settings
    for kind, settings_of in ("terminal", settings.terminal), ("station", settings.station):
        for name, line in present.sites[kind].items():
            if kind == "station" and name in drawn:
                continue
            alarm, feed = alarms.get((kind, name)), present.feed(kind, name)
            unseen = kind == "terminal" and (not feed or present.outlooks[name]["state"] in UNSEEN)
            level = alarm.level if alarm else "unknown" if unseen else "clear"
            old = int(1000 * feed.old.timestamp()) if feed else None
            site = settings_of(name)
            place: Any = site.longitude, site.latitude
            position = None if None in place else [round(_PER_DEGREE * each) for each in place]
            page = address(kind, name)
            unusual = None if page == paths.about(paths.SITE_PAGES[kind], name) else page
            sites.append((kind, name, line, level, old, position, unusual))
    return {
        "lines": [
            (name, ice.get(name, "unknown"), *loads.get(name, (None, None)), courses.get(name, []))
            for name in present.sites["circuit"]
        ],
        "sites": sites,
        "pages": paths.SITE_PAGES,
    }
