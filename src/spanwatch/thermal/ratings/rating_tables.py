"""Ratings to look up by air temperature and daylight, and those of each season."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.tables.ratings import RATING_TABLES, SEASONAL_RATINGS
from spanwatch.thermal import cautious, sun
from spanwatch.thermal.ratings.columns import (
    LIMIT_FLAGS,
    Columns,
    basis_codes,
    flag_codes,
    stacked,
    steady_columns,
)
from spanwatch.thermal.ratings.credit import Credit
from spanwatch.thermal.ratings.textbook import ambient_adjusted
from spanwatch.thermal.readings.ieee738_baseline import FULL_SUN_WM2

AIR_C = np.arange(-40, 55.1, 2.5)  # Steps under 5 °F, over all the air that a line is rated in.


def rating_tables(
    sites: Mapping[str, StationSettings], measured: Mapping[str, float], settings: ThermalSettings
) -> dict[str, pd.DataFrame]:
    """The tables thermal_rating_tables and thermal_seasonal_ratings.

    `measured` has each station whose conductor's temperature was ever measured, and by how much,
    as a logarithm, it ran hotter than still air can explain.
    """
    if not sites:
        return {}
    seasons = settings.season_air_c
    air = np.repeat([*AIR_C, *seasons.values()], 2)
    day, minutes = np.arange(len(air)) % 2 == 0, settings.rated_minutes
    columns = {n: _rate(site, measured.get(n), air, day, minutes) for n, site in sites.items()}
    table = stacked(columns, LIMIT_FLAGS)
    seasonal = np.tile(np.arange(len(air)) >= 2 * len(AIR_C), len(sites))
    season = np.tile(np.repeat(list(seasons), 2), len(sites))
    return {
        RATING_TABLES.name: table[~seasonal],
        SEASONAL_RATINGS.name: table[seasonal].assign(season=season),
    }


def _rate(
    site: StationSettings,
    unexplained: float | None,
    air_c: np.ndarray,
    day: np.ndarray,
    minutes: list[int],
) -> Columns:
    assumed = site.assumed_wind_ms is not None and unexplained is None
    full_sun = day * FULL_SUN_WM2 * sun.altitude_factor(max(site.altitude_m, 0))
    sun_wm2 = full_sun if assumed else day * cautious.STRONGEST_SUN_WM2

    def credit_at(limited: StationSettings) -> Credit:
        if assumed:
            return Credit.assumed(limited, air_c, sun_wm2)
        return Credit.still_air(limited, air_c, sun_wm2).less(unexplained or 0)

    hot, none = site.in_emergency(), np.zeros(len(day), bool)
    share = cautious.STILL_CAPACITY_SHARE * np.exp(-(unexplained or 0))
    hotter = None if hot is site else credit_at(hot)
    columns, flags = steady_columns(credit_at(site), hotter, minutes, share)
    return columns | {
        "air_temp_c": air_c,
        "daylight": day,
        "basis": basis_codes(none, none | assumed, none),
        "flag": flag_codes(flags),
        "irradiance_wm2": sun_wm2,
        "credited_wind_ms": np.full(len(day), assumed * (site.assumed_wind_ms or 0.0)),
        "ambient_adjusted_a": ambient_adjusted(site, air_c, full_sun),
    }
