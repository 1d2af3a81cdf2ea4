"""The one rating of each line, for pages that may still be open when it expires.

A line is a circuit, or a station that is in none.
"""

import re
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from spanwatch.reports.files import Query
from spanwatch.reports.grid import LAPSED
from spanwatch.settings.project import Settings
from spanwatch.tables import latest
from spanwatch.tables.ratings import EMERGENCY

STRIP_BLOCKS, BLOCK_HOURS = 24, 3
_MOSTLY_WITHIN = timedelta(hours=6)  # of the newest reading, in a live feed
_EPOCH = pd.Timestamp(0, tz="UTC")
_A_LIMIT = re.compile(r"rating_a|rating_mva|fallback_a|next_limit_a|lowest_a|emergency_\d+min_a")
# What is true of a rating only while it is valid.
_ENDS_WITH_IT = (
    *("limited_by", "limit", "limiting_element", "route_km", "next_element", "next_limit_a"),
    *("load_a", "load_pct", *(column.name for column in EMERGENCY)),
)
_AHEAD = f"""
    SELECT line, floor((epoch(time) - epoch($1)) / {3600 * BLOCK_HOURS})::INT AS block,
        min(rating_a) AS rating_a
    FROM (SELECT circuit AS line, time, rating_a FROM thermal_circuit_ratings WHERE forecast
        UNION ALL SELECT station, time, rating_a FROM thermal_forecast_ratings
        WHERE station IN (SELECT unnest($2::VARCHAR[])))
    WHERE time >= $1 AND time < $3 GROUP BY ALL"""


def queries(
    query: Query, settings: Settings, logged: Mapping[str, datetime | None]
) -> dict[str, str]:
    """For each "station" and "circuit", the SQL for its rating now.

    `logged` has the time of each station's newest reading. Most are recent, and the earlier
    record is read only for the others.
    """
    if not (newest := max(filter(None, logged.values()), default=None)):
        return {of: latest.ratings(of) for of in latest.READ}
    spans = [n for n in logged if any(site.can_be_rated for _, site in settings.station_periods(n))]
    circuits = {circuit for name in spans if (circuit := settings.station(name).circuit)}
    found = {}
    for of, names in {"station": set(spans), "circuit": circuits}.items():
        last = f"SELECT {of}, max(time) AS time FROM {latest.READ[of]} WHERE {{}} GROUP BY {of}"
        recent = query(last.format("time >= ?"), [newest - _MOSTLY_WITHIN])
        times = set(recent["time"])
        if silent := sorted(names.difference(recent[of])):
            named = f"{of} IN (SELECT unnest(?::VARCHAR[]))"
            times |= set(query(last.format(named), [silent])["time"])
        listed = ", ".join(f"TIMESTAMPTZ '{time.isoformat()}'" for time in sorted(times))
        found[of] = latest.ratings(of, among=f"time IN ({listed or 'NULL'})")
    return found


def rounded_down(ratings: pd.DataFrame) -> pd.DataFrame:
    """Whole amperes and MVA, since a page must never show more than the rating."""
    limits = [name for name in ratings.columns if _A_LIMIT.fullmatch(name)]
    return ratings.assign(**{name: np.floor(ratings[name].astype(float)) for name in limits})


