"""Reading the log of rows, adding a segment to it, and merging its segments."""

import errno
import shutil
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from operator import itemgetter
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from spanwatch.arrays import Columns, take
from spanwatch.batches import batches
from spanwatch.disk import draft_in, flush, set_aside
from spanwatch.exports.merge import STAMPS
from spanwatch.exports.series_rows import TIME, SeriesRows, stacked
from spanwatch.history.layout import Segment, all_segments, segments
from spanwatch.tables.files import Version

UNREADABLE = (OSError, pa.ArrowException, duckdb.Error)  # what a damaged file may raise
# A row also has the columns that the reader gave it. `file` is its version's `named_after`.
ROWS = pa.schema(
    {"series": pa.string(), "time": TIME, "file": pa.string()} | dict.fromkeys(STAMPS, pa.int64())
)
_TYPES = {int: pa.int64(), str: pa.string(), bool: pa.bool_(), bytes: pa.large_binary()}
VERSIONS = pa.schema({name: _TYPES[kind] for name, kind in Version.__annotations__.items()})

_GROUP_ROWS = 16_000
_EARLIER_US = 86_400 * 1_000_000  # enough to show that rows have rolled out of a file
_BYTES_IN_MEMORY = 400_000_000
_ROWS_SORTED_AT_ONCE = 1_000_000
_VERSIONS_IN_MEMORY = 50_000
_CHECKED = ds.ParquetFileFormat(page_checksum_verification=True)


class _RowsFile:
    """An open rows.parquet, which is sorted by series. It stays readable if it is replaced."""

    def __init__(self, path: Path) -> None:
        options = {"pre_buffer": False, "page_checksum_verification": True}
        file = pq.ParquetFile(path, read_dictionary=["series", "file"], **options)

        def read_group(index: int) -> SeriesRows:
            table = file.read_row_group(index, use_threads=False)
            filled = [at for at, cells in enumerate(table.columns) if cells.null_count < len(cells)]
            return SeriesRows.from_table(table.select(filled))

        self._group = lru_cache(4)(read_group)
        names = file.schema_arrow.names
        time = names.index("issued_time" if "issued_time" in names else "time")
        self._bounds = []
        for index, group in enumerate(map(file.metadata.row_group, range(file.num_row_groups))):
            if group.num_rows:
                series = group.column(names.index("series")).statistics
                latest = group.column(time).statistics.max_raw
                self._bounds.append((index, series.min, series.max, latest))

    def between(self, low: str, high: str, since_us: float) -> Iterator[SeriesRows]:
        """The rows of some series, less the groups that end, or were issued, before a time."""
        start = bisect_left(self._bounds, low, key=itemgetter(2))
        end = bisect_right(self._bounds, high, key=itemgetter(1))
        for index, _, _, latest in self._bounds[start:end]:
            if latest >= since_us:
                names = (rows := self._group(index)).names
                if (first := bisect_left(names, low)) < (after := bisect_right(names, high)):
                    yield rows.runs(first, after)


class Log:
    """The rows of some segments, as they were when it was opened."""

    def __init__(self, among: Sequence[Segment]) -> None:
        self._files = [_RowsFile(segment.rows) for segment in among]

    def between(self, low: str, high: str, since_us: float = -np.inf) -> list[SeriesRows]:
        """All that was ever stated of the series with names from `low` to `high`."""
        return [found for file in self._files for found in file.between(low, high, since_us)]


