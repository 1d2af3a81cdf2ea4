"""Circuits' ratings: one result for each circuit with logs, and the others in parts."""

import json
from collections import defaultdict
from datetime import UTC, datetime

import dagster as dg
import pandas as pd

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.network import NETWORK, Part, parts, settings_fingerprint
from spanwatch.assets.ratings import CIRCUITS, STATIONS, expired, record
from spanwatch.outcome import Outcome
from spanwatch.resources.fingerprints import digest
from spanwatch.resources.materializations import Events
from spanwatch.resources.results import Result
from spanwatch.resources.session import Session
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import State
from spanwatch.resources.update import Update, WarehouseResource
from spanwatch.settings.project import Settings
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables import circuit_hours
from spanwatch.wording import some_of

Circuits = dict[str, dict[str, StationSettings]]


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


def _needs(state: State) -> dict[str, Need]:
    circuits, network, needs = _circuits(state), state.fingerprints(NETWORK), {}
    for key, part in _unlogged(state).items():
        stations = [station for circuit in part.names for station in circuits[circuit]]
        failing = sorted(state.history.pieces["thermal"].keys() & stations)
        inputs = digest(network, failing, part)
        needs[key] = Need(inputs, settings_fingerprint(state, stations))
    for circuit in sorted(_logged(state)):
        sites = circuits[circuit]
        fingerprints = [
            (state.fingerprint(STATIONS, name) or network, expired(state, name)) for name in sites
        ]
        needs[circuit] = Need(
            digest(fingerprints), digest(sites, settings_fingerprint(state, sites))
        )
    return needs


def _hours(session: Session, settings: Settings, circuits: Circuits) -> str:
    """A query for these circuits' forecast ratings, which holds on this session."""
    from spanwatch.thermal.members import members

    stations = [station for sites in circuits.values() for station in sites]
    fallbacks = dict(session.rows(circuit_hours.FALLBACKS, [stations]))
    session.connection.register("members", members(circuits, settings, fallbacks))
    lowest = circuit_hours.lowest(circuit_hours.FORECAST_HOURS, settings.thermal.rated_minutes)
    return f"{lowest} ORDER BY circuit, time"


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
            session.rows(f"INSERT INTO {CIRCUITS} BY NAME {_hours(session, state.settings, rated)}")

    return Result(Outcome(notes=notes), write=write)


def _rate_circuit(update: Update, circuit: str) -> Result:
    from spanwatch.thermal.ratings.circuits import rate_circuit

    if circuit not in _logged(update.state):
        return _rate_part(update, _unlogged(update.state)[circuit])
    sites = _circuits(update.state)[circuit]
    with update.read() as session:
        ratings = session.table("thermal_ratings", station=list(sites))
        spans_ahead = session.table("thermal_forecast_ratings", station=list(sites))
        ahead = session.frame(_hours(session, update.settings, {circuit: sites}))
    logged = update.state.history.pieces["thermal"]
    outcome = rate_circuit(circuit, ratings, spans_ahead, sites, logged, datetime.now(UTC))
    if (past := outcome.tables.get(CIRCUITS)) is not None:
        outcome.tables[CIRCUITS] = pd.concat([past, ahead], ignore_index=True)
        settings = json.dumps({name: site.model_dump() for name, site in sites.items()})
        record(update, outcome, past, ahead, {"circuit": circuit}, settings=settings)
    # Until it had logs, its rows were those of a part.
    return Result(outcome, write=lambda session: session.delete(CIRCUITS, circuit=[circuit]))


@dg.multi_asset(
    **stored(
        CIRCUITS,
        job=jobs.UPDATE_THERMAL,
        priority=-1,  # after the warnings
        deps=["thermal_ratings", "thermal_forecast_ratings", NETWORK],
        needs=_needs,
        code=["spanwatch.thermal.ratings.circuits"],
        key="circuit",
        adds_to=["thermal_rating_record"],
    )
)
def thermal_circuit_ratings(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource
) -> Events:
    """Rating circuits."""
    yield from warehouse.update_each(context, _rate_circuit)
