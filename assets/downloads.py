"""The optional download of forecasts. The clock makes it due, so it has a run of its own."""

import dagster as dg

from spanwatch.assets.events import Events, check_results, check_specs, spec
from spanwatch.downloads import Downloads
from spanwatch.fingerprints import code_digest
from spanwatch.resources.project import Project
from spanwatch.resources.state import load_state

DOWNLOADS = "weather_downloads"  # the asset, and the step of its rows in `input_problems`


def is_due(project: Project) -> bool:
    """Whether there are forecasts to fetch, or failures to clear of a service no longer set."""
    if project.settings.forecasts.download:
        return Downloads(project).is_due()
    with project.warehouse.read() as session:
        return bool(session.rows("FROM input_problems WHERE step = ? LIMIT 1", [DOWNLOADS]))


@dg.multi_asset(
    specs=[spec(DOWNLOADS, "inputs", (), code_digest(__name__))],
    check_specs=check_specs([DOWNLOADS]),
)
def weather_downloads(
    context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]
) -> Events:
    """Downloading forecasts into forecasts/downloads/, if the settings name a service."""
    with project.locks.hold(DOWNLOADS):
        problems = Downloads(project).run() if project.settings.forecasts.download else []
        with project.warehouse.write() as session:
            session.delete("input_problems", step=[DOWNLOADS])
            rows = [(file, None, problem, False, DOWNLOADS, "") for file, problem in problems]
            session.insert("input_problems", rows)
    for file, problem in problems:
        context.log.warning("%s: %s", file, problem)
    yield dg.MaterializeResult(asset_key=DOWNLOADS)
    yield from check_results(context, load_state(project))
