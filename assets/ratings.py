"""Temperature estimates and ratings: the newest stretch at once, and earlier ones afterwards."""

import json
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

import dagster as dg
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.issued import RECORD, record
from spanwatch.assets.thermal import MODELS, READINGS, models_in_hand
from spanwatch.assets.witnesses import (
    MEMORY,
    PAST_FORECASTS,
    WINDOW_ROWS,
    last_site,
    load_window,
    load_windows,
    near,
    read_before,
)
from spanwatch.errors import SpanwatchError
from spanwatch.outcome import Outcome
from spanwatch.resources.fingerprints import digest, frame_digest
from spanwatch.resources.materializations import Events
from spanwatch.resources.models import ModelStore
from spanwatch.resources.pool import Pool
from spanwatch.resources.results import Result, attempt
from spanwatch.resources.session import Session
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.update import Results, Update, WarehouseResource
from spanwatch.settings.thermal import StationSettings
from spanwatch.stretches import Stretch, to_redo
from spanwatch.tables.rating_inputs import TWINS

if TYPE_CHECKING:
    from spanwatch.thermal.ratings.stretches import Window

STATIONS, EARLIER, CIRCUITS = "thermal_ratings", "earlier_ratings", "thermal_circuit_ratings"
_TABLES = ("thermal_estimates", STATIONS)
_CODE = (
    *("spanwatch.thermal.ratings.stretches", "spanwatch.thermal.twin.restringing"),
    *("spanwatch.assets.witnesses", "spanwatch.assets.issued", "spanwatch.tables.rating_inputs"),
)
_AT_ONCE = 10  # stations whose rows are loaded while the warehouse is open once


def expired(state: State, station: str) -> bool:
    """Whether the station's newest rating has passed its `valid_until`."""
    return (state.fact(STATIONS, station, "valid_until") or math.inf) <= time.time()


def _paths(state: State, station: str) -> dict[str, str]:
    paths = models_in_hand(state, station)
    return paths if all(map(state.project.has, paths.values())) else {}


def _settings(state: State, station: str) -> str:
    settings = state.settings
    return digest(settings.station_periods(station), settings.thermal.emergency_minutes)


def _restrung(
    state: State, station: str, twin: Artifact | None, twins: dict[str, float]
) -> str | None:
    from spanwatch.thermal.twin.restringing import mismatch

    earlier = [
        (StationSettings.model_validate_json(site), datetime.fromtimestamp(end, UTC))
        for site, end in sorted(twins.items(), key=lambda pair: pair[1])
    ]
    return mismatch(twin, earlier, state.settings.station_periods(station)) if twin else None


def _rate(station: str, window: "Window", rows: Any, *arguments: Any) -> Result:
    from spanwatch.thermal.ratings.stretches import rate_stretch

    outcome, facts = rate_stretch(station, window, *rows, *arguments)
    return Result(outcome, facts)


def _newest_needs(state: State) -> dict[str, Need]:
    needs = {}
    for station, others in near(state).items():
        if past := state.fact(MEMORY, station, "past"):
            end = state.fact(READINGS, station, "last") + 1
            read = [(name, read_before(state, name, end)) for name in others]
            read.append((station, state.done[READINGS][station].fingerprint))
            foretold = state.fingerprint(PAST_FORECASTS, station)
            # Training may mend a damaged model under the name that it had.
            models = _paths(state, station), bool(state.fact(STATIONS, station, "damaged"))
            needs[station] = Need(digest(past, read, foretold, models), _settings(state, station))
    return needs


def _build_newest(store: ModelStore, update: Update, stations: list[str]) -> Results:
    state, others = update.state, near(update.state)
    noted: dict[str, tuple[dict[str, Any], Artifact | None]] = {}

    def load(session: Session, station: str, window: "Window") -> tuple[Any, ...]:
        if (twins := state.fact(STATIONS, station, "twins")) is None:
            twins = dict(session.rows(TWINS, [station]))
        return station, window, load_window(session, station, others[station], window), twins

    def task(station: str, window: "Window", rows: Any, twins: dict[str, float]) -> tuple[Any, ...]:
        paths, models = _paths(state, station), {}
        try:
            models = store.load(paths)
        except SpanwatchError:  # A damaged one is deleted, and still air does until it is back.
            if all((state.project.root / path).exists() for path in paths.values()):
                raise
        shortfall = _restrung(state, station, twin := models.get("twin"), twins)
        facts = {"damaged": bool(paths and not models), "shortfall": shortfall, "twins": twins}
        noted[station] = facts | {"since": window.start, "twin": twin and paths["twin"]}, twin
        periods, last = (
            state.settings.station_periods(station),
            state.fact(READINGS, station, "last"),
        )
        minutes = state.settings.thermal.emergency_minutes
        return station, window, rows, periods, last, models, shortfall, minutes

    def tasks() -> Iterator[Any]:
        for first in range(0, len(stations), _AT_ONCE):
            with update.read() as session:
                windows = load_windows(session, names := stations[first : first + _AT_ONCE])
                loaded = [attempt(load, (session, name, windows[name][-1])) for name in names]
            yield from (attempt(task, each) for each in loaded)

    for station, result in zip(stations, update.spread(_rate, tasks()), strict=True):
        if isinstance(result, Result):
            _issue(update, station, result, *noted.pop(station))
        yield result


