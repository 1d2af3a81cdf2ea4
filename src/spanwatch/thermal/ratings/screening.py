"""Step 1, check the inputs: what a rating may believe of a station's readings."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from spanwatch.language import tr
from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.thermal.cautious import HOTTEST_AIR_C, Bounds
from spanwatch.thermal.estimates import lost_air, may_assume_wind
from spanwatch.thermal.ratings.allowances import season_air
from spanwatch.thermal.ratings.reference import (
    AIR,
    VANE,
    WIND,
    ReferenceWeather,
    cross_check,
    with_confirmed_jumps,
)
from spanwatch.thermal.readings.alignment import trailing
from spanwatch.thermal.readings.daylight import EVIDENCE_S, wrong_night
from spanwatch.thermal.readings.faults import DROPOUT, MEASURED, Rows
from spanwatch.thermal.twin.margins import Margins

COLDER_THAN_RECORD_C = 15.0  # Bounds what a drifting thermometer can cost.
# Past these, on top of what is allowed, a sensor counts as failed and is no longer just corrected.
FAILED_AIR_C = 3.0
FAILED_WIND = 1.4
# Honest weather is likelier to pass a record that is shorter than this, which is allowed for.
FULL_RECORD_DAYS, SHORT_RECORD_POWER = 30, 0.25

AIR_FAILED = tr("air temperature missing or faulty")
WIND_FAILED = tr("wind missing or faulty")
SUN_FAILED = tr("sun missing or faulty")
AIR_REFUTED = tr("air temperature far below the forecast's or a neighbour's")
WIND_REFUTED = tr("wind disagrees with the training period, the forecast or a nearby station")
WIND_UNIT = tr("wind's unit is only assumed")
WRONG_NIGHT = tr("day and night disagree with longitude and timezone")
FLAGS = AIR_FAILED, WIND_FAILED, SUN_FAILED, AIR_REFUTED, WIND_REFUTED, WIND_UNIT, WRONG_NIGHT


@dataclass(frozen=True, eq=False)
class Screened:
    """`sound` has suspect values blank and suspect wind scaled down."""

    sound: Rows
    bounds: Bounds
    flags: np.ndarray  # for each row, whether it has each of `FLAGS`
    failed: np.ndarray  # the rows in which a failed input rules out the twin
    by_forecast: np.ndarray  # the rows whose air is the forecast's
    hottest_air_c: np.ndarray  # the highest sound reading so far

    def __getitem__(self, rows: slice) -> "Screened":
        return Screened(*(values[rows] for values in vars(self).values()))


def screen(
    readings: Rows,
    site: StationSettings,
    margins: Margins | None,
    reference: ReferenceWeather,
    thermal: ThermalSettings,
    first: int,
) -> Screened:
    """Check thermal_readings, joined with thermal_baseline, against other weather and its own.

    `margins` are those of a twin whose record supports credit for wind. The result is for the rows
    from position `first`.
    """
    air_low_c = cross_check(readings, reference, AIR, first).beyond
    frame = with_confirmed_jumps(readings, reference)
    every_sound, bounds = frame.trusted(), Bounds.of(frame, site, first)
    sound, hottest_c = every_sound[first:], np.fmax.accumulate(every_sound["air_temp_c"])
    stand_in, forecast = (each[first:] for each in stand_in_air(frame, site, reference, thermal))
    air_refuted = air_low_c > FAILED_AIR_C
    air = np.where(air_refuted, stand_in, lost_air(frame, bounds, stand_in))
    air = np.fmax(air, sound["air_temp_c"] + air_low_c)
    wind = sound["wind_speed_ms"]
    failed = np.isnan(wind) & frame.logged_yet("wind_speed_ms")[first:]
    refuted = unit_assumed = np.zeros(len(sound), bool)
    if margins is not None and (habits := margins.habits) is not None:
        air = np.maximum(air, margins.coldest_c - COLDER_THAN_RECORD_C)
        failed |= habits.frozen(every_sound, first)
        if margins.has_vane:
            failed |= np.isnan(sound["wind_dir_deg"])
        excess, stepped = habits.excess(every_sound)[first:], habits.stepped(every_sound)[first:]
        speed, vane = (cross_check(readings, reference, rule, first) for rule in (WIND, VANE))
        over_reference = np.exp(speed.beyond)
        most = FAILED_WIND * max(FULL_RECORD_DAYS / margins.days, 1) ** SHORT_RECORD_POWER
        refuted = ((excess > most) | stepped) & ~speed.confirmed
        refuted |= (over_reference > FAILED_WIND) | (vane.beyond > 0)
        sources = pd.Series(sound["wind_source"])
        unit_assumed = (sources.notna() & ~sources.isin(margins.wind_sources)).to_numpy()
        wind = wind / np.fmax(excess, over_reference)
        wind[failed | refuted | unit_assumed] = np.nan
    no_sun = bounds.sun_suspect & frame.logged_yet("irradiance_wm2")[first:]
    lost = bounds.air_suspect, failed, no_sun
    flags = np.column_stack([*lost, air_refuted, refuted, unit_assumed, bounds.wrong_night])
    bounds = replace(bounds, air_c=air, air_suspect=bounds.air_suspect | air_refuted)
    by_forecast = bounds.air_suspect & forecast & (air == stand_in)
    failed = failed | refuted | unit_assumed | bounds.air_suspect
    sound = sound.assign(wind_speed_ms=wind)
    return Screened(sound, bounds, flags, failed, by_forecast, hottest_c[first:])


def stand_in_air(
    frame: Rows, site: StationSettings, reference: ReferenceWeather, thermal: ThermalSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The air, °C, for want of a reading: the forecast's or else the season's, and which it is.

    Each is raised by the most that the readings have passed it in the last two weeks.
    """
    time, read, altitude = frame.time, frame.sound("air_temp_c"), frame["sun_altitude_deg"]
    forecast = reference.forecast_air(time, thermal.forecast_margin_c)
    has_forecast = np.isfinite(forecast)
    if has_forecast.any():
        has_forecast &= ~wrong_night(time, time * np.nan, forecast, altitude, site.longitude or 0)

    def raised(air_c: np.ndarray) -> np.ndarray:
        return air_c + np.fmax(trailing(time, read - air_c, EVIDENCE_S).max().to_numpy(), 0)

    seasonal = season_air(thermal, site, time, may_assume_wind(frame, site))
    air = np.where(has_forecast, raised(forecast), raised(seasonal))
    # A flagged reading may still be true, and counts where it is the hotter.
    return np.fmax(air, np.minimum(frame["air_temp_c"], HOTTEST_AIR_C)), has_forecast


def measured_c(frame: Rows) -> np.ndarray:
    """Every reading of the conductor's temperature but the zeros of a dead sensor."""
    return np.where(frame.flagged(MEASURED, DROPOUT), np.nan, frame[MEASURED])
