"""A span's ratings: fitted physics less a margin where its record allows, and else still air."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.outcome import Outcome
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.ratings import FORECAST_RATINGS, RATINGS, rated_minutes
from spanwatch.thermal.cautious import sound_column
from spanwatch.thermal.estimates import SETTLING_S, fault_memory, in_training
from spanwatch.thermal.ratings import capacity, contradiction
from spanwatch.thermal.ratings.columns import (
    basis_codes,
    basis_column,
    emergency_columns,
    rating_columns,
)
from spanwatch.thermal.ratings.credit import fallback_rating
from spanwatch.thermal.ratings.forecasts import Evidence, rate_forecast
from spanwatch.thermal.ratings.holds import Cooling, tail, takes_assumed_wind
from spanwatch.thermal.ratings.screening import Screened
from spanwatch.thermal.ratings.textbook import measured_weather, textbook_ratings
from spanwatch.thermal.ratings.witnesses import Witnesses
from spanwatch.thermal.readings.faults import IDLE_A, MEASURED, usable
from spanwatch.thermal.readings.ieee738_baseline import column, seconds
from spanwatch.thermal.twin import fitted_under
from spanwatch.thermal.twin.margins import ANOTHER_LINE, EXPIRES_YEARS, Margins

ANNEALS_FROM_C = 100.0
COATING_FROM_C = 200.0

CONTRADICTED = "the sensor reads hotter than the physics expects"
EXPIRED = f"the twin is over {EXPIRES_YEARS} years old"
NO_HOURS = "The weather forecast has no hour within 240 hours of its issue."


@dataclass
class Rated(Outcome):
    """`totals` sum up the rated rows. `wrong_night` is whether the last is flagged so."""

    totals: capacity.Totals | None = None
    wrong_night: bool = False


class Grounds(NamedTuple):
    """The twin to rate with, why it may not count on wind, and why there is no rating at all."""

    twin: Artifact | None
    shortfall: str | None = None
    refusal: str | None = None


def rate(
    station: str,
    frame: pd.DataFrame,
    estimates: pd.DataFrame,
    site: StationSettings,
    twin: Artifact | None = None,
    forecast: pd.DataFrame | None = None,
    zone_known: bool = True,
    neighbours: Sequence[pd.DataFrame] = (),
    past_forecasts: pd.DataFrame | None = None,
    emergency_minutes: Sequence[int] = (),
    zone: str = "UTC",
) -> Outcome:
    """thermal_ratings and thermal_forecast_ratings, in A per phase, and what they gain.

    frame: thermal_readings joined with thermal_baseline, in order of time.
    estimates: the same rows of thermal_estimates, from which emergency ratings start.
    twin: the fitted heat balance. With none, the standard's is solved for still air.
    forecast: a weather forecast, which is rated for each whole hour of the time zone `zone`.
    zone_known: whether the times' zone is known, and so where the sun stands.
    neighbours, past_forecasts: other stations' readings, and what was forecast. The readings are
        checked against them, or against `forecast` if there are no past ones.
    emergency_minutes: durations to rate for besides 5, 15 and 30 minutes.
    """
    basis = grounds(station, site, twin)
    heard = Witnesses(forecast if past_forecasts is None else past_forecasts, neighbours)
    rated = rate_readings(station, frame, estimates, site, basis, heard, emergency_minutes)
    if rated.totals:
        rated.tables |= capacity.tables({station: rated.totals})
    if forecast is not None and len(forecast) and not basis.refusal:
        measured = bool(np.isfinite(column(frame, MEASURED)).any())
        evidence = Evidence(measured, basis.twin, zone_known and not rated.wrong_night)
        ahead = rate_forecast(forecast, frame, site, evidence, zone, emergency_minutes)
        rated.notes += [NO_HOURS] * ahead.empty
        ahead = ahead.assign(station=station).reindex(columns=FORECAST_RATINGS.names)
        rated.tables[FORECAST_RATINGS.name] = ahead
    return rated


def grounds(
    station: str, site: StationSettings, twin: Artifact | None, shortfall: str | None = None
) -> Grounds:
    """What ratings may take from a twin. `shortfall` is the caller's reason not to rate with it."""
    if unset := [key for key in ("conductor", "max_temp_c") if getattr(site, key) is None]:
        return Grounds(None, refusal=f"set {' and '.join(unset)} under [stations.{station}]")
    if twin is None:
        return Grounds(None, "no twin has been fitted to a measured conductor temperature")
    if not fitted_under(twin, site):
        return Grounds(None, "the twin was fitted under other settings")
    if (margins := Margins.from_meta(twin.meta)).unexplained > ANOTHER_LINE:
        return Grounds(None, refusal=margins.shortfall)
    if margins.shortfall:
        return Grounds(twin, margins.shortfall)
    return Grounds(None, shortfall) if shortfall else Grounds(twin)


