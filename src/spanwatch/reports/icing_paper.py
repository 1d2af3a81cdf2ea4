"""The icing paper's figures, each from one call.

Each function returns a matplotlib figure, so `.savefig("name.pdf")` saves it, and its `.data` is a
frame of the numbers behind it. `events` is the frame of `find_events`. Figures 3 to 5 also need its
column `type`, as from `events["type"] = IcingTypes().fit_predict(events)`. All take `simulated`,
which marks the figure, and `language`. The thicknesses `d` are shares of an event's peak, and the
times `t` are shares of its duration.
"""

from typing import Any

import numpy as np
import pandas as pd
import scipy.cluster.hierarchy

from spanwatch.icing import paper
from spanwatch.icing.centroids import describe_types
from spanwatch.icing.edge import check_readings, one_terminal, require_columns
from spanwatch.icing.shape import GRID, SATURATION
from spanwatch.icing.types import IcingTypes
from spanwatch.language import tr
from spanwatch.reports import charts, icing_figures
from spanwatch.reports.charts import BLUE, GREEN, GREY, INK, TYPE_COLOURS, VERMILION, axis
from spanwatch.reports.files import Query
from spanwatch.reports.icing_data import TYPED_EVENTS
from spanwatch.reports.stills import Drawn, publish
from spanwatch.settings.icing import TYPE_KEYS
from spanwatch.settings.project import Settings
from spanwatch.tables.icing import CENTROID_CURVES, EVENT_CURVES

_ICE = {
    "thickness_mm": (tr("Readings"), charts.tint(GREY, 0.6), "markers"),
    "smoothed_mm": (tr("Smoothed"), BLUE, "lines"),
}
_WEATHER = {
    "air_temp_c": (tr("Air, °C"), VERMILION),
    "humidity_pct": (tr("Humidity, %"), GREEN),
}
_ADVICE = 'Pass the frame of find_events, after events["type"] = IcingTypes().fit_predict(events).'
_SPAN = ("terminal", "start_time", "end_time")


def process(readings: pd.DataFrame, event: pd.Series, **style: Any) -> Drawn:
    """Figure 1: one event's ice, air temperature and humidity. `.data` has those readings.

    readings: those of `read`, which are drawn with their faults, or rows of `icing_readings`.
    event: a row of `events`, such as `events.iloc[0]`. An accepted one shows its smoothed curve.
    """
    event, readings = _one(event, _SPAN), check_readings(readings)
    own = readings["time"].between(event["start_time"], event["end_time"])
    if "terminal" in readings:
        own &= readings["terminal"].astype(str) == event["terminal"]
    rows = one_terminal(event["terminal"], readings[own])
    rows = rows.reindex(columns=["time", "thickness_mm", *_WEATHER])
    if rows.empty:
        raise ValueError("No reading is of this event. Pass those in which it was found.")
    hours = (rows["time"] - event["start_time"]) / pd.Timedelta(hours=1)
    if np.ndim(event.get("d")):
        rows["smoothed_mm"] = event["peak_mm"] * np.interp(hours / event["hours"], GRID, event["d"])
    rows = rows.dropna(axis="columns", how="all").assign(hours=hours).reset_index(drop=True)
    weather = [name for name in _WEATHER if name in rows]
    share = 1 / (len(weather) + 2)  # The ice takes two shares of the height.
    ice = [
        charts.line(hours, rows[name], title, colour, 1.5, mode=mode)
        for name, (title, colour, mode) in _ICE.items()
        if name in rows
    ]
    top = 1.25 * event["peak_mm"]  # A wild reading would flatten the event.
    y = axis(tr("Ice thickness, mm"), domain=[share * len(weather), 1], range=[-0.05 * top, top])
    x = axis("", domain=[0, 1], range=[0, hours.max()])
    lowest_x = x | axis(icing_figures.FROM_START)
    panels = [(ice, "", x if weather else lowest_x, y)]
    for below, name in enumerate(reversed(weather)):
        (title, colour), known = _WEATHER[name], rows.dropna(subset=name)
        line = charts.line(known["hours"], known[name], title, colour, 1, showlegend=False)
        y = axis(title, domain=[share * below, share * (below + 0.75)])
        panels.append(([line], "", x if below else lowest_x, y))
    figure = charts.panels(panels, round(70 + 120 / share))
    return publish(figure if ice else None, rows, **style)


