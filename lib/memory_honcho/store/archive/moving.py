"""Moves all that is one person's to another name, within the writer's transaction."""

import sqlite3
from dataclasses import replace

from ...base.text import digest
from ...model.records import Record, person_key
from . import counters, index
from .database import COLUMNS, PAGE


def rename(db: sqlite3.Connection, old: str, new: str) -> None:
    after = 0
    query = f"SELECT row, {COLUMNS} FROM records WHERE row > ?1 AND person = ?2 ORDER BY row LIMIT {PAGE}"
    while rows := [(row, Record(*record)) for row, *record in db.execute(query, (after, old))]:
        index.update(db, rows, remove=True)
        index.update(db, [(row, replace(record, person=new)) for row, record in rows])
        after = rows[-1][0]
    # A sealed record keeps its speaker's name, which marks that name in Honcho as one that others used.
    db.execute(
        "UPDATE records SET person = ?2, peer = iif(peer = ?1 AND audience != 'sealed', ?2, peer) WHERE person = ?1",
        (old, new),
    )
    db.execute("UPDATE facts SET reader = ?2 WHERE reader = ?1", (old, new))
    db.execute(
        """INSERT INTO conversations SELECT conversation, audience, ?2, project, messages, first, last
           FROM conversations WHERE person = ?1 ON CONFLICT DO UPDATE SET messages = messages + excluded.messages,
           first = min(first, excluded.first), last = max(last, excluded.last)""",
        (old, new),
    )
    db.execute("DELETE FROM conversations WHERE person = ?", (old,))
    db.execute("UPDATE OR REPLACE dropped_conversations SET person = ?2 WHERE person = ?1", (old, new))
    db.execute("UPDATE chat_audiences SET peer = ?2 WHERE peer = ?1", (digest(old), digest(new)))
    counters.raise_by_one(db, [person_key(old), person_key(new)])
