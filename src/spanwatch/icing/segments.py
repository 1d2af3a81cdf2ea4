"""An event split at its nodes, with the rate and the weather of each part."""

from itertools import pairwise

import numpy as np

from spanwatch.arrays import Columns
from spanwatch.icing.frames import HOUR_US, Row
from spanwatch.icing.shape import Shape
from spanwatch.tables.icing import CONDITIONS

END_HOURS = 1.5  # the weather at a segment's end is the mean over this long on each side
# An unfinished event whose ice has fallen by less than this share has not begun to shed.
OPEN_FALL = 0.05


def split(
    times: np.ndarray, smooth_mm: np.ndarray, shape: Shape, end_seen: bool, late: np.ndarray
) -> list[Row]:
    """A row for each growing, saturated or shedding segment (the icing paper, section 4).

    times, smooth_mm: the event's readings, in microseconds since 1970 and mm. Rates are in mm/h.
    end_seen: whether the record shows the event's end.
    late: the readings whose time is not known. A segment that starts or ends at one has no rate.
    """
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


def add_weather(segments: list[Row], readings: Columns) -> None:
    """Give each segment its mean weather, and that at its end; NaN with no reading."""
    spans = np.array([(row["start_time"], row["end_time"]) for row in segments]).reshape(-1, 2)
    reach = int(END_HOURS * HOUR_US)
    spans = np.hstack([spans, spans[:, 1:] + [-reach, reach]]).reshape(-1, 2)
    edges = readings["time"].searchsorted(spans + [0, 1]).ravel()
    for name in (column.name for column in CONDITIONS):
        padded = np.append(readings[name], np.nan)
        known = np.isfinite(padded)
        totals = np.add.reduceat(np.where(known, padded, 0), edges)[::2]
        counts = np.add.reduceat(known, edges, dtype=float)[::2]
        means = totals / np.where(counts > 0, counts, np.nan)
        for row, pair in zip(segments, means.reshape(-1, 2).tolist(), strict=True):
            row[name], row[f"end_{name}"] = pair