def parameters(event: pd.Series, **style: Any) -> Drawn:
    """Figure 2: an accepted event's 11 parameters on its curve. `.data` has both."""
    event = _one(event, [*paper.PARAMETERS, "d"])
    if not np.ndim(event["d"]):
        raise ValueError('Only an event whose status is "accepted" has parameters. Choose one.')
    p, d = event[list(paper.PARAMETERS)].astype(float), np.asarray(event["d"])
    marks = {"t_max": (p["t_max"], 1.0)}
    marks |= {name: (p[t], np.interp(p[t], GRID, d)) for name, t in (("U", "u_t"), ("V", "v_t"))}
    if p["p_d"]:
        marks |= {"P": (p["p_t"], p["p_d"]), "Q": (p["q_t"], p["q_d"])}
    rising = GRID[(d <= SATURATION) & (p["t_max"] > GRID)].max(initial=-1)
    start = np.clip(rising + 0.005, max(p["t_max"] - p["s"], 0), min(p["t_max"], 1 - p["s"]))
    at, height = zip(*marks.values(), strict=True)
    saturation = tr("Saturation S = {s:.2f}", s=p["s"])
    traces = [
        charts.band(GRID, 0 * d, d, tr("Area A = {a:.2f}", a=p["a"]), BLUE),
        charts.line(GRID, d, "", BLUE, showlegend=False),
        charts.line([start, start + p["s"]], [SATURATION] * 2, saturation, VERMILION, 3),
        charts.line(at, height, "", INK, showlegend=False, mode="markers+text", text=list(marks)),
    ]
    x, y = axis(icing_figures.TIME_SHARE), axis(icing_figures.PEAK_SHARE, range=[-0.03, 1.1])
    data = pd.DataFrame({"t": GRID, "d": d, **p})
    return publish(charts.figure(traces, x, y), data, **style)


def waterfall(events: pd.DataFrame, **style: Any) -> Drawn:
    """Figure 3: up to 120 events one behind another. `.data` has every event's curve."""
    typed = _typed(events)
    return publish(icing_figures.waterfall(typed), _curves(typed), **style)


def layers(events: pd.DataFrame, **style: Any) -> Drawn:
    """Figure 4: the curves of each cluster at each layer. `.data` has every event's curve."""
    typed = _typed(events)
    return publish(icing_figures.cluster_tree(typed), _curves(typed), **style)


def centroid_curves(events: pd.DataFrame, **style: Any) -> Drawn:
    """Figure 5: each type's centroid curve, over the published one.

    `.data` has the centroid curves' nodes, and then, with no `node`, each type's mean curve `d`
    between its 10th and 90th percentiles.
    """
    typed = _typed(events)
    tables = describe_types(typed)
    nodes, means = tables[CENTROID_CURVES.name], tables["icing_mean_curves"]
    data = pd.concat([nodes, means.rename(columns={"mean_d": "d"})], ignore_index=True)
    return publish(icing_figures.centroid_curves(typed, nodes), data, **style)


