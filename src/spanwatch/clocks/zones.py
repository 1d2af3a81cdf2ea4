"""Seconds as times; and how wrong a clock is, with the time zone that would explain it."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from spanwatch.language import tr, trn

HOUR_S = 3600
DAY_S = 24 * HOUR_S
# Zones run from UTC-12 to UTC+14, so a clock that is further off keeps no zone's time.
WIDEST_ZONE_GAP_S = 26 * HOUR_S
_EVER_S = 2**35  # further from 1970 than any reading, and still a date
ADVICE = tr("Correct the logger's clock, or `timezone` in spanwatch.toml")


def utc(seconds: float) -> datetime:
    """The time of these seconds since 1970. Infinity is a date beyond every reading."""
    return datetime.fromtimestamp(min(max(seconds, -_EVER_S), _EVER_S), UTC)


def clock(time: datetime, zone: str) -> str:
    """What the clock in a zone showed, like `2024-01-31 06:40`."""
    return f"{time.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M}"


def describe(ahead_s: float, zone: str, when: float) -> str:
    """Describe a clock that is `ahead_s` ahead of `zone`'s time, or behind it if negative."""
    runs = tr("runs about {time} ahead") if ahead_s > 0 else tr("runs about {time} behind")
    if abs(ahead_s) < 0.75 * HOUR_S:
        return runs.format(time=tr("{n:.0f} minutes", n=abs(ahead_s) / 60))
    hours = round(2 * ahead_s / HOUR_S) / 2
    if abs(hours) >= 48:
        return runs.format(time=tr("{n:,.0f} days", n=abs(hours) / 24))
    text = runs.format(time=trn("{n:g} hour", "{n:g} hours", abs(hours)))
    own = datetime.fromtimestamp(when, ZoneInfo(zone)).utcoffset()
    offset = hours + (own.total_seconds() / HOUR_S if own else 0)
    if not -12 <= offset <= 14:
        return text
    whole, minutes = divmod(round(60 * abs(offset)), 60)
    likely = f"UTC{'-' if offset < 0 else '+'}{whole}" + (f":{minutes:02}" if minutes else "")
    kept = likely if offset else "UTC"
    return f"{text}, " + tr(
        "as if it kept the time zone {kept} and not {zone}", kept=kept, zone=zone
    )
