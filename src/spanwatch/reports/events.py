"""The data behind each terminal's event plots, which `static/event.js` draws."""

import functools
import math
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
        events = events.iloc[np.argsort(utc_seconds(events["start_time"]), kind="stable")]
        listed = _listing(events, timezone)
        record, shapes = _Record(readings, timezone), _shapes(features, curves)
        spans = zip(utc_seconds(events["start_time"]), utc_seconds(events["end_time"]), strict=True)
        plots = [
            {**record.around(start, end), **shapes.get(event["id"], {})}
            for event, (start, end) in zip(listed, spans, strict=True)
        ]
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


def remove_terminal(folder: Path, terminal: str) -> None:
    remove_parts(folder, functools.partial(paths.terminal_data, terminal), 0)


def _listing(events: pd.DataFrame, zone: str) -> list[dict[str, Any]]:
    columns = {
        "id": events["event_id"].tolist(),
        "start": clock_text(events["start_time"], zone),
        "end": clock_text(events["end_time"], zone),
        "hours": _rounded(events["hours"], 1),
        "peak": _rounded(events["peak_mm"], 1),
        "atLeast": events["at_least"].to_numpy(dtype=bool, na_value=False).tolist(),
        "status": events["status"].tolist(),
        "reason": [text if isinstance(text, str) else "" for text in events["reason"].tolist()],
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _shapes(features: pd.DataFrame, curves: pd.DataFrame) -> dict[str, dict[str, Any]]:
    if features.empty:
        return {}
    curve_of = dict(zip(curves["event_id"].tolist(), curves["d"].tolist(), strict=True))
    rows = np.column_stack([features[name].to_numpy(dtype=float) for name in PARAMETERS])
    return {
        event: {
            "parameters": dict(zip(PARAMETERS, _rounded(row, 3), strict=True)),
            "curve": _rounded(curve_of[event], 3),
        }
        for event, row in zip(features["event_id"].tolist(), rows, strict=True)
    }


def _rounded(values: Any, digits: int) -> list[float | None]:
    numbers = np.asarray(values, dtype=float).round(digits).tolist()
    return [number if math.isfinite(number) else None for number in numbers]


class _Record:
    """A terminal's readings as arrays, from which each event's are cut."""

    def __init__(self, readings: pd.DataFrame, zone: str) -> None:
        self.zone = zone
        self.times = pd.DatetimeIndex(readings["time"])
        self.seconds = utc_seconds(self.times)
        self.flags = readings["flag"].array
        self.flagged = ~np.asarray(self.flags.isna())
        self.columns = {
            name: readings[name].to_numpy(dtype=float) for name in _DRAWN if name in readings
        }

    def around(self, start: int, end: int) -> dict[str, Any]:
        margin = max((end - start) // 8, 3 * 3600)
        first, last = self.seconds.searchsorted([start - margin, end + margin + 1])
        window = {name: values[first:last] for name, values in self.columns.items()}
        wall = wall_seconds(self.times[first:last], self.zone)
        gap = gap_seconds(self.seconds[first:last])
        kept: Any = slice(None)
        if len(wall) > MOST_ROWS:
            buckets = MOST_ROWS // 4
            kept = extremes([window["raw_mm"], window["thickness_mm"]], len(wall), buckets)
            gap = max(gap, 3 * float(np.ptp(wall)) / buckets)
        raw = window["raw_mm"]
        faulty = np.flatnonzero(self.flagged[first:last] & np.isfinite(raw))
        faulty = faulty[:: len(faulty) // MOST_FLAGS + 1].tolist()
        drawn = {name: values[kept] for name, values in window.items()}
        return {
            "series": pack_series(wall[kept], drawn),
            "gap": gap,
            "flags": [[int(wall[i]), round(raw[i], 2), self.flags[first + i]] for i in faulty],
        }
