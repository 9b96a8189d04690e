"""Takes an archive of release 0.1.0 or 0.2.0 to today's schema: in one transaction, and after a backup.

Tables that those releases need for a turn change their name or shape. So a copy of 0.2.0 that is still running can
neither read nor write the archive, and leaves its turns waiting on disk for us.
"""

import json
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from ..base.files import FORMAT_VERSION, make_folder, remove_drafts, remove_file
from ..base.sealing import seal
from ..base.text import digest
from ..errors import StorageError, storage_errors
from . import schema

BACKUP = "before-upgrade"
# Release 0.1.0 embedded only a message's start. One that is longer than this has passages too, so it is embedded anew.
ONE_PASSAGE_CHARS = 200

_FACT_OF_RECORD = "row, iif(audience = 'sealed', '', person), iif(audience = 'shared', conversation, ''), fingerprint"
# For each table of 0.2.0, how its contents are carried over, and what stands in for them in an archive without it.
_CARRIED: dict[str, tuple[list[str], list[str]]] = {
    "items": (
        [
            """INSERT INTO facts SELECT row, reader, room, fingerprint, confirmed, kind, scope, until, author,
               replaced_by, ended_at, 0, '', '', '[]', 0, '', 0 FROM items""",
            "INSERT INTO sources SELECT row, source, quote FROM items WHERE source != ''",
            """INSERT INTO awaited_sources SELECT row, awaited, at FROM items JOIN records USING (row)
               WHERE awaited NOT NULL""",
        ],
        [
            # What was imported from Honcho is mostly what it derived.
            f"""INSERT INTO facts SELECT {_FACT_OF_RECORD}, row,
                iif(id IN (SELECT record FROM receipts WHERE at = 0), 'detail', 'profile'), '', '', 'import', '', NULL,
                0, '', '', '[]', 0, '', 0 FROM records WHERE kind = 'conclusion'"""
        ],
    ),
    "passage_vectors": (
        [
            """UPDATE vectors SET vector = CAST(vector || more.vectors AS BLOB) FROM passage_vectors AS more
               WHERE more.row = vectors.row AND more.model = vectors.model AND length(more.vectors) > 0"""
        ],
        [
            f"""DELETE FROM vectors
                WHERE row IN (SELECT row FROM records WHERE role = 'user' AND size > {ONE_PASSAGE_CHARS})"""
        ],
    ),
    "lessons": (["INSERT INTO learning SELECT row, done, strikes FROM lessons"], []),
    "news": (
        [],
        [
            "INSERT INTO news (kind, name) SELECT 'tombstone', mark FROM old_tombstones",
            """INSERT INTO news (kind, name) SELECT 'record', record FROM receipts WHERE at != 0
               UNION SELECT 'record', record FROM owed WHERE record NOT NULL""",
        ],
    ),
    "counters": (["DELETE FROM counters WHERE name = 'items'"], []),
}
_CARRIED_FROM_EITHER = (
    "INSERT INTO chat_audiences SELECT * FROM session_audiences",
    """INSERT INTO conversations SELECT conversation, audience, person, project, count(*), min(at), max(at)
       FROM records WHERE kind = 'message' GROUP BY 1, 2, 3, 4""",
    "INSERT INTO counters SELECT 'facts confirmed', ifnull(max(confirmed), 0) FROM facts",
    # The pages that held the unsealed tombstones are to be cleared out, as after an erasure.
    "INSERT INTO counters VALUES ('removals', 1) ON CONFLICT DO UPDATE SET value = value + 1",
)
_GONE = """additions chats items learned lessons old_conversations old_tombstones passage_vectors phrase_terms phrases
    session_audiences""".split()

# The files that those releases kept beside the archive, and the document that each becomes.
_DOCUMENTS = {"health.json": "health", "learning.json": "spending"}
_CACHE = "cache.json"


def is_due(db: sqlite3.Connection) -> bool:
    return not schema.applied(db).isdisjoint(schema.EARLIER_STEPS)


def refuse_while_in_use(db: sqlite3.Connection, archive: Path) -> None:
    """Release 0.1.0 keeps a turn only in memory while it cannot write the archive, so it has to stop first."""
    if "additions" in schema.tables(db):
        return
    try:
        db.execute("PRAGMA journal_mode = DELETE")  # SQLite allows this only to the last connection.
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise StorageError(
            f"{archive} cannot be upgraded while a host with release 0.1.0 has it open. Stop that host, and run "
            "`memory-honcho setup`. New turns wait until then."
        ) from None


