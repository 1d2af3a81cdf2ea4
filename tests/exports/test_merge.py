import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exports.reading import Part, merge
from spanwatch.errors import Refused

TIMES = pd.date_range("2024-01-15", periods=600, freq="10min", tz="UTC", unit="us")


def terminal(seed, peak_at=300, times=TIMES):
    ice = np.maximum(0, 20 - np.abs(np.arange(600) - peak_at) / 5)
    noise = np.random.default_rng(seed).normal(0, 0.1, 600)
    return pd.DataFrame({"time": times, "thickness_mm": (ice + noise).round(2), "air_temp_c": -2.0})


def merged(*frames, named_by_file=True):
    return merge([Part(f"{n}.csv", frame, named_by_file) for n, frame in enumerate(frames)])


@given(st.lists(st.tuples(st.integers(0, 599), st.integers(1, 600)), min_size=1, max_size=6))
def test_overlapping_pieces_count_once(pieces):
    whole = terminal(0)
    frames = [whole[start : start + length] for start, length in pieces]
    table, conflicts = merged(*frames)
    expected = pd.concat(frames).drop_duplicates("time").sort_values("time")
    pd.testing.assert_frame_equal(table, expected.reset_index(drop=True))
    assert conflicts == []


def test_the_newest_value_that_is_present_wins_and_the_conflict_is_recorded():
    old = terminal(0)
    table, conflicts = merged(old, old[:2].assign(thickness_mm=[7, np.nan]))
    assert table.thickness_mm[:2].tolist() == [7, old.thickness_mm[1]]
    ((file, _, text),) = conflicts
    assert file == "0.csv" and "2024-01-15 00:00" in text and "7 in the newer 1.csv" in text


def test_files_with_other_columns_and_rates_are_joined_by_time():
    current = pd.DataFrame({"time": TIMES[:4], "current_a": 500.0})
    wind = pd.DataFrame({"time": TIMES[::3][:3], "wind_speed_ms": 2.0})
    table, _ = merged(current, wind)
    assert table.time.tolist() == list(TIMES[[0, 1, 2, 3, 6]])
    assert table.wind_speed_ms.notna().tolist() == [True, False, False, True, True]


@pytest.mark.parametrize("shift", ["0s", "17s"])
def test_two_terminals_that_would_share_a_name_are_refused(shift):
    frames = terminal(0), terminal(1, 200, TIMES + pd.Timedelta(shift))
    with pytest.raises(Refused, match=r"0\.csv and 1\.csv"):
        merged(*frames)
    assert len(merged(*frames, named_by_file=False)[0]) >= 600
    assert len(merge([Part("latest.csv", frame, True) for frame in frames])[0]) >= 600


@pytest.mark.parametrize(
    "correct",
    [
        lambda ice: (ice * 1.2 + 3).round(2),
        lambda ice: ice.where(ice < 15, 15),
        lambda ice: ice.round(0),
    ],
)
def test_a_corrected_export_is_not_another_terminal(correct):
    old = terminal(0)
    new = old.assign(thickness_mm=correct(old.thickness_mm))
    table, conflicts = merged(old, new)
    assert table.equals(new) and 0 < len(conflicts) <= 51


def test_alternate_rows_of_one_terminal_are_one_terminal():
    whole = terminal(0)
    assert merged(whole[::2], whole[1::2])[0].equals(whole)


def test_a_measured_current_counts_before_one_from_a_power():
    time = pd.date_range("2024-01-15", periods=200, freq="10min", tz="UTC")
    measured = pd.DataFrame({"time": time[:150], "current_a": 700.0 + np.arange(150) % 7})
    flows = pd.DataFrame({"time": time, "power_mva": 150.0, "current_a": 627.0})
    parts = [Part("amps.csv", measured, True), Part("flows.csv", flows, True)]
    for files in (parts, parts[::-1]):
        merged, conflicts = merge(files)
        assert list(merged["current_a"]) == [*measured["current_a"], *[627] * 50]
        assert not conflicts
