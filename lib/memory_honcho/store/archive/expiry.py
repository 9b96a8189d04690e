"""Messages that have outlived `keep_days`."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ...model.records import Record
from . import counters
from .database import LISTED, Database, listed
from .inventory import pages

# Sealed messages stay, since they are the proof that others may have spoken under a name.
_OLD = "kind = 'message' AND audience != 'sealed' AND at < ?"


@contextmanager
def keeping_links(db: sqlite3.Connection, ids: Sequence[str]) -> Iterator[None]:
    """A later erasure must still find what came from these, and the sessions that Honcho has them in."""
    sourced, sources = f"WHERE source != '' AND source IN {LISTED}", {}
    for table in ("items", "learned"):  # Triggers would follow these links.
        sources[table] = db.execute(f"SELECT source, row FROM {table} {sourced}", (listed(ids),)).fetchall()
        db.execute(f"UPDATE {table} SET source = '' {sourced}", (listed(ids),))
    db.execute(
        f"""INSERT OR IGNORE INTO dropped_conversations SELECT conversation, person, audience FROM records
            WHERE id IN {LISTED} AND kind = 'message' AND audience != 'sealed'""",
        (listed(ids),),
    )
    yield
    db.executemany("UPDATE items SET source = ?, quote = '' WHERE row = ?", sources["items"])
    db.executemany("UPDATE learned SET source = ? WHERE row = ?", sources["learned"])
    counters.raise_by_one(db, [counters.REMOVALS])


@dataclass(frozen=True)
class Expiry:
    database: Database

    def learned_from(self, is_erased: Callable[[str], bool]) -> list[str]:
        """The learner's items whose source has been dropped, and is being erased now."""
        query = """SELECT id, source FROM items JOIN records USING (row) WHERE source != '' AND author = 'learner'
                   AND NOT EXISTS (SELECT 1 FROM records WHERE id = source)"""
        return [item for item, source in self.database.rows(query) if is_erased(source)]

    def pass_over(self, messages: Sequence[Record]) -> None:
        """They are too old to download, but still tell whose their sessions are."""
        if places := {(one.conversation, one.person, one.audience) for one in messages}:
            with self.database.transaction(durable=False) as db:
                db.executemany("INSERT OR IGNORE INTO dropped_conversations VALUES (?, ?, ?)", places)

    def older_than(self, cutoff: float) -> Iterator[list[Record]]:
        """A page at a time."""
        if self.database.rows(f"SELECT 1 FROM records INDEXED BY records_by_time WHERE {_OLD} LIMIT 1", cutoff):
            for page in pages(self.database, _OLD, cutoff):
                yield [record for _, record in page]
