"""Dead-end strings, unequal phases and design loads, from the exports to the tables and pages."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from icing.dead_ends import simulate
from pipeline.projects import cli, compute, rows

PEAKS = [9, 14, 7, 22, 0, 16, 8, 12, 19, 10, 13, 6]
SETTINGS = """
timezone = "UTC"
simulated = true
[terminals.T]
conductor = "243-AL1/39-ST1A"
string = "dead-end"
span_m = 350
bundle = 2
strings = 2
[terminals."T/OPGW"]
conductor = "GJ-50"
string = "dead-end"
span_m = 350
[terminals.old]
line = "<i>North</i>"
design_thickness_mm = 20
"""
LIGHT = [(0, 0), (4, 0), (8, 6), (9.5, 0), (18, 0)]


def winters():
    time = pd.date_range("2012-07-01", "2024-01-18", freq="12h")
    mm = np.zeros(len(time))
    for year, peak in enumerate(PEAKS, 2013):
        day = (time - pd.Timestamp(year, 1, 5)).total_seconds() / 86400
        mm += np.interp(day, [-8, -2, 2, 6], [0, peak, peak, 0])
    return pd.DataFrame({"time": time, "terminal": "old", "thickness_mm": mm})


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    root = tmp_path_factory.mktemp("loads")
    (root / "icing").mkdir()
    (root / "spanwatch.toml").write_text(SETTINGS)
    spans = {
        "A": simulate("243-AL1/39-ST1A", 350, 1500, seed=7),
        "B": simulate("243-AL1/39-ST1A", 350, 1500, LIGHT, seed=8),
        "OPGW": simulate("GJ-50", 350, 1900, seed=9),
    }
    frames = [frame.assign(terminal="T", phase=phase) for phase, (frame, _) in spans.items()]
    pd.concat(frames).round({"tension_n": 0}).to_csv(root / "icing" / "tower.csv", index=False)
    winters().to_csv(root / "icing" / "old.csv", index=False)
    assert cli("run", root) == 0
    return root, {f"T/{phase}": mm for phase, (_, mm) in spans.items()}


def test_dead_end_spans_read_within_a_millimetre(fleet):
    root, truth = fleet
    for name, mm in truth.items():
        sql = "SELECT thickness_mm FROM icing_readings WHERE terminal = ? ORDER BY time"
        assert np.ravel(rows(root, sql, [name])) == approx(mm, abs=1)


def test_unequal_phases_are_shown(fleet):
    root, _ = fleet
    found = rows(root, "SELECT heavy, light, difference_mm FROM icing_imbalance ORDER BY time")
    assert found == [("T/A", "T/B", approx(28, abs=1)), ("T/A", "T/B", approx(8, abs=1))]
    assert "Unequal ice" in (root / "reports" / "season-2023-24.html").read_text("utf-8")


def test_design_loads_follow_the_archive_and_the_settings(fleet):
    root, _ = fleet
    sql = """SELECT terminal, seasons, thickness_mm, design_thickness_mm FROM icing_design_loads
        WHERE return_years = 50 AND thickness_mm IS NOT NULL ORDER BY terminal"""
    law = stats.gumbel_r(*stats.gumbel_r.fit([peak for peak in PEAKS if peak]))
    level = approx(law.isf(12 / 11 / 50), rel=0.04)
    assert rows(root, sql) == [("old", 12, level, 20), (None, 12, level, 20)]
    page = (root / "reports" / "icing.html").read_text("utf-8")
    assert "Return period" in page and "too short" in page and "<i>North" not in page

    (root / "spanwatch.toml").write_text(SETTINGS.replace("= 20", "= 27.5"))
    compute(root, draw=True)
    assert {row[-1] for row in rows(root, sql)} == {27.5}
    assert "27.5" in (root / "reports" / "icing.html").read_text("utf-8")
