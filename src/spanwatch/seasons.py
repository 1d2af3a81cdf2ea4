"""Icing seasons: years that start in a chosen month, named like `2023-24`."""

from datetime import datetime
from zoneinfo import ZoneInfo


def season_of(time: datetime, timezone: str, start_month: int) -> str:
    """Name the season that holds an aware time."""
    local = time.astimezone(ZoneInfo(timezone))
    return season_name(local.year - (local.month < start_month))


def season_name(start_year: int) -> str:
    return f"{start_year}-{(start_year + 1) % 100:02d}"


def seasons_between(first: datetime, last: datetime, timezone: str, start_month: int) -> list[str]:
    """Name every season from the one that holds `first` to the one that holds `last`."""
    start, end = (int(season_of(time, timezone, start_month)[:4]) for time in (first, last))
    return [season_name(year) for year in range(start, end + 1)]
