"""What was read or issued outlives the warehouse, and the loss of parts of the history."""

import json
import os
import pathlib
import shutil
from datetime import UTC, datetime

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
    make,
    put,
    records,
    results,
    rows,
    warn,
)
from spanwatch.history import copies, inventory, layout, log
from spanwatch.resources.history import compact, forget, readings
from spanwatch.resources.locks import Busy
from spanwatch.resources.project import Project
from spanwatch.resources.records import RecordCopy
from spanwatch.resources.recovery import mend, needs_mending

WAREHOUSE = ".spanwatch/warehouse.duckdb"
HISTORY = ".spanwatch/history"
RATINGS = "thermal_rating_record"
ICED = export("A", [(2, 3, 12), (9, 6, 40)], days=13)
LONG = export("L", days=60)  # a file of this size has a copy of its own


def what_was_read(root):
    with Project(root).warehouse.read() as session:
        return {name: session.table(name) for name in ("file_versions", "icing_exports")} | {
            "problems": session.table("input_problems", step=["exports"]),
            "states": session.frame("SELECT file, sha256, state FROM files_seen ORDER BY 1"),
        }


def copied(root, folder):
    root = shutil.copytree(root, folder)
    discover(Project(root))  # A copy's files have new stamps.
    return root


@pytest.fixture
def read(_read, tmp_path):
    """A project whose files have been read: corrected, deleted, forgotten and refused ones."""
    return copied(_read, tmp_path / "read")


@pytest.fixture(scope="module")
def _read(tmp_path_factory):
    root = make(tmp_path_factory.mktemp("read"), [], "[terminals.A]\ndesign_thickness_mm = 10")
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


def of_log(root, pattern):
    return sorted((root / HISTORY / "icing").glob(pattern))


def raw_readings(root, name="A"):
    (load,) = readings(Project(root), "icing", [name])
    return load().frame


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
    compact(Project(read))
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
    compute(read)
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
    compact(Project(read))
    before = what_was_read(read)
    shutil.copy(backup, read / WAREHOUSE)
    compact(Project(read))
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
    compact(Project(read))
    assert len(raw_readings(read, "Ghost")) == len(export("Ghost"))


@pytest.mark.parametrize("harm", ["delete", "cut", "flip"])
@pytest.mark.parametrize("part", ["rows", "versions"])
def test_a_lost_part_of_the_log_is_made_again(read, part, harm):
    before = [raw_readings(read, name) for name in "AB"]
    (path,) = of_log(read, f"*/{part}.parquet")
    content = path.read_bytes()
    path.unlink()
    if harm == "delete":
        assert needs_mending(Project(read))
    else:
        middle = len(content) // 3
        flipped = content[:middle] + b"damage" + content[middle + 6 :]
        path.write_bytes(flipped if harm == "flip" else content[:middle])
    if part == "versions":
        delete_warehouse(read)
        discover(Project(read))
    for name, frame in zip("AB", before, strict=True):
        pd.testing.assert_frame_equal(raw_readings(read, name), frame)
    assert not needs_mending(Project(read))


def test_a_missing_copy_and_a_damaged_list_of_forgotten_files_are_made_again(read, capsys):
    put(read, "icing/long.csv", LONG)
    discover(Project(read))
    (copy,), (listed,) = of_log(read, "copies/*"), of_log(read, "forgotten.json")
    before = copy.read_bytes(), listed.read_bytes()
    copy.unlink()
    listed.write_text("[{")
    cli("status", read)
    assert "icing/long.csv: its copy is missing" in capsys.readouterr().out
    discover(Project(read))
    assert (copy.read_bytes(), listed.read_bytes()) == before


def test_a_lost_segment_is_named_and_the_files_that_remain_are_read_again(read, capsys):
    put(read, "icing/correction.csv", pd.concat([ICED, export("A", start="2024-01-14")]))
    discover(Project(read))
    before = raw_readings(read)
    shutil.rmtree(of_log(read, "1-*")[0])
    cli("run", read)
    assert "history/icing is missing, so its readings were removed" in capsys.readouterr().err
    pd.testing.assert_frame_equal(raw_readings(read), before)
    assert rows(read, "SELECT DISTINCT series FROM icing_exports") == [("A",)]


