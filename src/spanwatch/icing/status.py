"""What a terminal's checkpoints keep, and the status row made from them.

Times are seconds since 1970.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from spanwatch.clocks.zones import DAY_S, utc
from spanwatch.icing import quality
from spanwatch.icing.findings import Terminal
from spanwatch.icing.quality import Quality
from spanwatch.icing.windows import Boundary
from spanwatch.seasons import next_season_start, season_of, season_start
from spanwatch.tables.status import RECENT_DAYS, TerminalStatus

if TYPE_CHECKING:
    from spanwatch.clocks.readings import Screened


@dataclass(frozen=True)
class TerminalState:
    """Where a checkpoint lies, and a summary of the rows since the one before."""

    end: Boundary = field(default_factory=Boundary)
    # Hashes of the rows: by each day's start, each event's start and each outage's end.
    days: dict[int, str] = field(default_factory=dict)
    events: dict[int, str] = field(default_factory=dict)
    outages: dict[int, str] = field(default_factory=dict)
    statuses: list[str] = field(default_factory=list)  # of the events
    quality: Quality = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    seasons: list[str] = field(default_factory=list)
    first_iced: list[float] = field(default_factory=list)  # one time, or none
    last_thick: list[float] = field(default_factory=list)


def checksum(*values: Any) -> str:
    """A short hash of arrays and plain values."""
    hashed = hashlib.sha256()
    for value in values:
        hashed.update(value.tobytes() if isinstance(value, np.ndarray) else f"{value},".encode())
    return hashed.hexdigest()[:12]


def seasons_of(terminal: Terminal, times: np.ndarray) -> list[str]:
    """The seasons in which some of these sorted times fall."""
    calendar = terminal.timezone, terminal.season_start_month
    seasons, at = [], 0
    while at < len(times):
        seasons.append(season_of(utc(times[at] // 1), *calendar))
        at = int(times.searchsorted(next_season_start(times[at] // 1, *calendar)))
    return seasons


def terminal_status(
    terminal: Terminal, raw: Screened, states: Sequence[TerminalState], settings_hash: str
) -> TerminalStatus:
    """The status row, from the states of all the terminal's checkpoints."""
    whole = quality.combine([state.quality for state in states])
    last_usable_us = whole["last_valid_time" if "last_valid_time" in whole else "last_time"]
    seasons = sorted({season for state in states for season in state.seasons})
    statuses = [status for state in states for status in state.statuses]
    recent_days = sorted(raw.days)[-RECENT_DAYS:]
    hashes_before = _hashes_before(raw.days)[-RECENT_DAYS:]
    times = raw.frame["time"].to_numpy("datetime64[us]").view(np.int64)
    cleaned = {day: hashed for state in states for day, hashed in state.days.items()}
    compared = seasons if "/" in terminal.name else []
    return TerminalStatus(
        terminal=terminal.name,
        first=raw.clock.first,
        last=raw.clock.last,
        last_usable=last_usable_us / 1e6,
        step_minutes=None if math.isnan(whole["step_minutes"]) else whole["step_minutes"],
        clock_problem=raw.clock.problem,
        clock_corrected=raw.clock.corrected,
        settled=checksum(settings_hash, recent_days[-1], hashes_before[-1], statuses),
        first_iced=min((time for state in states for time in state.first_iced), default=None),
        last_thick=max((time for state in states for time in state.last_thick), default=None),
        recent_days=recent_days,
        hashes_before=hashes_before,
        readings_before=times.searchsorted([int(day) * 10**6 for day in recent_days]).tolist(),
        seasons=seasons,
        season_hashes=[_season_hash(terminal, each, cleaned, math.inf) for each in compared],
        settled_season_hashes=[
            _season_hash(terminal, each, cleaned, recent_days[-1]) for each in compared
        ],
    )


def _hashes_before(days: Mapping[float, str]) -> list[str]:
    """For each day, a hash of all the days before it."""
    hashes, so_far = [], hashlib.sha256()
    for day in sorted(days):
        hashes.append(so_far.hexdigest()[:12])
        so_far.update(days[day].encode())
    return hashes


def _season_hash(terminal: Terminal, season: str, days: Mapping[int, str], before: float) -> str:
    """A hash of the days before a time that lie in a season, wholly or in part."""
    calendar = terminal.timezone, terminal.season_start_month
    start = season_start(season, *calendar)
    end = min(next_season_start(start, *calendar), before)
    return checksum([hashed for day, hashed in days.items() if start - DAY_S < day < end])
