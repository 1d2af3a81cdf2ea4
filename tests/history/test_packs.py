"""A site's many small files are loaded from one pack, which changes nothing but the time taken."""

import pytest

from history.feeds import Feed, log, text
from spanwatch.history import readings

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
