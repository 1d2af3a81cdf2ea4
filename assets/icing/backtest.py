"""The ice forecasts' model, and its backtest."""

import math
import time
from functools import partial
from typing import Any

import dagster as dg

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.icing.readings import TERMINALS, mechanics, sources
from spanwatch.fingerprints import digest
from spanwatch.forecast.sample import Member, choose, members
from spanwatch.resources.materializations import Events
from spanwatch.resources.models import ModelStore
from spanwatch.resources.pool import Pool
from spanwatch.resources.results import Result
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.update import Update, WarehouseResource

MODEL = "icing_backtest"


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
    settings = [mechanics(state.settings, each.name, each.cut) for each in sample]
    readings = [(each.name, each.checksum) for each in sample]
    return {WHOLE: Need(digest(readings), digest(settings, state.settings.icing.model))}


def _train(models: ModelStore, update: Update, _: str) -> Result:
    from spanwatch.forecast.training import train_on

    cuts = {each.name: each.cut for each in _sample(update.state)}
    tasks = zip(sources(update, list(cuts)), cuts.values(), strict=True)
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
    )
)
def icing_backtest(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, models: ModelStore, pool: Pool
) -> Events:
    """Backtesting forecasts."""
    yield from warehouse.update_each(context, partial(_train, models), pool)
