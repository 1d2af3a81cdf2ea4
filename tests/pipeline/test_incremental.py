import shutil
from dataclasses import replace

import pytest

from pipeline.projects import assert_same, cli, compute, export, make, put, refresh, results, rows
from spanwatch import fingerprints
from spanwatch.assets import icing, reports
from spanwatch.icing import archive
from spanwatch.resources.project import Project
from spanwatch.resources.steps import STEPS


def test_a_second_run_does_nothing(project):
    assert refresh(project) == {}


def test_touching_a_file_redoes_no_step(project):
    (project / "icing/0.csv").touch()
    assert set(refresh(project)) == {"icing_exports"}


def test_a_new_terminal_redoes_only_its_own_work(project):
    put(project, "icing/new.csv", export("C"))
    redone = refresh(project)
    assert redone["icing_readings"] == redone["icing_event_plots"] == 1
    assert rows(project, "SELECT count(*) FROM icing_clusters") == [(3,)]


@pytest.mark.parametrize(
    ("settings", "redone", "kept"),
    [
        ("[icing]\nmin_hours = 90", "icing_readings", "icing_exports"),
        ('[icing]\nmodel = "paper"', "icing_clusters", "icing_readings"),
        ("[terminals.A]\ndesign_thickness_mm = 9", "icing_warnings", "icing_readings"),
    ],
)
def test_a_setting_redoes_only_what_it_affects(project, settings, redone, kept):
    (project / "spanwatch.toml").write_text(settings)
    steps = compute(project)
    assert redone in steps
    assert kept not in steps


def test_settings_that_change_no_result_redo_nothing(project):
    (project / "spanwatch.toml").write_text("[run]\nworkers = 1")
    assert refresh(project) == {}


def test_new_code_redoes_only_its_own_steps(project, monkeypatch, capsys):
    monkeypatch.setitem(STEPS["icing_clusters"].__dict__, "code", "another")
    assert cli("status", project) == 0
    assert "icing_clusters: the code changed" in capsys.readouterr().out
    redone = refresh(project)
    assert "icing_clusters" in redone
    assert not redone.keys() & {"icing_readings", "report_index"}


def test_the_front_page_shows_a_note_from_a_step_whose_tables_it_does_not_read(
    project, monkeypatch
):
    cluster = archive.cluster
    monkeypatch.setattr(archive, "cluster", lambda *a: replace(cluster(*a), notes=["Look here."]))
    monkeypatch.setitem(STEPS["icing_clusters"].__dict__, "code", "another")
    refresh(project)
    assert "Look here." in (project / "reports/problems.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("edited", "redone", "kept"),
    [
        ("icing.smoothing", "icing_readings", "thermal_readings"),
        ("thermal.twin", "thermal_models", "icing_readings"),
        ("forecast.issue", "icing_forecasts", "icing_readings"),
        ("tables.rating_inputs", "thermal_conditions", "icing_clusters"),
        ("thermal.neighbours", "thermal_ratings", "thermal_models"),
        ("clocks.readings", "icing_readings", "icing_clusters"),
        ("reports.pages", "report_index", "thermal_models"),
    ],
)
def test_a_code_fingerprint_follows_an_assets_imports_and_no_further(
    monkeypatch, edited, redone, kept
):
    read, edited = fingerprints._read, f"spanwatch.{edited}"
    before = {name: rule.code for name, rule in STEPS.items()}
    monkeypatch.setattr(fingerprints, "_read", lambda m: ("new", []) if m == edited else read(m))
    uncached = fingerprints.code_digest.__wrapped__
    changed = {
        name for name, rule in STEPS.items() if uncached(rule.compute.__module__) != before[name]
    }
    assert redone in changed
    assert kept not in changed


def test_a_code_fingerprint_finds_every_form_of_import_and_refuses_a_misspelt_module():
    source = (
        "import spanwatch.a\ndef f():\n    if f:\n        from spanwatch.b import (  # (x)\n c)"
    )
    found = fingerprints._imports(source)
    assert set(found) == {"spanwatch.a", "spanwatch.b", "spanwatch.b.c"}
    with pytest.raises(ModuleNotFoundError, match="termnal"):
        fingerprints.code_digest("spanwatch.icing.termnal")


