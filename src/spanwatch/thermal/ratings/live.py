"""Ratings from readings: the five steps, for each period of a station's settings."""

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns
from spanwatch.artifacts import Artifact
from spanwatch.exports.series_rows import stacked
from spanwatch.language import tr
from spanwatch.outcome import Outcome
from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.tables import ratings as tables
from spanwatch.thermal import cautious
from spanwatch.thermal.estimates import SETTLING_S, fault_memory, in_training
from spanwatch.thermal.ratings import capacity, screening, textbook
from spanwatch.thermal.ratings.basis import Basis, choose_basis, ladder, question_limit
from spanwatch.thermal.ratings.columns import cap, to_frame
from spanwatch.thermal.ratings.lasting import Budgets
from spanwatch.thermal.ratings.periods import Periods, in_force_during, is_disproved
from spanwatch.thermal.ratings.reference import ReferenceWeather
from spanwatch.thermal.ratings.steady import last_resort, span_fallbacks
from spanwatch.thermal.readings.alignment import MINUTE
from spanwatch.thermal.readings.faults import IDLE_A, MEASURED, Rows
from spanwatch.thermal.twin.margins import EXPIRES_YEARS

FLAGGED_FROM = 0.15  # A smaller margin for a hot sensor lowers the rating without a flag.

UNSEEN_WIND = tr("wind unlike any in the sensor's record")
CONTRADICTED = tr("the sensor reads hotter than the physics expects")
WIND_DISPROVED = tr("the sensor has read hotter than the assumed wind allows")
EXPIRED = tr("the twin is over {years} years old", years=EXPIRES_YEARS)
FLAGS = (*screening.FLAGS, UNSEEN_WIND, CONTRADICTED, EXPIRED, WIND_DISPROVED)


def rate_readings(
    status: tables.RatingStatus,
    frame: Rows,
    estimates: Rows,
    periods: Periods,
    twin: Artifact | None,
    reference: ReferenceWeather,
    thermal: ThermalSettings,
) -> Outcome:
    """thermal_ratings from `reference.since` on; and the last period's totals, status and notes.

    `status` has what is known beforehand, and `frame` is `with_disproof`. The other arguments are
    those of `ratings.rate`.
    """
    station, own = status.station, frame.since(reference.since).time
    in_force, outcome, parts = list(in_force_during(periods, own, own)), Outcome(), []
    for period in in_force:
        site, known, since = period.site, period.known(frame), max(period.start, reference.since)
        own_twin = twin if period.put_up == in_force[-1].put_up else None
        basis = choose_basis(station, site, own_twin, status.distrust)
        status = status._replace(valid_until=None, fallback_a=None, disproved=is_disproved(known))
        status = status._replace(unexplained=basis.unexplained, inertia=basis.inertia)
        outcome = Outcome(notes=[tr("No rating: {reason}.", reason=basis.reason)])
        if not basis.withheld:
            others = reference.for_hardware(period.put_up)
            budgets = Budgets(known, site, basis, others, thermal, since)
            rows = _rate(budgets, estimates, since, thermal)
            rows["valid_until"] = np.minimum(rows["valid_until"], period.end)
            parts.append(rows)
            status = status._replace(
                valid_until=float(rows["valid_until"][-1]),
                fallback_a=float(rows["fallback_a"][-1]),
                wrong_night=bool(budgets.bounds.wrong_night[-1]),
            )
            said = _explanation(site, basis, status.disproved)
            totals = capacity.totals(station, rows, period, said)
            outcome.tables[tables.RATING_TOTALS.name] = [totals]
            outcome.notes = _notes(status, site, basis, said)
    if parts:
        rated = to_frame({station: stacked(parts)}, FLAGS)
        outcome.tables[tables.RATINGS.name] = rated.reindex(columns=tables.RATINGS.names)
    outcome.tables[tables.RATING_STATUS.name] = [status]
    return outcome


