"""The register and the operator's log: what is in use, and what was refused or left out."""

import dagster as dg

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.fingerprints import digest
from spanwatch.outcome import Outcome
from spanwatch.resources.materializations import Events
from spanwatch.resources.results import Result
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.update import Update, WarehouseResource
from spanwatch.tables.register import TABLES

REGISTER = "register"


def _needs(state: State) -> dict[str, Need]:
    """Each site's assets fingerprint their own rows, so an edit here redoes no other site.

    An empty register is listed too: Dagster warns before any run whose upstream was never made.
    """
    settings = state.settings
    reading = settings.timezone, settings.date_order, settings.encoding
    return {WHOLE: Need(digest(settings.registered.files), digest(reading, settings.wrong_sites))}


def _list(update: Update, key: str) -> Result:
    from spanwatch.register.listing import listing

    tables = {t.name: listing(t.name.removeprefix("register_"), update.settings) for t in TABLES}
    problems = [(*remark, REGISTER, key) for remark in update.settings.remarks]
    return Result(Outcome(tables), write=lambda session: session.insert("input_problems", problems))


@dg.multi_asset(
    **stored(
        *(table.name for table in TABLES),
        name=REGISTER,
        job=jobs.LIST_REGISTER,
        deps=[],
        needs=_needs,
        adds_to=["input_problems"],
    )
)
def register(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Listing the register."""
    yield from warehouse.update_each(context, _list)
