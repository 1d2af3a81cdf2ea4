"""Readings and weather forecasts as the models see them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecast.winters import HOUR, START, record, weather
from spanwatch.forecast.cases import SEGMENTS, cases_at
from spanwatch.forecast.causal import Series, as_columns, episodes
from spanwatch.forecast.sample import Member, choose, is_stale
from spanwatch.forecast.weather import coming_weather, forecast_columns

ISSUED = START.value // 1000


def series_of(readings):
    return Series.of(as_columns(readings))


@pytest.mark.parametrize("fault", [[60], [0], [60, 60, 60], [0, 0, 0], [np.nan], [-9]])
def test_a_fault_in_the_last_readings_is_held_back(fault):
    assert series_of(record([12] * 20 + fault)).mm[-1] == 12


def test_shedding_is_believed_once_it_lasts():
    assert series_of(record([12] * 20 + [3, 3])).mm[-1] == 3
    assert series_of(record([12] * 20 + [0] * 4)).mm[-1] == 0
    assert series_of(record([120] * 20 + [0], step="D")).mm[-1] == 0


@given(st.lists(st.sampled_from([0, 0.4, 2, 9, 60]), min_size=1, max_size=80), st.data())
def test_cleaning_and_spells_depend_on_the_past_alone(values, data):
    readings = record(values, step="20min")
    count = data.draw(st.integers(1, len(values)))
    whole, part = series_of(readings), series_of(readings[:count])
    np.testing.assert_array_equal(whole.mm[:count], part.mm)
    early, late = (np.array(episodes(each.time, each.mm)) for each in (part, whole))
    np.testing.assert_array_equal(late[:, :count], early)


@pytest.mark.parametrize(
    ("end_mm", "segment"), [(14, "growing"), (10.05, "saturated"), (5, "shedding")]
)
def test_present_segment(end_mm, segment):
    series = series_of(record(np.r_[np.linspace(0, 10, 200), np.linspace(10, end_mm, 72)]))
    assert SEGMENTS[cases_at(series, series.time[-1:]).segment()[0]] == segment


def coming_of(forecast):
    return coming_weather(forecast_columns(forecast), ISSUED)


def test_three_hourly_weather_is_interpolated_to_the_middle_of_each_hour():
    coming = coming_of(weather({"air_temp_c": np.arange(49) / 10})[::3])
    np.testing.assert_allclose(coming[:, 0], (np.arange(48) + 0.5) / 10)
    assert np.isnan(coming[:, 1:]).all()


def test_the_newest_issue_wins_where_it_has_a_value():
    old = weather({"air_temp_c": -5.0, "wind_speed_ms": 4.0, "issued_time": START - 12 * HOUR})
    new = weather({"air_temp_c": 2.0, "issued_time": START - HOUR}, hours=24)[::6]
    coming = coming_of(pd.concat([new, old]).sample(frac=1, random_state=0))
    assert coming[:, 0].tolist() == [2] * 24 + [-5] * 24
    assert (coming[:, 2] == 4).all()


def test_holes_old_issues_and_impossible_values_are_not_weather():
    frame = weather({"air_temp_c": -5.0})
    holed = coming_of(frame.drop(range(11, 30)))[:, 0]
    assert np.flatnonzero(np.isnan(holed)).tolist() == list(range(10, 30))
    for unusable in (
        frame.assign(issued_time=START - 100 * HOUR),
        frame.assign(air_temp_c=268.0),
        frame.assign(time=frame["time"] - 100 * HOUR),
    ):
        assert np.isnan(coming_of(unusable)).all()


def test_the_sample_is_bounded_stable_and_prefers_ice():
    names = [f"T{k}" for k in range(2000)]
    terminals = [Member(name, bool(k % 2), 17_000) for k, name in enumerate(names)]
    chosen = choose(terminals)
    assert len(chosen) == 32 and all(member.iced for member in chosen)
    assert choose(terminals[::-1]) == chosen
    assert len(set(choose(terminals[:-1])) - set(chosen)) <= 1
    assert len(choose(each._replace(readings=5_000_000) for each in terminals)) == 1


def test_silence_is_judged_against_the_terminals_own_step():
    assert is_stale(START, 10, START + 7 * HOUR)
    assert is_stale(START, np.nan, START + 7 * HOUR)
    assert not is_stale(START, 10, START + 5 * HOUR)
    assert not is_stale(START, 1440, START + 48 * HOUR)
