"""Bring a terminal's tables up to date, from one checkpoint to the next: about a season.

The rows between two checkpoints are a pure function of the readings in their window, so an update
gives the rows of one pass over the whole record. Each checkpoint keeps a hash of every day, event
and outage in it, and only those that differ are written. Times are seconds since 1970.
"""

import hashlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from spanwatch.arrays import Columns, take
from spanwatch.checkpoints import Checkpoint, changed_times, joined, replay
from spanwatch.checksums import day_checksums
from spanwatch.clocks.readings import Screened
from spanwatch.clocks.zones import DAY_S
from spanwatch.exports.columns.precipitation import as_words
from spanwatch.fingerprints import digest
from spanwatch.icing import quality
from spanwatch.icing.cleaning import faults
from spanwatch.icing.findings import events_between, outages
from spanwatch.icing.frames import DAY_US, Row, storable
from spanwatch.icing.review import decide
from spanwatch.icing.segments import with_shape
from spanwatch.icing.status import terminal_status
from spanwatch.icing.windows import Boundary, next_window
from spanwatch.outcome import Outcome
from spanwatch.settings.icing import Terminal
from spanwatch.tables import icing as tables
from spanwatch.tables.design_loads import OUTAGES

EVENT_TABLES = tables.ICING_EVENTS, tables.FEATURES, tables.EVENT_CURVES, tables.SEGMENTS
SMALL_TABLES = *EVENT_TABLES, OUTAGES, tables.TERMINALS


@dataclass(frozen=True)
class TerminalState:
    """Where a checkpoint lies, and a summary of the rows since the one before."""

    end: Boundary = field(default_factory=Boundary)
    # Hashes of the rows: by each day's start, each event's start and each outage's end.
    days: dict[float, str] = field(default_factory=dict)
    events: dict[int, str] = field(default_factory=dict)
    outages: dict[int, str] = field(default_factory=dict)
    statuses: list[str] = field(default_factory=list)  # of the events
    quality: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def update_terminal(
    terminal: Terminal, raw: Screened, stored: Sequence[Checkpoint], settings_hash: str
) -> Outcome:
    """The rows that differ from those stored, the times that they replace, and the status row.

    stored: the checkpoints of the last update. With none, every row is replaced.
    settings_hash: a fingerprint of `terminal`.
    """
    outcome, states = changes(terminal, raw.days, raw.columns, stored, settings_hash)
    (whole,) = outcome.tables[tables.TERMINALS.name]
    days = {day: hashed for state in states for day, hashed in state.days.items()}
    settled = settings_hash, [status for state in states for status in state.statuses]
    outcome.tables["terminal_status"] = [terminal_status(terminal, raw, whole, days, settled)]
    for table in SMALL_TABLES:
        outcome.tables[table.name] = [storable(table, row) for row in outcome.tables[table.name]]
    outcome.problems = raw.problems
    return outcome


