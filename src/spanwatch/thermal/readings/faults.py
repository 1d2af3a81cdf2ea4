"""The flags on a station's readings, and the two ways to read a frame that carries them."""

import numpy as np
import pandas as pd
from numba import njit

from spanwatch.tables.thermal import FLAG_COLUMNS
from spanwatch.thermal.readings.alignment import MINUTE, seconds

HOT_WHILE_IDLE = "hot while idle"
FINE, DROPOUT, STUCK, SPIKE, MISSING, JUMP, HOT, EXCLUDED = range(8)
NAMES = (None, "dropout", "stuck", "spike", "missing", "jump", HOT_WHILE_IDLE, "excluded")

MEASURED = "conductor_temp_c"
INPUTS = ("air_temp_c", "irradiance_wm2", "current_a", "wind_speed_ms", "wind_dir_deg")
BRIDGE_S = 10 * MINUTE
IDLE_A = 5.0
STUCK_READINGS = 6  # Fewer can be alike by chance.


def run_starts(values: np.ndarray) -> np.ndarray:
    """For each value, the position at which its run of equal values began."""
    changed = np.diff(values, prepend=np.nan) != 0
    return np.maximum.accumulate(np.where(changed, np.arange(len(values)), 0))


@njit(cache=True, nogil=True)
def band_starts(values: np.ndarray, band: float) -> np.ndarray:
    """Like `run_starts`, for runs that stay within `band` of their first value."""
    starts, first = np.empty(len(values), np.int64), 0
    for i in range(len(values)):
        if not abs(values[i] - values[first]) <= band:
            first = i
        starts[i] = first
    return starts


def logged_yet(frame: pd.DataFrame, quantity: str) -> np.ndarray:
    """Rows from a quantity's first reading on: a sensor that a station lacks is not at fault.

    Each of those rows has a value or a flag, so any part of a record gives the same answer.
    """
    if quantity not in frame:
        return np.zeros(len(frame), bool)
    return np.logical_or.accumulate(frame[quantity].notna().to_numpy() | flagged(frame, quantity))


def flagged(frame: pd.DataFrame, quantity: str, fault: int | None = None) -> np.ndarray:
    """Rows in which the quantity has the given fault, or any."""
    if FLAG_COLUMNS[quantity] not in frame:
        return np.zeros(len(frame), bool)
    flags = frame[FLAG_COLUMNS[quantity]].array
    wrong = ~flags.isna()
    if fault is not None and wrong.any():
        wrong[wrong] = flags[wrong] == NAMES[fault]
    return wrong


def trusted(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with every flagged value blank: what may raise a rating."""
    blanked = {
        name: np.where(wrong, np.nan, frame[name].to_numpy(float))
        for name in FLAG_COLUMNS
        if name in frame and (wrong := flagged(frame, name)).any()
    }
    return frame.assign(**blanked)


def usable(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with the best guess of each input: what an estimate runs on.

    A stuck value may be steady weather, and a zero a calm or an idle line, so these stay. Other
    flagged inputs take the last good value for ten minutes, and are blank after that.
    """
    clock = seconds(frame["time"])
    columns = {}
    for name in FLAG_COLUMNS:
        if name not in frame or not (wrong := flagged(frame, name)).any():
            continue
        values = frame[name].to_numpy(float)
        if name == MEASURED:
            columns[name] = np.where(wrong, np.nan, values)
            continue
        for fault in plausible_faults(name):
            wrong = wrong & ~flagged(frame, name, fault)
        columns[name] = bridged(clock, values, wrong)
    return frame.assign(**columns)


def plausible_faults(quantity: str) -> tuple[int, ...]:
    """The faults whose values may be real, and that `usable` therefore keeps."""
    return (STUCK, DROPOUT) if quantity in ("current_a", "wind_speed_ms") else (STUCK,)


def bridged(clock: np.ndarray, values: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """The values, each `wrong` one replaced by the last good one for `BRIDGE_S`, then by NaN."""
    good = np.maximum.accumulate(np.where(wrong, -1, np.arange(len(values))))
    return np.where((good >= 0) & (clock - clock[good] <= BRIDGE_S), values[good], np.nan)
