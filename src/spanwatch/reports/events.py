"""The data behind each terminal's event plots, which `static/event.js` draws."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.icing.paper import PARAMETERS
from spanwatch.reports import paths
from spanwatch.reports.files import Written, pack_series, remove_parts, write_data
from spanwatch.reports.series import clock_text, extremes, gap_seconds, utc_seconds, wall_seconds

EVENTS_PER_PART = 10
MOST_ROWS = 2000
MOST_FLAGS = 200
_DRAWN = ("raw_mm", "thickness_mm", "air_temp_c", "humidity_pct")
READING_COLUMNS = ("time", "flag", *_DRAWN)


def write_terminal(
    folder: Path,
    terminal: str,
    readings: pd.DataFrame,
    events: pd.DataFrame,
    features: pd.DataFrame,
    curves: pd.DataFrame,
    timezone: str,
) -> Written:
    """Write every event of a terminal, accepted or not, with the readings around it."""
    listed, plots = [], []
    if len(events):
        record, shapes = _Record(readings, timezone), _shapes(features, curves)
        for span, event in sorted(_listing(events, timezone), key=lambda pair: pair[0]):
            listed.append(event)
            plots.append({**record.around(*span), **shapes.get(event["id"], {})})
    name_of = functools.partial(paths.terminal_data, terminal)
    parts: list[dict[str, Any]] = [
        {"plots": plots[first : first + EVENTS_PER_PART]}
        for first in range(0, max(len(plots), 1), EVENTS_PER_PART)
    ]
    parts[0].update(terminal=terminal, events=listed, perPart=EVENTS_PER_PART)
    # The first part names the others, so it is written after them.
    files = [write_data(folder, name_of(part), parts[part]) for part in reversed(range(len(parts)))]
    remove_parts(folder, name_of, len(parts))
    return Written(files)


def _listing(events: pd.DataFrame, zone: str) -> Iterator[tuple[tuple[int, int], dict[str, Any]]]:
    """Each event's span in seconds, with what the viewer says of it."""
    starts, ends = events["start_time"], events["end_time"]
    columns = {
        "id": events["event_id"].tolist(),
        "start": clock_text(starts, zone),
        "end": clock_text(ends, zone),
        "hours": _rounded(events["hours"], 1),
        "peak": _rounded(events["peak_mm"], 1),
        "atLeast": [mark is True for mark in events["at_least"].tolist()],
        "status": events["status"].tolist(),
        "reason": [text if isinstance(text, str) else "" for text in events["reason"].tolist()],
    }
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return zip(zip(utc_seconds(starts), utc_seconds(ends), strict=True), rows, strict=True)


def _shapes(features: pd.DataFrame, curves: pd.DataFrame) -> dict[str, dict[str, Any]]:
    if features.empty:
        return {}
    curve_of = dict(zip(curves["event_id"].tolist(), curves["d"].tolist(), strict=True))
    # One conversion costs a tenth of picking the 11 columns, and a fleet has thousands of calls.
    names = features.columns.tolist()
    rows = [dict(zip(names, row, strict=True)) for row in features.to_numpy().tolist()]
    return {
        row["event_id"]: {
            "parameters": {name: round(row[name], 4) for name in PARAMETERS},
            "curve": _rounded(curve_of[row["event_id"]], 3),
        }
        for row in rows
    }


def _rounded(values: Any, digits: int) -> list[float | None]:
    numbers = np.asarray(values, dtype=float).round(digits).tolist()
    return [number if math.isfinite(number) else None for number in numbers]


class _Record:
    """A terminal's readings as arrays, from which each event's are cut."""

    def __init__(self, readings: pd.DataFrame, zone: str) -> None:
        times, flags = readings["time"], readings["flag"].array
        self.seconds, self.wall = utc_seconds(times), wall_seconds(times, zone)
        self.flagged = np.flatnonzero(~np.asarray(flags.isna()))
        self.flags = flags.take(self.flagged).to_numpy(dtype=object)
        self.columns = {
            name: readings[name].to_numpy(dtype=float) for name in _DRAWN if name in readings
        }

    def around(self, start: int, end: int) -> dict[str, Any]:
        margin = max((end - start) // 8, 3 * 3600)
        first, last = self.seconds.searchsorted([start - margin, end + margin + 1])
        window = {name: values[first:last] for name, values in self.columns.items()}
        wall = self.wall[first:last]
        gap = gap_seconds(self.seconds[first:last])
        kept: Any = slice(None)
        if len(wall) > MOST_ROWS:
            buckets = MOST_ROWS // 4
            kept = extremes([window["raw_mm"], window["thickness_mm"]], len(wall), buckets)
            gap = max(gap, 3 * float(np.ptp(wall)) / buckets)
        drawn = {name: values[kept] for name, values in window.items()}
        return {
            "series": pack_series(wall[kept], drawn),
            "gap": gap,
            "flags": self._faults(first, last),
        }

    def _faults(self, first: int, last: int) -> list[tuple[int, float, str]]:
        """Time, reading and flag of the faulty rows; of a long fault, every so many."""
        among = slice(*self.flagged.searchsorted([first, last]))
        rows, flags = self.flagged[among], self.flags[among]
        raw = self.columns["raw_mm"][rows].round(2)
        faults = zip(self.wall[rows].tolist(), raw.tolist(), flags, strict=True)
        read = [fault for fault in faults if math.isfinite(fault[1])]
        return read[:: len(read) // MOST_FLAGS + 1]
