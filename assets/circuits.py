"""Each circuit's ratings: the lowest of its stations', from readings and from forecasts."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from spanwatch.assets.declare import asset
from spanwatch.assets.rating_support import (
    AT_ONCE,
    CLOSED,
    FORECASTS,
    LATEST,
    alike,
    fleet,
    is_late,
    rating_settings,
    recorded,
    status_of,
    this_hour,
    together,
)
from spanwatch.batches import batches
from spanwatch.checkpoints import Checkpoint
from spanwatch.clocks.zones import DAY_S, utc
from spanwatch.fingerprints import digest
from spanwatch.outcome import Outcome
from spanwatch.resources.run import Run
from spanwatch.resources.state import State
from spanwatch.resources.steps import Dep, after
from spanwatch.resources.store import Batch
from spanwatch.tables import circuits as sql
from spanwatch.tables.ratings import CIRCUIT_RATINGS, RECORD, RatingStatus

if TYPE_CHECKING:
    import pandas as pd

CIRCUITS = CIRCUIT_RATINGS.name
_AHEAD = math.inf  # the start of the checkpoint that changes only with the forecast hours


def _logged(state: State, circuit: str) -> dict[str, RatingStatus]:
    """The circuit's stations that have logs. One that was never rated counts as withheld."""
    names = (name for name in fleet(state).circuits[circuit] if name in state.sites["thermal"])
    return {name: status_of(state, name) for name in names}


def _expiries(state: State, circuit: str) -> list[float]:
    """When each feed's rating expired, and this hour if a forecast stands in for one."""
    logged = _logged(state, circuit)
    expiries = [end for each in logged.values() if (end := each.valid_until) and end <= state.now]
    return expiries + [this_hour(state)] if any(is_late(state, n) for n in logged) else expiries


def _of_stations(step: str) -> Dep:
    return Dep(
        step, lambda s, circuit: [s.fingerprint(step, n) for n in fleet(s).circuits[circuit]]
    )


def _settings(state: State, circuit: str) -> object:
    sites = fleet(state).circuits[circuit].items()
    return [(name, site.can_be_rated, rating_settings(state, name)) for name, site in sites]


@asset(
    group="ratings",
    deps=[
        *map(_of_stations, (LATEST, CLOSED, FORECASTS)),
        Dep(LATEST, lambda state, name: (list(_logged(state, name)), _expiries(state, name))),
        after("register"),
    ],
    tables=[CIRCUITS, RECORD],
    per="circuit",
    many=True,
    keys=lambda state: fleet(state).circuits,
    settings=_settings,
    priority=-1,  # after the warnings
)
def thermal_circuit_ratings(run: Run, names: list[str]) -> Iterator[Batch]:
    """Rating circuits."""
    from spanwatch.thermal.members import circuit_notes

    state = run.state
    for batch in batches(AT_ONCE, names):
        notes, unlogged, logged = {}, [], {}
        for name in batch:
            statuses = _logged(state, name)
            withheld = [station for station, each in statuses.items() if not each.valid_until]
            can, notes[name] = circuit_notes(name, fleet(state).circuits[name], withheld)
            if can and statuses:
                logged[name] = Outcome(notes=notes.pop(name), replaced={CIRCUITS: []})
            elif can:
                unlogged.append(name)
        if logged:
            _update_logged(run, logged)
            yield recorded(run, dict(logged))
        yield together({CIRCUITS: _hours(run, unlogged)} if unlogged else {}, notes)


def _update_logged(run: Run, outcomes: dict[str, Outcome]) -> None:
    """Rate circuits that have logs, from the earliest time at which an input changed."""
    import numpy as np
    import pandas as pd

    stored, since, renewed = run.checkpoints(list(outcomes)), {}, set()
    for circuit, checkpoints in _checkpoints(run, list(outcomes)).items():
        outcomes[circuit].checkpoints = checkpoints
        if changed := {each.start for each in set(stored[circuit]) ^ set(checkpoints)}:
            since[circuit] = min(changed)
        if _AHEAD in changed:
            renewed.add(circuit)

    # A query costs more than some hours of rows, so those that changed on one day go together.
    groups = alike(since, lambda name: (np.floor(since[name] / DAY_S), name in renewed))
    for (_, is_renewed), circuits in groups.items():
        start = min(since[name] for name in circuits)
        for batch in batches(AT_ONCE, circuits, partial(_days_read, run.state, start)):
            read = _readings(run, batch, start)
            end = math.inf if is_renewed else _end_of_readings(run, batch, start, read)
            hours = _hours(run, batch, start, end)
            for circuit in batch:
                outcomes[circuit].replaced[CIRCUITS].append((start, end))
            outcomes[batch[0]].tables[CIRCUITS] = pd.concat([read, hours])
            if is_renewed:
                _record(run.state, outcomes, "forecast", hours)
            _record(run.state, outcomes, "latest", read.drop_duplicates("circuit", keep="last"))


