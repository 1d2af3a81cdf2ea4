"""From the register to every table and proposal, below the pipeline."""

import json
import math
from itertools import pairwise

import duckdb
import numpy as np
import pandas as pd
import pytest

from register.folders import at, load
from spanwatch.clocks.zones import utc
from spanwatch.errors import SettingsError
from spanwatch.simulation.line import simulate
from spanwatch.tables import catalogue, circuits
from spanwatch.tables.ratings import RatingStatus
from spanwatch.thermal.equipment import capped_by_circuit
from spanwatch.thermal.members import members
from spanwatch.thermal.ratings import rate
from spanwatch.thermal.ratings.steady import rating_tables
from spanwatch.trolie.offers import propose, propose_seasons
from thermal.rating_trials import STATION, frame_of
from trolie.server import limits

NOW = at("2027-01-02T12:00")
STATIONS = """station,from,circuit,conductor,max_temp_c,emergency_max_temp_c,assumed_wind_ms
a,,North,Drake,100,120,0.61
b,,North,Drake,90,120,0.61
"""
THERMAL = "[thermal]\nemergency_minutes = [15, 240]\n"
SEASONS = "season_air_c = { winter = 0, spring = 20, summer = 40, autumn = 20 }\n"
MINUTES = {"rating_a": math.inf, "emergency_15min_a": 15, "emergency_240min_a": 240}


def warehouse_of(**tables):
    warehouse = duckdb.connect()
    warehouse.execute("SET timezone = 'UTC'")
    for name, table in catalogue.TABLES.items():
        columns = ", ".join(f'"{column.name}" {column.type}' for column in table.columns)
        warehouse.execute(f"CREATE TABLE {name} ({columns})")
        if name in tables:
            warehouse.append(name, tables[name].filter(table.names), by_name=True)
    return warehouse


def hours_of(table):
    """A rating table's daytime rows as if they were the hours of a forecast."""
    day = table[table["daylight"]]
    time = pd.to_datetime(NOW + 3600 * day.groupby("station").cumcount(), unit="s", utc=True)
    return day.assign(time=time, valid_until=time + pd.Timedelta("1h"))


def tables_of(settings):
    periods = capped_by_circuit({n: settings.station_periods(n) for n in settings.stations})
    sites = {name: periods[name][0].site for name in "ab"}
    return sites, *rating_tables(sites, {}, settings.thermal).values()


def circuit_of(warehouse, settings):
    warehouse.register("members", members({"North": settings.stations}, settings, {}))
    query = circuits.stored(circuits.from_forecasts([15, 240]))
    return warehouse.execute(query, {"since": utc(-math.inf), "until": utc(math.inf)}).df()


@pytest.fixture(scope="module")
def readings():
    return frame_of(simulate(0.3, 1, sensor_days=0).raw, STATION)


@pytest.mark.parametrize("seed", range(6))
def test_no_rating_in_any_table_or_export_is_above_its_circuits_equipment(tmp_path, readings, seed):
    rng, text, pieces = (
        np.random.default_rng(seed),
        "circuit,name,rating_a,air_temp_c,minutes\n",
        [],
    )
    for name in range(rng.integers(1, 4)):
        amperes, per_c, extra = rng.integers(500, 1300), rng.integers(8), rng.integers(200)
        pieces.append((amperes, per_c, extra))
        for air in rng.choice(np.arange(-20, 45, 5), 4, replace=False):
            text += f"North,E{name},{amperes - per_c * air},{air},\n"
            text += f"north,E{name},{amperes - per_c * air + extra},{air},30\n"

    def check(air_c, amperes, minutes):
        """Each piece's rows lie on a straight line, which no rating may pass."""
        for base, per_c, extra in pieces:
            assert np.all(amperes <= base - per_c * np.asarray(air_c) + extra * (minutes <= 30))

    settings = load(tmp_path, THERMAL + SEASONS, stations=STATIONS, equipment=text)
    sites, by_air, seasonal = tables_of(settings)
    live = rate("a", readings, pd.DataFrame(), sites["a"], None).tables["thermal_ratings"]
    hours = hours_of(by_air)
    warehouse = warehouse_of(thermal_forecast_ratings=hours)
    air_c = hours["air_temp_c"].unique()
    circuit = circuit_of(warehouse, settings).assign(air_temp_c=air_c)
    ahead = propose(warehouse, settings, NOW, NOW)[0].values[0]
    in_force = propose(warehouse, settings, NOW, None)[0].values[0]
    seasons = propose_seasons(warehouse, settings, NOW)[0].values[0]
    for index, (column, minutes) in enumerate(MINUTES.items()):
        for table in (by_air, seasonal, circuit, live):
            if table is not live or minutes != 240:  # which `rate` does not fill unasked
                check(table["air_temp_c"], table[column], minutes)
        check([*air_c, *[40] * (240 - len(air_c))], ahead[:, index], minutes)
        check(air_c[0], in_force[:, index], minutes)
        check([0, 20, 40, 20], seasons[:, index], minutes)
    assert circuit["limiting_element"].iloc[0].startswith("E")


