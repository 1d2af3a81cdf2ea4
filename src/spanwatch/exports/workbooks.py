"""The sheets of an Excel workbook."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from itertools import islice
from typing import IO

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.grid import SAMPLE_ROWS, Batch, Row, as_batch, tidy
from spanwatch.exports.problems import ProblemLog, quote

_BATCH_ROWS = 50_000
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s/>]")
_SHARED_CELL = re.compile(rb"""\bt=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")
_SHORT_TEXT_BYTES = 100


class SheetGrid:
    form = "Excel sheet"
    separator: str | None = None

    def __init__(self, name: str, sheet: CalamineSheet) -> None:
        self.name = name
        self._sheet = sheet
        first = islice(self._rows(), limits.HEADER_WITHIN_LINES + SAMPLE_ROWS)
        self.head = [Row(row.line, [tidy(cell) for cell in row.cells]) for row in first]

    def batches(self, header: Row, first_line: int, used: Sequence[int]) -> Iterator[Batch]:
        rows = (row for row in self._rows() if row.line >= first_line)
        while some := list(islice(rows, _BATCH_ROWS)):
            yield as_batch(some, used)

    def _rows(self) -> Iterator[Row]:
        if self._sheet.start is None:
            return
        for line, values in enumerate(self._sheet.iter_rows(), 1):
            if any(cells := [_text(value) for value in values]):
                yield Row(line, cells)


def sheets(stream: IO[bytes], prefix: str, log: ProblemLog) -> Iterator[SheetGrid]:
    """The visible sheets that have cells."""
    try:
        book = CalamineWorkbook.from_filelike(stream)
        for about in book.sheets_metadata:
            if about.typ != SheetTypeEnum.WorkSheet:
                continue
            if about.visible != SheetVisibleEnum.Visible:
                log.add("parts", None, f"the hidden sheet {quote(about.name)} was not read")
                continue
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            grid = SheetGrid(prefix + about.name, sheet)
            if grid.head:
                yield grid
    except CalamineError as error:
        raise Refused(f"is a damaged or password-protected workbook ({error})") from None


def refuse_oversized(archive: zipfile.ZipFile) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell can ask for all the memory."""
    if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_UNPACKED_BYTES:
        size = limits.WORKBOOK_UNPACKED_BYTES // limits.GB
        raise Refused(f"the workbook unpacks to more than the limit of {size} GB; export as CSV")
    _refuse_repeated_text(archive)
    for member in archive.infolist():
        if not member.filename.lower().endswith(".xml"):
            continue
        rows, columns, rest = 0, 0, b""
        with archive.open(member) as stream:
            while block := stream.read(4 * limits.MB):
                block, rest = rest + block, block[-500:]
                if cells := _FILLED_CELL.findall(block):
                    rows = max(rows, max(int(row[:12]) for _, row in cells))
                    columns = max(columns, *map(_column_number, {name for name, _ in cells}))
                if rows * columns > limits.WORKBOOK_CELLS:
                    raise Refused(
                        f"a sheet spans {rows:,} rows by {columns:,} columns, more than the limit "
                        f"of {limits.WORKBOOK_CELLS:,} cells; clear stray cells or export as CSV"
                    )


def _refuse_repeated_text(archive: zipfile.ZipFile) -> None:
    """A shared text is stored once, but loaded anew for each cell that shows it."""
    names = [name for name in archive.namelist() if name.lower().endswith(".xml")]
    sizes = [
        len(item)
        for name in names
        if "sharedstrings" in name.lower()
        for item in _SHARED_TEXT.split(archive.read(name))[1:]
    ]
    long = {index: size for index, size in enumerate(sizes) if size > _SHORT_TEXT_BYTES}
    total = 0
    for name in names if long else ():
        with archive.open(name) as stream:
            while block := stream.read(4 * limits.MB):
                total += sum(long.get(int(index), 0) for index in _SHARED_CELL.findall(block))
                if total > limits.WORKBOOK_UNPACKED_BYTES:
                    size = limits.WORKBOOK_UNPACKED_BYTES // limits.GB
                    raise Refused(f"its cells hold more text than the limit of {size} GB")


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[:8][::-1]))


def _text(value: object) -> str:
    """A cell as text that reads back the same whatever the file's other text suggests."""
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
    return str(value)
