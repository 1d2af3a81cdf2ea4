"""A model's errors on held-out blocks, as the few figures that estimates need of them.

They are saved with the model, so that an estimate reads none of the record that it learned from.
The blocks are whole spells even under `protocol = "paper"`, whose shuffled folds are optimistic.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.arrays import column
from spanwatch.artifacts import Artifact
from spanwatch.clocks.zones import DAY_S
from spanwatch.thermal.readings.alignment import seconds
from spanwatch.thermal.readings.faults import Rows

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
    tested = Rows.of(span).usable()[seconds(span["time"]).searchsorted(time)]
    long_enough = len(time) and time[-1] - time[0] >= MIN_DAYS * DAY_S
    air, errors = tested["air_temp_c"], {}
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


def together(models: Iterable[Artifact], part: str) -> dict[str, Any]:
    """The "errors" by model, or the "highest" by input, of models that were trained together."""
    summaries = (model.meta.get("accuracy", {}) for model in models)
    return {name: value for one in summaries for name, value in one.get(part, {}).items()}


def in_range(inputs: Rows, highest: Mapping[str, float]) -> np.ndarray:
    """Rows whose current and air temperature are near those that were tested."""
    over = [values > highest.get(name, np.inf) for name, values in _ranged(inputs).items()]
    return ~np.logical_or.reduce(over)


def _ranged(inputs: Rows) -> dict[str, np.ndarray]:
    return {"current_a": np.abs(inputs["current_a"]), "air_temp_c": inputs["air_temp_c"]}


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
