"""A table of cells, whatever file it came from, and the search for its header."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from spanwatch.exports.limits import HEADER_WITHIN_LINES
from spanwatch.language import tr

SAMPLE_ROWS = 40

_BATCH_ROWS = 50_000
_CELL_CHARACTERS = 500  # no header, name or time is as long, and patterns stay quick on it
_DATA = re.compile(r"\d[-/.:,;|\s年]\s*-?\d|\d{5}")

# How many different keys a row of cells names.
Scorer = Callable[[Sequence[str]], int]


class Row(NamedTuple):
    line: int
    cells: list[str]

    def tidied(self) -> "Row":
        return Row(self.line, list(map(tidy, self.cells)))


@dataclass
class Batch:
    """Rows under a header. `row` gives all cells of one; `rejects` did not fit the header."""

    lines: np.ndarray
    columns: dict[int, pa.Array]
    row: Callable[[int], list[str]]
    rejects: list[tuple[Row, str]] = field(default_factory=list)
    padded: list[int] = field(default_factory=list)  # lines that end early, and were kept
    widened: list[int] = field(default_factory=list)  # the line at which the rows gain columns


@dataclass
class Grid:
    """`name` is that of a sheet or an archive's member; `head` holds the first rows with text."""

    name: str
    form: str
    rows: Callable[[], Iterator[Row]]
    head: list[Row] = field(default_factory=list)
    header: Row | None = None  # where it needs no search
    separator: str | None = None
    counts_from_1904: bool = False

    def __post_init__(self) -> None:
        first = islice(self.rows(), 0 if self.head else HEADER_WITHIN_LINES + SAMPLE_ROWS)
        self.head += map(Row.tidied, first)

    def under(self, header: Row, titles: list[Row]) -> Self:
        """The same table from a later header on, below the `titles` of its first."""
        below = islice((row for row in self.rows() if row.line > header.line), SAMPLE_ROWS)
        rest = copy(self)
        rest.header = header
        rest.head = [*titles, header, *map(Row.tidied, below)]
        return rest

    def batches(self, header: Row, first_line: int, used: Sequence[int]) -> Iterator[Batch]:
        """The columns `used` from `first_line` on, as text or float64. Can be called again."""
        rows, width = (row for row in self.rows() if row.line >= first_line), len(header.cells)
        while some := list(islice(rows, _BATCH_ROWS)):
            batch = as_batch([row for row in some if len(row.cells) == width], used)
            cause = tr("its number of cells differs from the header's")
            batch.rejects = [(row, cause) for row in some if len(row.cells) != width]
            yield batch


def grid_of(name: str, form: str, lines: Iterable[Iterable[object]]) -> Grid:
    """A table of typed cells that is small enough to hold whole."""
    rows = [Row(line, list(map(as_text, cells))).tidied() for line, cells in enumerate(lines, 1)]
    return Grid(name, form, rows.__iter__)


def as_text(value: object) -> str:
    """A typed cell as text that reads back the same whatever the file's other text suggests."""
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and "e" not in text else text  # never a thousand
    if isinstance(value, datetime):
        # Excel keeps a time as a fraction of a day, which can fall just short of the second.
        if value.microsecond >= 995_000 or value.microsecond <= 5_000:
            value = (value + timedelta(milliseconds=5)).replace(microsecond=0)
        return value.isoformat(" ")
    if isinstance(value, time):
        value = datetime.combine(datetime.min, value) - datetime.min
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return "" if value is None else str(value)


def tidy(cell: str) -> str:
    """A cell without the spaces and quotes around it, and without Excel's guard for text."""
    cell = cell.strip()[:_CELL_CHARACTERS]
    if '"' not in cell and "'" not in cell and "\ufeff" not in cell:
        return cell
    cell = cell.lstrip("\ufeff").removeprefix('="').strip('"')
    if cell.startswith("'"):
        cell = cell[1:].removesuffix("'")
    return cell.strip()


def looks_like_data(cells: Sequence[str]) -> bool:
    return bool(_DATA.search(",".join(cells)))


def find_header(rows: Iterable[Row], score: Scorer) -> tuple[int, Row | None]:
    """The row that names most keys; failing that, the last row of words above the data."""
    best, header, data_rows = 0, None, 0
    for row in rows:
        points = score(row.cells)
        is_data = looks_like_data(row.cells)
        if header and best >= 2 and data_rows and set(header.cells) <= set(row.cells):
            break  # the same header again, perhaps with more columns
        if points > best or (points == best and not is_data and _may_replace(row, header, best)):
            best, header, data_rows = points, row, 0
        else:
            data_rows += is_data
        if data_rows >= (3 if best >= 2 else SAMPLE_ROWS):
            break
    return best, header


def _may_replace(row: Row, header: Row | None, points: int) -> bool:
    """A title can name as many keys as the header below it, but has fewer cells."""
    if header is None:
        return True
    more = sum(map(bool, row.cells)) - sum(map(bool, header.cells))
    return more > 0 or (more == 0 and points == 1)


def as_batch(rows: Sequence[Row], used: Sequence[int]) -> Batch:
    """A batch from rows that all reach the last column used."""
    return Batch(
        np.array([row.line for row in rows], np.int64),
        {index: pa.array([row.cells[index] for row in rows], pa.string()) for index in used},
        lambda position: rows[position].tidied().cells,
    )
