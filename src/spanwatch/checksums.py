"""A checksum of each day's rows, by which an update finds the days that have changed."""

import zlib

import numpy as np
import pandas as pd
from pandas.util import hash_array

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
    moments = hash_array(columns["time"])
    rows = moments.copy()
    for name in columns.keys() - {"time"}:
        cells = columns[name]
        if cells.dtype == object:
            codes, texts = pd.factorize(cells)  # An empty cell has the code -1.
            cells = np.array([*(zlib.crc32(text.encode()) for text in texts), np.nan])[codes]
        if (known := ~np.isnan(cells)).any():
            bits = np.asarray(cells, float).view(np.uint64)
            rows += hash_array(bits ^ moments ^ zlib.crc32(name.encode())) * known
    firsts = np.flatnonzero(np.append(True, days[1:] != days[:-1]))
    sums = np.add.reduceat(rows, firsts).tolist()
    return dict(zip((days[firsts] * float(part_s)).tolist(), map(hex, sums), strict=True))
