"""Gridded forecasts in the layouts of several models, and what the history keeps of them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

pytest.importorskip("cfgrib")

import xarray as xr
from pyproj import CRS, Transformer

import grid_files as grids
from grid_files import CELL, HOUR, ISSUED, SHAPE, GridFeed, dataset, message, netcdf
from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.grids import extra
from spanwatch.exports.grids.extract import cut, rows_of
from spanwatch.resources.history import forget, read_files, unread
from spanwatch.settings.columns import ForecastColumns
from spanwatch.weather import Forecasts
from weather_files import station

DOWNLOADS = Path(__file__).parents[3] / "shared" / "data" / "downloads"
AIR = "air_temperature", "K", [268.15, 267.65, 267.15]
ELM = np.array([[41.52, -93.48]])
COAST = np.array([[45.0, -120.0]])
# Every cell has its own temperature, in °C.
NUMBERED = np.arange(SHAPE[0] * SHAPE[1]).reshape(SHAPE) / 10


@pytest.fixture
def read(tmp_path):
    def frame(content, positions=ELM, **columns):
        content = netcdf(content, tmp_path) if isinstance(content, xr.Dataset) else content
        (path := tmp_path / "grid").write_bytes(content)
        tables, _ = rows_of(cut(path, positions, ForecastColumns(**columns)), positions, "grid")
        assert list(tmp_path.iterdir()) == [path]  # No index is left beside it.
        return tables[0].frame() if tables else None

    return frame


@pytest.fixture
def feed(tmp_path):
    return GridFeed(tmp_path, station())


def leads(frame):
    return list((frame["time"] - frame["issued_time"]) / HOUR)


def test_a_regular_grid_gives_the_nearest_cell_in_our_units(read):
    data = dataset(
        a=("air_temperature", "K", 273.15 + NUMBERED[None]),
        b=("eastward_wind", "m s-1", 3),
        c=("northward_wind", "m s-1", 4),
        d=("relative_humidity", "1", 0.8),
        e=("precipitation_flux", "kg m-2 s-1", 1 / 3600),
        f=("surface_geopotential", "m**2 s**-2", 305 * 9.80665),
    )
    for each in data, data.transpose("longitude", "time", "latitude"), data.sortby("latitude"):
        frame = read(each)
        assert set(frame["series"]) == {"cell @41.5000,-93.5000,305"}
        assert leads(frame) == [0, 1, 2]
        columns = ["air_temp_c", "wind_speed_ms", "wind_dir_deg", "humidity_pct"]
        assert list(frame.loc[0, columns]) == approx([NUMBERED[CELL], 5, 216.87, 80], abs=0.01)
        assert list(frame["precipitation_mmh"]) == approx([1, 1, 1])


def test_a_site_takes_a_border_cell_only_if_it_is_near(read):
    assert set(read(dataset(t=AIR), np.array([[41.5, -91.8]]))["series"]) == {
        "cell @41.5000,-92.5000"
    }
    assert read(dataset(t=AIR), np.array([[41.5, -91.0]])) is None
    assert read(dataset(t=AIR), np.empty((0, 2))) is None


@pytest.mark.parametrize("seed", range(3))
def test_each_position_gets_the_cell_that_a_search_of_all_would_find(read, seed):
    """A global grid that is large enough to be searched in part, and read in tiles."""
    random = np.random.default_rng(seed)
    north, east = np.arange(-80, 80.1, 0.5), np.arange(0, 360, 0.5)
    air = random.uniform(-30, 40, (1, len(north), len(east))).round(1)
    places = np.vstack([random.uniform([-75, -180], [75, 180], (20, 2)), [[10.1, -0.1]]])
    data = dataset(1, north, east, t=("air_temperature", "degC", air))
    data["t"].encoding["chunksizes"] = 1, 100, 100
    found = read(data, places).set_index("series")["air_temp_c"]
    assert len(found) <= len(places) + 2
    for latitude, longitude in np.round(2 * places) / 2 + 0.0:
        name = f"cell @{latitude:.4f},{(longitude + 180) % 360 - 180:.4f}"
        assert found[name] == approx(air[0, int(2 * latitude + 160), int(2 * longitude) % 720])


def test_runs_and_steps_as_cfgrib_names_them(read):
    air = 270 + np.arange(4).reshape(2, 2, 1, 1) + np.zeros(SHAPE)
    coords = {"time": [ISSUED, ISSUED + 6 * HOUR], "step": [0 * HOUR, 12 * HOUR]}
    coords |= {"latitude": grids.LATITUDES, "longitude": grids.LONGITUDES}
    data = xr.Dataset({"t2m": (tuple(coords), air, {"units": "K"})}, coords)
    for each in data, data.assign_coords(valid_time=data["time"] + data["step"]):
        frame = read(each)
        assert leads(frame) == [0, 12, 0, 12]
        assert frame["time"].iloc[-1] == pd.Timestamp("2027-01-14 18:00Z")
        assert list(frame["air_temp_c"] + 273.15) == approx([270, 271, 272, 273])


def test_only_weather_near_the_ground_counts(read):
    data = dataset(
        air_temperature_0m=("air_temperature", "K", 250),
        air_temperature_min=("air_temperature", "K", 251),
        aloft=("air_temperature", "K", 252),
        screen=("air_temperature", "K", 280.15),
        wind=("wind_speed", "m/s", 1),
        t=("air_temperature", "K", 253),
        rh=("relative_humidity", "furlongs", 80),
    )
    data["t"] = data["t"].expand_dims(level=[850])
    data["level"].attrs["units"] = "millibars"
    data["aloft"] = data["aloft"].expand_dims(pressure=[850], axis=1)
    data["screen"] = data["screen"].expand_dims(height1=[2], axis=1)
    data["wind"] = data["wind"] * xr.DataArray([9, 2], {"height2": [80, 10]})
    data["wind"].attrs = {"units": "m/s", "standard_name": "wind_speed"}
    assert list(read(data).loc[0, ["air_temp_c", "wind_speed_ms"]]) == approx([7, 2])
    others = message("air", 250, typeOfLevel="surface") + message("u", 9, level=80)
    others += message("air", 251, typeOfLevel="isobaricInhPa", level=850)
    others += message("air", 252, step=0, since=0, process=3)  # the lowest
    frame = read(message("air", 280.15) + others + message("u", 2) + message("v", 0))
    assert list(frame.loc[0, ["air_temp_c", "wind_speed_ms"]]) == approx([7, 2])


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("t850", {}),
        ("a", {"long_name": "Air at 925 hPa"}),
        ("a", {"height": 80}),
        ("a", {"GRIB_typeOfLevel": "surface"}),
    ],
)
def test_a_level_aloft_is_known_by_its_name_or_description(read, name, said):
    data = dataset(**{name: ("air_temperature", "K", 250)}, t=AIR)
    data[name].attrs |= said
    assert list(read(data)["air_temp_c"]) == approx([-5, -5.5, -6])
    with pytest.raises(Refused, match="near the ground"):
        read(data.drop_vars("t"))


def test_neither_of_two_equally_likely_variables_is_guessed(read):
    data = dataset(a=("air_temperature", "K", 250), t=AIR)
    with pytest.raises(Refused, match=r"both 'a' and 't'.*as air_temp"):
        read(data)
    assert list(read(data, air_temp="t")["air_temp_c"]) == approx([-5, -5.5, -6])


def test_an_issue_in_the_attributes_specific_humidity_and_spelt_out_units(read):
    data = dataset(
        t=("air_temperature", "degree_Celsius", 20),
        q=("specific_humidity", "kg kg-1", 0.00726),  # half of 23.4 hPa, at sea level
        w=("wind_speed", "meter second-1", 3),
        p=("lwe_precipitation_rate", "mm day-1", 48),
    )
    data = data.drop_vars("forecast_reference_time").assign_attrs(init_time="2027-01-13T12:00Z")
    row = read(data).iloc[0]
    assert row["issued_time"] == pd.Timestamp("2027-01-13 12:00Z")
    assert row["humidity_pct"] == approx(50, abs=0.5)
    assert (row["wind_speed_ms"], row["precipitation_mmh"]) == approx((3, 2))


def test_wind_along_a_projected_grid_is_turned_to_the_compass(read):
    expected = 270 + np.sin(np.radians(38.5)) * (-120 + 97.5)  # as NCEP gives the rotation
    fields = ("air", 270), ("u", 5), ("v", 0)
    frame = read(b"".join(message(*each, grid=grids.LAMBERT) for each in fields), COAST)
    assert frame["wind_dir_deg"][0] == approx(expected, abs=0.1)

    crs = CRS("+proj=lcc +lat_0=38.5 +lat_1=38.5 +lat_2=38.5 +lon_0=-97.5 +R=6371229")
    x, y = Transformer.from_crs(crs.geodetic_crs, crs, always_xy=True).transform(-120, 45)
    offsets = 3000 * np.arange(-4, 5)
    data = dataset(3, y + offsets, x + offsets, u=("x_wind", "m/s", 5), v=("y_wind", "m/s", 0))
    data = data.rename(latitude="y", longitude="x").assign(crs=((), 0, crs.to_cf()))
    for each in data, data.transpose("time", "x", "y"), data.sortby("x", ascending=False):
        frame = read(each, COAST)
        assert frame["series"][0] == "cell @45.0000,-120.0000"
        assert frame["wind_dir_deg"][0] == approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("name", "stated", "rates"),
    [
        ("precipitation_amount_acc", [0, 0, 2, 2, 2], [0, 2, 0, 0]),
        ("tp", [0, 1, 3, 4, 4], [1, 2, 1, 0]),
        ("tp", [0, 1, 2, 3, 4, 5, 6, 1, 2], [1] * 8),  # It restarts every six hours.
        ("tp", [1, 1, 1, 1], [1, 1, 1]),
        ("tp", [0, 1, 2, 0, 1], [1, 2, 0, 1]),
    ],
)
def test_rain_is_a_rate_however_it_was_summed(read, name, stated, rates):
    rain = {name: ("precipitation_amount", "kg m-2", stated)}
    frame = read(dataset(len(stated), t=("air_temperature", "K", 270), **rain))
    assert list(frame["precipitation_mmh"][1:]) == approx(rates)


def test_grib_states_the_period_of_each_amount(read):
    content = b""
    for step, since in (3, 0), (6, 0), (9, 6), (12, 6):  # as GFS has them, with both totals
        content += message("air", 270, step) + message("freezing rain", step > 6, step)
        content += message("rain", 2 * (step - since), step, since)
        content += message("rain", 2 * step, step, 0)
        content += message("sun", {3: 100, 6: 200, 9: 400, 12: 300}[step], step, since, process=0)
    frame = read(content)
    assert leads(frame) == [3, 6, 9, 12]
    assert list(frame["precipitation_mmh"]) == approx([2, 2, 2, 2])
    assert list(frame["irradiance_wm2"]) == approx([100, 300, 400, 200])
    assert list(frame["precipitation_type"].fillna(-1)) == [-1, -1, 66, 66]


def test_a_total_that_states_no_period_is_summed_from_the_start(read):
    totals = [message("rain", total, step, step) for step, total in enumerate([0, 2, 2, 5])]
    assert list(read(b"".join(totals))["precipitation_mmh"][1:]) == approx([2, 0, 3])


def test_the_times_of_a_reanalysis_are_one_series(read):
    frame = read(b"".join(message("air", 270, issued=ISSUED + n * HOUR) for n in range(3)))
    assert len(frame) == 3
    assert frame["issued_time"].isna().all()


def test_a_file_for_each_step_and_variable_gives_what_one_file_does(tmp_path):
    files = {"terrain": message("terrain", 500) + message("air", 270, 0)}
    for step in 1, 2, 3:
        for name, value in ("air", 278.15), ("dew", 273.15), ("u", 3), ("v", 4):
            files[f"{name}_{step}"] = message(name, value, step)
        files[f"rain_{step}"] = message("rain", step**2, step, 0)
        files[f"sun_{step}"] = message("sun", 3600 * 100 * step**2, step, 0)
    one, many = GridFeed(tmp_path / "one", station()), GridFeed(tmp_path / "many", station())
    one.send(b"".join(files.values()), "all.grib2")
    for name, content in files.items():
        many.put(content, f"forecasts/{name}")
    read_files(many.project, "forecasts")
    (source, frame), (other, parts) = one.served(), many.served()
    assert source.warmer_c == other.warmer_c == approx(1.96)
    pd.testing.assert_frame_equal(frame, parts, atol=1e-3)
    assert list(parts["precipitation_mmh"][1:]) == approx([1, 3, 5])
    assert list(parts["irradiance_wm2"][1:]) == approx([100, 300, 500])
    assert parts["humidity_pct"][1] == approx(70.1, abs=0.1)  # 6.11 of 8.72 hPa


def test_an_ensemble_is_warm_and_calm_for_ratings_and_freezing_and_windy_for_ice(tmp_path):
    air, east = np.array([-12, 3, -2]), np.array([4, -4, 1])
    members = [
        message("air", 273.15 + air[n], member=n)
        + message("u", east[n], member=n)
        + message("v", 0, member=n)
        for n in range(3)
    ]
    data = [
        dataset(1, t=("air_temperature", "degC", t), w=("wind_speed", "m/s", abs(u)))
        for t, u in zip(air, east, strict=True)
    ]
    for number, files in enumerate([[b"".join(members)], members, [xr.concat(data, "member")]]):
        feed = GridFeed(tmp_path / str(number), station())
        for at, content in enumerate(files):
            feed.send(content, f"member{at}")
        for for_ice, expected in (False, [3, 1]), (True, [-2, 4]):
            _, frame = feed.served(for_ice=for_ice)
            assert list(frame.loc[0, ["air_temp_c", "wind_speed_ms"]]) == approx(expected)


def test_the_settings_name_a_variable_and_its_unit(read):
    data = dataset(TT=("", "", 41))
    with pytest.raises(Refused, match=r"name it under \[forecasts.columns\]"):
        read(data)
    with pytest.raises(Refused, match='air_temp = { name = "TT", unit'):
        read(data, air_temp="TT")
    assert read(data, air_temp={"name": "TT", "unit": "°F"})["air_temp_c"][0] == approx(5)


@pytest.mark.parametrize("form", ["GRIB", "NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_64BIT"])
def test_a_file_that_is_cut_short_is_refused(read, tmp_path, form):
    whole = message("air", 270 + NUMBERED) + message("air", 271 + NUMBERED, 1)
    if form != "GRIB":
        whole = netcdf(dataset(t=AIR), tmp_path, format=form, unlimited_dims=["time"])
    for length in 30, len(whole) * 3 // 4, len(whole) - 9:
        with pytest.raises(Refused, match="damaged or cut short"):
            read(whole[:length])


def test_other_refusals_give_their_cause(read, monkeypatch):
    with pytest.raises(Refused, match="unfinished, or its unit is wrong"):
        read(dataset(t=("air_temperature", "K", [270, 270, 0])))
    with pytest.raises(Refused, match="'t' is empty at every site"):
        read(dataset(t=("air_temperature", "K", np.nan), w=("wind_speed", "m/s", 3)))
    with pytest.raises(Refused, match="several grids"):
        read(message("air", 270) + message("u", 1, grid=grids.LAMBERT))
    monkeypatch.setattr(limits, "GRID_CELLS", 80)
    for content in dataset(t=AIR), message("air", 270):
        with pytest.raises(Refused, match="81 cells, past the limit of 80"):
            read(content)
    monkeypatch.setattr(extra, "find_spec", lambda _: None)
    with pytest.raises(Refused, match=r'needs cfgrib.*pip install "\.\[geo\]"'):
        read(message("air", 270))


def test_the_last_good_grid_stays_in_use(feed):
    feed.send(whole := message("air", 280.15), "latest.grib2")
    feed.send(whole[:-20], "latest.grib2")
    assert "cut short" in feed.refusals()["forecasts/latest.grib2"]
    assert list(feed.served()[1]["air_temp_c"]) == approx([7])
    assert not unread(feed.project, "forecasts")


def large():
    air = np.random.default_rng(0).uniform(-5, 5, (3, 200, 200))
    steps = np.arange(200) / 50
    return dataset(3, 40 + steps, -95 + steps, t=("air_temperature", "degC", air))


@pytest.mark.parametrize("is_large", [False, True])
def test_a_site_that_comes_later_gets_its_cell_as_if_it_had_always_been_there(tmp_path, is_large):
    data = large() if is_large else dataset(t=("air_temperature", "degC", NUMBERED[None]))
    oak = station("Oak", 42.0, -94.0)
    late, first = GridFeed(tmp_path / "late", station()), GridFeed(tmp_path / "first", oak)
    late.send(data)
    first.send(data)
    assert late.size() < 40_000  # The large grid has 480,000 bytes.
    if not is_large:
        (late.root / "forecasts/grid.nc").unlink()
    late.settle(oak)
    assert unread(late.project, "forecasts")
    read_files(late.project, "forecasts")
    query = "SELECT series, epoch(issued_time), epoch(time), air_temp_c FROM weather ORDER BY ALL"
    assert late.rows(query) == first.rows(query) != []
    assert not unread(late.project, "forecasts")
    (late.root / "forecasts/grid.nc").unlink(missing_ok=True)
    late.rebuild("forecasts")
    assert late.rows(query) == first.rows(query)


def test_a_new_site_leaves_the_forecast_of_the_others_as_it_was(feed):
    def fingerprint():
        with feed.project.warehouse.read() as session:
            return Forecasts(session, feed.project.settings).fingerprint("Elm")

    feed.send(large())
    before = fingerprint()
    feed.settle(station() + station("Oak", 42.0, -94.0))
    read_files(feed.project, "forecasts")
    assert fingerprint() == before
    feed.send(large() + 1)
    assert fingerprint() != before


def test_a_forgotten_grid_stays_forgotten_when_the_sites_change(feed):
    feed.send(large())
    forget(feed.project, "grid.nc")
    feed.settle(station() + station("Oak", 42.0, -94.0))
    feed.rebuild("forecasts")
    assert feed.rows("FROM weather") == []


def test_a_grid_does_not_serve_a_site_with_no_position(tmp_path):
    feed = GridFeed(tmp_path, station() + '[stations.Ash]\nconductor = "Drake"\n')
    feed.send(dataset(t=AIR))
    assert feed.served("Elm")[0]
    assert not feed.served("Ash")[0]


@pytest.mark.skipif(not DOWNLOADS.is_dir(), reason="needs the sample downloads")
def test_the_sample_grid(read):
    frame = read((DOWNLOADS / "grid.nc").read_bytes(), np.empty((0, 2)))
    assert set(frame["series"]) == {"grid @41.5000,-93.5000"}
    assert list(frame["air_temp_c"]) == [-5.0, -5.5, -6.0]


def test_of_a_tables_series_for_one_position_the_worse_counts(tmp_path):
    feed = GridFeed(tmp_path, station())
    rows = [
        f"m{member},41.5,-93.5,{ISSUED + HOUR * hour}Z,{air},{wind}\n"
        for hour in range(3)
        for member, (air, wind) in enumerate([(-3, 2), (1, 6), (-1, 4)])
    ]
    feed.send(f"site,lat,lon,time,air_temp_c,wind_speed_ms\n{''.join(rows)}".encode(), "all.csv")
    for for_ice, worse in ((False, [1, 2]), (True, [-3, 6])):
        weather = feed.served(for_ice=for_ice)[1]
        assert weather[["air_temp_c", "wind_speed_ms"]].to_numpy().tolist() == [worse] * 3
