"""The Dagster definitions of the project that `SPANWATCH_PROJECT` names."""

import multiprocessing
import os
import sys
from typing import Any

import dagster as dg

from spanwatch.errors import SettingsError
from spanwatch.pipelines.jobs import ASSET_JOBS, ASSETS, CHECKS, JOBS
from spanwatch.pipelines.schedules import SUBMIT_RATINGS, season_schedules, submissions, upkeep
from spanwatch.pipelines.sensors import new_files
from spanwatch.pipelines.upkeep import keep_up_job
from spanwatch.resources.alerts import Alerts
from spanwatch.resources.discovery import FileHistory
from spanwatch.resources.models import ModelStore
from spanwatch.resources.pool import Pool
from spanwatch.resources.project import Project, named_root
from spanwatch.resources.update import WarehouseResource
from spanwatch.settings.project import Settings

_BACKGROUND = {keep_up_job.name, *(job.name for job in JOBS if not job.urgent)}


class ProjectFolder(dg.ConfigurableResource[Project]):
    """The folder that `SPANWATCH_PROJECT` names, with its settings and its history of files."""

    queue_s: float = 6 * 3600  # nobody sits waiting for a launched run

    def create_resource(self, context: dg.InitResourceContext) -> Project:
        is_launched = multiprocessing.parent_process() and sys.platform != "win32"
        if is_launched and context.run and context.run.job_name in _BACKGROUND:
            # The process is this run's own, and must leave the cores to the urgent ones.
            os.nice(19)
        return Project(named_root(), queue_s=self.queue_s)


def _settings() -> Settings:
    # The graph is worth showing even without a sound project; the sensor says what is wrong.
    try:
        return Project(named_root()).settings
    except SettingsError:
        return Settings()


def definitions(project: Any) -> dg.Definitions:
    """The definitions for a `ProjectFolder`, or for a `Project` that a command has opened."""
    return dg.Definitions(
        assets=ASSETS,
        asset_checks=CHECKS,
        jobs=[*ASSET_JOBS.values(), SUBMIT_RATINGS, keep_up_job],
        schedules=[*season_schedules(_settings()), submissions, upkeep],
        sensors=[new_files],
        resources={
            "warehouse": WarehouseResource(project=project),
            "history": FileHistory(project=project),
            "models": ModelStore(project=project),
            "alerts": Alerts(project=project),
            "pool": Pool(project=project),
        },
        executor=dg.in_process_executor,  # the assets spread their own work, through the pool
    )


defs = definitions(ProjectFolder())
