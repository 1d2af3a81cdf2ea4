import re

import pytest

from pipeline.projects import cli, make
from spanwatch.register.load import load_settings
from spanwatch.resources.project import Project
from spanwatch.settings.project import Settings


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ("[icing]\nmin_hour = 3", "icing.min_hour: unknown key"),
        ("[icing]\nmin_hours = -3", "icing.min_hours = -3"),
        ("[icing]\nmin_hours = true", "icing.min_hours"),
        ('timezone = "Mars/Olympus"', "timezone"),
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
