"""Kill runs at random moments while a rolling export overwrites the only copy of its readings."""

import random
import shutil
import time

from pipeline.projects import assert_same, export, make, put, records, refresh, results
from spanwatch.folder import CONTENTS
from spanwatch.resources.history import read_files

KILLS_PER_TRIAL = 20

_SETTINGS = "[terminals.A]\ndesign_thickness_mm = 10\n"
_READINGS = export("A", [(1, 3, 14), (5, 3, 25)], days=9)
_WINDOWS = [_READINGS.iloc[start : start + 120] for start in (0, 60, 180, 300)]


def discover(project, **options):
    with project.warehouse.kept_open():
        for folder in CONTENTS:
            read_files(project, folder, **options)


def delete_warehouse(root):
    (root / ".spanwatch/warehouse.duckdb").unlink(missing_ok=True)


def truncate_warehouse(root, share=0.5):
    if (path := root / ".spanwatch/warehouse.duckdb").exists():
        with path.open("r+b") as file:
            file.truncate(int(path.stat().st_size * share))


def unharmed(command, root):
    """The tables and the records of runs that are never killed, and how long one takes."""
    make(root, [], _SETTINGS)
    for index, window in enumerate(_WINDOWS):
        put(root, "icing/latest.csv", window, 1000 + index)
        start = time.monotonic()
        status, said = command("run", root)
        assert status == 0, said
        seconds = time.monotonic() - start
    assert len(records(root)["icing_warnings"]) > 1
    return results(root), records(root), seconds


def trial(command, root, seed, tables, recorded, seconds):
    """Kill 20 runs of a new project, and assert that it ends as the unharmed one did.

    `command` is what `forks.commands` gives.
    """
    chance = random.Random(seed)
    make(root, [], _SETTINGS)

    def kill(*options):
        nonlocal seconds
        while True:
            start, moment = time.monotonic(), chance.uniform(0.01, 1) * seconds
            status, said = command("run", root, *options, kill_after_s=moment)
            if status is None:
                return
            assert status == 0, said
            if options:
                seconds = time.monotonic() - start
            options = ("--force",)

    for index, window in enumerate(_WINDOWS):
        put(root, "icing/latest.csv", window, 1000 + index)
        for attempt in range(4):
            kill()
            if index == 0 and attempt == 1:  # so that another kill meets a project being set up
                shutil.rmtree(root / ".spanwatch", ignore_errors=True)
            elif index and chance.random() < 0.3:  # and others a rebuild
                chance.choice([delete_warehouse, truncate_warehouse])(root)
        refresh(root)
    for _ in range(4):
        kill("--force")
        assert_same(results(root), tables)
    refresh(root)
    assert refresh(root) == {}

    delete_warehouse(root)
    refresh(root)
    assert_same(results(root), tables)
    assert_same(records(root), recorded)
