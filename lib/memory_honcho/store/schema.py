"""The archive's schema, as named steps in one log. Add to the end, and never change a step that has been released.

A release refuses an archive with a step that it does not know, so only one release works on a home at a time.
"""

import sqlite3

from ..errors import NewerFormatError

TOKENIZER = "porter unicode61 remove_diacritics 2"

_RECORDS = (
    # AUTOINCREMENT: a row number is never used twice, so an index entry cannot pass to another record.
    """CREATE TABLE IF NOT EXISTS records (
        row INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL,
        at REAL NOT NULL, peer TEXT NOT NULL, role TEXT NOT NULL, person TEXT NOT NULL,
        conversation TEXT NOT NULL, audience TEXT NOT NULL, turn TEXT NOT NULL, project TEXT NOT NULL,
        session TEXT NOT NULL, position INTEGER, fingerprint TEXT NOT NULL, size INTEGER NOT NULL,
        text TEXT NOT NULL)""",
    "CREATE INDEX records_in_order ON records (conversation, position)",
    "CREATE INDEX records_by_time ON records (at)",
    "CREATE INDEX records_by_session ON records (session) WHERE session != ''",
    "CREATE INDEX records_of_chats ON records (session, conversation) WHERE position NOT NULL",
    "CREATE INDEX records_by_turn ON records (turn) WHERE turn != ''",
    "CREATE INDEX records_about_peer ON records (kind, peer) WHERE kind != 'message'",
    "CREATE INDEX records_but_messages ON records (kind, at, size) WHERE kind != 'message'",
    "CREATE INDEX records_sealed ON records (peer) WHERE audience = 'sealed'",
    "CREATE INDEX records_in_project ON records (project, person, at) WHERE project != '' AND kind = 'message'",
    # Each person's part in a conversation and project, so that no list or count need read a message.
    """CREATE TABLE conversations (
        conversation TEXT NOT NULL, audience TEXT NOT NULL, person TEXT NOT NULL, project TEXT NOT NULL,
        messages INTEGER NOT NULL, first REAL, last REAL,
        PRIMARY KEY (conversation, audience, person, project)) WITHOUT ROWID""",
    # Of a person or a group whose id, having only Latin letters, does not say it.
    "CREATE TABLE names (id TEXT PRIMARY KEY, name TEXT NOT NULL) WITHOUT ROWID",
    "CREATE INDEX conversations_by_time ON conversations (last)",
    "CREATE INDEX conversations_of_person ON conversations (person, last)",
    "CREATE INDEX conversations_in_project ON conversations (project) WHERE project != ''",
    "CREATE INDEX conversations_of_groups ON conversations (conversation, last) WHERE audience = 'shared'",
)
_SEARCH = (
    f"""CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
        readers, text, content = '', columnsize = 0, tokenize = '{TOKENIZER}')""",
    "CREATE TABLE IF NOT EXISTS readers (token TEXT PRIMARY KEY, records INTEGER NOT NULL) WITHOUT ROWID",
    """CREATE TABLE IF NOT EXISTS vectors (
        row INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE, model TEXT NOT NULL, vector BLOB NOT NULL)""",
)
_FACTS = (
    # `reader`, `room` and `fingerprint` repeat the record's, so that they can be indexed with the traits.
    # `cues` has one on each line. `grounds` is a JSON list. `is_reviewed` is whether tidying has read it.
    """CREATE TABLE facts (
        row INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE, reader TEXT NOT NULL, room TEXT NOT NULL,
        fingerprint TEXT NOT NULL, confirmed INTEGER NOT NULL, kind TEXT NOT NULL, scope TEXT NOT NULL,
        until TEXT NOT NULL, author TEXT NOT NULL, replaced_by TEXT NOT NULL, ended_at REAL,
        essential INTEGER NOT NULL, cues TEXT NOT NULL, form TEXT NOT NULL, grounds TEXT NOT NULL,
        run REAL NOT NULL, set_aside TEXT NOT NULL, is_reviewed INTEGER NOT NULL)""",
    "CREATE INDEX facts_tidied ON facts (form) WHERE form != ''",
    """CREATE INDEX facts_to_review ON facts (reader, room, scope)
        WHERE NOT is_reviewed AND author = 'learner' AND form = '' AND ended_at IS NULL""",
    "CREATE INDEX facts_of_reader ON facts (reader, kind, author = 'operator', confirmed) WHERE ended_at IS NULL",
    """CREATE INDEX facts_of_room ON facts (room, kind, author = 'operator', confirmed)
        WHERE room != '' AND ended_at IS NULL""",
    "CREATE INDEX facts_essential ON facts (reader) WHERE essential",
    "CREATE INDEX facts_by_fingerprint ON facts (fingerprint)",
    "CREATE INDEX facts_by_successor ON facts (replaced_by) WHERE replaced_by != ''",
    "CREATE INDEX facts_in_project ON facts (scope, reader) WHERE scope != ''",
    "CREATE INDEX facts_of_the_past ON facts (reader, ended_at) WHERE ended_at IS NOT NULL OR until != ''",
    # A message may be on another machine, or dropped for its age, so it is no foreign key.
    """CREATE TABLE sources (
        fact INTEGER NOT NULL REFERENCES facts ON DELETE CASCADE, message TEXT NOT NULL, quote TEXT NOT NULL,
        UNIQUE (message, fact))""",
    "CREATE INDEX sources_of_fact ON sources (fact)",
    # A tool saves a fact before the turn that it came from is stored.
    """CREATE TABLE awaited_sources (
        fact INTEGER NOT NULL REFERENCES facts ON DELETE CASCADE, chat TEXT NOT NULL, at REAL NOT NULL)""",
    "CREATE INDEX awaited_in_chat ON awaited_sources (chat)",
)
_CHATS = (
    """CREATE TABLE chat_audiences (
        session TEXT PRIMARY KEY, place TEXT NOT NULL, sender TEXT NOT NULL, peer TEXT NOT NULL)""",
    """CREATE TABLE IF NOT EXISTS briefings (
        session TEXT PRIMARY KEY, fingerprints TEXT NOT NULL, tokens INTEGER NOT NULL)""",
)
_STEPS = (
    # A record's columns. `errors` has a line for each error that the turn met: its signature.
    """CREATE TABLE worklogs (
        row INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, at REAL NOT NULL, peer TEXT NOT NULL,
        role TEXT NOT NULL, person TEXT NOT NULL, conversation TEXT NOT NULL, audience TEXT NOT NULL,
        turn TEXT NOT NULL, project TEXT NOT NULL, session TEXT NOT NULL, errors TEXT NOT NULL, text TEXT NOT NULL)""",
    "CREATE INDEX worklogs_by_session ON worklogs (session, at)",
    "CREATE INDEX worklogs_by_turn ON worklogs (turn)",
    "CREATE INDEX worklogs_in_project ON worklogs (person, project, at)",
    "CREATE INDEX worklogs_with_errors ON worklogs (person, project, at, id, errors) WHERE errors != ''",
)
_GIVEN = (
    # `store/given.py` describes both. AUTOINCREMENT: a page that is still open must not come to name another block.
    """CREATE TABLE blocks (
        row INTEGER PRIMARY KEY AUTOINCREMENT, at REAL NOT NULL, chat TEXT NOT NULL, person TEXT NOT NULL,
        reader TEXT NOT NULL, project TEXT NOT NULL, asked TEXT NOT NULL, document TEXT NOT NULL)""",
    """CREATE TABLE unwanted (
        record TEXT NOT NULL, name TEXT NOT NULL, reader TEXT NOT NULL, project TEXT NOT NULL,
        UNIQUE (reader, project, name))""",
)
_LEARNING = (
    """CREATE TABLE learning (
        row INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE, done INTEGER NOT NULL DEFAULT 0,
        strikes INTEGER NOT NULL DEFAULT 0)""",
    "CREATE INDEX learning_waits ON learning (row) WHERE NOT done",
    """CREATE TABLE IF NOT EXISTS summaries (
        conversation TEXT NOT NULL, session TEXT NOT NULL, project TEXT NOT NULL, message TEXT NOT NULL,
        text TEXT NOT NULL, PRIMARY KEY (conversation, session, project))""",
)
_ERASING = (
    # `name` is the mark itself or, for one that is made from text, the sealed mark. `phrase` is sealed too.
    "CREATE TABLE tombstones (name TEXT PRIMARY KEY, at REAL NOT NULL, phrase TEXT) WITHOUT ROWID",
    "CREATE INDEX tombstones_twice ON tombstones (at, phrase)",  # A second copy, to read when the first is damaged.
    "CREATE INDEX tombstones_of_phrases ON tombstones (name) WHERE phrase NOT NULL",
    "CREATE TABLE IF NOT EXISTS counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID",
)
_HONCHO = (
    """CREATE TABLE IF NOT EXISTS owed (
        number INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT REFERENCES records (id) ON DELETE CASCADE,
        erasure TEXT, workspace TEXT NOT NULL, look_first INTEGER NOT NULL)""",
    "CREATE INDEX owed_by_record ON owed (record)",
    """CREATE TABLE IF NOT EXISTS receipts (
        record TEXT NOT NULL REFERENCES records (id) ON DELETE CASCADE, server TEXT NOT NULL,
        remote_id TEXT NOT NULL, at REAL NOT NULL, PRIMARY KEY (record, server)) WITHOUT ROWID""",
    "CREATE INDEX receipts_by_remote_id ON receipts (remote_id) WHERE remote_id != ''",
    """CREATE TABLE IF NOT EXISTS news (
        number INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, name TEXT NOT NULL)""",
    """CREATE TABLE IF NOT EXISTS bookmarks (
        server TEXT NOT NULL, name TEXT NOT NULL, count INTEGER NOT NULL DEFAULT 0, last TEXT NOT NULL DEFAULT '',
        at REAL NOT NULL DEFAULT 0, PRIMARY KEY (server, name)) WITHOUT ROWID""",
    """CREATE TABLE IF NOT EXISTS downloads (
        server TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, at REAL NOT NULL,
        PRIMARY KEY (server, kind, name)) WITHOUT ROWID""",
    """CREATE TABLE IF NOT EXISTS dropped_conversations (
        id TEXT NOT NULL, person TEXT NOT NULL, audience TEXT NOT NULL,
        PRIMARY KEY (id, person, audience)) WITHOUT ROWID""",
    # Honcho and other machines go on knowing a renamed person by these.
    "CREATE TABLE former_names (person TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (person, name)) WITHOUT ROWID",
)
_STATE = (
    "CREATE TABLE state (name TEXT PRIMARY KEY, document TEXT NOT NULL)",
    """CREATE TABLE cached_profiles (
        server TEXT NOT NULL, reader TEXT NOT NULL, person TEXT NOT NULL, conversation TEXT NOT NULL,
        profile TEXT NOT NULL, UNIQUE (server, reader, person, conversation))""",
)

