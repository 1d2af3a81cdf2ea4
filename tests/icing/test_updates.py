"""Updates of a terminal from its checkpoints, against one pass over its whole record."""

from datetime import datetime
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from icing.records import SITE, START, days, draw, newtons, weigh
from spanwatch.arrays import column
from spanwatch.clocks.fleet import Record
from spanwatch.clocks.readings import Clock, Screened
from spanwatch.clocks.zones import DAY_S
from spanwatch.exports.merge import microseconds
from spanwatch.forecast.sample import members
from spanwatch.icing import updates, windows
from spanwatch.icing.frames import from_rows
from spanwatch.icing.terminal import analyse
from spanwatch.settings.icing import IcingSettings, Terminal, TerminalSettings
from spanwatch.settings.periods import Logged, as_periods
from spanwatch.simulation.fleet import simulate_terminal
from spanwatch.tables.base import WEATHER
from stored import within

MONTH = 3  # seasons start on days 60, 425 and 790 of a record
BOUNDARY = 60


@pytest.fixture(autouse=True)
def short_windows(monkeypatch):
    monkeypatch.setattr(windows, "FEWEST_ROWS", 500)


class Feed:
    """A terminal's tables, kept up to date as the warehouse keeps them."""

    def __init__(self, site=SITE, log=(), name="T"):
        self.terminal = Terminal(name, IcingSettings(), as_periods(site), log, "UTC", MONTH)
        self.tables, self.checkpoints = {}, []

    def update(self, frame):
        columns = {name: column(frame, name) for name in frame.columns.drop("time")}
        columns["time"] = microseconds(frame)
        raw = Screened(columns, [], Clock(*(columns["time"][[0, -1]] / 1e6).tolist()))
        with patch.object(windows, "clean_window", wraps=windows.clean_window) as clean:
            outcome = updates.update_terminal(self.terminal, raw, self.checkpoints, "")
        self.read = sum(len(call.args[1]["time"]) for call in clean.call_args_list)
        self.tables = {name: self.kept(name, outcome.replaced) for name in self.tables}
        self.written = {
            table.name: from_rows(table, list(map(naive, rows)))
            for table in updates.SMALL_TABLES
            if (rows := outcome.tables[table.name])
        }
        if "icing_readings" in outcome.tables:
            self.written["icing_readings"] = outcome.tables["icing_readings"].to_pandas()
        for name, new in self.written.items():
            self.tables[name] = pd.concat([self.tables.get(name), new])
        self.checkpoints, self.notes = outcome.checkpoints, outcome.notes
        (self.status,) = outcome.tables["terminal_status"]
        return self

    def kept(self, name, replaced):
        old = self.tables[name]
        if name not in replaced:
            return old[:0]
        if "event_id" in old:
            events = self.tables["icing_events"]
            gone = events["event_id"][within(events["start_time"], replaced[name])]
            return old[~old["event_id"].isin(gone)]
        return old[~within(old["time" if "time" in old else "end_time"], replaced[name])]


def naive(row):
    return {k: v.replace(tzinfo=None) if isinstance(v, datetime) else v for k, v in row.items()}


def one_pass(raw, site=SITE, log=(), month=MONTH):
    return analyse("T", raw, IcingSettings(), site, "UTC", month, log)


def ordered(frame):
    keys = [name for name in ("time", "event_id", "end_time") if name in frame]
    return frame.sort_values(keys).reset_index(drop=True)


def storms(*starts, until):
    shapes = [[(at, 0), (at + 3, 9 + at % 5), (at + 4, 0)] for at in starts]
    return [(0, 0), *(corner for shape in shapes for corner in shape), (until, 0)]


def without(frame, first, last):
    return frame[(days(frame) < first) | (days(frame) >= last)].reset_index(drop=True)


