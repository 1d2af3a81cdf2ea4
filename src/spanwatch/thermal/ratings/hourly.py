"""Each hour's steady rating in a forecast's weather, for many stretches of line in one array."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from spanwatch.arrays import Columns
from spanwatch.clocks.zones import HOUR_S
from spanwatch.exports.series_rows import stacked
from spanwatch.language import tr
from spanwatch.settings.routes import Points
from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.thermal import cautious, sun
from spanwatch.thermal.physics import Weather
from spanwatch.thermal.ratings import steady, textbook
from spanwatch.thermal.ratings.allowances import Allowance, season_air
from spanwatch.thermal.ratings.basis import Basis, ladder
from spanwatch.thermal.ratings.budget import HeatBudget, Sky
from spanwatch.thermal.ratings.columns import cap
from spanwatch.thermal.ratings.forecast_hours import WEATHER, Hours
from spanwatch.thermal.ratings.margins import TwinBudget
from spanwatch.thermal.ratings.screening import WIND_UNIT
from spanwatch.thermal.readings import ieee738_baseline as baseline
from spanwatch.thermal.readings.faults import Rows
from spanwatch.thermal.twin.margins import EXPIRES_YEARS
from spanwatch.weather import DRY_LAPSE_C_PER_M

BEARINGS = np.arange(0.0, 360, 15)  # Closer than the twin's sectors of shelter.
MISPLACED = tr("the forecast's hours have no zone, or disagree with longitude and timezone")
FLAGS = (
    tr("air temperature missing"),
    tr("no forecast near enough"),
    tr("air temperature interpolated"),
    tr("wind missing"),
    WIND_UNIT,
    MISPLACED,
)
_FALLBACKS = ("still_a", "still_c", "season_a", "season_c")
AT_ONCE = 256  # stretches, whose arrays then stay in the processor's cache


class Case(NamedTuple):
    """A line under one period's settings, on one basis. Its stretches have the same hours.

    places, hours, warmer_c: for each stretch; the last adds to the allowance for the air, °C.
    zone_known: false if its logs doubt where the sun stands.
    calmer_ms: adds to the allowance for the wind, m/s.
    """

    site: StationSettings
    basis: Basis
    assume_wind: bool
    places: Points
    hours: list[Hours]
    warmer_c: np.ndarray
    zone_known: bool = True
    calmer_ms: float = 0.0


def rate_hours(cases: Sequence[Case], thermal: ThermalSettings) -> list[Columns]:
    """Each case's columns of thermal_forecast_ratings, from its limiting stretch in each hour."""
    groups = defaultdict(list)
    for number, case in enumerate(cases):
        groups[_shared(case)].append(number)
    rated: dict[int, Columns] = {}
    for numbers in groups.values():
        lowest = _lowest([cases[number] for number in numbers], thermal)
        for row, number in enumerate(numbers):
            own = {name: values[row] for name, values in lowest.items()}
            rated[number] = _capped(cases[number], own, thermal.rated_minutes)
    return [rated[number] for number in range(len(cases))]


def _shared(case: Case) -> tuple[object, ...]:
    """What cases must have in common to be rated in one array. One with a twin is alone."""
    time, basis = case.hours[0].time, id(case) if case.basis.twin else case.basis
    settings = steady.shared_settings(case.site)
    return settings, basis, case.assume_wind, case.zone_known, time[0], len(time)


def _lowest(cases: list[Case], thermal: ThermalSettings) -> Columns:
    """A row of hours for each case. Their stretches are rated `AT_ONCE` at a time."""
    places = np.concatenate([case.places for case in cases], axis=1)
    hours = [each for case in cases for each in case.hours]
    warmer_c = np.concatenate([case.warmer_c for case in cases])
    owners = np.repeat(np.arange(len(cases)), [len(case.hours) for case in cases])
    pieces, their_owners = [], []
    for first in range(0, len(hours), AT_ONCE):
        rows = slice(first, first + AT_ONCE)
        together = cases[0]._replace(
            places=Points(*places[:, rows, None]), hours=hours[rows], warmer_c=warmer_c[rows, None]
        )
        pieces.append(_limiting(_rate_stretches(together, thermal), owners[rows]))
        their_owners.append(np.unique(owners[rows]))
    return _limiting(stacked(pieces), np.concatenate(their_owners))


