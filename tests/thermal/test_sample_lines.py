"""Measured weather with a simulated line, against figures computed outside this project."""

import tomllib

import pandas as pd
import pytest

from spanwatch.exports.convert import read
from spanwatch.exports.options import options_for
from spanwatch.settings.project import Settings
from spanwatch.thermal import folds, metrics, readings
from spanwatch.thermal.regressors import GreyBox, SmallForest


@pytest.mark.parametrize(("station", "ieee738_rmse"), [("winter", 1.46), ("summer", 2.04)])
def test_the_baseline_is_as_expected_and_the_grey_box_beats_it(shared_data, station, ieee738_rmse):
    folder = shared_data / "lines"
    settings = Settings(**tomllib.loads((folder / "spanwatch.toml").read_text(encoding="utf-8")))
    options, site = options_for(settings, "thermal", station), settings.stations[station]
    logs = pd.concat(read(path, options) for path in sorted(folder.glob(f"thermal/{station}/*")))
    raw = logs.drop(columns="series").groupby("time", as_index=False).last()
    span = readings.joined(readings.prepare(station, raw, site, zone_known=True))

    sound = folds.learnable(span)
    assert sound.mean() > 0.98
    grey_box = GreyBox.of(site, regressor=SmallForest(trees=5))
    held_out = grey_box.out_of_fold(span, folds.BlockedFolds().of(span))
    baseline, learned = (
        metrics.score((estimate - span["conductor_temp_c"]).to_numpy()[sound])["rmse"]
        for estimate in (span["ieee738_c"], held_out)
    )
    assert baseline == pytest.approx(ieee738_rmse, rel=0.1)
    assert learned < baseline
