"""The warehouse's tables as they are declared, and how an earlier format is brought up to them.

`python -m spanwatch.tables.schema` prints the statements that make an empty warehouse.
"""

from pathlib import Path

from spanwatch.errors import SpanwatchError
from spanwatch.tables.catalogue import TABLES

FORMAT_VERSION = 2

Columns = dict[str, str]  # types by name, in order

# Format 1 held an event's first type only in these two tables.
_FIRST_TYPES = """INSERT INTO icing_first_types
    SELECT event_id, coalesce(old_type, type)
    FROM icing_clusters LEFT JOIN icing_type_changes USING (event_id) ORDER BY event_id"""


# Format 1 made these assets' tables with their parent's, under its fingerprint. With rows of their
# own, which fit no code, they are replaced or removed like any others.
_SPLIT_ASSETS = """INSERT INTO fingerprints
    SELECT asset, key, inputs, settings, '', '{}' FROM fingerprints JOIN (VALUES
        ('thermal_models', 'thermal_folds'), ('thermal_models', 'thermal_predictions'),
        ('thermal_models', 'thermal_metrics'), ('icing_clusters', 'icing_centroids'),
        ('icing_clusters', 'icing_weather_effects'), ('thermal_ratings', 'thermal_forecast_ratings')
    ) split(step, asset) USING (step)"""


class NewerFormat(SpanwatchError):
    def __init__(self, path: Path, version: int) -> None:
        super().__init__(
            f"{path} has format {version}, from a newer spanwatch; this one reads "
            f"format {FORMAT_VERSION}. Upgrade spanwatch. Nothing was changed."
        )


def schema() -> str:
    """The statements that make an empty warehouse."""
    statements = [_create(name, _wanted(name, {})) for name in TABLES]
    statements.append(f"CREATE TABLE spanwatch_format AS SELECT {FORMAT_VERSION} AS version")
    return "".join(f"{statement};\n" for statement in statements)


def lacking(stored: dict[str, Columns]) -> list[str]:
    """The declared tables that are missing, or whose columns are not as declared."""
    return [n for n in TABLES if list(stored.get(n, ())) != list(_wanted(n, stored.get(n, {})))]


def migration(stored: dict[str, Columns]) -> str:
    """The statements that add every missing table and column. All rows and columns are kept."""
    statements = []
    for name in lacking(stored):
        # A table is made anew, because a column can only be added at its end.
        statements.append(_create("migrated", _wanted(name, stored.get(name, {}))))
        if name in stored:
            statements += [f"INSERT INTO migrated BY NAME FROM {name}", f"DROP TABLE {name}"]
        statements.append(f"ALTER TABLE migrated RENAME TO {name}")
    if "icing_first_types" not in stored:
        statements += [_FIRST_TYPES, _SPLIT_ASSETS]
    statements.append(f"UPDATE spanwatch_format SET version = {FORMAT_VERSION}")
    return ";\n".join(statements)


def views(stored: dict[str, Columns]) -> str:
    """The statements that show a reader the migrated tables, while the file stays as it is."""
    statements = []
    for name in {*stored, *TABLES}:
        has = stored.get(name, {})
        values = ", ".join(
            f"{'' if column in has else f'NULL::{kind} AS '}{_quoted(column)}"
            for column, kind in _wanted(name, has).items()
        )
        source = f"FROM warehouse.{_quoted(name)}" if has else "WHERE false"
        statements.append(f"CREATE VIEW {_quoted(name)} AS SELECT {values} {source}")
    return ";\n".join(statements)


def _wanted(name: str, has: Columns) -> Columns:
    """The declared columns, and after them any others that the table has."""
    declared = {c.name: c.type for c in TABLES[name].columns} if name in TABLES else {}
    return declared | {column: kind for column, kind in has.items() if column not in declared}


def _create(name: str, columns: Columns) -> str:
    listed = ", ".join(f"{_quoted(column)} {kind}" for column, kind in columns.items())
    return f"CREATE TABLE {name} ({listed})"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


if __name__ == "__main__":
    print(schema(), end="")
