"""Tell Dagster what the warehouse holds of an asset, whether or not this run made it."""

import base64
from collections.abc import Collection, Iterator
from typing import Any

import dagster as dg

from spanwatch.resources.partitions import key_of
from spanwatch.resources.project import Project
from spanwatch.resources.staleness import Rule
from spanwatch.resources.state import WHOLE, State
from spanwatch.tables.catalogue import TABLES

MOST_CASES_SHOWN = 50

Events = Iterator[Any]


def materializations(
    context: dg.AssetExecutionContext,
    rule: Rule,
    state: State,
    names: list[str] | None,
    left_stale: Collection[str],
) -> Events:
    """The events of a run over the partitions `names`. They end in a failure if a key has one."""
    done, failed = state.done[rule.name], state.failed[rule.name]
    errors = {key: failed[key].error for key in names or failed if key in failed}
    sound = [n for n in names or () if n in done and n not in failed and n not in left_stale]
    # Dagster takes one data version for all of a run's partitions, so it cannot be their
    # fingerprint: a run over another range would show fresh results as unsynced.
    version = dg.DataVersion(rule.code_version)
    if names is None and not errors:
        for asset in rule.assets:
            metadata = _shown(rule, state, WHOLE) | row_count(state.project, asset)
            yield dg.MaterializeResult(asset_key=asset, metadata=metadata, data_version=version)
    elif names is not None and len(sound) == len(names):
        # Dagster lists all partitions anew for each one that is given metadata of its own.
        few = not rule.job.urgent or len(names) <= MOST_CASES_SHOWN
        for asset, shown in _partitions_shown(rule, state, names if few else []).items():
            for name, metadata in shown.items():
                context.add_asset_metadata(metadata, asset, key_of(name))
            yield dg.MaterializeResult(asset_key=asset, data_version=version)
    else:  # a result would count for every partition of the run
        tags = {"dagster/data_version": version.value}
        for asset, shown in _partitions_shown(rule, state, sound).items():
            for name, metadata in shown.items():
                yield dg.AssetMaterialization(asset, None, metadata, key_of(name), tags)
    if errors:
        cases = [f"{key or rule.name}: {error}" for key, error in errors.items()]
        raise dg.Failure("\n".join(cases[:MOST_CASES_SHOWN]), {"failed": len(cases)})


def row_count(project: Project, asset: str) -> dict[str, Any]:
    if asset not in TABLES:
        return {}
    with project.warehouse.read() as session:
        return {"dagster/row_count": session.rows(f"SELECT count(*) FROM {asset}")[0][0]}


def _partitions_shown(rule: Rule, state: State, names: list[str]) -> dict[str, dict[str, Any]]:
    shown = {asset: {name: _shown(rule, state, name) for name in names} for asset in rule.assets}
    among = f"{rule.key} IN ({', '.join('?' * len(names))})"
    with state.project.warehouse.read() as session:
        for asset in TABLES.keys() & shown if names else ():
            sql = f"SELECT {rule.key}, count(*) FROM {asset} WHERE {among} GROUP BY 1"
            for name, rows in (dict.fromkeys(names, 0) | dict(session.rows(sql, names))).items():
                shown[asset][name]["dagster/partition_row_count"] = rows
    return shown


def _shown(rule: Rule, state: State, key: str) -> dict[str, Any]:
    facts = done.facts if (done := state.done[rule.name].get(key)) else {}
    shown = dict(facts.get("shown", {}))
    for title, file in facts.get("plots", {}).items():
        if state.project.has(file):
            svg = base64.b64encode((state.project.root / file).read_bytes()).decode()
            shown[title] = dg.MetadataValue.md(f"![plot](data:image/svg+xml;base64,{svg})")
    return shown
