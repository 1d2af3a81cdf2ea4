"""A model's errors on held-out blocks, as the few figures that estimates need of them.

They are saved with the model, so that an estimate reads none of the record that it learned from.
The blocks are whole spells even under `protocol = "paper"`, whose shuffled folds are optimistic.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.clocks.zones import DAY_S
from spanwatch.thermal.readings.alignment import seconds
from spanwatch.thermal.readings.faults import usable
from spanwatch.thermal.readings.ieee738_baseline import column

COVERAGE = 0.99
MIN_DAYS = 2.0  # Of held-out errors: fewer have seen too little weather to bound anything.
RANGE_LEEWAY = 0.05  # Share of an input's tested range by which it may pass the top of that range.
LEAST_FLOOR = 0.15  # Share of the mean error that is allowed even with no rise over the air.
MOST_BLOCKS = 0.75


def summary(span: pd.DataFrame, predictions: pd.DataFrame, model: str) -> dict[str, Any]:
    """What a model's artifact keeps as `meta["accuracy"]`.

    `span` has the readings that it was trained on, and `predictions` the rows of
    thermal_predictions on blocked folds. IEEE 738's errors on the same rows are kept too.
    """
    time = seconds(predictions["time"])
    tested = usable(span)[np.isin(seconds(span["time"]), time)]
    long_enough = len(time) and time[-1] - time[0] >= MIN_DAYS * DAY_S
    air = pd.Series(column(tested, "air_temp_c"), seconds(tested["time"])).reindex(time).to_numpy()
    errors = {}
    for name in ("ieee738", model):
        held = column(predictions, f"{name}_c")
        if np.isfinite(error := column(predictions, "measured_c") - held).any():
            rise, fold = np.nan_to_num(np.abs(held - air)), predictions["fold"].to_numpy()
            bound = _bound(error, rise, fold) if long_enough else None
            errors[name] = {"mse": float(np.nanmean(error**2)), "bound": bound}
    highest = {
        name: float(seen.max() + RANGE_LEEWAY * np.ptp(seen))
        for name, values in _ranged(tested).items()
        if len(seen := values[np.isfinite(values)])
    }
    return {"errors": errors, "highest": highest}


class Accuracy:
    """The held-out errors of models that were trained together, and of IEEE 738 beside them."""

    def __init__(self, models: Mapping[str, Artifact]) -> None:
        self._errors: dict[str, Any] = {}
        self._highest: dict[str, float] = {}
        for _, artifact in sorted(models.items()):
            self._errors |= artifact.meta.get("accuracy", {}).get("errors", {})
            self._highest |= artifact.meta.get("accuracy", {}).get("highest", {})

    def ranking(self) -> list[str]:
        """The tested models, lowest mean squared error first."""
        return sorted(self._errors, key=lambda model: self._errors[model]["mse"])

    def allowance(self, model: str, rise_c: np.ndarray) -> np.ndarray:
        """What to add to an estimate this far above the air for its upper bound, °C; else NaN."""
        floor_c, per_c = self._errors.get(model, {}).get("bound") or (np.nan, np.nan)
        return floor_c + per_c * np.nan_to_num(np.abs(rise_c))

    def in_range(self, inputs: pd.DataFrame) -> np.ndarray:
        """Rows whose current and air temperature are near those that were tested."""
        over = [values > self._highest.get(n, np.inf) for n, values in _ranged(inputs).items()]
        return ~np.logical_or.reduce(over)


def _ranged(inputs: pd.DataFrame) -> dict[str, np.ndarray]:
    current = np.abs(column(inputs, "current_a"))
    return {"current_a": current, "air_temp_c": column(inputs, "air_temp_c")}


def _bound(error_c: np.ndarray, rise_c: np.ndarray, fold: np.ndarray) -> list[float]:
    """The intercept, °C, and slope of a line over the rise that covers `COVERAGE` of errors."""
    size = max(float(np.abs(error_c).mean()), 1e-3)
    slope = np.cov(rise_c, np.abs(error_c))[0, 1] / max(float(rise_c.var()), 1e-6)
    slope = np.clip(slope, 0, (1 - LEAST_FLOOR) * size / max(float(rise_c.mean()), 0.1))
    floor = size - slope * rise_c.mean()
    score = pd.Series(error_c / (floor + slope * rise_c))
    # Errors come in spells, so the bound must hold in most blocks, not merely over all of them.
    by_block = score.groupby(fold).quantile(COVERAGE)
    factor = max(score.quantile(COVERAGE), by_block.quantile(MOST_BLOCKS), 0)
    return [float(factor * floor), float(factor * slope)]
