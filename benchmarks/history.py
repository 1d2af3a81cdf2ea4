"""What a live feed costs the file history, in bytes and in CPU time. The readings are simulated.

python benchmarks/history.py [room] [log] [first] [files] [--files COUNT] [--skip]
"""

import argparse
import io
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from spanwatch.arrays import take
from spanwatch.exports.merge import STAMPS, stamped
from spanwatch.exports.series_rows import SeriesRows
from spanwatch.history.copies import checksum
from spanwatch.history.layout import last_version, segments
from spanwatch.history.log import Draft, scan
from spanwatch.history.versions import Span
from spanwatch.resources.history import compact, read_files, readings, sites
from spanwatch.tables.files import Version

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


class Fleet:
    """Terminals that send a file of one row at each update. It is deleted once it has been read."""

    HEADER = "terminal,time,thickness_mm,air_temp_c,humidity_pct,wind_speed_ms\n"

    def __init__(self, root: Path) -> None:
        self.feed, self.lines, self._random = Feed(root), [], np.random.default_rng(0)

    def _files(self, updates: int) -> Iterator[tuple[str, bytes]]:
        for _ in range(updates):
            moment = pd.Timestamp("2024-11-01") + pd.Timedelta(len(self.lines) // SITES * 10, "m")
            readings = self._random.uniform(0, [20, 10, 100, 9], (SITES, 4)).round(1)
            for site, values in enumerate(readings):
                self.lines.append(f"T{site},{moment},{','.join(map(str, values))}\n")
                yield (
                    f"icing/T{site}/{moment:%Y%m%d%H%M}.csv",
                    (self.HEADER + self.lines[-1]).encode(),
                )

    def deliver(self, updates: int) -> None:
        for path in self.feed.root.glob("icing/*/*"):
            path.unlink()
        for file, content in self._files(updates):
            self.feed.put(content, file)

    def skip(self, updates: int) -> None:
        """Write the earlier updates straight to the log, since reading them takes long."""
        path = self.feed.project.history / "icing"
        like = Version(**scan([segments(path)[-1].versions]).head(1).to_pylist()[0])
        start, first, versions = len(self.lines), last_version(path) + 1, []
        for number, (file, content) in enumerate(self._files(updates), first):
            name, moment, _ = self.lines[-1].split(",", 2)
            at_us, now_ns = pd.Timestamp(moment).value // 1000, time.time_ns()
            arrived_ns = like.arrived_ns + (number - first) // SITES
            own = Version(number, file, file, checksum(content), now_ns, arrived_ns, now_ns)
            spans = json.dumps([Span(name, 1, at_us, at_us, number)])
            version = Version(*own[:7], *like[7:])
            versions.append(version._replace(first_us=at_us, spans=spans, content=content))
        frame = pd.read_csv(io.StringIO(self.HEADER + "".join(self.lines[start:])))
        columns = {name: cells.to_numpy() for name, cells in frame.iloc[:, 2:].items()}
        columns["time"] = np.array([version.first_us for version in versions])
        draft = Draft(path, [])
        for at, (name, version) in enumerate(zip(frame["terminal"], versions, strict=True)):
            row = SeriesRows.one(name, take(columns, slice(at, at + 1)))
            stamps = [getattr(version, stamp) for stamp in STAMPS]
            draft.add_rows(stamped(row, version.file, False, stamps))
        draft.add_versions(versions)
        draft.commit(first, versions[-1].version)
        compact(self.feed.project)

    def update(self) -> None:
        read_files(self.feed.project, "icing")
        with self.feed.project.warehouse.read() as session:
            names = list(sites(session, "icing"))
        for load in readings(self.feed.project, "icing", names):
            load()


def small_files(folder: Path, count: int, skip: bool) -> None:
    fleet = Fleet(folder / "feed")
    for files in 5000 - 5 * SITES, count:
        while len(fleet.lines) < files:
            updates = (files - len(fleet.lines)) // SITES + 1
            if skip and files == count:
                fleet.skip(updates)
            else:
                fleet.deliver(min(20, updates))
                read_files(fleet.feed.project, "icing")
        seconds = []
        for _ in range(5):
            fleet.deliver(1)
            seconds.append(cpu_s(fleet.update))
        once, size, total = Feed(folder / str(files)), fleet.feed.size(), len(fleet.lines)
        once.deliver((fleet.HEADER + "".join(fleet.lines)).encode(), "icing/all.csv")
        assert fleet.feed.readings("T7", "icing").equals(once.readings("T7", "icing"))
        print(
            f"after {total:,} files: an update of {SITES} is read and loaded in "
            f"{median(seconds):.2f} s; {size / total:.0f} bytes a file, "
            f"{size / once.size():.2f} times the room of one file",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--files", type=int, default=500_000)
    parser.add_argument("--skip", action="store_true", help=Fleet.skip.__doc__)
    options = parser.parse_args()
    files = partial(small_files, count=options.files, skip=options.skip)
    parts = {"room": room, "log": long_log, "first": first_read, "files": files}
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
