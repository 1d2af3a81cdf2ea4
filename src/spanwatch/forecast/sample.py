"""How much history forecasts use, and when readings are too old to forecast from."""

import hashlib
import math
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from spanwatch.checkpoints import last_midnight
from spanwatch.clocks.fleet import Record, present
from spanwatch.clocks.zones import DAY_S
from spanwatch.tables.status import RECENT_DAYS, TerminalStatus

HISTORY_DAYS = 30
MAX_TERMINALS = 32
MAX_READINGS = 2_000_000
SILENT_AFTER = timedelta(hours=6)
SILENT_AFTER_STEPS = 3
# The fleet's cutoff waits this long for terminals that deliver late, or whose clocks are behind.
GRACE_S = DAY_S
WEEK_S = 7 * DAY_S


class Member(NamedTuple):
    """A terminal's readings before its `cutoff`, in seconds since 1970: what a model trains on."""

    name: str
    iced: bool
    readings: int
    cutoff: float = math.inf
    checksum: str = ""


def members(records: Mapping[str, Record], statuses: Iterable[TerminalStatus]) -> list[Member]:
    """What each terminal has to train on. It changes once a day, but for late corrections.

    records: when the readings of every terminal in the fleet begin and end.
    statuses: of the terminals that may be used.

    The cutoff is a midnight that several terminals have passed, so neither the wall clock nor one
    wrong clock moves it. That of a terminal which is out of step with them moves by whole weeks.
    """
    fleet = last_midnight((present(records, now=math.inf) or 0) - GRACE_S)
    found = []
    for status in statuses:
        days = status.recent_days
        outlasted = len(days) == RECENT_DAYS and days[0] >= fleet
        cutoff = days[-1] // WEEK_S * WEEK_S if days[-1] < fleet or outlasted else fleet
        at = bisect_left(days, cutoff)
        if readings := status.readings_before[at]:
            iced = status.first_iced is not None and status.first_iced < cutoff
            found.append(Member(status.terminal, iced, readings, cutoff, status.hashes_before[at]))
    return found


def choose(terminals: Iterable[Member]) -> list[Member]:
    """Pick the terminals to train and backtest on, in order of name.

    Those that have seen ice come first, and a hash of the name orders them, so that one new
    terminal in a large fleet rarely changes the sample.
    """
    ranked = sorted(terminals, key=lambda t: (not t.iced, hashlib.sha256(t.name.encode()).digest()))
    chosen: list[Member] = []
    total = 0
    for terminal in ranked[:MAX_TERMINALS]:
        total += terminal.readings
        if chosen and total > MAX_READINGS:
            break
        chosen.append(terminal)
    return sorted(chosen)


def is_stale(last_time: datetime, step_minutes: float | None, as_of: datetime) -> bool:
    """Tell whether a terminal has been silent for over 6 hours and over three of its steps."""
    step = timedelta(minutes=step_minutes if step_minutes and step_minutes > 0 else 0)
    return as_of - last_time > max(SILENT_AFTER, SILENT_AFTER_STEPS * step)
