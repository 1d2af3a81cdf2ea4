"""The delay from arrival to ratings and warnings under the real daemon. `live.py` runs this."""

import random
import socket
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import psutil
from measure import watch_memory

from spanwatch.folder import list_files
from spanwatch.resources.instance import open_instance
from spanwatch.resources.project import Project
from spanwatch.tables.pipeline import UPDATE_WITHIN_S

_CHAINS = ("icing", "thermal")
_GIVE_UP_S = 900


def measure(root: Path, deliver: Callable[[float], None], updates: int) -> None:
    """One update in four arrives over a minute, and the others all at once."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    project, spells, pause = Project(root), [], random.Random(0)
    command = [sys.executable, "-m", "spanwatch", "ui", root, f"--port={port}"]
    with (
        (root / "ui.log").open("w") as log,
        psutil.Popen(command, stdout=log, stderr=log) as ui,
    ):
        sizes = [0]
        threading.Thread(target=watch_memory, args=(ui, sizes), daemon=True).start()
        try:
            time.sleep(45)  # for the daemon to start
            for number in range(updates):
                start = time.time()
                deliver(60 * (number % 4 == 3))
                delays = _await_results(project, start)
                spells.append({"start": start, "end": time.time(), **delays})
                print(f"update {number + 1}: {delays}", flush=True)
                time.sleep(pause.uniform(0, 10))
        finally:
            ui.terminate()
    _report(pd.DataFrame(spells), _runs(project))
    print(f"all of its processes together: at most {max(sizes) / 2**20:,.0f} MB")


def _await_results(project: Project, start: float) -> dict[str, float]:
    """The longest that a file of each chain waited for its results."""
    stamps = list_files(project.root)
    while time.time() - start < _GIVE_UP_S:
        time.sleep(3)
        with project.warehouse.read() as session:
            seen = dict(session.rows("SELECT file, stamp FROM files_seen"))
            found = {
                chain: session.rows(
                    f"""SELECT max(seconds), epoch(max(result_time)) > (
                            SELECT max(arrived_ns) / 1e9 FROM file_versions
                            WHERE file ^@ '{chain}/')
                        FROM {chain}_update_times WHERE epoch(result_time) > ?""",
                    [start],
                )[0]
                for chain in _CHAINS
            }
        if seen == stamps and all(is_out for _, is_out in found.values()):
            return {chain: seconds for chain, (seconds, _) in found.items()}
    sys.exit(f"No results after {_GIVE_UP_S} s; see {project.root}/ui.log.")


def _runs(project: Project) -> pd.DataFrame:
    with open_instance(project) as instance:
        return pd.DataFrame(
            {
                "job": record.dagster_run.job_name,
                "asked": record.create_timestamp.timestamp(),
                "start": record.start_time,
                "end": record.end_time or time.time(),
                "failed": record.dagster_run.is_failure,
            }
            for record in instance.get_run_records()
        )


def _report(updates: pd.DataFrame, runs: pd.DataFrame) -> None:
    runs = runs[runs["asked"] > updates["start"].min()]
    training = runs[runs["job"].isin(["train_icing", "analyse_stations"])]
    trains = [
        ((training["start"] < update.end) & (training["end"] > update.start)).any()
        for update in updates.itertuples()
    ]
    for title, some in ("all updates", updates), ("while a model trains", updates[trains]):
        for chain in _CHAINS if len(some) else ():
            delays = some[chain]
            print(
                f"{chain}, {title}: {(delays <= UPDATE_WITHIN_S).sum()} of {len(delays)} on time; "
                f"median {delays.median():.0f} s, longest {delays.max():.0f} s"
            )
    spent = runs.assign(starting=runs["start"] - runs["asked"], running=runs["end"] - runs["start"])
    medians = {name: (name, "median") for name in ("starting", "running")}
    print(
        spent.groupby("job").agg(runs=("job", "size"), failed=("failed", "sum"), **medians).round(1)
    )
