"""A storm's messages, on a clock that only waiting moves."""

import json
import random
import re
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from alerts import services
from alerts.services import PATHS
from spanwatch.alerts import delivery, pace
from spanwatch.settings.project import Settings

REASON = (
    "18.0 mm now and growing 0.52 mm/h; reached the design thickness of 15 mm by 2025-01-20 12:00 "
    "UTC; up to 31.0 mm within 48 hours, or 44.2 mm at the top of the band (weather forecast)."
)
TOO_FAST = {
    "dingtalk": (200, {}, '{"errcode": 130101}'),
    "wecom": (200, {}, '{"errcode": 45009}'),
    "feishu": (200, {}, '{"code": 11232}'),
    "slack": (429, {"Retry-After": "1"}, "rate_limited"),
    "json": (429, {"Retry-After": "60"}, ""),
}


class Clock:
    now = 0.0

    def time(self):
        return 1.8e9 + self.now

    def sleep(self, seconds):
        self.now += seconds and seconds + 0.001

    monotonic = time


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(delivery, "time", clock)
    monkeypatch.setattr(pace, "time", clock)
    return clock


def limit(hook, clock, service, count=20, seconds=60):
    """Make the mock take `count` messages in `seconds`. Returns the times of those it refuses."""
    taken, refused = [], []

    def busy():
        full = sum(time > clock.now - seconds for time in taken) >= count
        (refused if full else taken).append(clock.now)
        return TOO_FAST[service] if full else None

    hook.busy = busy
    return refused


def alarm(terminal, level, event="raised", incident="", error=None):
    return {
        "warning_id": f"{terminal}{level}{incident}",
        "incident_id": f"{terminal}{incident}",
        "event": event,
        "kind": "ice",
        "terminal": terminal,
        "level": level,
        "reason": REASON,
        "time": datetime(2025, 1, 20, 12, tzinfo=UTC),
        "channel": "desk",
        "error": error,
    }


def run(hook, service, due, lines=None, **alerts):
    """Deliver, and return the errors and each warning's last status."""
    channels = {"desk": f"http://{hook.host}{PATHS[service]}", **alerts.pop("channels", {})}
    terminals = {name: {"line": line} for name, line in (lines or {}).items()}
    settings = Settings(alerts={"channels": channels, **alerts}, terminals=terminals)
    stored = []
    errors = delivery.deliver(due, settings, stored.extend)
    return errors, {row[0]: row[3] for row in stored}


def texts(hook):
    return [json.dumps(body.get("text") or body["content"]) for body in hook.taken]


@pytest.mark.parametrize("dangers", [60, 200])
@pytest.mark.parametrize("lines", [0, 1, 7, 50, 200])
@pytest.mark.parametrize("service", ["dingtalk", "wecom", "json"])
def test_200_alarms_reach_a_service_that_takes_20_a_minute(hook, clock, service, lines, dangers):
    names = [f"昭通线-T{number:04}" for number in range(200)]
    due = [alarm(name, "danger" if n < dangers else "warning") for n, name in enumerate(names)]
    random.Random(lines).shuffle(due)
    refused = limit(hook, clock, service)
    on_line = {name: f"Line {n % lines}" for n, name in enumerate(names) if lines}
    stated = {"messages_per_minute": {"desk": 20}} if service == "json" else {}
    errors, status = run(hook, service, due, on_line, **stated)
    assert (errors, refused, list(status.values())) == ({}, [], ["sent"] * 200)
    assert clock.now < 60
    told = re.findall(r"T(\d{4}), (DANGER|WARNING) \(raised\): 18.0 mm", "".join(texts(hook)))
    assert sorted(int(number) for number, _ in told) == list(range(200))
    assert [level for _, level in told] == ["DANGER"] * dangers + ["WARNING"] * (200 - dangers)


