"""The definitions, as the UI and the daemon use them."""

import json
from collections import Counter
from datetime import UTC, datetime
from itertools import pairwise

import dagster as dg
import pandas as pd
import pytest
from dagster._daemon.sensor import MIN_INTERVAL_LOOP_TIME
from hypothesis import given
from hypothesis import strategies as st

from pipeline.projects import (
    cli,
    export,
    follow_sensor,
    launch,
    make,
    put,
    refresh,
    rows,
    tick,
    update,
)
from spanwatch.assets import thermal
from spanwatch.assets.events import cases
from spanwatch.checks import CHECKS
from spanwatch.errors import SettingsError
from spanwatch.pipelines.arrivals import sort_arrivals
from spanwatch.pipelines.definitions import defs
from spanwatch.pipelines.jobs import FRONT, STAGES, STUDIES
from spanwatch.pipelines.planning import FIRST_TAG, LAST_TAG
from spanwatch.pipelines.sensors import _may_retry
from spanwatch.reports import paths
from spanwatch.resources.instance import open_instance
from spanwatch.resources.partitions import PARTITIONS, key_of, name_of
from spanwatch.resources.project import Project
from spanwatch.resources.run import Run
from spanwatch.resources.state import Failed, State
from spanwatch.resources.steps import FILE_TABLES, STEPS, plan
from spanwatch.tables.catalogue import TABLES

CHAINS = {
    "icing": "exports readings events features clusters centroid_curves",
    "thermal": "logs readings folds predictions metrics",
}


@pytest.fixture
def instance(project, monkeypatch):
    monkeypatch.setenv("SPANWATCH_PROJECT", str(project))
    with open_instance(Project(project)) as opened:
        yield opened


def test_the_graph_reads_as_the_two_chains():
    dg.Definitions.validate_loadable(defs)
    graph = defs.resolve_asset_graph()
    assert graph.get_all_asset_keys() == graph.materializable_asset_keys
    assert len(graph.get_all_asset_keys()) <= 50
    assert len(defs.resolve_all_job_defs()) <= 11
    for group, names in CHAINS.items():
        chain = [dg.AssetKey(f"{group}_{name}") for name in names.split()]
        assert set(chain) <= graph.asset_keys_for_group(group)
        assert len(graph.asset_keys_for_group(group)) <= 10
        assert all(before in graph.get(after).parent_keys for before, after in pairwise(chain))


def test_every_result_table_has_one_writer():
    """The latest and the earlier ratings are one function's, and never of the same times."""
    steps = set(STEPS.values()) - {STEPS["thermal_ratings"]}
    written = Counter(table for step in steps for table in step.tables)
    assert [name for name, count in written.items() if count > 1 and not TABLES[name].record] == []
    results = {name for name, table in TABLES.items() if not table.bookkeeping}
    others = {name for name in results if name.startswith(("run_", "trolie_", "file", "input_"))}
    assert results - others - set().union(*FILE_TABLES.values()) <= written.keys()
    for step in steps:
        for table in step.tables:
            assert step.per is None or step.per in TABLES[table].names, table


def test_each_asset_is_in_a_stage_of_its_job_and_after_what_it_reads():
    stages = [FRONT, STUDIES, *(stage for chain in STAGES.values() for stage in chain[1:])]
    assert {STEPS[asset] for stage in stages for asset in stage.assets} == set(STEPS.values())
    for job, assets in stages:
        held = defs.resolve_job_def(job).asset_layer.executable_asset_keys
        assert set(map(dg.AssetKey, assets)) <= held
        for place, asset in enumerate(assets):
            assert not {dep.asset for dep in STEPS[asset].deps} & set(assets[place:]), asset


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
    assert made.metadata["dagster/partition_row_count"].value == 1
    for name in CHAINS["icing"].split()[1:]:
        shown = latest(dg.AssetKey(f"icing_{name}")).asset_materialization.metadata
        assert "data:image/svg+xml" in shown["Plot"].value, name


def test_a_run_with_nothing_to_do_says_so(instance):
    run = defs.resolve_job_def("update_icing").execute_in_process(instance=instance)
    said = {
        e.materialization.metadata["This run"].value for e in run.get_asset_materialization_events()
    }
    assert said == {"Nothing to do"}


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
    for name, start in ("2023-24", "2024-01-01"), ("2024-25", "2025-01-01"):
        put(project, f"icing/{name}.csv", export(name, start=start))
    put(project, "icing/0.csv", export("A", [(2, 3, 33)]))
    context = dg.build_schedule_context(instance, when, repository_def=defs.get_repository_def())
    (request,) = defs.resolve_schedule_def(schedule).evaluate_tick(context).run_requests
    assert request.partition_key == season
    job = defs.resolve_job_def("reprocess_season")
    assert job.execute_in_process(instance=instance, partition_key=season).success
    totals = dict(rows(project, "SELECT season, events FROM icing_seasons"))
    assert totals == {"2023-24": 3, "2024-25": 1}
    assert rows(project, "SELECT count(*) FROM icing_clusters") == [(4,)]
    page = (project / "reports" / paths.season_page(season)).read_text("utf-8")
    ((peak,),) = rows(project, "SELECT peak_mm FROM icing_events WHERE terminal = 'A'")
    assert peak > 30
    assert (f"{peak:.1f}" in page) == (season == "2023-24")
    assert "2024-25" in page or season == "2023-24"
    assert colours(instance, "icing_events", "terminal", ["A", "2024-25"]) == "MM"


def colours(instance, asset, kind, keys):
    found = instance.get_status_by_partition(dg.AssetKey(asset), keys, PARTITIONS[kind])
    return "".join(found[key].name[0] if found[key] else "-" for key in keys)


