import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanwatch.simulation.line import simulate
from spanwatch.tables.thermal import FLAG_COLUMNS, READINGS
from spanwatch.thermal import folds, readings
from spanwatch.thermal.readings import faults
from thermal.stations import SITE, frame_of, logs, span_of

WEATHER = ["air_temp_c", "humidity_pct", "wind_speed_ms", "wind_dir_deg", "irradiance_wm2"]
NOON = 1440 + 660


def test_a_healthy_station_has_no_flags():
    assert frame_of(logs())["flag"].isna().all()


def test_slow_weather_is_held_forward_and_temperature_is_not():
    raw = logs()
    expected = raw["air_temp_c"].to_numpy()[raw.index // 10 * 10]
    raw.loc[raw.index % 10 != 0, WEATHER] = np.nan
    raw.loc[raw.index % 5 != 2, "conductor_temp_c"] = np.nan
    frame = frame_of(raw)
    np.testing.assert_array_equal(frame["air_temp_c"], expected)
    np.testing.assert_array_equal(frame["conductor_temp_c"], raw["conductor_temp_c"])
    assert frame["ieee738_c"].notna().all()
    assert folds.learnable(frame).sum() > 0.95 * len(raw) / 5


def test_loggers_whose_clocks_never_coincide_are_joined():
    raw = logs(minutes=5)
    sensor = raw[["time", "conductor_temp_c"]].assign(time=raw["time"] + pd.Timedelta("17s"))
    frame = frame_of(pd.concat([raw.drop(columns="conductor_temp_c"), sensor]))
    assert folds.learnable(frame).sum() == len(raw)


def test_a_long_gap_is_not_bridged():
    raw = logs()
    raw.loc[1000:1119, WEATHER] = np.nan
    frame = frame_of(raw)
    assert (frame.loc[1001:1119, "air_temp_flag"] == "missing").all()
    assert frame.loc[1001:1119, "air_temp_c"].isna().all()
    assert frame.loc[1015:1119, "ieee738_c"].isna().all()
    assert frame.loc[1121:, "ieee738_c"].notna().all()


def test_wind_that_veers_through_north_stays_northerly():
    raw = logs().assign(wind_dir_deg=np.nan)
    raw.loc[::20, "wind_dir_deg"] = 350.0
    raw.loc[10::20, "wind_dir_deg"] = 370.0
    assert set(frame_of(raw)["wind_dir_deg"]) == {350.0, 10.0}


@pytest.mark.parametrize(
    ("quantity", "minutes", "value", "fault", "known_after"),
    [
        ("air_temp_c", 40, 0.0, "dropout", 0),
        ("air_temp_c", 2, 45.0, "spike", 0),
        ("air_temp_c", 400, None, "stuck", 180),
        ("wind_speed_ms", 1, 40.0, "spike", 0),
        ("wind_speed_ms", 120, None, "stuck", 5),
        ("wind_dir_deg", 120, None, "stuck", 30),
        ("irradiance_wm2", 200, 0.0, "dropout", 0),
        ("irradiance_wm2", 90, None, "stuck", 20),
        ("current_a", 3, 0.0, "dropout", 0),
        ("current_a", 1, 9000.0, "spike", 0),
        ("current_a", 200, None, "stuck", 60),
        ("conductor_temp_c", 1, 0.0, "dropout", 0),
        ("conductor_temp_c", 500, 0.0, "dropout", 0),
        ("conductor_temp_c", 3, 95.0, "spike", 0),
        ("conductor_temp_c", 120, 31.7, "stuck", 0),
    ],
)
def test_a_fault_is_flagged_and_kept_and_trains_nothing(
    quantity, minutes, value, fault, known_after
):
    raw = logs()
    raw["wind_speed_ms"] += 2  # a vane may rest in a calm
    faulty = slice(NOON, NOON + minutes - 1)
    raw.loc[faulty, quantity] = raw.loc[NOON, quantity] if value is None else value
    frame = frame_of(raw)

    known = frame.loc[NOON + known_after : faulty.stop]
    assert (known[FLAG_COLUMNS[quantity]] == fault).all()
    assert known["flag"].str.contains(fault).all()
    assert np.isnan(faults.Rows.of(known).trusted()[quantity]).all()
    assert frame["flag"].notna().sum() <= minutes + 2
    np.testing.assert_array_equal(
        frame[quantity], raw[quantity] % (360 if "dir" in quantity else 1e9)
    )
    assert not folds.learnable(frame)[NOON : NOON + minutes].any()


def test_a_spike_or_dropout_does_not_reach_the_baseline():
    raw = logs()
    clean = frame_of(raw)["ieee738_c"]
    raw.loc[NOON : NOON + 4, "air_temp_c"] = 0.0
    raw.loc[NOON + 100, "current_a"] = 9000.0
    np.testing.assert_allclose(frame_of(raw)["ieee738_c"], clean, atol=0.3)


def test_the_stretch_between_two_spikes_is_sound():
    raw = logs()
    raw.loc[[NOON, NOON + 6], "conductor_temp_c"] += 30
    assert frame_of(raw)["flag"].dropna().index.tolist() == [NOON, NOON + 6]


def test_a_long_dropout_of_the_current_trains_nothing_but_a_real_outage_does():
    line = simulate(3)
    raw = line.raw.copy()
    raw.loc[NOON : NOON + 179, "current_a"] = 0.0
    assert not folds.learnable(frame_of(raw))[NOON : NOON + 180].any()
    raw["conductor_temp_c"] = line.true_temperature(raw["current_a"]).round(2)
    assert folds.learnable(frame_of(raw))[NOON + 20 : NOON + 180].all()


def test_calms_are_real_for_cups_that_stall_and_not_for_a_sensor_that_never_did():
    raw = logs()
    raw.loc[NOON - 1, "wind_speed_ms"] = 0.6
    raw.loc[NOON : NOON + 179, "wind_speed_ms"] = 0.0
    assert not folds.learnable(frame_of(raw))[NOON : NOON + 180].any()
    raw.loc[raw["wind_speed_ms"] < 0.6, "wind_speed_ms"] = 0.0
    assert folds.learnable(frame_of(raw))[NOON : NOON + 180].all()


def test_air_that_cools_through_zero_is_no_dropout():
    raw = logs()
    raw["air_temp_c"] = (raw["air_temp_c"] - raw["air_temp_c"].median()).round(1)
    assert (raw["air_temp_c"] == 0).sum() > 10
    assert frame_of(raw)["air_temp_flag"].isna().all()


def test_hourly_weather_repeated_on_minute_rows_is_not_stuck():
    raw = logs()
    raw[WEATHER] = raw[WEATHER].to_numpy()[raw.index // 60 * 60]
    assert frame_of(raw).loc[360:, "flag"].notna().mean() < 0.05


@pytest.mark.parametrize("minutes", [1, 10])
def test_coarse_sensors_are_not_stuck(minutes):
    raw = logs(days=8, minutes=minutes).round({"air_temp_c": 0, "wind_speed_ms": 0})
    raw["conductor_temp_c"] = raw["conductor_temp_c"].round()
    assert folds.learnable(frame_of(raw)).mean() > 0.95


def test_steady_weather_and_an_idle_line_keep_their_estimate():
    raw = logs().assign(air_temp_c=12.0, wind_speed_ms=3.0, wind_dir_deg=160.0)
    raw = raw.drop(columns="irradiance_wm2")
    raw.loc[1000:, "current_a"] = 0.0
    raw["conductor_temp_c"] = np.nan
    frame = frame_of(raw)
    assert frame["ieee738_c"].notna().all()
    assert frame.loc[1020:, "current_flag"].isna().all()
    assert frame.loc[1440, "ieee738_c"] == pytest.approx(12.0, abs=0.01)  # midnight


def test_an_input_that_never_varies_costs_no_training_row():
    frame = frame_of(logs().assign(wind_speed_ms=3.0))
    assert "wind_speed_ms" not in folds.inputs(frame)
    assert folds.learnable(frame).all()


@given(seed=st.integers(0, 1000), cut=st.integers(1, 599))
def test_inputs_and_their_flags_use_no_later_reading(seed, cut):
    rng = np.random.default_rng(seed)
    raw = logs().iloc[1100:1700].reset_index(drop=True)
    for name in [*WEATHER, "current_a"]:
        for value in (0.0, np.nan, 7.0, 3000.0):
            first = rng.integers(600)
            raw.loc[first : first + rng.integers(70), name] = value
        raw.loc[raw.index % rng.choice([1, 3, 10]) != 0, name] = np.nan
    columns = [name for name in READINGS.names[1:] if name != "flag" and "conductor" not in name]
    whole, start = (frame_of(part)[columns] for part in (raw, raw.iloc[:cut]))
    pd.testing.assert_frame_equal(whole.iloc[:cut], start)


def test_weather_after_the_sensor_came_down_leaves_the_training_span_alone():
    raw = logs()
    raw.loc[2000:, "conductor_temp_c"] = np.nan
    pd.testing.assert_frame_equal(span_of(raw), span_of(raw.iloc[:2500]))


@pytest.mark.parametrize("rows", [0, 1, 2])
def test_the_shortest_logs_are_prepared(rows):
    assert len(frame_of(logs().iloc[:rows])) == rows


@pytest.mark.parametrize("label", ["left", "right"])
def test_the_baseline_is_aligned_with_averaged_rows(label):
    raw, site = logs(days=6), SITE
    by_minute = frame_of(raw).assign(conductor_temp_c=lambda rows: rows["ieee738_c"])[raw.columns]
    means = by_minute.set_index("time").resample("10min", label=label).mean()
    means["wind_dir_deg"] = raw["wind_dir_deg"].to_numpy()[5::10]
    prepared = readings.prepare("north", means.reset_index(), site, True)
    frame = readings.joined(prepared)
    unmeasured = means.reset_index().drop(columns=faults.MEASURED)
    late = frame_of(unmeasured, site)["ieee738_c"]  # with nothing to choose a lead by
    assert (frame["ieee738_c"] - frame[faults.MEASURED]).std() < 0.7 * (
        late - frame[faults.MEASURED]
    ).std()
    assert "averages" in prepared.notes[-1]