def test_deleted_reports_come_back(project):
    before = {path.relative_to(project) for path in (project / "reports").rglob("*")}
    shutil.rmtree(project / "reports")
    assert "icing_readings" not in refresh(project)
    assert {path.relative_to(project) for path in (project / "reports").rglob("*")} == before


def test_status_says_what_is_stale_and_changes_nothing(project, capsys):
    put(project, "icing/new.csv", export("C"))
    (project / "spanwatch.toml").write_text("[icing]\nmin_hours = 30")
    before = (project / ".spanwatch/warehouse.duckdb").read_bytes()
    assert cli("status", project) == 0
    said = capsys.readouterr().out
    assert "icing/new.csv: new" in said
    assert "icing_readings (A, B): its settings changed" in said
    assert (project / ".spanwatch/warehouse.duckdb").read_bytes() == before


def test_a_run_can_be_narrowed_and_forced(project):
    put(project, "icing/c.csv", export("C"))
    put(project, "icing/d.csv", export("D", start="2022-01-01"))
    put(project, "icing/e.csv", export("E"))
    analysed = "SELECT string_agg(terminal, '' ORDER BY terminal) FROM icing_terminals"
    assert cli("run", project, "--terminal", "C") == 0
    assert rows(project, analysed) == [("ABC",)]
    assert cli("run", project, "--season", "2021-22") == 0
    assert rows(project, analysed) == [("ABCD",)]
    assert cli("run", project, "--terminal", "Z") == 2
    compute(project)
    before = results(project)
    assert refresh(project, force=True)["icing_readings"] == 5
    assert_same(results(project), before)


def test_a_changed_type_is_listed_with_the_type_it_first_had(project):
    with Project(project).warehouse.write() as session:
        session.rows("UPDATE icing_first_types SET old_type = 'VI'")
    for _ in range(2):
        refresh(project, chains=["icing"], force=True)
        assert (
            rows(project, "SELECT season, old_type, new_type FROM icing_type_changes")
            == [("2023-24", "VI", "IV")] * 2
        )


def test_one_failing_terminal_keeps_its_results_and_stops_no_other(project, monkeypatch, capsys):
    analyse = icing._analyse

    def broken(terminal, *rest):
        if terminal.name == "A":
            raise RuntimeError("no luck")
        return analyse(terminal, *rest)

    for name, file in ("A", 0), ("B", 1):
        put(project, f"icing/{file}.csv", export(name, [(2, 3, 30)]))
    peaks = "SELECT round(peak_mm / 10) FROM icing_events ORDER BY terminal"
    with monkeypatch.context() as patch:
        patch.setattr(icing, "_analyse", broken)
        assert cli("run", project) == 1
    assert "icing_readings A: RuntimeError: no luck" in capsys.readouterr().out
    assert rows(project, peaks) == [(1,), (3,)]
    assert cli("run", project) == 0
    assert rows(project, peaks) == [(3,), (3,)]


def test_a_step_that_stops_does_its_other_keys_and_stops_no_later_step(project, monkeypatch):
    def until_d(work, names):
        for name, task in zip(names, tasks(work, names), strict=True):
            if name == "D":
                raise OSError("no luck")
            yield task

    for name in "CDE":
        put(project, f"icing/{name}.csv", export(name))
    tasks = reports._event_tasks
    with monkeypatch.context() as patch:
        patch.setattr(reports, "_event_tasks", until_d)
        assert "report_index" in refresh(project)
    assert rows(project, "SELECT step, key FROM run_failures") == [("icing_event_plots", "D")]
    assert compute(project, draw=True)["icing_event_plots"] == 1


def test_names_that_are_no_partition_keys_work(tmp_path):
    names = [
        "a|b,c",
        "007",
        "塔 1",
        "x...[y]",
        "100%2C",
        "x'; DROP TABLE icing_events; --",
        "../up",
    ]
    root = make(tmp_path / "p", names)
    assert cli("run", root) == 0
    assert {name for (name,) in rows(root, "SELECT terminal FROM icing_events")} == set(names)
    assert list(tmp_path.iterdir()) == [root]
