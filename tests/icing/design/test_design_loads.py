import runpy
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from spanwatch.icing.design.imbalance import SPELLS, tower_of
from spanwatch.icing.design.loads import RETURN_YEARS, Site, design_loads, fit
from spanwatch.icing.findings import outages

BENCHMARK = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "design_loads.py"))
PEAKS = [9, 14, 7, 22, 11, 16, 8, 12, 19, 10, 13, 6]


@given(st.integers(0, 10_000), st.integers(8, 60), st.floats(0, 0.6))
def test_levels_are_those_of_scipys_censored_fit(seed, seasons, cut):
    rng = np.random.default_rng(seed)
    peaks, at_least = rng.gamma(3, 4, seasons), rng.random(seasons) < cut
    at_least[:4] = False
    most = peaks + at_least * np.where(rng.random(seasons) < 0.5, rng.uniform(1, 9, seasons), 1e4)
    levels = fit(peaks, np.where(most > 1e3, np.inf, most), RETURN_YEARS)
    sample = stats.CensoredData.interval_censored(peaks, np.where(most > 1e3, np.inf, most))
    law = stats.gumbel_r.fit(sample, loc=10, scale=5)
    assert levels.thickness_mm == approx(stats.gumbel_r.isf(1 / RETURN_YEARS, *law), rel=1e-3)
    assert (levels.low_mm < levels.thickness_mm).all()
    assert (levels.thickness_mm < levels.high_mm).all()


@pytest.mark.parametrize("seasons", [10, 30])
@pytest.mark.parametrize("case", ["Gumbel", "Gumbel, 3 seasons in 10 bare"])
def test_the_interval_covers_the_true_level(case, seasons):
    covered, _, _ = BENCHMARK["trial"](case, seasons, 800, seed=0)
    assert covered == approx(0.9, abs=0.05)


def test_measured_snow_depths_agree_with_scipy(shared_data):
    stations = BENCHMARK["snow_depth"](shared_data)
    assert len(stations) == 6
    assert stations["off censored, %"].abs().max() < 3
    assert stations["off plain, %"].between(-2, 15).all()


def test_seasons_with_no_ice_count():
    peaks = np.array(PEAKS[:4] + [0] * 46, float)
    levels = fit(peaks, peaks, RETURN_YEARS).thickness_mm
    law = stats.gumbel_r(*stats.gumbel_r.fit(PEAKS[:4]))
    assert levels == approx([0, *law.isf(50 / 4 / RETURN_YEARS[1:])], rel=1e-4)


def at(text):
    return pd.Timestamp(text, tz="UTC")


def archive(peaks=PEAKS, name="T", first="2000-07-01"):
    """One storm a season, in mid January."""
    times = pd.DatetimeIndex([at(f"{2001 + year}-01-15") for year in range(len(peaks))])
    last = at(f"{2000 + len(peaks)}-06-30")
    day = pd.Timedelta(days=1)
    events = {"start_time": times - 3 * day, "end_time": times + day, "peak_time": times}
    events |= {"peak_mm": np.array(peaks, float), "at_least": False, "status": "accepted"}
    events |= {"bridged_hours": 0.0, "regrown_mm": np.nan}
    ends = {"first_time": at(first), "last_time": last, "last_valid_time": last}
    return pd.DataFrame([{"terminal": name, **ends}]), pd.DataFrame({"terminal": name, **events})


def tables(terminals, events, gaps=(), sites=None):
    gaps = pd.DataFrame(
        [("T", at(start), at(end)) for start, end in gaps],
        columns=["terminal", "start_time", "end_time"],
    )
    made = design_loads(terminals, events, gaps, sites or {}).tables
    return made["icing_season_peaks"], made["icing_design_loads"]


def reasons(peaks):
    return peaks.set_index("season").reason.dropna().to_dict()


def test_only_outages_in_the_icing_weeks_make_a_lower_bound():
    gaps = [("2002-05-01", "2002-10-15"), ("2003-12-20", "2004-01-10")]
    peaks, loads = tables(*archive(first="2000-11-01"), gaps)
    assert reasons(peaks) == {"2003-04": "partly_seen"}
    assert loads.thickness_mm.gt(tables(*archive())[1].thickness_mm).all()


def test_a_season_that_was_not_seen_is_not_one_without_ice():
    terminals, events = archive()
    _, loads = tables(terminals, events.drop([2, 3]), [("2002-08-01", "2003-06-01")])
    assert loads[["seasons", "bare_seasons", "lower_bounds"]].iloc[0].tolist() == [11, 1, 0]


def test_peaks_cut_short_are_lower_bounds():
    terminals, events = archive()
    events.loc[[1, 3, 5, 7], "status"] = "deiced", "end_unseen", "gap", "gap"
    events.loc[[1, 3, 5, 7], "at_least"] = True
    slight = events.loc[[8]].assign(peak_mm=3.0, at_least=True, status="end_unseen")
    gaps = [("2006-01-14 00:00", "2006-01-15 00:00"), ("2008-01-13 00:00", "2008-01-13 04:00")]
    peaks, loads = tables(terminals, pd.concat([events, slight]), gaps)
    assert reasons(peaks) == {"2001-02": "deiced", "2003-04": "outage", "2005-06": "outage"}
    assert loads.thickness_mm.gt(tables(*archive())[1].thickness_mm).all()


