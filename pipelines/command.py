"""Bring a project up to date from the command line, by running the jobs in this process."""

import os
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import dagster as dg

from spanwatch.alerts import watchdog
from spanwatch.assets import downloads
from spanwatch.clocks.fleet import LIVE_FOR_S
from spanwatch.errors import SettingsError, SpanwatchError
from spanwatch.folder import CONTENTS
from spanwatch.pipelines.definitions import definitions
from spanwatch.pipelines.jobs import CHAINS, FRONT, FRONT_PAGE, STAGES, STUDIES, Stage
from spanwatch.pipelines.orphans import fail_orphans
from spanwatch.pipelines.planning import WORK_TAG, Planner, broken_assets
from spanwatch.pipelines.upkeep import is_due, keep_up
from spanwatch.resources.history import unread
from spanwatch.resources.instance import open_instance
from spanwatch.resources.partitions import KINDS, names_of, register, seasons_of
from spanwatch.resources.project import Project
from spanwatch.resources.recovery import mend
from spanwatch.resources.run import stops_everything
from spanwatch.resources.state import State, load_state
from spanwatch.resources.steps import STEPS
from spanwatch.resources.store import make_stale


@dataclass(frozen=True)
class Scope:
    """Which part of a project to bring up to date."""

    chains: Collection[str] = CHAINS
    names: dict[str, list[str]] = field(default_factory=dict)  # by terminal, station or season
    force: bool = False
    studies: bool = False


