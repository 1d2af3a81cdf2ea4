"""What a station's ratings gain over static and assumed ones, and the load capability curve."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.ratings import CAPABILITY, CAPACITY
from spanwatch.thermal.ratings.textbook import ambient_wind_ms
from spanwatch.thermal.readings.ieee738_baseline import break_seconds, column, seconds, step_seconds

_CURVES = ("rating_a", "ieee738_a", "ambient_adjusted_a")
# Each whole per cent of the time, and more points at the ends, where the curves are steep.
_ENDS_PCT = np.array([0.1, 0.25, 0.5, 0.75, 1.5])
_KEPT_PCT = np.sort([*range(101), *_ENDS_PCT, *(100 - _ENDS_PCT)])
_FINE_PCT = np.arange(0.05, 100, 0.1)


class Totals(NamedTuple):
    """A stretch's ratings in brief, as plain JSON. Those of several stretches can be `combined`.

    sums: hours, and ampere-hours.
    curves: for each kind of rating, the current that was available for each share of the time, A.
    stated: the columns of thermal_capacity that come from the settings and the twin.
    """

    sums: dict[str, float]
    curves: dict[str, list[float]]
    stated: dict[str, Any]


def totals(
    ratings: pd.DataFrame, expected_a: np.ndarray, site: StationSettings, explanation: str
) -> Totals:
    """From rows of thermal_ratings. `expected_a` is each one's ampacity with no margin, A."""
    hours, rating = _hours(ratings), column(ratings, "rating_a")
    static = float(ratings["static_a"].iloc[0])
    assumed = np.minimum(column(ratings, "ambient_adjusted_a"), site.equipment_limit_a or np.inf)
    compared = np.isfinite(expected_a) & (assumed > 0)
    counted = {
        "hours": np.ones(len(hours)),
        "above": rating > static,
        "below": rating < static,
        "expected": np.isfinite(expected_a),
        "static unsafe": expected_a < static,
        "assumed unsafe": expected_a < assumed,
        "twin": (ratings["basis"] == "twin").to_numpy(),
        "fallback": (ratings["basis"] == "fallback").to_numpy(),
        "compared": compared,
        "compared rating": np.where(compared, rating, 0),
        "compared assumed": np.where(compared, assumed, 0),
    }
    curves = {}
    for name in _CURVES:
        values = column(ratings, name)
        if (known := np.isfinite(values)).any():
            counted |= {name: np.where(known, values, 0), f"{name} hours": known}
            curves[name] = _curve(values[known], hours[known])
    sums = {name: float(hours @ values) for name, values in counted.items()}
    stated = {
        "static_a": static,
        "explanation": explanation,
        "assumed_wind_ms": ambient_wind_ms(site),
    }
    return Totals(sums | {"rows": len(ratings)}, curves, stated)


def combined(stretches: Sequence[Sequence[Any] | None]) -> Totals | None:
    """The totals of stretches, oldest first. Each one's curves are linear between their points."""
    parts = [Totals(*each) for each in stretches if each]
    if len(parts) < 2:
        return parts[0] if parts else None
    sums: Counter[str] = Counter()
    for part in parts:
        sums.update(part.sums)
    curves = {}
    for name in _CURVES:
        if having := [part for part in parts if name in part.curves]:
            values = [np.interp(_FINE_PCT, _KEPT_PCT, part.curves[name]) for part in having]
            hours = np.repeat([part.sums[f"{name} hours"] for part in having], len(_FINE_PCT))
            ends = [part.curves[name][end] for part in having for end in (0, -1)]
            curves[name] = [max(ends), *_curve(np.concatenate(values), hours)[1:-1], min(ends)]
    return Totals(dict(sums), curves, parts[-1].stated)


def tables(stations: Mapping[str, Totals | None]) -> dict[str, pd.DataFrame]:
    """thermal_capacity and thermal_capability, from each station's totals."""
    rated = {station: whole for station, whole in stations.items() if whole}
    rows = [{"station": name, **_summary(whole), **whole.stated} for name, whole in rated.items()]
    whole_pct, missing = _KEPT_PCT % 1 == 0, [np.nan] * len(_KEPT_PCT)
    curves = {
        name: np.ravel(
            [np.compress(whole_pct, t.curves.get(name, missing)) for t in rated.values()]
        )
        for name in _CURVES
    }
    capability = {
        "station": np.repeat(list(rated), whole_pct.sum()),
        "time_pct": np.tile(_KEPT_PCT[whole_pct], len(rated)),
        **curves,
        "static_a": np.repeat([row["static_a"] for row in rows], whole_pct.sum()),
    }
    return {
        CAPACITY.name: pd.DataFrame(rows, columns=CAPACITY.names),
        CAPABILITY.name: pd.DataFrame(capability),
    }


def _summary(whole: Totals) -> dict[str, float]:
    sums, static = whole.sums, whole.stated["static_a"]

    def ratio(name: str, to: str) -> float:
        return sums[name] / sums[to] if sums.get(to) else np.nan

    means = {f"mean_{name}": ratio(name, f"{name} hours") for name in _CURVES}
    return means | {
        "rows": int(sums["rows"]),
        "hours": sums["hours"],
        "gain_pct": 100 * (means["mean_rating_a"] / static - 1) if static else np.nan,
        "hours_above_static": sums["above"],
        "hours_below_static": sums["below"],
        "static_unsafe_hours": sums["static unsafe"] if sums["expected"] else np.nan,
        "twin_pct": 100 * ratio("twin", "hours"),
        "fallback_pct": 100 * ratio("fallback", "hours"),
        "assumed_unsafe_hours": sums["assumed unsafe"] if sums["compared"] else np.nan,
        "assumed_unsafe_pct": 100 * ratio("assumed unsafe", "compared"),
        "gain_over_assumed_pct": 100 * (ratio("compared rating", "compared assumed") - 1),
    }


def _curve(amperes: np.ndarray, hours: np.ndarray) -> list[float]:
    return np.percentile(amperes, 100 - _KEPT_PCT, weights=hours, method="inverted_cdf").tolist()


def _hours(ratings: pd.DataFrame) -> np.ndarray:
    """How long each rating held: until the next, or one usual step before a break."""
    time = seconds(ratings)
    gaps = np.diff(time, append=np.inf)
    return np.where(gaps > break_seconds(time), step_seconds(time), gaps) / 3600
