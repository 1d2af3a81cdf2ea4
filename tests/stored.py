"""The two ends of an update without a project: a site's raw readings, and its stored rows."""

from types import SimpleNamespace

import numpy as np

from spanwatch.checkpoints import day_checksums
from spanwatch.thermal.readings.alignment import seconds


class Raw:
    """Readings that were all let through. `read` counts the rows that an update asks for."""

    def __init__(self, frame):
        self.frame, self.problems, self.days, self.read = frame, [], day_checksums(frame), 0
        first, last = seconds(frame["time"])[[0, -1]].tolist()
        self.clock = SimpleNamespace(
            first=first, last=last, problem=None, corrected=False, lost=False
        )

    def between(self, since, until):
        rows = self.frame[within(self.frame["time"], [(since, until)])]
        self.read += len(rows)
        return rows


def within(times, ranges):
    """Mark the times in any of these ranges of seconds since 1970."""
    at, marked = seconds(times), np.zeros(len(times), bool)
    for start, end in ranges:
        marked |= (at >= start) & (at < end)
    return marked
