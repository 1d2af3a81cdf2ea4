"""How much may grow: the kind of precipitation, the scores of storms, and what is possible."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from forecast.winters import START, STORM, THAW, chain, growing, model, record, request_of, weather
from spanwatch.artifacts import Artifact
from spanwatch.exports.columns.precipitation import FREEZING_RAIN
from spanwatch.exports.convert import read
from spanwatch.forecast.backtest.storms import growth_scores
from spanwatch.forecast.issue import forecast, forecast_all
from spanwatch.forecast.models.accretion import jones_mm_h
from spanwatch.forecast.training import train
from spanwatch.forecast.watch import watch_list
from spanwatch.icing.frames import HOUR_US as HOUR

WET = {"air_temp_c": -3.0, "humidity_pct": 84.0, "wind_speed_ms": 5.0, "precipitation_mmh": 2.0}
BARE = record(np.zeros(500), **THAW)


def a_day_on(conditions, artifact=None, readings=BARE):
    tables = forecast("T", readings, artifact, weather(conditions)).tables
    return tables["icing_forecasts"].set_index("hours_ahead").loc[24]


def level(conditions, artifact):
    outlook = forecast("T", BARE, artifact, weather(conditions)).tables["icing_outlook"]
    return watch_list(outlook, START).tables["icing_watch_list"]["level"].tolist()


@cache
def rain_and_snow():
    """A simulated winter with a day of frost and precipitation each week. One in four is rain."""
    hours = np.arange(24 * 7 * 32)
    hour, week = hours % 168, hours // 168
    falling, rain = (hour >= 48) & (hour < 72), week % 4 == 1
    rate = falling * (0.5 + week % 3 / 2)
    grown = np.cumsum((jones_mm_h(rate, 5.0) * rain).reshape(-1, 168), axis=1).ravel()
    noise = np.random.default_rng(0).normal(size=(2, len(hours)))
    return pd.DataFrame(
        {
            "time": pd.date_range("2022-10-01", periods=len(hours), freq="h", tz="UTC"),
            "thickness_mm": grown * np.clip((130 - hour) / 10, 0, 1) + 0.03 * noise[0],
            **WET,
            "air_temp_c": np.where(hour < 120, -3.0, 5.0) + 0.2 * noise[1],
            "precipitation_mmh": rate,
            "precipitation_type": np.where(falling, np.where(rain, 60.0, 70.0), np.nan),
        }
    )


@cache
def knows_kinds():
    return train(**chain({"T": rain_and_snow()}))


def test_rain_in_frost_grows_ice_on_a_bare_line_and_snow_does_not():
    artifact = knows_kinds().models["icing_forecast"]
    light = WET | {"precipitation_mmh": 0.5}
    rain = a_day_on(light | {"precipitation_type": "rain"}, artifact)
    assert rain.forecast_mm == approx(24 * jones_mm_h(0.5, 5.0), rel=0.2)
    assert a_day_on(WET | {"precipitation_type": "snow"}, artifact).high_mm < 3
    assert level(WET | {"precipitation_type": "rain"}, artifact) == ["warning"]
    assert level(WET | {"precipitation_type": "snow"}, artifact) == []


def test_with_no_kind_the_band_allows_for_rain_and_the_terminals_own_rain_goes_on():
    artifact = knows_kinds().models["icing_forecast"]
    light = WET | {"precipitation_mmh": 1.0}
    rain_mm = 24 * jones_mm_h(1.0, 5.0)
    unknown = a_day_on(light, artifact)
    assert unknown.forecast_mm < rain_mm / 2 and unknown.high_mm > 0.9 * rain_mm
    assert level(light, artifact) == ["watch"]
    raining = record(np.zeros(500), **THAW, precipitation_type="rain")
    assert a_day_on(light, artifact, raining).forecast_mm > unknown.forecast_mm + 2


@pytest.mark.parametrize("artifact", [lambda: None, model])
def test_freezing_rain_counts_though_the_archive_never_named_it(artifact):
    rain = a_day_on(WET | {"precipitation_type": "rain"}, artifact())
    assert rain.basis == "fallback" and rain.forecast_mm > 0.8 * 24 * jones_mm_h(2.0, 5.0)
    snow = a_day_on(WET | {"precipitation_type": "snow"}, artifact())
    assert snow.forecast_mm < rain.forecast_mm / 4


def test_drizzle_that_no_gauge_catches_and_rain_said_to_freeze_grow_ice():
    dry = WET | {"precipitation_mmh": 0.0}
    assert a_day_on(dry).forecast_mm == 0
    assert a_day_on(dry | {"precipitation_type": "drizzle"}).forecast_mm > 2
    mild = WET | {"air_temp_c": 1.5, "humidity_pct": 98.0}
    assert a_day_on(mild | {"precipitation_type": "rain"}).forecast_mm == 0
    assert a_day_on(mild | {"precipitation_type": FREEZING_RAIN}).forecast_mm > 10


def test_storms_are_counted_once_each():
    grew, expected = np.zeros((2, 400))
    grew[10:40], expected[16:40] = 4, 6  # foreseen 6 hours late, and too much
    grew[100:140], expected[130:140] = 4, 1  # seen only once 2 mm were there
    expected[200:205] = expected[210:215] = 2  # one false alarm that wavers
    grew[300:310], expected[300:310] = 0.5, 1  # came true, but no storm
    grew[380:] = 2  # at two terminals
    scores = growth_scores(np.arange(400) >= 390, np.arange(400) * HOUR, grew, expected, 24)
    assert scores == approx(
        {
            "growth_forecast_pct": 100 * (24 * 4 + 10) / (70 * 4 + 40),
            "came_true_pct": 100 * 44 / 54,
            "hits": 1,
            "misses": 3,
            "false_alarms": 1,
            "notice_hours": 18,
        }
    )


def test_a_forecast_that_misses_the_storms_is_not_praised_for_its_mean_error():
    blind = train(**chain({"T": rain_and_snow().drop(columns="precipitation_type")}))
    metrics = blind.tables["icing_backtest_metrics"].set_index(["weather", "model", "hours_ahead"])
    assert metrics.loc[("observed", "forecast", 24), "mae_ratio"] < 0.9
    text = " ".join(blind.tables["icing_backtest_verdicts"]["verdict"])
    assert "misses too much" in text and "% less" not in text
    told = knows_kinds().tables["icing_backtest_verdicts"]["verdict"]
    assert "sees most storms" in told[0] and "foresaw 8" in told[0] and "% less" in told[1]


@pytest.mark.parametrize("artifact", [lambda: None, model])
@pytest.mark.parametrize("rate_mmh", [19, 175])
def test_no_forecast_states_an_impossible_thickness(rate_mmh, artifact):
    readings = record(np.r_[np.zeros(2000), np.linspace(0, 21, 21 * 60 // rate_mmh)], "min")
    flood = weather(STORM | {"precipitation_mmh": 250.0, "wind_speed_ms": 70.0})
    requests = [
        request_of("alone", readings),
        request_of("flood", readings, flood),
        request_of("limited", readings, flood, max_thickness_mm=60),
    ]
    tables = forecast_all(requests, artifact()).tables
    path, outlook = tables["icing_forecasts"], tables["icing_outlook"].set_index("terminal")
    assert path["forecast_mm"].between(path["low_mm"], path["high_mm"]).all()
    assert path.query("hours_ahead == 24")["high_mm"].max() < 120
    assert outlook["max_high_mm"].max() < 160 and outlook["growth_mmh"].max() <= 20
    assert outlook.loc["limited", "max_high_mm"] == 60
    assert "cut off" in outlook.loc["flood", "reason"]
    stated = outlook["reason"].str.extractall(r"([\d.]+) mm")[0].astype(float)
    assert (stated < 160).all()


def test_a_model_of_another_release_is_passed_over():
    meta = {key: value for key, value in model().meta.items() if key != "version"}
    old, none = (
        forecast("T", growing(), each, weather(STORM)).tables
        for each in (Artifact(meta, model().arrays), None)
    )
    pd.testing.assert_frame_equal(old["icing_forecasts"], none["icing_forecasts"])
    assert "another release" in old["icing_outlook"]["reason"].item()


def test_measured_glaze_is_foreseen(shared_data):
    files = sorted((shared_data / "glaze" / "icing").iterdir())
    rows = train(**chain({path.name: read(path) for path in files})).tables["icing_backtest"]
    rows = rows.query("hours_ahead == 24 and weather == 'observed'")
    grew, expected = rows["measured_mm"] - rows["now_mm"], rows["forecast_mm"] - rows["now_mm"]
    assert (grew >= 2).sum() > 300
    assert expected.clip(0, grew)[grew >= 2].sum() >= 0.5 * grew[grew >= 2].sum()
    assert (grew[expected >= 1] >= 0.5).mean() >= 0.6
