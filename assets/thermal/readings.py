"""A station's readings beside IEEE 738."""

import time
from collections.abc import Sequence
from typing import Any

import dagster as dg

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.exports.merge import Part
from spanwatch.fingerprints import digest
from spanwatch.history.pieces import is_zone_known, pieces_fingerprint
from spanwatch.resources.materializations import Events
from spanwatch.resources.pool import Pool
from spanwatch.resources.results import Result
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import State
from spanwatch.resources.update import Results, Update, WarehouseResource
from spanwatch.settings.periods import Logged, Period, fingerprints
from spanwatch.settings.thermal import RATING_ONLY_KEYS, StationSettings
from spanwatch.stretches import Stretch

READINGS, MODELS, STUDIES = "thermal_readings", "thermal_models", "thermal_studies"
STATION_ROWS = ("thermal_readings", "thermal_baseline")


def zone_known(state: State, station: str) -> bool:
    return is_zone_known(state.history.pieces["thermal"].get(station, []))


def last_site(state: State, station: str) -> StationSettings:
    """The station's settings at its newest reading, which its models and ratings are for."""
    return state.settings.station(station, at=state.fact(READINGS, station, "last"))


def learning_settings(state: State, station: str) -> str:
    site = last_site(state, station).model_dump(exclude=set(RATING_ONLY_KEYS))
    return digest(site, state.fact(READINGS, station, "since"))


def models_in_hand(state: State, station: str) -> dict[str, str]:
    """The paths of the station's models, unless they are of other hardware or training failed."""
    trained_for = state.fact(MODELS, station, "trained_for")
    if station in state.failed[MODELS] or trained_for != learning_settings(state, station):
        return {}
    return state.fact(MODELS, station, "models")


def reading_settings(state: State, station: str) -> str:
    hardware = fingerprints(state.settings.station_periods(station), RATING_ONLY_KEYS)
    return digest(hardware, state.settings.log("station", station))


def _reading_needs(state: State) -> dict[str, Need]:
    return {
        station: Need(digest(pieces_fingerprint(pieces)), reading_settings(state, station))
        for station, pieces in state.history.pieces["thermal"].items()
    }


def _build_readings(update: Update, stations: list[str]) -> Results:
    state, days = update.state, update.stretches(stations)
    tasks = (
        (
            station,
            parts,
            state.settings.station_periods(station),
            state.settings.log("station", station),
            zone_known(state, station),
            time.time(),
            state.fact(READINGS, station, "clock"),
            state.settings.zone,
            days[station],
        )
        for station, parts in zip(stations, update.readings("thermal", stations), strict=True)
    )
    return update.spread(_prepare, tasks)


def _prepare(
    station: str,
    parts: Sequence[Part],
    periods: Sequence[Period[StationSettings]],
    log: list[Logged],
    known: bool,
    now: float,
    clock: dict[str, Any] | None,
    zone: str,
    days: list[Stretch],
) -> Result:
    from spanwatch.clocks.readings import screen
    from spanwatch.thermal.readings import cuts, record, record_start

    raw = screen(station, parts, now, clock, zone)
    cleaned = record.clean(station, raw.days, raw.between, periods, known, log, days)
    since = record_start(periods, last := raw.clock["last"])
    facts, notes = cuts.cut_facts(cleaned, since)
    facts |= {"last": last, "step_s": cleaned.step_s, "clock": raw.clock, "since": str(since)}
    cleaned.outcome.notes += notes
    return Result(
        cleaned.outcome,
        facts,
        problems=raw.problems,
        redone=cleaned.redone,
        changed=cleaned.changed,
    )


@dg.multi_asset(
    **stored(
        READINGS,
        then=["thermal_baseline"],
        job=jobs.ANALYSE_STATIONS,
        deps=["thermal_logs", "register_stations", "register_conductors", "register_log"],
        needs=_reading_needs,
        by_stretch=STATION_ROWS,
        wrong_site="fail",
    )
)
def thermal_readings(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, pool: Pool
) -> Events:
    """Joining thermal logs."""
    yield from warehouse.update(context, _build_readings, pool)
