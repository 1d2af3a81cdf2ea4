"""A station's readings beside IEEE 738, and what it teaches the other stations."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import dagster as dg
import pandas as pd

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.exports.merge import Part
from spanwatch.resources.fingerprints import digest, frame_digest
from spanwatch.resources.materializations import Events
from spanwatch.resources.pool import Pool
from spanwatch.resources.results import Result
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import State, pieces_fingerprint
from spanwatch.resources.update import Results, Update, WarehouseResource
from spanwatch.settings.periods import Logged, Period, fingerprints
from spanwatch.settings.thermal import RATING_ONLY_KEYS, StationSettings

READINGS, LESSONS = "thermal_readings", "thermal_lessons"
MODELS, STUDIES = "thermal_models", "thermal_studies"
STATION_ROWS = ("thermal_readings", "thermal_baseline")  # what `load_station` reads
_SLACK_S = 3600  # by which logs that run side by side may start and end apart


def zone_known(state: State, station: str) -> bool:
    """Whether a log with a known zone runs throughout. The others are joined to it by time."""
    pieces = state.history.pieces["thermal"].get(station, [])
    known: list[list[float]] = []
    for first, last in sorted((p.first, p.last) for p in pieces if not p.version.zone_assumed):
        if known and first - _SLACK_S <= known[-1][1]:
            known[-1][1] = max(known[-1][1], last + _SLACK_S)
        else:
            known.append([first - _SLACK_S, last + _SLACK_S])
    return all(any(a <= p.first and p.last <= b for a, b in known) for p in pieces)


def learning_site(state: State, station: str) -> StationSettings:
    """The settings that a station's models are for: those of its last reading."""
    return state.settings.station(station, at=state.fact(READINGS, station, "last"))


def _learning_settings(state: State, station: str) -> str:
    return digest(learning_site(state, station).model_dump(exclude=set(RATING_ONLY_KEYS)))


def _reading_settings(state: State, station: str) -> str:
    hardware = fingerprints(state.settings.station_periods(station), RATING_ONLY_KEYS)
    return digest(hardware, state.settings.log("station", station))


def load_station(update: Update, station: str) -> pd.DataFrame:
    """A station's readings beside their baseline."""
    with update.read() as session:
        return session.frame(
            """FROM thermal_readings LEFT JOIN thermal_baseline USING (station, time)
               WHERE station = ? ORDER BY time""",
            [station],
        )


def _reading_needs(state: State) -> dict[str, Need]:
    return {
        station: Need(digest(pieces_fingerprint(pieces)), _reading_settings(state, station))
        for station, pieces in state.history.pieces["thermal"].items()
    }


def _build_readings(update: Update, stations: list[str]) -> Results:
    from spanwatch.resources.series import load_parts

    state = update.state
    loaded = load_parts(state.history, {s: state.history.pieces["thermal"][s] for s in stations})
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
        )
        for station, parts in zip(stations, loaded, strict=True)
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
) -> Result:
    from spanwatch.clocks.readings import screen
    from spanwatch.thermal.readings import joined, prepare, record_start, training_span
    from spanwatch.thermal.readings.alignment import seconds, usual_step
    from spanwatch.thermal.twin.transfer import needs_donors

    screened = screen(station, parts, now, clock, zone)
    raw = screened.frame
    outcome = prepare(station, raw, periods, known, log)
    last = raw["time"].iloc[-1].timestamp()
    span = training_span(joined(outcome), record_start(periods, last))
    facts = {
        "span": frame_digest(span),
        "needs_donors": bool(needs_donors(span)),
        "last": last,
        "step_s": usual_step(seconds(raw["time"].tail(100))),
        "clock": screened.clock,
    }
    return Result(outcome, facts, problems=screened.problems)


@dg.multi_asset(
    **stored(
        READINGS,
        then=["thermal_baseline"],
        job=jobs.ANALYSE_STATIONS,
        deps=["thermal_logs", "register_stations", "register_conductors", "register_log"],
        needs=_reading_needs,
        code=[
            "spanwatch.resources.series",
            "spanwatch.clocks.readings",
            "spanwatch.thermal.readings",
            "spanwatch.thermal.twin.transfer",
        ],
        wrong_site="fail",
    )
)
def thermal_readings(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, pool: Pool
) -> Events:
    """Joining thermal logs."""
    yield from warehouse.update(context, _build_readings, pool)


def load_span(update: Update, station: str) -> pd.DataFrame:
    from spanwatch.thermal.readings import record_start, training_span

    last = update.state.fact(READINGS, station, "last")
    since = record_start(update.settings.station_periods(station), last)
    return training_span(load_station(update, station), since)


def span_needs(state: State) -> dict[str, Need]:
    return {
        station: Need(done.facts["span"], _learning_settings(state, station))
        for station, done in state.done[READINGS].items()
    }


def _build_lessons(update: Update, stations: list[str]) -> Results:
    site = partial(learning_site, update.state)
    return update.spread(_lesson, ((s, load_span(update, s), site(s)) for s in stations))


def _lesson(station: str, span: pd.DataFrame, site: StationSettings) -> Result:
    from spanwatch.thermal.twin.transfer import shared_prior

    outcome = shared_prior(station, span, site)
    taught = outcome.tables.get("thermal_lessons")
    return Result(
        outcome, {"lesson": None if taught is None or taught.empty else frame_digest(taught)}
    )


@dg.multi_asset(
    **stored(
        LESSONS,
        job=jobs.TRAIN_STATIONS,
        deps=STATION_ROWS,
        needs=span_needs,
        code=["spanwatch.thermal.twin.transfer", "spanwatch.thermal.readings"],
        wrong_site="keep",
    )
)
def thermal_lessons(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, pool: Pool
) -> Events:
    """Learning across stations."""
    yield from warehouse.update(context, _build_lessons, pool)
