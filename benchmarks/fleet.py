"""A simulated fleet from exports to reports, beside a bare DuckDB load of the same files.

python benchmarks/fleet.py [TERMINALS] [TIMES_LARGER]
"""

import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from measure import print_steps, spanwatch


def write(root: Path, first: int, count: int) -> None:
    from spanwatch.simulation.fleet import write_fleet

    write_fleet(root / "icing", count, first_terminal=first)


def bare_load(root: Path) -> float:
    """Seconds that DuckDB takes to load the exports into a table on disk."""
    import duckdb

    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        with duckdb.connect(f"{folder}/bare.duckdb") as connection:
            connection.execute("SET enable_progress_bar = false")
            connection.execute("CREATE TABLE t AS FROM read_csv(?)", [f"{root}/icing/*.csv"])
        return time.perf_counter() - start


def main(terminals: int = 270, times: int = 10) -> None:
    # The heavy imports stay out of this process, whose memory its children would inherit.
    helpers = ProcessPoolExecutor(2, get_context("spawn"))
    with helpers, tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        helpers.submit(write, root, 0, 12).result()
        spanwatch("run", root)  # compiles the kernels, as the first run after installing does
        shutil.rmtree(root / ".spanwatch")
        shutil.rmtree(root / "reports")

        helpers.submit(write, root, 0, terminals).result()
        bare = statistics.median(helpers.submit(bare_load, root).result() for _ in range(3))
        print(f"bare DuckDB load          {bare:7.1f} s")
        full = spanwatch("run", root)
        print(
            f"{terminals:5} terminal-winters     {full}  {full.seconds / bare:.1f} x the bare load"
        )
        print_steps(full)
        again = spanwatch("run", root)
        print(f"nothing changed           {again}  {again.seconds / full.seconds:.1%} of that run")
        if times == 1:
            return

        shutil.rmtree(root / ".spanwatch")
        shutil.rmtree(root / "reports")
        for job in [helpers.submit(write, root, n * terminals, terminals) for n in range(1, times)]:
            job.result()
        large = spanwatch("run", root)
        ratio = large.seconds / full.seconds
        print(f"{terminals * times:5} terminal-winters     {large}  {ratio:.1f} x the small fleet")
        print_steps(large)
        # So short a run varies a lot, so terminals are added one after another.
        ones = []
        for number in range(5):
            helpers.submit(write, root, terminals * times + number, 1).result()
            ones.append(one := spanwatch("run", root))
            print(f"one new terminal          {one}  {one.seconds / large.seconds:.1%} of that run")
        print("the median of those:")
        print_steps(sorted(ones, key=lambda cost: cost.seconds)[len(ones) // 2])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
