"""What the Dagster UI says, in a browser. One daemon serves all, so each story is told once."""

import os
import signal

import dagster as dg
import pytest

from pipeline.browser import PATIENCE_S, opened
from pipeline.projects import cli, export, make, put, refresh, rows, wait_until
from spanwatch.pipelines.jobs import JOB_NAMES
from spanwatch.reports import paths
from spanwatch.resources.project import Project
from spanwatch.resources.steps import STEPS

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs process groups")


def tell_the_story(site):
    """A new terminal, a file that cannot be read and a terminal that must fail arrive at once."""
    with Project(site.root).locks.hold("read-icing"):
        put(site.root, "icing/new.csv", export("Newcomer", [(2, 3, 44)]))
        (site.root / "icing/notes.csv").write_text("who,what\nAnn,tea\n")
        for seed in 1, 2:  # two different series under one name
            frame = export("X", [(2 * seed, 3, 10)], seed=seed).drop(columns="terminal")
            put(site.root, f"icing/winter/{seed}x.csv", frame)
    page = site.root / "reports/index.html"
    wait_until(lambda: "Newcomer" in page.read_text("utf-8"), PATIENCE_S, "the report")
    assert cli("run", site.root) == 1  # a command works beside the daemon
    assert rows(site.root, "SELECT key FROM run_failures ORDER BY 1") == [("span",), ("winter",)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("ui") / "project"
    make(root, settings="[run]\nsettle_s = 1\nlock_wait_s = 300")
    (root / "thermal/span").mkdir(parents=True)
    (root / "thermal/span/log.csv").write_text("time,current_a\n2024-01-01 00:00,500\n")
    (root / "reports" / paths.station_page("span")).mkdir(parents=True)  # which nothing foresees
    refresh(root)
    with opened(root) as site:
        tell_the_story(site)
        yield site


def test_the_sensor_carries_a_file_to_the_report_in_named_jobs(site):
    assert rows(site.root, "SELECT count(*) FROM icing_clusters") == [(3,)]
    assert {run.job_name for run in site.runs()} <= JOB_NAMES
    sensed = site.instance.get_runs(dg.RunsFilter(tags={"dagster/sensor_name": "new_files"}))
    assert "update_icing" in [run.job_name for run in sensed]
    assert "ephemeral" not in site.shows("/runs", "update_icing", "new_files")
    site.shows("/assets/terminal_status?view=checks", "nothing_has_failed")
    site.page.get_by_text("nothing_has_failed").first.click()
    site.page.get_by_text("winter").first.wait_for()


def test_a_refused_file_fails_a_check_that_names_it_and_its_cause(site):
    ((cause,),) = rows(site.root, "SELECT problem FROM input_problems WHERE file LIKE '%notes%'")
    site.shows("/assets/icing_exports?view=checks", "no_file_is_refused", "icing/notes.csv")
    assert cause[:20] in site.page.inner_text("body")


def test_a_failed_terminal_stays_red_through_a_backfill_and_the_others_stay_green(site):
    site.look_away()
    answer = site.ask(
        """mutation($p: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $p) {
           ... on LaunchBackfillSuccess { backfillId } ... on PythonError { message } } }""",
        p={
            "assetSelection": [{"path": [asset]} for asset in STEPS["icing_readings"].assets],
            "partitionNames": ["Newcomer", "winter"],
        },
    )
    ours = dg.RunsFilter(tags={"dagster/backfill": answer["backfillId"]})
    (run,) = wait_until(lambda: site.instance.get_runs(ours), PATIENCE_S, "the backfill")
    assert site.ended(run.run_id).is_failure
    site.shows("/assets/icing_events?view=partitions&status=FAILED", "winter")
    assert "Newcomer" not in site.page.inner_text("body")
    site.shows("/assets/icing_events?view=partitions&status=MATERIALIZED", "Newcomer")
    assert "winter" not in site.page.inner_text("body")


def test_a_season_is_forced_and_fails_with_its_terminal(site):
    page = site.root / "reports" / paths.season_page("2023-24")
    written = page.stat().st_mtime_ns
    config = {"ops": {"season_report": {"config": {"force": True}}}}
    run = site.ended(site.launch("reprocess_season", "2023-24", config))
    assert page.stat().st_mtime_ns > written
    assert run.is_failure
    site.shows(f"/runs/{run.run_id}", "these terminals failed. winter:")


def test_a_run_whose_process_is_killed_does_not_stay_started(site):
    project = Project(site.root)
    with project.locks.hold("icing_readings"):  # for which the run waits
        site.look_away()
        run_id = site.launch("reprocess_season", "2023-24")
        wait_until(lambda: project.locks.is_alive(run_id), PATIENCE_S, "the run to start")
        (started,) = site.instance.all_logs(run_id, dg.DagsterEventType.RUN_START)
        os.kill(started.dagster_event.pid, signal.SIGKILL)
    assert site.ended(run_id).is_failure
    site.shows(f"/runs/{run_id}", "Failure")


def test_a_fresh_asset_keeps_its_plot_and_figures_and_leaves_the_rest_synced(site):
    page = site.root / "reports" / paths.ARCHIVE_PAGE
    written = page.stat().st_mtime_ns
    launched = site.launch("analyse_terminals", "A")
    assert site.ended(launched).is_success
    assert page.stat().st_mtime_ns == written
    latest = site.instance.get_latest_materialization_event(dg.AssetKey("icing_report"))
    assert latest.run_id == launched
    site.shows("/assets/icing_report", "Thickest ice, mm", "43.8")
    site.page.get_by_text("Show Markdown").first.click()
    plot = site.page.get_by_alt_text("plot")
    assert plot.evaluate("image => image.decode().then(() => image.naturalWidth)") == 720
    shown = site.shows("/assets/icing_readings?view=partitions&partition=A", "partition_row_count")
    assert "576" in shown
    assert "1,728" not in shown.replace("1728", "1,728")
    nodes = site.ask("{ assetNodes { assetKey { path } staleStatus } }")
    assert [node["assetKey"] for node in nodes if node["staleStatus"] == "STALE"] == []


@pytest.mark.parametrize(
    ("asset", "direction", "neighbour"),
    [
        ("icing_events", "upstream", "icing_readings"),
        ("icing_features", "upstream", "icing_events"),
        ("icing_centroid_curves", "upstream", "icing_clusters"),
        ("thermal_predictions", "upstream", "thermal_folds"),
        ("thermal_metrics", "downstream", "station_report"),
        ("thermal_studies", "downstream", "station_report"),
    ],
)
def test_lineage_shows_what_an_asset_reads(site, asset, direction, neighbour):
    site.shows(f"/assets/{asset}?view=lineage&lineageScope={direction}&lineageDepth=1")
    site.page.get_by_text(neighbour, exact=True).first.wait_for()


def test_the_traceback_of_a_bug_is_in_the_runs_log(site):
    run = site.ended(site.launch("analyse_stations", "span"))
    assert run.is_failure
    site.shows(f"/runs/{run.run_id}?levels=error", "Traceback (most recent call last)")
    assert "draw_station" in site.page.inner_text("body")


def test_an_assets_code_version_is_the_fingerprint_of_its_code(site):
    site.shows("/assets/icing_readings?view=partitions&partition=A")
    site.page.get_by_text("Show tags").first.click()
    site.page.get_by_text(STEPS["icing_readings"].code).first.wait_for()
