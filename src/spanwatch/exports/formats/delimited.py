"""Delimited text. Regular blocks go through pyarrow; the others are split line by line."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.formats.gained import COMPARED_ROWS, place_of_new_cells
from spanwatch.exports.formats.grid import (
    SAMPLE_ROWS,
    Batch,
    Grid,
    Row,
    Scorer,
    as_batch,
    looks_like_data,
    tidy,
)
from spanwatch.exports.formats.separators import (
    BLANK_SEPARATORS,
    SEPARATORS,
    choose_separator,
    split_line,
    split_rows,
    tidy_rows,
)
from spanwatch.exports.formats.text import Decoding
from spanwatch.language import tr, trn

_CLOCK_WORD = re.compile(r"\d{1,2}:\d\d\S*|[AaPp][Mm]")
_DIGITS = str.maketrans("123456789", "0" * 9, "-")
_IRREGULAR_LINES = 200_000
_HEAD_BYTES = 2 * limits.MB
_HEAD_LINES = limits.HEADER_WITHIN_LINES + SAMPLE_ROWS

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass
class _SoFar:
    """What one pass over a table's blocks carries from each to the next."""

    header: Row
    used: Sequence[int]
    last_lines: list[bytes] = field(default_factory=list)
    new_cells_at: dict[int, int] = field(default_factory=dict)  # by the width of a row with some

    def without_new_cells(self, cells: list[str]) -> list[str]:
        if len(cells) not in self.new_cells_at:
            return cells
        at = self.new_cells_at[len(cells)]
        return cells[:at] + cells[at + len(cells) - len(self.header.cells) :]


