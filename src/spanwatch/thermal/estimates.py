"""A temperature for every row, from the model that won out of fold, with a 99 % upper bound."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.clocks.zones import DAY_S
from spanwatch.outcome import Outcome
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.ratings import ESTIMATES
from spanwatch.thermal import cautious, training, twin
from spanwatch.thermal.accuracy import Accuracy
from spanwatch.thermal.readings import HOT_WHILE_IDLE
from spanwatch.thermal.readings.alignment import seconds
from spanwatch.thermal.readings.faults import IDLE_A, INPUTS, logged_yet, usable
from spanwatch.thermal.readings.ieee738_baseline import column
from spanwatch.thermal.twin.parameters import physical
from spanwatch.thermal.twin.physics import Inputs, Values, simulate, smooth

COVERAGE_SIGMAS = 2.33  # The normal distribution's 99 % quantile.
SENSOR_ERROR_C = 1.0  # A usual data sheet's tolerance.
MEMORY_S = 600.0  # A conductor's time constant in light wind.
# The models start this long before the first row that is wanted: 16 times the longest of their
# time constants, so that where they start changes a result by less than one part in a million.
SETTLING_S = DAY_S


def estimate(
    station: str,
    frame: pd.DataFrame,
    site: StationSettings,
    models: Mapping[str, Artifact],
    since: float = -np.inf,
) -> Outcome:
    """The table thermal_estimates: the conductor's temperature and its upper bound, °C.

    frame: thermal_readings joined with thermal_baseline, in order of time.
    models: the station's trained models by name; with none, IEEE 738 serves.
    since: rows before this, in seconds since 1970, only lead in to the others.
    """
    first, own = np.searchsorted(seconds(frame["time"]), [since - SETTLING_S, since])
    if own == len(frame):
        return Outcome()
    near = frame.iloc[first:]
    best, upper, used = _best(near, models, own - first)
    if site.conductor is not None:
        still_air = cautious.temperature(frame, site, cautious.Bounds.of(frame, site))[first:]
        still_air = np.maximum(still_air, best) + SENSOR_ERROR_C
        faded = fault_memory(seconds(near["time"]), _faulty(near))
        upper = np.where(np.isnan(upper), still_air, upper + faded * np.fmax(still_air - upper, 0))
    if "conductor_temp_flag" in near:
        # The current has dropped out there, so every model runs cold and the sensor knows better.
        hot = near["conductor_temp_flag"].isin([HOT_WHILE_IDLE]).to_numpy()
        upper[hot] = np.maximum(upper, column(near, "conductor_temp_c") + SENSOR_ERROR_C)[hot]
    columns = {
        "time": near["time"].array,
        "ieee738_c": column(near, "ieee738_c"),
        "estimate_c": best,
        "upper_c": upper,
        "model": used,
        "in_training": in_training(near, models.values()),
    }
    kept = np.isfinite(best) & (seconds(near["time"]) >= since)
    table = {"station": station} | {name: values[kept] for name, values in columns.items()}
    return Outcome({ESTIMATES.name: pd.DataFrame(table)})


def in_training(frame: pd.DataFrame, models: Iterable[Artifact]) -> np.ndarray:
    """Rows whose models have learned from that moment or a later one."""
    ends = [pd.Timestamp(m.meta["trained_to"]) for m in models if "trained_to" in m.meta]
    return (frame["time"] <= max(ends)).to_numpy() if ends else np.zeros(len(frame), bool)


def fault_memory(time: np.ndarray, faulty: np.ndarray) -> np.ndarray:
    """1 in faulty rows, fading to 0 as the conductor forgets them. `time` is in seconds."""
    return np.maximum(np.minimum(3 * smooth(time, faulty.astype(float), MEMORY_S), 1), faulty)


def _best(
    frame: pd.DataFrame, models: Mapping[str, Artifact], first: int
) -> tuple[np.ndarray, np.ndarray, pd.api.extensions.ExtensionArray]:
    """The estimate, its upper bound and its model's name, for the rows from position `first`."""
    accuracy, inputs = Accuracy(models), usable(frame)
    ranking = accuracy.ranking() or ["ieee738"]
    if "ieee738" in ranking:
        ranking = ranking[: ranking.index("ieee738") + 1]
        if "black_box" in models:
            ranking.append("black_box")
    best, upper = np.full((2, len(frame)), np.nan)
    used = np.zeros(len(frame), int)
    # Where the winner has no estimate, as when one of its inputs is missing, the next one serves.
    for place, model in enumerate(ranking):
        rows = np.isnan(best)
        if not rows[first:].any():
            break
        values = column(frame, "ieee738_c")
        if model != "ieee738":
            values = training.predict(models[model], frame)
        allowance = accuracy.allowance(model, values - column(inputs, "air_temp_c"))
        if model == "twin":
            allowance = _with_uncertainty(allowance, models[model], inputs)
        else:
            # Forests cannot extrapolate, and IEEE 738's errors are known only where it was tested.
            allowance[~accuracy.in_range(inputs)] = np.nan
        best[rows], upper[rows], used[rows] = values[rows], (values + allowance)[rows], place
    return best, upper, pd.array(ranking, dtype="str").take(used)


def _with_uncertainty(allowance: np.ndarray, model: Artifact, inputs: pd.DataFrame) -> np.ndarray:
    """The allowance for held-out errors, widened for the uncertainty of the twin's parameters."""
    site, fitted = twin.unpack(model)
    arrays = Inputs.of(inputs, site)

    def with_offset(values: Values) -> np.ndarray:
        return np.append(simulate(arrays, values, fitted.axis_deg), values["sensor_offset"])

    uncertainty = twin.uncertainty(fitted, site, with_offset)
    # The bound is on the conductor, so it allows for a sensor that may read low.
    reads_low = max(uncertainty[-1] - physical(fitted.scores, site)["sensor_offset"], 0)
    return np.hypot(allowance, COVERAGE_SIGMAS * uncertainty[:-1]) + reads_low


def _faulty(frame: pd.DataFrame) -> np.ndarray:
    """Rows with a flagged input, or a current of zero, which may be its meter's."""
    faulty = np.abs(column(frame, "current_a")) <= IDLE_A
    for name in INPUTS:
        faulty |= logged_yet(frame, name) & np.isnan(cautious.sound_column(frame, name))
    return faulty
