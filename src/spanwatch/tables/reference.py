"""The table reference. `python -m spanwatch.tables.reference > docs/tables.md` writes it."""

from spanwatch.tables.catalogue import GROUPS

_INTRODUCTION = """# Tables

The warehouse is `.spanwatch/warehouse.duckdb`. Times are instants, shown in the project's zone.
Currents and ratings are per phase, for the whole bundle. This page is generated from the
declarations in `spanwatch.tables`. Any table that it leaves out is bookkeeping, and may change.
"""


def reference() -> str:
    lines = [_INTRODUCTION]
    for group, tables in GROUPS.items():
        lines += [f"## {group}", ""]
        for table in (table for table in tables if not table.bookkeeping):
            lines += [f"### `{table.name}`", "", f"{table.description.rstrip('.')}.", ""]
            lines += ["| Column | Type | Meaning |", "|---|---|---|"]
            lines += [f"| `{c.name}` | {c.type} | {c.description} |" for c in table.columns]
            lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference(), end="")
