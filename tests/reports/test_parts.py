import base64
import re

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from reports.pages import data_of
from spanwatch.reports import grid, paths
from spanwatch.reports.events import QUERIES, write_terminal
from spanwatch.reports.files import script_json
from spanwatch.reports.pages import macros
from spanwatch.reports.series import clock, outline
from spanwatch.settings.project import Settings


@given(st.lists(st.text(), min_size=2, unique=True))
def test_any_names_give_safe_and_distinct_files(names):
    pages = [paths.station_page(name) for name in {*names, "a", "A", "CON", "../x", "甲" * 300}]
    assert all(re.fullmatch(r"[A-Za-z0-9-]{1,60}\.html", page) for page in pages)
    assert len({page.lower() for page in pages}) == len(pages)


@given(st.integers(2, 50_000), st.integers(0, 2**32 - 1))
def test_an_outline_is_small_and_keeps_the_extremes(rows, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=rows)
    values[1:][rng.random(rows - 1) < 0.05] = np.nan
    times, kept = outline(60 * np.arange(rows), values, 100)
    assert len(times) == len(kept) <= 210
    assert times == sorted(times)
    assert (np.nanmin(kept), np.nanmax(kept)) == (np.nanmin(values), np.nanmax(values))


def test_an_outline_is_not_drawn_across_a_gap():
    seconds = 60 * np.r_[0:5000, 9000:14000]
    times, kept = outline(seconds, np.ones(len(seconds)), 100)
    (gap,) = np.flatnonzero(np.isnan(kept))
    assert (times[gap - 1], times[gap + 1]) == ("1970-01-04T11:19:00", "1970-01-07T06:00:00")


def test_times_follow_the_clocks_of_the_zone():
    times = pd.Series(pd.to_datetime(["2024-03-31 00:30", "2024-03-31 01:30", None], utc=True))
    shown = [clock(time, "Europe/Berlin") for time in times]
    assert shown == ["2024-03-31 01:30", "2024-03-31 03:30", ""]


def test_a_table_keeps_its_first_rows_within_its_bytes():
    frame = pd.DataFrame({"name": "贵阳" * 40, "rank": range(100_000)})
    fields = [grid.Field("name", "Name"), grid.Field("rank", "Rank", kind="number")]
    rows = grid.build(frame, fields, "UTC", megabytes=0.5)["rows"]
    assert 450_000 < len(script_json(rows).encode()) <= 500_000
    assert [row[1] for row in rows] == [f"{rank:,}" for rank in range(len(rows))]


def test_a_table_says_how_many_rows_it_leaves_out(tmp_path):
    parts = macros(tmp_path, "parts.html", Settings())
    frame, fields = pd.DataFrame({"rank": range(100_000)}), [grid.Field("rank", "Rank")]
    table = parts.table.__wrapped__(frame, fields, "ranks", megabytes=0.01)
    assert "the first 200 of 100,000 rows" in table


def _write_record(folder, count, days, empty_every=None):
    """A terminal with `count` events of `days` days each, read every minute, with one spike."""
    times = pd.date_range("2024-01-01", periods=count * days * 1440, freq="min", tz="UTC")
    readings = pd.DataFrame({"time": times, "raw_mm": 5.0, "thickness_mm": 5.0, "flag": None})
    if empty_every:
        readings.loc[::empty_every, ["raw_mm", "flag"]] = np.nan, "missing"
    readings.loc[777, ["raw_mm", "flag"]] = 250.0, "spike"
    readings.loc[1001, ["raw_mm", "thickness_mm"]] = 31.0
    starts = times[:: days * 1440]
    events = pd.DataFrame({"start_time": starts, "end_time": starts + pd.Timedelta(days=days)})
    events = events.assign(event_id=events.index.astype(str), hours=24.0 * days, peak_mm=5.0)
    events = events.assign(at_least=False, status="gap", reason="It has a gap.")
    events = events.assign(season="2023-24", peak_time=starts, review=None, review_note=None)
    tables = dict.fromkeys(QUERIES, pd.DataFrame())
    tables |= {"icing_readings": readings, "icing_events": events[::-1]}
    settings = Settings(timezone="Asia/Shanghai")
    return write_terminal(folder, "T", tables, settings)[0]


def _unpacked(plot, column):
    return np.frombuffer(base64.b64decode(plot["series"]["columns"][column]), "<f4")


def test_a_long_record_is_thinned_and_keeps_its_peak_and_the_count_of_its_repairs(tmp_path):
    (file,) = _write_record(tmp_path, count=1, days=365, empty_every=10)
    assert file.stat().st_size < 200_000
    data = data_of(file)
    (plot,), (event,), seasons = data["plots"], data["events"], data["seasons"]
    assert np.nanmax(_unpacked(plot, "raw_mm")) == 250
    assert _unpacked(seasons[0], "thickness_mm").max() == 31
    assert event["tally"] == [["missing", "repaired", 52_560], ["spike", "repaired", 1]]
    # A season begins at midnight by the project's clock.
    first = (182 * 24 - 8) * 60
    assert [(each["season"], each["readings"]) for each in seasons] == [
        ("2023-24", first),
        ("2024-25", 365 * 1440 - first),
    ]
    spike = [pd.Timestamp("2024-01-01 20:57Z").timestamp(), 1]
    spike += [data["kinds"].index(["spike", "repaired"]), 5, 250]
    for marks in plot["marks"], seasons[0]["marks"] + seasons[1]["marks"]:
        assert sum(mark[1] for mark in marks) == 52_561
        assert spike in marks


def test_a_terminals_files_follow_its_events(tmp_path):
    files = _write_record(tmp_path, count=25, days=1)
    listed = data_of(tmp_path / paths.terminal_data("T"))["events"]
    assert [event["id"] for event in listed] == [str(number) for number in range(25)]
    assert [len(data_of(file)["plots"]) for file in sorted(files)] == [10, 10, 5]
    files = _write_record(tmp_path, count=3, days=1)
    assert list(tmp_path.rglob("*.js")) == files
