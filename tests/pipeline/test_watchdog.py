"""Under the real daemon, whatever stops the work is told once, and nothing is lost by it."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import dagster as dg
import psutil
import pytest

from alerts import services
from pipeline.projects import export, free_port, make, put, rows, update, wait_until
from spanwatch.pipelines.sensors import LANE_TAG
from spanwatch.resources.instance import open_instance
from spanwatch.resources.project import Project

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit and process groups")

NOTICED_WITHIN_S = 300
HOLD = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
# The command, with less patience for a full disk.
UI = """
from spanwatch.cli import main, ui
ui.DISK_QUIET_S = 10
ui.DISK_TICKS_TO_CLEAR = 4
main.start()
"""
ICED = export("A", [(9, 6, 40)], days=13)


@contextmanager
def locked_warehouse(root, ui):
    command = [sys.executable, "-c", HOLD, root / ".spanwatch/warehouse.duckdb"]

    def hold():  # which fails while a run is writing
        client = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return client if client.stdout.readline() else None

    with wait_until(hold, 120, "the warehouse"):
        yield


@contextmanager
def broken_settings(root, ui):
    settings = root / "spanwatch.toml"
    sound = settings.read_text()
    settings.write_text(sound.replace("[alerts]", "[alerts"))
    yield
    settings.write_text(sound)


@contextmanager
def full_disk(root, ui):
    """No process of the command can write a byte to any file."""

    def allow(size):
        for process in (ui, *ui.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))

    allow(0)
    yield
    for _ in range(2):  # and those that were started meanwhile
        allow(psutil.RLIM_INFINITY)


@contextmanager
def started(root):
    command = [sys.executable, "-c", UI, "ui", root, f"--port={free_port()}"]
    ui = psutil.Popen(command, start_new_session=True)
    try:
        yield ui
    finally:
        with suppress(ProcessLookupError):
            os.killpg(ui.pid, signal.SIGKILL)


def put_off_training(root):
    """The sensor starts no training and no heavy page while it sees such a run under way."""
    tags = {LANE_TAG: "icing background"}
    with open_instance(Project(root)) as instance:
        instance.add_run(dg.DagsterRun("training", tags=tags, status=dg.DagsterRunStatus.MANAGED))


def is_daemon(process):
    with suppress(psutil.NoSuchProcess):
        return "dagster._daemon" in process.cmdline()


def test_each_failure_is_told_and_cleared_and_the_warnings_of_its_time_follow(tmp_path):
    with services.web() as hook:

        def told(terminal):
            return [body["level"] for body in hook.taken if body["terminal"] == terminal]

        def wait_for(terminal, levels):
            wait_until(lambda: len(told(terminal)) >= len(levels), NOTICED_WITHIN_S, str(levels))
            assert told(terminal) == levels, hook.taken

        settings = f"""timezone = "UTC"
            [run]\nsettle_s = 0\nlock_wait_s = 3
            [alerts]\nwebhook_url = "http://{hook.host}/"\nheartbeat_url = "http://{hook.host}/"
            """
        root = make(tmp_path / "project", [], settings)
        put(root, "icing/A.csv", ICED)
        update(root, "icing")
        put_off_training(root)
        own, names = [], ["A"]
        with started(root) as ui:
            for failure in (locked_warehouse, broken_settings, full_disk):
                hook.heartbeats = 0
                wait_until(lambda: hook.heartbeats, NOTICED_WITHIN_S, "a heartbeat")
                names.append(failure.__name__)
                with failure(root, ui):
                    put(root, f"icing/{names[-1]}.csv", ICED.assign(terminal=names[-1]))
                    wait_for("all terminals", [*own, "fault"])
                own += ["fault", "clear"]
                wait_for("all terminals", own)
                wait_for(names[-1], ["danger"])

            (daemon,) = filter(is_daemon, ui.children(recursive=True))
            daemon.kill()
            assert ui.wait(NOTICED_WITHIN_S) == 1
            wait_for("all terminals", [*own, "fault"])

        with started(root) as ui:
            wait_for("all terminals", [*own, "fault", "clear"])
            ui.terminate()
            assert ui.wait(NOTICED_WITHIN_S) == 0
    assert len(told("all terminals")) == 8
    counts = rows(root, "SELECT terminal, count(*) FROM icing_readings GROUP BY ALL")
    assert dict(counts) == dict.fromkeys(names, len(ICED))
