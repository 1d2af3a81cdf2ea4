"""Hourly ratings from a weather forecast, with an allowance for how wrong it may be."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.clocks.zones import DAY_S, HOUR_S
from spanwatch.settings.periods import ALWAYS
from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.tables.ratings import FORECAST_RATINGS, NETWORK
from spanwatch.thermal import cautious, sun
from spanwatch.thermal.physics import Weather
from spanwatch.thermal.ratings import textbook
from spanwatch.thermal.ratings.allowances import Allowance, season_air
from spanwatch.thermal.ratings.basis import Basis, choose_basis, ladder, question_limit
from spanwatch.thermal.ratings.budget import HeatBudget
from spanwatch.thermal.ratings.columns import Columns, to_frame
from spanwatch.thermal.ratings.forecast_hours import LONGEST_HOURS, Forecast, Hours
from spanwatch.thermal.ratings.margins import TwinBudget
from spanwatch.thermal.ratings.periods import InForce, Periods, in_force_during, lowest_hours
from spanwatch.thermal.ratings.screening import WIND_UNIT
from spanwatch.thermal.ratings.steady import fallback_rating, steady_rating
from spanwatch.thermal.readings.alignment import seconds
from spanwatch.thermal.readings.faults import trusted
from spanwatch.thermal.readings.ieee738_baseline import (
    UNKNOWN_ATTACK_DEG,
    attack_angle,
    column,
    exposure,
    shear,
)
from spanwatch.thermal.twin.margins import EXPIRES_YEARS
from spanwatch.thermal.twin.physics import Inputs
from spanwatch.weather import Source

BEARINGS = np.arange(0.0, 360, 15)  # Closer than the twin's sectors of shelter.
MIN_PAIRS = 48  # Of forecast and reading: fewer say little of the 99 % quantile.
MISS_QUANTILE = 0.99  # Of a station's own forecast errors: all but a few bad readings.
MISPLACED = "the forecast's hours have no zone, or disagree with longitude and timezone"
FLAGS = (
    "air temperature missing",
    "no forecast near enough",
    "air temperature interpolated",
    "wind missing",
    WIND_UNIT,
    MISPLACED,
)


class Logs(NamedTuple):
    """What a station's logs add to its settings, for the hardware of its newest reading."""

    readings: pd.DataFrame
    past: Forecast | None = None  # what was forecast for their times
    put_up: float = ALWAYS  # when that hardware went up, in seconds since 1970
    disproved: bool = False  # whether its sensor has disproved the assumed wind
    twin: Artifact | None = None
    distrust: str | None = None  # a reason not to rate with that twin
    zone_known: bool = True


class Line(NamedTuple):
    """All that a station's forecast ratings are made from."""

    periods: Periods
    forecast: Forecast | None
    source: Source = Source(())
    logs: Logs | None = None


def rate_forecasts(
    lines: Mapping[str, Line], zone: str, minutes: Sequence[int], thermal: ThermalSettings
) -> tuple[dict[str, pd.DataFrame], dict[str, list[str]]]:
    """The tables thermal_forecast_ratings and thermal_network, and each station's notes.

    zone: the time zone whose whole hours are rated.
    minutes: the emergencies' durations.
    """
    shared: dict[int, Hours] = {}  # Many lines may have the very same forecast.
    rated, network, notes = {}, [], {}
    for station, line in lines.items():
        trouble, misplaced = None, False
        if not any(period.site.can_be_rated for period in line.periods):
            trouble = "conductor or max_temp_c is not set"
        elif line.forecast is None:
            trouble = "no forecast names it, and none can be matched to its latitude and longitude"
        else:
            if id(line.forecast) not in shared:
                shared[id(line.forecast)] = Hours.of(line.forecast, zone)
            hours = shared[id(line.forecast)]
            if not line.source.too_far and hours.misplaced(line.periods[-1].site.longitude, zone):
                hours, misplaced = hours.untimed(), True
            if not len(hours.time):
                trouble = f"its forecast has no hour within {LONGEST_HOURS} hours of its issue"
            elif columns := _rate_line(station, line, hours, minutes, thermal):
                rated[station] = columns
            if line.source.too_far:
                trouble = "the nearest forecast is further away than within_km"
        notes[station] = [f"No rating from a forecast: {trouble}."] if trouble else []
        if misplaced:
            notes[station].append(
                "Its forecast's times have no zone, or its air is not warmest in the afternoon. So "
                "each hour is rated for the day's hottest air and full sun. Check timezone, that a "
                "file in UTC says so, and longitude: west is negative."
            )
        if line.logs is None:
            series, km, warmer_c, _ = line.source
            row = (", ".join(series), km, warmer_c) if series else (None, None, None)
            network.append((station, *row, trouble))
            if station in rated:
                notes[station] += question_limit(station, line.periods[-1].site)
    tables = {FORECAST_RATINGS.name: to_frame(rated, FLAGS)} if rated else {}
    if network:
        tables[NETWORK.name] = pd.DataFrame(network, columns=NETWORK.names)
    return tables, notes


