"""Projects that earlier code really wrote."""

import io
import itertools
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import dagster as dg
import duckdb
import pandas as pd
import pytest

from pipeline.kills import delete_warehouse, discover, truncate_warehouse
from pipeline.projects import (
    assert_same,
    cli,
    compute,
    contents,
    export,
    follow_sensor,
    make,
    put,
    records,
    refresh,
    results,
    rows,
    station_settings,
)
from pipeline.test_recovery import raw_readings
from spanwatch.folder import CONTENTS
from spanwatch.history import log
from spanwatch.history.layout import unaccounted
from spanwatch.migrations import history as migrations
from spanwatch.resources.instance import open_instance
from spanwatch.resources.project import Project
from spanwatch.resources.recovery import mend
from spanwatch.tables.catalogue import TABLES
from spanwatch.tables.schema import FORMAT_VERSION

ICED = export("A", [(2, 3, 12), (9, 6, 40)], days=13)
NAMELESS = export("tower", seed=1).drop(columns="terminal")
ROLLING = export("R", seed=2).iloc[:320]
HOURS = pd.date_range("2024-06-01", periods=48, freq="h")
WEATHER = pd.DataFrame({"time": HOURS, "air_temp_c": 10 + HOURS.hour / 2, "wind_speed_ms": 2.0})
# These described forecast models that no longer exist.
REMOVED = {
    "icing_backtest": ("model", "time_series_mm", "plain_mm", "typed_mm"),
    "icing_backtest_metrics": ("shipped",),
}
SERIES = """SELECT series, min(first_time), max(last_time)
            FROM (FROM icing_exports UNION ALL FROM thermal_logs
                  UNION ALL BY NAME FROM weather_forecasts)
            GROUP BY 1 ORDER BY 1"""


@pytest.fixture(scope="module", params=[1, 2], ids=["format 1", "format 2"])
def format_(request):
    return request.param


@pytest.fixture(scope="module")
def _written(format_, request, tmp_path_factory):
    released = request.getfixturevalue({1: "released", 2: "released_2"}[format_])
    settings = "[terminals.A]\ndesign_thickness_mm = 10\n" + station_settings("span")
    root = make(tmp_path_factory.mktemp("old"), [], settings)
    put(root, "icing/old.csv", ICED.iloc[:300].assign(thickness_mm=3.0), 1000)
    put(root, "icing/latest.csv", ICED.iloc[:300], 2000)
    put(root, "icing/wrong.csv", export("Ghost"), 3000)
    deleted = [
        put(root, "icing/tower.csv", NAMELESS, 4000),
        put(root, "thermal/span/first.csv", WEATHER.iloc[:24], 4000),
    ]
    put(root, "thermal/span/log.csv", WEATHER.assign(current_a=400 + HOURS.hour * 9).iloc[24:])
    put(root, "forecasts/span.csv", WEATHER.assign(time=HOURS + pd.Timedelta(days=2)))
    put(root, "icing/rolling.csv", ROLLING.iloc[:300])
    released("run", root)
    put(root, "icing/latest.csv", ICED.iloc[300:], 5000)
    rolling = put(root, "icing/rolling.csv", ROLLING.iloc[20:])
    for path in deleted:
        path.unlink()
    released("forget", root, "wrong.csv")
    rolling.unlink()
    assert bool(list(root.glob(".spanwatch/history/*.added.lines"))) == (format_ == 2)
    return root


@pytest.fixture
def old(_written, tmp_path):
    return shutil.copytree(_written, tmp_path / "old")


def assert_has_every_reading(root):
    for name, frame in ("A", ICED), ("tower", NAMELESS), ("R", ROLLING):
        assert raw_readings(root, name)["thickness_mm"].tolist() == frame["thickness_mm"].tolist()


