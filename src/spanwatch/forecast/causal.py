"""A terminal's readings as they could be known at the time: nothing here looks ahead."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numba import njit

from spanwatch.arrays import Columns, column
from spanwatch.exports.merge import microseconds
from spanwatch.forecast.weather import QUANTITIES, weather_of
from spanwatch.icing.cleaning import faults
from spanwatch.icing.cleaning.faults import FAST_GROWTH_MMH, FASTEST_GROWTH_MMH
from spanwatch.icing.cleaning.sampling import step_hours
from spanwatch.icing.frames import HOUR_US

ICED_MM = 1.0  # less is within the uncertainty of a sensor's zero
BRIDGE_HOURS = 6  # as for events: ice that is back within this time continues its spell
_NUMBERS = ("raw_mm", "thickness_mm", "load_n", "without_log_mm", *QUANTITIES)
_CODES = {flag: code for code, flag in enumerate(faults.FLAGS)}
_CONFIRM_WITHIN = 4 * HOUR_US  # for three readings; slower ones would delay a warning too long


def as_columns(readings: pd.DataFrame) -> Columns:
    """Rows of `icing_readings` as arrays, with codes for `flag`, and with their `weather_of`."""
    texts = readings.reindex(columns=["flag", "flag_reason"])
    rows, found = pd.factorize(texts["flag"])
    codes = [_CODES.get(flag, faults.GOOD) for flag in (*found, None)]  # a blank is row -1
    return {name: column(readings, name) for name in _NUMBERS} | {
        "time": microseconds(readings),
        "weather": weather_of(readings),
        "flag": np.array(codes, np.int8)[rows],
        "flag_reason": texts["flag_reason"].to_numpy(object, na_value=""),
    }


@dataclass(frozen=True)
class Series:
    """Valid thickness readings in time order. Times are microseconds since 1970."""

    time: np.ndarray
    mm: np.ndarray
    read_mm: np.ndarray  # before `despike`
    readings: Columns  # all of them, from `as_columns`, in order of time

    @classmethod
    def of(cls, readings: Columns, unless: tuple[int, ...] = (faults.OUT_OF_RANGE,)) -> "Series":
        """Take the thickness as it was read, and not as it was cleaned with hindsight.

        Readings with a flag in `unless` are left out, and so is a backlog, whose times would give
        a false rate. Most other flags depend on later readings.
        """
        raw = readings["raw_mm"]
        valid = np.isfinite(raw) & ~np.isin(readings["flag"], (faults.BACKLOG, *unless))
        time, read = readings["time"][valid], np.maximum(raw[valid], 0.0)
        return cls(time, despike(time, read), read, readings)

    @cached_property
    def confirmed_mm(self) -> np.ndarray:
        """`mm` as seen from the last reading: with each held rise that the next one bore out."""
        return np.maximum(self.mm, np.minimum(self.read_mm, np.append(self.mm[1:], 0)))

    @cached_property
    def step_hours(self) -> float:
        """The usual time between the latest readings; NaN for a single reading."""
        return step_hours(self.time[-200:]) / HOUR_US


def despike(time: np.ndarray, mm: np.ndarray) -> np.ndarray:
    """The thicknesses, mm, with each jump held back until the next reading confirms it.

    A spike or false zero and a real shedding look alike until then. Readings hours apart are taken
    as they come: the wait would cost more than the spikes do. Nor is fast growth held back: two
    like rises in a row confirm each other.
    """
    clean = mm.copy()
    first, second, latest = mm[:-2], mm[1:-1], mm[2:]
    middle = np.clip(latest, np.minimum(first, second), np.maximum(first, second))
    jumped = np.abs(latest - middle) > 0.5 + 0.1 * middle
    held = jumped & (time[2:] - time[:-2] <= _CONFIRM_WITHIN)
    clean[2:][held] = middle[held]

    # A rise that no ice can make, or a fall as fast to nothing, must last for four readings.
    span = time[6:] - time[3:-3]
    limit = 2 + FAST_GROWTH_MMH * span / HOUR_US
    rows = np.flatnonzero(np.abs(mm[6:] - mm[3:-3]) > limit)
    usual = np.median(mm[rows[:, None] + np.arange(7)], axis=1)
    latest, limit = clean[rows + 6], limit[rows]
    vanished = (latest == 0) & (usual > limit) & (span[rows] <= HOUR_US)
    clean[rows + 6] = np.where((latest - usual > limit) | vanished, usual, latest)

    rises, steps = np.diff(mm), np.maximum(np.diff(time), 1) / HOUR_US
    rates = np.where((rises > 0) & (rises < 1 + FASTEST_GROWTH_MMH * steps), rises / steps, np.nan)
    growing = (rates[1:] < 3 * rates[:-1]) & (rates[:-1] < 3 * rates[1:])
    clean[2:][growing] = mm[2:][growing]
    return clean


@njit(cache=True, nogil=True)
def episodes(time: np.ndarray, mm: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Follow spells of ice, bridging up to 6 ice-free hours so that ice may melt and regrow.

    For each reading, gives the rows of its spell's start and of its peak so far, or -1 outside a
    spell; and the greatest fall from an earlier peak, as a share of that peak.
    """
    start, peak, dip = np.full(len(mm), -1), np.full(len(mm), -1), np.zeros(len(mm))
    last_iced = -1
    for row in range(len(mm)):
        last_iced = row if mm[row] > ICED_MM else last_iced
        if last_iced < 0 or time[row] - time[last_iced] > BRIDGE_HOURS * HOUR_US:
            continue
        if row == 0 or start[row - 1] < 0:
            start[row] = peak[row] = row
        else:
            start[row] = start[row - 1]
            peak[row] = row if mm[row] >= mm[peak[row - 1]] else peak[row - 1]
            dip[row] = max(dip[row - 1], 1 - mm[row] / mm[peak[row]])
    return start, peak, dip