def rate_readings(
    station: str,
    frame: pd.DataFrame,
    estimates: pd.DataFrame,
    site: StationSettings,
    basis: Grounds,
    witnesses: Witnesses,
    emergency_minutes: Sequence[int] = (),
    since: float = -np.inf,
) -> Rated:
    """thermal_ratings, as `rate` gives it, for the rows from `since` in seconds since 1970.

    Earlier rows go through the checks of the sensors, which look back two weeks, but not through
    the solvers.
    """
    twin, shortfall, refusal = basis
    if refusal:
        return Rated(notes=[f"No rating: {refusal}."])
    explanation = (
        f"Ratings assume still air, since {shortfall}."
        if shortfall
        else "Ratings come from the twin's fitted heat balance, less a safety margin."
    )
    if site.assumed_wind_ms is not None and takes_assumed_wind(frame, site, twin).all():
        explanation = (
            f"Ratings assume a cross wind of {site.assumed_wind_ms} m/s. No measurement has "
            "confirmed that this span gets that much wind."
        )
    rated = Rated(notes=questions(station, site) + [explanation] * bool(shortfall))
    if not (seconds(frame) >= since).any():
        return rated
    credited = None if twin is None or shortfall else Margins.from_meta(twin.meta)
    screened = Screened.of(frame, site, credited, witnesses)
    cooling = Cooling.of(frame, screened, site, twin)
    columns, expected = _rate_rows(cooling, estimates, emergency_minutes, since)
    columns["station"] = station
    ratings = pd.DataFrame({name: columns.get(name, np.nan) for name in RATINGS.names})
    rated.tables[RATINGS.name] = ratings
    rated.totals = capacity.totals(ratings, expected, site, explanation)
    if screened.bounds.wrong_night[-1]:
        rated.wrong_night = True
        rated.notes.append(
            "Day and night in the readings do not match the station's position and time zone, so "
            "ratings assume full sun. Check timezone, and longitude under "
            f"[stations.{station}]: west is negative."
        )
    return rated


def unexplained(frame: pd.DataFrame, site: StationSettings, twin: Artifact | None) -> float | None:
    """The heat that still air cannot explain, as a logarithm; None if it was never measured."""
    if twin is not None and fitted_under(twin, site):
        return Margins.from_meta(twin.meta).unexplained
    return 0.0 if np.isfinite(column(frame, MEASURED)).any() else None


def questions(station: str, site: StationSettings) -> list[str]:
    """A note if `max_temp_c` is more than this kind of conductor can stand for long."""
    annealed = site.conductor is not None and site.conductor.high_temperature
    if (site.max_temp_c or 0) <= (COATING_FROM_C if annealed else ANNEALS_FROM_C):
        return []
    why = (
        f"Above {COATING_FROM_C:g} °C, ACSS needs the right coating on its core."
        if annealed
        else f"The hard-drawn aluminium of ACSR anneals above about {ANNEALS_FROM_C:g} °C. If the "
        'conductor is made for this temperature, name it so, like "Drake/ACSS", or set '
        "high_temperature = true."
    )
    return [f"Is max_temp_c = {site.max_temp_c:g} under [stations.{station}] right? {why}"]


def _rate_rows(
    cooling: Cooling, estimates: pd.DataFrame, emergency_minutes: Sequence[int], since: float
) -> tuple[dict[str, Any], np.ndarray]:
    """The ratings' columns, and the twin's estimate of the span's ampacity, with no margin."""
    first, own = np.searchsorted(seconds(cooling.frame), [since - SETTLING_S, since]).tolist()
    hottest_air = np.fmax.accumulate(column(cooling.screened.sound, "air_temp_c"))[own:]
    site, twin, near = cooling.site, cooling.twin, tail(cooling, first)
    held = tail(near.held(rated_minutes(emergency_minutes)), own - first)
    start = _start_c(near.frame, estimates, site)[own - first :]
    guessed = usable(near.frame)[own - first :]
    cooling = tail(cooling, own)
    frame, screened = cooling.frame, cooling.screened
    flags = screened.flags | {
        "wind unlike any in the sensor's record": held.unseen,
        CONTRADICTED: np.maximum(cooling.beyond_twin, cooling.beyond_still)
        > contradiction.FLAGGED_FROM,
        EXPIRED: held.expired,
    }
    columns: dict[str, Any] = rating_columns(held.rating, site, flags)
    currents = {
        minutes: credit.emergency(start, minutes, cooling.capacity_share)
        for minutes, credit in held.emergencies.items()
    }
    columns |= {
        **textbook_ratings(measured_weather(guessed), site),
        **emergency_columns(columns["rating_a"], currents, site),
        "time": frame["time"].array,
        "valid_until": (frame["time"] + pd.Timedelta(minutes=site.valid_minutes)).array,
        "fallback_a": np.minimum(fallback_rating(site, hottest_air), columns["rating_a"]),
        "basis": basis_column(basis_codes(held.by_twin, cooling.assumed, screened.fallback)),
        "in_training": in_training(frame, [twin] if twin else [])
        | (_at(frame, estimates, "in_training") > 0),
        "wind_speed_ms": column(screened.sound, "wind_speed_ms"),
        "wind_dir_deg": column(screened.sound, "wind_dir_deg"),
        "irradiance_wm2": held.sun_wm2,
        "start_temp_c": start,
    }
    return columns, held.expected_a


def _start_c(frame: pd.DataFrame, estimates: pd.DataFrame, site: StationSettings) -> np.ndarray:
    """Where emergency ratings start from: the limit, unless something shows the line cooler."""
    limit = np.array(site.max_temp_c, float)
    # Even a flagged reading counts if it is higher: the fault may be the current's.
    start = np.maximum(
        _at(frame, estimates, "upper_c"), np.nan_to_num(column(frame, MEASURED), nan=-np.inf)
    )
    idle = ~(np.abs(sound_column(frame, "current_a")) > IDLE_A)
    unknown = idle & np.isnan(sound_column(frame, MEASURED))
    start += fault_memory(seconds(frame), unknown) * np.maximum(limit - start, 0)
    return np.where(np.isnan(start), limit, start)


def _at(frame: pd.DataFrame, estimates: pd.DataFrame, name: str) -> np.ndarray:
    """A column of the estimates at each row of the frame; NaN where there is none."""
    if estimates.empty:
        return np.full(len(frame), np.nan)
    return pd.Series(column(estimates, name), seconds(estimates)).reindex(seconds(frame)).to_numpy()
