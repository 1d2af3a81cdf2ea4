"""Run a command, and measure its wall time and peak memory."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

os.environ["SPANWATCH_DEBUG"] = "1"  # Every step then reports its time.


@dataclass(frozen=True)
class Cost:
    seconds: float
    cores: float  # how many were busy, on average
    peak_mb: float  # of the command and the processes that it starts, together
    said: list[tuple[float, str]]  # each line of its progress, and when it came

    def __str__(self) -> str:
        return f"{self.seconds:7.1f} s {self.cores:4.1f} cores {self.peak_mb:6.0f} MB"


def spanwatch(*arguments: object) -> Cost:
    return python("-m", "spanwatch", *arguments)


def python(*arguments: object) -> Cost:
    """Time a command from the start of its process to its end. It must succeed."""
    command = [sys.executable, *map(str, arguments)]
    start = time.perf_counter()
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    sizes = [0]
    threading.Thread(target=watch_memory, args=(process, sizes), daemon=True).start()
    said = [(time.perf_counter() - start, line.rstrip()) for line in process.stderr]
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit("\n".join([f"{' '.join(command)} failed:", *(line for _, line in said)]))
    peak_mb = max(usage.ru_maxrss / 2**10, max(sizes) / 2**20)
    return Cost(seconds, (usage.ru_utime + usage.ru_stime) / seconds, peak_mb, said)


def print_steps(cost: Cost) -> None:
    """Where the time went: when each step ended, and how long it took."""
    for end, line in cost.said:
        print(f"    {end:7.1f} s  {line}")


def watch_memory(process: psutil.Process, sizes: list[int]) -> None:
    while process.is_running():
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            sizes.append(sum(each.memory_info().rss for each in family))
        time.sleep(0.25)
