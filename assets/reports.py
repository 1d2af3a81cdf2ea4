"""The pages. Those with many plots take in new readings once an hour; the front page at once."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from spanwatch.assets.declare import asset
from spanwatch.assets.ratings import hour_shown
from spanwatch.assets.thermal_models import studies_outdated
from spanwatch.batches import batches
from spanwatch.clocks.zones import utc
from spanwatch.fingerprints import digest
from spanwatch.outcome import Outcome
from spanwatch.reports import paths
from spanwatch.resources.run import Run
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.steps import STEPS, Dep, after, hourly, rows
from spanwatch.resources.store import Batch
from spanwatch.settings.project import Settings

_TERMINALS_AT_ONCE = 50
_TYPES = """
    SELECT season, event_id, type, far, (SELECT verdict FROM icing_type_fit)
    FROM icing_clusters JOIN icing_events USING (event_id)"""
_REMARKS = """
    SELECT hash(file, line, problem, refused) FROM input_problems
    UNION ALL SELECT hash(step, key, note) FROM run_notes
    UNION ALL SELECT hash(step, key, error) FROM run_failures WHERE step != 'report_index'"""


def _shared_settings(state: State) -> object:
    return state.settings.model_dump(exclude={"run", "alerts", "terminals", "stations"})


def _all_settings(state: State, _: str) -> object:
    settings = state.settings
    sites = state.project.remember(
        "sites", None, lambda: digest(settings.terminals, settings.stations)
    )
    return _shared_settings(state), sites, settings.wrong_sites


def _pages(reports: Path, files: Iterable[Path]) -> Outcome:
    return Outcome(files=[file.relative_to(reports.parent).as_posix() for file in files])


def _write(run: Run, writer: Callable[..., Any], *key: str) -> Outcome:
    """Run a page's writer. A reader holds up the ratings, so it is one only during a query."""

    def query(sql: str, params: Any = None) -> Any:
        with run.read() as session:
            return session.query(sql, params)

    return _pages(run.project.reports, writer(run.project.reports, *key, query, run.settings))


def _settled_readings(state: State, terminal: str) -> object:
    return state.terminals[terminal].settled, state.done["icing_readings"][terminal].code


@asset(
    group="reports",
    deps=[Dep("terminal_status", _settled_readings), hourly("terminal_status")],
    tables=["plotted_seasons"],
    per="terminal",
    many=True,
    settings=lambda state, _: state.settings.language,
    wrong_site="keep",
)
def icing_event_plots(run: Run, names: list[str]) -> Iterator[Batch]:
    """Plotting records and events."""
    return run.spread(_write_event_plots, names, _event_tasks(run, names))


def _event_tasks(run: Run, names: list[str]) -> Iterator[tuple[Any, ...]]:
    from spanwatch.reports.events import QUERIES, by_terminal

    # A task is copied to its worker, so it goes without the settings of sites.
    shown = run.settings.model_dump(include={"language", "timezone", "season_start_month"})
    settings = Settings.model_construct(**shown)
    for batch in batches(_TERMINALS_AT_ONCE, names):
        with run.read() as session:
            read = {table: session.frame(sql, [batch]) for table, sql in QUERIES.items()}
        for name, tables in by_terminal(batch, read):
            yield run.project.reports, name, tables, settings


def _write_event_plots(reports: Path, name: str, tables: Any, settings: Settings) -> Outcome:
    from spanwatch.reports.events import write_terminal

    files, seasons = write_terminal(reports, name, tables, settings)
    outcome = _pages(reports, files)
    outcome.tables["plotted_seasons"] = [(name, each, digest(seasons[each])) for each in seasons]
    return outcome


def _season_settings(state: State, season: str) -> object:
    settings, names = state.settings, state.terminals_by_season[season]
    sites = [(settings.terminal_periods(n), settings.terminal(n, state.now)) for n in names]
    return _shared_settings(state), sites, STEPS["icing_readings"].code, STEPS["icing_seasons"].code


