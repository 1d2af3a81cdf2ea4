"""What can be assumed of a span with no evidence: still air, and the worst of a suspect input.

No anemometer says what wind a sheltered span feels, so any credit for wind needs a sensor's record.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from spanwatch.clocks.zones import HOUR_S
from spanwatch.settings.routes import Points
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal import sun
from spanwatch.thermal.physics.solvers import Subconductor, compiled
from spanwatch.thermal.readings import daylight
from spanwatch.thermal.readings.faults import IDLE_A, Rows, band_starts, run_starts
from spanwatch.thermal.readings.ieee738_baseline import break_seconds, line_of, step_seconds
from spanwatch.thermal.twin.physics import smooth

EMISSIVITY_SHARE = 0.7  # A set emissivity is seldom a measured one.
LEAST_ABSORPTIVITY = 0.9  # A blackened conductor.
NEW_SURFACE = 0.2, 0.55  # Emissivity and absorptivity of bright aluminium, each on its worse side.
# All heating is raised by this: data sheets err by a few %, laws of natural convection by 10 %.
HEATING_FACTOR = 1.15
HEAT_CAPACITY_SHARE = 0.9  # The steel core takes up heat late.
STILL_CAPACITY_SHARE = HEAT_CAPACITY_SHARE / HEATING_FACTOR  # On the scale of the raised heating.
GROUND_REFLECTION = 1.2  # A level sensor misses the light from below.
STRONGEST_SUN_WM2 = 1200.0  # Direct, diffuse and reflected light under a clear, high sun.
HOTTEST_AIR_C = 45.0  # Where the warming of a lost reading stops.
AIR_WARMING_C_PER_H = 3.0  # A clear morning.
AIR_FRESH_S = 1800.0  # A sound thermometer may repeat itself for this long.
STEADY_AIR_C = 0.3  # Air that keeps within this may be a stuck sensor's flicker.
# With the sun this high, even a storm lets this share of a clear sky through to a bare sensor.
RISEN_DEG, DARKEST_SKY = 3, 0.005
DARK_WM2 = 2  # A sensor's offset at night.
# A low sun is up to this much stronger on a line than on a level sensor, until it is a full sun.
LOW_SUN_GAIN, HIGH_SUN_WM2 = 2.5, 1000


@dataclass(frozen=True, eq=False)
class Bounds:
    """The hottest that the air, °C, and the sun, W/m², may be in each row, and which is suspect."""

    air_c: np.ndarray
    sun_wm2: np.ndarray
    air_suspect: np.ndarray
    sun_suspect: np.ndarray
    wrong_night: np.ndarray

    @classmethod
    def of(cls, frame: Rows, site: StationSettings, first: int = 0) -> Self:
        """For the rows from position `first`, of flagged readings joined with their baseline.

        No row depends on a later one.
        """
        time, air = frame.time, frame.sound("air_temp_c")
        level = np.maximum(frame.sound("irradiance_wm2"), 0)
        altitude = frame["sun_altitude_deg"]
        wrong_night = daylight.wrong_night(time, level, air, altitude, site.longitude or 0)[first:]
        altitude = np.where(wrong_night, np.nan, altitude[first:])
        covered = ~np.isfinite(altitude) & (level[first:] <= DARK_WM2)
        if covered.any():
            covered &= ~daylight.usual_night(time, level)[first:]
        where, level = sun.Sun(altitude, frame["sun_azimuth_deg"][first:]), level[first:]
        darkest_wm2 = DARKEST_SKY * sun.ieee738_flux(where)
        covered |= (where.altitude_deg > RISEN_DEG) & (level < darkest_wm2)
        # With no position the sun may be low, and so far stronger on the line than on the sensor.
        on_line = np.where(
            np.isfinite(where.altitude_deg),
            np.maximum(sun.on_conductor(level, where, site.azimuth_deg), level),
            np.minimum(LOW_SUN_GAIN * level, np.maximum(level, HIGH_SUN_WM2)),
        )
        suspect = np.isnan(level) | covered
        # A flagged reading may still be true, and counts where it is the hotter.
        flagged_air = np.minimum(frame["air_temp_c"][first:], HOTTEST_AIR_C)
        return cls(
            air_c=np.fmax(_hottest_air(time, air)[first:], flagged_air),
            sun_wm2=np.where(suspect, clear_sky(where, site), GROUND_REFLECTION * on_line),
            air_suspect=np.isnan(air)[first:],
            sun_suspect=suspect,
            wrong_night=wrong_night,
        )

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    def through(self, frame: Rows, site: StationSettings, hold_s: np.ndarray) -> Self:
        """The bounds for holds of `hold_s` seconds, in which cloud may clear and the sun may rise.

        The bounds are those of the last rows of `frame`. Its earlier ones show when it is night.
        """
        time, first = frame.time, len(frame) - len(hold_s)
        placed = np.isfinite(frame["sun_altitude_deg"][first:]) & ~self.wrong_night
        ahead = np.full(len(hold_s), STRONGEST_SUN_WM2)
        if not placed.all():
            level, padded_s = frame.sound("irradiance_wm2"), np.pad(hold_s, (first, 0))
            night = daylight.usual_night(time, level) & daylight.usual_night(time, level, padded_s)
            ahead[night[first:]] = GROUND_REFLECTION * daylight.BRIGHT_WM2
        if placed.any() and site.latitude is not None and site.longitude is not None:
            ends, place = (time[first:], time[first:] + hold_s), (site.latitude, site.longitude)
            skies = [clear_sky(sun.position_at(end, *place), site) for end in ends]
            ahead = np.where(placed, np.maximum(*skies), ahead)
        return replace(self, sun_wm2=np.maximum(self.sun_wm2, ahead))


def clear_sky(where: sun.Sun, site: StationSettings | Points) -> np.ndarray:
    """CIGRE TB 601's clear sky on the conductor, W/m²; the strongest if the sun's place is NaN."""
    clear = sun.cigre601_irradiance(where, site.azimuth_deg, site.altitude_m)
    return np.where(
        np.isnan(where.altitude_deg), STRONGEST_SUN_WM2, clear.clip(max=STRONGEST_SUN_WM2)
    )


def surfaces(site: StationSettings) -> list[tuple[Subconductor, float]]:
    """The conductors to be safe for, each with the heat that it takes in per W/m² of sun.

    They have lower emissivity and higher resistance than the settings give. With no emissivity
    set, there is a new conductor beside the weathered one.
    """
    sheet = line_of(site).wire
    weathered = sheet.emissivity * EMISSIVITY_SHARE, max(site.absorptivity, LEAST_ABSORPTIVITY)
    kinds = [weathered, NEW_SURFACE] if site.emissivity is None else [weathered]
    wire = sheet._replace(
        resistance_0c_ohm_m=sheet.resistance_0c_ohm_m * HEATING_FACTOR,
        resistance_per_c=sheet.resistance_per_c * HEATING_FACTOR,
        heat_capacity_j_mk=sheet.heat_capacity_j_mk * HEAT_CAPACITY_SHARE,
    )
    return [
        (wire._replace(emissivity=emissivity), absorptivity * HEATING_FACTOR * sheet.diameter_m)
        for emissivity, absorptivity in kinds
    ]


def temperature(frame: Rows, site: StationSettings, bounds: Bounds) -> np.ndarray:
    """The hottest that the conductor may be in each row, °C: its transient in still air.

    It is for the last rows of `frame`, whose air and sun are `bounds`. Of a suspect current and
    the last sound one, the higher counts. Zero is suspect too: the meter may have failed.
    """
    time, first = frame.time, len(frame) - len(bounds.air_c)
    guess = np.abs(frame.best_guess("current_a"))
    sound = np.abs(frame.sound("current_a"))
    last_sound = pd.Series(sound).where(sound > IDLE_A).ffill().to_numpy()
    current = np.maximum(guess, np.nan_to_num(last_sound))[first:] / site.bundle
    time, break_s = time[first:], break_seconds(step_seconds(time))
    still, hottest = np.zeros(len(time)), np.full(len(time), -np.inf)
    for wire, absorbed in surfaces(site):
        out, weather = np.empty(len(time)), (bounds.air_c, still, still, absorbed * bounds.sun_wm2)
        compiled(site.standard).transient(
            wire, time, current, *weather, still, np.nan, break_s, out
        )
        hottest = np.maximum(hottest, out)
    return np.where(np.isinf(hottest), np.nan, hottest)


def _hottest_air(time: np.ndarray, air: np.ndarray) -> np.ndarray:
    """The last sound reading, warmed for as long as it has been missing or unchanged.

    One that only flickers is warmed at a third of the pace, since overcast air does that too.
    """
    held = pd.Series(air).ffill().to_numpy()
    same_s = time - time[run_starts(held)]
    steady_s = time - time[band_starts(smooth(time, held, AIR_FRESH_S / 3), STEADY_AIR_C)]
    age = np.maximum(np.maximum(same_s, steady_s / 3) - AIR_FRESH_S, 0)
    warmed = held + 2 * np.isnan(air) + AIR_WARMING_C_PER_H * age / HOUR_S
    return np.fmin(warmed, np.fmax(np.fmax.accumulate(air), HOTTEST_AIR_C))
