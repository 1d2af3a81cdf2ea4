"""The twin: physics fitted to a station, a learned correction, and margins from held-out errors.

`regressor.Twin` fits one. This module reads what it saves, without importing scikit-learn.
"""

from collections.abc import Callable

import numpy as np

from spanwatch.artifacts import Artifact
from spanwatch.errors import Refused
from spanwatch.language import tr
from spanwatch.settings.thermal import RATING_ONLY_KEYS, StationSettings
from spanwatch.thermal.readings.faults import Rows
from spanwatch.thermal.twin import correction, physics
from spanwatch.thermal.twin.fitting import Fit
from spanwatch.thermal.twin.parameters import NAMES, physical
from spanwatch.thermal.twin.physics import Inputs


def predict(artifact: Artifact, frame: Rows) -> np.ndarray:
    """The temperature that the sensor would read in each row, °C; NaN where an input is missing."""
    return predict_rows(artifact, Inputs.of(frame.usable(), unpack(artifact)[0]), slice(None))


def predict_rows(artifact: Artifact, inputs: Inputs, rows: np.ndarray | slice) -> np.ndarray:
    simulated = unpack(artifact)[1].simulate(inputs)
    return simulated[rows] + correction.predict(artifact.arrays, inputs, simulated, rows)


def unpack(artifact: Artifact) -> tuple[StationSettings, Fit]:
    """The settings that a twin was fitted under, and its fit."""
    if tuple(artifact.meta.get("parameters", ())) != NAMES:
        raise Refused(tr("this is not a twin of this version of spanwatch; train it again"))
    fitted = Fit(artifact.arrays["scores"], artifact.arrays["doubt"], artifact.meta["axis_deg"])
    return StationSettings(**artifact.meta["site"]), fitted


def fitted_under(artifact: Artifact, site: StationSettings) -> bool:
    """Whether the twin describes a line with these settings."""
    return bool(artifact.meta["site"] == learning_settings(site))


def uncertainty(
    fitted: Fit, site: StationSettings, quantity: Callable[[physics.Values], np.ndarray]
) -> np.ndarray:
    """The standard deviation of `quantity`, in its unit, from the parameters' uncertainty.

    It is propagated to first order, by a small step along each of `fitted.deviations`.
    """
    share = 0.05
    best = quantity(physical(fitted.scores, site))
    variance = np.zeros(len(best))
    for direction in fitted.deviations:
        variance += (quantity(physical(fitted.scores + share * direction, site)) - best) ** 2
    return np.sqrt(variance) / share


def learning_settings(site: StationSettings) -> dict[str, object]:
    return site.model_dump(mode="json", exclude=set(RATING_ONLY_KEYS))
