"""The icing paper's figures of many events, and the weather that goes with each type."""

import numpy as np
import pandas as pd

from spanwatch.icing import paper
from spanwatch.reports import charts, published
from spanwatch.reports.charts import GREY, INK, TYPE_COLOURS, Figure, Trace, axis

WATERFALL_EVENTS = 120
TREE_CURVES = 40
TIMES = np.linspace(0, 1, 101)
_TIME_SHARE, _PEAK_SHARE = "Time, share of event", "Ice, share of peak"

# Each branch's row, and the centre of its panel.
_TREE = {
    paper.ROOT: (0, 0.5),
    "A": (1, 0.24),
    "B": (1, 0.76),
    "A-a": (2, 0.11),
    "A-b": (2, 0.37),
    "B-a": (2, 0.63),
    "B-b": (2, 0.89),
    "A-b1": (3, 0.11),
    "A-b2": (3, 0.37),
    "A-b3": (3, 0.63),
}


def _spread(count: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced positions, the first and last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def waterfall(events: pd.DataFrame) -> Figure | None:
    """Events one behind another, thinnest in front. Needs type, hours, peak_mm and the curve d."""
    if events.empty:
        return None
    ranked = events.sort_values(["peak_mm", "event_id"])
    drawn = ranked.iloc[_spread(len(ranked), WATERFALL_EVENTS)]
    rise = max(len(drawn) / 4, 2) / drawn["peak_mm"].max()
    traces, seen = [], set()
    for row, event in reversed(list(enumerate(drawn.itertuples()))):
        colour = TYPE_COLOURS[event.type]
        traces.append(
            charts.line(
                np.round([0, *(TIMES * event.hours), event.hours], 1),
                np.round([row, *(row + event.d * event.peak_mm * rise), row], 2),
                f"Type {event.type}",
                colour,
                1,
                fill="toself",
                fillcolor=charts.tint(colour, 0.16),
                text=f"Type {event.type}: {event.peak_mm:.1f} mm, {event.hours:.0f} h",
                hoverinfo="text",
                legendgroup=event.type,
                legendrank=list(TYPE_COLOURS).index(event.type),
                showlegend=event.type not in seen,
            )
        )
        seen.add(event.type)
    ticks = _spread(len(drawn), 9)
    y = axis(
        "Peak of the event on this baseline, mm",
        tickvals=ticks.tolist(),
        ticktext=[f"{peak:.1f}" for peak in drawn["peak_mm"].iloc[ticks]],
    )
    return charts.figure(traces, axis("Time from the event's start, h"), y, 560)


def cluster_tree(events: pd.DataFrame) -> Figure | None:
    """The curves of each cluster at each layer. Needs layer1 to layer3 and the curve d."""
    if events.empty:
        return None
    curves = np.array(events["d"].tolist())
    figure: Figure = {"data": [], "layout": {"height": 860, "showlegend": False}}
    for branch, (row, centre) in _TREE.items():
        inside = events[f"layer{row}"].isin([branch]).to_numpy() if row else slice(None)
        members, kind = curves[inside], paper.TYPE_OF_BRANCH.get(branch)
        name = paper.BRANCH_NAMES.get(branch, "All events").removeprefix("single-peak ")
        title = f"{branch}, type {kind}" if kind else branch
        title = f"{title}: {name.removeprefix('multi-peak ')}" if row else name
        charts.add_panel(
            figure,
            _bundle(members, TYPE_COLOURS.get(kind or "", GREY)),
            f"{title} ({len(members):,})",
            _share_axis(_TIME_SHARE, centre - 0.1, centre + 0.1),
            _share_axis(_PEAK_SHARE, _row_top(row) - 0.15, _row_top(row)),
        )
    figure["layout"]["shapes"] = [
        _connector(layer.parent, child) for layer in paper.LAYERS for child in layer.centroids
    ]
    return figure


def _row_top(row: int) -> float:
    return 1 - row * 0.283


def _connector(parent: str, child: str) -> dict[str, object]:
    (row, start), (_, end) = _TREE[parent], _TREE[child]
    top, bottom = _row_top(row) - 0.21, _row_top(row + 1) + 0.03
    return {
        "type": "path",
        "path": f"M{start},{top:.3f} V{(top + bottom) / 2:.3f} H{end} V{bottom:.3f}",
        "xref": "paper",
        "yref": "paper",
        "line": {"color": GREY, "width": 1},
    }


def _share_axis(title: str, low: float, high: float, reach: float = 1.07) -> dict[str, object]:
    return axis(title, domain=[low, high], range=[-0.07, reach], dtick=0.5, automargin=False)


def _bundle(curves: np.ndarray, colour: str) -> list[Trace]:
    if not len(curves):
        return [charts.line([], [], "No events", colour)]
    drawn = curves[_spread(len(curves), TREE_CURVES)]
    y = np.column_stack([drawn, np.full(len(drawn), np.nan)]).ravel()
    x = np.tile([*TIMES, np.nan], len(drawn))
    return [
        charts.line(x, y.round(2), "Events", colour, 0.7, hoverinfo="skip", opacity=0.6),
        charts.line(TIMES, curves.mean(axis=0), "Mean", INK, 1.8),
    ]


def centroid_curves(events: pd.DataFrame, nodes: pd.DataFrame) -> Figure | None:
    """Each type's centroid curve with numbered nodes, over the published one and its members'.

    `events` needs type and the curve d. `nodes` is like `icing_centroid_curves`.
    """
    if events.empty:
        return None
    figure: Figure = {"data": [], "layout": {"height": 560, "showlegend": True}}
    listed = set()
    for kind, colour in TYPE_COLOURS.items():
        members = events.loc[events["type"] == kind, "d"].tolist()
        own = nodes[nodes["type"] == kind].sort_values("node")
        traces = []
        if members:
            curves = np.array(members)
            low, high = np.percentile(curves, [10, 90], axis=0)
            traces.append(charts.band(TIMES, low, high, "10th to 90th percentile", colour))
            traces.append(charts.line(TIMES, curves.mean(axis=0), "Mean", colour))
        t, d = np.transpose(published.curve(kind))
        traces.append(charts.line(t, d, "Published", GREY, 2, "dash"))
        if len(own):
            sides = ["middle left" if t < 0.01 else "top right" for t in own["t"]]
            numbers = {"text": own["node"].astype(str).tolist(), "textposition": sides}
            centroid = charts.line(own["t"], own["d"], "Centroid curve", INK, 1.5, **numbers)
            traces.append({**centroid, "mode": "lines+markers+text", "cliponaxis": False})
        for trace in traces:
            trace |= {"legendgroup": trace["name"], "showlegend": trace["name"] not in listed}
            listed.add(trace["name"])
        add_type_panel(figure, kind, traces, len(members))
    return figure


def add_type_panel(
    figure: Figure, kind: str, traces: list[Trace], events: int | None = None
) -> None:
    """Add one type's panel to a figure of all six."""
    position = list(TYPE_COLOURS).index(kind)
    left, bottom = position % 3 * 0.36, 0.59 * (position < 3)
    charts.add_panel(
        figure,
        [*traces, charts.line([], [], "", GREY, showlegend=False)],  # keeps an empty panel's axes
        f"{kind}: {paper.TYPE_NAMES[kind]}" + ("" if events is None else f" ({events:,})"),
        _share_axis(_TIME_SHARE, left, left + 0.28),
        _share_axis(_PEAK_SHARE, bottom, bottom + 0.41, reach=1.2),
    )


def stability(events: pd.DataFrame) -> Figure | None:
    """How many events keep their type in each share of the refits."""
    shares = events["stability"].dropna()
    if shares.empty:
        return None
    counts, edges = np.histogram(100 * shares, bins=np.arange(0, 101, 10))
    bars = charts.bars(edges[:-1] + 5, counts, "Events", charts.BLUE, width=9)
    x = axis("Refits in which the event keeps its type, %", range=[0, 100], dtick=10)
    return charts.figure([bars], x, axis("Events, count"), 260, showlegend=False)


def weather_effects(effects: pd.DataFrame) -> Figure | None:
    """Effects with their 95 % intervals, a panel for each weather variable."""
    effects = effects.dropna(subset=["effect", "low", "high"])
    if effects.empty:
        return None
    subjects = effects["label"].unique().tolist()[::-1]
    height = 110 + 30 * len(subjects)
    figure: Figure = {"data": [], "layout": {"height": height, "showlegend": False}}
    variables = effects.groupby("variable", sort=False)
    width = 1 / len(variables)
    for position, (variable, rows) in enumerate(variables):
        clear = rows["verdict"].isin(["higher", "lower"])
        trace = {
            "type": "scatter",
            "mode": "markers",
            "x": charts.values(rows["effect"]),
            "y": rows["label"].tolist(),
            "hoverinfo": "x+y",
            "marker": {
                "color": charts.BLUE,
                "size": 9,
                "symbol": np.where(clear, "circle", "circle-open").tolist(),
            },
            "error_x": {
                "array": charts.values(rows["high"] - rows["effect"]),
                "arrayminus": charts.values(rows["effect"] - rows["low"]),
                "color": GREY,
                "thickness": 1.2,
                "width": 0,
            },
        }
        domain = [position * width, (position + 1) * width - 0.03]
        x = axis(f"Difference, {rows['unit'].iloc[0]}", domain=domain, zeroline=True)
        y = {
            "domain": [0, 1],
            "type": "category",
            "categoryarray": subjects,
            "range": [-0.5, len(subjects) - 0.5],
            "showticklabels": position == 0,
        }
        name = charts.quantity(str(variable))[0]
        charts.add_panel(figure, [trace], name, {**x, "zerolinecolor": INK}, y)
    return figure
