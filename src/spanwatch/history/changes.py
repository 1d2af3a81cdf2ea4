"""The rows of a file's new version that the log does not hold already."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.util import hash_array

from spanwatch.arrays import Columns, take
from spanwatch.exports.columns.quantities import COLUMNS, WIND_SOURCE
from spanwatch.exports.merge import last_statements
from spanwatch.exports.series_rows import SeriesRows, cells_of
from spanwatch.tables.weather import GRID_VALUES

_COMPARED = (*COLUMNS, WIND_SOURCE, *GRID_VALUES)
_NEAR_STEPS = 6


class Changes(NamedTuple):
    rows: SeriesRows  # to be added to the log
    growth: np.ndarray  # for each of them: 1 if it is new, -1 if it is withdrawn, or else 0
    lacking: int = 0  # the file's earlier rows that it lacks, from each series' first row on
    dropped: int = 0  # the newest version that stated any row which it lacks


def changes(held: Columns, new: SeriesRows, since_us: int) -> Changes:
    """Compare whole series with what their file has stated. Its last version began at `since_us`.

    The `series` that are `held` index the names of the `new`. A row that has rolled out of the
    file stands. One that is blanked, or taken out from between two others, goes, as it would in a
    first run.
    """
    if not held:
        return Changes(new, np.ones(new.size, int))
    numbers = hash_array(np.array(new.names, object), categorize=False)
    series = _by_issue(numbers[held["series"]], held)
    in_force = last_statements(series, held["time"], held["version"])
    if "withdrawn" in held:
        in_force = in_force[~held["withdrawn"][in_force]]
    if not len(in_force):
        return changes({}, new, since_us)
    held, series = take(held, in_force), series[in_force]  # by series and time
    time, version = held["time"], held["version"]
    new_series = _by_issue(numbers.repeat(new.counts), new.columns)
    found = pc.index_in(pa.array(new_series ^ new.columns["time"]), pa.array(series ^ time))
    at = found.fill_null(-1).to_numpy()
    kept = np.zeros(len(time), bool)
    kept[at[at >= 0]] = True
    before, after = _kept_around(kept, series)

    # Where a file rolls, its first moment may have lost some of its lines.
    follows_gone = np.append(False, (series[1:] == series[:-1]) & (before[:-1] < 0))
    filled, differs = _compared(new.columns, held, at, (at >= 0) & follows_gone[at])
    if "repeats_s" in new.columns:
        # A lone reading that the file had before its last one is the repeated hour's second pass.
        for row in np.flatnonzero(~np.isnan(new.columns["repeats_s"]) & ~differs):
            is_lone = np.sum(new_series == new_series[row]) == 1
            differs[row] = is_lone and version[at[row]] < version[series == new_series[row]].max()
    rows, growth = new.assign(filled).where(differs), (at[differs] < 0).astype(int)

    lacking = ~kept & (time >= since_us)
    withdrawn = lacking & (before >= 0) & (after >= 0) & ("issued_time" not in new.columns)
    if withdrawn.any():  # A misdated row does not make a hole of all that has rolled out since.
        steps = np.diff(time)
        withdrawn &= steps[before.clip(0, len(steps) - 1)] <= _NEAR_STEPS * np.median(steps)
        ends = np.flatnonzero(np.append(np.diff(series) != 0, True))
        names = [new.names[place] for place in held["series"][ends]]
        gone = SeriesRows(names, np.append(0, ends + 1), {"time": time, "withdrawn": withdrawn})
        rows = SeriesRows.stack([rows, gone.where(withdrawn)])
        growth = np.append(growth, np.full(withdrawn.sum(), -1))
    dropped = int(version[lacking].max(initial=0))
    return Changes(rows, growth, int(np.sum(~kept & (before >= 0))), dropped)


def _compared(
    new: Columns, held: Columns, at: np.ndarray, is_edge: np.ndarray
) -> tuple[Columns, np.ndarray]:
    """The new values with what they leave unsaid, and whether each row differs from its old one.

    `at` is where each of those is held, or -1.
    """
    filled, is_new = {}, at < 0
    differs = is_new.copy()
    for name in (name for name in _COMPARED if name in new or name in held):
        was = (held[name] if name in held else cells_of(held, name, new[name].dtype))[at]
        was[is_new] = None  # which is NaN among numbers
        if name not in new:
            is_stated = name == WIND_SOURCE and "wind_speed_ms" in new
            now = np.full(len(at), None) if is_stated else was
        elif name == WIND_SOURCE:
            now = new[name]
        else:
            now = np.where(is_edge & np.isnan(new[name]), was, new[name])
        differs |= (now != was) & ((now == now) | (was == was))  # noqa: PLR0124 - not both NaN
        filled[name] = now
    return filled, differs


def _by_issue(series: np.ndarray, rows: Columns) -> np.ndarray:
    """The numbers of the rows' series; of a forecast's, another for each issue."""
    if "issued_time" in rows:
        series = series ^ hash_array(rows["issued_time"])
    return series.view(np.int64)


def _kept_around(kept: np.ndarray, series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the nearest kept rows of its series, before and after; -1 if there is none."""
    rows = np.arange(len(kept))
    before = np.maximum.accumulate(np.where(kept, rows, -1))
    after = np.minimum.accumulate(np.where(kept, rows, len(kept))[::-1])[::-1]
    after[after == len(kept)] = -1
    before[series[before] != series] = -1
    after[series[after] != series] = -1
    return before, after
