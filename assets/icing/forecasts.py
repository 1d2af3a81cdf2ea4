"""Icing forecasts: each terminal's outlook, and the watch list."""

from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

import dagster as dg

from spanwatch.artifacts import Artifact
from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.icing.backtest import MODEL
from spanwatch.assets.icing.readings import TERMINALS
from spanwatch.clocks.zones import utc
from spanwatch.errors import SpanwatchError
from spanwatch.fingerprints import digest
from spanwatch.forecast.sample import HISTORY_DAYS, is_stale
from spanwatch.history.pieces import coming_issues, pieces_fingerprint
from spanwatch.history.versions import Piece
from spanwatch.outcome import Outcome
from spanwatch.resources.materializations import Events
from spanwatch.resources.models import ModelStore
from spanwatch.resources.pool import Pool
from spanwatch.resources.results import Fault, Result, attempt
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.update import Results, Update, WarehouseResource
from spanwatch.settings.icing import TerminalSettings

if TYPE_CHECKING:
    from spanwatch.forecast.issue import Request

OUTLOOKS, WATCH_LIST = "icing_forecasts", "icing_watch_list"
_TERMINALS_AT_ONCE = 150


def _silent(state: State, name: str) -> bool:
    facts = state.done[TERMINALS][name].facts
    return is_stale(utc(facts["last"] or 0), facts["step_minutes"], utc(state.as_of or 0))


def _site(state: State, name: str) -> TerminalSettings:
    """The settings in force at the terminal's last reading, at which its forecast is issued."""
    return state.settings.terminal(name, at=state.fact(TERMINALS, name, "last"))


def _weather(state: State, name: str) -> list[Piece]:
    now = state.fact(TERMINALS, name, "last")
    return coming_issues(state.forecast_pieces(name, now), now)


def _outlook_needs(state: State) -> dict[str, Need]:
    paths = state.fact(MODEL, WHOLE, "models") or {}
    model = [(p, state.fact(MODEL, WHOLE, "trained"), state.project.has(p)) for p in paths.values()]
    needs = {}
    for name, done in state.done[TERMINALS].items():
        weather = pieces_fingerprint(_weather(state, name))
        inputs = digest(done.fingerprint, model, weather, _silent(state, name))
        needs[name] = Need(inputs, digest(_site(state, name)))
    return needs


def _build_outlooks(models: ModelStore, update: Update, names: list[str]) -> Results:
    try:
        model = models.load(update.state.fact(MODEL, WHOLE, "models") or {}).get("icing_forecast")
    except SpanwatchError:  # warnings cannot wait for a lost model to be trained again
        model = None
    batches = (names[i : i + _TERMINALS_AT_ONCE] for i in range(0, len(names), _TERMINALS_AT_ONCE))
    for results in update.map(_forecast_batch, ((_requests(update, b), model) for b in batches)):
        yield from results


def _requests(update: Update, names: list[str]) -> list["Request"]:
    from spanwatch.forecast.issue import Request

    state = update.state
    lasts = {name: state.fact(TERMINALS, name, "last") for name in names}
    starts = [utc(last or 0) - timedelta(days=HISTORY_DAYS) for last in lasts.values()]
    with update.read() as session:
        recent = session.frame(
            f"""SELECT r.* FROM icing_readings r
                JOIN (SELECT unnest(?) AS terminal, unnest(?) AS start) USING (terminal)
                WHERE terminal IN ({", ".join("?" * len(names))}) AND time >= start AND time >= ?
                ORDER BY terminal, time""",
            [names, starts, *names, min(starts)],
        )
    readings = {name: rows.reset_index(drop=True) for name, rows in recent.groupby("terminal")}
    pieces = {name: _weather(state, name) for name in names}
    return [
        Request(name, readings[name], weather, _site(state, name), _silent(state, name))
        for name, weather in zip(names, update.forecasts(pieces), strict=True)
    ]


def _forecast_batch(task: tuple[list["Request"], Artifact | None]) -> list[Result | Fault]:
    """Forecast many terminals at once, or one by one if that fails, to find the one to blame."""
    requests, model = task
    together = attempt(_forecast, (requests, model))
    if isinstance(together, Fault):
        return [attempt(_forecast, ([request], model)) for request in requests]
    rows = {
        table: dict(list(frame.groupby("terminal")))
        for table, frame in together.outcome.tables.items()
        if len(frame)
    }
    return [
        Result(Outcome({table: by[r.terminal] for table, by in rows.items() if r.terminal in by}))
        for r in requests
    ]


def _forecast(requests: list["Request"], model: Artifact | None) -> Result:
    from spanwatch.forecast.issue import forecast_all

    # What each terminal could not get is said in its outlook's `reason`.
    return Result(Outcome(forecast_all(requests, model).tables))


@dg.multi_asset(
    **stored(
        OUTLOOKS,
        then=["icing_outlook", "icing_deicing"],
        job=jobs.UPDATE_ICING,
        deps=["icing_readings", "icing_backtest", "weather_forecasts", "register_terminals"],
        needs=_outlook_needs,
        key="terminal",
    )
)
def icing_forecasts(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, models: ModelStore, pool: Pool
) -> Events:
    """Forecasting ice."""
    yield from warehouse.update(context, partial(_build_outlooks, models), pool)


def _watch_needs(state: State) -> dict[str, Need]:
    if not state.done[OUTLOOKS]:
        return {}
    return {
        WHOLE: Need(digest(state.fingerprints(OUTLOOKS), state.as_of), digest(state.settings.zone))
    }


def _watch(update: Update, _: str) -> Result:
    from spanwatch.forecast.watch import watch_list

    (outlook,) = update.frames("FROM icing_outlook ORDER BY ALL")
    as_of = update.state.as_of
    return Result(watch_list(outlook, utc(as_of or 0), update.settings.zone), {"as_of": as_of})


@dg.multi_asset(
    **stored(WATCH_LIST, job=jobs.UPDATE_ICING, deps=["icing_outlook"], needs=_watch_needs)
)
def icing_watch_list(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Ranking terminals."""
    yield from warehouse.update_each(context, _watch)
