"""Ratings from a forecast alone, by an assumed wind, and by air temperature."""

from dataclasses import asdict, replace

import linerate
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from spanwatch.conductors import CATALOGUE
from spanwatch.exports.convert import read
from spanwatch.exports.options import ReadOptions
from spanwatch.settings.periods import ALWAYS, Period
from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.tables.ratings import RatingStatus
from spanwatch.thermal import physics
from spanwatch.thermal.ratings import rate
from spanwatch.thermal.ratings.forecast_hours import Forecast
from spanwatch.thermal.ratings.forecasts import Line, Logs, rate_forecasts
from spanwatch.thermal.ratings.steady import rating_tables
from spanwatch.thermal.readings.faults import Rows
from spanwatch.thermal.readings.ieee738_baseline import line_of
from spanwatch.thermal.twin.margins import Margins
from spanwatch.weather import Choice, Place, Source
from thermal.peers import linerate_model
from thermal.rating_trials import STATION, changed, frame_of

TIME = pd.date_range("2023-06-10", periods=48, freq="h", tz="UTC", unit="us")
AIR = pd.DataFrame({"time": TIME, "air_temp_c": 20 - 9 * np.cos(np.arange(-3, 45) * np.pi / 12)})
SPAN = {
    "conductor": "Drake",
    "max_temp_c": 80,
    "latitude": 45.0015,
    "longitude": 0,
    "azimuth_deg": 0,
}
EMERGENCIES = [f"emergency_{minutes}min_a" for minutes in (30, 15, 5)]


def span(**keys):
    return StationSettings(**SPAN | keys)


def ahead(site, forecast=AIR, source=Source(("f",)), zone="UTC", minutes=(), logs=None):  # noqa: B008
    periods = site if isinstance(site, list) else [Period(ALWAYS, site)]
    thermal = ThermalSettings(emergency_minutes=minutes) if minutes else ThermalSettings()
    line, forecasts = Line(periods, source, logs), {source.series: Forecast.of(forecast)}
    tables, _ = rate_forecasts({"a": line}, forecasts, zone, thermal)
    return tables["thermal_forecast_ratings"]


def measured(unexplained=0.0):
    """The status of a station whose conductor's temperature has been measured."""
    return RatingStatus("a", disproved=True, unexplained=unexplained)


def by_linerate(site, air_c, time):
    noon = linerate_model(line_of(site), np.asarray(air_c), site.assumed_wind_ms, 90)
    model = type(noon)(noon.span, noon.weather, time.to_numpy("M8[s]"), max_reynolds_number=50_000)
    assert isinstance(model, linerate.IEEE738 | linerate.Cigre601)
    return model.compute_steady_state_ampacity(site.max_temp_c, max_ampacity=9000, tolerance=0.01)


@pytest.mark.parametrize("standard", ["ieee738", "cigre601"])
@pytest.mark.parametrize(
    ("name", "wind_ms", "limit_c", "altitude_m"),
    [("Drake", 0.61, 100, 0), ("Linnet", 0.9, 75, 1500), ("Bluebird", 1.22, 80, 300)],
)
def test_ambient_adjusted_ratings_agree_with_linerate(standard, name, wind_ms, limit_c, altitude_m):
    conductor = CATALOGUE[name].model_copy(update={"outer_strand_mm": 4.0})
    site = span(
        conductor=conductor,
        assumed_wind_ms=wind_ms,
        max_temp_c=limit_c,
        altitude_m=altitude_m,
        standard=standard,
    )
    table = ahead(site)
    assert set(table["basis"]) == {"assumed"}
    assert set(table["daylight"]) == {True, False}
    as_forecast = by_linerate(site, AIR["air_temp_c"], table["time"])
    ends = [by_linerate(site, table["air_temp_c"], table[end]) for end in ("time", "valid_until")]
    misses = (
        table["ambient_adjusted_a"] / as_forecast - 1,
        table["rating_a"] / np.minimum(*ends) - 1,
    )
    assert np.abs(misses).max() < 0.005


def test_with_no_assumed_wind_a_line_is_rated_for_still_air_whatever_wind_is_forecast():
    calm, windy = ahead(span()), ahead(span(), AIR.assign(wind_speed_ms=12.0))
    assert set(calm["basis"]) == {"cautious"}
    assert calm["rating_a"].equals(windy["rating_a"])
    weather = physics.Weather(AIR["air_temp_c"], 0, 90, calm["irradiance_wm2"])
    assert (calm["rating_a"] < physics.ampacity(line_of(span()), weather, 80)).all()