def test_a_melt_bounds_a_season_only_if_it_might_have_been_the_peak():
    terminals, events = archive()
    melted = events.loc[[1, 3, 5]].assign(peak_mm=[10.0, 13, 4], at_least=True)
    melted = melted.assign(regrown_mm=[6.0, 6, 0], status=["accepted", "accepted", "deiced"])
    peaks, loads = tables(terminals, pd.concat([events, melted]), sites={"T": Site("L")})
    for own in peaks[peaks.terminal.notna()], peaks[peaks.terminal.isna()]:
        assert reasons(own) == {"2001-02": "deiced"}
        assert own.most_mm.tolist() == [9, 16, *PEAKS[2:]]
    unmelted = [tables(*archive([9, mm, *PEAKS[2:]]))[1].thickness_mm for mm in (14, 16)]
    assert loads.thickness_mm[:4].between(*unmelted).all()


def test_winters_that_were_all_melted_give_levels_that_are_lower_bounds():
    terminals, events = archive()
    _, loads = tables(terminals, events.assign(status="deiced", at_least=True))
    assert loads.thickness_mm.tolist() == approx(tables(*archive())[1].thickness_mm.tolist())
    assert loads.high_mm.isna().all() and loads.note.str.startswith("At least").all()


def test_dark_nights_all_winter_leave_the_seasons_whole():
    nights = pd.date_range("2003-11-01", "2004-04-01")
    peaks, _ = tables(*archive(), [(night, night + pd.Timedelta(hours=4)) for night in nights])
    assert reasons(peaks) == {}


@pytest.mark.parametrize(
    ("peaks", "words"),
    [(PEAKS[:7], "too short"), ([0] * 9 + PEAKS[:3], "Too few peaks"), ([30] * 9, "the same peak")],
)
def test_too_little_gets_a_message_and_no_number(peaks, words):
    _, loads = tables(*archive(peaks))
    assert loads[["thickness_mm", "low_mm", "high_mm"]].isna().all(axis=None)
    assert loads.note.str.contains(words).all()


def test_a_storm_far_outside_the_law_is_named():
    _, loads = tables(*archive([*PEAKS * 2, 70]))
    assert loads.note.str.contains("holds 70.0 mm").all()


def test_a_line_takes_the_thickest_ice_of_its_terminals_and_their_lowest_design():
    other = PEAKS[::-1][:9]
    both = map(pd.concat, zip(archive(), archive(other, "U"), strict=True))
    peaks, loads = tables(*both, sites={"T": Site("L", 20), "U": Site("L", 15)})
    line = loads[loads.terminal.isna()]
    worst = np.maximum(PEAKS, other + [0] * 3)
    assert peaks[peaks.terminal.isna()].peak_mm.tolist() == worst.tolist()
    law = stats.gumbel_r(*stats.gumbel_r.fit(worst))
    assert line.thickness_mm.to_numpy() == approx(law.isf(1 / RETURN_YEARS), rel=1e-4)
    assert set(line.design_thickness_mm) == {15}


def test_outages_are_breaks_in_the_known_thickness():
    hours = np.r_[0:100, 150:200]
    mm = np.where((hours < 10) | (hours == 50), np.nan, hours / 10)
    found = outages(hours * 3_600_000_000, mm)
    assert [(row["start_time"] / 3.6e9, row["edge_mm"]) for row in found] == [(0, 1), (99, 15)]


def spells(time, mm):
    frames = (pd.DataFrame({"terminal": p, "time": time, "thickness_mm": mm[p]}) for p in mm)
    params = {"towers": list(map(tower_of, mm)), "phases": list(mm), "season": "2023-24"}
    params |= {"start": time[0], "end": time[-1] + pd.Timedelta(hours=1)}
    with duckdb.connect() as connection:
        connection.register("icing_readings", pd.concat(frames))
        return connection.execute(SPELLS, params).df()


def test_only_a_large_difference_between_phases_is_an_imbalance():
    towers = list(map(tower_of, ["T/A", "T/B", "T/地线", "U/A", "U/B", "V/A", "W"]))
    assert towers == ["T", "T", None, "U", "U", "V", None]
    time = pd.date_range("2024-01-01", periods=4, freq="h", tz="UTC")
    mm = {"T/A": [4, 14, 16, 3], "T/B": [0, 2, 1, 0], "U/A": [30] * 4, "U/B": [23] * 4}
    mm["V/A"] = [30] * 4
    (spell,) = spells(time, mm).itertuples()
    assert (spell.heavy, spell.light, spell.difference_mm) == ("T/A", "T/B", 15)
    assert (spell.start_time, spell.time, spell.end_time) == tuple(time[1:])
    assert spells(time, mm | {"T/B": [np.nan] * 4}).empty


def test_a_lull_of_over_six_hours_ends_a_spell_of_imbalance():
    time = pd.date_range("2024-01-01", periods=14, freq="h", tz="UTC")
    found = spells(time, {"T/A": [9, *[0] * 5, 9, *[0] * 6, 8], "T/B": [0] * 14})
    found = found.sort_values("time")[["start_time", "time", "end_time"]] - time[0]
    assert (found / pd.Timedelta(hours=1)).to_numpy().tolist() == [[0, 0, 7], [13, 13, 14]]
