"""When a station's line passed its temperature limit or its rating, by the rule of the warnings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from spanwatch.settings.periods import Period, split_by_period
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.ratings.loading import loading
from spanwatch.thermal.readings.alignment import seconds
from spanwatch.thermal.readings.faults import Rows

# Readings over a limit that lie no further apart than this, or than two steps, are one spell.
JOINED_S = 30 * 60
_COLUMNS = ["current_a", "allowed_a", "surface_c", "measured", "hottest_c", "limit_c"]


def with_loading(rows: pd.DataFrame, periods: Sequence[Period[StationSettings]]) -> pd.DataFrame:
    """Add each row's `loading` and `limit_c`, by the settings of its time."""
    read, parts = Rows.of(rows), []
    for own, site in split_by_period(periods, read.time):
        part = pd.DataFrame(loading(read[own], site), rows.index[own])
        parts.append(part.assign(limit_c=site.max_temp_c or np.nan))
    loads = pd.concat(parts) if parts else pd.DataFrame(columns=_COLUMNS, dtype=float)
    measured = loads["measured"].astype(bool)
    return rows.assign(
        **{name: loads[name] for name in _COLUMNS},
        measured_c=loads["surface_c"].where(measured),
        source=np.where(measured, "measured", "estimated"),
    )


def spells(loads: pd.DataFrame, value: str, limit: str) -> pd.DataFrame:
    """Each spell in which one column stood above another, the latest first, with its worst row."""
    steps = np.diff(seconds(loads["time"]))
    joined_s = max(JOINED_S, 2 * np.median(steps) if len(steps) else 0)
    excess = loads[value] - loads[limit]
    over = loads[excess > 0].assign(excess=excess[excess > 0])
    time = seconds(over["time"])
    grouped = over.groupby(np.cumsum(np.diff(time, prepend=time[:1]) > joined_s))
    worst = over.loc[grouped["excess"].idxmax()].reset_index(drop=True)
    times = grouped["time"].agg(start_time="min", end_time="max", readings="size")
    return worst.join(times.reset_index(drop=True)).iloc[::-1]