def back_up(archive: Path, backups: Path) -> None:
    """Call it within the upgrade's transaction, so that nobody writes in between."""
    draft = backups / f".{BACKUP}.draft"
    with storage_errors(backups):
        make_folder(backups)
        remove_file(draft)
        draft.touch(0o600)
        with closing(sqlite3.connect(archive)) as source, closing(sqlite3.connect(draft)) as copy:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
            label = {"version": FORMAT_VERSION, "made_at": time.time(), "settings": None}
            copy.execute("CREATE TABLE backup AS SELECT ? AS label", (json.dumps(label),))
        draft.replace(backups / BACKUP)


def convert(db: sqlite3.Connection, secret: bytes) -> None:
    """Call it within a transaction."""
    had = schema.tables(db)
    query = "SELECT type, name FROM sqlite_master WHERE type IN ('trigger', 'index') AND sql NOT NULL"
    for kind, name in db.execute(query).fetchall():
        db.execute(f"DROP {kind} {name}")
    db.execute("ALTER TABLE conversations RENAME TO old_conversations")
    db.execute("ALTER TABLE tombstones RENAME TO old_tombstones")
    db.execute("DELETE FROM migrations")
    schema.apply(db, schema.FIRST_STEP)

    for table, (carry_over, stand_in) in _CARRIED.items():
        for statement in carry_over if table in had else stand_in:
            db.execute(statement)
    for statement in _CARRIED_FROM_EITHER:
        db.execute(statement)
    _seal_tombstones(db, secret, has_terms="phrase_terms" in had)
    for table in _GONE:
        db.execute(f"DROP TABLE IF EXISTS {table}")


def take_in_files(db: sqlite3.Connection, folder: Path) -> None:
    """Call it within the upgrade's transaction. A damaged file is passed over, as those releases did."""
    for file, name in _DOCUMENTS.items():
        with storage_errors(folder / file), suppress(FileNotFoundError, ValueError):
            db.execute("INSERT INTO state VALUES (?, ?)", (name, (folder / file).read_text("utf-8")))
    with suppress(OSError, ValueError, LookupError, TypeError, sqlite3.ProgrammingError, sqlite3.IntegrityError):
        cache = json.loads((folder / _CACHE).read_bytes())
        for entry in cache["entries"]:
            row = (cache["server"], entry["reader"], entry["peer"], entry["conversation"], json.dumps(entry["profile"]))
            db.execute("REPLACE INTO cached_profiles VALUES (?, ?, ?, ?, ?)", row)


def remove_files(folder: Path) -> None:
    """Once the upgrade has been committed, and after each erasure, in case a kill came in between."""
    with storage_errors(folder):
        for file in (*_DOCUMENTS, _CACHE):
            remove_file(folder / file)
            remove_drafts(folder / file)


def _seal_tombstones(db: sqlite3.Connection, secret: bytes, *, has_terms: bool) -> None:
    """All of them, since nothing tells the digest of a text from that of an id."""
    # Release 0.1.0 buried a sealed copy when the one that can be recalled took its place. That was no erasure.
    unsealed = db.execute(
        """SELECT id FROM receipts JOIN records ON id = record
           WHERE receipts.at = 0 AND turn = '' AND audience != 'sealed'"""
    )
    mistaken = [(digest("id", name[:2] + digest("sealed", name)),) for (name,) in unsealed]
    db.executemany("DELETE FROM old_tombstones WHERE mark = ?", mistaken)

    terms = {mark: rest for mark, *rest in db.execute("SELECT * FROM phrase_terms")} if has_terms else {}
    phrases = {}
    for mark, hint, length in db.execute("SELECT * FROM phrases"):
        whole_word, peers = terms.get(mark, (False, "*"))
        phrases[mark] = seal(secret, json.dumps([hint, length, bool(whole_word), peers]).encode())
    for mark, at in db.execute("SELECT mark, at FROM old_tombstones").fetchall():
        db.execute("INSERT INTO tombstones VALUES (?, ?, ?)", (seal(secret, mark.encode()), at, phrases.get(mark)))
    for number, mark in db.execute("SELECT number, name FROM news WHERE kind = 'tombstone'").fetchall():
        db.execute("UPDATE news SET name = ? WHERE number = ?", (seal(secret, mark.encode()), number))
