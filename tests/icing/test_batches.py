"""Terminals are read from the warehouse in batches, and one's fault fails none of the others."""

import pytest

from pipeline.projects import export, make, put, rows, warn
from spanwatch.resources.project import Project
from spanwatch.resources.run import update
from spanwatch.resources.steps import STEPS
from spanwatch.resources.store import make_stale


@pytest.mark.parametrize(
    ("step", "damage"),
    [
        ("icing_event_plots", "UPDATE icing_readings SET time = '20000-01-01'"),
        ("icing_forecasts", "DELETE FROM icing_readings"),
    ],
)
def test_a_terminals_damaged_rows_fail_it_alone(tmp_path, step, damage):
    warn(make(tmp_path, "ABC", 'timezone = "America/Toronto"'))
    project = Project(tmp_path)
    with project.warehouse.write() as session:
        session.rows(f"{damage} WHERE terminal = 'B'")
    make_stale(project, STEPS[step], None)
    update(STEPS[step], project, None, print)
    assert rows(tmp_path, "SELECT step, key FROM run_failures") == [(step, "B")]
    done = "SELECT key FROM fingerprints WHERE step = ? AND code != '' ORDER BY key"
    assert rows(tmp_path, done, [step]) == [("A",), ("C",)]


def test_a_forecast_that_has_run_out_reads_the_same_beside_a_silent_terminal(tmp_path):
    put(make(tmp_path, "A"), "icing/silent.csv", export("B", days=4))
    run_out = export("A", days=2, start="2024-01-06").drop(columns="thickness_mm")
    put(tmp_path, "forecasts/A.csv", run_out)
    reason = "SELECT reason FROM icing_outlook WHERE terminal = 'A'"
    warn(tmp_path)
    together = rows(tmp_path, reason)
    make_stale(Project(tmp_path), STEPS["icing_forecasts"], ["A"])
    assert warn(tmp_path)["icing_forecasts"] == 1
    assert rows(tmp_path, reason) == together
