"""What falls: the kind of precipitation as it is stated, or else as the wet bulb suggests."""

import numpy as np
import pandas as pd

from spanwatch.exports.columns import precipitation as kind

# Columns of a weather array, after the measured quantities. Each is a share of the time, so that it
# can be averaged and interpolated. All are 0 or NaN where no precipitation is stated.
LIQUID, SOLID, FREEZING = range(4, 7)
WEATHER_COLUMNS = 7

_SHARES = {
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
    return np.array([_SHARES.get(code, (0, 0, 0)) for code in (*codes, kind.NONE)], float)[rows]
