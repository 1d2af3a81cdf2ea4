"""Icing seasons: years that start in a chosen month, named like `2023-24`."""

from datetime import UTC, datetime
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


def season_start(season: str, timezone: str, start_month: int) -> float:
    """When a named season starts, in seconds since 1970."""
    return datetime(int(season[:4]), start_month, 1, tzinfo=ZoneInfo(timezone)).timestamp()


def next_season_start(time: float, timezone: str, start_month: int) -> float:
    """The first start of a season after a time. Both are in seconds since 1970."""
    season = season_of(datetime.fromtimestamp(time, UTC), timezone, start_month)
    return season_start(season_name(int(season[:4]) + 1), timezone, start_month)
