"""Makes a change, within the writer's transaction."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from operator import attrgetter

from ...base.text import fingerprint
from ...errors import PlanChangedError
from ...model.records import FIELDS, Record
from . import counters, expiry, index, items, lessons, moving, news, owed, tombstones
from .changes import Change, Committed
from .database import COLUMNS, LISTED, PAGE, Connection, listed
from .tombstones import Burial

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
        lessons.erase_summaries(db, lessons.summaries_covering(db, _remove(db, change.drop)))
    if change.erases:
        _erase(db, change)
    if change.drop or change.erase or change.summaries:
        counters.raise_by_one(db, [counters.REMOVALS])
    if change.rename:
        moving.rename(db, *change.rename)


def _erase(db: Connection, change: Change) -> None:
    """What rests on an erased message goes with it: its chat's summary, and each fact that has no other source."""
    ids = set(change.erase)
    facts = {fact.id for fact in items.resting_on(db, ids)} - ids
    removed = _remove(db, [*change.erase, *facts])
    summaries = lessons.summaries_covering(db, removed) - set(change.summaries)
    if change.as_shown and (facts or summaries):
        raise PlanChangedError
    lessons.erase_summaries(db, [*change.summaries, *summaries])
    items.unlink(db, ids)
    for fact in change.moved:
        _move(db, fact)

    burial = change.burial or Burial()
    marks = dict.fromkeys([*burial.marks, *map(tombstones.id_mark, [*change.erase, *facts])])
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
    items.describe(db, fact)


def _put_in(db: Connection, change: Change) -> Committed:
    new, forgotten = _not_forgotten(db, change)
    rows, saved = [], []
    for record in new:
        if record.traits and not change.copies and (twin := items.confirm_twin(db, record)):
            saved.append(twin)
        elif row := _insert(db, record, change):
            rows.append((row, record))
            saved += [record] if record.traits else []
    for record in change.revised:
        items.describe(db, record)
    if change.ends:
        items.end(db, change.ends, saved[0].id if saved else "")
    _note_learning(db, change, rows, saved)
    index.update(db, rows)
    added = [record for _, record in rows]
    _count_added(db, added)
    if added and change.began is not None:
        items.link_sources(db, added, change.began)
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
        lessons.finish(db, change.lesson, saved)
        news.note_changed_facts(db, change.lesson.ends)
    if change.to_learn:
        lessons.enqueue(db, rows)


def _insert(db: Connection, record: Record, change: Change) -> int | None:
    if record.kind == "card" and not _make_way_for(db, record, is_copy=change.copies):
        return None
    inserted = db.execute(_INSERT, (*_values(record), fingerprint(record.text), len(record.text)))
    if not inserted.rowcount:
        return None
    if record.kind == "conclusion":
        items.describe(db, record)
    if record.traits and record.traits.author == "model" and not change.copies:
        items.await_source(db, record.id, record)
    return inserted.lastrowid


def _not_forgotten(db: Connection, change: Change) -> tuple[list[Record], int]:
    records = change.add
    if change.copies:
        ids = listed(record.id for record in records)
        known = {record_id for (record_id,) in db.execute(f"SELECT id FROM records WHERE id IN {LISTED}", (ids,))}
        records = [record for record in records if record.id not in known]
        kept = tombstones.survivors(db, records, change.undated)
        erased = {fact.id for fact in items.unsupported(db, kept)}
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