def _limiting(columns: Columns, owners: np.ndarray) -> Columns:
    """One of each owner's rows. Each current is its own lowest; the rest is of rating_a's."""
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    if len(starts) == len(owners):
        return columns
    lowest = np.array([own.argmin(axis=0) for own in np.split(columns["rating_a"], starts[1:])])
    where = starts[:, None] + lowest, np.arange(lowest.shape[1])
    return {
        name: np.fmin.reduceat(values, starts) if name.endswith("_a") else values[where]
        for name, values in columns.items()
    } | {n: np.fmax.reduceat(columns[n], starts) for n in ("hottest_c", "still_c", "season_c")}


def _capped(case: Case, columns: Columns, minutes: Sequence[int]) -> Columns:
    """Equipment may be anywhere on a route, so it is rated for the hottest air along it."""
    site, time = case.site, case.hours[0].time
    fallback_a = steady.last_resort(site, {name: columns.pop(name)[:1] for name in _FALLBACKS})
    flags = np.unpackbits(columns["flag"][None], axis=0, count=len(FLAGS))
    columns = cap(site, columns, minutes, flags, columns.pop("hottest_c"))
    if site.static_rating_a:
        columns["static_a"] = np.full(len(time), site.static_rating_a)
    fallback_a = np.minimum(fallback_a, columns["rating_a"])
    return columns | {"time": time, "valid_until": time + HOUR_S, "fallback_a": fallback_a}


def _rate_stretches(case: Case, thermal: ThermalSettings) -> Columns:
    """In the forecast's weather, made worse by the allowance. Each stretch has a row of hours."""
    site, basis, places, hours = case.site, case.basis, case.places, Hours.stack(case.hours)
    allowance = Allowance.at(hours.lead_h, thermal.forecast_margin_c)
    below_stand_in_c = DRY_LAPSE_C_PER_M * (hours.stand_in_m - places.altitude_m)
    allowance = allowance.widened(np.fmax(case.warmer_c, below_stand_in_c), case.calmer_ms)
    missing = np.isnan(hours.hottest_c)
    never, assumed = np.zeros_like(missing), case.assume_wind
    air = hours.hottest_c + allowance.warmer_c
    hottest = np.fmax.reduce(air, axis=1, keepdims=True)
    if missing.any():
        seasonal = season_air(thermal, site, hours.time, assumed)
        air = np.where(missing, np.fmax(hottest, seasonal), air)

    by_twin = no_wind = never
    if basis.wind_margins:
        in_date = basis.wind_margins.years_old(hours.time) <= EXPIRES_YEARS
        no_wind = in_date & (np.isnan(hours.wind_speed_ms) | hours.wind_unit_assumed)
        by_twin = in_date & ~missing & ~no_wind & hours.zone_known
    flags = [
        missing & ~hours.too_far,
        never | hours.too_far,
        hours.interpolated,
        no_wind & ~hours.wind_unit_assumed,
        no_wind & hours.wind_unit_assumed,
        never | ~hours.zone_known,
    ]

    # Forecast cloud raises no rating: it may not come.
    placed = hours.zone_known & case.zone_known
    where = _sun(hours.time, places, placed)
    clear = textbook.clear_sky(where, site, places)
    if assumed:
        sun_wm2 = np.fmax(_higher_end(clear), hours.irradiance_wm2)
    else:
        sun_wm2 = _higher_end(cautious.clear_sky(where, places))

    altitude_m, fitted = places.altitude_m.ravel(), None
    if basis.twin:
        bounds = cautious.Bounds(air[0], sun_wm2[0], missing[0], ~never[0], wrong_night=never[0])
        fitted = partial(_worst_bearing, case, allowance, bounds, bool(placed.all()), by_twin[0])
    sky = Sky(air.ravel(), sun_wm2.ravel(), altitude_m)
    columns = steady.steady_rating(site, basis, sky, assumed, thermal.rated_minutes, fitted)
    weather = _as_forecast(hours, site, places.azimuth_deg, clear[:, :-1])
    columns |= textbook.textbook_ratings(weather, site, altitude_m)
    on_route = places.km * 0  # NaN for a station, which has no place but its own
    fallbacks = steady.span_fallbacks(site, basis, thermal, hottest[:, 0], assumed, altitude_m)
    others = {name: values[:, None] for name, values in fallbacks.items()} | {
        "static_a": textbook.static_ampacity(site, altitude_m)[:, None],
        "flag": np.packbits(flags, axis=0)[0],
        "issued_time": hours.issued_time,
        "hours_ahead": hours.lead_h,
        "basis": ladder(by_twin, assumed & ~missing, missing | no_wind),
        "wind_speed_ms": hours.wind_speed_ms,
        "wind_dir_deg": hours.wind_dir_deg,
        "hottest_c": air,
        "latitude": places.latitude + on_route,
        "longitude": places.longitude + on_route,
        "altitude_m": places.altitude_m + on_route,
        "route_km": places.km,
    }
    columns = {name: values.reshape(air.shape) for name, values in columns.items()}
    return columns | {name: np.broadcast_to(values, air.shape) for name, values in others.items()}


