"""Joining the files of one terminal or station, so that overlaps count once.

They come as statements: rows of readings, each with its `file`, `named_by_file` and `STAMPS`.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns, take
from spanwatch.errors import Refused
from spanwatch.exports.columns.quantities import COLUMNS, WIND_SOURCE
from spanwatch.exports.problems import LISTED_PER_TOPIC
from spanwatch.exports.rows.overlap import FEWEST_ROWS, plainly_different, stamp, winners
from spanwatch.exports.series_rows import SeriesRows
from spanwatch.language import tr

STAMPS = ("version", "modified_ns", "arrived_ns")  # of the file that stated a row

Conflict = tuple[str, int | None, str]


def stamped(rows: SeriesRows, file: str, named_by_file: bool, stamps: Any) -> SeriesRows:
    """Readings as a file's statements. The `STAMPS` are given once, or for each row."""
    columns = {name: cells for name, cells in rows.columns.items() if name != "line"}
    columns |= zip(STAMPS, np.broadcast_to(stamps, (rows.size, 3)).T, strict=True)
    columns["named_by_file"] = np.full(rows.size, named_by_file)
    return rows._replace(columns=columns, files=[file] * len(rows.names))


def microseconds(frame: pd.DataFrame, name: str = "time") -> np.ndarray:
    """A column of times as microseconds since 1970."""
    return frame[name].to_numpy("datetime64[us]").view(np.int64)


def last_statements(owner: np.ndarray, time: np.ndarray, version: np.ndarray) -> np.ndarray:
    """The row of the last version for each owner and time, in their order."""
    order = np.lexsort((version, time, owner))
    return order[np.append((np.diff(time[order]) != 0) | (np.diff(owner[order]) != 0), True)]


def in_force(parts: Sequence[SeriesRows]) -> tuple[Columns, list[str]]:
    """Each file's last statement of each moment of one series, unless it has withdrawn that moment.

    They have the columns that they fill. Their `file` indexes the sorted files, also given.
    """
    stated = SeriesRows.stack(parts)
    files, codes = np.unique(stated.files, return_inverse=True)
    rows = {name: cells for name, cells in stated.columns.items() if not pd.isna(cells).all()}
    rows["file"] = codes.repeat(stated.counts)
    if "repeats_s" in rows:
        rows["time"] = _with_second_pass(rows)
    if np.any(np.diff(rows["time"]) <= 0):
        last = last_statements(rows["file"], rows["time"], rows["version"])
        rows = take(rows, last) if len(last) < len(rows["time"]) else rows
    return (take(rows, ~rows["withdrawn"]) if "withdrawn" in rows else rows), files.tolist()


def _with_second_pass(rows: Columns) -> np.ndarray:
    """The times, having placed the files that lie wholly in an hour that the clocks repeat.

    Once a quantity's times step back from one file to the next, the hour's second pass has begun.
    """
    ours, time = np.flatnonzero(~np.isnan(rows["repeats_s"])), rows["time"].copy()
    ours = ours[np.lexsort((time[ours], rows["version"][ours], rows["modified_ns"][ours]))]
    reached = {name: -np.inf for name in COLUMNS if name in rows}
    for row, repeats_s in zip(ours, rows["repeats_s"][ours], strict=True):
        filled = [name for name in reached if not np.isnan(rows[name][row])]
        if any(0 <= (reached[name] - time[row]) / 1e6 <= repeats_s for name in filled):
            time[row] += int(repeats_s) * 1_000_000
        reached |= dict.fromkeys(filled, time[row])
    return time


