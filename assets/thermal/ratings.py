"""Temperature estimates and ratings of each station's newest stretch, which operators wait for."""

import json
import math
import time
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import dagster as dg
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.thermal.issued import RECORD, record
from spanwatch.assets.thermal.readings import MODELS, READINGS, last_site, models_in_hand
from spanwatch.assets.thermal.witnesses import (
    MEMORY,
    PAST_FORECASTS,
    WINDOW_ROWS,
    load_window,
    load_windows,
    near,
    read_before,
)
from spanwatch.clocks.zones import utc
from spanwatch.errors import SpanwatchError
from spanwatch.fingerprints import digest, frame_digest
from spanwatch.resources.materializations import Events
from spanwatch.resources.models import ModelStore
from spanwatch.resources.pool import Pool
from spanwatch.resources.results import Result, attempt
from spanwatch.resources.session import Session
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import State
from spanwatch.resources.update import Results, Update, WarehouseResource
from spanwatch.settings.thermal import StationSettings
from spanwatch.stretches import Stretch
from spanwatch.tables.rating_inputs import TWINS

if TYPE_CHECKING:
    from spanwatch.thermal.ratings.stretches import Window

STATIONS, EARLIER, CIRCUITS = "thermal_ratings", "earlier_ratings", "thermal_circuit_ratings"
RATED_ROWS = ("thermal_estimates", STATIONS)
_AT_ONCE = 10  # stations whose rows are loaded while the warehouse is open once


def expired(state: State, station: str) -> bool:
    """Whether the station's newest rating has passed its `valid_until`."""
    return (state.fact(STATIONS, station, "valid_until") or math.inf) <= time.time()


def model_paths(state: State, station: str) -> dict[str, str]:
    paths = models_in_hand(state, station)
    return paths if all(map(state.project.has, paths.values())) else {}


def rating_settings(state: State, station: str) -> str:
    settings = state.settings
    return digest(settings.station_periods(station), settings.thermal.emergency_minutes)


def restrung(
    state: State, station: str, twin: Artifact | None, twins: dict[str, float]
) -> str | None:
    from spanwatch.thermal.twin.restringing import mismatch

    earlier = [
        (StationSettings.model_validate_json(site), utc(end))
        for site, end in sorted(twins.items(), key=lambda pair: pair[1])
    ]
    return mismatch(twin, earlier, state.settings.station_periods(station)) if twin else None


def rate_window(station: str, window: "Window", rows: Any, *arguments: Any) -> Result:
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
            models = model_paths(state, station), bool(state.fact(STATIONS, station, "damaged"))
            needs[station] = Need(
                digest(past, read, foretold, models), rating_settings(state, station)
            )
    return needs


def _build_newest(store: ModelStore, update: Update, stations: list[str]) -> Results:
    state, settings, others = update.state, update.settings, near(update.state)
    noted: dict[str, tuple[dict[str, Any], Artifact | None]] = {}

    def load(session: Session, station: str, window: "Window") -> tuple[Any, ...]:
        if (twins := state.fact(STATIONS, station, "twins")) is None:
            twins = dict(session.rows(TWINS, [station]))
        return station, window, load_window(session, station, others[station], window), twins

    def task(station: str, window: "Window", rows: Any, twins: dict[str, float]) -> tuple[Any, ...]:
        paths, models = model_paths(state, station), {}
        try:
            models = store.load(paths)
        except SpanwatchError:  # A damaged one is deleted, and still air does until it is back.
            if all((state.project.root / path).exists() for path in paths.values()):
                raise
        shortfall = restrung(state, station, twin := models.get("twin"), twins)
        facts = {"damaged": bool(paths and not models), "shortfall": shortfall, "twins": twins}
        noted[station] = facts | {"since": window.start, "twin": twin and paths["twin"]}, twin
        periods, last = settings.station_periods(station), state.fact(READINGS, station, "last")
        minutes = settings.thermal.emergency_minutes
        return station, window, rows, periods, last, models, shortfall, minutes

    def tasks() -> Iterator[Any]:
        for first in range(0, len(stations), _AT_ONCE):
            with update.read() as session:
                windows = load_windows(session, names := stations[first : first + _AT_ONCE])
                loaded = [attempt(load, (session, name, windows[name][-1])) for name in names]
            yield from (attempt(task, each) for each in loaded)

    for station, result in zip(stations, update.spread(rate_window, tasks()), strict=True):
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
        by_stretch=RATED_ROWS,
    )
)
def thermal_ratings(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, models: ModelStore, pool: Pool
) -> Events:
    """Rating lines."""
    yield from warehouse.update(context, partial(_build_newest, models), pool)
