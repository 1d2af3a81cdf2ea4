"""Faults of the weather and current sensors, judged from each reading and those before it.

A record is judged a piece at a time. Each sensor has a `memory`, a dictionary of plain JSON in
which one piece leaves all that the next needs to know of the past.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numba import njit

from spanwatch.clocks.zones import HOUR_S
from spanwatch.thermal.readings.alignment import MINUTE
from spanwatch.thermal.readings.faults import (
    DROPOUT,
    FINE,
    IDLE_A,
    JUMP,
    SPIKE,
    STUCK,
    STUCK_READINGS,
)

TIMES_THE_HABIT = 20
TIMES_IF_COARSE = 6
SPIKE_LASTS_S = 15 * MINUTE
LIGHT_WIND_MS = 2.0
BACK_SHARE = 0.4  # Of the allowed jump: this near its old level, a reading has returned.
FIRST_LEVEL_S = (
    HOUR_S  # A record that starts with less of one level may have started with the fault.
)
HABIT_RUNS = 100  # The span of the exponential mean of how long a sensor's values last.
STALLS_ONE_IN = 100  # Cups that read zero more often than once in this many readings do stall.
SURGE_A = 1000.0  # A current this far beyond twice the recent peak is a spike.
SURGE_READINGS = 300
PEAK_QUANTILE = 0.98  # Of those readings, so that an earlier spike is not their peak.
LIGHT_REPEATS_S = 15 * MINUTE  # Light airs do repeat for a while.
STALLED_S, SEIZED_S = 12 * HOUR_S, 30 * MINUTE  # Longest zeros: of cups that stall, and others.
NEVER = np.inf

SensorMemory = dict[str, Any]


@dataclass(frozen=True)
class Sensor:
    """What a healthy sensor does not do."""

    # Repeat a value for this long, or longer if repeating is its habit.
    stuck_s: float = NEVER
    # Flicker within this band of one value for twice as long.
    jitter: float = 0
    # A sensor that has never moved by less than this may repeat for longer.
    coarse_from: float = NEVER
    # Repeats up to this size are real: night, dry weather, an idle line.
    rests_at: float = -NEVER
    # Fall to exactly zero from this far away. After `dropout_s` the zero is believed.
    dropout_from: float = NEVER
    dropout_s: float = NEVER
    # Jump by `jump` plus `jump_share` of its level, or read above `ceiling`.
    jump: float = NEVER
    jump_share: float = 0
    ceiling: float = NEVER
    # How much further it may move for each hour between two readings.
    drift: float = 0


SENSORS = {
    "current_a": Sensor(HOUR_S, rests_at=IDLE_A, dropout_from=50, dropout_s=15 * MINUTE),
    "air_temp_c": Sensor(3 * HOUR_S, 0.21, coarse_from=0.4, dropout_from=1.5, jump=5, drift=3),
    "humidity_pct": Sensor(24 * HOUR_S, jump=30, drift=30),
    "wind_speed_ms": Sensor(
        5 * MINUTE,
        0.11,
        coarse_from=0.4,
        rests_at=0,
        dropout_from=1.5,
        jump=8,
        jump_share=1.5,
        drift=2,
    ),
    "wind_dir_deg": Sensor(30 * MINUTE, 2.1),
    "irradiance_wm2": Sensor(
        20 * MINUTE, rests_at=20, dropout_from=50, dropout_s=2 * HOUR_S, ceiling=1600, drift=300
    ),
    "precipitation_mmh": Sensor(6 * HOUR_S, rests_at=0),
    "pressure_hpa": Sensor(48 * HOUR_S, jump=10, drift=5),
}


class _Runs(NamedTuple):
    """For each reading, the run of like values that it is in."""

    held_s: np.ndarray
    repeats: np.ndarray
    habit_s: np.ndarray  # how long the runs before it usually lasted
    before: np.ndarray  # the value of the run before
    gap_s: np.ndarray  # between the two


def find(
    quantity: str, clock: np.ndarray, values: np.ndarray, memory: SensorMemory, spare_zeros: int = 0
) -> np.ndarray:
    """The fault code of each of one sensor's next readings, of which there is at least one.

    `clock` is their times in seconds, and `values` are in the unit that `quantity` names. `memory`
    is brought up to date. `spare_zeros` is the sum of `zero_surplus` over all earlier readings.
    """
    sensor = SENSORS[quantity]
    codes = np.zeros(len(values), np.int8)
    least_s = sensor.stuck_s * np.where(_coarse(sensor, values, memory), TIMES_IF_COARSE, 1)
    active = np.abs(values) > sensor.rests_at
    runs = _runs(clock, values, 0.0, sensor, memory)
    codes[active & _stuck(runs, least_s)] = STUCK
    if sensor.jitter:
        flickering = active & _stuck(
            _runs(clock, values, sensor.jitter, sensor, memory), least_s, 2
        )
        codes[flickering & ((values >= LIGHT_WIND_MS) | (quantity != "wind_speed_ms"))] = STUCK
    if quantity == "wind_speed_ms":
        codes[(values < LIGHT_WIND_MS) & (runs.held_s < LIGHT_REPEATS_S)] = FINE
        codes[_seized(values, runs, spare_zeros, memory)] = STUCK

    dropout = values == 0
    if quantity not in ("humidity_pct", "pressure_hpa"):
        reach = sensor.dropout_from + sensor.drift * runs.gap_s / HOUR_S
        dropout &= (np.abs(runs.before) > reach) & (runs.held_s < sensor.dropout_s)
    codes[dropout] = DROPOUT

    live = np.flatnonzero(~dropout)
    if quantity == "current_a":
        codes[live[_surges(np.abs(values[live]), memory)]] = SPIKE
    elif sensor.jump != NEVER:
        state = np.array(memory.get("level", [np.nan] * 7 + [0]), float)
        limits = float(sensor.jump), float(sensor.jump_share), float(sensor.drift)
        away_s = _away(clock[live], values[live], *limits, state)
        memory["level"] = state.tolist()
        codes[live[away_s >= 0]] = np.where(away_s > SPIKE_LASTS_S, JUMP, SPIKE)[away_s >= 0]
    codes[values > sensor.ceiling] = SPIKE
    return codes


def zero_surplus(speed: np.ndarray) -> np.ndarray:
    """Each wind reading's share in a sum that is positive for cups that often stall."""
    return STALLS_ONE_IN * (speed == 0) - 1


