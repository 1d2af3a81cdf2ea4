"""Where a forecast is for. Such a series is named `NAME @latitude,longitude,altitude`."""

import re
from functools import lru_cache
from typing import NamedTuple

from spanwatch.exports import limits

KEYS = ("latitude", "longitude", "altitude")

_NAMED = re.compile(r"(.*) @(-?[\d.]+),(-?[\d.]+)(?:,(-?\d+))?")


class Position(NamedTuple):
    latitude: float
    longitude: float
    altitude_m: float | None


@lru_cache(maxsize=2 * limits.SERIES)
def split(series: str) -> tuple[str, Position | None]:
    """A series' own name, and its position if it has one."""
    if not (named := _NAMED.fullmatch(series)):
        return series, None
    name, north, east, altitude = named.groups()
    return name, Position(float(north), float(east), float(altitude) if altitude else None)
