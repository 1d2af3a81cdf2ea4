"""A terminal's status row, from which later assets tell what has changed without reading its rows.

Times are seconds since 1970.
"""

import math
from collections.abc import Mapping
from itertools import accumulate

from spanwatch.clocks.readings import Screened
from spanwatch.clocks.zones import DAY_S, utc
from spanwatch.fingerprints import digest
from spanwatch.icing.quality import Quality
from spanwatch.seasons import next_season_start, season_of, season_start
from spanwatch.settings.icing import Terminal
from spanwatch.tables.status import RECENT_DAYS, TerminalStatus


def terminal_status(
    terminal: Terminal, raw: Screened, whole: Quality, cleaned: Mapping[float, str], settled: object
) -> TerminalStatus:
    """The status row of a record of the quality `whole`.

    cleaned: a hash of each day's cleaned rows, by the day's start.
    settled: what makes the record count as changed at once, and not only when a day is over.
    """
    calendar = terminal.timezone, terminal.season_start_month
    times, days = raw.columns["time"] // 10**6, sorted(raw.days)
    totals = list(accumulate((int(raw.days[day], 16) for day in days[:-1]), initial=0))
    recent_days, hashes_before = days[-RECENT_DAYS:], list(map(hex, totals[-RECENT_DAYS:]))
    seasons, row = [], 0
    while row < len(times):
        seasons.append(season_of(utc(float(times[row])), *calendar))
        row = int(times.searchsorted(int(next_season_start(float(times[row]), *calendar))))

    def season_hash(season: str, before: float) -> str:
        """Of the days before a time that lie in a season, wholly or in part."""
        start = season_start(season, *calendar)
        end = min(next_season_start(start, *calendar), before)
        return digest([hashed for day, hashed in cleaned.items() if start - DAY_S < day < end])

    compared = seasons if "/" in terminal.name else []
    return TerminalStatus(
        terminal=terminal.name,
        first=raw.clock.first,
        last=raw.clock.last,
        last_usable=whole["last_valid_time" if "last_valid_time" in whole else "last_time"] / 1e6,
        step_minutes=None if math.isnan(whole["step_minutes"]) else whole["step_minutes"],
        clock_problem=raw.clock.problem,
        clock_corrected=raw.clock.corrected,
        settled=digest(settled, days[-1], hashes_before[-1]),
        first_iced=whole["first_iced"],
        last_thick=whole.get("last_thick"),
        recent_days=recent_days,
        hashes_before=hashes_before,
        readings_before=times.searchsorted([int(day) for day in recent_days]).tolist(),
        seasons=seasons,
        season_hashes=[season_hash(season, math.inf) for season in compared],
        settled_season_hashes=[season_hash(season, days[-1]) for season in compared],
    )
