"""The thermal chain's pages: each station's, and the circuits' ratings over time."""

import dagster as dg

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.pages import page_settings, result_of, sites_shown, write, writers_of
from spanwatch.assets.thermal.circuits import EARLIER_CIRCUITS
from spanwatch.assets.thermal.ratings import CIRCUITS, EARLIER
from spanwatch.assets.thermal.readings import READINGS, STATION_ROWS
from spanwatch.assets.thermal.training import studies_outdated
from spanwatch.fingerprints import digest
from spanwatch.resources.materializations import Events
from spanwatch.resources.results import Result
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.update import Update, WarehouseResource
from spanwatch.tables import studies
from spanwatch.tables.catalogue import TABLES

_STATION_PAGE_DEPS = (
    *STATION_ROWS,
    *("thermal_folds", "thermal_predictions", "thermal_metrics", "thermal_verdicts"),
    *("thermal_models", "thermal_parameters", "thermal_estimates", "thermal_ratings"),
    EARLIER,
    *("thermal_capacity", "thermal_capability", *(table.name for table in studies.TABLES)),
)


def _station_needs(state: State) -> dict[str, Need]:
    """New readings can wait an hour. A correction, a new model or a failure cannot."""
    settings, needs = state.settings, {}
    rules = [rule for rule in writers_of(TABLES) if rule.job.partitions == "station"]
    for station in state.done[READINGS]:
        urgent, others = (
            [state.fingerprint(rule.name, station) for rule in rules if rule.job.urgent == wanted]
            for wanted in (True, False)
        )
        failures = [f[station].error for rule in rules if station in (f := state.failed[rule.name])]
        settled = state.fact(READINGS, station, "settled")
        made = [bool(fingerprint) for fingerprint in urgent]
        inputs = digest(settled, made, others, failures, studies_outdated(state, station))
        shown = digest(settings.station_periods(station), page_settings(state))
        needs[station] = Need(inputs, shown, recent=digest(urgent))
    return needs


def _station_page(update: Update, station: str) -> Result:
    from spanwatch.reports.station import draw_station, read_station

    with update.read() as session:
        tables = read_station(station, session.query, update.settings.zone)
    folder, stale = update.state.project.reports, studies_outdated(update.state, station)
    return result_of(update, draw_station(folder, station, tables, update.settings, stale))


@dg.multi_asset(
    **stored(
        "station_report",
        job=jobs.WRITE_STATION_REPORTS,
        deps=_STATION_PAGE_DEPS,
        needs=_station_needs,
    )
)
def station_report(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Writing station reports."""
    yield from warehouse.update_each(context, _station_page)


def _circuit_needs(state: State) -> dict[str, Need]:
    if not state.done[CIRCUITS]:
        return {}
    rules = writers_of([CIRCUITS])
    urgent, others = (
        state.fingerprints(*(rule.name for rule in rules if rule.job.urgent == wanted))
        for wanted in (True, False)
    )
    return {WHOLE: Need(others, digest(page_settings(state), sites_shown(state)), recent=urgent)}


def _circuit_page(update: Update, _: str) -> Result:
    from spanwatch.reports.circuits import write_circuit_history

    return write(update, write_circuit_history)


@dg.multi_asset(
    **stored(
        "circuit_report",
        job=jobs.WRITE_CIRCUIT_REPORT,
        deps=[CIRCUITS, EARLIER_CIRCUITS],
        needs=_circuit_needs,
    )
)
def circuit_report(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Writing the circuits' report."""
    yield from warehouse.update_each(context, _circuit_page)
