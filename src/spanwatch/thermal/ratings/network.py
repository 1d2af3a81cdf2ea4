"""Forecast ratings for stations that have settings and no logs."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from spanwatch.outcome import Outcome
from spanwatch.settings.periods import Period
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.ratings import FORECAST_RATINGS, NETWORK, rated_minutes
from spanwatch.thermal.forecast_sources import Source
from spanwatch.thermal.ratings import questions
from spanwatch.thermal.ratings.columns import Columns, stacked
from spanwatch.thermal.ratings.forecast_hours import HORIZON_HOURS, Hours
from spanwatch.thermal.ratings.forecasts import FLAGS, Allowance, Evidence, rate_hours
from spanwatch.thermal.readings.alignment import HOUR
from spanwatch.wording import some_of

Periods = Sequence[Period[StationSettings]]


def rate_network(
    stations: Mapping[str, Periods],
    sources: Mapping[str, Source],
    forecasts: Mapping[str, tuple[Hours, bool]],
    emergency_minutes: Sequence[int] = (),
) -> Outcome:
    """The tables thermal_forecast_ratings and thermal_network.

    `forecasts` has each station's hours, and whether their time zone is known or only assumed.
    """
    minutes, rated, rows = rated_minutes(emergency_minutes), {}, []
    for station, periods in stations.items():
        source, trouble = sources.get(station), None
        hours, zone_known = forecasts.get(station, (None, True))
        if not any(period.site.can_be_rated for period in periods):
            trouble = "conductor or max_temp_c is not set"
        elif source is None or hours is None:
            trouble = "no forecast names it, and none can be matched to its latitude and longitude"
        elif not len(hours.time):
            trouble = f"its forecast has no hour within {HORIZON_HOURS} hours of its issue"
        else:
            rated[station] = _rate(periods, source, hours, Evidence(zone_known=zone_known), minutes)
            if source.too_far:
                trouble = "the nearest forecast is further away than within_km"
        series, km, warmer_c, _ = source or Source((), None, math.nan)
        rows.append((station, ", ".join(series) or None, km, warmer_c, trouble))
    table = pd.DataFrame(rows, columns=NETWORK.names).astype({"distance_km": float})
    notes = [
        f"No rating from a forecast for {some_of(list(names))}: {trouble}."
        for trouble, names in table.groupby("trouble")["station"]
    ]
    questioned = [name for name in rated if questions(name, stations[name][-1].site)]
    if questioned:
        first, *others = questioned
        notes += questions(first, stations[first][-1].site)
        notes += [f"Check max_temp_c of {some_of(others)} too."] * bool(others)
    tables = {FORECAST_RATINGS.name: stacked(rated, FLAGS)} if rated else {}
    return Outcome(tables | {NETWORK.name: table}, notes=notes)


def _rate(
    periods: Periods, source: Source, hours: Hours, evidence: Evidence, minutes: Sequence[int]
) -> Columns:
    """Each hour by the settings of its time. One in which they change takes the lower ratings."""
    hours = hours.blank() if source.too_far else hours
    allowance = Allowance.at(hours.lead_h).warmer(source.warmer_c)
    if len(periods) == 1:
        return rate_hours(hours, allowance, periods[0].site, evidence, minutes, source.too_far)
    chosen: Columns = {}
    done, unrated = np.zeros((2, len(hours.time)), bool)
    ends = [*(period.start for period in periods[1:]), math.inf]
    for (start, site), end in zip(periods, ends, strict=True):
        during = (hours.time + HOUR > start) & (hours.time < end)
        if not site.can_be_rated:
            unrated |= during
            continue
        own = rate_hours(hours, allowance, site, evidence, minutes, source.too_far)
        before = chosen or own
        taken = during & (~done | (own["rating_a"] < before["rating_a"]))
        chosen = {name: np.where(taken, own[name], before[name]) for name in own}
        for name in (name for name in own if name.startswith(("emergency_", "fallback_"))):
            chosen[name] = np.where(
                during & done, np.minimum(own[name], before[name]), chosen[name]
            )
        done |= during
    return {name: values[~unrated] for name, values in chosen.items()}
