"""A site's many small files are loaded from one pack, which changes nothing but the time taken."""

import pandas as pd
import pytest

from spanwatch.resources.series import load_forecasts
from spanwatch.storage import readings
from storage.feeds import Feed, log, text

ROWS = log(600)


def small_files(numbers, frame=ROWS):
    return {f"thermal/span/{n:03}.csv": text(frame[10 * n : 10 * n + 12]) for n in numbers}


@pytest.fixture
def feed(tmp_path):
    feed = Feed(tmp_path)
    feed.deliver_all(small_files(range(30)))
    feed.parts()
    return feed


def currents(feed):
    return feed.readings()["current_a"].tolist()


def test_only_the_newest_files_are_opened(feed, monkeypatch):
    opened, opening = [], readings.Readings
    monkeypatch.setattr(readings, "Readings", lambda *given: opened.append(1) or opening(*given))
    feed.deliver_all(small_files([30]))
    assert currents(feed) == ROWS["current_a"][:312].tolist()
    assert len(opened) == 3


def test_a_damaged_pack_is_made_again(feed):
    pack = feed.history.pack("thermal", "span")
    whole = pack.read_bytes()
    pack.write_bytes(whole[:900] + b"damage" + whole[906:])
    assert currents(feed) == ROWS["current_a"][:302].tolist()
    assert pack.read_bytes() == whole


def test_a_packed_file_that_changes_is_read_anew(feed):
    feed.deliver_all(small_files([4], ROWS.assign(current_a=50.0)))
    expected = ROWS["current_a"][:302].mask(ROWS.index[:302].isin(range(40, 52)), 50.0)
    assert currents(feed) == currents(feed) == expected.tolist()


def test_a_window_of_the_forecasts_is_that_part_of_all_of_them(tmp_path):
    feed, hours = Feed(tmp_path), [log(48, f"2024-01-0{n}", "1h", n) for n in (1, 2, 3, 7)]
    feed.deliver_all({f"forecasts/span/{n}.csv": text(each) for n, each in enumerate(hours)})
    pieces = dict.fromkeys("abc", feed.history.pieces["forecasts"]["span"])
    start = pd.Timestamp("2024-01-03 12:00", tz="UTC").timestamp()
    windows = {"b": (start, start + 86_400), "c": (start + 2 * 86_400, start + 3 * 86_400)}
    everything, day, nothing = load_forecasts(feed.history, pieces, windows)
    pd.testing.assert_frame_equal(day, everything[60:84].reset_index(drop=True))
    assert nothing is None
