"""The icing paper's figures of many events, and the weather that goes with each type."""

from itertools import pairwise

import numpy as np
import pandas as pd

from spanwatch.icing import paper
from spanwatch.language import tr
from spanwatch.reports import charts, published
from spanwatch.reports.charts import GREY, INK, TYPE_COLOURS, Figure, Trace, axis
from spanwatch.reports.series import spread

WATERFALL_EVENTS = 120
TREE_CURVES = 40
TIMES = np.linspace(0, 1, 101)
TIME_SHARE, PEAK_SHARE = tr("Time, share of event"), tr("Ice, share of peak")
FROM_START = tr("Time from the event's start, h")

# Each branch's row, the centre of its panel, and its title.
_TREE = {
    paper.ROOT: (0, 0.5, tr("All events")),
    "A": (1, 0.24, tr("A: single-peak")),
    "B": (1, 0.76, tr("B: multi-peak")),
    "A-a": (2, 0.11, tr("A-a, I: saturation")),
    "A-b": (2, 0.37, tr("A-b: unsaturated")),
    "B-a": (2, 0.63, tr("B-a, V: melting")),
    "B-b": (2, 0.89, tr("B-b, VI: oscillation")),
    "A-b1": (3, 0.11, tr("A-b1, II: early rising")),
    "A-b2": (3, 0.43, tr("A-b2, III: middle protruding")),
    "A-b3": (3, 0.75, tr("A-b3, IV: late descending")),
}


def waterfall(events: pd.DataFrame) -> Figure | None:
    """Events one behind another, thinnest in front. Needs type, hours, peak_mm and the curve d."""
    if events.empty:
        return None
    ranked = events.sort_values(["peak_mm", "event_id"])
    drawn = ranked.iloc[spread(len(ranked), WATERFALL_EVENTS)]
    rise = max(len(drawn) / 4, 2) / drawn["peak_mm"].max()
    traces, hover = [], tr("Type {kind}: {mm:.1f} mm, {hours:.0f} h")
    for row, event in reversed(list(enumerate(drawn.itertuples()))):
        kind, colour = event.type, TYPE_COLOURS[event.type]
        x = np.round([0, *(TIMES * event.hours), event.hours], 1)
        y = np.round([row, *(row + event.d * event.peak_mm * rise), row], 2)
        trace = charts.line(x, y, tr("Type {kind}", kind=kind), colour, 1, hoverinfo="text")
        trace["text"] = hover.format(kind=kind, mm=event.peak_mm, hours=event.hours)
        trace.update(fill="toself", fillcolor=charts.tint(colour, 0.16))
        traces.append(trace | {"legendgroup": kind, "legendrank": list(TYPE_COLOURS).index(kind)})
    ticks = spread(len(drawn), 9).tolist()
    peaks = [f"{peak:.1f}" for peak in drawn["peak_mm"].iloc[ticks]]
    baselines = axis(tr("Peak of the event on this baseline, mm"), tickvals=ticks, ticktext=peaks)
    return charts.figure(traces, axis(FROM_START), baselines, 560)


def cluster_tree(events: pd.DataFrame) -> Figure | None:
    """The curves of each cluster at each layer. Needs type and the curve d."""
    if events.empty:
        return None
    curves, panels = np.array(events["d"].tolist()), []
    rows: set[int] = set()  # Only the first panel of each has room for the title of its y axis.
    for branch, (row, centre, name) in _TREE.items():
        members = curves[events["type"].isin(paper.types_under(branch))]
        colour, top = TYPE_COLOURS.get(paper.TYPE_OF_BRANCH.get(branch, ""), GREY), _row_top(row)
        title = tr("{branch} ({events:,})", branch=name, events=len(members))
        x = _share_axis(TIME_SHARE, centre - 0.1, centre + 0.1)
        y = _share_axis(PEAK_SHARE if row not in rows else "", top - 0.15, top)
        panels.append((_bundle(members, colour), title, x, y))
        rows.add(row)
    joints = [(layer.parent, child) for layer in paper.LAYERS for child in layer.centroids]
    shapes = [line for joint in joints for line in _connector(*joint)]
    return charts.panels(panels, 860, showlegend=False, shapes=shapes)


def _row_top(row: int) -> float:
    return 1 - row * 0.283


def _connector(parent: str, child: str) -> list[dict[str, object]]:
    (row, start, _), (_, end, _) = _TREE[parent], _TREE[child]
    top, bottom = _row_top(row) - 0.21, _row_top(row + 1) + 0.03
    middle = (top + bottom) / 2
    corners = (start, top), (start, middle), (end, middle), (end, bottom)
    style = {"type": "line", "line": {"color": GREY, "width": 1}, **charts.ON_PAPER}
    return [
        {"x0": x0, "y0": y0, "x1": x1, "y1": y1, **style}
        for (x0, y0), (x1, y1) in pairwise(corners)
    ]


def _share_axis(title: str, low: float, high: float, reach: float = 1.07) -> dict[str, object]:
    return axis(title, domain=[low, high], range=[-0.07, reach], dtick=0.5, automargin=False)


