"""The twin and its estimates, on simulated lines."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from spanwatch import artifacts
from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.simulation.line import SITE, simulate
from spanwatch.tables.ratings import ESTIMATES
from spanwatch.thermal import estimates, folds, readings, training
from spanwatch.thermal.readings.faults import Rows
from spanwatch.thermal.readings.status import needs_donors
from spanwatch.thermal.twin import correction as twin_correction
from spanwatch.thermal.twin import physics as twin_physics
from spanwatch.thermal.twin.fitting import fit_physics
from spanwatch.thermal.twin.parameters import NAMES, physical
from spanwatch.thermal.twin.regressor import Twin
from thermal.rating_trials import frame_of, twin_of

STATION = StationSettings(**SITE)


def rmse(error):
    return np.sqrt(np.nanmean(np.square(error)))


@pytest.fixture(scope="module")
def raw():
    return simulate(24, 3).raw.iloc[::2].reset_index(drop=True)


@pytest.fixture(scope="module")
def frame(raw):
    return frame_of(raw, STATION)


@pytest.fixture(scope="module")
def models(frame):
    return twin_of(frame.iloc[: len(frame) // 2], STATION)


def estimated(frame, models, site=STATION):
    return estimates.estimate("line", frame, site, models).tables["thermal_estimates"]


def test_the_fit_recovers_the_parameters_that_made_the_data(frame):
    inputs = twin_physics.Inputs.of(Rows.of(frame), STATION)
    truth = physical(np.zeros(len(NAMES)), STATION)
    truth |= {"sensor_offset": -1, "absorptivity": 0.6, "heat_capacity": 1.2, "sensor_lag": 4}
    measured = twin_physics.simulate(inputs, truth, 70)
    found = physical(fit_physics(inputs, measured).scores, STATION)
    for name in ("sensor_offset", "absorptivity", "heat_capacity", "sensor_lag"):
        assert found[name] == approx(truth[name], rel=0.08)


def test_an_unset_azimuth_is_found_from_the_cooling(raw):
    site = STATION.model_copy(update={"azimuth_deg": None})
    artifact = Twin.of(site, quick=True).fit_span(frame_of(raw, site)).artifact_
    bearing = artifact.meta["axis_deg"] + physical(artifact.arrays["scores"], site)["axis_shift"]
    assert bearing == approx(60, abs=10)  # The line runs at 70°, and its wind is veered by 10°.


def test_unseen_days_beat_ieee738_and_lie_under_the_upper_bound(frame, models):
    later = estimated(frame, models).merge(frame[["time", "conductor_temp_c"]])
    assert later["in_training"].mean() == approx(0.5, abs=0.01)
    later = later[~later["in_training"]]
    measured = later["conductor_temp_c"]
    assert set(later["model"]) == {"twin"}
    assert rmse(later["estimate_c"] - measured) < 0.55 * rmse(later["ieee738_c"] - measured)
    assert (measured <= later["upper_c"]).mean() >= 0.97
    assert (later["upper_c"] - later["estimate_c"]).median() < 4


@pytest.mark.parametrize("days", [24, 5])
def test_a_folds_measurements_do_not_touch_its_predictions(raw, days):
    """From the raw log on, so that flags count; the short record also weighs other stations."""
    raw = raw.iloc[: days * 720]
    donors = pd.DataFrame({"station": "other", "parameter": ["sensor_lag"], "value": [0.7]})
    span = frame_of(raw, STATION)
    blocks = folds.BlockedFolds().of(span)
    tampered = raw.copy()
    tampered.loc[blocks[4].test, "conductor_temp_c"] += np.linspace(8, 15, len(blocks[4].test))
    tampered = frame_of(tampered, STATION)
    before = Twin.of(STATION, donors=donors).cross_validate(span, blocks[3:5]).held_out
    moved = folds.BlockedFolds().of(tampered)
    after = Twin.of(STATION, donors=donors).cross_validate(tampered, moved[3:5]).held_out
    kept = moved[4].test
    assert len(kept) > 0.9 * len(blocks[4].test)
    np.testing.assert_array_equal(before[kept], after[kept])
    assert not np.array_equal(before[blocks[3].test], after[blocks[3].test])


def test_a_saved_twin_predicts_the_same(frame, models, tmp_path):
    artifacts.save(models["twin"], tmp_path / "twin.npz")
    loaded = artifacts.load(tmp_path / "twin.npz")
    np.testing.assert_array_equal(
        estimates.predict(loaded, frame), estimates.predict(models["twin"], frame)
    )


def test_the_correction_learns_what_physics_lacks_and_fades_outside_its_range(frame):
    inputs = twin_physics.Inputs.of(Rows.of(frame), STATION)
    physics_c = frame["ieee738_c"].to_numpy()
    missed = np.sin(2 * np.pi * inputs.time / 86_400)
    arrays = twin_correction.learn(inputs, physics_c, physics_c + missed)
    learned = twin_correction.predict(arrays, inputs, physics_c, slice(None))
    assert rmse(learned - missed) < 0.3 * rmse(missed)
    assert not twin_correction.predict(arrays, inputs, physics_c + 90, slice(None)).any()


def test_with_no_sensor_the_estimate_is_ieee738s_and_the_bound_is_still_air(frame):
    table = estimated(frame, {})
    assert set(table["model"]) == {"ieee738"}
    assert table["estimate_c"].equals(table["ieee738_c"])
    assert (frame["conductor_temp_c"] <= table["upper_c"]).mean() > 0.99


def test_estimates_are_a_table_with_the_station_and_the_times_of_the_frame(frame):
    table = estimates.estimate("east", frame, STATION, {}).tables["thermal_estimates"]
    assert list(table) == ESTIMATES.names
    assert set(table["station"]) == {"east"}
    assert table["time"].equals(frame["time"])
    assert not estimates.estimate("east", frame[:0], STATION, {}).tables


def test_the_newest_rows_alone_get_the_estimates_of_the_whole_record(raw, models):
    """The thermometer and the current's meter failed days before the rows that lead in."""
    failed = raw.copy()
    failed.loc[14_000:, ["air_temp_c", "current_a"]] = np.nan, 0.0
    for each in (raw, failed):
        frame, air_c = frame_of(each, STATION), np.full(len(each), 30.0)
        whole, newest = (
            pd.DataFrame(estimates.estimate_rows(Rows.of(frame), STATION, models, since, air_c))
            for since in (-np.inf, frame["time"].iloc[-100].timestamp())
        )
        expected = whole.tail(100).reset_index(drop=True)
        pd.testing.assert_frame_equal(newest, expected, rtol=1e-9)


