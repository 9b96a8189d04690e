"""A backup is the archive as one SQLite file, with the pending writes among what is owed and a table for the rest."""

import json
import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..base.files import FORMAT_VERSION, refuse_newer
from ..errors import BusyError, DamagedError, InputError, StorageError
from ..model.records import Record, Terms, Write
from . import counters, owed, schema
from .counters import LINEAGE
from .database import BUSY_SECONDS, LISTED, Database, listed

_STEP_PAGES = 16  # fewer than any archive has
_HEADER_BYTES = 100
_PAGE_COUNT = slice(28, 32)
_SIGNS_OF_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class Label(NamedTuple):
    made_at: float
    settings: dict[str, Any] | None  # None in the backup that an upgrade makes
    secret: bytes  # of the home that made it


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, BUSY_SECONDS, isolation_level=None)) as db:
            yield db
    except sqlite3.Error as error:
        raise StorageError(f"Cannot use {path}: {error}. Check the folder's free space and permissions.") from error


def write(database: Database, target: Path, pending: Callable[[], list[Write]], settings: dict[str, Any]) -> None:
    """`target` is an empty file. The outbox is read last, since writes move there from the archive."""
    with _opened(target) as copy:
        with database.connect() as db:
            db.backup(copy)
            secret = db.secret
        if not _is_sound(copy, target):
            raise DamagedError(database.path)
        copy.execute("PRAGMA journal_mode = DELETE")
        copy.execute("BEGIN")
        copy.execute("DELETE FROM state")
        copy.execute("DELETE FROM cached_profiles")
        copy.execute("DELETE FROM blocks")
        later = copy.execute("SELECT record, erasure, workspace FROM owed ORDER BY number").fetchall()
        copy.execute("DELETE FROM owed")  # What is in the outbox is older, and goes first.
        for one in pending():
            stored = "SELECT 1 FROM records WHERE id = ?"
            if not isinstance(one.item, Record) or copy.execute(stored, (one.item.id,)).fetchone():
                owed.note(copy, [one.item], Terms(one.workspace, check=True))
        copy.executemany("INSERT INTO owed (record, erasure, workspace, look_first) VALUES (?, ?, ?, 1)", later)
        label = {"version": FORMAT_VERSION, "made_at": time.time(), "settings": settings}
        label["secret"] = secret.decode()  # Without it, what was forgotten could come back in another home.
        copy.execute("CREATE TABLE backup AS SELECT ? AS label", (json.dumps(label),))
        copy.execute("INSERT INTO words (words) VALUES ('optimize')")
        copy.execute("COMMIT")
        copy.execute("VACUUM")


def copy_file(archive: Path, copy: Path) -> None:
    """As it is, of any release, while hosts run."""
    with _opened(archive) as source, _opened(copy) as target:
        source.backup(target)


def _is_sound(db: sqlite3.Connection, path: Path) -> bool:
    try:
        if db.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            return False
        # That does not look inside a word index. This does, and as a write it finds a header that forbids writing.
        for (name,) in db.execute("SELECT name FROM sqlite_master WHERE sql LIKE '%USING fts5%'").fetchall():
            db.execute(f"INSERT INTO {name} ({name}) VALUES ('integrity-check')")
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            raise BusyError(path) from error
        if code == sqlite3.SQLITE_READONLY:
            return not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))
        if code not in _SIGNS_OF_DAMAGE:
            raise
        return False
    except UnicodeDecodeError:  # SQLite's message quotes the damaged schema.
        return False
    return True


def is_damaged(path: Path) -> bool:
    """Reads the whole file. Opening it finds only the damage in its first pages."""
    if not path.exists() or not path.stat().st_size:
        return False
    with _opened(path) as db:
        return not _is_sound(db, path)


def salvage(damaged: Path, fresh: Database) -> None:
    """Fill a new archive with the rows that can still be read. They need not agree, so it is only for reading."""
    with fresh.connect() as target:
        target.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        copy = _with_header_of(fresh.path, damaged)
        target.execute("PRAGMA foreign_keys = OFF")
        with target, _opened(copy) as source:
            target.execute("BEGIN")
            source.execute("PRAGMA writable_schema = ON")  # With this, SQLite reads a file that is cut short.
            for table in _plain_tables(target):
                with suppress(sqlite3.Error, UnicodeDecodeError):
                    _salvage_table(source, target, table)


def _with_header_of(sound: Path, damaged: Path) -> Path:
    copy = sound.with_name("damaged")
    shutil.copyfile(damaged, copy)
    with suppress(FileNotFoundError):
        shutil.copyfile(f"{damaged}-wal", f"{copy}-wal")
    with sound.open("rb") as file:
        header = bytearray(file.read(_HEADER_BYTES))
    header[_PAGE_COUNT] = bytes(4)  # SQLite then goes by the file's size.
    with copy.open("r+b") as file:
        file.write(header)
    return copy


def _plain_tables(db: sqlite3.Connection) -> list[str]:
    query = """SELECT name FROM sqlite_master AS own WHERE type = 'table' AND name != 'sqlite_sequence' AND NOT EXISTS (
                   SELECT 1 FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%' AND own.name GLOB name || '*')"""
    return [name for (name,) in db.execute(query)]


