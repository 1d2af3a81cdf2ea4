"""How long each update took, from the arrival of its files to its ratings or warnings."""

import time
from functools import partial

import dagster as dg

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.folder import CONTENTS
from spanwatch.history.pieces import arrival
from spanwatch.history.versions import Piece
from spanwatch.outcome import Outcome
from spanwatch.resources.materializations import Events
from spanwatch.resources.results import Result
from spanwatch.resources.staleness import Job, Need
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.update import Update, WarehouseResource


def _pieces(chain: str, state: State) -> list[Piece]:
    return [piece for ours in state.history.pieces[chain].values() for piece in ours]


def _needs(chain: str, state: State) -> dict[str, Need]:
    newest = max((piece.version.arrived_ns for piece in _pieces(chain, state)), default=None)
    return {} if newest is None else {WHOLE: Need(str(newest))}


def _measure(chain: str, update: Update, _: str) -> Result:
    table, pieces = f"{chain}_update_times", _pieces(chain, update.state)
    counted = update.state.fact(table, WHOLE, "counted")
    facts = {"counted": max(piece.version.arrived_ns for piece in pieces)}
    # A project's first run, or a rebuild, reads files that may have lain there for months.
    if counted is None or not (row := arrival(pieces, counted, time.time())):
        return Result(facts=facts)
    return Result(Outcome({table: [row]}), facts, shown={"seconds": row["seconds"]})


def _update_times(chain: str, job: Job, *results: str) -> dg.AssetsDefinition:
    name, deps = f"{chain}_update_times", [CONTENTS[chain], f"{chain}_warnings", *results]
    needs = partial(_needs, chain)

    @dg.multi_asset(
        **stored(name, job=job, deps=deps, needs=needs, adds_to=[name], priority=-2),
        description=f"Timing the {chain} update.",
    )
    def update_times(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
        yield from warehouse.update_each(context, partial(_measure, chain))

    return update_times


icing_update_times = _update_times("icing", jobs.UPDATE_ICING)
thermal_update_times = _update_times("thermal", jobs.UPDATE_THERMAL, "thermal_circuit_ratings")
