"""The parts of a figure. A figure is a plain dict in Plotly's schema, which `stills` also draws.

No figure holds a user's name, since Plotly acts on HTML in labels. Names go in the heading above.
"""

from typing import Any

import numpy as np

from spanwatch.language import tr, translate

Figure = dict[str, Any]
Trace = dict[str, Any]
Axis = dict[str, Any]

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN = "#0072B2", "#E69F00", "#009E73"
SKY, VERMILION, PURPLE = "#56B4E9", "#D55E00", "#CC79A7"
INK, GREY, RULE = "#1f2933", "#7b8794", "#e4e7eb"
TYPE_COLOURS = {"I": BLUE, "II": ORANGE, "III": GREEN, "IV": SKY, "V": VERMILION, "VI": PURPLE}

_AXIS = {
    "gridcolor": RULE,
    "linecolor": GREY,
    "showline": True,
    "zeroline": False,
    "automargin": True,
    "ticklabelstandoff": 3,
    "title": {"standoff": 8, "font": {"size": 12}},
}
BASE_LAYOUT = {
    "font": {"color": INK, "size": 12},
    "margin": {"l": 56, "r": 16, "t": 36, "b": 44},
    "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
    "hoverlabel": {"namelength": -1},
    "xaxis": _AXIS,
    "yaxis": _AXIS,
}
ON_PAPER = {"xref": "paper", "yref": "paper"}  # placed by shares of the whole figure
_TITLE = {"showarrow": False, "xanchor": "center", "yanchor": "bottom", **ON_PAPER}
_LABELS = {"name", "text", "ticktext", "hovertext", "hovertemplate", "label"}
_QUANTITIES = {
    "current_a": (tr("Current"), "A"),
    "conductor_temp_c": (tr("Conductor temperature"), "°C"),
    "air_temp_c": (tr("Air temperature"), "°C"),
    "humidity_pct": (tr("Humidity"), "%"),
    "wind_speed_ms": (tr("Wind speed"), "m/s"),
    "wind_dir_deg": (tr("Wind direction"), "°"),
    "irradiance_wm2": (tr("Irradiance"), "W/m²"),
    "precipitation_mmh": (tr("Precipitation"), "mm/h"),
    "pressure_hpa": (tr("Pressure"), "hPa"),
}


def quantity(column: str) -> tuple[str, str]:
    """A column's name in words, and its unit."""
    return _QUANTITIES.get(column, (column, ""))


def in_language(part: Any, language: str, key: str = "") -> Any:
    """A figure, or a part of one, with its labels translated."""
    if language == "en":
        return part
    if isinstance(part, dict):
        return {name: in_language(value, language, name) for name, value in part.items()}
    if isinstance(part, list | tuple):
        return [in_language(item, language, key) for item in part]
    is_category = key in ("x", "y", "categoryarray") and str(part)[:1].isalpha()
    return translate(part, language) if key in _LABELS or is_category else part


def tint(colour: str, strength: float) -> str:
    """The colour thinned with white."""
    channels = (round(255 - strength * (255 - value)) for value in bytes.fromhex(colour[1:]))
    return f"#{bytes(channels).hex()}"


def values(items: Any, digits: int = 3) -> list[Any]:
    """Text as it is, and numbers rounded, with None where one is missing."""
    array = np.asarray(items)
    if array.dtype.kind in "UT" or (array.size and isinstance(array.flat[0], str)):
        return array.tolist()
    rounded = array.astype(float).round(digits)
    return np.where(np.isfinite(rounded), rounded, None).tolist()  # type: ignore[call-overload]


def line(
    x: Any, y: Any, name: str, colour: str, width: float = 2, dash: str = "solid", **more: Any
) -> Trace:
    trace = {"type": "scatter", "mode": "lines", "x": values(x), "y": values(y), "name": name}
    return {**trace, "line": {"color": colour, "width": width, "dash": dash}, **more}


def band(x: Any, low: Any, high: Any, name: str, colour: str) -> Trace:
    around = np.append(x, np.flip(x, 0)), np.append(high, np.flip(low, 0))
    filled = {"fill": "toself", "fillcolor": tint(colour, 0.2), "hoverinfo": "skip"}
    return line(*around, name, colour) | filled | {"line": {"color": colour, "width": 0}}


def bars(x: Any, y: Any, name: str, colour: str, **more: Any) -> Trace:
    trace = {"type": "bar", "x": values(x), "y": values(y), "name": name}
    return {**trace, "marker": {"color": colour}, **more}


def axis(title: str, **more: Any) -> Axis:
    return {"title": {"text": title}, **more}


def time_axis(zone: str, **more: Any) -> Axis:
    return axis(tr("Time, {zone}", zone=zone), type="date", hoverformat="%Y-%m-%d %H:%M", **more)


def figure(traces: list[Trace], x: Axis, y: Axis, height: int = 340, **more: Any) -> Figure | None:
    """None if it has no traces. Those of one `legendgroup` share the first one's entry."""
    listed = set()
    for trace in traces:
        if group := trace.get("legendgroup"):
            trace["showlegend"] = group not in listed
            listed.add(group)
    layout = {"xaxis": x, "yaxis": y, "height": height, "showlegend": True, **more}
    return {"data": traces, "layout": layout} if traces else None


def panels(
    parts: list[tuple[list[Trace], str, Axis, Axis]], height: int, **more: Any
) -> Figure | None:
    """A figure of several panels: each one's traces, title, and axes with their `domain`."""
    data, titles = [], []
    axes: dict[str, Axis] = {}
    for number, (traces, title, x, y) in enumerate(parts, 1):
        own = number if number > 1 else ""
        axes |= {f"xaxis{own}": x | {"anchor": f"y{own}"}, f"yaxis{own}": y | {"anchor": f"x{own}"}}
        data += [trace | {"xaxis": f"x{own}", "yaxis": f"y{own}"} for trace in traces]
        titles.append({"text": title, "x": sum(x["domain"]) / 2, "y": y["domain"][1], **_TITLE})
    return figure(data, {}, {}, height, annotations=titles, **axes, **more)