def test_without_the_history_the_files_that_remain_are_read_again(read):
    shutil.rmtree(read / HISTORY)
    discover(Project(read))
    assert raw_readings(read)["thickness_mm"].tolist() == ICED["thickness_mm"].tolist()
    assert rows(read, "SELECT DISTINCT series FROM icing_exports") == [("A",)]


def test_damaged_readings_are_made_again_and_lost_ones_fail_only_their_terminal(project, capsys):
    put(project, "icing/long.csv", LONG)
    compute(project)
    before = results(project)
    for path in of_log(project, "*/rows.parquet"):
        path.write_bytes(b"PAR1")
    (copy,) = of_log(project, "copies/*")
    content = copy.read_bytes()
    copy.write_bytes(content[: content.index(b"\n", 5000)])
    (project / "icing/long.csv").unlink()
    (project / "spanwatch.toml").write_text("[icing]\nmin_hours = 5.9")
    assert cli("run", project) == 1
    assert "icing/long.csv are lost" in capsys.readouterr().out
    assert rows(project, "SELECT key FROM run_failures") == [("L",)]
    assert results(project)["icing_readings"].equals(before["icing_readings"])
    copy.write_bytes(content)
    assert cli("run", project) == 0


def test_readings_that_new_settings_refuse_are_kept_and_said_so(read):
    before = raw_readings(read, "B")
    (read / "spanwatch.toml").write_text('[icing.columns]\nthickness = "time"')
    discover(Project(read))
    pd.testing.assert_frame_equal(raw_readings(read, "B"), before)
    kept = "SELECT count(*) FROM input_problems WHERE refused AND problem LIKE '%are kept%'"
    assert rows(read, kept) == [(3,)]
    (read / "spanwatch.toml").write_text("")
    discover(Project(read))
    assert rows(read, kept) == [(0,)]


def test_clean_up_removes_only_what_it_can_account_for(read, capsys):
    strangers = ["notes.txt", f"{'a' * 20}.csv", "icing/mine.parquet", "icing/copies/mine.csv"]
    (draft := read / HISTORY / f"icing/draft-{'c' * 32}").mkdir()
    (read / HISTORY / "icing/copies").mkdir()
    for name in strangers:
        (read / HISTORY / name).write_text("mine")
    compact(Project(read))
    kept = contents(read / HISTORY)
    assert not draft.exists()
    cli("status", read)
    assert "notes.txt" in capsys.readouterr().out
    delete_warehouse(read)
    compact(Project(read))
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


def test_a_records_files_are_listed_again_only_if_another_run_has_added_to_them(rated, monkeypatch):
    def add(project, count):
        listed.clear()
        with project.warehouse.write() as session:
            session.insert(RATINGS, issue("d", count))
        return bool(listed)

    one, other, listed, spans = Project(rated), Project(rated), [], RecordCopy._spans
    mend(one)
    mend(other)
    monkeypatch.setattr(RecordCopy, "_spans", lambda copy: listed.append(1) or spans(copy))
    turns = [(one, 50), (one, 1000), (other, 50), (other, 800), (one, 50), (one, 50)]
    assert [add(*turn) for turn in turns] == [False, False, True, False, True, False]
    files = sorted(path.name for path in (rated / HISTORY / "records" / RATINGS).iterdir())
    assert files == [f"{n}-{min(n + 1000, 4100)}.jsonl.gz" for n in range(0, 4100, 1000)]
    before = rows(rated, f"FROM {RATINGS}")
    delete_warehouse(rated)
    mend(Project(rated))
    assert rows(rated, f"FROM {RATINGS}") == before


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


def test_a_run_goes_on_loading_while_another_merges_the_log(read):
    put(read, "icing/later.csv", export("C"))
    discover(Project(read))
    loads = readings(Project(read), "icing", ["A", "C"])
    next(loads)
    compact(Project(read))
    assert len(of_log(read, "*/rows.parquet")) == 1
    assert len(next(loads)().frame) == len(export("C"))