def stored(root, columns=None):
    """Each table's columns and rows; or, given such a result, those columns' rows."""
    with duckdb.connect(root / ".spanwatch/warehouse.duckdb", read_only=True) as warehouse:
        tables = {}
        for name in columns or [name for (name,) in warehouse.sql("SHOW TABLES").fetchall()]:
            names = columns[name][0] if columns else warehouse.table(name).columns
            names = [column for column in names if column not in REMOVED.get(name, ())]
            listed = ", ".join(f'"{column}"::VARCHAR' for column in names)
            tables[name] = (
                names,
                warehouse.sql(f"SELECT {listed} FROM {name} ORDER BY ALL").fetchall(),
            )
        return tables


def test_commands_that_only_read_leave_it_as_it_is(old, capfd):
    before = contents(old)
    assert cli("status", old) == 0
    assert "icing/wrong.csv" in capfd.readouterr().out
    assert cli("sql", old, "SELECT count(*), count(issued_time) FROM weather_forecasts") == 0
    assert capfd.readouterr().out.split()[-1] == "1,0"
    assert contents(old) == before


def test_the_migration_keeps_every_row_and_column_that_users_read(old, format_):
    before, series = stored(old), rows(old, SERIES)
    assert before["spanwatch_format"][1] == [(str(format_),)]
    assert before["icing_warnings"][1]
    assert format_ == 1 or before["icing_incidents"][1]
    assert before["thermal_rating_record"][1]
    made_again = {*CONTENTS.values(), "input_problems", "run_notes"}
    kept = {n for n, table in TABLES.items() if not table.bookkeeping} - made_again
    before = {name: table for name, table in before.items() if name in kept}
    mend(Project(old))
    assert stored(old, before) == before
    assert rows(old, SERIES) == series
    assert rows(old, "SELECT count(*) FROM weather") == [(len(WEATHER),)]
    assert rows(old, "FROM spanwatch_format") == [(FORMAT_VERSION,)]
    if format_ == 1:
        types = rows(old, "SELECT event_id, type FROM icing_clusters ORDER BY 1")
        assert rows(old, "FROM icing_first_types ORDER BY 1") == types
    assert_has_every_reading(old)


def test_its_files_that_have_gone_follow_new_settings_and_the_forgotten_stay_unread(old):
    (old / "spanwatch.toml").write_text('timezone = "Asia/Shanghai"')
    discover(Project(old))
    assert_has_every_reading(old)
    assert raw_readings(old, "R")["time"].iloc[-1] == ROLLING["time"].iloc[-1].tz_localize("+08:00")
    assert rows(old, "FROM input_problems WHERE refused") == []
    assert rows(old, "FROM icing_exports WHERE series = 'Ghost'") == []
    assert unaccounted(old / ".spanwatch/history") == []


def test_without_its_history_the_files_that_remain_are_read_again(old):
    shutil.rmtree(old / ".spanwatch/history")
    discover(Project(old))
    assert len(raw_readings(old)) == len(ICED)
    assert rows(old, "SELECT DISTINCT series FROM icing_exports") == [("A",)]


def test_readings_whose_copy_is_lost_are_kept(old):
    for path in old.glob(".spanwatch/history/*.csv"):
        path.unlink()
    discover(Project(old))
    assert_has_every_reading(old)


@pytest.mark.parametrize(
    ("module", "step", "calls"),
    [(log, "write_versions", 1), (migrations, "write_json", 0), (Path, "unlink", 12)],
)
def test_a_migration_that_dies_loses_nothing(old, monkeypatch, module, step, calls):
    def dying(*arguments, **options):
        if next(counter) == calls:
            raise KeyboardInterrupt
        return real(*arguments, **options)

    counter, real, series = itertools.count(), getattr(module, step), rows(old, SERIES)
    Project(old).warehouse.catch_up()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(module, step, dying)
        mend(Project(old))
    discover(Project(old))
    assert rows(old, SERIES) == series
    assert_has_every_reading(old)
    assert unaccounted(old / ".spanwatch/history") == []


