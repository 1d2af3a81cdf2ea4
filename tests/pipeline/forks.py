"""Commands in processes of their own, forked from one that has done nothing but the imports.

Imports are half of a small run. A kill among them proves nothing, so none is wasted there.
"""

import importlib
import json
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress

import spanwatch
from spanwatch.cli.main import start


def import_all():
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command has it, and no thread is forked
    for module in pkgutil.walk_packages(spanwatch.__path__, "spanwatch."):
        if not module.name.endswith("__main__"):
            with suppress(ImportError):  # of an extra
                importlib.import_module(module.name)


def fork(*arguments, kill_after_s=None):
    """Run a command. Returns its exit status, or None if it was killed, and all that it said."""
    deadline = time.monotonic() + (kill_after_s or float("inf"))
    sys.stdout.flush()
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        if not (child := os.fork()):
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
            sys.argv = ["spanwatch", *map(str, arguments)]
            start()
        while not (ended := os.waitpid(child, os.WNOHANG))[0]:
            if time.monotonic() > deadline:
                os.kill(child, signal.SIGKILL)
            time.sleep(0.01)
        status = os.waitstatus_to_exitcode(ended[1])
        output.seek(0)
        return None if status == -signal.SIGKILL else status, output.read()


def _spawn(*arguments, kill_after_s=None):
    command = [sys.executable, "-m", "spanwatch", *map(str, arguments)]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    try:
        done = subprocess.run(command, timeout=kill_after_s, **output)
    except subprocess.TimeoutExpired:
        return None, ""
    return done.returncode, done.stdout


@contextmanager
def commands():
    """Gives a function like `fork`, for a process that has threads and so must not fork itself."""
    if sys.platform != "linux":
        yield _spawn
        return

    def ask(*arguments, kill_after_s=None):
        print(json.dumps([arguments, kill_after_s], default=str), file=server.stdin, flush=True)
        return tuple(json.loads(server.stdout.readline()))

    environment = {name: value for name, value in os.environ.items() if name != "DAGSTER_HOME"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-P", __file__], env=environment, **pipes) as server:
        yield ask


if __name__ == "__main__":
    import_all()
    for line in sys.stdin:
        asked, seconds = json.loads(line)
        print(json.dumps(fork(*asked, kill_after_s=seconds)), flush=True)
