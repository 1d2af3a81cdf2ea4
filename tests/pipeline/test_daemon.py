"""`spanwatch ui` as a server runs it."""

import json
import os
import uuid

import pytest
import sqlalchemy

from pipeline.daemon import served
from pipeline.projects import cli, export, make, put, rows, wait_until

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs process groups")


def drop_a_file_and_wait_for_the_report(root):
    put(root, "icing/new.csv", export("Newcomer", [(2, 3, 44)]))
    page = root / "reports/index.html"
    wait_until(lambda: page.exists() and "Newcomer" in page.read_text("utf-8"), 300, "the report")
    # The front page is urgent, and may be written before the new event has a type.
    wait_until(lambda: rows(root, "SELECT count(*) FROM icing_clusters") == [(3,)], 300, "its type")


def test_a_server_keeps_dagsters_state_in_postgresql(tmp_path, monkeypatch):
    if not (server := os.environ.get("SPANWATCH_TEST_POSTGRES")):
        pytest.skip("SPANWATCH_TEST_POSTGRES names no server")
    server_url = sqlalchemy.make_url(server).set(drivername="postgresql+psycopg2")
    database = server_url.set(database=f"dagster_{uuid.uuid4().hex}")
    with sqlalchemy.create_engine(server_url, isolation_level="AUTOCOMMIT").connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {database.database}")
    (home := tmp_path / "home").mkdir()
    storage = {"postgres": {"postgres_url": {"env": "DAGSTER_POSTGRES_URL"}}}
    (home / "dagster.yaml").write_text(
        json.dumps({"storage": storage, "telemetry": {"enabled": False}})
    )
    monkeypatch.setenv("DAGSTER_HOME", str(home))
    monkeypatch.setenv("DAGSTER_POSTGRES_URL", database.render_as_string(hide_password=False))
    root = make(tmp_path / "project", settings="[run]\nsettle_s = 1")
    assert cli("run", root) == 0
    with served(root):
        drop_a_file_and_wait_for_the_report(root)
    with sqlalchemy.create_engine(database).connect() as connection:
        materialized = connection.exec_driver_sql(
            """SELECT DISTINCT partition FROM event_logs
               WHERE dagster_event_type = 'ASSET_MATERIALIZATION'
                 AND asset_key = '["icing_events"]'"""
        )
        assert {row[0] for row in materialized} == {"A", "B", "Newcomer"}
    assert not (root / ".spanwatch/dagster").exists()
