"""A route has the lowest rating of all its stretches."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from spanwatch.exports.columns.positions import split
from spanwatch.settings.periods import ALWAYS, Period
from spanwatch.settings.routes import Route
from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.thermal.ratings import hourly
from spanwatch.thermal.ratings.forecast_hours import Forecast
from spanwatch.thermal.ratings.forecasts import Line, rate_forecasts
from spanwatch.thermal.ratings.stretches import stretches_of
from spanwatch.thermal.readings.ieee738_baseline import line_of
from spanwatch.weather import Choice, Source
from thermal.peers import lowest_along

TIME = pd.date_range("2023-06-10", periods=24, freq="h", tz="UTC", unit="us")
DAILY_C = 20 - 5 * np.cos(np.arange(-3, 21) * np.pi / 12)
KEYS = {
    "conductor": "Drake",
    "max_temp_c": 80,
    "emergency_max_temp_c": 100,
    "assumed_wind_ms": 0.61,
}
STRAIGHT = [[0.0, 45.0, np.nan], [0.3, 45.0, np.nan]]
EXACT = ThermalSettings(forecast_margin_c=0)


def cell(north, east, warmer_c=0.0, hours=24, altitude="", **weather):
    frame = pd.DataFrame({"time": TIME, "air_temp_c": DAILY_C + warmer_c, **weather})
    return {f"grid @{north:.4f},{east:.4f}{altitude}": frame[:hours]}


def row_of_cells(east_to=0.31):
    return {k: v for east in np.arange(0, east_to, 0.04) for k, v in cell(45, east).items()}


def rated(lines, thermal=EXACT):
    """Each of `lines` comes with the cells of its forecast."""
    forecasts = {
        (n,): Forecast.of(rows) for _, cells in lines.values() for n, rows in cells.items()
    }
    lines = {name: line for name, (line, _) in lines.items()}
    tables, notes = rate_forecasts(lines, forecasts, "UTC", thermal)
    return tables["thermal_forecast_ratings"], notes


def route(sections, cells, within_km=25, **keys):
    course = Route("a", "", {}, [np.array(each, float) for each in sections])
    site = StationSettings(**KEYS | course.place() | keys)
    along = partial(Choice(dict.fromkeys(cells, 0.0), [], within_km).along, "a")
    stretches = stretches_of(course.points, along, site.altitude_m)
    return Line([Period(ALWAYS, site)], stretches=stretches), cells


def test_a_hot_cell_between_two_vertices_limits_its_line_in_its_hours():
    hot = np.where(np.arange(24) < 12, 10.0, -10.0)
    usual, _ = rated({"a": route([STRAIGHT], row_of_cells())})
    table, _ = rated({"a": route([STRAIGHT], row_of_cells() | cell(45, 0.16, hot))})
    assert (table["rating_a"][:12] < 0.95 * usual["rating_a"][:12]).all()
    assert table["longitude"][:12].between(0.139, 0.181).all()
    assert table["route_km"][:12].between(11, 14.3).all()
    assert table["rating_a"][12:].to_numpy() == approx(usual["rating_a"][12:], rel=1e-3)
    assert len(table) == 24


def test_a_cell_of_which_only_a_corner_is_cut_counts():
    cells = cell(45, 0) | cell(45, 0.04, 10) | cell(45.03, 0) | cell(45.03, 0.04)
    course = [[0.0102, 45.0079, 0], [0.0302, 45.0219, 0]]  # 25 m of it are in the hot cell
    line = route([course], cells)
    coarse = Route("a", "", {}, [np.array(course)]).points
    assert not ((coarse.longitude > 0.02) & (coarse.latitude < 45.015)).any()
    assert (rated({"a": line})[0]["air_temp_c"] >= DAILY_C + 10).all()


@pytest.mark.parametrize("standard", ["ieee738", "cigre601"])
def test_a_winding_route_over_hills_agrees_with_linerate_at_every_100_m(standard):
    rng = np.random.default_rng(1)
    course = np.column_stack(
        [np.linspace(0, 0.13, 9), rng.normal(45, 0.005, 9), rng.uniform(0, 1500, 9)]
    )
    cells = {}
    for east in (0, 0.04, 0.08, 0.12):
        wind = {"wind_speed_ms": rng.uniform(1, 5, 24), "wind_dir_deg": rng.uniform(0, 360, 24)}
        cells |= cell(45, east, rng.normal(0, 1, 24), **wind)
    line = route([course], cells, standard=standard)
    table, _ = rated({"a": line})
    centres = np.array([split(name)[1][1] for name in cells])

    def weather(north, east):
        nearest = np.abs(east[:, None] - centres).argmin(axis=1)
        names = "air_temp_c", "wind_speed_ms", "wind_dir_deg"
        return [np.array([each[name] for each in cells.values()])[nearest] for name in names]

    site = line[0].periods[0].site
    along = partial(lowest_along, [course], weather, TIME, 80)
    assert table["ambient_adjusted_a"].to_numpy() == approx(along(line_of(site), 0.61), rel=0.005)
    if standard == "ieee738":
        assert table["ieee738_a"].to_numpy() == approx(along(line_of(site)), rel=0.005)
    assert (table["rating_a"] <= table["ambient_adjusted_a"] + 1e-6).all()


@pytest.mark.parametrize("assumed_wind_ms", [None, 0.61])
def test_a_route_is_the_lowest_of_stations_at_each_of_its_points(monkeypatch, assumed_wind_ms):
    monkeypatch.setattr(hourly, "AT_ONCE", 4)
    course = [[0, 45, 200], [0.03, 45.01, 900], [0.05, 45, 100]]
    cells = cell(45, 0, 2, altitude=",300") | cell(45, 0.04, altitude=",700")
    line = route([course], cells, assumed_wind_ms=assumed_wind_ms)
    points, stations = Route("a", "", {}, [np.array(course, float)]).points, {}
    for number, (north, east, azimuth, height, _) in enumerate(zip(*points, strict=True)):
        name = list(cells)[int(east > 0.02)]
        place = {"latitude": north, "longitude": east, "azimuth_deg": azimuth, "altitude_m": height}
        site = line[0].periods[0].site.model_copy(update=place)
        source = Source((name,)).at_altitude(height)
        stations[str(number)] = Line([Period(ALWAYS, site)], source), cells
    currents = ["rating_a", "emergency_5min_a", "emergency_30min_a", "fallback_a", "static_a"]
    each, _ = rated(stations, ThermalSettings())
    table, _ = rated({"a": line}, ThermalSettings())
    # The route also has points at the edges of the cells, which may be a little lower still.
    share = table[currents].to_numpy() / each.groupby("time")[currents].min().to_numpy()
    assert share.min() > 0.997 and share.max() < 1.0005
    assert each["route_km"].isna().all()


def test_a_part_with_no_forecast_near_is_rated_for_the_seasons_air():
    table, notes = rated({"a": route([STRAIGHT], row_of_cells(0.1), within_km=5)})
    assert (table["air_temp_c"] == 55).all() and (table["longitude"] > 0.14).all()
    assert set(table["flag"]) == {"no forecast near enough"} and set(table["basis"]) == {"fallback"}
    assert "12.4 km of its route" in notes["a"][0]


def test_hours_that_one_cell_lacks_are_rated_for_the_seasons_air():
    table, _ = rated({"a": route([STRAIGHT], row_of_cells() | cell(45, 0.16, hours=12))})
    assert list(table["air_temp_c"] == 55) == [False] * 12 + [True] * 12
    assert set(table["flag"][12:]) == {"air temperature missing"}


def test_equipment_is_rated_for_the_hottest_air_on_the_route():
    trap = {
        "name": "trap",
        "rows": [{"rating_a": 600, "air_temp_c": 26}, {"rating_a": 500, "air_temp_c": 45}],
    }
    # The high end has the lowest rating, and the other the hottest air.
    course, cells = [[0, 45, 0], [0.02, 45, 0], [0.04, 45, 4000]], cell(45, 0, 3) | cell(45, 0.04)
    table, _ = rated({"a": route([course], cells, equipment=[trap])})
    assert (table["altitude_m"] == 4000).all() and table["air_temp_c"].max() < 26
    assert table["rating_a"][15] == 500 and table["rating_a"][3] == 600
