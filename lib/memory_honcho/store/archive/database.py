"""Connections to the archive's file, for any number of threads and processes."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from ...base.files import open_to_append
from ...errors import BusyError, StorageError, storage_errors
from ...model.records import Record
from . import migrations

BUSY_SECONDS = 10
IDLE_CONNECTIONS = 4

FIELDS = tuple(field.name for field in fields(Record))
COLUMNS = ", ".join(f"records.{name}" for name in FIELDS)
# Takes `listed(values)`: one parameter, however many values there are.
LISTED = "(SELECT value FROM json_each(?))"


def listed(values: Iterable[object]) -> str:
    return json.dumps(list(values))


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle: list[sqlite3.Connection] = []
        self._pid = os.getpid()
        self._opening = threading.Lock()

    @contextmanager
    def connect(self, deadline: float | None = None) -> Iterator[sqlite3.Connection]:
        """Lend a connection. A statement still running at the monotonic `deadline` raises TimeoutError."""
        try:
            db = self._take()
            db.set_progress_handler((lambda: time.monotonic() > deadline) if deadline else None, 20_000)
            try:
                yield db
            except sqlite3.Error:
                db.close()  # The next call opens the file afresh, in case it has been repaired.
                raise
            if len(self._idle) < IDLE_CONNECTIONS:
                self._idle.append(db)
            else:
                db.close()
        except sqlite3.Error as error:
            raise self._explain(error) from error

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        with self.connect() as db:
            db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with db:
                db.execute("BEGIN IMMEDIATE")
                yield db

    def rows(self, query: str, *values: object, deadline: float | None = None) -> list[Any]:
        with self.connect(deadline) as db:
            return db.execute(query, values).fetchall()

    def column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self.rows(query, *values)]

    def records(self, where: str, *values: object) -> list[Record]:
        return [Record(*row) for row in self.rows(f"SELECT {COLUMNS} FROM records WHERE {where}", *values)]

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for db in idle:
            db.close()

    def _take(self) -> sqlite3.Connection:
        if self._pid != os.getpid():  # SQLite connections must not cross a fork.
            self._idle, self._pid = [], os.getpid()
        try:
            return self._idle.pop()
        except IndexError:
            with self._opening:
                return self._open()

    def _open(self) -> sqlite3.Connection:
        with storage_errors(self.path):
            if not self.path.exists():
                open_to_append(self.path).close()  # SQLite would let others read the file.
        db = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("PRAGMA secure_delete = ON")
        if steps := migrations.pending(db, self.path):
            _use_write_ahead_log(db)
            for name in steps:
                migrations.apply(db, name)
        return db

    def _explain(self, error: sqlite3.Error) -> Exception:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_INTERRUPT:
            return TimeoutError()
        if code == sqlite3.SQLITE_BUSY:
            return BusyError(self.path)
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return StorageError(
                f"{self.path} is damaged and is left as it is. Restore it from a backup, or move it away "
                "and import your history again."
            )
        return StorageError(f"Cannot use {self.path}: {error}. Check the folder's free space and permissions.")


def _use_write_ahead_log(db: sqlite3.Connection) -> None:
    # SQLite does not wait for a lock here, and several processes may create the archive at once.
    give_up = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            time.sleep(0.01)