@pytest.fixture
def rolled(_rolled, tmp_path):
    """A rolling export, whose later versions are stored as what they add to the first."""
    return copied(_rolled, tmp_path / "rolled")


@pytest.fixture(scope="module")
def _rolled(tmp_path_factory):
    root = make(tmp_path_factory.mktemp("rolled"), [])
    for start in 0, 10, 20:
        frame = LONG.iloc[start : start + 2500].assign(terminal="A")
        frame.loc[start + 2499, "thickness_mm"] = 77.0  # which the next export revises
        put(root, "icing/latest.csv", frame)
        discover(Project(root))
    assert len(of_log(root, "copies/*")) == 1
    return root


def lose_descriptions(root):
    of_log(root, "*/versions.parquet")[-1].write_text("")
    delete_warehouse(root)


@pytest.mark.parametrize(
    "mishap",
    [
        delete_warehouse,
        lose_descriptions,
        lambda root: of_log(root, "*/rows.parquet")[-1].write_bytes(b"PAR1"),
        lambda root: [path.write_bytes(b"") for path in of_log(root, "*/rows.parquet")],
        lambda root: [path.unlink() for path in of_log(root, "*/rows.parquet")],
    ],
)
def test_a_version_that_builds_on_another_outlives_its_file_and_a_mishap(rolled, mishap):
    before = raw_readings(rolled)
    assert before["thickness_mm"].tolist() == [*LONG["thickness_mm"][:2519], 77]
    (rolled / "icing/latest.csv").unlink()
    mishap(rolled)
    discover(Project(rolled))
    pd.testing.assert_frame_equal(raw_readings(rolled), before)


def test_it_follows_new_settings_and_is_forgotten_whole(rolled):
    before = raw_readings(rolled)
    ((said,),) = rows(rolled, "SELECT problem FROM input_problems WHERE problem LIKE 'conflict%'")
    assert "it revised 2 of its rows; the old values are in .spanwatch/history" in said
    (rolled / "icing/latest.csv").unlink()
    (rolled / "spanwatch.toml").write_text('timezone = "Asia/Shanghai"')
    discover(Project(rolled))
    assert (before["time"] - raw_readings(rolled)["time"] == pd.Timedelta(hours=8)).all()
    forget(Project(rolled), "latest.csv")
    left = [path for path in (rolled / HISTORY).rglob("*.*") if path.suffix != ".json"]
    assert [len(pd.read_parquet(path)) for path in left] == [0, 0]
    assert not list(rolled.glob(".spanwatch/latest/*/*"))


@pytest.mark.parametrize("force", [False, True], ids=["adding", "rewriting"])
@pytest.mark.parametrize(
    ("module", "last_step"),
    [
        (log, "write_versions"),
        (pathlib.Path, "rename"),
        (copies, "keep_latest"),
        (layout, "unforget"),
        (inventory, "follow"),
    ],
)
def test_a_run_that_dies_while_it_writes_loses_nothing(
    rolled, monkeypatch, module, last_step, force
):
    def die(*_):
        raise KeyboardInterrupt

    readings = LONG.assign(terminal="A")
    put(rolled, "icing/latest.csv", readings.iloc[30:2530])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(module, last_step, die)
        discover(Project(rolled), force=force)
    for end in 2530, 2540:
        put(rolled, "icing/latest.csv", readings.iloc[end - 2500 : end])
        discover(Project(rolled), force=end == 2540)
        assert raw_readings(rolled)["thickness_mm"].tolist() == LONG["thickness_mm"][:end].tolist()


def test_a_lost_base_is_made_up_for_while_the_file_is_there(rolled):
    of_log(rolled, "copies/*")[0].unlink()
    discover(Project(rolled))
    (copy,) = of_log(rolled, "copies/*")
    assert copy.read_bytes() == (rolled / "icing/latest.csv").read_bytes()
