"""The current that takes one subconductor to its limit in a given time, for many rows at once."""

import numpy as np

from spanwatch.thermal.physics.solvers import Subconductor, compiled

TOLERANCE_C = 0.005  # How near the limit the conductor must end: far finer than any sensor.
MAX_ITERATIONS = 30  # Only a bound: the overshoot is so nearly linear that a few settle it.


def emergency_current(
    standard: str,
    wire: Subconductor,
    limit_c: np.ndarray,
    start_c: np.ndarray,
    seconds: np.ndarray,
    air_c: np.ndarray,
    wind_ms: np.ndarray,
    facing: np.ndarray,
    gain: np.ndarray,
) -> np.ndarray:
    """The current, A, that takes a subconductor from `start_c` to `limit_c` in `seconds`.

    It integrates the transient heat balance, mC dT/dt = I² R(T) + gain − loss(T), in constant
    weather. A start past the limit counts as one at the limit.

    standard: "ieee738" or "cigre601".
    air_c, wind_ms: the air's temperature, °C, and the wind's speed at the conductor, m/s.
    facing: the standard's wind direction factor.
    gain: the heat from the sun, W/m.
    """
    start = np.minimum(start_c, limit_c)

    def overshoot(square: np.ndarray) -> np.ndarray:
        temp = start.copy()
        compiled(standard).warm(wire, seconds, square, air_c, wind_ms, facing, gain, temp)
        return temp - limit_c

    # False position on the squared current, in which the overshoot is nearly linear. The steady
    # ampacity is too little; enough to heat the metal in time, on top of that, is too much.
    low = np.empty(len(start))
    compiled(standard).ampacity(wire, limit_c, air_c, wind_ms, facing, gain, low)
    low *= low
    resistance = wire.resistance_0c_ohm_m + wire.resistance_per_c * start
    high = low + (limit_c - start) * wire.heat_capacity_j_mk / (seconds * resistance)
    under, over = np.minimum(overshoot(low), 0), np.maximum(overshoot(high), 0)
    square, unsettled = low, np.ones(len(low), bool)
    for _ in range(MAX_ITERATIONS):
        # A settled row stays put, so that its result does not depend on the other rows.
        guess = low - under * (high - low) / np.maximum(over - under, 1e-12)
        square = np.where(unsettled, guess, square)
        miss = overshoot(square)
        unsettled &= (np.abs(miss) > TOLERANCE_C) & (under < 0) & (over > 0)
        if not unsettled.any():
            break
        hot = miss > 0
        low, under = np.where(hot, low, square), np.where(hot, under, miss)
        high, over = np.where(hot, square, high), np.where(hot, miss, over)
    return np.sqrt(square)
