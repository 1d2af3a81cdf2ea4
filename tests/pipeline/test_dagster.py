"""The definitions, as the UI and the daemon use them."""

import json
import subprocess
import sys
import time
from datetime import UTC, datetime

import dagster as dg
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.projects import cli, export, follow_sensor, launch, make, put, refresh, rows, tick
from spanwatch.assets.checks import failures
from spanwatch.assets.thermal import readings
from spanwatch.checks import CHECKS
from spanwatch.errors import SettingsError
from spanwatch.pipelines.agenda import RETRY_S, Agenda, Scope
from spanwatch.pipelines.arrivals import sort_arrivals
from spanwatch.pipelines.definitions import defs
from spanwatch.pipelines.jobs import LANES, PARENTS, phases
from spanwatch.pipelines.refresh import Refresh
from spanwatch.resources.discovery import discover
from spanwatch.resources.instance import open_instance
from spanwatch.resources.partitions import PARTITIONS, key_of, name_of
from spanwatch.resources.project import Project
from spanwatch.resources.staleness import RULES, plan
from spanwatch.resources.state import State
from spanwatch.resources.update import Update
from spanwatch.tables.catalogue import TABLES

BOOKKEEPING = {
    "run_notes",
    "run_failures",
    "files_seen",
    "file_versions",
    "fingerprints",
    "stretches",
}


@pytest.fixture
def instance(project, monkeypatch):
    monkeypatch.setenv("SPANWATCH_PROJECT", str(project))
    with open_instance(Project(project)) as opened:
        yield opened


def test_every_table_is_an_asset_and_every_parent_exists():
    dg.Definitions.validate_loadable(defs)
    graph = defs.resolve_asset_graph()
    assert graph.get_all_asset_keys() == graph.materializable_asset_keys
    assert {key.path[0] for key in graph.get_all_asset_keys()} >= set(TABLES) - BOOKKEEPING
    for step in RULES.values():
        for table in TABLES.keys() & set(step.assets) - set(step.adds_to):
            assert step.key is None or step.key in TABLES[table].names, table


