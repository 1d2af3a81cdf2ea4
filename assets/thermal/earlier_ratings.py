"""Estimates and ratings of a station's earlier stretches, and what its ratings add up to."""

import json
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import dagster as dg
import pandas as pd

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.thermal.ratings import (
    EARLIER,
    RATED_ROWS,
    STATIONS,
    model_paths,
    rate_window,
    rating_settings,
    restrung,
)
from spanwatch.assets.thermal.readings import MODELS, READINGS, last_site
from spanwatch.assets.thermal.witnesses import MEMORY, WINDOW_ROWS, load_window, load_windows, near
from spanwatch.fingerprints import digest
from spanwatch.outcome import Outcome
from spanwatch.resources.materializations import Events
from spanwatch.resources.models import ModelStore
from spanwatch.resources.pool import Pool
from spanwatch.resources.results import Result
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.update import Update, WarehouseResource
from spanwatch.stretches import Stretch, to_redo

if TYPE_CHECKING:
    from spanwatch.thermal.ratings.stretches import Window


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
            digest(done.facts["past"], model_paths(state, name), _other_twins(state, name)),
            digest(rating_settings(state, name), _period_start(state, name)),
        )
        for name, done in state.done[MEMORY].items()
        if name in state.done[READINGS]
    }


def _rate_task(arguments: tuple[Any, ...]) -> Result:
    return rate_window(*arguments)


def _rate_earlier(store: ModelStore, update: Update, station: str) -> Result:
    from spanwatch.thermal.ratings.capacity import combined

    state, others = update.state, near(update.state)[station]
    models = store.load(paths := model_paths(state, station))
    shortfall = restrung(state, station, models.get("twin"), _other_twins(state, station))
    periods, latest = state.settings.station_periods(station), _period_start(state, station)
    shared = periods, latest, models, shortfall, state.settings.thermal.emergency_minutes
    with update.read() as session:
        windows = {window.start: window for window in load_windows(session, [station])[station]}
    since, _ = windows.popitem()
    made = paths, shortfall, latest, rating_settings(state, station), update.rule.code_version
    epoch, had = state.fact(MEMORY, station, "epoch"), update.stretches([station])[station]
    wanted = [Stretch(w.start, w.end, digest(w.fingerprint, made, epoch)) for w in windows.values()]
    redone = to_redo(had, wanted, until=since)
    due = [each for each in redone if each.fingerprint]

    def task(window: "Window") -> tuple[Any, ...]:
        with update.read() as session:
            return station, window, load_window(session, station, others, window), *shared

    results = list(update.map(_rate_task, (task(windows[each.start]) for each in due)))
    new = [replace(each, facts=result.facts) for each, result in zip(due, results, strict=True)]
    facts = {each.fingerprint: each.facts for each in (*had, *new)}
    totals = combined([facts[each.fingerprint]["totals"] for each in wanted])
    tables = {
        name: pd.concat(rows)
        for name in RATED_ROWS
        if (rows := [r.outcome.tables[name] for r in results if name in r.outcome.tables])
    }
    gone = [each for each in redone if not each.fingerprint]
    return Result(Outcome(tables), {"totals": totals}, redone=[*gone, *new])


@dg.multi_asset(
    **stored(
        EARLIER,
        job=jobs.RERATE_STATIONS,
        deps=[*WINDOW_ROWS, MEMORY, MODELS],
        needs=_earlier_needs,
        adds_to=RATED_ROWS,
        by_stretch=RATED_ROWS,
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
    )
)
def thermal_capacity(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Summing up ratings."""
    yield from warehouse.update_each(context, _sum_up)
