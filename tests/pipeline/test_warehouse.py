"""A run keeps the warehouse attached, and still lets others in."""

import subprocess
import sys
import time

import duckdb
import pytest

from pipeline.projects import export, make, put
from spanwatch.resources import warehouse
from spanwatch.resources.history import read_files
from spanwatch.resources.project import Project
from spanwatch.resources.recovery import needs_mending
from spanwatch.resources.state import load_state

NOTE = "INSERT INTO run_notes VALUES ('step', 'key', 'note')"
FAILURE = "INSERT INTO run_failures VALUES ('step', 'key', 'why', NULL, '', 0, 1)"
PLAIN = "import duckdb, sys; duckdb.connect(sys.argv[1], read_only=True)"
WRITER = """
import os, pathlib, sys
from spanwatch.resources.project import Project
warehouse = Project(pathlib.Path(sys.argv[1])).warehouse
with warehouse.kept_open():
    with warehouse.write() as session:
        session.rows(sys.argv[2])
    os._exit(0)  # as if it were killed, with its commit only in the write-ahead log
"""
SLOW_WRITER = """
import pathlib, sys, time
from spanwatch.resources.project import Project
warehouse = Project(pathlib.Path(sys.argv[1])).warehouse
with warehouse.write() as session:
    session.rows(sys.argv[2])
    warehouse.path.touch()  # as a large transaction does, long before its end
    print(flush=True)
    while not warehouse.path.with_suffix(".wanted").exists():
        time.sleep(0.01)
"""


@pytest.fixture
def project(tmp_path):
    project = Project(make(tmp_path, []))
    project.warehouse.catch_up()
    return project


def notes(project):
    with project.warehouse.read() as session:
        return len(session.rows("FROM run_notes"))


def opens_plainly(project):
    command = [sys.executable, "-c", PLAIN, project.warehouse.path]
    return subprocess.run(command, capture_output=True).returncode == 0


def test_a_busy_run_lets_another_process_write_and_then_sees_its_rows(project, monkeypatch):
    monkeypatch.setattr(warehouse, "_IDLE_S", 3600)
    with project.warehouse.kept_open():
        with project.warehouse.write() as session:
            session.rows(NOTE)
        assert not opens_plainly(project)
        with subprocess.Popen([sys.executable, "-c", WRITER, project.root, NOTE]) as other:
            while other.poll() is None:
                notes(project)
                time.sleep(0.01)
        assert other.returncode == 0
        assert notes(project) == 2


def test_an_idle_run_frees_it_for_any_program(project, monkeypatch):
    monkeypatch.setattr(warehouse, "_IDLE_S", 0)
    with project.warehouse.kept_open():
        with project.warehouse.write() as session:
            session.rows(NOTE)
        assert any(opens_plainly(project) for _ in range(5))


def test_two_objects_of_one_process_take_turns(project):
    other = Project(project.root, lock_wait_s=0)
    with project.warehouse.kept_open(), other.warehouse.kept_open():
        for each in (project, other, project):
            with each.warehouse.write() as session:
                session.rows(NOTE)
        assert notes(other) == 3
    assert opens_plainly(project)


def test_the_last_commit_of_a_killed_run_is_noticed(project):
    assert not load_state(project).failed
    subprocess.run([sys.executable, "-c", WRITER, project.root, FAILURE], check=True)
    assert load_state(project).failed["step"]["key"].error == "why"


@pytest.fixture
def whole_reads(project, monkeypatch):
    put(project.root, "icing/A.csv", export("A"))
    read_files(project, "icing")
    reads = []
    monkeypatch.setattr(warehouse, "_read_all", reads.append)
    return reads


def test_a_run_that_is_writing_is_not_taken_for_damage(project, whole_reads):
    command = [sys.executable, "-c", SLOW_WRITER, project.root, NOTE]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        assert not needs_mending(Project(project.root))
    assert notes(project) == 1
    assert not whole_reads


def test_what_another_program_changed_is_read_whole_once_and_not_at_each_tick(project, whole_reads):
    with duckdb.connect(project.warehouse.path) as other:
        other.execute(NOTE)
    for _ in range(3):
        assert not needs_mending(Project(project.root))
    assert len(whole_reads) == 1
