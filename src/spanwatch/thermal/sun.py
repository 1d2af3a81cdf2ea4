"""The sun's position, and the irradiance of a clear sky on a conductor by each standard.

Angles are in degrees, and bearings run clockwise from north. `altitude_m` is the height above sea
level. Equations are numbered as linerate 5.0 cites them.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spanwatch.clocks.zones import HOUR_S

# IEEE 738's heat flux of a clear atmosphere, W/m², as a polynomial in the sun's altitude.
_CLEAR_FLUX = (-42.2391, 63.8044, -1.9220, 3.46921e-2, -3.61118e-4, 1.94318e-6, -4.07608e-9)
SOLAR_CONSTANT_WM2 = 1367  # Above the atmosphere.
# Erbs, Klein and Duffie's diffuse share of the light, as a polynomial in the clearness index.
_DIFFUSE_SHARE = (0.9511, -0.1604, 4.388, -16.638, 12.336)
_OVERCAST, _CLEAR = 0.22, 0.8  # The indices between which that polynomial holds.
# The beam is divided by the sine of the sun's altitude, so near the horizon a sensor's small
# error would become a huge beam. These bound it.
_LOWEST_SUN_SINE = 0.06  # About 3.4°.
_MAX_BEAM_WM2 = 1100  # A little over IEEE 738's clear sky with the sun overhead.

Numbers = float | np.ndarray  # One for all, or one for each stretch of a route.


class Sun(NamedTuple):
    """The sun's angle above the horizon, and its bearing."""

    altitude_deg: np.ndarray
    azimuth_deg: np.ndarray


def position(times: ArrayLike, latitude: float, longitude: float) -> Sun:
    """Where the sun stands at zone-aware `times` (IEEE 738, equations 16 and 17).

    Like both standards, it uses mean solar time. `latitude` is positive north, `longitude` east.
    """
    index = pd.DatetimeIndex(times)
    if index.tz is None:
        raise ValueError("the sun's position needs times with a zone")
    return position_at(index.as_unit("us").asi8 / 1e6, latitude, longitude)


def position_at(seconds: np.ndarray, latitude: Numbers, longitude: Numbers) -> Sun:
    """As `position`, at seconds since 1970."""
    days, hours = np.divmod(seconds / HOUR_S + longitude / 15, 24)
    hour_angle = np.radians(15 * (hours - 12))
    date = days.astype(np.int64).view("datetime64[D]")
    day = (date - date.astype("datetime64[Y]")).view(np.int64) + 1
    declination = np.radians(23.46) * np.sin(2 * np.pi * (284 + day) / 365)
    sine, cosine = np.sin(np.radians(latitude)), np.cos(np.radians(latitude))
    height = cosine * np.cos(declination) * np.cos(hour_angle) + sine * np.sin(declination)
    from_south = np.arctan2(
        np.sin(hour_angle), sine * np.cos(hour_angle) - cosine * np.tan(declination)
    )
    return Sun(np.degrees(np.arcsin(np.clip(height, -1, 1))), np.degrees(from_south) + 180)


def incidence_sine(sun: Sun, line_azimuth_deg: Numbers | None) -> np.ndarray:
    """The sine of the rays' angle to the line (IEEE 738, equation 9).

    It is 1, the worst, if the line's bearing is unknown.
    """
    bearing = np.asarray(line_azimuth_deg, float)
    along = np.cos(np.radians(sun.altitude_deg))
    along *= np.cos(np.radians(sun.azimuth_deg - bearing))
    return np.where(np.isnan(bearing), 1.0, np.sqrt(1 - along**2))


def ieee738_flux(sun: Sun, altitude_m: Numbers = 0.0) -> np.ndarray:
    """The heat flux of a clear sky on a surface that faces the sun, W/m² (equations 18 and 19)."""
    flux = np.polynomial.polynomial.polyval(np.maximum(sun.altitude_deg, 0), _CLEAR_FLUX)
    return np.maximum(flux, 0) * altitude_factor(altitude_m)


def altitude_factor(altitude_m: Numbers) -> Numbers:
    """IEEE 738's K_solar: how much stronger the sun is than at sea level (equation 20)."""
    return 1 + 1.148e-4 * altitude_m - 1.108e-8 * altitude_m**2


def ieee738_irradiance(
    sun: Sun, line_azimuth_deg: Numbers | None, altitude_m: Numbers = 0.0
) -> np.ndarray:
    """Clear-sky irradiance on the conductor, W/m²: IEEE 738's equation 8, per absorbing area."""
    return ieee738_flux(sun, altitude_m) * incidence_sine(sun, line_azimuth_deg)


def cigre601_irradiance(
    sun: Sun,
    line_azimuth_deg: Numbers | None,
    altitude_m: Numbers = 0.0,
    albedo: float = 0.2,
    clearness: float = 1.0,
) -> np.ndarray:
    """Direct, diffuse and reflected irradiance on the conductor, W/m².

    It follows CIGRE TB 601, equations 9 to 11 and 13.

    albedo: the share of the light that the ground reflects.
    clearness: 1 for the standard atmosphere, less for haze.
    """
    height = np.maximum(np.sin(np.radians(sun.altitude_deg)), 0)
    direct = clearness * 1280 * height / (height + 0.314)
    direct = np.where(height > 0, direct + 1.4e-4 * altitude_m * (SOLAR_CONSTANT_WM2 - direct), 0)
    diffuse = np.maximum(430.5 - 0.3288 * direct, 0) * height
    reflected = np.pi / 2 * albedo
    beam = incidence_sine(sun, line_azimuth_deg) + reflected * height
    return direct * beam + diffuse * (1 + reflected)


def on_conductor(global_wm2: np.ndarray, sun: Sun, line_azimuth_deg: Numbers | None) -> np.ndarray:
    """Irradiance on a round conductor, W/m², from `global_wm2` on a level sensor.

    A low sun strikes a conductor far harder than it does level ground. The reading is split into
    beam and diffuse light by Erbs, Klein and Duffie (1982), Solar Energy 28(4), equation 1. Where
    `sun` is NaN, the reading is returned as it is.
    """
    height = np.maximum(np.sin(np.radians(sun.altitude_deg)), _LOWEST_SUN_SINE)
    clearness = np.clip(global_wm2 / (SOLAR_CONSTANT_WM2 * height), 0, _CLEAR)
    cloudy = np.polynomial.polynomial.polyval(clearness, _DIFFUSE_SHARE)
    diffuse = global_wm2 * np.where(clearness < _OVERCAST, 1 - 0.09 * clearness, cloudy)
    beam = np.minimum((global_wm2 - diffuse) / height, _MAX_BEAM_WM2)
    total = diffuse + beam * incidence_sine(sun, line_azimuth_deg)
    return np.where(np.isnan(total), global_wm2, total)
