"""Submission to a TROLIE server. The clock makes it due, so it is in no run but its own."""

import dagster as dg

from spanwatch.assets.declare import spec
from spanwatch.assets.thermal.network import NETWORK, outdated
from spanwatch.fingerprints import code_digest
from spanwatch.resources.materializations import Events, row_count
from spanwatch.resources.state import load_state
from spanwatch.resources.update import WarehouseResource
from spanwatch.tables.trolie import TABLES

_DEPS = "thermal_ratings", "thermal_forecast_ratings", "thermal_circuit_ratings", NETWORK
_CODE = code_digest(__name__)


@dg.multi_asset(specs=[spec(table.name, "trolie", _DEPS, _CODE) for table in TABLES])
def trolie_submissions(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Submitting ratings."""
    from spanwatch.resources.submissions import submit

    project = warehouse.project
    if project.settings.trolie.url:
        stale = outdated(load_state(project))
        for problem in submit(project, project.settings.trolie.submit, stale):
            context.log.warning("%s", problem)
    for table in TABLES:
        yield dg.MaterializeResult(asset_key=table.name, metadata=row_count(project, table.name))
