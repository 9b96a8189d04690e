"""The archive's tombstones. A short text could be guessed from its digest, so those of text are stored sealed."""

import json
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from ..base.sealing import seal, unseal
from ..model.records import Record
from ..model.tombstones import (
    EVERYTHING_MARK,
    NewTombstones,
    Sieve,
    Tombstone,
    conversation_mark,
    fingerprint_mark,
    id_mark,
    peer_mark,
)
from . import counters, owed
from .database import LISTED, PAGE, Connection, Database, listed


def add(db: Connection, new: NewTombstones, *, is_news: bool = True) -> None:
    peers = " ".join(map(peer_mark, new.peers))
    now = time.time()
    earlier = _times(db, [*new.marks, *new.texts, *(phrase.mark for phrase in new.phrases)])

    def at(mark: str) -> float:
        """Forgetting a thing again must be news to the other machines, even if the first one's clock was ahead."""
        return new.until or max(now, earlier.get(mark, 0) + 0.001)

    stones = [Tombstone(mark, at(mark)) for mark in new.marks]
    stones += [Tombstone(mark, at(mark), of_text=True) for mark in new.texts]
    stones += [Tombstone(phrase.mark, at(phrase.mark), *phrase[1:], peers) for phrase in new.phrases]
    stones += new.copies
    _store(db, stones, is_news=is_news)
    if stones:
        counters.raise_by_one(db, [counters.TOMBSTONES])


def spare(db: Connection, marks: Sequence[Tombstone]) -> None:
    """These erase nothing, so what was read before them is still good."""
    _store(db, marks, is_news=False)


def _store(db: Connection, stones: Sequence[Tombstone], *, is_news: bool) -> None:
    names = []
    for stone in stones:
        name = _sealed(db, stone.mark) if stone.of_text or stone.length else stone.mark
        phrase = _sealed_phrase(db, name, stone) if stone.length else None
        db.execute(
            """INSERT INTO tombstones VALUES (?, ?, ?)
               ON CONFLICT DO UPDATE SET at = max(at, excluded.at), phrase = ifnull(excluded.phrase, phrase)""",
            (name, stone.at, phrase),
        )
        names.append(name)
    if is_news:
        owed.note_news(db, "tombstone", names)


def _sealed(db: Connection, text: str) -> str:
    return seal(db.secret, text.encode())


def _sealed_phrase(db: Connection, name: str, stone: Tombstone) -> str:
    """A phrase that is forgotten twice keeps the wider terms."""
    whole_word = stone.whole_word
    peers = set(stone.peers.split())
    for old in _read(db, "phrase NOT NULL AND name = ?", name):
        whole_word = whole_word and old.whole_word
        peers.update(old.peers.split())
    return _sealed(db, json.dumps([stone.hint, stone.length, whole_word, " ".join(sorted(peers))]))


def _read(db: Connection, where: str, *values: object) -> list[Tombstone]:
    rows = db.execute(f"SELECT name, at, phrase FROM tombstones WHERE {where}", values)
    stones = (_opened(db.secret, *row) for row in rows)
    return [stone for stone in stones if stone]


@lru_cache(maxsize=4096)
def _opened(secret: bytes, name: str, at: float, phrase: str | None) -> Tombstone | None:
    """None for one that was sealed with another secret."""
    if len(name) == len(EVERYTHING_MARK):
        return Tombstone(name, at)
    mark = unseal(secret, name)
    if mark is None:
        return None
    hint, length, whole_word, peers = json.loads(unseal(secret, phrase) or b"") if phrase else (0, 0, False, "")
    return Tombstone(mark.decode(), at, hint, length, whole_word, peers, of_text=True)


def _names(db: Connection, marks: Iterable[str]) -> dict[str, str]:
    """The marks, by each name that they may be stored under."""
    return {name: mark for mark in marks for name in (mark, _sealed(db, mark))}


