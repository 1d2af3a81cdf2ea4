"""A simulated fleet from exports to reports, beside a bare DuckDB load of the same files.

python benchmarks/fleet.py [TERMINALS] [TIMES_LARGER]
"""

import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from measure import Cost, spanwatch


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


def step_times(root: Path) -> dict[str, float]:
    """Seconds in each step, from the Dagster instance's record of its runs."""
    from spanwatch.resources.instance import open_instance
    from spanwatch.resources.project import Project

    seconds: dict[str, float] = defaultdict(float)
    with open_instance(Project(root)) as instance:
        for record in instance.get_run_records(ascending=True):
            step = instance.get_run_step_stats(record.dagster_run.run_id)[0].step_key
            seconds[step] += (record.end_time or 0) - (record.start_time or 0)
    return seconds


def full_run(root: Path, helpers: ProcessPoolExecutor) -> Cost:
    cost = spanwatch("run", root)
    steps = helpers.submit(step_times, root).result()
    longest = sorted(steps, key=steps.__getitem__, reverse=True)[:8]
    shares = ", ".join(f"{step} {steps[step]:.1f}" for step in longest)
    print(f"    seconds: {shares}, outside the steps {cost.seconds - sum(steps.values()):.1f}")
    return cost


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
        full = full_run(root, helpers)
        print(
            f"{terminals:5} terminal-winters     {full}  {full.seconds / bare:.1f} x the bare load"
        )
        again = spanwatch("run", root)
        print(f"nothing changed           {again}  {again.seconds / full.seconds:.1%} of that run")
        if times == 1:
            return

        shutil.rmtree(root / ".spanwatch")
        shutil.rmtree(root / "reports")
        for job in [helpers.submit(write, root, n * terminals, terminals) for n in range(1, times)]:
            job.result()
        large = full_run(root, helpers)
        ratio = large.seconds / full.seconds
        print(f"{terminals * times:5} terminal-winters     {large}  {ratio:.1f} x the small fleet")
        helpers.submit(write, root, terminals * times, 1).result()
        one = spanwatch("run", root)
        print(f"one new terminal          {one}  {one.seconds / large.seconds:.1%} of that run")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