FIRST_STEP = "0008_one_schema"
# A table that is made only `IF NOT EXISTS` has the shape that earlier releases gave it, and `upgrade` leaves it be.
MIGRATIONS: dict[str, tuple[str, ...]] = {
    FIRST_STEP: (*_RECORDS, *_SEARCH, *_FACTS, *_CHATS, *_STEPS, *_GIVEN, *_LEARNING, *_ERASING, *_HONCHO, *_STATE),
}
# The steps of releases 0.1.0 and 0.2.0, which `upgrade` replaces with the first of ours.
EARLIER_STEPS = {
    "0001_first_schema",
    "0002_counters",
    "0003_items",
    "0004_passage_vectors",
    "0005_learning",
    "0006_sync",
    "0007_browsing",
}


def tables(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def applied(db: sqlite3.Connection) -> set[str]:
    logs = tables(db) & {"migrations", "additions"}  # Release 0.2.0 kept a second log.
    return {name for log in logs for (name,) in db.execute(f"SELECT name FROM {log}")}


def pending(db: sqlite3.Connection, archive: object) -> list[str]:
    done = applied(db)
    if done - MIGRATIONS.keys() - EARLIER_STEPS:
        raise NewerFormatError(archive)
    return [name for name in MIGRATIONS if name not in done]


def apply(db: sqlite3.Connection, name: str) -> None:
    """Call it within a transaction."""
    db.execute("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY, applied_at TEXT NOT NULL)")
    for statement in MIGRATIONS[name]:
        db.execute(statement)
    db.execute("INSERT INTO migrations VALUES (?, datetime('now'))", (name,))
