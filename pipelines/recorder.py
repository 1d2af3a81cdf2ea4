"""The process behind `Ahead`: it records finished steps in Dagster until its input ends."""

import gc
import os
import pickle
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any


def serve(root: Path) -> None:
    gc.set_threshold(1_000_000)  # before the imports, as the command line does
    from spanwatch.assets.steps import STEPS
    from spanwatch.pipelines.launch import Launcher
    from spanwatch.resources.project import Project

    # An error in opening it is the answer to the first call.
    launcher = cache(lambda: Launcher(Project(root)))

    def answer(method: str, arguments: dict[str, Any]) -> str | None:
        if "step" in arguments:
            arguments["step"] = next(step for step in STEPS if step.name == arguments["step"])
        try:
            getattr(launcher(), method)(**arguments)
        except Exception as error:
            return str(error) or repr(error)
        return None

    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            pickle.dump(answer(*pickle.load(sys.stdin.buffer)), answers)
            answers.flush()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
    os._exit(0)  # all is committed, and the command waits for this process to end
