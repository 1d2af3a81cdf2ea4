"""The two ends of an update without a project: a site's raw readings, and its stored rows."""

import numpy as np

from spanwatch.clocks.readings import Clock, Screened
from spanwatch.thermal.readings.alignment import seconds


def screened(frame):
    """Readings that were all let through."""
    columns = {name: values.to_numpy() for name, values in frame.items() if name != "time"}
    columns["time"] = frame["time"].to_numpy("datetime64[us]").view(np.int64)
    return Screened(columns, [], Clock(*seconds(frame["time"])[[0, -1]].tolist()))


def within(times, ranges):
    """Mark the times in any of these ranges of seconds since 1970."""
    at, marked = seconds(times), np.zeros(len(times), bool)
    for start, end in ranges:
        marked |= (at >= start) & (at < end)
    return marked
