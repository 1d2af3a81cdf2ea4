import numpy as np
import pandas as pd
from pytest import approx

from spanwatch.simulation.fleet import simulate_terminal, write_fleet, write_forecast


def test_every_simulated_event_is_found_and_no_fault_becomes_one(simulated_fleet):
    tables, truth = simulated_fleet
    events = tables["icing_events"]
    assert (
        events[["terminal", "status"]].values.tolist()
        == truth[["terminal", "status"]].values.tolist()
    )
    assert events.peak_mm.to_numpy() == approx(truth.peak_mm, rel=0.04, abs=0.2)
    assert set(truth["type"].dropna()) == {"I", "II", "III", "IV", "V", "VI"}
    assert {"spike", "dropout", "stuck", "missing"} <= set(tables["icing_readings"].flag.dropna())


def test_the_record_ends_with_iced_terminals_one_of_them_silent(simulated_fleet):
    terminals = simulated_fleet[0]["icing_terminals"]
    iced = terminals[terminals.last_mm > 2]
    silent = iced.last_time < terminals.last_time.max() - pd.Timedelta(days=1)
    assert (len(iced), silent.sum()) == (6, 1)


def test_ice_grows_only_in_frost_and_melts_only_in_a_thaw():
    actual = simulate_terminal(3).actual
    change = actual.thickness_mm.diff()
    assert (actual.air_temp_c[change > 0] < 0).all()
    assert (actual.air_temp_c[change < -0.005] > 0).all()


def test_a_terminal_is_the_same_in_any_fleet(tmp_path):
    write_fleet(tmp_path / "a", terminals=3)
    write_fleet(tmp_path / "b", terminals=1, first_terminal=2)
    first, second = ((tmp_path / name / "T0003_2023.csv").read_bytes() for name in "ab")
    assert first == second


def test_chosen_types_winters_and_sensors(tmp_path):
    truth = write_fleet(tmp_path, 2, winters=2, types=("I", "V"), wind_and_rain=False)
    assert set(truth["type"].dropna()) == {"I", "V"}
    assert set(truth.start_time.dt.year) >= {2023, 2024}
    header = (tmp_path / "T0001_2022.csv").read_text().splitlines()[0]
    assert header == "terminal,time,thickness_mm,air_temp_c,humidity_pct"


def test_a_fleet_with_habits_differs_at_every_fourth_terminal(tmp_path):
    write_fleet(tmp_path / "sound", 2, first_terminal=2)
    write_fleet(tmp_path / "field", 2, first_terminal=2, habits=True)
    sound, field = (sorted((tmp_path / name).iterdir()) for name in ("sound", "field"))
    assert sound[0].read_bytes() == field[0].read_bytes()
    rounded = pd.read_csv(sound[1]).thickness_mm.round()
    pd.testing.assert_series_equal(pd.read_csv(field[1]).thickness_mm, rounded)


def test_the_forecast_is_near_the_weather_that_follows(tmp_path):
    write_forecast(tmp_path / "forecast.csv", terminals=1, first_terminal=7)
    forecast = pd.read_csv(tmp_path / "forecast.csv", parse_dates=["issued_time", "time"])
    winter = simulate_terminal(7)
    assert forecast.issued_time[0] <= winter.readings.time.max() < forecast.time[1]
    actual = winter.actual.set_index("time").air_temp_c.reindex(forecast.time, method="nearest")
    assert 0.1 < np.abs(forecast.air_temp_c.to_numpy() - actual).mean() < 1.5