@asset(
    group="reports",
    deps=[
        hourly("icing_seasons"),
        rows("icing_event_plots", "FROM plotted_seasons", by="season"),
        rows("icing_clusters", _TYPES, by="season"),
    ],
    per="season",
    partitioned=True,
    settings=_season_settings,
)
def season_report(run: Run, season: str) -> Outcome:
    """Writing season reports."""
    from spanwatch.reports.icing import write_season

    return _write(run, write_season, season)


def _seasons(state: State, _: str) -> object:
    return state.fingerprint_of_all("icing_event_plots"), state.fingerprint_of_all("season_report")


@asset(
    group="reports",
    deps=[
        "icing_centroid_curves",
        "icing_weather_effects",
        hourly("icing_design_loads"),
        hourly("terminal_status"),
        Dep("icing_event_plots", _seasons),
        after("icing_seasons"),
    ],
    keys=lambda _: [WHOLE],
    settings=_all_settings,
    # It links to the seasons' pages, but is no dep of theirs, lest one that fails hold it up.
    priority=-1,
)
def icing_report(run: Run, _: str) -> Outcome:
    """Writing the icing report."""
    from spanwatch.reports.icing import write_archive

    return _write(run, write_archive)


def _settled_station(state: State, station: str) -> object:
    """New readings can wait an hour. A correction, a first rating or a failure cannot."""
    steps = sorted(step for step in state.failed if step.startswith("thermal_"))
    errors = [state.failed[step][station].error for step in steps if station in state.failed[step]]
    return state.stations[station].settled, station in state.ratings, errors


def _studies(state: State, station: str) -> object:
    return state.fingerprint("thermal_studies", station), studies_outdated(state, station)


@asset(
    group="reports",
    deps=[
        Dep("thermal_readings", _settled_station),
        "thermal_metrics",
        "thermal_models",
        "thermal_ratings",
        hourly("thermal_latest_ratings"),
        Dep("thermal_studies", _studies),
        after("thermal_capacity"),
    ],
    per="station",
    partitioned=True,
    settings=lambda state, name: (state.settings.station_periods(name), _shared_settings(state)),
)
def station_report(run: Run, station: str) -> Outcome:
    """Writing station reports."""
    from spanwatch.reports.station import draw_station, read_station

    with run.read() as session:
        tables = read_station(station, session.query, run.settings.zone)
    reports, stale = run.project.reports, studies_outdated(run.state, station)
    return _pages(reports, draw_station(reports, station, tables, run.settings, stale))


@asset(
    group="reports",
    deps=[hourly("thermal_circuit_ratings"), "thermal_ratings", after("station_report")],
    settings=_all_settings,
)
def circuit_report(run: Run, _: str) -> Outcome:
    """Writing the circuits' report."""
    from spanwatch.reports.circuits import write_circuit_history

    return _write(run, write_circuit_history)


def _pages_and_remarks(state: State, _: str) -> object:
    """Of the other pages, it shows only whether they are there."""
    return paths.heavy_pages(state.project.reports), state.hash_rows(_REMARKS), hour_shown(state)


@asset(
    group="reports",
    deps=[
        "icing_warnings",
        "icing_deliveries",
        "thermal_warnings",
        "thermal_deliveries",
        "thermal_forecast_ratings",
        "thermal_circuit_ratings",
        "thermal_capacity",
        Dep("icing_report", _pages_and_remarks),
        Dep("circuit_report", lambda state, _: state.fingerprint_of_all("thermal_metrics")),
    ],
    keys=lambda _: [WHOLE],
    settings=_all_settings,
    priority=-2,
)
def report_index(run: Run, _: str) -> Outcome:
    """Writing the front page."""
    from spanwatch.reports.current import write_current
    from spanwatch.reports.index import write_index
    from spanwatch.reports.ratings import queries

    logged: dict[str, Any] = dict.fromkeys(run.state.sites["thermal"])
    logged |= {name: utc(status.last) for name, status in run.state.stations.items()}
    with run.read() as session:  # one view of all tables, so that the pages agree
        written = write_index(run.project.reports, session.query, run.settings, logged)
        ratings = queries(session.query, run.settings, logged)
        copies = write_current(run.project.reports, session.connection, ratings)
    return _pages(run.project.reports, [*written, *copies])
