"""Taking in the rows of one table: each gets a series, a time and its readings, or a reason."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from spanwatch.errors import Refused
from spanwatch.exports.dateorder import DateOrder
from spanwatch.exports.fields import Field
from spanwatch.exports.grid import Batch, Grid, Row, looks_like_data
from spanwatch.exports.headers import spelling
from spanwatch.exports.historian import Tag, place_tags
from spanwatch.exports.layout import Layout, NoReadings, scorer
from spanwatch.exports.naming import SeriesCodes, SeriesKey, labels
from spanwatch.exports.numbers import NumberReader
from spanwatch.exports.options import ReadOptions
from spanwatch.exports.problems import Problem, ProblemLog, quote
from spanwatch.exports.staging import Rows
from spanwatch.exports.stamps import StampReader, Stamps
from spanwatch.exports.timecolumns import TimeColumns
from spanwatch.exports.units import UNITS, compact, find_unit
from spanwatch.exports.values import Gauge
from spanwatch.exports.zones import NO_OFFSET, named_offset

_BAD_QUALITY = re.compile(r"(?i)bad|fail|invalid|questionable|uncertain|timeout|error|坏")
_SKIP, _NO_NAME = -1, -2
_DROPS_BEFORE_JUDGING = 2000


@dataclass(frozen=True)
class Channel:
    """Rows that one clock stamped in turn: those of a table, or of one quantity in a long one."""

    part: str
    zone: str | None
    issued_zone: str | None


@dataclass
class FileState:
    """What the tables of one file share."""

    options: ReadOptions
    log: ProblemLog = field(default_factory=ProblemLog)
    order: DateOrder = field(default_factory=DateOrder)
    series: SeriesCodes = field(default_factory=SeriesCodes)
    channels: list[Channel] = field(default_factory=list)
    zone_assumed: bool = False


class Intake:
    def __init__(self, grid: Grid, layout: Layout, state: FileState, log: ProblemLog) -> None:
        assert layout.time is not None
        self._grid, self._layout, self._state, self._log = grid, layout, state, log
        self._options = options = state.options
        self._time = layout.time
        self._tags: dict[str, Tag] = place_tags(grid, layout, options) if layout.is_long else {}
        self._zone = self._zone_of(layout.time)
        self._issued_zone = self._zone_of(layout.issued) if layout.issued else None
        self._stamps = StampReader(layout.time, state.order, self._zone)
        self._numbers = NumberReader(options, grid.separator)
        # Tags of one quantity and unit are read together, whatever their terminal.
        self._sources = list({(s.key, s.unit): s for s in layout.choice.fields[::-1]}.values())[
            ::-1
        ]
        self._gauges = [Gauge(source, options, log) for source in self._sources]
        self._first_channel = len(state.channels)
        channel = Channel(layout.part, self._zone, self._issued_zone)
        state.channels += [channel] * (len(self._sources) if layout.is_long else 1)
        self._preamble = {_outline(row.cells) for row in layout.preamble}
        self._header_line: int | None = None
        self._kept = self._dropped = 0
        self._first_drop: tuple[int, str] | None = None
        self._offsets: dict[bool, int] = {}  # the first line with, and without, an offset
        self._stranger: tuple[str, ...] | None = None

    def _zone_of(self, spec: TimeColumns) -> str | None:
        zone = spec.zone or self._options.timezone
        if spec.zone_name:
            try:
                named_offset(spec.zone_name, zone)
            except Refused as refusal:
                raise Refused(refusal.cause, self._layout.header.line) from None
        return zone

    def rows(self) -> Iterator[Rows]:
        layout = self._layout
        for batch in self._grid.batches(layout.header, layout.first_line, layout.used()):
            if rows := self._take(batch):
                yield rows
        self._refuse_if_mostly_dropped(10 if self._kept else 0)
        if not self._kept:
            raise NoReadings("has no readings below its header", layout.header.line)
        for gauge in self._gauges:
            try:
                gauge.judge()
            except Refused as refusal:
                raise Refused(refusal.cause, refusal.line or layout.first_line) from None
        for doubt in layout.choice.doubts:
            self._log.add("columns", layout.header.line, f"left out: {doubt}")
        if self._zone is None and False in self._offsets:
            self._state.zone_assumed = True
            if True in self._offsets:
                raise Refused(
                    f"this time has no offset, but that on line {self._offsets[True]} has one; "
                    "set timezone in spanwatch.toml to the zone of those without",
                    self._offsets[False],
                )

    def _take(self, batch: Batch) -> Rows | None:
        stamps = self._stamps.read(batch.columns, batch.lines)
        timed, issued = stamps.readable, None
        if self._layout.issued:
            reader = StampReader(self._layout.issued, self._state.order, self._issued_zone)
            issued = reader.read(batch.columns, batch.lines)
            timed = timed & issued.readable
        lines, columns = batch.lines, batch.columns
        if not timed.all():
            lines, columns = lines[timed], {i: c.filter(timed) for i, c in columns.items()}
        series, source = self._series(columns, lines)
        self._kept += int(np.sum(series != _NO_NAME))
        self._account_for(batch, np.flatnonzero(~timed), np.flatnonzero(timed)[series == _NO_NAME])
        named = series >= 0
        if not named.any():
            return None
        keep: slice | np.ndarray = slice(None)
        if not (timed.all() and named.all()):
            keep = np.flatnonzero(timed)[named]
            lines, series, source = lines[named], series[named], source[named]
            columns = {index: cells.filter(named) for index, cells in columns.items()}

        rows = {
            "series": series.astype(np.uint16),
            "line": lines.astype(np.uint32),
            "channel": (self._first_channel + source).astype(np.int32),
            **_stamp_columns("", stamps, keep),
        }
        if issued:
            rows |= _stamp_columns("issued_", issued, keep) | {"issued": np.ones(len(lines), bool)}
        has_offset = rows["offset_s"] != NO_OFFSET
        for answer in (True, False):
            if answer not in self._offsets and (found := has_offset == answer).any():
                self._offsets[answer] = int(lines[found.argmax()])
        return rows | self._readings(columns, lines, source)

    def _series(
        self, columns: dict[int, pa.Array], lines: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's series code and, in a long table, the index of its source."""
        at = self._layout.labels
        wanted = [columns[at[key]] if key in at else None for key in ("terminal", "phase", "tag")]
        found = labels(wanted, len(lines))
        series, source = np.full(len(found.values), _SKIP), np.zeros(len(found.values), int)
        for index, (name, phase, tag) in enumerate(found.values if len(lines) else ()):
            line = int(lines[found.first[index]])
            if self._layout.is_long:
                if tag not in self._tags:
                    continue
                placed = self._tags[tag]
                source[index] = self._source_index(placed.source)
                name = name if "terminal" in at else placed.terminal
            if self._options.kind == "thermal":
                self._refuse_second_station((name, phase), line)
                name = phase = ""
            elif "terminal" in at and (not name or "\ufffd" in name):
                series[index] = _NO_NAME
                continue
            key = SeriesKey(name, phase, "" if name else self._layout.part)
            series[index] = self._state.series.code(key, line)
        return series[found.at], source[found.at]

    def _source_index(self, source: Field) -> int:
        return [(one.key, one.unit) for one in self._sources].index((source.key, source.unit))

    def _refuse_second_station(self, names: tuple[str, ...], line: int) -> None:
        if not any(names):
            return
        self._stranger = self._stranger or names
        if names != self._stranger and not self._layout.is_long:
            first, second = (quote(" ".join(filter(None, n))) for n in (self._stranger, names))
            raise Refused(
                f"holds readings of both {first} and {second}, but a folder under thermal/ is one "
                "conductor of one span; give each its own file and folder",
                line,
            )

    def _readings(
        self, columns: dict[int, pa.Array], lines: np.ndarray, source: np.ndarray
    ) -> Rows:
        at = self._layout.labels
        if not self._layout.is_long:
            cells = [columns[one.index] for one in self._sources]
            numbers = self._numbers.read(self._sources, cells, [lines] * len(cells))
            return {
                gauge.source.column: gauge.convert(values, column, lines)
                for gauge, values, column in zip(self._gauges, numbers, cells, strict=True)
            }
        if "quality" in at:
            quality = labels([columns[at["quality"]]], len(lines))
            bad = np.array([bool(_BAD_QUALITY.search(text)) for (text,) in quality.values])
            source = np.where(bad[quality.at], -1, source)
        picks = [np.flatnonzero(source == index) for index in range(len(self._sources))]
        cells = [columns[at["value"]].take(pick) for pick in picks]
        numbers = self._numbers.read(self._sources, cells, [lines[pick] for pick in picks])
        readings = {one.column: np.full(len(lines), np.nan) for one in self._sources}
        for gauge, values, column, pick in zip(self._gauges, numbers, cells, picks, strict=True):
            readings[gauge.source.column][pick] = gauge.convert(values, column, lines[pick])
        return readings

    def _account_for(self, batch: Batch, untimed: np.ndarray, unnamed: np.ndarray) -> None:
        """Record the rows that are left out, but for blank ones and repeats of the header."""
        text = "the row ends early; its last cells count as missing"
        self._log.extend("short rows", len(batch.padded), (Problem(n, text) for n in batch.padded))
        if len(untimed):
            filled = [cells.is_valid().to_numpy(False) for cells in batch.columns.values()]
            untimed = untimed[np.any(filled, axis=0)[untimed]]
        left: list[tuple[int, int, Row | None, str]]
        left = [(row.line, -1, row, cause) for row, cause in batch.rejects]
        left += [(int(batch.lines[i]), i, None, "") for i in untimed.tolist()]
        left += [
            (int(batch.lines[i]), i, None, "it has no readable terminal") for i in unnamed.tolist()
        ]
        for line, position, rejected, cause in sorted(left, key=lambda item: item[0]):
            row = rejected or Row(line, batch.row(position))
            if any(row.cells) and not self._repeats_header(row):
                self._drop(row, cause or self._bad_time(row))

    def _bad_time(self, row: Row) -> str:
        specs = [spec for spec in (self._time, self._layout.issued) if spec]
        text = " ".join(row.cells[i] for spec in specs for i in spec.parts.values()).strip()
        return f"{quote(text)} is not a date and time" if text else "it has no time"

    def _repeats_header(self, row: Row) -> bool:
        """Whether the row is the header or a title again. Refuses a header that has changed."""
        if _outline(row.cells) in self._preamble:
            if _outline(row.cells) == _outline(self._layout.header.cells):
                self._header_line = row.line
            return True
        if looks_like_data(row.cells):
            return False
        under_header = self._header_line is not None and row.line - self._header_line <= 2
        units = under_header and any(find_unit(c, d) for c in row.cells for d in UNITS)
        names = scorer(self._options)(row.cells) >= 2 and len(row.cells) > 1
        if units or names:
            raise Refused(
                f"the {'units' if units else 'columns'} change here, to "
                f"{quote(', '.join(row.cells))}; split the file at this line",
                row.line,
            )
        return False

    def _drop(self, row: Row, cause: str) -> None:
        text = quote(", ".join(row.cells).rstrip(", "))
        self._log.add("dropped rows", row.line, f"dropped the row {text}: {cause}")
        # Lines of a footer say nothing about whether the data was understood.
        far = row.line - self._layout.first_line > self._kept + _DROPS_BEFORE_JUDGING
        if far or sum(map(bool, row.cells)) > 1 or looks_like_data(row.cells):
            self._dropped += 1
            self._first_drop = self._first_drop or (row.line, cause)
            self._refuse_if_mostly_dropped(_DROPS_BEFORE_JUDGING)

    def _refuse_if_mostly_dropped(self, allowed: int) -> None:
        if self._first_drop and self._dropped > max(self._kept, allowed):
            line, cause = self._first_drop
            raise Refused(f"most rows cannot be read, beginning with this one: {cause}", line)


def _outline(cells: list[str]) -> str:
    return "|".join(compact(spelling(cell)) for cell in cells).rstrip("|")


def _stamp_columns(prefix: str, stamps: Stamps, keep: slice | np.ndarray) -> Rows:
    return {prefix + name: getattr(stamps, name)[keep] for name in ("wall", "day", "offset_s")}
