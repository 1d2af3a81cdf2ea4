"""Reading one file from end to end."""

import errno
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns, as_datetime
from spanwatch.errors import Refused
from spanwatch.exports.columns.placing import lay_out
from spanwatch.exports.columns.quantities import COLUMNS, WIND_PARTS, WIND_SOURCE
from spanwatch.exports.formats.grid import Grid
from spanwatch.exports.formats.layout import Layout, NoReadings, scorer
from spanwatch.exports.formats.sources import DAMAGE, Source, within
from spanwatch.exports.formats.text import Decoding
from spanwatch.exports.options import ReadOptions, Summary
from spanwatch.exports.problems import ProblemLog, quote, unreadable
from spanwatch.exports.rows.intake import FileState, Intake
from spanwatch.exports.rows.naming import part_names
from spanwatch.exports.rows.overlap import side_by_side
from spanwatch.exports.rows.series import finish
from spanwatch.exports.rows.staging import Stage
from spanwatch.exports.series_rows import SeriesRows, cells_of
from spanwatch.exports.times.timetext import HOUR, SECOND
from spanwatch.exports.times.zones import NO_OFFSET, first_reading
from spanwatch.language import tr

_ROWS_AT_ONCE = 128_000
_ORDER = ("time", "issued_time", *COLUMNS, WIND_SOURCE, "line", "repeats_s")


