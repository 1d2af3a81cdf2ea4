"""The history stores what is new in a file, and loses nothing that was read."""

import gzip
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from history.feeds import LOG, Feed, log, text
from spanwatch.exports.convert import read
from spanwatch.exports.merge import Part, merge
from spanwatch.exports.options import ReadOptions
from spanwatch.history.intake import take_again
from spanwatch.history.lines import added_lines, restore

ROWS = log(9000)


def provisional(frame):
    """With a newest row that the next export revises."""
    return frame.assign(current_a=frame["current_a"].mask(frame.index == frame.index[-1], 100.0))


def once(tmp_path, content):
    feed = Feed(tmp_path / "once")
    feed.deliver(content)
    return feed


def revised_rows(feed):
    packed = (path.read_bytes() for path in feed.project.history.glob("revised/*/*"))
    return [json.loads(line) for each in packed for line in gzip.decompress(each).splitlines()]


@pytest.mark.parametrize("revises", [False, True])
@pytest.mark.parametrize(("start", "window"), [(500, None), (8000, None), (2000, 2000), (300, 100)])
def test_a_feed_takes_little_more_room_than_its_rows_do_in_one_file(
    tmp_path, start, window, revises
):
    feed, ends = Feed(tmp_path / "feed"), range(start, start + 400, 20)
    first = start - window if window else 0
    for end in ends:
        rows = ROWS[end - window if window else 0 : end]
        assert not feed.deliver(text(provisional(rows) if revises else rows)).refusal
    rows = ROWS[first : ends[-1]]
    clean = once(tmp_path, text(provisional(rows) if revises else rows))
    pd.testing.assert_frame_equal(feed.readings(), clean.readings())
    assert feed.sizes()["copies"] < 1.3 * clean.sizes()["copies"]
    if window != 100:
        assert feed.sizes()["all"] < 1.3 * clean.sizes()["all"]
    assert len(feed.history.versions) <= (6 if window == 100 else 2)

    in_versions = (feed.parts().frame["current_a"] == 100).sum()
    assert in_versions + len(revised_rows(feed)) >= revises * len(ends)
    assert {row["current_a"] for row in revised_rows(feed)} == ({100} if revises else set())


@settings(max_examples=8)
@given(
    st.lists(
        st.tuples(st.integers(0, 40), st.integers(0, 40), st.sampled_from("nnrmegb")),
        min_size=3,
        max_size=6,
    )
)
def test_whatever_a_file_does_its_readings_are_those_of_all_its_versions(tmp_path_factory, changes):
    root = tmp_path_factory.mktemp("feed")
    feed, parts, start, end, contents = Feed(root), [], 0, 100, []
    for number, (dropped, added, mishap) in enumerate(changes):
        start, end = min(start + dropped, end - 30), end + added
        rows = ROWS[start:end].copy()
        if mishap in "rm":
            rows.loc[end - 1 if mishap == "r" else end - 25, "current_a"] = 100 + number
        elif mishap == "e":
            rows.loc[end - 20, "air_temp_c"] = None
        elif mishap == "g":
            rows = rows.drop(range(end - 20, end - 10))
        contents.append(contents[0] if mishap == "b" and contents else text(rows))
        feed.deliver(contents[-1])
        parts.append(Part(LOG, read(root / LOG, ReadOptions("thermal")), True))
        pd.testing.assert_frame_equal(feed.readings(), merge(parts)[0])
    (root / LOG).unlink()
    assert not any(take_again(feed.history, v).refusal for v in feed.history.versions.values())
    pd.testing.assert_frame_equal(feed.readings(), merge(parts)[0])


def test_rows_that_roll_out_still_overrule_an_older_file(tmp_path):
    feed = Feed(tmp_path)
    feed.deliver(text(ROWS[:200]))
    feed.deliver(text(ROWS[20:30].assign(current_a=1234.5)), "thermal/span/patch.csv")
    for start in 10, 40, 60:
        feed.deliver(text(ROWS[start : start + 200]))
    assert feed.readings()["current_a"].tolist() == ROWS["current_a"][:260].tolist()


def test_rolling_logs_of_different_quantities_do_not_keep_each_other_from_shrinking(tmp_path):
    feed = Feed(tmp_path)
    for start in range(0, 50, 10):
        rows = ROWS[start : start + 200]
        feed.deliver(text(rows[["time", "current_a"]]))
        feed.deliver(text(rows[["time", "air_temp_c"]]), "thermal/span/weather.csv")
    assert len(feed.history.versions) == 4
    assert feed.readings().count().tolist() == [240] * 3


def test_a_rolling_export_of_several_terminals_newest_first(tmp_path):
    feed = Feed(tmp_path)
    ice = ROWS[["time"]].assign(thickness_mm=ROWS["wind_speed_ms"])
    for start in range(0, 50, 10):
        blocks = [ice[start : start + 500][::-1].assign(terminal=name) for name in "BA"]
        feed.deliver(content := text(pd.concat(blocks)), "icing/all.csv")
    assert feed.sizes()["copies"] < 1.2 * len(content)
    for name in "AB":
        ours = feed.readings(name, "icing")["thickness_mm"]
        assert ours.tolist() == ice["thickness_mm"][:540].tolist()


def test_another_export_under_the_same_name_keeps_the_earlier_one(tmp_path):
    feed = Feed(tmp_path)
    for seed in 0, 1:
        feed.deliver(text(log(200, seed=seed)))
    assert len(feed.history.versions) == 2


def test_a_forecast_that_is_overwritten_keeps_each_issue(tmp_path):
    feed, hours = Feed(tmp_path), ROWS[["time", "air_temp_c"]][:50]
    feed.deliver(text(hours), "forecasts/span.csv")
    feed.deliver(text(hours.replace(hours["air_temp_c"][49], 3.0)), "forecasts/span.csv")
    assert len(feed.history.versions) == 2


LINES = st.lists(st.sampled_from([b"a\n", b"b\r\n", b"\n", b"c", b"\0\xff\n"])).map(b"".join)


@given(LINES, LINES)
def test_added_lines_give_back_the_very_bytes(tmp_path_factory, base, content):
    folder = tmp_path_factory.mktemp("lines")
    (folder / "base").write_bytes(base)
    (folder / "added").write_bytes(added_lines("base", base, content))
    restore(folder / "added", folder / "whole")
    assert (folder / "whole").read_bytes() == content
