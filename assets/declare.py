"""The decorator that makes a function a Dagster asset whose results are kept in the warehouse."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, Literal

import dagster as dg

from spanwatch.assets.events import check_specs, report, spec
from spanwatch.resources.partitions import PARTITIONS, name_of
from spanwatch.resources.project import Project
from spanwatch.resources.run import update
from spanwatch.resources.state import State, load_state
from spanwatch.resources.steps import STEPS, Dep, Part, Step
from spanwatch.resources.store import make_stale


class RedoConfig(dg.Config):
    force: bool = False  # compute results again even if they are up to date
    only: list[str] | None = None  # redo only these sites or seasons


def asset(
    *,
    group: str,
    deps: Sequence[str | Dep],
    tables: Sequence[str] = (),
    name: str | None = None,
    then: Sequence[str] = (),
    per: str | None = None,
    partitioned: bool = False,
    many: bool = False,
    keys: Callable[[State], Collection[str]] | None = None,
    settings: Part | None = None,
    wrong_site: Literal["fail", "keep", "remove"] = "remove",
    background: bool = False,
    on_cluster: bool = False,
    priority: int = 0,
) -> Callable[[Callable[..., Any]], dg.AssetsDefinition]:
    """Declare `function(run, key) -> Outcome` as an asset. Its docstring titles its progress bar.

    A result is stale when its deps, its settings or its code have changed. The code is the
    function's module, and all of the library that this imports.

    deps: the assets that it reads. It can query their tables and those upstream, and no others.
    tables: the tables that it writes.
    name: by default the function's.
    then: a chain of further assets that the same function makes, in the same transaction.
    per: the column, such as "terminal", with a result for each value. With none there is one.
    partitioned: whether those are Dagster partitions. If not, a key that fails is a row in
        `run_failures` and a failed check, and the run goes on.
    many: the function is `(run, keys) -> Iterable[Batch]`, to work on many keys at once.
    keys: which should have a result; by default, those for which the first dep has one.
    settings: gives the settings that a key's result depends on.
    wrong_site: what becomes of a site with wrong settings. A chain's first asset fails it, what
        it has learned from the past is kept, and the rest is removed, lest it pass for current.
    background: it runs while readings arrive. So it waits until its background deps are current,
        and its result is dropped if its inputs changed meanwhile.
    on_cluster: `run.map` and `run.spread` may use the Dask cluster.
    priority: of the assets in a run that are ready, the highest goes first.
    """

    def declare(function: Callable[..., Any]) -> dg.AssetsDefinition:
        names = [name or function.__name__, *then]
        step = Step(
            name=names[0],
            assets=names,
            compute=function,
            deps=[Dep(dep) if isinstance(dep, str) else dep for dep in deps],
            tables=tables,
            per=per,
            partitioned=partitioned,
            many=many,
            listed=keys,
            settings=settings,
            wrong_site=wrong_site,
            background=background,
            on_cluster=on_cluster,
        )
        STEPS.update(dict.fromkeys(names, step))
        parents = [list(dict.fromkeys(dep.asset for dep in step.deps)), *([n] for n in names[:-1])]

        @dg.multi_asset(
            name=step.name,
            description=function.__doc__,
            specs=[spec(n, group, ours, step.code) for n, ours in zip(names, parents, strict=True)],
            check_specs=check_specs(names, step.per is not None and not partitioned),
            partitions_def=PARTITIONS[str(per)] if partitioned else None,
            # Elsewhere each partition has a run of its own, lest one failure skip the others' work.
            backfill_policy=dg.BackfillPolicy.single_run() if then and partitioned else None,
            op_tags={"dagster/priority": priority},
        )
        def materialize(
            context: dg.AssetExecutionContext,
            config: RedoConfig,
            project: dg.ResourceParam[Project],
        ) -> Iterator[Any]:
            chosen = [name_of(key) for key in context.partition_keys] if partitioned else None
            redone = redo(context, config, project, step, chosen)
            yield from report(context, step, load_state(project), chosen, redone)

        return materialize

    return declare


def redo(
    context: dg.AssetExecutionContext,
    config: RedoConfig,
    project: Project,
    step: Step,
    partitions: list[str] | None = None,
) -> list[str]:
    """Bring a step up to date for this run's partitions, and return the keys that needed it."""
    limits = [set(names) for names in (partitions, config.only) if names is not None]
    among = set.intersection(*limits) if limits else None
    if config.force:
        make_stale(project, step, among)
    redone = update(step, project, among, context.log.error)
    context.log.info(f"Computed {len(redone):,} results." if redone else "Nothing to do.")
    return redone
