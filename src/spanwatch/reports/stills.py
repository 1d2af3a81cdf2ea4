"""Figures drawn by matplotlib: for publication, and for the Dagster UI, which runs no script."""

import base64
import io
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib import dates, font_manager
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.ticker import MultipleLocator

from spanwatch.language import catalogue, tr, translate
from spanwatch.reports.charts import GREY, INK, RULE, Figure, Trace, in_language

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 540, 52, 12, 28, 44  # points, of 4/3 pixels each
_DASHES = {"solid": "-", "dash": "--", "dot": ":", "dashdot": "-."}
# For ticks of years, months and so on down to seconds. Numerals read the same in any language.
_DATES: Any = {
    "formats": ["%Y", "%Y-%m", "%m-%d", "%H:%M", "%H:%M", "%M:%S"],
    "offset_formats": ["", "", "%Y", "%Y", "%Y-%m-%d", "%Y-%m-%d %H:00"],
}
_STYLE: Any = {
    "font.size": 8,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": RULE,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "spanwatch",  # the same figure gives the same bytes
}


class Drawn(matplotlib.figure.Figure):
    """A matplotlib figure with the numbers behind it. A notebook shows it with no pyplot."""

    data: pd.DataFrame
    language = "en"

    def _repr_svg_(self) -> str:
        return _as_bytes(self, "svg").decode()


def publish(
    figure: Figure | None, data: pd.DataFrame, simulated: bool = False, language: str = "en"
) -> Drawn:
    """A figure that keeps its style wherever it is saved, with `data` as its numbers."""
    if figure is None:
        raise ValueError("There is nothing to draw: no row has the values that this figure needs.")
    if not (font := font_for(language)):  # No installed font has the language's letters.
        font, language = font_for("en"), "en"
    with matplotlib.rc_context(_STYLE | {"font.family": ["sans-serif", font]}):
        drawn = draw(figure, simulated, language)
        for panel in drawn.axes:  # Ticks take their style when they are first asked for.
            panel.xaxis.get_major_ticks()
            panel.yaxis.get_major_ticks()
    drawn.data = data
    return drawn


def save(drawn: matplotlib.figure.Figure, path: Path) -> None:
    """Write a PDF or an SVG, by the path's suffix. The same figure gives the same bytes."""
    path.write_bytes(_as_bytes(drawn, path.suffix[1:]))


def svg(figure: Figure, simulated: bool, language: str = "en") -> bytes:
    return _as_bytes(publish(figure, pd.DataFrame(), simulated, language), "svg")


def _as_bytes(drawn: matplotlib.figure.Figure, kind: str) -> bytes:
    file, date = io.BytesIO(), "CreationDate" if kind == "pdf" else "Date"
    # Type 42 is for TrueType, and most Chinese fonts are not: readers would show wrong glyphs.
    outlines = {} if getattr(drawn, "language", "en") == "en" else {"pdf.fonttype": 3}
    with matplotlib.rc_context(_STYLE | outlines):
        drawn.savefig(file, format=kind, metadata={date: None, "Creator": None})
    return file.getvalue()


def as_markdown(figure: Figure, simulated: bool, language: str = "en") -> str:
    encoded = base64.b64encode(svg(figure, simulated, language)).decode()
    return f"![plot](data:image/svg+xml;base64,{encoded})"


@cache
def font_for(language: str) -> str | None:
    """A font with every letter of a catalogue that matplotlib's own lacks, at best a sans serif."""
    own = font_manager.findfont("DejaVu Sans")
    letters = set(map(ord, "".join(catalogue(language).values()).replace("\n", "")))
    if not (lacking := letters - font_manager.get_font(own).get_charmap().keys()):
        return "DejaVu Sans"
    names = {font.name for font in font_manager.fontManager.ttflist}
    names.discard("Last Resort High-Efficiency")  # It has a box for every letter.
    for name in sorted(names, key=lambda name: ("Sans" not in name, "SC" not in name, name)):
        path = font_manager.findfont(font_manager.FontProperties(family=[name]))
        if lacking <= font_manager.get_font(path).get_charmap().keys():
            return name
    return None


