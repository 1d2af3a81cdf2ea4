"""What the pieces of a site's files say by their names and times, with no reading loaded."""

import re
from collections import defaultdict
from typing import Any

from spanwatch.clocks.zones import DAY_S, utc
from spanwatch.history.versions import Piece

_SLACK_S = 3600  # by which logs that run side by side may start and end apart
_WEATHER_REACH_S = 54 * 3600  # the horizon, and the longest gap that is interpolated


def pieces_fingerprint(pieces: list[Piece]) -> list[str]:
    return [piece.version.parquet_name for piece in pieces]


def is_zone_known(pieces: list[Piece]) -> bool:
    """Whether a log with a known zone runs throughout. The others are joined to it by time."""
    known: list[list[float]] = []
    for first, last in sorted((p.first, p.last) for p in pieces if not p.version.zone_assumed):
        if known and first - _SLACK_S <= known[-1][1]:
            known[-1][1] = max(known[-1][1], last + _SLACK_S)
        else:
            known.append([first - _SLACK_S, last + _SLACK_S])
    return all(any(a <= p.first and p.last <= b for a, b in known) for p in pieces)


def coming_issues(pieces: list[Piece], now: float) -> list[Piece]:
    """The weather forecasts for the hours after `now` that ice forecasts use, oldest file first.

    An issue is left out once two later ones from its source cover it. A source's files differ only
    by the digits in their names.
    """
    kept: list[Piece] = []
    later: dict[tuple[str, str], list[Piece]] = defaultdict(list)
    for piece in reversed(pieces):
        source = later[piece.series, re.sub(r"\d", "", piece.version.file)]
        start, end = max(piece.first, now), min(piece.last, now + _WEATHER_REACH_S)
        covering = sum(piece.first <= p.first <= start and p.last >= end for p in source)
        if start <= end and covering < 2:
            source.append(piece)
            kept.append(piece)
    return kept[::-1]


def arrival(pieces: list[Piece], after_ns: int, now: float) -> dict[str, Any] | None:
    """A row of update times, for the files that were read after a time and are out `now`."""
    new = [piece for piece in pieces if piece.version.arrived_ns > after_ns]
    files = {p.version.file: (p.version.delivered_ns or p.version.arrived_ns) / 1e9 for p in new}
    if not files:
        return None
    first = min(files.values())
    return {
        "arrival_time": utc(first),
        "result_time": utc(now),
        "seconds": round(now - first, 1),
        "files": len(files),
        "live": first - max(piece.last for piece in new) < DAY_S,
    }