def test_a_rating_names_the_element_that_limits_it_and_the_next(tmp_path):
    breaker = '[stations.breaker]\ncircuit = "North"\nequipment_limit_a = 1300\n'
    trap = "circuit,name,rating_a,air_temp_c\nNorth,trap,1200,0\nNorth,trap,1100,55\n"
    settings = load(tmp_path, THERMAL + breaker, stations=STATIONS, equipment=trap)
    hours = hours_of(tables_of(settings)[1])
    circuit = circuit_of(warehouse_of(thermal_forecast_ratings=hours), settings)
    named = ["limiting_element", "next_element"]
    assert hours[named].iloc[[0, -1]].values.tolist() == [["trap", "breaker"], ["span", "trap"]]
    assert circuit[named].drop_duplicates().values.tolist() == [
        ["trap", "breaker"],
        ["trap", "b"],
        ["b", "trap"],
        ["b", "a"],
    ]
    assert circuit.loc[0, ["limit_kind", "rating_a", "next_limit_a"]].tolist() == [
        "equipment",
        1200,
        1300,
    ]


def test_the_seasonal_proposal_covers_a_year_under_the_settings_to_come(tmp_path):
    toml = 'timezone = "America/Chicago"\n' + THERMAL + SEASONS
    settings = load(tmp_path, toml, stations=STATIONS + "b,2027-10-01,,,60,,\n")
    proposal, _ = propose_seasons(warehouse_of(), settings, NOW)
    (rated,) = json.loads("".join(proposal.text()))["ratings"]
    periods = rated["periods"]
    assert [each["season-name"] for each in periods] == ["winter", "spring", "summer", "autumn"]
    assert periods[0]["period-start"] == "2026-12-01T00:00:00-06:00"
    assert periods[2]["period-start"] == "2027-06-01T00:00:00-05:00"
    assert periods[3]["period-end"] == "2027-12-01T00:00:00-06:00"
    assert all(a["period-end"] == b["period-start"] for a, b in pairwise(periods))
    tabled = tables_of(settings)[2].query("daylight and station == 'b'")["rating_a"] // 1
    amperes = [limits(each)[0][1] for each in periods]
    assert amperes[:3] == tabled.tolist()[:3]
    assert amperes[3] < 0.8 * amperes[1]
    undated = load(tmp_path, "[thermal]\nseason_air_c = { hot = 40 }", stations=STATIONS)
    with pytest.raises(SettingsError, match="season_starts"):
        propose_seasons(warehouse_of(), undated, NOW)


def test_a_withheld_circuit_is_offered_below_its_fallback(tmp_path):
    settings = load(tmp_path, THERMAL + SEASONS, stations=STATIONS.replace(",120,", ",,"))
    fallback, notes = propose(warehouse_of(), settings, NOW, NOW)
    assert "emergency ratings equal the continuous one" in notes.altered[-1]
    warehouse = warehouse_of(
        thermal_logs=pd.DataFrame({"series": ["b"]}),
        rating_status=pd.DataFrame([RatingStatus("b", unexplained=0.6)]),
    )
    for proposal, notes in (
        propose(warehouse, settings, NOW, NOW),
        propose(warehouse, settings, NOW, None),
        propose_seasons(warehouse, settings, NOW),
    ):
        assert proposal.resources == ["North"]
        assert 1 < proposal.values.max() < 0.65 * fallback.values.min()
        assert "withheld: North" in notes.left_out[0]
