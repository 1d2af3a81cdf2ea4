"""How far the cooling may fall while a rating is held, learned from a station's own wind.

The quantity is the logarithm of the conductor's conductance to the air, as its own mass averages
it. That is regressed on its recent means, and the size of the misses on the wind's speed.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from spanwatch.clocks.zones import HOUR_S
from spanwatch.thermal.readings.alignment import MINUTE, trailing
from spanwatch.thermal.twin import physics
from spanwatch.thermal.twin.physics import Drive, Inputs, Values, smooth

# One loaded line in mild air, so that the conductance depends on the wind alone.
NOMINAL_AIR_C, NOMINAL_RISE_C = 15.0, 50.0
# The recent means reach from a gust to a change of weather.
MEMORIES_S = MINUTE * np.array([2, 6, 20, 90])
HOLDS_S = MINUTE * np.array([5, 10, 20, 35, 60, 120, 240, 480])
FITTED_HOLD_S = 15 * MINUTE  # The default of valid_minutes.
# Each independent risk is taken at this quantile. They peak together so seldom, and only the end of
# a hold is so exposed, that simulated lines are over their limit a tenth as often, or less.
QUANTILE = 0.985
QUANTILE_SIGMAS = 2.17  # The same quantile of a normal distribution.
LEAST_SCALE = 0.7  # Of the usual miss: a wind that the record saw little of is not called steady.
MIN_PAIRS = 100  # With fewer, hardly one lies beyond that quantile.


class Outlook(NamedTuple):
    """Logarithms, for each row."""

    change: np.ndarray  # From the present conductance to the one to expect.
    scale: np.ndarray  # Of that expectation's error.
    few_readings: np.ndarray  # A further standard deviation, where the means rest on few readings.


@dataclass(frozen=True)
class Lulls:
    """`scores` has, for each of `HOLDS_S`, the fall that `QUANTILE` of holds stay within."""

    weights: list[float]
    scale_weights: list[float]
    least_scale: float
    scores: list[float]
    gustiness: float
    readings: float

    @classmethod
    def calibrate(cls, inputs: Inputs, values: Values, felt: Drive) -> Self | None:
        """None if the record holds too little wind."""
        time, now = inputs.time, conductance(inputs, values, felt)
        means, speeds = _features(time, now, felt)
        # The rise follows 1/conductance, on a clock that runs faster the better it is cooled.
        capacity = physics.wire(inputs.site, values).heat_capacity_j_mk
        clock = np.cumsum(np.diff(time, prepend=-HOUR_S) * np.nan_to_num(now) / capacity)
        coming = -np.log(smooth(clock, 1 / now, 1))
        target = _later(time, coming, FITTED_HOLD_S)
        rows = np.isfinite(target + now)
        if rows.sum() < MIN_PAIRS:
            return None
        weights = np.linalg.lstsq(means[rows], target[rows])[0]
        expected = means @ weights
        falls = 2 * np.maximum(expected - target, 0)[rows] ** 2 + 1e-6
        scale_weights = _log_linear(speeds[rows], falls) / 2
        least = LEAST_SCALE * float(np.sqrt(falls.mean()))
        scale = np.maximum(np.exp(speeds @ scale_weights), least)
        scores = [
            np.nanquantile(np.append((expected - _later(time, coming, hold)) / scale, 0), QUANTILE)
            for hold in HOLDS_S
        ]
        return cls(
            weights=weights.tolist(),
            scale_weights=scale_weights.tolist(),
            least_scale=least,
            scores=np.maximum.accumulate(scores).tolist(),
            gustiness=float(np.nanstd(np.log(now) - expected)),
            readings=float(np.median(_recent_readings(time, now)[rows])),
        )

    def outlook(self, inputs: Inputs, values: Values, felt: Drive) -> Outlook:
        """The cooling to expect after each row, from its wind and that before it."""
        now = conductance(inputs, values, felt)
        means, speeds = _features(inputs.time, now, felt)
        scale = np.maximum(np.exp(speeds @ self.scale_weights), self.least_scale)
        lacking = np.maximum(1 / _recent_readings(inputs.time, now) - 1 / self.readings, 0)
        return Outlook(means @ self.weights - np.log(now), scale, self.gustiness * np.sqrt(lacking))

    def fall(self, outlook: Outlook, hold_s: np.ndarray) -> np.ndarray:
        """How far below the expected conductance to reckon for `hold_s`, s, as a logarithm."""
        score = np.interp(hold_s, HOLDS_S, self.scores, right=np.inf)
        return np.hypot(score * outlook.scale, QUANTILE_SIGMAS * outlook.few_readings)


def conductance(inputs: Inputs, values: Values, felt: Drive) -> np.ndarray:
    """Heat lost per degree of rise by a well loaded conductor in each row's wind, W/(m·K)."""
    air, metal = np.full(len(felt.wind), NOMINAL_AIR_C), physics.wire(inputs.site, values)
    loss, _ = physics.losses(inputs.site, metal, air + NOMINAL_RISE_C, air, felt.wind, felt.facing)
    return loss / NOMINAL_RISE_C


def _features(time: np.ndarray, now: np.ndarray, felt: Drive) -> tuple[np.ndarray, np.ndarray]:
    """What predicts the conductance, and what predicts the size of that prediction's misses."""
    ones, means = np.ones(len(time)), [np.log(smooth(time, now, each)) for each in MEMORIES_S]
    speed = np.log(smooth(time, np.sqrt(felt.wind), MEMORIES_S[2]))
    return np.column_stack([ones, *means]), np.column_stack([ones, speed, means[2]])


def _later(time: np.ndarray, values: np.ndarray, hold_s: float) -> np.ndarray:
    """The value at the end of a hold; NaN where the record has no row near it."""
    at = np.searchsorted(time, time + hold_s)
    near = np.append(time, np.inf)[at] - time <= hold_s + 3 * HOUR_S
    return np.where(near, np.append(values, np.nan)[at], np.nan)


def _log_linear(design: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Gamma regression with a log link, by Fisher scoring. The first column is the constant."""
    weights, inverse = np.zeros(design.shape[1]), np.linalg.pinv(design)
    weights[0] = np.log(squares.mean())
    for _ in range(25):
        weights += 0.7 * inverse @ np.minimum(squares / np.exp(design @ weights) - 1, 20)
    return weights


def _recent_readings(time: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How many values the last ten minutes hold, and at least 1."""
    return np.maximum(trailing(time, values, 10 * MINUTE, 0).count().to_numpy(), 1)
