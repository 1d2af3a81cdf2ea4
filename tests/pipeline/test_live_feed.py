"""Both chains on a feed: appends that cross the daily cuts, and results that do not wait."""

import random
import shutil

import dagster as dg
import pandas as pd
import pytest

from pipeline.projects import (
    assert_same,
    compute,
    export,
    follow_sensor,
    make,
    put,
    refresh,
    results,
    rows,
    station_settings,
)
from spanwatch.pipelines.sensors import LANE_TAG
from spanwatch.resources.instance import open_instance
from spanwatch.resources.project import Project
from spanwatch.simulation.line import simulate

START, HOUR = pd.Timestamp("2024-06-28", tz="UTC"), pd.Timedelta(hours=1)
HOURS = 4 * 24 + 3  # a season ends after three days
SETTINGS = (
    "timezone = 'UTC'\n[run]\nsettle_s = 0\n"
    + station_settings("a", circuit="C")
    + station_settings("b", circuit="C", latitude=48.02)
)
TRAINING = {"thermal_predictions", "thermal_models", "icing_backtest"}


@pytest.fixture(scope="module")
def logs():
    def station(seed, **options):
        return simulate(4.2, seed, start=f"{START:%F}", faults=True, **options).raw[::5]

    storms = [(0.3, 1.3, 9), (2.2, 1.5, 14)]
    return {
        "thermal/a/log.csv": station(0),
        "thermal/b/log.csv": station(1, sensor_days=0).dropna(axis=1, how="all"),
        "icing/A.csv": export("A", storms, 4.2, START),
        "icing/B.csv": export("B", storms[1:], 4.2, START, seed=1),
    }


def grow(root, logs, hours, files=None):
    for file in files or logs:
        put(root, file, logs[file][logs[file]["time"] < START + hours * HOUR])


@pytest.fixture(scope="module")
def whole(logs, tmp_path_factory, few_trees):
    root = make(tmp_path_factory.mktemp("whole"), [], SETTINGS)
    grow(root, logs, HOURS)
    refresh(root)
    return root


@pytest.mark.parametrize("seed", [0, 1])
def test_appends_across_the_cuts_give_the_tables_of_one_run(logs, whole, seed, tmp_path):
    chance, root = random.Random(seed), make(tmp_path, [], SETTINGS)
    mistaken = {file: log.copy() for file, log in logs.items()}
    for log in mistaken.values():
        row = chance.randrange(len(log) // 2)
        log.iloc[row : row + 4, log.columns.get_loc("air_temp_c")] += 3
    # Each site passes the last two midnights at its own moment, and is corrected at its own.
    for midnight, side in (72, -1), (72, 1), (96, -1), (96, 1):
        for file in logs:
            hours = midnight + side * chance.choice([0, 0.2, 2.5])
            mistaken[file] = logs[file] if chance.random() < 0.25 else mistaken[file]
            grow(root, mistaken, hours, [file])
        compute(root)
    grow(root, logs, HOURS)
    refresh(root)
    assert_same(results(root), results(whole))


@pytest.fixture
def root(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "project")


def test_an_hour_more_retrains_nothing_and_redraws_no_heavy_page(root, logs):
    grow(root, logs, HOURS + 1)
    redone = refresh(root)
    assert {"thermal_latest_ratings", "icing_forecasts", "report_index"} <= redone.keys()
    assert not redone.keys() & {*TRAINING, "station_report", "season_report", "icing_report"}


def corrected(root, logs):
    """Add an hour, and change a day that the models have learned from."""
    logs = {file: log.copy() for file, log in logs.items()}
    for log in logs.values():
        log.iloc[40:60, log.columns.get_loc("air_temp_c")] += 1
    grow(root, logs, HOURS + 1)


def test_a_command_puts_out_its_results_before_it_trains(root, logs):
    corrected(root, logs)
    order = list(refresh(root))
    urgent = [order.index(step) for step in ("thermal_warnings", "icing_warnings", "report_index")]
    assert max(urgent) < min(order.index(step) for step in TRAINING if step in order)


def test_the_sensor_puts_out_results_while_training_is_under_way(root, logs, monkeypatch):
    monkeypatch.setenv("SPANWATCH_PROJECT", str(root))
    corrected(root, logs)
    project = Project(root)
    with (
        open_instance(project) as instance,
        project.locks.hold("thermal_models"),
        project.locks.hold("icing_backtest"),
    ):
        for chain in "icing", "thermal":
            instance.add_run(dg.DagsterRun("training", tags={LANE_TAG: f"{chain} background"}))
        runs, _ = follow_sensor(instance)
    assert sorted(runs[:2]) == [("update_icing", True), ("update_thermal", True)]
    assert all(success and job.startswith("update") for job, success in runs)
    newest = "SELECT epoch(max(time)) FROM thermal_ratings WHERE station = 'a'"
    assert rows(root, newest)[0][0] > (START + HOURS * HOUR).timestamp()
