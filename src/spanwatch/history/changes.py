"""The rows of a file's new version that the log does not hold already."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas import notna
from pandas.util import hash_array

from spanwatch.exports.columns.quantities import COLUMNS, WIND_SOURCE
from spanwatch.exports.merge import last_statements
from spanwatch.exports.reader import runs
from spanwatch.history.log import stacked
from spanwatch.tables.weather import GRID_VALUES

_COMPARED = (*COLUMNS, WIND_SOURCE, *GRID_VALUES)
_NEAR_STEPS = 6


class Changes(NamedTuple):
    rows: pa.Table  # to be added to the log
    growth: np.ndarray  # for each of them: 1 if it is new, -1 if it is withdrawn, or else 0
    lacking: int = 0  # the file's earlier rows that it lacks, from each series' first row on
    dropped: int = 0  # the newest version that stated any row which it lacks


def changes(held: pa.Table, new: pa.Table, since_us: int) -> Changes:
    """Compare whole series with what their file has stated. Its last version began at `since_us`.

    A row that has rolled out of the file stands. One that is blanked, or taken out from between
    two others, goes, as it would in a first run.
    """
    if not len(held):
        return Changes(new, np.ones(len(new), int))
    held, series = _in_force(held)
    time, version, new_series = micros(held), held["version"].to_numpy(), _series(new)
    found = pc.index_in(pa.array(new_series ^ micros(new)), pa.array(series ^ time))
    at = np.nan_to_num(found.to_numpy(False), nan=-1).astype(int)
    kept = np.zeros(len(held), bool)
    kept[at[at >= 0]] = True
    before, after = _kept_around(kept, series)

    # Where a file rolls, its first moment may have lost some of its lines.
    follows_gone = np.append(False, (series[1:] == series[:-1]) & (before[:-1] < 0))
    new, differs = _compared(new, held.take(found), (at >= 0) & follows_gone[at])
    differs |= at < 0
    if "repeats_s" in new.column_names:
        # A lone reading that the file had before its last one is the repeated hour's second pass.
        for row in np.flatnonzero(new["repeats_s"].is_valid().to_numpy() & ~differs):
            is_lone = np.sum(new_series == new_series[row]) == 1
            differs[row] = is_lone and version[at[row]] < version[series == new_series[row]].max()

    lacking = ~kept & (time >= since_us)
    withdrawn = lacking & (before >= 0) & (after >= 0) & ("issued_time" not in new.column_names)
    if withdrawn.any():  # A misdated row does not make a hole of all that has rolled out since.
        steps = np.diff(time)
        withdrawn &= steps[before.clip(0, len(steps) - 1)] <= _NEAR_STEPS * np.median(steps)
    gone = held.select(["series", "time"]).filter(withdrawn)
    gone = gone.append_column("withdrawn", pa.array(np.ones(len(gone), bool)))
    return Changes(
        stacked([new.filter(differs), gone]),
        np.append(at[differs] < 0, np.full(len(gone), -1)),
        int(np.sum(~kept & (before >= 0))),
        int(version[lacking].max(initial=0)),
    )


def _compared(new: pa.Table, old: pa.Table, is_edge: np.ndarray) -> tuple[pa.Table, np.ndarray]:
    """The new rows with what they leave unsaid, and whether each differs from its old row."""
    now, before = (dict(zip(rows.column_names, rows.columns, strict=True)) for rows in (new, old))
    differs = np.zeros(len(new), bool)
    for name in (name for name in _COMPARED if name in now or name in before):
        was = before[name] if name in before else pa.nulls(len(old), now[name].type)
        if name not in now:
            is_stated = name == WIND_SOURCE and "wind_speed_ms" in new.column_names
            now[name] = pa.nulls(len(new), was.type) if is_stated else was
        elif name != WIND_SOURCE and now[name].null_count:
            now[name] = pc.if_else(is_edge, pc.coalesce(now[name], was), now[name])
        values, earlier = np.asarray(now[name]), np.asarray(was)
        differs |= (values != earlier) & (notna(values) | notna(earlier))
    return pa.table(now), differs


def micros(table: pa.Table, column: str = "time") -> np.ndarray:
    return table[column].to_numpy().view(np.int64)


def _series(table: pa.Table) -> np.ndarray:
    """A number for each row's series, or for each issue of a forecast's."""
    names, starts, ends = zip(*runs(table), strict=True)
    numbers = hash_array(np.array(names, object), categorize=False).repeat(
        np.subtract(ends, starts)
    )
    if "issued_time" in table.column_names:
        numbers ^= hash_array(micros(table, "issued_time"))
    return numbers.view(np.int64)


def _in_force(held: pa.Table) -> tuple[pa.Table, np.ndarray]:
    """The last statement of each moment, sorted by series and time; and the series' numbers."""
    series = _series(held)
    order = last_statements(series, micros(held), held["version"].to_numpy())
    if "withdrawn" in held.column_names:
        order = order[held["withdrawn"].is_null().to_numpy()[order]]
    return held.take(order), series[order]


def _kept_around(kept: np.ndarray, series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the nearest kept rows of its series, before and after; -1 if there is none."""
    rows = np.arange(len(kept))
    before = np.maximum.accumulate(np.where(kept, rows, -1))
    after = np.minimum.accumulate(np.where(kept, rows, len(kept))[::-1])[::-1]
    after[after == len(kept)] = -1
    before[series[before] != series] = -1
    after[series[after] != series] = -1
    return before, after
