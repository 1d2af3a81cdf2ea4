"""Rows held as an array for each column. Such a time is a number of microseconds since 1970."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:  # The settings import this, and the watchdog must do without pandas.
    import pandas as pd

Columns = dict[str, np.ndarray]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def take(columns: Columns, rows: slice | np.ndarray) -> Columns:
    """These rows of each column."""
    return {name: values[rows] for name, values in columns.items()}


def by_key(keys: pd.Series, columns: Columns) -> dict[Any, Columns]:
    """The rows of each key, in order of key and of `time`."""
    groups, time = keys.groupby(keys, observed=True).indices, columns["time"]
    ordered = {key: rows[time[rows].argsort(kind="stable")] for key, rows in groups.items()}
    return {key: take(columns, ordered[key]) for key in sorted(ordered)}


def column(frame: pd.DataFrame, name: str) -> np.ndarray:
    """A column as contiguous floats, all NaN if the frame lacks it."""
    if name not in frame:
        return np.full(len(frame), np.nan)
    return np.ascontiguousarray(frame[name].to_numpy(dtype=float, na_value=np.nan))


def as_datetime(time_us: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(time_us))
