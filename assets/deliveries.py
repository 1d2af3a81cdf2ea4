"""Each chain's deliveries: a warning is due until its channel has taken it."""

from functools import partial

import dagster as dg

from spanwatch.assets import jobs
from spanwatch.assets.checks import evaluate
from spanwatch.assets.declare import stored
from spanwatch.checks import DELIVERED
from spanwatch.fingerprints import digest
from spanwatch.resources.alerts import Alerts
from spanwatch.resources.materializations import Events
from spanwatch.resources.results import Result
from spanwatch.resources.staleness import Job, Need
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.update import WarehouseResource


def _needs(chain: str, state: State) -> dict[str, Need]:
    channels = list(state.settings.alerts.addresses)
    sequence = state.fact(f"{chain}_warnings", WHOLE, "sequence")
    is_due = channels and sequence is not None
    return {WHOLE: Need(str(sequence), digest(channels))} if is_due else {}


def _deliveries(chain: str, job: Job) -> dg.AssetsDefinition:
    name, check = f"{chain}_deliveries", DELIVERED[chain]
    deps = [f"{chain}_warnings", f"{chain}_incidents"]

    @dg.multi_asset(
        **stored(name, job=job, deps=deps, needs=partial(_needs, chain)),
        description=f"Sending {chain} warnings.",
        check_specs=[dg.AssetCheckSpec(check.name, asset=name, description=check.description)],
    )
    def deliveries(
        context: dg.AssetExecutionContext, warehouse: WarehouseResource, alerts: Alerts
    ) -> Events:
        def send(*_: object) -> Result:
            return Result(shown={"sent": alerts.send(chain)})

        try:
            yield from warehouse.update_each(context, send)
        except dg.Failure:  # a check of its own would be skipped just when it matters
            yield evaluate(check, warehouse.project)
            raise
        yield evaluate(check, warehouse.project)

    return deliveries


icing_deliveries = _deliveries("icing", jobs.UPDATE_ICING)
thermal_deliveries = _deliveries("thermal", jobs.UPDATE_THERMAL)
