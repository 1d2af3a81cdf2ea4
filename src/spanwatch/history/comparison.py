"""What a new version of a file does to the rows of an earlier one."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from spanwatch.history.readings import Shared

_KEYS = ("time", "issued_time")
_REVISED_AT_ONCE = 100_000  # more is a new export, and would all have to be held in memory

Cells = dict[str, np.ndarray]


@dataclass
class Comparison:
    """Counts are of the earlier version's rows."""

    rows: int = 0
    same: int = 0  # the new version has all their values
    left: int = 0  # it lacks their moment or one of their values, and no other version has them
    in_base: int = 0  # it lacks or revises them, but the earlier version's base has them
    revised: list[pa.Table] = field(default_factory=list)  # it has other values in their place
    shared: Shared = field(default_factory=dict)  # the run with which each new series begins

    @property
    def revised_rows(self) -> int:
        return sum(map(len, self.revised))

    @property
    def shared_rows(self) -> int:
        return sum(count for _, count in self.shared.values())


def compare(series: Iterable[tuple[str, pa.Table, int, pa.Table]]) -> Comparison:
    """Takes each series' name, earlier rows, how many of those are the base's, and new rows."""
    found = Comparison()
    for name, earlier, of_base, later in series:
        old, new = _cells(earlier), _cells(later)
        same, held = _matches(old, new)
        revised = np.flatnonzero((held & ~same)[of_base:]) + of_base
        found.rows += len(earlier)
        found.same += int(same.sum())
        found.in_base += int(np.sum(~held[:of_base]))
        found.left += int(np.sum(~held[of_base:]))
        if len(revised) and found.revised_rows + len(revised) <= _REVISED_AT_ONCE:
            names = pa.repeat(name, len(revised))
            found.revised.append(earlier.take(revised).add_column(0, "series", names))
        else:
            found.left += len(revised)
        if earlier.schema == later.schema and (run := _common_run(old, new))[1]:
            found.shared[name] = run
    return found


def _cells(table: pa.Table) -> Cells:
    """Times as integers, and all else as floats that are NaN where a cell is empty."""
    cells = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name in _KEYS:
            cells[name] = column.cast(pa.int64()).fill_null(0).to_numpy()
        elif pa.types.is_floating(column.type):
            cells[name] = column.to_numpy()
        else:
            coded = column.combine_chunks().dictionary_encode()
            hashes = pd.util.hash_array(np.array(coded.dictionary.to_pylist(), object)) >> 12
            cells[name] = np.append(hashes, np.nan)[coded.indices.fill_null(-1).to_numpy()]
    return cells


def _moments(cells: Cells) -> np.ndarray:
    if "issued_time" not in cells:
        return cells["time"]
    return cells["time"] ^ pd.util.hash_array(cells["issued_time"]).view(np.int64)


def _matches(old: Cells, new: Cells) -> tuple[np.ndarray, np.ndarray]:
    """For each old row: whether the new has all its values, and whether it has any for each."""
    ours, theirs = _moments(old), _moments(new)
    if not len(theirs) or any((key in old) != (key in new) for key in _KEYS):
        return np.zeros(len(ours), bool), np.zeros(len(ours), bool)
    order = np.argsort(theirs, kind="stable")
    at = order[np.searchsorted(theirs[order], ours).clip(max=len(order) - 1)]
    held = np.all([new[key][at] == old[key] for key in _KEYS if key in old], axis=0)
    same = held.copy()
    for name in old.keys() - _KEYS:
        empty, now = np.isnan(old[name]), new[name][at] if name in new else np.nan
        held &= empty | ~np.isnan(now)
        same &= empty | (old[name] == now)
    return same, held


def _common_run(old: Cells, new: Cells) -> tuple[int, int]:
    """Where the new rows begin among the old, and for how many rows they are exactly those."""
    starts = np.flatnonzero(np.isin(_moments(old), _moments(new)[:1]))
    if not len(starts):
        return 0, 0
    start = int(starts[0])
    count = min(len(old["time"]) - start, len(new["time"]))
    for name in old:
        a, b = old[name][start : start + count], new[name][:count]
        differ = np.flatnonzero((a != b) & ~(np.isnan(a) & np.isnan(b)))
        count = int(differ[0]) if len(differ) else count
    return start, count
