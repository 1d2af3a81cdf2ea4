"""Hourly ratings of the stations that have logs, from their weather forecast."""

from functools import partial
from typing import Any

import dagster as dg
import pandas as pd

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.thermal.issued import RECORD, record
from spanwatch.assets.thermal.ratings import STATIONS, stamp
from spanwatch.assets.thermal.readings import MODELS, READINGS, STATION_ROWS, zone_known
from spanwatch.assets.thermal.witnesses import MEMORY
from spanwatch.fingerprints import digest
from spanwatch.history.pieces import pieces_fingerprint
from spanwatch.resources.materializations import Events
from spanwatch.resources.models import ModelStore
from spanwatch.resources.pool import Pool
from spanwatch.resources.results import Result, attempt
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import State
from spanwatch.resources.update import Results, Update, WarehouseResource
from spanwatch.tables import rating_inputs as sql

FORECASTS = "thermal_forecast_ratings"
_EVIDENCE = ("twin", "shortfall", "measured", "wrong_night", "weather")  # facts of STATIONS


def _coming(state: State, station: str) -> list[Any]:
    return state.forecast_pieces(station, state.fact(READINGS, station, "last"))


def _needs(state: State) -> dict[str, Need]:
    """New readings matter only as each hour ends, when they show how far out the forecast was."""
    settings, needs = state.settings, {}
    for station in filter(state.done[READINGS].__contains__, state.done[STATIONS]):
        inputs: list[Any] = [state.forecasts.sources.get(station)]
        if pieces := _coming(state, station):
            issued_by = min(state.fact(READINGS, station, "last"), *(p.first for p in pieces))
            inputs += [state.fact(STATIONS, station, name) for name in _EVIDENCE]
            inputs += [pieces_fingerprint(pieces), issued_by, zone_known(state, station)]
            inputs += [state.fact(MEMORY, station, "past")]
        ours = settings.station_periods(station), settings.thermal.emergency_minutes, settings.zone
        needs[station] = Need(digest(inputs), digest(ours))
    return needs


def _rate(station: str, forecast: pd.DataFrame | None, *arguments: Any) -> Result:
    from spanwatch.thermal.ratings.dated import rate_ahead

    return Result() if forecast is None else Result(rate_ahead(station, forecast, *arguments))


def _build(store: ModelStore, update: Update, stations: list[str]) -> Results:
    from spanwatch.thermal.ratings.forecasts import Evidence

    state, settings, stamps = update.state, update.settings, {}
    coming = {station: _coming(state, station) for station in stations}

    def task(station: str, forecast: pd.DataFrame | None) -> tuple[Any, ...]:
        if forecast is None:
            return station, None
        facts, pieces = state.done[STATIONS][station].facts, coming[station]
        twin = store.load({"twin": facts["twin"]})["twin"] if facts["twin"] else None
        stamps[station] = stamp(state, station, facts, twin)
        since = min(state.fact(READINGS, station, "last"), *(p.first for p in pieces)) - 3600
        with update.read() as session:
            readings = session.frame(sql.READINGS, sql.between(station, since))
        unsure = facts["wrong_night"] or any(piece.version.zone_assumed for piece in pieces)
        evidence = Evidence(facts["measured"], twin, zone_known(state, station) and not unsure)
        return (
            station, forecast, readings, settings.station_periods(station), evidence,
            facts["shortfall"], settings.thermal.emergency_minutes, settings.zone,
            state.forecasts.sources[station].warmer_c,
        )  # fmt: skip

    tasks = (attempt(task, each) for each in zip(stations, update.forecasts(coming), strict=True))
    for station, result in zip(stations, update.spread(_rate, tasks), strict=True):
        if isinstance(result, Result):
            if (source := state.forecasts.sources.get(station)) and source.too_far:
                note = f"The nearest forecast is {source.distance_km:.0f} km away: too far."
                result.outcome.notes.append(note)
            rows = result.outcome.tables.get(FORECASTS, pd.DataFrame())
            record(update, station, result, "forecast", rows, stamps.pop(station, {}))
            # Until it had logs, it was rated from the forecast alone.
            result.write = partial(lambda name, s: s.delete(FORECASTS, station=[name]), station)
        yield result


@dg.multi_asset(
    **stored(
        FORECASTS,
        job=jobs.ANALYSE_STATIONS,
        deps=[*STATION_ROWS, STATIONS, MODELS, "weather_forecasts"],
        needs=_needs,
        adds_to=[RECORD],
    )
)
def thermal_forecast_ratings(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, models: ModelStore, pool: Pool
) -> Events:
    """Rating lines from forecasts."""
    yield from warehouse.update(context, partial(_build, models), pool)
