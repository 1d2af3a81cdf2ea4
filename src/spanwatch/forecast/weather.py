"""Weather as an array with a column for each quantity, and its mean in each hour.

Times are microseconds since 1970.
"""

import numpy as np
import pandas as pd
from numba import njit

from spanwatch.arrays import Columns, column
from spanwatch.exports.columns import precipitation as kind
from spanwatch.exports.merge import microseconds
from spanwatch.icing.frames import HOUR_US

HORIZON = 48
HOURS = np.arange(1, HORIZON + 1)
QUANTITIES = ("air_temp_c", "humidity_pct", "wind_speed_ms", "precipitation_mmh")
# The columns: QUANTITIES, and then the kinds of precipitation. Each kind is a share of the time, so
# that it can be averaged and interpolated. All are 0 or NaN where no precipitation is stated.
WEATHER_COLUMNS = 7
TEMP, HUMIDITY, WIND, RAIN, LIQUID, SOLID, FREEZING = range(WEATHER_COLUMNS)
MEASURED, KINDS = slice(LIQUID), slice(LIQUID, None)
_LIMITS = ((-70.0, 60.0), (0.0, 105.0), (0.0, 75.0), (0.0, 300.0))  # of any weather
_SHARES: dict[float, tuple[float, float, float]] = {
    kind.DRIZZLE: (1, 0, 0),
    kind.RAIN: (1, 0, 0),
    kind.FREEZING_DRIZZLE: (1, 0, 1),
    kind.FREEZING_RAIN: (1, 0, 1),
    kind.WET_SNOW: (0.5, 0.5, 0),
    kind.SNOW: (0, 1, 0),
    kind.ICE_PELLETS: (0, 1, 0),
}

_HOLD_WEATHER_HOURS = 5  # so that weather logged every 6 hours leaves no gap
MAX_AGE_HOURS = 72  # an older issue would look five days ahead, too far to place a storm
MAX_GAP_HOURS = 6  # a wider step can miss a night's frost
_HOLD_HOURS = 3  # how far back the first row reaches: half of that step
_UNDATED = np.iinfo(np.int64).min


def weather_of(frame: pd.DataFrame) -> np.ndarray:
    """NaN where a value cannot be weather. A `precipitation_type` is in words or in codes."""
    weather = np.full((len(frame), WEATHER_COLUMNS), np.nan)
    for quantity, name in enumerate(QUANTITIES):
        values, (least, most) = column(frame, name), _LIMITS[quantity]
        weather[:, quantity] = np.where((values >= least) & (values <= most), values, np.nan)
    if "precipitation_type" in frame and frame["precipitation_type"].count():
        rows, found = pd.factorize(frame["precipitation_type"])
        codes = [kind.from_text(one) if isinstance(one, str) else one for one in found]
        shares = [_SHARES.get(code, (0, 0, 0)) for code in (*codes, np.nan)]  # a blank is row -1
        weather[:, KINDS] = np.array(shares)[rows]
    return weather


def is_stated(weather: np.ndarray) -> np.ndarray:
    """Whether each hour has precipitation of a stated kind."""
    return np.nansum(weather[:, KINDS], axis=1) > 0


def unstated(weather: np.ndarray) -> np.ndarray:
    """The same weather, with nothing said of the kind."""
    return np.where(np.arange(WEATHER_COLUMNS) < LIQUID, weather, np.nan)


def hourly_weather(readings: Columns, first_end: int, hours: int) -> np.ndarray:
    """Mean logged weather in each of `hours` hours, the first of which ends at `first_end`."""
    time, edges = readings["time"], first_end + np.arange(-1, hours) * HOUR_US
    return _hourly_means(readings["weather"], time.searchsorted(edges, "right"))


@njit(cache=True, nogil=True)
def _hourly_means(weather: np.ndarray, edges: np.ndarray) -> np.ndarray:
    means = np.full((len(edges) - 1, WEATHER_COLUMNS), np.nan)
    for quantity in range(WEATHER_COLUMNS):
        for hour in range(len(means)):
            total, count = 0.0, 0
            for value in weather[edges[hour] : edges[hour + 1], quantity]:
                if np.isfinite(value):
                    total, count = total + value, count + 1
            if count:
                means[hour : hour + _HOLD_WEATHER_HOURS + 1, quantity] = total / count
    return means


