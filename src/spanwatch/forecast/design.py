"""When ice reaches its design thickness, and whether a forecast of that deserves a warning.

Times are microseconds since 1970, and thicknesses are in mm.
"""

import numpy as np

from spanwatch.icing.frames import HOUR_US

# A weather forecast errs more the further it looks, and its error is in the growth. So beyond these
# hours, it must bring more growth than the design thickness needs: a share more for each further
# hour, up to a limit. Chosen on simulated winters.
SURE_HOURS = 6
MARGIN_PER_HOUR = 0.06
MOST_MARGIN = 1.5
# The readings alone cannot tell how long a storm will go on, so they warn no further ahead.
UNTOLD_HOURS = 12
# Ice that dips by less than a tenth, as noise does, has still been at design thickness since then.
STILL_REACHED_SHARE = 0.9

_MINUTE = HOUR_US // 60


def crossing(times: np.ndarray, mm: np.ndarray, design_mm: float) -> int | None:
    """When a path first reaches the design thickness, to the minute; None if it does not."""
    if not (mm >= design_mm).any():
        return None
    after = int((mm >= design_mm).argmax())
    pair = slice(max(after - 1, 0), after + 1)
    return int(np.ceil(np.interp(design_mm, mm[pair], times[pair]) / _MINUTE)) * _MINUTE


def reached(times: np.ndarray, mm: np.ndarray, design_mm: float) -> int | None:
    """When the ice at the last of these times reached the design thickness; None if it has not."""
    if mm[-1] < design_mm:
        return None
    since = np.flatnonzero(mm < STILL_REACHED_SHARE * design_mm).max(initial=0)
    return crossing(times[since:], mm[since:], design_mm)


def is_likely(hours: np.ndarray, mm: np.ndarray, design_mm: float, weather_hours: int) -> bool:
    """Whether a path passes the design thickness by the margin for its weather forecast.

    hours, mm: the path, as hours ahead and thicknesses, from the present on.
    weather_hours: how many of the hours ahead have a weather forecast.
    """
    margin = np.clip(
        MARGIN_PER_HOUR * (np.minimum(hours, weather_hours) - SURE_HOURS), 0, MOST_MARGIN
    )
    foreseen = hours <= weather_hours + UNTOLD_HOURS
    needed = design_mm + margin * max(design_mm - mm[0], 0)
    return bool((mm >= needed)[foreseen].any())
