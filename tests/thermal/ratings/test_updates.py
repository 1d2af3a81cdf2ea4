"""Rating a record a part at a time gives what one pass over it does. All data is simulated."""

import json
import math
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from spanwatch.checkpoints import Checkpoint, last_midnight
from spanwatch.settings.periods import ALWAYS, Period
from spanwatch.settings.thermal import ThermalSettings
from spanwatch.simulation.line import simulate
from spanwatch.tables.ratings import RatingStatus
from spanwatch.thermal import readings
from spanwatch.thermal.neighbours import neighbours
from spanwatch.thermal.ratings import capacity
from spanwatch.thermal.ratings.reference import ReferenceWeather
from spanwatch.thermal.ratings.updates import (
    LookBack,
    closed_parts,
    estimate_and_rate,
    rate_open_part,
)
from spanwatch.thermal.readings.alignment import seconds
from spanwatch.thermal.readings.faults import Rows
from stored import screened
from thermal.rating_trials import STATION, changed, frame_of

DAY, DAYS = 72, 70  # rows of 20 minutes
ONE_SITE = [Period(ALWAYS, STATION)]


@cache
def logs():
    return simulate(DAYS, 2, sensor_days=DAYS).raw.iloc[::20].reset_index(drop=True)


def days(first, last=DAYS):
    return slice(int(first * DAY), int(last * DAY) - 1)


def rate_part(*arguments):
    return estimate_and_rate(RatingStatus("s"), *arguments).tables


def between(rows, start, end):
    time = seconds(rows["time"])
    return rows[(time >= start) & (time < end)].reset_index(drop=True)


class Project:
    """Keeps checkpoints as the pipeline does, and rates the parts that have changed."""

    def __init__(self, models, periods=ONE_SITE):
        self.models, self.periods = models, periods
        self.checkpoints, self.parts, self.solved = [], {}, 0

    def update(self, frame, other):
        def load(since, until):
            own, theirs = (between(rows, since, until) for rows in (frame, other))
            return Rows.of(own), ReferenceWeather(None, [Rows.of(theirs)])

        last, hashes = seconds(frame["time"])[-1], {"other": screened(other).days}
        stored, until = self.checkpoints, last_midnight(last)
        self.checkpoints = closed_parts(
            screened(frame).days, hashes, until, self.periods, load, stored
        )
        self.states = [LookBack(), *(each.load(LookBack) for each in self.checkpoints)]
        self.solved, put_up = 0, readings.record_start(self.periods, last)
        for state, checkpoint in zip(self.states, [*self.checkpoints, None], strict=True):
            if checkpoint not in stored:
                rows = state.lead(*load(state.lead_in, checkpoint.end if checkpoint else math.inf))
                rated = rate_part(*rows, self.periods, self.models, put_up)
                self.parts[state.start] = rated
                self.solved += len(rated.get("thermal_ratings", ()))
        return self

    def table(self, name):
        return pd.concat((self.parts[s.start].get(name) for s in self.states), ignore_index=True)

    def totals(self):
        return [row for s in self.states for row in self.parts[s.start].get("rating_totals", ())]


def heatwave_then_dead_sensors(raw, other):
    hot = raw.loc[days(2, 3), "air_temp_c"]
    raw.loc[hot.index, "air_temp_c"] = hot + 30 * np.sin(np.linspace(0, np.pi, len(hot))) ** 2
    raw.loc[days(20), "conductor_temp_c"] = np.nan
    raw.loc[days(30), "current_a"] = 0.0
    raw.loc[days(40, 68), "air_temp_c"] = np.nan
    return raw, other