def forecast_columns(forecast: pd.DataFrame) -> Columns:
    """The `time`, `issue` and `weather` of each row of weather forecasts."""
    issue = np.full(len(forecast), _UNDATED)
    if "issued_time" in forecast:
        dated = forecast["issued_time"].notna().to_numpy()
        if "issue_inferred" in forecast:  # An undated forecast has no age to be refused for.
            dated = dated & ~forecast["issue_inferred"].to_numpy(bool)
        if dated.any():
            issue[dated] = microseconds(forecast, "issued_time")[dated]
    return {"time": microseconds(forecast), "issue": issue, "weather": weather_of(forecast)}


def coming_weather(forecast: Columns | None, issued: int) -> np.ndarray:
    """One row per hour after `issued`, and one column per quantity; NaN where none is forecast.

    Of several issues in the `forecast_columns`, the newest wins for each hour and quantity.
    """
    coming = np.full((HORIZON, 1, WEATHER_COLUMNS), np.nan)
    if forecast is not None:
        issue = np.where(forecast["issue"] == _UNDATED, issued, forecast["issue"])
        useful = issue >= issued - MAX_AGE_HOURS * HOUR_US
        issue, time, values = issue[useful], forecast["time"][useful], forecast["weather"][useful]
        middles = issued + HOURS * HOUR_US - HOUR_US // 2
        by_hour(coming, middles, np.zeros(len(time), np.int64), issue, time, values)
    return coming[:, 0]


def by_hour(
    weather: np.ndarray,
    middles: np.ndarray,
    place: np.ndarray,
    issue: np.ndarray,
    time: np.ndarray,
    values: np.ndarray,
) -> None:
    """Fill in `weather`, whose axes are hour, place and quantity, with the newest issue last.

    middles: the middle of each hour.
    place, issue, time, values: of each row of the forecasts.
    """
    reach = MAX_GAP_HOURS * HOUR_US
    rows = np.flatnonzero((time >= middles[0] - reach) & (time <= middles[-1] + reach))
    rows = rows[np.lexsort((time[rows], issue[rows], place[rows]))]
    _overlay_issues(weather, middles, (place[rows], issue[rows], time[rows], values[rows]))


@njit(cache=True, nogil=True)
def _overlay_issues(weather: np.ndarray, middles: np.ndarray, rows: tuple[np.ndarray, ...]) -> None:
    place, issue, time, values = rows
    start = 0
    for end in range(1, len(time) + 1):
        if end == len(time) or place[end] != place[start] or issue[end] != issue[start]:
            for quantity in range(WEATHER_COLUMNS):
                known = start + np.flatnonzero(np.isfinite(values[start:end, quantity]))
                if len(known):
                    older = weather[:, place[start], quantity]
                    _overlay(older, middles, time[known], values[:, quantity][known])
            start = end


@njit(cache=True, nogil=True)
def _overlay(older: np.ndarray, middles: np.ndarray, time: np.ndarray, values: np.ndarray) -> None:
    # A forecast seldom starts on the minute of the last reading, so its ends reach a little.
    first = np.searchsorted(middles, time[0] - _HOLD_HOURS * HOUR_US)
    for hour in range(first, np.searchsorted(middles, time[-1] + HOUR_US + 1)):
        middle = middles[hour]
        after = np.searchsorted(time, middle)
        if after == 0 or after == len(time):
            older[hour] = values[-1 if after else 0] if np.isnan(older[hour]) else older[hour]
        elif time[after] - time[after - 1] <= MAX_GAP_HOURS * HOUR_US:
            row = np.searchsorted(time, middle + 1) - 1
            older[hour] = values[row]
            if time[row] < middle:
                slope = (values[row + 1] - values[row]) / (time[row + 1] - time[row])
                older[hour] += slope * (middle - time[row])
