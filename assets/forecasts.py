"""Icing forecasts: the model and its backtest, each terminal's outlook, and the watch list."""

import math
import re
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

import dagster as dg

from spanwatch.artifacts import Artifact
from spanwatch.assets import icing, jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.icing import TERMINALS
from spanwatch.errors import SpanwatchError
from spanwatch.forecast.sample import HISTORY_DAYS, Member, choose, is_stale, members
from spanwatch.outcome import Outcome
from spanwatch.resources.fingerprints import digest
from spanwatch.resources.history import Piece
from spanwatch.resources.materializations import Events
from spanwatch.resources.models import ModelStore
from spanwatch.resources.pool import Pool
from spanwatch.resources.results import Fault, Result, attempt
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import WHOLE, State, pieces_fingerprint
from spanwatch.resources.update import Results, Update, WarehouseResource
from spanwatch.settings.icing import TerminalSettings

if TYPE_CHECKING:
    from spanwatch.forecast.issue import Request

MODEL, OUTLOOKS, WATCH_LIST = "icing_backtest", "icing_forecasts", "icing_watch_list"
_TERMINALS_AT_ONCE = 150
_WEATHER_REACH_S = 54 * 3600  # the horizon, and the longest gap that is interpolated


def _sample(state: State) -> list[Member]:
    facts = {
        n: done.facts for n, done in state.done[TERMINALS].items() if "recent_days" in done.facts
    }
    sound = facts.keys() & state.history.pieces["icing"].keys() - state.failed[TERMINALS].keys()
    digests = {name: facts[name] for name in sound if not state.settings.wrong("terminal", name)}
    return choose(members(state.records, digests))


def _model_needs(state: State) -> dict[str, Need]:
    if not state.done[TERMINALS]:
        return {}
    sample = _sample(state)
    settings = [icing.mechanics(state.settings, each.name, each.cut) for each in sample]
    readings = [(each.name, each.checksum) for each in sample]
    return {WHOLE: Need(digest(readings), digest(settings, state.settings.icing.model))}


def _train(models: ModelStore, update: Update, _: str) -> Result:
    from spanwatch.forecast.training import train_on

    cuts = {each.name: each.cut for each in _sample(update.state)}
    tasks = zip(icing.sources(update.state, list(cuts)), cuts.values(), strict=True)
    terminals = [tables for tables in update.map(_as_at_cut, tasks) if tables]
    outcome = train_on(terminals, update.settings.icing, update.map)
    paths = models.save(WHOLE, outcome.models)
    return Result(outcome, {"models": paths, "trained": time.time()}, list(paths.values()))


def _as_at_cut(task: tuple[Any, float]) -> dict[str, Any]:
    from spanwatch.forecast.training import as_at_cut

    (terminal, read), cut = task
    return as_at_cut(terminal, read().between(-math.inf, cut), cut)


@dg.multi_asset(
    **stored(
        MODEL,
        then=["icing_backtest_metrics", "icing_backtest_verdicts"],
        job=jobs.TRAIN_ICING,
        deps=["icing_readings", "icing_exports", "register_terminals", "register_log"],
        needs=_model_needs,
        code=[*icing.CODE, "spanwatch.forecast.training", "sklearn"],
    )
)
def icing_backtest(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, models: ModelStore, pool: Pool
) -> Events:
    """Backtesting forecasts."""
    yield from warehouse.update_each(context, partial(_train, models), pool)


def _utc(seconds: float | None) -> datetime:
    return datetime.fromtimestamp(seconds or 0, UTC)


def _silent(state: State, name: str) -> bool:
    facts = state.done[TERMINALS][name].facts
    return is_stale(_utc(facts["last"]), facts["step_minutes"], _utc(state.as_of))


def _site(state: State, name: str) -> TerminalSettings:
    """The settings in force at the terminal's last reading, at which its forecast is issued."""
    return state.settings.terminal(name, at=state.fact(TERMINALS, name, "last"))


def _weather(state: State, name: str) -> list[Piece]:
    """The weather forecasts for the hours after a terminal's last reading, oldest file first.

    An issue is left out once two later ones from its source cover it. A source's files differ only
    by the digits in their names.
    """
    now = state.fact(TERMINALS, name, "last")
    kept: list[Piece] = []
    later: dict[tuple[str, str], list[Piece]] = defaultdict(list)
    for piece in reversed(state.forecast_pieces(name, now)):
        source = later[piece.series, re.sub(r"\d", "", piece.version.file)]
        start, end = max(piece.first, now), min(piece.last, now + _WEATHER_REACH_S)
        if (
            start <= end
            and sum(piece.first <= p.first <= start and p.last >= end for p in source) < 2
        ):
            source.append(piece)
            kept.append(piece)
    return kept[::-1]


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
    from spanwatch.resources.series import load_forecasts

    state = update.state
    lasts = {name: state.fact(TERMINALS, name, "last") for name in names}
    starts = [_utc(last) - timedelta(days=HISTORY_DAYS) for last in lasts.values()]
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
        for name, weather in zip(names, load_forecasts(state.history, pieces), strict=True)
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
        code=["spanwatch.resources.series", "spanwatch.forecast.issue", "spanwatch.exports.merge"],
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

    with update.read() as session:
        outlook = session.table("icing_outlook")
    as_of = update.state.as_of
    return Result(watch_list(outlook, _utc(as_of), update.settings.zone), {"as_of": as_of})


@dg.multi_asset(
    **stored(
        WATCH_LIST,
        job=jobs.UPDATE_ICING,
        deps=["icing_outlook"],
        needs=_watch_needs,
        code=["spanwatch.forecast.watch"],
    )
)
def icing_watch_list(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Ranking terminals."""
    yield from warehouse.update_each(context, _watch)
