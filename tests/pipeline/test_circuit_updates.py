"""A circuit is rated again only from the hour that changed, and ends as one run would leave it."""

import pandas as pd
import pytest

from pipeline.projects import compute, make, put, rows, station_settings
from spanwatch.assets import circuits
from spanwatch.resources.history import forget
from spanwatch.resources.project import Project
from spanwatch.resources.run import update
from spanwatch.resources.steps import STEPS
from spanwatch.simulation.line import simulate

RAW = simulate(1, sensor_days=0).raw[::5].reset_index(drop=True)
NOON = RAW["time"][144]
TABLE = "FROM thermal_circuit_ratings ORDER BY forecast, time"


def project(root, **logs):
    """Only the span with no logs has a forecast, which goes on past the other's readings."""
    make(root, [], "".join(station_settings(name, circuit="North") for name in ("a", "unlogged")))
    hours = pd.date_range(NOON, periods=24, freq="h")
    put(root, "forecasts/unlogged.csv", pd.DataFrame({"time": hours, "air_temp_c": 15.0}))
    for name, log in logs.items():
        put(root, f"thermal/a/{name}.csv", log)
    compute(root, train=False)
    return root


@pytest.fixture
def starts(monkeypatch):
    """The times from which circuits' readings are rated."""
    found, readings = [], circuits._readings

    def noting(run, names, since):
        found.append(since)
        return readings(run, names, since)

    monkeypatch.setattr(circuits, "_readings", noting)
    return found


def test_new_readings_and_readings_taken_back_cost_only_their_own_hours(tmp_path, starts):
    early, late = RAW[:200], RAW[200:240]
    live = project(tmp_path / "live", early=early)
    before = rows(live, TABLE)
    both = rows(project(tmp_path / "once", early=early, late=late), TABLE)
    assert len(both) == len(before) + len(late)
    starts.clear()

    put(live, "thermal/a/late.csv", late)
    compute(live, train=False)
    assert rows(live, TABLE) == both
    (live / "thermal/a/late.csv").unlink()
    forget(Project(live), "thermal/a/late.csv")
    compute(live, train=False)
    assert rows(live, TABLE) == before
    assert starts == [late["time"].iloc[0].floor("h").timestamp()] * 2


def test_closed_days_that_are_first_stored_during_an_update_fail_no_circuit(tmp_path, monkeypatch):
    live, checkpoints = project(tmp_path, early=RAW[:200]), circuits._checkpoints

    def meanwhile(run, names):
        assert update(STEPS["thermal_ratings"], Project(live), None, print) == ["a"]
        return checkpoints(run, names)

    monkeypatch.setattr(circuits, "_checkpoints", meanwhile)
    put(live, "thermal/a/late.csv", RAW[200:240])
    assert compute(live, train=False)["thermal_circuit_ratings"] == 1
    assert rows(live, "SELECT error FROM run_failures") == []
