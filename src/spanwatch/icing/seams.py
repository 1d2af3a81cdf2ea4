"""Where a long record can be divided, so that new readings need only its last stretch.

A stretch is cleaned in a window that reaches beyond it on both sides. The lead-in starts on a
bare line and hands on the zero and the tare, even across a summer with no readings. Both reaches
count days with readings. Times are seconds since 1970.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spanwatch.clocks.zones import DAY_S
from spanwatch.icing.findings import DAY_US, Window
from spanwatch.seasons import next_season_start

LEAD_IN_DAYS = 30  # the zero is taken from the 20 quiet days on either side
LEAD_OUT_DAYS = 14  # the longest run of false zeros, or dip in a load, that hindsight mends
# A sensor's noise and habits are learned poorly from fewer, and so few cost little to redo.
FEWEST_ROWS = 10_000


class Seam(NamedTuple):
    time: float  # the midnight at which one stretch ends and the next starts
    lead_in: float  # the first reading of the next one's window


def window_ends(
    days: Sequence[float], after: float, timezone: str, month: int
) -> Iterator[tuple[float, float]]:
    """Each season's start that is worth a try, and the end of the window in which to try it.

    `days` are the sorted starts of the days with readings. The tries are about 1, 2, 4, 8 seasons
    on, so that a record that cannot be divided costs little more than one pass.
    """
    first = boundary = next_season_start(after, timezone, month)
    while (beyond := bisect_left(days, boundary) + LEAD_OUT_DAYS) < len(days):
        until = days[beyond - 1] + DAY_S
        yield boundary, until
        boundary = next_season_start(until + boundary - first, timezone, month)


def find_seam(window: Window, start: float, boundary: float) -> Seam | None:
    """The last midnight up to `boundary` with no event within a day of it, if that can be a seam.

    `start` is that of the stretch which it would end.
    """
    usable = window.times[window.good]
    near_ice = {
        day
        for event in window.events
        for day in range(usable[event.first] // DAY_US - 1, usable[event.last] // DAY_US + 2)
    }
    seam = int(boundary // DAY_S)
    while seam in near_ice:
        seam -= 1
    own = window.rows(start, seam * DAY_S)
    days, firsts = np.unique(usable[usable < seam * DAY_US] // DAY_US, return_index=True)
    bare = firsts[: 1 - LEAD_IN_DAYS][~np.isin(days[: 1 - LEAD_IN_DAYS], list(near_ice))]
    if own.stop - own.start < FEWEST_ROWS or not len(bare):
        return None
    return Seam(float(seam * DAY_S), float(usable[bare[-1]] // 10**6))
