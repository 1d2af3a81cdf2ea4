"""Live forecasts, and their fallbacks."""

import numpy as np
import pandas as pd
import pytest

from forecast.winters import (
    HOUR,
    START,
    STORM,
    THAW,
    chain,
    fleet_raws,
    growing,
    model,
    record,
    request_of,
    weather,
)
from spanwatch.forecast.issue import forecast, forecast_all
from spanwatch.forecast.training import train
from spanwatch.settings.icing import TerminalSettings
from spanwatch.tables.forecast import TABLES, TYPE_COLUMNS


def issue(readings, coming=None, artifact=model, **options):
    tables = forecast("T", readings, artifact(), coming, **options).tables
    path = tables["icing_forecasts"].set_index("hours_ahead")
    assert path["forecast_mm"].between(path["low_mm"], path["high_mm"]).all()
    assert (path["low_mm"] >= 0).all()
    return path.assign(band=path["high_mm"] - path["low_mm"]), tables["icing_outlook"].iloc[0]


def no_model():
    return None


def test_a_storm_builds_the_ice_until_the_thaw_takes_it():
    coming = pd.concat([weather(STORM, 23), weather(THAW, 24, START + 24 * HOUR)])
    path, outlook = issue(growing(), coming)
    assert (outlook["basis"], outlook["state"]) == ("weather forecast", "iced")
    assert (outlook["segment"], outlook["peak_status"]) == ("growing", "ahead")
    assert outlook["peak_mm"] == path["forecast_mm"].max() > 10
    assert abs(outlook["peak_time"] - (START + 24 * HOUR)) <= 2 * HOUR
    assert path["forecast_mm"][48] < 1
    assert outlook[list(TYPE_COLUMNS)].sum() == pytest.approx(1, abs=1e-4)


def test_the_weather_forecast_starts_an_event_on_a_clear_line():
    clear = record(np.zeros(500), **THAW)
    _, outlook = issue(clear, pd.concat([weather(THAW, 11), weather(STORM, 36, START + 12 * HOUR)]))
    assert (outlook["state"], outlook["peak_status"]) == ("ice expected", "at least")
    assert START + 12 * HOUR < outlook["start_time"] < START + 24 * HOUR
    assert outlook["likely_type"] in ("I", "II", "III", "IV", "V", "VI")
    assert issue(clear, weather(THAW))[1]["state"] == "clear"


def test_a_peak_that_has_passed_is_reported_as_such():
    readings = record(np.r_[np.linspace(0, 12, 300), np.linspace(12, 6, 37)[1:]], **THAW)
    _, outlook = issue(readings, weather(THAW))
    assert (outlook["segment"], outlook["peak_status"]) == ("shedding", "passed")
    assert (outlook["peak_mm"], outlook["peak_time"]) == (12, START - 6 * HOUR)


def test_each_gap_in_the_weather_forecast_is_labelled_and_widens_the_band():
    full, _ = issue(growing(), weather(STORM))
    alone, outlook = issue(growing())
    assert outlook["basis"] == "readings alone"
    assert (alone["band"] > full["band"])[[12, 24, 48]].all()

    short, outlook = issue(growing(), weather(STORM, 12))
    assert outlook["basis"] == "partial weather forecast"
    assert "13 of the 48 hours" in outlook["reason"]
    assert short["band"][6] < alone["band"][6] and short["band"][48] > full["band"][48]

    dry, outlook = issue(growing(), weather(STORM).drop(columns="precipitation_mmh"))
    assert outlook["basis"] == "partial weather forecast" and "precipitation" in outlook["reason"]
    assert (dry["band"] >= alone["band"] - 1e-3).all()

    unusable, outlook = issue(growing(), weather(STORM).drop(columns="air_temp_c"))
    assert "cannot be used" in outlook["reason"]
    pd.testing.assert_frame_equal(unusable, alone)


def test_with_no_model_the_forecast_is_a_labelled_fallback():
    still, outlook = issue(record([8.0] * 200), artifact=no_model)
    assert outlook["basis"] == "fallback" and "too little history" in outlook["reason"]
    assert (still["forecast_mm"] == 8).all() and (still["low_mm"] == 0).all()
    assert pd.isna(outlook["likely_type"])
    assert issue(growing(), artifact=no_model)[1]["peak_status"] == "at least"
    physics, outlook = issue(growing(), weather(STORM), artifact=no_model)
    assert "untrained accretion model" in outlook["reason"] and physics["forecast_mm"][48] > 12


@pytest.mark.parametrize("count", [1, 2, 12])
def test_a_new_terminal_gets_no_confident_number(count):
    path, outlook = issue(record([6.0] * count, **STORM), weather(STORM))
    assert outlook["basis"] == "fallback" and "recent readings" in outlook["reason"]
    assert (path["low_mm"] == 0).all()


def test_thickness_beyond_the_archive_is_labelled_and_not_pulled_back_to_it():
    path, outlook = issue(growing(to_mm=120), weather(STORM))
    assert outlook["basis"] == "fallback" and "beyond anything" in outlook["reason"]
    assert path["forecast_mm"][24] > 110 and path["high_mm"][24] > 150


def test_freezing_rain_counts_though_the_archive_has_no_rain_gauge():
    raws = {name: raw[["time", "thickness_mm", "air_temp_c"]] for name, raw in fleet_raws().items()}
    gaugeless = train(**chain(raws)).models["icing_forecast"]
    downpour = weather(STORM | {"precipitation_mmh": 3.0})
    path, outlook = issue(record(np.zeros(500), **STORM), downpour, lambda: gaugeless)
    assert "no precipitation to learn from" in outlook["reason"]
    assert path["forecast_mm"][24] > 25


def test_silent_terminals_get_a_reason_and_no_forecast():
    dead_sensor, stuck = growing(), growing()
    dead_sensor.loc[440:, "raw_mm"] = np.nan
    stuck["flag"] = np.where(stuck.index >= 440, "stuck", None)
    for readings, stale in ((growing(), True), (dead_sensor, False), (stuck, False)):
        path, outlook = issue(readings, weather(STORM), stale=stale)
        assert path.empty and (outlook["state"], outlook["basis"]) == ("silent", "none")
        assert outlook["now_mm"] > 5 and pd.isna(outlook["peak_mm"])


@pytest.mark.parametrize(
    ("readings", "words"),
    [
        (record([]), "no valid thickness"),
        (record([np.nan] * 9), "no valid thickness"),
        (record([5] * 9, step="7D"), "more than 48 hours apart"),
    ],
)
def test_unusable_readings_get_a_reason(readings, words):
    path, outlook = issue(readings)
    assert path.empty and words in outlook["reason"]


def test_a_batch_gives_what_single_calls_give():
    site = TerminalSettings(conductor="Ibis")
    requests = [
        request_of("a", growing(), weather(STORM), site),
        request_of("b", growing(4)),
        request_of("c", growing(90), weather(THAW, 20), site),
        request_of("d", growing(), None, site, stale=True),
    ]
    batch = forecast_all(requests, model()).tables
    assert batch["icing_deicing"]["terminal"].sort_values().tolist() == ["a", "c", "d"]
    for table in TABLES[3:6]:
        assert list(batch[table.name]) == list(forecast_all([], None).tables[table.name])
        assert list(batch[table.name]) == table.names
        for request in requests:
            single = forecast_all([request], model()).tables[table.name]
            own = batch[table.name].query("terminal == @request.terminal").reset_index(drop=True)
            pd.testing.assert_frame_equal(own, single, check_dtype=False)
