"""Daily cuts: what a station's models may learn from, known from its days' facts alone."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from spanwatch.stretches import Stretch, last_cut
from spanwatch.tables.thermal import FLAG_COLUMNS
from spanwatch.thermal.readings.alignment import DAY, HOUR, LONGEST_STEP_S, usual_step
from spanwatch.thermal.readings.day import recent_times
from spanwatch.thermal.readings.faults import MEASURED
from spanwatch.thermal.readings.record import Cleaned, digest
from spanwatch.thermal.twin.transfer import DONOR_DAYS, needs_donors

LAG_S = 12 * HOUR  # A logger that is further behind the others is down, and is not waited for.


class Span(NamedTuple):
    """Rows to learn from. Times are in seconds since 1970, and both ends count."""

    since: float
    until: float
    cut: float
    measured_s: float  # the time that its valid measurements cover
    fingerprint: str

    def is_in(self, days: Sequence[Stretch]) -> bool:
        """Whether these days hold the very rows that the span was made from."""
        now = span_at(days, self.cut, self.since)
        return now is not None and now.fingerprint == self.fingerprint


def cut_facts(cleaned: Cleaned, since: float) -> tuple[dict[str, Any], list[str]]:
    """What training needs to know of a station whose hardware went up at `since`, and notes.

    cut: see `newest_cut`.
    settled: a digest that changes only at a cut, or with a correction before it.
    training, prior: the `Span`s that its models and its priors for other stations are fitted to.
    waiting: whether it has measurements, though none to train on.
    """
    days, cut = cleaned.days, newest_cut(cleaned)
    span, prior = span_at(days, cut, since), first_span(days, cut, since, DONOR_DAYS * DAY)
    last_measured = cleaned.memory[MEASURED].get("last")
    facts = {
        "cut": cut,
        "settled": digest([facts["checksum"] for _, facts in _before(days, cut)]),
        "training": span and span._asdict(),
        "prior": prior and prior._asdict(),
        "needs_donors": needs_donors(span.measured_s / DAY if span else 0),
        "waiting": not span and last_measured is not None and last_measured >= since,
    }
    return facts, _not_learned(span, span_at(days, math.inf, since))


def newest_cut(cleaned: Cleaned) -> float:
    """The last midnight UTC before which none of the station's loggers has a reading still due."""
    memory = cleaned.memory
    sensors = [memory[name].get("held", memory[name]) for name in FLAG_COLUMNS]
    due = [
        times[-1] + min(usual_step(times), LONGEST_STEP_S)
        for times in map(recent_times, sensors)
        if len(times) and times[-1] > memory["last"] - LAG_S
    ]
    return float(last_cut(min(due, default=memory["last"])))


def span_at(days: Sequence[Stretch], cut: float, since: float) -> Span | None:
    """The span at a cut, for hardware that went up at `since`; None if nothing is measured yet.

    It runs from a day before the first valid measurement to the last one that no reading after
    the cut can flag. So it stays as it is until the next cut, and for good once the sensor is down.
    """
    ours = [(day.start, facts) for day, facts in _before(days, cut) if day.end > since]
    measured = [(t, f["measured"]) for t, f in ours if f["measured"] and f["measured"][0] >= since]
    if not measured:
        return None
    first, (last, (until, checksum, _)) = measured[0][0] - DAY, measured[-1]
    whole = [facts["checksum"] for start, facts in ours if first <= start < last]
    since, measured_s = max(since, first), sum(each[2] for _, each in measured)
    return Span(since, until, cut, measured_s, digest(since, whole, checksum))


def first_span(days: Sequence[Stretch], cut: float, since: float, least_s: float) -> Span | None:
    """The span at the first cut, up to `cut`, by which it held `least_s` of measurements."""
    measured_s = 0.0
    for day, facts in _before(days, cut):
        measured_s += facts["measured"][2] if facts["measured"] and day.end > since else 0
        span = span_at(days, day.end, since) if measured_s >= least_s else None
        if span and span.measured_s >= least_s:
            return span
    return None


def _not_learned(span: Span | None, whole: Span | None) -> list[str]:
    if not whole or (span and span.until == whole.until):
        return []
    which = "any conductor temperature"
    if span:
        which = f"the readings after {datetime.fromtimestamp(span.until, UTC):%Y-%m-%d %H:%M} UTC"
    return [
        f"The models have not learned from {which} yet. They are trained once a day, when the "
        "logs reach midnight UTC."
    ]


def _before(days: Sequence[Stretch], cut: float) -> Iterator[tuple[Stretch, dict[str, Any]]]:
    """Each day before a cut, with the facts of those of its rows that are final by then."""
    for day in days:
        if day.end <= cut:
            yield day, day.facts["final"] if day.end == cut else day.facts
