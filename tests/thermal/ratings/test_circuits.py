import math
from types import SimpleNamespace

import duckdb
import pandas as pd
import pytest

from spanwatch.clocks.zones import utc
from spanwatch.settings.periods import ALWAYS, Period
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables import circuits, ratings
from spanwatch.thermal.members import circuit_notes, members
from thermal.rating_trials import STATION, changed

TIME = pd.date_range("2024-06-01", periods=5, freq="10min", tz="UTC", unit="us")
VALID = pd.Timedelta("15min")
SITES = {"a": STATION, "b": STATION, "breaker": StationSettings(equipment_limit_a=1200)}
RATINGS = pd.concat(
    [
        pd.DataFrame({"station": "a", "time": TIME, "rating_a": [900, 1300, 1400, 1400, 1400.0]}),
        pd.DataFrame({"station": "b", "time": TIME[:3], "rating_a": [1000, 1100, 1500.0]}),
    ]
).assign(
    valid_until=lambda rows: rows["time"] + VALID,
    fallback_a=lambda rows: rows["station"].map({"a": 200.0, "b": 240.0}),
)


def circuit(now=-math.inf, since=-math.inf, changes=(), hours=None):
    """The circuit's rows from readings. `changes` are later periods of the breaker."""
    periods = {name: [Period(ALWAYS, site)] for name, site in SITES.items()}
    periods["breaker"] += changes
    warehouse = duckdb.connect()
    warehouse.execute("SET timezone = 'UTC'")
    ends = RATINGS.groupby("station")["valid_until"].max().map(pd.Timestamp.timestamp)
    filled = {ratings.RATINGS: RATINGS, ratings.RATING_STATUS: ends.reset_index()}
    for table, rows in (filled | {ratings.FORECAST_RATINGS: hours}).items():
        columns = ", ".join(f"{column.name} {column.type}" for column in table.columns)
        warehouse.execute(f"CREATE TABLE {table.name} ({columns})")
        if rows is not None:
            warehouse.append(table.name, rows, by_name=True)
    if hours is not None:
        periods["unlogged"] = [Period(ALWAYS, STATION)]
    settings = SimpleNamespace(station_periods=periods.get)
    warehouse.register("members", members({"north": periods}, settings, {}))
    earlier = warehouse.sql(circuits.LAST_RATINGS, params=[["a", "b"], utc(-math.inf), utc(since)])
    warehouse.register("earlier", earlier.to_arrow_table())
    query = circuits.stored(circuits.from_readings([5, 15, 30]))
    return warehouse.execute(query, {"since": utc(since), "now": now}).df()


def test_a_circuit_takes_the_lowest_and_expires_with_its_oldest_span():
    table = circuit()
    assert table["limited_by"].tolist() == ["a", "b", "breaker", "breaker", "b"]
    assert table["limit_kind"].tolist() == ["span", "span", "equipment", "equipment", "silent"]
    assert table["rating_a"].tolist() == [900, 1100, 1200, 1200, 240]
    assert table["valid_until"].tolist() == (TIME[[0, 1, 2, 2, 4]] + VALID).tolist()
    assert set(table["fallback_a"]) == {200}


def test_once_every_feed_has_stopped_the_last_row_is_the_fallback():
    last = circuit(now=(TIME[-1] + VALID).timestamp()).iloc[-1]
    assert last["time"] == last["valid_until"] == TIME[-1] + VALID
    assert (last["rating_a"], last["emergency_5min_a"], last["limit_kind"]) == (200, 200, "silent")


@pytest.mark.parametrize(
    ("site", "cause"), [(changed(max_temp_c=None), "c lacks"), (STATION, "c is withheld")]
)
def test_a_span_that_cannot_be_rated_withholds_its_circuit(site, cause):
    can, (note,) = circuit_notes("north", SITES | {"c": site}, withheld="c")
    assert not can
    assert cause in note


@pytest.mark.parametrize("first", range(5))
def test_an_update_gives_the_rows_of_one_pass(first):
    table = circuit(since=TIME[first].timestamp())
    pd.testing.assert_frame_equal(table, circuit()[first:].reset_index(drop=True))


def test_a_derated_breaker_ends_the_rating_before_it_and_holds_the_later_ones():
    derated = TIME[1] + pd.Timedelta("4min")
    table = circuit(changes=[Period(derated.timestamp(), StationSettings(equipment_limit_a=600))])
    assert table["rating_a"].tolist() == [900, 1100, 600, 600, 240]
    assert table["valid_until"][:2].tolist() == [derated, derated]


def test_a_span_with_no_logs_counts_at_the_lower_of_this_hour_and_the_next():
    time = pd.date_range(TIME[0], periods=3, freq="h")
    hours = pd.DataFrame({"station": "unlogged", "time": time, "rating_a": [1050, 950, 500.0]})
    table = circuit(hours=hours.assign(valid_until=time + pd.Timedelta("1h"), fallback_a=220.0))
    assert table["rating_a"].tolist() == [900, 950, 950, 950, 240]
