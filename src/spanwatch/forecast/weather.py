"""A weather forecast as the mean of each of the next 48 hours."""

import numpy as np
import pandas as pd

from spanwatch.forecast.cases import HORIZON, HOURS
from spanwatch.forecast.causal import HOUR, microseconds, weather_of
from spanwatch.forecast.kinds import WEATHER_COLUMNS

MAX_AGE_HOURS = 72  # an older issue would look five days ahead, too far to place a storm
MAX_GAP_HOURS = 6  # a wider step can miss a night's frost
_HOLD_HOURS = 3  # how far back the first row reaches: half of that step


def coming_weather(forecast: pd.DataFrame | None, issued: int) -> np.ndarray:
    """One row per hour after `issued`, and one column per quantity; NaN where none is forecast.

    Of several issues, the newest wins for each hour and quantity that it covers. `issued` is in
    microseconds since 1970, and the columns are those of `causal.weather_of`.
    """
    coming = np.full((HORIZON, WEATHER_COLUMNS), np.nan)
    if forecast is None or forecast.empty:
        return coming
    time, values = microseconds(forecast["time"]), weather_of(forecast)
    issue = np.full(len(time), issued)
    if "issued_time" in forecast:
        dated = forecast["issued_time"].notna().to_numpy()
        if dated.any():
            issue[dated] = microseconds(forecast["issued_time"])[dated]
    middles = issued + HOURS * HOUR - HOUR // 2
    reach = MAX_GAP_HOURS * HOUR
    useful = (time >= middles[0] - reach) & (time <= middles[-1] + reach)
    useful &= issue >= issued - MAX_AGE_HOURS * HOUR
    for each in np.unique(issue[useful]):
        rows = np.flatnonzero(useful & (issue == each))
        rows = rows[np.argsort(time[rows], kind="stable")]
        for column, logged in enumerate(values[rows].T):
            known = np.isfinite(logged)
            if known.any():
                _overlay(coming[:, column], middles, time[rows][known], logged[known])
    return coming


def _overlay(hourly: np.ndarray, middles: np.ndarray, time: np.ndarray, values: np.ndarray) -> None:
    after = np.searchsorted(time, middles)
    gap = np.diff(time, prepend=-np.inf, append=np.inf)[after]
    # A forecast seldom starts on the minute of the last reading, so its ends reach a little.
    edge = (middles >= time[0] - _HOLD_HOURS * HOUR) & (after == 0)
    edge |= (middles <= time[-1] + HOUR) & (after == len(time))
    covered = (gap <= MAX_GAP_HOURS * HOUR) | (edge & np.isnan(hourly))
    hourly[covered] = np.interp(middles[covered], time, values)
