"""The flags on a station's readings, and the rows that carry them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numba import njit

from spanwatch.arrays import Columns, column, take
from spanwatch.tables.thermal import FAULTS, FLAG_COLUMNS
from spanwatch.thermal.readings.alignment import MINUTE, seconds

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


@dataclass(frozen=True, eq=False)
class Rows:
    """A station's rows in order of time, as arrays, since a rating reads them hundreds of times.

    It is indexed like a frame, but a column that it lacks is all NaN. A flag is its fault code.
    """

    columns: Columns

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        """A frame's times, numbers and flags, and the texts that ratings read."""
        columns = {"time": seconds(frame["time"])}
        for name, values in frame.items():
            if name in FLAG_COLUMNS.values():
                which, texts = values.factorize()  # An empty cell is -1, and takes the last code.
                codes = (FAULTS.index(text) if text in FAULTS else MISSING for text in texts)
                columns[name] = np.array([*codes, FINE], np.int8)[which]
            elif name in ("wind_source", "rating_flag"):
                columns[name] = values.astype("str").to_numpy(object, na_value=None)
            elif name in FLAG_COLUMNS or pd.api.types.is_numeric_dtype(values):
                columns[name] = column(frame, name)
        return cls(columns)

    @property
    def time(self) -> np.ndarray:
        """In seconds since 1970."""
        return self.columns["time"]

    def __len__(self) -> int:
        return len(self.time)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, key: str | slice | np.ndarray) -> Any:
        if isinstance(key, str):
            return self.columns[key] if key in self else np.full(len(self), np.nan)
        return Rows(take(self.columns, key))

    def since(self, time: float) -> Self:
        return self[self.time.searchsorted(time) :]

    def assign(self, **columns: np.ndarray) -> Self:
        return type(self)(self.columns | columns)

    def flagged(self, quantity: str, fault: int | None = None) -> np.ndarray:
        """Rows in which the quantity has the given fault, or any."""
        codes = self[FLAG_COLUMNS[quantity]]
        return codes > FINE if fault is None else codes == fault

    def logged_yet(self, quantity: str) -> np.ndarray:
        """Rows from a quantity's first reading on: a sensor that a station lacks is not at fault.

        Each of those rows has a value or a flag, so any part of a record gives the same answer.
        """
        logged = ~np.isnan(self[quantity]) | self.flagged(quantity)
        return np.logical_or.accumulate(logged) & (quantity in self)

    def sound(self, quantity: str) -> np.ndarray:
        """A quantity's readings, NaN where they are flagged."""
        return np.where(self.flagged(quantity), np.nan, self[quantity])

    def trusted(self) -> Self:
        """With every flagged value blank: what may raise a rating."""
        return self.assign(**{name: self.sound(name) for name in FLAG_COLUMNS if name in self})

    def usable(self) -> Self:
        """With the `best_guess` of each input: what an estimate runs on."""
        return self.assign(**{name: self.best_guess(name) for name in FLAG_COLUMNS if name in self})

    def best_guess(self, quantity: str) -> np.ndarray:
        """A stuck value may be steady weather, and a zero a calm or an idle line, so these stay.

        Other flagged inputs take the last good value for ten minutes, and are blank after that.
        """
        wrong = self.flagged(quantity)
        if quantity == MEASURED or not wrong.any():
            return self.sound(quantity)
        codes = self[FLAG_COLUMNS[quantity]]
        return bridged(self.time, self[quantity], implausible(quantity, codes))


def implausible(quantity: str, codes: np.ndarray) -> np.ndarray:
    """Which fault codes are of values that cannot be real, and that `Rows.usable` replaces."""
    may_be_zero = quantity in ("current_a", "wind_speed_ms")
    return (codes != FINE) & (codes != STUCK) & ~(may_be_zero & (codes == DROPOUT))


def bridged(clock: np.ndarray, values: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """The values, each `wrong` one replaced by the last good one for `BRIDGE_S`, then by NaN."""
    good = np.maximum.accumulate(np.where(wrong, -1, np.arange(len(values))))
    return np.where((good >= 0) & (clock - clock[good] <= BRIDGE_S), values[good], np.nan)
