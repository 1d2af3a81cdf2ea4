"""Local clock times to UTC, through the hours that repeat and the hours that are skipped."""

from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from spanwatch.errors import Refused
from spanwatch.exports.problems import Problem, ProblemLog
from spanwatch.exports.timetext import DAY, HOUR, SECOND

NO_OFFSET = np.iinfo(np.int32).min

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR = 365 * DAY


class _Change(NamedTuple):
    """From `at`, in UTC, the clock is `after` ahead of UTC instead of `before`."""

    at: int
    before: int
    after: int


def _offset(zone: str, moment: int) -> int:
    local = (_EPOCH + timedelta(microseconds=moment)).astimezone(ZoneInfo(zone))
    return (local.utcoffset() or timedelta()) // timedelta(microseconds=1)


@cache
def _changes(zone: str, year: int) -> list[_Change]:
    """The changes of the clock in the `year`-th run of 365 days since 1970."""
    changes = []
    for start in range(year * _YEAR, (year + 1) * _YEAR, 5 * DAY):
        end = start + 5 * DAY
        before, after = _offset(zone, start), _offset(zone, end)
        if before != after:
            while end - start > SECOND:
                middle = (start + end) // (2 * SECOND) * SECOND
                start, end = (middle, end) if _offset(zone, middle) == before else (start, middle)
            changes.append(_Change(end, before, after))
    return changes


@cache
def named_offset(name: str, zone: str | None) -> int:
    """Seconds east for an abbreviation such as CST, which means something only within a zone."""
    for month in (1, 7) if zone else ():
        moment = datetime(2024, month, 15, tzinfo=ZoneInfo(zone or "UTC"))
        if moment.tzname() == name:
            return int((moment.utcoffset() or timedelta()).total_seconds())
    raise Refused(
        f"the times are in {name}, which "
        + (f"is not a time of {zone}" if zone else "does not name one zone")
        + '; set timezone in spanwatch.toml to the zone that they are in, such as "Europe/Berlin"'
    )


def first_reading(wall: np.ndarray, zone: str) -> tuple[np.ndarray, list[_Change]]:
    """UTC, taking the offset from before a change for the times that it repeats or skips."""
    start, end = int(wall.min()) - 2 * DAY, int(wall.max()) + 2 * DAY
    years = range(start // _YEAR, end // _YEAR + 1)
    changes = [c for year in years for c in _changes(zone, year) if start < c.at < end]
    if not changes:
        return wall - _offset(zone, start), []
    edges = [change.at + max(change.before, change.after) for change in changes]
    offsets = np.array([changes[0].before] + [change.after for change in changes])
    return wall - offsets[np.searchsorted(edges, wall, "right")], changes


def to_utc(wall: np.ndarray, lines: np.ndarray, zone: str, log: ProblemLog) -> np.ndarray:
    """UTC for one sensor's clock times, in the file's order. NaT marks a row to drop."""
    utc, changes = first_reading(wall, zone)
    if not changes:
        return utc
    steps = np.diff(wall)
    forward = slice(None, None, -1 if np.sum(steps < 0) > np.sum(steps > 0) else 1)
    wall, lines, turned = wall[forward], lines[forward], utc[forward]
    order = np.argsort(wall, kind="stable")
    ordered = wall[order]
    for change in changes:
        edges = sorted((change.at + change.before, change.at + change.after))
        start, end = np.searchsorted(ordered, edges)
        if start == end:
            continue
        rows = np.sort(order[start:end])
        earlier, later = ordered[max(0, start - 30) : start], ordered[end : end + 30]
        if change.after < change.before:
            second = _second_pass(rows, wall[rows], earlier, later)
            if second is None:
                second = np.full(len(rows), _only_pass_is_second(wall[rows], earlier, later))
                if len(earlier) and len(later) and later[0] - earlier[-1] <= 2 * HOUR:
                    text = (
                        f"{zone} repeats the hour of {_clock(wall[rows[0]])}, but the file "
                        "has it once: either an hour is lost, or the logger keeps no summer time"
                    )
                    log.add("clock changes", int(lines[rows[0]]), text)
            turned[rows[second]] += change.before - change.after
        elif _ran_through(wall[rows], earlier, later, change, int(lines[rows[0]]), zone):
            turned[rows] = np.iinfo(np.int64).min
            text = f"dropped: {_clock(wall[rows[0]])} does not exist in {zone}; clocks skip it"
            log.extend("dropped rows", len(rows), (Problem(int(n), text) for n in lines[rows]))
    return utc


def _second_pass(
    rows: np.ndarray, wall: np.ndarray, earlier: np.ndarray, later: np.ndarray
) -> np.ndarray | None:
    """Which rows of a repeated hour came after the clocks went back; None if it is here once."""
    # Overlapping exports pasted together hold the hour several times, each in its own run of rows.
    runs = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows) > 1) + 1)
    backs = [np.flatnonzero(np.diff(wall[run]) < 0) for run in runs]
    if all(len(back) == 1 for back in backs):
        return np.concatenate([run > run[b[0]] for run, b in zip(runs, backs, strict=True)])
    times, first = np.unique(wall, return_index=True)
    if len(times) < len(wall):  # hourly, or sorted by the clock
        second = np.ones(len(wall), bool)
        second[first] = False
        copies = len(earlier) + len(later) >= 2 * len(np.union1d(earlier, later)) > 0
        return second & (not copies or len(wall) > 2 * len(times))
    back = np.flatnonzero(np.diff(wall) < 0)
    return np.arange(len(wall)) > back[0] if len(back) == 1 else None


def _only_pass_is_second(wall: np.ndarray, earlier: np.ndarray, later: np.ndarray) -> bool:
    """The reading that keeps the series' step on more sides wins; on a tie, the first."""
    steps = np.concatenate([np.diff(np.unique(times)) for times in (earlier, wall, later)])
    step = np.median(steps) if len(steps) else HOUR
    before = wall.min() - earlier[-1] if len(earlier) else np.inf
    after = later[0] - wall.max() if len(later) else np.inf
    # A gap of less than an hour between two rows can only lie on one side of the change.
    close = (lambda gap: abs(gap - step) < HOUR / 2) if step >= HOUR else (lambda gap: gap < HOUR)
    as_first = int(close(before)) + int(close(after + HOUR))
    return int(close(before + HOUR)) + int(close(after)) > as_first


def _ran_through(
    wall: np.ndarray, earlier: np.ndarray, later: np.ndarray, change: _Change, line: int, zone: str
) -> bool:
    """Whether times in a skipped hour collide with those after it. Many of them are refused."""
    if not len(later) or wall.max() - change.before < later[0] - change.after:
        return False
    hourly = len(earlier) and later[0] - wall.max() == wall.max() - earlier[-1] == HOUR
    if hourly or len(np.unique(wall)) > 1:
        raise Refused(
            f"the readings run on through {_clock(wall[0])}, an hour that clocks in {zone} skip, "
            "so this logger does not keep summer time. Give its fixed zone as timezone, or for "
            'its column alone as time = { name = "...", timezone = "'
            f'Etc/GMT{-change.before // HOUR:+}" }}',
            line,
        )
    return True


def _clock(wall: int) -> str:
    return str(np.datetime64(int(wall), "us").astype("M8[m]")).replace("T", " ")
