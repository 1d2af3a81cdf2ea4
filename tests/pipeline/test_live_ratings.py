"""A station fed up to the present: its rating expires, and its troubles raise warnings."""

import pandas as pd
import pytest

from alerts import services
from pipeline.projects import (
    assert_same,
    cli,
    compute,
    make,
    put,
    results,
    rows,
    station_settings,
)
from spanwatch.assets import ratings
from spanwatch.resources.history import forget, read_files
from spanwatch.resources.project import Project
from spanwatch.resources.run import update
from spanwatch.resources.steps import STEPS
from spanwatch.simulation.line import simulate
from spanwatch.tables import latest

RAW = simulate(1, sensor_days=0, mean_current_a=200).raw.drop(columns="irradiance_wm2")
WARNINGS = "SELECT kind, event, level FROM thermal_warnings ORDER BY sequence"


def fed(root, raw=RAW, age="1min", settings=""):
    make(root, [], station_settings("span", circuit="North") + settings)
    shift = pd.Timestamp.now("UTC").floor("min") - pd.Timedelta(age) - raw["time"].iloc[-1]
    put(root, "thermal/span/log.csv", raw.assign(time=raw["time"] + shift))
    return root


def thermal_results(root):
    return {name: table for name, table in results(root).items() if name.startswith("thermal_")}


def test_a_fresh_rating_is_valid_and_one_row_dated_a_year_ahead_is_set_aside(tmp_path, capsys):
    root = fed(tmp_path)
    log = pd.read_csv(root / "thermal/span/log.csv", parse_dates=["time"])
    stray = log.tail(1).assign(time=log["time"].iloc[-1] + pd.Timedelta(days=365), air_temp_c=-20)
    put(root, "thermal/span/log.csv", pd.concat([log, stray]))
    assert cli("run", root) == 0
    said = capsys.readouterr().out
    assert " A until " in said
    assert "set aside" in said
    assert rows(root, WARNINGS) == []
    until = log["time"].iloc[-1] + pd.Timedelta("15min")
    assert rows(root, "SELECT DISTINCT valid_until FROM thermal_rating_record") == [(until,)]


def test_a_feed_and_a_forecast_that_have_run_out_expire_and_warn(tmp_path, capsys):
    root = fed(tmp_path, age="1D")
    hours = pd.date_range(end=pd.Timestamp.now("UTC") - pd.Timedelta("3h"), periods=24, freq="h")
    put(root, "forecasts/span.csv", pd.DataFrame({"time": hours.floor("h"), "air_temp_c": 15.0}))
    cli("run", root)
    capsys.readouterr()
    cli("status", root)
    ((fallback,),) = rows(root, "SELECT arg_max(fallback_a, time) FROM thermal_ratings")
    assert capsys.readouterr().out.count(f"use the fallback, {int(fallback)} A") == 2
    raised = {("feed", "raised", "silent"), ("forecast", "raised", "fault")}
    assert raised <= set(rows(root, WARNINGS))
    last = f"SELECT rating_a FROM ({latest.ratings('circuit')})"
    assert rows(root, last) == [(pytest.approx(fallback),)]
    for page in ("index.html", "circuits.html"):
        assert 'data-tag="expired"' in (root / "reports" / page).read_text("utf-8")


def test_a_late_reading_moves_a_line_down_to_its_forecast_and_no_further(tmp_path, capsys):
    root = fed(tmp_path, RAW[::60], age="85min")
    hours = pd.date_range(pd.Timestamp.now("UTC").floor("h"), periods=8, freq="h")
    forecast = pd.DataFrame({"time": hours - pd.Timedelta("3h"), "air_temp_c": 15.0})
    put(root, "forecasts/span.csv", forecast)
    assert cli("run", root) == 0
    assert "use the fallback" not in capsys.readouterr().out
    newest = "SELECT rating_a, fallback_a FROM thermal_ratings ORDER BY time DESC LIMIT 1"
    ((last_a, fallback_a),) = rows(root, newest)
    ((lowest_a,),) = rows(root, "SELECT min(rating_a) FROM thermal_forecast_ratings")
    assert rows(root, f"SELECT basis FROM ({latest.ratings('station')})") == [("forecast",)]
    for owner in latest.OWNERS:
        ((state, rating_a),) = rows(root, f"SELECT state, rating_a FROM ({latest.ratings(owner)})")
        assert state == "valid"
        assert fallback_a < min(lowest_a, last_a) <= rating_a <= last_a
        lapsed = f"SELECT fallback_a FROM ({latest.ratings(owner)})"
        assert rows(root, lapsed) == [(pytest.approx(fallback_a),)]