def _coarse(sensor: Sensor, values: np.ndarray, memory: SensorMemory) -> np.ndarray:
    """Whether the sensor has moved so far, but never by less than `coarse_from`."""
    last, finest = memory.get("finest", (np.nan, np.nan))
    moves = np.abs(values - np.append(last, values[:-1]))
    moves = np.where(moves > 0, moves >= sensor.coarse_from, np.nan)
    coarse = np.fmin(np.fmin.accumulate(moves), finest)
    memory["finest"] = [float(values[-1]), float(coarse[-1])]
    return coarse == 1


def _runs(
    clock: np.ndarray, values: np.ndarray, band: float, sensor: Sensor, memory: SensorMemory
) -> _Runs:
    """Runs of values that stay within `band` of their first."""
    key = "flicker" if band else "run"
    state = np.array(memory.get(key, [np.nan] * 5 + [0, 0, 0]), float)
    runs = _Runs(*_follow(clock, values, band, float(sensor.rests_at), state))
    # Rounded, so that a correction is soon forgotten; and down, so that no fault is found later.
    state[-1] = math.floor(state[-1] * 1000 + 1e-6) / 1000
    memory[key] = state.tolist()
    return runs


@njit(cache=True, nogil=True)
def _follow(
    clock: np.ndarray, values: np.ndarray, band: float, rests_at: float, state: np.ndarray
) -> np.ndarray:
    """The fields of `_Runs`, going on from `state`, which is updated."""
    first, began, latest, before, gap_s, repeats, weight, log_habit = state
    decay = 1 - 2 / (HABIT_RUNS + 1)
    runs = np.empty((5, len(values)))
    for i in range(len(values)):
        if not abs(values[i] - first) <= band:
            if abs(first) > rests_at and clock[i] > began:
                weight = min(weight * decay + 1, 0.9999 / (1 - decay))
                log_habit += (math.log(clock[i] - began) - log_habit) / weight
            first, began, before, gap_s, repeats = values[i], clock[i], first, clock[i] - latest, 0
        elif band or abs(first) > rests_at or repeats < STUCK_READINGS:
            repeats += 1  # a sensor at rest is counted no further, so a late row changes nothing
        latest = clock[i]
        runs[0, i], runs[1, i], runs[3, i], runs[4, i] = latest - began, repeats, before, gap_s
        # One fault at the start of a record is not a habit: that takes three runs.
        runs[2, i] = math.exp(log_habit) if weight > 2 else 0
    for i, value in enumerate((first, began, latest, before, gap_s, repeats, weight, log_habit)):
        state[i] = value
    return runs


