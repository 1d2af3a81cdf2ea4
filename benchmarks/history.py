"""What a live feed costs the file history, in bytes and in CPU time. The readings are simulated.

python benchmarks/history.py [room] [log] [files] [versions]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from spanwatch.clocks.readings import screen
from spanwatch.folder import list_files, stamp
from spanwatch.history.intake import take_file
from spanwatch.resources.discovery import discover
from spanwatch.resources.history import load_history
from spanwatch.resources.project import Project
from spanwatch.resources.recovery import tidy

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from history.feeds import LOG, Feed, log, text

UPDATES, NEW_ROWS, SITES, YEAR = 200, 10, 370, 525_600


def cpu_ms(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def room(folder: Path) -> None:
    """Against one file with all the rows. Each update also revises the newest row of the last."""
    lines = text(log(20_000)).splitlines(keepends=True)

    def export(start: int, end: int) -> bytes:
        newest = lines[end].split(b",")
        return b"".join([lines[0], *lines[start:end], b",".join([newest[0], b"100", *newest[2:]])])

    for name, rows, rolls in (
        ("a log of 1 day", 1440, False),
        ("a log of 1 week", 10_080, False),
        ("a rolling week", 10_080, True),
        ("a rolling 12 hours", 720, True),
    ):
        feed, once = Feed(folder / name), Feed(folder / f"{name}, once")
        for step in range(0, (UPDATES + 1) * NEW_ROWS, NEW_ROWS):
            feed.deliver(export(1 + step * rolls, rows + step))
        once.deliver(export(1, rows + UPDATES * NEW_ROWS))
        assert feed.readings().equals(once.readings())
        ours, theirs = feed.sizes(), once.sizes()
        ratios = ", ".join(f"{kind} {ours[kind] / theirs[kind]:.2f}" for kind in ours)
        print(f"{name}: {len(feed.history.versions)} versions; {ratios}")


def load(feed: Feed) -> None:
    screened = screen("span", feed.parts(), time.time())
    screened.between(max(screened.days), time.time())


def long_log(folder: Path) -> None:
    lines = text(log(YEAR + 100)).splitlines(keepends=True)
    for rows in YEAR // 10, YEAR:
        feed, reading, loading = Feed(folder / str(rows)), [], []
        whole = cpu_ms(lambda: feed.deliver(b"".join(lines[:rows])))  # noqa: B023
        for end in range(rows + NEW_ROWS, rows + 6 * NEW_ROWS, NEW_ROWS):
            (feed.project.root / LOG).write_bytes(content := b"".join(lines[:end]))
            reading.append(cpu_ms(lambda: take_file(feed.history, {}, set(), LOG)))  # noqa: B023
            feed.deliver(content)
            loading.append(cpu_ms(lambda: load(feed)))  # noqa: B023
        print(
            f"a log of {rows:,} rows: read whole {whole:.0f} ms, ten new rows "
            f"{median(reading):.0f} ms, loaded and screened {median(loading):.0f} ms"
        )


def small_files(folder: Path) -> None:
    feed, rows = Feed(folder), log(NEW_ROWS * 1000)
    contents = {
        f"thermal/span/{start}.csv": text(rows[start : start + NEW_ROWS])
        for start in range(0, len(rows), NEW_ROWS)
    }
    print(f"a small file: read in {cpu_ms(lambda: feed.deliver_all(contents)) / 1000:.1f} ms")
    first, later = cpu_ms(lambda: load(feed)), cpu_ms(lambda: load(feed))
    print(f"1,000 of them: loaded and screened in {first:.0f} ms, and then in {later:.0f} ms")


def many_versions(folder: Path, count: int = 50_000) -> None:
    """One version is real. The others repeat its rows in the warehouse, and have empty files."""
    (folder / "spanwatch.toml").touch()
    (real := folder / LOG).parent.mkdir(parents=True)
    real.write_bytes(text(log(NEW_ROWS)))
    discover(project := Project(folder))
    (version,) = load_history(project).versions.values()
    versions, seen = [], []
    for number in range(count):
        file = f"thermal/{number % SITES}/{number}.csv"
        versions.append(ours := version._replace(version=f"{number:020x}", file=file))
        (folder / file).parent.mkdir(exist_ok=True)
        for name in ours.copy_name, ours.parquet_name, f"{ours.version}.about.json":
            (project.history / name).touch()
        (folder / file).touch()
        seen.append((file, stamp(folder / file), version.sha256, "read", version.recipe))
    with project.warehouse.write() as session:
        session.insert("file_versions", versions)
        session.insert("files_seen", seen)
        session.rows(
            """INSERT INTO thermal_logs
               SELECT v.file, v.version, split_part(v.file, '/', 2), rows, first_time, last_time
               FROM file_versions v JOIN thermal_logs l ON v.version <> l.version"""
        )
    project = Project(folder)
    loaded = cpu_ms(lambda: load_history(project))
    looked = cpu_ms(lambda: load_history(project).behind(list_files(folder)))
    real.write_bytes(text(log(2 * NEW_ROWS)))
    read, tidied = cpu_ms(lambda: discover(project)), cpu_ms(lambda: tidy(project))
    print(
        f"{count:,} versions: loaded in {loaded:.0f} ms, checked for new files in {looked:.0f} ms, "
        f"one file taken in in {read:.0f} ms, tidied in {tidied:.0f} ms"
    )


def main(*chosen: str) -> None:
    parts = {"room": room, "log": long_log, "files": small_files, "versions": many_versions}
    for name in chosen or parts:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
