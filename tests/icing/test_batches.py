"""Terminals are read from the warehouse in batches, and one's fault fails none of the others."""

import pytest

from pipeline.projects import make, rows, warn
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
