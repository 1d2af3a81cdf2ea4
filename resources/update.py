"""The warehouse as a Dagster resource: it knows what is stale, and stores what an asset makes."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import dagster as dg

from spanwatch.folder import CONTENTS
from spanwatch.history.index import History
from spanwatch.history.versions import Piece
from spanwatch.outcome import Mapper
from spanwatch.resources.materializations import Events, materializations
from spanwatch.resources.partitions import name_of
from spanwatch.resources.pool import Pool, local_pool
from spanwatch.resources.project import Project
from spanwatch.resources.results import (
    SUPERSEDED,
    Fault,
    Result,
    attempt,
    commit,
    fault_of,
    remove_gone,
)
from spanwatch.resources.session import Session
from spanwatch.resources.staleness import RULES, Rule, plan
from spanwatch.resources.state import State, load_state
from spanwatch.resources.stretches import load_stretches
from spanwatch.settings.project import Settings
from spanwatch.stretches import Stretch

if TYPE_CHECKING:
    import pandas as pd

    from spanwatch.exports.parts import Part

_ROWS_PER_COMMIT = 1_000_000
_SECONDS_PER_COMMIT = 10

Results = Iterable[Result | Fault]


@dataclass(frozen=True)
class Update:
    """What an asset has to work with."""

    rule: Rule
    state: State
    settings: Settings
    map: Mapper
    force: bool

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Open the warehouse. A query of a table that the asset does not declare is refused."""
        rule = self.rule
        with self.state.project.warehouse.read() as session:
            yield session.only(rule.name, *rule.deps, *rule.assets, *rule.adds_to)

    def frames(self, *queries: str) -> list["pd.DataFrame"]:
        """The results of some queries, all of one state of the warehouse."""
        with self.read() as session:
            return [session.frame(query) for query in queries]

    def readings(self, chain: str, sites: list[str]) -> Iterator[Sequence["Part"]]:
        """Each site's raw readings from the history, file by file."""
        from spanwatch.history.series import load_parts

        history = self._history(chain)
        return load_parts(history, {site: history.pieces[chain][site] for site in sites})

    def forecasts(self, pieces: dict[str, list[Piece]]) -> Iterator["pd.DataFrame | None"]:
        """Each site's weather forecast from these pieces of the history."""
        from spanwatch.history.series import load_forecasts

        return load_forecasts(self._history("forecasts"), pieces)

    def _history(self, folder: str) -> History:
        if CONTENTS[folder] not in self.rule.deps:
            raise LookupError(f"{self.rule.name} does not have {CONTENTS[folder]} among its deps")
        return self.state.history

    def stretches(self, keys: list[str], step: str | None = None) -> dict[str, list[Stretch]]:
        """Each key's stretches in order: another `step`'s, or else its own that may stay."""
        done, code = self.state.done[self.rule.name], self.rule.code_version
        sound = [k for k in keys if step or (not self.force and k in done and done[k].code == code)]
        with self.read() as session:
            return {key: [] for key in keys} | load_stretches(
                session, step or self.rule.name, sound
            )

    def spread(self, function: Callable[..., Result], tasks: Iterable[Any]) -> Results:
        """Attempt a pure function on each task's arguments, in the pool."""
        return self.map(partial(attempt, function), tasks)


Build = Callable[[Update, list[str]], Results]


class WarehouseResource(dg.ConfigurableResource["WarehouseResource"]):
    """The project's tables, each result with the fingerprint of what it was made from."""

    project: dg.ResourceDependency[Project]

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator["WarehouseResource"]:
        with self.project.locks.alive(context.run.run_id if context.run else "none"):
            yield self

    def update_each(
        self,
        context: dg.AssetExecutionContext,
        make: Callable[[Update, str], Result],
        pool: Pool | None = None,
    ) -> Events:
        """As `update`, with a function of one key."""
        return self.update(context, lambda u, keys: (attempt(make, (u, k)) for k in keys), pool)

    def update(
        self, context: dg.AssetExecutionContext, build: Build, pool: Pool | None = None
    ) -> Events:
        """Redo the stale keys of this run, report all that are sound, and raise if any is not.

        `build` gives a result for each key, in order. It computes with the warehouse closed, on
        the `pool` or else on this machine's cores.
        """
        rule, project = RULES[context.op_def.name], self.project
        config = context.op_execution_context.op_config
        names = [name_of(key) for key in context.partition_keys] if rule.job.partitions else None
        with project.locks.hold(rule.job.lane):
            remove_gone(rule, load_state(project))
            state = load_state(project)
            planned = plan(rule.name, state)
            due = list(planned.needs if config["force"] else planned.stale)
            for chosen in (set(each) for each in (names, config.get("only")) if each is not None):
                due = [key for key in due if key in chosen]
            left = planned.stale.keys() - due
            if due:
                with closing(_build(rule, state, due, build, pool, config["force"])) as results:
                    left |= _store(context, rule, state, results, len(due))
            events = materializations(context, rule, load_state(project), names, left)
        yield from events


def _build(
    rule: Rule, state: State, keys: list[str], build: Build, pool: Pool | None, force: bool
) -> Any:
    """Each key's result. An error that stops `build` is the fault of every key that is left."""
    needs = plan(rule.name, state).needs
    yield from ((key, Fault(wrong, final=True)) for key in keys if (wrong := needs[key].wrong))
    if not (keys := [key for key in keys if not needs[key].wrong]):
        return
    # A terminal's record is small, so a long queue of them keeps the workers busy during a commit.
    window, built = 32 if rule.job.partitions == "terminal" else 1, 0
    try:
        with (
            pool.open(rule.module, window)
            if pool
            else local_pool(state.settings.run, window) as run
        ):
            for pair in zip(
                keys, build(Update(rule, state, state.settings, run, force), keys), strict=True
            ):
                built += 1
                yield pair
    except Exception as error:
        if built == len(keys):
            raise
        yield from dict.fromkeys(keys[built:], fault_of(error)).items()


def _store(
    context: dg.AssetExecutionContext, rule: Rule, state: State, results: Any, total: int
) -> set[str]:
    """Commit the results in batches, and return the keys that were superseded."""
    title = (context.op_def.description or rule.name).partition("\n")[0].rstrip(".")
    progress = partial(state.project.observer.progress, title)
    progress(0, total)
    batch: dict[str, Result | Fault] = {}
    rows, since, logged, superseded = 0, time.monotonic(), set(), set()
    for done, (key, result) in enumerate(results, 1):
        batch[key] = result
        if isinstance(result, Result):
            rows += sum(map(len, result.outcome.tables.values()))
        elif result == SUPERSEDED:
            superseded.add(key)
        elif result.traceback and result.traceback not in logged:
            logged.add(result.traceback)
            context.log.error("%s failed:\n%s", key or rule.name, result.traceback)
        late = time.monotonic() - since > _SECONDS_PER_COMMIT
        if done == total or rows >= _ROWS_PER_COMMIT or late:
            commit(rule, state, batch)
            batch, rows, since = {}, 0, time.monotonic()
        progress(done, total)
    return superseded
