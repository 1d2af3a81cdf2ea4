"""Runs whose process was killed, which Dagster would show as started for ever."""

import time

import dagster as dg

from spanwatch.pipelines.jobs import JOB_NAMES
from spanwatch.resources.project import Project

_BEGUN = [
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
]
_START_S = 120  # by when a run has taken its lock


def fail_orphans(instance: dg.DagsterInstance, project: Project) -> None:
    for record in instance.get_run_records(dg.RunsFilter(statuses=_BEGUN)):
        run = record.dagster_run
        ours = run.job_name in JOB_NAMES or run.job_name.startswith("__")
        overdue = ours and time.time() - record.update_timestamp.timestamp() > _START_S
        alive = project.locks.is_alive(run.run_id)
        if alive is False or (alive is None and overdue):
            latest = instance.get_run_by_id(run.run_id)  # it may have just ended by itself
            if latest and not latest.is_finished:
                instance.report_run_failed(
                    latest,
                    "This run's process was killed or crashed. The next run finishes its work.",
                )
