"""Reading the log of rows, adding a segment to it, and merging its segments."""

import errno
import shutil
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, starmap
from operator import itemgetter
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from spanwatch.disk import draft_in, flush, set_aside
from spanwatch.exports.merge import STAMPS
from spanwatch.exports.reader import TIME, runs
from spanwatch.history.layout import Segment, all_segments, segments
from spanwatch.tables.files import Version

UNREADABLE = (OSError, pa.ArrowException, duckdb.Error)  # what a damaged file may raise
# A row also has the columns that the reader gave it. `file` is its version's `named_after`.
ROWS = pa.schema(
    {"series": pa.string(), "time": TIME, "file": pa.string()} | dict.fromkeys(STAMPS, pa.int64())
)
NO_ROWS = ROWS.empty_table()
_TYPES = {int: pa.int64(), str: pa.string(), bool: pa.bool_(), bytes: pa.large_binary()}
VERSIONS = pa.schema({name: _TYPES[kind] for name, kind in Version.__annotations__.items()})

_GROUP_ROWS = 16_000
_LONG_RUN = 1000
_EARLIER_US = 86_400 * 1_000_000  # enough to show that rows have rolled out of a file
_ROWS_IN_MEMORY = 4_000_000
_ROWS_SORTED_AT_ONCE = 1_000_000
_VERSIONS_IN_MEMORY = 50_000
_CHECKED = ds.ParquetFileFormat(page_checksum_verification=True)


class _RowsFile:
    """An open rows.parquet, which is sorted by series. It stays readable if it is replaced."""

    def __init__(self, path: Path) -> None:
        file = pq.ParquetFile(path, pre_buffer=False, page_checksum_verification=True)
        self._group = lru_cache(4)(lambda index: file.read_row_group(index, use_threads=False))
        names = file.schema_arrow.names
        time = names.index("issued_time" if "issued_time" in names else "time")
        self._bounds = []
        for index, group in enumerate(map(file.metadata.row_group, range(file.num_row_groups))):
            if group.num_rows:
                series = group.column(names.index("series")).statistics
                latest = group.column(time).statistics.max_raw
                self._bounds.append((index, series.min, series.max, latest))

    def between(self, low: str, high: str, since_us: float = -np.inf) -> Iterator[pa.Table]:
        """The rows of some series, less the groups that end, or were issued, before a time."""
        start = bisect_left(self._bounds, low, key=itemgetter(2))
        end = bisect_right(self._bounds, high, key=itemgetter(1))
        for index, _, _, latest in self._bounds[start:end]:
            if latest >= since_us:
                names = (rows := self._group(index))["series"]
                yield rows[bisect_left(names, low, key=str) : bisect_right(names, high, key=str)]


class Log:
    """The rows of some segments, as they were when it was opened."""

    def __init__(self, among: Sequence[Segment]) -> None:
        self._files = [_RowsFile(segment.rows) for segment in among]

    def series(self, name: str) -> pa.Table:
        """All that was ever stated of one series."""
        return stacked([rows for file in self._files for rows in file.between(name, name)])


class Draft(Log):
    """A segment in the making, on top of the segments that it is given."""

    def __init__(self, log: Path, among: Sequence[Segment]) -> None:
        super().__init__(among)
        self.log = log
        self.folder = draft_in(log)
        self.folder.mkdir(parents=True)
        self._rows: dict[str, list[pa.Table]] = defaultdict(list)
        self._count = 0
        self._versions: list[Version] = []
        self._parts: list[Segment] = []

    def stated_by(self, file: str, series: list[str], since_us: int) -> pa.Table:
        """What a file has stated of some series, from a little before a time or an issue on."""
        low, high = min(series), max(series)
        stored = [rows for each in self._files for rows in each.between(low, high, since_us)]
        rows = stacked([*stored, *self._rows.get(file, ())])
        time = rows["issued_time" if "issued_time" in rows.column_names else "time"]
        rows = rows.filter(time.to_numpy().view(np.int64) >= since_us - _EARLIER_US)
        return _among(_among(rows.combine_chunks(), "file", [file]), "series", series)

    def add_rows(self, file: str, rows: pa.Table) -> None:
        self._rows[file].append(rows)
        self._count += len(rows)
        if self._count >= _ROWS_IN_MEMORY:
            self._files.append(_RowsFile(self._write().rows))

    def add_versions(self, versions: Sequence[Version]) -> None:
        self._versions += versions
        if len(self._versions) >= _VERSIONS_IN_MEMORY:
            self._files.append(_RowsFile(self._write().rows))

    def parts(self) -> list[Segment]:
        """All that was added, on the disk."""
        self._files.clear()  # Windows cannot move a file that is open.
        self._write()
        return self._parts

    def commit(self, first: int, last: int) -> None:
        parts = self.parts()
        if len(parts) == 1:
            parts[0].path.rename(self.log / f"{first}-{last}")
        else:
            rows, versions = [(p.rows, ()) for p in parts], [(p.versions, ()) for p in parts]
            merge(self.log, first, last, rows, versions)
        clean(self.log)

    def _write(self) -> Segment:
        part = Segment(0, 0, self.folder / f"part-{len(self._parts)}")
        part.path.mkdir()
        rows = stacked([table for tables in self._rows.values() for table in tables])
        _write(part.rows, rows.schema, [_by_series(rows)])
        write_versions(part.versions, self._versions)
        self._rows.clear()
        self._count = 0
        self._versions = []
        self._parts.append(part)
        return part


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    filled = [table for table in tables if len(table)] or [NO_ROWS]
    return pa.concat_tables(filled, promote_options="default")