def draw(figure: Figure, simulated: bool, language: str = "en") -> Drawn:
    figure = in_language(figure, language)
    layout = figure["layout"]
    height = 0.75 * layout["height"]
    drawn = Drawn((_WIDTH / 72, height / 72))
    drawn.language = language
    across, up = (_LEFT / _WIDTH, 1 - _RIGHT / _WIDTH), (_BOTTOM / height, 1 - _TOP / height)
    listed = []
    panels: dict[tuple[str, str], list[Trace]] = {}
    for trace in figure["data"]:
        panels.setdefault((trace.get("xaxis", "x"), trace.get("yaxis", "y")), []).append(trace)
    by_x: dict[str, Any] = {}
    for (x_name, y_name), traces in panels.items():
        x, y = layout[f"xaxis{x_name[1:]}"], layout[f"yaxis{y_name[1:]}"]
        left, right = np.interp(x.get("domain", (0, 1)), (0, 1), across)
        bottom, top = np.interp(y.get("domain", (0, 1)), (0, 1), up)
        panel = drawn.add_axes((left, bottom, right - left, top - bottom), sharex=by_x.get(x_name))
        if above := by_x.get(x_name):  # Panels over one another label their axis once.
            above.set(xlabel="")
            above.tick_params(labelbottom=False)
            above.xaxis.offsetText.set_visible(False)
        by_x[x_name] = panel
        if traces[0]["type"] == "bar":
            shapes = _bars(panel, traces)
        else:
            shapes = [_trace(panel, trace, x.get("type") == "date") for trace in traces]
        listed += [p for p in zip(traces, shapes, strict=True) if p[0].get("showlegend", True)]
        _axis(panel, "x", x)
        _axis(panel, "y", y)
    for title in layout.get("annotations", []):
        at = np.interp(title["x"], (0, 1), across), np.interp(title["y"], (0, 1), up) + 4 / height
        drawn.text(float(at[0]), float(at[1]), title["text"], ha="center")
    for line in (each for each in layout.get("shapes", []) if each.get("xref") == "paper"):
        xs = np.interp([line["x0"], line["x1"]], (0, 1), across)
        ys = np.interp([line["y0"], line["y1"]], (0, 1), up)
        drawn.add_artist(Line2D(xs, ys, color=GREY, lw=0.75))
    if layout["showlegend"] and listed:
        shapes = [shape for _, shape in sorted(listed, key=lambda p: p[0].get("legendrank", 0))]
        drawn.legend(handles=shapes, loc="upper center", ncols=len(shapes), frameon=False)
    if simulated:
        words = translate(tr("Simulated data"), language)
        drawn.text(across[1], 5 / height, words, ha="right", style="italic")
    return drawn


def _axis(panel: Any, name: str, axis: dict[str, Any]) -> None:
    low, high = getattr(panel, f"get_{name}lim")()
    if axis.get("rangemode") == "tozero":
        low, high = min(low, 0), max(high, 0)
    if axis.get("type") == "date":
        ticks = panel.xaxis.get_major_locator()
        panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(ticks, **_DATES))
    elif "ticktext" in axis:
        getattr(panel, f"set_{name}ticks")(axis["tickvals"], axis["ticktext"])
    elif "dtick" in axis:
        getattr(panel, f"{name}axis").set_major_locator(MultipleLocator(axis["dtick"]))
    panel.set(
        **{f"{name}label": axis["title"]["text"], f"{name}lim": axis.get("range", (low, high))}
    )


def _bars(panel: Any, traces: list[Trace]) -> list[Any]:
    """Each trace's bar side by side, in each category."""
    names = list(dict.fromkeys(name for trace in traces for name in trace["x"]))
    panel.set_xticks(range(len(names)), names)
    width, shapes = 0.8 / len(traces), []
    for place, trace in enumerate(traces):
        x = np.array([names.index(name) for name in trace["x"]]) - 0.4 + width * (place + 0.5)
        y, colour = np.array(trace["y"], float), trace["marker"]["color"]
        shapes.append(panel.bar(x, y, width, color=colour, label=trace["name"]))
    return shapes


def _trace(panel: Any, trace: Trace, dated: bool) -> Any:
    x = np.array(trace["x"], "datetime64[s]" if dated else float)
    y, line = np.array(trace["y"], float), trace["line"]
    look = {"lw": 0.75 * line["width"], "alpha": trace.get("opacity"), "label": trace["name"]}
    if "fillcolor" in trace:
        shape = Polygon(np.column_stack([x, y]), fc=trace["fillcolor"], ec=line["color"], **look)
        panel.update_datalim(shape.get_xy())  # many times faster than `fill` finds its extent
        panel.autoscale_view()
        return panel.add_artist(shape)
    for at, text in enumerate(trace["text"] if "text" in trace["mode"] else ()):
        panel.annotate(text, (x[at], y[at]), (2, 3), textcoords="offset points")
    style = _DASHES[line.get("dash", "solid")] if "lines" in trace["mode"] else ""
    style += "o" if "markers" in trace["mode"] else ""
    return panel.plot(x, y, style, color=line["color"], ms=3, **look)[0]
