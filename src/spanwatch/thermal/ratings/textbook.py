"""The ratings that stand beside ours for comparison: textbook, ambient-adjusted and static."""

import numpy as np
import pandas as pd

from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal import sun
from spanwatch.thermal.physics import Weather, ampacity
from spanwatch.thermal.readings.ieee738_baseline import FULL_SUN_WM2, column, line_of

# The weather of the usual static rating, as in IEEE 738's worked example: 2 ft/s across the line.
STATIC_WIND_MS = 0.61
STATIC_WEATHER = Weather(40.0, STATIC_WIND_MS, 90.0, FULL_SUN_WM2)


def static_rating(site: StationSettings) -> float:
    """The station's static_rating_a, or else its ampacity in STATIC_WEATHER, A."""
    limit = np.array(site.max_temp_c, float)
    return site.static_rating_a or float(ampacity(line_of(site), STATIC_WEATHER, limit))


def ambient_wind_ms(site: StationSettings) -> float:
    """The cross wind, m/s, that an ambient-adjusted rating assumes."""
    return STATIC_WIND_MS if site.assumed_wind_ms is None else site.assumed_wind_ms


def ambient_adjusted(site: StationSettings, air_c: np.ndarray, sun_wm2: np.ndarray) -> np.ndarray:
    """The ampacity, A, in this air, °C, and sun, W/m², with an assumed cross wind."""
    weather = Weather(air_c, ambient_wind_ms(site), 90.0, sun_wm2)
    return ampacity(line_of(site), weather, np.array(site.max_temp_c, float))


def full_sun(site: StationSettings) -> float:
    """The sun of a day rating, W/m², which is stronger at altitude."""
    return FULL_SUN_WM2 * sun.altitude_factor(max(site.altitude_m, 0))


def clear_sky(where: sun.Sun, site: StationSettings) -> np.ndarray:
    """Irradiance on the conductor, W/m², by its standard; full sun if its place is unknown."""
    model = sun.cigre601_irradiance if site.standard == "cigre601" else sun.ieee738_irradiance
    clear = model(where, site.azimuth_deg, site.altitude_m)
    return np.where(np.isnan(where.altitude_deg), full_sun(site), clear)


def measured_weather(frame: pd.DataFrame) -> Weather:
    """From readings joined with their baseline. What is missing or impossible is NaN."""

    def within(name: str, low: float, high: float) -> np.ndarray:
        values = column(frame, name)
        return np.where((values >= low) & (values <= high), values, np.nan)

    return Weather(
        within("air_temp_c", -90, 150),
        within("conductor_wind_ms", 0, 120),
        column(frame, "attack_deg"),
        within("sun_wm2", 0, 3000),
    )


def textbook_ratings(weather: Weather, site: StationSettings) -> dict[str, np.ndarray]:
    """Each rating for comparison, A, by its column's name. A row that lacks an input has NaN."""
    limit, air = np.array(site.max_temp_c, float), np.asarray(weather.air_temp_c)
    ratings = {
        "ieee738_a": ampacity(line_of(site, "ieee738"), weather, limit),
        "ambient_adjusted_a": ambient_adjusted(site, air, np.asarray(weather.irradiance_wm2)),
        "static_a": np.full(len(air), static_rating(site)),
    }
    if site.standard == "cigre601":
        ratings["cigre601_a"] = ampacity(line_of(site), weather, limit)
    return ratings
