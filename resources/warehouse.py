"""The DuckDB warehouse: short transactions, a bounded wait for its lock, and a test for damage."""

import os
import re
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
from filelock import FileLock

from spanwatch.disk import is_disk_full, set_aside
from spanwatch.errors import SpanwatchError
from spanwatch.folder import stamp
from spanwatch.migrations.warehouse import NewerFormat, lacking, upgrade, views
from spanwatch.resources.locks import Busy
from spanwatch.resources.records import RECORDS, RecordCopy, sizes
from spanwatch.resources.session import Session
from spanwatch.tables.catalogue import TABLES
from spanwatch.tables.schema import FORMAT_VERSION, Columns, schema

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": "1GB",
}
# DuckDB's own words for a file that is open in this process, or in another. On Windows the reason
# follows in the system's language, so there any file that cannot be opened is waited for.
_HELD = re.compile(
    "file handle conflict|" + ("Cannot open file" if os.name == "nt" else "Could not set lock")
)
_SIGNS_OF_DAMAGE = (
    duckdb.IOException,
    duckdb.SerializationException,
    duckdb.InternalException,
    duckdb.FatalException,
)
# Closing a second handle to the file would drop this process's lock on it. So its threads take
# turns, and one object at a time has the file attached.
_TURNS: dict[Path, threading.RLock] = defaultdict(threading.RLock)
_ATTACHED: dict[Path, "Warehouse"] = {}
_POLL_S = 0.01
_IDLE_S = 0.5


