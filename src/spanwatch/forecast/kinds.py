"""The stated kind of precipitation, as columns of the arrays of weather."""

import numpy as np
import pandas as pd

from spanwatch.exports.columns import precipitation as kind

# Columns of a weather array, after the measured quantities. Each is a share of the time, so that it
# can be averaged and interpolated. All are 0 or NaN where no precipitation is stated.
LIQUID, SOLID, FREEZING = range(4, 7)
MEASURED, KINDS = slice(LIQUID), slice(LIQUID, None)
WEATHER_COLUMNS = 7

_NOTHING = (0.0, 0.0, 0.0)
_SHARES: dict[float, tuple[float, float, float]] = {
    kind.DRIZZLE: (1, 0, 0),
    kind.RAIN: (1, 0, 0),
    kind.FREEZING_DRIZZLE: (1, 0, 1),
    kind.FREEZING_RAIN: (1, 0, 1),
    kind.WET_SNOW: (0.5, 0.5, 0),
    kind.SNOW: (0, 1, 0),
    kind.ICE_PELLETS: (0, 1, 0),
}


def stated_shares(frame: pd.DataFrame) -> np.ndarray:
    """LIQUID, SOLID and FREEZING for each row, from a `precipitation_type` in words or codes."""
    stated = frame.get("precipitation_type")
    if stated is None or stated.isna().all():
        return np.full((len(frame), 3), np.nan)
    rows, found = pd.factorize(stated)
    codes = [kind.from_text(one) if isinstance(one, str) else one for one in found]
    shares = [_SHARES.get(code, _NOTHING) for code in codes]
    return np.array([*shares, _NOTHING])[rows]  # a blank is row -1


def is_stated(weather: np.ndarray) -> np.ndarray:
    """Whether each hour has precipitation of a stated kind."""
    return np.nansum(weather[:, KINDS], axis=1) > 0


def unstated(weather: np.ndarray) -> np.ndarray:
    """The same weather, with nothing said of the kind."""
    blind = weather.copy()
    blind[:, KINDS] = np.nan
    return blind