def _issue(
    update: Update, station: str, result: Result, facts: dict[str, Any], twin: Artifact | None
) -> None:
    ratings = result.outcome.tables.get(STATIONS, pd.DataFrame())
    latest, facts["checksum"] = ratings.tail(1), frame_digest(ratings)
    if twin and len(latest):
        site, end = json.dumps(twin.meta["site"]), pd.Timestamp(twin.meta["trained_to"]).timestamp()
        facts["twins"] = facts["twins"] | {site: max(end, facts["twins"].get(site, end))}
    result.facts |= facts
    record(update, station, result, "latest", latest, stamp(update.state, station, facts, twin))
    last = {"last": result.facts["last"]}
    result.redone = [Stretch(facts["since"], math.inf, facts["checksum"], last)]


def stamp(
    state: State, station: str, facts: dict[str, Any], twin: Artifact | None
) -> dict[str, str | None]:
    """The columns of the record that say what a station's rating was made with."""
    return {
        "settings": last_site(state, station).model_dump_json(),
        "model": twin and json.dumps(twin.meta),
        "model_version": facts["twin"],
    }


@dg.multi_asset(
    **stored(
        "thermal_estimates",
        then=[STATIONS, RECORD],
        name=STATIONS,
        job=jobs.ANALYSE_STATIONS,
        deps=[*WINDOW_ROWS, MEMORY, MODELS],
        needs=_newest_needs,
        code=_CODE,
        by_stretch=_TABLES,
    )
)
def thermal_ratings(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, models: ModelStore, pool: Pool
) -> Events:
    """Rating lines."""
    yield from warehouse.update(context, partial(_build_newest, models), pool)


def _other_twins(state: State, station: str) -> dict[str, float]:
    """Those of the station's past twins that were fitted for another conductor."""
    now = last_site(state, station).model_dump(mode="json", include={"conductor", "bundle"})
    twins = state.fact(STATIONS, station, "twins") or {}
    return {site: end for site, end in twins.items() if (then := json.loads(site)) | now != then}


def _period_start(state: State, station: str) -> float:
    last = state.fact(READINGS, station, "last")
    return max(start for start, _ in state.settings.station_periods(station) if start <= last)


def _earlier_needs(state: State) -> dict[str, Need]:
    return {
        name: Need(
            digest(done.facts["past"], _paths(state, name), _other_twins(state, name)),
            digest(_settings(state, name), _period_start(state, name)),
        )
        for name, done in state.done[MEMORY].items()
        if name in state.done[READINGS]
    }


def _rate_earlier(store: ModelStore, update: Update, station: str) -> Result:
    from spanwatch.thermal.ratings.capacity import combined

    state, others = update.state, near(update.state)[station]
    models = store.load(paths := _paths(state, station))
    shortfall = _restrung(state, station, models.get("twin"), _other_twins(state, station))
    periods, latest = state.settings.station_periods(station), _period_start(state, station)
    shared = periods, latest, models, shortfall, state.settings.thermal.emergency_minutes
    with update.read() as session:
        windows = {window.start: window for window in load_windows(session, [station])[station]}
    since, _ = windows.popitem()
    made = paths, shortfall, latest, _settings(state, station), update.rule.code_version
    epoch, had = state.fact(MEMORY, station, "epoch"), update.stretches([station])[station]
    wanted = [Stretch(w.start, w.end, digest(w.fingerprint, made, epoch)) for w in windows.values()]
    redone = to_redo(had, wanted, until=since)
    due = [each for each in redone if each.fingerprint]

    def task(window: "Window") -> tuple[Any, ...]:
        with update.read() as session:
            return station, window, load_window(session, station, others, window), *shared

    results = list(update.map(_starred, (task(windows[each.start]) for each in due)))
    new = [replace(each, facts=result.facts) for each, result in zip(due, results, strict=True)]
    facts = {each.fingerprint: each.facts for each in (*had, *new)}
    totals = combined([facts[each.fingerprint]["totals"] for each in wanted])
    tables = {
        name: pd.concat(rows)
        for name in _TABLES
        if (rows := [r.outcome.tables[name] for r in results if name in r.outcome.tables])
    }
    gone = [each for each in redone if not each.fingerprint]
    return Result(Outcome(tables), {"totals": totals}, redone=[*gone, *new])


def _starred(arguments: tuple[Any, ...]) -> Result:
    return _rate(*arguments)


@dg.multi_asset(
    **stored(
        EARLIER,
        job=jobs.RERATE_STATIONS,
        deps=[*WINDOW_ROWS, MEMORY, MODELS],
        needs=_earlier_needs,
        code=_CODE,
        adds_to=_TABLES,
        by_stretch=_TABLES,
    )
)
def earlier_ratings(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, models: ModelStore, pool: Pool
) -> Events:
    """Rating earlier readings."""
    yield from warehouse.update_each(context, partial(_rate_earlier, models), pool)


def _capacity_needs(state: State) -> dict[str, Need]:
    return {WHOLE: Need(state.fingerprints(STATIONS, EARLIER))} if state.done[STATIONS] else {}


def _sum_up(update: Update, _: str) -> Result:
    from spanwatch.thermal.ratings.capacity import combined, tables

    state = update.state
    totals = {
        name: combined([state.fact(EARLIER, name, "totals"), newest])
        for name in state.done[STATIONS]
        if (newest := state.fact(STATIONS, name, "totals"))
    }
    return Result(Outcome(tables(totals)))


@dg.multi_asset(
    **stored(
        "thermal_capacity",
        "thermal_capability",
        job=jobs.UPDATE_THERMAL,
        priority=-2,  # nobody waits for it
        deps=[STATIONS, EARLIER],
        needs=_capacity_needs,
        code=["spanwatch.thermal.ratings.capacity"],
    )
)
def thermal_capacity(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Summing up ratings."""
    yield from warehouse.update_each(context, _sum_up)
