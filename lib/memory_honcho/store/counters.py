"""Numbers that only grow: how much has been erased, and how far each job has come. Order never rests on a clock."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from .database import LISTED, Database, listed

ERASURES = "erasures"
REMOVALS = "removals"  # the erasures that took records out of the archive
SWEPT = "swept"  # the erasures whose part in Honcho is done
TOMBSTONES = "tombstones"  # Each reader's key is a counter too, of what they have lost.
CONFIRMATIONS = "facts confirmed"
REWRITTEN = "rewritten"  # how often a person has got another name, or a fact has lost a cue
LINEAGE = "lineage"  # It tells archives apart: each gets its own, and a new one when it is restored.


class Revision(NamedTuple):
    """What was read at one revision may hold something that has been erased by the next."""

    anybody: int
    own: int


def raise_by_one(db: sqlite3.Connection, names: Iterable[str]) -> None:
    query = "INSERT INTO counters VALUES (?, 1) ON CONFLICT DO UPDATE SET value = value + 1"
    db.executemany(query, ((name,) for name in names))


def note_unswept(db: sqlite3.Connection, readers: Iterable[str]) -> None:
    """Until Honcho has made the latest erasure, what it has inferred for these readers may hold what was erased."""
    query = "REPLACE INTO counters SELECT ?, value FROM counters WHERE name = ?"
    db.executemany(query, ((f"unswept {reader}", ERASURES) for reader in readers))


def tombstones_so_far(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT total(value) FROM counters WHERE name = ?", (TOMBSTONES,)).fetchone()[0])


@dataclass(frozen=True)
class Counters:
    database: Database

    def read(self, *names: str) -> list[int]:
        values = dict(self.database.rows(f"SELECT name, value FROM counters WHERE name IN {LISTED}", listed(names)))
        return [values.get(name, 0) for name in names]

    def revision(self, reader: str = "") -> Revision:
        return Revision(*self.read(TOMBSTONES, reader))

    def is_unswept(self, reader: str) -> bool:
        needed, swept = self.read(f"unswept {reader}", SWEPT)
        return needed > swept

    def advance(self, cursor: str, value: int) -> bool:
        """False if it had come that far already."""
        with self.database.transaction() as db:
            query = "INSERT INTO counters VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2 WHERE value < ?2"
            return bool(db.execute(query, (cursor, value)).rowcount)
