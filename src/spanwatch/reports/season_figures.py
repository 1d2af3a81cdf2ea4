"""Seasons side by side: their events' types, peaks and mean curves."""

import numpy as np
import pandas as pd

from spanwatch.language import tr
from spanwatch.reports import charts
from spanwatch.reports.charts import TYPE_COLOURS, Figure, axis
from spanwatch.reports.icing_figures import TIMES, type_panels

SHOWN_AT_FIRST = 3
_DASHES = ("solid", "dash", "dot", "dashdot")
_SEASON = axis(tr("Season"), type="category", categoryorder="category ascending")


def types(by_season: pd.DataFrame) -> Figure | None:
    """The events of each season, stacked by type. Needs season, I to VI and unclassified."""
    traces = [
        charts.bars(by_season["season"], by_season[kind], tr("Type {kind}", kind=kind), colour)
        for kind, colour in TYPE_COLOURS.items()
    ]
    traces.append(
        charts.bars(by_season["season"], by_season["unclassified"], tr("No type"), "#cbd2d9")
    )
    return charts.figure(traces, _SEASON, axis(tr("Events, count")), barmode="stack")


def peaks(events: pd.DataFrame) -> Figure | None:
    """The least, the quartiles and the greatest of each season's peaks. Needs season, peak_mm."""
    spread = events.groupby("season")["peak_mm"].quantile(np.linspace(0, 1, 5)).unstack()
    names = "lowerfence", "q1", "median", "q3", "upperfence"
    box = {name: charts.values(spread[q], 1) for name, q in zip(names, spread, strict=True)}
    trace = {"type": "box", "x": spread.index.tolist(), "name": tr("Peaks"), **box}
    y = axis(tr("Peak of an event, mm"), rangemode="tozero")
    return charts.figure([trace | {"line": {"color": charts.BLUE}}], _SEASON, y, showlegend=False)


def curves(typed: pd.DataFrame) -> Figure | None:
    """The mean curve of each type in each season. Needs season, type and the curve d."""
    if typed.empty:
        return None
    seasons, colours = sorted(typed["season"].unique(), reverse=True), list(TYPE_COLOURS.values())
    panels: dict[str, list[charts.Trace]] = {kind: [] for kind in TYPE_COLOURS}
    for (kind, season), members in typed.groupby(["type", "season"])["d"]:
        age, mean = seasons.index(season), np.mean(members.tolist(), axis=0)
        colour, dash = colours[age % len(colours)], _DASHES[age % len(_DASHES)]
        trace = charts.line(
            TIMES, mean, season, colour, 2, dash, legendgroup=season, legendrank=age
        )
        panels[kind].append(trace | {"visible": age < SHOWN_AT_FIRST or "legendonly"})
    return type_panels(list(panels.values()))
