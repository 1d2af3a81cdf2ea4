"""The ratings that stand beside ours for comparison: textbook, ambient-adjusted and static."""

import numpy as np

from spanwatch.settings.routes import Points
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal import sun
from spanwatch.thermal.physics import Standard, Weather, direction_factor
from spanwatch.thermal.physics.solvers import compiled
from spanwatch.thermal.ratings.budget import Sky, by_altitude
from spanwatch.thermal.readings.faults import Rows
from spanwatch.thermal.readings.ieee738_baseline import FULL_SUN_WM2, line_of

# The weather of the usual static rating, as in IEEE 738's worked example: 2 ft/s across the line.
STATIC_AIR_C, STATIC_WIND_MS = 40.0, 0.61


def static_rating(site: StationSettings) -> float:
    """The station's static_rating_a, or else its `static_ampacity`, A."""
    altitude_m = np.array([site.altitude_m], float)
    return site.static_rating_a or float(static_ampacity(site, altitude_m)[0])


def static_ampacity(site: StationSettings, altitude_m: np.ndarray) -> np.ndarray:
    """The ampacity in the static rating's air and wind and in full sun, A, at each altitude."""
    air_c = np.full(len(altitude_m), STATIC_AIR_C)
    return ampacity(site, Weather(air_c, STATIC_WIND_MS, 90.0, FULL_SUN_WM2), altitude_m)


def ambient_wind_ms(site: StationSettings) -> float:
    """The cross wind, m/s, that an ambient-adjusted rating assumes."""
    return STATIC_WIND_MS if site.assumed_wind_ms is None else site.assumed_wind_ms


def ambient_adjusted(site: StationSettings, sky: Sky) -> np.ndarray:
    """The ampacity, A, with an assumed cross wind."""
    weather = Weather(sky.air_c, ambient_wind_ms(site), 90.0, sky.sun_wm2)
    return ampacity(site, weather, sky.altitude_m)


def full_sun(altitude_m: sun.Numbers) -> sun.Numbers:
    """The sun of a day rating, W/m², which is stronger at altitude."""
    return FULL_SUN_WM2 * sun.altitude_factor(np.maximum(altitude_m, 0))


def clear_sky(where: sun.Sun, site: StationSettings, place: StationSettings | Points) -> np.ndarray:
    """Irradiance on the conductor, W/m², by its standard; full sun if its place is unknown."""
    model = sun.cigre601_irradiance if site.standard == "cigre601" else sun.ieee738_irradiance
    clear = model(where, place.azimuth_deg, place.altitude_m)
    return np.where(np.isnan(where.altitude_deg), full_sun(place.altitude_m), clear)


def measured_weather(frame: Rows) -> Weather:
    """From readings joined with their baseline. What is missing or impossible is NaN."""

    def within(name: str, low: float, high: float) -> np.ndarray:
        return np.where((frame[name] >= low) & (frame[name] <= high), frame[name], np.nan)

    air_c, wind_ms = within("air_temp_c", -90, 150), within("conductor_wind_ms", 0, 120)
    return Weather(air_c, wind_ms, frame["attack_deg"], within("sun_wm2", 0, 3000))


def textbook_ratings(
    weather: Weather, site: StationSettings, altitude_m: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Each rating in the weather, A, by its column's name. A row that lacks an input has NaN."""
    sky = Sky(np.asarray(weather.air_temp_c), np.asarray(weather.irradiance_wm2), altitude_m)
    return {
        "ieee738_a": ampacity(site, weather, altitude_m, "ieee738"),
        "ambient_adjusted_a": ambient_adjusted(site, sky),
    }


def ampacity(
    site: StationSettings,
    weather: Weather,
    altitude_m: np.ndarray | None = None,
    standard: Standard | None = None,
) -> np.ndarray:
    """`physics.ampacity` at the station's limit, for checked weather and a `Sky`'s altitudes."""
    line, out = line_of(site, standard), np.empty(np.size(weather.air_temp_c))
    gain = np.maximum(weather.irradiance_wm2, 0) * (line.absorptivity * line.wire.diameter_m)
    facing = direction_factor(weather.attack_deg, line.standard)
    inputs = site.max_temp_c or np.nan, weather.air_temp_c, weather.wind_speed_ms, facing, gain
    rows = (np.full(len(out), np.ravel(values), float) for values in inputs)
    for each in by_altitude(line.wire, altitude_m, *rows, out):
        compiled(line.standard).ampacity(*each)
    return out * line.bundle
