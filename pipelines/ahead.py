"""Run steps ahead of Dagster, which records them from a process of its own, on another core.

Importing Dagster and its bookkeeping would otherwise be a quarter of a small update's time.
"""

import pickle
import subprocess
import sys
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from spanwatch.assets import exports
from spanwatch.assets.execute import execute
from spanwatch.assets.step import Step
from spanwatch.errors import SpanwatchError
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
        self._sent: deque[Future[None]] = deque()

    def discover(self, **config: Any) -> None:
        self._send("discover", done=exports.discover(self._project, **config), **config)

    def register(self) -> None:
        self._send("register")

    def step(self, step: Step, keys: list[str], force: bool) -> None:
        done = execute(step, self._project, set(keys), force)
        self._send("step", step=step.name, keys=keys, force=force, done=done)

    def catch_up(self) -> None:
        """Wait until all is recorded."""
        while self._sent:
            self._sent.popleft().result()

    def close(self) -> None:
        self._line.shutdown()
        with suppress(BrokenPipeError):
            self._recorder.communicate()

    def _send(self, method: str, **arguments: Any) -> None:
        while self._sent and self._sent[0].done():
            self._sent.popleft().result()
        self._sent.append(self._line.submit(self._ask, method, arguments))

    def _ask(self, *call: Any) -> None:
        calls, answers = self._recorder.stdin, self._recorder.stdout
        assert calls and answers
        try:
            pickle.dump(call, calls)
            calls.flush()
            error = pickle.load(answers)
        except (BrokenPipeError, EOFError):
            error = "its process has ended"
        if error:
            raise SpanwatchError(
                f"Dagster could not record this run: {error}\n"
                "What was finished is kept; run again to go on."
            )
