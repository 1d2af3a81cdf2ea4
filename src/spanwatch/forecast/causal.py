"""A terminal's readings as they could be known at the time: nothing here looks ahead."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns, column, take
from spanwatch.exports.merge import microseconds
from spanwatch.forecast.weather import QUANTITIES, weather_of
from spanwatch.icing.cleaning import faults
from spanwatch.icing.cleaning.faults import FAST_GROWTH_MMH, FASTEST_GROWTH_MMH
from spanwatch.icing.frames import HOUR_US

ICED_MM = 1.0  # less is within the uncertainty of a sensor's zero
BRIDGE_HOURS = 6  # as for events: ice that is back within this time continues its spell
_NUMBERS = ("raw_mm", "thickness_mm", "load_n", "without_log_mm", *QUANTITIES)
_CODES = {flag: code for code, flag in enumerate(faults.FLAGS)}
_CONFIRM_WITHIN = 4 * HOUR_US  # for three readings; slower ones would delay a warning too long


def as_columns(readings: pd.DataFrame) -> Columns:
    """Rows of `icing_readings` as arrays, with codes for `flag`, and with their `weather_of`."""
    columns = {name: column(readings, name) for name in _NUMBERS}
    columns |= {"time": microseconds(readings), "weather": weather_of(readings)}
    columns |= {"flag": np.zeros(len(readings), np.int8), "flag_reason": np.full(len(readings), "")}
    if "flag" in readings:
        rows, found = pd.factorize(readings["flag"])
        codes = [_CODES.get(flag, faults.GOOD) for flag in (*found, None)]  # a blank is row -1
        columns["flag"] = np.array(codes, np.int8)[rows]
    if "flag_reason" in readings:
        columns["flag_reason"] = readings["flag_reason"].to_numpy(object, na_value="")
    return columns


def by_terminal(readings: pd.DataFrame) -> dict[str, Columns]:
    """Each terminal's rows `as_columns`, in order of time."""
    columns, groups = as_columns(readings), readings.groupby("terminal", observed=True).indices
    time = columns["time"]
    order = {name: rows[time[rows].argsort(kind="stable")] for name, rows in groups.items()}
    return {str(name): take(columns, order[name]) for name in sorted(order)}


@dataclass(frozen=True)
class Series:
    """Valid thickness readings in time order. Times are microseconds since 1970."""

    time: np.ndarray
    mm: np.ndarray
    read_mm: np.ndarray  # before `despike`
    readings: Columns  # all of them, from `by_terminal`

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
        gaps = np.diff(self.time[-200:])
        return float(np.median(gaps)) / HOUR_US if len(gaps) else np.nan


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
    usual = np.sort(mm[rows[:, None] + np.arange(7)], axis=1)[:, 3]
    latest, limit = clean[rows + 6], limit[rows]
    vanished = (latest == 0) & (usual > limit) & (span[rows] <= HOUR_US)
    clean[rows + 6] = np.where((latest - usual > limit) | vanished, usual, latest)

    rises, steps = np.diff(mm), np.maximum(np.diff(time), 1) / HOUR_US
    rates = np.where((rises > 0) & (rises < 1 + FASTEST_GROWTH_MMH * steps), rises / steps, np.nan)
    growing = (rates[1:] < 3 * rates[:-1]) & (rates[:-1] < 3 * rates[1:])
    clean[2:][growing] = mm[2:][growing]
    return clean


@dataclass(frozen=True)
class Episodes:
    """For each reading, the course of its spell of ice so far. Indices are -1 outside a spell."""

    start: np.ndarray
    peak: np.ndarray
    deepest_dip: np.ndarray  # the greatest fall from an earlier peak, as a share of that peak


def episodes(series: Series) -> Episodes:
    """Follow spells of ice, bridging up to 6 ice-free hours so that ice may melt and regrow."""
    time, mm = series.time, series.mm
    index = np.arange(len(mm))
    iced = mm > ICED_MM
    last_iced = np.maximum.accumulate(np.where(iced, index, -1))
    inside = (last_iced >= 0) & (time - time[last_iced] <= BRIDGE_HOURS * HOUR_US)
    begins = inside & ~np.r_[False, inside[:-1]]
    spell = np.cumsum(begins)

    def running_top(values: np.ndarray) -> np.ndarray:
        # Complex numbers order by their real part first, so each spell starts afresh.
        return np.maximum.accumulate(spell + 1j * values).imag

    top = running_top(mm)
    peak = np.maximum.accumulate(np.where(mm >= top, index, -1))
    start = np.maximum.accumulate(np.where(begins, index, -1))
    dip = running_top(1 - mm / np.maximum(top, ICED_MM))
    return Episodes(np.where(inside, start, -1), np.where(inside, peak, -1), dip * inside)
