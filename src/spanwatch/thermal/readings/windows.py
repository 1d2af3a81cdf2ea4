"""Windows of time that end at each row. Times are in seconds, and a window of NaN gives NaN."""

import numpy as np
import pandas as pd
from numba import njit
from pandas.api.typing import Rolling

_HALF_TICK_S = 5e-7  # Times are whole microseconds, which a float holds only nearly.


@njit(cache=True, nogil=True)
def _reduce(
    clock: np.ndarray, values: np.ndarray, window_s: float, largest: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The largest or else the sum of each window's finite values, and how many there are.

    A window is joined from its rows before `split` and those since. Nothing is ever subtracted, so
    a wild value leaves no trace once it has left.
    """
    nothing = -np.inf if largest else 0.0
    results, counts, up_to_split = np.empty((3, len(clock) + 1))
    first = split = count = 0
    up_to_split[0] = since_split = nothing
    for i in range(len(clock)):
        if np.isfinite(values[i]):
            since_split = max(since_split, values[i]) if largest else since_split + values[i]
            count += 1
        while clock[i] - clock[first] > window_s - _HALF_TICK_S:
            count -= np.isfinite(values[first])
            first += 1
        if first > split:
            split, since_split, before = i + 1, nothing, nothing
            up_to_split[split] = nothing
            for j in range(i, first - 1, -1):
                if np.isfinite(values[j]):
                    before = max(before, values[j]) if largest else before + values[j]
                up_to_split[j] = before
        before = up_to_split[first]
        joined = max(before, since_split) if largest else before + since_split
        results[i], counts[i] = joined if count else np.nan, count
    return results[:-1], counts[:-1]


def _trailing(
    clock: np.ndarray, values: np.ndarray, window_s: float, largest: bool
) -> tuple[np.ndarray, np.ndarray]:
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