def _any(db: Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM tombstones LIMIT 1").fetchone())


def _times(db: Connection, marks: Iterable[str]) -> dict[str, float]:
    if not _any(db):
        return {}
    names = _names(db, marks)
    rows = db.execute(f"SELECT name, at FROM tombstones WHERE name IN {LISTED} ORDER BY at", (listed(names),))
    return {names[name]: at for name, at in rows}


def erased_ids(db: Connection, ids: Iterable[str]) -> set[str]:
    if not _any(db):
        return set()
    marks = {id_mark(record_id): record_id for record_id in ids}
    return {marks[mark] for mark in _times(db, marks)}


def _sieve(db: Connection) -> Sieve | None:
    if not _any(db):
        return None
    return Sieve(partial(_times, db), _read(db, "phrase NOT NULL"), partial(_is_on_card, db))


def survivors(db: Connection, copies: Sequence[Record], undated: float | None = None) -> list[Record]:
    sieve = _sieve(db) if copies else None
    return sieve.survivors(copies, undated) if sieve else list(copies)


def _is_on_card(db: Connection, line: Record) -> bool:
    """Then it has been written anew, since forgetting takes it off."""
    query = "SELECT text FROM records WHERE kind != 'message' AND kind = 'card' AND peer = ?"
    return line.kind == "card" and any(line.text in card.splitlines() for (card,) in db.execute(query, (line.peer,)))


@dataclass(frozen=True)
class Tombstones:
    database: Database

    def among(self, ids: Iterable[str]) -> set[str]:
        with self.database.connect() as db:
            return erased_ids(db, ids)

    def survivors(self, copies: Sequence[Record], undated: float | None = None) -> list[Record]:
        with self.database.connect() as db:
            return survivors(db, copies, undated)

    def has(self, mark: str) -> bool:
        with self.database.connect() as db:
            return bool(_times(db, [mark]))

    def sparing(self, kept: Sequence[Record]) -> dict[str, list[Tombstone]]:
        with self.database.connect() as db:
            sieve = _sieve(db) if kept else None
            return sieve.sparing(kept) if sieve else {}

    def suspects(self, stones: Sequence[Tombstone], after: int = 0) -> Iterator[list[str]]:
        """A page at a time, the ids past that row, less the messages that these plainly do not cover."""
        marks = {stone.mark for stone in stones}
        matcher, phrases = Sieve.of(stones).matcher
        query = f"""SELECT row, kind != 'message' OR audience = 'sealed', id, peer, person, conversation, fingerprint,
                    {"text" if phrases else "''"} FROM records WHERE row > ? ORDER BY row LIMIT {PAGE}"""
        while rows := self.database.rows(query, after):
            after, found = rows[-1][0], []
            for _, is_other, name, peer, person, conversation, words, text in rows:
                own = id_mark(name), fingerprint_mark("message", peer, words)
                shared = peer_mark(peer), peer_mark(person), conversation_mark(conversation), EVERYTHING_MARK
                if is_other or not marks.isdisjoint(own + shared) or matcher.matches(text):
                    found.append(name)
            if found:
                yield found

    def named(self, marks: Iterable[str]) -> list[Tombstone]:
        with self.database.connect() as db:
            return _read(db, f"name IN {LISTED}", listed(_names(db, marks)))

    def all(self) -> list[Tombstone]:
        with self.database.connect() as db:
            return _read(db, "1")

    def unreadable(self) -> int:
        """How many were sealed with a secret that this home has lost."""
        return self.database.number("SELECT count(*) FROM tombstones") - len(self.all())

    def reseal(self, earlier_secret: bytes) -> None:
        """For an archive that comes from another home."""
        with self.database.transaction() as db:
            for name, at, phrase in db.execute("SELECT name, at, phrase FROM tombstones").fetchall():
                stone = _opened(earlier_secret, name, at, phrase)
                if stone and stone.of_text:
                    db.execute("DELETE FROM tombstones WHERE name = ?", (name,))
                    _store(db, [stone], is_news=False)

    def lacking(self, stones: Sequence[Tombstone]) -> list[Tombstone]:
        """Those that are new here, or later than ours."""
        with self.database.connect() as db:
            times = _times(db, (stone.mark for stone in stones))
        return [stone for stone in stones if stone.at > times.get(stone.mark, -math.inf)]

    def redate(self, stones: Iterable[Tombstone], at: float) -> None:
        """For those that this machine dated with a clock that was far ahead."""
        with self.database.transaction() as db:
            rows = [(at, name, stone.at) for stone in stones for name in _names(db, [stone.mark])]
            db.executemany("UPDATE tombstones SET at = ? WHERE name = ? AND at = ?", rows)
