"""The arguments of `dagster.multi_asset` for tables and pages that are kept with fingerprints."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import dagster as dg

from spanwatch.resources.partitions import PARTITIONS
from spanwatch.resources.staleness import RULES, Job, Need, Rule
from spanwatch.resources.state import State
from spanwatch.tables.catalogue import TABLES

_CONFIG = {
    "force": dg.Field(bool, False, description="Compute results again even if they are up to date"),
    "only": dg.Field([str], is_required=False, description="Redo only these sites or seasons"),
}


def stored(
    *assets: str,
    job: Job,
    deps: Sequence[str],
    needs: Callable[[State], dict[str, Need]],
    then: Sequence[str] = (),
    name: str | None = None,
    key: str | None = None,
    adds_to: Sequence[str] = (),
    by_stretch: Sequence[str] = (),
    wrong_site: Literal["fail", "keep", "remove"] = "remove",
    priority: int = 0,
) -> dict[str, Any]:
    """Declare the `assets` that one function makes. Its `name` is the first one's by default.

    deps: the assets that it reads. It can query no other table.
    needs: every key that should have a result, and the fingerprints of what it is made from.
        Its module, with all that this imports, is the code in those fingerprints.
    then: tables that it computes from the first, and stores in the same transaction.
    key: the column by which rows are replaced; by default that of the job's partitions.
    adds_to: tables in which it replaces no rows, or does so itself in `Result.write`.
    by_stretch: tables in which it replaces only the rows of the stretches in `Result.redone`.
        In one with no `time`, it deletes the old rows itself, in `Result.write`.
    wrong_site: what becomes of a site with wrong settings. A chain's first asset fails it, what
        it has learned from the past is kept, and the rest is removed, lest it pass for current.
    priority: of the assets in a run that are ready, the highest goes first.
    """
    name = name or assets[0]
    module = getattr(needs, "func", needs).__module__
    rule = RULES[name] = Rule(
        name, job, (*assets, *then), tuple(deps), needs, key or job.partitions,
        module, tuple(adds_to), tuple(by_stretch), wrong_site,
    )  # fmt: skip
    is_page = not (adds_to or TABLES.keys() & assets)
    group = "reports" if is_page else job.group or job.chain
    parents = dict.fromkeys(assets, deps) | dict.fromkeys(then, (assets[0], *deps))
    return {
        "name": name,
        "specs": [spec(asset, group, ours, rule.code_version) for asset, ours in parents.items()],
        "op_tags": {"dagster/priority": priority},
        "config_schema": _CONFIG,
        "partitions_def": PARTITIONS.get(job.partitions or ""),
        "backfill_policy": dg.BackfillPolicy.single_run() if job.partitions else None,
    }


def spec(name: str, group: str, deps: Sequence[str], code_version: str) -> dg.AssetSpec:
    """A page, or rows of a table with its declared columns. A run may leave it as it was."""
    kinds = {"plotly" if group == "reports" else "duckdb"}
    asset = dg.AssetSpec(
        name, deps=deps, code_version=code_version, skippable=True, group_name=group, kinds=kinds
    )
    if (table := TABLES.get(name)) is None:
        return asset
    columns = [dg.TableColumn(c.name, c.type, c.description) for c in table.columns]
    metadata = {"dagster/table_name": name, "dagster/column_schema": dg.TableSchema(columns)}
    return asset.replace_attributes(description=table.description, metadata=metadata)
