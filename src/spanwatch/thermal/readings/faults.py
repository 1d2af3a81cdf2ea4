"""The flags on a station's readings, and the ways to read a frame that carries them."""

import numpy as np
import pandas as pd
from numba import njit

from spanwatch.tables.thermal import FAULTS, FLAG_COLUMNS
from spanwatch.thermal.readings.alignment import MINUTE, column, seconds
from spanwatch.thermal.readings.rows import Frame, Rows

FINE, DROPOUT, STUCK, SPIKE, MISSING, JUMP, HOT, EXCLUDED = range(len(FAULTS))

MEASURED = "conductor_temp_c"
INPUTS = ("air_temp_c", "irradiance_wm2", "current_a", "wind_speed_ms", "wind_dir_deg")
BRIDGE_S = 10 * MINUTE
IDLE_A = 5.0
STUCK_READINGS = 6  # Fewer can be alike by chance.


@njit(cache=True, nogil=True)
def band_starts(values: np.ndarray, band: float) -> np.ndarray:
    """For each value, the position at which its run began. A run stays in `band` of its first."""
    starts, first = np.empty(len(values), np.int64), 0
    for i in range(len(values)):
        if not abs(values[i] - values[first]) <= band:
            first = i
        starts[i] = first
    return starts


def run_starts(values: np.ndarray) -> np.ndarray:
    """For each value, the position at which its run of equal values began."""
    return band_starts(np.array(values, float), 0.0)


def logged_yet(frame: Frame, quantity: str) -> np.ndarray:
    """Rows from a quantity's first reading on: a sensor that a station lacks is not at fault.

    Each of those rows has a value or a flag, so any part of a record gives the same answer.
    """
    logged = ~np.isnan(column(frame, quantity)) | flagged(frame, quantity)
    return np.logical_or.accumulate(logged) & (quantity in frame)


def flagged(frame: Frame, quantity: str, fault: int | None = None) -> np.ndarray:
    """Rows in which the quantity has the given fault, or any."""
    if FLAG_COLUMNS[quantity] not in frame:
        return np.zeros(len(frame), bool)
    codes = _codes(frame[FLAG_COLUMNS[quantity]])
    return codes != FINE if fault is None else codes == fault


def _codes(flags: pd.Series | np.ndarray) -> np.ndarray:
    if isinstance(flags, np.ndarray):
        return flags
    codes, wrong = np.full(len(flags), FINE, np.int8), ~flags.array.isna()
    if wrong.any():
        which, names = flags.array[wrong].factorize()
        codes[wrong] = np.array([FAULTS.index(n) if n in FAULTS else MISSING for n in names])[which]
    return codes


def as_rows(frame: Frame) -> Rows:
    """A frame's times, numbers and flags, and the texts that ratings read."""
    if isinstance(frame, Rows):
        return frame
    columns = {"time": seconds(frame["time"])}
    for name, values in frame.items():
        if name in FLAG_COLUMNS.values():
            columns[name] = _codes(values)
        elif name in ("wind_source", "rating_flag"):
            which, texts = values.factorize()
            columns[name] = np.array([*texts, None])[which]
        elif name in FLAG_COLUMNS or pd.api.types.is_numeric_dtype(values):
            columns[name] = column(frame, name)
    return Rows(columns)


def trusted(frame: Frame) -> Frame:
    """The frame with every flagged value blank: what may raise a rating."""
    return frame.assign(**{name: sound_column(frame, name) for name in _faulty(frame)})


def sound_column(frame: Frame, quantity: str) -> np.ndarray:
    """A quantity's readings, NaN where they are flagged."""
    return np.where(flagged(frame, quantity), np.nan, column(frame, quantity))


def usable(frame: Frame) -> Frame:
    """The frame with the best guess of each input: what an estimate runs on.

    A stuck value may be steady weather, and a zero a calm or an idle line, so these stay. Other
    flagged inputs take the last good value for ten minutes, and are blank after that.
    """
    return frame.assign(**{name: best_guess(frame, name) for name in _faulty(frame)})


def best_guess(frame: Frame, quantity: str) -> np.ndarray:
    """One column of `usable`."""
    values, wrong = column(frame, quantity), flagged(frame, quantity)
    if quantity == MEASURED or not wrong.any():
        return np.where(wrong, np.nan, values)
    for fault in plausible_faults(quantity):
        wrong &= ~flagged(frame, quantity, fault)
    return bridged(seconds(frame["time"]), values, wrong)


def _faulty(frame: Frame) -> list[str]:
    return [name for name in FLAG_COLUMNS if name in frame and flagged(frame, name).any()]


def plausible_faults(quantity: str) -> tuple[int, ...]:
    """The faults whose values may be real, and that `usable` therefore keeps."""
    return (STUCK, DROPOUT) if quantity in ("current_a", "wind_speed_ms") else (STUCK,)


def bridged(clock: np.ndarray, values: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """The values, each `wrong` one replaced by the last good one for `BRIDGE_S`, then by NaN."""
    good = np.maximum.accumulate(np.where(wrong, -1, np.arange(len(values))))
    return np.where((good >= 0) & (clock - clock[good] <= BRIDGE_S), values[good], np.nan)
