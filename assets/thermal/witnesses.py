"""What a stretch of ratings needs besides its own readings: witnesses, and a memory of the past."""

import json
import time
from collections import defaultdict
from dataclasses import asdict
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import dagster as dg
import pandas as pd

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.thermal.readings import READINGS, STATION_ROWS, last_site
from spanwatch.fingerprints import digest
from spanwatch.history.pieces import pieces_fingerprint
from spanwatch.outcome import Outcome
from spanwatch.resources.materializations import Events
from spanwatch.resources.results import Result, attempt
from spanwatch.resources.session import Session
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import State
from spanwatch.resources.update import Results, Update, WarehouseResource
from spanwatch.stretches import Stretch, last_cut
from spanwatch.tables import rating_inputs as sql
from spanwatch.thermal.neighbours import neighbours

if TYPE_CHECKING:
    from spanwatch.thermal.ratings.stretches import Window
    from spanwatch.thermal.ratings.witnesses import Witnesses

PAST_FORECASTS, MEMORY = "thermal_past_forecasts", "thermal_rating_memory"
WINDOW_ROWS = (*STATION_ROWS, PAST_FORECASTS)  # what `load_window` reads
LOOK_BACK_S = 5 * 3600  # The newest stretch has every rating that was valid in the last hour.


def near(state: State) -> dict[str, list[str]]:
    """Each station's neighbours, among those with readings."""

    def find() -> dict[str, list[str]]:
        return neighbours({name: last_site(state, name) for name in state.done[READINGS]})

    return state.project.remember("neighbours", state.done[READINGS], find)


def load_windows(session: Session, stations: list[str]) -> dict[str, list["Window"]]:
    from spanwatch.thermal.ratings.stretches import Window

    found = defaultdict(list)
    for station, window in session.rows(sql.WINDOWS, [stations]):
        found[station].append(Window.from_json(json.loads(window)))
    return found


def load_window(
    session: Session, station: str, others: list[str], window: "Window"
) -> tuple[pd.DataFrame, "Witnesses"]:
    from spanwatch.thermal.ratings.past_forecasts import LATE_S
    from spanwatch.thermal.ratings.witnesses import Witnesses

    own = session.frame(sql.READINGS, sql.between(station, window.reach, window.end))
    end = own["time"].iloc[-1].timestamp() + 1 if len(own) else window.reach

    def rows(query: str, name: str, late_s: float = 0) -> pd.DataFrame:
        return session.frame(query, sql.between(name, window.reach + late_s, end + late_s))

    heard = [rows(sql.SOUND_WEATHER, name) for name in others]
    return own, Witnesses(rows(sql.FORETOLD, station, LATE_S), heard)


def _forecast_needs(state: State) -> dict[str, Need]:
    stations, pieces = state.history.pieces["thermal"], state.forecasts.pieces
    return {name: Need(digest(pieces_fingerprint(pieces(name)))) for name in stations}


def _build_forecasts(update: Update, stations: list[str]) -> Results:
    from spanwatch.thermal.ratings.past_forecasts import days_to_redo, rows_of

    redone, pieces = {}, {}
    for name, days in update.stretches(stations).items():
        redone[name], pieces[name] = days_to_redo(update.state.forecasts.pieces(name), days)

    def keep(station: str, forecast: pd.DataFrame | None) -> Result:
        if forecast is None:
            return Result(redone=redone[station])
        rows, days = rows_of(forecast, redone[station])
        return Result(Outcome({PAST_FORECASTS: rows.assign(station=station)}), redone=days)

    return (attempt(keep, each) for each in zip(stations, update.forecasts(pieces), strict=True))


@dg.multi_asset(
    **stored(
        PAST_FORECASTS,
        job=jobs.ANALYSE_STATIONS,
        deps=["weather_forecasts", "thermal_logs"],
        needs=_forecast_needs,
        by_stretch=[PAST_FORECASTS],
    )
)
def thermal_past_forecasts(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource
) -> Events:
    """Keeping forecasts to check readings against."""
    yield from warehouse.update(context, _build_forecasts)


def _newest_start(state: State, station: str) -> float:
    return last_cut(state.fact(READINGS, station, "last") - LOOK_BACK_S)


def read_before(state: State, station: str, start: float) -> str:
    """Stands for a station's readings before this time."""
    done = state.done[READINGS][station]
    return done.facts["settled"] if done.facts.get("cut", 0) >= start else done.fingerprint


def _memory_needs(state: State) -> dict[str, Need]:
    needs = {}
    for station, others in near(state).items():
        start = _newest_start(state, station)
        before = [(name, read_before(state, name, start)) for name in (station, *others)]
        inputs = digest(start, before, state.fingerprint(PAST_FORECASTS, station))
        needs[station] = Need(inputs, digest(state.settings.station_periods(station)))
    return needs


def _build_memory(update: Update, stations: list[str]) -> Results:
    from spanwatch.thermal.ratings.stretches import windows

    state, others = update.state, near(update.state)
    read = update.stretches(sorted({*stations}.union(*(others[s] for s in stations))), READINGS)
    foretold = update.stretches(stations, PAST_FORECASTS)
    with update.read() as session:
        before = {} if update.force else load_windows(session, stations)

    def sums(days: list[Stretch]) -> dict[float, str]:
        return {last_cut(day.start): day.facts["checksum"] for day in days if day.facts}

    def divide(station: str) -> Result:
        def load(window: "Window") -> tuple[pd.DataFrame, "Witnesses"]:
            with update.read() as session:
                return load_window(session, station, others[station], window)

        heard = {f"station {name}": sums(read[name]) for name in others[station]}
        heard["forecast"], start = sums(foretold[station]), _newest_start(state, station)
        known = {one.fingerprint: after for one, after in pairwise(before.get(station, ()))}
        periods = state.settings.station_periods(station)
        salted = partial(digest, update.rule.code_version)
        found = list(windows(sums(read[station]), heard, start, periods, load, salted, known))
        rows = [(station, number, json.dumps(asdict(w))) for number, w in enumerate(found, 1)]
        facts = since_facts(state, MEMORY, station, start)
        facts["past"] = digest([window.fingerprint for window in found], facts)
        return Result(Outcome({MEMORY: rows}), facts)

    return (attempt(divide, (station,)) for station in stations)


def since_facts(state: State, step: str, key: str, since: float) -> dict[str, Any]:
    """Where the newest stretch starts, and the `epoch` since which that has only moved forwards.

    A step back takes over rows of earlier stretches, so a new epoch has those redone.
    """
    before = state.fact(step, key, "since")
    onwards = before is not None and before <= since
    return {"since": since, "epoch": state.fact(step, key, "epoch") if onwards else time.time()}


@dg.multi_asset(**stored(MEMORY, job=jobs.ANALYSE_STATIONS, deps=WINDOW_ROWS, needs=_memory_needs))
def thermal_rating_memory(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource
) -> Events:
    """Dividing records into stretches."""
    yield from warehouse.update(context, _build_memory)
