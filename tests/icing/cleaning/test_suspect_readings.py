"""No one sensor takes ice away, and a load that its span cannot have gives no thickness."""

import numpy as np
import pytest
from pytest import approx

from icing.records import SITE, STORM, TARE_N, Result, between, days, draw, newtons, weigh
from spanwatch.errors import Refused
from spanwatch.icing.cleaning.loads import Span
from spanwatch.settings.project import Settings

HELD = [(0, 0), (4, 0), (5.5, 18), (10, 18)]


def thermometer(frame, corners, seed=1):
    day, degrees = np.array(corners, float).T
    jitter = np.random.default_rng(seed).normal(0, 0.2, len(frame))
    return np.interp(days(frame), day, degrees) + jitter


@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("reads", ["stuck", 2.5, 8, 27])
def test_a_thermometer_alone_takes_no_ice_away(reads, minutes):
    frame = weigh(HELD, minutes=minutes)
    air = thermometer(frame, [(0, 5), (10, 5)])
    frame["air_temp_c"] = np.where(
        days(frame) < 3, air, 4.8 if reads == "stuck" else air - 5 + reads
    )
    result = Result(frame)
    assert result.statuses == ["in_progress"]
    assert result.readings[["raw_mm", "thickness_mm"]].iloc[-1].tolist() == approx(
        [18, 18], abs=0.5
    )


def test_nor_does_it_take_ice_that_comes_a_little_each_night():
    corners = [(0, 0)] + [(3 + n + end / 4, 1.5 * (n + end)) for n in range(10) for end in (0, 1)]
    frame = weigh([*corners, (13, 15)])
    frame["air_temp_c"] = thermometer(frame, [(0, 3), (13, 3)])
    assert Result(frame).readings.raw_mm.iloc[-1] > 13


@pytest.mark.parametrize("reads", ["stuck", 2.5])
def test_nor_ice_that_grew_during_an_outage(reads):
    frame = weigh(HELD)
    frame["air_temp_c"] = thermometer(frame, [(0, 2.5), (10, 2.5)])
    if reads == "stuck":
        frame.loc[days(frame) > 3, "air_temp_c"] = 4.8
    assert Result(frame[~between(frame, 4, 6)]).readings.raw_mm.iloc[-1] == approx(18, abs=0.5)


def test_a_load_that_outlasts_a_long_thaw_is_tare_after_all():
    frame = weigh([(0, 0), (4, 0), (6, 8), (25, 8)])
    frame["air_temp_c"] = thermometer(frame, [(0, -4), (7, -4), (8, 9), (25, 9)])
    readings = Result(frame).readings
    assert readings.raw_mm[between(readings, 7, 17)].min() > 7
    assert readings.raw_mm.iloc[-1] == approx(0, abs=0.3)


@pytest.mark.parametrize(("minutes", "hours"), [(10, 1), (60, 1), (360, 6)])
def test_ice_that_comes_fast_and_stays_is_no_new_cell(minutes, hours):
    frame = weigh([(0, 0), (3, 0), (3 + hours / 24, 12), (7, 12)], minutes=minutes)
    assert Result(frame).readings.raw_mm.iloc[-1] == approx(12, abs=0.5)


def test_a_load_that_drops_far_below_its_tare_under_ice_is_not_bare():
    frame = weigh(HELD)
    frame["air_temp_c"] = thermometer(frame, [(0, 6), (3, 6), (4, -4), (10, -4)])
    low = between(frame, 7, 8)
    frame.loc[low, "tension_n"] -= newtons(18) + 2500
    last = Result(frame[days(frame) < 7.5]).readings.iloc[-1]
    assert last.flag == "implausible" and "may be down" in last.flag_reason
    assert Result(frame).readings.raw_mm.iloc[-1] == approx(18, abs=0.5)


@pytest.mark.parametrize(
    ("factor", "words"),
    [
        (1 / 9.81, "in kgf or daN"),
        (1 / 4.448, "in lbf"),
        (1 / 1000, "in kN"),
        (1 / 9807, "in tonnes"),
        (9.81, "in N, not kgf"),
        (1000, "in N, not kN"),
        (2, "bundle is 4, not 2"),
        (0.5, "bundle is 1, not 2"),
        (4.5, "dead-end"),
    ],
)
def test_a_load_that_the_span_cannot_have_gives_its_likely_cause_and_no_ice(factor, words):
    frame = weigh(HELD)
    result = Result(frame.assign(tension_n=frame.tension_n * factor))
    assert result.events.empty
    assert result.readings[["raw_mm", "thickness_mm"]].isna().all(axis=None)
    assert result.flags == {"implausible": len(frame)}
    assert words in result.readings.flag_reason.iloc[-1] and words in result.notes[0]


@pytest.mark.parametrize("tare_n", [7000, 15_000])
def test_a_roughly_known_weight_span_is_no_fault(tare_n):
    frame = weigh(STORM)
    assert Result(frame.assign(tension_n=frame.tension_n - TARE_N + tare_n)).flags == {}


