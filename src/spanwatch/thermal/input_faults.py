"""Faults of the weather and current sensors, judged from each reading and those before it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spanwatch.thermal.align import HOUR, MINUTE
from spanwatch.thermal.faults import DROPOUT, FINE, SPIKE, STUCK, run_starts

STUCK_READINGS = 6
TIMES_THE_HABIT = 20
TIMES_IF_COARSE = 6
SPIKE_LASTS_S = 15 * MINUTE
LIGHT_WIND_MS = 2.0
NEVER = np.inf


@dataclass(frozen=True)
class Sensor:
    """What a healthy sensor does not do."""

    # Repeat a value for this long, or longer if repeating is its habit.
    stuck_s: float = NEVER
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
    "current_a": Sensor(HOUR, rests_at=5, dropout_from=50, dropout_s=15 * MINUTE),
    "air_temp_c": Sensor(3 * HOUR, coarse_from=0.4, dropout_from=1.5, jump=5, drift=3),
    "humidity_pct": Sensor(24 * HOUR, jump=30, drift=30),
    "wind_speed_ms": Sensor(
        5 * MINUTE, coarse_from=0.4, rests_at=0, dropout_from=1.5, jump=8, jump_share=1.5, drift=2
    ),
    "wind_dir_deg": Sensor(30 * MINUTE),
    "irradiance_wm2": Sensor(
        20 * MINUTE, rests_at=20, dropout_from=50, dropout_s=2 * HOUR, ceiling=1600, drift=300
    ),
    "precipitation_mmh": Sensor(6 * HOUR, rests_at=0),
    "pressure_hpa": Sensor(48 * HOUR, jump=10, drift=5),
}


def find(quantity: str, clock: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The fault code of each of one sensor's own readings."""
    sensor = SENSORS[quantity]
    codes = np.zeros(len(values), np.int8)
    start = run_starts(values)
    held_s = clock - clock[start]
    codes[_stuck(sensor, clock, values, start)] = STUCK
    if quantity == "wind_speed_ms":
        codes[(values < LIGHT_WIND_MS) & (held_s < 15 * MINUTE)] = FINE  # light airs do repeat
        codes[_seized(values, start, held_s)] = STUCK

    if quantity in ("humidity_pct", "pressure_hpa"):
        dropout = values == 0
    else:
        before = np.maximum(start - 1, 0)
        reach = sensor.dropout_from + sensor.drift * (clock[start] - clock[before]) / HOUR
        dropout = (values == 0) & (np.abs(values[before]) > reach) & (held_s < sensor.dropout_s)
    codes[dropout] = DROPOUT

    live = np.flatnonzero(~dropout)
    if quantity == "current_a":
        codes[live[_surges(np.abs(values[live]))]] = SPIKE
    else:
        codes[live[_spikes(sensor, clock[live], values[live])]] = SPIKE
    return codes


def _stuck(sensor: Sensor, clock: np.ndarray, values: np.ndarray, start: np.ndarray) -> np.ndarray:
    """A coarse sensor, or hourly weather repeated on minute rows, earns a longer limit."""
    position = np.arange(len(values))
    first = start == position
    active = np.abs(values) > sensor.rests_at
    lasted = pd.Series(np.log(np.diff(clock[first], append=np.nan))).where(active[first])
    habit_s = np.exp(lasted.ewm(span=100, ignore_na=True).mean().shift()).fillna(0).to_numpy()
    # One fault at the start of a record is not a habit.
    habit_s = np.where(lasted.notna().cumsum().shift() >= 3, habit_s, 0)
    held_s, repeats = clock - clock[start], position - start
    # Every value lasts one step. The habit is how much longer this sensor's values last.
    beyond_a_step_s = habit_s[np.cumsum(first) - 1] - held_s / np.maximum(repeats, 1)
    moves = np.abs(np.diff(values, prepend=np.nan))
    finest_move = np.fmin.accumulate(np.where(moves > 0, moves, np.nan))
    least_s = sensor.stuck_s * np.where(finest_move >= sensor.coarse_from, TIMES_IF_COARSE, 1)
    limit = np.maximum(least_s, TIMES_THE_HABIT * beyond_a_step_s)
    return active & (held_s >= limit) & (repeats + 1 >= STUCK_READINGS)


def _seized(speed: np.ndarray, start: np.ndarray, held_s: np.ndarray) -> np.ndarray:
    """Cups may stall through a calm night. A sensor that hardly ever reads zero does not."""
    zero = speed == 0
    stalls = (np.cumsum(zero) - zero)[start] > 0.01 * start
    repeats = np.arange(len(speed)) - start + 1
    return zero & (held_s >= np.where(stalls, 12 * HOUR, 30 * MINUTE)) & (repeats >= STUCK_READINGS)


def _spikes(sensor: Sensor, clock: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Readings that jumped away from the recent level. A new level that lasts is believed."""
    too_high = values > sensor.ceiling
    if sensor.jump == NEVER:
        return too_high
    series = pd.Series(values)
    level = series.rolling(9, min_periods=1).median().shift().to_numpy()
    allowed = sensor.jump + sensor.drift * np.diff(clock, prepend=np.nan) / HOUR
    allowed = allowed + sensor.jump_share * np.abs(level)
    jumped = np.abs(series.diff().to_numpy()) > allowed
    since_jump = clock - np.maximum.accumulate(np.where(jumped, clock, -np.inf))
    return too_high | ((since_jump <= SPIKE_LASTS_S) & (np.abs(values - level) > allowed))


def _surges(amperes: np.ndarray) -> np.ndarray:
    """Current may really step at once, so only one far beyond the line's history is a spike."""
    loaded = pd.Series(amperes).where(amperes > 0)
    usual_peak = loaded.rolling(300, min_periods=1).quantile(0.98, interpolation="lower").shift()
    return amperes > 2 * usual_peak.to_numpy() + 1000
