"""The rows of several series as arrays, which is how the reader gives them to the history.

Times are microseconds since 1970. An empty cell is NaN, `NO_TIME`, None or False, by its type.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from spanwatch.arrays import Columns, take

TIME = pa.timestamp("us", "UTC")
NO_TIME = np.iinfo(np.int64).min


class SeriesRows(NamedTuple):
    """Runs of rows. Those from `edges[i]` until `edges[i + 1]` are of the series `names[i]`."""

    names: list[str]
    edges: np.ndarray
    columns: Columns
    files: Sequence[str] = ()  # in the history, the one that stated each run

    @classmethod
    def one(cls, name: str, columns: Columns) -> Self:
        return cls([name], np.array([0, len(columns["time"])]), columns)

    @classmethod
    def stack(cls, parts: Sequence["SeriesRows"]) -> Self:
        edges = np.cumsum(np.concatenate([[0], *(part.counts for part in parts)]))
        names, files = [n for p in parts for n in p.names], [f for p in parts for f in p.files]
        return cls(names, edges, stacked([part.columns for part in parts]), files)

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        labels = [name for name in ("series", "file") if name in table.column_names]
        coded = [table[name].combine_chunks().dictionary_encode() for name in labels]
        codes = np.array([each.indices.to_numpy() for each in coded])
        starts = np.flatnonzero(np.append(True, (codes[:, 1:] != codes[:, :-1]).any(axis=0)))
        names, *files = (each.take(starts).dictionary_decode().tolist() for each in coded)
        columns = {name: _cells(table[name]) for name in table.column_names if name not in labels}
        return cls(names, np.append(starts, len(table)), columns, *files)

    @property
    def size(self) -> int:
        return int(self.edges[-1])

    @property
    def counts(self) -> np.ndarray:
        return self.edges[1:] - self.edges[:-1]

    def runs(self, first: int, after: int) -> "SeriesRows":
        edges, files = self.edges[first : after + 1], self.files[first:after]
        columns = take(self.columns, slice(edges[0], edges[-1]))
        return SeriesRows(self.names[first:after], edges - edges[0], columns, files)

    def each_run(self) -> list["SeriesRows"]:
        return [self.runs(run, run + 1) for run in range(len(self.names))]

    def where(self, wanted: np.ndarray) -> "SeriesRows":
        at = np.flatnonzero(wanted)
        edges = at.searchsorted(self.edges)
        left = np.flatnonzero(edges[1:] > edges[:-1])
        names = [self.names[run] for run in left.tolist()]
        return SeriesRows(names, np.append(edges[left], len(at)), take(self.columns, at))

    def assign(self, columns: Columns) -> Self:
        return self._replace(columns=self.columns | columns)

    def table(self) -> pa.Table:
        arrays = {}
        for name, texts in ("series", self.names), ("file", self.files):
            if len(texts) == len(self.names):
                coded = pa.array(texts, pa.string()).dictionary_encode()
                codes = coded.indices.to_numpy().repeat(self.counts)
                arrays[name] = pa.DictionaryArray.from_arrays(codes, coded.dictionary, safe=False)
        for name, cells in self.columns.items():
            if name.endswith("time"):
                arrays[name] = pa.array(cells.view("M8[us]"), TIME)
            else:
                kind = pa.string() if cells.dtype == object else None
                arrays[name] = pa.array(cells, kind, from_pandas=True)
        return pa.table(arrays)

    def frame(self) -> pd.DataFrame:
        return self.table().to_pandas().astype({"series": "str"})


def stacked(parts: Sequence[Columns]) -> Columns:
    """One part's rows after another's, with every column that any of them has."""
    if len(parts) == 1:
        return dict(parts[0])
    types = {name: cells.dtype for part in parts for name, cells in part.items()}
    return {name: np.concatenate([cells_of(p, name, types[name]) for p in parts]) for name in types}


def cells_of(columns: Columns, name: str, dtype: Any = float) -> np.ndarray:
    """A column, which is empty if there is none."""
    if name in columns:
        return columns[name]
    count = len(next(iter(columns.values())))
    if name.endswith("time"):
        return np.full(count, NO_TIME)
    return np.full(count, {"f": np.nan, "O": None}.get(np.dtype(dtype).kind, 0), dtype)


def _cells(column: pa.ChunkedArray) -> np.ndarray:
    values = column.to_numpy()
    if values.dtype.kind == "M":
        return values.astype("M8[us]", copy=False).view(np.int64)
    return values.astype(bool, copy=False) if column.type == pa.bool_() else values
