"""Hourly ratings from a weather forecast, with a margin for how wrong it may be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.ratings import rated_minutes
from spanwatch.thermal import cautious, sun
from spanwatch.thermal.physics import Weather
from spanwatch.thermal.ratings import textbook
from spanwatch.thermal.ratings.columns import (
    LIMIT_FLAGS,
    Columns,
    basis_codes,
    flag_codes,
    stacked,
    steady_columns,
)
from spanwatch.thermal.ratings.credit import FALLBACK_AIR_C, Credit, fallback_rating
from spanwatch.thermal.ratings.forecast_hours import Forecast, Hours
from spanwatch.thermal.ratings.screening import WIND_UNIT
from spanwatch.thermal.ratings.twin_credit import TwinCredit
from spanwatch.thermal.readings.alignment import DAY, HOUR
from spanwatch.thermal.readings.faults import trusted
from spanwatch.thermal.readings.ieee738_baseline import (
    UNKNOWN_ATTACK_DEG,
    attack_angle,
    column,
    exposure,
    seconds,
    shear,
)
from spanwatch.thermal.twin.margins import EXPIRES_YEARS, Margins
from spanwatch.thermal.twin.physics import Inputs

BEARINGS = np.arange(0.0, 360, 15)  # Closer than the twin's sectors of shelter.
MIN_PAIRS = 48  # Of forecast and reading: fewer say little of the 99 % quantile.
MISS_QUANTILE = 0.99  # Of a station's own forecast errors: all but a few bad readings.
# The errors that are assumed of any forecast: at its issue, and the hours in which each grows by 1.
WARMER_C, HOURS_PER_C = 3, 40
WIND_LESS_MS, HOURS_PER_MS = 0.5, 100
VEER_DEG = 45  # It grows by a degree an hour, so within two days the wind may lie along the line.
WIND_SHARE, WIND_FADES_HOURS = 0.6, 150  # A span is more sheltered than a forecast's open ground.
FLAGS = (
    "air temperature missing",
    "no forecast near enough",
    "air temperature interpolated",
    "wind missing",
    WIND_UNIT,
    *LIMIT_FLAGS,
)


@dataclass(frozen=True, eq=False)
class Allowance:
    """How much worse than forecast the weather of each hour is taken to be."""

    warmer_c: np.ndarray
    wind_share: np.ndarray
    wind_less_ms: np.ndarray
    veer_deg: np.ndarray

    @classmethod
    def at(cls, hours: np.ndarray) -> Self:
        """The errors assumed so many `hours` ahead. They grow until wind adds next to nothing."""
        return cls(
            warmer_c=WARMER_C + hours / HOURS_PER_C,
            wind_share=WIND_SHARE * np.exp(-hours / WIND_FADES_HOURS),
            wind_less_ms=WIND_LESS_MS + hours / HOURS_PER_MS,
            veer_deg=VEER_DEG + hours,
        )

    def widened(self, forecast: pd.DataFrame, readings: pd.DataFrame) -> Self:
        """Widen it where this station's earlier forecasts were further out than it allows."""
        if readings.empty or not _dated(forecast):
            return self
        sound = trusted(readings).reindex(columns=["time", "air_temp_c", "wind_speed_ms"])
        sound = sound[seconds(sound) < compared_until(seconds(sound)[-1])]
        came = sound.groupby(sound["time"].dt.round("h"))[["air_temp_c", "wind_speed_ms"]].mean()
        came = came.reindex(forecast["time"].dt.round("h"))
        lead = ((forecast["time"] - forecast["issued_time"]) / pd.Timedelta(hours=1)).to_numpy()
        allowed = self.at(np.where(lead >= 0, lead, np.nan))
        said_air, said_wind = column(forecast, "air_temp_c"), column(forecast, "wind_speed_ms")

        def excess(beyond: np.ndarray) -> float:
            beyond = beyond[np.isfinite(beyond)]
            if len(beyond) < MIN_PAIRS:
                return 0.0
            return max(float(np.quantile(beyond, MISS_QUANTILE)), 0)

        warmer = excess(column(came, "air_temp_c") - said_air - allowed.warmer_c)
        calmer = excess(allowed.wind(said_wind) - column(came, "wind_speed_ms"))
        return replace(self.warmer(warmer), wind_less_ms=self.wind_less_ms + calmer)

    def warmer(self, by_c: float) -> Self:
        """With the air a further so many °C warmer."""
        return replace(self, warmer_c=self.warmer_c + by_c)

    def wind(self, forecast_ms: np.ndarray) -> np.ndarray:
        """The lightest wind to reckon with for a forecast one, m/s."""
        return np.maximum(self.wind_share * forecast_ms - self.wind_less_ms, 0)


