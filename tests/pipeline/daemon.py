"""Start `spanwatch ui`: the real daemon and web server."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress

import requests

from pipeline.projects import COMMAND, free_port, wait_until


@contextmanager
def served(root):
    port = free_port()
    with (root.parent / "ui.log").open("w") as log:
        # As a script's `&` starts it: with Ctrl-C ignored.
        command = [
            "sh",
            "-c",
            'trap "" INT; exec "$@"',
            "sh",
            *COMMAND,
            "ui",
            root,
            f"--port={port}",
        ]
        ui = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
    url = f"http://127.0.0.1:{port}"

    def answers():
        assert ui.poll() is None, (root.parent / "ui.log").read_text()
        with suppress(requests.ConnectionError):
            return requests.get(f"{url}/server_info", timeout=60).ok

    try:
        wait_until(answers, 240, "the UI")
        yield url
        ui.terminate()
        wait_until(lambda: ui.poll() is not None, 180, "the UI to stop")
    finally:
        with suppress(ProcessLookupError):
            os.killpg(ui.pid, signal.SIGKILL)
