"""What an asset computes, and which of its results are stale. Nothing here reads any readings."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from spanwatch.clocks.zones import HOUR_S
from spanwatch.fingerprints import code_digest, digest
from spanwatch.resources.state import WHOLE, State

NEW = "not computed yet"
FAILED = "its last attempt failed"
HOURLY_S = HOUR_S
SITES = ("terminal", "station")

# Gives, for one key, anything that JSON can hold and that changes when the result must be redone.
Part = Callable[[State, str], Any]


class Dep(NamedTuple):
    """An asset that another reads. All of it counts towards staleness, unless a `part` is named."""

    asset: str
    part: Part | None = None
    hourly: bool = False  # whether a change can wait until the result is an hour old


def after(asset: str) -> Dep:
    """An asset that only has to come first, because another dep or the settings cover it."""
    return Dep(asset, lambda state, key: None)


def hourly(asset: str) -> Dep:
    """An asset whose changes can wait until the result is an hour old."""
    return Dep(asset, hourly=True)


def rows(asset: str, sql: str, by: str | None = None) -> Dep:
    """An asset of which only a query's rows count: all of them, or those with the key in `by`."""
    return Dep(asset, lambda state, key: state.hash_rows(sql, by).get(key if by else WHOLE))


class Inputs(NamedTuple):
    """Fingerprints of what one result is to be made from."""

    deps: str
    settings: str
    code: str
    hourly: str = ""

    @property
    def fingerprint(self) -> str:
        return self.deps + self.settings + self.code


@dataclass(frozen=True, eq=False)
class Step:
    """The work behind an asset. `assets.declare.asset` explains the fields."""

    name: str
    assets: Sequence[str]
    compute: Callable[..., Any]
    deps: Sequence[Dep]
    tables: Sequence[str]
    per: str | None
    partitioned: bool
    many: bool
    listed: Callable[[State], Collection[str]] | None
    settings: Part | None
    wrong_site: Literal["fail", "keep", "remove"]
    background: bool
    on_cluster: bool

    @cached_property
    def code(self) -> str:
        return code_digest(self.compute.__module__)

    @cached_property
    def readable(self) -> set[str]:
        """Its own tables, and those of every asset upstream."""
        tables = {self.name, *self.tables}
        for dep in self.deps:
            tables |= STEPS[dep.asset].readable if dep.asset in STEPS else FILE_TABLES[dep.asset]
        return tables

    def keys(self, state: State) -> Collection[str]:
        """The sites or seasons that should have a result. `WHOLE` stands for the only one."""
        if self.listed:
            return self.listed(state)
        first = STEPS[self.deps[0].asset]
        done = [key for key in first.keys(state) if key in state.done[first.name]]
        return done if self.per else [WHOLE] if done else []

    def inputs(self, state: State, key: str) -> Inputs:
        urgent = [self._version(dep, state, key) for dep in self.deps if not dep.hourly]
        later = [self._version(dep, state, key) for dep in self.deps if dep.hourly]
        settings = digest(self.settings(state, key)) if self.settings else ""
        return Inputs(digest(urgent), settings, self.code, digest(later) if later else "")

    def _version(self, dep: Dep, state: State, key: str) -> Any:
        if dep.part:
            return dep.part(state, key)
        upstream = STEPS[dep.asset]
        if upstream.per == self.per:
            return state.fingerprint(upstream.name, key)
        return state.fingerprint_of_all(upstream.name)


STEPS: dict[str, Step] = {}  # by the name of each of their assets, as these are declared
FILE_TABLES: dict[str, set[str]] = {}  # of the assets that read files, and so have no step


class Plan(NamedTuple):
    inputs: dict[str, Inputs]  # of each key that can be computed
    stale: dict[str, str]  # why, by key
    gone: list[str]  # results that should no longer exist


def plan(step: Step, state: State) -> Plan:
    return state.remember(("plan", step.name), lambda: _plan(step, state))


def _plan(step: Step, state: State) -> Plan:
    inputs = {}
    for key in step.keys(state):
        if wrong := wrong_settings(step, state, key):
            if step.wrong_site == "fail":
                inputs[key] = Inputs("", digest(wrong), step.code)
        elif not _waits(step, state, key):
            inputs[key] = step.inputs(state, key)
    reasons = {key: _why_stale(step, state, key, wanted) for key, wanted in inputs.items()}
    return Plan(inputs, {key: why for key, why in reasons.items() if why}, gone(step, state))


def gone(step: Step, state: State) -> list[str]:
    wanted = set(step.keys(state))
    if step.wrong_site == "remove":
        wanted = {key for key in wanted if not wrong_settings(step, state, key)}
    return sorted({*state.done[step.name], *state.failed[step.name]} - wanted)


def wrong_settings(step: Step, state: State, key: str) -> str | None:
    may_be_wrong = state.has_wrong_sites and step.per in SITES
    return state.settings.wrong(str(step.per), key) if may_be_wrong else None


def _waits(step: Step, state: State, key: str) -> bool:
    """Whether what it would be made from is not ready."""
    if step.per in SITES and not step.listed:
        statuses = state.terminals if step.per == "terminal" else state.stations
        if key not in statuses:
            return True
    if not step.background:
        return False
    upstream = (STEPS[dep.asset] for dep in step.deps if not dep.part)
    return not all(is_current(each, state, key) for each in upstream if each.background)


def is_current(step: Step, state: State, key: str) -> bool:
    planned = plan(step, state)
    return key in planned.inputs and key not in planned.stale and key not in state.failed[step.name]


def _why_stale(step: Step, state: State, key: str, wanted: Inputs) -> str | None:
    if failed := state.failed[step.name].get(key):
        if failed.final_for == wanted.fingerprint:
            return None
        return FAILED if failed.tried_for == wanted.fingerprint else "its inputs changed"
    done = state.done[step.name].get(key)
    if done is None:
        return NEW
    if done.settings != wanted.settings:
        return "its settings changed"
    if done.code != wanted.code:
        return "the code changed"
    if done.inputs != wanted.deps:
        return "its inputs changed"
    if not all(map(state.project.has, done.files)):
        return "one of its files is missing"
    if done.hourly != wanted.hourly and not 0 <= state.now - done.made < HOURLY_S:
        return "there are newer readings"
    return None
