"""Circuits' ratings: one result for each circuit with logs, and the others in parts."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import dagster as dg
import pandas as pd

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.thermal.forecast_ratings import FORECASTS
from spanwatch.assets.thermal.issued import RECORD, record
from spanwatch.assets.thermal.network import NETWORK, Part, parts, settings_fingerprint
from spanwatch.assets.thermal.ratings import CIRCUITS, EARLIER, STATIONS, expired
from spanwatch.assets.thermal.witnesses import since_facts
from spanwatch.fingerprints import digest
from spanwatch.outcome import Outcome
from spanwatch.resources.materializations import Events
from spanwatch.resources.results import Result, attempt
from spanwatch.resources.session import Session
from spanwatch.resources.staleness import Need, plan
from spanwatch.resources.state import State
from spanwatch.resources.update import Results, Update, WarehouseResource
from spanwatch.settings.thermal import StationSettings
from spanwatch.stretches import Stretch, joined, to_redo
from spanwatch.tables import circuit_hours
from spanwatch.tables import rating_inputs as sql
from spanwatch.wording import some_of

Circuits = dict[str, dict[str, StationSettings]]
Rated = dict[str, list[Stretch]]  # the stretches of each station with logs, oldest first
EARLIER_CIRCUITS = "earlier_circuit_ratings"


def _circuits(state: State) -> Circuits:
    """Each circuit's stations, those with no logs included, since they limit it too."""

    def grouped() -> Circuits:
        circuits: Circuits = defaultdict(dict)
        for station, site in sorted(state.settings.stations.items()):
            if site.circuit:
                circuits[site.circuit][station] = site
        return dict(circuits)

    return state.project.remember("circuits", None, grouped)


def _logged(state: State) -> set[str]:
    return {circuit for n in state.done[STATIONS] if (circuit := state.settings.station(n).circuit)}


def _unlogged(state: State) -> dict[str, Part]:
    return parts(state, CIRCUITS, _circuits(state).keys() - _logged(state))


def _expiries(state: State, stations: Iterable[str]) -> list[float]:
    return [state.fact(STATIONS, name, "valid_until") for name in stations if expired(state, name)]


def _needs(state: State) -> dict[str, Need]:
    circuits, network, needs = _circuits(state), state.fingerprints(NETWORK), {}
    for key, part in _unlogged(state).items():
        stations = [station for circuit in part.names for station in circuits[circuit]]
        failing = sorted(state.history.pieces["thermal"].keys() & stations)
        inputs = digest(network, failing, part)
        needs[key] = Need(inputs, settings_fingerprint(state, stations))
    for circuit in sorted(_logged(state)):
        sites, steps = circuits[circuit], (STATIONS, EARLIER, FORECASTS)
        made = [state.fingerprint(step, name) or network for name in sites for step in steps]
        inputs = digest(made, _expiries(state, sites), _withheld(state, sites))
        needs[circuit] = Need(inputs, digest(sites, settings_fingerprint(state, sites)))
    return needs


def _withheld(state: State, stations: Iterable[str]) -> list[str]:
    logged = state.history.pieces["thermal"]
    return [n for n in stations if n in logged and not state.fact(STATIONS, n, "valid_until")]


def _hours(session: Session, state: State, circuits: Circuits) -> str:
    """A query for these circuits' forecast ratings, which holds on this session."""
    from spanwatch.thermal.members import members

    stations = [station for sites in circuits.values() for station in sites]
    fallbacks = dict(session.rows(circuit_hours.FORECAST_FALLBACKS, [stations]))
    for name in stations:
        if (newest := state.fact(STATIONS, name, "fallback_a")) is not None:
            fallbacks[name] = min(newest, fallbacks.get(name, newest))
    session.connection.register("members", members(circuits, state.settings, fallbacks))
    minutes = state.settings.thermal.rated_minutes
    return f"{circuit_hours.lowest(circuit_hours.FORECAST_HOURS, minutes)} ORDER BY circuit, time"


def _rate_part(update: Update, part: Part) -> Result:
    from spanwatch.thermal.members import why_unrated

    state, circuits = update.state, _circuits(update.state)
    causes = {n: why_unrated(circuits[n], state.history.pieces["thermal"]) for n in part.names}
    rated = {name: circuits[name] for name, cause in causes.items() if not cause}
    unrated = [name for name, cause in causes.items() if cause]
    notes = [f"No rating for circuit {name}: {causes[name]}." for name in unrated[:1]]
    notes += [f"No rating for circuits {some_of(unrated[1:])} either."] * (len(unrated) > 1)

    def write(session: Session) -> None:
        part.clear(session, CIRCUITS, "circuit", keep=_logged(state))
        if rated:
            session.rows(f"INSERT INTO {CIRCUITS} BY NAME {_hours(session, state, rated)}")

    return Result(Outcome(notes=notes), write=write)


def _stretches(update: Update, circuits: Iterable[str]) -> Rated:
    state = update.state
    names = [n for c in circuits for n in _circuits(state).get(c, ()) if n in state.done[STATIONS]]
    earlier, newest = update.stretches(names, EARLIER), update.stretches(names, STATIONS)
    return {name: earlier[name] + newest[name] for name in names}


