"""Bring a project up to date from the command line, by running the jobs in this process."""

import os
import time
import uuid
from contextlib import ExitStack, nullcontext
from functools import cached_property

import dagster as dg

from spanwatch.clocks.fleet import LIVE_FOR_S
from spanwatch.errors import SettingsError, SpanwatchError
from spanwatch.folder import list_files
from spanwatch.history.index import STEP as DISCOVERY
from spanwatch.pipelines.agenda import Agenda, Scope
from spanwatch.pipelines.definitions import definitions
from spanwatch.pipelines.jobs import LANES, READ_FILES, Stages, phases
from spanwatch.pipelines.orphans import fail_orphans
from spanwatch.pipelines.upkeep import is_due, keep_up
from spanwatch.resources.instance import open_instance
from spanwatch.resources.partitions import seasons_of
from spanwatch.resources.project import Project
from spanwatch.resources.recovery import mend, tidy
from spanwatch.resources.results import stops_everything
from spanwatch.resources.state import load_state


class Refresh(ExitStack):
    def __init__(self, project: Project, scope: Scope) -> None:
        super().__init__()
        self._project = project
        self._scope = scope
        self._defs = definitions(project)
        self.error: Exception | None = None  # one that the warehouse has no record of

    def run(self) -> None:
        """With nothing to do, Dagster's storage is not even opened."""
        chains = {chain: phases(chain) for chain in self._scope.chains}
        with self:
            self._discover()
            self._check_names()
            awaited = [chain for chain in chains if self._is_awaited(chain)]
            for chain in awaited:
                self.bring_up(LANES[chain])
            if awaited:
                self.bring_up(LANES["index"])
            for chain, ours in chains.items():
                if chain not in awaited:
                    self.bring_up(ours.readings)
                if self.bring_up(ours.training) or chain not in awaited:
                    self.bring_up(ours.results)
            for stages in (*(ours.rest for ours in chains.values()), LANES["index"]):
                self.bring_up(stages)
            if self._project.redone and is_due(self._project):
                keep_up(self._project, self._instance)
        if self._project.redone:
            tidy(self._project)

    def bring_up(self, jobs: Stages) -> bool:
        """Run some jobs of one lane, and say whether any had work."""
        agenda, project, scope, worked = Agenda(), self._project, self._scope, False
        with project.locks.hold(next(iter(jobs)).lane) if jobs else nullcontext():
            while request := agenda.next_run(project, lambda: self._instance, jobs, scope):
                agenda.note_end(project, self._instance, self._launch(request), scope)
                worked = True
        return worked

    def _is_awaited(self, chain: str) -> bool:
        """Whether results go out before training. Only an archive's first ones may wait for it."""
        state = load_state(self._project)
        lasts = (p.last for pieces in state.history.pieces[chain].values() for p in pieces)
        is_live = time.time() - max(lasts, default=0) < LIVE_FOR_S
        return not self._scope.force and (is_live or bool(state.done[f"{chain}_warnings"]))

    @cached_property
    def _instance(self) -> dg.DagsterInstance:
        try:
            instance = self.enter_context(open_instance(self._project))
            fail_orphans(instance, self._project)
        except Exception as error:  # the warnings must go out all the same
            if stops_everything(error):
                raise
            self.error = SpanwatchError(
                f"The results are stored, but Dagster could not record the run: {error}"
            )
            return self.enter_context(dg.DagsterInstance.ephemeral())
        return instance

    def _launch(self, request: dg.RunRequest) -> dg.DagsterRun | None:
        run_id, instance = str(uuid.uuid4()), self._instance
        level = "ERROR" if os.environ.get("SPANWATCH_DEBUG") else "CRITICAL"
        try:
            self._defs.resolve_job_def(str(request.job_name)).execute_in_process(
                {**request.run_config, "loggers": {"console": {"config": {"log_level": level}}}},
                instance,
                asset_selection=request.asset_selection,
                run_id=run_id,
                tags=request.tags,
            )
        except dg.Failure:
            pass  # `run_failures` has the causes, and the summary gives them
        except Exception as error:
            if stops_everything(error):
                raise
            self.error = error
        return instance.get_run_by_id(run_id)

    def _discover(self) -> None:
        project, scope = self._project, self._scope
        force = scope.force and not scope.names and not scope.studies
        with project.locks.hold(DISCOVERY):
            mend(project)
            if force or load_state(project).history.behind(list_files(project.root)):
                config = {"ops": {DISCOVERY: {"config": {"force": force}}}}
                self._launch(dg.RunRequest(job_name=READ_FILES, run_config=config))

    def _check_names(self) -> None:
        for kind, names in self._scope.names.items():
            state = load_state(self._project)
            known = set(state.history.pieces["thermal" if kind == "station" else "icing"])
            if kind == "season":
                known = {season for name in known for season in seasons_of(state, name)}
            if unknown := [name for name in names if name not in known]:
                some = ", ".join(sorted(known)[:12]) or "none"
                raise SettingsError(
                    f"There is no {kind} named {unknown[0]!r}. Some that exist: {some}."
                )