def _among(table: pa.Table, column: str, values: list[str]) -> pa.Table:
    wanted = pc.is_in(table[column], pa.array(values, pa.string()))
    return table if pc.all(wanted).as_py() else table.filter(wanted)


def _by_series(rows: pa.Table) -> pa.Table:
    """Sort by moving whole runs of a series' rows, which is how they come."""
    found = runs(rows)
    if found == sorted(found):
        return rows
    if len(rows) > _LONG_RUN * len(found):
        return stacked([rows[start:end] for _, start, end in sorted(found)])
    return rows.take(np.concatenate([np.arange(start, end) for _, start, end in sorted(found)]))


def scan(paths: Sequence[Path]) -> ds.Dataset:
    """Files as one table, with every column that any of them has."""
    schema = pa.unify_schemas([pq.read_schema(path) for path in paths])
    return ds.dataset([str(path) for path in paths], schema, _CHECKED)


def write_versions(path: Path, versions: Sequence[Version]) -> None:
    table = pa.Table.from_pylist([version._asdict() for version in versions], VERSIONS)
    _write(path, VERSIONS, [table])


def _write(path: Path, schema: pa.Schema, tables: Any) -> None:
    rising = [field.name for field in schema if field.type in (TIME, pa.int64())]
    with pq.ParquetWriter(
        path,
        schema,
        compression="zstd",
        use_dictionary=[name for name in schema.names if name not in (*rising, "content")],
        column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
        write_statistics=["series", "time", "issued_time"],
        write_page_checksum=True,
        write_batch_size=_GROUP_ROWS,
        store_schema=False,
    ) as writer:
        for table in tables:
            writer.write(table.cast(schema), _GROUP_ROWS)
    flush(path)


Sources = Sequence[tuple[Path, Collection[str]]]  # files, each with whose rows to leave out


def merge(log: Path, first: int, last: int, rows: Sources, versions: Sources) -> None:
    """Write one segment, which replaces those that it covers."""
    draft = Segment(first, last, draft_in(log))
    draft.path.mkdir()
    order = ["series", "file", "time", "version"]
    _write_sorted(draft.rows, rows, ROWS, "file", order, _ROWS_SORTED_AT_ONCE)
    _write_sorted(
        draft.versions, versions, VERSIONS, "named_after", ["version"], _VERSIONS_IN_MEMORY
    )
    draft.path.rename(log / f"{first}-{last}")
    clean(log)


def _write_sorted(
    path: Path, sources: Sources, base: pa.Schema, owner: str, order: list[str], at_once: int
) -> None:
    """Sort one range of the first column of `order` at a time, so that memory stays bounded."""
    schemas = [base, *(pq.read_schema(source) for source, _ in sources)]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    files = [
        ds.dataset(source, schema, _CHECKED).filter(
            ~pc.field(owner).isin(pa.array(left_out, pa.string()))
        )
        for source, left_out in sources
    ]

    def between(low: Any, high: Any) -> pa.Table:
        wanted = (pc.field(order[0]) >= low) & (pc.field(order[0]) <= high)
        table = pa.concat_tables(file.to_table(filter=wanted) for file in files)
        return table.sort_by([(column, "ascending") for column in order])

    _write(path, schema, starmap(between, _ranges(files, order[0], at_once)))


def _ranges(files: Sequence[ds.Dataset], column: str, rows: int) -> Iterator[tuple[Any, Any]]:
    """The first and last values of a column in ranges of about so many rows."""
    counts: Counter[Any] = Counter()
    for file in files:
        for batch in file.to_batches(columns=[column]):
            for each in pc.value_counts(batch[column]).to_pylist():
                counts[each["values"]] += each["counts"]
    values = sorted(counts)
    parts = np.cumsum([counts[value] for value in values]) // rows
    for start, end in pairwise([*np.unique(parts, return_index=True)[1], len(values)]):
        yield values[start], values[end - 1]


def compact(log: Path, fewest: int, growth: float, most_bytes: int) -> None:
    """Merge the newest segments, if there are at least `fewest`.

    An older one joins them only if it is at most `growth` times their size, so that each row is
    written a few times in all, however long the log grows.
    """
    run: list[Segment] = []
    total = 0
    for segment in reversed(segments(log)):
        size = segment.rows.stat().st_size + segment.versions.stat().st_size
        if total + size > most_bytes or size > max(growth * total, most_bytes / 20):
            break
        run.insert(0, segment)
        total += size
    if len(run) >= fewest:
        rows, versions = [(s.rows, ()) for s in run], [(s.versions, ()) for s in run]
        merge(log, run[0].first, run[-1].last, rows, versions)


def clean(log: Path) -> None:
    """Delete drafts, and segments that were replaced. Only for whoever holds the log's lock."""
    replaced = set(all_segments(log)) - set(segments(log))
    for path in [*log.glob("draft-*/"), *(segment.path for segment in replaced)]:
        shutil.rmtree(path, ignore_errors=True)  # Windows keeps what another run has open.


def remove_damaged(log: Path) -> bool:
    """Read every page, and take out the files that fail. Returns whether any did, or is missing."""
    found = False
    for segment in segments(log):
        for path in segment.rows, segment.versions:
            try:
                for _ in scan([path]).to_batches():
                    pass
            except (OSError, pa.ArrowException) as error:
                is_ours = getattr(error, "errno", None) in (None, errno.ENOENT)
                if isinstance(error, MemoryError) or not is_ours:  # The machine is at fault.
                    raise
                found = True
                if path == segment.versions and path.exists():
                    set_aside(path.rename(log / f"{segment.path.name}.{path.name}"))
                path.unlink(missing_ok=True)
    return found
