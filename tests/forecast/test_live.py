"""From a terminal's raw readings to its level: growth, and sensors that fail under ice."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from forecast.winters import HOUR, THAW, chain, model, request_of, weather
from icing.records import START, between, days, draw, newtons, weigh
from spanwatch.forecast.archive import build
from spanwatch.forecast.issue import forecast_all
from spanwatch.forecast.watch import watch_list
from spanwatch.icing.terminal import analyse
from spanwatch.settings.icing import IcingSettings, TerminalSettings

SITE = TerminalSettings(conductor="Drake", bundle=2, weight_span_m=300, design_thickness_mm=15)
END = START + 5 * 24 * HOUR


def entry(raw, site=SITE, artifact=None, coming=None, zone="UTC"):
    """The terminal's row of the watch list, or None."""
    readings = analyse("T", raw, IcingSettings(), site).tables["icing_readings"]
    outlook = forecast_all([request_of("T", readings, coming, site)], artifact).tables[
        "icing_outlook"
    ]
    listed = watch_list(outlook, raw["time"].iloc[-1], zone).tables["icing_watch_list"]
    return listed.iloc[0] if len(listed) else None


def grown(mm, rate_mmh):
    return [(0, 0), (5 - mm / rate_mmh / 24, 0), (5, mm)]


@pytest.mark.parametrize("sensor", [draw, weigh])
@pytest.mark.parametrize("minutes", [5, 10, 60])
@pytest.mark.parametrize("known", ["nothing", "history", "history and a forecast thaw"])
@pytest.mark.parametrize("rate_mmh", [1, 3])
def test_growth_is_carried_forward_to_a_time(rate_mmh, known, minutes, sensor):
    coming = weather(THAW, start=END) if "thaw" in known else None
    artifact = model() if "history" in known else None
    row = entry(sensor(grown(12, rate_mmh), minutes=minutes), SITE, artifact, coming)
    assert row.level == "warning"
    assert row.growth_mmh == approx(rate_mmh, rel=0.25)
    assert (row.design_time - END) / HOUR == approx(3 / rate_mmh, rel=0.3)
    assert f"{row.design_time:%Y-%m-%d %H:%M}" in row.reason


@pytest.mark.parametrize("known", ["nothing", "history", "history and a forecast thaw"])
@pytest.mark.parametrize("rate_mmh", [0.2, 0.5])
def test_slow_growth_is_at_least_watched(rate_mmh, known):
    coming = weather(THAW, start=END) if "thaw" in known else None
    row = entry(draw(grown(12, rate_mmh)), SITE, model() if "history" in known else None, coming)
    assert row.level in ("watch", "warning") and row.max_forecast_mm > 12 + 3 * rate_mmh
    assert "if that rate holds" in row.reason or pd.notna(row.design_time)


@pytest.mark.parametrize("sensor", [draw, weigh])
@pytest.mark.parametrize("minutes", [1, 10, 30, 60])
@pytest.mark.parametrize("rate_mmh", [6, 10])
def test_fast_growth_is_not_held_back(rate_mmh, minutes, sensor):
    row = entry(sensor(grown(20, rate_mmh), minutes=minutes))
    assert (row.level, row.now_mm) == ("danger", approx(20, abs=0.4))
    assert (END - row.design_time) / HOUR == approx(5 / rate_mmh, abs=0.1)


@pytest.mark.parametrize("seed", range(10))
def test_noise_a_spike_or_a_step_is_no_growth(seed):
    frame = draw([(0, 0), (2, 0), (3, 11), (5, 11)], noise=0.15, seed=seed)
    last = len(frame) - 1
    frame.loc[last - seed : last - seed + seed % 3, "thickness_mm"] += 30
    assert entry(frame).max_forecast_mm < 13
    frame = draw([(0, 0), (2, 0), (3, 8), (5, 8)], seed=seed)
    frame.loc[last - 3 * seed :, "thickness_mm"] += 3
    assert entry(frame).max_forecast_mm < 12


def test_growth_before_a_shedding_is_not_carried_on():
    row = entry(draw([(0, 0), (4.7, 0), (4.98, 14), (4.981, 6), (5, 6)]))
    assert row.level != "warning" and row.growth_mmh == 0


