"""Ratings from readings: the five steps, for each period of a station's settings."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns, take
from spanwatch.artifacts import Artifact
from spanwatch.language import tr
from spanwatch.outcome import Outcome
from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.tables import ratings as tables
from spanwatch.thermal import cautious
from spanwatch.thermal.equipment import equipment_limit
from spanwatch.thermal.estimates import SETTLING_S, fault_memory, in_training
from spanwatch.thermal.ratings import capacity, screening, textbook
from spanwatch.thermal.ratings.basis import Basis, choose_basis, ladder, question_limit
from spanwatch.thermal.ratings.budget import HeatBudget
from spanwatch.thermal.ratings.columns import cap, joined, to_frame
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


class Unsolved(NamedTuple):
    """One period's ratings, short of the slow solutions, which only rows to be stored need.

    A row's solution depends on that row of `inputs` and on the settings, and on nothing else.
    """

    site: StationSettings
    columns: Columns  # with the span's own `rating_a`
    flags: list[np.ndarray]  # the rows that have each of `FLAGS`
    rating: HeatBudget
    emergencies: dict[int, HeatBudget]  # by minutes
    capacity_share: float

    @property
    def inputs(self) -> Columns:
        budgets = (each.arrays for each in (self.rating, *self.emergencies.values()))
        others = chain(self.flags, *budgets, [np.full(len(self.rating.loss), self.capacity_share)])
        return self.columns | {str(number): values for number, values in enumerate(others)}

    def solved(self, since: float) -> Columns:
        """The columns of thermal_ratings from a time on."""
        rows = slice(self.columns["time"].searchsorted(since), None)
        columns, minutes = take(self.columns, rows), list(self.emergencies)
        start_c, durations = np.meshgrid(columns["start_temp_c"], minutes)
        budget = HeatBudget.joined([each[rows] for each in self.emergencies.values()])
        currents = budget.emergency(start_c.ravel(), durations.ravel(), self.capacity_share)
        names = map(tables.emergency_column, minutes)
        columns |= zip(names, currents.reshape(start_c.shape), strict=True)
        columns["credited_wind_ms"] = self.rating[rows].wind()
        flags = [where[rows] for where in self.flags]
        return cap(self.site, columns, minutes, flags, columns["air_temp_c"])


def solve(parts: Sequence[Unsolved], since: float = -math.inf) -> Columns:
    """The columns of thermal_ratings from a time on; none if there is no such row."""
    solved = [part.solved(since) for part in parts if part.columns["time"][-1] >= since]
    return joined(solved) if solved else {}


def as_table(stations: Mapping[str, Columns]) -> pd.DataFrame:
    """The rows of thermal_ratings, from what `solve` gave for each station."""
    return to_frame(stations, FLAGS).reindex(columns=tables.RATINGS.names)


def rate_readings(
    station: str,
    frame: Rows,
    estimates: Rows,
    periods: Periods,
    twin: Artifact | None,
    distrust: str | None,
    reference: ReferenceWeather,
    thermal: ThermalSettings,
) -> tuple[list[Unsolved], Outcome]:
    """The ratings from `reference.since` on; and the last period's totals, status and notes.

    `frame` is `with_disproof`. The other arguments are those of `ratings.rate`.
    """
    own = frame.since(reference.since).time
    in_force, outcome, parts = list(in_force_during(periods, own, own)), Outcome(), []
    status = tables.RatingStatus(station, distrust=distrust)
    for period in in_force:
        site, known, since = period.site, period.known(frame), max(period.start, reference.since)
        own_twin = twin if period.put_up == in_force[-1].put_up else None
        basis = choose_basis(station, site, own_twin, distrust)
        status = status._replace(valid_until=None, fallback_a=None, disproved=is_disproved(known))
        status = status._replace(unexplained=basis.unexplained, inertia=basis.inertia)
        outcome = Outcome(notes=[tr("No rating: {reason}.", reason=basis.reason)])
        if not basis.withheld:
            others = reference.for_hardware(period.put_up)
            budgets = Budgets(known, site, basis, others, thermal, since)
            part, totalled = _rate(budgets, estimates, since, period.end, thermal)
            parts.append(part)
            status = status._replace(
                valid_until=float(totalled["valid_until"][-1]),
                fallback_a=float(totalled["fallback_a"][-1]),
                wrong_night=bool(budgets.bounds.wrong_night[-1]),
            )
            said = _explanation(site, basis, status.disproved)
            totals = capacity.totals(station, totalled, period, said)
            outcome.tables[tables.RATING_TOTALS.name] = [totals]
            outcome.notes = _notes(status, site, basis, said)
        outcome.tables[tables.RATING_STATUS.name] = [status]
    return parts, outcome


def _rate(
    budgets: Budgets, estimates: Rows, since: float, end: float, thermal: ThermalSettings
) -> tuple[Unsolved, Columns]:
    """The ratings from `since` on, under settings that last until `end`; and what totals take.

    That has `expected_a`, the twin's best estimate of the span's ampacity with no margin.
    Earlier rows only lead in: the last day's to the twin, and all to the margins.
    """
    site, basis, minutes = budgets.site, budgets.basis, thermal.rated_minutes
    rows = slice(budgets.frame.time.searchsorted(since), None)
    rating, emergencies, sun_wm2, assumed = budgets.for_ratings(minutes)
    rating, assumed, may_assume = rating[rows], assumed[rows], budgets.may_assume[rows]
    frame, screened = budgets.frame[rows], budgets.screened.last(len(assumed))
    time, led_in = frame.time, budgets.whole.since(since - SETTLING_S)

    by_twin = unseen = expired = np.zeros(len(frame), bool)
    expected_a = np.full(len(frame), np.nan)
    if budgets.twin and basis.wind_margins:
        by_twin = budgets.twin.covered[rows] & ~screened.failed
        expired = basis.wind_margins.years_old(time) > EXPIRES_YEARS
        unseen = ~by_twin & ~screened.failed & ~expired
        expected_a = np.where(by_twin, budgets.twin.expected[rows].current(), np.nan)
    by_twin = by_twin & ~assumed
    contradicted = np.maximum(budgets.beyond_twin, budgets.beyond_still)[rows] > FLAGGED_FROM
    disproved = ~may_assume & ~by_twin & (site.assumed_wind_ms is not None)
    flags = [*screened.flags, unseen, contradicted, expired, disproved]
    hottest_c = screened.hottest_air_c
    fallbacks = span_fallbacks(site, basis, thermal, hottest_c, may_assume & ~contradicted)
    in_measured_air = assumed & ~screened.bounds.air_suspect

    span_a = rating.current()
    rating_a = np.minimum(span_a, equipment_limit(site, rating.air_c))
    weather = textbook.measured_weather(led_in.usable()[-len(time) :])
    by_cigre = site.standard == "cigre601"
    columns = textbook.textbook_ratings(weather, site) | {
        "time": time,
        "rating_a": span_a,
        "cigre601_a": textbook.ampacity(site, weather) if by_cigre else time * np.nan,
        "static_a": np.full(len(time), textbook.static_rating(site)),
        "valid_until": np.minimum(time + site.valid_minutes * MINUTE, end),
        "fallback_a": np.minimum(last_resort(site, fallbacks), rating_a),
        "basis": ladder(by_twin, in_measured_air, screened.failed, screened.by_forecast),
        "in_training": in_training(frame, [basis.twin] if basis.twin else [])
        | (_at(time, estimates, "in_training") > 0),
        "air_temp_c": rating.air_c,
        "wind_speed_ms": screened.sound["wind_speed_ms"],
        "wind_dir_deg": screened.sound["wind_dir_deg"],
        "irradiance_wm2": sun_wm2[rows],
        "start_temp_c": _start_c(led_in, estimates, site)[-len(time) :],
    }
    by_minutes = {each: budget[rows] for each, budget in zip(minutes, emergencies, strict=True)}
    totalled = columns | {"rating_a": rating_a, "expected_a": expected_a}
    share = cautious.HEAT_CAPACITY_SHARE * basis.capacity_share
    return Unsolved(site, columns, flags, rating, by_minutes, share), totalled


def _start_c(frame: Rows, estimates: Rows, site: StationSettings) -> np.ndarray:
    """Where emergency ratings start from: the limit, unless something shows the line cooler."""
    limit = np.array(site.max_temp_c, float)
    # Even a flagged reading counts if it is higher: the fault may be the current's.
    measured = np.nan_to_num(frame[MEASURED], nan=-np.inf)
    start = np.maximum(_at(frame.time, estimates, "upper_c"), measured)
    idle = ~(np.abs(frame.sound("current_a")) > IDLE_A)
    unknown = idle & np.isnan(frame.sound(MEASURED))
    start += fault_memory(frame.time, unknown) * np.maximum(limit - start, 0)
    return np.where(np.isnan(start), limit, start)


def _at(time: np.ndarray, estimates: Rows, name: str) -> np.ndarray:
    """A column of the estimates at each time; NaN where there is none."""
    at = estimates.time.searchsorted(time)
    found = np.append(estimates.time, np.nan)[at] == time
    return np.where(found, np.append(estimates[name], np.nan)[at], np.nan)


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
