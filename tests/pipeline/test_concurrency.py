import shutil
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from pipeline.forks import commands
from pipeline.kills import trial, unharmed
from pipeline.projects import (
    assert_same,
    cli,
    compute,
    export,
    make,
    put,
    results,
    rows,
    spawn,
    update,
)
from spanwatch.resources.project import Project

TERMINALS = [f"T{number}" for number in range(6)]


@pytest.fixture(scope="module")
def command():
    with commands() as run:
        yield run


def test_two_runs_at_once_and_a_query_beside_them(tmp_path, capfd):
    compute(clean := make(tmp_path / "clean", TERMINALS))
    root = make(tmp_path / "shared", TERMINALS, "[run]\nlock_wait_s = 600")
    runs = [spawn("run", root), spawn("run", root)]
    counts = set()
    while any(run.poll() is None for run in runs):
        assert cli("sql", root, "SELECT count(*) FROM icing_events") == 0
        counts.add(capfd.readouterr().out.split()[-1])
        time.sleep(1)  # A reader blocks the writers, so they need a turn.
    assert [run.returncode for run in runs] == [0, 0], [run.communicate() for run in runs]
    assert counts <= {"0", "6"}
    assert_same(results(root), results(clean))


def test_a_held_warehouse_gives_a_message_and_then_the_right_tables(project, command):
    put(project, "icing/new.csv", export("C"))
    (project / "spanwatch.toml").write_text("[run]\nlock_wait_s = 1")
    with duckdb.connect(project / ".spanwatch/warehouse.duckdb", read_only=True):
        status, said = command("run", project)
    assert status == 1
    assert "still locked by" in said
    assert "Traceback" not in said

    (project / "spanwatch.toml").write_text("[run]\nlock_wait_s = 600")
    with duckdb.connect(project / ".spanwatch/warehouse.duckdb"):
        run = spawn("run", project)
        assert "Waiting for the warehouse" in run.stdout.readline()
    run.communicate()
    assert run.returncode == 0
    assert rows(project, "SELECT count(*) FROM icing_clusters") == [(3,)]


def test_a_run_gives_up_on_another_that_does_not_end(project, command):
    (project / "spanwatch.toml").write_text("[run]\nlock_wait_s = 0.2")
    with Project(project).locks.hold("icing_readings"):
        put(project, "icing/new.csv", export("C"))
        status, said = command("run", project)
    assert "Another run is still working on icing_readings" in said
    assert status == 1


def test_a_failed_write_leaves_the_partition_whole(project):
    with pytest.raises(duckdb.Error), Project(project).warehouse.write() as session:
        session.delete("icing_events", terminal=["A"])
        session.insert("icing_events", export("A"))
    assert rows(project, "SELECT count(*) FROM icing_events") == [(2,)]


def test_runs_killed_at_20_random_moments_lose_nothing(tmp_path, command):
    trial(command, tmp_path / "killed", 0, *unharmed(command, tmp_path / "unharmed"))


# Mounts a small disk that only this process sees, and fills it further for each run.
FULL_DISK = """
import os, shutil, subprocess, sys
from pathlib import Path
from pipeline.forks import fork, import_all
source, disk, kept = sys.argv[1:]
import_all()
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=80m", "tmpfs", disk], check=True)
root = shutil.copytree(source, Path(disk) / "project")
for free in (0, 30_000, 150_000, 400_000, 1_000_000, 2_500_000):
    with open(Path(disk) / "ballast", "wb") as ballast:
        os.posix_fallocate(ballast.fileno(), 0, max(1, shutil.disk_usage(disk).free - free))
    status, said = fork("run", root)
    failed, count = fork("sql", root, "SELECT count(*) FROM icing_events WHERE terminal < 'C'")
    assert not failed and count.split()[-1] == "2", count
    assert "Traceback" not in said, said
    assert status == 0 or "The disk is full" in said, (free, said)
    print(status)
os.unlink(Path(disk) / "ballast")
status, said = fork("run", root)
assert status == 0, said
shutil.copytree(root, kept)
"""


def test_a_full_disk_loses_nothing(project, tmp_path):
    unshare = ["unshare", "--user", "--map-root-user", "--mount"]
    (disk := tmp_path / "disk").mkdir()
    probe = [*unshare, "mount", "-t", "tmpfs", "tmpfs", disk]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("no private mount can be made here")
    for seed, name in enumerate(TERMINALS):
        put(project, f"icing/{name}.csv", export(name, days=100, seed=seed))
    script = [sys.executable, "-c", FULL_DISK, project, disk, tmp_path / "kept"]
    tests = Path(__file__).parents[1]
    full = subprocess.run([*unshare, *script], cwd=tests, capture_output=True, text=True)
    assert full.returncode == 0, full.stderr
    assert full.stdout.split()[0] == "1"
    compute(project)
    assert_same(results(tmp_path / "kept"), results(project))


def test_a_notebook_that_holds_the_current_results_open_holds_up_no_warning(project):
    (project / "spanwatch.toml").write_text("[run]\nlock_wait_s = 0")
    file = project / "reports/current/icing_incidents.parquet"
    with file.open("rb") as held:
        put(project, "icing/new.csv", export("C", [(9, 6, 40)]))
        update(project, "icing")
        assert pd.read_parquet(held).empty
    assert pd.read_parquet(file)[["terminal", "level"]].to_numpy().tolist() == [["C", "danger"]]


def test_a_read_within_a_session_keeps_the_lock(project):
    opener = [sys.executable, "-c", "import duckdb, sys; duckdb.connect(sys.argv[1])"]
    with Project(project).warehouse.write():
        assert rows(project, "SELECT count(*) FROM icing_events") == [(2,)]
        other = subprocess.run(
            [*opener, project / ".spanwatch/warehouse.duckdb"], capture_output=True
        )
    assert b"Could not set lock" in other.stderr
