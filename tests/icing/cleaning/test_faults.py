import numpy as np
import pytest
from pytest import approx

from icing.records import STORM, Result, between, days, draw


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize(
    ("flag", "value", "rows"),
    [
        ("spike", 45, 1),
        ("spike", 45, 3),
        ("spike", 3, 1),
        ("dropout", 0, 1),
        ("dropout", 0, 12),
        ("dropout", -99, 2),
        ("out_of_range", 999, 2),
        ("out_of_range", -999, 1),
    ],
)
def test_a_brief_fault_is_flagged_kept_and_repaired(flag, value, rows, noise):
    sound = draw(STORM, noise=noise)
    faulty = sound.copy()
    faulty.loc[800 : 799 + rows, "thickness_mm"] = value
    result = Result(faulty)
    assert result.flags == {flag: rows}
    assert (result.readings.raw_mm[800 : 800 + rows] == value).all()
    assert result.readings.thickness_mm[800] == approx(sound.thickness_mm[800], abs=0.2)
    parameters = ["t_max", "a", "p_d", "u_d", "v_d", "s"]
    assert result.features[parameters].values == approx(
        Result(sound).features[parameters].values, abs=0.02
    )


def test_spikes_on_a_bare_line_are_no_event():
    frame = draw([(0, 0), (5, 0)])
    spikes = [0, 100, 102, 300, 301, 302, len(frame) - 1]
    frame.loc[spikes, "thickness_mm"] = [30, 20, 50, 10, 40, 25, 60]
    result = Result(frame)
    assert result.events.empty
    assert result.readings.flag.dropna().index.tolist() == spikes


def test_a_long_dropout_breaks_an_event_but_does_not_split_it():
    frame = draw([(0, 0), (2, 0), (9, 20), (10, 0), (12, 0)])
    frame.loc[between(frame, 5, 6), "thickness_mm"] = 0
    result = Result(frame)
    assert result.flags == {"dropout": 144}
    assert result.statuses == ["gap"]


@pytest.mark.parametrize("regrowth", [0, 8])
def test_sudden_shedding_is_no_fault(regrowth):
    frame = draw([(0, 0), (2, 0), (5, 20), (5.001, 0), (5.1, 0), (6, regrowth), (7, 0), (9, 0)])
    result = Result(frame.assign(thickness_mm=frame.thickness_mm.clip(lower=0)))
    assert result.flags == {}
    assert result.statuses == ["accepted"]
    assert days(result.events, "peak_time") == approx([5], abs=0.05)


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("until", [4, 99])
def test_a_stuck_value_is_no_event(noise, until):
    frame = draw([(0, 0), (6, 0)], noise=noise)
    stuck = between(frame, 2, until)
    frame.loc[stuck, "thickness_mm"] = 7.3
    result = Result(frame)
    assert result.events.empty
    assert result.flags == {"stuck": stuck.sum()}


def test_a_stuck_value_with_faults_of_its_own_is_no_event():
    frame = draw([(0, 0), (6, 0)])
    frame.loc[between(frame, 2, 4), "thickness_mm"] = 7.3
    frame.loc[[300, 400, 410, 570], "thickness_mm"] = [0, 50, 0, 0]
    assert Result(frame).events.empty


def test_a_record_of_one_value_is_stuck():
    result = Result(draw([(0, 8), (5, 8)], noise=0))
    assert result.events.empty
    assert "no usable" in result.notes[0]


def test_a_sensor_that_freezes_in_a_storm_leaves_a_broken_event():
    frame = draw(STORM)
    frozen = between(frame, 5, 8)
    frame.loc[frozen, "thickness_mm"] = frame.thickness_mm[frozen].iloc[0]
    result = Result(frame)
    assert result.flags == {"stuck": frozen.sum() - 1}
    assert result.statuses == ["end_unseen"]
    assert days(result.events, "end_time") == approx([5])


@pytest.mark.parametrize(("noise", "digits"), [(0, 2), (0.01, 1), (0.05, 1)])
def test_steady_ice_is_not_stuck(noise, digits):
    frame = draw([(0, 0), (2, 0), (3, 10), (8, 10), (8.001, 0), (10, 0)], noise=noise)
    frame.loc[days(frame) > 8, "air_temp_c"] = 3.0
    result = Result(frame.assign(thickness_mm=np.round(frame.thickness_mm, digits)))
    assert result.flags == {}
    assert result.statuses == ["accepted"]


@pytest.mark.parametrize(("noise", "status"), [(0.05, "end_unseen"), (0, "accepted")])
def test_lasting_zeros_in_a_thaw_are_a_dead_sensor_only_if_it_jitters_when_bare(noise, status):
    frame = draw(STORM, noise=noise)
    frame.loc[days(frame) > 6, ["thickness_mm", "air_temp_c"]] = 0, 3
    assert Result(frame).statuses == [status]
