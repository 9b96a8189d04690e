"""What Honcho is owed and its receipts, and the news that the other machines are owed.

It is noted in the transaction that causes it, and only then moved to the outbox. So no crash leaves a
turn archived but never sent, or a fact erased here but never there.
"""

import json
import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Literal

from pydantic import TypeAdapter

from ..language.lexicon import detect
from ..language.own_words import RARE_RANK, words
from ..model.records import ConclusionDeletion, Deletion, Record, Sweep, Terms, Write
from ..model.steps import WORKLOG_ID_PREFIX
from .database import COLUMNS, LISTED, Database, listed

# `read` is a message that the learner is done with, and `restored` a fact that the operator has put back as it was.
Subject = Literal["tombstone", "record", "read", "restored"]

_HAS_RECEIPT = "EXISTS (SELECT 1 FROM receipts WHERE record = records.id)"
# Honcho is not given these facts to reason on. It only holds a spare of each, which goes by the fact's own id.
_FOR_MACHINES = """ifnull(
    (SELECT max(remote_id = records.id) FROM receipts WHERE record = records.id AND remote_id != ''),
    author = 'learner' OR set_aside != '')"""


def note(db: sqlite3.Connection, items: Iterable[Record | Deletion], terms: Terms | None) -> None:
    if not terms:
        return
    items = list(items)
    staying = _staying(db, [item.id for item in items if isinstance(item, Record) and item.kind == "conclusion"])
    rows: list[tuple[str | None, str | None]] = []
    for item in items:
        if not isinstance(item, Record):
            rows.append((None, json.dumps(asdict(item))))
        elif item.id not in staying:
            rows.append((item.id, None))
    query = "INSERT INTO owed (record, erasure, workspace, look_first) VALUES (?, ?, ?, ?)"
    db.executemany(query, ((*row, terms.workspace, terms.check) for row in rows))
    note_news(db, "record", (record_id for record_id, _ in rows if record_id))


def _staying(db: sqlite3.Connection, ids: Sequence[str]) -> set[str]:
    """The facts among these that must not leave this machine: those with words of steps, or of a fact that has not."""
    if not ids:
        return set()
    on_steps = f"EXISTS (SELECT 1 FROM sources WHERE fact = row AND message GLOB '{WORKLOG_ID_PREFIX}*')"
    query = f"""SELECT id, author, session, text, grounds, {on_steps} FROM records CROSS JOIN facts USING (row)
                WHERE id IN {LISTED} AND author != 'operator' AND NOT {_HAS_RECEIPT} ORDER BY row"""
    leaving = set(ids)
    for fact_id, author, chat, text, grounds, rests_on_steps in db.execute(query, (listed(ids),)).fetchall():
        lacks_a_ground = not all(one in leaving or _has_left(db, one) for one in json.loads(grounds))
        if rests_on_steps or lacks_a_ground or (author == "learner" and retells_steps(db, chat, text)):
            leaving.remove(fact_id)
    return set(ids) - leaving


def retells_steps(db: sqlite3.Connection, chat: str, text: str) -> bool:
    """Whether it has a name, a number or another rare word that the chat's steps have, and none of its messages."""

    def words_in(query: str) -> set[str]:
        return {word for (found,) in db.execute(query, (chat,)) for word in words(found)}

    own = words(text)
    suspects = words_in("SELECT text FROM worklogs WHERE session = ?").intersection(own)
    suspects = {word for word in suspects if all(language.rank(word) > RARE_RANK for language in detect(own))}
    said = "SELECT text FROM records WHERE session = ? AND session != '' AND kind = 'message'"
    return bool(suspects and suspects - words_in(said))


def _has_left(db: sqlite3.Connection, fact_id: str) -> bool:
    """One that is on its way is still news."""
    query = "SELECT 1 FROM receipts WHERE record = ?1 UNION ALL SELECT 1 FROM news WHERE name = ?1 LIMIT 1"
    return bool(db.execute(query, (fact_id,)).fetchone())


def for_machines(db: sqlite3.Connection, ids: Iterable[str]) -> set[str]:
    query = f"SELECT id FROM records CROSS JOIN facts USING (row) WHERE id IN {LISTED} AND {_FOR_MACHINES}"
    return {fact_id for (fact_id,) in db.execute(query, (listed(ids),))}


def note_outdated_spares(db: sqlite3.Connection, ids: Iterable[str], terms: Terms | None) -> None:
    """For facts that have lost a cue, or moved to another chat."""
    if terms:
        sent = [fact_id for fact_id in for_machines(db, ids) if _has_left(db, fact_id)]
        _note_again(db, terms.workspace, f"id IN {LISTED}", listed(sent))


def _note_again(db: sqlite3.Connection, workspace: str, where: str, *values: object) -> int:
    """Owe records that Honcho may have already."""
    rows = db.execute(f"SELECT id, author FROM records LEFT JOIN facts USING (row) WHERE {where} ORDER BY row", values)
    authors = dict(rows)
    staying = _staying(db, [record_id for record_id, author in authors.items() if author])
    ids = [record_id for record_id in authors if record_id not in staying]
    db.executemany(
        "INSERT INTO owed (record, workspace, look_first) VALUES (?, ?, 1)", ((one, workspace) for one in ids)
    )
    note_news(db, "record", ids)
    return len(ids)


def receive(db: sqlite3.Connection, server: str, remote_ids: Mapping[str, str], *, imported: bool) -> None:
    """Note that a server holds these records. An import's receipts have no time, as nothing was sent."""
    db.executemany(
        "REPLACE INTO receipts SELECT id, ?, ?, ? FROM records WHERE id = ?",
        [(server, remote_id, 0 if imported else time.time(), record) for record, remote_id in remote_ids.items()],
    )


