"""Small projects, and ways to run and compare them."""

import os
import socket
import subprocess
import sys
import time

import dagster as dg
import numpy as np
import pandas as pd
import pytest

from spanwatch.assets import reports
from spanwatch.cli.main import main
from spanwatch.folder import CONTENTS
from spanwatch.pipelines.command import Command, Scope
from spanwatch.pipelines.definitions import defs
from spanwatch.pipelines.jobs import CHAINS, FRONT, STAGES
from spanwatch.pipelines.planning import Planner
from spanwatch.resources import run as step_run
from spanwatch.resources.history import read_files, unread
from spanwatch.resources.project import Project
from spanwatch.resources.recovery import mend
from spanwatch.resources.steps import STEPS
from spanwatch.simulation.line import SITE, write_line
from spanwatch.tables.catalogue import TABLES

# These say how the files arrived or what was issued when, not what the readings mean.
HISTORY_TABLES = {
    "icing_exports",
    "thermal_logs",
    "weather_forecasts",
    "input_problems",
    "files_seen",
    "file_versions",
    "icing_update_times",
    "thermal_update_times",
    "icing_type_changes",
    "icing_incidents",
    "thermal_incidents",
    "trolie_status",
    *(name for name, table in TABLES.items() if table.record or table.bookkeeping),
}
COMMAND = [sys.executable, "-m", "spanwatch"]


def export(terminal, storms=((2, 3, 12),), days=12, start="2024-01-01", seed=0):
    """Half-hourly readings with a triangle of ice for each storm: (first day, days, peak in mm)."""
    times = pd.date_range(start, periods=int(days * 48), freq="30min")
    day = np.arange(len(times)) / 48
    ice = sum(
        (
            np.interp(day, [at, at + 0.9 * span, at + span], [0, peak, 0])
            for at, span, peak in storms
        ),
        np.zeros(len(times)),
    )
    noise = np.random.default_rng(seed).normal(0, 0.02, len(times))
    return pd.DataFrame(
        {
            "terminal": terminal,
            "time": times,
            "thickness_mm": np.abs(ice + noise).round(2),
            "air_temp_c": (np.where(ice > 0, -3, 4) + np.sin(day * 2 * np.pi)).round(1),
        }
    )


def put(root, name, frame, modified=None):
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_csv(path, index=False)
    if modified is not None:
        os.utime(path, (modified, modified))
    return path


def make(root, terminals=("A", "B"), settings=""):
    root.mkdir(parents=True, exist_ok=True)
    (root / "spanwatch.toml").write_text(settings, "utf-8")
    for seed, name in enumerate(terminals):
        put(root, f"icing/{seed}.csv", export(name, [(2, 3 + seed % 3, 12 + seed)], seed=seed))
    return root


def station_settings(name, **changes):
    site = {**SITE, **changes}
    return f"[stations.{name}]\n" + "".join(f"{key} = {value!r}\n" for key, value in site.items())


def add_station(root, name, days=4, **options):
    return write_line(root / "thermal" / name, days, **options)


def cli(*arguments):
    return main([str(argument) for argument in arguments])


def spawn(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, **options}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **options)


def refresh(root, **scope):
    """Run the project, and return how many keys each step redid."""
    run = Command(project := Project(root), Scope(**scope))
    run.run()
    if run.error:
        raise run.error
    return dict(project.redone)


def update(root, chain):
    """Run a chain as far as its warnings' delivery, with no training and no heavy pages."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Command, "_stages", lambda _: [STAGES[chain].live])
        patch.setattr(Planner, "corrections", lambda *_: iter(()))
        return refresh(root, chains=[chain])


def compute(root, chains=CHAINS, train=True, draw=False):
    """Call the assets' functions with no Dagster, and return how many keys each step redid.

    It takes a fraction of the time of `refresh`, so it is for tests of the tables and of what is
    stale. A test of the jobs, the planner, the checks or the order of the work needs `refresh`.
    """
    ours = [STAGES[chain] for chain in chains]
    if train:
        stages = [stage for c in ours for stage in (c.readings, c.training, c.live)]
        stages += [c.pages for c in ours]
    else:
        stages = [c.live for c in ours]
    project = Project(root)
    with project.warehouse.kept_open():
        mend(project)
        for folder in CONTENTS:
            if unread(project, folder) and (count := read_files(project, folder)):
                project.redone[CONTENTS[folder]] += count
        for step in (STEPS[asset] for stage in (*stages, FRONT) for asset in stage.assets):
            if draw or step.compute.__module__ != reports.__name__:
                step_run.update(step, project, None, print)
    return dict(project.redone)


def warn(root):
    """Compute the icing chain as far as its warnings' delivery."""
    return compute(root, ["icing"], train=False)


def tick(instance, cursor=None):
    """One tick of the sensor, on the project that SPANWATCH_PROJECT names."""
    context = dg.build_sensor_context(instance, cursor, repository_def=defs.get_repository_def())
    return defs.resolve_sensor_def("new_files").evaluate_tick(context)


def launch(instance, request):
    return defs.resolve_job_def(request.job_name).execute_in_process(
        request.run_config,
        instance,
        raise_on_error=False,
        asset_selection=request.asset_selection,
        tags=request.tags,
    )


def follow_sensor(instance, cursor=None):
    """Launch what the sensor asks for, until it is idle. Returns (job, success)s and its cursor."""
    runs = []
    while (asked := tick(instance, cursor)).run_requests:
        runs += [(each.job_name, launch(instance, each).success) for each in asked.run_requests]
        cursor = asked.cursor
        assert len(runs) < 50, runs
    return runs, asked.cursor


def rows(root, sql, params=None):
    with Project(root).warehouse.read() as session:
        return session.rows(sql, params)


def results(root):
    with Project(root).warehouse.read() as session:
        tables = {name: session.table(name) for name in TABLES if name not in HISTORY_TABLES}
    del tables["icing_watch_list"]["warning_id"]
    return tables


def records(root):
    with Project(root).warehouse.read() as session:
        return {name: session.table(name) for name, table in TABLES.items() if table.record}


def contents(folder):
    """All that lies under a folder, with the bytes of each file."""
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def assert_same(ours, theirs):
    assert any(len(frame) for frame in theirs.values())
    for name, frame in theirs.items():
        pd.testing.assert_frame_equal(ours[name], frame, check_exact=True, obj=name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds, what):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.25)
    return value
