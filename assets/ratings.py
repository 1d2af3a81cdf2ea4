"""Each station's ratings from its readings, what they gain, and what is wrong at it now."""

import math
import operator
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from spanwatch.artifacts import Artifact
from spanwatch.assets.declare import asset
from spanwatch.assets.rating_support import (
    CLOSED,
    FORECASTS,
    LATEST,
    LOGGED_AT_ONCE,
    alike,
    by_station,
    fleet,
    is_late,
    past_forecasts,
    rating_settings,
    recorded,
    status_of,
    this_hour,
)
from spanwatch.assets.thermal import last_site
from spanwatch.assets.thermal_models import models_in_hand
from spanwatch.batches import batches
from spanwatch.checkpoints import Checkpoint, joined, last_midnight
from spanwatch.clocks.fleet import LIVE_FOR_S
from spanwatch.clocks.zones import HOUR_S, utc
from spanwatch.errors import SpanwatchError
from spanwatch.fingerprints import digest
from spanwatch.outcome import Outcome
from spanwatch.resources.models import by_name, load_models
from spanwatch.resources.run import Run, attempt
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.steps import Dep, after
from spanwatch.resources.store import Batch, Failure
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables import rating_inputs as sql
from spanwatch.tables.ratings import RATED, RECORD, RatingStatus
from spanwatch.thermal.neighbours import neighbours

if TYPE_CHECKING:
    from spanwatch.thermal.ratings.updates import Loaded

_OPEN_S = 5 * HOUR_S  # The open part has every rating that was valid in the last hour.
_LATE_S = 6 * HOUR_S  # A reading is checked against a forecast's rows up to this much later.
_OVERDUE_STEPS = 3


def hour_shown(state: State) -> object:
    """The hour whose ratings a page shows for stations with no logs or late ones, if any."""

    def last_hour() -> float:
        with state.project.warehouse.read() as session:
            return session.rows(sql.LAST_UNLOGGED_HOUR)[0][0] or 0

    last = state.project.remember("last hour", state.fingerprint_of_all(FORECASTS), last_hour)
    hours = (state.now - last) // HOUR_S
    late = sorted(name for name in state.ratings if is_late(state, name))
    return hours if hours <= 0 else None, late and (late, this_hour(state))


def _neighbours(state: State, station: str) -> list[str]:
    def find() -> dict[str, list[str]]:
        return neighbours({name: last_site(state, name) for name in state.stations})

    return state.remember("neighbours", find)[station]


def _open_since(state: State, station: str) -> float:
    return last_midnight(state.stations[station].last - _OPEN_S)


def _forecast_days(state: State, since: dict[str, float]) -> dict[str, dict[float, str]]:
    with state.project.warehouse.read() as session:
        return state.forecasts.day_hashes(session, since, _LATE_S)


def _read_before(state: State, station: str, end: float) -> str:
    """Stands for all that a station's ratings before this time are checked against, and from.

    The time lies in its open part.
    """

    def open_days() -> dict[str, dict[float, str]]:
        return _forecast_days(state, {name: _open_since(state, name) for name in state.stations})

    read = {}
    for name in (station, *_neighbours(state, station)):
        status = state.stations[name]
        whole = state.fingerprint("thermal_readings", name)
        read[name] = status.settled if status.cutoff >= end else whole
    days = [day for day in state.remember("open days", open_days)[station].items() if day[0] < end]
    return digest(end, list(read.items()), days, days and state.forecasts.source(station).warmer_c)


def _load(run: Run, names: list[str], since: float, until: float) -> dict[str, "Loaded"]:
    from spanwatch.thermal.ratings.reference import ReferenceWeather

    state, own = run.state, by_station(run, sql.READINGS, names, since, until)
    ends = {n: f.time[-1] + 1 if len(f) else since for n, f in own.items()}
    others = sorted({other for name in names for other in _neighbours(state, name)} - {*names})
    sound = by_station(run, sql.SOUND_WEATHER, others, since, max(ends.values())) if others else {}
    past = past_forecasts(run, {n: end + _LATE_S for n, end in ends.items()}, since + _LATE_S)
    loaded = {}
    for name, rows in own.items():
        near = [(own if other in own else sound)[other] for other in _neighbours(state, name)]
        warmer_c = state.forecasts.source(name).warmer_c
        loaded[name] = rows, ReferenceWeather(past.get(name), near, warmer_c=warmer_c)
    return loaded


def _closed_parts(run: Run, station: str, stored: list[Checkpoint]) -> list[Checkpoint]:
    from spanwatch.thermal.ratings.updates import closed_parts
    from spanwatch.thermal.readings.record import day_hashes

    state, others = run.state, _neighbours(run.state, station)
    read = run.checkpoints([station, *others], "thermal_readings")
    references = {f"station {name}": day_hashes(read[name]) for name in others}
    days = _forecast_days(state, {station: -math.inf})[station]
    warmer_c = state.forecasts.source(station).warmer_c
    references["forecast"] = {day: f"{hashed} {warmer_c}" for day, hashed in days.items()}
    periods, until = fleet(state).periods(station), _open_since(state, station)

    def load(since: float, end: float) -> "Loaded":
        return _load(run, [station], since, end)[station]

    return closed_parts(day_hashes(read[station]), references, until, periods, load, stored)


