"""What later steps plan by: a terminal's last reading, and fingerprints of parts of its results.

A step that is keyed on one of those is left alone by new readings that do not concern it.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from spanwatch.clocks.zones import DAY_S
from spanwatch.forecast.sample import RECENT_DAYS
from spanwatch.icing.findings import DAY_US, Terminal
from spanwatch.icing.updates import Changes, checksum, remembered
from spanwatch.seasons import next_season_start, season_start


def digests(
    terminal: Terminal, changes: Changes, days: Mapping[float, str], settings: str
) -> dict[str, Any]:
    """Plain JSON, with times in seconds since 1970. The arguments are those of `update`."""
    cleaned, events, outages = (
        remembered(changes.stretches, kind) for kind in ("days", "events", "outages")
    )
    seasons, first_iced, last_thick = (
        sorted({value for stretch in changes.stretches for value in stretch.facts[name]})
        for name in ("seasons", "first_iced", "last_thick")
    )
    by_season = defaultdict(list)
    for content, season, _ in events.values():
        by_season[season].append(content)
    quality = changes.quality
    last_us, step = quality.get("last_valid_time"), quality["step_minutes"]
    seen = quality["first_time"], (last_us or 0) // DAY_US
    recent = _before_recent_days(days, cleaned)
    found = {
        "last": (quality["last_time"] if last_us is None else last_us) / 1e6,
        "step_minutes": None if math.isnan(step) else step,
        "seasons": seasons,
        "season_digests": {season: checksum(by_season[season]) for season in seasons},
        "settled": checksum(settings, recent[-1], [status for *_, status in events.values()]),
        "accepted": checksum([each for each in events.values() if each[-1] == "accepted"]),
        "exposure": checksum(events, outages, seen),
        "recent_days": recent,
        "first_iced": min(first_iced, default=None),
    }
    if "/" in terminal.name:
        found["last_thick"] = max(last_thick, default=None)
        found["season_readings"] = {s: _readings(terminal, s, cleaned) for s in seasons}
    return found


def _before_recent_days(
    days: Mapping[float, str], cleaned: Mapping[str, list[Any]]
) -> list[tuple[float, str, int]]:
    """Each of the last days with readings, and a checksum and count of the raw rows before it."""
    recent, so_far, rows = [], hashlib.sha256(), 0
    for place, (number, (_, count)) in enumerate(cleaned.items()):
        day = float(int(number) * DAY_S)
        if place >= len(cleaned) - RECENT_DAYS:
            recent.append((day, so_far.hexdigest()[:12], rows))
        so_far.update(days[day].encode())
        rows += count
    return recent


def _readings(terminal: Terminal, season: str, cleaned: Mapping[str, list[Any]]) -> list[str]:
    """Checksums of a season's cleaned readings: before the terminal's newest day, and with it."""
    start = season_start(season, terminal.timezone, terminal.season_start_month)
    end = next_season_start(start, terminal.timezone, terminal.season_start_month)
    numbers = map(str, range(int(start // DAY_S), int(end // DAY_S) + 1))
    own = {number: cleaned[number][0] for number in numbers if number in cleaned}
    whole = checksum(own)
    own.pop(next(reversed(list(cleaned))), None)
    return [checksum(own), whole]
