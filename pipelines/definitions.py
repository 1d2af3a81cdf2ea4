"""The Dagster definitions of the project that `SPANWATCH_PROJECT` names."""

import multiprocessing
import os
import sys
from collections.abc import Iterator

import dagster as dg

from spanwatch.errors import SettingsError
from spanwatch.pipelines.jobs import ASSETS, JOBS
from spanwatch.pipelines.schedules import downloads, season_schedules, submissions, upkeep
from spanwatch.pipelines.sensors import LANE_TAG, new_files
from spanwatch.pipelines.upkeep import keep_up_job
from spanwatch.resources.project import Project, named_root
from spanwatch.settings.project import Settings

_QUEUE_S = 6 * 3600  # Nobody sits waiting for a launched run.
# It leaves three quarters of a shared core to an update, yet finishes on a busy machine.
_BACKGROUND_NICENESS = 5


def definitions(opened: Project | None = None) -> dg.Definitions:
    """`opened` is the project of a command, which runs the jobs in its own process."""

    @dg.resource(description="The project's folder, with its settings, history and warehouse")
    def project(context: dg.InitResourceContext) -> Iterator[Project]:
        run = context.run
        has_own_process = multiprocessing.parent_process() and sys.platform != "win32"
        if has_own_process and run and run.tags.get(LANE_TAG, "").endswith("background"):
            os.nice(_BACKGROUND_NICENESS)
        ours = opened or Project(named_root(), queue_s=_QUEUE_S)
        with ours.locks.alive(run.run_id if run else "none"), ours.warehouse.kept_open():
            yield ours

    return dg.Definitions(
        assets=ASSETS,
        jobs=[*JOBS, keep_up_job],
        schedules=[*season_schedules(_settings()), submissions, downloads, upkeep],
        sensors=[new_files],
        resources={"project": project},
        executor=dg.in_process_executor,  # The assets spread their own work over the cores.
    )


def _settings() -> Settings:
    # The graph is worth showing even without a sound project; the sensor says what is wrong.
    try:
        return Project(named_root()).settings
    except SettingsError:
        return Settings()


defs = definitions()
