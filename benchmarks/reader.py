"""The reader's speed and memory, on simulated files: `python benchmarks/reader.py [--gigabytes 2]`.

Each case runs in a process of its own, whose address space is capped at 4 GB. Linux only.
"""

import argparse
import gzip
import multiprocessing
import resource
import tempfile
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.options import ReadOptions
from spanwatch.exports.reader import Reader

CAP_BYTES = 4 * limits.GB
HEADER = b"terminal,time,thickness_mm,air_temp_c,humidity_pct\n"


def one_day(terminals: int) -> bytes:
    """Every terminal's ten-minute readings in order of time, so that the reader has to sort."""
    random = np.random.default_rng(0)
    clocks = pd.date_range("2000-01-01", periods=144, freq="10min").strftime("DATE %H:%M:%S")
    rows = 144 * terminals
    table = {
        "terminal": np.tile([f"T{number:04}" for number in range(terminals)], 144),
        "time": np.repeat(clocks, terminals),
        "thickness_mm": random.uniform(0, 30, rows).round(2),
        "air_temp_c": random.normal(-2, 4, rows).round(1),
        "humidity_pct": random.integers(40, 100, rows),
    }
    return pd.DataFrame(table).to_csv(header=False, index=False).encode()


def write_log(path: Path, terminals: int, size: float) -> None:
    day, date = one_day(terminals), np.datetime64("2023-12-01")
    with path.open("wb") as file:
        file.write(HEADER)
        while file.tell() < size:
            file.write(day.replace(b"DATE", str(date).encode()))
            date += 1


def write_longest_series(path: Path) -> None:
    """One terminal's readings each second, newest first."""
    clocks = pd.date_range("2000-01-01", periods=86400, freq="s").strftime("%H:%M:%S")
    day = "".join(f"T1,DATE {clock},1.25,-2.5,80\n" for clock in clocks[::-1]).encode()
    with path.open("wb") as file:
        file.write(HEADER)
        for back in range(limits.SERIES_ROWS // 86400):
            file.write(day.replace(b"DATE", str(np.datetime64("2024-03-31") - back).encode()))


def write_oversized(path: Path) -> None:
    with path.open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)  # sparse, so it takes no room


def write_gzip_bomb(path: Path) -> None:
    rows = gzip.compress(b"T1,2024-01-15 00:00:00,0,0,80\n" * 1_000_000)
    path.write_bytes(gzip.compress(HEADER) + rows * 400)


def write_zip_bomb(path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", HEADER + b"T1,2024-01-15 00:00:00,0,0,80\n" * 5_000_000)


def write_long_line(path: Path) -> None:
    path.write_bytes(HEADER + b"9" * 200 * limits.MB)


def write_many_terminals(path: Path) -> None:
    path.write_bytes(HEADER + b"".join(b"T%d,2024-01-15,0,0,80\n" % n for n in range(2_000_000)))


def measure(path: Path, repeats: int) -> str:
    start, result = time.process_time(), ""
    try:
        for _ in range(repeats):
            parts = Reader(path, ReadOptions(timezone="Asia/Shanghai"), path.parent).rows()
            result = f"{sum(rows.size for rows in parts):,} rows"
    except Refused as refusal:
        result = f"refused: {refusal.cause[:60]}"
    seconds = (time.process_time() - start) / repeats
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    resident, space = (int(status[key].split()[0]) * 1024 / 1e6 for key in ("VmHWM", "VmPeak"))
    return f"{seconds:8.3f} s CPU {resident:6.0f} MB resident {space:6.0f} MB mapped  {result}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2, help="size of the large file")
    size = parser.parse_args().gigabytes * limits.GB
    cases: list[tuple[str, Callable[[Path], None], int]] = [
        ("one terminal-winter", lambda path: write_log(path, 1, 660_000), 270),
        ("one terminal at its limit", write_longest_series, 1),
        (f"{size / limits.GB:g} GB, 3,000 terminals", lambda path: write_log(path, 3000, size), 1),
        ("file past the limit", write_oversized, 1),
        ("gzip of 12 GB", write_gzip_bomb, 1),
        ("zip bomb", write_zip_bomb, 1),
        ("line of 200 MB", write_long_line, 1),
        ("2 million terminals", write_many_terminals, 1),
    ]
    resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))
    for name, write, repeats in cases:
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh,
        ):
            write(path := Path(folder, "export"))
            print(f"{name:28}{fresh.submit(measure, path, repeats).result()}", flush=True)


if __name__ == "__main__":
    main()