def _distrust(run: Run, station: str, twin: Artifact | None) -> str | None:
    """Why not to rate with this twin, going by those that the station was rated with before."""
    from spanwatch.thermal.twin.restringing import mismatch

    if twin is None:
        return None
    with run.read() as session:
        twins = session.rows(sql.TWINS, [station])
    earlier = [(StationSettings.model_validate_json(site), utc(end)) for site, end in twins]
    return mismatch(twin, earlier, run.settings.station_periods(station))


def _latest_inputs(state: State, station: str) -> object:
    # Training may mend a damaged model under the name that it had.
    return models_in_hand(state, station), status_of(state, station).damaged


@asset(
    group="ratings",
    deps=[
        Dep("station_status", lambda state, name: state.fingerprint("thermal_readings", name)),
        Dep("weather_forecasts", lambda s, name: _read_before(s, name, s.stations[name].last + 1)),
        Dep("thermal_models", _latest_inputs),
    ],
    tables=[*RATED, "rating_status", RECORD],
    per="station",
    many=True,
    keys=lambda state: state.stations,
    settings=rating_settings,
    on_cluster=True,
)
def thermal_latest_ratings(run: Run, names: list[str]) -> Iterator[Batch]:
    """Rating lines.

    It rates the open part of each record, with whatever models there are, and waits for nothing.
    """
    from spanwatch.thermal.ratings.updates import rate_open_part

    tasks = (task for batch in batches(LOGGED_AT_ONCE, names) for task in _tasks(run, batch))
    results = run.spread(rate_open_part, names, tasks)
    for batch in batches(LOGGED_AT_ONCE, names):
        rated = islice(results, len(batch))
        yield recorded(run, {name: result for one in rated for name, result in one.items()})


def _tasks(run: Run, names: list[str]) -> Iterator[tuple[Any, ...] | Failure]:
    """Each station's arguments for `rate_open_part`."""
    from spanwatch.thermal.ratings.updates import LookBack

    state, stored, closed = run.state, run.checkpoints(names), run.checkpoints(names, CLOSED)

    def begin(station: str) -> tuple[Any, ...]:
        (status, models), parts = _status(run, station, closed[station]), stored[station][:-1]
        if not parts or status.past != state.ratings[station].past:
            parts = _closed_parts(run, station, parts)
        lead_in[station] = parts[-1].load(LookBack).lead_in
        # A run of the closed days may write over stored hours, even one with the same inputs.
        holds_for = digest(status.since, state.done[CLOSED].get(station))
        hours = (each.state for each in stored[station] if each.fingerprint == holds_for)
        opened = Checkpoint(status.since, math.inf, holds_for, next(hours, "[]"))
        return status, parts, opened, models

    lead_in: dict[str, float] = {}
    begun, loaded = {name: attempt(begin, (name,)) for name in names}, {}
    for since, ours in alike(lead_in, lead_in.__getitem__).items():
        loaded.update(_load(run, ours, since, math.inf))
    for name, known in begun.items():
        shared = fleet(state).periods(name), run.settings.thermal
        yield known if isinstance(known, Failure) else (*known, loaded.pop(name), *shared)


def _status(
    run: Run, station: str, closed: list[Checkpoint]
) -> tuple[RatingStatus, dict[str, Artifact]]:
    """What is known of a station's status before it is rated, and its models."""
    state, since = run.state, _open_since(run.state, station)
    paths, models = models_in_hand(state, station), {}
    try:
        models = load_models(run.project, paths)
    except SpanwatchError:  # A damaged one is deleted, and still air does until it is back.
        if all((run.project.root / path).exists() for path in paths):
            raise
    twin = by_name(paths)["twin"] if "twin" in models else None
    before = status_of(state, station)
    rewound = since != before.since and since < max([before.since, *(c.end for c in closed)])
    past = digest(_read_before(state, station, since), rating_settings(state, station))
    # The record is long, and says nothing new of a twin while the settings and the code stay.
    done, settings = state.done[LATEST].get(station), digest(rating_settings(state, station))
    same = done and (before.twin, done.settings, done.code) == (twin, settings, run.step.code)
    distrust = before.distrust if same else _distrust(run, station, models.get("twin"))
    damaged = bool(paths and not models)
    rewinds = before.rewinds + rewound
    return RatingStatus(station, since, rewinds, past, twin, damaged, distrust), models


