"""Readings of one moment from several places: which wins, and whether they are one series."""

from collections.abc import Mapping

import numpy as np

from spanwatch.arrays import as_datetime
from spanwatch.exports.columns.quantities import COLUMNS

# What tells one span from another, and the least difference that is more than noise or rounding.
_TELLING = {
    "thickness_mm": 1.0,
    "tension_n": 20.0,
    "ice_load_kgm": 0.1,
    "current_a": 10.0,
    "power_mva": 2.0,
    "conductor_temp_c": 1.0,
    "air_temp_c": 1.0,
    "wind_speed_ms": 1.0,
}
FEWEST_ROWS = 24


def stamp(microseconds: int) -> str:
    return f"{as_datetime(microseconds):%Y-%m-%d %H:%M:%S} UTC"


def winners(starts: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The last row with a value in each run of rows, or else its first; `starts` marks the runs.

    Also gives the rows that lost with a different value, and the rows that they lost to.
    """
    present = np.flatnonzero(~np.isnan(values))
    run = (np.cumsum(starts) - 1)[present]
    is_last = np.diff(run, append=-1) != 0
    won = np.flatnonzero(starts)
    won[run[is_last]] = present[is_last]
    losers, used = present[~is_last], won[run[~is_last]]
    differ = _differ(values[losers], values[used])
    return won, losers[differ], used[differ]


def _differ(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """By more than rounding."""
    return np.abs(a - b) > 1e-6 + 1e-6 * np.abs(b)


def plainly_different(a: Mapping[str, np.ndarray], b: Mapping[str, np.ndarray]) -> str | None:
    """The column that shows two time-sorted tables to come from different sensors, if one does."""
    for column in COLUMNS:
        if column not in _TELLING or column not in a or column not in b:
            continue
        in_a, in_b = ~np.isnan(a[column]), ~np.isnan(b[column])
        if in_a.any() and in_b.any():
            one, other = (a["time"][in_a], a[column][in_a]), (b["time"][in_b], b[column][in_b])
            return column if _disagree(*one, *other, _TELLING[column]) else None
    return None


def side_by_side(a: Mapping[str, np.ndarray], b: Mapping[str, np.ndarray]) -> bool:
    """Whether two tables of one file are different series. One file rarely corrects itself."""
    ta, tb = a["time"], b["time"]
    if not (len(ta) and len(tb)):
        return False
    if min(ta[-1], tb[-1]) - max(ta[0], tb[0]) < 0.8 * max(np.ptp(ta), np.ptp(tb)):
        return plainly_different(a, b) is not None
    _, ia, ib = np.intersect1d(ta, tb, assume_unique=True, return_indices=True)
    shared = [column for column in COLUMNS if column in a and column in b]
    return any(
        len(ia) < min(len(ta), len(tb)) / 2 or np.any(np.abs(a[column][ia] - b[column][ib]) > 1e-6)
        for column in shared
    )


def _disagree(ta: np.ndarray, a: np.ndarray, tb: np.ndarray, b: np.ndarray, least: float) -> bool:
    inside = (ta >= tb[0]) & (ta <= tb[-1])
    covered = min(ta[-1], tb[-1]) - max(ta[0], tb[0])
    if inside.sum() < FEWEST_ROWS or covered < max(np.ptp(ta), np.ptp(tb)) / 4:
        return False  # a short patch over a long log is a correction
    _, ia, ib = np.intersect1d(ta, tb, assume_unique=True, return_indices=True)
    if len(ia) < max(FEWEST_ROWS, min(inside.sum(), len(tb)) / 4):
        return _interleave_badly(ta[inside], a[inside], tb, b, least)
    a, b = a[ia], b[ib]
    differ = _differ(a, b)
    # Two idle sensors both read zero, so agreeing on zero says nothing.
    agree = ~differ & (a != 0)
    if differ.sum() <= agree.sum() or np.sum(np.abs(a - b) > least) < FEWEST_ROWS / 2:
        return False
    a, b = a[differ], b[differ]
    is_recalibrated = np.ptp(a) and np.ptp(b) and np.corrcoef(a, b)[0, 1] > 0.9999
    return not is_recalibrated


def _interleave_badly(
    ta: np.ndarray, a: np.ndarray, tb: np.ndarray, b: np.ndarray, least: float
) -> bool:
    """Whether rows on different clocks jump between two curves, where one sensor would not."""
    after = np.searchsorted(tb, ta).clip(1, len(tb) - 1)
    near = tb[after] - tb[after - 1] <= 3 * np.median(np.diff(tb))
    if near.sum() < FEWEST_ROWS:
        return False
    apart = np.abs(a - np.interp(ta, tb, b))[near]
    roughness = max(np.quantile(np.abs(np.diff(values)), 0.95) for values in (a, b))
    return bool(np.mean(apart > least + 5 * roughness) > 0.05)
