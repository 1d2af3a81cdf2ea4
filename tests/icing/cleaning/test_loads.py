import numpy as np
import pytest
from pytest import approx

from icing.records import SITE, STORM, TARE_N, Result, between, days, draw, newtons, weigh
from spanwatch.errors import Refused
from spanwatch.icing.cleaning.loads import Span
from spanwatch.settings.icing import TerminalSettings

LATE_STORM = [(0, 0), (12, 0), (15.5, 12), (16, 0), (22, 0)]
AIRS = [-5.0, 5.0, np.nan]


def assert_one_storm(result, start=12):
    assert result.statuses == ["accepted"]
    assert result.events.peak_mm[0] == approx(12, abs=0.4)
    assert days(result.events, "start_time") == approx([start], abs=0.25)
    assert result.events.hours[0] == approx(96, abs=8)


def test_thickness_is_that_of_a_sleeve_of_ice_of_the_same_weight():
    mm = np.array([0, 0.5, 10, 50])
    assert Span.of("T", SITE).thickness_mm(newtons(mm)) == approx(mm)


@pytest.mark.parametrize("air_c", AIRS)
@pytest.mark.parametrize("drift_mm_per_day", [-0.08, 0, 0.08])
def test_a_drifting_tare_is_not_ice(drift_mm_per_day, air_c):
    frame = weigh([(0, 0), (40, 0), (43.5, 12), (44, 0), (60, 0)], air_c=air_c)
    frame["tension_n"] += days(frame) * drift_mm_per_day * newtons(1)
    assert_one_storm(Result(frame), start=40)


def test_a_daily_swing_of_the_cell_is_not_ice():
    frame = weigh(LATE_STORM)
    frame["tension_n"] += newtons(0.4) * np.sin(2 * np.pi * days(frame))
    events = Result(frame).events
    assert events.status.tolist() == ["accepted"]
    assert events.hours[0] == approx(96, abs=16)


def test_swing_and_tilt_are_taken_out_of_the_tension():
    # The string lines up with the sum of the weight, the wind across and the pull along the line.
    frame = weigh(LATE_STORM)
    down = frame.tension_n
    across = 6000 * between(frame, 3, 6) + 3000 * between(frame, 13, 15)
    along = -2500 * between(frame, 5, 14)
    frame = frame.assign(
        tension_n=np.sqrt(down**2 + across**2 + along**2),
        swing_deg=np.degrees(np.arctan2(across, down)),
        tilt_deg=np.degrees(np.arctan2(along, np.hypot(across, down))),
    )
    frame.loc[500:502, "swing_deg"] = np.nan
    result = Result(frame)
    assert result.readings.load_n.to_numpy() == approx(down, rel=0.003)
    assert_one_storm(result)


@pytest.mark.parametrize("air_c", AIRS)
@pytest.mark.parametrize("outage_hours", [0, 4])
@pytest.mark.parametrize("step_n", [-3000, -500, 500, 3000])
@pytest.mark.parametrize("day", [6, 19])
def test_a_replaced_cell_is_flagged_and_is_no_event(day, step_n, outage_hours, air_c):
    frame = weigh(LATE_STORM, air_c=air_c)
    frame["tension_n"] += step_n * (days(frame) >= day)
    result = Result(frame[~between(frame, day - outage_hours / 24, day)])
    assert_one_storm(result)
    assert result.flags == {"tare_step": 1}
    assert days(result.readings.dropna(subset="flag")) == approx([day])


def test_a_new_cell_leaves_the_live_thickness_within_two_hours():
    frame = weigh([(0, 0), (6, 0)])
    frame["tension_n"] += 3000 * (days(frame) >= 3)
    readings = Result(frame).readings
    assert readings.raw_mm[days(readings) > 3 + 2 / 24].abs().max() < 0.3


@pytest.mark.parametrize("step_n", [-1500, 1500])
def test_a_cell_replaced_under_ice(step_n):
    frame = weigh(LATE_STORM)
    frame["tension_n"] += step_n * (days(frame) >= 14)
    result = Result(frame)
    assert_one_storm(result)
    assert result.flags == {"tare_step": 1}
    assert result.features.p_d[0] == 0


def test_a_step_across_a_long_outage_is_ice_until_a_thaw():
    frame = weigh([(0, 0), (14, 0)])
    frame["tension_n"] += 3000 * (days(frame) >= 5)
    frame = frame[~between(frame, 4, 5)]
    frozen = Result(frame)
    assert frozen.statuses == ["in_progress"]
    assert frozen.flags == {"uncertain": (days(frame) >= 5).sum()}
    assert "5 mm of it appeared during an outage" in frozen.readings.flag_reason.iloc[-1]
    thawed = Result(frame.assign(air_temp_c=np.where(days(frame) > 10, 6.0, -4.0)))
    assert thawed.events.empty
    assert thawed.flags["tare_step"] == 1
    assert thawed.readings.flag[days(thawed.readings) > 11].isna().all()


