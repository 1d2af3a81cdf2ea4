"""Cleaning a record a piece at a time, and its training cutoffs. All records are simulated."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from spanwatch.clocks.zones import DAY_S
from spanwatch.settings.periods import ALWAYS, Logged, Period
from spanwatch.thermal import readings
from spanwatch.thermal.readings import record
from spanwatch.thermal.readings.alignment import seconds
from spanwatch.thermal.readings.faults import MEASURED
from stored import screened, within
from thermal.stations import SITE, frame_of, logs

PERIODS = (Period(ALWAYS, SITE),)
DAY = 1440


class Store:
    """Keeps rows and days between updates, as the warehouse does."""

    def __init__(self):
        self.rows, self.checkpoints = None, []

    def update(self, frame, periods=PERIODS, log=()):
        outcome = record.update_station("s", screened(frame), periods, log, True, self.checkpoints)
        (self.status,) = outcome.tables.pop("station_status")
        outcome.tables = {name: table.to_pandas() for name, table in outcome.tables.items()}
        self.written = rows = readings.joined(outcome)
        if outcome.replaced:
            times = outcome.replaced["thermal_readings"]
            assert times == outcome.replaced["thermal_baseline"]
            kept = self.rows[~within(self.rows["time"], times)]
            rows = pd.concat([kept, rows]).sort_values("time", ignore_index=True)
        self.rows, self.redone = rows, set(outcome.checkpoints) - set(self.checkpoints)
        self.checkpoints, self.notes = outcome.checkpoints, outcome.notes
        return self


def troubled(rng, minutes):
    """Five days with faults of each kind in each sensor, most of them across a midnight."""
    raw = logs(days=5, minutes=minutes)
    day = DAY // minutes
    for name in raw.columns[1:]:
        for fault in ("zero", "gap", "stuck", "jump"):
            first = rng.integers(1, 5) * day - rng.integers(day // rng.choice([1, 12, 12]))
            rows = slice(
                first, first + int(rng.choice([5, 60, 400, 3000]) * rng.random() / minutes)
            )
            values = {"zero": 0.0, "gap": np.nan, "stuck": raw.loc[first, name]}
            raw.loc[rows, name] = values.get(fault, 3 * raw.loc[rows, name] + 20)
        raw.loc[raw.index % rng.choice([1, 1, 3]) != 0, name] = np.nan
    return raw


@pytest.mark.parametrize("seed", range(9))
def test_appends_and_corrections_in_any_order_equal_one_pass(seed):
    rng = np.random.default_rng(seed)
    raw = troubled(rng, (2, 10, 60)[seed % 3])
    clock, count = seconds(raw["time"]), len(raw)
    periods = [*PERIODS, Period(rng.choice(clock), SITE.model_copy(update={"emissivity": 0.5}))]
    periods = periods[: 1 + seed % 2]
    start = rng.choice(clock)
    log = [Logged("exclude", start, start + rng.uniform(0, DAY_S))]

    midnights = np.arange(1, 5) * count // 5
    edges = np.unique([*rng.integers(1, count, 4), *(midnights + rng.integers(-3, 4, 4))])
    pieces = np.split(np.arange(count), edges)
    order = np.argsort(np.arange(len(pieces)) + rng.normal(0, seed // 3 * 2, len(pieces)))
    first_sent = raw.copy()
    first_sent.loc[rng.integers(count, size=6), raw.columns[1:]] = 0.0
    store, arrived = Store(), np.zeros(count, bool)
    for piece in order:
        arrived[pieces[piece]] = True
        store.update(first_sent[arrived], periods)
    # Then a day is taken back, the zeros are corrected, and the operator excludes a stretch.
    steps = [(first_sent[clock // DAY_S != start // DAY_S], ()), (raw, ()), (raw, log)]
    for now, logged in steps:
        ours, whole = store.update(now, periods, logged), Store().update(now, periods, logged)
        pd.testing.assert_frame_equal(ours.rows, whole.rows, check_exact=True)
        assert ours.checkpoints == whole.checkpoints
        assert (ours.status, ours.notes) == (whole.status, whole.notes)
    assert store.rows["flag"].nunique() > 5


def test_an_update_costs_only_the_days_that_it_touches(monkeypatch):
    raw = logs(days=16)
    store = Store().update(raw[:-5])
    monkeypatch.setattr(record, "clean_day", cleaning := Mock(wraps=record.clean_day))
    assert len(store.update(raw).written) == 5
    assert len(store.redone) == cleaning.call_count == 1
    assert not store.update(raw).redone
    assert cleaning.call_count == 1

    late = Store().update(raw.drop(index=4 * DAY + 300)).update(raw)
    assert len(late.written) == DAY
    assert len(late.redone) <= 6


def test_a_days_checksum_changes_with_its_rows_and_no_other_days():
    raw = logs()
    before = record.day_hashes(Store().update(raw).checkpoints)
    raw.loc[DAY + 600, "wind_speed_ms"] += 0.5
    after = record.day_hashes(Store().update(raw).checkpoints)
    same = [before[day] == after[day] for day in before]
    assert same == [True, False, True]


@pytest.mark.parametrize(
    ("quantity", "change", "fault", "known_after"),
    [
        ("air_temp_c", lambda values: values.iloc[0], "stuck", 18),
        ("air_temp_c", lambda values: values + 30, "jump", 2),
        ("wind_speed_ms", lambda values: 0.0, "dropout", 0),
        (MEASURED, lambda values: 31.7, "stuck", 0),
    ],
)
def test_a_fault_that_lasts_for_weeks_stays_flagged(quantity, change, fault, known_after):
    raw = logs(days=16, minutes=10)
    raw["wind_speed_ms"] += 1
    raw.loc[286:, quantity] = change(raw.loc[286:, quantity])
    flags = frame_of(raw)[quantity.rpartition("_")[0] + "_flag"]
    assert set(flags[286 + known_after :]) == {fault}


def test_a_sensor_is_remembered_across_a_month_without_rows():
    raw = logs()
    raw.loc[2000:, "time"] += pd.Timedelta(days=30)
    raw.loc[2000, "current_a"] = 9000.0
    raw.loc[2000:, "humidity_pct"] = np.nan
    frame = frame_of(raw)
    assert frame.loc[2000, "current_flag"] == "spike"
    assert set(frame.loc[2000:, "humidity_flag"]) == {"missing"}


def spans(raw, ends):
    """Each different training span and `settled`, as the rows before each end arrive."""
    store = Store()
    rows = [store.update(raw[:end]).status for end in ends]
    return {row.training_hash for row in rows}, {row.settled for row in rows}


@pytest.mark.parametrize(
    ("quantity", "before", "after", "value"),
    [
        (MEASURED, 20, 90, 31.7),
        (MEASURED, 200, 90, 31.0),
        (MEASURED, 3, 3, 95.0),
        ("current_a", 20, 90, 0.0),
    ],
)
def test_the_span_stays_though_later_rows_flag_the_end_of_its_day(quantity, before, after, value):
    raw = logs().round({MEASURED: 0 if value == 31 else 2})
    raw.loc[2 * DAY - before : 2 * DAY + after, quantity] = value
    if quantity == "current_a":
        raw.loc[2 * DAY - before : 2 * DAY - 1, MEASURED] = raw["air_temp_c"]
        raw.loc[2 * DAY : 2 * DAY + after, MEASURED] += 15
    flags = [frame_of(raw[:end])["conductor_temp_flag"][: 2 * DAY] for end in (2 * DAY, None)]
    assert flags[0].count() < flags[1].count()
    ends = [2 * DAY + minutes for minutes in (0, 1, 10, 50, 100, 400, DAY - 1)]
    assert [len(each) for each in spans(raw, ends)] == [1, 1]
    assert [len(each) for each in spans(raw, [*ends, 3 * DAY])] == [2, 2]


def test_an_archive_that_ends_at_23_59_loses_two_hours_and_says_so():
    raw = logs()
    store = Store().update(raw)
    last = raw["time"].iloc[-121]
    assert store.status.training_until == last.timestamp()
    assert f"after {last:%Y-%m-%d} 21:59 UTC" in store.notes[-1]


def test_a_record_within_one_day_waits_for_its_end():
    store = Store().update(logs()[:1300])
    assert (store.status.training_hash, store.status.waiting) == (None, True)
    assert "midnight" in store.notes[-1]


@pytest.mark.parametrize("reads", [np.nan, 0.0])
def test_a_station_whose_sensor_came_down_keeps_its_span(reads):
    raw = logs(days=5)
    raw.loc[DAY + 600 :, MEASURED] = reads
    assert len(spans(raw, [2 * DAY, 2 * DAY + 10, 3 * DAY + 10, 5 * DAY])[0]) == 1
    assert not any("learned" in note for note in Store().update(raw).notes)


def test_the_cut_waits_for_a_logger_that_lags():
    raw, store, seen = logs(), Store(), []
    for end in range(2 * DAY - 120, 2 * DAY + 480, 60):
        now = raw[:end].copy()
        now.loc[end - 300 :, MEASURED] = np.nan
        seen.append(store.update(now).status.training_hash)
    assert len(set(seen)) == 2


def test_the_training_hash_tells_whether_the_same_rows_are_still_stored():
    raw = logs()
    planned = Store().update(raw[: 2 * DAY + 5]).status.training_hash
    assert planned == Store().update(raw[:-5]).status.training_hash
    raw.loc[DAY + 600, MEASURED] += 0.5
    assert planned != Store().update(raw[:-5]).status.training_hash


def test_priors_come_from_the_first_two_weeks_alone():
    raw, store = logs(days=16, minutes=10), Store()
    early, first, later = (store.update(raw[: days * 144]).status for days in (13, 15, 16))
    assert early.prior_hash is None
    for name in ("prior_since", "prior_until", "prior_hash"):
        assert getattr(first, name) == getattr(later, name)
    assert first.prior_until - raw["time"].iloc[0].timestamp() >= 14 * DAY_S
