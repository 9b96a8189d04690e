"""Connections to the archive's file, for any number of threads and processes."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from typing import Any

from ..base.files import lock, make_folder, remove_file
from ..base.sealing import secret_at
from ..base.threads import blocked, unforkable, was_forked_too_soon
from ..errors import BusyError, DamagedError, StorageError, storage_errors
from ..model.records import FIELDS, Record
from ..settings.paths import Paths
from . import schema, upgrade

BUSY_SECONDS = 10
CREATION_SECONDS = 0.3
IDLE_CONNECTIONS = 4
PAGE = 500  # rows

COLUMNS = ", ".join(f"records.{name}" for name in FIELDS)
# Takes `listed(values)`: one parameter, however many values there are.
LISTED = "(SELECT value FROM json_each(?))"


def listed(values: Iterable[object]) -> str:
    return json.dumps(list(values))


def _checkpoints_can_race(version: tuple[int, int, int]) -> bool:
    """Whether a write during a checkpoint can corrupt the file: the "WAL-reset bug" of sqlite.org/wal.html."""
    is_patched = (3, 44, 6) <= version < (3, 45, 0) or (3, 50, 7) <= version < (3, 51, 0)
    return version < (3, 51, 3) and not is_patched


class Connection(sqlite3.Connection):
    file: tuple[int, int] | None = None
    patience: float
    secret: bytes  # the home's


class Database:
    def __init__(self, paths: Paths, on_swap: Callable[[str], object]) -> None:
        self.path = paths.archive
        self._paths = paths
        self._folder = paths.folder
        self._on_swap = on_swap
        self._idle: list[Connection] = []
        self._file: tuple[int, int] | None = None
        self._opening = threading.Lock()

    @contextmanager
    def connect(
        self, deadline: float | None = None, patience: float = BUSY_SECONDS, *, may_upgrade: bool = True
    ) -> Iterator[Connection]:
        """Lend a connection. A statement still running at the monotonic `deadline` raises TimeoutError.

        An upgrade can take seconds. Unless the caller `may_upgrade`, an archive that needs one counts as busy.
        """
        if was_forked_too_soon():  # SQLite would believe that it holds the parent's locks, and lose what it writes.
            raise StorageError(f"This process was forked while {self.path} was in use. Turns wait until it restarts.")
        try:
            with unforkable():
                db = self._take(patience, may_upgrade=may_upgrade)
                try:
                    if db.patience != patience:
                        db.execute(f"PRAGMA busy_timeout = {int(patience * 1000)}")
                        db.patience = patience
                    db.set_progress_handler((lambda: time.monotonic() > deadline) if deadline else None, 20_000)
                    yield db
                except BaseException:
                    db.close()  # The next call opens the file afresh, in case it has been repaired.
                    raise
                if len(self._idle) < IDLE_CONNECTIONS:
                    self._idle.append(db)
                else:
                    db.close()
        except sqlite3.Error as error:
            raise self._explain(error) from error

    @contextmanager
    def transaction(
        self,
        *,
        durable: bool = True,
        patience: float = BUSY_SECONDS,
        small_steps: bool = False,
        may_upgrade: bool = True,
    ) -> Iterator[Connection]:
        """With `small_steps` no statement changes many rows, so what would undo one can stay out of temporary files."""
        with self.connect(patience=patience, may_upgrade=may_upgrade) as db:
            db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            if small_steps:
                db.execute("PRAGMA temp_store = MEMORY")
            with self.writing(patience), db:
                db.execute("BEGIN IMMEDIATE")
                yield db
            if small_steps:
                db.execute("PRAGMA temp_store = DEFAULT")
            if db.file != self._file_now():
                raise StorageError(f"{self.path} was replaced while it was being written. Try again.")

    def writing(self, patience: float = BUSY_SECONDS) -> AbstractContextManager[None]:
        """Around every write and checkpoint, where SQLite's own locks do not keep the two apart."""
        if _checkpoints_can_race(sqlite3.sqlite_version_info):
            return lock(self.path.with_name("writes"), patience, optional=True)
        return nullcontext()

    def empty_log(self) -> None:
        """The write-ahead log keeps earlier versions of pages, and with them what has been erased."""
        with blocked(), self.connect() as db, self.writing():
            busy = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        if busy:
            raise StorageError(
                f"Another process is reading {self.path}, so its write-ahead log still holds the "
                "erased text. It is cleared by the next command or start after that process has ended."
            )

    def has_contents(self) -> bool:
        return self._file_now() is not None

    def is_damaged(self) -> bool:
        try:
            with self.connect(patience=0):
                return False
        except StorageError as error:
            return isinstance(error, DamagedError)

    def rows(self, query: str, *values: object, deadline: float | None = None) -> list[Any]:
        with self.connect(deadline) as db:
            return db.execute(query, values).fetchall()

    def column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self.rows(query, *values)]

    def value(self, query: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.column(query, *values)), None)

    def number(self, query: str, *values: object) -> int:
        return int(self.value(query, *values) or 0)

    def records(self, where: str, *values: object) -> list[Record]:
        return [Record(*row) for row in self.rows(f"SELECT {COLUMNS} FROM records WHERE {where}", *values)]

    def record(self, where: str, *values: object) -> Record | None:
        """The first, if there is any."""
        return next(iter(self.records(where, *values)), None)

    def last_row(self) -> int:
        return self.number("SELECT max(row) FROM records")

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for db in idle:
            db.close()

    def _file_now(self) -> tuple[int, int] | None:
        """Which file has the archive's name. None if it is missing or empty."""
        with storage_errors(self.path), suppress(FileNotFoundError):
            status = self.path.stat()
            return (status.st_dev, status.st_ino) if status.st_size else None
        return None

    def _take(self, patience: float, *, may_upgrade: bool) -> Connection:
        file = self._file_now()
        with suppress(IndexError):
            while file:
                db = self._idle.pop()
                if db.file == file:
                    return db
                db.close()
        if not self._opening.acquire(timeout=patience):
            raise BusyError(self.path)
        try:
            return self._open(patience, may_upgrade=may_upgrade)
        finally:
            self._opening.release()

    def _open(self, patience: float, *, may_upgrade: bool) -> Connection:
        self._folder.require()
        was_emptied = not self._file_now() and self._create()
        file = self._file_now()
        with ExitStack() as on_failure:  # Windows cannot move a damaged file aside while it is open.
            db = on_failure.enter_context(closing(self._connect(patience)))
            if schema.pending(db, self.path):
                if upgrade.is_due(db) and not may_upgrade:
                    raise BusyError(self.path)
                db.close()  # Whoever migrates may need to be alone with the file.
                self._migrate(patience)
                db = on_failure.enter_context(closing(self._connect(patience)))
            db.secret = secret_at(self._paths.secret)
            on_failure.pop_all()
        db.file = file or self._file_now()
        if was_emptied or (self._file and not file):
            self._on_swap(f"{self.path} was empty or missing, so a new archive has begun. Restore a backup, or import.")
        elif self._file not in (None, db.file):
            self._on_swap(f"{self.path} was replaced while in use. Memory goes on with the new file.")
        self._file = db.file
        return db

    def _connect(self, patience: float) -> Connection:
        db = sqlite3.connect(self.path, patience, isolation_level=None, check_same_thread=False, factory=Connection)
        db.patience = patience
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("PRAGMA secure_delete = ON")
        return db

    def _migrate(self, patience: float) -> None:
        """In one transaction, so that it is safe to kill."""
        with self.writing(patience), closing(self._connect(patience)) as db:
            if upgrade.is_due(db):
                upgrade.refuse_while_in_use(db, self.path)
            _use_write_ahead_log(db, patience)
            with db:
                db.execute("BEGIN IMMEDIATE")
                if upgrade.is_due(db):  # Another process may have got here first.
                    upgrade.back_up(self.path, self._paths.backups)
                    upgrade.convert(db, secret_at(self._paths.secret))
                    upgrade.take_in_files(db, self._paths.data)
                for name in schema.pending(db, self.path):
                    schema.apply(db, name)
            with suppress(StorageError):  # The next erasure tries again.
                upgrade.remove_files(self._paths.data)

    def _create(self) -> bool:
        """True if an empty file stood in the archive's place, and not because another process is creating it."""
        with storage_errors(self.path):
            was_there = self.path.exists()
            if was_there:
                time.sleep(CREATION_SECONDS)
                if self._file_now():
                    return False
            if was_there or self._file:
                # Connections to the old file would take these for their own, and write them into the new one.
                for ending in ("", "-wal", "-shm") if was_there else ("-wal", "-shm"):
                    remove_file(self.path.with_name(self.path.name + ending))
            self.close()
            with suppress(FileExistsError):  # SQLite would let others read the file.
                make_folder(self.path.parent)
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
        self._folder.require()
        return was_there

    def _explain(self, error: sqlite3.Error) -> Exception:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_INTERRUPT:
            return TimeoutError()
        if code == sqlite3.SQLITE_BUSY:
            return BusyError(self.path)
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return DamagedError(self.path)
        return StorageError(f"Cannot use {self.path}: {error}. Check the folder's free space and permissions.")


def _use_write_ahead_log(db: sqlite3.Connection, patience: float) -> None:
    # SQLite does not wait for a lock here, and several processes may create the archive at once.
    give_up = time.monotonic() + patience
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            time.sleep(0.01)
