"""The sheets of an Excel workbook."""

import re
import zipfile
from collections.abc import Iterator
from functools import partial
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
from spanwatch.exports.formats.grid import Grid, Row, as_text
from spanwatch.exports.problems import ProblemLog, quote
from spanwatch.language import tr

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s/>]")
_SHARED_CELL = re.compile(rb"""\bt=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")
_SHORT_TEXT_BYTES = 100


def sheets(stream: IO[bytes], prefix: str, mac: bool, log: ProblemLog) -> Iterator[Grid]:
    """The visible sheets that have cells. `mac` workbooks count their days from 1904."""
    try:
        book = CalamineWorkbook.from_filelike(stream)
        for about in book.sheets_metadata:
            if about.typ != SheetTypeEnum.WorkSheet:
                continue
            if about.visible != SheetVisibleEnum.Visible:
                text = tr("the hidden sheet {name} was not read", name=quote(about.name))
                log.add("parts", None, text)
                continue
            rows = partial(_rows, book.get_sheet_by_name(about.name, load_merged_cells=False))
            if (grid := Grid(prefix + about.name, "Excel sheet", rows, counts_from_1904=mac)).head:
                yield grid
    except CalamineError as error:
        cause = tr("is a damaged or password-protected workbook ({error})", error=error)
        raise Refused(cause) from None


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    for line, values in enumerate(sheet.iter_rows() if sheet.start else (), 1):
        if any(cells := [as_text(value) for value in values]):
            yield Row(line, cells)


def counts_from_1904(start: bytes) -> bool:
    """From an .xlsx's workbook.xml, or the first DATEMODE record of an .xls."""
    found = re.search(rb"""date1904=["'](\w)|\x22\0\x02\0([\0\x01])\0""", start)
    return bool(found and (found[1] or found[2]) in b"1t\x01")


def refuse_oversized(archive: zipfile.ZipFile) -> None:
    """Refuse a small workbook that would ask for all the memory.

    A sheet is loaded as a full rectangle, however far off its last cell is. A shared text is stored
    once, but loaded anew for each cell that shows it.
    """
    most_bytes = limits.WORKBOOK_UNPACKED_BYTES
    if sum(member.file_size for member in archive.infolist()) > most_bytes:
        cause = tr("the workbook unpacks to more than the limit of {size} GB; export as CSV")
        raise Refused(cause.format(size=most_bytes // limits.GB))
    members = [each for each in archive.infolist() if each.filename.lower().endswith(".xml")]
    shared = (archive.read(each) for each in members if "sharedstrings" in each.filename.lower())
    sizes = [len(item) for texts in shared for item in _SHARED_TEXT.split(texts)[1:]]
    long = {index: size for index, size in enumerate(sizes) if size > _SHORT_TEXT_BYTES}
    shown = 0
    for member in members:
        rows, columns, rest = 0, 0, b""
        with archive.open(member) as stream:
            while block := stream.read(4 * limits.MB):
                if long:
                    shown += sum(long.get(int(index), 0) for index in _SHARED_CELL.findall(block))
                if shown > most_bytes:
                    cause = tr("its cells hold more text than the limit of {size} GB")
                    raise Refused(cause.format(size=most_bytes // limits.GB))
                block, rest = rest + block, block[-500:]
                if cells := _FILLED_CELL.findall(block):
                    rows = max(rows, max(int(row[:12]) for _, row in cells))
                    columns = max(columns, *map(_column_number, {name for name, _ in cells}))
                if rows * columns > (most := limits.WORKBOOK_CELLS):
                    cause = tr(
                        "a sheet spans {rows:,} rows by {columns:,} columns, more than the limit "
                        "of {most:,} cells; clear stray cells or export as CSV"
                    )
                    raise Refused(cause.format(rows=rows, columns=columns, most=most))


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[:8][::-1]))
