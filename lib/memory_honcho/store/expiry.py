"""Messages that have outlived `keep_days`."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..base.clock import today, typed_time
from ..model.records import Record
from ..settings.definitions import Settings
from .database import LISTED, Database, listed
from .inventory import pages

# Sealed messages stay, since they are the proof that others may have spoken under a name.
_OLD = "kind = 'message' AND audience != 'sealed' AND at < ?"


def note_dropped(db: sqlite3.Connection, ids: Sequence[str]) -> None:
    """Their words go, but a later erasure must still find their facts, and the sessions that Honcho has them in."""
    db.execute(f"UPDATE sources SET quote = '' WHERE message IN {LISTED}", (listed(ids),))
    db.execute(
        f"""INSERT OR IGNORE INTO dropped_conversations SELECT conversation, person, audience FROM records
            WHERE id IN {LISTED} AND kind = 'message' AND audience != 'sealed'""",
        (listed(ids),),
    )


@dataclass(frozen=True)
class Expiry:
    database: Database

    def pass_over(self, messages: Sequence[Record]) -> None:
        """They are too old to download, but still tell whose their conversations are."""
        rows = {(message.conversation, message.person, message.audience) for message in messages}
        if rows:
            with self.database.transaction(durable=False) as db:
                db.executemany("INSERT OR IGNORE INTO dropped_conversations VALUES (?, ?, ?)", rows)

    def older_than(self, cutoff: float) -> Iterator[list[Record]]:
        """A page at a time."""
        if self.database.rows(f"SELECT 1 FROM records INDEXED BY records_by_time WHERE {_OLD} LIMIT 1", cutoff):
            for page in pages(self.database, _OLD, cutoff):
                yield [record for _, record in page]


def cutoff(settings: Settings) -> float:
    """It moves once a day, since each drop has the archive rewritten."""
    return typed_time(today(), "today") - settings.keep_days * 86400 if settings.keep_days else -float("inf")
