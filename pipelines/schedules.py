"""The nightly and the closing run of a season, submissions to TROLIE, downloads and upkeep."""

from datetime import timedelta
from socket import gethostname
from zlib import crc32

import dagster as dg

from spanwatch.assets.downloads import is_due as is_download_due
from spanwatch.pipelines.upkeep import is_due, keep_up_job
from spanwatch.resources.project import Project, named_root
from spanwatch.seasons import season_of
from spanwatch.settings.project import Settings
from spanwatch.settings.trolie import EVERY_MINUTES


@dg.schedule(
    name="submit_ratings",
    job_name="submit_ratings",
    cron_schedule=f"*/{EVERY_MINUTES} * * * *",
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
def submissions() -> dg.RunRequest | dg.SkipReason:
    """Send the ratings that are due, if the settings name a server."""
    if not Project(named_root()).settings.trolie.url:
        return dg.SkipReason("No url is set under [trolie].")
    return dg.RunRequest(tags={"dagster/priority": "1"})


@dg.schedule(
    name=keep_up_job.name,
    job=keep_up_job,
    cron_schedule="7-57/10 * * * *",  # clear of the round minutes at which exports tend to come
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
def upkeep() -> dg.RunRequest | dg.SkipReason:
    """Compact the history, and delete the runs that are older than `run.keep_runs_hours`."""
    return dg.RunRequest() if is_due(Project(named_root())) else dg.SkipReason("It is not due.")


@dg.schedule(
    name="download_forecasts",
    job_name="download_forecasts",
    # Services ask that programs do not all call at the same minute.
    cron_schedule=f"{3 + crc32(gethostname().encode()) % 55} * * * *",
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
def downloads() -> dg.RunRequest | dg.SkipReason:
    """Download the forecasts that are due, if the settings name a service."""
    project = Project(named_root())
    if not (project.settings.forecasts.download or is_download_due(project)):
        return dg.SkipReason("No download is set under [forecasts].")
    return dg.RunRequest()


def season_schedules(settings: Settings) -> list[dg.ScheduleDefinition]:
    month = settings.season_start_month
    return [
        _schedule("nightly_season", "30 1 * * *", timedelta(0), settings),
        # On the new season's second day, when the old one's last exports are in.
        _schedule("close_season", f"30 3 2 {month} *", timedelta(days=7), settings),
    ]


def _schedule(name: str, cron: str, back: timedelta, settings: Settings) -> dg.ScheduleDefinition:
    def request(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        when = context.scheduled_execution_time - back
        season = season_of(when, settings.zone, settings.season_start_month)
        context.instance.add_dynamic_partitions("seasons", [season])
        return dg.RunRequest(partition_key=season)

    return dg.ScheduleDefinition(
        name=name,
        job_name="reprocess_season",
        cron_schedule=cron,
        execution_timezone=settings.zone,
        execution_fn=request,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
