"""Faults of the conductor's temperature sensor.

These rules look both ways in time, but never further than `reach_s`. The folds' purge is at
least as wide, so one fold's measurements cannot decide which rows its models train on.
"""

import numpy as np

from spanwatch.arrays import Columns
from spanwatch.clocks.zones import HOUR_S
from spanwatch.thermal.readings.alignment import MINUTE, trailing
from spanwatch.thermal.readings.faults import DROPOUT, SPIKE, STUCK, STUCK_READINGS, run_starts

STUCK_S = HOUR_S  # A loaded line never keeps one temperature for so long.
STUCK_WHOLE_DEGREES_S = 4 * HOUR_S  # A coarse sensor may.
DROPOUT_FROM_C = 2.5  # A line that really cools to zero comes from nearer.
DROPOUT_BELOW_AIR_C = 6.0
HOT_WHILE_IDLE_C = 2.5  # More than a sound sensor is off by.
IDLE_REACH_S = 30 * MINUTE  # An idle line's excess heat is the median over this long on each side.
# A conductor's mass lets it change by about 1 °C a minute. Noise adds to that, and weather caps it.
NOISE_JUMP_C, LARGEST_JUMP_C = 4, 25


def reach_s(step_s: float) -> float:
    """How far from a reading another may lie and still bear on its flag."""
    return max(6 * HOUR_S, 14 * step_s)


def final_before(clock: np.ndarray, temp_c: np.ndarray, step_s: float, end: float) -> float:
    """The time before which no reading from `end` on can change the flags of these measurements.

    A spike is judged by what follows it for three times `_near_s`, and a run of equal values by
    how it ends. Times are in seconds since 1970.
    """
    open_from = end - 3 * _near_s(step_s)
    if len(clock) and end - clock[-1] <= _near_s(step_s):
        open_from = min(open_from, clock[run_starts(temp_c)[-1]])
    return float(max(open_from - IDLE_REACH_S, end - reach_s(step_s)))


def _near_s(step_s: float) -> float:
    """Readings further apart than this have a gap between them."""
    return max(30 * MINUTE, 2 * step_s)


def find(clock: np.ndarray, temp_c: np.ndarray, step_s: float) -> np.ndarray:
    """The fault code of each measured temperature, in °C, by the measurements alone.

    `clock` is their times in seconds, and `step_s` their usual spacing.
    """
    near_s = _near_s(step_s)
    joined = np.diff(clock) <= near_s
    codes = np.zeros(len(clock), np.int8)

    first = np.flatnonzero(np.r_[True, (np.diff(temp_c) != 0) | ~joined])
    last = np.r_[first[1:], len(clock)] - 1
    value = temp_c[first]
    before = np.where(np.r_[False, joined][first], np.roll(value, 1), value)
    after = np.where(np.r_[joined, False][last], np.roll(value, -1), value)
    coarse = (value % 1 == 0) & (before % 1 == 0) & (after % 1 == 0)
    long = clock[last] - clock[first] >= np.where(coarse, STUCK_WHOLE_DEGREES_S, STUCK_S)
    stuck = long & (last - first + 1 >= STUCK_READINGS)
    fell = np.maximum(np.abs(before), np.abs(after)) > DROPOUT_FROM_C + 2 * step_s / HOUR_S

    codes[np.repeat(stuck, last - first + 1)] = STUCK
    dropout = (temp_c == 0) & np.repeat(stuck | fell, last - first + 1)
    codes[_spikes(clock, temp_c, step_s, near_s)] = SPIKE
    codes[dropout] = DROPOUT
    return codes


def zero_in_warm_air(temp_c: np.ndarray, air_c: np.ndarray) -> np.ndarray:
    """Where the sensor reads exactly 0 °C in air too warm for that: it has dropped out."""
    return (temp_c == 0) & (air_c > DROPOUT_BELOW_AIR_C)


def idle_excess_c(temp_c: np.ndarray, inputs: Columns, ieee738_c: np.ndarray) -> np.ndarray:
    """How much hotter the conductor is than an idle line can be, °C; NaN where current flows."""
    # The standard may misjudge the sun's heating by as much again.
    explained_c = ieee738_c + np.maximum(ieee738_c - inputs["air_temp_c"], 0)
    return np.where(inputs["current_a"] == 0, temp_c - explained_c, np.nan)


def hot_while_idle(clock: np.ndarray, excess_c: np.ndarray) -> np.ndarray:
    """Those times of `clock`, s, at which the current reads zero, yet `idle_excess_c` stays high.

    The current has dropped out. The measurement takes the flag all the same, since no input's
    flag may depend on a measured temperature.
    """
    around = trailing(clock, excess_c, 2 * IDLE_REACH_S, center=True)
    return clock[around.median().to_numpy() > HOT_WHILE_IDLE_C]


def _spikes(clock: np.ndarray, temp_c: np.ndarray, step_s: float, near_s: float) -> np.ndarray:
    """Runs that begin with a jump too fast for a conductor's mass, and end with one back."""
    limit = min(NOISE_JUMP_C + step_s / MINUTE, LARGEST_JUMP_C)
    change = np.diff(temp_c, prepend=temp_c[:1])
    jumps = np.flatnonzero((np.abs(change) > limit) & (np.diff(clock, prepend=np.inf) <= near_s))
    spike = np.zeros(len(clock), bool)
    for out, back in zip(jumps[:-1], jumps[1:], strict=True):
        if change[out] * change[back] > 0 or clock[back] - clock[out] > near_s:
            continue
        # The sound run between two spikes also lies between two jumps.
        low, high = np.searchsorted(clock, [clock[out] - 2 * near_s, clock[back] + 2 * near_s])
        level = np.median(temp_c[low:high])
        outside = min(abs(temp_c[out - 1] - level), abs(temp_c[back] - level))
        spike[out:back] = np.abs(temp_c[out:back] - level) > outside + limit / 2
    return spike
