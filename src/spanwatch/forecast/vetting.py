"""What the fleet's one model may learn from, so that no faulty terminal misleads the others."""

import numpy as np

from spanwatch.arrays import Columns
from spanwatch.forecast.causal import Series
from spanwatch.forecast.weather import TEMP
from spanwatch.icing.cleaning import faults
from spanwatch.icing.cleaning.sampling import runs, standstill
from spanwatch.icing.cleaning.zero import MAX_OFFSET_MM
from spanwatch.icing.events import TARE_UNCERTAINTY_MM
from spanwatch.icing.frames import HOUR_US

_STUCK_THERMOMETER_HOURS = 12  # real air does not stay level for half a day
# Wet snow sticks in air of up to about 2 °C. Ice that grows by this much in warmer air throughout
# shows that the thermometer is wrong.
_WARMEST_ICING_C = 2.0
_WARM_GROWTH_MM = 3.0
_FREEZING_C = 1.0  # air this cold ends such a warm spell


def vetted(readings: Columns) -> Columns:
    """One terminal's readings, less unreliable thicknesses and air temperatures."""
    hours, air = readings["time"] / HOUR_US, readings["air_temp_c"]
    unsure = np.isin(readings["flag"], (faults.UNCERTAIN, faults.NO_SWING))
    mm = np.where(unsure, np.nan, readings["thickness_mm"])

    held, coarse = standstill(hours, air)
    # In whole degrees, the air of an ice storm does stay level for a day.
    coarse |= np.count_nonzero(air % 1 == 0) > np.isfinite(air).sum() / 2
    level = (held > 0) | np.isnan(air)
    spell = np.cumsum(~level)
    wrong = level & np.isin(spell, spell[(held >= _STUCK_THERMOMETER_HOURS) & ~coarse])
    for start, end in zip(*runs(~(air <= _FREEZING_C)), strict=True):
        warm = air[start:end] > _WARMEST_ICING_C
        if warm.any() and _gain(mm[start:end], warm) > _WARM_GROWTH_MM:
            wrong[start:end] = True
    weather = readings["weather"].copy()
    weather[wrong, TEMP] = np.nan
    return readings | {"thickness_mm": mm, "weather": weather}


def _gain(mm: np.ndarray, counted: np.ndarray) -> float:
    """The greatest rise that the counted steps add up to."""
    total = np.nancumsum(np.diff(mm, prepend=np.nan) * counted)
    return float((total - np.minimum.accumulate(total)).max())


def unrevised(series: Series) -> np.ndarray:
    """For each reading of the series: whether hindsight bears out what was believed at the time.

    A jump that was only held back for a reading is no revision: live forecasts make that error too.
    """
    rows = series.readings["time"].searchsorted(series.time)
    final, read, load_n = (series.readings[n][rows] for n in ("thickness_mm", "raw_mm", "load_n"))
    read, weighed = np.maximum(read, 0), np.isfinite(load_n)
    revision = np.minimum(np.abs(read - final), np.abs(series.mm - final))
    return revision <= np.where(weighed, TARE_UNCERTAINTY_MM, MAX_OFFSET_MM)
