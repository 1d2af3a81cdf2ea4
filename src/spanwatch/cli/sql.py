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
from spanwatch.disk import is_disk_full
from spanwatch.errors import SettingsError
from spanwatch.resources.project import Project
from spanwatch.resources.recovery import require_warehouse

_ROWS_SHOWN = 200


def sql(args: Namespace) -> int:
    output: Path | None = args.output
    if output and output.suffix.lower() not in WRITERS:
        raise SettingsError(f"--output must end in {', '.join(WRITERS)}.")
    if output and not output.parent.is_dir():
        raise SettingsError(f"The folder {output.parent} does not exist.")
    # The result goes to a file first, so that a slow pipe never keeps the warehouse locked.
    with tempfile.TemporaryDirectory(prefix=".sql-", dir=output and output.parent) as scratch:
        draft, table = Path(scratch).resolve() / "result", None
        with progress_bars() as observer:
            project = Project(args.dir, observer)
            require_warehouse(project)
            try:
                with project.warehouse.read() as session:
                    result = _confined(session.connection, args.query, draft.parent)
                    if output:
                        WRITERS[output.suffix.lower()](result, draft)
                    elif sys.stdout.isatty():
                        table = _table(result)
                    else:
                        write_csv(result, draft)
            except duckdb.PermissionException as error:
                raise SettingsError(f"A query can only read the warehouse. {error}") from None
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


def _confined(
    connection: duckdb.DuckDBPyConnection, query: str, scratch: Path
) -> duckdb.DuckDBPyRelation:
    """The query, on a connection that can reach the read-only warehouse and `scratch`, no more."""
    connection.execute("SET temp_directory = ?", [str(scratch / "spill")])
    connection.execute("SET allowed_directories = ?", [[str(scratch)]])
    connection.execute(
        """SET autoload_known_extensions = false;
           SET enable_external_access = false;
           SET lock_configuration = true"""
    )
    # DuckDB guards the warehouse's file only while it is attached, which a script could end.
    result = connection.sql(query) if len(connection.extract_statements(query)) == 1 else None
    if result is None:
        raise SettingsError("Give one query that reads, such as SELECT, DESCRIBE or SHOW TABLES.")
    return result


def _table(result: duckdb.DuckDBPyRelation) -> Table:
    rows = result.limit(_ROWS_SHOWN + 1).fetchall()
    more = f"These are the first {_ROWS_SHOWN} rows. Use --output to get them all."
    table = Table(caption=more if len(rows) > _ROWS_SHOWN else None)
    for name in result.columns:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in rows[:_ROWS_SHOWN]:
        table.add_row(*(Text(printable(_cell(value))) for value in row))
    return table


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
