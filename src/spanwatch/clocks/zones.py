"""Seconds as times; and how wrong a clock is, with the time zone that would explain it."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

HOUR_S = 3600
DAY_S = 24 * HOUR_S
# Zones run from UTC-12 to UTC+14, so a clock that is further off keeps no zone's time.
WIDEST_ZONE_GAP_S = 26 * HOUR_S
_EVER_S = 2**35  # further from 1970 than any reading, and still a date
ADVICE = "Correct the logger's clock, or `timezone` in spanwatch.toml"


def utc(seconds: float) -> datetime:
    """The time of these seconds since 1970. Infinity is a date beyond every reading."""
    return datetime.fromtimestamp(min(max(seconds, -_EVER_S), _EVER_S), UTC)


def describe(ahead_s: float, zone: str, when: float) -> str:
    """Describe a clock that is `ahead_s` ahead of `zone`'s time, or behind it if negative."""
    way = "ahead" if ahead_s > 0 else "behind"
    if abs(ahead_s) < 0.75 * HOUR_S:
        return f"runs about {abs(ahead_s) / 60:.0f} minutes {way}"
    hours = round(2 * ahead_s / HOUR_S) / 2
    if abs(hours) >= 48:
        return f"runs about {abs(hours) / 24:,.0f} days {way}"
    text = f"runs about {abs(hours):g} hour{'s' * (abs(hours) != 1)} {way}"
    own = datetime.fromtimestamp(when, ZoneInfo(zone)).utcoffset()
    offset = hours + (own.total_seconds() / HOUR_S if own else 0)
    if not -12 <= offset <= 14:
        return text
    whole, minutes = divmod(round(60 * abs(offset)), 60)
    likely = f"UTC{'-' if offset < 0 else '+'}{whole}" + (f":{minutes:02}" if minutes else "")
    return f"{text}, as if it kept the time zone {likely if offset else 'UTC'} and not {zone}"
