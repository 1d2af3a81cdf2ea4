"""Each site's present state, in small files from which its page takes it.

They are written at every update, and the pages around them seldom. `static/present.js` reads them.
"""

import json
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.language import translate
from spanwatch.reports import paths
from spanwatch.reports.alarms import Line
from spanwatch.reports.files import Query, write_data
from spanwatch.reports.pages import addresses
from spanwatch.reports.present import Feed, Present
from spanwatch.reports.ratings import rounded_down
from spanwatch.reports.series import clock, each_value
from spanwatch.settings.project import Settings
from spanwatch.tables.latest import AHEAD
from spanwatch.tables.ratings import emergency_column

PARTS = 16  # files for each kind of site, so that a page loads little of a large network
MOST_WARNINGS = 100  # of one site
MOST_FORECAST_ROWS = 12_000  # shared among the stations, each of which has at least a day
FEWEST_HOURS, MOST_HOURS = 24, 240
HOURS_AT_ONCE = 200_000  # of all stations together, so that memory does not grow with the network
# A rating whose flag holds one of these assumes its air temperature.
AIR_ASSUMED = ("air temperature missing", "no forecast near enough", "air temperature far below")
_PROSE = ("reason", "uncertainty", "flag", "wrong")
_RATING = ["state", "valid_until", "until_ms", "rating_a", "rating_mva", "fallback_a", "basis"]
_LIMIT = ["limit", "limited_by", "limiting_element", "route_km", "load_a", "load_pct"]

# For a JSON list of sites: the hours after this one or, where the forecast has run out, its first.
_HOURS = """
    SELECT {of}, time, valid_until, epoch_ms(valid_until) AS until_ms, rating_a, rating_mva, {more}
    FROM {rows} JOIN (
        SELECT {of}, if(max(valid_until) > now(), greatest(now(), min(time)), min(time)) AS start,
            start + to_hours($hours) AS stop
        FROM {rows} WHERE {of} IN (SELECT unnest(${of}s::JSON::VARCHAR[])) GROUP BY {of}
    ) USING ({of}) WHERE time >= start AND time < stop"""
_ICE_AHEAD = (
    "SELECT terminal, time, forecast_mm, low_mm, high_mm FROM icing_forecasts ORDER BY time"
)
_WARNINGS = f"""
    SELECT {{of}}, time, level, event, reason, sent FROM {{chain}}_warnings
    QUALIFY row_number() OVER (PARTITION BY {{of}} ORDER BY sequence DESC, time DESC)
        <= {MOST_WARNINGS}
    ORDER BY sequence DESC, time DESC, warning_id"""


