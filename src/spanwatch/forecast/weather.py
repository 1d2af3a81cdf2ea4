"""Weather as an array with a column for each quantity, and its mean in each hour.

Times are microseconds since 1970.
"""

import numpy as np
import pandas as pd
from numba import njit

from spanwatch.arrays import Columns, column, take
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
    time = readings["time"]
    begin, end = time.searchsorted(
        [first_end - HOUR_US, first_end + (hours - 1) * HOUR_US], "right"
    )
    slot = -((first_end - time[begin:end]) // HOUR_US)
    grid = np.full((hours, WEATHER_COLUMNS), np.nan)
    index = np.arange(hours)
    for quantity, values in enumerate(readings["weather"][begin:end].T):
        known = np.isfinite(values)
        if not known.any():
            continue
        count = np.bincount(slot[known], minlength=hours)
        mean = np.bincount(slot[known], values[known], hours) / np.maximum(count, 1)
        latest = np.maximum.accumulate(np.where(count > 0, index, -1))
        fresh = (latest >= 0) & (index - latest <= _HOLD_WEATHER_HOURS)
        grid[fresh, quantity] = mean[latest[fresh]]
    return grid


def forecast_columns(forecast: pd.DataFrame) -> Columns:
    """Each forecast row's `time`, `issue` and `weather`, and whether its file left it `undated`."""
    issue, undated = np.zeros(len(forecast), np.int64), np.ones(len(forecast), bool)
    if "issued_time" in forecast and forecast["issued_time"].count():
        issue = microseconds(forecast, "issued_time")
        undated = forecast["issued_time"].isna().to_numpy()
    if "issue_inferred" in forecast:
        undated = undated | forecast["issue_inferred"].to_numpy(bool)
    time, weather = microseconds(forecast), weather_of(forecast)
    return {"time": time, "issue": issue, "undated": undated, "weather": weather}


def coming_weather(forecast: Columns | None, issued: int) -> np.ndarray:
    """`by_hour` after `issued`, from the issues that are recent. An undated one has no age."""
    if forecast is None:
        return np.full((HORIZON, WEATHER_COLUMNS), np.nan)
    issue = np.where(forecast["undated"], issued, forecast["issue"])
    recent = take(forecast | {"issue": issue}, issue >= issued - MAX_AGE_HOURS * HOUR_US)
    return by_hour(recent, issued + HOURS * HOUR_US - HOUR_US // 2)


def by_hour(forecast: Columns, middles: np.ndarray) -> np.ndarray:
    """A row for the middle of each hour, and a column for each quantity; NaN if none is forecast.

    Of several issues in the `forecast_columns`, the newest wins for each hour and quantity.
    """
    time, reach = forecast["time"], MAX_GAP_HOURS * HOUR_US
    rows = np.flatnonzero((time >= middles[0] - reach) & (time <= middles[-1] + reach))
    near = take(forecast, rows[time[rows].argsort(kind="stable")])
    return _overlay_issues(middles, near["issue"], near["time"], near["weather"])


@njit(cache=True, nogil=True)
def _overlay_issues(
    middles: np.ndarray, issue: np.ndarray, time: np.ndarray, values: np.ndarray
) -> np.ndarray:
    weather = np.full((len(middles), WEATHER_COLUMNS), np.nan)
    for each in np.unique(issue):
        rows = np.flatnonzero(issue == each)
        for quantity in range(WEATHER_COLUMNS):
            known = rows[np.isfinite(values[:, quantity][rows])]
            if len(known):
                _overlay(weather[:, quantity], middles, time[known], values[:, quantity][known])
    return weather


@njit(cache=True, nogil=True)
def _overlay(older: np.ndarray, middles: np.ndarray, time: np.ndarray, values: np.ndarray) -> None:
    # A forecast seldom starts on the minute of the last reading, so its ends reach a little.
    first = np.searchsorted(middles, time[0] - _HOLD_HOURS * HOUR_US)
    near = middles[first : np.searchsorted(middles, time[-1] + HOUR_US + 1)]
    between = np.interp(near, time, values)
    for hour, after in enumerate(np.searchsorted(time, near), first):
        if after == 0 or after == len(time):
            older[hour] = values[-1 if after else 0] if np.isnan(older[hour]) else older[hour]
        elif time[after] - time[after - 1] <= MAX_GAP_HOURS * HOUR_US:
            older[hour] = between[hour - first]