def test_a_station_gets_the_same_forecast_ratings_with_logs_as_without(line):
    site = changed(assumed_wind_ms=0.61, emergency_max_temp_c=95)
    frame = frame_of(line.raw[-600:].drop(columns="conductor_temp_c"), site)
    tables = rate("a", frame, pd.DataFrame(), site, None, line.forecast()).tables
    alone = ahead(site, line.forecast())
    pd.testing.assert_frame_equal(tables["thermal_forecast_ratings"][alone.columns], alone)


@pytest.mark.parametrize("lost", [[15], [14, 15, 16], [46], [1], list(range(8, 30))])
@pytest.mark.parametrize("blank", [True, False])
def test_a_missing_hour_gets_a_safe_fallback_and_a_flag(lost, blank):
    site, holed = span(assumed_wind_ms=0.61), AIR.drop(index=lost)
    whole = ahead(site)
    table = ahead(site, holed.reindex(AIR.index).assign(time=TIME) if blank else holed)
    assert table.index[table["basis"] == "fallback"].tolist() == lost
    assert table.index[table["flag"] == "air temperature missing"].tolist() == lost
    assert (table["rating_a"][lost] < whole["rating_a"].min()).all()


def test_a_forecast_whose_step_lengthens_has_no_missing_hour():
    table = ahead(span(), AIR.iloc[[*range(12), *range(12, 24, 3), *range(24, 48, 6)]])
    assert set(table["basis"]) == {"cautious"}
    assert table["flag"][13] == "air temperature interpolated"


def test_hours_are_whole_in_the_zone_and_allow_for_every_row_within_them():
    peaked = AIR.assign(air_temp_c=np.where(AIR.index == 5, 35.0, 10.0))
    table = ahead(span(), peaked, zone="Asia/Kolkata")
    assert set(table["time"].dt.tz_convert("Asia/Kolkata").dt.minute) == {0}
    assert table["air_temp_c"].max() > 38


def test_the_hour_of_issue_is_taken_from_the_issue_before():
    earlier = AIR.assign(issued_time=TIME[0])
    newest = AIR[4:].assign(issued_time=TIME[3] + pd.Timedelta("10min"), air_temp_c=0.0)
    table = ahead(span(), pd.concat([earlier, newest]))
    assert table["time"][0] == TIME[3]
    assert table["air_temp_c"][:2].tolist() == approx([AIR["air_temp_c"][3] + 4.6, 4.6], abs=0.1)


def test_a_dated_derating_holds_from_the_hour_that_it_starts_in():
    start = TIME[10].timestamp() + 1800
    table = ahead([Period(ALWAYS, span()), Period(start, span(max_temp_c=60))])
    assert table["rating_a"][:10].equals(ahead(span())["rating_a"][:10])
    assert table["rating_a"][10:].equals(ahead(span(max_temp_c=60))["rating_a"][10:])


@pytest.mark.parametrize("logged", [True, False])
def test_an_hour_in_which_the_emergency_limit_is_lowered_takes_the_lower_one(line, logged):
    before, after = span(emergency_max_temp_c=120), span(emergency_max_temp_c=85)
    periods = [Period(ALWAYS, before), Period(TIME[2].timestamp() + 900, after)]
    logs = Logs(Rows.of(frame_of(line.raw[:60], before)), RatingStatus("a")) if logged else None
    table = ahead(periods, logs=logs)
    assert table[:2].equals(ahead(before)[:2])
    assert table[2:].equals(ahead(after)[2:])
    assert table["emergency_15min_a"][2] < 0.85 * ahead(before)["emergency_15min_a"][2]


@pytest.mark.parametrize("unexplained", [0.0, 0.3])
def test_the_fallback_is_the_tables_rating_for_a_still_day_at_40_c(line, models, unexplained):
    margins = replace(Margins.from_meta(models["twin"].meta), unexplained=unexplained)
    twin = replace(models["twin"], meta=models["twin"].meta | {"margins": asdict(margins)})
    tables = rating_tables({"a": STATION}, {"a": measured(unexplained)}, ThermalSettings())
    (table_a,) = tables["thermal_rating_tables"].query("daylight & air_temp_c == 40")["rating_a"]
    frame = frame_of(line.raw[-600:], STATION)
    rated = rate("a", frame, pd.DataFrame(), STATION, twin, line.forecast(24)).tables
    for name in ("thermal_ratings", "thermal_forecast_ratings"):
        assert rated[name]["fallback_a"].max() == approx(table_a)
    assert table_a == approx(255, abs=1) if unexplained == 0 else table_a < 150


