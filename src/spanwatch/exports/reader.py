"""Reading one file from end to end."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Self

from spanwatch.errors import Refused
from spanwatch.exports.files import stem
from spanwatch.exports.grid import Grid
from spanwatch.exports.historian import place_tags
from spanwatch.exports.intake import FileState, Intake
from spanwatch.exports.layout import Layout, NoReadings, lay_out, scorer
from spanwatch.exports.options import ReadOptions, SeriesSpan, Summary
from spanwatch.exports.overlap import as_datetime, plainly_different
from spanwatch.exports.problems import Problem, ProblemLog, quote
from spanwatch.exports.quantities import AMOUNT, COLUMNS
from spanwatch.exports.series import finish
from spanwatch.exports.sources import DAMAGE, Source
from spanwatch.exports.staging import Rows, Stage


class Reader:
    """`load` takes in the whole file; `series` then gives its readings, one series at a time."""

    def __init__(self, path: Path, options: ReadOptions, scratch: Path | None = None) -> None:
        self.layouts: list[Layout] = []
        self.state = FileState(options)
        self._path = path
        self._options = options
        self._scratch = scratch
        self._stage = Stage(scratch)
        self._spans: list[SeriesSpan] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stage.close()

    def _grids(self) -> Iterator[Grid]:
        return Source(self._path, scorer(self._options), self.state.log, self._scratch).grids()

    def peek(self) -> Layout | None:
        """The layout of the first table that has a time, for telling what kind of file this is."""
        layout = None
        with suppress(Refused, OSError, *DAMAGE):
            for grid in self._grids():
                with suppress(NoReadings):
                    layout = lay_out(grid, self._options)
                    if layout.time:
                        if layout.is_long:
                            place_tags(grid, layout, self._options)
                        break
        return layout

    def load(self) -> None:
        read: list[tuple[str, ProblemLog]] = []
        passed: list[tuple[str, Refused]] = []
        try:
            for grid in self._grids():
                try:
                    read.append((grid.name, self._load_table(grid)))
                except NoReadings as reason:
                    passed.append((grid.name, reason))
                except Refused as refusal:
                    raise _within(grid.name, refusal) from None
        except (*DAMAGE, OSError) as error:
            # A full disk or a failing scratch folder is not the file's fault.
            if isinstance(error, OSError) and error.errno and error.filename != str(self._path):
                raise
            cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
            raise Refused(f"cannot be read: {cause}") from None
        if not read:
            raise _within(*passed[0]) if passed else Refused("holds no table")
        for name, reason in passed:
            self.state.log.add("parts", None, f"{quote(name)} was not read: {reason.cause}")
        for name, log in read:
            where = f"in {quote(name)}: " if len(read) + len(passed) > 1 else ""
            self.state.log.absorb(log, where)
        self._days = self.state.order.settle(self._options.date_order)

    def _load_table(self, grid: Grid) -> ProblemLog:
        layout = lay_out(grid, self._options)
        self.layouts.append(layout)
        if layout.fault:
            raise layout.fault
        log = ProblemLog()
        for rows in Intake(grid, layout, self.state, log).rows():
            self._stage.add(rows)
        return log

    @property
    def columns(self) -> list[str]:
        """The columns that the file's series have between them, in the order of the tables."""
        staged = self._stage.columns
        staged = staged | ({"precipitation_mmh"} if AMOUNT in staged else set())
        issued = ["issued_time"] if "issued" in staged else []
        return ["time", *issued, *(column for column in COLUMNS if column in staged)]

    def series(self) -> Iterator[tuple[str, Rows]]:
        """Each series by name, its rows sorted by time; a forecast's by issue first."""
        for name, codes in sorted(self._names().items()):
            rows = finish(name, self._stage.take(codes), self._days, self.state, self.state.log)
            if len(time := rows["time"]):
                first, last = as_datetime(time.min()), as_datetime(time.max())
                self._spans.append(SeriesSpan(name, len(time), first, last))
                yield name, rows

    def summary(self) -> Summary:
        """What was read, once `series` has run to its end."""
        return Summary(
            self._spans,
            self.problems(),
            any(not key.name for key in self.state.series.codes),
            self.state.zone_assumed,
            sorted({key for layout in self.layouts for key in layout.matched}),
        )

    def problems(self) -> list[Problem]:
        return self.state.log.problems()

    def _names(self) -> dict[str, list[int]]:
        codes = {k: c for k, c in self.state.series.codes.items() if self._stage.count(c)}
        unnamed = {key: code for key, code in codes.items() if not key.name}
        apart = self._options.kind != "thermal" and any(
            self._differ(code for key, code in unnamed.items() if key.phase == phase)
            for phase in {key.phase for key in unnamed}
        )
        names: dict[str, list[int]] = {}
        for key, code in codes.items():
            default = _own_name(key.part) if apart else self._options.default_series
            names.setdefault(key.full_name(default), []).append(code)
        return names

    def _differ(self, codes: Iterable[int]) -> bool:
        """Whether sheets or members with no terminal column hold several series, not one."""
        codes = list(codes)
        if len(codes) < 2:
            return False

        def readings(code: int) -> Rows:
            name = self._options.default_series
            return finish(name, self._stage.take([code]), self._days, self.state, ProblemLog())

        if "issued" in self._stage.columns:
            return False
        by_start = sorted(codes, key=lambda code: readings(code)["time"][:1].tolist())
        return any(plainly_different(a, b) for a, b in pairwise(map(readings, by_start)))


def _own_name(part: str) -> str:
    return stem(PurePosixPath(part).name)


def _within(part: str, refusal: Refused) -> Refused:
    return Refused(f"in {quote(part)}: {refusal.cause}" if part else refusal.cause, refusal.line)
