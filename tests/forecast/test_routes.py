"""Ice along a route, from its weather forecasts alone."""

import numpy as np
import pandas as pd
import pytest

from forecast.winters import HOUR, START
from spanwatch.forecast.routes import Stretch, modelled_ice
from spanwatch.forecast.watch import listed
from spanwatch.forecast.weather import forecast_columns
from spanwatch.icing.frames import from_rows
from spanwatch.tables.forecast import OUTLOOK

NOW = START.value // 1000
FROST = {"air_temp_c": -3.0, "humidity_pct": 85.0, "wind_speed_ms": 3.0, "precipitation_mmh": 0.0}
RAIN = FROST | {"precipitation_mmh": 3.0, "precipitation_type": "rain"}
MILD = FROST | {"air_temp_c": 8.0}


def issue(first, last, weather, step=1):
    times = START + np.arange(first, last + 1, step) * HOUR
    return pd.DataFrame(
        {"time": times, "issued_time": times[0], "issue_inferred": False, **weather}
    )


def outlook(*forecasts, design_mm=10, above_m=0.0):
    stretches = [
        Stretch("R", 47.0, at, () if each is None else (str(at),), above_m)
        for at, each in enumerate(forecasts)
    ]
    filled = (at for at, each in enumerate(forecasts) if each is not None and len(each))
    weather = {(str(at),): forecast_columns(forecasts[at]) for at in filled}
    (row,) = modelled_ice(stretches, weather, {"R": design_mm}, NOW, 300)
    return row


def level(row):
    (row,) = from_rows(OUTLOOK, [row | {"basis": "modelled"}]).to_dict("records")
    return (listed(row, START, "UTC") or {}).get("level")


def test_freezing_rain_grows_at_joness_rate():
    jones_mm = 3 * np.hypot(3, 3.6 * 3 * 0.067 * 3**0.846) / (np.pi * 0.9)
    assert outlook(issue(0, 48, RAIN))["ahead_mm"][2] == pytest.approx(jones_mm, rel=0.04)


def test_the_worst_cell_is_the_routes():
    row = outlook(issue(0, 48, MILD), issue(0, 48, RAIN), issue(0, 48, FROST))
    assert (row["longitude"], level(row), row["unknown"]) == (1, "warning", None)
    assert row["warmest_air_c"] == 8


def test_the_levels_follow_the_terminals_rule_but_for_danger():
    storm = issue(0, 48, RAIN)
    most_mm = outlook(storm)["max_forecast_mm"]
    levels = [level(outlook(storm, design_mm=share * most_mm)) for share in (0.1, 0.9, 1.2, 9)]
    assert levels == ["warning", "watch", "watch", "ice"]
    over = outlook(issue(-30, 48, RAIN))
    assert over["now_mm"] > 20 and level(over) == "warning" and over["design_time"] < NOW
    assert level(outlook(issue(0, 48, FROST))) is None
    assert outlook(storm, design_mm=None)["design_assumed"]


@pytest.mark.parametrize("step", [1, 3, 6])
def test_ice_outlasts_the_forecast_that_made_it_until_a_thaw(step):
    storm = issue(-60, 0, RAIN, step)
    row = outlook(pd.concat([storm, issue(-42, 6, FROST, step), issue(-6, 48, FROST, step)]))
    assert 10 < row["now_mm"] < outlook(issue(-18, 48, RAIN))["now_mm"]
    assert outlook(pd.concat([storm, issue(-42, 48, MILD, step)]))["now_mm"] == 0


def test_a_route_above_its_cell_is_colder():
    rain = issue(0, 48, RAIN | {"air_temp_c": 4.0})
    assert level(outlook(rain)) is None and level(outlook(rain, above_m=900)) == "warning"


@pytest.mark.parametrize(
    ("forecasts", "words"),
    [
        ([None], "no weather forecast"),
        ([pd.DataFrame()], "too old"),
        ([issue(-80, 100, MILD)], "too old"),
        ([issue(-40, 3, MILD)], "too little"),
        ([issue(0, 48, MILD, step=12)], "too little"),
        ([issue(0, 48, MILD), None], "part of the route"),
        ([issue(0, 48, {"air_temp_c": -3.0, "wind_speed_ms": 12.0})], "lacks precipitation"),
        ([issue(-30, -8, RAIN)], "the model had"),
    ],
)
def test_what_cannot_be_ruled_out_is_unknown(forecasts, words):
    row = outlook(*forecasts)
    assert words in row["unknown"] and not row.get("max_forecast_mm")


def test_warm_air_alone_rules_ice_out():
    assert outlook(issue(0, 48, {"air_temp_c": 12.0}))["unknown"] is None


@pytest.mark.parametrize("seed", range(5))
def test_a_cell_gets_the_weather_that_it_would_get_alone(seed):
    random, frames = np.random.default_rng(seed), []
    for _ in range(4):
        spans = random.integers([-20, 10, 1], [9, 60, 8], (3, 3))
        frame = pd.concat(issue(first, last, RAIN, step) for first, last, step in spans)
        frame = frame.drop_duplicates(["issued_time", "time"])
        frames.append(frame.assign(air_temp_c=random.normal(size=len(frame))))
    together = outlook(*frames)
    assert together["ahead_mm"] == outlook(frames[together["longitude"]])["ahead_mm"]
