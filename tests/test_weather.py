"""The one weather table, and the one choice of a site's forecast."""

import math

import pandas as pd
import pytest

from grid_files import ISSUED, GridFeed, dataset, rows_of
from history.feeds import Feed, log, text
from spanwatch.resources.history import forget
from spanwatch.weather import Forecasts

TODAY = pd.Timestamp("2025-01-20 00:00Z")
DAY = pd.Timedelta(days=1)
PLACE = "latitude = 47.0\nlongitude = 11.0\n"
SITES = f'[stations.span]\nconductor = "Drake"\n{PLACE}[terminals.T1]\n{PLACE}'


@pytest.fixture
def feed(tmp_path):
    return Feed(tmp_path, SITES)


def issue(start, air_c, hours=240, dated=True, **columns):
    frame = pd.DataFrame({"time": pd.date_range(start, periods=hours, freq="h")})
    dates = {"issued_time": start} if dated else {}
    return text(frame.assign(air_temp_c=air_c, **dates, **columns))


def at(km_north):
    return {"latitude": 47 + km_north / 111.2, "longitude": 11.0}


def served(feed, site="span", **options):
    with feed.project.warehouse.read() as session:
        forecasts = Forecasts(session, feed.project.settings)
        return forecasts, rows_of(forecasts, session, site, **options)


def air(feed, site="span"):
    return set(served(feed, site)[1]["air_temp_c"])


@pytest.mark.parametrize("site", ["span", "T1"])
@pytest.mark.parametrize(("age", "wanted"), [(DAY / 2, 5), (2 * DAY, 30), (6 * DAY, 30)])
@pytest.mark.parametrize("claim", ["nearer", "named"])
def test_only_a_fresh_forecast_wins_by_being_nearer_or_named(feed, site, claim, age, wanted):
    feed.put(issue(TODAY, 30, **at(3)), "forecasts/grid.csv")
    if claim == "named":
        feed.deliver(issue(TODAY - age, 5), f"forecasts/{site}.csv")
    else:
        feed.deliver(issue(TODAY - age, 5, **at(1)), "forecasts/other.csv")
    assert air(feed, site) == {wanted}


def test_a_fresh_forecast_out_of_reach_is_no_rival(feed):
    feed.put(issue(TODAY, 30, **at(300)), "forecasts/grid.csv")
    feed.deliver(issue(TODAY - 6 * DAY, 5, **at(1)), "forecasts/other.csv")
    assert air(feed) == {5}
    forget(feed.project, "other.csv")
    forecasts, rows = served(feed)
    assert forecasts.sources["span"].too_far
    assert rows is None
    with feed.project.warehouse.read() as session:
        nearest = [forecasts.sources["span"].series]
        assert len(forecasts.table(session, nearest, newest_only=True)) == 240


def test_a_site_of_an_earlier_year_keeps_the_forecast_of_its_own_time(feed):
    feed.deliver(text(log(100, "2023-01-01")))
    feed.put(issue(TODAY, 30, **at(3)), "forecasts/grid.csv")
    feed.deliver(issue(pd.Timestamp("2023-01-01 00:00Z"), 5), "forecasts/span.csv")
    assert (air(feed), air(feed, "T1")) == ({5}, {30})


def test_an_issue_dated_years_ahead_makes_no_other_stale(feed):
    now = pd.Timestamp.now("UTC").floor("h")
    feed.put(issue(now + 3000 * DAY, 30), "forecasts/all.csv")
    feed.deliver(issue(now, 5), "forecasts/span.csv")
    assert air(feed) == {5}


def test_an_overwritten_forecast_keeps_each_issue_also_through_a_rebuild(feed):
    for days in 0, 1, 3:
        feed.deliver(issue(TODAY + days * DAY, days), "forecasts/span.csv")
    for _ in range(2):
        assert served(feed)[1].groupby("air_temp_c").size().to_dict() == {0: 240, 1: 240, 3: 240}
        assert set(served(feed, newest_only=True)[1]["air_temp_c"]) == {3}
        feed.rebuild("forecasts")


def test_a_later_file_wins_within_one_issue(feed):
    feed.put(issue(TODAY, 1, 2, wind_speed_ms=3.0), "forecasts/span/a.csv", 1000)
    feed.deliver(issue(TODAY, 2, 2), "forecasts/span/b.csv", 2000)
    assert served(feed)[1][["air_temp_c", "wind_speed_ms"]].to_numpy().tolist() == [[2, 3], [2, 3]]


def test_undated_forecasts_count_as_one_that_is_as_old_as_its_first_row_or_its_file(feed):
    feed.deliver(issue(TODAY, 1, 48, dated=False), "forecasts/span.csv", (TODAY + DAY).timestamp())
    written = TODAY + 1.5 * DAY
    feed.deliver(issue(TODAY + 1.75 * DAY, 2, 48, False), "forecasts/span.csv", written.timestamp())
    rows = served(feed)[1]
    assert rows["air_temp_c"].tolist() == [1] * 42 + [2] * 48
    assert rows["issued_time"].unique().tolist() == [TODAY, written]
    assert rows["issue_inferred"].all()
    assert set(served(feed, newest_only=True)[1]["issued_time"]) == {written}


def test_a_new_issue_changes_the_hashes_of_its_own_days_only(feed):
    def hashes(since=-math.inf):
        with feed.project.warehouse.read() as session:
            forecasts = Forecasts(session, feed.project.settings)
            return forecasts.day_hashes(session, {"span": since})["span"]

    feed.deliver(text(log(100, "2025-01-20")))
    feed.deliver(issue(TODAY, 1, 72), "forecasts/span/a.csv")
    before, fingerprint = hashes(), served(feed)[0].fingerprint("span")
    first, second, third = before
    assert first == TODAY.timestamp()
    feed.deliver(issue(TODAY + DAY, 2, 24), "forecasts/span/b.csv")
    after = hashes()
    assert [day for day in after if after[day] != before[day]] == [second]
    assert served(feed)[0].fingerprint("span") != fingerprint
    both = f"{int(after[first], 16) + int(after[second], 16):x}"
    assert hashes(since=third) == {-math.inf: both, third: after[third]}
    feed.rebuild("forecasts")
    assert hashes() == after


@pytest.mark.parametrize("members", [(5, 30), (30, 5)])
def test_a_tables_warmest_member_counts_beside_another_sites_grid(tmp_path, members):
    feed = GridFeed(tmp_path, f"{SITES}[stations.Elm]\nlatitude = 41.5\nlongitude = -93.5\n")
    start = ISSUED.tz_localize("UTC")
    one, other = (
        issue(start, air_c, 3, site=f"member {number}", **at(1))
        for number, air_c in enumerate(members)
    )
    feed.put(one + other.partition(b"\n")[2], "forecasts/ensemble.csv")
    feed.send(dataset(t=("air_temperature", "K", 280)))
    with feed.project.warehouse.read() as session:
        forecasts = Forecasts(session, feed.project.settings)
        rows = forecasts.table(session, [forecasts.serving(name) for name in ("span", "Elm")])
    assert set(rows["air_temp_c"][rows["source"] == 0]) == {30}
    assert (rows["source"] == 1).sum() == 3
