"""The whole archive: its events' types, their centroid curves, and the weather behind them."""

import dagster as dg

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.icing.readings import ARCHIVE, TERMINALS, contents
from spanwatch.fingerprints import digest
from spanwatch.outcome import Outcome
from spanwatch.resources.materializations import Events
from spanwatch.resources.results import Result
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.update import Update, WarehouseResource

_EVENTS = "SELECT event_id, season, start_time, status FROM icing_events WHERE status = 'accepted'"
_FEATURES, _CLUSTERS = "FROM icing_features", "FROM icing_clusters"


def _needs(state: State) -> dict[str, Need]:
    need = Need(digest(contents(state, "accepted")), digest(state.settings.icing.model))
    return {WHOLE: need} if state.done[TERMINALS] else {}


def _after_clusters(state: State) -> dict[str, Need]:
    return {key: Need(done.fingerprint) for key, done in state.done[ARCHIVE].items()}


@dg.multi_asset(
    **stored(
        ARCHIVE,
        then=["icing_layers", "icing_type_fit", "icing_first_types", "icing_type_changes"],
        job=jobs.TRAIN_ICING,
        deps=["icing_events", "icing_features"],
        needs=_needs,
    )
)
def icing_clusters(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Classifying events."""

    def classify(update: Update, _: str) -> Result:
        from spanwatch.icing.archive import cluster, type_changes

        events, features, first_types = update.frames(_EVENTS, _FEATURES, "FROM icing_first_types")
        outcome = cluster(events, features, update.settings.icing)
        typed = outcome.tables[ARCHIVE].merge(events).sort_values("event_id")
        outcome.tables |= type_changes(typed, first_types)
        shown = {f"events of type {name}": len(rows) for name, rows in typed.groupby("type")}
        seasons = typed.groupby("season")[["event_id", "type", "far"]]
        facts = {
            "season_types": {season: digest(rows.to_numpy().tolist()) for season, rows in seasons},
            "verdict": outcome.tables["icing_type_fit"]["verdict"].item(),
        }
        return Result(outcome, facts, shown=shown)

    yield from warehouse.update_each(context, classify)


@dg.multi_asset(
    **stored(
        "icing_centroids",
        "icing_centroid_curves",
        "icing_mean_curves",
        job=jobs.DESCRIBE_EVENTS,
        deps=[ARCHIVE, "icing_features", "icing_event_curves"],
        needs=_after_clusters,
    )
)
def icing_centroids(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Drawing centroid curves."""

    def describe(update: Update, _: str) -> Result:
        from spanwatch.icing.centroids import describe_types

        curves = "SELECT * EXCLUDE (node_t, node_d) FROM icing_event_curves"
        return Result(Outcome(describe_types(*update.frames(_CLUSTERS, _FEATURES, curves))))

    yield from warehouse.update_each(context, describe)


@dg.multi_asset(
    **stored(
        "icing_weather_effects",
        job=jobs.DESCRIBE_EVENTS,
        deps=[ARCHIVE, "icing_events", "icing_segments"],
        needs=_after_clusters,
    )
)
def icing_weather_effects(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource
) -> Events:
    """Relating types to weather."""

    def compare(update: Update, _: str) -> Result:
        from spanwatch.icing.weather_effects import relate

        events, clusters, segments = update.frames(_EVENTS, _CLUSTERS, "FROM icing_segments")
        return Result(relate(events, clusters, segments) if len(clusters) else Outcome())

    yield from warehouse.update_each(context, compare)
