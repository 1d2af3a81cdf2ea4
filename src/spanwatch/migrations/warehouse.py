"""How the warehouse of an earlier format is brought up to the declared tables."""

from pathlib import Path

from spanwatch.errors import SpanwatchError
from spanwatch.migrations import fingerprints
from spanwatch.tables.catalogue import TABLES
from spanwatch.tables.schema import FORMAT_VERSION, Columns, create, declared, quoted

_RETIRED = ("stretches", "thermal_rating_memory", "thermal_past_forecasts")
_RETIRED_COLUMNS = {
    "file_versions": ("base", "inferred"),
    "icing_backtest": ("model", "time_series_mm", "plain_mm", "typed_mm"),
    "icing_backtest_metrics": ("shipped",),
}

# Format 1 held an event's first type only in these two tables.
_FIRST_TYPES = """INSERT INTO icing_first_types
    SELECT event_id, coalesce(old_type, type)
    FROM icing_clusters LEFT JOIN icing_type_changes USING (event_id) ORDER BY event_id"""
_FOLDER_NOTES = """DELETE FROM input_problems
    WHERE step = 'exports' AND key IN ('missing folders', 'spanwatch.toml')"""


class NewerFormat(SpanwatchError):
    def __init__(self, path: Path, version: int) -> None:
        super().__init__(
            f"{path} has format {version}, from a newer spanwatch; this one reads "
            f"format {FORMAT_VERSION}. Upgrade spanwatch. Nothing was changed."
        )


def lacking(stored: dict[str, Columns]) -> list[str]:
    """The declared tables that are missing, or whose columns are not as declared."""
    return [n for n in TABLES if list(stored.get(n, ())) != list(_wanted(n, stored.get(n, {})))]


def upgrade(stored: dict[str, Columns]) -> str:
    """The statements that add every missing table and column. Only bookkeeping is dropped."""
    statements = []
    for name in lacking(stored):
        # A table is made anew, because a column can only be added at its end.
        wanted = _wanted(name, stored.get(name, {}))
        statements.append(create("migrated", wanted))
        if name in stored:
            kept = ", ".join(quoted(column) for column in stored[name] if column in wanted)
            statements.append(f"INSERT INTO migrated BY NAME SELECT {kept} FROM {name}")
            statements.append(f"DROP TABLE {name}")
        statements.append(f"ALTER TABLE migrated RENAME TO {name}")
    if "icing_first_types" not in stored:
        statements.append(_FIRST_TYPES)
    if "history_positions" not in stored:
        statements += [*fingerprints.STATEMENTS, _FOLDER_NOTES]
        statements += [f"DROP TABLE IF EXISTS {name}" for name in _RETIRED]
    statements.append(f"UPDATE spanwatch_format SET version = {FORMAT_VERSION}")
    return ";\n".join(statements)


def views(stored: dict[str, Columns]) -> str:
    """The statements that show a reader the upgraded tables, while the file stays as it is."""
    statements = []
    for name in {*stored, *TABLES}:
        has = stored.get(name, {})
        values = ", ".join(
            quoted(column) if column in has else f"NULL::{kind} AS {quoted(column)}"
            for column, kind in _wanted(name, has).items()
        )
        source = f"FROM warehouse.{quoted(name)}" if has else "WHERE false"
        statements.append(f"CREATE VIEW {quoted(name)} AS SELECT {values} {source}")
    return ";\n".join(statements)


def _wanted(name: str, has: Columns) -> Columns:
    """The declared columns, and after them any others that the table has."""
    ours = declared(name) if name in TABLES else {}
    left_out = {*ours, *_RETIRED_COLUMNS.get(name, ())}
    return ours | {column: kind for column, kind in has.items() if column not in left_out}
