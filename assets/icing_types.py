"""The icing chain for the whole archive: the events' types and their centroid curves."""

from spanwatch.assets.declare import asset
from spanwatch.outcome import Outcome
from spanwatch.resources.run import Run
from spanwatch.resources.state import State
from spanwatch.resources.steps import after, rows
from spanwatch.settings.icing import TYPE_KEYS

_EVENTS = """SELECT event_id, season, start_time, end_time, status, reviewed_type
    FROM icing_events WHERE status = 'accepted'"""
_MEMBERS = """SELECT * EXCLUDE (node_t, node_d) FROM icing_clusters
    JOIN icing_features USING (event_id) JOIN icing_event_curves USING (event_id, terminal)"""


def _accepted(table: str) -> str:
    return f"FROM {table} JOIN ({_EVENTS}) USING (event_id)"


def _type_settings(state: State, _: str) -> object:
    icing = state.settings.icing
    return icing.model_dump(include=TYPE_KEYS), icing.fit_until and state.settings.zone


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
    settings=_type_settings,
)
def icing_clusters(run: Run, _: str) -> Outcome:
    """Classifying events."""
    from spanwatch.icing.archive import cluster, type_changes

    events, first_types = run.frames(_accepted("icing_features"), "FROM icing_first_types")
    events["end_time"] = events["end_time"].dt.tz_convert(run.settings.zone)  # that of fit_until
    outcome = cluster(events, run.settings.icing)
    typed = outcome.tables["icing_clusters"].merge(events).sort_values("event_id")
    # A reviewer's decision is no change of the types.
    outcome.tables |= type_changes(typed.assign(type=typed["model_type"]), first_types)
    return outcome


@asset(
    group="icing",
    deps=["icing_clusters"],
    tables=["icing_centroid_curves", "icing_centroids", "icing_mean_curves"],
)
def icing_centroid_curves(run: Run, _: str) -> Outcome:
    """Drawing centroid curves."""
    from spanwatch.icing.centroids import describe_types

    return Outcome(describe_types(*run.frames(_MEMBERS)))


@asset(
    group="studies",
    deps=["icing_clusters", rows("icing_clusters", _accepted("icing_segments"))],
    tables=["icing_weather_effects"],
)
def icing_weather_effects(run: Run, _: str) -> Outcome:
    """Relating types to weather."""
    from spanwatch.icing.weather_effects import relate

    events, clusters, segments = run.frames(_EVENTS, "FROM icing_clusters", "FROM icing_segments")
    return relate(events, clusters, segments) if len(clusters) else Outcome()
