"""The archive's schema, as named steps. Add to the end; never change a step that has been released.

Hosts of several releases share a home, and each refuses an archive with a migration that it does not know. So a step
is an addition wherever it can be: one that leaves every released table as it is, and stays right while an older
release writes to those.
"""

import sqlite3

from ...errors import NewerFormatError

TOKENIZER = "porter unicode61 remove_diacritics 2"

MIGRATIONS: dict[str, tuple[str, ...]] = {
    "0001_first_schema": (
        # AUTOINCREMENT: a row number is never used twice, so an index entry cannot pass to another record.
        """CREATE TABLE records (
            row INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL,
            at REAL NOT NULL, peer TEXT NOT NULL, role TEXT NOT NULL, person TEXT NOT NULL,
            conversation TEXT NOT NULL, audience TEXT NOT NULL, turn TEXT NOT NULL, project TEXT NOT NULL,
            session TEXT NOT NULL, position INTEGER, fingerprint TEXT NOT NULL, size INTEGER NOT NULL,
            text TEXT NOT NULL)""",
        "CREATE INDEX records_in_order ON records (conversation, position)",
        "CREATE INDEX records_by_time ON records (at)",
        "CREATE INDEX records_by_session ON records (session) WHERE session != ''",
        "CREATE INDEX records_about_peer ON records (kind, peer) WHERE kind != 'message'",
        "CREATE INDEX records_sealed ON records (peer) WHERE audience = 'sealed'",
        """CREATE VIRTUAL TABLE words USING fts5 (
            readers, text, content = '', columnsize = 0, tokenize = 'porter unicode61 remove_diacritics 2')""",
        "CREATE TABLE readers (token TEXT PRIMARY KEY, records INTEGER NOT NULL) WITHOUT ROWID",
        """CREATE TABLE conversations (
            id TEXT NOT NULL, person TEXT NOT NULL, audience TEXT NOT NULL, messages INTEGER NOT NULL,
            PRIMARY KEY (id, person, audience)) WITHOUT ROWID""",
        """CREATE TABLE vectors (
            row INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE, model TEXT NOT NULL,
            vector BLOB NOT NULL)""",
        """CREATE TABLE owed (
            number INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT REFERENCES records (id) ON DELETE CASCADE,
            erasure TEXT, workspace TEXT NOT NULL, look_first INTEGER NOT NULL)""",
        "CREATE INDEX owed_by_record ON owed (record)",
        """CREATE TABLE receipts (
            record TEXT NOT NULL REFERENCES records (id) ON DELETE CASCADE, server TEXT NOT NULL,
            remote_id TEXT NOT NULL, at REAL NOT NULL, PRIMARY KEY (record, server)) WITHOUT ROWID""",
        "CREATE INDEX receipts_by_remote_id ON receipts (remote_id) WHERE remote_id != ''",
        "CREATE TABLE tombstones (mark TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID",
        "CREATE INDEX tombstones_by_time ON tombstones (at)",
        "CREATE TABLE phrases (mark TEXT PRIMARY KEY, hint INTEGER NOT NULL, length INTEGER NOT NULL)",
        """CREATE TABLE session_audiences (
            session TEXT PRIMARY KEY, place TEXT NOT NULL, sender TEXT NOT NULL, peer TEXT NOT NULL)""",
        "CREATE TABLE briefings (session TEXT PRIMARY KEY, fingerprints TEXT NOT NULL, tokens INTEGER NOT NULL)",
    ),
}

_RAISE = "ON CONFLICT DO UPDATE SET value = value + 1"

ADDITIONS: dict[str, tuple[str, ...]] = {
    "0002_counters": (
        "CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID",
        "CREATE TABLE phrase_terms (mark TEXT PRIMARY KEY, whole_word INTEGER NOT NULL, peers TEXT NOT NULL)",
        f"""CREATE TRIGGER tombstone_counted AFTER INSERT ON tombstones BEGIN
            INSERT INTO counters VALUES ('tombstones', 1) {_RAISE}; END""",
        f"""CREATE TRIGGER removal_counted AFTER DELETE ON records WHEN old.kind != 'card' BEGIN
            INSERT INTO counters VALUES ('person:' || old.person, 1) {_RAISE};
            INSERT INTO counters SELECT 'room:' || old.conversation, 1 WHERE old.audience = 'shared' {_RAISE}; END""",
    ),
}


def _applied(db: sqlite3.Connection, log: str) -> set[str]:
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (log,)).fetchone():
        return set()
    return {name for (name,) in db.execute(f"SELECT name FROM {log}")}


def pending(db: sqlite3.Connection, archive: object) -> list[str]:
    applied = _applied(db, "migrations")
    if applied - MIGRATIONS.keys():
        raise NewerFormatError(archive)
    applied |= _applied(db, "additions")
    return [name for name in MIGRATIONS | ADDITIONS if name not in applied]


def apply(db: sqlite3.Connection, name: str) -> None:
    log = "migrations" if name in MIGRATIONS else "additions"
    with db:
        db.execute("BEGIN IMMEDIATE")
        if name in _applied(db, log):  # Another process got here first.
            return
        db.execute(f"CREATE TABLE IF NOT EXISTS {log} (name TEXT PRIMARY KEY, applied_at TEXT NOT NULL)")
        for statement in (MIGRATIONS | ADDITIONS)[name]:
            db.execute(statement)
        db.execute(f"INSERT INTO {log} VALUES (?, datetime('now'))", (name,))
