"""Ratings for a page, which may still be open when they expire and no run is there to say so."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.reports.files import Query
from spanwatch.tables import latest

LAPSED = "lapsed_"
_A_LIMIT = re.compile(rf"({LAPSED})?(rating_a|rating_mva|fallback_a|emergency_\d+min_a)")
_READ = {
    "station": "thermal_ratings WHERE true",
    "circuit": "thermal_circuit_ratings WHERE NOT forecast",
}

Row = Mapping[Any, Any]


@dataclass(frozen=True)
class Limit:
    """The current not to exceed, from `since` until `until`. None is no bound in time."""

    since: datetime | None
    until: datetime | None
    amperes: float
    rating: Row  # the station's or the circuit's rating that sets it
    expired: bool  # whether it is that rating's fallback


def read_expiring(
    query: Query, of: str, logged: Collection[str] = (), since: datetime | None = None
) -> pd.DataFrame:
    """Each station's or circuit's rating: now and, as `lapsed_` columns, once it has expired.

    Given all that can have ratings from readings, and a time `since` which most of them have one,
    it reads the earlier record only for the others.
    """
    among = "true" if since is None else _newest_times(query, of, logged, since)
    now, then = (
        query(latest.ratings(of, lapsed, among=among)).set_index(of) for lapsed in (False, True)
    )
    return rounded_down(now.join(then.add_prefix(LAPSED)).sort_index().reset_index())


def _newest_times(query: Query, of: str, logged: Collection[str], since: datetime) -> str:
    newest = f"SELECT {of}, max(time) AS time FROM {_READ[of]} AND {{}} GROUP BY {of}"
    found = query(newest.format("time >= ?"), [since])
    times = set(found["time"])
    if silent := sorted(set(logged).difference(found[of])):
        named = f"{of} IN ({', '.join('?' * len(silent))})"
        times |= set(query(newest.format(named), silent)["time"])
    listed = ", ".join(f"TIMESTAMPTZ '{time.isoformat()}'" for time in sorted(times))
    return f"time IN ({listed or 'NULL'})"


def rounded_down(ratings: pd.DataFrame) -> pd.DataFrame:
    """Whole amperes and MVA, since a page must never show more than the rating."""
    limits = [name for name in ratings.columns if _A_LIMIT.fullmatch(name)]
    return ratings.assign(**{name: np.floor(ratings[name].astype(float)) for name in limits})


def limits(*ratings: Row) -> list[Limit]:
    """The lowest of some rows of `read_expiring`, as one after another of them expires."""
    ends = sorted({rating["valid_until"] for rating in ratings if rating["state"] == "valid"})
    found = []
    for since, until in zip([None, *ends], [*ends, None], strict=True):
        offers = []
        for rating in ratings:
            holds = until and rating["state"] == "valid" and rating["valid_until"] >= until
            amperes = rating["rating_a" if holds else f"{LAPSED}rating_a"]
            offers.append(Limit(since, until, amperes, rating, not holds))
        # If one is unknown, so is the lowest.
        found.append(min(offers, key=lambda it: it.amperes if pd.notna(it.amperes) else -1))
    return found
