"""A live feed's faults, each of which once lost readings or brought false ones back."""

import gzip
import time

import numpy as np
import pandas as pd
import pytest

import spanwatch
from history.feeds import Feed, text
from spanwatch.resources.history import forget, read_files

HOUR = 3600
NOW = pd.Timestamp("2025-01-20 06:00Z").timestamp()
T1 = "icing/T1.csv"


@pytest.fixture
def clock(monkeypatch):
    now = [NOW]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


@pytest.fixture
def feed(tmp_path):
    return Feed(tmp_path)


def ice(end, count, mm=20.0, step=600):
    times = pd.to_datetime(end - step * np.arange(count)[::-1], unit="s")
    return pd.DataFrame({"time": times, "thickness_mm": mm})


def thickness(feed):
    return feed.readings("T1", "icing")["thickness_mm"].tolist()


def assert_also_after_a_rebuild(feed, wanted):
    assert thickness(feed) == wanted
    feed.rebuild("icing")
    assert thickness(feed) == wanted


def test_rows_dated_ahead_stay_aside_when_their_time_has_come(feed, clock):
    content = text(pd.concat([ice(NOW, 100), ice(NOW + 5 * HOUR + 60, 3, 0.0)]))
    feed.deliver(content, T1)
    clock[0] += 6 * HOUR
    feed.deliver(content + text(ice(NOW + 600, 1), header=False), T1)
    assert_also_after_a_rebuild(feed, [20] * 101)


@pytest.mark.parametrize("count", [100, 20_000], ids=["short", "long"])
def test_a_correction_stays_when_the_log_gains_a_line_or_is_rotated(feed, count):
    rows = ice(NOW, count, 0.0)
    rows.loc[40:49, "thickness_mm"] = 30.0
    feed.deliver(text(rows[:-3]), T1, 1000)
    feed.deliver(text(rows[40:50].assign(terminal="T1", thickness_mm=0.0)), "icing/fix.csv", 2000)
    feed.deliver(text(rows[:-2]), T1, 3000)
    assert_also_after_a_rebuild(feed, [0] * (count - 2))
    feed.put(text(rows[:-1]), f"{T1}.1", 4000)
    feed.deliver(text(rows[-1:]), T1, 5000)
    assert_also_after_a_rebuild(feed, [0] * count)
    forget(feed.project, "fix.csv")
    assert thickness(feed) == rows["thickness_mm"].tolist()


@pytest.mark.parametrize("how", ["cells", "rows", "lines"])
def test_readings_blanked_in_their_own_file_go_as_in_a_first_run(tmp_path, how):
    rows = ice(NOW, 100).assign(air_temp_c=-2.0)
    blanked = rows.copy()
    blanked.loc[40:49, ["thickness_mm"] if how == "cells" else ["thickness_mm", "air_temp_c"]] = (
        None
    )
    feed, first = Feed(tmp_path / "feed"), Feed(tmp_path / "first")
    feed.deliver(text(rows), T1)
    for each in feed, first:
        each.deliver(text(blanked.dropna() if how == "lines" else blanked), T1)
    assert any("it revised 10 of its rows" in problem for _, problem in feed.problems())
    for _ in range(2):
        assert feed.readings("T1", "icing").equals(first.readings("T1", "icing"))
        feed.rebuild("icing")


@pytest.mark.parametrize("rotated", ["T1.csv.1", "T1.csv.2.gz", "T1.csv-20250120", "T1_old.csv"])
def test_a_rotated_log_is_one_terminal(feed, rotated):
    rows = ice(NOW, 100)
    feed.deliver(text(rows[: 90 if "old" in rotated else 85]), T1)
    old = text(rows[:90])
    feed.put(gzip.compress(old) if rotated.endswith("gz") else old, f"icing/{rotated}")
    feed.deliver(text(rows[90:]), T1)
    assert feed.rows("SELECT DISTINCT series FROM icing_exports") == [("T1",)]
    assert_also_after_a_rebuild(feed, [20] * 100)


def test_the_same_few_bytes_from_another_terminal_are_no_move(feed):
    for name in "T0", "T1":
        feed.put(text(ice(NOW - 600, 1, 1.0)), f"icing/{name}/0.csv")
    feed.deliver(text(ice(NOW, 1)), "icing/T0/1.csv")
    (feed.root / "icing/T0/1.csv").unlink()
    feed.deliver(text(ice(NOW, 1)), "icing/T1/1.csv")
    assert thickness(feed) == [1, 20]


