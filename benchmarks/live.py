"""What a live feed costs: ten new minutes beside the history's length and the number of stations,
the delay under the daemon, and a soak. All data is simulated.

python benchmarks/live.py [history] [stations] [daemon] [province] [soak] [--folder DIR]

The projects take a quarter of an hour to build. With --folder they are kept for the next time.
"""

import argparse
import json
import random
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from measure import Cost, print_steps, spanwatch

REPEATS = 3
DAEMON_UPDATES = 20
SOAK_UPDATES = 200
TERMINALS = 270
# Days of minutes, and days with a sensor. Five stations still have theirs, and retrain at midnight.
NETWORK = [(16, None)] * 5 + [(16, 8)] * 15 + [(16, 0)] * 80
PROVINCE = NETWORK + [(3, 0)] * 710, [1] * 2190  # short records, or it would take hours to build
PROVINCE_UPDATES = 3


def _write(*arguments: Any) -> None:
    import feed  # heavy, and so kept out of the process whose memory the commands inherit

    feed.write(*arguments)


def project(root: Path, *contents: Any) -> Path:
    """A project that has been run, and whose feed is about to go on. See `feed.write`."""
    if not root.exists():
        with ProcessPoolExecutor(1, get_context("spawn")) as helper:
            helper.submit(_write, root, *contents).result()
    print(f"{root.name}: the first run       {spanwatch('run', root)}")
    return root


def deliver(root: Path, folders: str = "*", over_s: float = 0) -> None:
    """Add the next ten minutes to each log in these folders."""
    for folder in sorted((root / "coming").glob(folders)):
        counter = root / f"{folder.name}.step"
        step = int(counter.read_text()) if counter.exists() else 0
        counter.write_text(str(step + 1))
        for kept in (logs := sorted(folder.rglob("*.csv"))):
            if rows := json.loads(kept.read_text()).get(str(step)):
                with (root / kept.relative_to(root / "coming")).open("a") as log:
                    log.write(rows)
            time.sleep(over_s / 2 / len(logs))


def arrive(root: Path, number: int) -> None:
    """After a pause. One update in four arrives over a minute, and the others all at once."""
    time.sleep(random.Random(number).uniform(0, 10))
    deliver(root, over_s=60 * (number % 4 == 3))


def update(root: Path, folders: str = "*") -> Cost:
    deliver(root, folders)
    return spanwatch("run", root)


def compare(roots: list[Path], folders: str = "*") -> None:
    """The median of a few updates of each project, taken in turns."""
    rounds = [[update(root, folders) for root in roots] for _ in range(REPEATS)]
    costs = [
        sorted(ours, key=lambda c: c.seconds)[REPEATS // 2] for ours in zip(*rounds, strict=True)
    ]
    trained = sum(trains(str(cost.said)) for costs in rounds for cost in costs)
    for root, cost in zip(roots, costs, strict=True):
        print(f"{root.name}: ten new minutes     {cost}  {cost.seconds / costs[0].seconds:.2f} x")
    print(f"    {trained} of these updates trained a model")
    print_steps(costs[-1])


def trains(progress: str) -> bool:
    return "Training temperature" in progress or "Backtesting" in progress


def history(folder: Path) -> None:
    compare([project(folder / f"{n}-days", 72, [(n, None)], []) for n in (36, 365)])
    compare([project(folder / f"{n}-winters", 72, [], [n]) for n in (1, 10)])


def network(folder: Path) -> Path:
    steps = REPEATS + DAEMON_UPDATES // 3
    return project(folder / "100-stations", steps, NETWORK, [1] * TERMINALS)


def stations(folder: Path) -> None:
    compare([project(folder / "1-station", 72, NETWORK[:1], []), network(folder)], "thermal")


def daemon(folder: Path) -> None:
    from under_daemon import measure

    root = network(folder)
    measure(root, partial(arrive, root), DAEMON_UPDATES)


def province(folder: Path) -> None:
    from under_daemon import measure

    root = project(folder / "province", 2, *PROVINCE)
    measure(root, partial(arrive, root), PROVINCE_UPDATES)


def soak(folder: Path) -> None:
    from under_daemon import measure

    settings = "[run]\nsettle_s = 0\nkeep_runs_hours = 0.002"
    root = project(folder / "soak", SOAK_UPDATES // 2, [(16, None), (16, 0)], [1] * 5, settings)
    measure(root, lambda _: deliver(root), SOAK_UPDATES)
    spanwatch("run", root)
    print(f"after the soak: {sizes(root)}")
    once = folder / "soak-once"
    shutil.rmtree(once, ignore_errors=True)
    shutil.copytree(root, once, ignore=shutil.ignore_patterns(".spanwatch", "reports"))
    spanwatch("run", once)
    print(f"one run over the same files: {sizes(once)}")
    print(
        f"{megabytes(root / '.spanwatch') / megabytes(once / '.spanwatch'):.2f} x, records included"
    )


def megabytes(path: Path) -> float:
    return sum(f.stat().st_size for f in (path, *path.rglob("*")) if f.is_file()) / 1e6


def sizes(root: Path) -> str:
    parts = "warehouse.duckdb", "history", "history/records", "dagster", "models", ""
    return ", ".join(f"{p or 'all'} {megabytes(root / '.spanwatch' / p):.1f} MB" for p in parts)


def main() -> None:
    parts = {part.__name__: part for part in (history, stations, soak, daemon, province)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.parts:
            parts[name](arguments.folder or Path(folder))


if __name__ == "__main__":
    main()
