import pandas as pd
import pytest

from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.ratings.circuits import circuit_notes, rate_circuit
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
    fallback_a=lambda rows: rows["station"].map({"a": 250.0, "b": 300.0}),
)


def circuit(**options):
    return rate_circuit("north", RATINGS, pd.DataFrame(), SITES, **options)


def test_a_circuit_takes_the_lowest_and_expires_with_its_oldest_span():
    table = circuit()
    assert table["limited_by"].tolist() == ["a", "b", "breaker", "breaker", "b"]
    assert table["limit_kind"].tolist() == ["span", "span", "equipment", "equipment", "silent"]
    assert table["rating_a"].tolist() == [900, 1100, 1200, 1200, 300]
    assert table["valid_until"].tolist() == (TIME[[0, 1, 2, 2, 4]] + VALID).tolist()
    assert set(table["fallback_a"]) == {250}


def test_once_every_feed_has_stopped_the_last_row_is_the_fallback():
    last = circuit(expiries=[(TIME[end] + VALID).timestamp() for end in (2, 4)]).iloc[-1]
    assert last["time"] == last["valid_until"] == TIME[-1] + VALID
    assert (last["rating_a"], last["emergency_5min_a"], last["limit_kind"]) == (250, 250, "silent")


@pytest.mark.parametrize(
    ("site", "cause"), [(changed(max_temp_c=None), "c lacks"), (STATION, "c is withheld")]
)
def test_a_span_that_cannot_be_rated_withholds_its_circuit(site, cause):
    can, (note,) = circuit_notes("north", SITES | {"c": site}, withheld="c")
    assert not can
    assert cause in note


def test_a_stretch_needs_only_each_spans_last_rating_before_it():
    ours = RATINGS[RATINGS["time"] >= TIME[2]]
    table = rate_circuit("north", ours, pd.DataFrame(), SITES, since=TIME[3].timestamp())
    pd.testing.assert_frame_equal(table, circuit()[3:].reset_index(drop=True))