class Damaged(SpanwatchError):
    """Part of the warehouse cannot be read."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.cause = cause

    def __str__(self) -> str:
        return (
            f"The warehouse, {self.args[0]}, is damaged ({self.cause}). `spanwatch run` sets it "
            "aside and rebuilds it from .spanwatch/history."
        )


class Warehouse:
    """The file is attached for a session, and then freed for other processes.

    Attaching it to an engine that stays up takes a fifth of the time of starting one for it.
    """

    def __init__(
        self, path: Path, history: Path, zone: str, wait_s: float, tell: Callable[[str], None]
    ) -> None:
        self.path = path
        self._history = history
        self._zone = zone
        self._wait_s = wait_s
        self._tell = tell
        # Holds the file's stamp as spanwatch left it. While that fits, no test for damage is due.
        self._seal = path.with_suffix(".seal")
        self._wanted = path.with_suffix(".wanted")  # touched by whoever waits for the file
        self._engine: duckdb.DuckDBPyConnection | None = None
        self._session: Session | None = None  # the one under way
        self._is_writable = False
        self._is_kept_open = False
        self._used = 0.0  # when the last session ended
        self._inode: int | None = None  # of the file that this object has been working with
        self._is_current = False  # whether the file is known to have every declared column
        # The size of each record when its copy was last in step. Listing a copy's files is slow.
        self._copied: dict[str, int] = {}

    @property
    def version(self) -> tuple[str, str]:
        """Changes with every write, by any process."""
        return stamp(self.path), stamp(f"{self.path}.wal")

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Open for reading. A warehouse that does not exist yet reads as empty."""
        with _TURNS[self.path]:
            holder = _ATTACHED.get(self.path)
            if holder and holder._session:  # A read within a session shares it.
                yield holder._session
            elif self._exists():
                with self._open(writable=False) as session:
                    yield session
            else:
                with self._start() as engine:
                    yield Session(engine.execute(schema()))

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, which an error undoes. What it adds to a record goes to the history."""
        if not self._exists():
            self._create()
        with _TURNS[self.path], self._open(writable=True) as session:
            copy = partial(RecordCopy, self._history, connection=session.connection)
            for table in RECORDS - self._copied.keys():
                copy(table).restore(self._tell)
            session.connection.begin()
            yield session
            session.connection.commit()
            for table, rows in sizes(session.connection).items():
                if rows != self._copied.get(table):
                    copy(table).save(self._copied.get(table, 0))
                    self._copied[table] = rows
            self._renew_seal()

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """Leave the file attached between sessions, since each opening starts with cold caches.

        It is still freed as soon as another spanwatch process waits for it, or it lies idle.
        """
        if self._is_kept_open:
            yield
            return
        ended = threading.Event()
        keeper = threading.Thread(target=self._free_when_due, args=[ended], daemon=True)
        self._is_kept_open = True
        keeper.start()
        try:
            yield
        finally:
            self._is_kept_open = False
            ended.set()
            keeper.join()
            self._free()

    def _free_when_due(self, ended: threading.Event) -> None:
        asked = stamp(self._wanted)
        while not ended.wait(_POLL_S):
            # After a fault the write-ahead log has every commit, and the next session meets it too.
            with _TURNS[self.path], suppress(duckdb.Error, OSError):
                before, asked = asked, stamp(self._wanted)
                if asked != before or time.monotonic() - self._used > _IDLE_S:
                    self._free()

    def catch_up(self) -> None:
        """Make or migrate the file, and bring its records and their copies in step."""
        with self.read() as session:
            self._copied = {
                table: rows
                for table, rows in sizes(session.connection).items()
                if rows == self._copied.get(table)
                or RecordCopy(self._history, table, session.connection).holds(rows)
            }
        if RECORDS - self._copied.keys() or not (self._is_current and self.path.exists()):
            with self.write():
                pass

    def verify(self, seal: bool = False) -> None:
        """Raise `Damaged` if it is. All of it is read, unless it is as spanwatch left it."""
        if not self.path.exists() or self._is_sealed():
            return
        with self._examined() as engine:
            if self._is_sealed():  # A run was writing, and sealed the file before it let go.
                return
            _read_all(engine)
            if seal:
                self._seal.write_text(stamp(self.path))

    def set_aside(self) -> Path:
        """Rename the file and its write-ahead log. The next write makes a new one."""
        with _TURNS[self.path]:
            self._close()
        aside = set_aside(self.path)
        with suppress(FileNotFoundError):
            Path(f"{self.path}.wal").rename(f"{aside}.wal")
        self._inode, self._copied = None, {}
        return aside

    def _exists(self) -> bool:
        """What was planned from one warehouse must never be written to its successor."""
        try:
            inode = self.path.stat().st_ino
        except FileNotFoundError:
            inode = None
        if self._inode not in (None, inode):
            raise Busy("The warehouse was removed during this run. The next run rebuilds it.")
        self._inode = inode
        return inode is not None

    def _create(self) -> None:
        # Built aside, so that a kill or a second process never meets half a schema.
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            if self.path.exists():
                return
            for leftover in self.path.parent.glob("draft.duckdb*"):
                leftover.unlink()
            if (log := Path(f"{self.path}.wal")).exists():  # of a warehouse that was deleted
                set_aside(log)
            draft = self.path.with_name("draft.duckdb")
            with duckdb.connect(draft, config=_CONFIG) as connection:
                connection.execute(f"BEGIN; {schema()} COMMIT; CHECKPOINT")
            self._seal.write_text(stamp(draft.replace(self.path)))

    @contextmanager
    def _open(self, writable: bool) -> Iterator[Session]:
        holder = _ATTACHED.get(self.path)
        if holder and holder._session:
            raise RuntimeError("The warehouse cannot be written to from within another session.")
        if holder and (holder is not self or (writable and not self._is_writable)):
            holder._free()
        engine = self._engine = self._engine or self._start()
        try:
            if self.path not in _ATTACHED:
                self._attach(engine, writable)
            self._session = Session(engine)
            yield self._session
        except BaseException as error:
            signs = _SIGNS_OF_DAMAGE if self._session else duckdb.Error
            self._close()
            if isinstance(error, signs):
                with self._examined() as engine:
                    _read_all(engine)
            raise
        self._session, self._used = None, time.monotonic()
        if not self._is_kept_open:
            self._free()

    def _attach(self, engine: duckdb.DuckDBPyConnection, writable: bool) -> None:
        self._wait_for_lock(engine, read_only=not writable)
        _ATTACHED[self.path], self._is_writable = self, writable
        self._bring_up_to_format(engine, read_only=not writable)

    def _free(self) -> None:
        with _TURNS[self.path]:
            if _ATTACHED.get(self.path) is not self or not (engine := self._engine):
                return
            try:
                if self._is_writable:
                    engine.execute("CHECKPOINT warehouse")
                    self._renew_seal()
                engine.execute("USE memory; DETACH DATABASE IF EXISTS migrated; DETACH warehouse")
            except BaseException:
                self._close()
                raise
            del _ATTACHED[self.path]

    def _close(self) -> None:
        """Give up the engine, and with it the file and any transaction."""
        engine, self._engine, self._session = self._engine, None, None
        _ATTACHED.pop(self.path, None)
        if engine:
            engine.close()

    def _is_sealed(self) -> bool:
        return self._seal.exists() and self._seal.read_bytes() == stamp(self.path).encode()

    def _renew_seal(self) -> None:
        if self._seal.exists():
            self._seal.write_text(stamp(self.path))

    @contextmanager
    def _examined(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """The file in an engine of its own. An error in reading it is raised as `Damaged`."""
        with _TURNS[self.path], self._start() as engine:
            _ATTACHED.get(self.path, self)._free()
            try:
                self._wait_for_lock(engine, read_only=True)
                self._format(engine)
                yield engine
            except duckdb.Error as error:
                lacks_room = is_disk_full(error) or isinstance(error, duckdb.OutOfMemoryException)
                if lacks_room or not os.access(self.path, os.R_OK):
                    raise
                with suppress(OSError):
                    self._seal.unlink()
                raise Damaged(self.path, str(error).partition("\n")[0]) from None

    def _format(self, engine: duckdb.DuckDBPyConnection) -> int:
        ((version,),) = engine.execute("SELECT version FROM spanwatch_format").fetchall()
        if version > FORMAT_VERSION:
            raise NewerFormat(self.path, version)
        return version

    def _bring_up_to_format(self, engine: duckdb.DuckDBPyConnection, read_only: bool) -> None:
        """Migrate an earlier format. A reader is shown the same tables, and changes nothing."""
        version = self._format(engine)
        if version == FORMAT_VERSION and self._is_current:
            return
        stored = _stored_columns(engine)
        self._is_current = version == FORMAT_VERSION and not lacking(stored)
        if self._is_current:
            return
        if read_only:
            engine.execute(f"ATTACH ':memory:' AS migrated; USE migrated; {views(stored)}")
        else:
            engine.execute(f"BEGIN; {upgrade(stored)}; COMMIT")

    def _start(self) -> duckdb.DuckDBPyConnection:
        spill = self.path.with_name(f"spill-{uuid.uuid4().hex}")
        engine = duckdb.connect(config={**_CONFIG, "temp_directory": str(spill)})
        return engine.execute(f"SET TimeZone = '{self._zone}'; SET enable_progress_bar = false")

    def _wait_for_lock(self, engine: duckdb.DuckDBPyConnection, read_only: bool) -> None:
        path = str(self.path).replace("'", "''")
        attach = f"ATTACH '{path}' AS warehouse (TYPE duckdb, READ_ONLY {read_only})"
        start = time.monotonic()
        told = False
        while True:
            try:
                engine.execute(f"{attach}; USE warehouse")
                return
            except duckdb.Error as error:
                if not _HELD.search(str(error)):
                    raise
                holder = re.search(r"(?:held|open) in\s+(.*?\(PID \d+\))", str(error))
            who = holder[1] if holder else "another program"
            waited = time.monotonic() - start
            if waited >= self._wait_s:
                raise Busy(
                    f"The warehouse is still locked by {who} after {self._wait_s:g} s. Close that "
                    "program and try again; nothing was lost."
                )
            if waited > 3 and not told:
                self._tell(f"Waiting for the warehouse, which is locked by {who}.")
                told = True
            with suppress(OSError):  # A reader may have no right to write here.
                self._wanted.touch()
            time.sleep(_POLL_S)


def _read_all(connection: duckdb.DuckDBPyConnection) -> None:
    """Have DuckDB test the checksum of every block in use."""
    for table in _stored_columns(connection).keys() & TABLES.keys():
        connection.execute(f"SELECT max(hash(*COLUMNS(*))) FROM {table}").fetchall()


def _stored_columns(connection: duckdb.DuckDBPyConnection) -> dict[str, Columns]:
    """The columns of each table and view in the database attached as `warehouse`."""
    rows = connection.execute(
        """SELECT table_name, column_name, data_type FROM duckdb_columns()
           WHERE database_name = 'warehouse' AND schema_name = 'main'
           ORDER BY table_name, column_index"""
    ).fetchall()
    tables: dict[str, Columns] = {}
    for table, column, kind in rows:
        tables.setdefault(table, {})[column] = kind
    return tables
