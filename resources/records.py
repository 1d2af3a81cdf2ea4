"""The copy of the record tables in `.spanwatch/history/records`, which outlives the warehouse.

A record only grows, so the number of its rows says what either side lacks. Each table is a folder
of gzipped JSON lines, and a file named `2000-2317.jsonl.gz` holds the rows from 2,000 up to 2,317.
"""

import gzip
import json
import re
import zlib
from collections.abc import Callable
from pathlib import Path

from duckdb import DuckDBPyConnection

from spanwatch.disk import set_aside, write_whole
from spanwatch.tables.catalogue import TABLES

RECORDS = [name for name, table in TABLES.items() if table.record]

_ROWS_PER_FILE = 1000  # the last file is written again whenever the table grows
_NAME = re.compile(r"(\d+)-(\d+)\.jsonl\.gz")


class RecordCopy:
    """The copy of one table. Whoever changes it has the warehouse open, which keeps others out."""

    def __init__(self, history: Path, table: str, connection: DuckDBPyConnection) -> None:
        self._folder = history / "records" / table
        self._table = table
        self._connection = connection

    def holds(self, rows: int) -> bool:
        return self._spans() == _spans_of(rows)

    def save(self, copied: int = 0) -> None:
        """Copy the rows that only the warehouse has.

        A season leaves too many files to list at each commit. That is not needed while the file
        that held the last of the `copied` rows is still there.
        """
        first = copied - copied % _ROWS_PER_FILE
        spans = {first: copied}
        if not self._path(first, copied).exists():
            first, spans = 0, self._spans()
        for start, end in _spans_of(self._rows_held(), first).items():
            if spans.get(start, 0) < end:
                rows = self._connection.execute(
                    f"""SELECT to_json(entry)
                        FROM (FROM {self._table} LIMIT {end - start} OFFSET {start}) entry"""
                ).fetchall()
                lines = "".join(f"{line}\n" for (line,) in rows)
                write_whole(self._path(start, end), gzip.compress(lines.encode(), 1, mtime=0))
                if start in spans:
                    self._path(start, spans[start]).unlink()

    def restore(self, tell: Callable[[str], None]) -> None:
        """Put back the rows that only the copy has, in a transaction of their own."""
        held = self._rows_held()
        spans = {start: end for start, end in self._spans().items() if end > held}
        if not spans:
            return
        self._connection.begin()
        for start, end in spans.items():
            try:
                lines = gzip.decompress(self._path(start, end).read_bytes()).splitlines()
            except (gzip.BadGzipFile, EOFError, zlib.error):
                continue
            self._insert(lines[max(held - start, 0) :])
        if lost := max(spans.values()) - self._rows_held():
            # The rows that are left have other numbers now, so their copy starts afresh.
            aside = set_aside(self._folder)
            self.save()
            tell(f"{lost:,} rows of {self._table} could not be restored from {aside}.")
        self._connection.commit()

    def _insert(self, lines: list[bytes]) -> None:
        types = json.dumps({column.name: column.type for column in TABLES[self._table].columns})
        self._connection.execute(
            f"""INSERT INTO {self._table} BY NAME SELECT unnest(from_json(line, '{types}'))
                FROM unnest(?::VARCHAR[]) lines(line)""",
            [[line.decode() for line in lines]],
        )

    def _rows_held(self) -> int:
        return self._connection.execute(f"SELECT count(*) FROM {self._table}").fetchall()[0][0]

    def _spans(self) -> dict[int, int]:
        """Where each file ends, by where it starts. Of two that a kill left, the longer counts."""
        found = (_NAME.fullmatch(path.name) for path in self._folder.glob("*"))
        return dict(sorted((int(name[1]), int(name[2])) for name in found if name))

    def _path(self, start: int, end: int) -> Path:
        return self._folder / f"{start}-{end}.jsonl.gz"


def sizes(connection: DuckDBPyConnection) -> dict[str, int]:
    """How many rows each record has in the warehouse."""
    counts = (f"SELECT '{table}', count(*) FROM {table}" for table in RECORDS)
    return dict(connection.execute(" UNION ALL ".join(counts)).fetchall())


def _spans_of(rows: int, first: int = 0) -> dict[int, int]:
    starts = range(first, rows, _ROWS_PER_FILE)
    return {start: min(start + _ROWS_PER_FILE, rows) for start in starts}
