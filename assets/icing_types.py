"""The icing chain for the whole archive: the events' types and their centroid curves."""

from spanwatch.assets.declare import asset
from spanwatch.outcome import Outcome
from spanwatch.resources.run import Run
from spanwatch.resources.steps import after, rows

_EVENTS = "SELECT event_id, season, start_time, status FROM icing_events WHERE status = 'accepted'"
_FEATURES, _CLUSTERS = "FROM icing_features", "FROM icing_clusters"


def _accepted(table: str) -> str:
    return f"FROM {table} JOIN ({_EVENTS}) USING (event_id)"


@asset(
    group="icing",
    deps=[rows("icing_features", _accepted("icing_features")), after("terminal_status")],
    tables=[
        "icing_clusters",
        "icing_layers",
        "icing_type_fit",
        "icing_first_types",
        "icing_type_changes",
    ],
    settings=lambda state, _: state.settings.icing.model,
)
def icing_clusters(run: Run, _: str) -> Outcome:
    """Classifying events."""
    from spanwatch.icing.archive import cluster, type_changes

    events, features, first_types = run.frames(_EVENTS, _FEATURES, "FROM icing_first_types")
    outcome = cluster(events, features, run.settings.icing)
    typed = outcome.tables["icing_clusters"].merge(events).sort_values("event_id")
    outcome.tables |= type_changes(typed, first_types)
    return outcome


@asset(
    group="icing",
    deps=["icing_clusters"],
    tables=["icing_centroid_curves", "icing_centroids", "icing_mean_curves"],
)
def icing_centroid_curves(run: Run, _: str) -> Outcome:
    """Drawing centroid curves."""
    from spanwatch.icing.centroids import describe_types

    curves = "SELECT * EXCLUDE (node_t, node_d) FROM icing_event_curves"
    return Outcome(describe_types(*run.frames(_CLUSTERS, _FEATURES, curves)))


@asset(
    group="studies",
    deps=["icing_clusters", rows("icing_clusters", _accepted("icing_segments"))],
    tables=["icing_weather_effects"],
)
def icing_weather_effects(run: Run, _: str) -> Outcome:
    """Relating types to weather."""
    from spanwatch.icing.weather_effects import relate

    events, clusters, segments = run.frames(_EVENTS, _CLUSTERS, "FROM icing_segments")
    return relate(events, clusters, segments) if len(clusters) else Outcome()
