"""A circuit's rating: the lowest of its stations' ratings and equipment limits."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from spanwatch.outcome import Outcome
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.ratings import CIRCUIT_RATINGS
from spanwatch.thermal import cautious
from spanwatch.thermal.baseline import column, seconds
from spanwatch.thermal.credit import Credit
from spanwatch.thermal.margins import EMERGENCY_MINUTES
from spanwatch.thermal.physics import mva

LONGEST_HOLD_S = 5400.0
_EMERGENCY = tuple(f"emergency_{minutes}min_a" for minutes in EMERGENCY_MINUTES)


def rate_circuit(
    circuit: str,
    ratings: pd.DataFrame,
    forecast_ratings: pd.DataFrame,
    sites: Mapping[str, StationSettings],
    logged: Collection[str] = (),
) -> Outcome:
    """The table thermal_circuit_ratings.

    `sites` has every station of the circuit, rated or not, and `logged` those that have readings.
    """
    spans = {n: s for n, s in sorted(sites.items()) if s.conductor and s.max_temp_c is not None}
    # Its sensor refutes its settings, so not even the worst case of a silent span can be trusted.
    if withheld := sorted((spans.keys() & set(logged)) - set(ratings.get("station", ()))):
        cause = f"the rating of its station {withheld[0]} is withheld, and it may be the weakest"
        return Outcome(notes=[f"No rating for circuit {circuit}: {cause}."])
    notes = []
    for name, site in sorted(sites.items()):
        if name in spans:
            continue
        if site.equipment_limit_a is None or site.conductor or site.max_temp_c is not None:
            cause = f"its station {name} lacks conductor or max_temp_c, and may be its weakest"
            return Outcome(notes=[f"No rating for circuit {circuit}: {cause}."])
        notes.append(f"In circuit {circuit}, {name} counts for its equipment limit alone.")
    parts = [
        _lowest(rows, spans, sites, ahead).assign(circuit=circuit, forecast=ahead)
        for ahead, rows in ((False, ratings), (True, forecast_ratings))
        if rows is not None and len(rows)
    ]
    if not parts:
        return Outcome(notes=notes)
    table = pd.concat(parts, ignore_index=True).reindex(columns=CIRCUIT_RATINGS.names)
    return Outcome({CIRCUIT_RATINGS.name: table}, notes=notes)


def _lowest(
    rows: pd.DataFrame,
    spans: Mapping[str, StationSettings],
    sites: Mapping[str, StationSettings],
    ahead: bool,
) -> pd.DataFrame:
    table = rows[["time"]].drop_duplicates().sort_values("time", ignore_index=True)
    time, names = seconds(table), ("rating_a",) if ahead else ("rating_a", *_EMERGENCY)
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
        own_time = seconds(own)
        latest = np.searchsorted(own_time, time, "right")
        age = time - np.append(-np.inf, own_time)[latest]
        # Loggers with clocks of their own interleave, so the longer usual gaps count.
        step = np.quantile(np.diff(own_time[:200]), 0.8) if len(own) > 1 else 60
        fresh = age < (3600 if ahead else min(1.5 * step, LONGEST_HOLD_S))
        amperes = np.array([np.append(np.nan, column(own, key))[latest] for key in names])
        amperes = np.where(fresh & np.isfinite(amperes), amperes, _worst_case(site))
        offer(name, amperes, np.where(fresh, "span", "silent"))
    voltage = min((site.voltage_kv for site in sites.values() if site.voltage_kv), default=np.nan)
    return table.assign(
        **dict(zip(names, lowest, strict=True)),
        rating_mva=mva(lowest[0], voltage),
        limited_by=pd.array(station, dtype="str"),
        limit_kind=pd.array(kind, dtype="str"),
    )


def _worst_case(site: StationSettings) -> float:
    """A silent span must not drop out of the minimum, or losing it would raise the rating."""
    air, sun = np.array([cautious.HOTTEST_AIR_C]), np.array([cautious.STRONGEST_SUN_WM2])
    return float(Credit.still_air(site, air, sun).current()[0])
