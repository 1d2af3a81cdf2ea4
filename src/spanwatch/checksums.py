"""A checksum of each day's rows, by which an update finds the days that have changed."""

import zlib
from typing import Any

import numpy as np
import pandas as pd
from numba import njit

from spanwatch.arrays import Columns
from spanwatch.clocks.zones import DAY_S


def day_checksums(columns: Columns, part_s: int = DAY_S) -> dict[float, str]:
    """By each day's start, in seconds since 1970. The rows are sorted by `time`, in microseconds.

    An empty cell counts for nothing, so a column that appears later leaves earlier days alone.
    With `part_s`, there is one for each part of a day that is so long.
    """
    days = columns["time"] // (part_s * 10**6)
    if not len(days):
        return {}
    moments = _mixed(columns["time"].view(np.uint64))
    rows = moments.copy()
    for name in columns.keys() - {"time"}:
        cells = columns[name]
        if cells.dtype == object:
            codes, texts = pd.factorize(cells)  # An empty cell has the code -1.
            cells = np.array([*(zlib.crc32(text.encode()) for text in texts), np.nan])[codes]
        _add_cells(rows, moments, np.ascontiguousarray(cells, float), zlib.crc32(name.encode()))
    firsts = np.flatnonzero(np.append(True, days[1:] != days[:-1]))
    sums = np.add.reduceat(rows, firsts).tolist()
    return dict(zip((days[firsts] * float(part_s)).tolist(), map(hex, sums), strict=True))


@njit(cache=True, nogil=True)
def _add_cells(rows: np.ndarray, moments: np.ndarray, cells: np.ndarray, salt: int) -> None:
    bits, column = cells.view(np.uint64), _mixed(np.uint64(salt))
    for row in range(len(rows)):
        if not np.isnan(cells[row]):
            rows[row] += _mixed(bits[row] ^ moments[row] ^ column)


@njit(cache=True, nogil=True)
def _mixed(bits: Any) -> Any:
    """SplitMix64's last step: each bit of the result depends on every bit that goes in."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