def compared_until(newest_s: float) -> float:
    """The end of the last complete hour about a forecast's row, in seconds since 1970."""
    return (newest_s - HOUR_S / 2) // HOUR_S * HOUR_S + HOUR_S / 2


def last_resort(
    site: StationSettings,
    basis: Basis,
    thermal: ThermalSettings,
    hottest_air_c: np.ndarray,
    assumed: np.ndarray,
) -> np.ndarray:
    """The rating that never expires, A: still air's, or the hottest season's in rows `assumed`."""
    still_a = fallback_rating(site, basis, hottest_air_c)
    if not assumed.any():
        return still_a
    air = np.fmax(hottest_air_c, max(season.air_c for season in thermal.seasons(site.latitude)))
    full_sun = np.full(len(air), textbook.full_sun(site))
    seasonal_a = steady_rating(site, basis, air, full_sun, assumed)["rating_a"]
    return np.where(assumed, np.maximum(seasonal_a, still_a), still_a)


def _rate_line(
    station: str, line: Line, hours: Hours, minutes: Sequence[int], thermal: ThermalSettings
) -> Columns | None:
    """Choose the basis and the allowance under each period's settings, and rate its hours."""
    too_far, margin_c = line.source.too_far, thermal.forecast_margin_c
    hours = hours.blank() if too_far else hours
    usual = Allowance.at(hours.lead_h, margin_c).widened(line.source.warmer_c)

    def under(period: InForce) -> Columns | None:
        basis, disproved, allowance = choose_basis(station, period.site, None), False, usual
        placed = hours.zone_known
        if logs := line.logs:
            disproved = period.put_up < logs.put_up  # What has come down may have had a sensor.
            if period.put_up == logs.put_up:
                basis = choose_basis(station, period.site, logs.twin, logs.distrust)
                disproved = logs.disproved
            warmer_c, calmer_ms = _misses(logs.past, period.known(logs.readings))
            allowance = usual.widened(warmer_c if margin_c is None else 0, calmer_ms)
            placed &= logs.zone_known
        if basis.withheld:
            return None
        rate = partial(
            _rate_hours, hours, allowance, period.site, placed, too_far, minutes, thermal
        )
        if disproved or not basis.may_assume_wind(period.site):
            return rate(basis, False)
        own = rate(replace(basis, twin=None), True)
        if not basis.wind_margins:
            return own
        fitted = rate(basis, False)
        higher = fitted["rating_a"] > own["rating_a"]
        return {name: np.where(higher, fitted[name], own[name]) for name in own}

    in_force = in_force_during(line.periods, hours.time, hours.time + HOUR_S)
    return lowest_hours([(period, under(period)) for period in in_force])


def _misses(forecast: Forecast | None, readings: pd.DataFrame) -> tuple[float, float]:
    """By how much a station was warmer, °C, and calmer, m/s, than was allowed for its forecasts."""
    if forecast is None or readings.empty:
        return 0, 0
    sound = trusted(readings).reindex(columns=["time", "air_temp_c", "wind_speed_ms"])
    time = seconds(sound.pop("time"))
    complete = time < compared_until(time[-1])
    came = sound[complete].groupby(np.round(time[complete] / HOUR_S)).mean()
    came = came.reindex(np.round(forecast.time / HOUR_S))
    lead_h = (forecast.time - forecast.issued_time) / HOUR_S
    allowed = Allowance.at(np.where((lead_h >= 0) & ~forecast.issue_inferred, lead_h, np.nan))

    def excess(beyond: np.ndarray) -> float:
        beyond = beyond[np.isfinite(beyond)]
        if len(beyond) < MIN_PAIRS:
            return 0.0
        return max(float(np.quantile(beyond, MISS_QUANTILE)), 0)

    return (
        excess(column(came, "air_temp_c") - forecast.air_temp_c - allowed.warmer_c),
        excess(allowed.wind(forecast.wind_speed_ms) - column(came, "wind_speed_ms")),
    )


