"""Between frames, which callers and the warehouse have, and the arrays and rows of the science.

Outside a frame, a time is a number of microseconds since 1970.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.arrays import as_datetime
from spanwatch.clocks.zones import DAY_S, HOUR_S
from spanwatch.tables.base import BOOL, INT, REAL, TEXT, TIME, Table

Row = dict[str, Any]

HOUR_US, DAY_US = HOUR_S * 10**6, DAY_S * 10**6
_NUMBERS = {REAL: np.float64, INT: np.int64, BOOL: np.bool_}
_UTC = pd.DatetimeTZDtype("us", "UTC")
_TEXT = pd.StringDtype(na_value=np.nan)


def from_columns(table: Table, columns: Mapping[str, Any]) -> pd.DataFrame:
    """A frame with a table's columns and types, also when it has no rows."""
    arrays = {c.name: _array(c.type, columns[c.name]) for c in table.columns}
    return pd.DataFrame(arrays, copy=False)


def from_rows(table: Table, rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """As `from_columns`. A column that a row lacks is missing."""
    return from_columns(table, {name: [row.get(name) for row in rows] for name in table.names})


def storable(table: Table, row: Row) -> Row:
    """A row of `from_rows` as it can be stored, where a frame would cost more than its rows do."""
    return {
        c.name: as_datetime(row[c.name]) if c.type == TIME else row[c.name]
        for c in table.columns
        if c.name in row
    }


def _array(kind: str, values: Any) -> Any:
    if kind == TEXT:
        return pd.array(values, dtype=_TEXT)
    if kind == TIME:
        return pd.array(np.asarray(values, "datetime64[us]").view(np.int64), dtype=_UTC)
    if kind in _NUMBERS:
        return np.asarray(values, _NUMBERS[kind])
    return np.fromiter(values, object, len(values))
