"""What the pipeline is for, clicked in the UI with the sensor `new_files` switched off."""

import os
import re

import dagster as dg
import pytest

from pipeline.browser import PATIENCE_S, REPOSITORY, opened
from pipeline.projects import (
    add_station,
    export,
    make,
    put,
    refresh,
    rows,
    station_settings,
    wait_until,
)
from spanwatch.reports import paths

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs process groups")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = make(tmp_path_factory.mktemp("uses") / "project", settings=station_settings("span"))
    add_station(root, "span", days=0.1)
    refresh(root)
    with opened(root) as site:
        sensor = site.ask(
            """query($s: SensorSelector!) {
               sensorOrError(sensorSelector: $s) { ... on Sensor { id } } }""",
            s={**REPOSITORY, "sensorName": "new_files"},
        )
        stop = "mutation($id: String!) { stopSensor(id: $id) { __typename } }"
        assert site.ask(stop, id=sensor["id"]) == {"__typename": "StopSensorMutationResult"}
        yield site
        sensed = dg.RunsFilter(tags={"dagster/sensor_name": "new_files"})
        assert site.instance.get_runs(sensed) == []


def launch(site, path, *labels):
    """Click through to a launch, and wait until the runs that it makes have all succeeded."""
    before = {run.run_id for run in site.runs()}
    site.page.goto(site.url + path)
    for place, label in enumerate(labels):
        within = site.page.get_by_role("dialog") if place else site.page
        within.get_by_text(re.compile(f"^{label}…?$")).first.click()

    def new_runs():
        runs = (run for run in site.runs() if run.run_id not in before)
        return [run for run in runs if "dagster/schedule_name" not in run.tags]

    first = wait_until(new_runs, PATIENCE_S, "a run")[0]
    site.look_away()
    if name := first.tags.get("dagster/backfill"):
        wait_until(
            lambda: site.instance.get_backfill(name).backfill_end_timestamp, PATIENCE_S, "its end"
        )
        assert site.instance.get_backfill(name).status.name == "COMPLETED_SUCCESS"
    assert all(site.ended(run.run_id).is_success for run in new_runs())


def job(name):
    return f"/locations/spanwatch/jobs/{name}"


def test_seasons_are_reprocessed_from_files_to_page_though_one_is_empty(site):
    put(site.root, "icing/0.csv", export("A", [(2, 3, 33)]))
    site.instance.add_dynamic_partitions("seasons", ["2024-25"])
    launch(site, job("reprocess_season"), "Materialize all", "All", "Launch backfill")
    ((peak,),) = rows(site.root, "SELECT peak_mm FROM icing_events WHERE terminal = 'A'")
    assert peak > 30
    assert f"{peak:.1f}" in (site.root / "reports" / paths.season_page("2023-24")).read_text(
        "utf-8"
    )


def test_a_new_terminal_is_backfilled_through_to_the_front_page(site):
    put(site.root, "icing/new.csv", export("Newcomer", [(2, 3, 44)]))
    launch(site, "/assets/icing_exports", "Materialize")
    launch(site, job("analyse_terminals"), "Materialize all", "All", "Launch backfill")
    assert ("Newcomer",) in rows(
        site.root, "SELECT terminal FROM icing_events JOIN icing_clusters USING (event_id)"
    )
    assert "Newcomer" in (site.root / "reports/index.html").read_text("utf-8")
    site.shows("/assets/icing_features?view=partitions&status=MATERIALIZED", "Newcomer")


def test_materialize_all_ends_green(site):
    put(site.root, "icing/1.csv", export("B", [(2, 4, 55)], seed=1))
    launch(site, "/asset-groups", "Materialize all", "Launch backfill")
    assert rows(site.root, "SELECT round(peak_mm / 10) FROM icing_events WHERE terminal = 'B'") == [
        (5,)
    ]
    assert refresh(site.root).keys() <= {"icing_report", "report_index"}  # they link to pages
