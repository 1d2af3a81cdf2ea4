"""What the fleet's one model may learn from, so that no faulty terminal misleads the others."""

import numpy as np
import pandas as pd

from spanwatch.forecast.causal import HOUR, Series, flagged, microseconds, numbers
from spanwatch.icing.cleaning.sampling import runs, standstill
from spanwatch.icing.cleaning.zero import MAX_OFFSET_MM
from spanwatch.icing.events import TARE_UNCERTAINTY_MM

_STUCK_THERMOMETER_HOURS = 12  # real air does not stay level for half a day
# Wet snow sticks in air of up to about 2 °C. Ice that grows by this much in warmer air throughout
# shows that the thermometer is wrong.
_WARMEST_ICING_C = 2.0
_WARM_GROWTH_MM = 3.0
_FREEZING_C = 1.0  # air this cold ends such a warm spell


def vetted(readings: pd.DataFrame) -> pd.DataFrame:
    """One terminal's `icing_readings`, less unreliable thicknesses and air temperatures."""
    if not readings["time"].is_monotonic_increasing:
        readings = readings.sort_values("time", kind="stable")
    hours = microseconds(readings["time"]) / HOUR
    mm, air = numbers(readings, "thickness_mm").copy(), numbers(readings, "air_temp_c").copy()
    mm[flagged(readings, "uncertain", "no_swing")] = np.nan

    held, coarse = standstill(hours, air)
    # In whole degrees, the air of an ice storm does stay level for a day.
    coarse |= np.count_nonzero(air % 1 == 0) > np.isfinite(air).sum() / 2
    wrong = np.zeros(len(air), bool)
    for start, end in zip(*runs((held > 0) | np.isnan(air)), strict=True):
        wrong[start:end] = (held[start:end] * ~coarse[start:end]).max() >= _STUCK_THERMOMETER_HOURS
    for start, end in zip(*runs(~(air <= _FREEZING_C)), strict=True):
        warm = air[start:end] > _WARMEST_ICING_C
        if warm.any() and _gain(mm[start:end], warm) > _WARM_GROWTH_MM:
            wrong[start:end] = True
    air[wrong] = np.nan
    return readings.assign(thickness_mm=mm, air_temp_c=air)


def _gain(mm: np.ndarray, counted: np.ndarray) -> float:
    """The greatest rise that the counted steps add up to."""
    total = np.nancumsum(np.diff(mm, prepend=np.nan) * counted)
    return float((total - np.minimum.accumulate(total)).max())


def unrevised(readings: pd.DataFrame, series: Series) -> np.ndarray:
    """For each reading of the series: whether hindsight bears out what was believed at the time.

    A jump that was only held back for a reading is no revision: live forecasts make that error too.
    """
    rows = np.searchsorted(microseconds(readings["time"]), series.time)
    final = numbers(readings, "thickness_mm")[rows]
    read = np.maximum(numbers(readings, "raw_mm")[rows], 0)
    weighed = np.isfinite(numbers(readings, "load_n")[rows])
    revision = np.minimum(np.abs(read - final), np.abs(series.mm - final))
    return revision <= np.where(weighed, TARE_UNCERTAINTY_MM, MAX_OFFSET_MM)
