"""The thermal paper's figures for publication.

Each takes one station's tables by name, as `spanwatch.compare` returns them. It returns a
matplotlib figure, whose `data` has the numbers behind it. Pass `simulated=True` to say so on the
figure, or `language="zh"`.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from spanwatch.language import tr
from spanwatch.reports import charts, paths, studies, thermal_figures
from spanwatch.reports.charts import Figure, axis
from spanwatch.reports.files import Query
from spanwatch.reports.stills import Drawn, publish
from spanwatch.reports.thermal_figures import MODELS
from spanwatch.settings.project import Settings
from spanwatch.tables.studies import TABLES as STUDIES
from spanwatch.tables.thermal import BASELINE, METRICS, PREDICTIONS, READINGS

Tables = Mapping[str, pd.DataFrame]

DAYS_SHOWN = 5  # as in the paper's table 2
_MEASURES = {"mse": tr("MSE, °C²"), "rmse": tr("RMSE, °C"), "amse": tr("AMSE, °C²")}


class NothingToDraw(ValueError):
    """The tables lack the rows of a figure."""


def fold_errors(tables: Tables, **style: Any) -> Drawn:
    """Figure 4: each model's MSE, RMSE and AMSE in each fold."""
    metrics = _rows(tables, "thermal_metrics")
    by_fold = metrics.dropna(subset="fold")
    if by_fold.empty:
        raise NothingToDraw("The record was too short for folds.")
    panels = []
    for place, (measure, title) in enumerate(_MEASURES.items()):
        traces = thermal_figures.by_model(by_fold, "fold", measure)
        traces = [{**trace, "showlegend": not place} for trace in traces]
        x = axis(tr("Fold, number"), dtick=2, domain=[0.365 * place, 0.365 * place + 0.27])
        panels.append((traces, "", x, axis(title, rangemode="tozero", domain=[0, 1])))
    return publish(_with_protocol(charts.panels(panels, 320), tables), metrics, **style)


def error_distributions(tables: Tables, **style: Any) -> Drawn:
    """Figure 5: the distribution of each model's held-out errors."""
    predictions = _rows(tables, "thermal_predictions")
    figure = _with_protocol(thermal_figures.error_distributions(predictions), tables)
    return publish(figure, predictions, **style)


def importance(tables: Tables, **style: Any) -> Drawn:
    """Table 1, as bars: each input's share of the forests' impurity."""
    rows = _rows(tables, "thermal_importance")
    return publish(studies.importance_bars(rows, "impurity"), rows, **style)


def input_curve(tables: Tables, **style: Any) -> Drawn:
    """Figure 6: the error as inputs are added, the most important first."""
    curve = _rows(tables, "thermal_input_curve")
    return publish(studies.input_curve(curve), curve, **style)


def learning_curve(tables: Tables, **style: Any) -> Drawn:
    """Figure 7: the error against the days of measurements that were learned from."""
    curve = _rows(tables, "thermal_learning_curve")
    return publish(studies.learning_curve(curve), curve, **style)


def correlations(tables: Tables, **style: Any) -> Drawn:
    """Table 2, as bars: how IEEE 738's error went with each input on the five worst days."""
    days, rows = _critical_days(tables), _rows(tables, "thermal_critical_correlations")
    shown = rows[rows["day"].isin(days["day"].head(DAYS_SHOWN))].sort_values(["day", "input"])
    inputs = shown.groupby("input", sort=False)
    traces = [
        charts.bars(own["day"], own["pearson"], charts.quantity(str(name))[0], colour)
        for (name, own), colour in zip(inputs, charts.TYPE_COLOURS.values(), strict=False)
    ]
    y = axis(tr("Correlation with IEEE 738's error"), range=[-1, 1])
    return publish(charts.figure(traces, axis(tr("Day"), type="category"), y), rows, **style)


def critical_day(tables: Tables, rank: int = 1, **style: Any) -> Drawn:
    """Figures 8 and 9: the 21 hours around IEEE 738's worst error, over the most correlated input.

    `rank` 1 is the day on which it was far out for longest, 2 the next, and so on.
    """
    days = _critical_days(tables)
    if not 1 <= rank <= len(days):
        raise NothingToDraw(f"The critical days have the ranks 1 to {len(days)}, not {rank}.")
    day, readings = days.iloc[rank - 1], _rows(tables, "thermal_readings")
    window = readings[readings["time"].between(day["window_start"], day["window_end"], "left")]
    window = window.merge(tables["thermal_baseline"][["time", "ieee738_c"]]).sort_values("time")
    window = window.merge(tables["thermal_predictions"][["time", "grey_box_c"]], how="left")
    pearson, zone = tables["thermal_critical_correlations"], window["time"].dt.tz
    figure = studies.critical_day(day["day"], window, pearson, zone)
    if figure and window["grey_box_c"].notna().any():
        clock = window["time"].dt.strftime("%Y-%m-%dT%H:%M:%S")
        grey_box = charts.line(clock, window["grey_box_c"], *MODELS["grey_box"][:2], 1.3)
        figure["data"].insert(2, grey_box)
    return publish(_with_protocol(figure, tables), window, **style)


FIGURES: dict[str, Callable[..., Drawn]] = {
    "figure-4-errors": fold_errors,
    "figure-5-error-distributions": error_distributions,
    "table-1-importance": importance,
    "figure-6-inputs": input_curve,
    "figure-7-training-length": learning_curve,
    "table-2-correlations": correlations,
    "figure-8-critical-day": critical_day,
    "figure-9-critical-day": partial(critical_day, rank=2),
}


def paper_figures(query: Query, settings: Settings) -> dict[str, Drawn]:
    """Every figure that a warehouse has the rows for, by a name for its file."""
    figures, style = {}, {"simulated": settings.simulated, "language": settings.language}
    for station in query("SELECT DISTINCT station FROM thermal_folds ORDER BY 1")["station"]:
        tables = {}
        for table in (READINGS, BASELINE, PREDICTIONS, METRICS, *STUDIES):
            rows = query(f"FROM {table.name} WHERE station = ? ORDER BY ALL", [station])
            for name in rows.select_dtypes("datetimetz"):
                rows[name] = rows[name].dt.tz_convert(settings.zone)
            tables[table.name] = rows
        for name, draw in FIGURES.items():
            with suppress(NothingToDraw):
                figures[f"thermal-{paths.slug(station)}-{name}"] = draw(tables, **style)
    return figures


def _rows(tables: Tables, name: str) -> pd.DataFrame:
    if name not in tables or tables[name].empty:
        raise NothingToDraw(f"There are no rows of {name}. The studies need compare(studies=True).")
    if tables[name]["station"].nunique() > 1:
        raise ValueError(f"{name} has the rows of several stations. Give those of one.")
    return tables[name]


def _critical_days(tables: Tables) -> pd.DataFrame:
    if "thermal_critical_days" in tables and tables["thermal_critical_days"].empty:
        raise NothingToDraw("No day is critical: IEEE 738 was never 5 °C out for over 40 minutes.")
    return studies.longest_first(_rows(tables, "thermal_critical_days"))


def _with_protocol(figure: Figure | None, tables: Tables) -> Figure | None:
    """Errors on shuffled folds must not pass for honest ones."""
    if figure and (tables["thermal_metrics"]["protocol"] == "paper").any():
        figure["layout"]["xaxis"]["title"]["text"] += "\n" + tr("Shuffled folds: optimistic errors")
    return figure