def _bundle(curves: np.ndarray, colour: str) -> list[Trace]:
    if not len(curves):
        return [charts.line([], [], tr("No events"), colour)]
    drawn = curves[spread(len(curves), TREE_CURVES)]
    y = np.column_stack([drawn, np.full(len(drawn), np.nan)]).ravel()
    x = np.tile([*TIMES, np.nan], len(drawn))
    return [
        charts.line(x, y.round(2), tr("Events"), colour, 0.7, hoverinfo="skip", opacity=0.6),
        charts.line(TIMES, curves.mean(axis=0), tr("Mean"), INK, 1.8),
    ]


def centroid_curves(events: pd.DataFrame, nodes: pd.DataFrame) -> Figure | None:
    """Each type's centroid curve with numbered nodes, over the published one and its members'.

    `events` needs type and the curve d. `nodes` is like `icing_centroid_curves`.
    """
    if events.empty:
        return None
    panels = []
    for kind, colour in TYPE_COLOURS.items():
        members = events.loc[events["type"] == kind, "d"].tolist()
        own = nodes[nodes["type"] == kind].sort_values("node")
        traces = []
        if members:
            curves = np.array(members)
            low, high = np.percentile(curves, [10, 90], axis=0)
            traces.append(charts.band(TIMES, low, high, tr("10th to 90th percentile"), colour))
            traces.append(charts.line(TIMES, curves.mean(axis=0), tr("Mean"), colour))
        t, d = np.transpose(published.curve(kind))
        traces.append(charts.line(t, d, tr("Published"), GREY, 2, "dash"))
        if len(own):
            sides = ["middle left" if t < 0.01 else "top right" for t in own["t"]]
            numbers = {"text": own["node"].astype(str).tolist(), "textposition": sides}
            centroid = charts.line(own["t"], own["d"], tr("Centroid curve"), INK, 1.5, **numbers)
            traces.append({**centroid, "mode": "lines+markers+text", "cliponaxis": False})
        panels.append([trace | {"legendgroup": trace["name"]} for trace in traces])
    return type_panels(panels, events["type"].value_counts())


def type_panels(traces: list[list[Trace]], events: pd.Series | None = None) -> Figure | None:
    """A panel for the traces of each of the six types. Its title may count the type's `events`."""
    panels, empty = [], charts.line([], [], "", GREY, showlegend=False)  # keeps a panel's axes
    for place, (kind, own) in enumerate(zip(TYPE_COLOURS, traces, strict=True)):
        title = tr("{kind}: {name}", kind=kind, name=paper.TYPE_NAMES[kind])
        if events is not None:
            title = tr("{branch} ({events:,})", branch=title, events=events.get(kind, 0))
        left, bottom = place % 3 * 0.36, 0.59 * (place < 3)
        x = _share_axis(TIME_SHARE, left, left + 0.28)
        y = _share_axis(PEAK_SHARE, bottom, bottom + 0.41, reach=1.2)
        panels.append(([*own, empty], title, x, y))
    return charts.panels(panels, 560)


def stability(events: pd.DataFrame) -> Figure | None:
    """How many events keep their type in each share of the refits."""
    shares = events["stability"].dropna()
    if shares.empty:
        return None
    counts, edges = np.histogram(100 * shares, bins=np.arange(0, 101, 10))
    bars = charts.bars(edges[:-1] + 5, counts, tr("Events"), charts.BLUE, width=9)
    x = axis(tr("Refits in which the event keeps its type, %"), range=[0, 100], dtick=10)
    return charts.figure([bars], x, axis(tr("Events, count")), 260, showlegend=False)


def weather_effects(effects: pd.DataFrame) -> Figure | None:
    """Effects with their 95 % intervals, a panel for each weather variable."""
    effects = effects.dropna(subset=["effect", "low", "high"])
    subjects = effects["label"].unique().tolist()[::-1]
    y = {"type": "category", "categoryarray": subjects, "range": [-0.5, len(subjects) - 0.5]}
    variables, panels = effects.groupby("variable", sort=False), []
    for place, (variable, rows) in enumerate(variables):
        symbols = np.where(rows["verdict"].isin(["higher", "lower"]), "circle", "circle-open")
        trace: Trace = {"type": "scatter", "mode": "markers", "hoverinfo": "x+y"}
        trace |= {"x": charts.values(rows["effect"]), "y": rows["label"].tolist()}
        trace["marker"] = {"color": charts.BLUE, "size": 9, "symbol": symbols.tolist()}
        trace["error_x"] = {"color": GREY, "thickness": 1.2, "width": 0}
        trace["error_x"]["array"] = charts.values(rows["high"] - rows["effect"])
        trace["error_x"]["arrayminus"] = charts.values(rows["effect"] - rows["low"])
        width, title = 1 / len(variables), tr("Difference, {unit}", unit=rows["unit"].iloc[0])
        domain = [place * width, (place + 1) * width - 0.03]
        x = axis(title, domain=domain, zeroline=True, zerolinecolor=INK)
        own_y = y | {"domain": [0, 1], "showticklabels": place == 0}
        panels.append(([trace], charts.quantity(str(variable))[0], x, own_y))
    return charts.panels(panels, 110 + 30 * len(subjects), showlegend=False)
