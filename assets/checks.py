"""An asset check for each of `spanwatch.checks`."""

import time
from collections.abc import Callable
from typing import Any

import dagster as dg

from spanwatch.checks import CHECKS, DELIVERED, Check
from spanwatch.resources.materializations import MOST_CASES_SHOWN
from spanwatch.resources.project import Project
from spanwatch.resources.session import Session
from spanwatch.resources.state import State, load_state
from spanwatch.resources.update import WarehouseResource

# What a check's query may ask for by name. The state is loaded only for one that does.
_PARAMS: dict[str, Callable[[State], Any]] = {
    "submits": lambda s: list(s.settings.trolie.submit if s.settings.trolie.url else ()),
    "now": lambda _: time.time(),
    "as_of": lambda state: state.as_of,
    "channels": lambda state: list(state.settings.alerts.addresses),
    "icing_clocks": lambda state: list(state.wrong_clocks("icing").values()),
    "thermal_clocks": lambda state: list(state.wrong_clocks("thermal").values()),
}


def failures(check: Check, state: State, session: Session) -> list[str]:
    """A sentence for each case that fails a check."""
    return check.judge(session.rows(check.sql, _params(check, lambda: state)))


def evaluate(check: Check, project: Project) -> dg.AssetCheckResult:
    params = _params(check, lambda: load_state(project))
    with project.warehouse.read() as session:
        cases = check.judge(session.rows(check.sql, params))
    return dg.AssetCheckResult(
        passed=not cases,
        description="\n\n".join(cases[:MOST_CASES_SHOWN]) or None,
        severity=dg.AssetCheckSeverity.WARN,
        metadata={"cases": len(cases)},
    )


def _params(check: Check, state: Callable[[], State]) -> dict[str, Any]:
    return {name: get(state()) for name, get in _PARAMS.items() if f"${name}" in check.sql}


def _asset_check(check: Check) -> dg.AssetChecksDefinition:
    @dg.asset_check(
        name=check.name,
        asset=check.asset,
        description=check.description,
        op_tags={"dagster/priority": "1"},  # before a later asset can fail and end the run
    )
    def run(warehouse: WarehouseResource) -> dg.AssetCheckResult:
        return evaluate(check, warehouse.project)

    return run


asset_checks = [_asset_check(check) for check in CHECKS if check not in DELIVERED.values()]