class Command(ExitStack):
    def __init__(self, project: Project, scope: Scope) -> None:
        super().__init__()
        self._project = project
        self._scope = scope
        self._tried: set[str] = set()
        self.error: Exception | None = None  # one that the warehouse has no record of

    def run(self) -> None:
        """With nothing to do, Dagster's storage is not even opened."""
        with self._project.warehouse.kept_open(), self:
            with self._watched():
                mend(self._project)
                self._started = self._state.now
                self._read()
                for chain in filter(self._is_awaited, self._scope.chains):
                    self._launch_all(Planner.runs, STAGES[chain].live, [FRONT_PAGE])
            self._download()
            self._check_names()
            if self._scope.force:
                self._make_stale()
            for stage in self._stages():
                self._launch_all(Planner.runs, stage)
            if self._tried:
                for stage in self._stages():
                    self._launch_all(Planner.corrections, stage)
                if is_due(self._project):
                    keep_up(self._project, self._instance)

    def _stages(self) -> list[Stage]:
        """Results follow the training, in case it gave a new model, and the pages come last."""
        chains = [STAGES[chain] for chain in self._scope.chains]
        first = [stage for c in chains for stage in (c.readings, c.status, c.training, c.live)]
        studies = [STUDIES] if self._scope.studies else []
        return [*first, *studies, *(ours.pages for ours in chains), FRONT]

    @property
    def _state(self) -> State:
        return load_state(self._project)

    def _planner(self) -> Planner:
        """What failed before this command began is tried once more."""
        return Planner(
            self._state,
            instance=lambda: self._instance,
            may_retry=lambda _, failed: failed.tried_s < self._started,
            only=self._scope.names,
            fills_in=bool(self._tried),
        )

    def _read(self) -> None:
        """Read each chain's new files. If operators wait for it, the same run gives its results."""
        scope = self._scope
        force = scope.force and not scope.names and not scope.studies
        left = [folder for folder in CONTENTS if force or unread(self._project, folder)]
        if left:  # An empty folder is read once too, or its first reading would unsync the rest.
            ours = {folder for chain in scope.chains for folder in STAGES[chain].folders}
            left += [folder for folder in ours if self._planner().is_missing(CONTENTS[folder])]
        for chain in scope.chains:
            stages = STAGES[chain]
            configs = {folder: {"force": force} for folder in stages.folders if folder in left}
            left = [folder for folder in left if folder not in configs]
            then = ["register"]
            if self._is_awaited(chain) and not scope.names:
                then = stages.live.assets if left else [*stages.live.assets, FRONT_PAGE]
            if configs:
                self._launch(self._planner().read(chain, configs, then))

    def _download(self) -> None:
        """After the results that operators wait for, since a service may be slow."""
        if downloads.is_due(self._project):
            self._launch(dg.RunRequest(job_name="download_forecasts", tags={WORK_TAG: "download"}))
            if unread(self._project, "forecasts"):
                self._launch(self._planner().read("thermal", {"forecasts": {}}, []))

    def _is_awaited(self, chain: str) -> bool:
        """Whether results go out before training. Only an archive's first ones may wait for it."""
        state = self._state
        newest = max((site.last for site in state.sites[chain].values()), default=0)
        is_live = state.now - newest < LIVE_FOR_S or bool(state.done[f"{chain}_warnings"])
        return is_live and not self._scope.force

    def _make_stale(self) -> None:
        planner, stages = self._planner(), [STUDIES] if self._scope.studies else self._stages()
        for step in {STEPS[asset] for stage in stages for asset in stage.assets}:
            make_stale(self._project, step, planner.chosen(step))

    def _launch_all(
        self, planned: Callable[..., Iterator[dg.RunRequest]], *arguments: object
    ) -> None:
        """Launch what a method of the planner asks for. Each run changes that, so ask anew."""
        while True:
            requests = planned(self._planner(), *arguments)
            request = next((r for r in requests if r.tags[WORK_TAG] not in self._tried), None)
            if request is None:
                return
            self._launch(request)

    def _launch(self, request: dg.RunRequest) -> None:
        self._tried.add(request.tags[WORK_TAG])
        level = "ERROR" if os.environ.get("SPANWATCH_DEBUG") else "CRITICAL"
        try:
            self._definitions.resolve_job_def(str(request.job_name)).execute_in_process(
                {**request.run_config, "loggers": {"console": {"config": {"log_level": level}}}},
                self._instance,
                asset_selection=request.asset_selection,
                tags=request.tags,
            )
        except dg.Failure:
            pass  # `run_failures` has the causes, and the summary gives them.
        except Exception as error:
            if stops_everything(error):
                raise
            self.error = error

    @cached_property
    def _definitions(self) -> dg.Definitions:
        return definitions(self._project)

    @cached_property
    def _instance(self) -> dg.DagsterInstance:
        try:
            instance = self.enter_context(open_instance(self._project))
            fail_orphans(instance, self._project)
        except Exception as error:  # The warnings must go out all the same.
            if stops_everything(error):
                raise
            self.error = SpanwatchError(
                f"The results are stored, but Dagster could not record the run: {error}"
            )
            instance = self.enter_context(dg.DagsterInstance.ephemeral())
        register(instance, self._state, [kind for kinds in KINDS.values() for kind in kinds])
        return instance

    @contextmanager
    def _watched(self) -> Iterator[None]:
        """Tell the channels if the work that operators wait for fails or takes too long."""
        root, limit_s = self._project.root, self._project.settings.run.time_limit_s
        overdue = f"an update has not finished after {limit_s:g} s"
        timer = threading.Timer(limit_s, watchdog.report, (root, "command", overdue))
        timer.start()
        try:
            yield
        except Exception as error:
            watchdog.report(root, "command", str(error))
            raise
        finally:
            timer.cancel()
        if broken := broken_assets(self._state):
            watchdog.report(root, "command", "; ".join(broken))
        elif not self._scope.names:
            watchdog.all_well(root, "command")

    def _check_names(self) -> None:
        state = self._state
        for kind, names in self._scope.names.items():
            known = set(names_of(state, kind))
            if kind == "season":
                known.update(*(seasons_of(state, name) for name in state.sites["icing"]))
            if unknown := [name for name in names if name not in known]:
                some = ", ".join(sorted(known)[:12]) or "none"
                raise SettingsError(
                    f"There is no {kind} named {unknown[0]!r}. Some that exist: {some}."
                )
