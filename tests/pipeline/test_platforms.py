"""Faults of the system that spanwatch is installed on, rather than of its input."""

import os
import shutil
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb
import openpyxl
import pytest

import spanwatch
from pipeline.projects import cli, export, make, put, spawn
from spanwatch.resources.instance import open_instance
from spanwatch.resources.project import Project
from spanwatch.scratch import private_folder


def test_a_time_is_shown_as_the_file_gave_it_where_zone_rules_have_just_changed(tmp_path):
    root = make(tmp_path, [], 'timezone = "America/Vancouver"')
    put(root, "icing/a.csv", export("A", start="2026-12-01 04:00"))
    assert spawn("run", root).communicate()[0]
    query = "SELECT min(time) FROM icing_readings"
    assert spawn("sql", root, query).communicate()[0].splitlines()[1] == "2026-12-01 04:00:00-07"
    spawn("sql", root, query, "--output", root / "out.xlsx").communicate()
    assert openpyxl.load_workbook(root / "out.xlsx").active["A2"].value == datetime(2026, 12, 1, 4)


def test_the_reader_and_the_warehouse_agree_on_every_zone():
    """If this fails, one of tzdata and DuckDB has newer rules: lock versions that agree."""
    days = [datetime(2020, 1, 15, tzinfo=UTC) + timedelta(61 * n) for n in range(60)]
    theirs = duckdb.execute(
        """SELECT name, list(timezone(name, day) ORDER BY day)
           FROM pg_timezone_names(), unnest(?) days(day)
           WHERE name SIMILAR TO '(Af|Am|As|Au|Eu)[a-z]+/.*' GROUP BY name""",
        [days],
    ).fetchall()
    assert len(theirs) > 300
    assert [
        name
        for name, walls in theirs
        if walls != [day.astimezone(ZoneInfo(name)).replace(tzinfo=None) for day in days]
    ] == []


def test_dagster_records_a_project_whose_name_looks_like_part_of_a_url(tmp_path, monkeypatch):
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    root = make(tmp_path / "North%20Grid [old]", ["A"])
    assert cli("run", root) == 0
    with open_instance(Project(root)) as instance:
        assert instance.get_runs_count()
        assert instance.get_dynamic_partitions("terminals") == ["A"]
    assert (root / ".spanwatch/dagster/history/runs.db").exists()
    assert set(tmp_path.iterdir()) == {root, temporary}
    assert cli("run", root.rename(tmp_path / "which?")) == 2


@pytest.mark.skipif(os.name == "nt", reason="needs Unix accounts")
def test_an_account_with_no_home_can_load_kernels_from_read_only_packages():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(spanwatch.__file__).parent, folder / "spanwatch", ignore=ignored)
        (folder / "tmp").mkdir()
        (folder / "tmp").chmod(0o1777)
        for package in folder, *(path.parent for path in folder.rglob("__init__.py")):
            package.chmod(0o555)
        script = "import spanwatch.trees, numba; print(numba.config.CACHE_DIR)"
        loaded = subprocess.run(
            [sys.executable, "-c", script],
            cwd=folder,
            env={"HOME": str(folder / "nowhere"), "TMPDIR": str(folder / "tmp")},
            user=65534 if os.getuid() == 0 else None,
            capture_output=True,
            text=True,
        )
        assert loaded.returncode == 0, loaded.stderr
        assert Path(loaded.stdout.strip()).is_relative_to(folder / "tmp")


@pytest.mark.skipif(os.name == "nt", reason="needs Unix permissions")
def test_a_temporary_folder_that_others_can_write_to_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    usual = private_folder()
    assert private_folder() == usual
    usual.chmod(0o777)
    assert private_folder() != usual
