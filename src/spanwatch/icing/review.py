"""A reviewer's decisions on events: `split`, `join`, `reject` and `type` in the operator's log.

They change only how cleaned readings are divided and labelled. Warnings rest on the readings, so no
decision can clear one. Design loads count every event's peak, so a rejection lowers none. A row
names its event by a time, which no reprocessing changes. Times are seconds since 1970.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spanwatch.clocks.zones import DAY_S
from spanwatch.icing.cleaning.melts import in_words
from spanwatch.icing.events import LONGEST_GAP_HOURS, Cut, is_listed
from spanwatch.icing.findings import Window
from spanwatch.icing.frames import Row
from spanwatch.language import tr
from spanwatch.settings.icing import Terminal
from spanwatch.settings.periods import REVIEWS, Logged

REJECTED = tr(
    "A reviewer rejected it. Its ice still counts in design loads and forecasts; if the readings "
    "are false, log `exclude` for them."
)
_UNTYPED = tr(
    "The log's `type` for terminal {terminal} at {time} was not applied: only an accepted event "
    "has a type."
)
_UNMATCHED = tr(
    "The log's `{action}` for terminal {terminal} at {time} matches no event that it could "
    "change, so it was not applied. Check the log's times and zone."
)


def recut(terminal: Terminal, window: Window, start: float, end: float) -> Window:
    """The window with its events joined and then split, as the log says.

    Only the events between its checkpoints, `start` and `end`, are changed. A row that reaches
    across one does nothing, since to move the checkpoint would change how readings are cleaned.
    """
    log = [row for row in terminal.log if start <= row.start and row.end < end]
    if not any(row.action in ("join", "split") for row in log):
        return window
    seconds, mm = window.times[window.good] / 1e6, window.ice_mm
    own = (event for event in window.events if start <= seconds[event.last] < end)
    events = [e for e in own if is_listed(mm[e.first : e.last + 1], terminal.icing)]
    others = [event for event in window.events if event not in events]
    joins = {row: _to_join(events, seconds, row) for row in log if row.action == "join"}
    for row, named in joins.items():
        if len(named) > 1:
            # An earlier row may have joined some of them already.
            hit = [e for e in events if e.last >= named[0].last and e.first <= named[-1].first]
            joined = _part(window, hit, hit[0].first, hit[-1].last, row)
            events[events.index(hit[0]) : events.index(hit[-1]) + 1] = [joined]
    whole = list(events)
    for row in (row for row in log if row.action == "split"):
        at = _to_split(whole, seconds, mm, row)
        if at is not None:
            events = [part for event in events for part in _split(window, event, at, row)]
    return replace(window, events=sorted(events + others, key=lambda event: event.first))


def _minute(seconds: float) -> float:
    """Pages show times to the minute, so an event answers to the whole of its first."""
    return seconds // 60 * 60


def _named(spans: Sequence[tuple[float, float]], row: Logged) -> list[int]:
    """The positions of the events in a row's span, given each one's start and end.

    The parts of a split event share a reading. A row that starts there means the later part, and
    one that ends there the earlier.
    """
    hit = [
        n for n, (start, end) in enumerate(spans) if _minute(start) <= row.end and end >= row.start
    ]
    shared = {n: _minute(spans[n][0]) for n in hit[1:] if spans[n][0] == spans[n - 1][1]}
    if len(hit) > 1 and shared.get(hit[1]) == _minute(row.start):
        hit = hit[1:]
    if len(hit) > 1 and shared.get(hit[-1]) == _minute(row.end):
        hit = hit[:-1]
    return hit


def _to_join(events: Sequence[Cut], seconds: np.ndarray, row: Logged) -> list[Cut]:
    """The events in a row's span. A moment or a date joins one to the next, if that is near."""
    hit = [
        e for e in events if _minute(seconds[e.first]) <= row.end and seconds[e.last] >= row.start
    ]
    if len(hit) < 2 and row.end - row.start <= DAY_S:
        begun = sum(_minute(seconds[event.first]) <= row.end for event in events)
        hit = list(events[begun - 1 : begun + 1]) if begun else []
        if hit and seconds[hit[-1].first] - seconds[hit[0].last] > 3600 * LONGEST_GAP_HOURS:
            return []
    return hit


