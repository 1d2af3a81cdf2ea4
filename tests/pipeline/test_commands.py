import csv
import io
import re

import openpyxl
import pandas as pd
import pytest

from pipeline.projects import cli, make, rows, spawn
from spanwatch.resources.project import Project
from spanwatch.settings.project import Settings, load_settings


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ("[icing]\nmin_hour = 3", "icing.min_hour: unknown key"),
        ("[icing]\nmin_hours = -3", "icing.min_hours = -3"),
        ("[icing]\nmin_hours = true", "icing.min_hours"),
        ('timezone = "Mars/Olympus"', "timezone"),
        ('[stations.a]\nconductor = "Duck"', "Drake"),
        ("[stations.a]\nemissivity = nan", "stations.a.emissivity"),
        ("[stations.a.conductor]\nresistance_25c_ohm_m = 0.0728", "Ω/km"),
        ('[alerts]\nwebhook_url = "file:///etc"', "alerts.webhook_url"),
        ("[icing", "spanwatch.toml"),
    ],
)
def test_wrong_settings_stop_before_anything_is_written(tmp_path, capsys, settings, named):
    root = make(tmp_path, settings=settings)
    assert cli("run", root) == 2
    assert named in capsys.readouterr().err
    assert {path.name for path in root.iterdir()} == {"icing", "spanwatch.toml"}


def test_a_folder_that_is_no_project_is_left_alone(tmp_path, capsys):
    assert cli("run", tmp_path) == 2
    assert "spanwatch init" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_init_makes_a_project_that_runs_and_never_overwrites_one(tmp_path, capsys):
    assert cli("init", tmp_path) == 0
    assert load_settings(tmp_path / "spanwatch.toml") == Settings()
    assert cli("run", tmp_path) == 0
    assert "no files yet" in capsys.readouterr().out
    assert (tmp_path / "reports/index.html").exists()
    (tmp_path / "spanwatch.toml").write_text("# mine")
    assert cli("init", tmp_path) == 0
    assert cli("demo", tmp_path) == 2
    assert (tmp_path / "spanwatch.toml").read_text() == "# mine"


def test_every_example_in_the_template_is_a_valid_setting(tmp_path):
    cli("init", tmp_path)
    path = tmp_path / "spanwatch.toml"
    path.write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", path.read_text("utf-8")), "utf-8")
    assert load_settings(path).station("north-span").max_temp_c == 80


def test_piped_sql_is_csv_with_times_in_the_projects_zone(project):
    (project / "spanwatch.toml").write_text('timezone = "Asia/Shanghai"')
    query = "SELECT terminal, min(time) AS first FROM icing_readings GROUP BY 1 ORDER BY 1"
    said, _ = spawn("sql", project, query).communicate()
    assert said.splitlines()[:2] == ["terminal,first", "A,2024-01-01 08:00:00+08"]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM icing_events",
        "COPY (SELECT 1) TO 'x.csv'",
        "SELECT 1; SELECT 2",
        "SELEC",
        "FROM no",
    ],
)
def test_sql_only_reads(project, query, monkeypatch):
    monkeypatch.chdir(project)
    assert cli("sql", project, query) == 2
    assert rows(project, "SELECT count(*) FROM icing_events") == [(2,)]
    assert not (project / "x.csv").exists()


def test_sql_output_keeps_text_as_text(project):
    query = """SELECT '=1+1' AS "=name", '007' AS id, '塔' AS tower, -1.5 AS x, NULL AS nothing,
                      TIMESTAMPTZ '2024-01-02 03:04:00Z' AS time, [1, 2] AS list"""
    for suffix in "csv", "parquet", "xlsx":
        assert cli("sql", project, query, "--output", project / f"out.{suffix}") == 0
    header, row = csv.reader(io.StringIO((project / "out.csv").read_text("utf-8-sig")))
    assert [header[0], *row[:4]] == ["'=name", "'=1+1", "007", "塔", "-1.5"]
    assert pd.read_parquet(project / "out.parquet").iloc[0, :4].tolist() == [
        "=1+1",
        "007",
        "塔",
        -1.5,
    ]
    cells = openpyxl.load_workbook(project / "out.xlsx").active[2]
    assert [cell.data_type for cell in cells] == list("sssnnds")
    assert [cell.value for cell in cells[:4]] == ["=1+1", "007", "塔", -1.5]
    assert cli("sql", project, query, "--output", project / "out.doc") == 2


def test_a_query_that_fails_leaves_the_old_output(project):
    (project / "out.csv").write_text("old")
    assert cli("sql", project, "SELECT error('no')", "--output", project / "out.csv") == 2
    assert (project / "out.csv").read_text() == "old"


def test_a_newer_warehouse_is_refused_and_left_alone(project, capsys):
    with Project(project).warehouse.write() as session:
        session.rows("UPDATE spanwatch_format SET version = 99")
    before = (project / ".spanwatch/warehouse.duckdb").read_bytes()
    for command in ["run"], ["status"], ["sql", "SELECT 1"]:
        assert cli(command[0], project, *command[1:]) == 1
        assert "format 99, from a newer spanwatch" in capsys.readouterr().err
    assert (project / ".spanwatch/warehouse.duckdb").read_bytes() == before


def test_inspect_uses_the_projects_settings(project, capsys):
    (project / "spanwatch.toml").write_text('timezone = "Asia/Shanghai"')
    assert cli("inspect", project / "icing/0.csv") == 0
    assert "Asia/Shanghai" in capsys.readouterr().out
    assert cli("inspect", project / "missing.csv") == 2
