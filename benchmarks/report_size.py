"""How large and how slow the pages are with 10,000 events and a year of minutes.

    python benchmarks/report_size.py DEMO

DEMO is a folder that `spanwatch demo` has finished. Its tables are repeated in memory until they
are that large, so the data is simulated. Opening times need chromium on the PATH.
"""

import argparse
import math
import shutil
import tempfile
import time
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import duckdb
from playwright.sync_api import Browser, sync_playwright

from spanwatch.register.load import load_settings
from spanwatch.reports import paths
from spanwatch.reports.events import QUERIES, write_terminal
from spanwatch.reports.icing import write_archive, write_season
from spanwatch.reports.index import write_index
from spanwatch.reports.station import draw_station, read_station
from spanwatch.resources.session import Session
from spanwatch.settings.project import Settings
from spanwatch.tables.catalogue import TABLES

STATION, TERMINAL = "ridge", "T0001-0"
LIMIT_MB = 10
BY_MINUTE = ("readings", "baseline", "predictions", "estimates", "ratings", "circuit_ratings")


def write_station(folder, station, query, settings):
    tables = read_station(station, query, settings.zone)
    return draw_station(folder, station, tables, settings, studies_stale=False)


def enlarge(session: Session, events: int) -> int:
    """Repeat every terminal under new names, and the stations' first 30 days through a year."""
    ((accepted,),) = session.rows("SELECT count(*) FROM demo.icing_clusters")
    copies = math.ceil(events / accepted)
    for name, table in TABLES.items():
        renamed = {
            "terminal": "terminal || '-' || copy AS terminal",
            "event_id": "left(md5(event_id || copy), length(event_id)) AS event_id",
            "rank": f"(rank - 1) * {copies} + copy + 1 AS rank",
        }
        changes = [change for column, change in renamed.items() if column in table.names]
        source = f"demo.{name}"
        if {"terminal", "event_id"} & set(table.names) and name != "icing_readings":
            source = f"""(SELECT t.* REPLACE ({", ".join(changes)})
                FROM demo.{name} t, range({copies}) copies(copy))"""
        elif name.removeprefix("thermal_") in BY_MINUTE:
            source = f"""(SELECT t.* REPLACE (time + to_days(30 * copy::INT) AS time)
                FROM demo.{name} t, range(13) copies(copy)
                WHERE t.time < (SELECT min(time) FROM demo.{name}) + INTERVAL 30 DAY)"""
        session.rows(f"CREATE TABLE {name} AS FROM {source}")
    return copies


def write_pages(
    folder: Path, demo: Session, large: Session, copies: int, settings: Settings
) -> str:
    """Write everything, printing the CPU time of each writer. Returns the season's name."""
    terminals, spent = demo.rows("SELECT terminal FROM icing_terminals"), 0.0
    for (terminal,) in terminals:
        readings = demo.table("icing_readings", terminal=[terminal])
        for name in (f"{terminal}-{copy}" for copy in range(copies)):
            tables = {table: large.frame(sql, [[name]]) for table, sql in QUERIES.items()}
            tables["icing_readings"] = readings
            start = time.thread_time()
            write_terminal(folder, name, tables, settings)
            spent += time.thread_time() - start
    count = len(terminals) * copies
    print(f"{count:,} terminals' data files: {1000 * spent / count:.1f} ms of CPU each")
    ((season,),) = large.rows("SELECT max(season) FROM icing_events")
    writers = (write_archive,), (write_season, season), (write_station, STATION), (write_index,)
    for writer, *key in writers:
        start = time.process_time()
        writer(folder, *key, large.query, settings)
        print(f"{writer.__name__}: {time.process_time() - start:.2f} s of CPU")
    return season


def open_page(browser: Browser, address: str) -> tuple[float, float, float]:
    """Megabytes loaded, and the browser's CPU seconds and the wall seconds until all is drawn."""
    page, loaded = browser.new_page(), set()
    page.set_default_timeout(300_000)
    page.on("request", lambda request: loaded.add(url2pathname(urlparse(request.url).path)))
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})
    start = time.perf_counter()
    page.goto(address)
    drawn = "!window.Plotly || document.body.dataset.drawn"
    waiting = ":is(#event, #terminal):not([data-showing])"
    page.wait_for_function(f"({drawn}) && !document.querySelector('{waiting}')")
    wall = time.perf_counter() - start
    metrics = {row["name"]: row["value"] for row in tools.send("Performance.getMetrics")["metrics"]}
    page.close()
    return sum(Path(file).stat().st_size for file in loaded) / 1e6, metrics["TaskDuration"], wall


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", type=Path)
    parser.add_argument("--events", type=int, default=10_000, help="accepted events, at least")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the pages")
    args = parser.parse_args()
    settings = load_settings(args.demo / "spanwatch.toml")
    connection = duckdb.connect()
    warehouse = str(args.demo / ".spanwatch" / "warehouse.duckdb").replace("'", "''")
    connection.execute(f"ATTACH '{warehouse}' AS demo (READ_ONLY); SET TimeZone = 'UTC'")
    large, demo = Session(connection), Session(connection.cursor().execute("USE demo"))
    copies = enlarge(large, args.events)
    sizes = "icing_events", "icing_clusters", f"thermal_predictions WHERE station = '{STATION}'"
    counts = [large.rows(f"SELECT count(*) FROM {rows}")[0][0] for rows in sizes]
    print("Simulated: {:,} events, {:,} accepted; {:,} measured minutes".format(*counts))

    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = (args.keep or Path(scratch)).resolve()
        season = write_pages(folder, demo, large, copies, settings)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        pages = [paths.INDEX_PAGE, paths.ARCHIVE_PAGE, paths.season_page(season)]
        pages += [f"{paths.EVENT_PAGE}#{paths.slug(TERMINAL)}", paths.terminal_page(TERMINAL)]
        pages += [paths.station_page(STATION), paths.FORECAST_PAGE, paths.CIRCUITS_PAGE]
        print(f"{'page':34}{'HTML, MB':>10}{'loaded, MB':>12}{'CPU, s':>8}{'wall, s':>9}")
        largest = 0.0
        for address in pages:
            name = address.partition("#")[0]
            loaded, cpu, wall = open_page(browser, f"{folder.as_uri()}/{address}")
            own = (folder / name).stat().st_size / 1e6
            print(f"{name:34}{own:10.2f}{loaded:12.2f}{cpu:8.1f}{wall:9.1f}")
            largest = max(largest, loaded)
    return int(largest > LIMIT_MB)


if __name__ == "__main__":
    raise SystemExit(main())
