"""Each station's ratings from its weather forecast, and its tables by air temperature."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from spanwatch.assets.declare import asset
from spanwatch.assets.rating_support import (
    AT_ONCE,
    FORECASTS,
    LATEST,
    LOGGED_AT_ONCE,
    alike,
    by_series,
    by_station,
    fleet,
    past_forecasts,
    rating_settings,
    recorded,
    status_of,
    together,
)
from spanwatch.batches import batches
from spanwatch.clocks.zones import DAY_S, HOUR_S
from spanwatch.language import tr
from spanwatch.outcome import Outcome
from spanwatch.resources.models import load_models
from spanwatch.resources.run import Run, attempt
from spanwatch.resources.state import State
from spanwatch.resources.steps import STEPS, Dep, after, plan
from spanwatch.resources.store import Batch
from spanwatch.settings.periods import in_force
from spanwatch.tables.rating_inputs import EVERY_FORECAST, SOUND_WEATHER
from spanwatch.tables.ratings import FORECAST_RATINGS, RECORD
from spanwatch.weather import Series

if TYPE_CHECKING:
    from spanwatch.thermal.ratings.forecast_hours import Forecast
    from spanwatch.thermal.ratings.forecasts import Line

_COMPARED_S = 16 * DAY_S  # Past forecasts of so long show how far out the next may be.
_POINTS_PER_CELL = 30  # of a route, in a grid of 3 km


def outdated(state: State, tables: bool = False) -> set[str]:
    """The stations whose stored ratings, or else tables, were not made under these settings."""
    found = set()
    for step in ["thermal_rating_tables"] if tables else [LATEST, FORECASTS]:
        done = state.done[step]
        for station, wanted in plan(STEPS[step], state).inputs.items():
            if station not in done or done[station].settings != wanted.settings:
                found.add(station)
    return found


def _unlogged(state: State) -> list[str]:
    """The stations that are in the settings and have no logs."""
    return [name for name in state.settings.stations if name not in state.sites["thermal"]]


def _forecast_stations(state: State) -> list[str]:
    spans = (name for name in _unlogged(state) if not state.settings.stations[name].is_equipment)
    return [*(name for name in state.ratings if name in state.stations), *spans]


def _is_ahead(state: State, station: str) -> bool:
    """Whether a station's forecast reaches past its newest reading."""
    return (state.forecasts.last(station) or -math.inf) > state.stations[station].last


def _forecast(state: State, station: str) -> object:
    """Any forecast counts for a route, since finding its own would cost as much as rating it."""
    if station in state.settings.registered.routes:
        return state.hash_rows(EVERY_FORECAST), state.settings.forecasts.within_km
    return state.forecasts.fingerprint(station)


def _logs(state: State, station: str) -> object:
    """New readings matter only as each hour ends, when they show how far out the forecast was."""
    if station not in state.sites["thermal"]:
        return None
    if not _is_ahead(state, station):
        return "no forecast ahead"
    rated = state.ratings[station]._replace(valid_until=None, fallback_a=None)
    return rated, state.stations[station].zone_known


