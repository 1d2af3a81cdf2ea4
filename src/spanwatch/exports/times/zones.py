"""Local clock times to UTC, through the hours that repeat and the hours that are skipped."""

from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from spanwatch.arrays import as_datetime
from spanwatch.errors import Refused
from spanwatch.exports.columns.vocabulary import DATA
from spanwatch.exports.problems import Problem, ProblemLog
from spanwatch.exports.times.timetext import DAY, HOUR, SECOND, parse_offset
from spanwatch.language import tr

NO_OFFSET = np.iinfo(np.int32).min
STANDARD = " (standard time)"

_YEAR = 365 * DAY
_WINTER_AND_SUMMER = (19_737 * DAY, 19_919 * DAY)  # 15 January and 15 July 2024


class _Change(NamedTuple):
    """From `at`, in UTC, the clock is `after` ahead of UTC instead of `before`."""

    at: int
    before: int
    after: int


@cache
def zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def fixed_zone(offset_s: int) -> str:
    hours, minutes = divmod(abs(offset_s) // 60, 60)
    return f"UTC{'-' if offset_s < 0 else '+'}{hours:02}:{minutes:02}"


def _local(zone: str, moment: int) -> datetime:
    """`zone` is a name, a name followed by STANDARD, or an offset."""
    fixed = parse_offset(name := zone.removesuffix(STANDARD))
    rules = ZoneInfo(name) if fixed is None else timezone(timedelta(seconds=fixed))
    return as_datetime(moment).astimezone(rules)


def _offset(zone: str, moment: int) -> int:
    local, none = _local(zone, moment), timedelta()
    summer = max(local.dst() or none, none) if zone.endswith(STANDARD) else none
    return ((local.utcoffset() or none) - summer) // timedelta(microseconds=1)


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
    """Seconds east for an abbreviation. What it means in `zone` comes first."""
    zone = (zone or "UTC").removesuffix(STANDARD)
    for moment in _WINTER_AND_SUMMER:
        if _local(zone, moment).tzname() == name:
            return _offset(zone, moment) // SECOND
    hours, own = DATA["abbreviations"].get(name), _offset(zone, _WINTER_AND_SUMMER[0]) / HOUR
    if hours is None or own - hours > 12:  # Australians also write EST
        cause = tr(
            "the times are in {name}, which does not name one zone; as timezone in spanwatch.toml, "
            "give a zone that uses this name"
        )
        raise Refused(cause.format(name=name))
    return round(hours * 3600)


def placed(stated: str, zone: str | None) -> str | None:
    """The clock that a file means by a name, an offset or abbreviations, in a project's `zone`."""
    if parse_offset(stated) is not None or ("/" in stated and stated.lower() in zone_names()):
        return stated
    if stated == "LST":
        return zone and zone + STANDARD
    offsets = {named_offset(name, zone) for name in stated.split("/")}
    if len(offsets) == 1:
        return fixed_zone(*offsets)
    if offsets != {_offset(zone or "UTC", moment) // SECOND for moment in _WINTER_AND_SUMMER}:
        cause = tr("the times are in {stated}; give their zone as timezone in spanwatch.toml")
        raise Refused(cause.format(stated=stated))
    return zone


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


def to_utc(
    wall: np.ndarray, lines: np.ndarray, zone: str, offer: Callable[..., str], log: ProblemLog
) -> np.ndarray:
    """UTC for one sensor's times, in the file's order; NaT drops a row. `offer` words a setting."""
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
                    text = tr(
                        "{zone} repeats the hour of {time}, but the file has it once: either "
                        "an hour is lost, or the logger keeps no summer time",
                        zone=zone,
                        time=_clock(wall[rows[0]]),
                    )
                    log.add("clock changes", int(lines[rows[0]]), text)
            turned[rows[second]] += change.before - change.after
        elif len(later) and wall[rows].max() - change.before >= later[0] - change.after:
            # Times in a skipped hour collide with those after it. Many of them are refused.
            last, time = wall[rows].max(), _clock(wall[rows[0]])
            hourly = len(earlier) and later[0] - last == last - earlier[-1] == HOUR
            if hourly or np.ptp(wall[rows]):
                cause = tr(
                    "the readings run on through {time}, an hour that clocks in {zone} skip, so "
                    "this logger keeps no summer time. For winter time, {fix}"
                )
                fix = offer(timezone=_fixed_name(change.before))
                raise Refused(cause.format(time=time, zone=zone, fix=fix), int(lines[rows[0]]))
            turned[rows] = np.iinfo(np.int64).min
            text = tr(
                "dropped: {time} does not exist in {zone}; clocks skip it", time=time, zone=zone
            )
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


def _fixed_name(offset: int) -> str:
    whole_hours = f"Etc/GMT{-offset // HOUR:+}" if offset else "UTC"
    return fixed_zone(offset // SECOND) if offset % HOUR else whole_hours


def _clock(wall: int) -> str:
    return f"{as_datetime(wall):%Y-%m-%d %H:%M}"