def test_lone_readings_that_arrive_in_time_are_used(feed, clock):
    rows = ice(NOW, 100, 2.0)
    feed.deliver(text(rows), T1)
    for mm in 11.0, 17.0:
        clock[0] += 3 * HOUR
        rows = pd.concat([rows, ice(clock[0] - 120, 1, mm)])
        feed.deliver(text(rows), T1)
        assert thickness(feed)[-1] == mm
    assert_also_after_a_rebuild(feed, [2] * 100 + [11, 17])


@pytest.mark.parametrize("read_before", [True, False])
def test_half_a_last_line_waits_for_its_end(feed, read_before):
    whole = text(ice(NOW, 100, 18.4))
    if read_before:
        feed.deliver(text(ice(NOW - 600, 99, 18.4)), T1)
    feed.deliver(whole[:-4], T1)
    for _ in range(2):
        assert thickness(feed) == [18.4] * 99
        read_files(feed.project, "icing")
    assert any("looks cut short" in problem for _, problem in feed.problems())
    feed.deliver(whole, T1)
    assert_also_after_a_rebuild(feed, [18.4] * 100)
    assert not any("cut short" in problem for _, problem in feed.problems())


def test_a_line_that_may_be_whole_waits_for_one_run(feed):
    feed.deliver(text(ice(NOW - 600, 99, 18)), T1)
    feed.deliver(text(ice(NOW, 100, 18))[:-1], T1)
    assert len(thickness(feed)) == 99
    read_files(feed.project, "icing")
    assert thickness(feed) == [18] * 100


def test_a_finished_file_with_no_last_line_feed_is_read_whole(feed):
    for count in 99, 100:
        feed.deliver(text(ice(NOW + 600 * count, count, 18.4))[:-1], T1)
        assert thickness(feed) == [18.4] * count


@pytest.mark.parametrize("how", ["a file for each", "one overwritten file", "all at once"])
def test_single_readings_keep_both_passes_of_the_repeated_hour(tmp_path, how):
    feed = Feed(tmp_path, 'timezone = "Europe/Berlin"')
    times = pd.date_range("2024-10-26 23:50Z", periods=14, freq="10min")
    for number, moment in enumerate(times.tz_convert("Europe/Berlin").tz_localize(None)):
        file = T1 if how == "one overwritten file" else f"icing/T1/{number}.csv"
        write = feed.put if how == "all at once" else feed.deliver
        write(text(pd.DataFrame({"time": [moment], "thickness_mm": 0.0})), file, 1000 + number)
    read_files(feed.project, "icing")
    for _ in range(2):
        assert feed.readings("T1", "icing")["time"].tolist() == times.tolist()
        feed.rebuild("icing")


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_the_order_of_a_files_dates_holds_for_its_next_version(feed, form):
    ends = [pd.Timestamp(f"{day} 12:00Z").timestamp() for day in ("2025-01-31", "2025-02-01")]
    for end in ends:
        feed.deliver(text(ice(end, 10), date_format=form), T1)
    for _ in range(2):
        assert feed.screened("T1", "icing").clock.last == ends[1]
        feed.rebuild("icing")


def test_a_date_that_reads_alike_in_either_order_teaches_nothing(feed):
    for day in 2, 3:
        end = pd.Timestamp(f"2025-02-0{day} 12:00Z").timestamp()
        feed.deliver(text(ice(end, 10), date_format="%m/%d/%Y %H:%M"), T1)
    assert any("is ambiguous" in problem for _, problem in feed.problems())


def test_read_takes_a_rotated_log_for_its_terminal_as_a_run_does(feed):
    rows = ice(NOW, 100)
    feed.put(text(rows[:60]), f"{T1}.1")
    feed.deliver(text(rows[60:]), T1)
    assert spanwatch.read(feed.root)["terminal"].tolist() == ["T1"] * 100
    assert len(thickness(feed)) == 100


def test_read_settles_a_tie_between_two_files_as_a_run_does(feed):
    feed.put(text(ice(NOW, 5, 1.0)), T1, 1000)
    feed.deliver(text(ice(NOW, 5, 2.0)), "icing/T1/fix.csv", 1000)
    assert spanwatch.read(feed.root)["thickness_mm"].tolist() == thickness(feed) == [2] * 5
