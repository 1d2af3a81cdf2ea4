"""The front page, with the present state of every site of both chains."""

import dagster as dg

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.pages import page_settings, result_of, sites_shown, writers_of
from spanwatch.assets.thermal.network import hour_shown
from spanwatch.assets.thermal.readings import READINGS
from spanwatch.clocks.zones import utc
from spanwatch.fingerprints import digest
from spanwatch.reports import paths
from spanwatch.resources.materializations import Events
from spanwatch.resources.results import Result
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.update import Update, WarehouseResource

INDEX = "report_index"
_INDEX_DEPS = (
    *("input_problems", "icing_events", "icing_terminals", "icing_forecasts", "icing_outlook"),
    *("icing_deicing", "icing_watch_list", "icing_warnings", "icing_incidents"),
    *("icing_backtest_metrics", "icing_backtest_verdicts", "thermal_verdicts", "thermal_capacity"),
    *("thermal_ratings", "thermal_forecast_ratings", "thermal_circuit_ratings", "thermal_network"),
    *("thermal_readings", "thermal_conditions", "thermal_warnings", "thermal_incidents"),
    *("icing_deliveries", "thermal_deliveries"),
)


def _index_needs(state: State) -> dict[str, Need]:
    """It follows its tables, and of the other pages only whether they are there."""
    tables = state.fingerprints(*(rule.name for rule in writers_of(_INDEX_DEPS)))
    failures = {
        step: {key: failure.error for key, failure in failed.items()}
        for step, failed in state.failed.items()
        if failed and step != INDEX
    }
    pages, hour = paths.heavy_pages(state.project.reports), hour_shown(state)
    inputs = digest(tables, failures, state.remarks_fingerprint, pages, hour)
    shown = page_settings(state), sites_shown(state), state.settings.wrong_sites
    return {WHOLE: Need(inputs, digest(shown))}


def _index_page(update: Update, _: str) -> Result:
    from spanwatch.reports.index import write_index

    state = update.state
    newest = {name: done.facts.get("last") for name, done in state.done[READINGS].items()}
    logged = {
        name: utc(last) if (last := newest.get(name)) else None
        for name in {*newest, *state.history.pieces["thermal"]}
    }
    with update.read() as session:  # one view of all tables, so that the pages agree
        written = write_index(state.project.reports, session.query, update.settings, logged)
    return result_of(update, written)


@dg.multi_asset(**stored(INDEX, job=jobs.WRITE_FRONT_PAGE, deps=_INDEX_DEPS, needs=_index_needs))
def report_index(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Writing the front page."""
    yield from warehouse.update_each(context, _index_page)
