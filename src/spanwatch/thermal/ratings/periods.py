"""The one rule for settings that change over time: a rating must be safe under all that it meets.

Each period is rated by its own settings, and from what its own hardware measured. A rating from
readings expires when its period ends. An hour cannot, so it takes the lowest of its periods.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spanwatch.arrays import Columns
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.equipment import Periods as Periods
from spanwatch.thermal.estimates import DISPROVED, disproves_wind
from spanwatch.thermal.readings import record_start
from spanwatch.thermal.readings.faults import MEASURED, Rows

# What another conductor or anemometer measured says nothing of this one.
_OF_THE_HARDWARE = (MEASURED, DISPROVED, "wind_speed_ms", "wind_dir_deg")


class InForce(NamedTuple):
    """Settings from `start` until before `end`. Times are seconds since 1970."""

    site: StationSettings
    start: float
    end: float
    put_up: float  # when their hardware went up

    def known(self, rows: Rows) -> Rows:
        """The readings up to its end, `as_known` to its hardware."""
        return as_known(rows[: rows.time.searchsorted(self.end)], self.put_up)


def as_known(rows: Rows, put_up: float) -> Rows:
    """Without what earlier hardware measured. Its rows stay for the air, the sun and the load."""
    earlier = rows.time < put_up
    if not earlier.any():
        return rows
    theirs = (name for name in _OF_THE_HARDWARE if name in rows)
    return rows.assign(**{name: np.where(earlier, np.nan, rows[name]) for name in theirs})


def with_disproof(rows: Rows, periods: Periods) -> Rows:
    """With the column `DISPROVED`, for the strongest wind that any period assumes."""
    winds = [site.assumed_wind_ms for _, site in periods if site.assumed_wind_ms is not None]
    if not winds:
        return rows
    disproved, measured = rows[DISPROVED] > 0, rows.time[np.isfinite(rows[MEASURED])]
    for period in in_force_during(periods, measured, measured):
        if period.site.conductor is not None:
            found = np.flatnonzero(disproves_wind(period.known(rows), period.site, max(winds)))
            disproved[found[rows.time[found] >= period.start]] = True
    return rows.assign(**{DISPROVED: disproved.astype(float)})


def is_disproved(rows: Rows) -> bool:
    """Whether any row of `with_disproof` disproves the assumed wind."""
    return bool((rows[DISPROVED] > 0).any())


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