def _rate_hours(
    hours: Hours,
    allowance: Allowance,
    site: StationSettings,
    zone_known: bool,
    too_far: bool,
    minutes: Sequence[int],
    thermal: ThermalSettings,
    basis: Basis,
    assume_wind: bool,
) -> Columns:
    """Each hour's steady rating in the forecast's weather, made worse by `allowance`."""
    missing, never = np.isnan(hours.hottest_c), np.zeros(len(hours.time), bool)
    assumed = never | assume_wind
    air = hours.hottest_c + allowance.warmer_c
    hottest = np.fmax.reduce(air, keepdims=True)
    if missing.any():
        air[missing] = np.fmax(hottest, season_air(thermal, site, hours.time, assumed)[missing])

    by_twin = no_wind = never
    if basis.wind_margins:
        in_date = basis.wind_margins.years_old(hours.time) <= EXPIRES_YEARS
        no_wind = in_date & (np.isnan(hours.wind_speed_ms) | hours.wind_unit_assumed)
        by_twin = in_date & ~missing & ~no_wind & hours.zone_known
    flags = [
        missing & (not too_far),
        never | too_far,
        hours.interpolated,
        no_wind & (not hours.wind_unit_assumed),
        no_wind & hours.wind_unit_assumed,
        never | (not hours.zone_known),
    ]

    # Forecast cloud raises no rating: it may not come.
    where = _sun(hours, site, zone_known)
    clear, sun_wm2 = textbook.clear_sky(where, site), _higher_end(cautious.clear_sky(where, site))
    sun_wm2 = np.where(assumed, np.fmax(_higher_end(clear), hours.irradiance_wm2), sun_wm2)

    with_twin = None
    if basis.twin:
        worse = _as_readings(hours, allowance, site, zone_known)
        bounds = cautious.Bounds(air, sun_wm2, missing, sun_suspect=~never, wrong_night=never)
        with_twin = partial(_worst_bearing, basis.twin, worse, bounds, allowance, by_twin)
    columns = steady_rating(site, basis, air, sun_wm2, assumed, minutes, flags, with_twin)
    fallback = last_resort(site, basis, thermal, hottest, assumed[:1])
    compared = textbook.textbook_ratings(_as_forecast(hours, site, clear[:-1]), site)
    compared.pop("cigre601_a", None)
    return {
        **columns,
        **compared,
        "issued_time": np.full(len(air), hours.issued_time),
        "time": hours.time,
        "valid_until": hours.time + HOUR_S,
        "hours_ahead": hours.lead_h,
        "basis": ladder(by_twin, assumed & ~missing, missing | no_wind),
        "wind_speed_ms": hours.wind_speed_ms,
        "wind_dir_deg": hours.wind_dir_deg,
        "fallback_a": np.minimum(fallback, columns["rating_a"]),
    }


def _sun(hours: Hours, site: StationSettings, zone_known: bool) -> sun.Sun:
    """Where the sun stands as each hour starts, and as the last ends; NaN if that is not known."""
    edges = np.append(hours.time, hours.time[-1] + HOUR_S)
    if zone_known and site.latitude is not None and site.longitude is not None:
        return sun.position_at(edges, site.latitude, site.longitude)
    return sun.Sun(edges * np.nan, edges * np.nan)


def _higher_end(at_edges: np.ndarray) -> np.ndarray:
    return np.maximum(at_edges[:-1], at_edges[1:])


def _as_forecast(hours: Hours, site: StationSettings, clear_wm2: np.ndarray) -> Weather:
    """The weather at the conductor as each hour starts, with no allowance."""
    attack = attack_angle(hours.wind_dir_deg, site)
    return Weather(
        hours.air_temp_c,
        np.maximum(hours.wind_speed_ms, 0) * shear(site),
        np.where(np.isnan(attack), UNKNOWN_ATTACK_DEG, attack),
        np.where(np.isnan(hours.irradiance_wm2), clear_wm2, hours.irradiance_wm2),
    )


def _as_readings(
    hours: Hours, allowance: Allowance, site: StationSettings, zone_known: bool
) -> pd.DataFrame:
    """The hours as the twin takes its inputs, with the lightest wind that they may have."""
    frame = pd.DataFrame(
        {
            "time": pd.to_datetime(hours.time, unit="s", utc=True),
            "air_temp_c": hours.air_temp_c,
            "wind_speed_ms": np.nan_to_num(allowance.wind(hours.lightest_ms)),
            "wind_dir_deg": hours.wind_dir_deg,
            "irradiance_wm2": hours.irradiance_wm2,
        }
    )
    return frame.join(exposure(frame, site, zone_known).drop(columns="time"))


def _worst_bearing(
    twin: Artifact,
    hours: pd.DataFrame,
    bounds: cautious.Bounds,
    allowance: Allowance,
    by_twin: np.ndarray,
    still: HeatBudget,
) -> HeatBudget:
    """The twin's lowest budget over the directions that the wind may turn out to have."""
    hour = np.repeat(np.arange(len(hours)), len(BEARINGS))
    cases = hours.iloc[hour].reset_index(drop=True)
    bearing = np.tile(BEARINGS, len(hours))
    off = np.abs((bearing - column(cases, "wind_dir_deg") + 180) % 360 - 180)
    possible = ~(off > allowance.veer_deg[hour])
    cases["wind_dir_deg"] = bearing if "wind_dir_deg" in twin.meta["inputs"] else np.nan
    inputs = Inputs.of(cases, still.site)
    # A day apart, so that no case remembers the one before.
    apart = replace(inputs, time=DAY_S * np.arange(len(cases), dtype=float))
    fitted = TwinBudget.of(twin, still.site, apart, bounds[hour], inputs.time, still[hour])
    budget = fitted.steady()
    budget = budget.where(by_twin[hour] & (budget.net > fitted.still.net), fitted.still)
    net = np.where(possible, budget.net, np.inf).reshape(len(hours), -1)
    return budget[net.argmin(axis=1) + len(BEARINGS) * np.arange(len(hours))]