def remote_ids(db: sqlite3.Connection, server: str, record_ids: Iterable[str]) -> dict[str, str]:
    query = f"SELECT record, remote_id FROM receipts WHERE record IN {LISTED} AND server = ? AND remote_id != ''"
    return dict(db.execute(query, (listed(record_ids), server)))


def has_received(db: sqlite3.Connection, server: str, record_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM receipts WHERE record = ? AND server = ?", (record_id, server)).fetchone())


def note_deletions(db: sqlite3.Connection, facts: Sequence[Record], terms: Terms, *, sweep: bool) -> None:
    """Call it before they are removed. With `sweep`, one that has no receipt is looked for, as it may have landed."""
    ids = [fact.id for fact in facts]
    ours = {record_id for (record_id,) in db.execute(f"SELECT id FROM records WHERE id IN {LISTED}", (listed(ids),))}
    received = remote_ids(db, terms.server, ids)
    deletions: list[Deletion] = []
    for fact in facts:
        remote_id = received.get(fact.id) if fact.id in ours else fact.id
        if remote_id:
            deletions.append(ConclusionDeletion(remote_id, fact.peer, fact.conversation))
        elif sweep:
            deletions.append(Sweep(fact.peer, fact.peer, fact.conversation))
    note(db, dict.fromkeys(deletions), terms)


@cache
def _erasures() -> TypeAdapter[Deletion]:
    return TypeAdapter(Deletion)


@dataclass(frozen=True)
class OwedWrites:
    database: Database

    def count(self) -> int:
        return self.database.number("SELECT count(*) FROM owed")

    def oldest(self, count: int) -> dict[int, Write]:
        rows = self.database.rows(
            f"""SELECT number, erasure, workspace, look_first, {COLUMNS}
                FROM owed LEFT JOIN records ON records.id = owed.record ORDER BY number LIMIT ?""",
            count,
        )
        return {
            number: Write(_erasures().validate_json(erasure) if erasure else Record(*record), workspace, bool(check))
            for number, erasure, workspace, check, *record in rows
        }

    def record_ids(self) -> list[str]:
        return self.database.column("SELECT record FROM owed WHERE record NOT NULL")

    def derived(self, server: str) -> dict[str, str]:
        """Our ids for the current conclusions that only this server vouches for, by its own."""
        query = """SELECT remote_id, id FROM facts JOIN records USING (row) JOIN receipts ON record = id
                   WHERE author = 'import' AND ended_at IS NULL
                   AND server = ? AND receipts.at = 0 AND remote_id != ''"""
        return dict(self.database.rows(query, server))

    def clear_through(self, number: int) -> None:
        # Not durable: if this is lost, the writes are queued again and looked up before they are sent.
        with self.database.transaction(durable=False) as db:
            db.execute("DELETE FROM owed WHERE number <= ?", (number,))

    def owe(self, ids: Iterable[str], workspace: str) -> None:
        with self.database.transaction() as db:
            _note_again(db, workspace, f"id IN {LISTED}", listed(ids))

    def owe_everything(self, server: str, workspace: str) -> int:
        """Owe a server every record that it did not give us. Sealed records came from Honcho too."""
        where = f"""audience != 'sealed' AND (ended_at IS NULL OR {_FOR_MACHINES})
                   AND NOT EXISTS (SELECT 1 FROM receipts WHERE record = id AND server = ? AND receipts.at = 0)"""
        with self.database.transaction() as db:
            return _note_again(db, workspace, where, server)

    def receive(self, server: str, remote_ids: Mapping[str, str]) -> None:
        with self.database.transaction() as db:
            receive(db, server, remote_ids, imported=False)

    def for_machines(self, ids: Iterable[str]) -> set[str]:
        """The facts among these that Honcho only holds for the other machines, such as all that were learned."""
        with self.database.connect() as db:
            return for_machines(db, ids)

    def retells_steps(self, chat: str, text: str) -> bool:
        with self.database.connect() as db:
            return retells_steps(db, chat, text)

    def delivered_at(self, server: str, record_id: str) -> float | None:
        query = "SELECT at FROM receipts WHERE record = ? AND server = ?"
        at: float | None = self.database.value(query, record_id, server)
        return at

    def remote_ids(self, server: str, record_ids: Iterable[str]) -> dict[str, str]:
        with self.database.connect() as db:
            return remote_ids(db, server, record_ids)


def note_news(db: sqlite3.Connection, kind: Subject, names: Iterable[str]) -> None:
    db.executemany("INSERT INTO news (kind, name) VALUES (?, ?)", ((kind, name) for name in names))


def note_changed_facts(db: sqlite3.Connection, ids: Iterable[str], kind: Subject = "record") -> None:
    """A fact that Honcho does not have yet is news already, or is to stay here."""
    query = f"INSERT INTO news (kind, name) SELECT DISTINCT ?, record FROM receipts WHERE record IN {LISTED}"
    db.execute(query, (kind, listed(ids)))


def untold(db: sqlite3.Connection, kind: Subject) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM news WHERE kind = ?", (kind,))}


@dataclass(frozen=True)
class News:
    """What the other machines have not been told."""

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
            for query in (
                "SELECT 'tombstone', name FROM tombstones",
                "SELECT 'record', id FROM facts JOIN records USING (row) WHERE author != 'import' ORDER BY row",
                "SELECT 'read', id FROM learning JOIN records USING (row) WHERE done ORDER BY row",
            ):
                db.execute(f"INSERT INTO news (kind, name) {query}")
