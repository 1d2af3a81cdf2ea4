"""The front page, and each station's page."""

from functools import partial

import dagster as dg

from spanwatch.assets import jobs, network, ratings, thermal, training
from spanwatch.assets.declare import stored
from spanwatch.assets.pages import TEMPLATES, page_settings, write
from spanwatch.resources.fingerprints import digest
from spanwatch.resources.materializations import Events
from spanwatch.resources.results import Result
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.update import Update, WarehouseResource
from spanwatch.tables import studies

INDEX = "report_index"
_STATION_PAGE_DEPS = (
    *thermal.STATION_ROWS,
    *("thermal_folds", "thermal_predictions", "thermal_metrics", "thermal_verdicts"),
    *("thermal_models", "thermal_parameters", "thermal_estimates", "thermal_ratings"),
    *("thermal_forecast_ratings", "thermal_circuit_ratings", "thermal_capacity"),
    *("thermal_capability", *(table.name for table in studies.TABLES)),
)
_INDEX_DEPS = (
    *("icing_report", "season_report", "station_report", "input_problems"),
    *("icing_events", "icing_features", "icing_clusters", "icing_terminals"),
    *("icing_seasons", "icing_type_fit", "icing_backtest_metrics", "icing_backtest_verdicts"),
    *("icing_forecasts", "icing_outlook", "icing_deicing", "icing_watch_list", "icing_warnings"),
    *("icing_incidents", "thermal_incidents", "thermal_logs", "thermal_readings"),
    *("thermal_verdicts", "thermal_ratings", "thermal_capacity", "thermal_circuit_ratings"),
    *("thermal_forecast_ratings", "thermal_network"),
)


def _station_needs(state: State) -> dict[str, Need]:
    settings = state.settings
    needs = {}
    for station in state.done[thermal.READINGS]:
        site = settings.station(station)
        steps = (
            thermal.READINGS,
            training.METRICS,
            thermal.MODELS,
            thermal.STUDIES,
            ratings.STATIONS,
        )
        fingerprints = [state.fingerprint(step, station) for step in steps]
        failures = [f[station].error for s in steps if station in (f := state.failed[s])]
        circuit = site.circuit and state.fingerprint(ratings.CIRCUITS, site.circuit)
        shown = site, settings.zone, settings.simulated, settings.thermal.protocol
        outdated = training.studies_outdated(state, station)
        needs[station] = Need(
            digest(fingerprints, failures, circuit, outdated, ratings.expired(state, station)),
            digest(shown),
        )
    return needs


def _station_page(update: Update, station: str) -> Result:
    from spanwatch.reports.station import write_station

    stale = training.studies_outdated(update.state, station)
    return write(update, partial(write_station, studies_stale=stale), station)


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


def _index_needs(state: State) -> dict[str, Need]:
    steps = sorted(name for name, done in state.done.items() if done and name != INDEX)
    failures = {
        step: {key: failure.error for key, failure in failed.items()}
        for step, failed in state.failed.items()
        if failed and step != INDEX
    }
    inputs = digest(
        state.fingerprints(*steps), failures, state.problems_fingerprint, network.hour_shown(state)
    )
    circuits = sorted({site.circuit for site in state.settings.stations.values() if site.circuit})
    shown = page_settings(state), state.settings.wrong_sites, circuits
    return {WHOLE: Need(inputs, digest(shown))}


def _index_page(update: Update, _: str) -> Result:
    from spanwatch.reports.index import write_index

    return write(update, write_index)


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
