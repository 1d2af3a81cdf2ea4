"""Each site's present state, in small files from which its page takes it.

They are written at every update, and the pages around them seldom. `static/present.js` reads them.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from spanwatch.reports import paths
from spanwatch.reports.actions import Action
from spanwatch.reports.expiry import limits, rounded_down
from spanwatch.reports.files import Query, write_data
from spanwatch.reports.pages import existing, macros
from spanwatch.reports.present import Present
from spanwatch.reports.series import clock_text
from spanwatch.tables.ratings import emergency_column

PARTS = 16  # files for each kind of site, so that a page loads little of a large network
MOST_WARNINGS = 100  # of one site
MOST_FORECAST_ROWS = 12_000  # shared among the stations, each of which has at least a day
FEWEST_HOURS, MOST_HOURS = 24, 240
# A rating whose flag holds one of these assumes its air temperature.
AIR_ASSUMED = ("air temperature missing", "no forecast near enough", "air temperature far below")

Sites = dict[str, dict[str, Any]]

# The hours from this one on or, where the forecast has run out, its first hours.
_HOURS = """
    SELECT {of}, time, valid_until, epoch_ms(valid_until) AS until_ms, rating_a, rating_mva, {more}
    FROM {rows} JOIN (
        SELECT {of}, if(max(valid_until) > now(), greatest(now(), min(time)), min(time)) AS start,
            start + to_hours(?) AS stop
        FROM {rows} GROUP BY {of}) USING ({of})
    WHERE valid_until > start AND time < stop ORDER BY time"""
_WARNINGS = f"""
    FROM {{chain}}_warnings
    QUALIFY row_number() OVER (PARTITION BY {{of}} ORDER BY sequence DESC, time DESC)
        <= {MOST_WARNINGS}
    ORDER BY sequence DESC, time DESC, warning_id"""


def write_site_files(
    folder: Path, present: Present, actions: Sequence[Action], query: Query, written: pd.Timestamp
) -> list[Path]:
    values = {"present": present, "written": written, "air_assumed": AIR_ASSUMED}
    draw = macros(folder, "present.html", present.settings, **values)
    wanted = {(action.kind, action.site): action for action in actions}
    hours = MOST_FORECAST_ROWS // max(len(present.ratings), 1)
    hours = min(max(hours, FEWEST_HOURS), MOST_HOURS)
    station_hours, circuit_hours = _forecast_ratings(present, query, hours)

    def terminal(name: str) -> dict[str, Any]:
        return {
            "html": draw.terminal(name, wanted.get(("terminal", name))),
            "slug": paths.slug(name),
        }

    def station(name: str) -> dict[str, Any]:
        return {
            "html": draw.station(name, wanted.get(("station", name))),
            "logged": name in present.logged,
            "report": existing(folder, paths.station_page(name)),
        }

    def circuit(name: str) -> dict[str, Any]:
        members, rating = present.members.get(name, []), present.circuit_ratings.get(name)
        troubled = [wanted["station", it] for it in members if ("station", it) in wanted]
        return {
            "html": draw.circuit(name, limits(rating) if rating else [], troubled),
            "addresses": [(member, str(draw.station_address(member))) for member in members],
        }

    tables = {
        "terminal": {
            "outlook": present.outlook,
            "watch": present.watch_list,
            "deicing": present.deicing,
            "forecast": query(
                """SELECT terminal, time, forecast_mm, low_mm, high_mm
                FROM icing_forecasts ORDER BY time"""
            ),
            "warnings": query(_WARNINGS.format(chain="icing", of="terminal")),
        },
        "station": {
            "forecast": station_hours,
            "warnings": query(_WARNINGS.format(chain="thermal", of="station")),
        },
        "circuit": {"forecast": circuit_hours},
    }
    shared = {"written": _ms(written), "hours": hours if hours < MOST_HOURS else None}
    contents = {}
    for kind, describe in {"terminal": terminal, "station": station, "circuit": circuit}.items():
        sites = {name: describe(name) for name in sorted(present.names[kind])}
        for table, frame in tables[kind].items():
            for name, row in _rows(frame, kind, present.settings.zone):
                sites.get(name, {}).setdefault(table, []).append(row)
        columns = {table: list(frame.columns.drop(kind)) for table, frame in tables[kind].items()}
        for part, ours in enumerate(_parts(sites) if sites else ()):
            contents[paths.present_data(kind, part)] = {**shared, "columns": columns, "sites": ours}
    files = [write_data(folder, name, content) for name, content in contents.items()]
    kept = [*files, folder / paths.WRITTEN_DATA] if files else []
    for old in {*(folder / paths.PRESENT_FOLDER).glob("*.js")}.difference(kept):
        old.unlink(missing_ok=True)
    return files


def announce(folder: Path, written: pd.Timestamp) -> Path:
    """Tell the pages that are open of an update, once all of it is written."""
    return write_data(folder, paths.WRITTEN_DATA, {"written": _ms(written)})


def _forecast_ratings(
    present: Present, query: Query, hours: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Stations' and circuits' hourly ratings. `assumed` marks an hour with no forecast weather."""
    emergency = ", ".join(map(emergency_column, present.settings.thermal.rated_minutes))
    no_air = " OR ".join(f"contains(flag, '{flag}')" for flag in AIR_ASSUMED)
    more = f"""{emergency}, static_a, issued_time, basis, flag, air_temp_c, wind_speed_ms,
        credited_wind_ms, irradiance_wm2, ({no_air}) IS TRUE AS assumed"""
    sql = _HOURS.format(of="station", rows="thermal_forecast_ratings", more=more)
    stations = query(sql, [hours])
    rows = "(FROM thermal_circuit_ratings WHERE forecast)"
    sql = _HOURS.format(of="circuit", rows=rows, more=f"{emergency}, limited_by, limit_kind")
    circuit_of = {name: circuit for circuit, names in present.members.items() for name in names}
    behind = (
        stations.assign(circuit=stations["station"].map(circuit_of).astype("str"))
        .groupby(["circuit", "time"])
        .agg(issued_time=("issued_time", "min"), assumed=("assumed", "any"))
    )
    circuits = query(sql, [hours]).astype({"circuit": "str"}).join(behind, on=["circuit", "time"])
    circuits["assumed"] = circuits["assumed"].ne(False) | circuits["limit_kind"].eq("silent")
    return rounded_down(stations), rounded_down(circuits)


def _rows(frame: pd.DataFrame, key: str, zone: str) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Each row's site, and its other values as JSON takes them."""
    columns = []
    for _, column in frame.drop(columns=key).items():
        if isinstance(column.dtype, pd.DatetimeTZDtype):
            codes, times = column.factorize()
            texts = [*clock_text(pd.Series(times), zone), None]
            columns.append([texts[code] for code in codes.tolist()])
        elif column.dtype == float:
            columns.append(column.round(4).tolist())
        else:
            columns.append(column.astype(object).where(column.notna(), None).tolist())
    return zip(frame[key].tolist(), zip(*columns, strict=True), strict=True)


def _parts(sites: Sites) -> list[list[tuple[str, Any]]]:
    """Share the sites out, by a rule that `static/present.js` follows too."""
    parts: list[list[tuple[str, Any]]] = [[] for _ in range(PARTS)]
    for name, site in sites.items():
        parts[sum(map(ord, name)) % PARTS].append((name, site))
    return parts


def _ms(time: pd.Timestamp) -> int:
    return time.value // 1_000_000
