"""Windows of time that end at each row. Times are in seconds, and a window of NaN gives NaN."""

import numpy as np
import pandas as pd
from numba import njit
from pandas.api.typing import Rolling

_HALF_TICK_S = 5e-7  # Times are whole microseconds, which a float holds only nearly.


@njit(cache=True, nogil=True)
def _reduce(clock: np.ndarray, values: np.ndarray, window_s: float, largest: bool) -> np.ndarray:
    """The largest or else the sum of each window's finite values, and how many there are.

    A window is joined from its rows before `split` and those since. Nothing is ever subtracted, so
    a wild value leaves no trace once it has left.
    """
    nothing = -np.inf if largest else 0.0

    def join(total: float, value: float) -> float:
        return (max(total, value) if largest else total + value) if np.isfinite(value) else total

    results, until_split = np.empty((2, len(clock))), np.full(len(clock) + 1, nothing)
    first, split, count, since_split = 0, 0, 0, nothing
    for i in range(len(clock)):
        since_split, count = join(since_split, values[i]), count + np.isfinite(values[i])
        while clock[i] - clock[first] > window_s - _HALF_TICK_S:
            first, count = first + 1, count - np.isfinite(values[first])
        if first > split:
            split, since_split = i + 1, nothing
            for j in range(i, first - 1, -1):
                until_split[j] = join(until_split[j + 1], values[j])
        results[0, i] = join(until_split[first], since_split) if count else np.nan
        results[1, i] = count
    return results


def _trailing(clock: np.ndarray, values: np.ndarray, window_s: float, largest: bool) -> np.ndarray:
    clock, values = (np.require(each, float, ["C", "W"]) for each in (clock, values))
    return _reduce(clock, values, float(window_s), largest)


def trailing_max(clock: np.ndarray, values: np.ndarray, window_s: float) -> np.ndarray:
    return _trailing(clock, values, window_s, True)[0]


def trailing_min(clock: np.ndarray, values: np.ndarray, window_s: float) -> np.ndarray:
    return -trailing_max(clock, -values, window_s)


def trailing_mean(clock: np.ndarray, values: np.ndarray, window_s: float) -> np.ndarray:
    return np.divide(*_trailing(clock, values, window_s, False))


def trailing_count(clock: np.ndarray, values: np.ndarray, window_s: float) -> np.ndarray:
    return _trailing(clock, values, window_s, False)[1]


def trailing(
    clock: np.ndarray, values: np.ndarray, window_s: float, least: int = 1, center: bool = False
) -> Rolling:
    """For other statistics. `values` may have several columns, and fewer than `least` give NaN."""
    index = pd.DatetimeIndex(np.round(clock * 1e6).astype(np.int64).view("datetime64[us]"))
    kind = pd.Series if np.ndim(values) == 1 else pd.DataFrame
    return kind(values, index, copy=False).rolling(pd.Timedelta(seconds=window_s), least, center)
