"""Which runs a stage needs. A command and the sensor both ask here, and launch the answer."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby, takewhile
from typing import Any

import dagster as dg

from spanwatch.assets.events import why_red
from spanwatch.assets.files import STATUS_ASSETS, partitioned_steps
from spanwatch.fingerprints import digest
from spanwatch.folder import CONTENTS, stamp
from spanwatch.pipelines.jobs import FRONT, STAGES, Stage
from spanwatch.resources.partitions import PARTITIONS, key_of, name_of, names_of, seasons_of
from spanwatch.resources.state import WHOLE, Failed, State
from spanwatch.resources.steps import FAILED, STEPS, Step, gone, plan

FIRST_TAG, LAST_TAG = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"
WORK_TAG = "spanwatch/work"  # a fingerprint of what a run is to do, so that it is not asked twice

Work = dict[str, dict[str, str]]  # a fingerprint by asset and key


@dataclass(frozen=True)
class Planner:
    state: State
    instance: Callable[[], dg.DagsterInstance]  # opened only if there is work
    may_retry: Callable[[Step, Failed], bool]
    only: Mapping[str, list[str]] = field(default_factory=dict)  # terminals, stations or seasons
    fills_in: bool = False  # whether to run an idle asset once, lest it look missing

    def read(self, chain: str, configs: Mapping[str, Any], then: list[str]) -> dg.RunRequest:
        """A run that reads folders, each with its config, and goes on to the assets `then`."""
        ops = {CONTENTS[folder]: {"config": config} for folder, config in configs.items()}
        files = [file for config in configs.values() for file in config.get("only", ())]
        work = (
            [(file, stamp(self.state.project.root / file)) for file in files],
            self.state.settings,
        )
        request = self._request(STAGES[chain].live.job, [*ops, *then], work)
        request.run_config["ops"].update(ops)
        return request

    def runs(self, stage: Stage, then: Collection[str] = ()) -> Iterator[dg.RunRequest]:
        """Runs for what is stale, and then for what failed. `then` are assets to end each with."""
        for retry in (False, True):
            yield from self._runs(stage, {a: self._due(a, retry) for a in stage.assets}, then)

    def corrections(self, stage: Stage) -> Iterator[dg.RunRequest]:
        """Runs for the partitions whose colour in Dagster is wrong.

        A site that failed in a run with no partitions is not yet red. One that shared a run with a
        failure is red, though sound.
        """
        yield from self._runs(stage, {asset: self._miscoloured(asset) for asset in stage.assets})

    def is_missing(self, asset: str) -> bool:
        """Whether Dagster has never seen it made."""
        return not self.instance().get_latest_materialization_event(dg.AssetKey(asset))

    def chosen(self, step: Step) -> list[str] | None:
        """The keys to which the work is limited, if it is."""
        names = self.only.get(step.per or "")
        if step.per != "terminal" or "season" not in self.only:
            return names
        terminals = names or self.state.sites["icing"]
        return [n for n in terminals if seasons_of(self.state, n) & set(self.only["season"])]

    def _due(self, asset: str, retry: bool) -> dict[str, str]:
        step, state = STEPS[asset], self.state
        planned, chosen = plan(step, state), self.chosen(step)
        keys = planned.stale.keys() if chosen is None else planned.stale.keys() & set(chosen)
        failed = {key for key in keys if planned.stale[key] == FAILED}
        if retry:
            attempts = {key: state.failed[step.name][key] for key in failed}
            return {k: str(f.tried_s) for k, f in attempts.items() if self.may_retry(step, f)}
        due = {key: planned.inputs[key].fingerprint + planned.stale[key] for key in keys - failed}
        if is_partitioned(asset):
            return due
        if self.fills_in and not failed and self.is_missing(asset):
            due.setdefault(WHOLE, "missing")
        removes = partitioned_steps(STATUS_ASSETS[asset]) if asset in STATUS_ASSETS else [step]
        return due | {key: f"gone from {s.name}" for s in removes for key in gone(s, state)}

    def _miscoloured(self, asset: str) -> dict[str, str]:
        step, state = STEPS[asset], self.state
        if not is_partitioned(asset) or not (names := names_of(state, str(step.per))):
            return {}
        colours = self.instance().get_status_by_partition(
            dg.AssetKey(asset), [key_of(name) for name in names], PARTITIONS[str(step.per)]
        )
        wrong = {}
        due = {key for key, why in plan(step, state).stale.items() if why != FAILED}
        for name in set(names) - due:
            status = (colours or {}).get(key_of(name))
            is_done = name in state.done[step.name]
            wanted = "FAILED" if why_red(step, state, name) else "MATERIALIZED" if is_done else None
            if wanted and (status and status.name) not in (wanted, "IN_PROGRESS"):
                wrong[name] = wanted
        return wrong

    def _runs(
        self, stage: Stage, work: Work, then: Collection[str] = ()
    ) -> Iterator[dg.RunRequest]:
        """Each run has the assets with work and all after them, for one range of partitions."""
        assets = _with_downstream(stage, [asset for asset in work if work[asset]])
        by_partition = [asset for asset in assets if is_partitioned(asset)]
        if not by_partition:
            if assets:
                yield self._request(stage.job, [*assets, *then], work)
            return
        steps = [STEPS[asset] for asset in by_partition]
        due = {key for asset in by_partition for key in work[asset]}
        for names in self._ranges(steps, due):
            ours = [
                a for a in work if work[a] and (a not in by_partition or work[a].keys() & names)
            ]
            selected = _with_downstream(stage, ours)
            tags = {FIRST_TAG: key_of(names[0]), LAST_TAG: key_of(names[-1])}
            yield self._request(stage.job, selected, (work, names), tags)
        if (
            not due
        ):  # Which partitions have work is known only once the assets before them have run.
            first = takewhile(lambda asset: not is_partitioned(asset), assets)
            yield self._request(stage.job, list(first), work)

    def _ranges(self, steps: list[Step], due: set[str]) -> Iterator[list[str]]:
        """Ranges that cover the due partitions. A failure ends a run, so those are kept apart."""
        chosen = self.chosen(steps[0])

        def kind(name: str) -> tuple[bool, tuple[bool, ...]]:
            failing = tuple(bool(why_red(step, self.state, name)) for step in steps)
            return chosen is None or name in chosen, failing

        keys = self.instance().get_dynamic_partitions(f"{steps[0].per}s")
        for (is_chosen, _), group in groupby(map(name_of, keys), kind):
            names = list(group)
            places = [place for place, name in enumerate(names) if name in due]
            if is_chosen and places:
                yield names[places[0] : places[-1] + 1]

    def _request(
        self, job: str, assets: list[str], work: object, tags: Mapping[str, str] | None = None
    ) -> dg.RunRequest:
        limits = {asset: self.chosen(STEPS[asset]) for asset in assets if asset in STEPS}
        ops = {
            asset: {"config": {"only": only}} for asset, only in limits.items() if only is not None
        }
        selected = [
            *assets,
            *(a for n in assets if is_partitioned(n) for a in STEPS[n].assets[1:]),
        ]
        return dg.RunRequest(
            job_name=job,
            asset_selection=[dg.AssetKey(asset) for asset in selected],
            run_config={"ops": ops},
            tags={**(tags or {}), WORK_TAG: digest(assets, work)},
        )


def is_partitioned(asset: str) -> bool:
    return asset in STEPS and STEPS[asset].partitioned and asset not in STATUS_ASSETS


def _with_downstream(stage: Stage, first: Collection[str]) -> list[str]:
    assets: list[str] = []
    for asset in stage.assets:
        if asset in first or any(dep.asset in assets for dep in STEPS[asset].deps):
            assets.append(asset)
    return assets


def broken_assets(state: State) -> list[str]:
    """What is wrong with each asset that operators wait for, and that has failed as a whole."""
    stages = [*(chain.live for chain in STAGES.values()), FRONT]
    assets = dict.fromkeys(asset for stage in stages for asset in stage.assets)
    failures = {asset: state.failed[asset].get(WHOLE) for asset in assets}
    return [f"{asset} failed: {failed.error}" for asset, failed in failures.items() if failed]
