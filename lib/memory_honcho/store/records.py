"""Moves all that is one person's to another name, within the writer's transaction."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from operator import attrgetter

from ..base.text import digest, fingerprint
from ..errors import PlanChangedError
from ..model.records import FIELDS, Record, person_key
from . import counters, expiry, facts, index, learning, news, owed, tombstones
from .changes import Change, Committed
from .database import COLUMNS, LISTED, PAGE, Connection, listed
from .tombstones import Burial

# MERGED: Makes a change, within the writer's transaction.


_INSERT = f"""
    INSERT INTO records ({", ".join(FIELDS)}, fingerprint, size, position)
    VALUES ({"?, " * len(FIELDS)} ?, ?, CASE WHEN ?{FIELDS.index("kind") + 1} = 'message' THEN (
        SELECT ifnull(max(position), 0) + 1 FROM records WHERE conversation = ?{FIELDS.index("conversation") + 1}
    ) END)
    ON CONFLICT (id) DO NOTHING"""
_values = attrgetter(*FIELDS)
_part = attrgetter("conversation", "audience", "person", "project")


def apply(db: Connection, change: Change) -> Committed:
    with news.untold(db) if change.relayed else nullcontext():
        _take_out(db, change)
        return _put_in(db, change)


def _take_out(db: Connection, change: Change) -> None:
    if change.drop:
        expiry.note_dropped(db, change.drop)
        learning.erase_summaries(db, learning.summaries_covering(db, _remove(db, change.drop)))
    if change.erases:
        _erase(db, change)
    if change.drop or change.erase or change.summaries:
        counters.raise_by_one(db, [counters.REMOVALS])
    if change.rename:
        rename(db, *change.rename)


def _erase(db: Connection, change: Change) -> None:
    """What rests on an erased message goes with it: its chat's summary, and each fact that has no other source."""
    ids = set(change.erase)
    unsupported = {fact.id for fact in facts.resting_on(db, ids)} - ids
    removed = _remove(db, [*change.erase, *unsupported])
    summaries = learning.summaries_covering(db, removed) - set(change.summaries)
    if change.as_shown and (unsupported or summaries):
        raise PlanChangedError
    learning.erase_summaries(db, [*change.summaries, *summaries])
    facts.unlink(db, ids)
    for fact in change.moved:
        _move(db, fact)

    burial = change.burial or Burial()
    marks = dict.fromkeys([*burial.marks, *map(tombstones.id_mark, [*change.erase, *unsupported])])
    tombstones.bury(db, replace(burial, marks=list(marks)))
    counters.raise_by_one(db, [counters.ERASURES, *burial.readers])
    if burial.needs_sweep and change.terms:
        counters.note_unswept(db, burial.readers)


def _move(db: Connection, fact: Record) -> None:
    rows = _rows(db, [fact.id])
    index.update(db, rows, remove=True)
    db.execute(
        "UPDATE records SET at = ?, conversation = ?, audience = ?, project = ?, session = ? WHERE id = ?",
        (fact.at, fact.conversation, fact.audience, fact.project, fact.session, fact.id),
    )
    index.update(db, [(row, fact) for row, _ in rows])
    facts.describe(db, fact)


def _put_in(db: Connection, change: Change) -> Committed:
    new, forgotten = _not_forgotten(db, change)
    rows, saved = [], []
    for record in new:
        if record.traits and not change.copies and (twin := facts.confirm_twin(db, record)):
            saved.append(twin)
        elif row := _insert(db, record, change):
            rows.append((row, record))
            saved += [record] if record.traits else []
    for record in change.revised:
        facts.describe(db, record)
    if change.ends:
        facts.end(db, change.ends, saved[0].id if saved else "")
    _note_learning(db, change, rows, saved)
    index.update(db, rows)
    added = [record for _, record in rows]
    _count_added(db, added)
    if added and change.began is not None:
        facts.link_sources(db, added, change.began)
    held = {record.id: change.held[record.id] for record in added if record.id in change.held}
    owed.receive(db, change.server, held, imported=change.copies)
    if change.terms:
        unsent = [record for record in added if record.id not in held]
        owed.note(db, [*unsent, *change.erasures, *change.resent], change.terms)
    return Committed(added, forgotten, saved)


def _note_learning(
    db: sqlite3.Connection, change: Change, rows: Sequence[tuple[int, Record]], saved: Sequence[Record]
) -> None:
    if change.lesson:
        learning.finish(db, change.lesson, saved)
        news.note_changed_facts(db, change.lesson.ends)
    if change.to_learn:
        learning.enqueue(db, rows)


def _insert(db: Connection, record: Record, change: Change) -> int | None:
    if record.kind == "card" and not _make_way_for(db, record, is_copy=change.copies):
        return None
    inserted = db.execute(_INSERT, (*_values(record), fingerprint(record.text), len(record.text)))
    if not inserted.rowcount:
        return None
    if record.kind == "conclusion":
        facts.describe(db, record)
    if record.traits and record.traits.author == "model" and not change.copies:
        facts.await_source(db, record.id, record)
    return inserted.lastrowid


def _not_forgotten(db: Connection, change: Change) -> tuple[list[Record], int]:
    records = change.add
    if change.copies:
        ids = listed(record.id for record in records)
        known = {record_id for (record_id,) in db.execute(f"SELECT id FROM records WHERE id IN {LISTED}", (ids,))}
        records = [record for record in records if record.id not in known]
        kept = tombstones.survivors(db, records, change.undated)
        erased = {fact.id for fact in facts.unsupported(db, kept)}
    else:
        kept = list(records)
        erased = tombstones.buried_ids(db, (record.id for record in records))
    kept = [record for record in kept if record.id not in erased]
    return kept, len(records) - len(kept)


def _make_way_for(db: Connection, card: Record, *, is_copy: bool) -> bool:
    """A peer has one card: the last one written. Only a copy has to show, by its time, that it is newer."""
    query = "SELECT id, at FROM records WHERE kind != 'message' AND kind = 'card' AND peer = ? AND audience = ?"
    earlier = dict(db.execute(query, (card.peer, card.audience)))
    if card.id in earlier or (is_copy and any(card.at < at <= time.time() for at in earlier.values())):
        return False
    _remove(db, list(earlier))
    with news.untold(db):
        tombstones.bury(db, Burial([tombstones.id_mark(card_id) for card_id in earlier]))
    return True


def _rows(db: Connection, ids: Sequence[str]) -> list[tuple[int, Record]]:
    rows = db.execute(f"SELECT row, {COLUMNS} FROM records WHERE id IN {LISTED} ORDER BY row", (listed(ids),))
    return [(row, Record(*record)) for row, *record in rows]


def _remove(db: Connection, ids: Sequence[str]) -> list[Record]:
    """Returns the messages among them, without their text."""
    messages = []
    readers: set[str] = set()
    for start in range(0, len(ids), PAGE):
        page = ids[start : start + PAGE]
        rows = _rows(db, page)
        index.update(db, rows, remove=True)
        db.execute(f"DELETE FROM records WHERE id IN {LISTED}", (listed(page),))
        messages += [replace(record, text="") for _, record in rows if record.kind == "message"]
        readers.update(key for _, record in rows if record.kind != "card" for key in record.readers)
    _count_removed(db, messages)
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