def thermometer_drifts_from_its_neighbour(raw, other):
    raw.loc[days(35), "air_temp_c"] -= np.linspace(0, 12, 35 * DAY)
    return raw, other[
        (other.index >= 15 * DAY) & (other.index // DAY % 9 == 0) | (other.index > 60 * DAY)
    ]


def hot_sensor_stops_and_the_feed_breaks(raw, other):
    raw.loc[days(66, 67), "conductor_temp_c"] += np.linspace(0, 25, DAY)
    raw.loc[days(67), "conductor_temp_c"] = np.nan
    return raw.drop(index=range(30 * DAY, 64 * DAY)), other


@pytest.mark.parametrize(
    ("trouble", "site", "twin"),
    [
        (heatwave_then_dead_sensors, changed(assumed_wind_ms=0.6), False),
        (thermometer_drifts_from_its_neighbour, STATION, True),
        (hot_sensor_stops_and_the_feed_breaks, STATION, True),
        (hot_sensor_stops_and_the_feed_breaks, changed(latitude=None), False),
    ],
)
@pytest.mark.parametrize("restrung", [False, True])
def test_what_happened_long_ago_still_counts(models, trouble, site, twin, restrung):
    raw, other = trouble(logs().copy(), logs().assign(air_temp_c=logs()["air_temp_c"] + 2))
    periods = [Period(ALWAYS, site)]
    if restrung:
        older = site.model_copy(update={"anemometer": "Serial 1"})
        periods = [Period(ALWAYS, older), Period(seconds(logs()["time"])[25 * DAY + 7], site)]
    frame = readings.joined(readings.prepare("s", raw, periods, True))
    other, models = frame_of(other, site), models if twin else {}
    project = Project(models, periods).update(frame, other)
    reference = ReferenceWeather(None, [Rows.of(other)])
    whole = rate_part(Rows.of(frame), reference, periods, models, periods[-1].start)
    assert project.states[-1].lead_in > seconds(frame["time"])[10 * DAY]
    assert project.states[-1].disproved == (site.assumed_wind_ms is not None and not restrung)
    for name in ("thermal_estimates", "thermal_ratings"):
        pd.testing.assert_frame_equal(project.table(name), whole[name], rtol=1e-5, atol=1e-4)
    ours, theirs = capacity.tables(project.totals()), capacity.tables(whole["rating_totals"])
    pd.testing.assert_frame_equal(ours["thermal_capacity"], theirs["thermal_capacity"], rtol=1e-5)
    curve, exact = (each["thermal_capability"]["rating_a"].to_numpy() for each in (ours, theirs))
    assert (curve[1:] <= exact[:-1] + 1e-3).all()  # to within one per cent of the time
    assert (curve[:-1] >= exact[1:] - 1e-3).all()


@pytest.mark.parametrize("seed", range(3))
def test_appends_and_corrections_in_any_order_give_the_rows_of_one_run(models, seed):
    rng, models = np.random.default_rng(seed), models if seed == 0 else {}
    final = [frame_of(logs().assign(air_temp_c=logs()["air_temp_c"] + c), STATION) for c in (0, 4)]
    arrived = np.arange(DAYS * DAY) < rng.integers(50 * DAY, 60 * DAY)
    wrong = np.zeros((2, DAYS * DAY), bool)
    events = [("append", end) for end in (*rng.integers(60 * DAY, DAYS * DAY, 2), DAYS * DAY)]
    for who, day in (
        (0, rng.integers(10)),
        (1, rng.integers(7)),
        (rng.integers(2), rng.integers(70)),
    ):
        wrong[who, day * DAY : (day + 1) * DAY] = True
        events.append((who, day))
    arrived[(late := rng.integers(20, 45)) * DAY : (late + 3) * DAY] = False
    events.append(("late", late))

    def frames():
        return [
            rows.assign(air_temp_c=rows["air_temp_c"] + 25 * off)[arrived]
            for rows, off in zip(final, wrong, strict=True)
        ]

    project = Project(models).update(*frames())
    for kind, at in (events[index] for index in rng.permutation(len(events))):
        if kind == "append":
            arrived[50 * DAY : at] = True
        elif kind == "late":
            arrived[at * DAY : (at + 3) * DAY] = True
        else:
            wrong[kind, at * DAY : (at + 1) * DAY] = False
        project.update(*frames())
    once = Project(models).update(*final)
    for name in ("thermal_estimates", "thermal_ratings"):
        pd.testing.assert_frame_equal(project.table(name), once.table(name), check_exact=True)


def test_a_new_reading_redoes_its_day_and_a_correction_the_parts_that_it_reaches():
    frame = frame_of(logs(), STATION)
    project = Project({}).update(frame[:-1], frame[:-1])
    assert project.update(frame, frame).solved == DAY
    frame.loc[12 * DAY, "current_a"] += 1
    assert DAY < project.update(frame, frame).solved < 40 * DAY


def test_a_change_of_settings_forgets_nothing_that_was_learned_of_a_neighbour():
    raw, other = logs()[: 12 * DAY].copy(), logs()[: 12 * DAY]
    raw.loc[days(10, 12), "air_temp_c"] -= np.linspace(0, 12, 2 * DAY)
    frame, reference = frame_of(raw, STATION), ReferenceWeather(None, [Rows.of(other)])
    later = Period(seconds(raw["time"])[11 * DAY], changed(voltage_kv=400))
    same, split = (
        rate_part(Rows.of(frame), reference, periods, {}, ALWAYS)["thermal_ratings"]
        for periods in (ONE_SITE, [*ONE_SITE, later])
    )
    assert "neighbour" in same["flag"].iloc[-1]
    np.testing.assert_allclose(split["rating_a"], same["rating_a"], rtol=1e-12)


class OpenPart:
    """Keeps the rows of the last two days as the warehouse does."""

    def __init__(self, models, periods):
        self.models, self.periods, self.tables = models, periods, {}
        self.opened = Checkpoint(open_since(), math.inf, "", "[]")

    def update(self, raw, other):
        closed = [Checkpoint(-math.inf, open_since(), "", json.dumps(LookBack(open_since())))]
        frame = readings.joined(readings.prepare("s", raw, self.periods, True))
        loaded, status = (
            (Rows.of(frame), ReferenceWeather(None, [Rows.of(other)])),
            RatingStatus("s", open_since()),
        )
        outcome = rate_open_part(
            status, closed, self.opened, self.models, loaded, self.periods, ThermalSettings()
        )
        self.opened, self.written = outcome.checkpoints[-1], len(outcome.tables["thermal_ratings"])
        for name in ("thermal_estimates", "thermal_ratings"):
            ((start, _),) = outcome.replaced[name]
            kept = between(self.tables.get(name, outcome.tables[name][:0]), -math.inf, start)
            self.tables[name] = pd.concat([kept, outcome.tables[name]], ignore_index=True)
        return self


def open_since():
    return seconds(logs()["time"])[10 * DAY]


OPEN_ROW = st.integers(10 * DAY + 1, 12 * DAY)
# A column that reads so much too high from a row on, for so many rows, until it is corrected.
MISREADING = st.tuples(
    st.sampled_from(["air_temp_c", "wind_speed_ms", "current_a", "conductor_temp_c", "neighbour"]),
    st.sampled_from([0.1, 12.0, np.nan]),
    st.integers(9 * DAY, 11 * DAY),
    st.integers(1, DAY),
)


@settings(max_examples=40, deadline=None)
@given(
    st.lists(st.tuples(OPEN_ROW, MISREADING | st.none()), min_size=2, max_size=4),
    st.booleans(),
    st.none() | OPEN_ROW,
)
@example([(11 * DAY, ("neighbour", 12.0, 10 * DAY, 30)), (11 * DAY + 1, None)], False, None)
@example([(11 * DAY, ("conductor_temp_c", 12.0, 10 * DAY, 30)), (12 * DAY, None)], True, None)
@example([(12 * DAY, None), (11 * DAY - 1, None)], True, 11 * DAY)
def test_any_cut_of_arrival_leaves_the_open_rows_of_one_run(models, arrivals, has_twin, changed_at):
    periods, models = ONE_SITE, models if has_twin else {}
    if changed_at:
        later = changed(max_temp_c=70, assumed_wind_ms=0.6)
        periods = [*periods, Period(seconds(logs()["time"])[changed_at], later)]
    live = OpenPart(models, periods)
    for count, misreading in arrivals:
        raw, other = logs()[:count].copy(), logs()[:count].copy()
        if misreading:
            name, error, first, rows = misreading
            wrong, name = (other, "air_temp_c") if name == "neighbour" else (raw, name)
            wrong.loc[first : first + rows, name] += error
        live.update(raw, other)
    for name, rows in OpenPart(models, periods).update(raw, other).tables.items():
        pd.testing.assert_frame_equal(live.tables[name], rows, check_exact=True)


def test_a_new_reading_is_stored_with_no_more_than_its_hour(models):
    raw = logs()[: 11 * DAY]
    live = OpenPart(models, ONE_SITE).update(raw[:-1], raw)
    assert live.written == DAY - 1
    assert live.update(raw, raw).written == 3


def test_neighbours_are_found_across_the_date_line_and_only_within_20_km():
    places = {"a": (60, 179.9), "b": (60, -179.9), "c": (60.1, 179.9), "d": (60.3, 179.9)}
    sites = {
        name: changed(latitude=north, longitude=east) for name, (north, east) in places.items()
    }
    found = neighbours(sites | {"e": changed(latitude=None)})
    assert {name: set(near) for name, near in found.items()} == {
        "a": {"b", "c"}, "b": {"a", "c"}, "c": {"a", "b"}, "d": set(), "e": set(),
    }  # fmt: skip