def test_a_tension_that_follows_the_air_is_named_as_a_dead_end():
    frame = weigh(STORM)
    air = 8 + 4 * np.sin(2 * np.pi * days(frame))
    frame = frame.assign(air_temp_c=air, tension_n=2 * (TARE_N - 40 * air))
    flag_reason = Result(frame).readings.flag_reason.iloc[-1]
    assert "not a suspension string" in flag_reason and "bundle" not in flag_reason


@pytest.mark.parametrize("tilt", [60, 80, -88, 275])
def test_a_string_that_lies_along_the_line_is_no_suspension_string(tilt):
    result = Result(weigh(HELD).assign(tilt_deg=tilt))
    assert result.events.empty and "not a suspension string" in result.readings.flag_reason.iloc[-1]


def test_a_stray_tilt_is_no_fault():
    frame = weigh(STORM).assign(tilt_deg=2.0)
    frame.loc[[100, 700, 701], "tilt_deg"] = [85, 88, 999]
    frame.loc[900:930, "tilt_deg"] = -9999
    assert Result(frame).flags == {}


def test_a_unit_that_changes_costs_only_the_later_readings():
    frame = weigh([*STORM, (14, 0)])
    frame.loc[days(frame) > 11, "tension_n"] /= 9.81
    result = Result(frame)
    assert result.statuses == ["accepted"]
    assert result.readings.flag.iloc[-1] == "implausible"


@pytest.mark.parametrize("part", ["地线", "左地线", "OPGW", "Earth wire", "GW1", "ground", "E"])
def test_an_earth_wire_needs_its_own_conductor(part):
    phases = {"conductor": "Drake", "bundle": 2, "weight_span_m": 300, "design_thickness_mm": 15}
    settings = Settings(terminals={"T": phases})
    assert settings.terminal(f"T/{part}").design_thickness_mm == 15
    for phase in ("A", "L2", "上相", "Phase C", "West", "lower"):
        assert settings.terminal(f"T/{phase}").conductor == SITE.conductor
    with pytest.raises(Refused, match="earth wire does not take"):
        Span.of(f"T/{part}", settings.terminal(f"T/{part}"))


def windy(fails):
    """6 mm of ice in a gale from day 6 to day 7, whose swing sensor fails half-way through."""
    frame = weigh([(0, 0), (3, 0), (4, 6), (8, 6)])
    wind = np.where(between(frame, 6, 7), 25.0, 2.0)
    across = 0.5 * 1.25 * wind**2 * (0.02814 + 0.012) * 600
    swing = np.degrees(np.arctan2(across, frame.tension_n))
    swing += np.random.default_rng(2).normal(0, 0.2, len(frame))
    if fails is not None:
        swing[days(frame) >= 6.5] = swing[days(frame) >= 6.5].iloc[0] if fails == "stuck" else fails
    tension = np.hypot(frame.tension_n, across)
    return Result(frame.assign(tension_n=tension, swing_deg=swing, wind_speed_ms=wind)).readings


@pytest.mark.parametrize("fails", [np.nan, 0.0, -9999, "stuck"])
def test_a_dead_swing_sensor_is_flagged_in_a_gale_and_hides_no_ice_after_it(fails):
    readings = windy(fails)
    gale = readings[between(readings, 6.6, 7)]
    assert (gale.flag == "no_swing").all()
    too_much = gale.thickness_mm.iloc[-1] - 6
    assert (
        too_much > 3
        and float(gale.flag_reason.iloc[-1].split("up to ")[1].split()[0]) >= too_much - 0.2
    )
    assert readings.raw_mm.iloc[-1] == approx(6, abs=0.3)
    assert readings.flag[days(readings) > 7.1].isna().all()


def test_a_sound_swing_sensor_is_not_flagged():
    readings = windy(None)
    assert readings.flag.isna().all()
    assert readings.thickness_mm[days(readings) > 4].to_numpy() == approx(6, abs=0.5)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("minutes", "digits"), [(10, 2), (10, 1), (60, 2)])
def test_a_reading_that_freezes_in_growth_is_stuck(minutes, digits, seed):
    frame = draw([(0, 0), (2, 0), (3, 24)], minutes, noise=0.1, seed=seed).round(
        {"thickness_mm": digits}
    )
    frozen = days(frame) >= 2.5
    frame.loc[frozen, "thickness_mm"] = frame.thickness_mm[frozen].iloc[0]
    assert Result(frame).flags["stuck"] >= frozen.sum() - 2


@pytest.mark.parametrize(("lull_days", "events"), [(0.3, 1), (1.3, 2), (5, 2)])
@pytest.mark.parametrize("lull_mm", [(0.4, 0.4), (0.4, 1), (1, 0.6)])
def test_storms_joined_only_by_a_day_within_the_tares_uncertainty_are_apart(
    lull_mm, lull_days, events
):
    second = 6 + lull_days
    corners = [(0, 0), (3, 0), (5, 15), (6, lull_mm[0]), (second, lull_mm[1])]
    result = Result(weigh([*corners, (second + 2, 15), (second + 3, 0), (second + 6, 0)]))
    assert result.statuses == ["accepted"] * events
    assert result.events.peak_mm.to_numpy() == approx(15, abs=0.5)