def test_a_line_over_its_limit_reaches_the_summary_the_page_and_the_webhook(tmp_path, capsys):
    raw = RAW.copy()
    raw.loc[raw.index[-3:], "conductor_temp_c"] = [96.0, 97.0, 98.0]
    with services.web() as hook:
        url = f"http://{hook.host}{services.PATHS['json']}"
        cli("run", fed(tmp_path, raw, settings=f'[alerts]\nwebhook_url = "{url}"\n'))
    assert ("span", "danger") in [(taken["station"], taken["level"]) for taken in hook.taken]
    assert "measured 98 °C" in capsys.readouterr().out
    assert "measured 98 °C" in (tmp_path / "reports/index.html").read_text("utf-8")


def test_appends_corrections_and_a_file_taken_back_give_the_tables_of_one_run(tmp_path):
    line = simulate(40, sensor_days=0)
    raw, forecast = line.raw.iloc[:-30:30].reset_index(drop=True), line.forecast(48)
    earlier = raw[::4][["time", "air_temp_c", "wind_speed_ms"]].assign(issued_time=raw["time"])
    settings = "".join(station_settings(name, circuit="North") for name in ("a", "b", "unlogged"))
    files = {
        "thermal/a/1.csv": raw[:200],
        "thermal/a/2.csv": raw[200:-80],
        "thermal/a/3.csv": raw[-80:-1],
        "thermal/a/4.csv": raw[-1:],
        "thermal/b/log.csv": raw.assign(air_temp_c=raw["air_temp_c"] + 1)[:-200],
        "forecasts/weather.csv": pd.concat([earlier, forecast]).assign(station="a"),
    }
    once, live = make(tmp_path / "once", [], settings), make(tmp_path / "live", [], settings)
    for name, frame in files.items():
        put(once, name, frame)
    assert compute(once)["thermal_ratings"] == 2

    def arrive(*names):
        for name in names:
            put(live, name, files[name])
        return compute(live)

    put(live, "thermal/a/1.csv", raw[:200].assign(air_temp_c=raw["air_temp_c"] + 25))
    arrive("thermal/a/2.csv", "thermal/a/3.csv", "thermal/b/log.csv")
    (live / "thermal/a/3.csv").unlink()
    forget(Project(live), "thermal/a/3.csv")
    compute(live)
    arrive("thermal/a/1.csv", "thermal/a/3.csv", "forecasts/weather.csv")
    ((issued,),) = rows(live, "SELECT count(*) FROM thermal_rating_record")
    redone = arrive("thermal/a/4.csv")
    assert "thermal_ratings" not in redone
    # The circuit's newest rating is that of the forecast's last hour, which has not changed.
    assert rows(live, "SELECT count(*) FROM thermal_rating_record") == [(issued + 1,)]
    assert_same(thermal_results(live), thermal_results(once))
    assert rows(live, "SELECT station, rows FROM thermal_capacity ORDER BY 1") == [
        ("a", len(raw)),
        ("b", len(raw) - 200),
    ]
    circuit = "SELECT forecast, count(*) FROM thermal_circuit_ratings GROUP BY 1 ORDER BY 1"
    # Besides each reading, two feeds stop, and then a forecast stands in for 48 hours.
    assert rows(live, circuit) == [(False, len(raw) + 2 + 48), (True, 48)]


def test_closed_days_that_the_open_part_took_over_come_back_and_nothing_is_issued_twice(tmp_path):
    line = simulate(5, sensor_days=0)
    raw = line.raw.iloc[::30]
    root = make(tmp_path, [], station_settings("a", circuit="North"))
    put(root, "thermal/a/1.csv", raw[:100])
    put(root, "thermal/a/2.csv", raw[100:])
    put(root, "forecasts/a.csv", line.forecast(24))
    compute(root)
    whole = thermal_results(root)

    (root / "thermal/a/2.csv").unlink()
    forget(Project(root), "thermal/a/2.csv")
    compute(root, ["thermal"], train=False)
    assert rows(root, "SELECT count(*) FROM thermal_ratings") == [(100,)]
    put(root, "thermal/a/2.csv", raw[100:])
    compute(root)
    assert_same(thermal_results(root), whole)
    latest = """SELECT time FROM thermal_rating_record WHERE station = 'a' AND kind = 'latest'
                ORDER BY issued_time"""
    assert [time for (time,) in rows(root, latest)] == raw["time"].iloc[[-1, 99, -1]].tolist()

    issued = rows(root, "SELECT count(*) FROM thermal_rating_record")
    assert cli("run", root, "--force") == 0
    Project(root).warehouse.path.unlink()
    assert cli("run", root) == 0
    assert rows(root, "SELECT count(*) FROM thermal_rating_record") == issued
    assert_same(thermal_results(root), whole)


