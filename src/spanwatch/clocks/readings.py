"""Join a site's files, and set aside the readings that cannot be from the time that they claim."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.clocks.running import DRIFT_S, FAR_STEPS, running_ahead, verdict
from spanwatch.clocks.zones import ADVICE, DAY_S, HOUR_S, describe
from spanwatch.errors import Refused
from spanwatch.exports.merge import Conflict, merge
from spanwatch.exports.parts import Part, Stack
from spanwatch.stretches import day_checksums

_DRIFT_UNCORRECTED_S = 1800  # too little to be mended in whole hours
# The newest row is lone after a gap of over an hour and over six steps. Older rows decide nothing
# about the present, so only a month's gap on both sides makes one of them lone.
_LONE_NEWEST_S = HOUR_S
_LONE_OLDER_S = 30 * DAY_S
_MOST_REMEMBERED = 5000
_MOST_LISTED = 20


@dataclass(frozen=True)
class Screened:
    frame: pd.DataFrame  # the merged readings that count
    problems: list[Conflict]  # rows for `input_problems`: file, line, problem
    # Plain JSON, to be passed back next time. `first` and `last` bound the readings that count,
    # `wrong` says what is wrong with the clock, and `lost` whether that costs the newest readings.
    clock: dict[str, Any]

    @cached_property
    def days(self) -> dict[float, str]:
        """A checksum of each day's readings, by the day's start in seconds since 1970."""
        return day_checksums(self.frame)

    @cached_property
    def _times(self) -> np.ndarray:
        return _seconds(self.frame)

    def between(self, since: float, until: float) -> pd.DataFrame:
        """The readings from `since` until just before `until`, in seconds since 1970."""
        start, end = np.searchsorted(self._times, [since, until])
        return self.frame.iloc[start:end].reset_index(drop=True)


def screen(
    name: str,
    parts: Sequence[Part],
    now: float,
    before: Mapping[str, Any] | None = None,
    zone: str = "UTC",
    correct: bool = False,
) -> Screened:
    """Merge a terminal's or station's parts, less readings from the future and lone rows.

    `now` is the wall clock in seconds since 1970, and `before` the `clock` of the last call. A row
    once seen in the future stays aside after its time has come. A lone row counts again as soon as
    another reading follows it.

    With `correct`, the readings of a clock that runs ahead are moved back by whole hours and kept.
    That suits ice, which changes over hours, and not a rating, which must be minutes old.
    """
    before, stack = before or {}, Stack.of(parts)
    stamps = _seconds(stack.frame)
    times = stamps if np.all(stamps[1:] > stamps[:-1]) else np.unique(stamps)
    lone = _lone(times)
    sound = times[~lone]
    rows = len(stamps) + stack.revised
    cut = now + (_DRIFT_UNCORRECTED_S if correct else DRIFT_S)
    ahead_s, since = running_ahead(sound, rows, now, cut, before)
    corrected = correct and ahead_s > 0
    moved_from = since if corrected else math.inf
    if since <= cut < sound[-1] and not correct:
        # What such a clock stamps with the present is old, and must not pass for the latest.
        cut = before["last"] if before.get("lost") else max(now - (sound[-1] - now), since)
    barred, waiting = set(before.get("barred", ())), before.get("waiting")
    # Readings that go on arriving before a lone row show that its time had not come.
    if waiting and times[-1] == waiting["time"] and times[-2:][0] != waiting["after"]:
        barred.update(waiting["rows"])
    suspect = np.array([float(row_id.partition(" ")[0]) for row_id in barred])

    alone = np.isin(stamps, times[lone])
    moved = (stamps >= moved_from) & ~alone
    future = stamps > cut
    looked = np.flatnonzero(future | alone | (np.isin(stamps, suspect) & ~moved))
    row_ids, newest = set(), []
    for at, row_id in zip(looked, _row_ids(stack.frame, stamps, looked), strict=True):
        future[at] |= row_id in barred
        if future[at]:
            row_ids.add(row_id)
        elif alone[at] and stamps[at] == times[-1]:
            newest.append(row_id)
    future &= ~moved
    problems = _listed(name, stack, future, alone & ~future)
    kept = _moved_back(stack, moved, ahead_s).without(future | alone)

    wrong = verdict(name, sound[-1], ahead_s, now, before, zone)
    if kept.frame.empty:
        cause = wrong or f"the clock of {name} {describe(times[-1] - now, zone, now)}"
        raise Refused(f"every reading is from the future: {cause}", file=stack.files[-1])
    frame, conflicts = merge(kept)
    if wrong:
        done = f"Its times are taken as {ahead_s / HOUR_S:.4g} h earlier. " if corrected else ""
        problems.insert(0, (stack.files[-1], None, f"{wrong}. {done}{ADVICE}"))
    clock = {
        "first": frame["time"].iloc[0].timestamp(),
        "last": frame["time"].iloc[-1].timestamp(),
        "wrong": wrong,
        "lost": ahead_s > 0 and not correct,
        "corrected": corrected,
        "ahead_s": ahead_s,
        "since": since if ahead_s else None,
        "rows": rows,
        "stamped": float(sound[-1]),
        "seen": before["seen"] if sound[-1] == before.get("stamped") else now,
        "barred": sorted(row_ids)[-_MOST_REMEMBERED:],
        "waiting": newest and {"time": times[-1], "after": times[-2], "rows": newest},
    }
    return Screened(frame, [*dict.fromkeys(problems), *conflicts], clock)


def _seconds(frame: pd.DataFrame) -> np.ndarray:
    return frame["time"].to_numpy("datetime64[us]").view(np.int64) / 1e6


def _moved_back(stack: Stack, moved: np.ndarray, by_s: float) -> Stack:
    if not moved.any():
        return stack
    time = stack.frame["time"]
    earlier = time.mask(moved, time - pd.Timedelta(seconds=by_s))
    return replace(stack, frame=stack.frame.assign(time=earlier))


def _row_ids(frame: pd.DataFrame, times: np.ndarray, rows: np.ndarray) -> list[str]:
    """Know rows by time and values, so that an honest reading for the same time is another row."""
    if not len(rows):
        return []
    values = frame.iloc[rows].select_dtypes("number").sort_index(axis=1).to_numpy(float)
    hashes = np.where(np.isnan(values), 0, pd.util.hash_array(values.ravel()).reshape(values.shape))
    sums = hashes.sum(axis=1, dtype=np.uint32)
    return [f"{time:.6f} {total:x}" for time, total in zip(times[rows], sums, strict=True)]


def _lone(times: np.ndarray) -> np.ndarray:
    """Which of these sorted times lie far from all the others."""
    lone = np.zeros(len(times), bool)
    if len(times) < 4:
        return lone
    gaps = np.diff(times)
    far = np.pad(gaps > max(_LONE_OLDER_S, FAR_STEPS * np.median(gaps)), 1, constant_values=True)
    lone = far[:-1] & far[1:]
    # The step is that of the last few readings, since terminals slow down in fair weather.
    rest = np.flatnonzero(~lone)[-7:]
    gaps = np.diff(times[rest])
    longest = max(_LONE_NEWEST_S, FAR_STEPS * np.median(gaps[-5:]))
    for row, gap in zip(rest[::-1], gaps[::-1], strict=False):
        if gap <= longest:
            break
        lone[row] = True
    return lone


def _listed(name: str, stack: Stack, future: np.ndarray, alone: np.ndarray) -> list[Conflict]:
    reasons = (
        (future, "from the future when read"),
        (alone, "far in time from the other readings; it will be used if more readings follow it"),
    )
    problems: list[Conflict] = []
    for marked, why in reasons:
        if not len(rows := np.flatnonzero(marked)):
            continue
        times = stack.frame["time"].iloc[rows].dt.strftime("%Y-%m-%d %H:%M UTC").to_numpy()
        owners, starts = np.unique(stack.owners(rows), return_index=True)
        for owner, when in zip(owners, np.split(times, starts[1:]), strict=True):
            which = [f"the reading of {name} at {time} is" for time in when]
            if len(when) > _MOST_LISTED:
                which = [f"{len(when):,} readings of {name} from {when[0]} to {when[-1]} are"]
            problems += [(stack.files[owner], None, f"{one} set aside: {why}") for one in which]
    return problems
