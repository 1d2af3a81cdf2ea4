"""Rows held as an array for each column. Such a time is a number of microseconds since 1970."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

Columns = dict[str, np.ndarray]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def take(columns: Columns, rows: slice | np.ndarray) -> Columns:
    """These rows of each column."""
    return {name: values[rows] for name, values in columns.items()}


def column(frame: pd.DataFrame, name: str) -> np.ndarray:
    """A column as contiguous floats, all NaN if the frame lacks it."""
    if name not in frame:
        return np.full(len(frame), np.nan)
    return np.ascontiguousarray(frame[name].to_numpy(dtype=float, na_value=np.nan))


def as_datetime(time_us: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(time_us))
