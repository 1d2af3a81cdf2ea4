"""What was read or issued outlives the warehouse, and the loss of parts of the history."""

import json
import os
import shutil
from datetime import UTC, datetime

import duckdb
import pandas as pd
import pytest

from pipeline.kills import delete_warehouse, truncate_warehouse
from pipeline.projects import (
    assert_same,
    cli,
    contents,
    export,
    make,
    put,
    records,
    refresh,
    results,
    rows,
)
from pipeline.test_warnings import warn
from spanwatch.exports.merge import merge
from spanwatch.history import intake, sharing
from spanwatch.history.series import load_parts
from spanwatch.resources import discovery
from spanwatch.resources.discovery import discover, forget
from spanwatch.resources.history import load_history
from spanwatch.resources.locks import Busy
from spanwatch.resources.project import Project
from spanwatch.resources.records import unless_repeated
from spanwatch.resources.recovery import mend, tidy

WAREHOUSE = ".spanwatch/warehouse.duckdb"
HISTORY = ".spanwatch/history"
RATINGS = "thermal_rating_record"
ICED = export("A", [(2, 3, 12), (9, 6, 40)], days=13)


def what_was_read(root):
    with Project(root).warehouse.read() as session:
        return {name: session.table(name) for name in ("file_versions", "icing_exports")} | {
            "problems": session.table("input_problems", step=["exports"]),
            "states": session.frame("SELECT file, sha256, state FROM files_seen ORDER BY 1"),
        }


@pytest.fixture
def read(tmp_path):
    """A project whose files have been read: corrected, deleted, forgotten and refused ones."""
    root = make(tmp_path / "read", [], "[terminals.A]\ndesign_thickness_mm = 10")
    put(root, "icing/old.csv", ICED.assign(thickness_mm=3.0), 1000)
    put(root, "icing/correction.csv", ICED, 2000)
    put(root, "icing/wrong.csv", export("Ghost"), 3000)
    deleted = put(root, "icing/deleted.csv", export("B", seed=1), 4000)
    with deleted.open("a") as file:
        file.write("B,yesterday,1,1\n")
    (root / "icing/refused.csv").write_text("nothing,of,use\n1,2,3\n")
    discover(Project(root))
    deleted.unlink()
    forget(Project(root), "wrong.csv")
    discover(Project(root))
    return root


def of_file(root, file, pattern):
    ((version,),) = rows(root, "SELECT version FROM file_versions WHERE file = ?", [file])
    (path,) = (root / HISTORY).glob(version + pattern)
    return path


def overwrite_warehouse(root):
    with (root / WAREHOUSE).open("r+b") as file:
        for block in range(20_000, (root / WAREHOUSE).stat().st_size, 2**18):
            file.seek(block)
            file.write(b"damage")


def replace_with_an_empty_database(root):
    delete_warehouse(root)
    duckdb.connect(root / WAREHOUSE).close()


@pytest.mark.parametrize(
    "damage",
    [
        truncate_warehouse,
        lambda root: truncate_warehouse(root, 0),
        overwrite_warehouse,
        replace_with_an_empty_database,
    ],
)
def test_a_damaged_warehouse_is_named_set_aside_and_rebuilt(read, damage, capsys):
    before = what_was_read(read)
    damage(read)
    damaged = (read / WAREHOUSE).read_bytes()
    assert cli("status", read) == 1
    said = capsys.readouterr()
    assert "is damaged" in said.err
    assert "`spanwatch run`" in said.err
    assert "up to date" not in said.out
    assert (read / WAREHOUSE).read_bytes() == damaged

    discover(Project(read))
    tidy(Project(read))
    assert_same(what_was_read(read), before)
    assert [p.read_bytes() for p in read.glob(f"{WAREHOUSE}.damaged-*")] == [damaged]


def test_damage_that_leaves_no_trace_on_the_files_times_is_found_when_it_is_met(read, capsys):
    before = what_was_read(read)
    overwrite_warehouse(read)
    status = (read / WAREHOUSE).stat()
    seal = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    (read / ".spanwatch/warehouse.seal").write_text(seal)
    assert cli("sql", read, "FROM file_versions") == 1
    assert "is damaged" in capsys.readouterr().err
    discover(Project(read))
    assert_same(what_was_read(read), before)


