"""A terminal's readings as they could be known at the time: nothing here looks ahead."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spanwatch.forecast.kinds import WEATHER_COLUMNS, stated_shares
from spanwatch.icing.cleaning.faults import FAST_GROWTH_MMH, FASTEST_GROWTH_MMH

HOUR = 3_600_000_000  # times are microseconds since 1970, UTC
ICED_MM = 1.0  # less is within the uncertainty of a sensor's zero
BRIDGE_HOURS = 6  # as for events: ice that is back within this time continues its spell
QUANTITIES = ("air_temp_c", "humidity_pct", "wind_speed_ms", "precipitation_mmh")
TEMP, HUMIDITY, WIND, RAIN = range(4)

# The range that weather can have, for each of QUANTITIES.
_LIMITS = np.array([(-70.0, 60.0), (0.0, 105.0), (0.0, 75.0), (0.0, 300.0)])

_CONFIRM_WITHIN = 4 * HOUR  # for three readings; slower ones would delay a warning too long
_HOLD_WEATHER_HOURS = 5  # so that weather logged every 6 hours leaves no gap


@dataclass(frozen=True)
class Series:
    """Valid thickness readings in time order, and the weather logged with or between them."""

    time: np.ndarray
    mm: np.ndarray
    read_mm: np.ndarray  # before `despike`
    weather_time: np.ndarray
    weather: np.ndarray

    @classmethod
    def of(cls, readings: pd.DataFrame, unless: tuple[str, ...] = ("out_of_range",)) -> "Series":
        """Take one terminal's `icing_readings`, leaving out the columns cleaned with hindsight.

        Readings with a flag in `unless` are left out, and so is a backlog, whose times would give
        a false rate. Most other flags depend on later readings.
        """
        time = microseconds(readings["time"])
        order = np.argsort(time, kind="stable")
        time, raw = time[order], numbers(readings, "raw_mm")[order]
        valid = np.isfinite(raw) & ~flagged(readings, "backlog", *unless)[order]
        read = np.maximum(raw[valid], 0.0)
        return cls(time[valid], despike(time[valid], read), read, time, weather_of(readings)[order])

    @property
    def confirmed_mm(self) -> np.ndarray:
        """`mm` as seen from the last reading: with each held rise that the next one bore out."""
        return np.maximum(self.mm, np.minimum(self.read_mm, np.append(self.mm[1:], 0)))

    @property
    def step_hours(self) -> float:
        """The usual time between the latest readings; NaN for a single reading."""
        gaps = np.diff(self.time[-200:])
        return float(np.median(gaps)) / HOUR if len(gaps) else np.nan


def microseconds(times: pd.Series) -> np.ndarray:
    """Times as microseconds since 1970."""
    return times.to_numpy(dtype="datetime64[us]").view(np.int64)


def timestamps(times: np.ndarray | list[int | None]) -> pd.DatetimeIndex:
    """Microseconds since 1970 as times in UTC; None becomes NaT."""
    return pd.DatetimeIndex(np.array(times, dtype="datetime64[us]"), tz="UTC")


def numbers(frame: pd.DataFrame, column: str) -> np.ndarray:
    """A column as floats; all NaN where the frame lacks it."""
    if column not in frame:
        return np.full(len(frame), np.nan)
    return frame[column].to_numpy(dtype=float, na_value=np.nan)


def flagged(readings: pd.DataFrame, *flags: str) -> np.ndarray:
    """Whether each reading has one of these flags."""
    if "flag" not in readings:
        return np.zeros(len(readings), dtype=bool)
    return readings["flag"].isin(flags).to_numpy(dtype=bool)


def weather_of(frame: pd.DataFrame) -> np.ndarray:
    """QUANTITIES as columns, NaN where a value cannot be weather, and then those of `kinds`."""
    values = np.column_stack([numbers(frame, name) for name in QUANTITIES])
    possible = (values >= _LIMITS[:, 0]) & (values <= _LIMITS[:, 1])
    return np.hstack([np.where(possible, values, np.nan), stated_shares(frame)])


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
    limit = 2 + FAST_GROWTH_MMH * span / HOUR
    rows = np.flatnonzero(np.abs(mm[6:] - mm[3:-3]) > limit)
    usual = np.sort(mm[rows[:, None] + np.arange(7)], axis=1)[:, 3]
    latest, limit = clean[rows + 6], limit[rows]
    vanished = (latest == 0) & (usual > limit) & (span[rows] <= HOUR)
    clean[rows + 6] = np.where((latest - usual > limit) | vanished, usual, latest)

    rises, steps = np.diff(mm), np.maximum(np.diff(time), 1) / HOUR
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
    inside = (last_iced >= 0) & (time - time[last_iced] <= BRIDGE_HOURS * HOUR)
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


def hourly_weather(series: Series, first_end: int, hours: int) -> np.ndarray:
    """Mean weather in each of `hours` hours, the first of which ends at `first_end`."""
    begin, end = np.searchsorted(
        series.weather_time, [first_end - HOUR, first_end + (hours - 1) * HOUR], side="right"
    )
    slot = -((first_end - series.weather_time[begin:end]) // HOUR)
    grid = np.full((hours, WEATHER_COLUMNS), np.nan)
    index = np.arange(hours)
    for column, values in enumerate(series.weather[begin:end].T):
        known = np.isfinite(values)
        if not known.any():
            continue
        count = np.bincount(slot[known], minlength=hours)
        mean = np.bincount(slot[known], values[known], hours) / np.maximum(count, 1)
        latest = np.maximum.accumulate(np.where(count > 0, index, -1))
        fresh = (latest >= 0) & (index - latest <= _HOLD_WEATHER_HOURS)
        grid[fresh, column] = mean[latest[fresh]]
    return grid
