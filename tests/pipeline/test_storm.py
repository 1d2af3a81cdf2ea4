"""A simulated storm in which most terminals have some everyday trouble."""

import shutil

import pandas as pd
import pytest

from pipeline.projects import rows, warn


@pytest.mark.parametrize("live", [False, True], ids=["as it is", "moved to now"])
def test_every_terminal_is_at_a_level_that_the_truth_allows(shared_data, tmp_path, live):
    storm = shared_data / "storm"
    shutil.copyfile(storm / "spanwatch.toml", tmp_path / "spanwatch.toml")
    (tmp_path / "icing").mkdir()
    now = pd.Timestamp.now("UTC").tz_localize(None).floor("10min")
    for path in (storm / "icing").iterdir():
        frame = pd.read_csv(path, parse_dates=["time"])
        frame["time"] += int(live) * (now - pd.Timestamp("2025-01-20 06:00"))
        frame.to_csv(tmp_path / "icing" / path.name, index=False)
    warn(tmp_path)

    levels = dict(rows(tmp_path, "SELECT terminal, level FROM icing_watch_list"))
    truth = pd.read_csv(storm / "truth.csv", index_col="terminal")["right_levels"]
    assert {t: levels.get(t) for t in truth.index if levels.get(t, "none") not in truth[t]} == {}
    warned = {name: level for name, level in levels.items() if level not in ("ice", "watch")}
    assert dict(rows(tmp_path, "SELECT terminal, level FROM icing_warnings")) == warned
    problems = dict(rows(tmp_path, "SELECT file, problem FROM input_problems"))
    assert "UTC+8" in problems["icing/clock_ahead.csv"]
    assert "set aside" in problems["icing/one_row_misdated.csv"]