def _to_split(
    events: Sequence[Cut], seconds: np.ndarray, mm: np.ndarray, row: Logged
) -> int | None:
    """The reading at which a row splits an event: the deepest dip in its span, or else the next."""
    start, after = seconds.searchsorted(row.start), seconds.searchsorted(row.end, "right")
    for event in events:
        iced = event.first + np.flatnonzero(mm[event.first : event.last + 1])
        rows = np.arange(max(start, iced[0] + 1), min(max(after, start + 1), iced[-1]))
        if len(rows):
            ice = mm[event.first : event.last + 1]
            peak_before, peak_after = (np.maximum.accumulate(each) for each in (ice, ice[::-1]))
            dip = np.minimum(peak_before, peak_after[::-1]) - ice
            return int(rows[dip[rows - event.first].argmax()])
    return None


def _split(window: Window, event: Cut, at: int, row: Logged) -> list[Cut]:
    """An event's parts on either side of a reading. Each keeps the nearest zero, as any does."""
    if not event.first <= at <= event.last:
        return [event]
    iced = event.first + np.flatnonzero(window.ice_mm[event.first : event.last + 1])
    if not iced[0] < at < iced[-1]:  # Another row has split it there.
        return [replace(event, reviews=(*event.reviews, row))]
    end = iced[iced < at][-1] + 1
    ends = (event.first, end), (max(iced[iced >= at][0] - 1, end), event.last)
    return [_part(window, [event], first, last, row) for first, last in ends]


def _part(window: Window, events: Sequence[Cut], first: int, last: int, row: Logged) -> Cut:
    """An event made from these. An end that a reviewer chose counts as seen."""
    gaps = np.diff(window.hours[window.good[first : last + 1]])[window.broken[first:last]]
    return Cut(
        int(first),
        int(last),
        events[0].start_seen or first > events[0].first,
        events[-1].end_seen or last < events[-1].last,
        float(gaps.max(initial=0)),
        (*(earlier for event in events for earlier in event.reviews), row),
    )


def decide(
    terminal: Terminal, window: Window, events: list[Row], start: float, end: float
) -> list[str]:
    """Enter the decisions in the events from `start` until `end`. Notes those with no effect."""
    log = [row for row in terminal.log if row.action in REVIEWS]
    recuts = {window.times[window.good[cut.first]]: cut.reviews for cut in window.events}
    spans = [(event["start_time"] / 1e6, event["end_time"] / 1e6) for event in events]
    named = {row: _named(spans, row) for row in log if row.action in ("reject", "type")}
    # Such a row may name events beyond the next checkpoint.
    applied, untyped = {row for row in named if row.end >= end}, set()
    for number, event in enumerate(events):
        verdicts = [row for row in log if number in named.get(row, ())]
        decisions = [*recuts[event["start_time"]], *verdicts[-1:]]
        applied |= {*decisions, *verdicts}
        if verdicts and verdicts[-1].action == "reject" and event["status"] == "accepted":
            event["status"], event["reason"] = "rejected", REJECTED
        elif verdicts and verdicts[-1].action == "type":
            if event["status"] == "accepted":
                event["reviewed_type"] = verdicts[-1].type
            else:
                untyped.add(decisions.pop())
        if decisions:
            event["review"] = ", ".join(dict.fromkeys(row.action for row in decisions))
            notes = dict.fromkeys(row.note for row in decisions if row.note)
            event["review_note"] = "; ".join(notes) or None
    return [
        (_UNTYPED if row in untyped else _UNMATCHED).format(
            action=row.action, terminal=terminal.name, time=in_words([row.start], terminal.timezone)
        )
        for row in log
        if (row not in applied or row in untyped) and start <= row.start < end
    ]
