from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanwatch.alerts.lifecycle import OpenIncidents
from spanwatch.alerts.sightings import ICE_HOLDS, THERMAL_HOLDS, ice_sightings, thermal_sightings

START = datetime(2025, 1, 20, tzinfo=UTC)


def told(*hours, least=None):
    """The messages for a terminal built for 15 mm. Each hour is a thickness, or (level, mm)."""
    incidents, messages = OpenIncidents(ICE_HOLDS), []
    for hour, entry in enumerate(hours):
        time = START + timedelta(hours=hour)
        if not isinstance(entry, tuple):
            entry = "danger" if entry >= 15 else "ice" if entry > 1 else None, entry
        level, mm = entry
        row = {"terminal": "A", "now_mm": mm, "issued_time": time, "step_minutes": 10}
        listed = [row | {"level": level, "reason": "Why.", "design_thickness_mm": 15}]
        outlook = [row | {"state": "silent" if level == "unheard" else "iced"}]
        if level in (None, "unheard", "vanished"):
            listed, outlook = [], outlook * (level != "vanished")
        messages += incidents.observe(ice_sightings(listed, outlook, time, least))
    return messages


def events(messages):
    return [f"{message.event} {message.level}" for message in messages]


def test_an_incident_keeps_one_id_and_each_message_has_its_own():
    messages = told(("warning", 12), 16, 17, 45, 46, 0, 0, 28)
    assert events(messages) == [
        "raised warning",
        "worsened danger",
        "worsened danger",
        "cleared clear",
        "raised danger",
    ]
    assert len({message.warning_id for message in messages}) == 5
    assert len({message.incident_id for message in messages[:4]}) == 1
    assert messages[4].incident_id != messages[0].incident_id


@pytest.mark.parametrize("seed", range(20))
def test_noise_about_design_thickness_warns_once(seed):
    thickness = 15 + np.random.default_rng(seed).normal(0, 0.7, 500)
    assert events(told(*thickness)) == ["raised danger"]


def test_a_wavering_forecast_warns_once_and_clears_when_it_has_settled():
    wavering = [("warning", 8), ("watch", 8), ("ice", 8)] * 20
    assert events(told(*wavering)) == ["raised warning"]
    assert events(told(*wavering, *[8] * 6)) == ["raised warning", "cleared clear"]


def test_ice_that_regrows_warns_again_though_the_forecast_never_let_up():
    assert events(told(16, ("warning", 0.5), ("warning", 4), 15.5)) == [
        "raised danger",
        "changed warning",
        "worsened danger",
    ]


def test_ice_that_melted_and_regrew_between_two_runs_warns_again():
    assert events(told(16, 16, least={"A": 0.3})) == [
        "raised danger",
        "cleared clear",
        "raised danger",
    ]
    assert events(told(16, 16, least={"A": 13.0})) == ["raised danger"]


def test_ice_that_was_partly_shed_warns_when_it_is_back():
    assert events(told(45, 18, 44)) == ["raised danger", "worsened danger"]


@pytest.mark.parametrize("level", ["silent", "fault", "unheard", "vanished"])
@pytest.mark.parametrize("mm", [0.0, float("nan")])
def test_doubt_never_clears(level, mm):
    assert "cleared clear" not in events(told(18, *[(level, mm)] * 100))


def test_a_second_silence_warns_again():
    assert events(told(("silent", 5), 5, ("silent", 5), 18, ("silent", 18), 18)) == [
        "raised silent",
        "cleared clear",
        "raised silent",
        "worsened danger",
        "worsened silent",
        "changed danger",
    ]


def test_silence_ends_only_with_a_new_reading():
    row = {"terminal": "A", "now_mm": 5.0, "issued_time": START, "state": "iced", "reason": "Why."}
    incidents = OpenIncidents(ICE_HOLDS)
    incidents.observe(ice_sightings([row | {"level": "silent"}], [row], START + timedelta(days=29)))
    assert incidents.observe(ice_sightings([row | {"level": "ice"}], [row], START)) == []


@pytest.mark.parametrize(
    ("hours", "why"),
    [
        ([18, 0], "The ice has fallen from 18.0 mm. 0.0 mm of ice now"),
        ([16, *[12] * 4], "The ice has stayed below 85 % of the design thickness."),
        ([("warning", 8), *[8] * 7], "The ice is no longer expected to reach"),
        ([("silent", 5), 5], "It is reporting again."),
        ([("fault", 5), *[5] * 4], "Its ice can be worked out again."),
    ],
)
def test_an_all_clear_says_what_ended_the_warning(hours, why):
    last = told(*hours)[-1]
    assert (last.event, last.reason[: len(why)]) == ("cleared", why)


def test_a_fault_that_comes_and_goes_is_told_once():
    assert events(told(*[18, ("fault", float("nan"))] * 30)) == ["raised danger", "worsened fault"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 50) | st.sampled_from([("silent", 9), ("fault", 0), ("warning", 9)])))
def test_whatever_went_before_no_danger_goes_untold_and_no_doubt_clears(hours):
    messages = told(*hours, 16)
    last = [m for m in messages if m.incident_id == messages[-1].incident_id]
    hazards = [m.level for m in last if m.level not in ("silent", "fault")]
    assert hazards[-1] == "danger"
    for message in messages:
        if message.event == "cleared":
            assert hours[(message.time - START) // timedelta(hours=1)] < 15


def thermal(*looks):
    """Each look, 10 minutes after the last, gives the level of each kind of trouble."""
    incidents, messages = OpenIncidents(THERMAL_HOLDS), []
    for number, look in enumerate(looks):
        time = START + timedelta(minutes=10 * number)
        rows = [
            {"station": "S", "kind": kind, "level": level, "time": time, "reason": "Why."}
            for kind, level in look.items()
        ]
        messages += incidents.observe(thermal_sightings(rows, incidents.open.values(), {"S": time}))
    return events(messages)


def test_a_line_that_hovers_about_its_limit_warns_once():
    assert thermal(*[{"hot": "danger"}, {}] * 9, {}) == ["raised danger", "cleared clear"]


def test_a_stopped_feed_does_not_clear_an_overload():
    assert thermal({"hot": "danger"}, *[{"feed": "silent"}] * 9) == [
        "raised danger",
        "raised silent",
    ]


def test_an_overload_that_returns_under_a_lasting_fault_warns_again():
    hot, cool = {"hot": "danger", "wind": "fault"}, {"wind": "fault"}
    assert thermal(hot, cool, cool, hot) == ["raised danger", "raised fault", "worsened danger"]