def test_a_deleted_warehouse_is_rebuilt_whole_even_in_a_copy_with_new_times(read, tmp_path, capsys):
    refresh(read)
    before = results(read), records(read), what_was_read(read)
    assert len(before[1]["icing_warnings"])
    copy = shutil.copytree(read, tmp_path / "copy", copy_function=shutil.copyfile)
    os.utime(copy / "icing/old.csv", (4e9, 4e9))
    delete_warehouse(copy)
    for command in ["status"], ["sql", "FROM icing_events"]:
        assert cli(command[0], copy, *command[1:]) == 1
        assert "is missing. `spanwatch run` rebuilds it" in capsys.readouterr().err
    assert cli("run", copy) == 1  # for the refused file
    assert "Rebuilding the warehouse" in capsys.readouterr().err
    for ours, theirs in zip(
        (results(copy), records(copy), what_was_read(copy)), before, strict=True
    ):
        assert_same(ours, theirs)


def test_ice_that_returns_while_the_warehouse_is_lost_is_warned_of_again(tmp_path):
    root = make(tmp_path, [], "[terminals.A]\ndesign_thickness_mm = 10")
    readings = export("A", [(1, 3, 14), (5, 3, 25)], days=9)
    for end in 180, 300:
        put(root, "icing/latest.csv", readings.iloc[:end])
        delete_warehouse(root)
        warn(root)
    levels = rows(root, "SELECT level FROM icing_warnings ORDER BY sequence")
    assert levels == [("danger",), ("clear",), ("danger",)]


def test_a_warehouse_from_a_backup_catches_up_with_the_history(read, tmp_path):
    backup = shutil.copy(read / WAREHOUSE, tmp_path)
    put(read, "icing/later.csv", export("C"))
    discover(Project(read))
    (read / "icing/later.csv").unlink()
    forget(Project(read), "old.csv")
    discover(Project(read))
    tidy(Project(read))
    before = what_was_read(read)
    shutil.copy(backup, read / WAREHOUSE)
    tidy(Project(read))
    discover(Project(read))
    assert_same(what_was_read(read), before)


@pytest.mark.parametrize("emptied", [False, True])
def test_a_folder_that_vanishes_and_returns_changes_nothing(read, tmp_path, emptied, capsys):
    before = what_was_read(read)
    away = (read / "icing").rename(tmp_path / "away")
    if emptied:  # as a drive that is not mounted leaves it
        (read / "icing").mkdir()
    discover(Project(read))
    reported = rows(read, "SELECT file FROM input_problems WHERE problem LIKE '%is missing%'")
    assert reported == ([] if emptied else [("icing/",)])
    cli("status", read)
    assert ("icing/: the folder is missing" in capsys.readouterr().out) != emptied
    shutil.copytree(away, read / "icing", copy_function=shutil.copyfile, dirs_exist_ok=True)
    os.utime(read / "icing/old.csv", (4e9, 4e9))
    discover(Project(read))
    assert_same(what_was_read(read), before)


def test_a_forgotten_file_that_is_taken_out_and_put_back_is_read(read):
    path = read / "icing/wrong.csv"
    content = path.read_bytes()
    path.unlink()
    discover(Project(read))
    path.write_bytes(content)
    delete_warehouse(read)
    discover(Project(read))
    tidy(Project(read))
    assert of_file(read, "icing/wrong.csv", ".csv").read_bytes() == content


def test_missing_parts_of_the_history_are_made_again(read, capsys):
    tidy(Project(read))
    before = contents(read / HISTORY)
    of_file(read, "icing/deleted.csv", "-*.parquet").unlink()
    of_file(read, "icing/old.csv", ".csv").unlink()
    of_file(read, "icing/correction.csv", ".about.json").unlink()
    (read / HISTORY / "forgotten.json").write_text("[{")
    cli("status", read)
    assert "icing/deleted.csv: its readings are missing" in capsys.readouterr().out
    discover(Project(read))
    after = contents(read / HISTORY)
    assert after.keys() == before.keys()
    assert all(after[path] == before[path] for path in before if path.suffix != ".json")


def test_damaged_readings_are_made_again_and_lost_ones_fail_only_their_terminal(project, capsys):
    before = results(project)
    of_file(project, "icing/1.csv", "-*.parquet").write_bytes(b"PAR1")
    of_file(project, "icing/0.csv", "-*.parquet").unlink()
    copy = of_file(project, "icing/0.csv", ".csv")
    content = copy.read_bytes()
    copy.write_bytes(content[: content.index(b"\n", 5000)])
    (project / "icing/0.csv").unlink()
    (project / "spanwatch.toml").write_text("[icing]\nmin_hours = 5.9")
    assert cli("run", project) == 1
    assert "icing/0.csv are lost" in capsys.readouterr().out
    assert rows(project, "SELECT key FROM run_failures") == [("A",)]
    assert results(project)["icing_readings"].equals(before["icing_readings"])
    copy.write_bytes(content)
    assert cli("run", project) == 0


