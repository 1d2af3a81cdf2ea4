"""Simulated terminals with the habits of those in the field, from their files to the tables."""

import shutil

import pandas as pd
import pytest

from pipeline.projects import compute, rows


def run(shared_data, tmp_path, name):
    root = shutil.copytree(shared_data / name, tmp_path / name, copy_function=shutil.copyfile)
    for folder in (root, *(path for path in root.rglob("*") if path.is_dir())):
        folder.chmod(0o755)
    compute(root)
    return root, pd.read_csv(root / "truth.csv")


def test_a_storm_at_terminals_with_field_troubles(shared_data, tmp_path):
    root, truth = run(shared_data, tmp_path, "field-storm")
    levels = dict(rows(root, "SELECT terminal, level FROM icing_watch_list"))
    now_mm = dict(rows(root, "SELECT terminal, now_mm FROM icing_outlook"))
    for terminal, true_mm, right_levels in truth.itertuples(index=False):
        assert levels.get(terminal, "none") in right_levels.split(), terminal
        assert now_mm[terminal] == pytest.approx(true_mm, abs=1), terminal

    iced = {terminal for (terminal,) in rows(root, "SELECT terminal FROM icing_events")}
    assert iced == set(truth.terminal[truth.true_mm > 0])
    currents = dict(rows(root, "SELECT terminal, anti_icing_a FROM icing_deicing"))
    assert currents["frozen_anemometer"] >= 0.85 * currents["sound"]
    growth = dict(rows(root, "SELECT terminal, growth_mmh FROM icing_outlook"))
    assert growth["backlog_stamped_on_arrival"] == 0


def test_the_same_storms_give_the_same_types_and_loads_at_any_terminal(shared_data, tmp_path):
    root, truth = run(shared_data, tmp_path, "field-archive")
    sql = """SELECT terminal, epoch(peak_time), type
        FROM icing_events JOIN icing_clusters USING (event_id)"""
    found = pd.DataFrame(rows(root, sql), columns=["terminal", "peak", "type"])
    starts = pd.to_datetime(truth.start_time).to_numpy("datetime64[s]").astype(int)
    right = found.type == truth.type.to_numpy()[starts.searchsorted(found.peak) - 1]
    counts = right.groupby(found.terminal).sum()
    assert len(counts) == 4 and counts.min() >= 55

    sql = "SELECT terminal, thickness_mm FROM icing_design_loads WHERE return_years = 50"
    loads = pd.Series(dict(rows(root, sql)))
    assert len(loads) == 4 and (loads / loads["sound"]).between(0.9, 1.25).all()
