"""What a model is told at a time of issue. Training, backtest and live forecasts share this."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanwatch.forecast.causal import ICED_MM, Series, episodes
from spanwatch.forecast.weather import HORIZON, HOURS, TEMP, hourly_weather
from spanwatch.icing.frames import HOUR_US

KNOTS = np.array([1, 3, 6, 12, 24, 48])  # hours ahead at which models are fitted
PAST = 24  # hours of weather kept before the time of issue
LAGS = np.array([1, 2, 3, 6, 12, 24, 48])
SEGMENTS = ("growing", "saturated", "shedding")
GROWING, SATURATED, SHEDDING = range(3)
NO_SEGMENT = -1


@dataclass(frozen=True)
class Cases:
    """One row per forecast, except `weather`: hourly rows, into which `at` points.

    Times are microseconds since 1970, and thicknesses are in mm. `dip` is the spell's greatest fall
    so far, as a share of the peak before it.
    """

    issued: np.ndarray
    now: np.ndarray
    change: np.ndarray  # mm gained over each of LAGS
    start: np.ndarray  # of the present spell of ice; the time of issue where there is none
    peak_time: np.ndarray
    peak: np.ndarray
    dip: np.ndarray
    at: np.ndarray  # the row of `weather` for the hour that ends at the time of issue
    weather: np.ndarray

    def __len__(self) -> int:
        return len(self.now)

    def take(self, rows: np.ndarray) -> "Cases":
        """These cases, without the rows of weather that none of them uses."""
        used = np.zeros(len(self.weather), dtype=bool)
        used[self.at[rows, None] + np.arange(1 - PAST, HORIZON + 1)] = True
        taken = {name: values[rows] for name, values in vars(self).items() if name != "weather"}
        taken["at"] = np.cumsum(used)[taken["at"]] - 1
        return Cases(**taken, weather=self.weather[used])

    @classmethod
    def join(cls, parts: Sequence["Cases"]) -> "Cases":
        joined = {name: np.concatenate([vars(p)[name] for p in parts]) for name in vars(parts[0])}
        offsets = np.cumsum([0] + [len(part.weather) for part in parts[:-1]])
        joined["at"] += np.repeat(offsets, [len(part) for part in parts])
        return cls(**joined)

    def gained(self, hours: int) -> np.ndarray:
        """The ice gained, mm, over the last `hours`, which is one of LAGS."""
        return self.change[:, LAGS.tolist().index(hours)]

    def hours(self, with_weather: bool) -> np.ndarray:
        """Rows of `weather` for each hour ahead and case. With no forecast, yesterday repeats."""
        return self.at + (HOURS if with_weather else (HOURS - 1) % PAST + 1 - PAST)[:, None]

    def has_weather(self) -> np.ndarray:
        """Whether the air temperature is known for nine in ten of the hours ahead."""
        known = np.cumsum(np.isfinite(self.weather[:, TEMP]))
        return known[self.at + HORIZON] - known[self.at] >= 0.9 * HORIZON

    def segment(self) -> np.ndarray:
        """Growing or shedding where the last hours' change is large for the event's size."""
        least = 0.1 + 0.01 * self.peak
        short, long = self.gained(2), self.gained(6)
        trend = np.where(np.abs(short) > 2 * least, short, long)
        moving = np.select([trend > least, trend < -least], [GROWING, SHEDDING], SATURATED)
        return np.where(self.now > ICED_MM, moving, NO_SEGMENT)


def cases_at(series: Series, issued: np.ndarray) -> Cases:
    """Describe a series at rising times whole hours apart, each within an hour of a reading."""
    time, mm = series.time, series.mm
    last = np.searchsorted(time, issued, side="right") - 1
    now = mm[last]
    earlier = np.interp(issued[:, None] - LAGS * HOUR_US, time, mm)
    start, peak, dip = (each[last] for each in episodes(time, mm))
    inside = start >= 0
    at = (issued - issued[0]) // HOUR_US + PAST - 1
    return Cases(
        issued=issued,
        now=now,
        change=now[:, None] - earlier,
        start=np.where(inside, time[start], issued),
        peak_time=np.where(inside, time[peak], issued),
        peak=np.where(inside, mm[peak], now),
        dip=dip,
        at=at,
        weather=hourly_weather(
            series.readings, issued[0] - (PAST - 1) * HOUR_US, at[-1] + HORIZON + 1
        ),
    )


def between_knots(values: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """Interpolate rows given at KNOTS to other hours, passing over rows that are NaN."""
    known = np.isfinite(values).all(axis=1)
    if not known.any():
        return np.zeros((len(ahead), values.shape[1]))
    return np.column_stack([np.interp(ahead, KNOTS[known], column) for column in values[known].T])
