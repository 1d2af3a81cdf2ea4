"""The one rule for settings that change over time: a rating must be safe under all that it meets.

Each period is rated by its own settings, and from what its own hardware measured. A rating from
readings expires when its period ends. An hour cannot, so it takes the lowest of its periods.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spanwatch.settings.periods import Period
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.estimates import DISPROVED, disproves_wind
from spanwatch.thermal.ratings.columns import Columns
from spanwatch.thermal.readings import record_start
from spanwatch.thermal.readings.alignment import column, seconds
from spanwatch.thermal.readings.faults import MEASURED
from spanwatch.thermal.readings.rows import Frame

Periods = Sequence[Period[StationSettings]]

# What another conductor or anemometer measured says nothing of this one.
_OF_THE_HARDWARE = (MEASURED, DISPROVED, "wind_speed_ms", "wind_dir_deg")


class InForce(NamedTuple):
    """Settings from `start` until before `end`. Times are seconds since 1970."""

    site: StationSettings
    start: float
    end: float
    put_up: float  # when their hardware went up

    def known(self, frame: Frame) -> Frame:
        """The readings up to its end, `as_known` to its hardware."""
        return as_known(frame[: seconds(frame["time"]).searchsorted(self.end)], self.put_up)


def as_known(frame: Frame, put_up: float) -> Frame:
    """Without what earlier hardware measured. Its rows stay for the air, the sun and the load."""
    earlier = seconds(frame["time"]) < put_up
    if not earlier.any():
        return frame
    theirs = (name for name in _OF_THE_HARDWARE if name in frame)
    return frame.assign(**{name: np.where(earlier, np.nan, column(frame, name)) for name in theirs})


def with_disproof(frame: Frame, periods: Periods) -> Frame:
    """With the column `DISPROVED`, for the strongest wind that any period assumes."""
    winds = [site.assumed_wind_ms for _, site in periods if site.assumed_wind_ms is not None]
    if not winds:
        return frame
    time, disproved = seconds(frame["time"]), column(frame, DISPROVED) > 0
    measured = time[np.isfinite(column(frame, MEASURED))]
    for period in in_force_during(periods, measured, measured):
        if period.site.conductor is not None:
            rows = np.flatnonzero(disproves_wind(period.known(frame), period.site, max(winds)))
            disproved[rows[time[rows] >= period.start]] = True
    return frame.assign(**{DISPROVED: disproved.astype(float)})


def is_disproved(frame: Frame) -> bool:
    """Whether any row of `with_disproof` disproves the assumed wind."""
    return bool((column(frame, DISPROVED) > 0).any())


def in_force_during(periods: Periods, starts: np.ndarray, ends: np.ndarray) -> Iterator[InForce]:
    """The periods that meet any of these ranges of time, which may be single moments."""
    period_ends = [*(period.start for period in periods[1:]), math.inf]
    for (start, site), end in zip(periods, period_ends, strict=True):
        if meets(start, end, starts, ends).any():
            yield InForce(site, start, end, record_start(periods, start))


def meets(start: float, end: float, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Which of the ranges from `starts` until before `ends` have a moment in a period."""
    return (starts < end) & ((starts >= start) | (ends > start))


def lowest_hours(rated: Sequence[tuple[InForce, Columns | None]]) -> Columns | None:
    """From every hour as each period rates it, the lowest of the periods that each hour meets.

    An hour that meets a period with no ratings has none.
    """
    every = [columns for _, columns in rated if columns]
    if len(rated) == 1 or not every:
        return every[0] if every else None
    hours = every[0]["time"], every[0]["valid_until"]
    met = np.array([meets(period.start, period.end, *hours) for period, _ in rated])
    has_ratings = np.array([columns is not None for _, columns in rated])
    kept = np.flatnonzero(~met[~has_ratings].any(axis=0))
    by_period = {name: np.array([columns[name] for columns in every]) for name in every[0]}

    def lowest_in(name: str) -> np.ndarray:
        return np.where(met[has_ratings], by_period[name], np.inf).argmin(axis=0)[kept]

    # Each current is the lowest of its own. The other columns describe the continuous rating.
    return {
        name: values[
            lowest_in(name if name.startswith(("emergency", "fallback")) else "rating_a"), kept
        ]
        for name, values in by_period.items()
    }
