"""The named asset jobs, and the order that the asset graph gives them."""

from collections.abc import Iterable
from graphlib import TopologicalSorter
from typing import NamedTuple

import dagster as dg

from spanwatch import assets
from spanwatch.assets.exports import exports
from spanwatch.resources.staleness import RULES, Job, Rule

ASSETS = dg.load_assets_from_package_module(assets)
CHECKS = dg.load_asset_checks_from_package_module(assets)
CHAINS = ("icing", "thermal")
READ_FILES = "read_files"

_MAKERS = {asset: rule for rule in RULES.values() for asset in rule.assets}
PARENTS = {
    rule: list(dict.fromkeys(_MAKERS[dep] for dep in rule.deps if dep in _MAKERS))
    for rule in RULES.values()
}


Stages = dict[Job, list[Rule]]


def _in_order() -> Stages:
    jobs: TopologicalSorter[Job] = TopologicalSorter()
    for rule, parents in PARENTS.items():
        # An urgent job works from the model in hand, so it follows none of its chain's others.
        job, before = rule.job, {parent.job for parent in parents}
        behind = {j for j in before if job.urgent and not j.urgent and j.chain == job.chain}
        jobs.add(job, *before - behind - {job})
    rules = list(TopologicalSorter(PARENTS).static_order())
    return {job: [rule for rule in rules if rule.job == job] for job in jobs.static_order()}


JOBS = _in_order()
LANES = {job.lane: {j: rules for j, rules in JOBS.items() if j.lane == job.lane} for job in JOBS}


def _ancestors(rules: Iterable[Rule]) -> set[Rule]:
    parents = {parent for rule in rules for parent in PARENTS[rule]}
    return parents and parents | _ancestors(parents)


class Phases(NamedTuple):
    """A chain's jobs in the order that one process takes them."""

    readings: Stages  # urgent, and what models learn from
    training: Stages
    results: Stages  # the other urgent ones
    rest: Stages


def phases(chain: str) -> Phases:
    ours = {rule for rule in RULES.values() if rule.job.chain == chain}
    urgent = {rule for rule in ours if rule.job.urgent}
    learning = {rule.job for rule in _ancestors(urgent) & ours - urgent}
    training = {rule for rule in ours if rule.job in learning}
    readings = _ancestors(training) & urgent
    return Phases._make(
        {job: some for job, rules in JOBS.items() if (some := [r for r in rules if r in phase])}
        for phase in (readings, training, urgent - readings, ours - urgent - training)
    )


ASSET_JOBS = {
    READ_FILES: dg.define_asset_job(READ_FILES, [exports], description="New and changed files"),
    **{
        job.name: dg.define_asset_job(
            job.name,
            [asset for rule in rules for asset in rule.assets],
            description=job.description,
        )
        for job, rules in JOBS.items()
    },
}
