"""What the anemometer and the vane did in the twin's record, to tell when they have failed since.

One sensor cannot tell a storm from a wrong scale. So wind beyond the record is scaled down to it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from spanwatch.clocks.zones import DAY_S, HOUR_S
from spanwatch.thermal.readings.alignment import MINUTE, trailing
from spanwatch.thermal.readings.faults import STUCK_READINGS, Rows, run_starts

MOVING_MS = 1.5  # In lighter wind, cups and vanes do rest.
# Short windows find a failure soon, and long ones serve logs with a slow step.
STEADY_WINDOWS_S = (20 * MINUTE, HOUR_S, 3 * HOUR_S, 12 * HOUR_S)
STEADY_SHARE = 0.5  # Of the least variation in the record.
MEAN_WINDOWS_S = (HOUR_S, DAY_S, 7 * DAY_S)
STRONGER = (1.25, 1.25, 1.2)  # How far a mean may pass the record's highest and count in full.
EXCESS_LASTS_S = 3 * DAY_S  # A wrong scale shows only in windy spells, and outlasts them.
STEP_RATIO = 3.0  # Of ten minutes' mean to the half hour before: squalls hardly ever reach it.
# The record's longest repeat and least variation, apart from a fault or two that it holds itself.
REPEAT_QUANTILE, VARIATION_QUANTILE = 0.999, 0.01


@dataclass(frozen=True)
class WindHabits:
    longest_repeats_s: list[float]
    least_variation: list[float]
    highest_means_ms: list[float]
    largest_step: float

    @classmethod
    def calibrate(cls, sound: Rows) -> Self:
        """From the record's readings, with flagged values blank."""

        def quantiles(series: np.ndarray, share: float) -> list[float]:
            return pd.DataFrame(series.T).quantile(share).fillna(0).tolist()

        return cls(
            longest_repeats_s=quantiles(_repeats(sound), REPEAT_QUANTILE),
            least_variation=quantiles(_variation(sound), VARIATION_QUANTILE),
            highest_means_ms=quantiles(_means(sound), 1),
            largest_step=float(np.fmax.reduce(_steps(sound)[0], initial=1)),
        )

    def frozen(self, sound: Rows, first: int = 0) -> np.ndarray:
        """From position `first`, the rows whose speed or direction is steadier than ever before."""
        time = sound.time
        repeated = np.greater(_repeats(sound).T[first:], self.longest_repeats_s)
        variation = _variation(sound[time.searchsorted(time[first] - STEADY_WINDOWS_S[-1]) :])
        steady = np.less(variation.T[-len(repeated) :] / STEADY_SHARE, self.least_variation)
        return repeated.any(axis=1) | steady.any(axis=1)

    def excess(self, sound: Rows) -> np.ndarray:
        """By what factor the wind has lately passed the record's; 1 where it has not."""
        allowed = np.multiply(self.highest_means_ms, STRONGER)
        ratio = np.fmax.reduce(_means(sound).T / np.where(allowed > 0, allowed, np.inf), axis=1)
        return np.fmax(trailing(sound.time, ratio, EXCESS_LASTS_S).max().to_numpy(), 1)

    def stepped(self, sound: Rows) -> np.ndarray:
        """Rows after the wind stepped up as a change of unit would, until it is back again."""
        time, (ratio, before, half_hours) = sound.time, _steps(sound)
        steps = ratio > max(STEP_RATIO, STRONGER[0] * self.largest_step)
        away, end = np.zeros(len(time), bool), 0
        for start in np.flatnonzero(steps):
            if start >= end:
                # By the end of a week, the weekly mean has taken over.
                last = np.searchsorted(time, time[start] + MEAN_WINDOWS_S[-1])
                back = (half_hours[start:last] <= before[start]) & ~steps[start:last]
                end = int(start + np.append(back, True).argmax())
                away[start:end] = True
        return away


def _steps(sound: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The last ten minutes' mean over that of the half hour before, that mean, and the latest."""
    time, speed = sound.time, sound["wind_speed_ms"]
    recent, half_hours = (trailing(time, speed, m * MINUTE).mean().to_numpy() for m in (10, 30))
    earlier = np.maximum(np.searchsorted(time, time - 10 * MINUTE, "right") - 1, 0)
    before = np.maximum(half_hours[earlier], MOVING_MS)
    joined = time - time[earlier] <= 20 * MINUTE
    return np.where(joined, recent / before, np.nan), before, half_hours


def _repeats(sound: Rows) -> np.ndarray:
    """For how long speed and direction have not changed."""
    time, speed = sound.time, sound["wind_speed_ms"]
    ages = [time - time[run_starts(x)] for x in (speed, sound["wind_dir_deg"])]
    return np.where(speed > MOVING_MS, ages, 0)


def _variation(sound: Rows) -> np.ndarray:
    """For each window, the speed's spread over its mean, and the direction's spread in radians."""
    time, speed = sound.time, sound["wind_speed_ms"]
    bearing = np.radians(sound["wind_dir_deg"])
    series, spreads = np.column_stack([speed, np.sin(bearing), np.cos(bearing)]), []
    for window in STEADY_WINDOWS_S:
        mean = _mean(time, speed, window, STUCK_READINGS)
        spread, east, north = trailing(time, series, window, STUCK_READINGS).std().to_numpy().T
        both = spread / np.fmax(mean, MOVING_MS), np.hypot(east, north)
        spreads.append(np.where(mean > MOVING_MS, both, np.nan))
    return np.concatenate(spreads)


def _means(sound: Rows) -> np.ndarray:
    time, speed = sound.time, sound["wind_speed_ms"]
    return np.array([_mean(time, speed, window) for window in MEAN_WINDOWS_S])


def _mean(time: np.ndarray, speed: np.ndarray, window_s: float, least: int = 1) -> np.ndarray:
    """The mean of each row's window; NaN unless its readings reach over at least half of it."""
    read = np.append(time[~np.isnan(speed)], np.inf)
    first = read[read.searchsorted(time - window_s, "right")]
    mean = trailing(time, speed, window_s, least).mean().to_numpy()
    return np.where(time - first >= window_s / 2, mean, np.nan)
