"""What can be assumed of a span with no evidence: still air, and the worst of a doubtful input.

No anemometer says what wind a sheltered span feels, so any credit for wind needs a sensor's record.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal import sun
from spanwatch.thermal.baseline import break_seconds, column, line_of, seconds
from spanwatch.thermal.faults import run_starts, trusted, usable
from spanwatch.thermal.solvers import Wire, compiled

EMISSIVITY_SHARE = 0.7
# All heating is raised by this: data sheets err by a few %, laws of natural convection by 10 %.
HEATING_FACTOR = 1.15
HEAT_CAPACITY_SHARE = 0.9
LEAST_ABSORPTIVITY = 0.9
GROUND_REFLECTION = 1.2
STRONGEST_SUN_WM2 = 1200.0
HOTTEST_AIR_C = 45.0
AIR_WARMING_C_PER_H = 3.0
AIR_FRESH_S = 1800.0


@dataclass(frozen=True, eq=False)
class Bounds:
    """The hottest that the air and sun may be in each row, and which of them is not a reading."""

    air_c: np.ndarray
    sun_wm2: np.ndarray
    air_doubted: np.ndarray
    sun_doubted: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame, site: StationSettings) -> Self:
        """From flagged readings joined with their baseline. No row depends on a later one."""
        sound, time = trusted(frame), seconds(frame)
        air, level = column(sound, "air_temp_c"), np.maximum(column(sound, "irradiance_wm2"), 0)
        where = sun.Sun(column(frame, "sun_altitude_deg"), column(frame, "sun_azimuth_deg"))
        placed = np.isfinite(where.altitude_deg)
        covered = (where.altitude_deg > 3) & (level < 0.005 * sun.ieee738_flux(where))
        if not placed.all():
            covered |= ~placed & _dark_by_day(time, level)
        # With no position the sun may be low, and so far stronger on the line than on the sensor.
        on_line = np.where(
            placed,
            np.maximum(sun.on_conductor(level, where, site.azimuth_deg), level),
            np.minimum(2.5 * level, np.maximum(level, 1000)),
        )
        doubted = np.isnan(level) | covered
        return cls(
            air_c=_hottest_air(time, air),
            sun_wm2=np.where(doubted, clear_sky(where, site), GROUND_REFLECTION * on_line),
            air_doubted=np.isnan(air),
            sun_doubted=doubted,
        )


def clear_sky(where: sun.Sun, site: StationSettings) -> np.ndarray:
    """Direct, diffuse and reflected sun on the conductor; the strongest if its place is unknown."""
    clear = sun.cigre601_irradiance(where, site.azimuth_deg, site.altitude_m)
    return np.where(np.isnan(where.altitude_deg), STRONGEST_SUN_WM2, clear)


def wire(site: StationSettings) -> Wire:
    """The conductor, if its surface and its data sheet both flatter it."""
    sheet = line_of(site).wire
    return sheet._replace(
        emissivity=sheet.emissivity * EMISSIVITY_SHARE,
        resistance_0c_ohm_m=sheet.resistance_0c_ohm_m * HEATING_FACTOR,
        resistance_per_c=sheet.resistance_per_c * HEATING_FACTOR,
        heat_capacity_j_mk=sheet.heat_capacity_j_mk * HEAT_CAPACITY_SHARE,
    )


def solar_gain(site: StationSettings, sun_wm2: np.ndarray) -> np.ndarray:
    absorbed = max(site.absorptivity, LEAST_ABSORPTIVITY) * HEATING_FACTOR
    return absorbed * line_of(site).wire.diameter_m * sun_wm2


def temperature(frame: pd.DataFrame, site: StationSettings, bounds: Bounds) -> np.ndarray:
    """The transient in still air, with the higher of a doubtful current and the last sound one."""
    time = seconds(frame)
    guess = np.abs(column(usable(frame), "current_a"))
    last_sound = pd.Series(np.abs(column(trusted(frame), "current_a"))).ffill().to_numpy()
    still, out = np.zeros(len(time)), np.empty(len(time))
    compiled(site.standard).transient(
        wire(site),
        time,
        np.maximum(guess, np.nan_to_num(last_sound)) / site.bundle,
        bounds.air_c,
        still,
        still,
        solar_gain(site, bounds.sun_wm2),
        still,
        np.nan,
        break_seconds(time),
        out,
    )
    return np.where(np.isinf(out), np.nan, out)


def _hottest_air(time: np.ndarray, air: np.ndarray) -> np.ndarray:
    """The last sound reading, warmed for as long as it has been missing or unchanged."""
    held = pd.Series(air).ffill().to_numpy()
    age = np.maximum(time - time[run_starts(held)] - AIR_FRESH_S, 0)
    warmed = held + 2 * np.isnan(air) + AIR_WARMING_C_PER_H * age / 3600
    return np.fmin(warmed, np.fmax(np.fmax.accumulate(air), HOTTEST_AIR_C))


def _dark_by_day(time: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Dark readings, unless the two weeks before saw the sun, and never at that time of day."""
    day, slot = np.divmod(time.astype(np.int64) // 1200, 72)
    brightest = pd.Series(level).groupby([day, slot]).max().unstack()
    before = brightest.rolling(14, min_periods=1).max().shift()
    night = (before < 50).to_numpy() & (before.max(axis=1) >= 50).to_numpy()[:, None]
    rows, slots = before.index.get_indexer(day), before.columns.get_indexer(slot)
    return (level <= 2) & ~night[rows, slots]
