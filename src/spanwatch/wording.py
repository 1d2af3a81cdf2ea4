"""Phrases that notes share."""

from collections.abc import Sequence

_MOST_NAMED = 5


def some_of(names: Sequence[str]) -> str:
    """A list of names that stays short for a network of thousands."""
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def percent(value: float, digits: int = 0) -> str:
    """A percentage, with more digits where rounding would make nearly all or none look exact."""
    while 0 < value < 100 and not 0 < round(value, digits) < 100 and digits < 4:
        digits += 1
    return f"{value:.{digits}f}"
