"""Time a network from its register and forecast to its tables, and then its TROLIE export.

python benchmarks/network.py [LINES ...]

Each simulated line is a circuit, with a forecast point of its own and a higher emergency limit.
"""

import sys
import tempfile
import time
from itertools import chain, islice
from pathlib import Path

import duckdb
import pandas as pd
from measure import spanwatch

from spanwatch.exports import limits
from spanwatch.simulation.line_network import write_network
from spanwatch.trolie.proposal import MOST_RESOURCES


def project(root: Path, lines: int) -> Path:
    write_network(root, lines, pd.Timestamp.now("UTC").ceil("h"), spans=1)
    (root / "spanwatch.toml").write_text('simulated = true\ntimezone = "UTC"\n')
    if lines > limits.SERIES:
        split(root / "forecasts/grid.csv", 240 * limits.SERIES)
    return root


def split(path: Path, rows: int) -> None:
    """One file may not hold so many positions."""
    with path.open() as whole:
        header = next(whole)
        for number, first in enumerate(whole):
            with path.with_stem(f"grid{number}").open("w") as part:
                part.writelines(chain([header, first], islice(whole, rows - 1)))
    path.unlink()


def bare_load(root: Path) -> tuple[float, float]:
    """Wall and CPU seconds for DuckDB to load the forecast into a file of its own."""
    start, cpu = time.perf_counter(), time.process_time()
    with duckdb.connect(root / "bare.duckdb") as connection:
        connection.execute("CREATE TABLE t AS FROM read_csv(?)", [str(root / "forecasts/*.csv")])
    (root / "bare.duckdb").unlink()
    return time.perf_counter() - start, time.process_time() - cpu


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        spanwatch("run", project(Path(scratch) / "warm", 2))  # compiles the physics, once for all
        for lines in map(int, sys.argv[1:] or [5000]):
            root = project(Path(scratch) / str(lines), lines)
            load_s, load_cpu_s = min(bare_load(root) for _ in range(3))
            run = spanwatch("run", root)
            print(f"{lines:,} lines by 240 hours")
            print(f"  bare load {load_s:7.2f} s, {load_cpu_s:.2f} s of CPU")
            print(
                f"  run       {run}: {run.seconds / load_s:.0f} times the load, "
                f"and {run.seconds * run.cores / load_cpu_s:.0f} times its CPU"
            )
            if lines <= MOST_RESOURCES:
                proposal = root / "proposal.json"
                export = spanwatch("export", root, "trolie-forecast", "--output", proposal)
                print(f"  export    {export}: {proposal.stat().st_size / 1e6:,.0f} MB")


if __name__ == "__main__":
    main()