def test_open_hours_that_closed_days_wrote_over_are_stored_again(tmp_path):
    """The closed days go a day on and come back, with no live rating in between."""
    raw = simulate(3, sensor_days=0).raw.iloc[::30].reset_index(drop=True)
    settings = station_settings("a")
    once, live = make(tmp_path / "once", [], settings), make(tmp_path / "live", [], settings)

    def rate_closed_days():
        read_files(Project(live), "thermal")
        for step in ("thermal_readings", "thermal_ratings"):
            update(STEPS[step], Project(live), None, print)

    put(live, "thermal/a/1.csv", raw[:70])
    compute(live)
    wrong = raw[50:].assign(air_temp_c=raw["air_temp_c"] - 3)
    put(live, "thermal/a/2.csv", wrong)
    rate_closed_days()
    (live / "thermal/a/2.csv").unlink()
    forget(Project(live), "thermal/a/2.csv")
    rate_closed_days()
    for root in (once, live):
        put(root, "thermal/a/1.csv", raw[:71])
        compute(root)
    assert_same(thermal_results(live), thermal_results(once))


def test_readings_are_never_rated_beside_another_rows_baseline(tmp_path):
    root = make(tmp_path, [], station_settings("a"))
    put(root, "thermal/a/1.csv", RAW[:100])
    compute(root)
    with Project(root).warehouse.write() as session:
        session.rows("UPDATE thermal_baseline SET time = time + INTERVAL 1 SECOND")
    put(root, "thermal/a/2.csv", RAW[100:110])
    compute(root, train=False)
    ((error,),) = rows(root, "SELECT error FROM run_failures WHERE step = 'thermal_latest_ratings'")
    assert "different rows" in error
    assert rows(root, "SELECT count(*) FROM thermal_ratings") == [(100,)]


def test_an_open_meteo_download_counts_at_its_own_position_and_height(tmp_path):
    place = {"longitude": -106.0, "altitude_m": 1600, "assumed_wind_ms": 0.61}
    near, far = (station_settings(n, latitude=at, **place) for n, at in (("a", 39.6), ("b", 42.3)))
    root = make(tmp_path, [], near + far)
    hours = pd.date_range(pd.Timestamp.now("UTC").floor("D"), periods=12 * 24, freq="h")
    (root / "forecasts").mkdir()
    (root / "forecasts/open-meteo.csv").write_text(
        "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
        "39.65,-106.0,3400.0,0,GMT,GMT\n\ntime,temperature_2m (°C)\n"
        + "".join(f"{hour - pd.Timedelta('1D'):%Y-%m-%dT%H:%M},2.0\n" for hour in hours),
        "utf-8",
    )
    compute(root)
    rated = """SELECT any_value(flag), min(air_temp_c) > 2 + 17.6, count(*) > 24 + 240
        FROM thermal_forecast_ratings GROUP BY station ORDER BY station"""
    assert rows(root, rated) == [(None, True, True), ("no forecast near enough", True, True)]


def test_the_record_is_searched_for_earlier_twins_on_new_settings_and_not_on_a_new_day(
    tmp_path, monkeypatch
):
    raw, searches = simulate(3, sensor_days=0).raw[::10], []
    monkeypatch.setattr(ratings, "_distrust", lambda *given: searches.append(given))
    for days, conductor, wanted in (2, "Drake", 1), (3, "Drake", 1), (3, "Hawk", 2):
        make(tmp_path, [], station_settings("span", conductor=conductor))
        put(tmp_path, "thermal/span/log.csv", raw[: 144 * days])
        assert compute(tmp_path, ["thermal"], train=False)["thermal_latest_ratings"] == 1
        assert len(searches) == wanted