class Draft(Log):
    """A segment in the making, on top of the segments that it is given."""

    def __init__(self, log: Path, among: Sequence[Segment]) -> None:
        super().__init__(among)
        self.log = log
        self.folder = draft_in(log)
        self.folder.mkdir(parents=True)
        self._rows: dict[str, list[SeriesRows]] = defaultdict(list)
        self._bytes = 0
        self._versions: list[Version] = []
        self._parts: list[Segment] = []

    def stated_by(self, file: str, series: list[str], since_us: int) -> Columns:
        """What a file has stated of some series, from a little before a time or an issue on.

        The column `series` indexes those names. If there is nothing, there are no columns.
        """
        places, found = {name: place for place, name in enumerate(series)}, []
        stored = self.between(min(series), max(series), since_us)
        for rows in (*stored, *self._rows.get(file, ())):
            runs = zip(rows.names, rows.files, strict=True)
            of_runs = [places.get(name, -1) if by == file else -1 for name, by in runs]
            place = np.repeat(of_runs, rows.counts)
            time = rows.columns.get("issued_time", rows.columns["time"])
            if len(at := np.flatnonzero((place >= 0) & (time >= since_us - _EARLIER_US))):
                found.append(take(rows.columns | {"series": place}, at))
        return stacked(found)

    def add_rows(self, rows: SeriesRows) -> None:
        self._rows[rows.files[0]].append(rows)
        held = (cells for cells in rows.columns.values() if not isinstance(cells, np.memmap))
        self._bytes += sum(cells.nbytes for cells in held)
        if self._bytes >= _BYTES_IN_MEMORY:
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
        _write_rows(part.rows, [rows for own in self._rows.values() for rows in own])
        write_versions(part.versions, self._versions)
        self._rows, self._versions, self._bytes = defaultdict(list), [], 0
        self._parts.append(part)
        return part


def _write_rows(path: Path, parts: list[SeriesRows]) -> None:
    """By series, and then as they came. A long run of one series ends its row group."""
    runs = [run for rows in parts for run in rows.each_run()]
    runs.sort(key=lambda run: (run.names, run.columns["version"][0]))
    schema = SeriesRows.stack([rows.runs(0, 0) for rows in parts]).table().schema if parts else ROWS
    groups = batches(_GROUP_ROWS // 2, runs, lambda run: run.size)
    _write(path, schema, (SeriesRows.stack(group).table() for group in groups))


def scan(paths: Sequence[Path]) -> ds.Dataset:
    """Files as one table, with every column that any of them has."""
    schema = pa.unify_schemas([pq.read_schema(path) for path in paths])
    return ds.dataset([str(path) for path in paths], schema, _CHECKED)


def write_versions(path: Path, versions: Sequence[Version]) -> None:
    table = pa.Table.from_pylist([version._asdict() for version in versions], VERSIONS)
    _write(path, VERSIONS, [table])


def _write(path: Path, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    rising = [field.name for field in schema if field.type in (TIME, pa.int64())]
    with pq.ParquetWriter(
        path,
        schema,
        # Readings are loaded at every update, and unpack twice as fast from LZ4.
        compression={one.name: "lz4" if one.type == pa.float64() else "zstd" for one in schema},
        use_dictionary=[name for name in schema.names if name not in (*rising, "content")],
        column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
        write_statistics=["series", "time", "issued_time"],
        write_page_checksum=True,
        write_batch_size=_GROUP_ROWS,
        store_schema=False,
    ) as writer:
        for table in tables:
            own = dict(zip(table.column_names, table.columns, strict=True))
            columns = [own.get(field.name) or pa.nulls(len(table), field.type) for field in schema]
            groups = len(table) // _GROUP_ROWS + 1  # of one size
            writer.write(pa.table(columns, schema=schema), len(table) // groups + 1)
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
    schemas = [base, *(pq.read_schema(source) for source, _ in sources)]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    files = [
        ds.dataset(source, schema, _CHECKED).filter(
            ~pc.field(owner).isin(pa.array(left_out, pa.string()))
        )
        for source, left_out in sources
    ]
    _write(path, schema, in_order(files, order, at_once))


def in_order(files: Sequence[ds.Dataset], order: list[str], at_once: int) -> Iterator[pa.Table]:
    """Sort one range of the first column of `order` at a time, so that memory stays bounded."""
    column, counts = order[0], Counter[str | int]()
    for file in files:
        for batch in file.to_batches(columns=[column]):
            for each in pc.value_counts(batch[column]).to_pylist():
                counts[each["values"]] += each["counts"]
    for some in batches(at_once, sorted(counts), counts.__getitem__):
        wanted = (pc.field(column) >= some[0]) & (pc.field(column) <= some[-1])
        table = pa.concat_tables(file.to_table(filter=wanted) for file in files)
        yield table.sort_by([(name, "ascending") for name in order])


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
