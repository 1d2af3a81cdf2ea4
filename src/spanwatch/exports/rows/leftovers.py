"""The rows of a table that give no reading: which to pass over, to record, or to refuse it for."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from spanwatch.errors import Refused
from spanwatch.exports.columns.headers import spelling
from spanwatch.exports.columns.units import compact
from spanwatch.exports.formats.grid import Batch, Row, Scorer, looks_like_data
from spanwatch.exports.formats.layout import Layout, has_unit, is_header
from spanwatch.exports.problems import Problem, ProblemLog, quote
from spanwatch.exports.times.timecolumns import shape
from spanwatch.language import tr

_DROPS_BEFORE_JUDGING = 2000
_GARBLED = re.compile(r"[\x00-\x08\x0e-\x1f\ufffd]")


class Leftovers:
    """`kept` is the count of the rows that were read, which the caller keeps up."""

    def __init__(self, layout: Layout, score: Scorer, log: ProblemLog) -> None:
        self.kept = 0
        self._layout = layout
        self._score = score
        self._log = log
        self._preamble = {_outline(row.cells) for row in layout.preamble}
        self._repeat: Row | None = None  # the latest repeat of the header
        self._dropped = 0
        self._first_drop: tuple[int, str] | None = None
        width, at = len(layout.header.cells), min(layout.time.parts.values()) if layout.time else 0
        wide = (row for row in layout.titles if len(row.cells) == width)
        above = [row for row in wide if shape([row.cells[at]]) in ("stamp", "date")]
        for row in above if len(above) > 1 else ():
            self._drop(row, tr("it stands above the header"))

    def find_new_header(self, batch: Batch, untimed: np.ndarray) -> Row | None:
        """The first header in a batch whose columns or units differ from the table's."""
        header, misfits = self._layout.header, {row.line: row for row, _ in batch.rejects}
        for row, _ in self._left(batch, untimed):
            if _outline(row.cells) == _outline(header.cells):
                self._repeat = row
            if _outline(row.cells) in self._preamble or looks_like_data(row.cells):
                continue
            if is_header(row, self._score):
                # A header that is cut or garbled is a bad line, unless the next row has its width.
                text, below = ",".join(row.cells).rstrip(","), misfits.get(row.line + 1)
                damaged = text in ",".join(header.cells) or _GARBLED.search(text)
                if not damaged or (below and len(below.cells) == len(row.cells)):
                    return row
                continue
            if self._repeat and row.line - self._repeat.line <= 2 and has_unit(row):
                return self._repeat
        return None

    def account_for(
        self, batch: Batch, untimed: np.ndarray, unnamed: np.ndarray, end_line: float
    ) -> None:
        """Record the rows left out above `end_line`, but for blanks and repeats of the header."""
        text = tr("the row ends early; its last cells count as missing")
        short = [Problem(line, text) for line in batch.padded if line < end_line]
        self._log.extend("short rows", len(short), short)
        text = tr(
            "from here on the rows have more cells than the header; the new ones are not read"
        )
        wide = [Problem(line, text) for line in batch.widened if line < end_line]
        self._log.extend("new columns", len(wide), wide)
        for row, cause in self._left(batch, untimed, unnamed.tolist()):
            if row.line >= end_line:
                break
            if _outline(row.cells) not in self._preamble:
                self._drop(row, cause or self._bad_time(row))

    def _left(
        self, batch: Batch, untimed: np.ndarray, unnamed: Sequence[int] = ()
    ) -> Iterator[tuple[Row, str]]:
        """The rows with text but no reading, in order, with any cause other than the time."""
        if len(untimed):
            filled = [cells.is_valid().to_numpy(False) for cells in batch.columns.values()]
            untimed = untimed[np.any(filled, axis=0)[untimed]]
        left: list[tuple[int, int, Row | None, str]]
        left = [(row.line, -1, row, cause) for row, cause in batch.rejects]
        left += [(int(batch.lines[i]), i, None, "") for i in untimed.tolist()]
        left += [
            (int(batch.lines[i]), i, None, tr("it has no readable terminal or position"))
            for i in unnamed
        ]
        for line, position, rejected, cause in sorted(left, key=lambda item: item[0]):
            row = rejected or Row(line, batch.row(position))
            if any(row.cells):
                yield row, cause

    def _bad_time(self, row: Row) -> str:
        specs = [spec for spec in (self._layout.time, self._layout.issued) if spec]
        text = " ".join(row.cells[i] for spec in specs for i in spec.parts.values()).strip()
        return (
            tr("{text} is not a date and time", text=quote(text)) if text else tr("it has no time")
        )

    def _drop(self, row: Row, cause: str) -> None:
        text = quote(", ".join(row.cells).rstrip(", "))
        message = tr("dropped the row {text}: {cause}", text=text, cause=cause)
        self._log.add("dropped rows", row.line, message)
        # Lines of a footer say nothing about whether the data was understood.
        far = row.line - self._layout.first_line > self.kept + _DROPS_BEFORE_JUDGING
        if far or sum(map(bool, row.cells)) > 1 or looks_like_data(row.cells):
            self._dropped += 1
            self._first_drop = self._first_drop or (row.line, cause)
            self._refuse_if_mostly_dropped(_DROPS_BEFORE_JUDGING)

    def judge(self) -> None:
        """Refuse a table that has ended with more rows dropped than kept."""
        self._refuse_if_mostly_dropped(10 if self.kept else 0)

    def _refuse_if_mostly_dropped(self, allowed: int) -> None:
        if self._first_drop and self._dropped > max(self.kept, allowed):
            line, cause = self._first_drop
            message = tr("most rows cannot be read, beginning with this one: {cause}", cause=cause)
            raise Refused(message, line)


def _outline(cells: list[str]) -> str:
    return "|".join(compact(spelling(cell)) for cell in cells).rstrip("|")
