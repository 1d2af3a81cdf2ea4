"""A lost input moves a line down only as far as it must, and only evidence lowers a rating."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from spanwatch.settings.periods import ALWAYS, Period
from spanwatch.settings.thermal import ThermalSettings
from spanwatch.simulation.line import simulate
from spanwatch.simulation.line_physics import Hidden
from spanwatch.tables.ratings import RatingStatus
from spanwatch.thermal import physics
from spanwatch.thermal.ratings import rate
from spanwatch.thermal.ratings.allowances import Allowance
from spanwatch.thermal.ratings.conditions import conditions
from spanwatch.thermal.ratings.forecast_hours import Forecast
from spanwatch.thermal.ratings.forecasts import Line, rate_forecasts
from spanwatch.thermal.ratings.hourly import MISPLACED
from spanwatch.thermal.ratings.live import WIND_DISPROVED
from spanwatch.thermal.ratings.reference import ReferenceWeather
from spanwatch.thermal.ratings.steady import rating_tables
from spanwatch.thermal.ratings.updates import estimate_and_rate as rate_part
from spanwatch.thermal.readings.faults import Rows
from spanwatch.thermal.readings.ieee738_baseline import line_of
from spanwatch.weather import Source
from thermal.rating_trials import DAY, changed, frame_of, twin_of
from thermal.sensor_faults import AIR, CURRENT, SUN, WIND

MEASURED_FORECASTS = Path(__file__).parents[4] / "shared/data/weather-forecasts"
SENSOR = "conductor_temp_c"
START = pd.Timestamp("2024-06-10", tz="UTC")
USUAL = ThermalSettings()
SEASONS = ThermalSettings(season_air_c={"winter": 10, "spring": 30, "summer": 40, "autumn": 30})
DENVER = {"latitude": 40, "longitude": -105, "assumed_wind_ms": 0.61}


def denver_air(hours=72):
    """It is warmest at 15:00 by the sun."""
    time = START + pd.to_timedelta(np.arange(hours), "h")
    return pd.DataFrame({"time": time, AIR: 20 + 8 * np.cos((time.hour - 22) * np.pi / 12)})


def ahead(site, forecast, thermal=USUAL, zone="UTC"):
    line = Line([Period(ALWAYS, site)], Source(("f",)))
    tables, notes = rate_forecasts({"a": line}, {("f",): Forecast.of(forecast)}, zone, thermal)
    return tables["thermal_forecast_ratings"], notes["a"]


def live(raw, site, forecast=None, thermal=USUAL, models=None, warmer_c=0.0):
    past = None if forecast is None else Forecast.of(forecast)
    reference, periods = ReferenceWeather(past, warmer_c=warmer_c), [Period(ALWAYS, site)]
    frame = Rows.of(frame_of(raw, site))
    return rate_part(
        RatingStatus("a"), frame, reference, periods, models or {}, ALWAYS, thermal
    ).tables


def current_log(hours, amperes=400):
    time = START + pd.to_timedelta(np.arange(0, 60 * hours, 10), "min")
    return pd.DataFrame({"time": time, CURRENT: amperes + np.arange(len(time)) % 7.0})


@pytest.mark.parametrize(
    ("late_h", "settings", "zone"),
    [
        (7, {}, "America/Denver"),
        (-7, {}, "America/Denver"),
        (0, {"longitude": 105}, "America/Denver"),
        (7, {"longitude": None}, "America/Denver"),
    ],
)
@pytest.mark.parametrize("hours", [24, 240])
def test_a_forecast_at_odds_with_the_sun_raises_no_hour(late_h, settings, zone, hours):
    sound = denver_air(hours)
    right, notes = ahead(changed(**DENVER), sound, zone=zone)
    assert right["flag"].isna().all()
    assert not notes
    slipped = sound.assign(**{AIR: np.roll(sound[AIR], late_h)})
    wrong, notes = ahead(changed(**DENVER | settings), slipped, zone=zone)
    assert wrong["flag"].str.contains(MISPLACED).all()
    assert "timezone" in notes[0]
    assert wrong["daylight"].all()
    assert (wrong["rating_a"] <= 1.01 * right["rating_a"]).all()


def test_times_with_no_zone_earn_no_cool_hour_and_stand_in_for_no_reading():
    site, forecast = changed(**DENVER), denver_air().assign(zone_assumed=True)
    assert ahead(site, forecast)[0]["air_temp_c"].min() > 28
    assert set(live(current_log(6), site, forecast)["thermal_ratings"]["basis"]) == {"fallback"}


def test_a_front_with_no_daily_cycle_is_no_slip():
    front = denver_air().assign(**{AIR: np.interp(np.arange(72), [30, 36], [15, 0])})
    assert ahead(changed(**DENVER), front)[0]["flag"].isna().all()


def test_with_no_margin_every_rating_is_the_standards_own():
    site = changed(**DENVER, conductor="Drake", max_temp_c=100, emissivity=0.8, altitude_m=0)
    thermal = SEASONS.model_copy(update={"forecast_margin_c": 0})
    forecast = denver_air(241).assign(**{AIR: 40.0})
    hours = ahead(site, forecast, thermal)[0]
    assert len(hours) >= 240
    readings = current_log(24).assign(**{AIR: 40 - np.arange(144) % 2 / 100})
    now = live(readings, site, forecast, thermal)["thermal_ratings"]
    seasonal = rating_tables({"a": site}, {}, thermal)["thermal_seasonal_ratings"]
    day_a, night_a = seasonal.query("season == 'summer'")["rating_a"]
    assert day_a == approx(1025, rel=0.005)  # IEEE 738's worked example
    for table in (hours, now):
        weather = physics.Weather(40, 0.61, 90, table["irradiance_wm2"])
        standard = physics.ampacity(line_of(site), weather, 100)
        assert table["rating_a"].tolist() == approx(standard.tolist(), rel=0.005)
        assert table["rating_a"].min() == approx(day_a, rel=0.005)
        assert table["rating_a"].max() == approx(night_a, rel=0.005)


@pytest.mark.parametrize(("past_h", "stated"), [(8, True), (7 * 24, False), (92 * 24, False)])
def test_the_coming_240_hours_are_rated_whenever_the_forecast_reaches_them(past_h, stated):
    forecast = denver_air(past_h + 300).assign(issued_time=START, issue_inferred=not stated)
    coming = ahead(changed(**DENVER), forecast)[0][past_h + 1 : past_h + 241]
    assert coming["basis"].tolist() == ["assumed"] * 240


def test_each_lost_input_is_one_step_down():
    site, forecast = changed(**DENVER), denver_air()
    raw = current_log(24)
    raw[AIR] = np.interp(raw.index / 6, forecast.index, forecast[AIR])
    steps = [
        live(log, site, told, SEASONS)["thermal_ratings"]
        for log, told in [
            (raw, forecast),
            (raw.drop(columns=AIR), forecast),
            (current_log(24), None),
        ]
    ]
    assert [set(step["basis"]) for step in steps] == [{"assumed"}, {"forecast"}, {"fallback"}]
    assert (np.diff([step["rating_a"] for step in steps], axis=0) < 0).all()
    seasonal = rating_tables({"a": site}, {}, SEASONS)["thermal_seasonal_ratings"]
    day_a, night_a = seasonal.query("season == 'summer'")["rating_a"]
    assert steps[2]["rating_a"].max() == approx(night_a)
    assert steps[0]["fallback_a"].tolist() == approx([day_a] * len(raw))


def test_the_forecast_that_stands_in_keeps_its_altitude_and_what_the_thermometer_showed():
    site, forecast, raw = changed(**DENVER), denver_air(), current_log(24)
    told = np.interp(raw.index / 6, forecast.index, forecast[AIR])
    high = live(raw, site, forecast, warmer_c=17)["thermal_ratings"]
    assert (high["air_temp_c"] > told + 17).all()
    raw[AIR] = np.where(raw.index < 36, told + 12, np.nan)
    assert (live(raw, site, forecast)["thermal_ratings"]["air_temp_c"][48:] >= told[48:] + 11).all()


@pytest.mark.parametrize("forecast", [denver_air(), None])
@pytest.mark.parametrize(("amperes", "overloaded"), [(300, False), (1900, True)])
def test_an_overload_is_a_danger_on_a_log_of_current_alone(forecast, amperes, overloaded):
    site, raw = changed(**DENVER), current_log(5, amperes)
    tables = live(raw, site, forecast, SEASONS)
    rated = tables["thermal_ratings"]
    rows = frame_of(raw, site).assign(
        estimate_c=tables["thermal_estimates"]["estimate_c"],
        rating_a=rated["rating_a"],
        rating_flag=rated["flag"],
    )
    assert ("danger" in {each.level for each in conditions(Rows.of(rows), site)}) == overloaded


def test_a_thermometer_that_has_just_failed_heats_no_estimate():
    raw = current_log(6, 700).assign(**{AIR: np.append(5 + np.arange(30) % 3 / 2, [np.nan] * 6)})
    estimate_c = live(raw, changed(**DENVER))["thermal_estimates"]["estimate_c"]
    assert len(estimate_c) == len(raw)
    assert estimate_c[30:].max() < estimate_c[:30].max() + 5


@pytest.mark.parametrize("seed", range(8))
def test_a_sound_log_never_costs_more_than_3_per_cent_unless_it_is_evidence(seed):
    """The span always gets more wind than is assumed, and its air is as forecast."""
    rng = np.random.default_rng(seed)
    site = changed(
        conductor=str(rng.choice(["Linnet", "Drake", "Bittern"])),
        max_temp_c=int(rng.choice([75, 100])),
        assumed_wind_ms=[0.61, None, 0.3, 0.9][seed % 4],
    )
    raw = simulate(2, seed, site=site, start=f"2024-{rng.integers(1, 13):02}-01").raw
    raw = raw[:: rng.choice([5, 10, 30])].drop(columns="precipitation_mmh").reset_index(drop=True)
    raw[WIND] += 1.5
    weather = physics.Weather(raw[AIR], raw[WIND], 60, frame_of(raw, site)["sun_wm2"])
    raw[SENSOR] = physics.steady_temperature(line_of(site), weather, raw[CURRENT]).round(1)
    forecast = raw.set_index("time")[[AIR]].resample("h").mean().reset_index()
    hourly = ahead(site, forecast)[0].set_index("time")["rating_a"]
    # A rating from readings may be used into the next hour.
    best = np.fmin(hourly, hourly.shift(-1))[raw["time"].dt.floor("h")].to_numpy()
    clear_wm2 = live(raw[["time", CURRENT]], site)["thermal_ratings"]["irradiance_wm2"]
    logged, judged = ["time"], raw["time"] < forecast["time"].iloc[-2]
    for name in rng.permutation([CURRENT, AIR, WIND, SUN, SENSOR]):
        logged.append(name)
        rated = live(raw[logged], site, forecast)["thermal_ratings"]
        # The sun may be measured stronger than a clear sky, which is evidence.
        if name == SUN:
            judged &= rated["irradiance_wm2"] <= clear_wm2
        assert (rated["rating_a"] >= 0.97 * best)[judged].all(), logged
        best = np.maximum(best, rated["rating_a"])
    assert judged.mean() > 0.7


def test_a_sensor_on_a_lightly_loaded_line_costs_nothing_and_says_what_is_missing():
    site = changed(assumed_wind_ms=0.61)
    line = simulate(9, 4, mean_current_a=120)
    frame = frame_of(line.raw[::5], site)
    twin = twin_of(frame, site)["twin"]
    bare = frame_of(line.raw[::5].drop(columns=SENSOR), site)
    bare, hung = [
        rate("a", rows, pd.DataFrame(), site, model, line.forecast(48))
        for rows, model in ((bare, None), (frame, twin))
    ]
    for table in ("thermal_ratings", "thermal_forecast_ratings"):
        assert (hung.tables[table]["rating_a"] >= 0.97 * bare.tables[table]["rating_a"]).all()
    assert "too lightly loaded" in hung.tables["thermal_capacity"]["explanation"][0]


def test_a_sensor_that_disproves_the_assumed_wind_ends_it_for_good():
    site = changed(assumed_wind_ms=0.61)
    line = simulate(3, 4, hidden=Hidden(wind_factor=0.03), sensor_days=1, mean_current_a=600)
    frame = frame_of(line.raw[::5], site)
    tables = rate("a", frame, pd.DataFrame(), site, None, line.forecast(48)).tables
    later = tables["thermal_ratings"][DAY // 5 :]
    assert later["flag"].str.contains(WIND_DISPROVED).all()
    assert (later["credited_wind_ms"] == 0).all()
    assert (tables["thermal_forecast_ratings"]["credited_wind_ms"] == 0).all()
    assert "hotter than a cross wind of 0.61" in tables["thermal_capacity"]["explanation"][0]


@pytest.mark.skipif(not MEASURED_FORECASTS.is_dir(), reason="needs the measured forecasts")
@pytest.mark.parametrize("name", ["dmi_sonderborg", "ecmwf_hannover", "gfs_champaign"])
def test_the_allowances_hold_in_the_months_that_did_not_set_them(name):
    rows = pd.read_csv(MEASURED_FORECASTS / f"{name}.csv.gz")
    rows = rows.rename(columns={"date": "time", "air_c_mean": "air_c"})
    rows = rows[pd.to_datetime(rows["time"]).dt.month % 2 == 0]
    allowed = Allowance.at(rows["lead_h"].to_numpy(float))
    assert (rows["air_c_obs"] > rows["air_c"] + allowed.warmer_c).mean() <= 0.01
    if "wind_m_s" in rows:
        credit = allowed.wind(rows["wind_m_s"])
        assert (rows["wind_m_s_obs"] < credit)[credit > 0].mean() <= 0.01
