"""Ratings under faulty input, from forecasts and for circuits."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from spanwatch.settings.thermal import StationSettings
from spanwatch.simulation.line_physics import temperatures
from spanwatch.thermal.ratings import rate
from spanwatch.thermal.ratings.allowances import WARMER_C
from thermal.rating_trials import STATION, changed, estimate_and_rate, frame_of, twin_of

NOON = 13 * 1440 + 680
HOUR = slice(NOON, NOON + 59)


def test_the_worked_example_through_the_whole_chain():
    site = StationSettings(
        conductor="Drake", azimuth_deg=90, latitude=30, longitude=0, max_temp_c=100
    )
    raw = pd.DataFrame(
        {"time": pd.to_datetime(["2023-06-10 11:00Z"]), "air_temp_c": 40.0, "wind_speed_ms": 0.61}
    ).assign(wind_dir_deg=0.0, current_a=800.0)
    row = estimate_and_rate(frame_of(raw, site), site, {})[1].iloc[0]
    assert row[["ieee738_a", "ambient_adjusted_a", "static_a"]].tolist() == approx(
        [1025] * 3, abs=1.5
    )
    assert row["basis"] == "cautious"
    assert row["rating_a"] < 793  # The textbook's rating in still air.
    assert np.isnan(row["rating_mva"])


def test_ratings_are_ordered_and_carry_their_units(clean):
    assert (clean["basis"] == "twin").mean() > 0.9
    steps = (
        clean[["rating_a", *(f"emergency_{m}min_a" for m in (30, 15, 5))]].diff(axis=1).iloc[:, 1:]
    )
    assert (steps >= 0).all(axis=None)
    assert (steps.iloc[:, 1:] > 0).mean().min() > 0.8
    assert (clean["valid_until"] - clean["time"] == pd.Timedelta("15min")).all()
    assert (clean["fallback_a"] <= clean["rating_a"]).all()
    assert clean["rating_mva"].to_numpy() == approx(clean["rating_a"].to_numpy() * 0.3984, rel=1e-3)
    assert clean["in_training"].mean() == approx(12 / 15, abs=0.001)


def test_a_rating_uses_no_later_reading(line, rated, clean):
    pd.testing.assert_frame_equal(rated(line.raw.iloc[:NOON]), clean.iloc[:NOON])


def test_rain_earns_nothing(line, rated, clean):
    soaked = rated(line.raw.assign(precipitation_mmh=5 + line.raw["wind_speed_ms"]))
    assert soaked["rating_a"].equals(clean["rating_a"])


@pytest.mark.parametrize(
    ("columns", "value", "flag"),
    [
        (["air_temp_c", "wind_speed_ms", "wind_dir_deg", "irradiance_wm2"], np.nan, "wind"),
        (["wind_dir_deg"], np.nan, "wind"),
        (["wind_speed_ms"], 6.0, "wind"),
        (["air_temp_c"], 0.0, "air"),
        (["irradiance_wm2"], 0.0, "sun"),
    ],
)
def test_a_faulty_hour_is_flagged_and_raises_no_rating(line, rated, clean, columns, value, flag):
    raw = line.raw.copy()
    raw.loc[HOUR, columns] = value
    table = rated(raw)
    hour = table.loc[HOUR].iloc[6:]
    assert hour["flag"].str.contains(flag).all()
    assert (hour["rating_a"] > 0).all()
    assert (hour["rating_a"] <= clean.loc[hour.index, "rating_a"]).all()
    others = table.index.difference(range(NOON, NOON + 180))
    assert table["rating_a"][others].to_numpy() == approx(
        clean["rating_a"][others].to_numpy(), rel=1e-3
    )


def test_a_covered_sun_sensor_is_caught_with_no_position(line, rated):
    site, raw = changed(latitude=None), line.raw.copy()
    raw.loc[NOON - 700 :, "irradiance_wm2"] = 0.0
    covered, sound = rated(raw, site, {}), rated(site=site, models={})
    assert covered["rating_a"][NOON] <= sound["rating_a"][NOON]
    assert covered["rating_a"][NOON + 720] == sound["rating_a"][NOON + 720]


def test_weather_past_the_limit_gives_zero_and_a_flag(rated):
    table = rated(site=changed(max_temp_c=35), models={})
    zero = table["rating_a"] == 0
    assert 0 < zero.mean() < 0.7
    assert zero.equals(table["flag"].str.contains("weather alone").fillna(False).astype(bool))


@pytest.mark.parametrize("key", ["conductor", "max_temp_c"])
def test_no_rating_without(line, key):
    site = changed(**{key: None})
    outcome = rate("east", frame_of(line.raw[:100], site), pd.DataFrame(), site)
    assert not outcome.tables
    assert key in outcome.notes[0]


def test_a_twin_of_other_settings_is_not_used(line, models):
    site = changed(conductor="Linnet")
    outcome = rate("east", frame_of(line.raw[:100], site), pd.DataFrame(), site, models["twin"])
    assert set(outcome.tables["thermal_ratings"]["basis"]) == {"cautious"}
    assert "other settings" in outcome.notes[0]


def test_a_sensor_in_poor_contact_uprates_nothing(line, rated):
    air, measured = line.raw["air_temp_c"], line.raw["conductor_temp_c"]
    raw = line.raw.assign(conductor_temp_c=air + 0.4 * (measured - air)).iloc[::5]
    assert "twin" not in set(rated(raw, models=twin_of(frame_of(raw, STATION), STATION))["basis"])


def test_settings_that_cannot_describe_the_line_give_no_rating(line):
    site = changed(bundle=2)
    frame = frame_of(line.raw[: 4 * 1440 : 5], site)
    outcome = rate("east", frame, pd.DataFrame(), site, twin_of(frame, site)["twin"])
    assert not outcome.tables
    assert "bundle" in outcome.notes[0]


def test_cigre_stands_beside_ieee_when_it_is_set(line, rated, clean):
    table = rated(line.raw[:2000], changed(standard="cigre601"), {})
    assert clean["cigre601_a"].isna().all()
    assert table["ieee738_a"].equals(clean["ieee738_a"][:2000])
    assert 0.002 < (table["cigre601_a"] / table["ieee738_a"] - 1).abs().mean() < 0.05


def test_capacity_and_capability(line, models, clean):
    tables = rate(
        "east", frame_of(line.raw, STATION), pd.DataFrame(), STATION, models["twin"]
    ).tables
    row, curve = tables["thermal_capacity"].iloc[0], tables["thermal_capability"]["rating_a"]
    assert row["hours"] == approx(15 * 24)
    assert row["gain_pct"] == approx(100 * (clean["rating_a"] / clean["static_a"] - 1).mean())
    assert row["static_unsafe_hours"] <= row["hours_below_static"]
    assert curve.is_monotonic_decreasing
    assert curve[50] == approx(clean["rating_a"].median(), rel=1e-3)


def ahead(line, models, forecast):
    frame = frame_of(line.raw[-3000:], STATION)
    outcome = rate("east", frame, pd.DataFrame(), STATION, models.get("twin"), forecast)
    return outcome.tables["thermal_forecast_ratings"]


def test_forecast_ratings_are_safe_for_ten_days(line, models):
    table = ahead(line, models, line.forecast())
    assert len(table) == 240
    coming = line.weather.iloc[len(line.raw) :]
    current = np.repeat(table["rating_a"].to_numpy(), 60)
    assert temperatures(coming, current, STATION, line.hidden, 0)[0].max() < 80


def test_forecast_wind_earns_less_the_further_ahead_it_is(line, models):
    windy = line.forecast().assign(wind_speed_ms=9.0, wind_dir_deg=195.0, air_temp_c=15.0)
    rating = ahead(line, models, windy)["rating_a"]
    assert rating[0] > 1.1 * ahead(line, {}, windy)["rating_a"][0]
    assert rating[0] > rating[48] > rating[216]


def test_the_newest_issue_counts_and_poor_earlier_ones_widen_its_margin(line, models):
    newest = line.forecast(24)
    past = line.raw[-3000::60][["time", "air_temp_c", "wind_speed_ms"]]
    past = past.assign(issued_time=past["time"], air_temp_c=past["air_temp_c"] - 10)
    alone, both = ahead(line, models, newest), ahead(line, models, pd.concat([past, newest]))
    both = both[1:].reset_index()  # the hour of issue, which only the earlier ones have
    assert both["time"].equals(alone["time"])
    assert (both["air_temp_c"] > alone["air_temp_c"] + 9 - WARMER_C).all()


def test_a_coarse_forecast_with_a_hole(line, models):
    forecast = line.forecast(49).drop(columns="issued_time").iloc[::3]
    table = ahead(line, models, forecast.drop(index=[21, 24, 27]))
    assert table.index[table["basis"] == "fallback"].tolist() == list(range(19, 30))
    assert table["rating_a"].gt(0).all()


def test_a_span_is_held_to_its_equipment_limit(rated, clean):
    table = rated(site=changed(equipment_limit_a=1100))
    assert table["rating_a"].equals(clean["rating_a"].clip(upper=1100))
    assert table["emergency_5min_a"].max() == 1100
