"""Which run comes next. The command line and the sensor both ask here, and launch the answer.

What is stale is known only once the jobs before it have run, so a pass over the jobs is planned
one run at a time.
"""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from spanwatch.pipelines.jobs import CHAINS, JOBS, PARENTS, Stages
from spanwatch.resources.partitions import key_of, name_of, register, seasons_of
from spanwatch.resources.project import Project
from spanwatch.resources.results import remove_gone
from spanwatch.resources.staleness import RULES, Job, Rule, plan
from spanwatch.resources.state import WHOLE, State, load_state

FIRST_TAG, LAST_TAG = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"
RETRY_S = 120
_LONGEST_RETRY_S = 3600
# Reporting this many fresh partitions costs about as much as starting one more run.
_WIDEST_GAP = 300


@dataclass(frozen=True)
class Scope:
    """Which part of a project to bring up to date."""

    chains: Collection[str] = CHAINS
    names: dict[str, list[str]] = field(default_factory=dict)  # by terminal, station or season
    force: bool = False
    studies: bool = False

    def narrow(self, rule: Rule, state: State, keys: Collection[str]) -> list[str]:
        if rule.key in self.names:
            keys = [key for key in keys if key in self.names[rule.key]]
        if rule.key == "terminal" and "season" in self.names:
            keys = [key for key in keys if seasons_of(state, key) & {*self.names["season"]}]
        return list(keys) if self.studies or not rule.job.on_request else []

    def forces(self, rule: Rule) -> bool:
        return self.force and rule.job.on_request == self.studies


