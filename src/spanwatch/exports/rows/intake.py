"""Taking in the rows of one table: each gets a series, a time and its readings, or a reason."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.arrays import Columns
from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.advice import setting
from spanwatch.exports.columns import coordinates, positions
from spanwatch.exports.columns.fields import Field
from spanwatch.exports.columns.placing import lay_out
from spanwatch.exports.columns.quality import bad_marks
from spanwatch.exports.columns.quantities import WIND_SOURCE
from spanwatch.exports.formats.grid import Batch, Grid, Row
from spanwatch.exports.formats.layout import Layout, NoReadings, scorer
from spanwatch.exports.options import ReadOptions
from spanwatch.exports.problems import ProblemLog, quote
from spanwatch.exports.rows.leftovers import Leftovers
from spanwatch.exports.rows.naming import SeriesKey, garbled_names, labels
from spanwatch.exports.rows.numbers import NumberReader
from spanwatch.exports.rows.values import Gauge
from spanwatch.exports.stated import issue_above, places_above
from spanwatch.exports.times.dateorder import DateOrder
from spanwatch.exports.times.stamps import StampReader, Stamps
from spanwatch.exports.times.timecolumns import TimeColumns
from spanwatch.exports.times.zones import NO_OFFSET
from spanwatch.language import tr

NEW_HEADER = tr("the columns change here, to {headers}")

_SKIP, _NO_NAME = -1, -2
_TOO_MANY_SERIES = tr(
    "has more than the limit of {series:,} terminals; check that the terminal column is the right "
    "one"
)
_LABELS = ("terminal", "phase", "tag", "sensor", "report")


@dataclass
class Channel:
    """Rows that one clock stamped in turn: those of a table, a sensor, or one kind of tag."""

    zone: str | None
    issued_zone: str | None
    sensor: str
    offer: Callable[..., str]  # words a setting for its time
    left_out: set[str] = field(default_factory=set)  # columns found wrong once all was read


@dataclass
class FileState:
    """What the tables of one file share."""

    options: ReadOptions
    log: ProblemLog = field(default_factory=ProblemLog)
    order: DateOrder = field(default_factory=DateOrder)
    series: dict[SeriesKey, int] = field(default_factory=dict)  # numbered as they appear
    channels: list[Channel] = field(default_factory=list)
    wind_sources: list[str] = field(default_factory=list)  # rows hold an index into these
    zone_assumed: bool = False


class Intake:
    """A feed is the gauges that one row fills: all of a terminal's, or in a long table one."""

    def __init__(self, grid: Grid, layout: Layout, state: FileState, log: ProblemLog) -> None:
        assert layout.time is not None
        self._grid, self._layout, self._state, self._log = grid, layout, state, log
        self._options, self._time = state.options, layout.time
        self._numbers = NumberReader(state.options, grid.separator)
        self._leftovers = Leftovers(layout, scorer(state.options), log)
        self._feeds: list[list[Gauge]] = []
        self._tags: dict[str, tuple[int, str]] = {}  # the feed and the terminal
        feeds: dict[object, int] = {}
        for one in layout.choice.fields:
            # Tags of one quantity and unit are read together, whatever their terminal.
            feed = feeds.setdefault(_reading(one) if layout.is_long else one.terminal, len(feeds))
            self._feeds += [[]] * (feed == len(self._feeds))
            if not (layout.is_long and self._feeds[feed]):
                self._feeds[feed].append(Gauge(one, state.options, log, layout.provider.missing))
            self._tags[one.header] = feed, one.terminal
        self._bad: dict[int, set[str]] = {}
        for index, flag in layout.flags.items():
            marks = {mark for (mark,) in layout.distinct(grid, [index])}
            if bad := bad_marks(flag, marks, layout.is_long, state.options, log):
                self._bad[index] = bad
        self._channels: dict[tuple[int, str, str | None], int] = {}
        self._offsets: dict[bool, int] = {}  # the first line with, and without, an offset
        self._station = ""
        self._new_header: Row | None = None
        self._issue = self._issue_above()

    def _issue_above(self) -> Stamps | None:
        """The time of issue that stands above a forecast's table."""
        wanted = self._options.kind == "forecast" and not self._layout.issued
        text = issue_above(self._layout.titles) if wanted else None
        if not text or "issued" in self._options.columns.switched_off():
            return None
        order = DateOrder()
        reader = StampReader(TimeColumns({"stamp": 0}, zone=self._time.zone), order, False)
        with suppress(Refused):
            issue = reader.read({0: pa.array([text])}, np.ones(1, int))
            midnight = order.settle(self._options.date_order)[issue.day]
            if issue.readable[0]:
                return issue._replace(wall=issue.wall + midnight, day=0 * issue.day)
        cause = tr("the time of issue {time} is unclear; write it year first", time=quote(text))
        self._log.leave_out(None, cause)
        return None

    def rows(self) -> Iterator[Columns]:
        """The table's rows. Where its header changes, the rest is laid out anew."""
        yield from self._rows_under_header()
        part, changes = self, 0
        while header := part._new_header:
            grid = self._grid.under(header, self._layout.titles)
            layout, headers = lay_out(grid, self._options), quote(", ".join(header.cells))
            cause = NEW_HEADER.format(headers=headers)
            if not any(map(any, layout.samples)):
                return  # its rows are yet to be written
            if layout.fault:
                raise Refused(f"{cause}: {layout.fault.cause}", header.line)
            if any(part._layout.units) and not any(layout.units):
                cause = tr("{cause}, with no row of units; add one", cause=cause)
                raise Refused(cause, header.line)
            self._log.add("new columns", header.line, cause)
            part, changes = Intake(grid, layout, self._state, self._log), changes + 1
            if changes > limits.HEADER_CHANGES:
                cause = tr("changes its header more than the limit of {most} times")
                raise Refused(cause.format(most=limits.HEADER_CHANGES))
            yield from part._rows_under_header()

    def _rows_under_header(self) -> Iterator[Columns]:
        layout = self._layout
        for batch in self._grid.batches(layout.header, layout.first_line, layout.used()):
            yield from self._take(batch)
            if self._new_header:
                break
        self._leftovers.judge()
        if not self._offsets and (self._new_header or self._log.count("new columns")):
            return
        if not self._offsets:
            raise NoReadings(tr("has no readings below its header"), layout.header.line)
        self._judge_columns()
        for cause in layout.choice.left_out:
            self._log.leave_out(layout.header.line, cause)
        for assumed in layout.assumed if False in self._offsets else ():
            self._log.assume(assumed)
        if self._time.zone is None and False in self._offsets:
            self._state.zone_assumed = True
            if True in self._offsets:
                cause = tr(
                    "this time has no offset, but that on line {line} has one; set timezone in "
                    "spanwatch.toml to the zone of those without"
                )
                raise Refused(cause.format(line=self._offsets[True]), self._offsets[False])

    def _judge_columns(self) -> None:
        gauges = [(feed, gauge) for feed, ours in enumerate(self._feeds) for gauge in ours]
        faults = [gauge.judge(self._layout.first_line) for _, gauge in gauges]
        if faults[0] and all(faults):
            raise faults[0]
        for (feed, gauge), fault in zip(gauges, faults, strict=True):
            if fault:
                self._log.leave_out(fault.line, fault.cause)
                for channel in (code for key, code in self._channels.items() if key[0] == feed):
                    self._state.channels[channel].left_out.add(gauge.source.column)

    def _take(self, batch: Batch) -> Iterator[Columns]:
        layout, stamps = self._layout, {}
        for prefix, spec in (("", layout.time), ("issued_", layout.issued)):
            if spec:
                reader = StampReader(spec, self._state.order, self._grid.counts_from_1904)
                stamps[prefix] = reader.read(batch.columns, batch.lines)
        if self._issue:
            stamps["issued_"] = Stamps(*(part.repeat(len(batch.lines)) for part in self._issue))
        readable = np.all([one.readable for one in stamps.values()], axis=0)
        untimed = np.flatnonzero(~readable)
        self._new_header = self._leftovers.find_new_header(batch, untimed)
        end_line = self._new_header.line if self._new_header else np.inf
        timed = np.flatnonzero(readable & (batch.lines < end_line))
        lines, columns = batch.lines[timed], _taken(self._without_bad(batch), timed)
        for feed in range(1 if layout.is_long else len(self._feeds)):
            series, feeds, channel = self._series(columns, lines, feed)
            if not feed:
                self._leftovers.kept += int(np.sum(series != _NO_NAME))
                self._leftovers.account_for(batch, untimed, timed[series == _NO_NAME], end_line)
            if not len(kept := np.flatnonzero(series >= 0)):
                continue
            rows = {
                "series": series[kept].astype(np.uint16),
                "line": lines[kept].astype(np.uint32),
                "channel": channel[kept],
            }
            at = timed[kept]
            for prefix, one in stamps.items():
                rows |= {prefix + n: getattr(one, n)[at] for n in ("wall", "day", "offset_s")}
            if "issued_" in stamps:
                rows["issued"] = np.ones(len(kept), bool)
            has_offset = rows["offset_s"] != NO_OFFSET
            for answer in (True, False):
                if answer not in self._offsets and (found := has_offset == answer).any():
                    self._offsets[answer] = int(rows["line"][found.argmax()])
            yield rows | self._readings(_taken(columns, kept), lines[kept], feeds[kept])

    def _without_bad(self, batch: Batch) -> dict[int, pa.Array]:
        layout, columns = self._layout, dict(batch.columns)
        for index, bad in self._bad.items():
            marks = labels([columns[index]], len(batch.lines))
            is_bad = np.array([mark in bad for (mark,) in marks.values], bool)[marks.at]
            for of in (of for of in layout.value_columns if layout.flags[index].of in (None, of)):
                columns[of] = pc.if_else(pa.array(is_bad), None, columns[of])
        return columns

    def _series(self, columns: dict[int, pa.Array], lines: np.ndarray, feed: int) -> np.ndarray:
        """Each row's series code, feed and channel."""
        layout, at = self._layout, self._layout.labels
        keys = *_LABELS, *(positions.KEYS if "latitude" in at else ())
        found = labels([columns[at[key]] if key in at else None for key in keys], len(lines))
        codes = np.full((3, len(found.values)), _SKIP, np.int32)
        names: Counter[str] = Counter()
        for values, rows in zip(found.values, np.bincount(found.at), strict=False):
            names["/".join(filter(None, values[:2]))] += rows
        one_site = self._options.kind == "thermal" and not layout.is_long
        garbled = garbled_names(names, layout.header.cells[0], one_site)
        skip = "|".join(layout.provider.skip.values())
        places = places_above(layout.titles) if self._options.kind == "forecast" else {}
        headers = [layout.heading(at[key]) if key in at else "" for key in positions.KEYS]
        for index, (name, phase, tag, sensor, report, *place) in enumerate(
            found.values if len(lines) else ()
        ):
            line = int(lines[found.first[index]])
            if (layout.is_long and tag not in self._tags) or (report and re.match(skip, report)):
                continue
            if "/".join(filter(None, (name, phase))) in garbled:
                codes[0, index] = _NO_NAME
                continue
            header = tag if layout.is_long else self._feeds[feed][0].source.header
            feed, terminal = self._tags[header]
            name = name if "terminal" in at else terminal
            zone = layout.site_zones.get(name, self._time.zone)
            if self._options.kind == "thermal":
                self._refuse_second_station(name, line)
                name, phase, sensor = "", "", phase + sensor
            elif "terminal" in at and not name:
                codes[0, index] = _NO_NAME
                continue
            cells = list(map(coordinates.Cell, headers, place)) or places.get(name, places.get(""))
            if cells and not (name := self._with_position(name, cells, line)):
                codes[0, index] = _NO_NAME
                continue
            key, known = SeriesKey(name, phase, "" if name else layout.part), self._state.series
            code = known.setdefault(key, len(known))
            if len(known) > limits.SERIES:
                raise Refused(_TOO_MANY_SERIES.format(series=limits.SERIES), line)
            codes[:, index] = code, feed, self._channel(feed, sensor, zone)
        return codes.take(found.at, axis=1)

    def _with_position(self, name: str, cells: list[coordinates.Cell], line: int) -> str:
        """The name of a forecast's series; empty if the row does not say what place it is for."""
        try:
            suffix = coordinates.suffix(*cells)
        except ValueError as error:
            self._log.add("positions", line, str(error))
            return ""
        return f"{name or self._options.default_series}{suffix}" if suffix else name

    def _channel(self, feed: int, sensor: str, zone: str | None) -> int:
        if (feed, sensor, zone) not in self._channels:
            if sensor and len(self._channels) >= limits.SENSORS:
                cause = tr("has more than the limit of {sensors} sensors on one span")
                raise Refused(cause.format(sensors=limits.SENSORS))
            layout = self._layout
            names = [layout.header.cells[index] for index in self._time.parts.values()]
            offer = partial(setting, self._options, "time", names if names[1:] else names[0])
            issued_zone = layout.issued.zone if layout.issued else zone
            self._channels[feed, sensor, zone] = len(self._state.channels)
            self._state.channels.append(Channel(zone, issued_zone, sensor, offer))
        return self._channels[feed, sensor, zone]

    def _refuse_second_station(self, name: str, line: int) -> None:
        self._station = self._station or name
        if name not in ("", self._station) and not self._layout.is_long:
            cause = tr(
                "holds readings of both {first} and {second}, but a folder under thermal/ is one "
                "conductor of one span; give each its own file and folder"
            )
            raise Refused(cause.format(first=quote(self._station), second=quote(name)), line)

    def _readings(
        self, columns: dict[int, pa.Array], lines: np.ndarray, feeds: np.ndarray
    ) -> Columns:
        value = self._layout.labels.get("value")
        picks = {f: np.flatnonzero(feeds == f) for f in np.flatnonzero(np.bincount(feeds)).tolist()}
        work = [(gauge, pick) for feed, pick in picks.items() for gauge in self._feeds[feed]]
        cells = [_take(columns[g.source.index if value is None else value], p) for g, p in work]
        sources = [gauge.source for gauge, _ in work]
        numbers = self._numbers.read(sources, cells, [lines[pick] for _, pick in work])
        readings = {one.column: np.full(len(lines), np.nan) for one in sources}
        for (gauge, pick), values, texts in zip(work, numbers, cells, strict=True):
            one, known = gauge.source, self._state.wind_sources
            readings[one.column][pick] = gauge.convert(values, texts, lines[pick])
            if one.key == "wind_speed" and not one.unit_stated and self._options.kind != "icing":
                name = f"{one.header} #{self._layout.logger(self._station)}"
                known += [name] * (name not in known)
                codes = readings.setdefault(WIND_SOURCE, np.full(len(lines), np.nan))
                codes[pick] = known.index(name)
        return readings


def _take(cells: pa.Array, rows: np.ndarray) -> pa.Array:
    return cells if len(rows) == len(cells) else cells.take(rows)


def _taken(columns: dict[int, pa.Array], rows: np.ndarray) -> dict[int, pa.Array]:
    return {index: _take(cells, rows) for index, cells in columns.items()}


def _reading(source: Field) -> tuple[object, ...]:
    assumed_wind = source.key == "wind_speed" and not source.unit_stated
    return source.column, source.unit, assumed_wind and source.header
