import numpy as np
import pandas as pd
import pytest

from forecast.winters import chain, fleet, fleet_raws, model, trained, weather
from spanwatch import artifacts
from spanwatch.exports.convert import read
from spanwatch.exports.options import options_for
from spanwatch.forecast.issue import forecast
from spanwatch.forecast.training import train
from spanwatch.register.load import load_settings
from spanwatch.settings.icing import IcingSettings
from spanwatch.tables.forecast import TABLES


def skill(outcome, hours=24):
    """Error as a share of persistence's, and coverage, from the backtest's own rows."""
    rows = outcome.tables["icing_backtest"].query("hours_ahead == @hours")
    rows = rows[(rows["now_mm"] > 1) | (rows["measured_mm"] > 1)]
    error, persistence = (
        (rows[name] - rows["measured_mm"]).abs().mean() for name in ("forecast_mm", "now_mm")
    )
    return error / persistence, rows["measured_mm"].between(rows["low_mm"], rows["high_mm"]).mean()


def test_real_snow_load(shared_data):
    folder = shared_data / "snow-load"
    settings = load_settings(folder / "spanwatch.toml")
    raw = read(folder / "icing" / "fortress.csv", options_for(settings, "icing", "fortress"))
    outcome = train(**chain({"fortress": raw}, settings.icing, settings.terminal("fortress")))
    ratio, coverage = skill(outcome)
    assert ratio <= 0.55
    assert 0.7 <= coverage <= 0.9


@pytest.mark.parametrize("hours", [6, 12, 24, 48])
def test_simulated_fleet_beats_persistence_with_a_calibrated_band(hours):
    ratio, coverage = skill(trained(), hours)
    assert ratio < 0.55
    assert 0.7 <= coverage <= 0.9


def test_tables_are_as_declared_and_say_that_observed_weather_stood_in():
    tables = trained().tables
    for table in TABLES[:3]:
        assert list(tables[table.name]) == table.names
    backtest = tables["icing_backtest"]
    assert not backtest.isna().any(axis=None)
    assert not backtest.duplicated(["terminal", "issued_time", "hours_ahead"]).any()
    assert backtest["forecast_mm"].between(backtest["low_mm"], backtest["high_mm"]).all()
    assert backtest["issued_time"].diff().mode().item() == pd.Timedelta(0)
    assert backtest["issued_time"].drop_duplicates().diff().mode().item() == pd.Timedelta("1h")
    assert (backtest["weather"] == "observed").mean() > 0.9
    verdicts = tables["icing_backtest_verdicts"].set_index("topic")["verdict"]
    assert "larger errors" in verdicts["observed weather"]
    assert "sees most storms coming" in verdicts["growth"].iloc[0]


def test_the_band_is_wider_without_weather():
    metrics = trained().tables["icing_backtest_metrics"]
    bands = metrics.query("model == 'forecast'").set_index(["weather", "hours_ahead"])["band_mm"]
    assert (bands["none"] > bands["observed"]).all()


def test_the_order_of_rows_changes_nothing(tmp_path):
    shuffled = {name: table.sample(frac=1, random_state=1) for name, table in fleet().items()}
    again = train(**shuffled)
    for name, table in trained().tables.items():
        pd.testing.assert_frame_equal(again.tables[name], table)
    artifacts.save(again.models["icing_forecast"], tmp_path / "model.npz")
    readings = fleet()["readings"].query("terminal == 'T0002'")
    loaded, original = (
        forecast("T0002", readings, each).tables["icing_forecasts"]
        for each in (artifacts.load(tmp_path / "model.npz"), model())
    )
    pd.testing.assert_frame_equal(loaded, original)


@pytest.mark.parametrize("rows", [0, 1, 300, 3000])
def test_too_little_history_gets_a_plain_reason(rows):
    outcome = train(**chain({"T0001": fleet_raws()["T0001"][:rows]}))
    assert not outcome.models
    assert "No icing forecast model was trained" in outcome.notes[0]


def test_one_storm_over_the_whole_fleet_is_not_a_history():
    raw = fleet_raws()["T0001"]
    event = fleet()["events"].query("terminal == 'T0001' and status == 'accepted'").iloc[0]
    storm = raw[raw["time"].between(event["start_time"], event["end_time"] + pd.Timedelta("1D"))]
    outcome = train(**chain({f"T{k}": storm for k in range(5)}))
    assert not outcome.models
    assert "once a storm is held out" in outcome.notes[0]


def test_daily_series_are_forecast_by_the_day_from_thickness_alone():
    days = np.arange(8 * 365)
    rng = np.random.default_rng(0)
    depth = 300 * np.sin(2 * np.pi * (days - 60) / 365) + 4 * rng.normal(size=len(days)).cumsum()
    time = pd.date_range("2010-09-01 06:00", periods=len(days), freq="D", tz="UTC")
    raw = pd.DataFrame({"time": time, "thickness_mm": depth.clip(0).round()})[:-250]
    tables = chain({"site": raw}, IcingSettings(min_hours=240, max_thickness_mm=2000))
    outcome = train(**tables)
    backtest = outcome.tables["icing_backtest"]
    assert set(backtest["hours_ahead"]) == {24, 48}
    assert set(backtest["weather"]) == {"none"}
    assert "thickness alone" in outcome.notes[0]
    ratio, coverage = skill(outcome)
    assert ratio < 1 and 0.7 <= coverage <= 0.9

    daily = outcome.models["icing_forecast"]
    live = forecast("site", tables["readings"], daily).tables["icing_forecasts"]
    assert live["hours_ahead"].tolist() == [24, 48]
    coming = weather({"air_temp_c": -4.0}, start=raw["time"].iloc[-1])
    outlook = forecast("site", tables["readings"], daily, coming).tables["icing_outlook"].iloc[0]
    assert outlook["basis"] == "fallback" and "no weather to learn from" in outlook["reason"]
