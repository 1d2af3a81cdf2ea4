"""The overview, and the other light pages and files that are written at every update."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from functools import partial
from pathlib import Path

import pandas as pd

from spanwatch.alerts.lifecycle import LEVELS
from spanwatch.reports import circuits, forecasts, paths, site_map
from spanwatch.reports.actions import read_actions
from spanwatch.reports.files import Query
from spanwatch.reports.pages import address_of, existing, static_files, write_page
from spanwatch.reports.present import Present
from spanwatch.reports.site_files import announce, write_site_files
from spanwatch.settings.project import Settings

MOST_ACTIONS = 1500


def write_index(
    folder: Path,
    query: Query,
    settings: Settings,
    logged: Mapping[str, datetime | None] | None = None,
) -> list[Path]:
    """Write the overview, which links only to pages that exist.

    `logged` has the time of each station's newest reading. Without it, only stations with a
    rating are known to have logs.
    """
    written, present = pd.Timestamp.now("UTC"), Present.read(query, settings, logged or {})
    actions, troubles = read_actions(query, present), _troubles(folder, query, present)
    watch = forecasts.watch_tables(present)
    site_files = write_site_files(folder, present, actions, query, written)
    feeds = [feed for feed in present.feeds if feed.name == "icing reading"]
    shell = partial(write_page, folder, settings=settings, plots=True)
    pages = [
        shell(paths.TERMINAL_PAGE, "terminal.html", terminals=watch["terminals"], feeds=feeds),
        shell(paths.EVENT_PAGE, "event.html"),
        shell(paths.STATION_PAGE, "station_now.html"),
        circuits.write_circuits(folder, present),
        forecasts.write_forecasts(folder, present, watch, query),
        write_page(folder, paths.PROBLEMS_PAGE, "problems.html", settings, **troubles),
    ]
    levels = Counter(trouble.level for action in actions for trouble in action.troubles)
    marked = {("terminal", name): row["level"] for name, row in present.listed.items()}
    marked |= {(action.kind, action.site): action.level for action in actions}
    index = write_page(
        folder,
        paths.INDEX_PAGE,
        "index.html",
        settings,
        written=written,
        followed=bool(site_files),
        present=present,
        actions=actions,
        most_actions=MOST_ACTIONS,
        levels={level: levels[level] for level in LEVELS if level in levels},
        map=site_map.lay_out(present, marked),
        watch=watch,
        **_station_tables(present, query),
        unwritten=sum(not existing(folder, paths.station_page(name)) for name in present.logged),
        terminals=query("SELECT count(*) FROM icing_terminals").iloc[0, 0],
        archive=existing(folder, paths.ARCHIVE_PAGE),
        seasons=_seasons(folder, query),
        **troubles,
    )
    if site_files:
        site_files.append(announce(folder, written))
    return [index, *pages, *site_files, *sorted(static_files(folder))]


def _station_tables(present: Present, query: Query) -> dict[str, pd.DataFrame]:
    """The stations with logs, those with none, and the verdicts on the models."""

    def rated(stations: pd.DataFrame) -> pd.DataFrame:
        circuit = [present.settings.station(name).circuit for name in stations["station"]]
        ratings = present.stations.set_index("station")
        return stations.assign(circuit=circuit).join(ratings, on="station")

    network = rated(present.network)
    return {
        "stations": rated(pd.DataFrame({"station": sorted(present.logged)}, dtype="str")),
        "network": network.assign(remark=network["trouble"].fillna(network["flag"])),
        "verdicts": query(
            "FROM thermal_verdicts FULL JOIN thermal_capacity USING (station) ORDER BY station"
        ),
    }


def _troubles(folder: Path, query: Query, present: Present) -> dict[str, pd.DataFrame]:
    def address(step: str, key: str) -> str | None:
        icing = step.startswith(("icing", "season"))
        kind = "circuit" if "circuit" in step else "terminal" if icing else "station"
        return address_of(folder, kind, key) if key in present.names[kind] else None

    def by_step(sql: str) -> pd.DataFrame:
        rows = query(f"SELECT step, key, {sql} ORDER BY ALL")
        return rows.assign(address=list(map(address, rows["step"], rows["key"])))

    problems = "SELECT DISTINCT file, line, problem FROM input_problems WHERE"
    return {
        "refused": query(f"{problems} refused ORDER BY ALL"),
        "problems": query(f"{problems} refused IS NOT TRUE ORDER BY ALL"),
        # A failure to write these very pages is over once they are read.
        "failures": by_step("error FROM run_failures WHERE step != 'report_index'"),
        "notes": by_step("note FROM run_notes"),
    }


def _seasons(folder: Path, query: Query) -> pd.DataFrame:
    """Every season that has events or a report, newest first."""
    reported = [page.stem.removeprefix("season-") for page in folder.glob("season-????-??.html")]
    seasons = query(
        """SELECT season, count(event_id) AS events,
            count(*) FILTER (status = 'accepted') AS accepted, max(peak_mm) AS peak_mm,
            arg_max(at_least IS TRUE, peak_mm) IS TRUE AS at_least,
            arg_max(terminal, peak_mm) AS terminal
        FROM icing_events FULL JOIN (SELECT unnest(?::VARCHAR[]) AS season) USING (season)
        GROUP BY season ORDER BY season DESC""",
        [reported],
    )
    seasons["address"] = [existing(folder, paths.season_page(name)) for name in seasons["season"]]
    return seasons