def _salvage_table(source: sqlite3.Connection, target: sqlite3.Connection, table: str) -> None:
    """A scan stops at the first bad page, so the table is read from both ends, and along each index."""
    names = [name for (name,) in source.execute("SELECT name FROM pragma_table_info(?)", (table,))]
    columns = ", ".join(names)
    kept_as = "name, at" if columns == "mark, at" else columns  # the tombstones of an archive that is not upgraded yet

    def keep(*row: object) -> None:
        with suppress(sqlite3.IntegrityError):
            target.execute(f"REPLACE INTO {table} ({kept_as}) VALUES ({', '.join('?' * len(row))})", row)

    # A cursor reads ahead, and would lose the last good row with the error.
    source.create_function("keep", -1, keep)
    keys = """SELECT name FROM pragma_table_info(?1) WHERE pk = 1 UNION ALL
              SELECT key.name FROM pragma_index_list(?1) AS list, pragma_index_info(list.name) AS key
              WHERE seqno = 0 AND NOT partial"""
    for (key,) in source.execute(keys, (table,)).fetchall():
        for direction in ("ASC", "DESC"):
            with suppress(sqlite3.Error):
                source.execute(f"SELECT keep({columns}) FROM {table} ORDER BY {key} {direction}").fetchall()
                return


def unexplained(earlier: Path, draft: Path) -> list[str]:
    """The ids in an earlier backup that a new one lacks, unless the very same archive has removed records since."""
    with _read_only(draft) as db:
        db.execute("ATTACH ? AS earlier", (f"{earlier.as_uri()}?immutable=1",))
        try:
            query = "SELECT id FROM earlier.records WHERE id NOT IN (SELECT id FROM main.records)"
            missing = [record_id for (record_id,) in db.execute(query)]
            [(held,)] = db.execute("SELECT count(*) FROM earlier.records")
            then, now = (dict(db.execute(f"SELECT name, value FROM {one}.counters")) for one in ("earlier", "main"))
        except sqlite3.DatabaseError:  # It could not be restored anyway.
            return []
    is_same_archive = then[LINEAGE] == now.get(LINEAGE) if LINEAGE in then else len(missing) < held
    has_removed = now.get(counters.REMOVALS, 0) > then.get(counters.REMOVALS, 0)
    return [] if is_same_archive and has_removed else missing


def _read_only(path: Path) -> closing[sqlite3.Connection]:
    """Only for reading. It takes no lock, and leaves no file beside it."""
    return closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True))


def is_backup(path: Path) -> bool:
    if path.is_file():
        with suppress(sqlite3.Error), _read_only(path) as db:
            return bool(db.execute("SELECT label FROM backup").fetchone())
    return False


def holding(folder: Path, ids: Sequence[str]) -> list[Path]:
    """The files in `folder` that have any of these records, or that are too damaged to tell."""
    found = []
    for path in sorted(folder.glob("[!.]*")):
        if not path.is_file():
            continue
        try:
            with _read_only(path) as db:
                tables = db.execute("SELECT name FROM sqlite_master WHERE name = 'worklogs'").fetchall()
                queries = (f"SELECT 1 FROM {table} WHERE id IN {LISTED}" for (table,) in [("records",), *tables])
                if any(db.execute(query, (listed(ids),)).fetchone() for query in queries):
                    found.append(path)
        except sqlite3.Error:
            found.append(path)
    return found


def unpack(copy: Path, name: object) -> Label:
    """Check a copy of a backup, and make an archive of it."""
    try:
        with closing(sqlite3.connect(copy, isolation_level=None)) as db:
            if not _is_sound(db, copy):
                raise sqlite3.DatabaseError
            label = json.loads(db.execute("SELECT label FROM backup").fetchone()[0])
            refuse_newer(label, name)
            schema.pending(db, name)
            db.execute("DROP TABLE backup")
            settings = None if label["settings"] is None else dict(label["settings"])
            return Label(float(label["made_at"]), settings, str(label.get("secret", "")).encode())
    except (sqlite3.Error, ValueError, LookupError, TypeError):
        raise InputError(
            f"{name} is damaged, or was not written by `memory-honcho backup`. Nothing has changed. "
            "For an export, use `memory-honcho import`."
        ) from None


def inherit(successor: Database, current: Database) -> None:
    """Running hosts rely on numbers that only grow, on each chat's audience and on what has been spent today."""
    carried = {
        "SELECT * FROM counters": """INSERT INTO counters VALUES (?, ?)
            ON CONFLICT DO UPDATE SET value = max(value, excluded.value)""",
        "SELECT seq, name FROM sqlite_sequence": "UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?",
        "SELECT * FROM state": "REPLACE INTO state VALUES (?, ?)",
        "SELECT * FROM chat_audiences": "REPLACE INTO chat_audiences VALUES (?, ?, ?, ?)",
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

    with successor.connect() as source, current.connect() as target, current.writing():
        target.execute("PRAGMA synchronous = FULL")
        source.backup(target, pages=_STEP_PAGES, progress=step)