def of_lines(
    stations: pd.DataFrame, circuits: pd.DataFrame, line_of: pd.Series, lone: Collection[str]
) -> pd.DataFrame:
    """Each line's rating, from the rows of `queries`, each station's line and the lone ones.

    It is the circuit's, unless a station's own is lower, as when the circuit's step has failed. A
    circuit that has none is `unknown`, since another span may allow less than those with ratings.
    """
    spans = stations.assign(line=line_of.reindex(stations.index), limited_by=stations.index)
    own = spans["limiting_element"].fillna("span") == "span"
    spans["limit_kind"] = np.where(own, "span", "equipment")
    spans = spans[spans["line"].isin(circuits.index) | spans.index.isin(lone)]
    offers = pd.concat([circuits.assign(line=circuits.index), spans], ignore_index=True)
    # If one is unknown, so is the lowest. In a tie the circuit comes first.
    lowest = offers.sort_values("rating_a", kind="stable", na_position="first")
    lines = lowest.drop_duplicates("line").set_index("line")
    lines["fallback_a"] = offers.groupby("line")["fallback_a"].min(skipna=False)
    # A circuit allows for the next hour of its spans with no logs, so their own hours do not count.
    ending = offers[offers["logged"] & (offers["state"] == "valid")]
    first_end = ending.groupby("line")["valid_until"].min().reindex(lines.index)
    sooner = first_end.notna() & (first_end < lines["valid_until"])
    lines.loc[sooner, "valid_until"] = first_end[sooner]

    lines["limit"] = lines["limit_kind"].replace("silent", "fallback")
    lines["limiting_element"] = lines["limiting_element"].where(lines["limit"] == "equipment")
    weakest = stations.reindex(
        index=lines["limited_by"].astype("str"), columns=["basis", "route_km"]
    )
    lines["basis"] = np.where(lines["limit"] == "fallback", "fallback", weakest["basis"])
    lines["route_km"] = np.where(lines["limit"] == "span", weakest["route_km"], np.nan)
    lines = lines.reindex(pd.Index(sorted({*line_of, *lines.index}), name="line", dtype="str"))
    return lines.assign(state=lines["state"].astype("str").fillna("unknown"))


def with_lapses(ratings: pd.DataFrame) -> pd.DataFrame:
    """Add when each row expires, as `until_ms`, and how it will then be, in `lapsed_` columns."""
    share = ratings["fallback_a"] / ratings["rating_a"].replace(0, np.nan)
    rated, valid = ratings["state"].isin(["valid", "expired"]), ratings["state"] == "valid"
    lapsed = {
        **{name: np.nan for name in _ENDS_WITH_IT if name in ratings},
        "rating_a": ratings["fallback_a"],
        "rating_mva": np.floor(ratings["rating_mva"] * share),
        "state": ratings["state"].mask(rated, "expired"),
        "basis": ratings["basis"].mask(rated, "fallback"),
    }
    added = {name: ratings[name].where(valid, later) for name, later in lapsed.items()}
    added |= {LAPSED + name: later for name, later in lapsed.items()}
    added["until_ms"] = (ratings["valid_until"] - _EPOCH) // pd.Timedelta("1ms")
    return ratings.drop(columns=list(lapsed)).join(pd.DataFrame(added))


def with_days_ahead(
    lines: pd.DataFrame, query: Query, lone: list[str], now: pd.Timestamp
) -> pd.DataFrame:
    """Add the forecast ratings from the next hour on: `lowest_a`, and a `strip` for a table.

    A strip has a letter for the lowest rating in each block of hours, from a for nothing to z for
    the line's highest. It is a capital where that is under the present load, and a dot for none.
    """
    start = now.ceil("h")
    end = start + pd.Timedelta(hours=STRIP_BLOCKS * BLOCK_HOURS)
    blocks = query(_AHEAD, [start, lone, end]).astype({"line": "str"})
    ahead = blocks.pivot(index="line", columns="block", values="rating_a")
    ahead = ahead.reindex(index=lines.index, columns=range(STRIP_BLOCKS)).astype(float)
    heights = np.floor(25 * ahead.div(ahead.max(axis=1).clip(lower=1), axis=0))
    first_letter = np.where(ahead.lt(lines["load_a"], axis=0), ord("A"), ord("a"))
    letters = (heights + first_letter).fillna(ord(".")).to_numpy(np.uint8)
    strips = pd.Series([row.tobytes().decode() for row in letters], lines.index, dtype="str")
    lowest = np.floor(ahead.min(axis=1))
    return lines.assign(lowest_a=lowest, strip=strips.where(lowest.notna()))