def merge_statements(rows: Columns, files: list[str]) -> tuple[Columns, list[Conflict]]:
    """One row for each moment. In each column, the value that was stated last wins."""
    rows = _measured_first(rows)
    time, owner = rows["time"], rows["file"]
    merged = {name: rows[name] for name in ("time", *COLUMNS, WIND_SOURCE) if name in rows}
    if np.all(np.diff(time) > 0) and (len(files) < 2 or np.bincount(owner).max() < FEWEST_ROWS):
        return merged, []

    order = np.lexsort((owner, rows["modified_ns"], time))
    starts = np.append(True, np.diff(time[order]) != 0)
    merged["time"] = time[order[starts]]
    conflicts: list[Conflict] = []
    clashes = np.zeros(len(files), np.int64)
    for name in (name for name in COLUMNS if name in rows):
        values = rows[name]
        won, losers, used = (order[at] for at in winners(starts, values[order]))
        merged[name] = values[won]
        if name == "wind_speed_ms" and WIND_SOURCE in rows:
            merged[WIND_SOURCE] = rows[WIND_SOURCE][won]
        clashes += np.bincount(owner[losers], minlength=len(files))
        for loser, winner in zip(losers[:LISTED_PER_TOPIC], used, strict=False):
            text = tr(
                "conflict at {time}: {name} is {here:g} here and {there:g} in the newer {file}, "
                "which is used",
                time=stamp(time[loser]),
                name=name,
                here=values[loser],
                there=values[winner],
                file=files[owner[winner]],
            )
            conflicts.append((files[owner[loser]], None, text))
        more = tr("{count:,} more conflicts in {name}; the newer file is used")
        for file, count in sorted(Counter(owner[losers[LISTED_PER_TOPIC:]].tolist()).items()):
            conflicts.append((files[file], None, more.format(count=count, name=name)))
    _refuse_strangers(rows, order, files, merged, clashes)
    return merged, conflicts


def as_frame(readings: Columns) -> pd.DataFrame:
    time = pd.DatetimeIndex(readings["time"].view("M8[us]"), tz=UTC)
    columns: dict[str, Any] = dict(readings, time=time)
    if WIND_SOURCE in readings:
        columns[WIND_SOURCE] = pd.array(readings[WIND_SOURCE], "str")
    return pd.DataFrame(columns, copy=False)


def _measured_first(rows: Columns) -> Columns:
    """Without each current that was worked out from a power, where another file measured it."""
    if "power_mva" not in rows or "current_a" not in rows:
        return rows
    from_power, current = ~np.isnan(rows["power_mva"]), rows["current_a"]
    is_measured = np.isin(rows["time"], rows["time"][~from_power & ~np.isnan(current)])
    return rows | {"current_a": np.where(from_power & is_measured, np.nan, current)}


def _refuse_strangers(
    rows: Columns, order: np.ndarray, files: list[str], merged: Columns, clashes: np.ndarray
) -> None:
    """Refuse files that share a name only by default, and cannot be one series.

    `order` sorts the rows by time. `clashes` counts each file's values that a newer contradicts.
    """
    time, owner = rows["time"], rows["file"]
    counts = np.bincount(owner, minlength=len(files))
    named = np.flatnonzero(np.bincount(owner[rows["named_by_file"]]))
    owners = {name: owner[~np.isnan(rows[name])] for name in rows.keys() & COLUMNS}
    shared = [name for name, ours in owners.items() if np.any(ours != ours[:1])]
    if len(named) < 2 or counts.max() < FEWEST_ROWS or not shared:
        return
    by_file = order[np.argsort(owner[order], kind="stable")]
    ends = np.cumsum(counts)
    starts = ends - counts
    firsts, lasts = time[by_file[starts.clip(max=len(time) - 1)]], time[by_file[ends - 1]]
    # Two files differ plainly only if their values clash, or one has values between the other's.
    low, high = merged["time"].searchsorted(firsts), merged["time"].searchsorted(lasts, "right")
    for name in shared:
        so_far = np.append(0, np.cumsum(~np.isnan(merged[name])))
        own = np.bincount(owners[name], minlength=len(files))
        clashes[(own > 0) & (own != so_far[high] - so_far[low])] = FEWEST_ROWS
    if clashes.max() < FEWEST_ROWS / 4:
        return

    def readings(file: int) -> Columns:
        return take(rows, by_file[starts[file] : ends[file]])

    running: list[int] = []
    for file in named[np.lexsort((lasts[named], firsts[named]))]:
        # A few neighbours are enough, and keep a pile of cumulative exports from costing n².
        running = [other for other in running if lasts[other] > firsts[file]][-8:]
        for other in (o for o in running if clashes[o] + clashes[file] >= FEWEST_ROWS / 2):
            if column := plainly_different(readings(other), readings(file)):
                modified_ns = rows["modified_ns"][by_file[ends - 1]]
                older, newer = (files[at] for at in sorted((other, file), key=modified_ns.item))
                cause = tr(
                    "{older} and {newer} would share a name, but hold different series: their "
                    "{column} disagrees over the same period. Give each its own folder or a "
                    "terminal column, and remove the wrong one's readings with `spanwatch forget`"
                )
                raise Refused(cause.format(older=older, newer=newer, column=column), file=newer)
        running.append(file)