def test_a_copy_whose_description_is_damaged_too_is_recovered(read):
    of_file(read, "icing/deleted.csv", ".about.json").write_text("")
    delete_warehouse(read)
    discover(Project(read))
    assert rows(read, "SELECT rows FROM icing_exports WHERE series = 'B'") == [(len(export("B")),)]


def test_clean_up_removes_only_what_it_can_account_for(read, capsys):
    strangers = [
        "notes.txt",
        f"{'a' * 20}.csv",
        f"{'a' * 20}-{'b' * 20}.parquet",
        "../models/my.npz",
    ]
    (read / ".spanwatch/models").mkdir()
    for name in [*strangers, f"draft-{'c' * 32}"]:
        (read / HISTORY / name).write_text("mine")
    tidy(Project(read))
    kept = contents(read / HISTORY)
    assert sum(path.suffix == ".csv" for path in kept) == 4
    assert not any(path.suffix == ".unused" or path.match("draft-*") for path in kept)
    cli("status", read)
    assert "notes.txt" in capsys.readouterr().out
    delete_warehouse(read)
    tidy(Project(read))
    assert contents(read / HISTORY) == kept
    assert all((read / HISTORY / name).exists() for name in strangers)


def test_a_newer_history_is_refused_and_left_alone(read, capsys):
    (read / HISTORY / "about.json").write_text(json.dumps({"format": 99}))
    delete_warehouse(read)
    before = contents(read)
    assert cli("run", read) == 1
    assert "format 99, from a newer spanwatch" in capsys.readouterr().err
    assert contents(read) == before


def test_a_run_stops_if_its_warehouse_is_removed_under_it(read):
    project = Project(read)
    mend(project)
    delete_warehouse(read)
    with pytest.raises(Busy, match="removed during this run"), project.warehouse.write():
        pass


def issue(station, count, rating=700.0):
    return pd.DataFrame(
        {
            "station": station,
            "time": pd.date_range("1899-12-31 00:00:00.000001", periods=count, freq="97D", tz=UTC),
            "rating_a": [float("nan"), float("inf"), *(rating / n for n in range(1, count - 1))],
            "inputs": '{"塔": "a\\"b"}\n\u2028',
            "issued_time": datetime.now(UTC),
        }
    )


@pytest.fixture
def rated(tmp_path):
    """A record of 2,100 rows, which fill three files."""
    project = Project(make(tmp_path, [], 'timezone = "Asia/Shanghai"'))
    for station in "abc":
        with project.warehouse.write() as session:
            session.insert(RATINGS, issue(station, 700))
    return tmp_path


def test_a_record_returns_exactly_and_in_order(rated):
    before = rows(rated, f"FROM {RATINGS}")
    shutil.rmtree(rated / HISTORY)
    mend(Project(rated))
    delete_warehouse(rated)
    mend(Project(rated))
    assert rows(rated, f"FROM {RATINGS}") == before
    assert len(list((rated / HISTORY / "records" / RATINGS).iterdir())) == 3


def test_a_damaged_part_of_a_record_costs_only_its_own_rows(rated, capsys):
    before = rows(rated, f"FROM {RATINGS}")
    (rated / HISTORY / "records" / RATINGS / "1000-2000.jsonl.gz").write_bytes(b"")
    delete_warehouse(rated)
    cli("run", rated)
    assert f"1,000 rows of {RATINGS} could not be restored" in capsys.readouterr().err
    for _ in range(2):
        assert rows(rated, f"FROM {RATINGS}") == before[:1000] + before[2000:]
        delete_warehouse(rated)
        mend(Project(rated))


def test_an_issue_is_recorded_unless_it_repeats_the_owners_last(rated):
    with Project(rated).warehouse.write() as session:
        assert unless_repeated(session, RATINGS, issue("a", 700), station="a").empty
        assert len(unless_repeated(session, RATINGS, issue("d", 700), station="d")) == 700
        lower = unless_repeated(session, RATINGS, issue("a", 700, 600.0), station="a")
        session.insert(RATINGS, lower)
        assert len(unless_repeated(session, RATINGS, issue("a", 700), station="a")) == 700


