"""Join a site's files, and set aside the readings that cannot be from the time that they claim.

Each row is judged by when it arrived, and never by the present time, so a rebuild judges it alike.
Times are seconds since 1970.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns, as_datetime, take
from spanwatch.checksums import day_checksums
from spanwatch.clocks.running import DRIFT_S, FAR_STEPS, Deliveries, lag, running_ahead
from spanwatch.clocks.zones import ADVICE, DAY_S, HOUR_S, describe
from spanwatch.errors import Refused
from spanwatch.exports.merge import Conflict, as_frame, in_force, merge_statements
from spanwatch.exports.series_rows import SeriesRows
from spanwatch.language import tr

_DRIFT_UNCORRECTED_S = 1800  # too little to be mended in whole hours
# The newest row is lone after a gap of over an hour and over six steps. Older rows decide nothing
# about the present, so only a month's gap on both sides makes one of them lone.
_LONE_NEWEST_S = HOUR_S
_LONE_OLDER_S = 30 * DAY_S
_PROMPT_S = DAY_S  # the wall clock bears out a row that arrives within this of its time
_MOST_LISTED = 20
_CLOCK = tr("the clock of {name} {runs}")


class Clock(NamedTuple):
    first: float  # of the readings that count
    last: float
    problem: str | None = None  # what is wrong with the site's clock
    corrected: bool = False  # whether its times were moved back
    lost: bool = False  # whether it costs the newest readings


@dataclass(frozen=True)
class Screened:
    columns: Columns  # the merged readings that count, by time
    problems: list[Conflict]  # rows for `input_problems`: file, line, problem
    clock: Clock

    @cached_property
    def days(self) -> dict[float, str]:
        """A checksum of each day's readings, by the day's start."""
        return day_checksums(self.columns)

    @property
    def frame(self) -> pd.DataFrame:
        return as_frame(self.columns)


def screen(
    name: str, stated: Sequence[SeriesRows], zone: str = "UTC", correct: bool = False
) -> Screened:
    """Merge a site's statements (see `exports.merge`), less those from the future and lone rows.

    With `correct`, the readings of a clock that runs ahead are moved back by whole hours and kept.
    That suits ice, which changes over hours, and not a rating, which must be minutes old.
    """
    rows, files = in_force(stated)
    stamps, arrived = rows["time"] / 1e6, rows["arrived_ns"] / 1e9
    drift_s = _DRIFT_UNCORRECTED_S if correct else DRIFT_S
    future = stamps > arrived + drift_s
    prompt = ~future & (stamps > arrived - _PROMPT_S)
    times = stamps if np.all(np.diff(stamps) > 0) else np.unique(stamps)
    lone = _lone(times, stamps[prompt])
    alone = np.isin(stamps, times[lone])
    sound = ~alone | alone.all()

    deliveries = Deliveries.of(stamps[sound], arrived[sound])
    ahead = running_ahead(times[~lone | lone.all()], deliveries, drift_s)
    future |= _premature(stamps, arrived, deliveries)
    moved = (stamps >= (ahead.since if ahead and correct else math.inf)) & ~alone
    if ahead and not correct:
        future |= stamps > ahead.trusted_until
    future &= ~moved
    problems = _listed(
        name, take(rows, np.flatnonzero(future)), files, tr("from the future when read")
    )
    why = tr("far in time from the other readings; it will be used if more readings follow it")
    problems += _listed(name, take(rows, np.flatnonzero(alone & ~future)), files, why)

    now, newest_file = deliveries.arrived[-1], files[rows["file"][arrived.argmax()]]
    problem = None
    if ahead:
        problem = _CLOCK.format(name=name, runs=describe(ahead.by_s, zone, now))
    elif lag_s := lag(deliveries):
        problem = _CLOCK.format(name=name, runs=describe(-lag_s, zone, now))
        problem = tr("{problem}, unless its readings take that long to arrive", problem=problem)
    if (future | alone).all():
        cause = problem or _CLOCK.format(name=name, runs=describe(times[-1] - now, zone, now))
        message = tr("every reading is from the future: {cause}", cause=cause)
        raise Refused(message, file=newest_file)
    done = ""
    if ahead and correct:
        rows = rows | {"time": rows["time"] - moved * round(ahead.by_s * 1e6)}
        done = tr("Its times are taken as {hours:.4g} h earlier.", hours=ahead.by_s / HOUR_S) + " "
    if problem:
        problems.insert(0, (newest_file, None, f"{problem}. {done}{ADVICE}"))

    if np.any(future | alone):
        rows = take(rows, ~(future | alone))
    merged, conflicts = merge_statements(rows, files)
    first, last = int(rows["time"].min()) / 1e6, int(rows["time"].max()) / 1e6
    clock = Clock(first, last, problem, bool(ahead and correct), bool(ahead and not correct))
    return Screened(merged, [*dict.fromkeys(problems), *conflicts], clock)


def _lone(times: np.ndarray, prompt: np.ndarray) -> np.ndarray:
    """Which of these sorted times lie far from all the others, and did not arrive promptly."""
    if len(times) < 4:
        return np.zeros(len(times), bool)
    gaps = np.diff(times)
    far = np.concatenate([[True], gaps > _LONE_OLDER_S, [True]])
    if far[1:-1].any():  # The median of a whole record is slow.
        far[1:-1] &= gaps > FAR_STEPS * np.median(gaps)
    lone = far[:-1] & far[1:]
    lone[lone] = ~np.isin(times[lone], prompt)
    rest = np.flatnonzero(~lone)[-7:]
    longest = _longest_gap(times[rest])
    for row, gap in zip(rest[::-1], np.diff(times[rest])[::-1], strict=False):
        if gap <= longest or times[row] in prompt:
            break
        lone[row] = True
    return lone


def _longest_gap(times: np.ndarray) -> float:
    """The step is that of the last few readings, since terminals slow down in fair weather."""
    steps = np.diff(times[-6:])
    return max(_LONE_NEWEST_S, FAR_STEPS * np.median(steps)) if len(steps) else math.inf


def _premature(stamps: np.ndarray, arrived: np.ndarray, deliveries: Deliveries) -> np.ndarray:
    """Where an archive is replayed: the lone rows before which readings then went on arriving."""
    found = np.zeros(len(stamps), bool)
    newest, came = deliveries.newest, deliveries.arrived
    for at in np.flatnonzero((newest[1:] < newest[:-1]) & (came[:-1] - newest[:-1] > _PROMPT_S)):
        known = np.unique(stamps[arrived <= came[at]])
        is_lone = len(known) > 3 and known[-1] - known[-2] > _longest_gap(known)
        if is_lone and known[-2] < newest[at + 1] and known[-1] == newest[at]:
            found |= (stamps == newest[at]) & (arrived == came[at])
    return found


def _listed(name: str, rows: Columns, files: list[str], why: str) -> list[Conflict]:
    problems: list[Conflict] = []
    for file in np.unique(rows["file"]):
        times = np.sort(rows["time"][rows["file"] == file])
        when = [f"{as_datetime(time):%Y-%m-%d %H:%M} UTC" for time in times]
        words, firsts = tr("the reading of {name} at {first} is set aside: {why}"), when
        if len(when) > _MOST_LISTED:
            words = tr("{n:,} readings of {name} from {first} to {last} are set aside: {why}")
            firsts = when[:1]
        fields = {"n": len(when), "name": name, "last": when[-1], "why": why}
        problems += [(files[file], None, words.format(first=time, **fields)) for time in firsts]
    return problems
