"""How far this machine has read each server, and what it has still to download."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .database import LISTED, Connection, Database, listed

# A message that is `read` is one that another machine has learned from, and that has not arrived here.
Download = Literal["messages", "card", "summary", "read"]

# A conversation's bookmark has its id for a name. None of these is a legal id.
CONTACT = "last contact"  # Its `at` is when erasures were last read, and its `last` why that has failed since.
CONCLUSIONS = "all conclusions"  # Without it, a mirror compares them all, and every card.
COPY = "whole copy"  # Its `at` is when the mirror last lacked nothing that it knew of.
LOCKED = "locked out"  # It has a time while the journal holds erasures that this machine cannot open.


class Bookmark(NamedTuple):
    """How far something in Honcho has been read."""

    count: int = 0  # type: ignore[assignment]
    last: str = ""  # Honcho's id for the last message
    at: float = 0


def settle_read(db: Connection, ids: Iterable[str]) -> None:
    """Those of these messages that another machine has learned from, and that are here, are done with."""
    here = f"SELECT id FROM records WHERE id IN {LISTED}"
    query = f"DELETE FROM downloads WHERE server = '' AND kind = 'read' AND name IN ({here}) RETURNING name"
    read = db.execute(query, (listed(ids),)).fetchall()
    db.executemany("REPLACE INTO learning (row, done) SELECT row, 1 FROM records WHERE id = ?", read)


@dataclass(frozen=True)
class Bookmarks:
    database: Database

    def get(self, server: str, name: str) -> Bookmark:
        rows = self.database.rows("SELECT count, last, at FROM bookmarks WHERE server = ? AND name = ?", server, name)
        return Bookmark(*rows[0]) if rows else Bookmark()

    def put(self, server: str, marks: Mapping[str, Bookmark]) -> None:
        with self.database.transaction(durable=False) as db:  # What is read twice is stored once.
            rows = [(server, name, *mark) for name, mark in marks.items()]
            db.executemany("REPLACE INTO bookmarks VALUES (?, ?, ?, ?, ?)", rows)

    def has_copy(self, server: str) -> bool:
        return bool(self.get(server, COPY).at)

    def want(self, server: str, kind: Download, names: Iterable[str], at: float = 0) -> None:
        """`at` is a time at which it is known to have changed."""
        rows = [(server, kind, name, at) for name in names]
        if rows:
            with self.database.transaction(durable=False) as db:
                query = "INSERT INTO downloads VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET at = max(at, excluded.at)"
                db.executemany(query, rows)

    def note_read(self, ids: Sequence[str]) -> None:
        """It holds whichever way a message arrives, so it is noted for no server."""
        if ids:
            self.want("", "read", ids)
            with self.database.transaction(durable=False) as db:
                settle_read(db, ids)

    def wanted(self, server: str, kind: Download) -> dict[str, float]:
        query = "SELECT name, at FROM downloads WHERE server = ? AND kind = ? ORDER BY at, name"
        return dict(self.database.rows(query, server, kind))

    def done(self, server: str, kind: Download, name: str) -> None:
        with self.database.transaction(durable=False) as db:
            db.execute("DELETE FROM downloads WHERE server = ? AND kind = ? AND name = ?", (server, kind, name))

    def last_spoke(self, peer: str) -> float:
        """0 if nothing of theirs is here."""
        query = """SELECT max((SELECT at FROM records WHERE conversation = conversations.conversation AND peer = ?1
                               AND position NOT NULL ORDER BY position DESC LIMIT 1))
                   FROM conversations WHERE person = ?1"""
        return float(self.database.value(query, peer) or 0)

    def readers_of(self, conversation: str) -> set[tuple[str, str]]:
        """Each person and audience that it has had here."""
        query = """SELECT person, audience FROM conversations WHERE conversation = ?1
                   UNION SELECT person, audience FROM dropped_conversations WHERE id = ?1"""
        return set(self.database.rows(query, conversation))

    def is_known(self, person: str) -> bool:
        query = """SELECT 1 FROM conversations WHERE person = ?1
                   UNION SELECT 1 FROM dropped_conversations WHERE person = ?1"""
        return bool(self.database.rows(query, person))