def write_site_files(
    folder: Path, present: Present, lines: Sequence[Line], query: Query, draw: Any
) -> list[Path]:
    """`draw` has the macros of `alarms.html`. Each table's first column names the site."""
    hours = MOST_FORECAST_ROWS // max(len(present.stations), 1)
    hours = min(max(hours, FEWEST_HOURS), MOST_HOURS)
    emergency = list(map(emergency_column, present.settings.thermal.rated_minutes))
    sites, address = _sites(present, lines, draw), addresses(folder)
    rated, station_page = present.lines[_RATING + emergency + _LIMIT], partial(address, "station")
    rated["limited_by_address"] = each_value(rated["limited_by"], station_page)
    ice = present.icing_lines.astype({"line": "str"}).set_index("line")["reason"]
    members = [
        (line, kind, name, address(kind, name))
        for kind in ("station", "terminal")
        for name, line in present.sites[kind].items()
    ]
    sites["terminal"]["slug"] = sites["terminal"]["name"].map(paths.slug)
    sites["station"]["address"] = sites["station"]["name"].map(station_page)
    tables = {
        "terminal": {
            "site": sites["terminal"],
            "outlook": present.outlook,
            "forecast": query(_ICE_AHEAD),
            "warnings": query(_WARNINGS.format(chain="icing", of="terminal")),
        },
        "station": {
            "site": sites["station"].join(rated, on="line"),
            "span": _spans(present, emergency),
            "warnings": query(_WARNINGS.format(chain="thermal", of="station")),
        },
        "circuit": {
            "site": sites["circuit"].join(rated.join(ice, how="outer"), on="line"),
            "members": pd.DataFrame(members, columns=["circuit", "kind", "name", "address"]),
        },
    }
    shared = {
        "written": present.written_ms,
        "stamp": draw.stamp(()),
        "columns": draw.columns(),
        "hours": hours if hours < MOST_HOURS else None,
    }
    files: list[Path] = []
    in_parts = partial(_in_parts, settings=present.settings)
    at_once = max(PARTS * HOURS_AT_ONCE // max(hours * len(present.stations), 1), 1)
    for kind in filter(present.sites.get, tables):
        parts = {name: in_parts(frame) for name, frame in tables[kind].items()}
        for part in range(PARTS):
            if kind != "terminal" and part % at_once == 0:
                names = {n for n in present.sites[kind] if part <= _part(n) < part + at_once}
                parts["forecast"] = in_parts(_hours_ahead(query, present, hours, kind, names))
            data = {"shared": shared, "tables": {name: rows(part) for name, rows in parts.items()}}
            files.append(write_data(folder, f"{paths.PRESENT_FOLDER}/{kind}.{part}.js", data))
    kept = [*files, folder / paths.WRITTEN_DATA] if files else []
    for old in {*(folder / paths.PRESENT_FOLDER).glob("*.js")}.difference(kept):
        old.unlink(missing_ok=True)
    return files


def _sites(present: Present, lines: Sequence[Line], draw: Any) -> dict[str, pd.DataFrame]:
    """For each kind, every site with its banners, and its line's heading over its own alarm."""
    headings = {line.name: draw.heading(line) for line in lines}
    rows = {(it.kind, it.site): draw.row((it,)) for line in lines for it in line.alarms}
    rows |= {("circuit", line.name): "".join(map(draw.row, line.rows)) for line in lines}

    def describe(kind: str, name: str, line: str) -> tuple[str | None, ...]:
        banners = ""
        if feed := present.feed(kind, name):  # To the minute, so that most sites share theirs.
            times = (t - timedelta(seconds=t.second, microseconds=t.microsecond) for t in feed[1:])
            banners = draw.banners((Feed(feed.name, *times),))
        wrong = present.settings.wrong(kind, name) if kind != "circuit" else None
        return name, line, banners, headings.get(line), rows.get((kind, name)), wrong

    columns = ["name", "line", "banners", "heading", "rows", "wrong"]
    return {
        kind: pd.DataFrame([describe(kind, *site) for site in sites.items()], None, columns, "str")
        for kind, sites in present.sites.items()
    }


def _spans(present: Present, emergency: list[str]) -> pd.DataFrame:
    """Each station's own rating, and what that allows for."""
    weather = ["flag", "air_temp_c", "credited_wind_ms", "irradiance_wm2"]
    spans = present.stations[_RATING + emergency + weather]
    sites = [present.settings.station(name) for name in spans.index]
    assumed_wind = np.array([site.assumed_wind_ms for site in sites], float)
    same_wind = (spans["credited_wind_ms"] - assumed_wind).abs() < 0.01
    own_method = (
        spans["basis"].eq("assumed") | spans["basis"].isin(["forecast", "fallback"]) & same_wind
    )
    return spans.assign(
        logged=spans.index.isin(present.logged),
        air_assumed=spans["flag"].astype("str").str.contains("|".join(AIR_ASSUMED)),
        own_method=own_method,
        surface=[
            site.limit_applies_to == "surface" or (own and site.assumed_limits_surface)
            for site, own in zip(sites, own_method.tolist(), strict=True)
        ],
        unratable=[not site.can_be_rated and not site.is_equipment for site in sites],
        equipment_a=[site.equipment_limit_a and int(site.equipment_limit_a) for site in sites],
    ).reset_index()


def _hours_ahead(
    query: Query, present: Present, hours: int, kind: str, names: set[str]
) -> pd.DataFrame:
    """Some stations' or circuits' ratings. `assumed` marks an hour with no forecast weather."""
    emergency = ", ".join(map(emergency_column, present.settings.thermal.rated_minutes))
    no_air = " OR ".join(f"contains(flag, '{flag}')" for flag in AIR_ASSUMED)
    more = f"""{emergency}, static_a, issued_time, basis, flag, air_temp_c, wind_speed_ms,
        credited_wind_ms, irradiance_wm2, ({no_air}) IS TRUE AS assumed"""
    sql = _HOURS.format(of="station", rows=AHEAD["station"], more=more)
    lists = {"stations": list(names)}
    if kind == "circuit":
        spans = {name: line for name, line in present.sites["station"].items() if line in names}
        lists = {"stations": list(spans), "circuits": list(spans.values())}
        more = f"{emergency}, limited_by, limit_kind"
        sql = f"""
            SELECT c.*, issued_time,
                assumed IS NOT FALSE OR (limit_kind = 'silent') IS TRUE AS assumed
            FROM ({_HOURS.format(of="circuit", rows=AHEAD["circuit"], more=more)}) c LEFT JOIN (
                SELECT circuit, time, min(issued_time) AS issued_time, bool_or(assumed) AS assumed
                FROM ({sql}) JOIN (SELECT unnest($stations::JSON::VARCHAR[]) AS station,
                    unnest($circuits::JSON::VARCHAR[]) AS circuit) USING (station)
                GROUP BY ALL) USING (circuit, time)"""
    given = {name: json.dumps(each) for name, each in lists.items()}
    return rounded_down(query(f"{sql} ORDER BY time", given | {"hours": hours}))


def _part(name: str) -> int:
    """The number of a site's file, by a rule that `static/present.js` follows too."""
    return sum(map(ord, name)) % PARTS


def _in_parts(frame: pd.DataFrame, settings: Settings) -> Callable[[int], dict[Any, Any]]:
    """A table's columns for each part."""

    def shown(name: Any, column: pd.Series) -> np.ndarray:
        if isinstance(column.dtype, pd.DatetimeTZDtype):
            return each_value(column, partial(clock, zone=settings.zone))
        if name in _PROSE:
            return each_value(column, partial(translate, language=settings.language))
        return column.to_numpy().round(4) if column.dtype == float else each_value(column)

    columns = {name: shown(name, column) for name, column in frame.items()}
    parts = each_value(frame.iloc[:, 0], _part).astype(int)
    return lambda part: {name: cells[parts == part].tolist() for name, cells in columns.items()}
