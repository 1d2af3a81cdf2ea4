"""A station's estimates and ratings, each by the settings of its time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.outcome import Outcome
from spanwatch.settings.periods import Period
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.ratings import ESTIMATES, FORECAST_RATINGS
from spanwatch.thermal.estimates import estimate
from spanwatch.thermal.ratings import NO_HOURS, Rated, grounds, rate_readings
from spanwatch.thermal.ratings.forecasts import Evidence, rate_forecast
from spanwatch.thermal.ratings.witnesses import AIR, Witnesses
from spanwatch.thermal.readings import record_start
from spanwatch.thermal.readings.alignment import HOUR
from spanwatch.thermal.readings.faults import MEASURED
from spanwatch.thermal.readings.ieee738_baseline import seconds

Periods = Sequence[Period[StationSettings]]

# What another conductor or anemometer measured says nothing of this one.
_OF_THE_HARDWARE = (MEASURED, "wind_speed_ms", "wind_dir_deg")


def estimate_and_rate(
    station: str,
    frame: pd.DataFrame,
    witnesses: Witnesses,
    periods: Periods,
    latest: float,
    models: Mapping[str, Artifact],
    shortfall: str | None = None,
    emergency_minutes: Sequence[int] = (),
) -> Rated:
    """`estimate` and `rate_readings` for each period, of the rows from `witnesses.since` on.

    `latest` is a time in the period of the station's newest reading, in seconds since 1970. The
    totals and notes are that period's, and `models` serve only its hardware.
    """
    time, outcome = seconds(frame), Rated()
    parts: dict[str, list[pd.DataFrame]] = {}
    for start, end, site in _spans(periods):
        since, put_up = max(start, witnesses.since), record_start(periods, start)
        if not ((time >= since) & (time < end)).any():
            continue
        own = models if put_up == record_start(periods, latest) else {}
        known, heard = as_known(frame.iloc[: time.searchsorted(end)], witnesses, put_up)
        estimated = estimate(station, known, site, own, since).tables
        basis = grounds(station, site, own.get("twin"), shortfall)
        rated = rate_readings(
            station, known, estimated[ESTIMATES.name], site, basis, heard, emergency_minutes, since
        )
        for name, rows in (estimated | rated.tables).items():
            parts.setdefault(name, []).append(_expiring(rows, end))
        if start <= latest < end:
            outcome = rated
    outcome.tables = {name: pd.concat(rows, ignore_index=True) for name, rows in parts.items()}
    return outcome


def rate_ahead(
    station: str,
    forecast: pd.DataFrame,
    readings: pd.DataFrame,
    periods: Periods,
    evidence: Evidence,
    shortfall: str | None = None,
    emergency_minutes: Sequence[int] = (),
    zone: str = "UTC",
    warmer_c: float = 0.0,
) -> Outcome:
    """`rate_forecast` for each period. `evidence` is of the newest reading's hardware."""
    time, ahead = seconds(readings), seconds(forecast)
    now = record_start(periods, time[-1])
    hours, unrated = [], []
    for start, end, site in _spans(periods):
        if not (ahead.min() < end and start < ahead.max() + HOUR):
            continue
        put_up, ours = record_start(periods, start), evidence
        if put_up != now:  # Hardware that has come down may have had a sensor.
            ours = Evidence(put_up < now, None, evidence.zone_known)
        twin, _, refusal = grounds(station, site, ours.twin, shortfall)
        if refusal:
            unrated.append((start, end))
            continue
        known, _ = as_known(readings[time < end], Witnesses(), put_up)
        ours = replace(ours, twin=twin)
        rows = rate_forecast(forecast, known, site, ours, zone, emergency_minutes, warmer_c)
        if rows.empty:
            return Outcome(notes=[NO_HOURS])
        hours.append(rows[_overlap(rows, start, end)].assign(station=station))
    if not hours:
        return Outcome()
    table = _lowest(hours, unrated).reindex(columns=FORECAST_RATINGS.names)
    return Outcome({FORECAST_RATINGS.name: table})


def as_known(
    frame: pd.DataFrame, witnesses: Witnesses, put_up: float
) -> tuple[pd.DataFrame, Witnesses]:
    """Without what earlier hardware measured. Its rows stay for the air, the sun and the load."""
    if (earlier := seconds(frame) < put_up).any():
        frame = frame.assign(**{name: frame[name].mask(earlier) for name in _OF_THE_HARDWARE})
    overlaps = {
        key: overlap
        for key, overlap in witnesses.overlaps.items()
        if key.startswith(AIR.quantity) or overlap.start >= put_up
    }
    return frame, replace(witnesses, overlaps=overlaps)


def _spans(periods: Periods) -> list[tuple[float, float, StationSettings]]:
    ends = [*(period.start for period in periods[1:]), math.inf]
    return [(start, end, site) for (start, site), end in zip(periods, ends, strict=True)]


def _expiring(rows: pd.DataFrame, end: float) -> pd.DataFrame:
    """No rating holds past the settings that it was made with."""
    if "valid_until" not in rows or end == math.inf:
        return rows
    last = pd.Timestamp(end, unit="s", tz="UTC")
    return rows.assign(valid_until=rows["valid_until"].mask(rows["valid_until"] > last, last))


def _overlap(hours: pd.DataFrame, start: float, end: float) -> np.ndarray:
    return (seconds(hours) + HOUR > start) & (seconds(hours) < end)


def _lowest(hours: list[pd.DataFrame], unrated: list[tuple[float, float]]) -> pd.DataFrame:
    """An hour in which the settings change takes the lower rating, or none if either has none."""
    table = pd.concat([rows for rows in hours if len(rows)] or hours, ignore_index=True)
    for start, end in unrated if len(table) else ():
        table = table[~_overlap(table, start, end)]
    return table.sort_values(["time", "rating_a"]).drop_duplicates("time", ignore_index=True)
