"""The history stores what is new in a file, and loses nothing that was read."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from history.feeds import LOG, Feed, log, text
from spanwatch.exports import reader
from spanwatch.history import intake, reading, replay
from spanwatch.history import log as row_log
from spanwatch.history.copies import addition, follow, split_lines
from spanwatch.history.layout import latest_path, segments
from spanwatch.resources.history import compact, read_files, sites

ROWS = log(9000)


def provisional(frame):
    """With a newest row that the next export revises."""
    return frame.assign(current_a=frame["current_a"].mask(frame.index == frame.index[-1], 100.0))


@pytest.mark.parametrize("revises", [False, True])
@pytest.mark.parametrize(("start", "window"), [(8000, None), (2000, 2000), (300, 100)])
def test_a_feed_takes_little_more_room_than_its_rows_do_in_one_file(
    tmp_path, monkeypatch, start, window, revises
):
    feed, once, ends = (
        Feed(tmp_path / "feed"),
        Feed(tmp_path / "once"),
        range(start, start + 200, 20),
    )
    for end in ends:
        rows = ROWS[end - window if window else 0 : end]
        feed.deliver(text(provisional(rows) if revises else rows))
    rows = ROWS[start - window if window else 0 : ends[-1]]
    once.deliver(text(provisional(rows) if revises else rows))
    pd.testing.assert_frame_equal(feed.readings(), once.readings())
    assert feed.stated() == len(rows) + revises * (len(ends) - 1)
    assert feed.size() < 1.3 * once.size()
    assert feed.rows("SELECT rows FROM thermal_logs") == [(len(rows),)]

    reads, read = [], replay.read
    monkeypatch.setattr(replay, "read", lambda *given: reads.append(1) or read(*given))
    (feed.root / LOG).unlink()
    feed.rebuild()
    pd.testing.assert_frame_equal(feed.readings(), once.readings())
    assert len(reads) <= 4


@settings(max_examples=8, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(0, 40), st.integers(0, 40), st.sampled_from("nnrmeg")),
        min_size=3,
        max_size=6,
    )
)
def test_whatever_a_file_does_its_last_word_on_each_moment_stands(tmp_path_factory, changes):
    feed, start, end, wanted = Feed(tmp_path_factory.mktemp("feed")), 0, 100, ROWS[:0]
    for number, (dropped, added, mishap) in enumerate(changes):
        was_end, start, end = end, min(start + dropped, end - 30), end + added
        rows = ROWS[start:end].copy()
        if mishap in "rm":
            rows.loc[end - 1 if mishap == "r" else end - 25, "current_a"] = 100 + number
        elif mishap == "e":
            rows.loc[end - 20, "air_temp_c"] = None
        elif mishap == "g" and {start, was_end - 1} <= set(wanted.index):
            rows = rows.drop(range(start + 5, start + 15))
        feed.deliver(text(rows))
        wanted = pd.concat([wanted.loc[: start - 1], rows])
        assert same(feed.readings(), wanted)
    (feed.root / LOG).unlink()
    feed.rebuild()
    assert same(feed.readings(), wanted)


def same(ours, theirs):
    return ours.assign(time=ours["time"].dt.tz_localize(None)).equals(theirs.reset_index(drop=True))


def test_a_rolling_export_of_several_terminals_newest_first(tmp_path):
    feed = Feed(tmp_path)
    ice = ROWS[["time"]].assign(thickness_mm=ROWS["wind_speed_ms"])
    for start in range(0, 50, 10):
        blocks = [ice[start : start + 2000][::-1].assign(terminal=name) for name in "BA"]
        feed.deliver(content := text(pd.concat(blocks)), "icing/all.csv")
    assert feed.size() < 1.3 * len(content)
    for _ in range(2):
        for name in "AB":
            assert same(feed.readings(name, "icing"), ice[:2040])
        feed.rebuild("icing")


def test_a_misdated_row_makes_no_hole_of_what_rolls_out(tmp_path):
    feed, stray = Feed(tmp_path), log(1, "2023-12-25")
    for start in 0, 50, 100:
        feed.deliver(text(pd.concat([ROWS[start : start + 200], stray])))
    assert same(feed.readings()[1:].reset_index(drop=True), ROWS[:300])


def test_a_site_whose_rows_stay_keeps_its_fingerprint(tmp_path):
    def fingerprints(rows):
        ice = ROWS[["time"]].assign(thickness_mm=1.0)
        both = pd.concat([ice[:50].assign(terminal="A"), ice[:rows].assign(terminal="B")])
        feed.deliver(text(both), "icing/all.csv")
        with feed.project.warehouse.read() as session:
            return [site.fingerprint for site in sites(session, "icing").values()]

    feed = Feed(tmp_path)
    before, after = fingerprints(50), fingerprints(60)
    assert [ours == theirs for ours, theirs in zip(before, after, strict=True)] == [True, False]


@pytest.mark.parametrize(("gap", "known"), [(30, True), (200, False)])
def test_a_zone_is_known_where_logs_that_state_it_run_throughout(tmp_path, gap, known):
    feed, stated = Feed(tmp_path), ROWS.assign(time=ROWS["time"].dt.tz_localize("UTC"))
    feed.put(text(stated[:400][["time", "current_a"]]), "thermal/span/a.csv")
    feed.put(text(stated[400 + gap : 1000][["time", "current_a"]]), "thermal/span/b.csv")
    feed.deliver(text(ROWS[:1000][["time", "air_temp_c"]]))
    with feed.project.warehouse.read() as session:
        assert sites(session, "thermal")["span"].zone_known == known


def test_a_new_file_for_each_update_leaves_few_files_and_may_be_deleted(tmp_path):
    feed = Feed(tmp_path)
    for number in range(20):
        file = f"thermal/span/{number}.csv"
        feed.deliver(text(ROWS[10 * number : 10 * number + 10]), file)
        (feed.root / file).unlink()
        assert len(segments(feed.project.history / "thermal")) < 8
    read_files(feed.project, "thermal")
    compact(feed.project)
    assert len(list(feed.project.history.rglob("*.*"))) == 3
    assert feed.rows("FROM files_seen") == []
    feed.rebuild()
    assert same(feed.readings(), ROWS[:200])


def test_a_bad_line_stays_listed_after_it_has_rolled_out(tmp_path):
    feed = Feed(tmp_path)
    feed.deliver(text(ROWS[:20]).replace(b"2024-01-01 00:05:00", b"never"))
    feed.deliver(text(ROWS[20:40]))
    assert any("earlier version, line 7" in problem for _, problem in feed.problems())


@pytest.mark.parametrize(
    ("module", "limit", "count"),
    [
        (row_log, "_BYTES_IN_MEMORY", 1),
        (reading, "_ROWS_IN_MEMORY", 1),
        (intake, "_BYTES_AT_ONCE", 3),
    ],
)
def test_files_that_do_not_fit_together_give_the_same_rows(
    tmp_path, monkeypatch, module, limit, count
):
    monkeypatch.setattr(module, limit, 1)
    feed = Feed(tmp_path)
    feed.put(text(ROWS[:300]), f"{LOG}.1", 1000)
    feed.put(b"no table", "thermal/broken/log.csv", 2000)
    feed.put(text(ROWS[:50]), "thermal/other/log.csv", 3000)
    feed.deliver(text(ROWS[200:400]), LOG, 4000)
    assert len(segments(feed.project.history / "thermal")) == count
    assert same(feed.readings(), ROWS[:400]) and feed.stated() == 400
    assert same(feed.readings("other"), ROWS[:50])
    assert feed.rows("SELECT file FROM input_problems WHERE refused") == [
        ("thermal/broken/log.csv",)
    ]


def read_with_100_files_open_at_most(feed, folder):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    in_use = len(list(Path("/dev/fd").iterdir()))
    resource.setrlimit(resource.RLIMIT_NOFILE, (in_use + 100, limits[1]))
    try:
        read_files(feed.project, folder)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_more_packed_files_arrive_at_once_than_may_be_open(tmp_path):
    feed = Feed(tmp_path)
    for row in range(150):
        feed.put(gzip.compress(text(ROWS[row : row + 1])), f"thermal/span/{row}.csv.gz")
    read_with_100_files_open_at_most(feed, "thermal")
    assert same(feed.readings(), ROWS[:150])


def test_a_large_file_is_read_in_more_parts_than_files_may_be_open(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_ROWS_IN_MEMORY", 5)
    monkeypatch.setattr(reader, "_ROWS_AT_ONCE", 1)
    feed, terminals = Feed(tmp_path), [f"T{number}" for number in range(150)]
    rows = ROWS[["time"]][:450].assign(terminal=terminals * 3, thickness_mm=ROWS.index[:450] / 10)
    feed.put(text(rows), "icing/all.csv")
    read_with_100_files_open_at_most(feed, "icing")
    stored = [list(feed.readings(name, "icing")["thickness_mm"]) for name in terminals]
    assert stored == [list(rows["thickness_mm"][number::150]) for number in range(150)]


def test_nothing_is_built_on_a_latest_copy_that_is_damaged(tmp_path):
    feed = Feed(tmp_path)
    for end in 8000, 8010:
        feed.deliver(text(ROWS[:end]))
    # The file is then rewritten in just the same way, so the two still begin alike.
    rewritten = ROWS.assign(current_a=ROWS["current_a"].mask(ROWS.index == 3000, 777.7))
    latest_path(feed.project, LOG).write_bytes(text(rewritten[:8010]))
    feed.deliver(text(rewritten[:8020]))
    (feed.root / LOG).unlink()
    for _ in range(2):
        assert same(feed.readings(), rewritten[:8020])
        feed.rebuild()


LINES = st.lists(st.sampled_from([b"a\n", b"b\r\n", b"\n", b"c", b"\0\xff\n"])).map(b"".join)


@given(LINES, LINES)
def test_runs_give_back_the_very_bytes(old, content):
    new, lines = addition(old, content), split_lines(old)
    follow(lines, json.loads(json.dumps(new.runs)), split_lines(new.added))
    assert b"".join(lines) == content
