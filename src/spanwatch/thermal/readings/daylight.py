"""When it is night at a station, by its own readings. No row depends on a later one."""

import numpy as np
import pandas as pd

from spanwatch.clocks.zones import DAY_S, HOUR_S
from spanwatch.thermal.readings.alignment import trailing

BRIGHT_WM2 = 50.0  # More than twilight or a sensor's offset gives.
DARK_BELOW_DEG = -6.0  # The end of civil twilight.
EVIDENCE_S = 14 * DAY_S
WARMEST_HOUR = 14.5  # Of solar time.
FURTHEST_HOURS = 3.0  # From that hour. Local weather moves it by less.
LEAST_SWING_C = 1.0  # A smaller daily cycle is lost among the fronts.
LIT_SHARE = 0.02  # Of the night's readings. A passing lamp or a glitch lights fewer.
SLOT_S = 1200
SLOTS = 72


def usual_night(time: np.ndarray, level: np.ndarray, ahead_s: np.ndarray | float = 0) -> np.ndarray:
    """Whether the two weeks before saw the sun, but never at the time of day `ahead_s` from now.

    `time` is in seconds since 1970, and `level` is the irradiance on level ground, W/m².
    """
    day, slot = np.divmod(time.astype(np.int64) // SLOT_S, SLOTS)
    brightest = pd.Series(level).groupby([day, slot]).max().unstack()
    before = brightest.rolling(14, min_periods=1).max().shift().to_numpy()
    night = (before < BRIGHT_WM2) & (before >= BRIGHT_WM2).any(axis=1, keepdims=True)
    # A slower log has no reading in some slots, and takes the next that has one.
    then = np.searchsorted(brightest.columns, (time + ahead_s) // SLOT_S % SLOTS) % night.shape[1]
    return night[brightest.index.get_indexer(day), then]


def wrong_night(
    time: np.ndarray,
    level: np.ndarray,
    air_c: np.ndarray,
    sun_altitude_deg: np.ndarray,
    longitude: float,
) -> np.ndarray:
    """Rows whose past contradicts the sun's computed place: the longitude or the zone is wrong.

    The evidence is light in the night or, with no sun sensor, the hour at which the air is warmest.
    `time` is in seconds since 1970, `level` is the irradiance on level ground in W/m², and
    `longitude` is in degrees east.
    """
    night = (sun_altitude_deg < DARK_BELOW_DEG) & np.isfinite(level)
    lit = trailing(time, np.where(night, level > BRIGHT_WM2, np.nan), EVIDENCE_S).mean().to_numpy()
    wrong, placed = lit > LIT_SHARE, np.isfinite(sun_altitude_deg)
    if (by_air := placed & np.isnan(lit) & (time >= time[:1] + 3 * DAY_S)).any():
        swing = air_c - trailing(time, air_c, DAY_S).mean().to_numpy()
        swing[time < time[0] + DAY_S] = np.nan
        turn = 2 * np.pi * (time / HOUR_S + longitude / 15 - WARMEST_HOUR) / 24
        parts = np.column_stack([swing * np.cos(turn), swing * np.sin(turn)])
        along, across = 2 * trailing(time, parts, EVIDENCE_S).mean().to_numpy().T
        shifted = np.abs(np.arctan2(across, along)) > 2 * np.pi * FURTHEST_HOURS / 24
        wrong |= by_air & shifted & (np.hypot(along, across) > LEAST_SWING_C)
    return placed & wrong
