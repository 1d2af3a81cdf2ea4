"""What a live feed costs the file history, in bytes and in CPU time. The readings are simulated.

python benchmarks/history.py [room] [log] [first] [files] [--files COUNT]
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from spanwatch.resources.history import read_files, readings, sites

# In place of this folder, where this file would hide the package of the same name.
sys.path.pop(0)
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from history.feeds import Feed, log, text

UPDATES, NEW_ROWS, SITES, YEAR = 200, 10, 370, 525_600


def cpu_s(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def room(folder: Path) -> None:
    """Against one file with all the rows. Each update also revises the newest row of the last."""
    lines = text(log(20_000)).splitlines(keepends=True)

    def export(start: int, end: int) -> bytes:
        newest = lines[end].split(b",")
        return b"".join([lines[0], *lines[start:end], b",".join([newest[0], b"100", *newest[2:]])])

    for name, rows, rolls in (
        ("a log of 1 week", 10_080, False),
        ("a rolling week", 10_080, True),
        ("a rolling 12 hours", 720, True),
    ):
        feed, once = Feed(folder / name), Feed(folder / f"{name}, once")
        for step in range(0, (UPDATES + 1) * NEW_ROWS, NEW_ROWS):
            feed.deliver(export(1 + step * rolls, rows + step))
        once.deliver(export(1, rows + UPDATES * NEW_ROWS))
        assert feed.readings().equals(once.readings())
        print(f"{name}: {feed.size() / once.size():.2f} times the room of one file")


def long_log(folder: Path) -> None:
    lines = text(log(YEAR + 100)).splitlines(keepends=True)
    for rows in YEAR // 10, YEAR:
        feed, reading, loading = Feed(folder / str(rows)), [], []
        read_files(feed.project, "thermal")
        whole = cpu_s(partial(feed.deliver, b"".join(lines[:rows])))
        for end in range(rows + NEW_ROWS, rows + 6 * NEW_ROWS, NEW_ROWS):
            feed.put(b"".join(lines[:end]))
            reading.append(cpu_s(partial(read_files, feed.project, "thermal")))
            loading.append(cpu_s(feed.screened))
        print(
            f"a log of {rows:,} rows: read whole in {whole:.2f} s, ten new rows in "
            f"{median(reading):.2f} s, loaded and screened in {median(loading):.2f} s"
        )


def first_read(folder: Path) -> None:
    winter = log(26_000, step="10min").rename(columns={"conductor_temp_c": "thickness_mm"})
    content, feed = text(winter.drop(columns="current_a")), Feed(folder)
    for number in range(270):
        feed.put(content + b"\n" * number, f"icing/T{number}.csv")
    seconds = cpu_s(partial(read_files, feed.project, "icing"))
    assert feed.rows("SELECT sum(rows) FROM icing_exports") == [(270 * len(winter),)]
    print(f"270 winters: read in {seconds:.1f} s")


def small_files(folder: Path, count: int) -> None:
    """A file of one row for each terminal and update. Each is deleted once it has been read."""
    feed, random, lines = Feed(folder / "feed"), np.random.default_rng(0), []
    header, times = "terminal,time,thickness_mm,air_temp_c,humidity_pct,wind_speed_ms\n", []

    def deliver(updates: int) -> None:
        for path in feed.root.glob("icing/*/*"):
            path.unlink()
        for _ in range(updates):
            times.append(moment := pd.Timestamp("2024-11-01") + pd.Timedelta(10 * len(times), "m"))
            for site, values in enumerate(random.uniform(0, [20, 10, 100, 9], (SITES, 4)).round(1)):
                lines.append(f"T{site},{moment},{','.join(map(str, values))}\n")
                feed.put((header + lines[-1]).encode(), f"icing/T{site}/{moment:%Y%m%d%H%M}.csv")

    def update() -> None:
        read_files(feed.project, "icing")
        with feed.project.warehouse.read() as session:
            names = list(sites(session, "icing"))
        for load in readings(feed.project, "icing", names):
            load()

    for files in 5000, count:
        while len(lines) < files:
            deliver(min(20, (files - len(lines)) // SITES + 1))
            read_files(feed.project, "icing")
        seconds = []
        for _ in range(5):
            deliver(1)
            seconds.append(cpu_s(update))
        once = Feed(folder / str(files))
        once.deliver((header + "".join(lines)).encode(), "icing/all.csv")
        print(
            f"after {len(lines):,} files: an update of {SITES} is read and loaded in "
            f"{median(seconds):.2f} s; {feed.size() / len(lines):.0f} bytes a file, "
            f"{feed.size() / once.size():.2f} times the room of one file",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--files", type=int, default=500_000)
    options = parser.parse_args()
    files = partial(small_files, count=options.files)
    parts = {"room": room, "log": long_log, "first": first_read, "files": files}
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
