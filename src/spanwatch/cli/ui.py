"""`ui`: the Dagster UI and daemon, with the sensor and the schedules switched on."""

import os
import signal
import socket
import subprocess
import sys
from argparse import Namespace

from spanwatch.cli.console import say
from spanwatch.errors import SettingsError
from spanwatch.resources.instance import dagster_home
from spanwatch.resources.project import PROJECT_VARIABLE, Project

_HOST = "127.0.0.1"


def ui(args: Namespace) -> int:
    project = Project(args.dir)
    try:
        socket.create_server((_HOST, args.port)).close()
    except (OSError, OverflowError) as error:
        raise SettingsError(
            f"Port {args.port} cannot be used ({error}); give another --port."
        ) from None
    home = dagster_home(project)
    say(
        f"The UI is at http://{_HOST}:{args.port}, and new files in {project.root} are now run as "
        "they arrive. Press Ctrl-C to stop."
    )
    sys.stdout.flush()
    environment = {
        **os.environ,
        "DAGSTER_HOME": str(home),
        PROJECT_VARIABLE: str(project.root),
        "PYTHONWARNINGS": "ignore",
    }
    # Dagster imports from its working folder, so that must not be one where others drop files.
    os.chdir(home)
    command = [sys.executable, "-m", "dagster", "dev", "-m", "spanwatch.pipelines.definitions"]
    command += ["--host", _HOST, "--port", str(args.port), "--log-level", "warning"]
    if sys.platform == "win32":  # where a process cannot be replaced by another
        with subprocess.Popen(command, env=environment) as dagster:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches Dagster, which then ends
            return dagster.wait()
    # A script's `&` has Ctrl-C ignored, and Dagster would then ignore `kill` too.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return os.execve(sys.executable, command, environment)
