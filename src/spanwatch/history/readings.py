"""The Parquet file that holds a version's readings, sorted by series.

It may leave out rows that an earlier version's file, its base, has too. Its footer then says
which: for each series a run of the base's rows, which come before its own.
"""

import json
import weakref
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spanwatch.exports.convert import ROW_GROUP, parquet_writer

Shared = dict[str, tuple[int, int]]  # by series: the first row of the base, and how many

_FOOTER_KEY = b"spanwatch.shared"
_READ_AT_ONCE_BYTES = 1_000_000


class Shelf:
    """Opens each file of a folder once, and keeps the rows of some series in memory."""

    def __init__(self, folder: Path, series: Iterable[str]) -> None:
        self.series = set(series)
        self._folder = folder
        self._open: dict[str, Readings] = {}

    def open(self, name: str) -> "Readings":
        if name not in self._open:
            self._open[name] = Readings(self._folder / name, weakref.proxy(self))
        return self._open[name]

    def close(self, name: str) -> None:
        self._open.pop(name, None)


class Readings:
    """An open file. Without a shelf, it keeps only one row group in memory."""

    def __init__(self, path: Path, shelf: Shelf | None = None) -> None:
        self._path, self._shelf = path, shelf
        # Thousands of small files are open at once, and must not each take a file handle.
        small = path.stat().st_size < _READ_AT_ONCE_BYTES
        source = pa.BufferReader(path.read_bytes()) if small else path
        self._file = pq.ParquetFile(source, read_dictionary=["series"])
        self._groups: dict[int, dict[str, pa.Table]] = {}
        footer = json.loads((self._file.metadata.metadata or {}).get(_FOOTER_KEY, "{}"))
        self.base_name: str = footer.get("base", "")
        self.shared: Shared = footer.get("rows", {})

    @cached_property
    def base(self) -> "Readings":
        if self._shelf:
            return self._shelf.open(self.base_name)
        return Readings(self._path.with_name(self.base_name))

    @cached_property
    def schema(self) -> pa.Schema:
        """Without the column of the series' names."""
        return self._file.schema_arrow.remove(0).remove_metadata()

    @cached_property
    def _ranges(self) -> list[tuple[str, str]]:
        groups = map(self._file.metadata.row_group, range(self._file.num_row_groups))
        found = [group.column(0).statistics for group in groups]
        return [(s.min, s.max) if s and s.has_min_max else ("", "\U0010ffff") for s in found]

    def names(self) -> list[str]:
        own = self._file.read(["series"])["series"].cast(pa.string()).unique().to_pylist()
        return sorted({*own, *self.shared})

    def table(self, name: str) -> pa.Table:
        """All rows of a series."""
        if name not in self.shared:
            return self.own(name)
        return pa.concat_tables([self.base.own(name).slice(*self.shared[name]), self.own(name)])

    def own(self, name: str, last: float = np.inf) -> pa.Table:
        """The rows of a series that this file holds itself; or at least the `last` of them."""
        tables: list[pa.Table] = []
        for index, (low, high) in reversed(list(enumerate(self._ranges))):
            if low <= name <= high and sum(map(len, tables)) < last and name in self._group(index):
                tables.insert(0, self._group(index)[name])
        if len(tables) == 1:
            return tables[0]
        return pa.concat_tables(tables) if tables else self.schema.empty_table()

    def _group(self, index: int) -> dict[str, pa.Table]:
        if index not in self._groups:
            if not self._shelf:
                self._groups.clear()
            self._groups[index] = self._split(index)
        return self._groups[index]

    def _split(self, index: int) -> dict[str, pa.Table]:
        low, high = self._ranges[index]
        if low == high:
            return {low: self._file.read_row_group(index, self.schema.names, use_threads=False)}
        table = self._file.read_row_group(index, use_threads=False)
        series = table["series"].combine_chunks()
        codes, names = series.indices.to_numpy(), series.dictionary.to_pylist()
        table = table.drop_columns("series")
        if self._shelf and not self._shelf.series.issuperset(names):
            wanted = np.array([name in self._shelf.series for name in names])[codes]
            table, codes = table.filter(wanted), codes[wanted]
        starts = np.flatnonzero(np.diff(codes, prepend=-1)).tolist()
        ends = [*starts[1:], len(codes)]
        return {names[codes[a]]: table.slice(a, b - a) for a, b in zip(starts, ends, strict=False)}


def write_added(
    target: Path,
    schema: pa.Schema,
    own: Iterable[tuple[str, pa.Table]],
    base_name: str,
    shared: Mapping[str, tuple[int, int]],
) -> None:
    """Write each series' own rows, in the order of their names, and say which the base holds."""
    schema = schema.insert(0, pa.field("series", pa.string()))
    with parquet_writer(target, schema) as writer:
        waiting: list[pa.Table] = []
        rows = 0
        for name, table in own:
            waiting.append(table.add_column(0, "series", pa.repeat(name, len(table))))
            if (rows := rows + len(table)) >= ROW_GROUP:
                writer.write_table(pa.concat_tables(waiting), ROW_GROUP)
                waiting, rows = [], 0
        if rows:
            writer.write_table(pa.concat_tables(waiting), ROW_GROUP)
        footer = json.dumps({"base": base_name, "rows": shared})
        writer.add_key_value_metadata({_FOOTER_KEY: footer})
