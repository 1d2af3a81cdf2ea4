"""Run steps ahead of Dagster, which records them from a process of its own, on another core.

Importing Dagster and its bookkeeping would otherwise be a quarter of a small update's time.
"""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from spanwatch.assets import exports
from spanwatch.assets.execute import execute
from spanwatch.assets.step import Step
from spanwatch.resources.project import Project


class Ahead:
    """Stands in for a `Launcher`: it does the work, and the recorder's launcher is told of it."""

    def __init__(self, project: Project) -> None:
        self._project = project
        # In a session of its own, so that what was finished before a Ctrl-C is still recorded.
        self._recorder = subprocess.Popen(
            [sys.executable, "-P", "-m", "spanwatch.pipelines.recorder", project.root],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._line = ThreadPoolExecutor(1)
        self._error: str | None = None

    def discover(self, **config: Any) -> None:
        self._send("discover", done=exports.discover(self._project, **config), **config)

    def register(self) -> None:
        self._send("register")

    def step(self, step: Step, keys: list[str], force: bool) -> None:
        done = execute(step, self._project, set(keys), force)
        self._send("step", step=step.name, keys=keys, force=force, done=done)

    def catch_up(self) -> str | None:
        """Wait until all is recorded, or return why it cannot be. The work goes on regardless."""
        return self._line.submit(lambda: self._error).result()

    def close(self) -> None:
        self._line.shutdown()
        with suppress(BrokenPipeError):
            self._recorder.communicate()

    def _send(self, method: str, **arguments: Any) -> None:
        self._line.submit(self._ask, pickle.dumps((method, arguments)))

    def _ask(self, call: bytes) -> None:
        calls, answers = self._recorder.stdin, self._recorder.stdout
        assert calls and answers
        if self._error:
            return
        try:
            calls.write(call)
            calls.flush()
            self._error = pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._error = "its process has ended"
