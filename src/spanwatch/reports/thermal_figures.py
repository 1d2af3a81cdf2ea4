"""Figures of a station's temperatures, errors and ratings."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.language import tr
from spanwatch.reports import charts
from spanwatch.reports.charts import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, Axis, Figure, axis
from spanwatch.reports.series import clock, outline, wall_seconds

OUTLINE_BUCKETS = 600


class Style(NamedTuple):
    name: str
    colour: str
    dash: str = "solid"


MODELS = {
    "ieee738": Style("IEEE 738", ORANGE, "dash"),
    "black_box": Style(tr("Black box"), PURPLE, "dot"),
    "grey_box": Style(tr("Grey box"), GREEN, "dashdot"),
    "twin": Style(tr("Twin"), BLUE),
}
_RATINGS = {
    "ieee738_a": Style(tr("Textbook (not for use)"), ORANGE, "dash"),
    "ambient_adjusted_a": Style(tr("Ambient-adjusted (not for use)"), GREEN, "dashdot"),
    "static_a": Style(tr("Static"), INK, "dot"),
    "rating_a": Style(tr("Rating to use"), BLUE),
}
TEMPERATURE = tr("Conductor temperature, °C")
_CURRENT = tr("Current per phase, A")


def by_model(frame: pd.DataFrame, x: str, y: str) -> list[charts.Trace]:
    """A marked line for each model in the frame."""
    return [
        charts.line(rows[x], rows[y], name, colour, 2, dash, mode="lines+markers")
        for model, (name, colour, dash) in MODELS.items()
        if len(rows := frame[frame["model"] == model].sort_values(x))
    ]


def fold_errors(metrics: pd.DataFrame) -> Figure | None:
    traces = by_model(metrics.dropna(subset="fold"), "fold", "rmse")
    x, y = axis(tr("Fold, number"), dtick=1), axis("RMSE, °C", rangemode="tozero")
    return charts.figure(traces, x, y)


def error_distributions(predictions: pd.DataFrame) -> Figure | None:
    errors = {
        style: error.to_numpy()
        for model, style in MODELS.items()
        if len(error := (predictions[f"{model}_c"] - predictions["measured_c"]).dropna())
    }
    if not errors:
        return None
    reach = max(np.percentile(np.abs(np.concatenate(list(errors.values()))), 99), 0.5)
    edges = np.linspace(-reach, reach, 62)
    traces = []
    for (name, colour, dash), error in errors.items():
        density = 100 * np.histogram(error, edges)[0] / len(error) / (edges[1] - edges[0])
        traces.append(charts.line((edges[1:] + edges[:-1]) / 2, density, name, colour, 2, dash))
    x = axis(tr("Estimate less measurement, °C"), zeroline=True, zerolinecolor=GREY)
    return charts.figure(traces, x, axis(tr("Share of readings, % per °C"), rangemode="tozero"))


def wind_by_direction(sectors: pd.DataFrame) -> Figure | None:
    if sectors.empty:
        return None
    names = sectors["sector"]
    traces = [charts.line(names, sectors["value"], tr("Fitted"), BLUE, mode="lines+markers")]
    if sectors["fold_low"].notna().all():
        band = charts.band(names, sectors["fold_low"], sectors["fold_high"], tr("Folds"), BLUE)
        traces.insert(0, band)
    x = axis(tr("Wind from, compass point"), type="category")
    return charts.figure(traces, x, axis(tr("Factor on the wind, ×"), rangemode="tozero"), 280)


def _over_time(
    frame: pd.DataFrame, styles: dict[str, Style], y: Axis, zone: str, hidden: tuple[str, ...] = ()
) -> Figure | None:
    """The outline of each column. A station's page adds the rows behind it, to zoom in on."""
    if frame.empty:
        return None
    seconds, traces = wall_seconds(frame["time"], zone), []
    for column, (name, colour, _) in styles.items():
        times, values = outline(seconds, frame[column].to_numpy(dtype=float), OUTLINE_BUCKETS)
        if times:
            trace = charts.line(times, values.round(2), name, colour, 1, meta=column)
            traces.append({**trace, "visible": "legendonly" if column in hidden else True})
    return charts.figure(traces, charts.time_axis(zone), y, 380, hovermode="x unified")


def _with_limits(figure: Figure | None, frame: pd.DataFrame, zone: str) -> Figure | None:
    """Draw the frame's `limit_c`, if it has one, as a line for each time that it held."""
    if figure is None or "limit_c" not in frame:
        return figure
    limits = frame["limit_c"]
    first, last = (limits.notna() & limits.ne(limits.shift(step)) for step in (1, -1))
    starts, ends = frame["time"][first], frame["time"][last]
    figure["layout"]["shapes"] = [
        {"type": "line", "x0": clock(start, zone), "x1": clock(end, zone), "y0": limit, "y1": limit}
        | {"line": {"color": charts.VERMILION, "width": 2, "dash": "dash"}}
        | {"name": tr("Limit, {limit:g} °C", limit=limit), "showlegend": True}
        for limit, start, end in zip(limits[first], starts, ends, strict=True)
    ]
    return figure


def measured_and_estimated(predictions: pd.DataFrame, zone: str) -> Figure | None:
    styles = {f"{model}_c": style for model, style in MODELS.items()}
    styles["measured_c"] = Style(tr("Measured"), INK)
    hidden = ("black_box_c", "grey_box_c") if predictions["twin_c"].notna().any() else ()
    figure = _over_time(predictions, styles, axis(TEMPERATURE), zone, hidden)
    return _with_limits(figure, predictions, zone)


def estimates(frame: pd.DataFrame, limit_c: float | None, zone: str) -> Figure | None:
    """The estimate and its upper bound. The frame may add `measured_c` and a dated `limit_c`."""
    styles = {
        "upper_c": Style(tr("99 % upper bound"), charts.SKY),
        "estimate_c": Style(tr("Estimate"), BLUE),
    } | ({"measured_c": Style(tr("Measured"), INK)} if "measured_c" in frame else {})
    limited = frame if "limit_c" in frame else frame.assign(limit_c=limit_c or np.nan)
    return _with_limits(_over_time(frame, styles, axis(TEMPERATURE), zone), limited, zone)


def ratings(frame: pd.DataFrame, zone: str) -> Figure | None:
    styles = {**_RATINGS, "current_a": Style(tr("Current carried"), charts.VERMILION)}
    hidden = ("ieee738_a", "ambient_adjusted_a")
    return _over_time(frame, styles, axis(_CURRENT, rangemode="tozero"), zone, hidden)


def circuit_rating(frame: pd.DataFrame, zone: str) -> Figure | None:
    styles = {
        "rating_a": _RATINGS["rating_a"],
        "forecast_a": Style(tr("Forecast"), charts.VERMILION),
    }
    styles = {name: style for name, style in styles.items() if name in frame}
    return _over_time(frame, styles, axis(_CURRENT, rangemode="tozero"), zone)


def capability(curve: pd.DataFrame) -> Figure | None:
    """The load capability curve: the current that was available for each share of the time."""
    pct = curve["time_pct"]
    traces = [
        charts.line(pct, curve[column].round(), name, colour, 2.5 if dash == "solid" else 1.5, dash)
        for column, (name, colour, dash) in _RATINGS.items()
        if curve[column].notna().any()
    ]
    x = axis(tr("Share of the time with at least this rating, %"))
    y = axis(_CURRENT, rangemode="tozero")
    return charts.figure(traces, x, y, 380, hovermode="x unified")
