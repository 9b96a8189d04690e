"""The SQLite archive of every message, conclusion and card. All of the project's own SQL is here."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from operator import attrgetter
from pathlib import Path

from ...base.text import fingerprint
from ...model.identity import Viewer
from ...model.records import Erasure, Record
from . import index, owed, tombstones
from .database import COLUMNS, FIELDS, LISTED, Database, listed
from .index import Filters, Search
from .inventory import Inventory
from .owed import OwedWrites, Terms
from .sessions import Sessions
from .tombstones import Tombstones
from .vectors import Vectors

_INSERT = f"""
    INSERT INTO records ({", ".join(FIELDS)}, fingerprint, size, position)
    VALUES ({"?, " * len(FIELDS)} ?, ?, CASE WHEN ?{FIELDS.index("kind") + 1} = 'message' THEN (
        SELECT ifnull(max(position), 0) + 1 FROM records WHERE conversation = ?{FIELDS.index("conversation") + 1}
    ) END)
    ON CONFLICT (id) DO NOTHING"""
_values = attrgetter(*FIELDS)


class Archive:
    def __init__(self, path: Path) -> None:
        self._database = Database(path)
        self.owed = OwedWrites(self._database)
        self.inventory = Inventory(self._database)
        self.sessions = Sessions(self._database)
        self.tombstones = Tombstones(self._database)
        self.vectors = Vectors(self._database)

    def add(self, records: Sequence[Record], debt: Terms | None = None) -> list[Record]:
        """Store the records that are neither here nor forgotten, owe them to Honcho, and return them."""
        with self._database.transaction() as db:
            forgotten = tombstones.buried_ids(db, (record.id for record in records))
            added = []
            for record in records:
                if record.id in forgotten or (record.kind == "card" and not _make_way_for(db, record)):
                    continue
                inserted = db.execute(_INSERT, (*_values(record), fingerprint(record.text), len(record.text)))
                if inserted.rowcount and inserted.lastrowid:
                    added.append((inserted.lastrowid, record))
            index.update(db, added)
            _count_messages(db, added, +1)
            if debt:
                owed.note(db, (record for _, record in added), debt)
        return [record for _, record in added]

    def erase(
        self,
        ids: Sequence[str],
        *,
        marks: Iterable[str] = (),
        phrases: Iterable[str] = (),
        erasures: Iterable[Erasure] = (),
        debt: Terms | None = None,
    ) -> None:
        """Remove records, leave tombstones and owe Honcho the erasures, all or nothing."""
        with self._database.transaction() as db:
            for start in range(0, len(ids), 500):
                _remove(db, f"id IN {LISTED}", listed(ids[start : start + 500]))
            tombstones.bury(db, marks, phrases)
            if debt:
                owed.note(db, erasures, debt)

    def search(self, keys: Sequence[str], filters: Filters, deadline: float | None = None) -> Search:
        return Search(self._database, keys, filters, deadline)

    def find(self, record_id: str) -> Record | None:
        """A record by our id for it, or by Honcho's."""
        where = "id = ?1 OR id IN (SELECT record FROM receipts WHERE remote_id = ?1 AND remote_id != '')"
        return next(iter(self._database.records(where, record_id)), None)

    def known(self, ids: Iterable[str]) -> set[str]:
        return set(self._database.column(f"SELECT id FROM records WHERE id IN {LISTED}", listed(ids)))

    def card(self, viewer: Viewer, peer: str) -> Record | None:
        return next(filter(viewer.sees, self._about(peer, "card")), None)

    def conclusions(self, viewer: Viewer, peer: str) -> list[Record]:
        """The newest first."""
        return list(filter(viewer.sees, self._about(peer, "conclusion")))

    def _about(self, peer: str, kind: str) -> list[Record]:
        return self._database.records("kind != 'message' AND kind = ? AND peer = ? ORDER BY at DESC", kind, peer)

    def private_conversations(self, person: str) -> list[str]:
        """Those in which nothing is anybody else's."""
        query = "SELECT id FROM conversations GROUP BY id HAVING min(person = ? AND audience = 'private')"
        return self._database.column(query, person)

    def has_sealed_peer(self, peer: str) -> bool:
        """Whether other people may have spoken under this name."""
        return bool(self._database.rows("SELECT 1 FROM records WHERE audience = 'sealed' AND peer = ? LIMIT 1", peer))

    def has_sealed_conversation(self, conversation: str) -> bool:
        query = "SELECT 1 FROM conversations WHERE id = ? AND audience = 'sealed'"
        return bool(self._database.rows(query, conversation))

    def close(self) -> None:
        self._database.close()


def _make_way_for(db: sqlite3.Connection, card: Record) -> bool:
    """A peer has one card: the newest."""
    same_peer = "kind != 'message' AND kind = 'card' AND peer = ? AND audience = ?"
    newer = f"SELECT 1 FROM records WHERE {same_peer} AND (at > ? OR id = ?)"
    if db.execute(newer, (card.peer, card.audience, card.at, card.id)).fetchone():
        return False
    _remove(db, same_peer, card.peer, card.audience)
    return True


def _remove(db: sqlite3.Connection, where: str, *values: object) -> None:
    rows = db.execute(f"SELECT row, {COLUMNS} FROM records WHERE {where} ORDER BY row", values)
    removed = [(row, Record(*record)) for row, *record in rows]
    index.update(db, removed, remove=True)
    _count_messages(db, removed, -1)
    tombstones.bury(db, (tombstones.id_mark(record.id) for _, record in removed))
    db.execute(f"DELETE FROM records WHERE {where}", values)
    db.execute("DELETE FROM conversations WHERE messages <= 0")


def _count_messages(db: sqlite3.Connection, rows: Sequence[tuple[int, Record]], sign: int) -> None:
    messages = (record for _, record in rows if record.kind == "message")
    counts = Counter((record.conversation, record.person, record.audience) for record in messages)
    db.executemany(
        """INSERT INTO conversations VALUES (?, ?, ?, ?)
           ON CONFLICT DO UPDATE SET messages = messages + excluded.messages""",
        [(*key, sign * count) for key, count in counts.items()],
    )