def compared_until(newest_s: float) -> float:
    """The end of the last complete hour about a forecast's row, in seconds since 1970."""
    return (newest_s - HOUR / 2) // HOUR * HOUR + HOUR / 2


@dataclass(frozen=True)
class Evidence:
    """What a station's own logs add to its settings. A station with no logs has none."""

    measured: bool = False  # whether its conductor's temperature was ever measured
    twin: Artifact | None = None
    zone_known: bool = True

    def takes_assumed_wind(self, site: StationSettings) -> bool:
        """Whether `assumed_wind_ms` applies: once a span is measured, measurements decide."""
        return site.assumed_wind_ms is not None and not self.measured and self.twin is None

    @property
    def margins(self) -> Margins | None:
        return Margins.from_meta(self.twin.meta) if self.twin else None

    @property
    def capacity_share(self) -> float:
        """Of the data sheet's heat capacity, on the scale of a credit for still air."""
        margins, share = self.margins, cautious.STILL_CAPACITY_SHARE
        return share * np.exp(-margins.unexplained) * min(margins.inertia, 1) if margins else share


def rate_forecast(
    forecast: pd.DataFrame,
    readings: pd.DataFrame,
    site: StationSettings,
    evidence: Evidence,
    zone: str = "UTC",
    emergency_minutes: Sequence[int] = (),
    warmer_c: float = 0.0,
) -> pd.DataFrame:
    """Rows of thermal_forecast_ratings for a station with logs, less the station's name.

    forecast: the issues that reach past the newest reading. Their wind is at anemometer height.
    readings: the station's since the first of those began, to show how far out they were.
    zone: the time zone whose whole hours are rated.
    warmer_c: the allowance for a forecast that is for a higher place, °C.
    """
    rows = Forecast.of(forecast)
    # An undated forecast is at least as old as its first row.
    undated = first = rows.time.min()
    if len(readings):
        undated = min(first, max(seconds(readings)[-1], first - DAY))
    hours = Hours.of(rows, zone, undated)
    if not len(hours.time):
        return pd.DataFrame()
    allowance = Allowance.at(hours.lead_h).widened(forecast, readings).warmer(warmer_c)
    columns = rate_hours(hours, allowance, site, evidence, rated_minutes(emergency_minutes))
    return stacked({"": columns}, FLAGS)


