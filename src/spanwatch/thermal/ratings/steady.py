"""The steady rating, for a line whose load is not known: in forecasts, tables and the fallback."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.tables.ratings import RATING_TABLES, SEASONAL_RATINGS, RatingStatus
from spanwatch.thermal import cautious
from spanwatch.thermal.ratings.basis import Basis, ladder
from spanwatch.thermal.ratings.budget import HeatBudget
from spanwatch.thermal.ratings.columns import Columns, cap, to_frame
from spanwatch.thermal.ratings.textbook import ambient_adjusted, full_sun

FALLBACK_AIR_C = 40.0  # As in the usual static rating.
TABLE_AIR_C = np.arange(-40, 55.1, 2.5)  # Steps under 5 °F, over all the air that a line is in.


def steady_rating(
    site: StationSettings,
    basis: Basis,
    air_c: np.ndarray,
    sun_wm2: np.ndarray,
    assumed: np.ndarray,
    minutes: Sequence[int] = (),
    flags: Iterable[np.ndarray] = (),
    with_twin: Callable[[HeatBudget], HeatBudget] | None = None,
) -> Columns:
    """The ratings, A, that hold for as long as the air, °C, and the sun, W/m², get no worse.

    The line may already be at its limit, so only a higher emergency limit allows any more current.

    assumed: the rows that take the utility's own method. The others are for still air.
    minutes: the emergencies' durations.
    with_twin: gives the twin's budget in place of that for still air.
    """

    def budget_at(limit: StationSettings) -> HeatBudget:
        if assumed.all():
            return HeatBudget.assumed(limit, air_c, sun_wm2)
        still = basis.still_air(limit, air_c, sun_wm2)
        if assumed.any():
            return HeatBudget.assumed(limit, air_c, sun_wm2).where(assumed, still)
        return with_twin(still) if with_twin else still

    budget, hot = budget_at(site), site.in_emergency()
    span_a = budget.current()
    overloads = [span_a for _ in minutes]
    if minutes and hot is not site:
        share = cautious.STILL_CAPACITY_SHARE * basis.capacity_share
        overloads = budget.overloads(budget_at(hot), minutes, share)
    wind_ms = budget.wind() if with_twin else np.where(assumed, site.assumed_wind_ms or 0.0, 0.0)
    return cap(site, span_a, dict(zip(minutes, overloads, strict=True)), flags, air_c) | {
        "air_temp_c": air_c,
        "irradiance_wm2": sun_wm2,
        "daylight": sun_wm2 > 0,
        "credited_wind_ms": wind_ms,
    }


def fallback_rating(site: StationSettings, basis: Basis, hottest_air_c: np.ndarray) -> np.ndarray:
    """The rating that needs no reading, A: still air by day, at 40 °C or the hottest air seen."""
    air = np.fmax(hottest_air_c, FALLBACK_AIR_C)
    strongest_sun = np.full(len(air), cautious.STRONGEST_SUN_WM2)
    return steady_rating(site, basis, air, strongest_sun, np.zeros(len(air), bool))["rating_a"]


def rating_tables(
    sites: Mapping[str, StationSettings],
    statuses: Mapping[str, RatingStatus],
    settings: ThermalSettings,
) -> dict[str, pd.DataFrame]:
    """thermal_rating_tables and thermal_seasonal_ratings. Stations with logs have `statuses`."""
    if not sites:
        return {}
    seasons = {name: settings.seasons(site.latitude) for name, site in sites.items()}
    rated = {}
    for name, site in sites.items():
        air_c = [*TABLE_AIR_C, *(season.air_c for season in seasons[name])]
        rated[name] = day_and_night(site, statuses.get(name), air_c, settings.rated_minutes)
    table = to_frame(rated, ())
    seasonal = table.groupby("station").cumcount() >= 2 * len(TABLE_AIR_C)
    dates = [season for ours in seasons.values() for season in ours for _ in ("day", "night")]
    season, _, starts, ends = zip(*dates, strict=True)
    return {
        RATING_TABLES.name: table[~seasonal],
        SEASONAL_RATINGS.name: table[seasonal].assign(season=season, starts=starts, ends=ends),
    }


def day_and_night(
    site: StationSettings,
    status: RatingStatus | None,
    air_c: Sequence[float],
    minutes: Sequence[int],
) -> Columns:
    """A row for the day and then one for the night, at each air temperature, °C."""
    air = np.repeat(np.array(air_c, float), 2)
    day, never = np.arange(len(air)) % 2 == 0, np.zeros(len(air), bool)
    basis = Basis(unexplained=status.unexplained, inertia=status.inertia) if status else Basis()
    disproved = status is not None and status.disproved
    assumed = np.full(len(air), basis.may_assume_wind(site) and not disproved)
    clear_wm2 = day * full_sun(site)
    sun_wm2 = np.where(assumed, clear_wm2, day * cautious.STRONGEST_SUN_WM2)
    return steady_rating(site, basis, air, sun_wm2, assumed, minutes) | {
        "basis": ladder(never, assumed, never),
        "ambient_adjusted_a": ambient_adjusted(site, air, clear_wm2),
    }