@asset(
    group="ratings",
    deps=[Dep("weather_forecasts", _forecast), Dep(LATEST, _logs), after("register")],
    tables=[FORECASTS, "thermal_network", RECORD],
    per="station",
    many=True,
    keys=_forecast_stations,
    settings=lambda state, name: (rating_settings(state, name), state.settings.zone),
)
def thermal_forecast_ratings(run: Run, names: list[str]) -> Iterator[Batch]:
    """Rating lines from forecasts."""
    from spanwatch.thermal.ratings.forecasts import rate_forecasts

    state, settings = run.state, run.settings

    def size(name: str) -> int:
        route = settings.registered.routes.get(name)
        cells = len(route.points.km) // _POINTS_PER_CELL if route else 0
        return cells + (AT_ONCE // LOGGED_AT_ONCE if name in state.stations else 1)

    logged = [name for name in names if name in state.sites["thermal"]]
    for batch in batches(AT_ONCE, logged, size):
        yield recorded(run, _rate_logged(run, *_inputs(run, batch)))
    unlogged = [name for name in names if name not in state.sites["thermal"]]
    tasks = (_inputs(run, batch) for batch in batches(AT_ONCE, unlogged, size))
    rate = partial(rate_forecasts, zone=settings.zone, thermal=settings.thermal)
    for rated in run.map(lambda task: rate(*task), tasks):
        yield together(*rated)


def _inputs(run: Run, names: list[str]) -> tuple[dict[str, "Line"], dict[Series, "Forecast"]]:
    lines = {name: _line(run, name) for name in names}
    series = (each for line in lines.values() for each in line.series)
    return lines, by_series(run, series, newest_only=True)


def _line(run: Run, name: str) -> "Line":
    from spanwatch.thermal.ratings.forecasts import Line
    from spanwatch.thermal.ratings.stretches import stretches_of

    forecasts, stretches = run.state.forecasts, None
    if route := run.settings.registered.routes.get(name):
        along = partial(forecasts.along, route.name)
        stretches = stretches_of(route.points, along, run.settings.station(name).altitude_m)
    return Line(fleet(run.state).periods(name), forecasts.source(name), stretches=stretches)


def _rate_logged(run: Run, lines: dict[str, "Line"], newest: dict[Series, "Forecast"]) -> Batch:
    """Stations with logs are rated one by one, and their ratings are recorded."""
    from spanwatch.thermal.ratings.forecasts import Logs, rate_forecasts
    from spanwatch.thermal.ratings.record import issue, made_with

    state, settings, readings, past = run.state, run.settings, {}, {}
    ahead = (name for name in lines if _is_ahead(state, name))
    for since, names in alike(ahead, lambda name: state.ratings[name].since - _COMPARED_S).items():
        readings.update(by_station(run, SOUND_WEATHER, names, since - HOUR_S))
        past.update(past_forecasts(run, {name: state.stations[name].last for name in names}, since))

    def rate(name: str, line: "Line") -> Outcome:
        if line.source.too_far:
            km = line.source.distance_km
            return Outcome(notes=[tr("The nearest forecast is {km:.0f} km away: too far.", km=km)])
        if name not in readings:
            return Outcome()
        read, status = state.stations[name], state.ratings[name]
        twin = load_models(run.project, [status.twin])["twin"] if status.twin else None
        put_up, site = read.hardware_since, in_force(line.periods, read.last)
        logs = Logs(readings[name], status, past.get(name), put_up, twin, read.zone_known)
        alone = {name: line._replace(logs=logs)}
        tables, notes = rate_forecasts(alone, newest, settings.zone, settings.thermal)
        outcome = Outcome(tables, notes=notes[name])
        if FORECASTS in tables:
            rows = tables[FORECASTS].reindex(columns=FORECAST_RATINGS.names)
            outcome.tables[RECORD] = issue("forecast", rows, **made_with(status, site, twin))
        return outcome

    return {name: attempt(rate, (name, line)) for name, line in lines.items()}


def _tabled_stations(state: State) -> list[str]:
    """A station with logs has a table only while they confirm its settings."""
    confirmed = [name for name, status in state.ratings.items() if status.valid_until]
    sites = state.settings.stations
    return [n for n in (*confirmed, *_unlogged(state)) if n in sites and sites[n].can_be_rated]


def _measurements(state: State, station: str) -> object:
    status = status_of(state, station)
    return status.disproved, status.unexplained, status.inertia


def _table_settings(state: State, station: str) -> object:
    begun = sum(start <= state.now for start, _ in fleet(state).periods(station))
    return rating_settings(state, station), begun


@asset(
    group="ratings",
    deps=[Dep(LATEST, _measurements), after("register")],
    tables=["thermal_rating_tables", "thermal_seasonal_ratings"],
    per="station",
    many=True,
    keys=_tabled_stations,
    settings=_table_settings,
    priority=-1,  # after the warnings
)
def thermal_rating_tables(run: Run, names: list[str]) -> Iterator[Batch]:
    """Making rating tables."""
    from spanwatch.thermal.ratings.steady import rating_tables

    for batch in batches(AT_ONCE, names):
        sites = {name: in_force(fleet(run.state).periods(name), run.state.now) for name in batch}
        tables = rating_tables(sites, run.state.ratings, run.settings.thermal)
        yield together(tables, {name: [] for name in batch})