GRID = ["g @45.0000,0.0000,900", "g @45.2000,0.0000,100", "g @45.0000,-179.9900"]


def test_the_nearest_position_serves_up_to_a_distance_and_a_higher_one_is_warmed():
    sites = {
        "valley": span(latitude=45.05, altitude_m=400),
        "hill": span(latitude=45.15, altitude_m=800),
        "east": span(latitude=45, longitude=179.99),
        "far": span(latitude=45.5),
        "nowhere": span(latitude=None),
        "own": span(),
    }
    places = {name: Place(s.latitude, s.longitude, s.altitude_m) for name, s in sites.items()}
    found = Choice(dict.fromkeys([*GRID, "own"], 0.0), GRID, 25).for_sites(places, {})
    assert found["valley"] == ((GRID[0],), approx(5.56, abs=0.01), approx(4.9), False, ())
    assert found["hill"] == ((GRID[1],), approx(5.56, abs=0.01), 0, False, ())
    assert found["east"][:2] == ((GRID[2],), approx(1.57, abs=0.01))
    assert (found["far"].too_far, found["own"].series) == (True, ("own",))
    assert "nowhere" not in found
    warmed = ahead(span(), source=found["valley"])["air_temp_c"] - ahead(span())["air_temp_c"]
    assert warmed.tolist() == approx([4.9] * 48)
    far = ahead(span(assumed_wind_ms=0.61), source=found["far"])
    assert set(zip(far["basis"], far["flag"], strict=True)) == {
        ("fallback", "no forecast near enough")
    }


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("latitude,longitude,altitude_m", "45.5,-93.25,305"),
        ("LAT,Lon,Elevation (ft)", "45.50,266.75,1000"),
        ("Latitude (°),Longitude (°),elevation_ft", "45.5 N,93.25°W,1000"),
        ("纬度;经度;海拔", "45,5;-93,25;305"),
    ],
)
def test_positions_are_read_as_users_write_them(tmp_path, header, cells):
    comma = ";" if ";" in header else ","
    rows = [f"2024-01-01 0{hour}:00{comma}{cells}{comma}5" for hour in range(4)]
    rows[2] = rows[2].replace("45", "145")
    path = tmp_path / "grid.csv"
    path.write_text("\n".join([f"time{comma}{header}{comma}air_temp_c", *rows]), "utf-8")
    frame = read(path, ReadOptions("forecast"))
    assert frame["series"].tolist() == ["grid @45.5000,-93.2500,305"] * 3
    assert any("not a possible latitude" in problem.text for problem in frame.attrs["problems"])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    conductor=st.sampled_from(["Linnet", "Drake", "Bluebird"]),
    limit_c=st.floats(60, 120),
    room_c=st.floats(1, 60),
    wind_ms=st.floats(0, 1.5),
)
def test_an_emergency_rating_is_just_under_the_transient_from_the_limit(
    conductor, limit_c, room_c, wind_ms
):
    site = span(
        conductor=conductor,
        max_temp_c=limit_c,
        emergency_max_temp_c=limit_c + room_c,
        assumed_wind_ms=wind_ms,
    )
    table = ahead(site, minutes=[240])
    weather = physics.Weather(table["air_temp_c"], wind_ms, 90, table["irradiance_wm2"])
    for minutes in (5, 15, 30, 240):
        exact = physics.emergency_rating(line_of(site), weather, limit_c + room_c, limit_c, minutes)
        assert (table[f"emergency_{minutes}min_a"] / exact).between(0.85, 1.0005).all()


def test_equipment_caps_every_rating_and_no_emergency_is_below_the_continuous_one():
    site = span(emergency_max_temp_c=100, equipment_limit_a=800)
    tables = rating_tables({"a": site}, {}, ThermalSettings()).values()
    for table in (ahead(site), *tables):
        rising = table[["rating_a", *EMERGENCIES]]
        assert rising.max().max() == 800
        assert (rising.diff(axis=1).iloc[:, 1:] >= 0).all().all()
    plain = ahead(span())
    assert plain["emergency_5min_a"].equals(plain["rating_a"])