def _record(state: State, outcomes: dict[str, Outcome], kind: str, rows: "pd.DataFrame") -> None:
    from spanwatch.thermal.ratings.record import issue

    issued = issue(kind, rows)
    for circuit, ours in rows.groupby("circuit").indices.items():
        sites = {name: site.model_dump() for name, site in fleet(state).circuits[circuit].items()}
        made_with = {"settings": json.dumps(sites)}
        outcomes[circuit].tables.setdefault(RECORD, []).extend(issued[n] | made_with for n in ours)


def _days_read(state: State, since: float, circuit: str) -> int:
    """How many days of readings its stations have from a time on, and at least one."""
    sites = (state.sites["thermal"][name] for name in _logged(state, circuit))
    return 1 + int(sum(max(site.last - max(site.first, since), 0) for site in sites) / DAY_S)


def _checkpoints(run: Run, circuits: list[str]) -> dict[str, list[Checkpoint]]:
    """Each circuit's: one for each time from which some input holds, with a hash of those."""
    state, found = run.state, {}
    stations = [name for circuit in circuits for name in fleet(state).circuits[circuit]]
    logged = [name for circuit in circuits for name in _logged(state, circuit)]
    closed, open_hours = run.checkpoints(logged, CLOSED), dict[str, list[tuple[float, int]]]()
    with run.read() as session:
        first_hours = dict(session.rows(sql.FIRST_HOURS, [stations]))
        for since, names in alike(logged, lambda name: status_of(state, name).since).items():
            open_hours.update(session.rows(sql.HASHED_HOURS, [names, utc(since)]))

    for circuit in circuits:
        settings, statuses = _settings(state, circuit), _logged(state, circuit)
        spans = fleet(state).circuits[circuit]
        first_hour = min(first_hours.get(name, _AHEAD) for name in spans)
        forecasts = [state.fingerprint(FORECASTS, name) for name in spans]
        inputs: dict[float, list[object]] = defaultdict(list)
        inputs[-math.inf] += [settings, list(statuses)]
        for start in (first_hour, _AHEAD):
            inputs[start] += [settings, forecasts, [each.fallback_a for each in statuses.values()]]
        for name, status in statuses.items():
            inputs[status.since].append(name)
            for start, hashed in open_hours.get(name, ()):
                inputs[start].append(hashed)
            done = state.done[CLOSED].get(name)  # Its first may be newer than this run's state.
            for part in closed[name]:
                inputs[part.start].append((part.fingerprint, done and done.code))
        for end in _expiries(state, circuit):
            inputs[end].append("expired")
        found[circuit] = [Checkpoint(at, math.inf, digest(ours), "") for at, ours in inputs.items()]
    return found


def _end_of_readings(run: Run, circuits: list[str], since: float, read: "pd.DataFrame") -> float:
    """A time after all rows from readings, new or stored. Later forecast hours can stay."""
    with run.read() as session:
        ((stored,),) = session.rows(sql.LAST_READ, [circuits, utc(since)])
    return max(stored or since, read["time"].max().timestamp() if len(read) else since) + 1


def _hours(
    run: Run, circuits: list[str], since: float = -math.inf, until: float = math.inf
) -> "pd.DataFrame":
    from spanwatch.thermal.members import members

    ours = {name: fleet(run.state).circuits[name] for name in circuits}
    stations = [station for sites in ours.values() for station in sites]
    query = sql.stored(sql.from_forecasts(run.settings.thermal.rated_minutes))
    with run.read() as session:
        rows = members(ours, run.settings, dict(session.rows(sql.FALLBACKS, [stations])))
        session.connection.register("members", rows.astype({"circuit": "category"}))  # sorts faster
        return session.frame(query, {"since": utc(since), "until": utc(until)})


def _readings(run: Run, circuits: list[str], since: float) -> "pd.DataFrame":
    import pandas as pd

    from spanwatch.thermal.members import members

    logged = [name for circuit in circuits for name in _logged(run.state, circuit)]
    ours = members({name: fleet(run.state).circuits[name] for name in circuits}, run.settings, {})
    routes = ours[ours["station"].isin(run.settings.registered.routes.keys() & logged)]
    # In a tie, a route is named after the station that bears its name.
    routes = routes.assign(
        station=routes["station"] + sql.ALONG_ROUTE, position=routes["position"] + 0.5
    )
    with run.read() as session:
        # The rating in force at `since` is seldom older than a day, so the rest is seldom searched.
        earlier = session.frame(sql.LAST_RATINGS, [logged, utc(since - DAY_S), utc(since)])
        if others := sorted(set(logged).difference(earlier["station"])):
            older = session.frame(sql.LAST_RATINGS, [others, utc(-math.inf), utc(since)])
            earlier = pd.concat([earlier, older])
        session.connection.register("earlier", earlier)
        session.connection.register("members", pd.concat([ours, routes]))
        query = sql.stored(sql.from_readings(run.settings.thermal.rated_minutes))
        return session.frame(query, {"since": utc(since), "now": run.state.now})
