"""`ui`: run Dagster's UI and daemon, and raise the alarm if they stop working."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from spanwatch.alerts import watchdog
from spanwatch.cli.console import say
from spanwatch.errors import SettingsError, SpanwatchError
from spanwatch.resources.instance import dagster_home
from spanwatch.resources.project import PROJECT_VARIABLE, Project

# The sensor ticks every few seconds. After this long without a tick, nothing is being watched.
QUIET_S = 180
_STARTING_S = 60  # allowed besides, for the first tick
DISK_QUIET_S = 30  # Dagster cannot tick on a full disk, so that is looked at sooner
_LOOK_EVERY_S = 5
# Our fault stands for some ticks more, in which the sensor may find that a run has failed. One that
# a full disk kept from starting is given up only after two minutes.
_TICKS_TO_CLEAR = 4
DISK_TICKS_TO_CLEAR = 30
_STOPPING_S = 150  # Dagster gives each of its two processes a minute to end
_HOST = "127.0.0.1"
_SOURCE = "daemon"
# As in workspace.yaml, which an installed package lacks.
_LOCATION = {
    "module_name": "spanwatch.pipelines.definitions",
    "attribute": "defs",
    "location_name": "spanwatch",
}


def ui(args: Namespace) -> int:
    root = args.dir.resolve()
    try:
        socket.create_server((_HOST, args.port)).close()
    except (OSError, OverflowError) as error:
        raise SettingsError(
            f"Port {args.port} cannot be used ({error}); give another --port."
        ) from None
    try:
        home = dagster_home(Project(root))
        workspace = home / "spanwatch-workspace.yaml"
        workspace.write_text(json.dumps({"load_from": [{"python_module": _LOCATION}]}))
    except Exception as error:
        watchdog.report(root, _SOURCE, f"`spanwatch ui` cannot start: {error}")
        raise
    say(
        f"The UI is at http://{_HOST}:{args.port}, and new files in {root} are now run as "
        "they arrive. Press Ctrl-C to stop."
    )
    sys.stdout.flush()
    os.environ.update({"DAGSTER_HOME": str(home), PROJECT_VARIABLE: str(root)})
    os.environ["PYTHONWARNINGS"] = "ignore"
    # Dagster imports from its working folder, so that must not be one where others drop files.
    os.chdir(home)
    command = [sys.executable, "-m", "dagster", "dev", "--workspace", workspace.name]
    command += ["--host", _HOST, "--port", str(args.port), "--log-level", "warning"]
    # Set before Dagster starts: a script's `&` has Ctrl-C ignored, and Dagster would inherit that.
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.append(number))
    dagster = subprocess.Popen(command)
    try:
        cause = _watch(dagster, root, home, signals)
        if cause:
            watchdog.report(root, _SOURCE, cause)
            raise SpanwatchError(cause)
        return 0
    finally:
        _stop(dagster, signal.SIGINT in signals)


def _watch(dagster: subprocess.Popen[bytes], root: Path, home: Path, signals: list[int]) -> str:
    """Wait for a signal to stop, or return why Dagster has to be started again."""
    last_tick = watchdog.last_heard(root, "sensor")
    # By the monotonic clock, so that a machine's sleep or a step of its clock is no silence.
    heard = time.monotonic() + _STARTING_S
    next_check = 0.0
    ticks_to_clear = _TICKS_TO_CLEAR  # there may be a fault from before this start
    while True:
        with suppress(subprocess.TimeoutExpired):
            dagster.wait(_LOOK_EVERY_S)
        if signals:
            return ""
        if dagster.poll() is not None:
            return "The daemon or the web server of `spanwatch ui` has died."
        now, tick = time.monotonic(), watchdog.last_heard(root, "sensor")
        if tick != last_tick:
            last_tick, heard = tick, now
            ticks_to_clear -= 1
            if ticks_to_clear == 0:
                watchdog.all_well(root, _SOURCE)
        elif now > heard + DISK_QUIET_S and (error := _write_error(home)):
            watchdog.report(root, _SOURCE, f"Dagster cannot write to {home}: {error}.")
            ticks_to_clear = DISK_TICKS_TO_CLEAR
            next_check = now + QUIET_S  # the daemon gets time to recover once there is room
        elif now > max(heard + QUIET_S, next_check):
            if not _daemon_is_alive():
                return "" if signals else "The daemon of `spanwatch ui` hangs."
            watchdog.report(root, _SOURCE, "The sensor new_files is switched off, or cannot run.")
            ticks_to_clear = _TICKS_TO_CLEAR
            next_check = now + QUIET_S


def _write_error(folder: Path) -> str | None:
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(2**20))
    except OSError as error:
        return error.strerror
    return None


def _daemon_is_alive() -> bool:
    """By the heartbeats that each of its threads writes."""
    program = shutil.which("dagster-daemon", path=sysconfig.get_path("scripts"))
    command = [program or "dagster-daemon", "liveness-check"]
    environment = os.environ | {"DAGSTER_DAEMON_HEARTBEAT_TOLERANCE": str(QUIET_S // 2)}
    try:
        check = subprocess.run(command, env=environment, capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return check.returncode == 0


def _stop(dagster: subprocess.Popen[bytes], interrupted: bool) -> None:
    # Ctrl-C at a terminal has reached Dagster too, and a second signal would cut its stop short.
    with suppress(subprocess.TimeoutExpired):
        dagster.wait(10 if interrupted else 0)
    dagster.terminate()
    try:
        dagster.wait(_STOPPING_S)
    except subprocess.TimeoutExpired:
        dagster.kill()