@pytest.mark.parametrize("left_mm", [0, 5])
def test_sudden_shedding_is_not_a_replaced_cell(left_mm):
    result = Result(
        weigh(
            [(0, 0), (3, 0), (5, 12), (6, 12), (6.001, left_mm), (8, left_mm), (8.001, 0), (11, 0)]
        )
    )
    assert result.flags == {}
    assert result.statuses == ["accepted"]
    assert result.events.peak_mm[0] == approx(12, abs=0.2)
    assert result.readings.tare_n.to_numpy() == approx(TARE_N, abs=40)


@pytest.mark.parametrize("day", [0, 5, 14])
@pytest.mark.parametrize(
    ("flag", "value", "rows"),
    [("dropout", 0, 1), ("dropout", 0, 15), ("spike", 4e4, 4), ("spike", 6e3, 4)],
)
def test_a_brief_fault_of_the_cell_moves_no_tare(flag, value, rows, day):
    frame = weigh(LATE_STORM)
    first = 144 * day + (10 if flag == "spike" else 0)
    frame.loc[first : first + rows - 1, "tension_n"] = value
    result = Result(frame)
    assert result.flags == {flag: rows}
    assert_one_storm(result)
    assert result.readings.raw_mm[2230] == approx(12, abs=0.4)


@pytest.mark.parametrize("value", [7000, 13_000])
def test_a_stuck_cell_is_no_event(value):
    frame = weigh(LATE_STORM)
    frame.loc[between(frame, 4, 7), "tension_n"] = value
    result = Result(frame)
    assert result.flags == {"stuck": 3 * 144}
    assert_one_storm(result)


@pytest.mark.parametrize(("last_day", "status"), [(52, "accepted"), (43, "in_progress")])
@pytest.mark.parametrize("grown_by", [6, 44])
def test_a_forty_day_load_is_not_taken_for_tare(grown_by, last_day, status):
    corners = [(0, 0), (4, 0), (grown_by, 16), (44.001, 16), (45, 0), (52, 0)]
    frame = weigh(corners)
    result = Result(frame[days(frame) <= last_day])
    assert result.statuses == [status]
    assert result.events.hours[0] > 36 * 24
    assert result.events.peak_mm[0] == approx(16, abs=1.2)


@pytest.mark.parametrize(
    "corners",
    [
        [(0, 8), (2, 14), (3, 0), (8, 0)],
        [(0, 8), (2, 14), (2.001, 0), (8, 0)],
        [(0, 14), (4, 14), (4.5, 0), (8, 0)],
        [(0, 14), (25, 0), (30, 0)],
    ],
)
def test_a_load_that_starts_iced(corners):
    result = Result(weigh(corners))
    assert result.statuses == ["start_unseen"]
    assert result.events.peak_mm[0] == approx(14, abs=0.4)
    assert result.flags == {}


def test_the_live_thickness_uses_no_later_reading():
    frame = weigh(LATE_STORM, air_c=3.0)
    frame["tension_n"] += 2000 * (days(frame) >= 6) + 20 * days(frame)
    whole = Result(frame).readings.raw_mm
    for rows in 3, 200, 866, 900, 2000, 2310:
        np.testing.assert_array_equal(Result(frame[:rows]).readings.raw_mm, whole[:rows])


def test_a_reported_thickness_needs_no_settings_and_outranks_the_load():
    frame = draw(STORM).assign(tension_n=weigh([(0, 0), (10, 0)]).tension_n)
    for site in SITE, TerminalSettings():
        result = Result(frame, site)
        assert result.statuses == ["accepted"]
        assert result.tables["icing_terminals"].source[0] == "thickness"


def test_the_load_stands_in_where_the_thickness_has_stopped():
    frame = weigh(LATE_STORM).assign(thickness_mm=draw([(0, 0), (5, 0)]).thickness_mm)
    assert_one_storm(Result(frame))
    assert "weight_span_m" in Result(frame, TerminalSettings()).notes[0]


def test_a_load_without_its_settings_is_refused_by_their_names():
    with pytest.raises(Refused, match=r'conductor and weight_span_m under \[terminals."T"\]'):
        Result(weigh(STORM), TerminalSettings())
    with pytest.raises(Refused, match="without weight_span_m"):
        Result(weigh(STORM), TerminalSettings(conductor="Drake"))
