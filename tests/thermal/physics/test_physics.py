"""Properties of the solvers, their refusals, and the baseline that runs on them."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from pytest import approx

from spanwatch.conductors import CATALOGUE
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.physics import (
    Line,
    Weather,
    ampacity,
    emergency_rating,
    simd,
    steady_temperature,
    transient_temperature,
)
from spanwatch.thermal.readings import prepare
from spanwatch.thermal.readings.faults import Rows
from spanwatch.thermal.readings.ieee738_baseline import assumptions, sun_and_wind, sun_position

DRAKE = Line(CATALOGUE["Drake"])
lines = st.builds(
    Line,
    st.sampled_from(list(CATALOGUE.values())),
    st.integers(1, 4),
    st.floats(0.2, 1),
    standard=st.sampled_from(["ieee738", "cigre601"]),
)
weathers = st.builds(
    Weather, st.floats(-40, 45), st.floats(0, 30), st.floats(-360, 360), st.floats(0, 1100)
)


@given(st.floats(1e-6, 1e9), st.floats(0.1, 1.1), st.floats(0, math.pi / 2))
def test_series_match_the_maths_library(x, exponent, angle):
    assert simd.power(x, exponent) == approx(x**exponent, rel=1e-9)
    assert simd.sin(angle) == approx(math.sin(angle), abs=1e-9)


@given(lines, weathers, st.floats(110, 250))
def test_ampacity_and_steady_temperature_are_inverses(line, weather, limit):
    assert steady_temperature(line, weather, ampacity(line, weather, limit)) == approx(
        limit, abs=0.01
    )


@given(lines, weathers, st.floats(1, 1e6), st.floats(-40, 200))
def test_a_transient_never_overshoots_at_any_step(line, weather, step, start):
    steady = steady_temperature(line, weather, 500)
    distance = transient_temperature(line, weather, 500, step * np.arange(20), start) - steady
    assert np.all(np.diff(np.abs(distance)) < 0.01)
    assert np.all(distance * np.sign(start - steady) > -0.02)


@given(lines, weathers, st.floats(20, 100), st.floats(1, 60))
def test_an_emergency_rating_just_reaches_the_limit(line, weather, start, minutes):
    current = emergency_rating(line, weather, 110, start, minutes)
    seconds = np.linspace(0, 60 * minutes, 200)
    assert transient_temperature(line, weather, current, seconds, start)[-1] == approx(110, abs=0.3)


def test_a_line_past_its_limit_has_only_its_steady_rating():
    weather = Weather(30, 2)
    assert emergency_rating(DRAKE, weather, 80, 95, 5) == approx(ampacity(DRAKE, weather, 80))


def test_a_conductor_can_be_colder_than_the_air():
    path = transient_temperature(DRAKE, Weather(20, 0), 0, [0, 60, 1e5], start_c=0)
    assert 0 < path[1] < 5
    assert path[2] == approx(20, abs=0.01)


def test_one_bad_row_leaves_the_others_alone():
    weather = Weather([20, 99, np.nan, 20, 20], [1, 1, 1, np.nan, 1], 90, 1000)
    for rated in ampacity(DRAKE, weather, 80), emergency_rating(DRAKE, weather, 80, 80, 15):
        assert rated[0] == rated[4] == approx(ampacity(DRAKE, Weather(20, 1, 90, 1000), 80))
        assert rated[1] == 0
        assert np.isnan(rated[2:4]).all()
    assert np.isnan(steady_temperature(DRAKE, weather, 500)).tolist() == [0, 0, 1, 1, 0]


def test_no_search_range_ends_a_solution():
    gale = Weather(-40, 40)
    big = Line(CATALOGUE["Bluebird"], 4)
    current = ampacity(big, gale, 250)
    assert current > 40_000
    assert steady_temperature(big, gale, current) == approx(250, abs=0.01)
    assert steady_temperature(DRAKE, Weather(40, 0), 3000) > 450
    with pytest.raises(ValueError, match="melting"):
        steady_temperature(DRAKE, Weather(40, 0), [500, 1e6])
    with pytest.raises(ValueError, match="melting"):
        transient_temperature(DRAKE, Weather(40, 0), 1e6, [0, 60], 40)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ampacity(DRAKE, Weather(293, 1), 80), "air_temp_c"),
        (lambda: ampacity(DRAKE, Weather(20, [1, -9999]), 80), "wind_speed_ms"),
        (lambda: transient_temperature(DRAKE, Weather(20, 1), 500, [60, 0]), "increasing"),
        (lambda: Line(DRAKE.conductor, emissivity=80), "emissivity"),
    ],
)
def test_impossible_input_is_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_resistance_per_kilometre_is_refused():
    typed = DRAKE.conductor.model_dump() | {"resistance_25c_ohm_m": 0.07283}
    with pytest.raises(ValidationError, match="Ω/km"):
        StationSettings(conductor=typed)


SITE = StationSettings(conductor="Drake", azimuth_deg=90, latitude=30, longitude=0)


def baseline(rows, site, zone_known):
    return prepare("line", rows, site, zone_known).tables["thermal_baseline"]


def logged(minutes, **columns):
    time = pd.Timestamp("2023-06-10 11:00Z") + pd.to_timedelta(minutes, "min")
    usual = {"air_temp_c": 40.0, "wind_speed_ms": 0.61, "wind_dir_deg": 0.0, "current_a": 800.0}
    return pd.DataFrame({"time": time} | usual | columns)


def test_the_baseline_holds_inputs_until_the_next_row_and_restarts_after_a_break():
    rows = logged([0, 5, 10, 600], current_a=[800, 1200, 1200, 1200], irradiance_wm2=996.8)
    estimate = baseline(rows, SITE, True)["ieee738_c"]
    assert estimate.tolist() == approx([80.2, 80.2, 93.6, 119.6], abs=0.1)


def test_the_baseline_shears_the_wind_and_shares_a_bundles_current():
    site = SITE.model_copy(
        update={"bundle": 2, "anemometer_height_m": 1, "conductor_height_m": 128}
    )
    rows = logged([0], current_a=1600.0, wind_speed_ms=0.305)
    assert baseline(rows, site, True)["ieee738_c"].item() == approx(80.2, abs=0.1)


def test_measured_sun_is_used_unless_the_sensor_is_covered():
    rows = Rows.of(logged([0, 0.01, 0.02], irradiance_wm2=[300, 0, np.nan]))
    exposed = sun_and_wind(sun_position(rows.time, SITE, True), rows, SITE)
    assert exposed["sun_wm2"].tolist() == approx([300, 997, 997], abs=1)


def test_the_sun_is_never_placed_by_an_assumed_zone():
    rows = logged([780])
    assert baseline(rows, SITE, True)["sun_wm2"].item() == 0
    assert baseline(rows, SITE, False)["sun_wm2"].item() == 1000
    assert "timezone" in assumptions(rows, SITE, False)[0]
