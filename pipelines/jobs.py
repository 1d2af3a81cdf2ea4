"""The jobs that the sensor, the schedules and the UI launch."""

import time
from typing import Any

import dagster as dg

from spanwatch.assets.steps import STEPS
from spanwatch.pipelines.partitions import PARTITIONS
from spanwatch.pipelines.refresh import CHAINS, Refresh, Scope
from spanwatch.resources.folder import changed_since, list_files
from spanwatch.resources.project import Project


class UpdateConfig(dg.Config):
    files: list[str] | None = None
    growing: list[str] = []


def _refresh(context: dg.OpExecutionContext, scope: Scope) -> None:
    refresh = Refresh(context.resources.project, scope, context.instance)
    refresh.run()
    context.log.info("Brought up to date: %s", refresh.redone or "nothing was stale")


def _update_job(chain: str) -> dg.JobDefinition:
    @dg.op(name=f"refresh_{chain}", required_resource_keys={"project"})
    def update(context: dg.OpExecutionContext, config: UpdateConfig) -> None:
        # The sensor reads this lock to tell a run that is alive from one that was killed.
        with context.resources.project.locks.hold(context.job_name):
            _refresh(context, Scope([chain], files=config.files, growing=config.growing))

    @dg.job(name=f"update_{chain}", description=f"Read new files and redo what is stale in {chain}")
    def job() -> None:
        update()

    return job


UPDATE_JOBS = {chain: _update_job(chain) for chain in CHAINS}


@dg.op(required_resource_keys={"project"})
def refresh_season(context: dg.OpExecutionContext) -> None:
    project: Project = context.resources.project
    lately = time.time() - project.settings.run.settle_s
    # A file that may still be arriving is left to the sensor.
    files = [f for f, stamp in list_files(project.root).items() if not changed_since(stamp, lately)]
    _refresh(
        context, Scope(["icing"], {"season": [context.partition_key]}, files=files, strict=False)
    )


@dg.job(partitions_def=PARTITIONS["season"])
def reprocess_season() -> None:
    """Update a season's terminals, cluster the archive and rewrite the season's report."""
    refresh_season()


def _backfill_job(key: str) -> Any:
    steps = [s for s in STEPS if s.partitioned and s.key == key and not s.on_request]
    return dg.define_asset_job(
        f"backfill_{key}s",
        [asset for step in steps for asset in step.assets],
        description=f"The assets of chosen {key}s; the sensor then carries them to the reports",
    )


JOBS = (
    *UPDATE_JOBS.values(),
    reprocess_season,
    _backfill_job("terminal"),
    _backfill_job("station"),
)
