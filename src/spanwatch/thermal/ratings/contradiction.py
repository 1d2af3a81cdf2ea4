"""What a live temperature sensor says against the physics that a rating is based on.

The sensor can only lower a rating. So it counts even when it is flagged, and its failing does
not undo what it last said.
"""

import numpy as np
import pandas as pd

from spanwatch.thermal.readings.alignment import DAY, HOUR, trailing
from spanwatch.thermal.readings.faults import DROPOUT, MEASURED, flagged
from spanwatch.thermal.readings.ieee738_baseline import column, seconds
from spanwatch.thermal.twin.margins import HEATED_C, OFFSET_C

LASTS_S = HOUR  # A lull that the anemometer missed is likely to come again.
FADES_S = DAY  # Once the sensor has stopped, and so cannot bear the physics out again.
CONFIRMING_READINGS = 3  # So that one spike does not lower an hour of ratings.
FLAGGED_FROM = 0.15  # A smaller margin lowers the rating without a flag.


def measured_c(frame: pd.DataFrame) -> np.ndarray:
    """Every reading of the conductor's temperature but the zeros of a dead sensor."""
    return np.where(flagged(frame, MEASURED, DROPOUT), np.nan, column(frame, MEASURED))


def margin(
    frame: pd.DataFrame, expected_c: np.ndarray, air_c: np.ndarray, allowed: np.ndarray | float
) -> np.ndarray:
    """By how much the measured rise passes the expected one, as a logarithm, beyond `allowed`.

    frame: the station's readings, in order of time.
    expected_c, air_c: the conductor's temperature by the physics, and the air's, °C.
    allowed: the margin that the rating already has, as a logarithm.
    """
    rise = np.maximum(expected_c - air_c, HEATED_C)
    hotter = np.maximum(measured_c(frame) - expected_c - OFFSET_C, 0)
    excess = np.maximum(np.log1p(hotter / rise) - allowed, 0)
    time, heard = seconds(frame), np.isfinite(excess)
    if not heard.any():
        return np.zeros(len(time))
    # One reading counts at once, but it takes a few to count for an hour.
    confirmed = pd.Series(excess[heard]).rolling(CONFIRMING_READINGS).min().to_numpy()
    lasting = np.fmax(trailing(time[heard], confirmed, LASTS_S).max().to_numpy(), excess[heard])
    latest = np.cumsum(heard)
    silent_s = time - np.append(-np.inf, time[heard])[latest]
    return np.append(0, lasting)[latest] * np.exp(-silent_s / FADES_S)
