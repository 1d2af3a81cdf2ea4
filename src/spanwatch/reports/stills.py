"""Figures as SVG, for the Dagster UI, which runs no script: lines and filled shapes on number axes.

They are redrawn whenever a terminal changes, and a plotting library would take longer over them
than the pages themselves take.
"""

import math
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from spanwatch.reports.charts import GREY, INK, RULE, Figure, Trace

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 720, 60, 14, 30, 52
_DASHES = {"solid": "none", "dash": "6 3", "dot": "1.5 3", "dashdot": "6 3 1.5 3"}


@dataclass(frozen=True)
class _Scale:
    """An axis: the values from `low` to `high` lie from pixel `start` to pixel `end`."""

    title: str
    ticks: dict[float, str]
    low: float
    high: float
    start: float
    end: float

    def __call__(self, values: Any) -> Any:
        share = (np.array(values, float) - self.low) / (self.high - self.low)
        return (self.start + share * (self.end - self.start)).round(1)


def pictures(figures: dict[str, Figure | None], simulated: bool) -> dict[str, bytes]:
    """Draw those of the figures that there was data for."""
    return {title: _draw(figure, simulated) for title, figure in figures.items() if figure}


def _draw(figure: Figure, simulated: bool) -> bytes:
    layout = figure["layout"]
    height = layout["height"]
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {_WIDTH} {height}")
    svg.attrib |= {"width": str(_WIDTH), "font-family": "sans-serif", "font-size": "11"}
    _add(svg, "rect", width=_WIDTH, height=height, fill="white")
    across, up = (_LEFT, _WIDTH - _RIGHT), (height - _BOTTOM, _TOP)
    panels: dict[str, list[Trace]] = {}
    for trace in figure["data"]:
        panels.setdefault(trace.get("xaxis", "x")[1:], []).append(trace)
    for suffix, traces in panels.items():
        x = _scale(layout[f"xaxis{suffix}"], [trace["x"] for trace in traces], across)
        y = _scale(layout[f"yaxis{suffix}"], [trace["y"] for trace in traces], up)
        _axes(svg, x, y)
        for trace in traces:
            _trace(svg, trace, x, y)
    for title in layout.get("annotations", []):
        at = np.interp(title["x"], (0, 1), across), np.interp(title["y"], (0, 1), up) - 6
        _text(svg, title["text"], *at)
    if layout["showlegend"]:
        _legend(svg, figure["data"])
    if simulated:
        _text(svg, "Simulated data", _WIDTH - _RIGHT, height - 6, "end", font_style="italic")
    return tostring(svg, "utf-8")


def _scale(axis: dict[str, Any], series: list[list[Any]], pixels: tuple[int, int]) -> _Scale:
    values = np.concatenate([np.array(each, float) for each in series])
    values = values[np.isfinite(values)]
    if axis.get("rangemode") == "tozero" or not len(values):
        values = np.append(values, 0)
    margin = 0.04 * np.ptp(values) or 1
    low, high = axis.get("range", (values.min() - margin, values.max() + margin))
    if "ticktext" in axis:
        ticks = dict(zip(axis["tickvals"], axis["ticktext"], strict=True))
    else:
        step = axis.get("dtick") or _round_step((high - low) / 8)
        numbers = range(math.ceil(low / step), math.floor(high / step) + 1)
        ticks = {n * step: f"{n * step:,g}" for n in numbers}
    start, end = np.interp(axis.get("domain", (0, 1)), (0, 1), pixels)
    return _Scale(axis["title"]["text"], ticks, low, high, start, end)


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(times * power for times in (1, 2, 5, 10) if times * power >= least)


def _axes(svg: Element, x: _Scale, y: _Scale) -> None:
    for value, label in x.ticks.items():
        _add(svg, "path", d=f"M{x(value)} {y.start}V{y.end}", stroke=RULE)
        _text(svg, label, x(value), y.start + 14)
    for value, label in y.ticks.items():
        _add(svg, "path", d=f"M{x.start} {y(value)}H{x.end}", stroke=RULE)
        _text(svg, label, x.start - 4, y(value) + 4, "end")
    _add(svg, "path", d=f"M{x.start} {y.end}V{y.start}H{x.end}", stroke=GREY, fill="none")
    _text(svg, x.title, (x.start + x.end) / 2, y.start + 30)
    left = x.start - 10 - 6 * max(map(len, y.ticks.values()))
    _text(svg, y.title, -(y.start + y.end) / 2, left, transform="rotate(-90)")


def _trace(svg: Element, trace: Trace, x: _Scale, y: _Scale) -> None:
    points = np.column_stack([x(trace["x"]), y(trace["y"])])
    known = np.isfinite(points).all(axis=1)
    # The pen is lifted over a missing value.
    moves = np.where(np.append(False, known[:-1]), "L", "M")[known].tolist()
    drawn = points[known].tolist()
    path = "".join(f"{move}{px} {py}" for move, (px, py) in zip(moves, drawn, strict=True))
    _add(svg, "path", d=path, fill=trace.get("fillcolor", "none"), **_stroke(trace))
    for px, py in drawn if "markers" in trace["mode"] else ():
        _add(svg, "circle", cx=px, cy=py, r=2.5, fill=trace["line"]["color"])
    if "text" in trace["mode"]:
        for (px, py), text in zip(points, trace["text"], strict=True):
            _text(svg, text, px + 3, py - 4, "start")


def _legend(svg: Element, traces: list[Trace]) -> None:
    listed = [trace for trace in traces if trace.get("showlegend", True)]
    left = _LEFT
    for trace in sorted(listed, key=lambda trace: trace.get("legendrank", 0)):
        _add(svg, "path", d=f"M{left} 14h20", **_stroke(trace))
        _text(svg, trace["name"], left + 24, 18, "start")
        left += 38 + 6 * len(trace["name"])


def _stroke(trace: Trace) -> dict[str, Any]:
    line = trace["line"]
    dashes = _DASHES[line.get("dash", "solid")]
    return {"stroke": line["color"], "stroke_width": line["width"], "stroke_dasharray": dashes}


def _text(svg: Element, text: str, x: float, y: float, anchor: str = "middle", **more: str) -> None:
    _add(svg, "text", x=f"{x:.1f}", y=f"{y:.1f}", text_anchor=anchor, fill=INK, **more).text = text


def _add(svg: Element, tag: str, **attributes: Any) -> Element:
    named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    return SubElement(svg, tag, named)
