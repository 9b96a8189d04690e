"""Makes a change, within the writer's transaction."""

import sqlite3
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from operator import attrgetter

from ...base.text import fingerprint
from ...model.records import FIELDS, Record
from . import counters, expiry, index, items, lessons, moving, news, owed, tombstones
from .changes import Change, Committed
from .database import COLUMNS, LISTED, listed
from .tombstones import Burial

_INSERT = f"""
    INSERT INTO records ({", ".join(FIELDS)}, fingerprint, size, position)
    VALUES ({"?, " * len(FIELDS)} ?, ?, CASE WHEN ?{FIELDS.index("kind") + 1} = 'message' THEN (
        SELECT ifnull(max(position), 0) + 1 FROM records WHERE conversation = ?{FIELDS.index("conversation") + 1}
    ) END)
    ON CONFLICT (id) DO NOTHING"""
_values = attrgetter(*FIELDS)


def apply(db: sqlite3.Connection, change: Change) -> Committed:
    with news.untold(db) if change.relayed else nullcontext():
        _take_out(db, change)
        return _put_in(db, change)


def _take_out(db: sqlite3.Connection, change: Change) -> None:
    if change.drop:
        with news.untold(db), expiry.keeping_links(db, change.drop):
            _remove(db, f"id IN {LISTED}", listed(change.drop), buries=False)
    for start in range(0, len(change.erase), 500):
        _remove(db, f"id IN {LISTED}", listed(change.erase[start : start + 500]))
    if burial := change.burial:
        tombstones.bury(db, burial)
        counters.raise_by_one(db, burial.readers)
    counters.raise_by_one(db, [counters.ERASURES] * change.erases + [counters.REMOVALS] * bool(change.erase))
    if burial and burial.needs_sweep and change.terms:
        counters.note_unswept(db, burial.readers)

    if change.rename:
        moving.rename(db, *change.rename)


def _put_in(db: sqlite3.Connection, change: Change) -> Committed:
    new, forgotten = _not_forgotten(db, change)
    rows, saved = [], []
    for record in new:
        if record.traits and not change.copies and (twin := items.confirmed_twin(db, record)):
            items.describe(db, twin)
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
    _count_messages(db, rows, +1)

    added = [record for _, record in rows]
    held = {record.id: change.held[record.id] for record in added if record.id in change.held}
    owed.receive(db, change.server, held, imported=change.copies)
    if change.terms:
        owed.note(db, [*(record for record in added if record.id not in held), *change.erasures], change.terms)
    return Committed(added, forgotten, saved)


def _note_learning(
    db: sqlite3.Connection, change: Change, rows: Sequence[tuple[int, Record]], saved: Sequence[Record]
) -> None:
    if change.lesson:
        lessons.finish(db, change.lesson, saved)
    if change.to_learn:
        lessons.enqueue(db, rows)


def _insert(db: sqlite3.Connection, record: Record, change: Change) -> int | None:
    if record.kind == "card" and not _make_way_for(db, record, is_copy=change.copies):
        return None
    inserted = db.execute(_INSERT, (*_values(record), fingerprint(record.text), len(record.text)))
    if not inserted.rowcount:
        return None
    items.describe(db, record)
    if record.traits and record.traits.author == "model" and not change.copies:
        items.await_source(db, record)
    if change.began is not None and record.role == "user":
        items.link_sources(db, record, change.began)
    return inserted.lastrowid


def _not_forgotten(db: sqlite3.Connection, change: Change) -> tuple[list[Record], int]:
    records = change.add
    if change.copies:
        ids = listed(record.id for record in records)
        known = {record_id for (record_id,) in db.execute(f"SELECT id FROM records WHERE id IN {LISTED}", (ids,))}
        records = [record for record in records if record.id not in known]
        kept = items.with_a_source(db, tombstones.survivors(db, records, change.undated))
    else:
        buried = tombstones.buried_ids(db, (record.id for record in records))
        kept = [record for record in records if record.id not in buried]
    return kept, len(records) - len(kept)


def _make_way_for(db: sqlite3.Connection, card: Record, *, is_copy: bool) -> bool:
    """A peer has one card: the last one written. Only a copy has to show, by its time, that it is newer."""
    same_peer = "kind != 'message' AND kind = 'card' AND peer = ? AND audience = ?"
    for card_id, at in db.execute(f"SELECT id, at FROM records WHERE {same_peer}", (card.peer, card.audience)):
        if card_id == card.id or (is_copy and card.at < at <= time.time()):
            return False
    with news.untold(db):
        _remove(db, same_peer, card.peer, card.audience)
    return True


def _remove(db: sqlite3.Connection, where: str, *values: object, buries: bool = True) -> None:
    rows = db.execute(f"SELECT row, {COLUMNS} FROM records WHERE {where} ORDER BY row", values)
    removed = [(row, Record(*record)) for row, *record in rows]
    index.update(db, removed, remove=True)
    _count_messages(db, removed, -1)
    tombstones.bury(db, Burial([tombstones.id_mark(record.id) for _, record in removed if buries]))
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
