"""Joining the files of one terminal or station, so that overlaps count once."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from spanwatch.errors import Refused
from spanwatch.exports.columns.quantities import COLUMNS, WIND_SOURCE
from spanwatch.exports.parts import Part, Stack
from spanwatch.exports.problems import LISTED_PER_TOPIC
from spanwatch.exports.rows.overlap import FEWEST_ROWS, plainly_different, stamp, winners

Conflict = tuple[str, int | None, str]


def merge(parts: Sequence[Part], forecast: bool = False) -> tuple[pd.DataFrame, list[Conflict]]:
    """Merge parts given oldest file first: in each column the newest value that is present wins.

    Forecasts are meant to replace each other, so their differences are neither listed nor refused.
    """
    if not len(parts):
        return pd.DataFrame({"time": pd.DatetimeIndex([], dtype="datetime64[us, UTC]")}), []
    stack = Stack.of(parts)
    keys = [key for key in ("time", "issued_time") if key in stack.frame]
    names = [name for name in COLUMNS if name in stack.frame]
    frame = stack.frame[[*keys, *names, *([WIND_SOURCE] if WIND_SOURCE in stack.frame else [])]]
    moments = [frame[key].to_numpy("datetime64[us]").view(np.int64) for key in keys]
    time = moments[0]
    if np.count_nonzero(stack.counts) < 2 or (len(keys) == 1 and np.all(time[1:] > time[:-1])):
        return frame, []

    order = np.lexsort(moments)
    starts = np.ones(len(order), bool)
    starts[1:] = np.any([np.diff(values[order]) != 0 for values in moments], axis=0)
    # Only the moments that several files hold need a choice.
    shared = np.flatnonzero(~starts | ~np.append(starts[1:], True))
    rivals, firsts = order[shared], order[starts]
    slots = np.searchsorted(np.flatnonzero(starts), shared[starts[shared]])

    merged: dict[str, object] = {key: frame[key].array.take(firsts) for key in keys}
    conflicts: list[Conflict] = []
    lost = np.zeros(len(stack), np.int64)
    for name in names:
        values, rows = frame[name].to_numpy(float), firsts.copy()
        won, losers, used = (rivals[at] for at in winners(starts[shared], values[rivals]))
        rows[slots] = won
        merged[name] = values[rows]
        if name == "wind_speed_ms" and WIND_SOURCE in frame:
            merged[WIND_SOURCE] = frame[WIND_SOURCE].astype("str").array.take(rows)
        if not forecast:
            conflicts += _listed(stack, name, time, values, losers, used)
            lost += np.bincount(stack.owners(losers), minlength=len(stack))
    result = pd.DataFrame(merged, copy=False)[frame.columns]
    if not forecast:
        table = {"time": time} | {name: frame[name].to_numpy(float) for name in names}
        _refuse_strangers(stack, table, result, lost)
    return result, conflicts


def _listed(
    stack: Stack,
    name: str,
    time: np.ndarray,
    values: np.ndarray,
    losers: np.ndarray,
    used: np.ndarray,
) -> list[Conflict]:
    files = stack.files
    listed: list[Conflict] = [
        (
            files[stack.owners(loser)],
            None,
            f"conflict at {stamp(time[loser])}: {name} is {values[loser]:g} here "
            f"and {values[winner]:g} in the newer {files[stack.owners(winner)]}, which is used",
        )
        for loser, winner in zip(losers[:LISTED_PER_TOPIC], used, strict=False)
    ]
    rest = np.unique(stack.owners(losers[LISTED_PER_TOPIC:]), return_counts=True)
    return listed + [
        (files[index], None, f"{count:,} more conflicts in {name}; the newer file is used")
        for index, count in zip(*rest, strict=True)
    ]


def _refuse_strangers(
    stack: Stack, table: Mapping[str, np.ndarray], merged: pd.DataFrame, lost: np.ndarray
) -> None:
    """Refuse files that share a name only by default, and cannot be one series.

    `lost` counts each part's values that a newer file contradicts.
    """
    filled = np.flatnonzero(stack.counts)
    latest = {stack.files[index]: at for at, index in enumerate(filled.tolist())}
    named = [at for at in latest.values() if stack.named_by_file[filled[at]]]
    if len(named) < 2 or stack.counts.max() < FEWEST_ROWS:
        return
    starts = (stack.ends - stack.counts)[filled]
    firsts, lasts = (f.reduceat(table["time"], starts) for f in (np.minimum, np.maximum))
    # Two files differ plainly only if their values clash, or one has values between the other's.
    time = merged["time"].to_numpy("datetime64[us]").view(np.int64)
    low, high = np.searchsorted(time, firsts), np.searchsorted(time, lasts, "right")
    clashes = lost[filled]
    for name in table.keys() - {"time"}:
        so_far = np.append(0, np.cumsum(merged[name].notna().to_numpy()))
        own = np.add.reduceat(~np.isnan(table[name]), starts, dtype=np.int64)
        clashes[(own > 0) & (own != so_far[high] - so_far[low])] = FEWEST_ROWS

    running: list[tuple[int, int, int]] = []
    spans = zip(*(each[named].tolist() for each in (firsts, lasts, filled, clashes)), strict=True)
    for first, last, index, count in sorted(spans):
        # A few neighbours are enough, and keep a pile of cumulative exports from costing n².
        running = [each for each in running if each[0] > first][-8:]
        for other in (other for _, other, more in running if count + more >= FEWEST_ROWS / 2):
            pair = ({n: cells[stack.rows(i)] for n, cells in table.items()} for i in (other, index))
            if column := plainly_different(*pair):
                older, newer = (stack.files[i] for i in sorted((other, index)))
                raise Refused(
                    f"{older} and {newer} would share a name, but hold different series: their "
                    f"{column} disagrees over the same period. Give each its own folder or a "
                    "terminal column, and remove the wrong one's readings with `spanwatch forget`",
                    file=newer,
                )
        running.append((last, index, count))