def changes(
    terminal: Terminal,
    days: Mapping[float, str],
    raw: Columns,
    stored: Sequence[Checkpoint] = (),
    settings_hash: str = "",
) -> tuple[Outcome, list[TerminalState]]:
    """Clean the windows whose checkpoints are not `stored` as they should be.

    days: a checksum of each day's `raw` readings, by the day's start. There is at least one.

    Returns what has changed, with `SMALL_TABLES` as lists of rows, and each checkpoint's state.
    """
    dates, limit_mm = sorted(days), terminal.icing.max_thickness_mm
    checksums = [days[date] for date in dates]

    def advance(start: float, before: TerminalState) -> tuple[float, TerminalState, Any]:
        window, end = next_window(terminal, before.end, dates, raw)
        events, notes = events_between(terminal, window, start, end.time)
        notes += decide(terminal, window, events, start, end.time)
        gaps = outages(window.times, window.readings["thickness_mm"])
        gaps = [gap for gap in gaps if start <= gap["end_time"] / 1e6 < end.time]
        own = window.rows(start, end.time)
        readings = take(window.readings, own)
        after = TerminalState(
            end=end,
            days=day_checksums(readings),
            events=_row_hashes(events, "start_time"),
            outages=_row_hashes(gaps, "end_time"),
            statuses=[event["status"] for event in events],
            quality=quality.summarise(window, own, events, limit_mm),
            notes=notes,
        )
        return end.time, after, (readings, events, gaps)

    def fingerprint(_start: float, _end: float, before: TerminalState, after: TerminalState) -> str:
        since, until = before.end.lead_in, after.end.lead_out
        read = slice(bisect_left(dates, since - DAY_S + 1), bisect_left(dates, until))
        goes_on = dates[-1] >= until
        return digest(settings_hash, before.end, until, goes_on, ",".join(checksums[read]))

    steps = list(replay(stored, TerminalState(), advance, fingerprint))
    checkpoints, states = [step.checkpoint for step in steps], [step.state for step in steps]
    old = [each.load(TerminalState) for each in set(stored) - set(checkpoints)]
    new, made = [step.state for step in steps if step.rows], [s.rows for s in steps if s.rows]
    new_days, starts, ends = (
        changed_times([vars(each)[part] for each in old], [vars(each)[part] for each in new])
        for part in ("days", "events", "outages")
    )
    found = (event for _, rows, _ in made for event in rows)
    events = [with_shape(event) for event in found if event["start_time"] // 10**6 in starts]
    gaps = [gap for *_, rows in made for gap in rows if gap["end_time"] // 10**6 in ends]
    accepted = [event for event in events if event["status"] == "accepted"]
    key, whole = {"terminal": terminal.name}, quality.combine([each.quality for each in states])
    rows: dict[str, Any] = {
        tables.ICING_EVENTS.name: events,
        tables.FEATURES.name: accepted,
        tables.EVENT_CURVES.name: accepted,
        tables.SEGMENTS.name: [segment for event in events for segment in event["segments"]],
        OUTAGES.name: [key | gap for gap in gaps],
        tables.TERMINALS.name: [key | whole],
    }
    if made:
        parts = [_readings(terminal.name, readings, new_days) for readings, *_ in made]
        rows[tables.READINGS.name] = pa.concat_tables(parts)
    replaced = {table.name: joined((s, s + 1) for s in starts) for table in EVENT_TABLES}
    replaced[OUTAGES.name] = joined((end, end + 1) for end in ends)
    replaced[tables.READINGS.name] = joined((day, day + DAY_S) for day in new_days)
    notes = quality.notes(terminal.name, whole, limit_mm)
    notes += [note for state in states for note in state.notes]
    outcome = Outcome(rows, notes=notes, replaced=replaced if stored else {})
    outcome.checkpoints = checkpoints
    return outcome, states


def _row_hashes(rows: Iterable[Row], time: str) -> dict[int, str]:
    """A hash of the rows, with their curves, by the second of one of their times."""
    hashes: dict[int, Any] = defaultdict(hashlib.sha256)
    for row in rows:
        arrays = [np.asarray(each).tobytes() for each in row.get("curve", ())]
        values = ",".join(str(row[name]) for name in row if name != "curve")
        hashes[int(row[time]) // 10**6].update(b"".join([values.encode(), *arrays]))
    return {second: each.hexdigest()[:12] for second, each in hashes.items()}


def _readings(terminal: str, readings: Columns, days: set[float]) -> pa.Table:
    """The rows of `icing_readings` on these days."""
    wanted = np.isin(readings["time"] // DAY_US, [int(day // DAY_S) for day in days])
    readings, text = take(readings, np.flatnonzero(wanted)), pa.large_string()
    columns = {
        "terminal": pa.repeat(pa.scalar(terminal, text), len(readings["time"])),
        "time": pa.array(readings.pop("time"), pa.timestamp("us", "UTC")),
        "flag": pa.array(faults.FLAGS, text).take(readings.pop("flag")),
        "flag_reason": pa.array(readings.pop("flag_reason"), text),
        "precipitation_type": pa.array(as_words(readings.pop("precipitation_type")), text),
    }
    columns |= {name: pa.array(values, from_pandas=True) for name, values in readings.items()}
    return pa.table(columns).select(tables.READINGS.names)
