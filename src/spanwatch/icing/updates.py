"""Bring a terminal's tables up to date, one stretch of about a season at a time.

A stretch is a pure function of the readings in its window, so an update gives the rows of one pass
over the whole record. Each stretch remembers a checksum of every day, event and outage in it, so
that only those that differ are written. Times are seconds since 1970.
"""

import hashlib
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from spanwatch.clocks.zones import DAY_S
from spanwatch.errors import Refused
from spanwatch.icing import quality
from spanwatch.icing.cleaning import faults
from spanwatch.icing.design.imbalance import LARGE_MM
from spanwatch.icing.findings import DAY_US, Rows, Terminal, Window, clean_window, findings
from spanwatch.icing.frames import from_columns
from spanwatch.icing.seams import FEWEST_ROWS, find_seam, window_ends
from spanwatch.outcome import Outcome
from spanwatch.seasons import next_season_start, season_of
from spanwatch.stretches import Stretch, joined
from spanwatch.tables import icing as tables
from spanwatch.tables.design_loads import OUTAGES

EVENT_TABLES = tables.ICING_EVENTS, tables.FEATURES, tables.EVENT_CURVES, tables.SEGMENTS
TABLES = *EVENT_TABLES, OUTAGES, tables.TERMINALS, tables.READINGS
ICED_MM = 1.0

Between = Callable[[float, float], pd.DataFrame]


class _Start(NamedTuple):
    """What a stretch takes over from the one before."""

    time: float = -math.inf
    lead_in: float = -math.inf
    after: float = -math.inf  # the end of the window before


@dataclass(frozen=True)
class _Redone:
    stretch: Stretch
    window: Window
    rows: Rows


@dataclass(frozen=True)
class Changes:
    """What to delete, and the rows to add in its place. `icing_terminals` is replaced whole."""

    outcome: Outcome  # the notes, and any rows of `icing_readings`
    rows: Rows  # of the other tables, with times in microseconds
    stretches: list[Stretch]  # of the whole record
    quality: quality.Quality
    times: list[tuple[float, float]]  # in `icing_readings`
    event_ids: list[str]
    outage_ends: list[pd.Timestamp]


def update(
    terminal: Terminal,
    days: Mapping[float, str],
    between: Between,
    stored: Sequence[Stretch] = (),
    settings: str = "",
) -> Changes:
    """Analyse the stretches that are not `stored` as they are, and say what changes.

    days: a checksum of each day's raw readings, by the day's start. There is at least one.
    between: gives the raw readings from one time until just before another.
    stored: the `stretches` of the last update.
    settings: a fingerprint of `terminal`.
    """
    dates = sorted(days)

    def fingerprint(start: _Start, until: float) -> str:
        own = dates[bisect_left(dates, start.lead_in - DAY_S + 1) : bisect_left(dates, until)]
        return checksum(settings, start, until, dates[-1] >= until, [(d, days[d]) for d in own])

    by_start = {stretch.start: stretch for stretch in stored}
    stretches, redone, start = [], [], _Start()
    while start.time < math.inf:
        stretch = by_start.get(start.time)
        if not stretch or stretch.fingerprint != fingerprint(start, _next(stretch).after):
            window, following = _clean(terminal, start, dates, between)
            rows, facts = _describe(terminal, window, start.time, following.time, days)
            facts["next"] = list(following) if following.time < math.inf else None
            stretch = Stretch(
                start.time, following.time, fingerprint(start, following.after), facts
            )
            redone.append(_Redone(stretch, window, rows))
        stretches.append(stretch)
        start = _next(stretch)
    return _changes(terminal, stored, stretches, redone)


_END = _Start(math.inf, math.inf, math.inf)


def _next(stretch: Stretch) -> _Start:
    return _Start(*stretch.facts["next"] or _END)


def _clean(
    terminal: Terminal, start: _Start, dates: list[float], between: Between
) -> tuple[Window, _Start]:
    """The shortest window that holds a seam, or else all the rest of the record."""
    calendar = terminal.timezone, terminal.season_start_month
    for boundary, until in window_ends(dates, max(start.after, dates[0]), *calendar):
        if len(raw := between(start.lead_in, until)) < FEWEST_ROWS:
            continue
        try:
            window = clean_window(terminal, raw, start.time)
        except Refused:  # only the newest readings can get a terminal refused
            continue
        if seam := find_seam(window, start.time, boundary):
            return window, _Start(*seam, until)
    return clean_window(terminal, between(start.lead_in, math.inf), start.time), _END


def _describe(
    terminal: Terminal, window: Window, start: float, end: float, days: Mapping[float, str]
) -> tuple[Rows, dict[str, Any]]:
    """A stretch's events and outages, and what it remembers."""
    rows, notes = findings(terminal, window, start, end)
    own, events = window.rows(start, end), rows[tables.ICING_EVENTS.name]
    seconds, mm = window.times[own] / 1e6, window.thickness_mm[own]
    values: dict[str, list[Any]] = defaultdict(list)
    for table in EVENT_TABLES:
        for row in rows[table.name]:
            values[row["event_id"]] += row.values()
    icy = sum(bool(row["peak_mm"] > ICED_MM) for row in events)
    return rows, {
        "days": _days(window, own, days),
        "events": {
            row["event_id"]: [checksum(*values[row["event_id"]]), row["season"], row["status"]]
            for row in events
        },
        "outages": {str(row["end_time"]): checksum(*row.values()) for row in rows[OUTAGES.name]},
        "quality": quality.summarise(window, own, icy, terminal.icing.max_thickness_mm),
        "notes": notes,
        "seasons": _seasons(seconds, terminal.timezone, terminal.season_start_month),
        "first_iced": seconds[mm > ICED_MM][:1].tolist(),
        "last_thick": seconds[mm >= LARGE_MM][-1:].tolist(),
    }


