"""The Dagster definitions of the project that `SPANWATCH_PROJECT` names."""

import dagster as dg

from spanwatch.assets.steps import STEPS
from spanwatch.errors import SettingsError
from spanwatch.pipelines.graph import discovery_assets, step_assets
from spanwatch.pipelines.jobs import JOBS
from spanwatch.pipelines.schedules import season_schedules
from spanwatch.pipelines.sensors import new_files
from spanwatch.resources.project import Project, named_root
from spanwatch.settings.project import Settings

# Nobody sits waiting for a launched run, so it may queue behind a long one.
_QUEUE_S = 6 * 3600


@dg.resource(description="The project folder, with its settings and warehouse")
def project(_: dg.InitResourceContext) -> Project:
    return Project(named_root(), queue_s=_QUEUE_S)


def _settings() -> Settings:
    # The graph is worth showing even without a sound project; the sensor says what is wrong.
    try:
        return Project(named_root()).settings
    except SettingsError:
        return Settings()


defs = dg.Definitions(
    assets=[discovery_assets(), *map(step_assets, STEPS)],
    jobs=JOBS,
    schedules=season_schedules(_settings()),
    sensors=[new_files],
    resources={"project": project},
    # The steps spread their own work over the cores or the cluster.
    executor=dg.in_process_executor,
)
