"""Faults of the weather and current sensors, judged from each reading and those before it.

A record is judged a piece at a time. Each sensor has a `memory`, a dictionary of plain JSON in
which one piece leaves all that the next needs to know of the past.
"""

import math
from dataclasses import dataclass
from typing import Any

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
FIRST_LEVEL_S = HOUR_S  # A record with less of its first level may have started with the fault.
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

    def runs(key: str, band: float) -> np.ndarray:
        state = tuple(memory.get(key, [np.nan] * 5 + [0.0] * 3))
        found, memory[key] = _runs(clock, values, least_s, band, float(sensor.rests_at), state)
        return found

    stuck, held_s, repeats, before, gap_s = runs("run", 0.0)
    codes[stuck > 0] = STUCK
    light = (values < LIGHT_WIND_MS) & (quantity == "wind_speed_ms")
    if sensor.jitter:
        codes[(runs("flicker", sensor.jitter)[0] > 0) & ~light] = STUCK
    if quantity == "wind_speed_ms":
        codes[light & (held_s < LIGHT_REPEATS_S)] = FINE
        codes[_seized(values, held_s, repeats, spare_zeros, memory)] = STUCK

    dropout = values == 0
    if quantity not in ("humidity_pct", "pressure_hpa"):
        reach = sensor.dropout_from + sensor.drift * gap_s / HOUR_S
        dropout &= (np.abs(before) > reach) & (held_s < sensor.dropout_s)
    codes[dropout] = DROPOUT

    live = np.flatnonzero(~dropout)
    if quantity == "current_a":
        codes[live[_surges(np.abs(values[live]), memory)]] = SPIKE
    elif sensor.jump != NEVER:
        state = tuple(memory.get("level", [np.nan] * 7 + [0.0]))
        limits = float(sensor.jump), float(sensor.jump_share), float(sensor.drift)
        away_s, memory["level"] = _away(clock[live], values[live], *limits, state)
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


@njit(cache=True, nogil=True)
def _runs(
    clock: np.ndarray, values: np.ndarray, least_s: np.ndarray, band: float, rest: float, state: Any
) -> tuple[np.ndarray, Any]:
    """The run of values within `band` of their first that each reading is in; and the next state.

    The rows say whether the run is stuck, how long it has held, how often it has repeated, the
    value of the run before, and the gap between the two. Values up to `rest` are never stuck.
    """
    first, began, latest, before, gap_s, repeats, weight, log_habit = state
    decay, times = 1 - 2 / (HABIT_RUNS + 1), 2 if band else 1
    runs = np.empty((len(values), 5))
    for i in range(len(values)):
        if not abs(values[i] - first) <= band:
            if abs(first) > rest and clock[i] > began:
                weight = min(weight * decay + 1, 0.9999 / (1 - decay))
                log_habit += (math.log(clock[i] - began) - log_habit) / weight
            first, began, before, gap_s, repeats = values[i], clock[i], first, clock[i] - latest, 0
        elif band or abs(first) > rest or repeats < STUCK_READINGS:
            repeats += 1  # a sensor at rest is counted no further, so a late row changes nothing
        latest, held_s = clock[i], clock[i] - began
        # Every value lasts one step. The habit is how much longer this sensor's values last, as
        # hourly weather does on minute rows. One fault is not a habit: that takes three runs.
        habit_s = (math.exp(log_habit) if weight > 2 else 0) - held_s / max(repeats, 1)
        long = held_s >= times * max(least_s[i], TIMES_THE_HABIT * habit_s)
        stuck = long and repeats + 1 >= times * STUCK_READINGS and abs(values[i]) > rest
        runs[i] = 1.0 * stuck, held_s, repeats, before, gap_s
    # Rounded, so that a correction is soon forgotten; and down, so that no fault is found later.
    log_habit = math.floor(log_habit * 1000 + 1e-6) / 1000
    return runs.T, (first, began, latest, before, gap_s, repeats, weight, log_habit)


def _seized(
    speed: np.ndarray, held_s: np.ndarray, repeats: np.ndarray, zeros: int, memory: SensorMemory
) -> np.ndarray:
    """Cups may stall through a calm night. A sensor that hardly ever reads zero does not."""
    zero, surplus = speed == 0, zero_surplus(speed)
    stalled = np.append(memory.get("stalls", False), zeros + np.cumsum(surplus) - surplus > 0)
    # A run is judged by the readings before it began, which may have been in an earlier piece.
    began = np.maximum.accumulate(np.where(repeats == 0, np.arange(len(speed)) + 1, 0))
    memory["stalls"] = bool(zero[-1] and stalled[began[-1]])
    limit_s = np.where(stalled[began], STALLED_S, SEIZED_S)
    return zero & (held_s >= limit_s) & (repeats + 1 >= STUCK_READINGS)


@njit(cache=True, nogil=True)
def _away(
    clock: np.ndarray, values: np.ndarray, jump: float, jump_share: float, drift: float, state: Any
) -> tuple[np.ndarray, Any]:
    """For how long each reading has been away from the level that it jumped from; else -1.

    It has returned when it comes near that level, or jumps most of the way back to within what
    the weather can have done meanwhile. Time alone never makes it believed. The next state
    comes with the result.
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
    return away_s, (third, second, last, began, left, jumped, level, settled)


def _surges(amperes: np.ndarray, memory: SensorMemory) -> np.ndarray:
    """Current may really step at once, so only one far beyond the line's history is a spike."""
    # Whole tens of amperes take little room. Rounding down hides no spike, and -1 is no load.
    tens = np.append(memory.get("tens", [-1]), np.where(amperes > 0, amperes // 10, -1))
    memory["tens"] = tens[-SURGE_READINGS:].tolist()
    if not (amperes > SURGE_A).any():
        return np.zeros(len(amperes), bool)
    recent = pd.Series(np.where(tens < 0, np.nan, 10 * tens)).rolling(SURGE_READINGS, min_periods=1)
    peaks = recent.quantile(PEAK_QUANTILE, interpolation="lower").to_numpy()
    return amperes > 2 * peaks[-len(amperes) - 1 : -1] + SURGE_A