def test_an_empty_season_holds_up_no_other(project, instance):
    instance.add_dynamic_partitions("seasons", ["2024-25"])
    page = project / "reports" / paths.season_page("2023-24")
    page.unlink()
    tags = {FIRST_TAG: "2023-24", LAST_TAG: "2024-25"}
    assert (
        defs.resolve_job_def("reprocess_season").execute_in_process({}, instance, tags=tags).success
    )
    assert page.exists()


def test_a_live_update_is_one_run_and_a_tick_alone_changes_nothing(project, instance):
    (project / "spanwatch.toml").write_text("[run]\nsettle_s = 600")
    assert not tick(instance).run_requests
    put(project, "icing/new.csv", export("Newcomer", [(2, 3, 12), (9, 6, 40)]))
    first = tick(instance)
    assert not first.run_requests
    cursor = json.loads(first.cursor)
    cursor["waiting"]["icing/new.csv"][2] -= 600
    warehouse = (project / ".spanwatch/warehouse.duckdb").read_bytes()
    second = tick(instance, json.dumps(cursor))
    assert instance.get_dynamic_partitions("terminals") == ["A", "B"]
    assert (project / ".spanwatch/warehouse.duckdb").read_bytes() == warehouse

    (request,) = second.run_requests
    put(project, "icing/arriving.csv", export("D"))
    assert (request.job_name, launch(instance, request).success) == ("update_icing", True)
    assert rows(project, "SELECT terminal, level FROM icing_warnings") == [("Newcomer", "danger")]
    assert "Newcomer" in (project / "reports/index.html").read_text("utf-8")
    assert colours(instance, "icing_events", "terminal", ["A", "B", "Newcomer"]) == "MMM"

    runs, _ = follow_sensor(instance, second.cursor)
    assert all(success for _, success in runs)
    state = State(Project(project))
    assert [name for name, step in STEPS.items() if plan(step, state).stale] == []
    assert instance.get_dynamic_partitions("terminals") == ["A", "B", "Newcomer"]
    assert rows(project, "SELECT count(*) FROM icing_clusters") == [(3,)]


def test_the_sensor_is_due_at_every_turn_of_the_daemon():
    assert defs.resolve_sensor_def("new_files").minimum_interval_seconds < MIN_INTERVAL_LOOP_TIME


def test_broken_settings_fail_the_tick(project, instance):
    (project / "spanwatch.toml").write_text("timezone = ")
    with pytest.raises(SettingsError, match="spanwatch.toml"):
        tick(instance)


def test_an_asset_can_query_only_what_lies_upstream(tmp_path):
    state = State(Project(make(tmp_path, [])))
    run = Run(STEPS["thermal_predictions"], state, state.settings, state.project, map)
    with run.read() as session:
        assert session.rows("SELECT 'thermal_models' FROM thermal_folds") == []
        for read in session.rows, session.frame, session.query, session.dicts:
            with pytest.raises(LookupError, match="thermal_models"):
                read('FROM thermal_folds JOIN "Thermal_Models" USING (station)')


def test_a_failed_station_is_red_until_it_succeeds_and_the_others_go_on(tmp_path, monkeypatch):
    def status(asset):
        with open_instance(Project(root)) as instance:
            return colours(instance, asset, "station", "abc")

    def broken(station, *rest):
        if station == "b":
            raise RuntimeError("no luck")
        return prepare(station, *rest)

    root, prepare = make(tmp_path, []), thermal._clean
    for name in "abc":
        put(
            root,
            f"thermal/{name}/log.csv",
            pd.DataFrame({"time": ["2024-01-01 00:00"], "current_a": 500}),
        )
    with monkeypatch.context() as patch:
        patch.setattr(thermal, "_clean", broken)
        refresh(root, chains=["thermal"])
    assert (status("thermal_readings"), status("thermal_ratings")) == ("MFM", "MFM")
    assert refresh(root, chains=["thermal"])["thermal_latest_ratings"] == 1
    assert (status("thermal_readings"), status("thermal_ratings")) == ("MMM", "MMM")

    (root / "spanwatch.toml").write_text("[stations.b]\nmax_temp = 60")
    refresh(root, chains=["thermal"])
    assert not (root / "reports" / paths.station_page("b")).exists()
    assert (status("thermal_readings"), status("station_report")) == ("MFM", "MFM")
    (root / "spanwatch.toml").write_text("")
    refresh(root, chains=["thermal"])
    assert {status(name) for name in ("thermal_readings", "thermal_models", "station_report")} == {
        "MMM"
    }


def test_failed_work_waits_longer_each_time_unless_it_is_a_warning():
    def is_retried(asset, attempts, after_s):
        return _may_retry(after_s, STEPS[asset], Failed("no luck", None, "same", 0, attempts))

    assert [is_retried("thermal_models", n, 200) for n in (1, 2)] == [True, False]
    assert [is_retried("thermal_models", 99, s) for s in (3500, 3700)] == [False, True]
    assert is_retried("icing_deliveries", 99, 200)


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
        return {c.name: found for c in CHECKS if (found := cases(c, state, session))}


def test_checks_find_a_silent_terminal_and_a_noisy_one(project, instance):
    assert failing_checks(project) == {}
    noisy = export("Noisy")
    noisy.loc[::9, "thickness_mm"] = None
    put(project, "icing/noisy.csv", noisy)
    put(project, "icing/quiet.csv", export("Quiet", days=10))
    update(project, "icing")
    found = {
        name: [case.split()[0] for case in ours] for name, ours in failing_checks(project).items()
    }
    assert found == {"no_terminal_is_silent": ["Quiet"], "few_readings_are_repaired": ["Noisy"]}
    key = dg.AssetCheckKey(dg.AssetKey("icing_warnings"), "no_terminal_is_silent")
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
