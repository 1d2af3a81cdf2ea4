"""Ice that is growing now, carried forward from the terminal's own readings and nothing else."""

from dataclasses import replace

import numpy as np

from spanwatch.forecast.causal import ICED_MM, Series
from spanwatch.forecast.paths import Paths
from spanwatch.forecast.weather import HOURS, TEMP
from spanwatch.icing.cleaning.faults import FASTEST_GROWTH_MMH
from spanwatch.icing.cleaning.sampling import noise
from spanwatch.icing.frames import HOUR_US

WINDOW_HOURS = (1.0, 3.0, 6.0)
# The forecast keeps the present rate for so long, and the top of its band for longer. A weather
# forecast takes over sooner. Chosen on simulated winters: longer warns earlier, and more often of
# ice that stops short.
CARRIED_HOURS = 6
CARRIED_HOURS_WITH_WEATHER = 3.5
POSSIBLE_HOURS = 24

_SLOWEST_MM_H = 0.05  # a slower rise adds about 1 mm a day, and needs no haste
_STANDARD_ERRORS = 3.0  # the test runs at every reading, so noise must pass it very seldom
_LONGEST_STEP_HOURS = 6.0  # readings further apart say nothing of the present rate
_SHEDDING_SHARE = 0.9  # ice that falls below this share within the shortest window is not growing


def growth_mm_h(series: Series) -> float:
    """The fastest steady rise, mm/h, over the last 1, 3 or 6 hours; 0 if noise could explain each.

    The short window catches a sudden onset, and the long ones bridge a pause between showers.
    """
    step = series.step_hours
    if not (step <= _LONGEST_STEP_HOURS and series.mm[-1] > ICED_MM):
        return 0.0
    hours, mm = (series.time - series.time[-1]) / HOUR_US, series.confirmed_mm
    jitter = noise(mm[-100:])
    fastest = 0.0
    for window in WINDOW_HOURS:
        recent = hours >= -max(window, 2 * step) - step / 2
        rate = _steady_rate(hours[recent], mm[recent], jitter)
        if rate < 0 and window == WINDOW_HOURS[0] and mm[-1] < _SHEDDING_SHARE * mm[recent][0]:
            return 0.0  # it is shedding
        fastest = max(fastest, rate)
    return round(fastest, 4) if fastest >= _SLOWEST_MM_H else 0.0


def _steady_rate(hours: np.ndarray, mm: np.ndarray, jitter: float) -> float:
    """The least-squares slope, or 0 if it is within the noise, a single jump or impossible."""
    if len(mm) < 3:
        return 0.0
    centred = hours - hours.mean()
    slope = float(centred @ mm / (centred @ centred))
    if abs(slope) <= _STANDARD_ERRORS * jitter / np.sqrt(centred @ centred):
        return 0.0
    beyond = np.diff(mm) - slope * np.diff(hours)
    jumped = beyond.max() > max(0.5 * (mm[-1] - mm[0]), 5 * jitter)
    return 0.0 if (slope > 0 and jumped) or slope > FASTEST_GROWTH_MMH else slope


def carried_hours(coming: np.ndarray) -> float:
    """For how long growth is carried on, given the usable weather forecast by the hour."""
    covered = np.isfinite(coming[:CARRIED_HOURS, TEMP]).all()
    return CARRIED_HOURS_WITH_WEATHER if covered else CARRIED_HOURS


def carry_forward(paths: Paths, now: np.ndarray, rate_mm_h: np.ndarray, hours: np.ndarray) -> Paths:
    """Lift each path to the line of its present growth, whatever the model or the weather says.

    Where the line ends, after `hours`, the ice stays, and loses the same share as on the path.
    `now`, mm, `rate_mm_h` and `hours` have a value for each case.
    """

    def lifted(mm: np.ndarray, hours: np.ndarray | int) -> np.ndarray:
        ahead = HOURS[:, None]
        most = np.maximum.accumulate(np.where(ahead >= hours, mm, 0))
        kept = np.where(ahead > hours, mm / np.maximum(most, ICED_MM), 1)
        line = (now + rate_mm_h * np.minimum(ahead, hours)) * kept
        return np.where(rate_mm_h > 0, np.maximum(mm, line), mm)

    mm = lifted(paths.mm, hours)
    return replace(paths, mm=mm, high=np.maximum(mm, lifted(paths.high, POSSIBLE_HOURS)))
