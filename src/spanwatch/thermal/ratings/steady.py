"""The steady rating, for a line whose load is not known: in forecasts, tables and the fallback."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns
from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.tables.ratings import RATING_TABLES, SEASONAL_RATINGS, RatingStatus, emergency_column
from spanwatch.thermal import cautious
from spanwatch.thermal.equipment import equipment_limit
from spanwatch.thermal.ratings.basis import Basis, ladder
from spanwatch.thermal.ratings.budget import HeatBudget, Sky
from spanwatch.thermal.ratings.columns import cap, to_frame
from spanwatch.thermal.ratings.textbook import STATIC_AIR_C, ambient_adjusted, full_sun

TABLE_AIR_C = np.arange(-40, 55.1, 2.5)  # Steps under 5 °F, over all the air that a line is in.
_NO_SEASONS = ThermalSettings()
# A span's place, and the keys that do not enter its heat balance.
_OWN_KEYS = frozenset(
    {"latitude", "longitude", "altitude_m", "azimuth_deg", "circuit", "voltage_kv"}
    | {"equipment", "equipment_limit_a", "static_rating_a", "design_thickness_mm"}
)


def steady_rating(
    site: StationSettings,
    basis: Basis,
    sky: Sky,
    assumed: bool,
    minutes: Sequence[int] = (),
    by_twin: Callable[[StationSettings], HeatBudget] | None = None,
) -> Columns:
    """A span's ratings, A, for as long as the air and the sun get no worse.

    The line may already be at its limit, so only a higher emergency limit allows any more current.
    They are yet to be held to the equipment's by `cap`.

    assumed: whether they take the utility's own method, or else still air.
    minutes: the emergencies' durations.
    by_twin: gives the twin's budget under some settings, in place of either.
    """
    budget_at = by_twin or partial(HeatBudget.assumed if assumed else basis.still_air, sky=sky)
    budget = budget_at(site)
    span_a = budget.current()
    overloads = [span_a for _ in minutes]
    if minutes and (hot := site.in_emergency()) is not site:
        share = cautious.STILL_CAPACITY_SHARE * basis.capacity_share
        overloads = budget.overloads(budget_at(hot), minutes, share)
    wind_ms = np.full(len(span_a), assumed * (site.assumed_wind_ms or 0.0))
    return dict(zip(map(emergency_column, minutes), overloads, strict=True)) | {
        "rating_a": span_a,
        "air_temp_c": sky.air_c,
        "irradiance_wm2": sky.sun_wm2,
        "daylight": sky.sun_wm2 > 0,
        "credited_wind_ms": budget.wind() if by_twin else wind_ms,
    }


def span_fallbacks(
    site: StationSettings,
    basis: Basis,
    thermal: ThermalSettings,
    hottest_air_c: np.ndarray,
    assumed: np.ndarray | bool,
    altitude_m: np.ndarray | None = None,
) -> Columns:
    """A span's rating by day, A, in still air and, in rows `assumed`, for the hottest season.

    Each comes with its air, °C, which is no cooler than the hottest seen.
    """
    still_c = np.fmax(hottest_air_c, STATIC_AIR_C)
    season_c = np.fmax(hottest_air_c, max(each.air_c for each in thermal.seasons(site.latitude)))
    sky = Sky(still_c, np.full_like(still_c, cautious.STRONGEST_SUN_WM2), altitude_m)
    still_a, season_a = basis.still_air(site, sky).current(), np.zeros_like(still_c)
    if np.any(assumed):
        sun_wm2 = full_sun(site.altitude_m if altitude_m is None else altitude_m)
        sky = Sky(season_c, np.full_like(season_c, sun_wm2), altitude_m)
        season_a = np.where(assumed, HeatBudget.assumed(site, sky).current(), 0)
    return {"still_a": still_a, "still_c": still_c, "season_a": season_a, "season_c": season_c}


def last_resort(site: StationSettings, span: Columns) -> np.ndarray:
    """The rating that never expires, A: the higher of `span_fallbacks`, each within equipment's."""
    still_a = np.minimum(span["still_a"], equipment_limit(site, span["still_c"]))
    season_a = np.minimum(span["season_a"], equipment_limit(site, span["season_c"]))
    return np.maximum(still_a, season_a)


def fallback_rating(site: StationSettings, basis: Basis, hottest_air_c: np.ndarray) -> np.ndarray:
    """The `last_resort` with no wind assumed, A: still air at 40 °C, or the hottest air seen."""
    return last_resort(site, span_fallbacks(site, basis, _NO_SEASONS, hottest_air_c, False))


def shared_settings(site: StationSettings) -> tuple[object, ...]:
    """What spans must have in common to be rated in one array, their hemisphere included."""
    hemisphere = None if site.latitude is None else site.latitude < 0
    return hemisphere, *(value for key, value in vars(site).items() if key not in _OWN_KEYS)


def rating_tables(
    sites: Mapping[str, StationSettings],
    statuses: Mapping[str, RatingStatus],
    settings: ThermalSettings,
) -> dict[str, pd.DataFrame]:
    """thermal_rating_tables and thermal_seasonal_ratings. Stations with logs have `statuses`."""
    if not sites:
        return {}
    alike = defaultdict(list)
    for name, site in sites.items():
        alike[shared_settings(site), statuses.get(name)].append(name)
    rated: dict[str, Columns] = {}
    dates = []
    for (_, status), names in alike.items():
        seasons = settings.seasons(sites[names[0]].latitude)
        air_c = [*TABLE_AIR_C, *(season.air_c for season in seasons)]
        ours = [sites[name] for name in names]
        rated |= zip(names, day_and_night(ours, status, air_c, settings.rated_minutes), strict=True)
        dates += [season for season in seasons for _ in ("day", "night")] * len(names)
    table = to_frame(rated, ())
    seasonal = table.groupby("station").cumcount() >= 2 * len(TABLE_AIR_C)
    season, _, starts, ends = zip(*dates, strict=True)
    return {
        RATING_TABLES.name: table[~seasonal],
        SEASONAL_RATINGS.name: table[seasonal].assign(season=season, starts=starts, ends=ends),
    }


def day_and_night(
    sites: Sequence[StationSettings],
    status: RatingStatus | None,
    air_c: Sequence[float],
    minutes: Sequence[int],
) -> Iterator[Columns]:
    """A row for the day and then one for the night, at each air temperature, °C.

    The sites have the same `shared_settings`.
    """
    first, rows = sites[0], 2 * len(air_c)
    altitude_m = np.array([site.altitude_m for site in sites], float)
    air = np.tile(np.repeat(np.array(air_c, float), 2), len(sites))
    basis = Basis(unexplained=status.unexplained, inertia=status.inertia) if status else Basis()
    assumed = basis.may_assume_wind(first) and not (status and status.disproved)
    day = np.arange(len(air)) % 2 == 0
    clear = Sky(air, day * np.repeat(full_sun(altitude_m), rows), altitude_m)
    sky = clear if assumed else clear._replace(sun_wm2=day * cautious.STRONGEST_SUN_WM2)
    spans = steady_rating(first, basis, sky, assumed, minutes) | {
        "basis": ladder(False, np.full(len(air), assumed), False),
        "ambient_adjusted_a": ambient_adjusted(first, clear),
    }
    for number, site in enumerate(sites):
        span = {name: values[number * rows : (number + 1) * rows] for name, values in spans.items()}
        yield cap(site, span, minutes, (), air[:rows])
