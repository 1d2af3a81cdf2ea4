"""A circuit is rated again only from the hour that changed, and ends as one run would leave it."""

import time

import pandas as pd
import pytest

from pipeline.projects import compute, make, put, rows, station_settings
from spanwatch.assets import circuits
from spanwatch.resources.history import forget
from spanwatch.resources.project import Project
from spanwatch.resources.run import update
from spanwatch.resources.steps import STEPS
from spanwatch.resources.store import make_stale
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


def test_each_live_update_leaves_the_rows_of_a_forced_run(tmp_path, monkeypatch):
    """The readings pass into the forecasts' hours, of which `a` falls back on its own."""
    step = STEPS["thermal_circuit_ratings"]

    def settings(limit_c):
        sites = (station_settings(name, circuit="North", max_temp_c=limit_c) for name in "ab")
        make(tmp_path, [], 'timezone = "UTC"\n' + "".join(sites))

    def forecast(name, row, air_c):
        hours = pd.date_range(RAW["time"][row], periods=8, freq="h")
        issue = pd.DataFrame({"issued_time": hours[0], "time": hours, "air_temp_c": air_c})
        put(tmp_path, f"forecasts/{name}/{row}.csv", issue)

    def run_at(row):
        monkeypatch.setattr(time, "time", lambda: RAW["time"][row].timestamp() + 30)
        compute(tmp_path, ["thermal"], train=False)
        updated = rows(tmp_path, TABLE)
        make_stale(Project(tmp_path), step, None)
        assert update(step, Project(tmp_path), None, print) == ["North"]
        assert updated == rows(tmp_path, TABLE)
        return updated

    settings(80)
    for name in "ab":
        forecast(name, 144, 15.0)
        put(tmp_path, f"thermal/{name}/first.csv", RAW[:151].drop(130))
    tables = [run_at(150)]
    put(tmp_path, "thermal/b/next.csv", RAW[151:181])  # and `a` falls silent
    tables.append(run_at(180))
    assert run_at(280) != tables[-1]  # The server's clock leaps past the forecasts' end, and back.
    assert run_at(180) == tables[-1]
    put(tmp_path, "thermal/a/late.csv", RAW[130:131].assign(air_temp_c=RAW["air_temp_c"] + 1))
    tables.append(run_at(180))
    forecast("a", 168, 35.0)
    tables.append(run_at(180))
    (tmp_path / "thermal/b/next.csv").unlink()
    forget(Project(tmp_path), "thermal/b/next.csv")
    tables.append(run_at(180))
    settings(70)
    tables.append(run_at(180))
    assert len(set(map(tuple, tables))) == len(tables)