def _rate(budgets: Budgets, estimates: Rows, since: float, thermal: ThermalSettings) -> Columns:
    """The columns of thermal_ratings from `since` on, under one set of settings.

    They also have `expected_a`, the twin's best estimate of the span's ampacity with no margin.
    Earlier rows only lead in: the last day's to the twin, and all to the margins.
    """
    site, basis, minutes = budgets.site, budgets.basis, thermal.rated_minutes
    rows = slice(budgets.frame.time.searchsorted(since), None)
    rating, emergencies, sun_wm2, assumed = budgets.for_ratings(minutes)
    rating, assumed, may_assume = rating[rows], assumed[rows], budgets.may_assume[rows]
    time, led_in = budgets.frame.time[rows], budgets.whole.since(since - SETTLING_S)
    screened = budgets.screened[rows]

    start_c = _start_c(led_in, estimates, site)[-len(time) :]
    share = cautious.HEAT_CAPACITY_SHARE * basis.capacity_share
    emergency_a = {
        tables.emergency_column(duration): budget[rows].emergency(start_c, duration, share)
        for duration, budget in zip(minutes, emergencies, strict=True)
    }

    by_twin = unseen = expired = np.zeros(len(time), bool)
    expected_a = np.full(len(time), np.nan)
    if budgets.twin and basis.wind_margins:
        by_twin = budgets.twin.covered[rows] & ~screened.failed
        expired = basis.wind_margins.years_old(time) > EXPIRES_YEARS
        unseen = ~by_twin & ~screened.failed & ~expired
        expected_a = np.where(by_twin, budgets.twin.expected[rows].current(), np.nan)
    by_twin = by_twin & ~assumed
    contradicted = np.maximum(budgets.beyond_twin, budgets.beyond_still)[rows] > FLAGGED_FROM
    disproved = ~may_assume & ~by_twin & (site.assumed_wind_ms is not None)
    flags = [*screened.flags.T, unseen, contradicted, expired, disproved]
    hottest_c = screened.hottest_air_c
    fallbacks = span_fallbacks(site, basis, thermal, hottest_c, may_assume & ~contradicted)
    in_measured_air = assumed & ~screened.bounds.air_suspect

    columns = cap(site, emergency_a | {"rating_a": rating.current()}, minutes, flags, rating.air_c)
    weather = textbook.measured_weather(led_in.usable().since(since))
    columns |= textbook.textbook_ratings(weather, site)
    by_cigre = site.standard == "cigre601"
    return columns | {
        "cigre601_a": textbook.ampacity(site, weather) if by_cigre else time * np.nan,
        "static_a": np.full(len(time), textbook.static_rating(site)),
        "time": time,
        "valid_until": time + site.valid_minutes * MINUTE,
        "fallback_a": np.minimum(last_resort(site, fallbacks), columns["rating_a"]),
        "basis": ladder(by_twin, in_measured_air, screened.failed, screened.by_forecast),
        "in_training": in_training(time, [basis.twin] if basis.twin else [])
        | np.isin(time, estimates.time[estimates["in_training"] > 0]),
        "air_temp_c": rating.air_c,
        "wind_speed_ms": screened.sound["wind_speed_ms"],
        "wind_dir_deg": screened.sound["wind_dir_deg"],
        "irradiance_wm2": sun_wm2[rows],
        "credited_wind_ms": rating.wind(),
        "start_temp_c": start_c,
        "expected_a": expected_a,
    }


def _start_c(frame: Rows, estimates: Rows, site: StationSettings) -> np.ndarray:
    """Where emergency ratings start from: the limit, unless something shows the line cooler."""
    limit = np.array(site.max_temp_c, float)
    # Even a flagged reading counts if it is higher: the fault may be the current's.
    measured = np.nan_to_num(frame[MEASURED], nan=-np.inf)
    upper_c = pd.Series(estimates["upper_c"], estimates.time).reindex(frame.time).to_numpy()
    start = np.maximum(upper_c, measured)
    idle = ~(np.abs(frame.sound("current_a")) > IDLE_A)
    unknown = idle & np.isnan(frame.sound(MEASURED))
    start += fault_memory(frame.time, unknown) * np.maximum(limit - start, 0)
    return np.where(np.isnan(start), limit, start)


def _explanation(site: StationSettings, basis: Basis, disproved: bool) -> str:
    wind_ms, reason = site.assumed_wind_ms, basis.reason
    if not reason:
        said = tr("Ratings come from the twin's fitted heat balance, less a safety margin.")
    elif basis.may_assume_wind(site) and not disproved:
        said = tr(
            "Ratings assume a cross wind of {wind} m/s, since {reason}. No measurement has "
            "confirmed it.",
            wind=wind_ms,
            reason=reason,
        )
    else:
        said = tr("Ratings assume still air, since {reason}.", reason=reason)
    if disproved and wind_ms is not None:
        said += " " + tr(
            "For an hour or more, the sensor has read hotter than a cross wind of {wind} m/s "
            "allows.",
            wind=wind_ms,
        )
    return said


def _notes(
    status: tables.RatingStatus, site: StationSettings, basis: Basis, explanation: str
) -> list[str]:
    notes = question_limit(status.station, site)
    if basis.reason:
        notes.append(explanation)
    if status.wrong_night:
        notes.append(
            tr(
                "Day and night in the readings do not match the station's position and time zone, "
                "so ratings assume full sun. Check timezone, and longitude under "
                "[stations.{station}]: west is negative.",
                station=status.station,
            )
        )
    return notes