@pytest.mark.parametrize("seed", range(6))
def test_appends_and_late_corrections_in_any_order_give_the_tables_of_one_pass(seed):
    rng = np.random.default_rng(seed)
    corners = storms(12, 40, 54 + seed * 2, 85, 370, 405, 423, 446, until=449)
    final = (weigh if seed % 2 else draw)(corners, minutes=60, seed=seed)
    final = without(without(final, 100, 360), at := rng.uniform(30, 70), at + rng.uniform(0, 9))
    column = "tension_n" if seed % 2 else "thickness_mm"
    final.loc[rng.integers(0, len(final), 30), column] *= rng.choice([0, 5, np.nan], 30)
    log = [Logged("deiced", at := START.timestamp() + 88.5 * DAY_S, at)] * (seed % 3 == 0)
    # Pieces mostly come in order, and some come wrong at first.
    ends = [*rng.integers(0, len(final), 5), *np.searchsorted(days(final), [60, 75, 439.1, 448.9])]
    pieces = np.split(np.arange(len(final)), np.unique(ends))
    order = np.argsort(np.arange(len(pieces)) + rng.normal(0, seed, len(pieces)))
    arrivals = [(pieces[at], rng.random() < 0.25) for at in order]
    arrivals += [(rows, False) for rows, wrong in arrivals if wrong]
    feed, raw, come = Feed(log=log), final.copy(), np.zeros(len(final), bool)
    for rows, wrong in arrivals:
        come[rows], raw.loc[rows, column] = True, final.loc[rows, column] * (1.3 if wrong else 1)
        feed.update(raw[come])
        whole = one_pass(raw[come], log=log)
        for name, table in whole.tables.items():
            pd.testing.assert_frame_equal(
                ordered(feed.tables.get(name, table[:0])), ordered(table), check_exact=True
            )
        assert feed.notes == whole.notes
    assert len(feed.checkpoints) == 3
    assert feed.status == Feed(log=log).update(final).status