def test_with_no_design_thickness_ten_millimetres_are_assumed_and_said():
    row = entry(draw(grown(41, 1)), TerminalSettings(), zone="Asia/Shanghai")
    assert (row.level, row.design_thickness_mm, row.design_assumed) == ("danger", 10, True)
    assert "assumed design thickness of 10 mm" in row.reason
    assert f"{row.design_time.tz_convert('Asia/Shanghai'):%Y-%m-%d %H:%M}" in row.reason


@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("sensor", ["thickness", "clipped thickness", "load"])
@pytest.mark.parametrize("reads", [0.0, -9.9, np.nan, "frozen"])
def test_a_sensor_that_fails_under_ice_keeps_its_ice_and_then_is_silent(reads, sensor, minutes):
    corners = [(0, 0), (3, 0), (4.5, 16), (5, 20)]
    frame = (weigh if sensor == "load" else draw)(corners, minutes=minutes)
    column = "tension_n" if sensor == "load" else "thickness_mm"
    frame[column] = frame[column].round(2).clip(lower=0 if "clipped" in sensor else None)
    failed = days(frame) > 4.5
    frame.loc[failed, column] = frame[column][~failed].iloc[-1] if reads == "frozen" else reads
    for hours in (0.2, 1, 2, 4):
        assert entry(frame[days(frame) <= 4.5 + hours / 24]).level in ("danger", "silent")
    row = entry(frame)
    assert (row.level, row.now_mm) == ("silent", approx(16, abs=0.4))
    assert "Silent since 2024-01-05 12:00," in row.reason


@pytest.mark.parametrize("clipped", [False, True])
def test_ice_that_really_falls_off_leaves_the_list(clipped):
    frame = draw([(0, 0), (3, 0), (4.9, 16), (4.901, 0), (5, 0)]).round({"thickness_mm": 2})
    frame["thickness_mm"] = frame.thickness_mm.clip(lower=0 if clipped else None)
    assert entry(frame[: frame.thickness_mm.gt(0)[::-1].idxmax() + 1]) is None


def test_ice_that_comes_back_into_sight_has_not_just_grown():
    frame = draw([(0, 0), (2, 0), (3, 11), (5, 11)])
    frame.loc[between(frame, 4.5, 4.95), "thickness_mm"] = 0
    assert entry(frame).growth_mmh == 0


def test_a_bare_sensor_that_leaps_to_a_fixed_value_raises_nothing():
    frame = draw([(0, 0), (5, 0)])
    frame.loc[days(frame) > 4.5, "thickness_mm"] = 17.3
    for rows in range(648, 680):
        assert entry(frame[:rows]) is None


def test_a_wrong_unit_is_a_fault_with_no_thickness():
    frame = weigh(grown(18, 0.5))
    row = entry(frame.assign(tension_n=frame.tension_n / 9.81))
    assert row.level == "fault" and "kgf" in row.reason
    assert pd.isna([row.now_mm, row.max_forecast_mm, row.design_pct]).all()


def shifted_after_a_summer(thaw_day):
    """A load that returns 4 mm higher on day 100, in frost, with storms before and after."""
    storms = [(day + at, mm) for day in (3, 110, 120, 170) for at, mm in ((0, 0), (2, 9), (3, 0))]
    frame = weigh([(0, 0), *storms, (180, 0)], minutes=60)
    frame["tension_n"] += newtons(4) * (days(frame) >= 100)
    jitter = np.random.default_rng(0).normal(0, 0.3, len(frame))
    frame["air_temp_c"] = np.where(between(frame, thaw_day, thaw_day + 5), 8, -6) + jitter
    return frame[~between(frame, 10, 100)]


def test_a_load_that_returns_higher_is_said_to_be_uncertain():
    frame = shifted_after_a_summer(160)
    row = entry(frame[days(frame) < 140])
    assert row.now_mm == approx(4, abs=0.3) and "uncertain: 4 mm of it" in row.reason
    assert entry(frame) is None


@pytest.mark.parametrize("thaw_day", [160, 999])
def test_and_those_hours_are_neither_learned_from_nor_scored(thaw_day):
    tables = chain({"T": shifted_after_a_summer(thaw_day)}, site=SITE)
    archive = build(**tables)
    day = (archive.cases.issued - START.value // 1000) / 86.4e9
    assert not ((day >= 100) & (day < 160)).any()
    assert (day < 10).sum() > 200
    if thaw_day == 160:
        assert (day > 162).sum() > 400
        assert tables["events"].peak_mm.to_numpy() == approx([9] * 4, abs=0.5)
