"""The most that one file may hold. docs/formats.md and docs/weather.md state the same figures."""

from spanwatch.errors import Refused
from spanwatch.language import tr

MB = 1_000_000
GB = 1_000 * MB

FILE_BYTES = 8 * GB
UNPACKED_BYTES = 8 * GB
# Logs shrink about tenfold, so far more than that marks a bomb long before its end is reached.
PACKING_RATIO = 200
PACKING_RATIO_FROM_BYTES = 32 * MB
ARCHIVE_MEMBERS = 20_000
WORKBOOK_UNPACKED_BYTES = 1 * GB
WORKBOOK_CELLS = 20_000_000
JSON_BYTES = 50 * MB
LINE_BYTES = 1 * MB
COLUMNS = 16_384
HEADER_WITHIN_LINES = 500
ROWS = 250_000_000
SERIES = 50_000
SERIES_ROWS = 10_000_000
NAME_CHARACTERS = 200
GRID_CELLS = 10_000_000
GRID_FIELDS = 50_000  # of one variable: its runs, steps and members
GRID_VALUES = 30_000_000  # of one variable, at the cells that are read
GRID_CHUNK_BYTES = 500 * MB
TAGS = 200_000
SENSORS = 32
HEADER_CHANGES = 100
# So few rows that differ in form from at least so many others are bad lines, and no second form.
ODD_ROWS = 2
SOUND_ROWS = 10


def check_file_size(size_bytes: int) -> None:
    if size_bytes > FILE_BYTES:
        cause = tr("is larger than the limit of {gb} GB; split it by site or by time")
        raise Refused(cause.format(gb=FILE_BYTES // GB))


def check_table(rows: int = 0, columns: int = 0, line: int | None = None) -> None:
    if rows > ROWS:
        raise Refused(tr("has more than the limit of {rows:,} rows", rows=ROWS), line)
    if columns > COLUMNS:
        raise Refused(tr("has more than the limit of {columns:,} columns", columns=COLUMNS), line)


def check_unpacked(size_bytes: int) -> None:
    if size_bytes > UNPACKED_BYTES:
        raise Refused(tr("unpacks to more than the limit of {gb} GB", gb=UNPACKED_BYTES // GB))
