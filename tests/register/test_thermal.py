"""Temperatures and ratings by the settings of their time. All records are simulated."""

import math

import numpy as np
import pandas as pd
import pytest

from spanwatch.settings.periods import ALWAYS, Logged, Period
from spanwatch.simulation.line import simulate
from spanwatch.tables.ratings import RatingStatus
from spanwatch.thermal import folds, ratings, readings
from spanwatch.thermal.ratings.reference import ReferenceWeather
from spanwatch.thermal.ratings.updates import estimate_and_rate as rate_part
from spanwatch.thermal.readings.faults import Rows
from spanwatch.thermal.twin import restringing
from thermal.rating_trials import STATION, changed, twin_of


@pytest.fixture(scope="module")
def raw():
    return simulate(12, 2).raw.iloc[::5].reset_index(drop=True)


@pytest.fixture(scope="module")
def models(raw):
    return twin_of(frame_of(raw, [Period(ALWAYS, STATION)]), STATION)


def frame_of(raw, periods, *log):
    return readings.joined(readings.prepare("s", raw, periods, True, log))


def rated(raw, periods, models, *log):
    frame, latest = frame_of(raw, periods, *log), raw["time"].iloc[-1].timestamp()
    since = readings.record_start(periods, latest)
    rows, status = Rows.of(frame), RatingStatus("s")
    return rate_part(status, rows, ReferenceWeather(), periods, models, since).tables


def day(raw, number):
    return raw["time"].iloc[0].timestamp() + 86400 * number


def test_a_dated_limit_applies_from_its_time_and_keeps_the_twin(raw, models):
    lower = changed(max_temp_c=60)
    periods = [Period(ALWAYS, STATION), Period(day(raw, 6), lower)]
    both = rated(raw, periods, models)["thermal_ratings"]
    before, after = (
        rated(raw, [Period(ALWAYS, site)], models)["thermal_ratings"] for site in (STATION, lower)
    )
    late = np.arange(len(raw)) >= 6 * 288
    expected = np.where(late, after.rating_a, before.rating_a)
    assert both["rating_a"].to_numpy() == pytest.approx(expected, abs=1e-6)
    assert (both["basis"][late] == "twin").any()
    assert both["valid_until"][~late].max().timestamp() == day(raw, 6)
    assert readings.record_start(periods, day(raw, 9)) == ALWAYS


@pytest.mark.parametrize("change", [{"conductor": "Ibis"}, {"anemometer": "Serial 2"}])
def test_new_hardware_ends_the_twins_record(raw, models, change):
    new = changed(**change)
    periods = [Period(ALWAYS, STATION), Period(day(raw, 11), new)]
    frame = frame_of(raw, periods)
    span = readings.training_span(frame, readings.record_start(periods, day(raw, 12)))
    assert span["time"].iloc[0].timestamp() == day(raw, 11)
    raw = raw.drop(columns="conductor_temp_c")  # which would shift each baseline in its own way
    frame = frame_of(raw, periods)
    for rows, site in ((slice(0, 11 * 288), STATION), (slice(-200, None), new)):
        own = frame_of(raw, [Period(ALWAYS, site)])["ieee738_c"].iloc[rows]
        assert frame["ieee738_c"].iloc[rows].to_numpy() == pytest.approx(own, abs=0.01, nan_ok=True)
    assert "twin" not in set(rated(raw, periods, models)["thermal_ratings"]["basis"])


def test_a_dated_change_is_not_taken_for_an_undated_one(raw):
    new = changed(conductor="Bittern")
    twin = twin_of(frame_of(raw, [Period(ALWAYS, new)]), new)["twin"]
    earlier = [(STATION, raw["time"].iloc[-1])]
    assert "another conductor" in restringing.mismatch(twin, earlier, [Period(ALWAYS, new)])
    periods = [Period(ALWAYS, STATION), Period(day(raw, 0), new)]
    assert restringing.mismatch(twin, earlier, periods) is None


def test_each_forecast_hour_takes_the_lowest_settings_in_force_during_it(raw, models):
    times = pd.date_range(raw["time"].iloc[-1].ceil("h"), periods=12, freq="h")
    forecast = pd.DataFrame({"time": times, "air_temp_c": 10.0, "wind_speed_ms": 4.0})
    periods = [
        Period(ALWAYS, STATION),
        Period(times[3].timestamp() + 1800, changed(equipment_limit_a=100)),
        Period(times[6].timestamp(), changed(conductor="Bluebird")),
        Period(times[9].timestamp() + 1800, changed(conductor=None)),
    ]
    frame = frame_of(raw, periods)
    ahead = ratings.rate("s", frame, pd.DataFrame(), periods, models["twin"], forecast)
    hours = ahead.tables["thermal_forecast_ratings"]
    assert hours["time"].tolist() == times[:9].tolist()
    assert (hours["rating_a"] == 100).tolist() == [False] * 3 + [True] * 3 + [False] * 3
    assert set(hours["basis"][6:]) == {"cautious"}
    assert len(rated(raw, periods, models)["thermal_ratings"]) == len(raw)


def test_an_excluded_stretch_trains_nothing_and_raises_no_rating(raw, models):
    periods, row = [Period(ALWAYS, STATION)], Logged("exclude", day(raw, 10), math.inf)
    frame = frame_of(raw, periods, row)
    aside = frame.iloc[10 * 288 :]
    assert set(aside["flag"]) == set(aside["air_temp_flag"]) == {"excluded"}
    assert aside["air_temp_c"].tolist() == raw["air_temp_c"][10 * 288 :].tolist()
    assert not folds.learnable(frame)[10 * 288 :].any()
    ours, clean = (rated(raw, periods, models, *log)["thermal_ratings"] for log in ([row], []))
    assert (ours["rating_a"] <= clean["rating_a"]).all()
    assert set(ours["basis"][10 * 288 :]) == {"fallback"}
