"""The thermal paper's studies, as the station report shows them."""

from typing import Any

import numpy as np
import pandas as pd

from spanwatch.language import tr
from spanwatch.reports import charts
from spanwatch.reports.charts import INK, Figure, axis
from spanwatch.reports.files import Query
from spanwatch.reports.series import outline, wall_seconds
from spanwatch.reports.thermal_figures import MODELS, TEMPERATURE, by_model
from spanwatch.tables import studies as declared
from spanwatch.tables.thermal import FLAG_COLUMNS

MOST_CRITICAL_PLOTS = 20
_RMSE = axis(tr("Held-out RMSE, °C"), rangemode="tozero")
_IMPORTANCE = {
    "impurity": tr("Share of the impurity, 0 to 1"),
    "permutation_c": tr("Rise in held-out RMSE, °C"),
}
_LEARNERS = {
    "physics": tr("Physics alone"),
    "forest": tr("Random forest"),
    "linear": tr("Linear"),
    "knn": tr("k-NN"),
    "svm": tr("SVM"),
}
_NAMES = {model: style.name for model, style in MODELS.items()}
_NAMES |= {"assumed_wind": tr("IEEE 738, assumed wind"), "still_air": tr("IEEE 738, still air")}
_WINDOWS = """
    SELECT day, r.*, ieee738_c FROM thermal_readings r JOIN thermal_baseline USING (station, time)
    JOIN thermal_critical_days d ON d.station = $1 AND time >= window_start AND time < window_end
    WHERE r.station = $1 AND day IN $2 ORDER BY time"""


def with_model_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Add `model_name`, and put the rows in the models' order."""
    order = {model: position for position, model in enumerate(MODELS)}
    named = frame.assign(model_name=frame["model"].map(_NAMES))
    return named.sort_values("model", key=lambda models: models.map(order), kind="stable")


def in_words(columns: pd.Series) -> pd.Series:
    return columns.map(lambda name: charts.quantity(name)[0], na_action="ignore")


def longest_first(critical_days: pd.DataFrame) -> pd.DataFrame:
    return critical_days.sort_values(["minutes", "day"], ascending=[False, True])


def read_studies(query: Query, station: str, zone: str) -> dict[str, Any] | None:
    """The tables and figures of a station's studies; None until they have been run."""
    own = {table.name: f"FROM {table.name} WHERE station = $1" for table in declared.TABLES}
    if query(" UNION ALL ".join(f"SELECT 1 {rows}" for rows in own.values()), [station]).empty:
        return None
    tables = {}
    for name, sql in own.items():
        rows = query(f"{sql} ORDER BY ALL", [station])
        tables[name.removeprefix("thermal_")] = with_model_names(rows) if "model" in rows else rows
    tables["learners"]["words"] = tables["learners"]["learner"].replace(_LEARNERS)
    days, correlations = tables["critical_days"], tables["critical_correlations"]
    pearson = correlations.pivot(index="day", columns="input", values="pearson")
    worst = longest_first(days).head(MOST_CRITICAL_PLOTS)
    windows = query(_WINDOWS, [station, worst["day"].tolist()])
    return {
        **tables,
        "pearson": days.join(pearson, on="day") if len(pearson) else days,
        "pearson_inputs": in_words(pearson.columns.to_series()),
        "critical_plots": [
            (it, critical_day(it.day, windows[windows["day"] == it.day], correlations, zone))
            for it in worst.itertuples()
        ],
        "impurity": importance_bars(tables["importance"], "impurity"),
        "permutation": importance_bars(tables["importance"], "permutation_c"),
        "by_inputs": input_curve(tables["input_curve"]),
        "by_days": learning_curve(tables["learning_curve"]),
        "leak": _leak(tables["leakage"]),
    }


def _leak(leakage: pd.DataFrame) -> pd.DataFrame:
    rmse = leakage.pivot(index="model", columns="protocol", values="rmse")
    rmse = rmse.reindex(columns=["blocked", "paper"]).astype(float)
    rmse["flattery_pct"] = 100 * (1 - rmse["paper"] / rmse["blocked"])
    return with_model_names(rmse.reset_index())


def importance_bars(importance: pd.DataFrame, column: str) -> Figure | None:
    traces: list[charts.Trace] = []
    for model, style in MODELS.items():
        rows = importance[importance["model"] == model].sort_values("rank")
        if len(rows):
            trace = charts.bars(in_words(rows["input"]), rows[column], style.name, style.colour)
            trace["marker"]["pattern"] = {"shape": "/" if traces else "", "solidity": 0.75}
            if column == "permutation_c":
                spread = charts.values(rows["permutation_sd_c"])
                trace["error_y"] = {"array": spread, "color": INK, "thickness": 1}
            traces.append(trace)
    return charts.figure(traces, axis(tr("Input"), type="category"), axis(_IMPORTANCE[column]), 320)


def input_curve(curve: pd.DataFrame) -> Figure | None:
    forests = curve.dropna(subset="inputs")
    if forests.empty:
        return None
    traces = by_model(forests, "inputs", "rmse")
    for trace in traces:
        own = forests[forests["model"].map(_NAMES) == trace["name"]].sort_values("inputs")
        trace.update(mode="lines+markers+text", textposition="top right")
        trace["text"] = [tr("+ {quantity}", quantity=name) for name in in_words(own["added"])]
    ends = [0.5, forests["inputs"].max() + 0.5]
    name, colour, dash = MODELS["ieee738"]
    for rmse in curve.loc[curve["model"] == "ieee738", "rmse"]:
        traces.append(charts.line(ends, [rmse, rmse], name, colour, 2, dash))
    y = {**_RMSE, "range": [0, 1.15 * float(curve["rmse"].max())]}
    return charts.figure(traces, axis(tr("Inputs, count"), dtick=1), y)


def learning_curve(curve: pd.DataFrame) -> Figure | None:
    x = axis(tr("Measurements learned from, days"), rangemode="tozero")
    return charts.figure(by_model(curve, "days", "rmse"), x, _RMSE)


def critical_day(
    day: str, window: pd.DataFrame, correlations: pd.DataFrame, zone: str
) -> Figure | None:
    """A critical day's 21 hours: IEEE 738 and the measurement, over the most correlated input."""
    if window.empty:
        return None
    seconds = wall_seconds(window["time"], zone)

    def line(column: str, name: str, colour: str, **more: Any) -> charts.Trace:
        values = window[column].to_numpy(dtype=float)
        if column in FLAG_COLUMNS:
            values = np.where(window[FLAG_COLUMNS[column]].isna(), values, np.nan)
        times, kept = outline(seconds, values, 250)
        return charts.line(times, kept.round(2), name, colour, 1.3, **more)

    traces = [
        line("conductor_temp_c", tr("Measured"), INK),
        line("ieee738_c", *MODELS["ieee738"][:2]),
    ]
    x, y, below = charts.time_axis(zone, anchor="free"), axis(TEMPERATURE), {}
    sizes = correlations[correlations["day"] == day].set_index("input")["pearson"].dropna().abs()
    if len(sizes) and (cause := sizes.idxmax()) in FLAG_COLUMNS:
        name, unit = charts.quantity(cause)
        traces.append(line(cause, name, charts.BLUE, yaxis="y2"))
        y["domain"], below["yaxis2"] = [0.42, 1], axis(f"{name}, {unit}", domain=[0, 0.36])
    return charts.figure(traces, x, y, 420, hovermode="x unified", **below)