def test_retired_files_wait_only_for_the_runs_that_may_still_use_them(read):
    tidy(Project(read))
    copy, readings = (of_file(read, "icing/old.csv", end) for end in (".csv", "-*.parquet"))
    (read / ".spanwatch/models").mkdir()
    (model := read / f".spanwatch/models/twin-{'a' * 20}.npz").touch()
    other = Project(read).locks
    with other.hold("thermal"):
        with other.hold("icing"):
            forget(Project(read), "old.csv")
            tidy(Project(read))
            assert [path.exists() for path in (copy, readings, model)] == [False, True, True]
        tidy(Project(read))
        assert readings.exists()
    with other.hold("icing"):  # a later run
        tidy(Project(read))
    assert not list((read / HISTORY).glob(f"{copy.stem}*"))
    assert not model.exists()


@pytest.fixture
def rolled(tmp_path):
    """A rolling export, whose newest version is stored as what it adds to the first."""
    root = make(tmp_path, [])
    for start in 0, 10, 20:
        frame = ICED.iloc[start : start + 300].copy()
        frame.loc[start + 299, "thickness_mm"] = 77.0  # which the next export revises
        put(root, "icing/latest.csv", frame)
        discover(Project(root))
    tidy(Project(root))
    assert len(list((root / HISTORY).glob("*.added.lines"))) == 1
    return root


def raw_readings(root):
    history = load_history(Project(root))
    (parts,) = load_parts(history, history.pieces["icing"])
    return merge(parts)[0]


def newest(root, pattern):
    ((version,),) = rows(root, "SELECT version FROM file_versions WHERE base <> ''")
    return next((root / HISTORY).glob(version + pattern))


def lose_description(root):
    newest(root, ".about.json").write_text("")
    delete_warehouse(root)


@pytest.mark.parametrize(
    "mishap",
    [
        delete_warehouse,
        lose_description,
        lambda root: newest(root, "-*.parquet").write_bytes(b"PAR1"),
        lambda root: [path.write_bytes(b"") for path in (root / HISTORY).glob("*.parquet")],
        lambda root: [path.unlink() for path in (root / HISTORY).glob("*.parquet")],
    ],
)
def test_a_version_that_builds_on_another_outlives_its_file_and_a_mishap(rolled, mishap):
    before = raw_readings(rolled)
    assert before["thickness_mm"].tolist() == [*ICED["thickness_mm"][:319], 77]
    (rolled / "icing/latest.csv").unlink()
    mishap(rolled)
    discover(Project(rolled))
    tidy(Project(rolled))
    pd.testing.assert_frame_equal(raw_readings(rolled), before)


def test_it_follows_new_settings_and_is_forgotten_whole(rolled):
    before = raw_readings(rolled)
    (rolled / "icing/latest.csv").unlink()
    (rolled / "spanwatch.toml").write_text('timezone = "Asia/Shanghai"')
    discover(Project(rolled))
    assert (before["time"] - raw_readings(rolled)["time"] == pd.Timedelta(hours=8)).all()
    ((said,),) = rows(rolled, "SELECT problem FROM input_problems WHERE problem LIKE 'conflict%'")
    assert "it revised 1 row; the old values are in .spanwatch/history/revised/" in said
    forget(Project(rolled), "latest.csv")
    tidy(Project(rolled))
    left = {path.name for path in (rolled / HISTORY).rglob("*") if path.is_file()}
    assert left == {"about.json", "forgotten.json"}


@pytest.mark.parametrize("last_step", ["write_added", "keep_revised", "describe", "unforget"])
def test_a_run_that_dies_while_it_replaces_a_version_loses_nothing(rolled, monkeypatch, last_step):
    def die(*_):
        raise KeyboardInterrupt

    put(rolled, "icing/latest.csv", ICED.iloc[30:330])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        (module,) = (each for each in (sharing, intake, discovery) if hasattr(each, last_step))
        patch.setattr(module, last_step, die)
        discover(Project(rolled))
    tidy(Project(rolled))
    for end in 330, 340:
        put(rolled, "icing/latest.csv", ICED.iloc[end - 300 : end])
        discover(Project(rolled))
        tidy(Project(rolled))
        assert raw_readings(rolled)["thickness_mm"].tolist() == ICED["thickness_mm"][:end].tolist()


def test_a_lost_base_is_made_up_for_while_the_file_is_there(rolled):
    next((rolled / HISTORY).glob("*.csv")).unlink()
    discover(Project(rolled))
    assert newest(rolled, ".csv").read_bytes() == (rolled / "icing/latest.csv").read_bytes()
