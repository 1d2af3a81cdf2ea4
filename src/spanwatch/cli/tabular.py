"""Write a query's result to a file. In those that a spreadsheet opens, text stays text."""

import codecs
import math
import shutil
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyRelation

from spanwatch.errors import SettingsError

_SHEET_ROWS = 1_048_576
_CELL_CHARACTERS = 32_767
# The types whose minus sign must stay as it is. A value of any other type is guarded as text.
_NUMBERS = ("int", "integer", "float", "double", "decimal", "bignum")


def write_csv(result: DuckDBPyRelation, path: Path) -> None:
    """Exact values, for another program."""
    result.write_csv(str(path), header=True)


def write_spreadsheet_csv(result: DuckDBPyRelation, path: Path) -> None:
    """As `write_csv`, with an apostrophe before text that a spreadsheet would run as a formula.

    It starts with a byte-order mark, without which Excel does not read it as UTF-8.
    """
    columns = []
    for position, (name, kind) in enumerate(zip(result.columns, result.types, strict=True), 1):
        value = f"#{position}"
        if not kind.id.endswith(_NUMBERS):
            value = rf"regexp_replace({value}::VARCHAR, '^(\s*[=+\-@]|[\t\r])', '''\1')"
        label = ("'" + name if name.lstrip().startswith(tuple("=+-@")) else name).replace('"', '""')
        columns.append(f'{value} AS "{label}"')
    unmarked = path.with_suffix(".unmarked")
    write_csv(result.project(", ".join(columns)), unmarked)
    with unmarked.open("rb") as reading, path.open("wb") as writing:
        writing.write(codecs.BOM_UTF8)
        shutil.copyfileobj(reading, writing)
    unmarked.unlink()


def write_parquet(result: DuckDBPyRelation, path: Path) -> None:
    result.write_parquet(str(path))


def write_excel(result: DuckDBPyRelation, path: Path) -> None:
    write_workbook({"Sheet1": result}, path)


def write_workbook(sheets: dict[str, DuckDBPyRelation], path: Path) -> None:
    """Times are local to the project's zone, since Excel has no zones."""
    import xlsxwriter

    if any(result.limit(1, _SHEET_ROWS - 1).fetchall() for result in sheets.values()):
        raise SettingsError(
            f"Excel allows {_SHEET_ROWS - 1:,} rows. Write .csv or .parquet with `spanwatch sql`."
        )
    with xlsxwriter.Workbook(path, {"constant_memory": True, "remove_timezone": True}) as book:
        for title, result in sheets.items():
            _write_sheet(book, title, result)


def _write_sheet(book: Any, title: str, result: DuckDBPyRelation) -> None:
    sheet = book.add_worksheet(title)
    sheet.freeze_panes(1, 0)
    bold = book.add_format({"bold": True})
    moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
    for column, name in enumerate(result.columns):
        sheet.set_column(column, column, max(19, len(name) + 2))
        sheet.write_string(0, column, name, bold)
    batches = (
        [values.to_pylist() for values in batch.columns] for batch in result.to_arrow_reader(10_000)
    )
    rows = (row for columns in batches for row in zip(*columns, strict=True))
    for line, row in enumerate(rows, 1):
        for column, value in enumerate(row):
            if isinstance(value, bool):
                sheet.write_boolean(line, column, value)
            elif isinstance(value, int | float | Decimal) and math.isfinite(value):
                sheet.write_number(line, column, value)
            elif isinstance(value, datetime | date):
                sheet.write_datetime(line, column, value, moment)
            elif value is not None:
                if len(str(value)) > _CELL_CHARACTERS:
                    raise SettingsError("A value is too long for a cell; write .csv instead.")
                sheet.write_string(line, column, str(value))


WRITERS: dict[str, Callable[[DuckDBPyRelation, Path], None]] = {
    ".csv": write_spreadsheet_csv,
    ".parquet": write_parquet,
    ".xlsx": write_excel,
}
