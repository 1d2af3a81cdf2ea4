"""The warehouse's tables as they are declared.

`python -m spanwatch.tables.schema` prints the statements that make an empty warehouse.
"""

from spanwatch.tables.catalogue import TABLES

FORMAT_VERSION = 3

Columns = dict[str, str]  # types by name, in order


def schema() -> str:
    """The statements that make an empty warehouse."""
    statements = [create(name, declared(name)) for name in TABLES]
    statements.append(f"CREATE TABLE spanwatch_format AS SELECT {FORMAT_VERSION} AS version")
    return "".join(f"{statement};\n" for statement in statements)


def declared(name: str) -> Columns:
    return {column.name: column.type for column in TABLES[name].columns}


def create(name: str, columns: Columns) -> str:
    listed = ", ".join(f"{quoted(column)} {kind}" for column, kind in columns.items())
    return f"CREATE TABLE {name} ({listed})"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


if __name__ == "__main__":
    print(schema(), end="")