class DelimitedGrid(Grid):
    def __init__(self, name: str, opener: Opener, score: Scorer, decoding: Decoding) -> None:
        self._opener, self._decoding = opener, decoding
        with opener() as stream:
            blocks = decoding.lines(stream)
            first = list(islice(blocks, 2))
            self._whole = None if next(blocks, None) else first  # A small file is decoded once.
        start = b"".join(block[:_HEAD_BYTES] for _, block in first).split(b"\n", _HEAD_LINES)
        lines = [line.decode(errors="replace") for line in start[:_HEAD_LINES]]
        if lines[0].count("\0") > 2 or lines[0].lstrip().startswith("<"):
            raise Refused(tr("is not a table of text; export it as CSV, Excel or Parquet"), 1)
        self._separator, header = choose_separator(lines, score)
        head, below = [], 0
        for row in tidy_rows(lines, self._separator):
            if header and row.line > header.line:
                row, below = self._rejoined(row, len(header.cells)), below + 1
            head.append(row)
            if below == SAMPLE_ROWS:
                break
        parted = (SEPARATORS | BLANK_SEPARATORS)[self._separator]
        form = f"{decoding.label} text, separated by {parted}"
        super().__init__(name, form, self._rows, head, separator=self._separator)

    def _rows(self) -> Iterator[Row]:
        for line, block in self._blocks():
            yield from split_rows(block.decode(errors="replace").split("\n"), self._separator, line)

    def batches(self, header: Row, first_line: int, used: Sequence[int]) -> Iterator[Batch]:
        so_far = _SoFar(header, used)
        for line, block in self._blocks():
            if line < first_line:
                *skipped, block = block.split(b"\n", first_line - line)
                if len(skipped) < first_line - line:
                    continue
                line = first_line
            if block.endswith(b"\n"):
                yield from self._whole_lines(line, block, so_far)
            elif block:
                yield self._last_line(line, block, so_far)

    def _whole_lines(self, line: int, block: bytes, so_far: _SoFar) -> Iterator[Batch]:
        batch = self._regular(line, block, so_far.header, so_far.used)
        if batch or block.count(b"\n") <= _IRREGULAR_LINES:
            yield batch or self._irregular(line, block, so_far)
            so_far.last_lines = block[-8000:].split(b"\n")[1:-1]
        else:
            ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
            half = len(ends) // 2
            yield from self._whole_lines(line, block[: ends[half - 1]], so_far)
            yield from self._whole_lines(line + half, block[ends[half - 1] :], so_far)

    def _blocks(self) -> Iterator[tuple[int, bytes]]:
        if self._whole is not None:
            yield from self._whole
            return
        with self._opener() as stream:
            yield from self._decoding.lines(stream)

    def _regular(self, line: int, block: bytes, header: Row, used: Sequence[int]) -> Batch | None:
        """The block, if each line of it is one row of the same width."""
        if len(self._separator) > 1:
            return None
        width = len(self._cells(block[: block.find(b"\n")]))
        if width < _named_width(header, used) or width > limits.COLUMNS:
            return None
        beyond = range(len(header.cells), width)
        wanted = [str(index) for index in chain(used, beyond)]
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(block),
                arrow_csv.ReadOptions(
                    use_threads=False,
                    block_size=len(block) + 1,
                    column_names=[str(index) for index in range(width)],
                ),
                arrow_csv.ParseOptions(delimiter=self._separator, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(
                    include_columns=wanted,
                    column_types=dict.fromkeys(wanted, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            ).combine_chunks()
        except pa.ArrowInvalid:
            return None
        if b'"' in block and (table.num_rows != block.count(b"\n") or block.count(b'"') % 2):
            return None
        if any(pc.count(table[str(index)]).as_py() for index in beyond):
            return None
        texts = cache(lambda: block.split(b"\n"))
        return Batch(
            np.arange(line, line + table.num_rows),
            {index: table[str(index)].chunk(0) for index in used},
            lambda position: list(map(tidy, self._cells(texts()[position]))),
        )

    def _cells(self, line: bytes) -> list[str]:
        return split_line(line.decode(errors="replace"), self._separator)

    def _irregular(self, line: int, block: bytes, so_far: _SoFar) -> Batch:
        header, used = so_far.header, so_far.used
        width, most = _named_width(header, used), len(header.cells)
        texts = block.decode(errors="replace").split("\n")
        rows = [self._rejoined(row, most) for row in split_rows(texts, self._separator, line)]
        is_whole = _trimmed_rows(rows, width, used) if self._separator in SEPARATORS else set()
        widened = self._place_new_cells(rows, so_far)
        kept, rejects = [], []
        for row in rows:
            count = len(row.cells)
            if row.line in is_whole:
                kept.append(Row(row.line, row.cells + [""] * (width - count)))
            elif count in so_far.new_cells_at and looks_like_data(row.cells):
                kept.append(Row(row.line, so_far.without_new_cells(row.cells)))
            elif count < width or (count > most and any(map(str.strip, row.cells[most:]))):
                cause = trn(
                    "it has {n} cell and the header has {width}",
                    "it has {n} cells and the header has {width}",
                    count,
                    width=width,
                )
                rejects.append((row.tidied(), cause))
            else:
                kept.append(row)
        batch = as_batch(kept, used)
        batch.rejects, batch.padded, batch.widened = rejects, sorted(is_whole), widened
        return batch

    def _place_new_cells(self, rows: list[Row], so_far: _SoFar) -> list[int]:
        """Find where rows that are too wide have gained cells. Returns the first line of each."""
        most = len(so_far.header.cells)
        by_width: dict[int, list[Row]] = {}
        for row in rows:
            if any(map(str.strip, row.cells[most:])) and looks_like_data(row.cells):
                by_width.setdefault(len(row.cells), []).append(row)
        found = []
        for width, wide in by_width.items():
            # A lone row is more likely to be two lines run together.
            if width in so_far.new_cells_at or len(wide) < 2:
                continue
            earlier = list(map(self._cells, so_far.last_lines))
            earlier += [row.cells for row in rows if row.line < wide[0].line]
            above = [so_far.without_new_cells(cells) for cells in earlier[-COMPARED_ROWS:]]
            above = [cells for cells in above if len(cells) == most and looks_like_data(cells)]
            at = place_of_new_cells(above, [r.cells for r in wide[:COMPARED_ROWS]], so_far.used)
            if at is not None:
                so_far.new_cells_at[width] = at
                found.append(wide[0].line)
        return found

    def _last_line(self, line: int, block: bytes, so_far: _SoFar) -> Batch:
        """A line with no line feed may be whole, or be a row that was still being written."""
        cells, earlier = self._cells(block), map(self._cells, so_far.last_lines)
        last, used = len(cells) - 1, so_far.used
        lengths = [len(row[last]) for row in earlier if len(row) > last and row[last]]
        if block.count(b'"') % 2 or (
            last in used and len(lengths) >= 10 and 0 < len(cells[last]) < min(lengths)
        ):
            batch = as_batch([], used)
            batch.rejects = [(Row(line, cells).tidied(), tr("the file ends in mid-row"))]
            return batch
        return self._irregular(line, block, so_far)

    def _rejoined(self, row: Row, width: int) -> Row:
        """Spaces also part a date from its time of day, under what is one header."""
        if self._separator in SEPARATORS or len(row.cells) <= width:
            return row
        cells = list(row.cells)
        for index in range(len(cells) - 1, 0, -1):
            if len(cells) > width and _CLOCK_WORD.fullmatch(cells[index]):
                cells[index - 1] += " " + cells.pop(index)
        return Row(row.line, cells)


def _trimmed_rows(rows: list[Row], width: int, used: Sequence[int]) -> set[int]:
    """The lines of short rows that lack only empty cells at their end, as some programs save them.

    Any other short row has lost something, and what is left may be cut or in the wrong column.
    """
    short = [row for row in rows if len(row.cells) < width and looks_like_data(row.cells)]
    full = [row.cells for row in rows if len(row.cells) >= width] if short else []
    if not all(cells[-1] for cells in full):
        return set()
    if 2 * len(short) > len(rows) and all(len(row.cells) > max(used) for row in short):
        return {row.line for row in short}  # a column for remarks, mostly unused
    if len(short) < 3:
        return set()
    shapes = [{cells[index].translate(_DIGITS) for cells in full} | {""} for index in used]
    return {
        row.line
        for row in short
        if row.cells[-1]
        and all(
            index >= len(row.cells) or row.cells[index].translate(_DIGITS) in seen
            for index, seen in zip(used, shapes, strict=True)
        )
    }


def _named_width(header: Row, used: Sequence[int]) -> int:
    return max(*used, *(index for index, cell in enumerate(header.cells) if cell)) + 1