def test_its_dagster_home_opens_and_the_sensor_goes_on_from_its_cursor(old, monkeypatch):
    def history():
        runs = instance.get_runs(ascending=True)
        return [(run.run_id, run.status, len(instance.all_logs(run.run_id))) for run in runs]

    monkeypatch.setenv("SPANWATCH_PROJECT", str(old))
    with (old / "spanwatch.toml").open("a") as settings:
        settings.write("[run]\nsettle_s = 0")
    with open_instance(Project(old)) as instance:
        before = history()
        assert len(before) > 5
        assert instance.get_materialized_partitions(dg.AssetKey("icing_events")) >= {"A", "tower"}
        runs, _ = follow_sensor(instance, '{"waiting": {}, "asked": {}}')
        assert all(success for _, success in runs)
        assert history()[: len(before)] == before
        assert instance.get_materialized_partitions(dg.AssetKey("thermal_priors")) == {"span"}
    assert refresh(old) == {}
    assert rows(old, "SELECT count(*) FROM thermal_verdicts") == [(1,)]


def test_after_its_first_run_it_can_lose_its_warehouse(old):
    issued = {name: rows for name, rows in stored(old).items() if name in records(old)}
    assert cli("run", old) == 0
    assert stored(old, issued)["icing_warnings"] == issued["icing_warnings"]  # none is sent again
    before = results(old), records(old)
    delete_warehouse(old)
    assert cli("run", old) == 0
    assert_same(results(old), before[0])
    assert_same(records(old), before[1])
    for name, (_, now) in stored(old, issued).items():
        assert set(issued[name][1]) <= set(now)


@pytest.mark.parametrize("loss", [delete_warehouse, truncate_warehouse])
def test_if_its_warehouse_is_lost_before_that_no_reading_is(old, format_, loss):
    series, issued = rows(old, SERIES), records(old)
    if format_ == 1:  # Only its warehouse knew that this was forgotten.
        (old / "icing/wrong.csv").unlink()
    loss(old)
    discover(Project(old))
    assert rows(old, SERIES) == series
    if format_ == 2:
        assert_has_every_reading(old)
        compute(old, ["icing"])
        assert_same(records(old), issued)
    elif loss is delete_warehouse:
        compute(old, ["icing"])
        counts = "SELECT terminal, count(*) FROM icing_readings GROUP BY 1 ORDER BY 1"
        assert rows(old, counts) == [("A", len(ICED)), ("R", 320), ("tower", len(NAMELESS))]
        # The overwritten export's time is lost, so it gives way to one that remains.
        losers = "SELECT DISTINCT file FROM input_problems WHERE problem LIKE 'conflict at%'"
        assert rows(old, losers) == [("icing/latest.csv",)]


FEED = """
import sys
from pathlib import Path
from spanwatch.assets.exports import discover
from spanwatch.resources.project import Project
root = Path(sys.argv[1])
for export in sorted(root.glob("*.csv")):
    export.replace(root / "icing/latest.csv")
    discover(Project(root))
"""


def test_a_history_with_a_whole_copy_of_each_export_opens(tmp_path):
    command = ["git", "archive", "be845c8", "src", "assets", "pipelines", "resources"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip("this is no full clone")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(tmp_path, filter="tar")
    root = make(tmp_path / "project", [])
    (root / "icing").mkdir()
    for start, end in (0, 200), (100, 310), (100, 320), (100, 330):
        put(root, f"{end}.csv", ICED.assign(air_temp_c=1 * (ICED.index == end - 1))[start:end])
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "src")}
    subprocess.run([sys.executable, "-c", FEED, root], env=environment, check=True)

    for end in 330, 340:
        discover(Project(root))
        assert raw_readings(root)["thickness_mm"].tolist() == ICED["thickness_mm"][:end].tolist()
        put(root, "icing/latest.csv", ICED.assign(air_temp_c=0)[100:340])