def _stuck(runs: _Runs, least_s: np.ndarray, times: int = 1) -> np.ndarray:
    """Hourly weather repeated on minute rows has a longer limit."""
    # Every value lasts one step. The habit is how much longer this sensor's values last.
    beyond_a_step_s = runs.habit_s - runs.held_s / np.maximum(runs.repeats, 1)
    limit = np.maximum(least_s, TIMES_THE_HABIT * beyond_a_step_s)
    return (runs.held_s >= times * limit) & (runs.repeats + 1 >= times * STUCK_READINGS)


def _seized(speed: np.ndarray, runs: _Runs, spare_zeros: int, memory: SensorMemory) -> np.ndarray:
    """Cups may stall through a calm night. A sensor that hardly ever reads zero does not."""
    zero, surplus = speed == 0, zero_surplus(speed)
    stalled = np.append(memory.get("stalls", False), spare_zeros + np.cumsum(surplus) - surplus > 0)
    # A run is judged by the readings before it began, which may have been in an earlier piece.
    began = np.maximum.accumulate(np.where(runs.repeats == 0, np.arange(len(speed)) + 1, 0))
    memory["stalls"] = bool(zero[-1] and stalled[began[-1]])
    limit_s = np.where(stalled[began], STALLED_S, SEIZED_S)
    return zero & (runs.held_s >= limit_s) & (runs.repeats + 1 >= STUCK_READINGS)


@njit(cache=True, nogil=True)
def _away(
    clock: np.ndarray,
    values: np.ndarray,
    jump: float,
    jump_share: float,
    drift: float,
    state: np.ndarray,
) -> np.ndarray:
    """For how long each reading has been away from the level that it jumped from; else -1.

    It has returned when it comes near that level, or jumps most of the way back to within what
    the weather can have done meanwhile. Time alone never makes it believed. `state` is updated.
    """
    # The last three values; the times of the record's first reading, of the last one at the level
    # and of the first one away; and how many in a row have been at the level.
    third, second, last, began, left, jumped, level, settled = state
    away_s = np.full(len(values), -1.0)
    for i in range(len(values)):
        value, time = values[i], clock[i]
        if math.isnan(began):
            began = time
        if math.isnan(jumped):
            # The median of three, so that a jump is still seen when it takes two readings.
            median = max(min(third, second), min(max(third, second), last))
            level = median if settled == 3 else last
        reach, since_s = jump + jump_share * abs(level), time - left
        off, was_off = abs(value - level), abs(last - level)
        possible = off <= reach + drift * since_s / HOUR_S
        if math.isnan(jumped):
            if not possible and abs(value - last) > reach / 2:
                jumped = time
        else:
            lasted_s = left - began
            false_start = lasted_s < FIRST_LEVEL_S and since_s > max(SPIKE_LASTS_S, lasted_s)
            if off <= BACK_SHARE * reach or (possible and off < was_off / 2) or false_start:
                jumped = np.nan
        if math.isnan(jumped):
            left, settled = time, min(settled + 1, 3)
        else:
            away_s[i], settled = time - jumped, 0
        third, second, last = second, last, value
    for i, value in enumerate((third, second, last, began, left, jumped, level, settled)):
        state[i] = value
    return away_s


def _surges(amperes: np.ndarray, memory: SensorMemory) -> np.ndarray:
    """Current may really step at once, so only one far beyond the line's history is a spike."""
    # Whole tens of amperes take little room. Rounding down hides no spike, and -1 is no load.
    tens = np.append(memory.get("tens", [-1]), np.where(amperes > 0, amperes // 10, -1))
    memory["tens"] = tens[-SURGE_READINGS:].tolist()
    if not (amperes > SURGE_A).any():
        return np.zeros(len(amperes), bool)
    recent = pd.Series(np.where(tens < 0, np.nan, 10 * tens)).rolling(SURGE_READINGS, min_periods=1)
    usual_peak = recent.quantile(PEAK_QUANTILE, interpolation="lower").to_numpy()[
        -len(amperes) - 1 : -1
    ]
    return amperes > 2 * usual_peak + SURGE_A
