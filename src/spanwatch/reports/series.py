"""Time series made ready to draw: on the project's clock, and thinned without losing a peak."""

from collections.abc import Iterable

import numpy as np
import pandas as pd


def utc_seconds(times: pd.Series) -> np.ndarray:
    return times.to_numpy(dtype="datetime64[us]").astype(np.int64) // 1_000_000


def wall_seconds(times: pd.Series, zone: str) -> np.ndarray:
    """What the clock in `zone` showed, as seconds since 1970."""
    local = times.array.tz_convert(zone).tz_localize(None)
    return local.to_numpy().astype("datetime64[s]").astype(np.int64)


def clock_text(times: pd.Series, zone: str) -> list[str]:
    """Times to the minute, like `2024-01-31 06:40`; empty where a time is missing."""
    if not isinstance(times.dtype, pd.DatetimeTZDtype):
        times = pd.to_datetime(times, utc=True)
    minutes = wall_seconds(times, zone).astype("datetime64[s]").astype("datetime64[m]")
    return [
        "" if text == "NaT" else text.replace("T", " ") for text in minutes.astype(str).tolist()
    ]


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


def outline(seconds: np.ndarray, values: np.ndarray, buckets: int) -> tuple[list[str], np.ndarray]:
    """A series' extremes as clock text and values, with NaN where a gap is wide enough to see."""
    present = np.isfinite(values)
    seconds, values = seconds[present], values[present]
    if not len(seconds):
        return [], values
    visible = max(gap_seconds(seconds), float(np.ptp(seconds)) / buckets)
    before_gap = np.flatnonzero(np.diff(seconds) > visible)
    kept = np.union1d(extremes([values], len(values), buckets), [*before_gap, *(before_gap + 1)])
    kept = kept.astype(np.intp)
    at = np.searchsorted(kept, before_gap) + 1
    times = np.insert(seconds[kept], at, seconds[before_gap]).astype("datetime64[s]")
    return times.astype(str).tolist(), np.insert(values[kept], at, np.nan)
