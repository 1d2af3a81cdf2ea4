"""The manual's Python, SQL and settings work as they are written."""

import re
import shutil
import subprocess
import tomllib

import duckdb
import pytest

from manual.pages import ROOT, blocks_in, examples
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


@pytest.mark.parametrize("page", ["forecasts", "formats", "icing", "physics", "thermal", "twin"])
def test_the_python_of_the_last_releases_manual_still_runs(page, tmp_path, monkeypatch):
    command = ["git", "show", f"7171203:docs/{page}.md"]
    shown = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    if shown.returncode:
        pytest.skip("this is no full clone")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    (code,) = blocks_in(shown.stdout, "python")
    exec(compile(code, page, "exec"), {})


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
