"""Submission to a TROLIE server. The clock makes it due, so it is in no run but its own."""

import dagster as dg

from spanwatch.assets.events import Events, check_results, check_specs, shown, spec
from spanwatch.assets.forecast_ratings import outdated
from spanwatch.fingerprints import code_digest
from spanwatch.resources.project import Project
from spanwatch.resources.state import load_state

_NAME = "trolie_submissions"
_DEPS = "thermal_latest_ratings", "thermal_forecast_ratings", "thermal_circuit_ratings"


@dg.multi_asset(
    specs=[spec(_NAME, "ratings", _DEPS, code_digest(__name__))], check_specs=check_specs([_NAME])
)
def trolie_submissions(
    context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]
) -> Events:
    """Submitting ratings."""
    from spanwatch.resources.submissions import submit

    trolie = project.settings.trolie
    if trolie.url:
        for problem in submit(project, trolie.submit, outdated(load_state(project))):
            context.log.warning("%s", problem)
    state = load_state(project)
    yield dg.MaterializeResult(asset_key=_NAME, metadata=shown(state, _NAME))
    yield from check_results(context, state)
