"""The console, and the other light pages and files that are written at every update."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from functools import partial
from pathlib import Path

import pandas as pd

from spanwatch.reports import alarms, forecasts, paths, site_map
from spanwatch.reports.files import Query, write_data
from spanwatch.reports.pages import Addresses, addresses, existing, macros, static_files, write_page
from spanwatch.reports.present import UNSEEN, Present
from spanwatch.reports.site_files import write_site_files
from spanwatch.settings.project import Settings


def write_index(
    folder: Path,
    query: Query,
    settings: Settings,
    logged: Mapping[str, datetime | None] | None = None,
) -> list[Path]:
    """Write the console first in the list, and link only to pages that exist.

    `logged` has the time of each station's newest reading. Without it, only stations with a
    rating are known to have logs.
    """
    present, address = Present(query, settings, logged or {}), addresses(folder)
    lines, troubles = alarms.read_lines(query, present), _troubles(query, present, address)
    draw = macros(folder, "alarms.html", settings, present=present, written=present.written)
    site_files = write_site_files(folder, present, lines, query, draw)
    write = partial(write_page, folder, settings=settings, present=present, written=present.written)
    terminals, ratings = _terminals(present), _ratings(present, address)
    seasons = _seasons(folder, query)
    network = query("SELECT station, distance_km, trouble FROM thermal_network")
    stations = present.stations.join(network.set_index("station")).reset_index(names="station")
    pages = [
        write(paths.TERMINAL_PAGE, "terminal.html", plots=True, terminals=terminals),
        write(paths.EVENT_PAGE, "event.html", plots=True),
        write(paths.STATION_PAGE, "station_now.html", plots=True),
        write(paths.CIRCUITS_PAGE, "circuits.html", plots=True, ratings=ratings, stations=stations),
        forecasts.write_forecasts(folder, present, query),
        write(paths.PROBLEMS_PAGE, "problems.html", **troubles),
        write(
            paths.HISTORY_PAGE,
            "history.html",
            seasons=seasons,
            terminals=query("SELECT count(*) FROM icing_terminals").iloc[0, 0],
            verdicts=query(
                "FROM thermal_verdicts FULL JOIN thermal_capacity USING (station) ORDER BY station"
            ),
            existing=partial(existing, folder),
            unwritten=sum(not existing(folder, paths.station_page(n)) for n in present.logged),
        ),
    ]
    shown, dropped = alarms.most_urgent(lines)
    levels = Counter(row[0].level for line in lines for row in line.rows)
    index = write(
        paths.INDEX_PAGE,
        "index.html",
        followed=bool(site_files),
        draw=draw,
        lines=shown,
        dropped=dropped,
        levels={level: levels[level] for level in alarms.ORDER},
        warned=sum(line.warned for line in lines),
        unseen=int(terminals["unseen"].sum()),
        unmodelled=len(present.icing_lines.query("basis == 'modelled' and level == 'unknown'")),
        network=site_map.network(query, present, lines, address),
        ratings=ratings,
        seasons=seasons,
        **troubles,
    )
    if site_files:  # Pages that are open hear of the update once all of it is written.
        site_files.append(write_data(folder, paths.WRITTEN_DATA, {"written": present.written_ms}))
    return [index, *pages, *site_files, *sorted(static_files(folder))]


def _terminals(present: Present) -> pd.DataFrame:
    """Every terminal. Where its ice is not known, it has no thickness that could pass for it."""
    named = pd.Series(present.sites["terminal"], dtype="str", name="line").rename_axis("terminal")
    outlook = present.outlook.astype({"terminal": "str"}).set_index("terminal")
    rows = outlook.reindex(named.index).assign(line=named)
    state = rows["state"].astype("str").fillna("no readings")
    unseen = state.isin(UNSEEN)
    level = present.watch_list.set_index("terminal")["level"].astype("str").reindex(rows.index)
    return rows.assign(
        state=state,
        unseen=unseen,
        level=level.mask(unseen & level.isna(), "unknown"),
        now_mm=rows["now_mm"].mask(unseen),
        max_forecast_mm=rows["max_forecast_mm"].mask(unseen),
    ).reset_index()


def _ratings(present: Present, address: Addresses) -> pd.DataFrame:
    """The table of lines: the most loaded first, then those whose rating is not valid."""
    rows, lone = present.lines.reset_index(), present.lone
    rows["address"] = [address("station" if n in lone else "circuit", n) for n in rows["line"]]
    rows["valid"] = rows["state"] == "valid"
    return rows.sort_values(["load_pct", "valid", "line"], ascending=[False, True, True])


def _troubles(query: Query, present: Present, address_of: Addresses) -> dict[str, pd.DataFrame]:
    def address(step: str, key: str) -> str | None:
        icing = step.startswith(("icing", "season"))
        kind = "circuit" if "circuit" in step else "terminal" if icing else "station"
        return address_of(kind, key) if key in present.sites[kind] else None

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
