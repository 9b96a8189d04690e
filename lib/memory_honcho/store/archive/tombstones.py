"""Digests of what has been forgotten, by which a copy from Honcho or an import is known and kept out.

Ids and whole texts are forgotten for good. A phrase, a conversation or a peer may be used again, so of those only
what came before is gone; but Honcho keeps the messages, and what it writes from them later is kept out too.
"""

import sqlite3
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from ...base.text import digest, fingerprint
from ...model.phrases import Matcher, Phrase
from ...model.records import Record
from .database import LISTED, Database, listed

EVERYTHING_MARK = digest("everything")
_EVERYBODY = "*"


def id_mark(record_id: str) -> str:
    return digest("id", record_id)


def text_mark(record: Record) -> str:
    return digest("text", record.kind, record.peer, fingerprint(record.text))


def conversation_mark(conversation: str) -> str:
    return digest("conversation", conversation)


def summary_mark(conversation: str) -> str:
    return digest("summary", conversation)


def peer_mark(peer: str) -> str:
    return digest("peer", peer)


@dataclass
class Burial:
    """The tombstones that an erasure leaves, beside those of its records' ids."""

    marks: list[str] = field(default_factory=list)
    phrases: Sequence[Phrase] = ()
    peers: Collection[str] = ()  # who had said the phrases, or was described by them
    readers: set[str] = field(default_factory=set)  # the keys whose answers from Honcho are out of date now
    until: float | None = None
    needs_sweep: bool = False  # No tombstone can tell what Honcho has inferred from it.


def bury(db: sqlite3.Connection, burial: Burial) -> None:
    for phrase in burial.phrases:
        whole_word, peers = phrase.whole_word, set(map(peer_mark, burial.peers))
        for earlier, _, earlier_peers in _phrases(db, phrase.mark):
            whole_word, peers = whole_word and earlier.whole_word, peers | earlier_peers
        db.execute("REPLACE INTO phrases VALUES (?, ?, ?)", phrase[:3])
        db.execute("REPLACE INTO phrase_terms VALUES (?, ?, ?)", (phrase.mark, whole_word, " ".join(peers)))
    at, marks = burial.until or time.time(), [*burial.marks, *(phrase.mark for phrase in burial.phrases)]
    db.executemany(
        "REPLACE INTO tombstones VALUES (?1, max(?2, ifnull((SELECT at FROM tombstones WHERE mark = ?1), 0)))",
        ((mark, at) for mark in marks),
    )


def _phrases(db: sqlite3.Connection, only: str | None = None) -> list[tuple[Phrase, float, set[str]]]:
    rows = db.execute(
        """SELECT mark, hint, length, ifnull(whole_word, 0), at, ifnull(peers, ?)
           FROM phrases CROSS JOIN tombstones USING (mark) LEFT JOIN phrase_terms USING (mark)
           WHERE ifnull(mark = ?, 1)""",
        (_EVERYBODY, only),
    )
    return [(Phrase(*phrase), at, set(peers.split())) for *phrase, at, peers in rows]


def _times(db: sqlite3.Connection, marks: Iterable[str]) -> dict[str, float]:
    return dict(db.execute(f"SELECT mark, at FROM tombstones WHERE mark IN {LISTED}", (listed(marks),)))


def buried_ids(db: sqlite3.Connection, ids: Iterable[str]) -> set[str]:
    marks = {id_mark(record_id): record_id for record_id in ids}
    return {marks[mark] for mark in _times(db, marks)}


def survivors(db: sqlite3.Connection, copies: Sequence[Record], undated: float | None = None) -> list[Record]:
    """The copies that hold nothing forgotten. Those whose time is `undated` may be of any age."""
    if not copies or not db.execute("SELECT 1 FROM tombstones LIMIT 1").fetchone():
        return list(copies)
    phrases = {phrase: (at, peers) for phrase, at, peers in _phrases(db)}
    matcher, marks = Matcher(phrases), [_marks(copy) for copy in copies]
    times = _times(db, {mark for for_good, until_then in marks for mark in for_good + until_then})

    def holds_phrase(copy: Record) -> bool:
        for match in matcher.matches(copy.text):
            at, peers = phrases[match.phrase]
            signs = (not match.inside_word, not peers.isdisjoint((_EVERYBODY, peer_mark(copy.peer))))
            if copy.at <= at or (all(signs) if copy.at == undated else copy.kind != "message" and any(signs)):
                return not _is_on_card(db, copy)
        return False

    return [
        copy
        for copy, (for_good, until_then) in zip(copies, marks, strict=True)
        if times.keys().isdisjoint(for_good)
        if all(times.get(mark, -1) < copy.at for mark in until_then) or _is_on_card(db, copy)
        if not holds_phrase(copy)
    ]


def _marks(copy: Record) -> tuple[list[str], list[str]]:
    """Those that keep it out for good, and those that do if it is older than they are."""
    for_good = [id_mark(copy.id), text_mark(copy)] + [summary_mark(copy.conversation)] * (copy.kind == "summary")
    return for_good, [
        conversation_mark(copy.conversation),
        peer_mark(copy.peer),
        peer_mark(copy.person),
        EVERYTHING_MARK,
    ]


def _is_on_card(db: sqlite3.Connection, line: Record) -> bool:
    """Then it has been written anew, since forgetting takes it off."""
    query = "SELECT text FROM records WHERE kind != 'message' AND kind = 'card' AND peer = ?"
    return line.kind == "card" and any(line.text in card.splitlines() for (card,) in db.execute(query, (line.peer,)))


@dataclass(frozen=True)
class Tombstones:
    database: Database

    def among(self, ids: Iterable[str]) -> set[str]:
        with self.database.connect() as db:
            return buried_ids(db, ids)

    def survivors(self, copies: Sequence[Record], undated: float | None = None) -> list[Record]:
        with self.database.connect() as db:
            return survivors(db, copies, undated)

    def has(self, mark: str) -> bool:
        with self.database.connect() as db:
            return bool(_times(db, [mark]))
