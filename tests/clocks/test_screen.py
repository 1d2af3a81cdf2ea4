import numpy as np
import pandas as pd
import pytest

from exports.reading import Part, stack
from spanwatch.clocks.readings import screen
from spanwatch.errors import Refused

HOUR, DAY = 3600, 86400
NOW = pd.Timestamp("2025-01-20 06:00Z").timestamp()


def rows(end, count=300, step=600, mm=18.0):
    seconds = end - step * np.arange(count)[::-1]
    times = pd.to_datetime(seconds, unit="s", utc=True).as_unit("us")
    return pd.DataFrame({"time": times, "thickness_mm": mm})


def look(*frames, now=NOW, **options):
    """Each frame is what a version of one file adds. `now` is when they arrived, or each did."""
    parts = [Part("icing/a.csv", frame, False) for frame in frames]
    return screen("A", stack(parts, now), **options)


def fed(*deliveries, **options):
    """Each delivery is when it arrived, and all that the file then held."""
    held, frames = set(), []
    for _, frame in deliveries:
        cells = list(frame.itertuples(index=False))
        frames.append(frame[[row not in held for row in cells]])
        held.update(cells)
    return look(*frames, now=[arrived for arrived, _ in deliveries], **options)


def said(screened):
    return " ".join(problem for _, _, problem in screened.problems)


def test_sound_readings_pass_untouched():
    screened = look(rows(NOW + 120))
    pd.testing.assert_frame_equal(screened.frame, rows(NOW + 120))
    assert screened.problems == []


@pytest.mark.parametrize("correct", [False, True])
@pytest.mark.parametrize("now", [NOW, NOW + 700 * DAY], ids=["live", "archive"])
@pytest.mark.parametrize("off", [5 * HOUR, DAY, 365 * DAY, 3650 * DAY, -365 * DAY, -NOW])
def test_a_misdated_row_is_set_aside_and_recorded(off, now, correct):
    screened = look(rows(NOW), rows(NOW + off, 1, mm=0.0), now=now, correct=correct)
    pd.testing.assert_frame_equal(screened.frame, rows(NOW))
    assert len(screened.problems) == 1
    assert "set aside" in said(screened)


@pytest.mark.parametrize("count", [3, 30])
@pytest.mark.parametrize("off", [8 * HOUR, DAY, 365 * DAY])
def test_a_block_of_future_rows_is_not_taken_for_a_clock(count, off):
    screened = look(rows(NOW), rows(NOW + off, count, mm=0.0), correct=True)
    pd.testing.assert_frame_equal(screened.frame, rows(NOW))


@pytest.mark.parametrize("delay", [0, 700 * DAY], ids=["live", "replayed"])
def test_a_misdated_row_stays_aside_when_its_time_comes(delay):
    stray, deliveries = rows(NOW + DAY + 60, 1, mm=0.0), []
    for end in NOW + HOUR * np.array([0, 12, 24, 25]):
        deliveries.append((end + 120 + delay, pd.concat([stray, rows(end)])))
        screened = fed(*deliveries)
        assert screened.frame["thickness_mm"].min() == 18


def test_an_honest_reading_for_the_time_of_a_misdated_one_counts():
    stray = rows(NOW + DAY, 1, mm=0.0)
    later = fed((NOW, pd.concat([rows(NOW), stray])), (NOW + DAY, rows(NOW + DAY)))
    pd.testing.assert_frame_equal(later.frame, rows(NOW + DAY, 444))


@pytest.mark.parametrize("days", [1, 90])
def test_the_first_reading_after_an_outage_counts_at_once_if_it_arrives_in_time(days):
    screened = look(rows(NOW - days * DAY), rows(NOW, 1))
    assert (len(screened.frame), screened.problems) == (301, [])


@pytest.mark.parametrize("days", [1, 90])
def test_in_an_archive_it_counts_once_another_follows(days):
    old, late = rows(NOW - days * DAY), NOW + 700 * DAY
    first = look(old, rows(NOW, 1), now=late)
    second = fed((late, pd.concat([old, rows(NOW, 1)])), (late + 600, rows(NOW + 600, 2)))
    assert (len(first.frame), len(second.frame), second.problems) == (300, 302, [])


def test_a_terminal_that_slows_down_loses_nothing():
    assert len(look(rows(NOW - 9 * HOUR), rows(NOW, 3, 3 * HOUR)).frame) == 303


def test_a_clock_that_runs_ahead_is_named_and_its_ice_is_kept():
    screened = look(rows(NOW + 8 * HOUR - 900), correct=True)
    pd.testing.assert_frame_equal(screened.frame, rows(NOW - 900))
    assert "8 hours ahead" in said(screened)
    assert "UTC+8" in said(screened)
    wrong = (NOW, rows(NOW + 8 * HOUR - 900))
    late = fed(wrong, (NOW + 2 * HOUR, rows(NOW + 8 * HOUR)), correct=True)
    assert late.clock.last == NOW
    mended = fed(wrong, (NOW + DAY, rows(NOW + DAY, 6)), correct=True)
    assert (mended.clock.last, mended.clock.problem) == (NOW + DAY, None)


def test_a_clock_that_jumps_ahead_is_corrected_from_the_jump_on():
    screened = look(rows(NOW - 2 * HOUR), rows(NOW + 8 * HOUR, 12), correct=True)
    pd.testing.assert_frame_equal(screened.frame, rows(NOW, 312))


def test_a_clock_that_is_put_right_is_believed_at_once():
    wrong = rows(NOW + 8 * HOUR, mm=5.0)
    after = fed((NOW, wrong), (NOW + HOUR, rows(NOW + HOUR, 3)), correct=True)
    assert after.frame.iloc[-1].tolist() == rows(NOW + HOUR, 1).iloc[0].tolist()


def test_uncorrected_a_clock_that_runs_ahead_gives_no_reading_that_looks_fresh():
    deliveries = []
    for now in NOW + HOUR * np.array([0, 1, 20]):
        deliveries.append((now, rows(now + 8 * HOUR, 3000, 60)))
        clock = fed(*deliveries).clock
        assert (clock.last, clock.lost) == (NOW - 8 * HOUR, True)


def test_a_clock_that_runs_behind_is_told_from_silence():
    first = (NOW, rows(NOW - 8 * HOUR))
    running = fed(first, (NOW + HOUR, rows(NOW - 7 * HOUR)), zone="Asia/Shanghai")
    assert fed(first, zone="Asia/Shanghai").problems == []
    assert "8 hours behind, as if it kept the time zone UTC and" in said(running)


def test_a_log_wholly_in_the_future_is_refused():
    with pytest.raises(Refused, match="365 days ahead"):
        look(rows(NOW + 365 * DAY))
