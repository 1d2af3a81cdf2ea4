"""Rows that are replaced a range of time at a time."""

import pandas as pd

from pipeline.projects import make, put, rows
from spanwatch.checkpoints import Checkpoint
from spanwatch.clocks.zones import DAY_S
from spanwatch.outcome import Outcome
from spanwatch.resources.history import read_files
from spanwatch.resources.project import Project
from spanwatch.resources.state import State
from spanwatch.resources.steps import STEPS
from spanwatch.resources.store import commit

TABLE = "thermal_readings"


def daily(station, currents, first_day=0):
    days = range(first_day, first_day + len(currents))
    time = pd.to_datetime(list(days), unit="D", utc=True)
    return pd.DataFrame({"station": station, "time": time, "current_a": currents})


def test_only_the_replaced_times_of_one_site_go_and_its_checkpoints_follow(tmp_path):
    project = Project(make(tmp_path, []))
    for name in "ab":
        put(
            tmp_path,
            f"thermal/{name}/log.csv",
            pd.DataFrame({"time": ["2024-01-01 00:00"], "current_a": 5}),
        )
    read_files(project, "thermal")

    def store(station, frame, replaced=None, hashes=""):
        checkpoints = [Checkpoint(day, day + 1, each, "{}") for day, each in enumerate(hashes)]
        outcome = Outcome({TABLE: frame}, replaced=replaced or {}, checkpoints=checkpoints)
        commit(STEPS[TABLE], State(project), {station: outcome})
        return [
            a for (a,) in rows(tmp_path, f"SELECT current_a FROM {TABLE} ORDER BY station, time")
        ]

    store("a", daily("a", [1, 2, 3]), hashes="xyz")
    assert store("b", daily("b", [7, 8]), hashes="xy") == [1, 2, 3, 7, 8]
    assert store("a", daily("a", [5], 1), {TABLE: [(DAY_S, 2 * DAY_S)]}, "xwz") == [1, 5, 3, 7, 8]
    assert store("a", daily("a", [6], 3), {TABLE: []}, "xwzv") == [1, 5, 3, 6, 7, 8]
    assert store("a", daily("a", [9]), hashes="u") == [9, 7, 8]
    kept = "SELECT key, string_agg(fingerprint, '' ORDER BY start_s) FROM checkpoints GROUP BY 1"
    assert dict(rows(tmp_path, kept)) == {"a": "u", "b": "xy"}
