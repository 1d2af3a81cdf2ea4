from datetime import UTC, datetime, timedelta

import pytest

from spanwatch.alerts.failures import EVERY_SITE, advance
from spanwatch.alerts.lifecycle import OpenIncidents, Sighting

START = datetime(2025, 1, 20, tzinfo=UTC)


def step(incidents, hour, level, failures, sites=("A",)):
    time = START + timedelta(hours=hour)
    seen = [Sighting("A", "ice", level, time, "Why.")] * ("A" in sites)
    messages = advance(incidents, seen, sites, failures, "terminal", time)
    return [(message.site, message.kind, message.event) for message in messages]


@pytest.mark.parametrize(("failed", "named"), [("A", "A"), (EVERY_SITE, "all terminals")])
def test_a_danger_is_cleared_only_once_the_failure_has_ended(failed, named):
    incidents = OpenIncidents({})
    assert step(incidents, 0, "danger", {}) == [("A", "ice", "raised")]
    assert step(incidents, 1, None, {failed: "a bug"}) == [(named, "failure", "raised")]
    assert step(incidents, 2, None, {failed: "a bug"}) == []
    assert step(incidents, 3, None, {}) == [("A", "ice", "cleared"), (named, "failure", "cleared")]


def test_the_end_of_a_failure_says_that_the_ice_still_stands():
    incidents = OpenIncidents({})
    step(incidents, 0, "danger", {"A": "a bug"})
    (message,) = advance(incidents, [], ["A"], {}, "terminal")
    assert message.reason == "Still open: danger (ice). It is being watched again."


@pytest.mark.parametrize(("count", "warnings"), [(10, 10), (11, 1)])
def test_many_sites_that_fail_for_one_cause_share_a_warning(count, warnings):
    failures = {f"T{n}": "a full disk" for n in range(count)}
    assert len(step(OpenIncidents({}), 0, None, failures, sites=failures)) == warnings


def test_a_removed_site_gets_no_all_clear():
    incidents = OpenIncidents({})
    step(incidents, 0, "danger", {})
    assert step(incidents, 1, None, {}, sites=()) == [("A", "ice", "withdrawn")]
