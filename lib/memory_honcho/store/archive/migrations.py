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
_NEWS = "INSERT INTO news (kind, name)"
_NEW_ITEM = """INSERT INTO items (row, reader, room, fingerprint, confirmed)
    SELECT row, iif(audience = 'sealed', '', person), iif(audience = 'shared', conversation, ''), fingerprint,"""
# An erasure that names both a message and its item has taken the item out of the index already.
_STILL_INDEXED = """FROM learned WHERE source = old.id AND EXISTS (
    SELECT 1 FROM words AS entry WHERE entry.words MATCH 'readers : (' || learned.readers || ')'
    AND entry.rowid = learned.row)"""
_CHAT = "conversation, audience, person, project"
_OLD_CHAT = f"({_CHAT}) = (old.conversation, old.audience, old.person, old.project)"
_TIMES_LEFT = f"SELECT at FROM records WHERE {_OLD_CHAT} AND position"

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
    "0003_items": (
        # `reader`, `room` and `fingerprint` repeat the record's, so that they can be indexed with the traits.
        """CREATE TABLE items (
            row INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE, reader TEXT NOT NULL, room TEXT NOT NULL,
            fingerprint TEXT NOT NULL, confirmed INTEGER NOT NULL, kind TEXT NOT NULL DEFAULT 'profile',
            scope TEXT NOT NULL DEFAULT '', until TEXT NOT NULL DEFAULT '', author TEXT NOT NULL DEFAULT 'import',
            source TEXT NOT NULL DEFAULT '', quote TEXT NOT NULL DEFAULT '', replaced_by TEXT NOT NULL DEFAULT '',
            ended_at REAL, awaited TEXT)""",
        """CREATE INDEX items_of_reader ON items (reader, kind, author = 'operator', confirmed)
            WHERE ended_at IS NULL""",
        """CREATE INDEX items_of_room ON items (room, kind, author = 'operator', confirmed)
            WHERE room != '' AND ended_at IS NULL""",
        "CREATE INDEX items_by_fingerprint ON items (fingerprint)",
        "CREATE INDEX items_by_source ON items (source) WHERE source != ''",
        "CREATE INDEX items_by_successor ON items (replaced_by) WHERE replaced_by != ''",
        "CREATE INDEX items_that_end ON items (row) WHERE ended_at IS NOT NULL OR until != ''",
        "CREATE INDEX items_awaited ON items (awaited) WHERE awaited IS NOT NULL",
        "CREATE INDEX records_in_project ON records (project, person, at) WHERE project != '' AND kind = 'message'",
        f"{_NEW_ITEM} row FROM records WHERE kind = 'conclusion'",
        "INSERT INTO counters SELECT 'items', ifnull(max(confirmed), 0) FROM items",
        # What was imported from Honcho is mostly what it derived.
        """UPDATE items SET kind = 'detail'
            WHERE row IN (SELECT row FROM receipts JOIN records ON id = record WHERE receipts.at = 0)""",
        f"""CREATE TRIGGER item_added AFTER INSERT ON records WHEN new.kind = 'conclusion' BEGIN
            INSERT INTO counters VALUES ('items', 1) {_RAISE};
            {_NEW_ITEM} (SELECT value FROM counters WHERE name = 'items') FROM records WHERE row = new.row; END""",
        """CREATE TRIGGER source_removed AFTER DELETE ON records WHEN old.kind = 'message' BEGIN
            UPDATE items SET source = '', quote = '' WHERE source != '' AND source = old.id; END""",
    ),
    "0004_passage_vectors": (
        """CREATE TABLE passage_vectors (
            row INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE, model TEXT NOT NULL,
            vectors BLOB NOT NULL)""",
    ),
    "0005_learning": (
        """CREATE TABLE lessons (
            row INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE, done INTEGER NOT NULL DEFAULT 0,
            strikes INTEGER NOT NULL DEFAULT 0)""",
        "CREATE INDEX lessons_open ON lessons (row) WHERE NOT done",
        """CREATE TABLE summaries (
            conversation TEXT NOT NULL, session TEXT NOT NULL, project TEXT NOT NULL, message TEXT NOT NULL,
            text TEXT NOT NULL, PRIMARY KEY (conversation, session, project))""",
        # A learned item's entry in the word index, which can be deleted only by giving it again.
        """CREATE TABLE learned (
            row INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE, source TEXT NOT NULL, readers TEXT NOT NULL,
            words TEXT NOT NULL)""",
        "CREATE INDEX learned_by_source ON learned (source)",
        """CREATE TRIGGER learned_stays_here BEFORE INSERT ON owed
            WHEN EXISTS (SELECT 1 FROM records CROSS JOIN learned USING (row) WHERE id = new.record)
            BEGIN SELECT RAISE(IGNORE); END""",
        f"""CREATE TRIGGER learned_goes_with_source AFTER DELETE ON records WHEN old.kind = 'message' BEGIN
            DELETE FROM summaries WHERE conversation = old.conversation AND session = old.session;
            UPDATE readers SET records = records - (SELECT count(*) {_STILL_INDEXED} AND instr(learned.readers, token))
                WHERE EXISTS (SELECT 1 FROM learned WHERE source = old.id);
            INSERT INTO words (words, rowid, readers, text)
                SELECT 'delete', row, learned.readers, learned.words {_STILL_INDEXED};
            DELETE FROM records WHERE row IN (SELECT row FROM learned WHERE source = old.id); END""",
    ),
    "0006_sync": (
        "CREATE TABLE news (number INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, name TEXT NOT NULL)",
        """CREATE TABLE bookmarks (
            server TEXT NOT NULL, name TEXT NOT NULL, count INTEGER NOT NULL DEFAULT 0, last TEXT NOT NULL DEFAULT '',
            at REAL NOT NULL DEFAULT 0, PRIMARY KEY (server, name)) WITHOUT ROWID""",
        """CREATE TABLE downloads (
            server TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, at REAL NOT NULL,
            PRIMARY KEY (server, kind, name)) WITHOUT ROWID""",
        """CREATE TABLE dropped_conversations (
            id TEXT NOT NULL, person TEXT NOT NULL, audience TEXT NOT NULL,
            PRIMARY KEY (id, person, audience)) WITHOUT ROWID""",
        f"{_NEWS} SELECT 'tombstone', mark FROM tombstones",
        f"{_NEWS} SELECT 'record', record FROM receipts WHERE at != 0 UNION SELECT 'record', record FROM owed"
        " WHERE record NOT NULL",
        f"""CREATE TRIGGER tombstone_is_news AFTER INSERT ON tombstones BEGIN
            {_NEWS} VALUES ('tombstone', new.mark); END""",
        f"""CREATE TRIGGER write_is_news AFTER INSERT ON owed WHEN new.record NOT NULL BEGIN
            {_NEWS} VALUES ('record', new.record); END""",
        f"""CREATE TRIGGER traits_are_news AFTER UPDATE OF kind, scope, until, author, source, ended_at ON items BEGIN
            {_NEWS} SELECT 'record', id FROM records JOIN receipts ON record = id WHERE row = new.row; END""",
    ),
    "0007_browsing": (
        # Each person's part in a conversation and project, so that a list of chats need read no message.
        """CREATE TABLE chats (
            conversation TEXT NOT NULL, audience TEXT NOT NULL, person TEXT NOT NULL, project TEXT NOT NULL,
            messages INTEGER NOT NULL, first REAL, last REAL,
            PRIMARY KEY (conversation, audience, person, project)) WITHOUT ROWID""",
        "CREATE INDEX chats_by_time ON chats (last)",
        "CREATE INDEX chats_of_person ON chats (person, last)",
        "CREATE INDEX chats_in_project ON chats (project) WHERE project != ''",
        "CREATE INDEX chats_of_groups ON chats (conversation, last) WHERE audience = 'shared'",
        "CREATE INDEX items_in_project ON items (scope, reader) WHERE scope != ''",
        "CREATE INDEX items_of_the_past ON items (reader, ended_at) WHERE ended_at IS NOT NULL OR until != ''",
        "CREATE INDEX records_but_messages ON records (kind, at, size) WHERE kind != 'message'",
        f"""INSERT INTO chats SELECT {_CHAT}, count(*), min(at), max(at) FROM records WHERE kind = 'message'
            GROUP BY {_CHAT}""",
        """CREATE TRIGGER chat_grown AFTER INSERT ON records WHEN new.kind = 'message' BEGIN
            INSERT INTO chats VALUES (new.conversation, new.audience, new.person, new.project, 1, new.at, new.at)
            ON CONFLICT DO UPDATE SET messages = messages + 1, first = min(first, new.at), last = max(last, new.at);
            END""",
        f"""CREATE TRIGGER chat_shrunk AFTER DELETE ON records WHEN old.kind = 'message' BEGIN
            DELETE FROM chats WHERE {_OLD_CHAT} AND messages = 1;
            UPDATE chats SET messages = messages - 1,
                first = iif(old.at > first, first, ifnull(({_TIMES_LEFT} > old.position ORDER BY position), first)),
                last = iif(old.at < last, last, ifnull(({_TIMES_LEFT} < old.position ORDER BY position DESC), last))
            WHERE {_OLD_CHAT}; END""",
        # All of a person's records are renamed at once, so the first of a chat moves the whole row.
        f"""CREATE TRIGGER chat_renamed AFTER UPDATE OF person ON records WHEN new.person != old.person BEGIN
            INSERT INTO chats SELECT conversation, audience, new.person, project, messages, first, last
            FROM chats WHERE {_OLD_CHAT} ON CONFLICT DO UPDATE SET messages = messages + excluded.messages,
                first = min(first, excluded.first), last = max(last, excluded.last);
            DELETE FROM chats WHERE {_OLD_CHAT}; END""",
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
