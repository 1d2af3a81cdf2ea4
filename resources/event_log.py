"""Dagster's event log in one SQLite file, over a connection that stays open.

Dagster's own SQLite storage builds an engine and reads the schema again for every event, and makes
a database for every run. With thousands of partitions that costs more than the work itself.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import sqlalchemy as db
from dagster import EventLogEntry
from dagster._core.events import ASSET_EVENTS
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage
from dagster._core.storage.event_log.polling_event_watcher import SqlPollingEventWatcher
from dagster._core.storage.event_log.schema import (
    AssetCheckExecutionsTable,
    SqlEventLogStorageTable,
)


class EventLog(ConsolidatedSqliteEventLogStorage):
    @cached_property
    def _engine(self) -> db.Engine:
        engine = db.create_engine(self._conn_string, connect_args={"timeout": 60}, max_overflow=-1)
        # A power cut may lose the last events, which is harmless: the warehouse says what is stale.
        db.event.listen(engine, "connect", lambda raw, _: raw.execute("PRAGMA synchronous=NORMAL"))
        return engine

    @cached_property
    def _columns(self) -> dict[str, set[str]]:
        found = db.inspect(self._engine).get_multi_columns()
        return {table: {c["name"] for c in columns} for (_, table), columns in found.items()}

    @cached_property
    def _watcher(self) -> SqlPollingEventWatcher:
        return SqlPollingEventWatcher(self)

    @contextmanager
    def _connect(self) -> Iterator[db.Connection]:
        with self._engine.begin() as connection:
            yield connection

    def has_table(self, table_name: str) -> bool:
        return table_name in self._columns

    def _has_asset_key_col_on_connection(self, conn: db.Connection, column_name: str) -> bool:
        return column_name in self._columns["asset_keys"]

    def store_event_batch(self, events: Sequence[EventLogEntry]) -> None:
        """Store the events of a range of partitions in one transaction."""
        ours = [event for event in events if event.dagster_event_type in ASSET_EVENTS]
        table = SqlEventLogStorageTable
        insert = table.insert().returning(table.c.id, sort_by_parameter_order=True)
        with self._connect() as connection:
            rows = [self._event_to_row(event) for event in ours]
            ids = list(connection.scalars(insert, rows)) if rows else []
            self._store_asset_event_tags(connection, ours, ids)
            # An asset's own row holds only its latest event.
            assets = (event.get_dagster_event().asset_key for event in ours)
            for event, id_ in dict(zip(assets, zip(ours, ids, strict=True), strict=True)).values():
                self._store_asset_event(connection, event, id_)
        for event in events:
            if event.dagster_event_type not in ASSET_EVENTS:
                self.store_event(event)

    def delete_events(self, run_id: str) -> None:
        """Dagster would keep a deleted run's check results for ever."""
        super().delete_events(run_id)
        checks = AssetCheckExecutionsTable
        with self._connect() as connection:
            connection.execute(checks.delete().where(checks.c.run_id == run_id))

    def watch(self, run_id: str, cursor: str | None, callback: Any) -> None:
        self._watcher.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: Any) -> None:
        self._watcher.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        self._watcher.close()
        self._engine.dispose()
