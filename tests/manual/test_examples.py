"""The manual's Python, SQL and settings work as they are written."""

import re
import shutil
import tomllib

import duckdb
import pytest

from manual.pages import ROOT, examples
from spanwatch.register.load import load_settings
from spanwatch.tables.schema import schema

SQL, TOML = examples("sql"), examples("toml")
# test_tutorial.py runs the two kinds that need a project: those that open it, and a new asset.
PYTHON = {
    name: code
    for name, code in examples("python").items()
    if "grid/" not in code and not name.startswith("development")
}


@pytest.mark.parametrize("name", PYTHON)
def test_a_python_example_runs_and_prints_what_it_shows(name, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec(compile(PYTHON[name], name, "exec"), {})
    printed = capsys.readouterr().out.splitlines()
    for shown in re.findall(r"^print\(.*\n# (.*)", PYTHON[name], re.MULTILINE):
        assert shown in printed


@pytest.mark.parametrize("name", SQL)
def test_a_query_fits_the_tables(name):
    with duckdb.connect() as connection:
        connection.execute(schema())
        assert connection.execute(SQL[name]).fetchall() == []


@pytest.mark.parametrize("name", TOML)
def test_settings_are_valid(name, tmp_path):
    assert tomllib.loads(TOML[name])
    (tmp_path / "spanwatch.toml").write_text(TOML[name], "utf-8")
    assert not load_settings(tmp_path / "spanwatch.toml").wrong_sites
