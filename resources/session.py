"""Queries and changes on the open warehouse."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import duckdb

from spanwatch.tables.catalogue import TABLES
from spanwatch.tables.schema import declared

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_LONG_FRAME = 5000
_WORD = re.compile(r"'[^']*'|(\w+)")  # outside string literals
# Every asset adds to these, so they are no part of the lineage.
_BOOKKEEPING = ("run_notes", "run_failures", "input_problems", "checkpoints")


class Session:
    """The open warehouse."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, only: Sequence[str] = ()) -> None:
        self.connection = connection
        self._only = only

    def only(self, asset: str, *tables: str) -> Session:
        """The same session for an asset, which may use no table but these."""
        return Session(self.connection, (asset, *tables, *_BOOKKEEPING))

    def _checked(self, sql: str) -> str:
        named = TABLES.keys() & _WORD.findall(sql.lower()) if self._only else set()
        if undeclared := sorted(named.difference(self._only)):
            raise LookupError(f"{self._only[0]} does not have {undeclared[0]} among its deps")
        return sql

    def rows(self, sql: str, params: Any = None) -> list[tuple[Any, ...]]:
        return self.connection.execute(self._checked(sql), params).fetchall()

    def dicts(self, sql: str, params: Any = None) -> list[dict[str, Any]]:
        return self.arrow(sql, params).to_pylist()

    def as_dicts(self, name: str, frame: pd.DataFrame) -> list[dict[str, Any]]:
        """A frame's rows as `dicts` would give them once they were stored in the table `name`."""
        self.connection.register("incoming", _arrow(name, frame))
        return self.dicts(f"(FROM {name} LIMIT 0) UNION ALL BY NAME FROM incoming")

    def query(self, sql: str, params: Any = None) -> pd.DataFrame:
        """Run a query; its times come in the project's zone."""
        return self.connection.execute(self._checked(sql), params).df()

    def table(self, name: str, **among: Sequence[str]) -> pd.DataFrame:
        """Read a table's rows whose columns are among the given values, in a fixed order."""
        where, params = _where(name, among)
        by_time = [c for c in ("terminal", "station", "time") if c in TABLES[name].names]
        order = ", ".join(by_time) if name.endswith("_readings") else "ALL"
        return self.frame(f"FROM {name} WHERE {where} ORDER BY {order}", params)

    def arrow(self, sql: str, params: Any = None) -> pa.Table:
        return self.connection.sql(self._checked(sql), params=params).to_arrow_table()

    def frame(self, sql: str, params: Any = None) -> pd.DataFrame:
        """Run a query for the library, which takes its times in UTC."""
        frame = self.arrow(sql, params).to_pandas()
        for column in frame.select_dtypes("datetimetz"):
            frame[column] = frame[column].dt.tz_convert("UTC")
        return frame

    def delete(self, name: str, **among: Sequence[Any]) -> None:
        if not all(map(len, among.values())):
            return
        where, params = _where(name, among)
        self.rows(f"DELETE FROM {name} WHERE {where}", params)

    def insert(self, name: str, *parts: pd.DataFrame | pa.Table | Sequence[Any]) -> None:
        """Add frames, Arrow tables, or lists of rows: dicts, or tuples in the declared order.

        A column left out, and NaN, are stored as NULL.
        """
        import pandas as pd
        import pyarrow as pa

        if not (filled := [part for part in parts if len(part)]):
            return
        if all(isinstance(part, Sequence) for part in filled):
            filled = [[row for part in filled for row in part]]
        # Long frames pass to Arrow without a copy; short ones are quicker joined first.
        are_short = sum(map(len, filled)) < _LONG_FRAME * len(filled)
        if are_short and all(isinstance(part, pd.DataFrame) for part in filled):
            filled = [pd.concat(filled, ignore_index=True)]
        tables = [_arrow(name, part) for part in filled]
        table = pa.concat_tables(tables, promote_options="permissive")
        columns = [c for c in table.column_names if table[c].null_count < len(table)]
        self.connection.register("incoming", table.select(columns))
        self.rows(f"INSERT INTO {name} BY NAME FROM incoming")
        self.connection.unregister("incoming")


def _arrow(name: str, part: Any) -> pa.Table:
    import pyarrow as pa

    if isinstance(part, pa.Table):
        return part
    if isinstance(part, Sequence):
        names = TABLES[name].names
        rows = [r if isinstance(r, Mapping) else dict(zip(names, r, strict=True)) for r in part]
        part = {column: [row.get(column) for row in rows] for column in names}
    return pa.table({column: pa.array(part[column], from_pandas=True) for column in part})


def _where(name: str, among: Mapping[str, Sequence[Any]]) -> tuple[str, list[str]]:
    """Each list goes as one JSON text, since thousands of parameters are slow to bind."""
    types = declared(name)
    tests = [f'"{column}" IN (SELECT unnest(?::JSON::{types[column]}[]))' for column in among]
    return " AND ".join(tests) or "true", [json.dumps(list(values)) for values in among.values()]
