"""What the fitted physics still gets wrong, learned from past and present inputs.

Two boosted models learn from alternate blocks of days and are tried on each other's. The correction
is scaled by how much it helped there, and fades to nothing outside the range it was trained on.
"""

import numpy as np

from spanwatch.clocks.zones import DAY_S
from spanwatch.thermal.readings.ieee738_baseline import step_seconds
from spanwatch.thermal.twin.fitting import SCORED_EVERY_S, error_scale
from spanwatch.thermal.twin.physics import NO_BEARING, Inputs, smooth
from spanwatch.trees import Trees

BLOCK_S = 2 * DAY_S  # Long enough that the two models do not share their weather.
MIN_BLOCKS = 4  # Two for each model.
MIN_ROWS = 200  # For each model: five leaves' worth.
MOST_ROWS = 30_000  # More add time, and little else.
LEAST_WEIGHT = 0.1  # A correction that helps less on the other's days is left out.
BOUNDED = 5  # The first features, whose range is watched.
RANGE_QUANTILES = 0.001, 0.999  # The ends of that range, which a few bad rows must not stretch.
# Few and small trees: what the physics leaves is mostly noise, which larger ones would learn.
BOOSTING = {"max_iter": 60, "learning_rate": 0.1, "max_leaf_nodes": 12, "min_samples_leaf": 40}
FADE = 0.15  # Share of a feature's range, past its end, over which the correction fades.


def features(inputs: Inputs, physics_c: np.ndarray) -> np.ndarray:
    """A row of present and smoothed past inputs for each temperature, °C, of the fitted physics."""

    def past(values: np.ndarray, minutes: float) -> np.ndarray:
        return smooth(inputs.time, values, 60 * minutes)

    rise, wind = physics_c - inputs.air, np.exp(inputs.log_wind)
    angle = np.where(inputs.bearing == NO_BEARING, np.nan, np.radians(inputs.bearing))
    east, north = past(np.sin(angle), 6), past(np.cos(angle), 6)
    day = 2 * np.pi * (inputs.time % DAY_S) / DAY_S
    mean_wind = past(wind, 8)
    columns = [
        *(rise, inputs.air, past(np.abs(inputs.current), 8), mean_wind, past(inputs.sun, 8)),
        *(east, north, np.hypot(east, north), wind - mean_wind, past(wind, 45) - mean_wind),
        *(past(np.abs(wind - mean_wind), 15), rise - past(rise, 10)),
        *(past(inputs.sun, 45), past(inputs.round_sun - inputs.sun, 8)),
        *(inputs.air - past(inputs.air, 20), inputs.dryness_c, np.sin(day), np.cos(day)),
        *(np.round(past(np.minimum(inputs.rain, 5), minutes), 3) for minutes in (3, 15, 60)),
    ]
    return np.nan_to_num(np.stack(columns, axis=1, dtype=np.float32), copy=False)


def learn(inputs: Inputs, physics_c: np.ndarray, measured: np.ndarray) -> dict[str, np.ndarray]:
    """The correction's arrays; none if the record is too short or it does not help."""
    from sklearn.ensemble import HistGradientBoostingRegressor
    from threadpoolctl import threadpool_limits

    target = (measured - physics_c) / error_scale(physics_c - inputs.air)
    rows = np.flatnonzero(np.isfinite(target))
    apart = int(SCORED_EVERY_S / step_seconds(inputs.time[rows]))
    rows = rows[:: max(apart, len(rows) // MOST_ROWS, 1)]
    blocks, which = np.unique(inputs.time[rows] // BLOCK_S, return_inverse=True)
    halves = which % 2 == 0, which % 2 == 1
    if len(blocks) < MIN_BLOCKS or min(half.sum() for half in halves) < MIN_ROWS:
        return {}
    table, target = features(inputs, physics_c)[rows], target[rows]
    scale = error_scale(table[:, 0])
    arrays: dict[str, np.ndarray] = {}
    tried = np.empty(len(rows))
    model = HistGradientBoostingRegressor(
        **BOOSTING, max_bins=63, early_stopping=False, random_state=0
    )
    with threadpool_limits(1, "openmp"):
        boosted = [Trees.from_boosting(model.fit(table[half], target[half])) for half in halves]
    for number, (half, trees) in enumerate(zip(halves, boosted, strict=True)):
        tried[~half] = trees.predict(table[~half])
        arrays |= trees.to_arrays(f"correction{number}_")
    weight = np.sum(tried * target * scale**2) / max(np.sum((tried * scale) ** 2), 1e-12)
    if weight < LEAST_WEIGHT:
        return {}
    return arrays | {
        "correction_weight": np.array(min(weight, 1.0)),
        "correction_range": np.quantile(table[:, :BOUNDED], RANGE_QUANTILES, axis=0),
    }


def predict(
    arrays: dict[str, np.ndarray], inputs: Inputs, physics_c: np.ndarray, rows: np.ndarray | slice
) -> np.ndarray:
    """What to add to the fitted physics at `rows`, °C."""
    if "correction_weight" not in arrays:
        return np.zeros(len(physics_c))[rows]
    table = features(inputs, physics_c)[rows]
    low, high = arrays["correction_range"]
    outside = np.maximum(low - table[:, :BOUNDED], table[:, :BOUNDED] - high)
    trust = np.clip(1 - (outside / (FADE * (high - low) + 1e-3)).max(axis=1), 0, 1)
    learned = sum(Trees.from_arrays(arrays, f"correction{k}_").predict(table) for k in (0, 1)) / 2
    return arrays["correction_weight"] * trust * learned * error_scale(table[:, 0])