def test_new_rows_read_one_window_and_write_one_day_and_a_correction_redoes_its_own():
    raw = draw(storms(40, 400, 770, 830, until=840.5), minutes=120)
    feed = Feed().update(raw[:-1])
    last = raw["time"].iloc[-1].timestamp()
    before = feed.status._replace(last=last, last_usable=last)
    assert len(feed.checkpoints) == 4
    assert feed.update(raw).read < 12 * 82 and feed.status == before
    assert {name: len(rows) for name, rows in feed.written.items()} == {
        "icing_readings": 7,
        "icing_terminals": 1,
    }
    raw.loc[200 * 12, "air_temp_c"] = 20
    assert feed.update(raw).read < 12 * 410
    assert set(days(feed.written["icing_readings"]) // 1) == {200}
    assert differing(before, feed.status) == {"settled", "hashes_before"}


def differing(before, after):
    return {name for name in before._fields if getattr(before, name) != getattr(after, name)}


def test_a_phases_season_hashes_follow_their_own_season_and_its_newest_day():
    raw = draw(storms(40, until=90.5), minutes=120)
    feed = Feed(name="T/A").update(raw[:-1])
    before, after = feed.status, feed.update(raw).status
    assert differing(before, after) == {"last", "last_usable", "season_hashes"}
    assert before.season_hashes[0] == after.season_hashes[0]
    raw.loc[20 * 12, "air_temp_c"] = 20
    corrected = feed.update(raw).status.settled_season_hashes
    assert np.not_equal(corrected, after.settled_season_hashes).tolist() == [True, False]


@pytest.mark.parametrize("make", [draw, weigh])
@pytest.mark.parametrize("gap", [(0, 0), (58.5, 61), (52, 66)])
def test_a_seasons_start_cuts_no_event_and_no_outage(make, gap):
    raw = without(make(storms(20, BOUNDARY - 2, 80, until=90), minutes=60), *gap)
    assert len(Feed().update(raw).checkpoints) == 2
    divided, whole = one_pass(raw).tables, one_pass(raw, month=12).tables
    assert divided["icing_events"]["status"].tolist() == whole["icing_events"]["status"].tolist()
    assert divided["icing_outages"]["end_time"].equals(whole["icing_outages"]["end_time"])
    ours, theirs = (each["icing_readings"]["thickness_mm"] for each in (divided, whole))
    np.testing.assert_allclose(ours, theirs, atol=0.2)
    counts = ["readings", "events", "breaks", "first_time", "last_valid_time"]
    assert divided["icing_terminals"][counts].equals(whole["icing_terminals"][counts])


def test_a_winter_that_resumes_under_ice_keeps_the_tare_of_the_one_before():
    raw = without(weigh(storms(20, until=380), minutes=60), 50, 350)
    raw.loc[days(raw) >= 350, "tension_n"] += newtons(15)
    feed = Feed().update(raw)
    assert len(feed.checkpoints) == 2
    assert feed.tables["icing_terminals"]["last_mm"].item() == pytest.approx(15, abs=0.3)


def test_old_loads_that_the_settings_cannot_convert_do_not_get_a_terminal_refused():
    old, new = weigh(storms(20, until=80), minutes=60), draw(storms(90, until=99), minutes=60)
    raw = pd.concat([old, new[days(new) > 80]], ignore_index=True)
    assert one_pass(raw, TerminalSettings()).tables["icing_events"]["status"].item() == "accepted"


def test_settled_changes_at_midnight_and_when_an_event_begins_or_ends():
    raw, feed = draw([(0, 0), (9.2, 0), (9.6, 8), (9.7, 0), (10.2, 0)], minutes=30), Feed()
    at = np.flatnonzero(days(raw) >= 9)
    settled = np.array([feed.update(raw[: row + 1]).status.settled for row in at])
    assert days(raw)[at[1:]][settled[1:] != settled[:-1]] == pytest.approx(
        [9.25, 9.7, 10], abs=0.07
    )


def test_what_a_model_trains_on_changes_once_a_day_however_the_terminals_deliver():
    raw = draw(storms(3, 14, until=24), minutes=240)
    # How many days late each delivers. The last has a clock that jumps ahead.
    lags = {"A": 0, "B": 0.2, "C": 0.4, "D": 0.9, "late": 4, "ahead": 0}
    seen = []
    for now in np.arange(14.5, 17.5, 1 / 6):
        feeds, records = {}, {}
        for name, lag in lags.items():
            rows = raw[days(raw) <= now - lag]
            if name == "ahead":
                jump = pd.to_timedelta(40 * (days(rows) > 15.5), unit="D")
                rows = rows.assign(time=rows["time"] + jump)
            feeds[name] = Feed(name=name).update(rows).status
            records[name] = Record(*(rows["time"].iloc[at].timestamp() for at in (0, -1)))
        seen.append(members(records, feeds.values()))
    assert sum(a != b for a, b in zip(seen, seen[1:], strict=False)) == 3
    cuts = {each.name: (each.cutoff - START.timestamp()) / DAY_S for each in seen[-1]}
    assert cuts == dict.fromkeys(lags, 16) | {"late": 10}


def test_false_zeros_do_not_hide_an_offset_that_is_higher_than_in_the_winters_around():
    winters = [simulate_terminal(3, year=year, iced_at_end=False) for year in (2021, 2022, 2023)]
    raw, truth = (pd.concat(getattr(w, name) for w in winters) for name in ("readings", "truth"))
    found = one_pass(raw, month=7).tables["icing_events"]["start_time"].to_numpy()
    assert abs(found - truth["start_time"].to_numpy()).max() < pd.Timedelta(hours=12)


def test_a_terminal_with_wrong_settings_does_not_rewrite_its_season():
    raw = weigh(storms(until=9.5))
    raw["tension_n"] *= 9.81
    feed = Feed().update(raw[:-30])
    assert len(feed.update(raw).written["icing_readings"]) == 73
    assert (feed.tables["icing_readings"]["flag"] == "implausible").all()


@pytest.mark.parametrize("name", [*(column.name for column in WEATHER), "precipitation_type"])
def test_a_correction_of_any_weather_rewrites_its_day(name):
    raw = draw(storms(3, until=9), minutes=30).assign(**{name: 1.0})
    feed = Feed().update(raw)
    for value in (2, np.nan):
        raw.loc[60, name] = value
        assert set(days(feed.update(raw).written["icing_readings"]) // 1) == {1}


def test_a_correction_of_the_weather_just_after_an_event_rewrites_that_event_alone():
    raw = draw(storms(3, 12, until=20), minutes=30)
    feed = Feed().update(raw)
    first = feed.tables["icing_events"].iloc[0]
    raw.loc[raw["time"] == first["end_time"] + pd.Timedelta(hours=1.5), "air_temp_c"] = 10
    assert feed.update(raw).written["icing_events"]["event_id"].tolist() == [first["event_id"]]
    segments = feed.written["icing_segments"]
    assert segments["end_air_temp_c"].iloc[-1] == pytest.approx(-2)
