"""Ice must be physically possible, and its shape must survive the instrument. All is simulated."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from icing.records import SITE, START, STORM, Result, between, days, draw, newtons, weigh
from spanwatch.forecast.causal import as_columns
from spanwatch.forecast.deicing import advise
from spanwatch.forecast.issue import forecast
from spanwatch.forecast.live import trusted
from spanwatch.forecast.watch import watch_list
from spanwatch.icing.terminal import analyse
from spanwatch.settings.icing import IcingSettings, TerminalSettings
from spanwatch.settings.periods import Logged
from spanwatch.simulation.habits import with_habit

BARE = [(0, 0), (12, 0)]


def jitter(frame, size, seed=1):
    return np.random.default_rng(seed).normal(0, size, len(frame))


def level(frame, *log):
    readings = analyse("T", frame, IcingSettings(), SITE, log=log).tables["icing_readings"]
    outlook = forecast("T", readings, None, site=SITE).tables["icing_outlook"]
    listed = watch_list(outlook, frame.time.iloc[-1]).tables["icing_watch_list"]
    return listed.level[0] if len(listed) else None


def gale(corners, air_c, humidity, speed=26, drag=1.0, seed=1):
    """No swing sensor, and a gale from day 6 to day 8 and again from day 11.7."""
    frame = weigh(corners)
    mean = np.interp(days(frame), [5.8, 6, 8, 8.2, 11.7, 11.9], [3, speed, speed, 3, 3, speed])
    wind = mean * (1 + jitter(frame, 0.05, seed))
    ice = np.interp(days(frame), *np.transpose(corners))
    across = drag * 0.5 * 1.25 * wind**2 * (0.02814 + ice / 500) * 600
    return frame.assign(
        tension_n=np.hypot(frame.tension_n, across),
        wind_speed_ms=mean * (1 + jitter(frame, 0.05, seed + 1)),
        air_temp_c=air_c + jitter(frame, 0.3),
        humidity_pct=humidity,
    )


@given(
    st.sampled_from([(9, 98), (9, np.nan), (-8, 50)]),
    st.floats(15, 33),
    st.floats(0.3, 1.25),
    st.integers(0, 99),
)
def test_a_gale_in_air_that_makes_no_ice_is_no_ice(air, speed, drag, seed):
    frame = gale(BARE, *air, speed, drag, seed)
    assert Result(frame).events.empty and level(frame) is None


def test_a_gale_in_freezing_fog_may_be_ice_and_gets_no_type():
    frame = gale(BARE, -4, 98)
    result = Result(frame)
    assert result.statuses == ["doubtful", "in_progress"] and level(frame) is not None
    assert "may be wind" in result.readings.flag_reason.iloc[-1]


@pytest.mark.parametrize("air", [(9, 98), (-8, 50)])
@pytest.mark.parametrize("grown", [(3, 4), (11, 12)], ids=["before the gale", "in it"])
def test_a_gale_and_one_wrong_sensor_take_no_ice_away(air, grown):
    frame = gale([(0, 0), (grown[0], 0), (grown[1], 16), (12.001, 16)], *air, speed=20)
    assert Result(frame).readings.raw_mm.iloc[-1] > 15.5


def drifting(corners, mm_per_c, humidity):
    """Mild days, and a cold snap of 20 °C from day 8 to day 11."""
    frame = weigh(corners)
    air = np.interp(days(frame), [8, 8.3, 11, 11.3], [8, -12, -12, 8])
    air += 4 * np.sin(2 * np.pi * days(frame))
    tension = frame.tension_n + newtons(1) * mm_per_c * air
    return frame.assign(
        tension_n=tension, air_temp_c=air + jitter(frame, 0.2), humidity_pct=humidity
    )


@pytest.mark.parametrize("humidity", [50, np.nan])
@pytest.mark.parametrize("mm_per_c", [-0.3, -0.12, 0.12])
def test_a_cell_that_drifts_with_the_air_shows_its_ice_and_no_more(mm_per_c, humidity):
    bare = drifting([(0, 0), (14, 0)], mm_per_c, humidity)
    assert Result(bare).events.empty and level(bare[days(bare) < 10]) is None
    iced = Result(drifting([(0, 0), (8.3, 0), (10, 9), (11, 9), (11.3, 0), (14, 0)], mm_per_c, 50))
    assert iced.events.peak_mm.tolist() == approx([9], abs=0.5)


def test_the_drift_of_a_live_thickness_uses_no_later_reading():
    frame = drifting([(0, 0), (14, 0)], -0.2, 50)
    whole = Result(frame).readings.raw_mm
    for rows in 300, 433, 600, 1300:
        np.testing.assert_array_equal(Result(frame[:rows]).readings.raw_mm, whole[:rows])


def test_rime_that_comes_each_cold_night_is_not_drift():
    frame = weigh(BARE)
    air = -5 + 4 * np.sin(2 * np.pi * days(frame))
    tension = frame.tension_n + newtons(0.3 * (-1 - air))
    result = Result(frame.assign(tension_n=tension, air_temp_c=air, humidity_pct=97))
    assert result.events.peak_mm.max() > 2


def test_a_thickness_in_warm_dry_air_keeps_its_warning_and_gets_no_type():
    frame = draw(STORM, air_c=9.0).assign(humidity_pct=50)
    assert Result(frame).statuses == ["doubtful"] and level(frame[days(frame) < 6.5]) == "danger"


@pytest.mark.parametrize("humidity", [55, 95])
def test_ice_that_came_in_dry_looking_air_is_questioned(humidity):
    readings = Result(draw([(0, 0), (3, 0), (5, 8)]).assign(humidity_pct=humidity)).readings
    assert ("may not be ice" in str(trusted(as_columns(readings)).caveat)) == (humidity == 55)


def dead_in_frost(air_c=-4.0):
    frame = draw([(0, 0), (3, 0), (5, 21), (5.001, 0), (7, 0)], air_c=air_c)
    return frame.assign(thickness_mm=frame.thickness_mm.where(between(frame, 3.1, 5.001), 0))


@pytest.mark.parametrize("air_c", [-4.0, np.nan])
def test_exact_zeros_after_ice_give_no_all_clear(air_c):
    frame = dead_in_frost(air_c)
    assert [level(frame[days(frame) < day]) for day in (5.05, 7)] == ["danger", "silent"]


@pytest.mark.parametrize("evidence", ["thaw", "load", "growth", "deiced", "bare"])
def test_until_something_bears_them_out(evidence):
    frame, log = dead_in_frost(), []
    if evidence == "thaw":
        frame.loc[between(frame, 6, 6.2), "air_temp_c"] = 2
    elif evidence == "load":
        frame["tension_n"] = 10_000 + newtons(frame.thickness_mm)
    elif evidence == "growth":
        frame.loc[days(frame) > 6.9, "thickness_mm"] = 0.1
    else:
        log = [Logged(evidence, *[START.timestamp() + 5.1 * 86400] * 2)]
    assert level(frame, *log) is None


@pytest.mark.parametrize("reads", [0.0, 0.35, 6.0])
def test_an_iced_anemometer_is_flagged_and_the_current_allows_for_the_wind_before(reads):
    frame = draw([(0, 0), (3, 0), (6, 9)])
    frame["wind_speed_ms"] = np.where(days(frame) < 4, 17 + jitter(frame, 1), reads)
    frame.loc[between(frame, 1, 2), "wind_speed_ms"] = 0  # a calm, on a bare line
    readings = Result(frame).readings
    stopped = readings[days(readings) > 4.2]
    assert (stopped.flag == "wind_iced").all() and stopped.wind_speed_ms.isna().all()
    assert readings.wind_speed_ms[days(readings) < 4].notna().all()
    sound = advise(SITE, 9, np.array([[-4, 95, 17, 0.0]]))
    iced = advise(
        SITE, 9, np.array([[-4, 95, 1, 0.0]]), trusted(as_columns(readings)).strongest_wind_ms
    )
    assert 1 <= iced["anti_icing_a"] / sound["anti_icing_a"] < 1.1 and "iced" in iced["note"]


@pytest.mark.parametrize("sensor", [draw, weigh])
@pytest.mark.parametrize("seconds", [0.5, 10, 45])
def test_a_backlog_keeps_its_thickness_and_gives_no_rate(seconds, sensor):
    frame = sensor([(0, 0), (3, 0), (5, 21)])
    late = frame.index[-120:]
    frame.loc[late, "time"] = frame.time.iloc[-1] - pd.to_timedelta(
        seconds * (late[-1] - late), "s"
    )
    result = Result(frame)
    assert result.flags == {"backlog": 119}
    assert not (result.segments.rate_mmh > 0.5).any()
    assert result.tables["icing_terminals"].missed[0] <= 1
    outlook = forecast("T", result.readings, None, site=SITE).tables["icing_outlook"].iloc[0]
    assert (outlook.now_mm, outlook.growth_mmh) == (approx(21, abs=0.3), 0)


def test_mass_per_metre_is_ice_on_the_conductor_or_else_on_the_standard_rod():
    frame = draw(STORM, noise=0)
    kg_m = newtons(frame.pop("thickness_mm")) / 9.80665 / 600
    mass = frame.assign(ice_load_kgm=kg_m)
    assert Result(mass).events.peak_mm[0] == approx(12)
    rod = Result(frame.assign(ice_load_kgm=kg_m.clip(upper=1) * 2.3), TerminalSettings())
    assert rod.readings.raw_mm.max() == approx(17.2, abs=0.05) and "30 mm rod" in rod.notes[0]


SHAPES = [
    [(3, 0), (4.3, 8), (6.6, 8), (7, 0)],
    [(3, 0), (4.2, 8), (7, 0)],
    [(3, 0), (6.8, 8), (7, 0)],
    [(3, 0), (4.5, 8), (4.6, 0), (4.75, 0), (6, 4.5), (7, 0)],
    [(3, 0), (4, 6.5), (4.8, 4), (6, 8), (7, 0)],
]


@pytest.mark.parametrize("habit", ["whole millimetres", "hourly", "held", "dark nights"])
@pytest.mark.parametrize("corners", SHAPES)
def test_a_shape_survives_the_instrument(corners, habit):
    frame = draw([(0, 0), *corners, (10, 0)], noise=0.1)
    sound, seen = Result(frame), Result(with_habit(frame, frame, habit))
    assert seen.statuses == ["accepted"]
    assert (seen.events.bridged_hours[0] > 0) == (habit == "dark nights")
    for name in "a", "s", "p_d", "q_d":
        assert seen.features[name][0] == approx(sound.features[name][0], abs=0.1), name


def test_a_gap_that_could_hide_the_peak_is_not_bridged():
    frame = draw([(0, 0), (3, 0), (5, 6), (5.3, 14), (5.5, 20), (5.6, 12), (7, 0), (9, 0)])
    assert Result(frame[~between(frame, 5.3, 5.6)]).statuses == ["gap"]


def test_a_few_steps_of_a_coarse_sensor_get_no_type():
    result = Result(draw([(0, 0), (2, 0), (5, 3), (6, 0), (9, 0)]).round({"thickness_mm": 0}))
    assert result.statuses == ["too_coarse"] and "steps of 1 mm" in result.events.reason[0]


@pytest.mark.parametrize(("offset", "step"), [(0, 0.25), (0.3, 1), (0.45, 0.5)])
def test_noise_about_zero_is_no_event(offset, step):
    frame = draw([(0, offset), (60, offset)], noise=0.08)
    frame.loc[::500, "thickness_mm"] = 0
    rounded = (frame.thickness_mm.clip(lower=0) / step).round() * step
    assert Result(frame.assign(thickness_mm=rounded)).events.empty


def test_missed_readings_are_counted_and_a_slower_pace_is_not():
    frame = draw([(0, 0), (30, 0)])
    scattered = frame[np.random.default_rng(0).random(len(frame)) > 0.73]
    slower = frame[between(frame, 5, 8) | (frame.index % 6 == 0)]
    for kept, share in (frame[~between(frame, 4, 26)], 0.73), (scattered, 0.73), (slower, 0):
        row = Result(kept).tables["icing_terminals"].iloc[0]
        assert row.missed / (row.missed + row.readings) == approx(share, abs=0.01)
