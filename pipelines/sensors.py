"""The sensor that notices new files and stale results, and says so if it cannot get them out."""

import json
import time
from collections.abc import Iterator
from typing import Any

import dagster as dg

from spanwatch.alerts import watchdog
from spanwatch.folder import CONTENTS, stamp
from spanwatch.pipelines.arrivals import sort_arrivals
from spanwatch.pipelines.jobs import CHAINS, FRONT, FRONT_PAGE, JOBS, STAGES
from spanwatch.pipelines.orphans import fail_orphans
from spanwatch.pipelines.planning import WORK_TAG, Planner, broken_assets
from spanwatch.resources.history import unread
from spanwatch.resources.locks import Busy
from spanwatch.resources.project import Project, named_root
from spanwatch.resources.recovery import needs_mending
from spanwatch.resources.state import Failed, State
from spanwatch.resources.steps import Step

LANE_TAG = "spanwatch/lane"  # A lane has one run at a time, and waits for no other lane.
RETRY_S = 120
_LONGEST_RETRY_S = 3600
_NOT_BY_SENSOR = "study_stations", "submit_ratings", "download_forecasts"
_RESEND_S = 30
_LOCK_WAIT_S = 10  # at each tick, which Dagster gives only a minute
_QUIET = {"loggers": {"console": {"config": {"log_level": "INFO"}}}}
_MENDING = dg.RunRequest(
    job_name="update_icing",
    asset_selection=[dg.AssetKey("icing_exports")],
    run_config={"ops": {"icing_exports": {"config": {"only": []}}}},
    tags={WORK_TAG: "mending"},
)


