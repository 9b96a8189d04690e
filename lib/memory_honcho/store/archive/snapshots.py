"""A backup is the archive as one SQLite file, with the pending writes among what is owed and a table for the rest."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ...base.files import FORMAT_VERSION, refuse_newer
from ...errors import BusyError, InputError, StorageError
from ...model.records import Record, Terms, Write
from . import migrations, owed
from .database import Database

_STEP_PAGES = 16  # fewer than any archive has


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            yield db
    except sqlite3.Error as error:
        raise StorageError(f"Cannot use {path}: {error}. Check the folder's free space and permissions.") from error


def write(database: Database, target: Path, pending: Callable[[], list[Write]], settings: dict[str, Any]) -> None:
    """`target` is an empty file. The outbox is read last, since writes move there from the archive."""
    with _opened(target) as copy:
        with database.connect() as db:
            db.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")
        copy.execute("BEGIN")
        later = copy.execute("SELECT record, erasure, workspace FROM owed ORDER BY number").fetchall()
        copy.execute("DELETE FROM owed")  # What is in the outbox is older, and goes first.
        for one in pending():
            stored = "SELECT 1 FROM records WHERE id = ?"
            if not isinstance(one.item, Record) or copy.execute(stored, (one.item.id,)).fetchone():
                owed.note(copy, [one.item], Terms(one.workspace, check=True))
        copy.executemany("INSERT INTO owed (record, erasure, workspace, look_first) VALUES (?, ?, ?, 1)", later)
        label = {"version": FORMAT_VERSION, "made_at": time.time(), "settings": settings}
        copy.execute("CREATE TABLE backup AS SELECT ? AS label", (json.dumps(label),))
        copy.execute("INSERT INTO words (words) VALUES ('optimize')")
        copy.execute("COMMIT")
        copy.execute("VACUUM")


def is_backup(path: Path) -> bool:
    if path.is_file():
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
            return bool(db.execute("SELECT label FROM backup").fetchone())
    return False


def unpack(copy: Path, name: object) -> tuple[float, dict[str, Any]]:
    """Check a copy of a backup, and make an archive of it. Returns when it was made, and its settings."""
    try:
        with closing(sqlite3.connect(copy, isolation_level=None)) as db:
            if db.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
                raise sqlite3.DatabaseError
            refuse_newer(label := json.loads(db.execute("SELECT label FROM backup").fetchone()[0]), name)
            migrations.pending(db, name)
            db.execute("DROP TABLE backup")
            return float(label["made_at"]), dict(label["settings"])
    except (sqlite3.Error, ValueError, LookupError, TypeError):
        raise InputError(
            f"{name} is damaged, or was not written by `memory-honcho backup`. Nothing has changed. "
            "For an export, use `memory-honcho import`."
        ) from None


def inherit(successor: Database, current: Database) -> None:
    """Running hosts rely on numbers that only grow and on each session's audience, so none of these goes back."""
    carried = {
        "SELECT * FROM counters": """INSERT INTO counters VALUES (?, ?)
            ON CONFLICT DO UPDATE SET value = max(value, excluded.value)""",
        "SELECT seq, name FROM sqlite_sequence": "UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?",
        "SELECT * FROM session_audiences": "REPLACE INTO session_audiences VALUES (?, ?, ?, ?)",
        "SELECT kind, name FROM news WHERE kind = 'tombstone'": "INSERT INTO news (kind, name) VALUES (?, ?)",
    }
    with successor.transaction() as db:
        for read, store in carried.items():
            db.executemany(store, current.rows(read))


def drop_made_erasures(successor: Database) -> None:
    """Those that would take from Honcho whatever has been said since, were they made a second time."""
    with successor.transaction() as db:
        db.execute(
            """DELETE FROM owed WHERE json_extract(erasure, '$.kind') = 'session_deletion'
               OR json_extract(erasure, '$.whole_card') OR json_extract(erasure, '$.any_date')"""
        )


def swap(successor: Database, current: Database, once_locked: Callable[[], object]) -> None:
    """Replace the contents in one transaction. `once_locked` runs when nobody else can write, and may raise."""
    waiting = [once_locked]

    def step(status: int, _left: int, _pages: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise BusyError(current.path)
        if waiting:
            waiting.pop()()

    with successor.connect() as source, current.connect() as target:
        target.execute("PRAGMA synchronous = FULL")
        source.backup(target, pages=_STEP_PAGES, progress=step)
