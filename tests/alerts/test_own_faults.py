import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from alerts import services
from alerts.services import PATHS, SECRET
from spanwatch.alerts.watchdog import LAPSES_S, all_well, last_heard, report

BOTH = ["fault", "clear"]


@pytest.fixture
def root(tmp_path, hook):
    hook.levels = lambda: [body["level"] for body in hook.taken]
    (tmp_path / "spanwatch.toml").write_text(
        f'[alerts]\nwebhook_url = "http://{hook.host}{PATHS["json"]}"\n'
        f'heartbeat_url = "http://{hook.host}/ping"\n[run]\nsettle_s = 1\n'
    )
    return tmp_path


def edit(root, old, new):
    path = root / "spanwatch.toml"
    path.write_text(path.read_text().replace(old, new))


def test_an_outage_is_told_once_and_cleared_when_every_source_works(root, hook):
    all_well(root, "sensor")
    for source in ("icing", "icing", "thermal"):
        report(root, source, "The warehouse is locked.")
    all_well(root, "sensor")
    all_well(root, "icing")
    assert (hook.levels(), hook.heartbeats) == (["fault"], 1)
    all_well(root, "thermal")
    all_well(root, "thermal")
    assert (hook.levels(), hook.heartbeats) == (BOTH, 3)
    assert "The warehouse is locked." in hook.taken[0]["text"]
    report(root, "icing", "Again.")
    first, cleared, second = (body["incident_id"] for body in hook.taken)
    assert first == cleared != second
    assert len(set(hook.keys)) == 3


def test_a_fault_that_nobody_repeats_ends_once_another_source_works(root, hook):
    def age_the_fault():
        (mark,) = root.glob(".spanwatch/*fault*")
        os.utime(mark, (0, time.time() - LAPSES_S - 1))

    report(root, "command", "A key is mistyped.")
    age_the_fault()
    report(root, "command", "A key is mistyped.")
    all_well(root, "sensor")
    assert hook.levels() == ["fault"]
    age_the_fault()
    all_well(root, "sensor")
    assert hook.levels() == BOTH


def test_a_failed_send_is_tried_again_by_any_source_and_only_on_its_channel(root, hook):
    with services.web() as chat:
        desk = f'desk = "http://{chat.host}{PATHS["dingtalk"]}"'
        edit(root, "[run]", f"[alerts.channels]\n{desk}\n[run]")
        for call in (lambda: report(root, "icing", "Locked."), lambda: all_well(root, "icing")):
            chat.refuses = lambda body: True
            call()
            chat.refuses = lambda body: False
            all_well(root, "sensor")
    fault, cleared = (body["text"]["content"] for body in chat.taken)
    assert "FAULT" in fault and "Locked." in fault
    assert "ALL CLEAR (failure only)" in cleared
    assert hook.levels() == BOTH


@pytest.mark.parametrize("remembered", [True, False])
@pytest.mark.parametrize("mistake", ["setle_s = 1", "settle_s = = 1", 'settle_s = "1'])
def test_broken_settings_are_told_to_the_channels_that_they_name(root, hook, mistake, remembered):
    if remembered:
        all_well(root, "sensor")
        edit(root, "[alerts]", "[alert]")
    edit(root, "settle_s = 1", mistake)
    report(root, "sensor", "The settings are wrong.")
    assert hook.levels() == ["fault"]


def test_no_address_is_written_in_the_project_and_no_variable_anywhere(root, hook, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    edit(root, SECRET, "${TOKEN}")
    all_well(root, "sensor")
    (root / "spanwatch.toml").unlink()
    report(root, "sensor", "The settings are gone.")
    assert hook.levels() == ["fault"]
    for folder, secret in ((root, hook.host), (Path(tempfile.gettempdir()), SECRET)):
        files = [path for path in folder.rglob("*") if path.is_file()]
        assert files and not any(secret in path.read_text() for path in files)


@pytest.mark.skipif(os.name == "nt", reason="needs ulimit")
def test_processes_that_can_write_no_byte_tell_it_once_and_need_no_warehouse(root, hook):
    program = (
        "import sys, pathlib, resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0));"
        "from spanwatch.alerts.watchdog import report;"
        "report(pathlib.Path(sys.argv[1]), sys.argv[2], 'The disk is full.');"
        "assert not {'dagster', 'duckdb', 'pandas'} & set(sys.modules)"
    )
    runs = [subprocess.Popen([sys.executable, "-B", "-c", program, root, s]) for s in "aab"]
    assert [run.wait() for run in runs] == [0, 0, 0]
    all_well(root, "a")
    all_well(root, "b")
    assert hook.levels() == BOTH


@pytest.mark.parametrize("temporary_folder_too", [False, True])
def test_a_project_that_takes_no_file_is_told_of_once(root, hook, temporary_folder_too):
    (root / ".spanwatch").touch()
    if temporary_folder_too:
        shutil.rmtree(tempfile.gettempdir())
    for _ in range(2):
        report(root, "icing", "It cannot write.")
    all_well(root, "icing")
    assert hook.levels() == BOTH


def test_nothing_is_raised_or_written_where_there_is_nobody_to_tell(tmp_path):
    for root in (tmp_path, tmp_path / "missing"):
        assert last_heard(root, "sensor") == 0
        report(root, "sensor", "Wrong \udcff.")
        all_well(root, "sensor")
        assert last_heard(root, "sensor") > 0
    assert list(tmp_path.iterdir()) == []


def test_a_heartbeat_that_fails_is_logged_without_its_address(root, hook, caplog):
    edit(root, f"{hook.host}/ping", f"[{SECRET}")
    all_well(root, "sensor")
    assert "heartbeat_url cannot be reached" in caplog.text
    assert SECRET not in caplog.text