def _load(
    session: Session, sites: Iterable[str], rated: Rated, start: float, end: float = math.inf
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A stretch's ratings from readings, and the forecast ratings of the spans with no logs."""
    from spanwatch.thermal.ratings.circuits import last_before

    spans = [sql.between(n, last_before(rated[n], start), end) for n in sites if n in rated]
    unlogged = [name for name in sites if name not in rated]
    hours = session.table(FORECASTS, station=unlogged) if unlogged else pd.DataFrame()
    return pd.concat([session.frame(sql.RATINGS, span) for span in spans]), hours


def _rate_newest(update: Update, session: Session, rated: Rated, circuit: str) -> Result:
    from spanwatch.thermal.ratings.circuits import circuit_notes, rate_circuit

    state, sites = update.state, _circuits(update.state)[circuit]
    can, notes = circuit_notes(circuit, sites, _withheld(state, sites))
    # Without a rating it loses all its rows, as if its newest stretch began at the start.
    since = max(state.fact(STATIONS, name, "since") or 0 for name in sites) if can else -math.inf
    forecasts = [state.fingerprint(FORECASTS, n) or state.fingerprints(NETWORK) for n in sites]
    fallbacks = [state.fact(STATIONS, name, "fallback_a") for name in sites]
    made = plan(CIRCUITS, state).needs[circuit].settings, update.rule.code_version
    hours = digest(can, forecasts, fallbacks, made)
    new_hours = update.force or hours != state.fact(CIRCUITS, circuit, "hours")
    facts = {"can": can, "hours": hours, "forecast": state.fact(CIRCUITS, circuit, "forecast")}

    def clear(session: Session) -> None:
        session.rows(sql.CLEAR_CIRCUIT, sql.between(circuit, since))
        if new_hours:
            session.delete(CIRCUITS, circuit=[circuit], forecast=[True])

    facts |= since_facts(state, CIRCUITS, circuit, since)
    result = Result(Outcome(notes=notes), facts, write=clear, redone=[])
    if can:
        ratings, unlogged = _load(session, sites, rated, since)
        rows = rate_circuit(circuit, ratings, unlogged, sites, _expiries(state, sites), since)
        stamp = {"settings": json.dumps({name: site.model_dump() for name, site in sites.items()})}
        record(update, circuit, result, "latest", rows.tail(1), stamp, session)
        if new_hours:
            ahead = session.frame(_hours(session, state, {circuit: sites}))
            record(update, circuit, result, "forecast", ahead, stamp, session)
            rows = pd.concat([rows, ahead])
        result.outcome.tables[CIRCUITS] = rows
    return result


def _build(update: Update, keys: list[str]) -> Results:
    logged, rated = _logged(update.state), _stretches(update, keys)
    with update.read() as session:
        done = {k: attempt(_rate_newest, (update, session, rated, k)) for k in logged & {*keys}}
    unlogged = _unlogged(update.state)
    return (done.get(key) or attempt(_rate_part, (update, unlogged[key])) for key in keys)


@dg.multi_asset(
    **stored(
        CIRCUITS,
        job=jobs.UPDATE_THERMAL,
        priority=-1,  # after the warnings
        deps=[STATIONS, EARLIER, FORECASTS, NETWORK],
        needs=_needs,
        key="circuit",
        adds_to=[RECORD],
        by_stretch=[CIRCUITS],  # It clears its stretch itself, and leaves the forecast's hours.
    )
)
def thermal_circuit_ratings(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource
) -> Events:
    """Rating circuits."""
    yield from warehouse.update(context, _build)


def _earlier_needs(state: State) -> dict[str, Need]:
    needs, network = {}, state.fingerprints(NETWORK)
    for circuit in sorted(_logged(state) & state.done[CIRCUITS].keys()):
        done, sites = state.done[CIRCUITS][circuit], _circuits(state)[circuit]
        if done.facts.get("can"):
            since = done.facts["since"]
            behind = [n for n in sites if (state.fact(STATIONS, n, "since") or since) < since]
            made = [state.fingerprint(EARLIER, name) or network for name in sites]
            made += [state.fact(STATIONS, name, "checksum") for name in behind]
            inputs = digest(since, done.facts["epoch"], made, _expiries(state, behind))
            needs[circuit] = Need(inputs, done.settings)
    return needs


def _rate_earlier(update: Update, circuit: str) -> Result:
    from spanwatch.thermal.ratings.circuits import earlier_stretches, rate_circuit

    state, sites = update.state, _circuits(update.state)[circuit]
    done, rated = state.done[CIRCUITS][circuit], _stretches(update, [circuit])
    since, expiries = done.facts["since"], _expiries(state, sites)
    with update.read() as session:
        unlogged = session.table(FORECASTS, station=[name for name in sites if name not in rated])
    salted = partial(digest, done.facts["epoch"], done.settings)
    wanted = earlier_stretches(rated, unlogged, expiries, since, salted)
    redone = to_redo(update.stretches([circuit])[circuit], wanted, until=since)

    def rate(each: Stretch) -> pd.DataFrame:
        with update.read() as session:
            ratings, hours = _load(session, sites, rated, each.start, each.end)
        return rate_circuit(circuit, ratings, hours, sites, expiries, each.start, each.end)

    def clear(session: Session) -> None:
        for start, end in joined(redone):
            session.rows(sql.CLEAR_CIRCUIT, sql.between(circuit, start, end))

    rows = [rate(each) for each in redone if each.fingerprint]
    return Result(Outcome({CIRCUITS: pd.concat(rows)} if rows else {}), write=clear, redone=redone)


@dg.multi_asset(
    **stored(
        EARLIER_CIRCUITS,
        job=jobs.RERATE_CIRCUITS,
        deps=[STATIONS, EARLIER, FORECASTS, NETWORK, CIRCUITS],
        needs=_earlier_needs,
        key="circuit",
        adds_to=[CIRCUITS],
    )
)
def earlier_circuit_ratings(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource
) -> Events:
    """Rating circuits' earlier readings."""
    yield from warehouse.update_each(context, _rate_earlier)
