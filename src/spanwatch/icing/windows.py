"""Where a terminal's checkpoints may lie, so that new readings need only the last season cleaned.

Cleaning uses hindsight. So the rows between two checkpoints are cleaned in a window that reaches
beyond both. The lead-in starts on a bare line and hands on the zero and the tare, even across a
summer with no readings. Both reaches count days with readings. A terminal that is never free of
ice for two days cannot be divided, and is cleaned whole. Times are seconds since 1970.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spanwatch.arrays import Columns, take
from spanwatch.clocks.zones import DAY_S
from spanwatch.errors import Refused
from spanwatch.icing.findings import Window, clean_window
from spanwatch.icing.frames import DAY_US
from spanwatch.icing.review import recut
from spanwatch.seasons import next_season_start
from spanwatch.settings.icing import Terminal

LEAD_IN_DAYS = 30  # the zero is taken from the 20 quiet days on either side
LEAD_OUT_DAYS = 14  # the longest run of false zeros, or dip in a load, that hindsight mends
# A sensor's noise and habits are learned poorly from fewer, and so few cost little to redo.
FEWEST_ROWS = 10_000


class Boundary(NamedTuple):
    """A checkpoint's time, and how far the windows on its two sides reach across it."""

    time: float = -math.inf
    lead_in: float = -math.inf  # the first reading of the later window
    lead_out: float = -math.inf  # the end of the earlier one


def next_window(
    terminal: Terminal, start: Boundary, days: Sequence[float], raw: Columns
) -> tuple[Window, Boundary]:
    """Clean the shortest window that holds another checkpoint, or else the rest of the record.

    `days` are the sorted starts of the days on which there are `raw` readings.
    """
    raw = take(raw, slice(raw["time"].searchsorted(start.lead_in * 1e6), None))
    for season_start, until in _tries(terminal, days, max(start.lead_out, days[0])):
        if (count := raw["time"].searchsorted(until * 1e6)) < FEWEST_ROWS:
            continue
        try:
            window = clean_window(terminal, take(raw, slice(count)), start.time)
        except Refused:  # only the newest readings can get a terminal refused
            continue
        if end := _bare_midnight(window, start.time, season_start, until):
            return recut(terminal, window, start.time, end.time), end
    window = clean_window(terminal, raw, start.time)
    return recut(terminal, window, start.time, math.inf), Boundary(math.inf, math.inf, math.inf)


def _tries(
    terminal: Terminal, days: Sequence[float], after: float
) -> Iterator[tuple[float, float]]:
    """Each season's start that is worth a try, and the end of the window in which to try it.

    The tries are about 1, 2, 4, 8 seasons on, so that a record that cannot be divided costs little
    more than one pass.
    """
    calendar = terminal.timezone, terminal.season_start_month
    first = boundary = next_season_start(after, *calendar)
    while (beyond := bisect_left(days, boundary) + LEAD_OUT_DAYS) < len(days):
        until = days[beyond - 1] + DAY_S
        yield boundary, until
        boundary = next_season_start(until + boundary - first, *calendar)


def _bare_midnight(window: Window, start: float, latest: float, until: float) -> Boundary | None:
    """The last midnight up to `latest` with no event within a day of it, if it can be a checkpoint.

    `start` is the checkpoint before, and `until` the window's end.
    """
    usable = window.times[window.good]
    spans = [(usable[event.first] / 1e6, usable[event.last] / 1e6) for event in window.events]
    near_ice = {
        day
        for first, last in spans
        for day in range(int(first // DAY_S) - 1, int(last // DAY_S) + 2)
    }
    day = int(latest // DAY_S)
    while day in near_ice:
        day -= 1
    own = window.rows(start, day * DAY_S)
    days, firsts = np.unique(usable[usable < day * DAY_US] // DAY_US, return_index=True)
    bare = firsts[: 1 - LEAD_IN_DAYS][~np.isin(days[: 1 - LEAD_IN_DAYS], list(near_ice))]
    if own.stop - own.start < FEWEST_ROWS or not len(bare):
        return None
    return Boundary(float(day * DAY_S), float(usable[bare[-1]] // 10**6), until)
