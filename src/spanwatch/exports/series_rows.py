"""The rows of several series as arrays, which is how the reader gives them to the history.

Times are microseconds since 1970. An empty cell is NaN, `NO_TIME`, None or False, by its type.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from spanwatch.arrays import Columns, take

TIME = pa.timestamp("us", "UTC")
NO_TIME = np.iinfo(np.int64).min
_EMPTY = {"f": np.nan, "O": None}


class SeriesRows(NamedTuple):
    """Runs of rows. Those from `edges[i]` until `edges[i + 1]` are of the series `names[i]`."""

    names: list[str]
    edges: np.ndarray
    columns: Columns

    @classmethod
    def of(cls, runs: Sequence[tuple[str, Columns]]) -> Self:
        edges = np.cumsum([0, *(len(rows["time"]) for _, rows in runs)])
        return cls([name for name, _ in runs], edges, stacked([rows for _, rows in runs]))

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        edges, (names,) = runs_in(table, "series")
        return cls(names, edges, as_columns(table.drop_columns("series")))

    @property
    def size(self) -> int:
        return int(self.edges[-1])

    def runs(self) -> Iterator[tuple[str, Columns]]:
        for name, (start, end) in zip(self.names, pairwise(self.edges.tolist()), strict=True):
            yield name, take(self.columns, slice(start, end))

    def for_each_row(self, of_each_run: Any) -> np.ndarray:
        return np.asarray(of_each_run).repeat(self.edges[1:] - self.edges[:-1])

    def where(self, wanted: np.ndarray) -> "SeriesRows":
        at = np.flatnonzero(wanted)
        edges = at.searchsorted(self.edges)
        left = np.flatnonzero(edges[1:] > edges[:-1])
        names = [self.names[run] for run in left.tolist()]
        return SeriesRows(names, np.append(edges[left], len(at)), take(self.columns, at))

    def assign(self, columns: Columns) -> "SeriesRows":
        return SeriesRows(self.names, self.edges, self.columns | columns)

    def table(self, **texts: Sequence[str]) -> pa.Table:
        """With a column of each of the `texts`, which are given once for each run."""
        arrays = {}
        for name, of_runs in ({"series": self.names} | texts).items():
            coded = pa.array(of_runs, pa.string()).dictionary_encode()
            codes = self.for_each_row(coded.indices)
            arrays[name] = pa.DictionaryArray.from_arrays(codes, coded.dictionary, safe=False)
        for name, cells in self.columns.items():
            if name.endswith("time"):
                arrays[name] = pa.array(cells.view("M8[us]"), TIME)
            else:
                kind = pa.string() if cells.dtype == object else None
                arrays[name] = pa.array(cells, kind, from_pandas=True)
        return pa.table(arrays)


def stacked(parts: Sequence[Columns]) -> Columns:
    """One part's rows after another's, with every column that any of them has."""
    if len(parts) == 1:
        return dict(parts[0])
    counts = [len(next(iter(part.values()))) for part in parts]
    columns = {}
    for name, like in {name: cells for part in parts for name, cells in part.items()}.items():
        columns[name] = np.concatenate(
            [
                part[name] if name in part else empty_cells(name, count, like.dtype)
                for part, count in zip(parts, counts, strict=True)
            ]
        )
    return columns


def empty_cells(name: str, count: int, dtype: Any = float) -> np.ndarray:
    if name.endswith("time"):
        return np.full(count, NO_TIME)
    return np.full(count, _EMPTY.get(np.dtype(dtype).kind, 0), dtype)


def as_columns(table: pa.Table) -> Columns:
    columns = {}
    for name, cells in zip(table.column_names, table.columns, strict=True):
        values = cells.to_numpy()
        if values.dtype.kind == "M":
            values = values.astype("M8[us]", copy=False).view(np.int64)
        columns[name] = values.astype(bool, copy=False) if cells.type == pa.bool_() else values
    return columns


def runs_in(table: pa.Table, *names: str) -> tuple[np.ndarray, list[list[str]]]:
    """The edges of the runs of rows that agree in some columns of text, and those runs' texts."""
    coded = [table[name].combine_chunks().dictionary_encode() for name in names]
    is_edge = np.ones(len(table) + 1, bool)
    codes = [each.indices.to_numpy() for each in coded]
    is_edge[1:-1] = np.any([each[1:] != each[:-1] for each in codes], axis=0)
    edges = np.flatnonzero(is_edge)
    texts = [each.dictionary.to_numpy(False) for each in coded]
    return edges, [text[code[edges[:-1]]].tolist() for text, code in zip(texts, codes, strict=True)]
