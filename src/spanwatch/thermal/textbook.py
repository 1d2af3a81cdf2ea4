"""The ratings that stand beside ours for comparison: textbook, ambient-adjusted and static."""

import numpy as np
import pandas as pd

from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.baseline import FULL_SUN_WM2, column, line_of
from spanwatch.thermal.physics import Weather, ampacity

STATIC_WEATHER = Weather(40.0, 0.61, 90.0, FULL_SUN_WM2)


def static_rating(site: StationSettings) -> float:
    limit = np.array(site.max_temp_c, float)
    return site.static_rating_a or float(ampacity(line_of(site), STATIC_WEATHER, limit))


def textbook_ratings(frame: pd.DataFrame, site: StationSettings) -> dict[str, np.ndarray]:
    """From readings joined with their baseline. A row that lacks an input has NaN."""

    def within(name: str, low: float, high: float) -> np.ndarray:
        values = column(frame, name)
        return np.where((values >= low) & (values <= high), values, np.nan)

    weather = Weather(
        within("air_temp_c", -90, 150),
        within("conductor_wind_ms", 0, 120),
        column(frame, "attack_deg"),
        within("sun_wm2", 0, 3000),
    )
    assumed = weather._replace(wind_speed_ms=STATIC_WEATHER.wind_speed_ms, attack_deg=90.0)
    limit = np.array(site.max_temp_c, float)
    ratings = {
        "ieee738_a": ampacity(line_of(site, "ieee738"), weather, limit),
        "ambient_adjusted_a": ampacity(line_of(site), assumed, limit),
        "static_a": np.full(len(frame), static_rating(site)),
    }
    if site.standard == "cigre601":
        ratings["cigre601_a"] = ampacity(line_of(site), weather, limit)
    return ratings
