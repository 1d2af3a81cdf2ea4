"""The front page, and the stations' and circuits' pages."""

from datetime import UTC, datetime

import dagster as dg

from spanwatch.assets import circuits, jobs, network, ratings, thermal, training
from spanwatch.assets.declare import stored
from spanwatch.assets.pages import TEMPLATES, page_settings, result_of, write
from spanwatch.reports import paths
from spanwatch.resources.fingerprints import digest
from spanwatch.resources.materializations import Events
from spanwatch.resources.results import Result
from spanwatch.resources.staleness import RULES, Need, Rule
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.update import Update, WarehouseResource
from spanwatch.tables import studies
from spanwatch.tables.catalogue import TABLES

INDEX = "report_index"
_STATION_PAGE_DEPS = (
    *thermal.STATION_ROWS,
    *("thermal_folds", "thermal_predictions", "thermal_metrics", "thermal_verdicts"),
    *("thermal_models", "thermal_parameters", "thermal_estimates", "thermal_ratings"),
    ratings.EARLIER,
    *("thermal_capacity", "thermal_capability", *(table.name for table in studies.TABLES)),
)
_INDEX_DEPS = (
    *("input_problems", "icing_events", "icing_terminals", "icing_forecasts", "icing_outlook"),
    *("icing_deicing", "icing_watch_list", "icing_warnings", "icing_incidents"),
    *("icing_backtest_metrics", "icing_backtest_verdicts", "thermal_verdicts", "thermal_capacity"),
    *("thermal_ratings", "thermal_forecast_ratings", "thermal_circuit_ratings", "thermal_network"),
    *("thermal_conditions", "thermal_warnings", "thermal_incidents"),
)


def _table_rules() -> list[Rule]:
    """By name, since the order of `RULES` is that in which a command happens to import them."""
    rules = (RULES[name] for name in sorted(RULES))
    return [rule for rule in rules if TABLES.keys() & {*rule.assets, *rule.adds_to}]


def _station_needs(state: State) -> dict[str, Need]:
    """New readings can wait an hour. A correction, a new model or a failure cannot."""
    settings, needs = state.settings, {}
    rules = [rule for rule in _table_rules() if rule.job.partitions == "station"]
    for station in state.done[thermal.READINGS]:
        urgent, others = (
            [state.fingerprint(rule.name, station) for rule in rules if rule.job.urgent == wanted]
            for wanted in (True, False)
        )
        failures = [f[station].error for rule in rules if station in (f := state.failed[rule.name])]
        settled = state.fact(thermal.READINGS, station, "settled")
        made = [bool(fingerprint) for fingerprint in urgent]
        inputs = digest(settled, made, others, failures, training.studies_outdated(state, station))
        shown = digest(settings.station_periods(station), page_settings(state))
        needs[station] = Need(inputs, shown, recent=digest(urgent))
    return needs


def _station_page(update: Update, station: str) -> Result:
    from spanwatch.reports.station import draw_station, read_station

    with update.read() as session:
        tables = read_station(station, session.query, update.settings.zone)
    folder, stale = update.state.project.reports, training.studies_outdated(update.state, station)
    return result_of(update, draw_station(folder, station, tables, update.settings, stale))


@dg.multi_asset(
    **stored(
        "station_report",
        job=jobs.WRITE_STATION_REPORTS,
        deps=_STATION_PAGE_DEPS,
        needs=_station_needs,
        code=["spanwatch.reports.station", TEMPLATES],
    )
)
def station_report(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Writing station reports."""
    yield from warehouse.update_each(context, _station_page)


def _circuit_needs(state: State) -> dict[str, Need]:
    if not state.done[ratings.CIRCUITS]:
        return {}
    rules = [rule for rule in _table_rules() if ratings.CIRCUITS in (*rule.assets, *rule.adds_to)]
    urgent, others = (
        state.fingerprints(*(rule.name for rule in rules if rule.job.urgent == wanted))
        for wanted in (True, False)
    )
    return {WHOLE: Need(others, digest(page_settings(state), _sites(state)), recent=urgent)}


def _circuit_page(update: Update, _: str) -> Result:
    from spanwatch.reports.circuits import write_circuit_history

    return write(update, write_circuit_history)


@dg.multi_asset(
    **stored(
        "circuit_report",
        job=jobs.WRITE_CIRCUIT_REPORT,
        deps=[ratings.CIRCUITS, circuits.EARLIER_CIRCUITS],
        needs=_circuit_needs,
        code=["spanwatch.reports.circuits", TEMPLATES],
    )
)
def circuit_report(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Writing the circuits' report."""
    yield from warehouse.update_each(context, _circuit_page)


def _sites(state: State) -> str:
    settings = state.settings
    return state.project.remember(
        "sites shown", None, lambda: digest(settings.terminals, settings.stations)
    )


def _index_needs(state: State) -> dict[str, Need]:
    """It follows every table, and of the other pages only whether they are there."""
    tables = state.fingerprints(*(rule.name for rule in _table_rules()))
    failures = {
        step: {key: failure.error for key, failure in failed.items()}
        for step, failed in state.failed.items()
        if failed and step != INDEX
    }
    pages, hour = paths.heavy_pages(state.project.reports), network.hour_shown(state)
    inputs = digest(tables, failures, state.problems_fingerprint, pages, hour)
    shown = page_settings(state), _sites(state), state.settings.wrong_sites
    return {WHOLE: Need(inputs, digest(shown))}


def _index_page(update: Update, _: str) -> Result:
    from spanwatch.reports.index import write_index

    state = update.state
    newest = {name: done.facts.get("last") for name, done in state.done[thermal.READINGS].items()}
    logged = {
        name: datetime.fromtimestamp(last, UTC) if (last := newest.get(name)) else None
        for name in {*newest, *state.history.pieces["thermal"]}
    }
    with update.read() as session:  # one view of all tables, so that the pages agree
        written = write_index(state.project.reports, session.query, update.settings, logged)
    return result_of(update, written)


@dg.multi_asset(
    **stored(
        INDEX,
        job=jobs.WRITE_FRONT_PAGE,
        deps=_INDEX_DEPS,
        needs=_index_needs,
        code=["spanwatch.reports.index", TEMPLATES],
    )
)
def report_index(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Writing the front page."""
    yield from warehouse.update_each(context, _index_page)
