"""Joining logs that run at different rates, with no use of later readings."""

import numpy as np
import pandas as pd
from pandas.api.typing import Rolling

from spanwatch.clocks.zones import HOUR_S

MINUTE = 60.0
_UTC = pd.DatetimeTZDtype("us", "UTC")

HOLD_STEPS = 1.5  # A reading holds until its successor is clearly late.
PACE_STEPS = 30  # A sensor's recent pace is that of this many steps.
PACE_QUANTILE = 0.9  # A high one suits historians, which log a value only when it moves.
LONGEST_STEP_S = 3 * HOUR_S
FIRST_HOLD_S = HOUR_S  # While the pace is unknown.
WIDEST_FORECAST_STEP_S = 6 * HOUR_S


def seconds(times: pd.Series) -> np.ndarray:
    """Seconds since 1970."""
    return times.to_numpy("datetime64[us]").astype(np.int64) / 1e6


def utc_times(clock: np.ndarray) -> pd.DatetimeIndex:
    """The times of some seconds since 1970."""
    return pd.DatetimeIndex(np.round(clock * 1e6).astype(np.int64), dtype=_UTC, copy=False)


def usual_step(clock: np.ndarray | list[float]) -> float:
    """The median spacing in seconds, or a minute when there is none."""
    return float(np.median(np.diff(clock))) if len(clock) > 1 else MINUTE


def latest_reading(clock: np.ndarray, logged: np.ndarray) -> np.ndarray:
    """For each row, the position of the reading that holds there, or -1.

    A reading holds until the next is overdue, going by its own sensor's recent pace. Values are
    never interpolated or averaged, so a wind that veers through north is never taken for south.
    `clock` is the rows' times in seconds, and `logged` marks those in which the sensor was read.
    """
    positions = np.flatnonzero(logged)
    if len(positions) == len(clock):
        return positions
    if not len(positions):
        return np.full(len(clock), -1)
    spacing = pd.Series(np.diff(clock[positions], prepend=np.nan))
    pace = spacing.rolling(PACE_STEPS, min_periods=1).quantile(PACE_QUANTILE, interpolation="lower")
    hold = HOLD_STEPS * np.minimum(pace.to_numpy(), LONGEST_STEP_S)
    hold[0] = FIRST_HOLD_S
    hold[1:2] = np.minimum(hold[1:2], HOLD_STEPS * FIRST_HOLD_S)  # one spacing may be a gap
    latest = np.cumsum(logged) - 1
    fresh = (latest >= 0) & (clock - clock[positions][latest] < hold[latest])
    return np.where(fresh, positions[latest], -1)


def previous_row(clock: np.ndarray) -> np.ndarray:
    """The row whose inputs led to each row's temperature: the one before, or itself after a gap."""
    spacing = pd.Series(clock).diff()
    pace = spacing.rolling(PACE_STEPS, min_periods=1).median().shift().fillna(FIRST_HOLD_S)
    follows = spacing <= np.maximum(HOLD_STEPS * pace, 10 * MINUTE)
    return np.arange(len(clock)) - follows.to_numpy()


def trailing(
    clock: np.ndarray, values: np.ndarray, window_s: float, least: int = 1, center: bool = False
) -> Rolling:
    """Windows of `window_s` that end at each row, and give NaN with fewer than `least` values.

    `clock` is the rows' times in seconds. `values` may have a column for each of several series.
    """
    kind = pd.Series if np.ndim(values) == 1 else pd.DataFrame
    window = pd.Timedelta(seconds=window_s)
    return kind(values, utc_times(clock), copy=False).rolling(window, least, center)


def interpolated(time: np.ndarray, values: np.ndarray, clock: np.ndarray) -> np.ndarray:
    """A forecast's values at the times of `clock`, interpolated across at most six hours."""
    if not len(time):
        return np.full(len(clock), np.nan)
    before = np.append(-np.inf, time)[np.searchsorted(time, clock, "right")]
    after = np.append(time, np.inf)[np.searchsorted(time, clock)]
    return np.where(
        after - before <= WIDEST_FORECAST_STEP_S, np.interp(clock, time, values), np.nan
    )
