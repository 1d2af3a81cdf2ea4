"""Frames with a declared table's columns and types, also when they have no rows."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.tables.base import BOOL, INT, REAL, TEXT, TIME, Table

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBERS = {REAL: np.float64, INT: np.int64, BOOL: np.bool_}
_UTC = pd.DatetimeTZDtype("us", "UTC")
_TEXT = pd.StringDtype(na_value=np.nan)


def from_columns(table: Table, columns: Mapping[str, Any]) -> pd.DataFrame:
    """Times are given in microseconds since 1970."""
    arrays = {c.name: _array(c.type, columns[c.name]) for c in table.columns}
    return pd.DataFrame(arrays, copy=False)


def from_rows(table: Table, rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """As `from_columns`. A column that a row lacks is missing."""
    return from_columns(table, {name: [row.get(name) for row in rows] for name in table.names})


def with_datetimes(table: Table, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The rows of `from_rows` as they can be stored, where a frame would cost more than they do."""
    names = [column.name for column in table.columns if column.type == TIME]
    return [
        {**row, **{n: EPOCH + timedelta(microseconds=int(row[n])) for n in names if n in row}}
        for row in rows
    ]


def _array(kind: str, values: Any) -> Any:
    if kind == TEXT:
        return pd.array(values, dtype=_TEXT)
    if kind == TIME:
        return pd.array(np.asarray(values, "datetime64[us]").view(np.int64), dtype=_UTC)
    if kind in _NUMBERS:
        return np.asarray(values, _NUMBERS[kind])
    return np.fromiter(values, object, len(values))
