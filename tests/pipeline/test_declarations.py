"""What is declared once must agree with the docs and with what users have stored."""

from pathlib import Path

import duckdb
from pydantic import BaseModel

from spanwatch.conductors import Conductor
from spanwatch.settings import project
from spanwatch.tables.reference import reference
from spanwatch.tables.schema import FORMAT_VERSION, schema

DOCS = Path(__file__).parents[2] / "docs"


def test_the_table_reference_is_current():
    assert (DOCS / "tables.md").read_text("utf-8") == reference()


def test_every_setting_is_documented():
    page = (DOCS / "settings.md").read_text("utf-8")
    sections = [
        v for v in vars(project).values() if isinstance(v, type) and issubclass(v, BaseModel)
    ]
    sections += [
        Conductor,
        *(type(s.columns) for s in (project.IcingSettings(), project.ThermalSettings())),
    ]
    keys = {key for section in sections for key in section.model_fields}
    assert [key for key in keys if f"`{key}`" not in page and f"[{key}" not in page] == []


def test_the_schema_changes_only_with_the_format_version():
    """If this fails, raise FORMAT_VERSION and migrate the warehouses of earlier formats."""

    def columns(statements):
        with duckdb.connect() as connection:
            connection.execute(statements)
            return connection.execute(
                """SELECT table_name, column_name, data_type FROM information_schema.columns
                   ORDER BY table_name, ordinal_position"""
            ).fetchall()

    stored = Path(__file__).with_name(f"format-{FORMAT_VERSION}.sql").read_text("utf-8")
    assert columns(schema()) == columns(stored)
