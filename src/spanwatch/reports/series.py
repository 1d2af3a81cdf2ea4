"""Columns made ready to show: on the project's clock, and thinned without losing a peak."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.clocks import zones


def each_value(
    column: pd.Series, convert: Callable[[Any], Any] | None = None, missing: str | None = None
) -> np.ndarray:
    """A column as Python's own values, of which each distinct one is converted once."""
    codes, values = column.factorize()
    converted = map(convert, values.tolist()) if convert else values.tolist()
    return np.array([*converted, missing], object)[codes]


def wall_seconds(times: pd.Series, zone: str) -> np.ndarray:
    """What the clock in `zone` showed, as seconds since 1970."""
    local = times.array.tz_convert(zone).tz_localize(None)
    return local.to_numpy().astype("datetime64[s]").astype(np.int64)


def clock(time: Any, zone: str) -> str:
    """A time to the minute, like `2024-01-31 06:40`; empty if it is missing."""
    return "" if pd.isna(time) else zones.clock(time, zone)


def spread(count: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced positions, the first and last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def extremes(columns: Iterable[np.ndarray], rows: int, buckets: int) -> np.ndarray:
    """Positions of the first and last rows, and of each column's least and greatest per bucket."""
    if rows <= 2 * buckets:
        return np.arange(rows)
    size = -(-rows // buckets)
    starts = np.arange(0, rows, size)
    kept = [np.array([0, rows - 1])]
    for values in columns:
        padded = np.full(len(starts) * size, np.nan)
        padded[:rows] = values
        grid = padded.reshape(-1, size)
        missing = np.isnan(grid)
        kept.append(starts + np.where(missing, np.inf, grid).argmin(axis=1))
        kept.append(starts + np.where(missing, -np.inf, grid).argmax(axis=1))
    return np.unique(np.concatenate(kept))


def gap_seconds(seconds: np.ndarray) -> float:
    """The longest pause that a line is drawn across: six of the series' usual steps."""
    steps = np.sort(np.diff(seconds))
    return 6.0 * max(int(steps[len(steps) // 2]), 1) if len(steps) else 0.0


def outline_rows(
    seconds: np.ndarray, values: np.ndarray, span_s: float, buckets: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to draw of a series, and those of them that come before a gap wide enough to see."""
    before_gap = np.flatnonzero(np.diff(seconds) > max(gap_seconds(seconds), span_s / buckets))
    edges = [before_gap, before_gap + 1]
    return np.union1d(extremes([values], len(values), buckets), edges), before_gap


def outline(seconds: np.ndarray, values: np.ndarray, buckets: int) -> tuple[list[str], np.ndarray]:
    """A series' extremes as clock text and values, with NaN where a gap is wide enough to see."""
    present = np.isfinite(values)
    seconds, values = seconds[present], values[present]
    if not len(seconds):
        return [], values
    kept, before_gap = outline_rows(seconds, values, float(np.ptp(seconds)), buckets)
    at = np.searchsorted(kept, before_gap) + 1
    times = np.insert(seconds[kept], at, seconds[before_gap]).astype("datetime64[s]")
    return times.astype(str).tolist(), np.insert(values[kept], at, np.nan)