def test_rating_tables_hold_the_standards_example_and_bound_every_hour():
    sites = {"own": span(assumed_wind_ms=0.61, max_temp_c=100), "still": span()}
    tables = rating_tables(sites, {}, ThermalSettings(season_air_c={"hot": 40}))
    table = tables["thermal_rating_tables"].set_index(["station", "daylight", "air_temp_c"])
    rating = table.sort_index()["rating_a"]
    assert np.diff(rating["own", True].index).max() == 2.5
    assert rating["own", True, 40] == approx(1025, rel=0.005)
    night = by_linerate(sites["own"], rating["own", False].index, TIME[:1])
    assert rating["own", False].tolist() == approx(night.tolist(), rel=0.005)
    for hour in ahead(sites["still"]).itertuples():
        assert rating["still", hour.daylight, 2.5 * np.ceil(hour.air_temp_c / 2.5)] <= hour.rating_a
    seasonal = tables["thermal_seasonal_ratings"].iloc[0]
    assert (seasonal["season"], seasonal["rating_a"]) == ("hot", rating["own", True, 40])
    table = rating_tables(sites, {"own": measured()}, ThermalSettings())["thermal_rating_tables"]
    assert set(table["basis"]) == {"cautious"}


def test_logs_of_weather_alone_are_rated_by_the_assumed_wind_in_warmer_air_once_it_fails(
    line, rated
):
    raw = line.raw[:1500].drop(columns="conductor_temp_c")
    raw.loc[1400:, "air_temp_c"] = np.nan
    site = changed(assumed_wind_ms=0.61, emergency_max_temp_c=100)
    table, still = rated(raw, site, {}, emergency_minutes=[240]), rated(raw, STATION, {})
    assert set(table["basis"][:1400]) == {"assumed"}
    assert set(table["basis"][1420:]) == {"fallback"}
    assert (table["air_temp_c"][1420:] >= still["air_temp_c"][1420:]).all()
    assert (table["air_temp_c"][1420:] > line.raw["air_temp_c"][1420:1500]).all()
    weather = physics.Weather(table["air_temp_c"], 0.61, 90, table["irradiance_wm2"])
    expected = physics.ampacity(line_of(site), weather, 80)
    assert table["rating_a"].tolist() == approx(expected.tolist())
    steady = physics.ampacity(line_of(site), weather, 100)
    assert table["emergency_240min_a"][:1400].tolist() == approx(steady[:1400].tolist(), rel=0.01)


def test_a_twin_goes_below_the_assumed_wind_only_on_evidence_and_shows_how_often_it_overheats(
    line, models
):
    frame = frame_of(line.raw[-3000:], STATION)  # The sensor has come down.
    mild, bold = (
        rate("a", frame, pd.DataFrame(), changed(assumed_wind_ms=wind), models["twin"]).tables
        for wind in (0.0, 1.9)
    )
    alone = rate("a", frame, pd.DataFrame(), changed(assumed_wind_ms=1.9)).tables
    lowest, rating, own = (each["thermal_ratings"]["rating_a"] for each in (mild, bold, alone))
    assert ((rating >= lowest) | (mild["thermal_ratings"]["basis"] == "assumed")).all()
    unsafe_pct = bold["thermal_capacity"]["assumed_unsafe_pct"][0]
    assert 100 * (rating < 0.97 * own).mean() == approx(unsafe_pct, abs=5)
    mild, bold = mild["thermal_capacity"].iloc[0], bold["thermal_capacity"].iloc[0]
    assert mild["assumed_unsafe_pct"] < 5 < 20 < bold["assumed_unsafe_pct"]
    assert bold["gain_over_assumed_pct"] < 0 < mild["gain_over_assumed_pct"]


def test_longer_emergencies_and_a_higher_limit_never_raise_the_continuous_rating(line, rated):
    raw, site = line.raw[-3000:], changed(emergency_max_temp_c=100)
    usual, hot = rated(raw), rated(raw, site)
    long = rated(raw, site, emergency_minutes=[45, 240, 1440])
    assert hot["rating_a"].equals(usual["rating_a"])
    assert (hot["emergency_15min_a"] > usual["emergency_15min_a"]).all()
    assert (long["rating_a"] <= usual["rating_a"]).all()
    names = ["rating_a", *(f"emergency_{m}min_a" for m in (1440, 240, 60)), *EMERGENCIES]
    assert (long[names].diff(axis=1).iloc[:, 1:] >= 0).all().all()
    assert long["emergency_10min_a"].isna().all()
