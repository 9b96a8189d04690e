"""Puts records in and takes them out, with their index entries and counts, within the writer's transaction."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter

from ..base.containers import batches
from ..base.text import digest, fingerprint
from ..model.phrases import Matcher, Phrase
from ..model.records import FIELDS, Record, person_key
from ..model.tombstones import NewTombstones, id_mark
from . import counters, facts, index, steps, tombstones
from .database import COLUMNS, LISTED, PAGE, Connection, listed

_INSERT = f"""
    INSERT INTO records ({", ".join(FIELDS)}, fingerprint, size, position)
    VALUES ({"?, " * len(FIELDS)} ?, ?, CASE WHEN ?{FIELDS.index("kind") + 1} = 'message' THEN (
        SELECT ifnull(max(position), 0) + 1 FROM records WHERE conversation = ?{FIELDS.index("conversation") + 1}
    ) END)
    ON CONFLICT (id) DO NOTHING"""
_values = attrgetter(*FIELDS)
_part = attrgetter("conversation", "audience", "person", "project")


def add(db: Connection, records: Sequence[Record], *, are_copies: bool = False) -> list[Record]:
    """Returns those that are new. One whose id is here already, or has been erased, is passed over."""
    erased = tombstones.erased_ids(db, (record.id for record in records))
    rows = []
    for record in records:
        if record.id in erased or (record.kind == "card" and not _make_way_for(db, record, is_copy=are_copies)):
            continue
        inserted = db.execute(_INSERT, (*_values(record), fingerprint(record.text), len(record.text)))
        if inserted.rowcount and inserted.lastrowid:
            rows.append((inserted.lastrowid, record))
            if record.kind == "conclusion":
                facts.describe(db, record)
    index.update(db, rows)
    added = [record for _, record in rows]
    _count_added(db, added)
    return added


def set_cues(db: Connection, fact_id: str, cues: Sequence[str]) -> None:
    for row, fact in _rows(db, [fact_id]):
        index.update(db, [(row, fact)], remove=True)
        db.execute("UPDATE facts SET cues = ? WHERE row = ?", ("\n".join(cues), row))
        db.execute("DELETE FROM vectors WHERE row = ?", (row,))
        counters.raise_by_one(db, [counters.REWRITTEN])
        index.update(db, [(row, fact)])


def erase_forgotten_cues(db: Connection, phrases: Sequence[Phrase]) -> list[str]:
    """Call it once these phrases have their tombstones. Returns the ids of the facts that have lost one."""
    matcher = Matcher(phrases)
    _erase_names_holding(db, matcher)
    changed = []
    for fact in facts.with_cues(db):
        if fact.traits and any(map(matcher.matches, fact.traits.cues)):
            kept = facts.less_forgotten_cues(db, fact).traits or fact.traits
            set_cues(db, fact.id, kept.cues)
            counters.raise_by_one(db, [counters.REMOVALS, *fact.readers])
            changed.append(fact.id)
    return changed


def missing(db: Connection, records: Sequence[Record]) -> list[Record]:
    ids = listed(record.id for record in records)
    known = {record_id for (record_id,) in db.execute(f"SELECT id FROM records WHERE id IN {LISTED}", (ids,))}
    return [record for record in records if record.id not in known]


def _make_way_for(db: Connection, card: Record, *, is_copy: bool) -> bool:
    """A person has one card: the last one written. Only a copy has to show, by its time, that it is newer."""
    query = "SELECT id, at FROM records WHERE kind != 'message' AND kind = 'card' AND peer = ? AND audience = ?"
    earlier = dict(db.execute(query, (card.peer, card.audience)))
    if card.id in earlier or (is_copy and any(card.at < at <= time.time() for at in earlier.values())):
        return False
    remove(db, list(earlier))
    tombstones.add(db, NewTombstones([id_mark(card_id) for card_id in earlier]), is_news=False)
    return True


def move(db: Connection, fact: Record) -> Record | None:
    """Give a fact another chat. Returns it as it was."""
    rows = _rows(db, [fact.id])
    if not rows:
        return None
    [(row, before)] = rows
    index.update(db, rows, remove=True)
    db.execute(
        "UPDATE records SET at = ?, conversation = ?, audience = ?, project = ?, session = ? WHERE row = ?",
        (fact.at, fact.conversation, fact.audience, fact.project, fact.session, row),
    )
    index.update(db, [(row, fact)])
    facts.describe(db, fact)
    return before


def _rows(db: Connection, ids: Sequence[str]) -> list[tuple[int, Record]]:
    rows = db.execute(f"SELECT row, {COLUMNS} FROM records WHERE id IN {LISTED} ORDER BY row", (listed(ids),))
    return [(row, Record(*record)) for row, *record in rows]


def remove(db: Connection, ids: Sequence[str]) -> list[Record]:
    """Returns the messages among them, without their text."""
    messages = []
    readers: set[str] = set()
    for page in batches(ids, PAGE):
        rows = _rows(db, page)
        index.update(db, rows, remove=True)
        steps.remove(db, page)
        db.execute(f"DELETE FROM records WHERE id IN {LISTED}", (listed(page),))
        messages += [replace(record, text="") for _, record in rows if record.kind == "message"]
        readers.update(key for _, record in rows if record.kind != "card" for key in record.readers)
    _count_removed(db, messages)
    if messages:
        _erase_unused_names(db)
    counters.raise_by_one(db, readers)
    return messages


def _count_added(db: Connection, records: Sequence[Record]) -> None:
    times = defaultdict(list)
    for record in records:
        if record.kind == "message":
            times[_part(record)].append(record.at)
    db.executemany(
        """INSERT INTO conversations VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
           SET messages = messages + excluded.messages,
           first = min(first, excluded.first), last = max(last, excluded.last)""",
        [(*part, len(at), min(at), max(at)) for part, at in times.items()],
    )


def _count_removed(db: Connection, messages: Sequence[Record]) -> None:
    where = "(conversation, audience, person, project) = (?, ?, ?, ?)"
    for part in set(map(_part, messages)):
        db.execute(f"DELETE FROM conversations WHERE {where}", part)
        db.execute(
            f"""INSERT INTO conversations SELECT conversation, audience, person, project, count(*), min(at), max(at)
                FROM records INDEXED BY records_in_order WHERE {where} AND kind = 'message' GROUP BY conversation""",
            part,
        )


def _erase_names_holding(db: Connection, matcher: Matcher) -> None:
    for (name,) in db.execute("SELECT name FROM names").fetchall():
        if matcher.matches(name):
            db.execute("DELETE FROM names WHERE name = ?", (name,))
            counters.raise_by_one(db, [counters.REMOVALS])


def _erase_unused_names(db: Connection) -> None:
    db.execute(
        "DELETE FROM names WHERE NOT EXISTS (SELECT 1 FROM conversations WHERE person = id OR conversation = id)"
    )


def erase_former_names(db: Connection, people: Iterable[str]) -> None:
    db.execute(f"DELETE FROM former_names WHERE person IN {LISTED}", (listed(people),))


def rename(db: Connection, old: str, new: str) -> None:
    """Move all that is one person's to another name."""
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
    db.execute("UPDATE worklogs SET person = ?2 WHERE person = ?1", (old, new))
    db.execute("UPDATE blocks SET person = ?2 WHERE person = ?1", (old, new))
    for table in ("blocks", "unwanted"):
        db.execute(f"UPDATE OR REPLACE {table} SET reader = ?2 WHERE reader = ?1", (person_key(old), person_key(new)))
    db.execute("UPDATE facts SET reader = ?2 WHERE reader = ?1", (old, new))
    db.execute(
        """INSERT INTO conversations SELECT conversation, audience, ?2, project, messages, first, last
           FROM conversations WHERE person = ?1 ON CONFLICT DO UPDATE SET messages = messages + excluded.messages,
           first = min(first, excluded.first), last = max(last, excluded.last)""",
        (old, new),
    )
    db.execute("DELETE FROM conversations WHERE person = ?", (old,))
    _erase_unused_names(db)
    db.execute("UPDATE OR REPLACE dropped_conversations SET person = ?2 WHERE person = ?1", (old, new))
    db.execute("UPDATE chat_audiences SET peer = ?2 WHERE peer = ?1", (digest(old), digest(new)))
    db.execute("UPDATE OR REPLACE former_names SET person = ?2 WHERE person = ?1", (old, new))
    db.execute("REPLACE INTO former_names VALUES (?2, ?1)", (old, new))
    db.execute("DELETE FROM former_names WHERE name = person")
    counters.raise_by_one(db, [person_key(old), person_key(new), counters.REWRITTEN])


def rename_project(db: Connection, old: str, new: str) -> None:
    """No text changes, and so no index entry."""
    db.execute(
        """INSERT INTO conversations SELECT conversation, audience, person, ?2, messages, first, last
           FROM conversations WHERE project = ?1 ON CONFLICT DO UPDATE SET messages = messages + excluded.messages,
           first = min(first, excluded.first), last = max(last, excluded.last)""",
        (old, new),
    )
    db.execute("DELETE FROM conversations WHERE project = ?", (old,))
    db.execute("UPDATE facts SET scope = ?2 WHERE scope = ?1", (old, new))
    for table in ("records", "worklogs", "summaries", "blocks", "unwanted"):
        db.execute(f"UPDATE OR REPLACE {table} SET project = ?2 WHERE project = ?1", (old, new))
