"""What a long-running project keeps of its runs, and how long its updates take."""

import time

import dagster as dg
import pandas as pd

from pipeline.projects import cli, export, put, refresh, rows, update
from spanwatch.assets import deliveries, icing
from spanwatch.pipelines.upkeep import prune_runs
from spanwatch.resources.history import arrivals
from spanwatch.resources.instance import open_instance
from spanwatch.resources.partitions import PARTITIONS
from spanwatch.resources.project import Project

EVENTS = dg.AssetKey("icing_events")


def test_old_runs_go_but_each_partition_keeps_its_last_state(project, monkeypatch):
    def last_states():
        made = {
            key: record.run_id
            for key in "AB"
            for record in instance.fetch_materializations(
                dg.AssetRecordsFilter(EVENTS, asset_partitions=[key]), 1
            ).records
        }
        return made, instance.get_status_by_partition(EVENTS, "AB", PARTITIONS["terminal"])

    def deliver(days):
        put(project, "icing/1.csv", export("B", days=days))
        refresh(project)

    deliver(13)
    deliver(14)
    monkeypatch.setattr(icing, "_analyse", lambda *_: 1 / 0)
    deliver(15)
    deliver(16)
    with open_instance(Project(project)) as instance:
        before, runs = last_states(), instance.get_runs_count()
        prune_runs(instance, before=time.time() - 3600)
        assert instance.get_runs_count() == runs
        prune_runs(instance, before=time.time())
        assert last_states() == before
        assert [status.name for status in before[1].values()] == ["MATERIALIZED", "FAILED"]
        left = instance.get_runs(dg.RunsFilter(job_name="analyse_terminals"))
        assert [run.is_success for run in left] == [False, True]
        assert instance.get_runs_count() < runs
        check = dg.AssetCheckKey(dg.AssetKey("icing_exports"), "no_file_is_refused")
        assert len(instance.event_log_storage.get_asset_check_execution_history(check, 9)) < 3


def test_status_shows_how_long_updates_took_and_a_check_fails_after_three_minutes(
    project, monkeypatch, capsys
):
    def deliver(name, start, late_s):
        put(project, f"icing/{name}.csv", export(name, days=3, storms=(), start=start))
        monkeypatch.setattr(deliveries, "arrivals", lambda *of: arrivals(*of[:3], of[3] + late_s))
        update(project, "icing")
        capsys.readouterr()
        cli("status", project)
        return capsys.readouterr().out

    lately = pd.Timestamp.now("UTC").floor("h") - pd.Timedelta(days=3)
    assert "3 minutes" not in deliver("Archive", "2024-01-01", 1000)
    assert "3 minutes" in deliver("Late", lately, 1000)
    said = deliver("Prompt", lately, 0)
    assert "3 minutes" not in said
    timed = rows(project, "SELECT seconds, live FROM icing_update_times ORDER BY arrival_time")
    assert [(seconds > 1000, live) for seconds, live in timed] == [
        (True, False),
        (True, True),
        (False, True),
    ]
    assert f"Icing: {timed[-1][0]:.0f} s for 1 file at" in said