def dendrogram(model: IcingTypes, **style: Any) -> Drawn:
    """The tree of a fitted `IcingTypes("agglomerative")`, in the colours of its events' types.

    `.data` has a row for each join: the two clusters, their Ward distance, and its count of events.
    """
    tree = getattr(model, "linkage_", None)
    if tree is None:
        raise ValueError('Pass IcingTypes("agglomerative").fit(events), with 6 or more events.')
    (split,) = model.splits_
    kinds = [paper.TYPE_OF_BRANCH[branch] for branch in split.branches]
    clusters = split.clusters.tolist()
    for left, right in tree[:, :2].astype(int):  # -1 is a join above the cut
        clusters.append(clusters[left] if clusters[left] == clusters[right] else -1)
    names = [*kinds, ""]
    drawn = scipy.cluster.hierarchy.dendrogram(
        tree, no_plot=True, link_color_func=lambda join: names[clusters[join]]
    )
    traces = []
    for kind, colour in (TYPE_COLOURS | {"": GREY}).items():
        own = np.array(drawn["color_list"]) == kind
        if kind in names:
            # A missing point parts each join from the next.
            x, y = (np.c_[drawn[key], [np.nan] * len(own)][own] for key in ("icoord", "dcoord"))
            name = tr("Type {kind}", kind=kind) if kind else tr("Above the cut")
            traces.append(charts.line(x.ravel() / 10, y.ravel(), name, colour, 1))
    y_axis = axis(tr("Ward distance"), rangemode="tozero")
    figure = charts.figure(traces, axis(tr("Events, count")), y_axis, 400)
    data = pd.DataFrame(tree, columns=["left", "right", "distance", "events"])
    return publish(figure, data.astype({"left": int, "right": int, "events": int}), **style)


def paper_figures(query: Query, settings: Settings) -> dict[str, Drawn]:
    """All of these figures from a project's tables, by the names of their files.

    As in the paper, figure 1 shows an event with one peak and one with two: here the thickest
    that no reviewer has changed.
    """
    events = query(f"FROM {TYPED_EVENTS} ORDER BY review IS NOT NULL, peak_mm DESC, event_id")
    if events.empty:
        return {}
    style: dict[str, Any] = {"simulated": settings.simulated, "language": settings.language}
    figures = {}
    examples = events.groupby(events["p_d"] > 0).head(1).sort_values("p_d")
    for letter, (_, event) in zip("ab", examples.iterrows(), strict=False):
        readings = query(
            "FROM icing_readings WHERE terminal = ? AND time BETWEEN ? AND ? ORDER BY time",
            [event[name] for name in _SPAN],
        )
        figures[f"icing-figure-1{letter}-process"] = process(readings, event, **style)
    events["end_time"] = events["end_time"].dt.tz_convert(settings.zone)  # that of fit_until
    figures |= {
        "icing-figure-2-parameters": parameters(examples.iloc[-1], **style),
        "icing-figure-3-waterfall": waterfall(events, **style),
        "icing-figure-4-layers": layers(events, **style),
        "icing-figure-5-centroid-curves": centroid_curves(events, **style),
    }
    if settings.icing.model == "agglomerative":
        model = IcingTypes(**settings.icing.model_dump(include=TYPE_KEYS)).fit(events)
        if model.linkage_ is not None:
            figures["icing-dendrogram"] = dendrogram(model, **style)
    return figures


def _one(event: Any, names: Any) -> pd.Series:
    if isinstance(event, pd.DataFrame) and len(event) == 1:
        event = event.iloc[0]
    if not (isinstance(event, pd.Series) and set(names) <= set(event.index)):
        raise ValueError("Pass one row of the frame of find_events, such as events.iloc[0].")
    return event


def _typed(events: pd.DataFrame) -> pd.DataFrame:
    needed = ["type", "hours", "peak_mm", *paper.PARAMETERS, *EVENT_CURVES.names]
    require_columns(events, needed, "events", _ADVICE)
    typed = events.dropna(subset=["type", "d"])
    if not typed["type"].isin(list(TYPE_COLOURS)).all():
        raise ValueError(f'`type` must hold "I" to "VI", or None. {_ADVICE}')
    return typed.sort_values("event_id")


def _curves(typed: pd.DataFrame) -> pd.DataFrame:
    """A row for each hundredth of each event."""
    rows = typed[["event_id", "terminal", "type", "hours", "peak_mm", "d"]]
    rows = rows.explode("d", ignore_index=True).astype({"d": float})
    return rows.assign(t=np.tile(GRID, len(typed)))
