"""How a series is sampled: its step, its breaks and its noise."""

import numpy as np
import pandas as pd
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view

from spanwatch.settings.icing import OFF_SEASON_HOURS

# A gap is a break when it is longer than both of these: long enough to hide a shedding, and more
# than two lost readings.
BREAK_HOURS = 3.0
BREAK_STEPS = 3.5
# A backlog's rows come this many times faster than usual, or else within seconds of each other.
BACKLOG_HASTE, BACKLOG_STEP_HOURS = 8.0, 30 / 3600
LONGEST_HOLD_HOURS = 3.0  # for which a terminal is taken to repeat one measurement


def step_hours(hours: np.ndarray) -> float:
    """The median time between readings, in hours; NaN for fewer than two."""
    return float(np.median(np.diff(hours))) if len(hours) > 1 else np.nan


def breaks(good: np.ndarray, logged: np.ndarray) -> np.ndarray:
    """Say whether a break follows each time in `good` but the last. Times are in hours.

    The step is taken on each side of the gap from `logged`, the times of all readings, faulty
    ones too: terminals are often switched to a slower step in fair weather.
    """
    gaps = np.diff(good)
    broken = gaps > BREAK_HOURS
    long = np.flatnonzero(broken)
    if len(long):
        side = np.arange(5)
        steps = np.pad(np.diff(logged), len(side), constant_values=0)
        before = np.searchsorted(logged, good[long])[:, None] + side
        after = np.searchsorted(logged, good[long + 1])[:, None] + side + len(side)
        step = np.maximum(np.median(steps[before], axis=1), np.median(steps[after], axis=1))
        broken[long] = gaps[long] > BREAK_STEPS * np.maximum(step, step_hours(logged))
    return broken


def backlogs(hours: np.ndarray) -> list[slice]:
    """Each burst of three or more rows after a gap: they were stamped as they arrived."""
    steps = np.diff(hours)
    first, last = runs(steps < np.fmax(step_hours(hours) / BACKLOG_HASTE, BACKLOG_STEP_HOURS))
    gap = np.where(first > 0, steps[first - 1], 0)
    burst = (last - first >= 2) & (BACKLOG_HASTE * (hours[last] - hours[first]) < gap)
    return [slice(a, b + 1) for a, b in zip(first[burst], last[burst], strict=True)]


def fresh_readings(hours: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Which rows are new measurements, from a terminal that may repeat each for several rows."""
    changed = np.diff(values, prepend=np.nan) != 0
    spacings, step = np.diff(hours[changed]), step_hours(hours)
    if len(spacings) < 20 or np.mean(spacings < 1.5 * step) > 0.1:
        return np.ones(len(hours), bool)
    period = min(np.quantile(spacings, 0.25), LONGEST_HOLD_HOURS)
    since = hours - np.maximum.accumulate(np.where(changed, hours, -np.inf))
    return changed | (np.diff((since + step / 2) // period, prepend=0) > 0)


def missed(hours: np.ndarray) -> np.ndarray:
    """How many readings never came before each row, at the slower of the paces on either side."""
    steps = np.diff(hours, prepend=hours[:1])
    around = windows(np.where(steps > 0, steps, np.inf), 24)
    lost = np.rint(steps / np.maximum(around[:25].min(axis=0), around[24:].min(axis=0))) - 1
    return np.where(steps < OFF_SEASON_HOURS, np.maximum(lost, 0), 0).astype(int)


def noise(values: np.ndarray) -> float:
    """The standard deviation of white noise on a smooth series, in the unit of `values`.

    Second differences cancel a trend, and have √6 times the noise's deviation. Their upper quartile
    is robust to steps and spikes. It is 0 for fewer than 8 values.
    """
    if len(values) < 8:
        return 0.0
    bends = np.abs(np.diff(values, 2))
    rank = int(0.75 * (len(bends) - 1))
    # Three quarters of a normal variable lie within 1.15 deviations.
    return float(np.partition(bends, rank)[rank] / (1.15 * np.sqrt(6)))


def runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first index of each run of True, and the index after its last."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


@njit(cache=True, nogil=True)
def standstill(hours: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For how many hours each value has not changed, and whether its sensor is given to that.

    A sensor is given to it if it has changed before, but at under half of its readings. Nothing
    later than a row is used, and a missing value has stood still for no time.
    """
    held, coarse = np.zeros(len(values)), np.zeros(len(values), np.bool_)
    known = np.flatnonzero(np.isfinite(values))
    since = changes = 0
    for count, row in enumerate(known):
        if values[row] != values[known[since]]:
            since = count
            changes += 1
        held[row] = hours[row] - hours[known[since]]
        coarse[row] = 0 < changes < since / 2
    return held, coarse


def trailing_median(values: np.ndarray, count: int) -> np.ndarray:
    """The median of each value and those before it, up to an odd `count`. No value is NaN."""
    from scipy.ndimage import median_filter  # slow to import, and only loads need it

    medians = median_filter(values, count, origin=count // 2)  # much faster than pandas
    medians[:count] = pd.Series(values[:count]).expanding().median()
    return medians


def windows(values: np.ndarray, half: int) -> np.ndarray:
    """A column for each value and `half` neighbours on either side. The end values go on."""
    return sliding_window_view(np.pad(values, half, mode="edge"), len(values))