@dg.sensor(
    jobs=[job for job in JOBS if job.name not in _NOT_BY_SENSOR],
    minimum_interval_seconds=1,  # The daemon looks every 5 s. Given 5, it skips half of its turns.
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def new_files(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Update a chain when a file has settled or a result is stale; train and draw beside that."""
    cursor = {"waiting": {}, "seen": time.time()} | json.loads(context.cursor or "{}")
    try:
        project = Project(named_root(), queue_s=0, lock_wait_s=_LOCK_WAIT_S)
        tick = _Tick(project, context.instance, cursor["waiting"])
        with project.warehouse.kept_open():
            requests = tick.requests()
    except Busy as error:
        if time.time() - cursor["seen"] > project.settings.run.lock_wait_s:
            watchdog.report(named_root(), "sensor", str(error))
        return dg.SensorResult(skip_reason=str(error), cursor=json.dumps(cursor))
    except Exception as error:
        watchdog.report(named_root(), "sensor", str(error))
        raise
    if tick.faults:
        watchdog.report(project.root, "sensor", "; ".join(dict.fromkeys(tick.faults)))
    else:
        watchdog.all_well(project.root, "sensor")
    idle = None if requests else f"Nothing to start; {len(tick.waiting):,} files are waiting."
    cursor = {"waiting": tick.waiting, "seen": time.time()}
    return dg.SensorResult(requests, idle, cursor=json.dumps(cursor))


class _Tick:
    def __init__(self, project: Project, instance: dg.DagsterInstance, waiting: Any) -> None:
        fail_orphans(instance, project)
        self._project, self._instance = project, instance
        self.waiting = waiting
        self.faults: list[str] = []

    def requests(self) -> list[dg.RunRequest]:
        project = self._project
        if needs_mending(project):  # Reading any folder mends it.
            return self._first("icing", iter([_MENDING]))
        state = State(project)
        planner = Planner(state, lambda: self._instance, lambda *of: _may_retry(state.now, *of))
        self.faults += broken_assets(state)
        configs, requests = self._settled_files(state), []
        if not (configs or project.history.exists()):
            return []  # A project with nothing in it needs no page until its first file comes.
        for chain in CHAINS:
            is_updating = self._is_running(chain)
            ours = self._first(chain, _updates(planner, chain, configs))
            if not is_updating:  # Training would be on readings that are about to change.
                ours += self._first(f"{chain} background", _background(planner, chain))
            requests += ours
        if not (requests or any(map(self._is_running, CHAINS))):
            requests += self._first("front page", planner.runs(FRONT))
        return requests

    def _settled_files(self, state: State) -> dict[str, Any]:
        """The config for reading each folder that has files which have stopped changing."""
        root, settle_s = self._project.root, state.settings.run.settle_s
        before, self.waiting, configs = self.waiting, {}, {}
        for folder in CONTENTS:
            reasons = unread(self._project, folder)
            stamps = {file: stamp(root / file) for file in reasons}
            known = {file for file, why in reasons.items() if why != "new"}
            arrivals = sort_arrivals(before, stamps, state.now, settle_s, known)
            self.waiting |= arrivals.waiting
            if arrivals.ready:
                configs[folder] = {"only": arrivals.ready, "growing": arrivals.growing}
        return configs

    def _last_run(self, tag: str, value: str) -> dg.RunRecord | None:
        return next(iter(self._instance.get_run_records(dg.RunsFilter(tags={tag: value}), 1)), None)

    def _is_running(self, lane: str) -> bool:
        last = self._last_run(LANE_TAG, lane)
        return last is not None and not last.dagster_run.is_finished

    def _first(self, lane: str, candidates: Iterator[dg.RunRequest]) -> list[dg.RunRequest]:
        """The lane's next run, if it is free. Work that was tried in vain is not asked at once."""
        limit_s = self._project.settings.run.time_limit_s
        if self._is_running(lane):
            self._note_fault(lane, limit_s)
            return []
        for request in candidates:
            self._note_fault(lane, limit_s)
            tried = self._last_run(WORK_TAG, request.tags[WORK_TAG])
            if tried is None or time.time() - tried.update_timestamp.timestamp() > RETRY_S:
                tags = {**request.tags, LANE_TAG: lane}
                if lane in CHAINS:
                    tags |= {"dagster/max_runtime": f"{limit_s:.0f}", "dagster/priority": "2"}
                for op in request.run_config["ops"].values():
                    for file in op["config"].get("growing", ()):
                        del self.waiting[file]  # so that its next lines wait their turn
                config = {**request.run_config, **_QUIET}
                return [request.with_replaced_attrs(run_config=config, tags=tags)]
        return []

    def _note_fault(self, lane: str, limit_s: float) -> None:
        """A chain has work to do. That is a fault if it is overdue, or if the last try failed."""
        if lane not in CHAINS:
            return
        for record in self._instance.get_run_records(dg.RunsFilter(tags={LANE_TAG: lane}), 2):
            run = record.dagster_run
            if run.is_finished:
                if not run.is_success:
                    self.faults.append(f"the {lane} update failed: {self._cause(run)}")
                return
            if time.time() - record.create_timestamp.timestamp() > limit_s:
                self.faults.append(f"the {lane} update has not finished after {limit_s:g} s")

    def _cause(self, run: dg.DagsterRun) -> str:
        for entry in self._instance.all_logs(run.run_id, dg.DagsterEventType.STEP_FAILURE):
            if error := entry.get_dagster_event().step_failure_data.error:
                return (error.cause or error).message.strip()
        return "its process was stopped, or could not start"


def _updates(planner: Planner, chain: str, configs: dict[str, Any]) -> Iterator[dg.RunRequest]:
    stages = STAGES[chain]
    # Weather forecasts are read by one chain. The other then finds its results stale.
    reads_weather = (chain == "thermal") == bool(planner.state.settings.stations)
    folders = configs.keys() & (stages.folders if reads_weather else [chain])
    if folders:
        ours = {folder: configs[folder] for folder in sorted(folders)}
        yield planner.read(chain, ours, [*stages.live.assets, FRONT_PAGE])
    yield from planner.runs(stages.live, then=[FRONT_PAGE])


def _background(planner: Planner, chain: str) -> Iterator[dg.RunRequest]:
    stages = STAGES[chain]
    for stage in (stages.training, stages.pages):
        yield from planner.runs(stage)
    for stage in (stages.readings, stages.training, stages.pages):
        yield from planner.corrections(stage)


def _may_retry(now: float, step: Step, failed: Failed) -> bool:
    """Each wait is twice the last, except for a channel that has not taken a warning."""
    wait_s = min(RETRY_S * 2 ** (failed.attempts - 1), _LONGEST_RETRY_S)
    return now - failed.tried_s > (_RESEND_S if step.per == "channel" else wait_s)
