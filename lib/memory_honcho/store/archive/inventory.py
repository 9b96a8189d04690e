"""The whole archive at a glance, and its upkeep. For the operator's commands, never for a turn."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...base.text import digest, id_stem, safe_id
from ...base.threads import blocked
from ...errors import InputError, StorageError
from ...model.records import Audience, Record
from . import index
from .database import COLUMNS, Database
from .items import Items

PAGE = 500


@dataclass(frozen=True)
class Person:
    peer: str
    messages: int
    conversations: int
    senders: tuple[str, ...] = ()


@dataclass(frozen=True)
class Conversation:
    conversation: str
    audience: Audience
    peers: list[str]
    messages: int
    last: float


def pages(database: Database, where: str = "1", *values: object) -> Iterator[list[tuple[int, Record]]]:
    """Rows and records in the order of arrival, a page at a time, so that no long read is held open."""
    query = f"SELECT row, {COLUMNS} FROM records WHERE row > ? AND ({where}) ORDER BY row LIMIT {PAGE}"
    after = 0
    while rows := database.rows(query, after, *values):
        yield [(row, Record(*record)) for row, *record in rows]
        after = rows[-1][0]


@dataclass(frozen=True)
class Inventory:
    database: Database

    def records(self, *, person: str | None = None, conversation: str | None = None) -> Iterator[Record]:
        where = "(?2 IS NULL OR ?2 IN (person, peer)) AND (?3 IS NULL OR conversation = ?3)"
        for page in pages(self.database, where, person, conversation):
            yield from Items(self.database).with_traits([record for _, record in page])

    def cards_and_conclusions(self) -> list[Record]:
        return self.database.records("kind != 'message' AND text != '' ORDER BY at DESC")

    def counts(self) -> dict[str, int]:
        [(messages, conversations)] = self.database.rows(
            "SELECT total(messages), count(DISTINCT id) FROM conversations"
        )
        query = "SELECT kind, count(*) FROM records WHERE kind != 'message' AND size > 0 GROUP BY kind"
        others = dict(self.database.rows(query))
        return {
            "messages": int(messages),
            "conversations": conversations,
            "conclusions": others.get("conclusion", 0),
            "cards": others.get("card", 0),
        }

    def people(self) -> list[Person]:
        rows = self.database.rows(
            """SELECT person, sum(messages), count(DISTINCT id) FROM (
                   SELECT person, messages, id FROM conversations
                   UNION ALL SELECT DISTINCT person, 0, NULL FROM records WHERE kind != 'message' AND size > 0)
               GROUP BY person ORDER BY 2 DESC, person"""
        )
        return [Person(*row) for row in rows]

    def assistants(self) -> list[str]:
        return self.database.column("SELECT DISTINCT peer FROM records WHERE role = 'assistant'")

    def conversations(self) -> list[Conversation]:
        rows = self.database.rows(
            """SELECT id, audience, group_concat(person, ' '), sum(messages),
                      (SELECT at FROM records WHERE conversation = conversations.id ORDER BY position DESC LIMIT 1)
               FROM conversations GROUP BY id, audience ORDER BY 5 DESC"""
        )
        return [Conversation(name, audience, peers.split(), count, last) for name, audience, peers, count, last in rows]

    def conversation_named(self, name: str) -> str:
        """The id that an operator means. Different names share a stem, so only the digest can prove a match."""
        places = self.database.rows("SELECT id, person, audience FROM conversations")
        if any(safe_id(name) == conversation for conversation, _, _ in places):
            return safe_id(name)
        in_sessions = """SELECT DISTINCT conversation FROM session_audiences CROSS JOIN records USING (session)
                         WHERE place = ? AND records.session != ''"""
        found = set(self.database.column(in_sessions, digest(name)))
        endings = [name.split(":", count)[-1] for count in range(1, name.count(":") + 1)]
        for conversation, person, audience in places:
            if conversation[:-17] == id_stem(name):  # A one-to-one chat's id is made with its sender, or its person.
                scopes = [*zip(endings), (person[:-17].partition("-")[2],), (audience,), (audience, person)]
                found |= {conversation} & {safe_id(name, *scope) for scope in scopes}
        if len(found := {one for one in found if one[:-17] == id_stem(name)}) > 1:
            raise InputError(f"{name} could be any of {', '.join(sorted(found))}. Give one of these.")
        return found.pop() if found else safe_id(name)

    def newest_message(self) -> Record | None:
        return next(
            iter(self.database.records("kind = 'message' AND audience != 'sealed' ORDER BY row DESC LIMIT 1")),
            None,
        )

    def messages_since(self, conversation: str, at: float) -> int:
        query = "SELECT count(*) FROM records WHERE conversation = ? AND position IS NOT NULL AND at > ?"
        return int(self.database.column(query, conversation, at)[0])

    def schema(self) -> str:
        return str(self.database.column("SELECT max(name) FROM migrations")[0])

    def is_intact(self) -> bool:
        return self.database.column("PRAGMA integrity_check(1)") == ["ok"]

    def index_is_complete(self) -> bool:
        tokens = self.database.column("SELECT token FROM readers WHERE records > 0")
        indexed: set[int] = set()
        for token in tokens:
            indexed.update(self.database.column("SELECT rowid FROM words(?)", f"readers : {token}"))
        query = "SELECT count(*), total(row) FROM records WHERE kind != 'card' AND audience != 'sealed'"
        return self.database.rows(query) == [(len(indexed), sum(indexed))]

    def rebuild_index(self) -> None:
        with self.database.transaction() as db:
            db.execute("INSERT INTO words (words) VALUES ('delete-all')")
            db.execute("DELETE FROM readers")
            for page in pages(self.database):
                index.update(db, page)

    def compact(self) -> None:
        """Leave no trace of erased records in the index, in free pages or in the write-ahead log."""
        with blocked(), self.database.connect() as db:
            db.execute("INSERT INTO words (words) VALUES ('optimize')")
            db.execute("VACUUM")
            busy = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        if busy:
            raise StorageError(
                f"Another process is reading {self.database.path}, so its write-ahead log still holds the "
                "erased text. It is cleared by the next command or start after that process has ended."
            )
