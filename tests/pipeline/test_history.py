"""History only grows, and the tables depend on the readings, not on how they arrived."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.kills import delete_warehouse, discover, truncate_warehouse
from pipeline.projects import (
    assert_same,
    cli,
    compute,
    export,
    make,
    put,
    records,
    refresh,
    results,
    rows,
    warn,
)
from spanwatch.resources.history import compact, forget
from spanwatch.resources.project import Project

TRUTH = {
    "A": export("A", [(1, 3, 12), (6, 4, 20)]),
    "B": export("B", [(2, 5, 8), (9, 6, 15)], seed=1),
}
ROWS = len(TRUTH["A"])
DESIGN = "[terminals.B]\ndesign_thickness_mm = 5"


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    root = make(tmp_path_factory.mktemp("clean"), [], DESIGN)
    for name, frame in TRUTH.items():
        put(root, f"icing/{name}.csv", frame)
    compute(root)
    return results(root)


@st.composite
def arrivals(draw):
    """Deliveries that add up to the truth, as (file, frame, modified, whether to forget it)."""
    deliveries = []
    for name, frame in TRUTH.items():
        cuts = [0, *sorted(draw(st.sets(st.integers(20, ROWS - 20), min_size=1, max_size=3))), ROWS]
        for index, (start, end) in enumerate(zip(cuts, cuts[1:], strict=False)):
            part = frame.iloc[max(0, start - draw(st.integers(0, 60))) : end]
            rolling = draw(st.booleans())
            file = f"icing/{name}/{'latest' if rolling else index}.csv"
            deliveries.append((file, part, 2000 + index, False))
            wrong = part.assign(thickness_mm=part["thickness_mm"] + 3)
            mistake = draw(st.sampled_from([None, "corrected", "forgotten"]))
            if mistake == "corrected":
                deliveries.append((f"icing/{name}/draft{index}.csv", wrong, 1000, False))
            elif mistake == "forgotten":
                wrong = pd.concat([wrong, wrong.assign(terminal="Ghost")])
                deliveries.append((f"icing/{name}/wrong{index}.csv", wrong, 3000, True))
    return draw(st.permutations(deliveries))


def lose_readings(root):
    for path in sorted(root.glob(".spanwatch/history/icing/*/rows.parquet"))[::2]:
        path.unlink()


def read_all_again(root):
    discover(Project(root), force=True)


def merge_the_log(root):
    compact(Project(root))


def run_without_the_folder(root):
    away = (root / "icing").rename(root / "away")
    discover(Project(root))
    away.rename(root / "icing")


def copy_with_new_times(root):
    original = root.rename(root.with_name("original"))
    shutil.copytree(original, root, copy_function=shutil.copyfile)
    shutil.rmtree(original)
    # In the order that would do most harm: the drafts become the newest files.
    for path in root.glob("icing/*/draft*"):
        os.utime(path, (4e9, 4e9))


MISHAPS = [
    delete_warehouse,
    truncate_warehouse,
    lose_readings,
    read_all_again,
    merge_the_log,
    run_without_the_folder,
    copy_with_new_times,
]


@settings(max_examples=4)
@given(arrivals(), st.randoms(use_true_random=False))
def test_any_order_of_arrival_and_any_mishap_give_the_tables_of_one_clean_run(
    clean, deliveries, random
):
    with tempfile.TemporaryDirectory() as folder:
        root = make(Path(folder, "project"), [], DESIGN)
        full_runs = random.sample(range(len(deliveries)), 2)
        mishaps = [(random.randrange(len(deliveries)), mishap) for mishap in MISHAPS * 2]
        to_forget, issued = [], records(root)
        for index, (file, frame, modified, wrong) in enumerate(deliveries):
            path = put(root, file, frame, modified)
            discover(Project(root))
            assert_same_records(root, issued)
            if index in full_runs:
                compute(root)
                issued = records(root)
            if random.random() < 0.3:
                path.unlink()
            to_forget += [file] * wrong
            if to_forget and random.random() < 0.6:
                forget(Project(root), to_forget.pop())
            for mishap in (mishap for at, mishap in mishaps if at == index):
                mishap(root)
        for file in to_forget:
            forget(Project(root), file)
        refresh(root, chains=["icing"])
        assert_same(results(root), clean)

        # The records say what was issued when, so they are compared with those before the mishaps.
        issued = records(root)
        assert len(issued["icing_warnings"])
        for mishap in random.sample(MISHAPS, len(MISHAPS)):
            mishap(root)
        refresh(root, chains=["icing"])
        assert_same(results(root), clean)
        assert_same_records(root, issued)


def assert_same_records(root, issued):
    for name, frame in records(root).items():
        pd.testing.assert_frame_equal(frame, issued[name], check_exact=True, obj=name)


def test_readings_outlive_their_file_and_follow_new_settings(project):
    first = "SELECT epoch(min(time)), count(*) FROM icing_readings WHERE terminal = 'A'"
    ((start, count),) = rows(project, first)
    (project / "icing/0.csv").unlink()
    (project / "spanwatch.toml").write_text('timezone = "Asia/Shanghai"')
    assert cli("run", project) == 0
    assert rows(project, first) == [(start - 8 * 3600, count)]


def test_a_moved_file_is_no_second_terminal(project):
    path = put(project, "icing/tower.csv", export("x").drop(columns="terminal"))
    compute(project)
    before = results(project)
    (project / "icing/old").mkdir()
    path.rename(project / "icing/old/tower.csv")
    assert cli("run", project) == 0
    assert_same(results(project), before)


@pytest.mark.parametrize(("forgotten", "left"), [("new.csv", []), ("old.csv", [("new",)])])
def test_a_renamed_file_can_be_forgotten_by_either_name(tmp_path, forgotten, left):
    project = Project(make(tmp_path, []))
    path = put(tmp_path, "icing/old.csv", export("x").drop(columns="terminal"))
    discover(project)
    path.rename(path.with_name("new.csv"))
    discover(project)
    forget(project, forgotten)
    discover(project)
    assert rows(tmp_path, "SELECT series FROM icing_exports") == left


def test_a_forgotten_file_stays_unread_until_it_changes(project):
    terminals = "SELECT terminal FROM icing_terminals ORDER BY 1"
    kept = (project / "icing/0.csv").read_bytes()
    assert cli("forget", project, "0.csv") == 0
    assert cli("run", project, "--force") == 0
    assert rows(project, terminals) == [("B",)]
    assert (project / "icing/0.csv").read_bytes() == kept
    (segment,) = project.glob(".spanwatch/history/icing/*-*")
    stored = pd.read_parquet(segment / "versions.parquet")["content"].tolist()
    assert stored == [(project / "icing/1.csv").read_bytes()]
    assert set(pd.read_parquet(segment / "rows.parquet")["series"]) == {"B"}
    put(project, "icing/0.csv", export("A", seed=9))
    compute(project)
    assert rows(project, terminals) == [("A",), ("B",)]
    assert cli("forget", project, "nowhere.csv") == 2


def test_forgetting_every_file_empties_every_table(project):
    for file in "icing/0.csv", project / "icing/1.csv":
        assert cli("forget", project, file) == 0
    assert [name for name, frame in results(project).items() if len(frame)] == []
    left = [path for path in (project / "reports").rglob("*.js") if "static" not in path.parts]
    assert {path.name for path in left} <= {"types.js", "design-loads.js"}
    assert not any(re.search(r'"[AB]"|[0-9a-f]{12}', path.read_text("utf-8")) for path in left)


@pytest.mark.parametrize("window", [None, 200])
def test_a_growing_or_rolling_file_is_not_stored_again_at_each_change(tmp_path, window):
    root = make(tmp_path, [])
    for end in [*range(200, ROWS, 20), ROWS]:
        put(root, "icing/log.csv", TRUTH["A"].iloc[end - window if window else 0 : end])
        discover(Project(root))
    warn(root)
    assert rows(root, "SELECT count(*) FROM icing_readings") == [(ROWS,)]
    compact(Project(root))
    (segment,) = root.glob(".spanwatch/history/icing/*-*")
    assert len(pd.read_parquet(segment / "rows.parquet")) == ROWS
    stored = pd.read_parquet(segment / "versions.parquet")["content"].map(len).sum()
    assert stored < 1.5 * len(TRUTH["A"].to_csv(index=False))


def test_the_unfinished_line_of_a_growing_log_waits(tmp_path):
    root = make(tmp_path, [])
    path = put(root, "icing/log.csv", TRUTH["A"].iloc[:100, :3])
    with path.open("a") as log:
        log.write("A,2024-01-03 02:00:00,1.25")
    discover(Project(root), growing=["icing/log.csv"])
    assert rows(root, "SELECT sum(rows) FROM icing_exports") == [(100,)]
    discover(Project(root))
    assert rows(root, "SELECT sum(rows) FROM icing_exports") == [(101,)]


def test_the_newer_file_wins_and_the_conflict_is_recorded(project):
    correction = export("A", [(2, 3, 20)]).iloc[90:260]
    put(project, "icing/fix.csv", correction, modified=4e9)
    assert cli("run", project) == 0
    assert rows(project, "SELECT round(peak_mm / 5) FROM icing_events WHERE terminal = 'A'") == [
        (4,)
    ]
    assert rows(project, "SELECT count(*) > 0 FROM input_problems WHERE key = 'A'") == [(True,)]


def test_an_unreadable_file_is_refused_and_the_rest_runs(project, capsys):
    (project / "icing/0.csv").write_bytes(bytes(range(256)) * 9)
    (project / "thermal").mkdir()
    (project / "thermal/loose.csv").write_text("time,current_a\n2024-01-01 00:00,5\n")
    put(project, "icing/new.csv", export("C"))
    for _ in range(2):
        assert cli("run", project) == 1
        said = capsys.readouterr().out
        assert "icing/0.csv" in said
        assert "thermal/loose.csv: a log belongs in its station's folder" in said
    assert rows(project, "SELECT count(*) FROM icing_clusters") == [(3,)]
    (project / "icing/0.csv").unlink()
    (project / "thermal/loose.csv").unlink()
    assert cli("run", project) == 0


def test_a_refused_file_is_read_once_the_settings_explain_it(project):
    put(project, "icing/odd.csv", export("C").rename(columns={"thickness_mm": "zq"}))
    assert cli("run", project) == 1
    (project / "spanwatch.toml").write_text(
        '[icing.columns]\nthickness = "zq"\nwind_speed = "typo"'
    )
    assert cli("run", project) == 0
    assert rows(project, "SELECT count(*) FROM icing_terminals") == [(3,)]
    ((problem,),) = rows(
        project, "SELECT problem FROM input_problems WHERE file = 'spanwatch.toml'"
    )
    assert "typo" in problem


def test_different_series_under_one_name_are_refused(tmp_path, capsys):
    root = make(tmp_path, [])
    for name, frame in TRUTH.items():
        put(root, f"icing/winter/{name}.csv", frame.drop(columns="terminal"))
    assert cli("run", root) == 1
    said = capsys.readouterr().out
    assert "winter/A.csv" in said
    assert "winter/B.csv" in said
    assert rows(root, "SELECT count(*) FROM icing_readings") == [(0,)]
    assert rows(root, "SELECT count(*) > 0 FROM input_problems WHERE refused") == [(True,)]