def _days(window: Window, own: slice, raw: Mapping[float, str]) -> dict[str, list[Any]]:
    """A checksum and a count of each day's rows in `icing_readings`, by the day's number."""
    series, numbers = window.series, window.times[own] // DAY_US
    columns = [series.flags, window.thickness_mm]  # the rest of a plain thickness is as it was read
    if series.source != "thickness":
        columns += [series.raw_mm, series.load_n, series.tare_n]
    if not np.isnan(window.without_log_mm).all():
        columns.append(window.without_log_mm)
    cleaned = np.column_stack([values[own] for values in columns])
    explained = np.flatnonzero(series.flags[own] >= faults.IMPLAUSIBLE)
    said = defaultdict(list)
    for number, sentence in zip(numbers[explained], series.causes[own][explained], strict=True):
        said[number].append(sentence)
    firsts = np.flatnonzero(np.diff(numbers, prepend=numbers[0] - 1))
    return {
        str(number): [checksum(raw[number * DAY_S], said[number], cleaned[a:b]), b - a]
        for number, (a, b) in zip(
            numbers[firsts].tolist(), pairwise([*firsts.tolist(), len(numbers)]), strict=True
        )
    }


def _seasons(times: np.ndarray, timezone: str, month: int) -> list[str]:
    """The seasons in which some of these sorted times fall."""
    seasons, at = [], 0
    while at < len(times):
        seasons.append(season_of(datetime.fromtimestamp(times[at] // 1, UTC), timezone, month))
        at = int(times.searchsorted(next_season_start(times[at] // 1, timezone, month)))
    return seasons


def checksum(*values: Any) -> str:
    """A short hash of arrays and plain values."""
    hashed = hashlib.sha256()
    for value in values:
        hashed.update(value.tobytes() if isinstance(value, np.ndarray) else f"{value},".encode())
    return hashed.hexdigest()[:12]


def remembered(stretches: Iterable[Stretch], kind: str) -> dict[str, Any]:
    """What these stretches remember of their "days", "events" or "outages", in order of time."""
    return {key: value for stretch in stretches for key, value in stretch.facts[kind].items()}


def _changes(
    terminal: Terminal, stored: Sequence[Stretch], stretches: list[Stretch], redone: list[_Redone]
) -> Changes:
    standing = {stretch.fingerprint for stretch in stretches}
    replaced = [stretch for stretch in stored if stretch.fingerprint not in standing]

    def differing(kind: str) -> tuple[list[str], set[str]]:
        old, new = remembered(replaced, kind), remembered((r.stretch for r in redone), kind)
        keys = {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
        return sorted(keys & old.keys()), keys

    (_, days), (old_events, events), (old_outages, outages) = map(
        differing, ("days", "events", "outages")
    )
    whole = quality.combine([stretch.facts["quality"] for stretch in stretches])
    rows: Rows = defaultdict(list, {tables.TERMINALS.name: [{"terminal": terminal.name, **whole}]})
    for table, each in product((*EVENT_TABLES, OUTAGES), redone):
        column, keys = ("end_time", outages) if table is OUTAGES else ("event_id", events)
        rows[table.name] += [row for row in each.rows[table.name] if str(row[column]) in keys]
    frames = {}
    numbers = np.array(sorted(map(int, days)), np.int64)
    if readings := [_readings(terminal.name, each, numbers) for each in redone]:
        frames[tables.READINGS.name] = (
            pd.concat(readings, ignore_index=True) if len(readings) > 1 else readings[0]
        )
    notes = quality.notes(terminal.name, whole, terminal.icing.max_thickness_mm)
    notes += [note for stretch in stretches for note in stretch.facts["notes"]]
    times = joined([Stretch(n * DAY_S, (n + 1) * DAY_S) for n in numbers.tolist()])
    return Changes(
        Outcome(frames, notes=notes),
        rows,
        stretches,
        whole,
        times if stored else [(-math.inf, math.inf)],
        old_events,
        [pd.Timestamp(int(end), unit="us", tz="UTC") for end in old_outages],
    )


def _readings(name: str, redone: _Redone, day_numbers: np.ndarray) -> pd.DataFrame:
    """A stretch's rows of `icing_readings` on these days."""
    window, series = redone.window, redone.window.series
    own = window.rows(redone.stretch.start, redone.stretch.end)
    wanted = np.isin(window.times[own] // DAY_US, day_numbers)
    rows = own if wanted.all() else own.start + np.flatnonzero(wanted)
    columns = {
        "time": window.times,
        "raw_mm": series.raw_mm,
        "thickness_mm": window.thickness_mm,
        "load_n": series.load_n,
        "tare_n": series.tare_n,
        "without_log_mm": window.without_log_mm,
        **window.weather,
    }
    texts = {
        "terminal": pa.repeat(pa.scalar(name, pa.large_string()), np.count_nonzero(wanted)),
        "flag": pa.array(faults.FLAGS, pa.large_string()).take(series.flags[rows]),
        "flag_reason": pa.array(series.causes[rows], pa.large_string()),
    }
    return from_columns(tables.READINGS, {k: values[rows] for k, values in columns.items()} | texts)