def test_the_library_imports_neither_dagster_nor_the_warehouse():
    script = """
import importlib, pkgutil, sys
for package in "exports", "history", "icing", "thermal", "forecast", "reports", "simulation":
    folder = importlib.import_module(f"spanwatch.{package}").__path__
    for module in pkgutil.walk_packages(folder, f"spanwatch.{package}."):
        importlib.import_module(module.name)
print([m for m in sys.modules if m.startswith(("dagster", "spanwatch.resources"))])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@given(st.text(st.sampled_from("a塔|,.%2C[]\n/ "), min_size=1))
def test_any_name_has_a_partition_key_of_its_own(name):
    assert name_of(key_of(name)) == name
    assert not any(mark in key_of(name) for mark in ("|", ",", "...", "\n"))


def test_the_command_line_records_into_the_instance(instance):
    assert instance.get_dynamic_partitions("terminals") == ["A", "B"]
    assert instance.get_dynamic_partitions("seasons") == ["2023-24"]
    assert instance.get_materialized_partitions(dg.AssetKey("icing_events")) == {"A", "B"}
    latest = instance.get_latest_materialization_event
    made = latest(dg.AssetKey("icing_events")).asset_materialization
    assert {name: value.value for name, value in made.metadata.items()} == {
        "dagster/partition_row_count": 1
    }
    shown = latest(dg.AssetKey("icing_report")).asset_materialization.metadata.values()
    assert any("data:image/svg+xml" in str(value.value) for value in shown)


def test_a_forgotten_terminal_loses_its_partition(project, instance):
    cli("forget", project, "icing/0.csv")
    assert instance.get_dynamic_partitions("terminals") == ["B"]


@pytest.mark.parametrize(
    ("schedule", "when", "season"),
    [
        ("nightly_season", datetime(2024, 6, 30, 1, 30, tzinfo=UTC), "2023-24"),
        ("nightly_season", datetime(2024, 7, 2, 1, 30, tzinfo=UTC), "2024-25"),
        ("close_season", datetime(2024, 7, 2, 3, 30, tzinfo=UTC), "2023-24"),
    ],
)
def test_a_schedule_runs_its_season(project, instance, schedule, when, season):
    (project / "spanwatch.toml").write_text("[run]\nsettle_s = 0")
    for name, start in ("2023-24", "2024-01-01"), ("2024-25", "2025-01-01"):
        put(project, f"icing/{name}.csv", export(name, start=start))
    discover(Project(project))
    with Refresh(Project(project), Scope()) as run:
        run.bring_up(LANES["icing"])
    context = dg.build_schedule_context(instance, when, repository_def=defs.get_repository_def())
    (request,) = defs.resolve_schedule_def(schedule).evaluate_tick(context).run_requests
    assert request.partition_key == season
    job = defs.resolve_job_def("reprocess_season")
    assert job.execute_in_process(instance=instance, partition_key=season).success
    totals = dict(rows(project, "SELECT season, events FROM icing_seasons"))
    assert totals == ({season: 3} if season == "2023-24" else {"2023-24": 2, season: 1})


def test_the_sensor_asks_once_for_a_settled_file(project, instance):
    (project / "spanwatch.toml").write_text("[run]\nsettle_s = 600")
    assert not tick(instance).run_requests
    put(project, "icing/new.csv", export("C"))
    first = tick(instance)
    assert not first.run_requests
    cursor = json.loads(first.cursor)
    cursor["icing"]["waiting"]["icing/new.csv"][2] -= 600
    second = tick(instance, json.dumps(cursor))
    (request,) = second.run_requests
    assert not tick(instance, second.cursor).run_requests
    put(project, "icing/arriving.csv", export("D"))
    assert launch(instance, request).success
    runs, _ = follow_sensor(instance, second.cursor)
    assert all(success for _, success in runs)
    assert runs[:2] == [("analyse_terminals", True), ("update_icing", True)]
    assert ("write_front_page", True) in runs
    state = State(Project(project))
    assert [name for name in RULES if plan(name, state).stale] == []
    assert instance.get_dynamic_partitions("terminals") == ["A", "B", "C"]
    assert rows(project, "SELECT count(*) FROM icing_clusters") == [(3,)]


def test_broken_settings_fail_the_tick(project, instance):
    (project / "spanwatch.toml").write_text("timezone = ")
    with pytest.raises(SettingsError, match="spanwatch.toml"):
        tick(instance)


def test_the_order_of_the_jobs_comes_from_the_graph():
    for chain in ("icing", "thermal"):
        order = [r for stages in phases(chain) for rules in stages.values() for r in rules]
        assert sorted(r.name for r in order) == sorted(
            n for n, r in RULES.items() if r.job.chain == chain
        )
        assert all(order.index(p) < order.index(r) for r in order for p in PARENTS[r] if p in order)
        urgent = [rule for rules in LANES[chain].values() for rule in rules]
        assert RULES[f"{chain}_deliveries"] in urgent
        assert all(asset in TABLES for rule in urgent for asset in rule.assets)


def test_an_asset_can_query_only_what_it_declares(tmp_path):
    state = State(Project(make(tmp_path, [])))
    with Update(RULES["thermal_predictions"], state, state.settings, map, False).read() as session:
        assert session.rows("SELECT 'thermal_models' FROM thermal_folds") == []
        for read in session.rows, session.frame, session.query, session.dicts:
            with pytest.raises(LookupError, match="thermal_models"):
                read('FROM thermal_folds JOIN "Thermal_Models" USING (station)')


def test_a_failed_station_is_red_until_it_succeeds_and_the_others_go_on(tmp_path, monkeypatch):
    def status(asset):
        with open_instance(Project(root)) as instance:
            found = instance.get_status_by_partition(
                dg.AssetKey(asset), "abc", PARTITIONS["station"]
            )
        return "".join(found[key].name[0] if found[key] else "-" for key in "abc")

    def broken(station, *rest):
        if station == "b":
            raise RuntimeError("no luck")
        return prepare(station, *rest)

    root, prepare = make(tmp_path, []), readings._prepare
    for name in "abc":
        put(
            root,
            f"thermal/{name}/log.csv",
            pd.DataFrame({"time": ["2024-01-01 00:00"], "current_a": 500}),
        )
    with monkeypatch.context() as patch:
        patch.setattr(readings, "_prepare", broken)
        refresh(root, chains=["thermal"])
    assert (status("thermal_readings"), status("thermal_ratings")) == ("MFM", "M-M")
    assert refresh(root, chains=["thermal"])["thermal_ratings"] == 1
    assert (status("thermal_readings"), status("thermal_ratings")) == ("MMM", "MMM")


def test_failed_work_waits_longer_each_time_unless_it_changes_or_is_a_warning():
    agenda, long_ago = Agenda(), time.time() - 200
    for work in ["thermal_models/a", "icing_deliveries/"] * 2:
        agenda.defer(work, "same", long_ago, RETRY_S)
    assert agenda.is_deferred("thermal_models/a", "same")
    assert not agenda.is_deferred("thermal_models/a", "changed")
    assert not agenda.is_deferred("icing_deliveries/", "same")


def test_the_work_is_done_even_if_dagster_cannot_record_it(project, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    (tmp_path / "dagster.yaml").write_text("storage: [")
    put(project, "icing/new.csv", export("C"))
    assert cli("run", project) == 1
    assert "The results are stored, but Dagster could not record" in capsys.readouterr().err
    assert rows(project, "SELECT count(*) FROM icing_clusters") == [(3,)]


def test_a_copy_is_waited_for_but_a_log_that_never_stops_is_not():
    waiting, seen = {}, {}
    for now in range(0, 200, 10):
        stamps = {"copy": str(min(now, 60)), "log": str(now), "known log": str(now)}
        arrivals = sort_arrivals(waiting, stamps, now, settle_s=15, known=["known log"])
        waiting = arrivals.waiting
        for file in arrivals.ready:
            seen.setdefault(file, (now, file in arrivals.growing))
    assert seen == {"copy": (80, False), "log": (120, True), "known log": (30, True)}


def failing_checks(root):
    project = Project(root)
    state = State(project)
    with project.warehouse.read() as session:
        return {c.name: cases for c in CHECKS if (cases := failures(c, state, session))}


def test_checks_find_a_silent_terminal_and_a_noisy_one(project, instance):
    assert failing_checks(project) == {}
    noisy = export("Noisy")
    noisy.loc[::9, "thickness_mm"] = None
    put(project, "icing/noisy.csv", noisy)
    put(project, "icing/quiet.csv", export("Quiet", days=10))
    refresh(project)
    found = {
        name: [case.split()[0] for case in cases] for name, cases in failing_checks(project).items()
    }
    assert found == {"no_terminal_is_silent": ["Quiet"], "few_readings_are_repaired": ["Noisy"]}
    key = dg.AssetCheckKey(dg.AssetKey("icing_watch_list"), "no_terminal_is_silent")
    assert not instance.get_latest_asset_check_evaluation_record(key).evaluation.passed


@pytest.mark.parametrize(("saturated", "drifted"), [(12, False), (35, True)])
def test_a_check_finds_a_type_that_has_drifted(tmp_path, saturated, drifted):
    with Project(make(tmp_path, [])).warehouse.write() as session:
        session.rows(
            """INSERT INTO icing_events (event_id, season)
               SELECT i, if(i < 50, '2022-23', '2023-24') FROM range(100) t(i)"""
        )
        session.rows(
            """INSERT INTO icing_clusters (event_id, type)
               SELECT i, if(i % 50 < if(i < 50, 10, ?), 'I', 'IV') FROM range(100) t(i)""",
            [saturated],
        )
    assert ("types_have_not_drifted" in failing_checks(tmp_path)) == drifted


def test_a_check_finds_a_model_that_has_lost(tmp_path):
    with Project(make(tmp_path, [])).warehouse.write() as session:
        session.rows(
            """INSERT INTO thermal_metrics (station, model, rmse) VALUES
               ('good', 'ieee738', 2), ('good', 'twin', 1),
               ('bad', 'ieee738', 1), ('bad', 'twin', 2)"""
        )
    (case,) = failing_checks(tmp_path)["models_beat_ieee738"]
    assert case.startswith("At bad, twin")
