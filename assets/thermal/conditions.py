"""What is wrong at each station now, by its newest readings and by the clock."""

import time
from itertools import groupby

import dagster as dg
import pandas as pd

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.thermal.ratings import STATIONS
from spanwatch.assets.thermal.readings import READINGS, last_site
from spanwatch.assets.thermal.witnesses import LOOK_BACK_S
from spanwatch.clocks.fleet import LIVE_FOR_S
from spanwatch.clocks.zones import utc
from spanwatch.fingerprints import digest
from spanwatch.outcome import Outcome
from spanwatch.resources.materializations import Events
from spanwatch.resources.results import Result
from spanwatch.resources.session import Session
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.update import Update, WarehouseResource
from spanwatch.tables.rating_inputs import RECENT

_OVERDUE_STEPS = 3


def _overdue(state: State, station: str) -> dict[str, float]:
    """Which of a station's feed and forecast have run out, and when."""
    facts = state.done[READINGS][station].facts
    valid_s = 60 * last_site(state, station).valid_minutes
    ends = {"feed": facts["last"] + max(valid_s, _OVERDUE_STEPS * facts.get("step_s", 0))}
    if pieces := state.forecast_pieces(station, float("-inf")):
        ends["forecast"] = max(piece.last for piece in pieces)
    return {kind: end for kind, end in ends.items() if end < time.time()}


def _stations(state: State) -> list[str]:
    return [name for name in state.done[STATIONS] if name in state.done[READINGS]]


def _needs(state: State) -> dict[str, Need]:
    if not state.done[READINGS]:
        return {}
    overdue = {station: _overdue(state, station) for station in _stations(state)}
    return {WHOLE: Need(digest(state.fingerprints(STATIONS), overdue))}


def _live(state: State, session: Session) -> bool:
    """Whether the project is or was fed live. An archive has no feed that could stop."""
    newest = max(done.facts["last"] for done in state.done[READINGS].values())
    if time.time() - newest < LIVE_FOR_S:
        return True
    was_live = """SELECT true FROM thermal_rating_record
        WHERE kind = 'latest' AND epoch(issued_time) - epoch(time) < ? LIMIT 1"""
    return bool(session.rows(was_live, [LIVE_FOR_S]))


def _recent(state: State, session: Session) -> dict[str, pd.DataFrame]:
    """Each station's last hours. One query serves all whose feeds have come about as far."""
    since = {s: state.fact(READINGS, s, "last") - LOOK_BACK_S for s in _stations(state)}
    recent: dict[str, pd.DataFrame] = {}
    for hour, stations in groupby(sorted(since, key=since.__getitem__), lambda s: since[s] // 3600):
        rows = session.frame(RECENT, [list(stations), utc(3600 * hour)])
        recent |= dict(iter(rows.groupby("station")))
    return dict(sorted(recent.items()))


def _find(update: Update, _: str) -> Result:
    from spanwatch.thermal.ratings.conditions import conditions, run_out

    state, found = update.state, []
    with update.read() as session:
        live, recent = _live(state, session), _recent(state, session)
    for station, rows in recent.items():
        ours = conditions(rows, last_site(state, station))
        fallback = state.fact(STATIONS, station, "fallback_a")
        ours += [run_out(*each, fallback) for each in _overdue(state, station).items() if live]
        found += [{"station": station, **condition._asdict()} for condition in ours]
    return Result(Outcome({"thermal_conditions": found}))


@dg.multi_asset(
    **stored(
        "thermal_conditions",
        job=jobs.UPDATE_THERMAL,
        deps=["thermal_readings", "thermal_estimates", "thermal_ratings", "thermal_rating_record"],
        needs=_needs,
    )
)
def thermal_conditions(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Checking stations."""
    yield from warehouse.update_each(context, _find)