@dataclass
class Agenda:
    """How far a pass has come. It is plain data, so that the sensor can keep it in its cursor."""

    position: int = 0  # of the job in hand
    started: float = field(default_factory=time.time)
    steps: list[str] = field(default_factory=list)  # of the last run
    names: list[str] | None = None  # its partitions
    # Dagster gives up on what lies after a failed asset, and shows it as failed until it has run.
    unreached: dict[str, list[str]] = field(default_factory=dict)
    # Work that a run could not do: its fingerprint, when it was tried, and how long to wait.
    put_off: dict[str, tuple[str, float, float]] = field(default_factory=dict)

    def next_run(
        self, project: Project, instance: Any, jobs: Stages, scope: Scope
    ) -> dg.RunRequest | None:
        """The first of the jobs that has work, cut down to it. `instance()` opens Dagster's."""
        for self.position in range(self.position, len(jobs)):  # noqa: B020
            (job, rules), due = list(jobs.items())[self.position], dict[Rule, set[str]]()
            for rule in rules:
                if job.partitions and not due:  # no run can be given a partition that is gone
                    remove_gone(rule, load_state(project))
                if keys := self._due(rule, load_state(project), scope):
                    due[rule] = keys
            if due:
                return self._request(job, rules, due, load_state(project), instance(), scope)
        return None

    def note_end(
        self,
        project: Project,
        instance: dg.DagsterInstance,
        run: dg.DagsterRun | None,
        scope: Scope,
    ) -> None:
        """Take in how the last run ended, or that it never started."""
        starts = instance.all_logs(run.run_id, dg.DagsterEventType.STEP_START) if run else []
        reached = {entry.step_key for entry in starts} or set(self.steps)
        state, now = load_state(project), time.time()
        for name in self.steps:
            rule, waiting = RULES[name], set(self.unreached.pop(name, ()))
            if name not in reached:
                self.unreached[name] = sorted(waiting.union(self.names or [WHOLE]))
                continue
            if waiting := waiting.difference(self.names or waiting):
                self.unreached[name] = sorted(waiting)
            left = self._stale(rule, state, scope)
            for key in left.keys() & set(self.names or left):
                failed = not (run and run.is_success)
                self.defer(f"{name}/{key}", left[key], now, RETRY_S if failed else 5)
        # A result that the clock makes stale again at once must not hold up the jobs after it.
        self.position += (
            bool(self.steps) and not self.names and self.unreached.keys().isdisjoint(self.steps)
        )
        self.steps = []

    def defer(self, work: str, fingerprint: str, now: float, wait_s: float) -> None:
        """Wait before trying again, and twice as long each time, unless it is a warning."""
        before, _, waited_s = self.put_off.get(work, ("", 0, 0))
        if before == fingerprint and "_deliveries/" not in work:
            wait_s = min(max(2 * waited_s, wait_s), _LONGEST_RETRY_S)
        self.put_off[work] = fingerprint, now, wait_s

    def is_deferred(self, work: str, fingerprint: str) -> bool:
        before, when, wait_s = self.put_off.get(work, ("", 0, 0))
        return when >= self.started or (before == fingerprint and time.time() < when + wait_s)

    def next_pass(self) -> "Agenda":
        lately = time.time() - 2 * _LONGEST_RETRY_S
        return Agenda(put_off={work: put for work, put in self.put_off.items() if put[1] > lately})

    def _stale(self, rule: Rule, state: State, scope: Scope) -> dict[str, str]:
        planned = plan(rule.name, state)
        keys = scope.narrow(rule, state, planned.needs if scope.forces(rule) else planned.stale)
        gone = dict.fromkeys(() if rule.job.partitions else planned.gone, "gone")
        return {key: rule.fingerprint(planned.needs[key]) for key in keys} | gone

    def _due(self, rule: Rule, state: State, scope: Scope) -> set[str]:
        stale = self._stale(rule, state, scope)
        due = {key for key in stale if not self.is_deferred(f"{rule.name}/{key}", stale[key])}
        unreached = self.unreached.get(rule.name, ())
        return due | {key for key in unreached if key == WHOLE or key in state.done[rule.name]}

    def _request(
        self,
        job: Job,
        offered: list[Rule],
        due: dict[Rule, set[str]],
        state: State,
        instance: dg.DagsterInstance,
        scope: Scope,
    ) -> dg.RunRequest:
        register(instance, state)
        tags, self.names = {}, None
        if job.partitions:
            order = [name_of(key) for key in instance.get_dynamic_partitions(f"{job.partitions}s")]
            self.names = _first_range(order, due, state, scope)
            due = {rule: keys for rule, keys in due.items() if not keys.isdisjoint(self.names)}
            tags = {FIRST_TAG: key_of(self.names[0]), LAST_TAG: key_of(self.names[-1])}
        rules: list[Rule] = []
        for rule in offered:
            if rule in due or any(parent in rules for parent in PARENTS[rule]):
                rules.append(rule)
        self.steps = [rule.name for rule in rules]
        ops: dict[str, Any] = {r.name: {"config": {"force": scope.forces(r)}} for r in rules}
        for rule in rules:
            if rule.key in scope.names or (rule.key == "terminal" and "season" in scope.names):
                sites = {*state.history.pieces["icing"], *scope.names.get(rule.key, ())}
                ops[rule.name]["config"]["only"] = sorted(scope.narrow(rule, state, sites))
        return dg.RunRequest(
            job_name=job.name,
            asset_selection=[dg.AssetKey(asset) for rule in rules for asset in rule.assets],
            run_config={"ops": ops},
            tags=tags,
        )


def _first_range(
    order: list[str], due: dict[Rule, set[str]], state: State, scope: Scope
) -> list[str]:
    """A run covers a range of partitions. It leaves out those that would cut its job short."""
    first, wanted = next(iter(due)), set[str]().union(*due.values())
    rules = JOBS[first.job]
    sound = set(order)
    if len(rules) > 1:
        sound = set(scope.narrow(first, state, state.done[first.name]))
        sound = sound.difference(*(state.failed[rule.name] for rule in rules))
    start = end = next(at for at, name in enumerate(order) if name in wanted)
    for at in range(start + 1, len(order)):
        if order[at] in wanted:
            end = at
        elif order[at] not in sound or at - end > _WIDEST_GAP:
            break
    return order[start : end + 1]
