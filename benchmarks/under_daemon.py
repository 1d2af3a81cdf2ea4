"""The delay from arrival to ratings and warnings under the real daemon. `live.py` runs this."""

import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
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


def measure(root: Path, deliver: Callable[[int], None], updates: int) -> None:
    """`deliver` is given the number of each update, once the last one's results are out."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    project, spells = Project(root), []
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
                start, sampled = time.time(), len(sizes)
                deliver(number)
                found = _await_results(project, start)
                found["standing MB"] = _standing(ui) // 2**20
                found["peak MB"] = max(sizes[sampled:]) // 2**20
                spells.append({"start": start, "end": time.time(), **found})
                print(f"update {number + 1}: {found}", flush=True)
        finally:
            ui.terminate()
    _report(pd.DataFrame(spells), _runs(project))
    print(f"all of its processes together: at most {max(sizes) / 2**20:,.0f} MB")


def _standing(ui: psutil.Process) -> int:
    """The resident memory of all its processes but those of runs, which come and go."""
    size = 0
    for process in ui, *ui.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if "--multiprocessing-fork" not in process.cmdline():
                size += process.memory_info().rss
    return size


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
    print("medians of each 25 updates")
    print(updates.drop(columns=["start", "end"]).groupby(updates.index // 25).median())
    spent = runs.assign(starting=runs["start"] - runs["asked"], running=runs["end"] - runs["start"])
    medians = {name: (name, "median") for name in ("starting", "running")}
    print(
        spent.groupby("job").agg(runs=("job", "size"), failed=("failed", "sum"), **medians).round(1)
    )
