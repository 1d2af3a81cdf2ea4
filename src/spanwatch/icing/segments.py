"""An event's shape, and its parts between the nodes, with the rate and the weather of each."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spanwatch.arrays import Columns
from spanwatch.icing.frames import HOUR_US, Row
from spanwatch.icing.shape import Shape, measure
from spanwatch.tables.icing import CONDITIONS

_END_US = int(1.5 * HOUR_US)  # the weather at a segment's end is the mean over this on each side
# An unfinished event whose ice has fallen by less than this share has not begun to shed.
OPEN_FALL = 0.05


class Curve(NamedTuple):
    """All that an event's shape and segments are made from."""

    times: np.ndarray  # of its usable readings, in microseconds since 1970
    mm: np.ndarray  # smoothed
    resolution_mm: float
    end_seen: bool  # whether the record shows the event's end
    late: np.ndarray  # the readings whose time is not known
    weather_times: np.ndarray  # of all readings, until `_END_US` beyond either end
    weather: np.ndarray  # a row for each of CONDITIONS


def weather_around(readings: Columns, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `weather_times` and `weather` of an event with readings at these times."""
    rows = slice(*readings["time"].searchsorted([times[0] - _END_US, times[-1] + _END_US + 1]))
    return readings["time"][rows], np.array([readings[each.name][rows] for each in CONDITIONS])


def with_shape(event: Row) -> Row:
    """An event with its rows of `icing_features` and `icing_event_curves`, and its `segments`."""
    curve, key = event["curve"], {name: event[name] for name in ("event_id", "terminal")}
    if len(curve.mm) < 2:
        return event | {"segments": []}
    shape = measure((curve.times - curve.times[0]) / HOUR_US, curve.mm, curve.resolution_mm)
    segments = [key | segment for segment in _split(curve, shape)]
    _add_weather(segments, curve)
    return event | shape.parameters | shape.curve() | {"segments": segments}


def _split(curve: Curve, shape: Shape) -> list[Row]:
    """A row for each growing, saturated or shedding segment (the icing paper, section 4).

    Rates are in mm/h. A segment that starts or ends at a late reading has none.
    """
    times, smooth_mm, _, end_seen, late, *_ = curve
    nodes = list(shape.nodes)
    levelled = shape.saturated and nodes[-2] == shape.plateau[0]
    is_open = not (end_seen or levelled) and len(nodes) > 2
    if is_open and abs(shape.d[nodes[-2]] - shape.d[-1]) < OPEN_FALL:
        del nodes[-2]
    rows = []
    for number, (start, end) in enumerate(pairwise(nodes), 1):
        hours = (times[end] - times[start]) / HOUR_US
        change = smooth_mm[end] - smooth_mm[start]
        if shape.saturated and start == shape.plateau[0] != shape.plateau[1]:
            kind = "saturated"
        else:
            kind = "growing" if change > 0 else "shedding"
        rows.append(
            {
                "segment": number,
                "kind": kind,
                "start_time": times[start],
                "end_time": times[end],
                "hours": hours,
                "start_mm": smooth_mm[start],
                "end_mm": smooth_mm[end],
                "rate_mmh": np.nan if late[start] or late[end] else change / hours,
                "ended": end_seen or end != nodes[-1],
            }
        )
    return rows


def _add_weather(segments: list[Row], curve: Curve) -> None:
    """Give each segment its mean weather, and that at its end; NaN with no reading."""
    spans = [(row["start_time"], row["end_time"]) for row in segments]
    edges = [(start, end + 1, end - _END_US, end + _END_US + 1) for start, end in spans]
    rows = curve.weather_times.searchsorted(edges).ravel()
    padded = np.column_stack([curve.weather, np.full(len(CONDITIONS), np.nan)])
    known = np.isfinite(padded)
    totals = np.add.reduceat(np.where(known, padded, 0), rows, axis=1)[:, ::2]
    counts = np.add.reduceat(known, rows, axis=1, dtype=float)[:, ::2]
    means = totals / np.where(counts > 0, counts, np.nan)
    for column, pairs in zip(CONDITIONS, means.reshape(len(means), -1, 2).tolist(), strict=True):
        for row, pair in zip(segments, pairs, strict=True):
            row[column.name], row[f"end_{column.name}"] = pair
