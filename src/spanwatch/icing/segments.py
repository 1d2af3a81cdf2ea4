"""An event split at its nodes, with the rate and the weather of each part."""

from itertools import pairwise
from typing import Any

import numpy as np

from spanwatch.icing.shape import Shape

END_HOURS = 1.5  # the weather at a segment's end is the mean over this long on each side
# An unfinished event whose ice has fallen by less than this share has not begun to shed.
OPEN_FALL = 0.05


class Weather:
    """Means of a terminal's weather over any spans of time."""

    def __init__(self, hours: np.ndarray, columns: dict[str, np.ndarray]) -> None:
        self._hours = hours
        self._columns = columns

    def means(self, start: np.ndarray, end: np.ndarray) -> dict[str, np.ndarray]:
        """Each quantity's mean from each `start` to its `end`, in hours; NaN with no reading."""
        first = np.searchsorted(self._hours, start)
        after = np.searchsorted(self._hours, end, side="right")
        edges = np.column_stack((first, after)).ravel()
        means = {}
        for name, values in self._columns.items():
            padded = np.append(values, np.nan)
            known = np.isfinite(padded)
            totals = np.add.reduceat(np.where(known, padded, 0), edges)[::2]
            counts = np.add.reduceat(known, edges, dtype=float)[::2]
            means[name] = totals / np.where(counts > 0, counts, np.nan)
        return means


def split(
    times: np.ndarray, smooth_mm: np.ndarray, shape: Shape, end_seen: bool, late: np.ndarray
) -> list[dict[str, Any]]:
    """A row for each growing, saturated or shedding segment (the icing paper, section 4).

    times, smooth_mm: the event's readings, in microseconds since 1970 and mm. Rates are in mm/h.
    end_seen: whether the record shows the event's end.
    late: the readings whose time is not known. A segment that starts or ends at one has no rate.
    """
    nodes = list(shape.nodes)
    levelled = shape.saturated and nodes[-2] == shape.plateau[0]
    if (
        not (end_seen or levelled)
        and len(nodes) > 2
        and abs(shape.d[nodes[-2]] - shape.d[-1]) < OPEN_FALL
    ):
        del nodes[-2]
    rows = []
    for number, (start, end) in enumerate(pairwise(nodes), 1):
        hours = (times[end] - times[start]) / 3.6e9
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
