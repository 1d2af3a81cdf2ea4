"""The key figures and the plot that an asset shows in the Dagster UI."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from spanwatch.language import tr
from spanwatch.reports import charts, icing_figures, thermal_figures
from spanwatch.reports.charts import BLUE, TYPE_COLOURS, Figure, axis
from spanwatch.reports.files import Query
from spanwatch.reports.icing_data import TYPED_EVENTS

_FILES = 'SELECT count(DISTINCT file) AS "Files", count(DISTINCT series) AS "Sites" FROM {}'
_EVENTS = """
    SELECT count(*) FILTER (status = 'accepted') AS "Accepted events",
           round(max(peak_mm), 1) AS "Thickest ice, mm" FROM icing_events"""
# Each query gives one row of figures, or a `name` and a `value` in each row.
_FIGURES = {
    "icing_exports": _FILES.format("icing_exports"),
    "thermal_logs": _FILES.format("thermal_logs"),
    "weather_forecasts": _FILES.format("weather_forecasts"),
    "icing_readings": 'SELECT repaired AS "Repaired" FROM icing_terminals WHERE terminal = $key',
    "icing_events": f"{_EVENTS} WHERE terminal = $key",
    "icing_clusters": """
        SELECT 'Events of type ' || type AS name, count(*) AS value FROM icing_clusters
        GROUP BY type ORDER BY type""",
    "icing_centroid_curves": 'SELECT verdict AS "Fit of the types" FROM icing_type_fit',
    "icing_warnings": 'SELECT count(*) AS "Open warnings" FROM icing_incidents',
    "thermal_warnings": 'SELECT count(*) AS "Open warnings" FROM thermal_incidents',
    "thermal_metrics": """
        SELECT 'RMSE of ' || model || ', °C' AS name, round(rmse, 3) AS value FROM thermal_metrics
        WHERE station = $key AND fold IS NULL ORDER BY model""",
    "icing_report": _EVENTS,
    "season_report": f"{_EVENTS} WHERE season = $key",
    "station_report": """
        SELECT verdict AS "Verdict", round(gain_pct, 1) AS "Gain over the static rating, %"
        FROM thermal_verdicts FULL JOIN thermal_capacity USING (station) WHERE station = $key""",
}


def _points(x_title: str, y_title: str, rows: pd.DataFrame, mode: str = "markers") -> Figure | None:
    """The columns `x` and `y`, in a colour for each `type` if they have one."""
    if rows["y"].isna().all():
        return None
    traces = []
    for kind, ours in rows.groupby("type") if "type" in rows else [("", rows)]:
        name, colour = tr("Type {kind}", kind=kind), TYPE_COLOURS.get(str(kind), BLUE)
        traces.append(charts.line(ours["x"], ours["y"], name, colour, 1.5, mode=mode))
    return charts.figure(traces, axis(x_title), axis(y_title), showlegend="type" in rows)


_OVER_TIME = partial(_points, tr("Days from the first reading"), mode="lines")
_SHAPES = partial(
    _points,
    tr("Time of the peak, share of the event"),
    tr("Time near the peak, share of the event"),
)
_BY_DAY = """
    SELECT (epoch(min(time)) - min(epoch(min(time))) OVER ()) / 86400 AS x, max({}) AS y FROM {}
    WHERE {} = $key GROUP BY epoch(time) // 21600 ORDER BY x"""
_CURVES = f"""
    SELECT event_id, type, hours, peak_mm, d FROM {TYPED_EVENTS}
    WHERE $key IN ('', season) ORDER BY event_id"""
_OF_STATION = "FROM thermal_{} WHERE station = $key ORDER BY ALL"
# The function that makes each plot, and the query for each frame that it takes.
_PLOTS: dict[str, tuple[Callable[..., Figure | None], *tuple[str, ...]]] = {
    "icing_readings": (
        partial(_OVER_TIME, tr("Ice, mm")),
        _BY_DAY.format("thickness_mm", "icing_readings", "terminal"),
    ),
    "icing_events": (
        partial(_points, tr("Duration, h"), tr("Peak, mm")),
        "SELECT hours AS x, peak_mm AS y FROM icing_events WHERE terminal = $key",
    ),
    "icing_features": (_SHAPES, "SELECT t_max x, s y FROM icing_features WHERE terminal = $key"),
    "icing_clusters": (
        _SHAPES,
        """SELECT type, t_max AS x, s AS y FROM icing_features JOIN icing_clusters USING (event_id)
           ORDER BY hash(event_id) LIMIT 1000""",
    ),
    "icing_centroid_curves": (icing_figures.centroid_curves, _CURVES, "FROM icing_centroid_curves"),
    "icing_report": (icing_figures.centroid_curves, _CURVES, "FROM icing_centroid_curves"),
    "season_report": (icing_figures.waterfall, _CURVES),
    "thermal_readings": (
        partial(_OVER_TIME, tr("Current, A")),
        _BY_DAY.format("current_a", "thermal_readings", "station"),
    ),
    "thermal_folds": (
        partial(_points, tr("Fold, number"), tr("Rows to learn from")),
        "SELECT fold AS x, training_rows AS y FROM thermal_folds WHERE station = $key",
    ),
    "thermal_predictions": (thermal_figures.error_distributions, _OF_STATION.format("predictions")),
    "thermal_metrics": (thermal_figures.fold_errors, _OF_STATION.format("metrics")),
    "station_report": (thermal_figures.capability, _OF_STATION.format("capability")),
}


def preview(asset: str, key: str, query: Query, plot: bool) -> tuple[dict[str, Any], Figure | None]:
    """An asset's figures by name, and its plot if one is wanted. `key` is its partition, or ""."""

    def rows(sql: str) -> pd.DataFrame:
        return query(sql, {"key": key} if "$key" in sql else None)

    figures: dict[Any, Any] = {}
    for row in rows(_FIGURES[asset]).to_dict("records") if asset in _FIGURES else ():
        figures |= {row["name"]: row["value"]} if "value" in row else row
    known = {name: value for name, value in figures.items() if pd.notna(value)}
    if not plot or asset not in _PLOTS:
        return known, None
    draw, *queries = _PLOTS[asset]
    return known, draw(*map(rows, queries))
