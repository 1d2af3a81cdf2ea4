"""How to tell which of an asset's results are stale, without running anything."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from spanwatch.fingerprints import code_digest, digest
from spanwatch.resources.state import State

NEW = "not computed yet"
HEAVY_EVERY_S = 3600


@dataclass(frozen=True)
class Need:
    """Fingerprints of what one result should be made from."""

    inputs: str
    settings: str = ""
    wrong: str | None = None  # what is wrong in the site's settings, so that it cannot be made
    recent: str = ""  # inputs whose change can wait until the result is `HEAVY_EVERY_S` old


@dataclass(frozen=True)
class Job:
    """Assets that can share a run. They hold their lane's lock while they work."""

    name: str
    chain: str
    description: str
    partitions: str | None = None  # terminal, station or season
    on_request: bool = False  # left out of an ordinary run
    urgent: bool = False  # whether operators wait for it, so that it waits for no other kind
    group: str | None = None  # of its assets in the UI; by default its chain

    @property
    def lane(self) -> str:
        """Jobs in different lanes may run at the same time."""
        return self.chain if self.urgent else f"{self.chain} background"


@dataclass(frozen=True, eq=False)
class Rule:
    """What an asset's function reads and writes. `assets.declare.stored` explains the fields."""

    name: str
    job: Job
    assets: tuple[str, ...]
    deps: tuple[str, ...]
    needs: Callable[[State], dict[str, Need]]
    key: str | None
    module: str  # in which it is declared
    adds_to: tuple[str, ...]
    by_stretch: tuple[str, ...]
    wrong_site: Literal["fail", "keep", "remove"]

    @cached_property
    def code_version(self) -> str:
        return code_digest(self.module)

    def fingerprint(self, need: Need) -> str:
        return need.inputs + need.settings + self.code_version


RULES: dict[str, Rule] = {}  # filled as the assets are declared


@dataclass(frozen=True)
class Plan:
    needs: dict[str, Need]
    stale: dict[str, str]  # why, by key
    gone: list[str]  # results whose input has been taken back


def plan(name: str, state: State) -> Plan:
    if name not in state.plans:
        state.plans[name] = _plan(RULES[name], state)
    return state.plans[name]


def _plan(rule: Rule, state: State) -> Plan:
    needs, kept = rule.needs(state), set()
    for key in list(needs) if rule.key in ("terminal", "station") else ():
        if wrong := state.settings.wrong(str(rule.key), key):
            del needs[key]
            if rule.wrong_site == "fail":
                needs[key] = Need("", digest(wrong), wrong)
            elif rule.wrong_site == "keep":
                kept.add(key)
    stale = {key: why for key, need in needs.items() if (why := _why_stale(rule, state, key, need))}
    gone = sorted({*state.done[rule.name], *state.failed[rule.name]}.difference(needs, kept))
    return Plan(needs, stale, gone)


def _why_stale(rule: Rule, state: State, key: str, need: Need) -> str | None:
    if failed := state.failed[rule.name].get(key):
        return None if failed.final_for == rule.fingerprint(need) else "its last attempt failed"
    done = state.done[rule.name].get(key)
    if done is None:
        return NEW
    if done.settings != need.settings:
        return "its settings changed"
    if done.code != rule.code_version:
        return "the code changed"
    if done.inputs != need.inputs:
        return "its inputs changed"
    if not all(map(state.project.has, done.facts.get("files", ()))):
        return "one of its files is missing"
    if need.recent and need.recent != done.facts.get("recent"):
        is_young = 0 <= time.time() - done.facts.get("made", 0) < HEAVY_EVERY_S
        return None if is_young else "there are newer readings"
    return None
