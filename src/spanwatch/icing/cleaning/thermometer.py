"""The air temperatures that a dead-end string's thickness can use, from past readings alone."""

import numpy as np

from spanwatch.icing.cleaning.sampling import standstill

COLDEST_C, HOTTEST_C = -65.0, 60.0  # beyond the air at any line
HOLD_HOURS = 3.0  # the air changes by only a few degrees in this time
# Real air is never level for longer, though a thermometer that reads whole degrees may be.
STUCK_HOURS, COARSE_STUCK_HOURS = 3.0, 24.0
# No front changes the air by more in one step than this and so much for each hour.
JUMP_C, JUMP_C_PER_HOUR = 6.0, 4.0
# By then a lasting offset does no harm, since the tare has taken it up.
LONGEST_JUMP_HOURS = 14 * 24.0


def trusted_air(hours: np.ndarray, air_c: np.ndarray) -> np.ndarray:
    """The air's temperature, °C; NaN where it is missing, stuck, or has jumped and not returned."""
    air = np.where((air_c > COLDEST_C) & (air_c < HOTTEST_C), air_c, np.nan)
    held, coarse = standstill(hours, air)
    stuck = held >= np.where(coarse, COARSE_STUCK_HOURS, STUCK_HOURS)
    air[stuck] = np.nan
    stuck_at = np.append(hours[stuck], np.inf)
    live = np.flatnonzero(np.isfinite(air))
    jumped = np.zeros(len(air), bool)
    changes = np.diff(air[live])
    jumps = np.flatnonzero(np.abs(changes) > JUMP_C + JUMP_C_PER_HOUR * np.diff(hours[live]))
    offset, until = 0.0, -np.inf
    for change, row in zip(changes[jumps], live[jumps + 1], strict=True):
        if hours[row] > until:
            # One that jumps to a fixed value is sound again when it moves again.
            sticks = stuck_at[np.searchsorted(stuck_at, hours[row])]
            offset, until = 0.0, min(hours[row] + LONGEST_JUMP_HOURS, sticks)
        offset += change
        back = abs(offset) < max(JUMP_C, abs(change) / 2)
        jumped[row : np.searchsorted(hours, until, "right")] = not back
        until = -np.inf if back else until
    air[jumped] = np.nan
    # A brief lapse takes the last value, counted from when that was first read.
    read = np.isfinite(air) & (held < STUCK_HOURS)
    latest = np.maximum.accumulate(np.where(read, np.arange(len(air)), 0))
    recent = hours - (hours - held)[latest] < HOLD_HOURS
    return np.where(np.isnan(air) & recent, air[latest], air)