def rate_hours(
    hours: Hours,
    allowance: Allowance,
    site: StationSettings,
    evidence: Evidence,
    minutes: Sequence[int],
    too_far: bool = False,
) -> Columns:
    """One station's columns of thermal_forecast_ratings, in the form that `stacked` takes.

    Each hour's rating, A, is the steady heat balance of the station's standard in the forecast's
    weather, made worse by `allowance`. `minutes` are the emergencies' durations, and `too_far`
    says that the weather is blank because no forecast is near enough.
    """
    missing, none = np.isnan(hours.hottest_c), np.zeros(len(hours.time), bool)
    air = hours.hottest_c + allowance.warmer_c
    hottest = float(np.fmax.reduce(air, initial=FALLBACK_AIR_C))
    air[missing] = max(hottest, cautious.HOTTEST_AIR_C)
    # Forecast cloud raises no rating: it may not come.
    where = _sun(hours, site, evidence.zone_known)
    clear, sun_wm2 = textbook.clear_sky(where, site), _higher_end(cautious.clear_sky(where, site))
    assumed = ~missing & evidence.takes_assumed_wind(site)
    if assumed.any():
        sun_wm2 = np.where(assumed, np.fmax(_higher_end(clear), hours.irradiance_wm2), sun_wm2)

    by_twin = no_wind = none
    if margins := evidence.margins:
        sound = (margins.shortfall is None) & (margins.years_old(hours.time) <= EXPIRES_YEARS)
        no_wind = sound & (np.isnan(hours.wind_speed_ms) | hours.wind_unit_assumed)
        by_twin = sound & ~missing & ~no_wind

    def credit_at(limited: StationSettings) -> Credit:
        if assumed.all():
            return Credit.assumed(limited, air, sun_wm2)
        still = Credit.still_air(limited, air, sun_wm2)
        if evidence.twin is not None:
            bounds = cautious.Bounds(air, sun_wm2, missing, ~none, none)
            worse = _as_readings(hours, allowance, limited, evidence.zone_known)
            return _worst_bearing(evidence.twin, limited, worse, bounds, allowance, still, by_twin)
        return (
            Credit.assumed(limited, air, sun_wm2).where(assumed, still) if assumed.any() else still
        )

    credit, hot = credit_at(site), site.in_emergency()
    hotter = None if hot is site else credit_at(hot)
    columns, limits = steady_columns(credit, hotter, minutes, evidence.capacity_share)
    flags = [
        missing & (not too_far),
        none | too_far,
        hours.interpolated,
        no_wind & (not hours.wind_unit_assumed),
        no_wind & hours.wind_unit_assumed,
    ]
    fallback = fallback_rating(site, np.array([hottest]))
    compared = textbook.textbook_ratings(_as_forecast(hours, site, clear[:-1]), site)
    compared.pop("cigre601_a", None)
    return {
        **columns,
        **compared,
        "issued_time": np.full(len(air), hours.issued_time),
        "time": hours.time,
        "valid_until": hours.time + HOUR,
        "hours_ahead": hours.lead_h,
        "basis": basis_codes(by_twin, assumed, missing | no_wind),
        "flag": flag_codes([*flags, *limits]),
        "air_temp_c": air,
        "wind_speed_ms": hours.wind_speed_ms,
        "wind_dir_deg": hours.wind_dir_deg,
        "irradiance_wm2": sun_wm2,
        "daylight": sun_wm2 > 0,
        "credited_wind_ms": credit.wind() if margins else assumed * (site.assumed_wind_ms or 0.0),
        "fallback_a": np.minimum(fallback, columns["rating_a"]),
    }


def _sun(hours: Hours, site: StationSettings, zone_known: bool) -> sun.Sun:
    """Where the sun stands as each hour starts, and as the last ends; NaN if that is not known."""
    edges = np.append(hours.time, hours.time[-1] + HOUR)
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
    site: StationSettings,
    hours: pd.DataFrame,
    bounds: cautious.Bounds,
    allowance: Allowance,
    still: Credit,
    by_twin: np.ndarray,
) -> Credit:
    """The twin's lowest credit over the directions that the wind may turn out to have."""
    hour = np.repeat(np.arange(len(hours)), len(BEARINGS))
    cases = hours.iloc[hour].reset_index(drop=True)
    bearing = np.tile(BEARINGS, len(hours))
    off = np.abs((bearing - column(cases, "wind_dir_deg") + 180) % 360 - 180)
    possible = ~(off > allowance.veer_deg[hour])
    cases["wind_dir_deg"] = bearing if "wind_dir_deg" in twin.meta["inputs"] else np.nan
    # A day apart, so that no case remembers the one before.
    inputs = replace(Inputs.of(cases, site), time=DAY * np.arange(len(cases)))
    bounds = cautious.Bounds(*(values[hour] for values in vars(bounds).values()))
    fitted = TwinCredit.of(twin, site, inputs, bounds, seconds(cases))
    credit = fitted.steady()
    credit = credit.where(by_twin[hour] & (credit.net > fitted.still.net), fitted.still)
    net = np.where(possible, credit.net, np.inf).reshape(len(hours), -1)
    worst = net.argmin(axis=1) + len(BEARINGS) * np.arange(len(hours))
    return replace(still, loss=credit.loss[worst], gain=credit.gain[worst])


def _dated(forecast: pd.DataFrame) -> bool:
    return "issued_time" in forecast and bool(forecast["issued_time"].notna().any())
