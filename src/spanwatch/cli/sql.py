"""`sql`: a read-only query, shown as a table or written as CSV, Parquet or Excel."""

import shutil
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

import duckdb
from rich.console import Console
from rich.table import Table
from rich.text import Text

from spanwatch.cli.console import printable, progress_bars, say
from spanwatch.cli.tabular import WRITERS, write_csv
from spanwatch.errors import SettingsError
from spanwatch.resources.disk import is_disk_full
from spanwatch.resources.project import Project

_ROWS_SHOWN = 200


def sql(args: Namespace) -> int:
    output: Path | None = args.output
    if output and output.suffix.lower() not in WRITERS:
        raise SettingsError(f"--output must end in {', '.join(WRITERS)}.")
    if output and not output.parent.is_dir():
        raise SettingsError(f"The folder {output.parent} does not exist.")
    # The result goes to a file first, so that a slow pipe never keeps the warehouse locked.
    with tempfile.TemporaryDirectory(prefix=".sql-", dir=output and output.parent) as scratch:
        draft, table = Path(scratch) / "result", None
        with progress_bars() as observer, Project(args.dir, observer).warehouse.read() as session:
            try:
                result = _select(session.connection, args.query)
                if output:
                    WRITERS[output.suffix.lower()](result, draft)
                elif sys.stdout.isatty():
                    table = _table(result)
                else:
                    write_csv(result, draft)
            except duckdb.Error as error:
                if is_disk_full(error):
                    raise
                raise SettingsError(str(error)) from None
        if output:
            say(f"Wrote {draft.replace(output)}")
        elif table:
            Console().print(table)
        else:
            with draft.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
    return 0


def _select(connection: duckdb.DuckDBPyConnection, query: str) -> duckdb.DuckDBPyRelation:
    # A read-only connection would still let COPY or ATTACH overwrite files.
    kinds = [statement.type for statement in connection.extract_statements(query)]
    if kinds != [duckdb.StatementType.SELECT]:
        raise SettingsError(
            "Give one query that only reads, such as SELECT, DESCRIBE or SHOW TABLES."
        )
    return connection.sql(query)


def _table(result: duckdb.DuckDBPyRelation) -> Table:
    rows = result.limit(_ROWS_SHOWN + 1).fetchall()
    more = f"The first {_ROWS_SHOWN} rows; pipe the query or use --output for all."
    table = Table(caption=more if len(rows) > _ROWS_SHOWN else None)
    for name in result.columns:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in rows[:_ROWS_SHOWN]:
        table.add_row(*(Text(printable(_cell(value))) for value in row))
    return table


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
