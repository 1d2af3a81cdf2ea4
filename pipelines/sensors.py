"""The sensor that notices new files and stale results, and sends them through to the reports."""

import json
import time
import uuid
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import dagster as dg

from spanwatch.fingerprints import digest
from spanwatch.folder import list_files, top_folder
from spanwatch.history.index import STEP as DISCOVERY
from spanwatch.pipelines.agenda import RETRY_S, Agenda, Scope
from spanwatch.pipelines.arrivals import sort_arrivals
from spanwatch.pipelines.jobs import ASSET_JOBS, CHAINS, LANES, READ_FILES
from spanwatch.pipelines.orphans import fail_orphans
from spanwatch.resources.locks import Busy
from spanwatch.resources.partitions import register
from spanwatch.resources.project import Project, named_root
from spanwatch.resources.recovery import mend_unless_busy, tidy
from spanwatch.resources.state import State

_REQUEST_TAG = "spanwatch/request"
_OTHERS_WAIT_S = 60  # between their passes, while the chains are at work


@dg.sensor(
    jobs=[job for name, job in ASSET_JOBS.items() if name != "study_stations"],
    minimum_interval_seconds=5,
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def new_files(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Launch each lane's next job when a file has settled or one of its results is stale."""
    try:
        project = Project(named_root(), queue_s=0, lock_wait_s=10)
        fail_orphans(context.instance, project)
        mend_unless_busy(project)
        register(context.instance, state := State(project))
    except Busy as error:  # any other error fails the tick, since no warning can go out
        return dg.SensorResult(skip_reason=str(error))
    before, requests, stamps = json.loads(context.cursor or "{}"), [], list_files(project.root)
    # "free" is when a lane last had its turn.
    cursor = {
        lane: {"agenda": {}, "waiting": {}, "request": None, "free": time.time()}
        | before.get(lane, {})
        for lane in sorted(LANES, key=lambda lane: lane not in CHAINS)
    }
    # A project with nothing in it needs no page until its first file comes.
    is_empty = not (state.history.seen or state.done["report_index"])
    for lane, ours in cursor.items():
        busy = any(cursor[chain]["request"] for chain in CHAINS)
        waits = busy and time.time() - ours["free"] < _OTHERS_WAIT_S
        if lane in CHAINS or ours["request"] or not (waits or is_empty):
            with suppress(Busy):
                work = _files_to_read(state, stamps, lane, ours) if lane in CHAINS else ([], {})
                requests += _advance(project, context.instance, lane, ours, *work)
        if not (busy or ours["request"]):
            ours["free"] = time.time()
    idle = f"Nothing to start; {sum(len(c['waiting']) for c in cursor.values())} files are waiting."
    return dg.SensorResult(requests, None if requests else idle, cursor=json.dumps(cursor))


def _advance(
    project: Project,
    instance: dg.DagsterInstance,
    lane: str,
    cursor: dict[str, Any],
    work: list[Any],
    config: Any,
) -> list[dg.RunRequest]:
    """A lane has one run at a time. An urgent one reads new files at the start of each pass."""
    run = None
    if cursor["request"]:
        found = instance.get_run_records(dg.RunsFilter(tags={_REQUEST_TAG: cursor["request"]}), 1)
        if (run := found[0].dagster_run if found else None) and not run.is_finished:
            return []
    agenda, scope, jobs = Agenda(**cursor["agenda"]), Scope(), LANES[lane]
    with project.locks.hold(lane):
        request = None
        if cursor["request"]:
            agenda.note_end(project, instance, run, scope)
            if not (request := agenda.next_run(project, lambda: instance, jobs, scope)):
                tidy(project)
        if not request:
            agenda = agenda.next_pass()
            if work and not agenda.is_deferred(DISCOVERY, digest(work)):
                agenda.defer(DISCOVERY, digest(work), time.time(), RETRY_S)
                request = dg.RunRequest(job_name=READ_FILES, run_config=config)
                for file in config["ops"][DISCOVERY]["config"]["growing"]:
                    del cursor["waiting"][file]
            else:
                request = agenda.next_run(project, lambda: instance, jobs, scope)
    cursor |= {"agenda": asdict(agenda), "request": request and uuid.uuid4().hex}
    if not request:
        return []
    cursor["free"] = time.time()
    quiet = {"loggers": {"console": {"config": {"log_level": "INFO"}}}}
    tags = {**request.tags, _REQUEST_TAG: cursor["request"]}
    return [request.with_replaced_attrs(run_config={**request.run_config, **quiet}, tags=tags)]


def _files_to_read(
    state: State, stamps: dict[str, str], chain: str, cursor: dict[str, Any]
) -> tuple[list[Any], Any]:
    """What discovery would do for a chain, and the config of that run."""

    def feeds(file: str) -> bool:
        # Weather forecasts are read with the quicker chain; the other then finds its ratings stale.
        return (top_folder(file) == "thermal") == (chain == "thermal")

    history = state.history
    changed = {file: stamps[file] for file in history.changed(stamps) if feeds(file)}
    arrivals = sort_arrivals(
        cursor["waiting"], changed, time.time(), state.settings.run.settle_s, history.by_file
    )
    cursor["waiting"] = arrivals.waiting
    others = [*history.gone(stamps), *(version.file for version in history.outdated())]
    files = arrivals.ready + [file for file in others if feeds(file)]
    config = {"only": arrivals.ready, "growing": arrivals.growing}
    work = [(file, stamps.get(file), history.recipe(file)) for file in files]
    return work, {"ops": {DISCOVERY: {"config": config}}}