def _sun(time: np.ndarray, places: Points, zone_known: np.ndarray) -> sun.Sun:
    """Where the sun stands as each hour starts, and as the last ends; NaN if that is not known."""
    latitude = np.where(zone_known & np.isfinite(places.longitude), places.latitude, np.nan)
    edges = np.append(time, time[-1] + HOUR_S)
    return sun.position_at(edges, latitude, np.nan_to_num(places.longitude))


def _higher_end(at_edges: np.ndarray) -> np.ndarray:
    return np.maximum(at_edges[:, :-1], at_edges[:, 1:])


def _as_forecast(
    hours: Hours, site: StationSettings, azimuth_deg: np.ndarray, clear_wm2: np.ndarray
) -> Weather:
    """The weather at the conductor as each hour starts, with no allowance."""
    return Weather(
        hours.air_temp_c,
        np.maximum(hours.wind_speed_ms, 0) * baseline.shear(site),
        np.nan_to_num(hours.wind_dir_deg - azimuth_deg, nan=baseline.UNKNOWN_ATTACK_DEG),
        np.where(np.isnan(hours.irradiance_wm2), clear_wm2, hours.irradiance_wm2),
    )


def _worst_bearing(
    case: Case,
    allowance: Allowance,
    bounds: cautious.Bounds,
    zone_known: bool,
    by_twin: np.ndarray,
    limit: StationSettings,
) -> HeatBudget:
    """The twin's lowest budget in each hour's lightest wind, over its possible directions."""
    (hours,), count = case.hours, len(by_twin)
    weather = {name: getattr(hours, name) for name in WEATHER}
    weather["wind_speed_ms"] = np.nan_to_num(allowance.wind(hours.lightest_ms)[0])
    where = baseline.sun_position(hours.time, limit, zone_known)
    rows = Rows({"time": hours.time, **weather})
    rows = rows.assign(**baseline.sun_and_wind(where, rows, limit))

    hour = np.repeat(np.arange(count), len(BEARINGS))
    has_vane = case.basis.twin is not None and "wind_dir_deg" in case.basis.twin.meta["inputs"]
    rows = rows[hour].assign(wind_dir_deg=np.where(has_vane, np.tile(BEARINGS, count), np.nan))
    budget = TwinBudget(case.basis, limit, rows, bounds[hour], apart=True).steady(by_twin[hour])
    off = np.abs((BEARINGS - hours.wind_dir_deg[:, None] + 180) % 360 - 180)
    net = np.where(off > allowance.veer_deg.T, np.inf, budget.net.reshape(count, -1))
    return budget[net.argmin(axis=1) + len(BEARINGS) * np.arange(count)]
