"""Starting a station that has only days of measurements from other stations' priors.

Only what lines tend to have in common is passed on, never a site's shelter or a sensor's offset.
It moves the fit's priors, and only where that predicts the station's own held-out rows better.
"""

import numpy as np
import pandas as pd

from spanwatch.thermal.twin.fitting import MIN_ROWS, fit_physics, measured_days
from spanwatch.thermal.twin.margins import MIN_DAYS
from spanwatch.thermal.twin.parameters import NAMES, PARAMETERS
from spanwatch.thermal.twin.physics import Inputs

CLEAR_GAIN = 0.95  # Of the squared error: days of data cannot tell a smaller gain from luck.
INFORMED_VARIANCE = 0.9  # Of the prior's. A record that leaves more has said nothing to pass on.
_SHARED = np.array([parameter.shared for parameter in PARAMETERS])


def shared_scores(inputs: Inputs, measured: np.ndarray) -> pd.Series:
    """The fitted scores that others can start from, by name; none if the record would borrow."""
    if measured_days(inputs.time, measured) < MIN_DAYS:
        return pd.Series()
    fitted = fit_physics(inputs, measured, quick=True)
    informed = np.sum(fitted.deviations**2, axis=0) < INFORMED_VARIANCE
    return pd.Series(fitted.scores, NAMES)[_SHARED & informed]


def helpful_prior(
    inputs: Inputs, measured: np.ndarray, donors: pd.DataFrame | None
) -> np.ndarray | None:
    """The donors' scores, if each half of the record predicts the other better with them.

    `measured` is the conductor's temperature in each row of `inputs`, °C, or NaN, and `donors` the
    rows of thermal_lessons from other stations.
    """
    if donors is None or donors.empty or measured_days(inputs.time, measured) >= MIN_DAYS:
        return None
    halves = np.array_split(np.flatnonzero(np.isfinite(measured)), 2)
    if len(halves[1]) < MIN_ROWS:
        return None
    prior = donors.groupby("parameter")["value"].median().reindex(NAMES).fillna(0).to_numpy(float)

    def held_out_error(start: np.ndarray | None) -> float:
        total = 0.0
        for half in halves:
            known = measured.copy()
            known[half] = np.nan
            simulated = fit_physics(inputs, known, quick=True, prior=start).simulate(inputs)
            total += float(np.nansum((simulated - measured)[half] ** 2))
        return total

    return prior if held_out_error(prior) < CLEAR_GAIN * held_out_error(None) else None
