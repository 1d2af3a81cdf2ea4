"""Run one step's assets in this process, recorded in the project's Dagster instance."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any

import dagster as dg

from spanwatch.assets.execute import Executed
from spanwatch.assets.state import load_state
from spanwatch.assets.step import Step
from spanwatch.pipelines.graph import ALONE_TAG, PartitionsFailed, discovery_assets, step_assets
from spanwatch.pipelines.partitions import key_of, register
from spanwatch.resources.history import STEP as DISCOVERY
from spanwatch.resources.instance import open_instance
from spanwatch.resources.project import Project

UNFINISHED = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
]
# Recording this many fresh partitions costs about as much as starting one more run.
_WIDEST_GAP = 25


class Launcher:
    """The caller holds the lock of the chain that it launches.

    Given what was `done` already, a run only records it.
    """

    def __init__(self, project: Project, instance: dg.DagsterInstance | None = None) -> None:
        self._project = project
        self._closing = ExitStack()
        self._instance = instance or self._closing.enter_context(open_instance(project))

    def discover(self, done: int | None = None, **config: Any) -> None:
        with self._project.locks.hold(DISCOVERY):
            self._run(discovery_assets(done), DISCOVERY, config, {})

    def register(self) -> None:
        register(self._instance, load_state(self._project))

    def step(self, step: Step, keys: list[str], force: bool, done: Executed | None = None) -> None:
        assets, config = step_assets(step, done), {"force": force, "only": keys}
        if not step.partitioned:
            self._run(assets, step.chain, config, {})
            return
        names = {key_of(name): name for name in keys}
        order = self._instance.get_dynamic_partitions(f"{step.key}s")
        if not names.keys() <= set(order):
            self.register()
            order = self._instance.get_dynamic_partitions(f"{step.key}s")
        for group in _groups([i for i, key in enumerate(order) if key in names]):
            ends = {
                "dagster/asset_partition_range_start": order[group[0]],
                "dagster/asset_partition_range_end": order[group[-1]],
            }
            self._run(
                assets, step.chain, {**config, "only": [names[order[i]] for i in group]}, ends
            )

    def catch_up(self) -> str | None:
        """Each run is recorded as it goes, or raises."""
        return None

    def close(self) -> None:
        self._closing.close()

    def _run(
        self, assets: dg.AssetsDefinition, chain: str, config: dict[str, Any], tags: dict[str, str]
    ) -> None:
        # We hold this chain's lock, so a run of it that is still open was killed.
        for run in self._instance.get_runs(
            dg.RunsFilter(statuses=UNFINISHED, tags={ALONE_TAG: chain})
        ):
            self._instance.report_run_failed(run, "Its process ended before it did.")
        with suppress(PartitionsFailed):
            dg.materialize(
                [assets],
                instance=self._instance,
                resources={"project": self._project},
                tags={**tags, ALONE_TAG: chain},
                run_config={
                    "ops": {assets.op.name: {"config": config}},
                    "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
                },
            )


def _groups(positions: list[int]) -> Iterator[list[int]]:
    group: list[int] = []
    for position in positions:
        if group and position - group[-1] > _WIDEST_GAP:
            yield group
            group = []
        group.append(position)
    if group:
        yield group
