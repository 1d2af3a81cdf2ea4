"""Computing an asset's stale results, so that one that fails stops no other."""

import time
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from spanwatch.checkpoints import Checkpoint
from spanwatch.disk import is_disk_full
from spanwatch.errors import Refused, SettingsError, SpanwatchError
from spanwatch.outcome import Mapper, Outcome
from spanwatch.resources.locks import Busy
from spanwatch.resources.pool import open_pool
from spanwatch.resources.project import Project
from spanwatch.resources.session import Session
from spanwatch.resources.state import State, load_state
from spanwatch.resources.steps import Step, plan, wrong_settings
from spanwatch.resources.store import Batch, Failure, commit, remove_gone, stored_checkpoints
from spanwatch.settings.project import Settings

if TYPE_CHECKING:
    import pandas as pd

_ROWS_PER_COMMIT = 1_000_000
_SECONDS_PER_COMMIT = 10
_SEARCH_S = 20  # for the key that made a batch fail

T = TypeVar("T")


@dataclass(frozen=True)
class Run:
    """What an asset's function has to work with. It computes with the warehouse closed."""

    step: Step
    state: State
    settings: Settings
    project: Project
    map: Mapper

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Open the warehouse. A query of a table that is not upstream of the asset is refused."""
        with self.project.warehouse.read() as session:
            yield session.only(self.step.name, *self.step.readable)

    def frames(self, *queries: str) -> list["pd.DataFrame"]:
        """The results of some queries, all of one state of the warehouse."""
        with self.read() as session:
            return [session.frame(query) for query in queries]

    def checkpoints(self, keys: list[str], step: str | None = None) -> dict[str, list[Checkpoint]]:
        """Each key's, in order: another `step`'s, or else its own if this code made them."""
        usable = keys
        if step is None:
            step, done = self.step.name, self.state.done[self.step.name]
            usable = [key for key in keys if key in done and done[key].code == self.step.code]
        with self.read() as session:
            stored = stored_checkpoints(session, step, usable)
        return {key: stored.get(key, []) for key in keys}

    def spread(
        self, function: Callable[..., Outcome], keys: list[str], tasks: Iterable[Any]
    ) -> Iterator[Batch]:
        """Attempt a pure function in the pool, on one tuple of arguments for each key."""
        for key, result in zip(keys, self.map(partial(attempt, function), tasks), strict=True):
            yield {key: result}


def attempt(function: Callable[..., T], arguments: tuple[Any, ...] | Failure) -> T | Failure:
    """Call a function, and turn its error into a failure. An earlier failure is passed on."""
    if isinstance(arguments, Failure):
        return arguments
    try:
        return function(*arguments)
    except Exception as error:
        return _failure(error)


def stops_everything(error: BaseException) -> bool:
    return isinstance(error, Busy | SettingsError) or is_disk_full(error)


def _failure(error: Exception) -> Failure:
    if stops_everything(error):
        raise error
    if isinstance(error, Refused):
        return Failure(error.cause, final=True, file=error.file, line=error.line)
    if isinstance(error, SpanwatchError):
        return Failure(str(error))
    lines = traceback.format_exception(error)
    return Failure(f"{type(error).__name__}: {error}", traceback="".join(lines))


def update(
    step: Step, project: Project, among: Collection[str] | None, log: Callable[[str], None]
) -> list[str]:
    """Redo a step's stale keys, or those `among` some, and return them. `log` takes tracebacks."""
    with project.locks.hold(step.name):
        remove_gone(step, load_state(project))
        state = load_state(project)
        keys = [key for key in plan(step, state).stale if among is None or key in among]
        if keys:
            with closing(_compute(step, state, keys)) as batches:
                _store(step, state, batches, len(keys), log)
    return keys


def _compute(step: Step, state: State, keys: list[str]) -> Any:
    """Batches of results. An error that stops them is the failure of every key that is left."""
    wrong = {key: why for key in keys if (why := wrong_settings(step, state, key))}
    yield {key: Failure(why, final=True) for key, why in wrong.items()}
    keys = [key for key in keys if key not in wrong]
    left = set(keys)
    # A terminal's record is small, so a long queue of them keeps the workers busy during a commit.
    queue = 32 if step.per == "terminal" and step.partitioned else 1
    module = step.compute.__module__ if step.on_cluster else None
    try:
        with open_pool(state.settings.run, queue, module) as mapper:
            run = Run(step, state, state.settings, state.project, mapper)
            one_by_one = ({key: attempt(step.compute, (run, key))} for key in keys)
            for batch in _together(run, keys) if step.many and keys else one_by_one:
                left.difference_update(batch)
                yield batch
    except Exception as error:
        if not left:
            raise
        yield dict.fromkeys(sorted(left), _failure(error))


def _together(run: Run, keys: list[str]) -> Iterator[Batch]:
    """Compute many keys at once. After an error the rest are halved, until its key is alone.

    A fault of all keys would hold up later assets, so the search ends if it brings no results.
    """
    groups, last_result = [keys], time.monotonic()
    while groups:
        left = dict.fromkeys(groups.pop())
        try:
            for batch in run.step.compute(run, list(left)):
                for key in batch:
                    left.pop(key, None)
                yield batch
                last_result = time.monotonic()
        except Exception as error:
            failure, rest = _failure(error), list(left)
            if not rest or time.monotonic() - last_result > _SEARCH_S:
                raise
            if half := len(rest) // 2:
                groups += rest[half:], rest[:half]
            else:
                yield dict.fromkeys(rest, failure)


def _store(
    step: Step, state: State, batches: Iterable[Batch], total: int, log: Callable[[str], None]
) -> None:
    """Commit every few seconds, so that a kill loses little and memory stays bounded."""
    title = str(step.compute.__doc__).partition("\n")[0].rstrip(".")
    progress = partial(state.project.observer.progress, title)
    progress(0, total)
    waiting: Batch = {}
    done, rows, since, logged = 0, 0, time.monotonic(), set()
    for batch in batches:
        waiting |= batch
        done += len(batch)
        for key, result in batch.items():
            if isinstance(result, Outcome):
                rows += sum(map(len, result.tables.values()))
            elif result.traceback and result.traceback not in logged:
                logged.add(result.traceback)
                log(f"{key or step.name} failed:\n{result.traceback}")
        if rows >= _ROWS_PER_COMMIT or time.monotonic() - since > _SECONDS_PER_COMMIT:
            commit(step, state, waiting)
            waiting, rows, since = {}, 0, time.monotonic()
        progress(done, total)
    commit(step, state, waiting)
