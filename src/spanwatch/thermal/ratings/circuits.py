"""A circuit's rating: the lowest of its stations' ratings and equipment limits."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.settings.thermal import StationSettings
from spanwatch.stretches import Stretch, day_checksums
from spanwatch.tables.ratings import CIRCUIT_RATINGS, EMERGENCY, USUAL_MINUTES, emergency_column
from spanwatch.thermal.members import why_unrated
from spanwatch.thermal.physics import mva
from spanwatch.thermal.ratings.credit import fallback_rating
from spanwatch.thermal.readings import alignment as align
from spanwatch.thermal.readings.ieee738_baseline import column, seconds

_HOUR = pd.Timedelta(hours=1)


def circuit_notes(
    circuit: str, sites: Mapping[str, StationSettings], withheld: Collection[str]
) -> tuple[bool, list[str]]:
    """Whether a circuit can be rated, and notes. `withheld` stations have logs but no rating."""
    if cause := why_unrated(sites, withheld):
        return False, [f"No rating for circuit {circuit}: {cause}."]
    return True, [
        f"In circuit {circuit}, {name} has no span to rate, so only its equipment limit applies."
        for name, site in sorted(sites.items())
        if not site.can_be_rated
    ]


def rate_circuit(
    circuit: str,
    ratings: pd.DataFrame,
    unlogged: pd.DataFrame,
    sites: Mapping[str, StationSettings],
    expiries: Sequence[float] = (),
    since: float = -math.inf,
    until: float = math.inf,
) -> pd.DataFrame:
    """The rows of thermal_circuit_ratings that come from readings, in A per phase.

    ratings: its stations' rows of thermal_ratings from `since` to `until`, and each one's last
        before those.
    unlogged: the rows of thermal_forecast_ratings of its spans that have no logs.
    sites: every station of the circuit, rated or not.
    expiries: when stations' last ratings expired. Each adds a row, with that station's fallback.
    Times are seconds since 1970.
    """
    spans = {name: site for name, site in sorted(sites.items()) if site.can_be_rated}
    times = np.union1d(seconds(ratings), expiries)
    usual = set(map(emergency_column, USUAL_MINUTES))
    emergency = [c.name for c in EMERGENCY if c.name in usual or _filled(ratings, c.name)]
    names = ["rating_a", *emergency, "fallback_a"]
    if len(unlogged):
        ratings = pd.concat([ratings, _for_two_hours(unlogged, names)], ignore_index=True)
    columns = _lowest(times[(times >= since) & (times < until)], ratings, names, spans, sites)
    columns |= {"circuit": circuit, "forecast": False}
    return pd.DataFrame({name: columns.get(name, np.nan) for name in CIRCUIT_RATINGS.names})


def last_before(stretches: Sequence[Stretch], time: float) -> float:
    """When a station was last rated before this time, or not much earlier, by its stretches."""
    lasts = (each.facts["last"] or -math.inf for each in stretches)
    return max((last for last in lasts if last < time), default=-math.inf)


def earlier_stretches(
    rated: Mapping[str, Sequence[Stretch]],
    unlogged: pd.DataFrame,
    expiries: Sequence[float],
    until: float,
    digest: Callable[..., str],
) -> list[Stretch]:
    """A circuit's stretches before `until`. They break where its stations' earlier ones do.

    `rated` has each station's stretches, oldest first. The others are as `rate_circuit` takes them.
    """
    starts = {-math.inf, *(each.start for ours in rated.values() for each in ours[:-1])}
    stretches = []
    for start, end in pairwise([*sorted(start for start in starts if start < until), until]):
        made = [
            [s.fingerprint for s in ours if s.start < end and s.end > last_before(ours, start)]
            for ours in rated.values()
        ]
        hours = day_checksums(unlogged[seconds(unlogged) < end + align.HOUR].sort_values("time"))
        expired = [time for time in expiries if start <= time < end]
        stretches.append(Stretch(start, end, digest(made, hours, expired)))
    return stretches


def _filled(rows: pd.DataFrame, name: str) -> bool:
    return name in rows and bool(rows[name].notna().any())


def _for_two_hours(hours: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Each hour's ratings, made safe for the next hour too, lest a circuit's expire on the hour."""
    own = hours.set_index(["station", "time"]).reindex(columns=names)
    following = own.reindex(pd.MultiIndex.from_arrays([hours["station"], hours["time"] + _HOUR]))
    until = hours["valid_until"] + _HOUR * following["rating_a"].notna().to_numpy(int)
    return np.fmin(own, following.to_numpy()).assign(valid_until=until.array).reset_index()


def _lowest(
    time: np.ndarray,
    rows: pd.DataFrame,
    names: list[str],
    spans: Mapping[str, StationSettings],
    sites: Mapping[str, StationSettings],
) -> dict[str, Any]:
    expires = np.full(len(time), np.inf)
    lowest = np.full((len(names), len(time)), np.inf)
    station, kind = np.full((2, len(time)), None, object)

    def offer(name: str, amperes: np.ndarray, why: np.ndarray) -> None:
        lower = amperes[0] < lowest[0]
        station[lower], kind[lower] = name, np.broadcast_to(why, len(time))[lower]
        np.minimum(lowest, amperes, out=lowest)

    # Equipment comes first, so that it is named where a span's rating is already held to it.
    for name, site in sorted(sites.items()):
        if site.equipment_limit_a is not None:
            offer(name, np.full((1, 1), site.equipment_limit_a), np.array("equipment"))
    for name, site in spans.items():
        own = rows[rows["station"] == name].sort_values("time")
        latest = np.searchsorted(seconds(own), time, "right")
        until = np.append(-np.inf, align.seconds(own["valid_until"]))[latest]
        fresh = time < until
        expires = np.where(fresh, np.minimum(expires, until), expires)
        # A silent span must not drop out of the minimum, or losing it would raise the rating.
        fallback = np.fmin(
            np.append(np.nan, column(own, "fallback_a"))[latest],
            fallback_rating(site, np.array([np.nan])),
        )
        amperes = np.array([np.append(np.nan, column(own, key))[latest] for key in names])
        offer(name, np.where(fresh, amperes, fallback), np.where(fresh, "span", "silent"))
    # With every span silent the row is born expired, and its fallback is its rating.
    expires = np.where(np.isinf(expires), time, expires)
    voltage = min((site.voltage_kv for site in sites.values() if site.voltage_kv), default=np.nan)
    return {
        **dict(zip(names, lowest, strict=True)),
        "time": _moments(time),
        "valid_until": _moments(expires),
        "rating_mva": mva(lowest[0], voltage),
        "limited_by": pd.array(station, dtype="str"),
        "limit_kind": pd.array(kind, dtype="str"),
    }


def _moments(time: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex((time * 1e6).round().astype("M8[us]"), tz="UTC")
