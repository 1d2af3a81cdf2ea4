"""How much history forecasts use, and when readings are too old to forecast from."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from spanwatch.clocks.fleet import Record, present
from spanwatch.clocks.zones import DAY_S
from spanwatch.stretches import last_cut

HISTORY_DAYS = 30
MAX_TERMINALS = 32
MAX_READINGS = 2_000_000
SILENT_AFTER = timedelta(hours=6)
SILENT_AFTER_STEPS = 3
# The fleet's cut waits this long for terminals that deliver late, or whose clocks are behind.
GRACE_S = DAY_S
# A terminal with readings on so many days since the fleet's cut has outlasted the others.
RECENT_DAYS = 14
WEEK_S = 7 * DAY_S


class Member(NamedTuple):
    """A terminal's readings before its `cut`, in seconds since 1970: what a model may train on."""

    name: str
    iced: bool
    readings: int
    cut: float = math.inf
    checksum: str = ""


def members(
    records: Mapping[str, Record], digests: Mapping[str, Mapping[str, Any]]
) -> list[Member]:
    """What each terminal has to train on. It changes once a day, but for late corrections.

    records: when the readings of every terminal in the fleet begin and end.
    digests: `icing.digests.digests` of those that may be used.

    The cut is a midnight that several terminals have passed, so neither the wall clock nor one
    wrong clock moves it. A terminal that is out of step with it is cut at whole weeks instead.
    """
    fleet_cut = last_cut((present(records, now=math.inf) or 0) - GRACE_S)
    found = []
    for name, own in digests.items():
        days, first_iced = own["recent_days"], own["first_iced"]
        oldest, newest = days[0][0], days[-1][0]
        outlasted = len(days) == RECENT_DAYS and oldest >= fleet_cut
        cut = newest // WEEK_S * WEEK_S if newest < fleet_cut or outlasted else fleet_cut
        checksum, readings = next(before for day, *before in days if day >= cut)
        if readings:
            iced = first_iced is not None and first_iced < cut
            found.append(Member(name, iced, readings, cut, checksum))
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
