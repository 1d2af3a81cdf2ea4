"""Small still pictures of figures, for the Dagster UI: lines and filled shapes on number axes."""

import io
import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from spanwatch.reports.charts import RULE, Figure, Trace

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DASHES = {"solid": "-", "dash": "--", "dot": ":", "dashdot": "-."}
_DRAWING = threading.Lock()  # matplotlib's font caches are not thread-safe


def pictures(figures: dict[str, Figure | None], simulated: bool) -> dict[str, bytes]:
    """Draw those of the figures that there was data for."""
    with _DRAWING:
        return {title: _draw(figure, simulated) for title, figure in figures.items() if figure}


def _draw(figure: Figure, simulated: bool) -> bytes:
    # Importing matplotlib takes longer than writing a page, and a page with no data needs none.
    from matplotlib.figure import Figure as Canvas

    layout = figure["layout"]
    canvas = Canvas(figsize=(8, max(layout["height"] / 110, 3.4)), dpi=84)
    frame = canvas.add_axes((0.085, 0.14, 0.895, 0.76), frameon=False, xticks=[], yticks=[])
    panels: dict[str, Axes] = {}
    for trace in figure["data"]:
        suffix = trace.get("xaxis", "x")[1:]
        if suffix not in panels:
            panels[suffix] = _panel(frame, layout[f"xaxis{suffix}"], layout[f"yaxis{suffix}"])
        _trace(panels[suffix], trace)
    for axes in panels.values():
        axes.autoscale_view()
    if layout["yaxis"].get("rangemode") == "tozero":
        panels[""].set_ylim(bottom=0)
    for title in layout.get("annotations", []):
        frame.text(title["x"], title["y"] + 0.01, title["text"], ha="center", fontsize=8)
    if len(panels) == 1 and layout["showlegend"]:
        handles, names = panels[""].get_legend_handles_labels()
        named = dict(sorted(zip(names, handles, strict=True), key=lambda pair: pair[0]))
        canvas.legend(
            named.values(), named.keys(), loc="upper center", ncols=6, frameon=False, fontsize=8
        )
    if simulated:
        canvas.text(0.98, 0.015, "Simulated data", ha="right", fontsize=8, style="italic")
    buffer = io.BytesIO()
    canvas.savefig(buffer, format="png", metadata={"Software": None})
    return buffer.getvalue()


def _panel(frame: "Axes", x: dict[str, Any], y: dict[str, Any]) -> "Axes":
    (left, right), (bottom, top) = x.get("domain", (0, 1)), y.get("domain", (0, 1))
    axes = frame.inset_axes((left, bottom, right - left, top - bottom))
    axes.set_xlabel(x["title"]["text"], fontsize=8)
    axes.set_ylabel(y["title"]["text"], fontsize=8)
    axes.tick_params(labelsize=7)
    axes.grid(color=RULE)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)
    if "ticktext" in y:
        axes.set_yticks(y["tickvals"], y["ticktext"])
    if "range" in y:
        axes.set_ylim(*y["range"])
    return axes


def _trace(axes: "Axes", trace: Trace) -> None:
    from matplotlib.patches import Polygon

    x, y = np.array(trace["x"], dtype=float), np.array(trace["y"], dtype=float)
    style = trace["line"]
    name = trace["name"] if trace.get("showlegend", True) else None
    if "fill" in trace:
        edge = {"edgecolor": style["color"], "linewidth": 0.7 * style["width"]}
        # `fill` finds its limits one segment at a time, which for a waterfall takes a second.
        points = np.column_stack([x, y])
        axes.add_artist(Polygon(points, facecolor=trace["fillcolor"], label=name, **edge))
        axes.update_datalim(points)
        return
    axes.plot(
        x,
        y,
        color=style["color"],
        linewidth=0.7 * style["width"],
        linestyle=_DASHES[style["dash"]],
        marker="o" if "markers" in trace["mode"] else "",
        markersize=3,
        label=name,
    )
    if "text" in trace["mode"]:
        for place, text in zip(zip(x, y, strict=True), trace["text"], strict=True):
            axes.annotate(text, place, xytext=(2, 3), textcoords="offset points", fontsize=7)