def test_ieee738_serves_where_nothing_beats_it(raw):
    raw = raw.iloc[: 4 * 720 : 2]
    frame = frame_of(
        raw.assign(conductor_temp_c=frame_of(raw, STATION)["ieee738_c"].array), STATION
    )
    models = training.train("line", frame, STATION, ThermalSettings()).models
    assert set(estimated(frame, models)["model"]) == {"ieee738"}


def test_a_station_with_no_anemometer_is_served_by_the_black_box(raw):
    frame = frame_of(raw.iloc[: 4 * 720 : 2].drop(columns="wind_speed_ms"), STATION)
    outcome = training.train("line", frame, STATION, ThermalSettings())
    assert any(note.startswith("No twin") for note in outcome.notes)
    table = estimated(frame, outcome.models)
    assert set(table["model"]) == {"black_box"}
    assert (table["upper_c"] > table["estimate_c"]).all()


@pytest.mark.parametrize("rows", [5, 200])
def test_the_bound_does_not_believe_a_current_that_drops_out(raw, models, rows):
    dropped = raw.copy()
    dropped.loc[15_000 : 15_000 + rows, "current_a"] = 0.0
    upper = estimated(frame_of(dropped, STATION), models).set_index("time")["upper_c"]
    measured = raw.loc[15_000 : 15_000 + rows].set_index("time")["conductor_temp_c"]
    assert (upper[measured.index] > measured).all()


def test_lessons_are_taken_only_by_short_records_and_only_if_they_help(frame):
    lessons = training.shared_prior("teacher", frame, STATION).tables["thermal_lessons"]
    assert not {"sensor_offset", "wind_factor", "wind_from_SW"} & set(lessons["parameter"])
    pupil = readings.training_span(frame_of(simulate(1.5, 4).raw, STATION))
    assert [needs_donors(days) for days in (0, 1.5, 14)] == [False, True, False]
    assert training.shared_prior("pupil", pupil, STATION).tables["thermal_lessons"].empty

    def borrows(span, donors):
        return (
            Twin.of(STATION, donors=donors, quick=True).fit_span(span).artifact_.meta["transferred"]
        )

    assert borrows(pupil, lessons)
    assert not borrows(pupil, lessons.assign(value=-4.0))
    assert not borrows(frame, lessons)
