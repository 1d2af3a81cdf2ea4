"""Weather as an array with a column for each quantity, and its mean in each hour.

Times are microseconds since 1970.
"""

import numpy as np
import pandas as pd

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
_APART = 2000 * HOUR_US  # over twice as long as any weather that is asked for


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


def coming_weather(forecast: pd.DataFrame | None, issued: int) -> np.ndarray:
    """One row per hour after `issued`, and one column per quantity; NaN where none is forecast.

    Of several issues, the newest wins for each hour and quantity that it covers.
    """
    coming = np.full((HORIZON, WEATHER_COLUMNS), np.nan)
    if forecast is None or forecast.empty:
        return coming
    time, values = microseconds(forecast), weather_of(forecast)
    issue = np.full(len(time), issued)
    if "issued_time" in forecast:
        dated = forecast["issued_time"].notna().to_numpy()
        if "issue_inferred" in forecast:  # An undated forecast has no age to be refused for.
            dated = dated & ~forecast["issue_inferred"].to_numpy(bool)
        if dated.any():
            issue[dated] = microseconds(forecast, "issued_time")[dated]
    middles = issued + HOURS * HOUR_US - HOUR_US // 2
    useful = issue >= issued - MAX_AGE_HOURS * HOUR_US
    place = np.zeros(useful.sum(), np.int64)
    by_hour(coming[:, None], middles, place, issue[useful], time[useful], values[useful])
    return coming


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
    rows = rows[np.lexsort((time[rows], place[rows], issue[rows]))]
    for ours in np.split(rows, np.flatnonzero(np.diff(issue[rows])) + 1) if len(rows) else ():
        hours = slice(*middles.searchsorted([time[ours].min() - reach, time[ours].max() + reach]))
        places = np.unique(place[ours])
        # The places are laid end to end in time, so that one interpolation serves them all.
        wanted = middles[hours] + _APART * places[:, None]
        for quantity, logged in enumerate(values[ours].T):
            if (known := np.isfinite(logged)).any():
                given = (time[ours] + _APART * place[ours])[known]
                older = weather[hours, places, quantity].T
                weather[hours, places, quantity] = _overlay(older, wanted, given, logged[known]).T


def _overlay(
    older: np.ndarray, middles: np.ndarray, time: np.ndarray, values: np.ndarray
) -> np.ndarray:
    after = np.searchsorted(time, middles)
    padded = np.r_[-np.inf, time, np.inf]
    since, until = middles - padded[after], padded[after + 1] - middles
    # A forecast seldom starts on the minute of the last reading, so its ends reach a little.
    edge = (since + until > _APART / 2) & ((until <= _HOLD_HOURS * HOUR_US) | (since <= HOUR_US))
    covered = (since + until <= MAX_GAP_HOURS * HOUR_US) | (edge & np.isnan(older))
    nearest = values[np.where(until < since, after, after - 1)]
    return np.where(covered, np.where(edge, nearest, np.interp(middles, time, values)), older)