def _closed_inputs(state: State, station: str) -> object:
    rewinds = status_of(state, station).rewinds
    return models_in_hand(state, station), state.stations[station].hardware_since, rewinds


@asset(
    group="ratings",
    deps=[
        Dep("thermal_readings", lambda s, name: _read_before(s, name, _open_since(s, name))),
        Dep("thermal_models", _closed_inputs),
        after("weather_forecasts"),
        after(LATEST),
    ],
    tables=RATED,
    per="station",
    partitioned=True,
    keys=lambda state: state.stations,
    settings=rating_settings,
    background=True,
    on_cluster=True,
)
def thermal_ratings(run: Run, station: str) -> Outcome:
    """Rating earlier readings.

    It rates the closed days of each record again when their readings, models or settings change.
    """
    import pandas as pd

    from spanwatch.thermal.ratings.updates import LookBack, estimate_and_rate

    state, settings = run.state, run.settings
    models = load_models(run.project, models_in_hand(state, station))
    distrust = _distrust(run, station, models.get("twin"))
    # The live asset has usually walked the same record, which saves loading it again.
    latest, walked = state.done[LATEST].get(station), []
    if latest and latest.code == run.step.code:
        walked = run.checkpoints([station], LATEST)[station][:-1]
    parts = _closed_parts(run, station, walked)
    made_with = _closed_inputs(state, station), distrust, rating_settings(state, station)
    wanted = [part._replace(fingerprint=digest(part.fingerprint, made_with)) for part in parts]
    stored = run.checkpoints([station])[station]
    starts = [LookBack(), *(part.load(LookBack) for part in parts[:-1])]
    due = [(at, part.end) for at, part in zip(starts, wanted, strict=True) if part not in stored]

    status = RatingStatus(station, distrust=distrust)
    put_up = state.stations[station].hardware_since
    shared = fleet(state).periods(station), models, put_up, settings.thermal
    loaded = (at.lead(*_load(run, [station], at.lead_in, end)[station]) for at, end in due)
    tasks = (partial(estimate_and_rate, status, rows, other, *shared) for rows, other in loaded)
    rated = [outcome.tables for outcome in run.map(operator.call, tasks)]
    tables = {
        name: pd.concat(frames)
        for name in RATED
        if (frames := [pd.DataFrame(each[name]) for each in rated if name in each])
    }
    replaced = dict.fromkeys(RATED, joined((start.start, end) for start, end in due))
    return Outcome(tables, replaced=replaced, checkpoints=wanted)


@asset(
    group="ratings",
    deps=[LATEST, CLOSED],
    tables=["thermal_capacity", "thermal_capability"],
    priority=-2,  # nobody waits for it
)
def thermal_capacity(run: Run, _: str) -> Outcome:
    """Summing up ratings."""
    from spanwatch.thermal.ratings import capacity

    with run.read() as session:
        totals = session.dicts(sql.TOTALS)
    return Outcome(capacity.tables(totals))


def _overdue(state: State, _: str = WHOLE) -> dict[str, dict[str, float]]:
    """For each station, which of its feed and its forecast have run out, and when."""
    overdue = {}
    for name, status in state.stations.items():
        valid_s = 60 * last_site(state, name).valid_minutes
        ends = {
            "feed": status.last + max(valid_s, _OVERDUE_STEPS * status.step_s),
            "forecast": state.forecasts.last(name) or math.inf,
        }
        overdue[name] = {kind: end for kind, end in ends.items() if end < state.now}
    return overdue


@asset(
    group="warnings",
    deps=[LATEST, Dep("weather_forecasts", _overdue)],
    tables=["thermal_conditions"],
    keys=lambda state: [WHOLE] if state.stations else [],
)
def thermal_conditions(run: Run, _: str) -> Outcome:
    """Checking stations."""
    from spanwatch.thermal.ratings.conditions import conditions, run_out

    state, found, recent = run.state, [], {}
    rated = (name for name in state.stations if name in state.ratings)
    for hour, names in alike(rated, lambda n: (state.stations[n].last - _OPEN_S) // HOUR_S).items():
        recent.update(by_station(run, sql.RECENT, names, HOUR_S * hour))
    with run.read() as session:
        # An archive has no feed that could stop.
        newest = max(status.last for status in state.stations.values())
        live = state.now - newest < LIVE_FOR_S or session.rows(sql.WAS_LIVE, [LIVE_FOR_S])
    overdue = _overdue(state)
    for station, rows in sorted(recent.items()):
        if not len(rows):  # Its readings were taken back during this run.
            continue
        ours = conditions(rows, last_site(state, station))
        if live:
            fallback_a = None if is_late(state, station) else state.ratings[station].fallback_a
            circuit = state.settings.station(station).circuit
            ours += [run_out(*each, fallback_a, circuit) for each in overdue[station].items()]
        found += [{"station": station, **condition._asdict()} for condition in ours]
    return Outcome({"thermal_conditions": found})
