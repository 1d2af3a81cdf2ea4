"""How a series is sampled: its step, its breaks and its noise."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# A gap is a break when it is longer than both of these: long enough to hide a shedding, and more
# than two lost readings.
BREAK_HOURS = 3.0
BREAK_STEPS = 3.5


def step_hours(hours: np.ndarray) -> float:
    """The median time between readings, in hours; NaN for fewer than two."""
    steps = np.sort(np.diff(hours))  # a third of the time that `np.median` takes
    count = len(steps)
    return float(steps[(count - 1) // 2] + steps[count // 2]) / 2 if count else np.nan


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


def standstill(hours: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For how many hours each value has not changed, and whether its sensor is given to that.

    A sensor is given to it if it has changed before, but at under half of its readings. Nothing
    later than a row is used, and a missing value has stood still for no time.
    """
    held, coarse = np.zeros(len(values)), np.zeros(len(values), bool)
    known = np.flatnonzero(np.isfinite(values))
    changed = np.diff(values[known], prepend=values[known[:1]]) != 0
    since = np.maximum.accumulate(np.where(changed, np.arange(len(known)), 0))
    changes = np.cumsum(changed)
    held[known] = hours[known] - hours[known[since]]
    coarse[known] = (changes > 0) & (changes < since / 2)
    return held, coarse


def windows(values: np.ndarray, half: int) -> np.ndarray:
    """Each value with `half` neighbours on either side; the end values stand in past the ends."""
    return sliding_window_view(np.pad(values, half, mode="edge"), 2 * half + 1)