class Reader:
    """`source` is a file or its bytes. Once `rows` has run to its end, there is a `summary`."""

    def __init__(
        self, source: Path | bytes, options: ReadOptions, scratch: Path | None = None
    ) -> None:
        self.layouts: list[Layout] = []
        self.state = FileState(options)
        self._source = source
        self._options = options
        self._scratch = scratch
        self._stage = Stage(scratch)
        self._decoding = Decoding(options.encoding)

    def rows(self) -> Iterator[SeriesRows]:
        """Whole series by name, several at a time if they are short.

        Their rows are sorted by time; a forecast's by issue first. A series that lies wholly in an
        hour that the clocks repeat has that hour's length as `repeats_s`.
        """
        waiting: list[SeriesRows] = []
        count = 0
        try:
            self._load()
            for name, codes in sorted(self._names().items()):
                staged = self._stage.take(codes)
                rows = finish(name, staged, self._days, self.state, self.state.log)
                if waiting and count + len(rows["time"]) > _ROWS_AT_ONCE:
                    yield self._in_all_columns(waiting)
                    waiting, count = [], 0
                if len(rows["time"]):
                    rows |= self._repeated_hour(rows["time"], staged)
                    waiting.append(SeriesRows.one(name, rows))
                    count += len(rows["time"])
            if waiting:
                yield self._in_all_columns(waiting)
        except MemoryError:
            cause = tr("needs more memory than there is; split it by terminal or year")
            raise Refused(cause) from None
        finally:
            self._stage.close()

    def _load(self) -> None:
        read: list[tuple[str, ProblemLog]] = []
        passed: list[tuple[str, Refused]] = []
        decoding, score = self._decoding, scorer(self._options)
        try:
            source = Source(self._source, score, decoding, self.state.log, self._scratch)
            for grid in source.grids():
                try:
                    read.append((grid.name, self._load_table(grid)))
                except NoReadings as reason:
                    passed.append((grid.name, reason))
                except Refused as refusal:
                    raise self._within(grid.name, refusal) from None
        except MemoryError:  # pyarrow's is among its other errors
            raise
        except (*DAMAGE, OSError) as error:
            # A full disk or a failing scratch folder is not the file's fault.
            own = str(self._source) if isinstance(self._source, Path) else ""
            outside = isinstance(error, OSError) and error.filename != own
            if outside and getattr(error, "errno", None) not in (None, errno.EINVAL):
                raise
            cause = tr("it is damaged or cut short ({error})", error=error)
            raise unreadable(error if getattr(error, "filename", "") else None, cause) from None
        if not read:
            raise self._within(*passed[0]) if passed else Refused(tr("holds no table"))
        for name, why in passed:
            text = tr("{name} was not read: {cause}", name=quote(name), cause=why.cause)
            self.state.log.add("parts", None, text)
        for name, log in read:
            where = f"in {quote(name)}: " if len(read) + len(passed) > 1 else ""
            self.state.log.absorb(log, where)
        if not all(key.full_name("").isascii() for key in self.state.series):
            decoding.note_guess(self.state.log)
        stated = (layout.time.date_order for layout in self.layouts if layout.time)
        self._days = self.state.order.settle(next(filter(None, stated), self._options.date_order))

    def _load_table(self, grid: Grid) -> ProblemLog:
        layout = lay_out(grid, self._options)
        self.layouts.append(layout)
        if layout.fault:
            raise layout.fault
        log = ProblemLog()
        for rows in Intake(grid, layout, self.state, log).rows():
            self._stage.add(rows)
        return log

    def frame(self) -> pd.DataFrame:
        """All the rows, less their lines."""
        none = [SeriesRows.one("", {"time": np.empty(0, int)})]
        parts = list(self.rows()) or [self._in_all_columns(none)]
        return SeriesRows.stack(parts).frame().drop(columns="line")

    def _in_all_columns(self, series: list[SeriesRows]) -> SeriesRows:
        """With the columns that the file's series have between them, in one order."""
        rows = SeriesRows.stack(series)
        staged = {"time", "line", *(name.partition(":")[0] for name in self._stage.columns)}
        staged |= {"wind_speed_ms", "wind_dir_deg"} if staged >= WIND_PARTS else set()
        staged |= {"power_mva"} if "power_mw" in staged else set()
        staged |= {"current_a"} if staged >= {"power_mva", "voltage_kv"} else set()
        staged |= {"issued_time"} if "issued" in staged else set()
        staged |= rows.columns.keys() & {"repeats_s"}
        columns = {name: cells_of(rows.columns, name) for name in _ORDER if name in staged}
        if WIND_SOURCE in columns:
            codes = np.nan_to_num(columns[WIND_SOURCE], nan=-1).astype(int)
            columns[WIND_SOURCE] = np.array([*self.state.wind_sources, None])[codes]
        return rows._replace(columns=columns)

    def _repeated_hour(self, time: np.ndarray, staged: Columns) -> Columns:
        """Such rows were read as the hour's first pass. Only other files can tell otherwise."""
        zone = self.state.channels[staged["channel"][0]].zone
        is_short = self._options.kind != "forecast" and np.ptp(time) < HOUR
        if zone and is_short and np.all(staged["offset_s"] == NO_OFFSET):
            for at, before, after in first_reading(time, zone)[1]:
                if at - (before - after) <= time.min() and time.max() < at:
                    return {"repeats_s": np.full(len(time), (before - after) / SECOND)}
        return {}

    def summary(self) -> Summary:
        # Dates such as 02/02 read alike in either order, and so say nothing of it.
        tells_order = any(date.day != date.month for date in map(as_datetime, self._days[1:]))
        return Summary(
            self.state.log.problems(),
            any(not key.name for key in self.state.series),
            self.state.zone_assumed,
            sorted({key for layout in self.layouts for key in layout.matched}),
            self.state.order.chosen if tells_order and self.state.order.chosen else "",
        )

    def _names(self) -> dict[str, list[int]]:
        codes = {k: c for k, c in self.state.series.items() if self._stage.count(c)}
        unnamed = {key: code for key, code in codes.items() if not key.name}
        parts = list(dict.fromkeys(key.part for key in unnamed))
        defaults = dict.fromkeys(parts, self._options.default_series)
        if len(parts) > 1 and self._options.kind != "thermal":
            phases = {key.phase for key in unnamed}
            if any(self._differ([c for k, c in unnamed.items() if k.phase == p]) for p in phases):
                defaults = part_names(parts)
            else:
                text = tr(
                    "{count} tables, such as {first} and {second}, have no terminal column and "
                    "do not disagree, so they count as one series",
                    count=len(parts),
                    first=quote(parts[0]),
                    second=quote(parts[1]),
                )
                self.state.log.add("parts", None, text)
        names: dict[str, list[int]] = {}
        for key, code in codes.items():
            names.setdefault(key.full_name(defaults.get(key.part, "")), []).append(code)
        return names

    def _differ(self, codes: list[int]) -> bool:
        """Whether sheets or members with no terminal column hold several series, not one."""

        def readings(code: int) -> Columns:
            name = self._options.default_series
            return finish(name, self._stage.take([code]), self._days, self.state, ProblemLog())

        if len(codes) < 2 or "issued" in self._stage.columns:
            return False
        by_start = sorted(codes, key=lambda code: readings(code)["time"][:1].tolist())
        return any(side_by_side(a, b) for a, b in pairwise(map(readings, by_start)))

    def _within(self, part: str, refusal: Refused) -> Refused:
        cause = refusal.cause
        if "\ufffd" in cause or (self._decoding.is_guess and not cause.isascii()):
            cause += f"; {self._decoding.advice()}"
        return Refused(within(part, cause), refusal.line)
