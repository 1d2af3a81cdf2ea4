"""Keep `.spanwatch` from growing with the number of updates."""

import time
from collections.abc import Sequence
from itertools import product

import dagster as dg

from spanwatch.clocks.zones import utc
from spanwatch.pipelines.jobs import JOB_NAMES
from spanwatch.pipelines.planning import FIRST_TAG, LAST_TAG
from spanwatch.resources.history import compact
from spanwatch.resources.models import delete_unused_models
from spanwatch.resources.project import Project
from spanwatch.resources.state import load_state

_PARTITIONS = {
    "analyse_terminals": "terminals",
    "analyse_stations": "stations",
    "study_stations": "stations",
    "reprocess_season": "seasons",
}
_ENDED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


def is_due(project: Project) -> bool:
    """Upkeep is done ten times in the period for which runs are kept."""
    stamp, every_s = project.state / "upkeep", 360 * project.settings.run.keep_runs_hours
    return not (stamp.exists() and 0 <= time.time() - stamp.stat().st_mtime < every_s)


def keep_up(project: Project, instance: dg.DagsterInstance) -> None:
    project.state.mkdir(exist_ok=True)
    (project.state / "upkeep").touch()
    compact(project)
    delete_unused_models(load_state(project))
    prune_runs(instance, time.time() - 3600 * project.settings.run.keep_runs_hours)


def prune_runs(instance: dg.DagsterInstance, before: float) -> None:
    """Delete our runs that ended before a time, but for those that hold a partition's last state.

    That is its last run, and its last run that succeeded.
    """
    orders = {name: instance.get_dynamic_partitions(name) for name in {*_PARTITIONS.values()}}
    tried: set[tuple[object, str]] = set()
    made: set[tuple[object, str]] = set()
    for record in instance.get_run_records(dg.RunsFilter(statuses=_ENDED)):  # newest first
        run = record.dagster_run
        if run.job_name not in JOB_NAMES:
            continue
        names = _partitions(run, orders.get(_PARTITIONS.get(run.job_name, ""), []))
        covered = set(product(run.asset_selection or [run.job_name], names))
        is_last = not covered <= (made if run.is_success else tried)
        if not is_last and record.update_timestamp < utc(before):
            instance.delete_run(run.run_id)
        tried |= covered
        made |= covered if run.is_success else set()


def _partitions(run: dg.DagsterRun, order: Sequence[str]) -> Sequence[str]:
    first, last = (
        run.tags.get(tag, run.tags.get("dagster/partition", "")) for tag in (FIRST_TAG, LAST_TAG)
    )
    if first in order and last in order:
        return order[order.index(first) : order.index(last) + 1]
    return [f"{first}...{last}"]  # none, or a range that has lost an end


@dg.op
def upkeep(context: dg.OpExecutionContext, project: dg.ResourceParam[Project]) -> None:
    keep_up(project, context.instance)


@dg.job(name="keep_up", description="Compact the history, and delete old models and runs")
def keep_up_job() -> None:
    upkeep()
