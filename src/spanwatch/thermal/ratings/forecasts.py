"""Hourly ratings from a weather forecast, with an allowance for how wrong it may be."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns
from spanwatch.artifacts import Artifact
from spanwatch.clocks.zones import HOUR_S
from spanwatch.language import tr
from spanwatch.settings.periods import ALWAYS
from spanwatch.settings.routes import Points
from spanwatch.settings.thermal import ThermalSettings
from spanwatch.tables.ratings import FORECAST_RATINGS, NETWORK, RatingStatus
from spanwatch.thermal.ratings.allowances import Allowance
from spanwatch.thermal.ratings.basis import choose_basis, question_limit
from spanwatch.thermal.ratings.columns import to_frame
from spanwatch.thermal.ratings.forecast_hours import LONGEST_HOURS, Forecast, Hours
from spanwatch.thermal.ratings.hourly import FLAGS, Case, rate_hours
from spanwatch.thermal.ratings.periods import InForce, Periods, in_force_during, lowest_hours
from spanwatch.thermal.ratings.stretches import Stretches
from spanwatch.thermal.readings.faults import Rows
from spanwatch.weather import Series, Source

MIN_PAIRS = 48  # Of forecast and reading: fewer say little of the 99 % quantile.
MISS_QUANTILE = 0.99  # Of a station's own forecast errors: all but a few bad readings.
UNTIMED = tr(
    "Its forecast's times have no zone, or its air is not warmest in the afternoon. So each hour "
    "is rated for the day's hottest air and full sun. Check timezone, that a file in UTC says so, "
    "and longitude: west is negative."
)


class Logs(NamedTuple):
    """What a station's logs add to its settings, for the hardware of its newest reading."""

    readings: Rows
    status: RatingStatus
    past: Forecast | None = None  # what was forecast for their times
    put_up: float = ALWAYS  # when that hardware went up, in seconds since 1970
    twin: Artifact | None = None
    zone_known: bool = True


class Line(NamedTuple):
    """A station, or a route with its `stretches`.

    A route's own `source` serves only the span that its `logs` are from, if it has any.
    """

    periods: Periods
    source: Source = Source(())
    logs: Logs | None = None
    stretches: Stretches | None = None

    @property
    def sources(self) -> list[Source]:
        """Those along its route, and last its own if that is rated."""
        along = self.stretches.sources if self.stretches else []
        return [*along, self.source] if self.logs or not along else along

    @property
    def series(self) -> set[Series]:
        """Every forecast that it may be rated from."""
        sources = self.source, *self.sources
        return {each.series for source in sources for each in (source, *source.then)}


def rate_forecasts(
    lines: Mapping[str, Line],
    forecasts: Mapping[Series, Forecast],
    zone: str,
    thermal: ThermalSettings,
) -> tuple[dict[str, pd.DataFrame], dict[str, list[str]]]:
    """The tables thermal_forecast_ratings and thermal_network, and each station's notes.

    forecasts: the newest issues of the lines' sources, and of those that continue them.
    zone: the time zone whose whole hours are rated.
    """
    served = {series for line in lines.values() for series in line.series if series in forecasts}
    by_series = {series: Hours.of_runs(forecasts[series], zone) for series in served}
    by_series = {series: hours for series, hours in by_series.items() if len(hours.time)}
    notes: dict[str, list[str]] = {}
    wanted, network = {}, []
    for station, line in lines.items():
        hours = _hours(line, by_series, zone)
        wanted[station] = list(_cases(station, line, hours, thermal)) if hours else []
        trouble = _trouble(line, forecasts, hours)
        said = notes[station] = []
        if trouble:
            said.append(tr("No rating from a forecast: {cause}.", cause=trouble))
        if not all(each.zone_known or each.too_far for each in hours):
            said.append(UNTIMED)
        if line.logs is None:
            network.append((station, *_served_by(line), trouble))
            said += question_limit(station, line.periods[-1].site) if hours else []
    cases = [case for ours in wanted.values() for _, each in ours for case in each]
    results, rated = iter(rate_hours(cases, thermal)), {}
    for station, ours in wanted.items():
        by_period = [(period, _higher(*islice(results, len(each)))) for period, each in ours]
        if columns := lowest_hours(by_period):
            rated[station] = columns
    tables = {FORECAST_RATINGS.name: to_frame(rated, FLAGS)} if rated else {}
    if network:
        tables[NETWORK.name] = pd.DataFrame(network, columns=NETWORK.names)
    return tables, notes


def compared_until(newest_s: float) -> float:
    """The end of the last complete hour about a forecast's row, in seconds since 1970."""
    return (newest_s - HOUR_S / 2) // HOUR_S * HOUR_S + HOUR_S / 2


def _hours(line: Line, by_series: Mapping[Series, Hours], zone: str) -> list[Hours]:
    """Those of each of its `sources`, if it can be rated at all.

    They all have the same times, so that no part of a route is left out of any hour.
    """
    found, sources, longitude = {}, line.sources, line.periods[-1].site.longitude
    for number, source in enumerate(sources):
        if not (hours := by_series.get(source.series)):
            continue
        if source.too_far:
            found[number] = hours.blank()
            continue
        misplaced = hours.misplaced(longitude, zone)
        for later in source.then:
            if (more := by_series.get(later.series)) and not more.misplaced(longitude, zone):
                hours = hours.filled(more, later.altitude_m)
        found[number] = hours.untimed() if misplaced else hours
    if not found or not any(period.site.can_be_rated for period in line.periods):
        return []
    first, last = min(h.time[0] for h in found.values()), max(h.time[-1] for h in found.values())
    time, some = np.arange(first, last + 1, HOUR_S), next(iter(found.values()))
    return [(found.get(number) or some.blank()).over(time) for number in range(len(sources))]


