"""Stretches of a site's record, by which an update redoes only what new readings can affect.

Times are seconds since 1970. Days are those of UTC, so no setting or clock change moves them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from spanwatch.clocks.zones import DAY_S

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Stretch:
    """The rows from `start` until just before `end`. With no fingerprint, it only removes them."""

    start: float
    end: float
    fingerprint: str = ""  # of everything that its rows are made from
    facts: dict[str, Any] = field(default_factory=dict)  # plain JSON, for later stretches and steps


def last_cut(time: float) -> float:
    """The last midnight at or before a reading. Models learn from what lies before it."""
    return time // DAY_S * DAY_S


def to_redo(
    stored: Sequence[Stretch],
    wanted: Sequence[Stretch],
    since: float = -math.inf,
    until: float = math.inf,
) -> list[Stretch]:
    """The wanted stretches that are not stored as they are, after those that are to be removed.

    With none stored, nothing is known of the rows from `since` to `until`, so they all go.
    """
    have = {(s.start, s.end): s.fingerprint for s in stored}
    bounds = {(s.start, s.end) for s in wanted}
    gone = [pair for pair in have if pair not in bounds] if stored else [(since, until)]
    new = [s for s in wanted if have.get((s.start, s.end)) != s.fingerprint]
    return [*(Stretch(max(a, since), min(b, until)) for a, b in gone), *new]


def joined(stretches: Sequence[Stretch]) -> list[tuple[float, float]]:
    """The start and end of each run of stretches that touch or overlap."""
    runs: list[tuple[float, float]] = []
    for start, end in sorted((s.start, s.end) for s in stretches if s.start < s.end):
        if runs and start <= runs[-1][1]:
            runs[-1] = runs[-1][0], max(end, runs[-1][1])
        else:
            runs.append((start, end))
    return runs


def day_checksums(frame: pd.DataFrame) -> dict[float, str]:
    """A checksum of each day's rows, by the day's start. The frame is sorted by `time`.

    An empty cell counts for nothing, so a column that appears later leaves earlier days alone.
    """
    import numpy as np
    from pandas.util import hash_array, hash_pandas_object

    if frame.empty:
        return {}
    microseconds = frame["time"].to_numpy("datetime64[us]").view(np.int64)
    moments, rows = hash_array(microseconds), hash_array(~microseconds)
    names = [name for name in frame if name != "time"]
    for name, salt in zip(names, hash_array(np.array(names, object)), strict=True):
        if (filled := frame[name].notna().to_numpy()).any():
            cells = hash_pandas_object(frame[name], index=False).to_numpy()
            rows += hash_array(cells ^ moments ^ salt) * filled
    days = microseconds // (DAY_S * 1_000_000)
    starts = np.flatnonzero(np.diff(days, prepend=days[0] - 1))
    sums = np.add.reduceat(rows, starts)
    return {float(d * DAY_S): f"{s:016x}" for d, s in zip(days[starts], sums, strict=True)}
