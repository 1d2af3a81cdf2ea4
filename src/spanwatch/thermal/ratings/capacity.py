"""What a station's ratings gain over static and assumed ones, and the load capability curve.

Each update sums up its own rows in `rating_totals`, so that the whole record is never read again.
"""

from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns
from spanwatch.clocks.zones import HOUR_S, utc
from spanwatch.tables.ratings import CAPABILITY, CAPACITY, CURVES, SUMS
from spanwatch.thermal.equipment import equipment_limit
from spanwatch.thermal.ratings.basis import BASES
from spanwatch.thermal.ratings.periods import InForce
from spanwatch.thermal.ratings.textbook import ambient_wind_ms
from spanwatch.thermal.readings.ieee738_baseline import break_seconds, step_seconds

Row = dict[str, Any]

# Each whole per cent of the time, and more points at the ends, where the curves are steep.
_ENDS_PCT = np.array([0.1, 0.25, 0.5, 0.75, 1.5])
_KEPT_PCT = np.sort([*range(101), *_ENDS_PCT, *(100 - _ENDS_PCT)])
_FINE_PCT = np.arange(0.05, 100, 0.1)


def totals(station: str, ratings: Columns, period: InForce, explanation: str) -> Row:
    """A row of rating_totals, from one period's columns of thermal_ratings with `expected_a`."""
    time, site = ratings["time"], period.site
    # Each rating held until the next, or for one usual step before a break.
    gaps, step_s = np.diff(time, append=np.inf), step_seconds(time)
    hours = np.where(gaps > break_seconds(step_s), step_s, gaps) / HOUR_S
    rating, expected, static = ratings["rating_a"], ratings["expected_a"], ratings["static_a"][0]
    assumed = np.minimum(
        ratings["ambient_adjusted_a"], equipment_limit(site, ratings["air_temp_c"])
    )
    compared = np.isfinite(expected) & (assumed > 0)
    counted = {
        "hours": np.ones(len(hours)),
        "above": rating > static,
        "below": rating < static,
        "expected": np.isfinite(expected),
        "static_unsafe": expected < static,
        "assumed_unsafe": expected < assumed,
        "twin": ratings["basis"] == BASES.index("twin"),
        "fallback": ratings["basis"] == BASES.index("fallback"),
        "compared": compared,
        "compared_rating": np.where(compared, rating, 0),
        "compared_assumed": np.where(compared, assumed, 0),
    }
    row = {
        "station": station,
        "time": utc(time[0]),
        "period_start": period.start,
        "rows": len(time),
        "static_a": float(static),
        "explanation": explanation,
        "assumed_wind_ms": ambient_wind_ms(site),
    }
    for name in CURVES:
        values, known = ratings[name], np.isfinite(ratings[name])
        counted |= {name: np.where(known, values, 0), f"{name}_hours": known}
        row[f"{name}_curve"] = _curve(values[known], hours[known]) if known.any() else None
    return row | {name: float(hours @ counted[name]) for name in SUMS}


def tables(rows: Iterable[Row]) -> dict[str, pd.DataFrame]:
    """thermal_capacity and thermal_capability, from rows of rating_totals by station and time.

    Only the period of each station's newest rating counts.
    """
    summaries, curves, whole = [], [], _KEPT_PCT % 1 == 0
    for _, group in groupby(rows, itemgetter("station")):
        ours = list(group)
        parts = [row for row in ours if row["period_start"] == ours[-1]["period_start"]]
        summaries.append(_summary(parts))
        curves.append([_merged_curve(parts, name)[whole] for name in CURVES])
    capacity = pd.DataFrame(summaries, columns=CAPACITY.names)
    capability = capacity[["station", "static_a"]].merge(
        pd.DataFrame({"time_pct": _KEPT_PCT[whole]}), how="cross"
    )
    capability[list(CURVES)] = np.hstack([np.empty((len(CURVES), 0)), *curves]).T
    return {CAPACITY.name: capacity, CAPABILITY.name: capability[CAPABILITY.names]}


def _summary(parts: list[Row]) -> Row:
    sums = {name: sum(part[name] for part in parts) for name in ("rows", *SUMS)}
    static = parts[-1]["static_a"]

    def ratio(name: str, to: str) -> float:
        return sums[name] / sums[to] if sums[to] else np.nan

    means = {f"mean_{name}": ratio(name, f"{name}_hours") for name in CURVES}
    return parts[-1] | sums | means | {
        "gain_pct": 100 * (means["mean_rating_a"] / static - 1) if static else np.nan,
        "hours_above_static": sums["above"],
        "hours_below_static": sums["below"],
        "static_unsafe_hours": sums["static_unsafe"] if sums["expected"] else np.nan,
        "twin_pct": 100 * ratio("twin", "hours"),
        "fallback_pct": 100 * ratio("fallback", "hours"),
        "assumed_unsafe_hours": sums["assumed_unsafe"] if sums["compared"] else np.nan,
        "assumed_unsafe_pct": 100 * ratio("assumed_unsafe", "compared"),
        "gain_over_assumed_pct": 100 * (ratio("compared_rating", "compared_assumed") - 1),
    }  # fmt: skip


def _merged_curve(parts: list[Row], name: str) -> np.ndarray:
    """Each part's curve is taken as linear between its points."""
    parts = [part for part in parts if part[f"{name}_curve"]]
    curves = np.array([part[f"{name}_curve"] for part in parts])
    if len(parts) < 2:
        return curves[0] if parts else np.full(len(_KEPT_PCT), np.nan)
    values = np.concatenate([np.interp(_FINE_PCT, _KEPT_PCT, curve) for curve in curves])
    hours = np.repeat([part[f"{name}_hours"] for part in parts], len(_FINE_PCT))
    return np.array([curves.max(), *_curve(values, hours)[1:-1], curves.min()])


def _curve(amperes: np.ndarray, hours: np.ndarray) -> list[float]:
    """The current, A, that was available for each share of the time."""
    return np.percentile(amperes, 100 - _KEPT_PCT, weights=hours, method="inverted_cdf").tolist()