def _trouble(line: Line, forecasts: Mapping[Series, Forecast], hours: list[Hours]) -> str | None:
    if not any(period.site.can_be_rated for period in line.periods):
        return tr("conductor or max_temp_c is not set")
    if not any(source.series in forecasts for source in (line.source, *line.sources)):
        return tr("no forecast names it, and none can be matched to its latitude and longitude")
    if line.stretches and line.stretches.uncovered_km:
        return tr(
            "{km:,.1f} km of its route are further than within_km from any, and are rated for the "
            "season's air",
            km=line.stretches.uncovered_km,
        )
    if line.source.too_far and not line.stretches:
        return tr("the nearest forecast is further away than within_km")
    if not hours:
        return tr("its forecast has no hour within {hours} hours of its issue", hours=LONGEST_HOURS)
    return None


def _served_by(line: Line) -> tuple[str | None, float | None, float | None]:
    """Its forecast's series, their distance, and the allowance for altitude; a route's greatest."""
    source = line.source
    if line.stretches:
        source = max(line.stretches.sources, key=lambda each: each.distance_km or 0)
        source = source._replace(warmer_c=line.stretches.warmer_c.max())
    if not source.series:
        return None, None, None
    return ", ".join(source.series), source.distance_km, source.warmer_c


def _cases(
    station: str, line: Line, hours: list[Hours], thermal: ThermalSettings
) -> Iterator[tuple[InForce, list[Case]]]:
    """What to rate under each period's settings. Of two cases, the higher counts."""
    time, stretches = hours[0].time, line.stretches
    for period in in_force_during(line.periods, time, time + HOUR_S):
        site, basis = period.site, choose_basis(station, period.site, None)
        if basis.withheld:
            yield period, []
            continue
        assume_wind = basis.may_assume_wind(site)
        if line.logs or not stretches:
            place = site.latitude, site.longitude, site.azimuth_deg, site.altitude_m, None
            places = Points(*np.array(place, float)[:, None])
            warmer_c = np.array([line.source.warmer_c])
            case = Case(site, basis, assume_wind, places, hours[-1:], warmer_c)
            yield period, _by_logs(station, case, period, line.logs, thermal)
        if stretches:
            heights_m = np.nan_to_num(stretches.places.altitude_m, nan=site.altitude_m)
            places = stretches.places._replace(altitude_m=heights_m)
            ours = [hours[number] for number in stretches.source]
            yield period, [Case(site, basis, assume_wind, places, ours, stretches.warmer_c)]


def _by_logs(
    station: str, case: Case, period: InForce, logs: Logs | None, thermal: ThermalSettings
) -> list[Case]:
    """Its own method unless its sensor has disproved that, and its twin if that may take wind."""
    if logs is None:
        return [case]
    basis = case.basis
    disproved = period.put_up < logs.put_up  # What has come down may have had a sensor.
    if period.put_up == logs.put_up:
        basis = choose_basis(station, period.site, logs.twin, logs.status.distrust)
        disproved = logs.status.disproved
    if basis.withheld:
        return []
    warmer_c, calmer_ms = _misses(logs.past, period.known(logs.readings))
    fitted = case._replace(
        basis=basis,
        assume_wind=False,
        warmer_c=case.warmer_c + (warmer_c if thermal.forecast_margin_c is None else 0),
        zone_known=logs.zone_known and not logs.status.wrong_night,
        calmer_ms=calmer_ms,
    )
    if disproved or not basis.may_assume_wind(period.site):
        return [fitted]
    own = fitted._replace(basis=replace(basis, twin=None), assume_wind=True)
    return [own, fitted] if basis.wind_margins else [own]


def _higher(own: Columns | None = None, fitted: Columns | None = None) -> Columns | None:
    if not (own and fitted):
        return own
    higher = fitted["rating_a"] > own["rating_a"]
    return {name: np.where(higher, fitted[name], own[name]) for name in own}


def _misses(forecast: Forecast | None, readings: Rows) -> tuple[float, float]:
    """By how much a station was warmer, °C, and calmer, m/s, than was allowed for its forecasts."""
    if forecast is None or not len(readings):
        return 0, 0
    complete = readings[readings.time < compared_until(readings.time[-1])]
    sound = pd.DataFrame({name: complete.sound(name) for name in ("air_temp_c", "wind_speed_ms")})
    by_hour = sound.groupby(np.round(complete.time / HOUR_S)).mean()
    air_c, wind_ms = by_hour.reindex(np.round(forecast.time / HOUR_S)).to_numpy().T
    lead_h = (forecast.time - forecast.issued_time) / HOUR_S
    allowed = Allowance.at(np.where((lead_h >= 0) & ~forecast.issue_inferred, lead_h, np.nan))

    def excess(beyond: np.ndarray) -> float:
        beyond = beyond[np.isfinite(beyond)]
        if len(beyond) < MIN_PAIRS:
            return 0.0
        return max(float(np.quantile(beyond, MISS_QUANTILE)), 0)

    return (
        excess(air_c - forecast.air_temp_c - allowed.warmer_c),
        excess(allowed.wind(forecast.wind_speed_ms) - wind_ms),
    )
