"""What the other machines have not been told."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from .database import LISTED, Database, listed

Subject = Literal["tombstone", "record"]


def note(db: sqlite3.Connection, kind: Subject, names: Iterable[str]) -> None:
    db.executemany("INSERT INTO news (kind, name) VALUES (?, ?)", ((kind, name) for name in names))


def note_changed_facts(db: sqlite3.Connection, ids: Iterable[str]) -> None:
    """A fact that Honcho does not have yet is news already, or is to stay here."""
    query = f"INSERT INTO news (kind, name) SELECT DISTINCT 'record', record FROM receipts WHERE record IN {LISTED}"
    db.execute(query, (listed(ids),))


@dataclass(frozen=True)
class News:
    database: Database

    def any(self) -> bool:
        return bool(self.database.rows("SELECT 1 FROM news LIMIT 1"))

    def about(self, kind: Subject) -> dict[int, str]:
        """Tombstones' names or records' ids, by their number."""
        return dict(self.database.rows("SELECT number, name FROM news WHERE kind = ? ORDER BY number", kind))

    def clear(self, numbers: Iterable[int]) -> None:
        with self.database.transaction(durable=False) as db:  # To tell something twice does no harm.
            db.execute(f"DELETE FROM news WHERE number IN {LISTED}", (listed(numbers),))

    def repeat_all(self) -> None:
        """For a server that lacks our journal. Cards' ids and the marks that spare are among them, and do no harm."""
        with self.database.transaction() as db:
            db.execute(
                """INSERT INTO news (kind, name) SELECT 'tombstone', name FROM tombstones
                   UNION SELECT 'record', id FROM facts JOIN records USING (row) WHERE author != 'import'"""
            )
