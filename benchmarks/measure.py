"""Run a command, and measure its wall time and peak memory."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:7.1f} s {self.peak_mb:6.0f} MB"


def spanwatch(*arguments: object) -> Cost:
    """Time a command from the start of its process to its end. It must succeed."""
    command = [sys.executable, "-m", "spanwatch", *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    said = process.stderr.read() if process.stderr else b""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed:\n{said.decode()}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)
