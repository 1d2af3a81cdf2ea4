"""How hard a line was worked: its current against its rating, and its heat against its limit."""

import numpy as np

from spanwatch.arrays import Columns
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.ratings.budget import core_lead
from spanwatch.thermal.ratings.lasting import DELIVERY_S
from spanwatch.thermal.ratings.screening import measured_c
from spanwatch.thermal.readings.alignment import MINUTE, trailing
from spanwatch.thermal.readings.faults import MEASURED, SPIKE, Rows
from spanwatch.thermal.readings.ieee738_baseline import line_of


def loading(rows: Rows, site: StationSettings) -> Columns:
    """For rows of thermal_readings with `estimate_c` and `rating_a`, in order of time:

    current_a: the current per phase, A, without lone spikes.
    allowed_a: the highest rating that had not expired, A. The control room may be using any.
    surface_c: the conductor's temperature, °C: `measured` where it can be, or else estimated.
    hottest_c: the temperature of the part that the limit applies to, °C.
    """
    # A sudden overload is flagged as a spike too, so only one that came and went at once is false.
    surge = rows.flagged("current_a", SPIKE)
    lone = surge & ~np.append(False, surge[:-1]) & ~np.append(surge[1:], True)
    current = np.where(lone, np.nan, np.abs(rows["current_a"]))
    measured = np.where(rows.flagged(MEASURED, SPIKE), np.nan, measured_c(rows))
    surface = np.where(np.isnan(measured), rows["estimate_c"], measured)
    valid_s = site.valid_minutes * MINUTE + DELIVERY_S
    allowed = trailing(rows.time, rows["rating_a"], valid_s).max().to_numpy()
    return {
        "current_a": current,
        "allowed_a": allowed,
        "surface_c": surface,
        "measured": ~np.isnan(measured),
        "hottest_c": surface + _lead_c(site, current, surface),
    }


def _lead_c(site: StationSettings, current_a: np.ndarray, surface_c: np.ndarray) -> np.ndarray:
    """How far what the limit applies to runs above the surface."""
    if site.conductor is None:
        return np.zeros(len(current_a))
    wire = line_of(site).wire
    resistance = wire.resistance_0c_ohm_m + wire.resistance_per_c * surface_c
    return np.nan_to_num(core_lead(site) * resistance * (current_a / site.bundle) ** 2)