def test_one_message_covers_a_line_and_one_the_phases_of_a_tower(hook):
    names = ["T1", "T2/A", "T3", "T2/B", "T4"]
    run(hook, "wecom", [alarm(name, "danger") for name in names], {"T1": "Elm", "T3": "Elm"})
    assert [re.findall(r"T\d[/AB]*(?=,|\\n)", text) for text in texts(hook)] == [
        ["T1", "T3"],
        ["T2/A", "T2/B"],
        ["T4"],
    ]
    assert "DANGER: 2 messages on Elm" in texts(hook)[0]
    assert all(REASON in text for text in texts(hook))


@pytest.mark.parametrize(
    ("service", "count", "seconds"), [("dingtalk", 20, 60), ("slack", 1, 1), ("feishu", 5, 1)]
)
def test_a_limit_is_kept_across_runs(hook, clock, service, count, seconds):
    refused = limit(hook, clock, service, count, seconds)
    for number in range(45):
        assert run(hook, service, [alarm(f"T{number}", "danger")])[0] == {}
    assert (len(hook.taken), refused) == (45, [])


@pytest.mark.parametrize("as_date", [False, True])
def test_a_long_retry_after_is_kept_across_runs(hook, clock, as_date):
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=600), usegmt=True)
    hook.busy = lambda: (503, {"Retry-After": later if as_date else "600"}, "")
    due = [alarm("A", "danger"), alarm("B", "danger")]
    assert "status 503" in run(hook, "json", due)[0]["desk"]
    hook.busy = lambda: None
    clock.now = 500
    assert "rate limit" in run(hook, "json", due)[0]["desk"]
    assert hook.taken == []
    clock.now = 601
    assert run(hook, "json", due)[0] == {}
    assert len(hook.taken) == 2


@pytest.mark.parametrize("service", TOO_FAST)
def test_a_service_that_others_have_used_up_is_waited_for(hook, clock, service):
    hook.busy = lambda: TOO_FAST[service] if clock.now < 15 else None
    errors, status = run(hook, service, [alarm("A", "danger")])
    assert (errors, status, len(hook.taken)) == ({}, {"Adanger": "sent"}, 1)


def test_a_channel_that_has_to_wait_holds_up_no_other(hook, clock):
    hook.busy = lambda: TOO_FAST["json"]
    with services.web() as other:
        times = []
        other.busy = lambda: times.append(clock.now)
        due = [alarm(name, "danger") | {"channel": to} for name in "AB" for to in ("desk", "crew")]
        errors, _ = run(hook, "json", due, channels={"crew": f"http://{other.host}/"})
    assert (list(errors), times) == (["desk"], [0, 0])


def test_the_worst_go_first_even_if_they_failed_before_or_went_blind_since(hook):
    due = [
        alarm("A", "clear", "cleared"),
        alarm("B", "fault"),
        alarm("C", "warning"),
        alarm("D", "danger", error="it cannot be reached"),
        alarm("E", "silent"),
        alarm("F", "danger"),
        alarm("F", "fault", "worsened"),
    ]
    run(hook, "json", due)
    assert "".join(body["terminal"] for body in hook.taken) == "FFDECBA"


@pytest.mark.parametrize("service", ["json", "wecom"])
def test_an_old_all_clear_never_follows_the_ice_that_grew_back(hook, service):
    run(hook, service, [alarm("A", "clear", "cleared", "1"), alarm("A", "danger", "raised", "2")])
    assert re.findall(r"ALL CLEAR|DANGER \(", "".join(texts(hook))) == ["ALL CLEAR", "DANGER ("]


def test_the_end_of_another_trouble_does_not_read_as_the_end_of_the_ice(hook):
    run(hook, "json", [alarm("A", "clear", "cleared") | {"kind": "failure"}])
    assert "ALL CLEAR (failure only): A" in texts(hook)[0]


def test_a_limit_for_a_channel_that_does_not_exist_is_refused():
    with pytest.raises(ValueError, match="'dsk', which is no channel"):
        Settings(alerts={"channels": {"desk": "x"}, "messages_per_minute": {"dsk": 20}})
