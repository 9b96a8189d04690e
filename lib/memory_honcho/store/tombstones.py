"""Digests of what has been forgotten, by which a copy from Honcho or an import is known and kept out.

Ids and whole texts are forgotten for good. A phrase, a conversation or a peer may be used again, so of those only
what came before is gone; but Honcho keeps the messages, and what it writes from them later is kept out too.
A record that its machine has kept, though a tombstone covers it, is spared by a mark of its own.

A short text could be guessed from its digest. So the marks of texts are stored sealed with the home's secret.
"""

import json
import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial

from ..base.sealing import seal, unseal
from ..base.text import digest, fingerprint
from ..model.journal import Tombstone
from ..model.phrases import Matcher, Phrase
from ..model.records import Record
from . import counters, news
from .database import LISTED, PAGE, Connection, Database, listed

EVERYTHING_MARK = digest("everything")
_EVERYBODY = "*"


def id_mark(record_id: str) -> str:
    return digest("id", record_id)


def text_mark(record: Record) -> str:
    return _text_mark(record.kind, record.peer, fingerprint(record.text))


def _text_mark(kind: str, peer: str, text_fingerprint: str) -> str:
    return digest("text", kind, peer, text_fingerprint)


@lru_cache(maxsize=1024)
def conversation_mark(conversation: str) -> str:
    return digest("conversation", conversation)


def summary_mark(conversation: str) -> str:
    return digest("summary", conversation)


@lru_cache(maxsize=1024)
def peer_mark(peer: str) -> str:
    return digest("peer", peer)


def spared_mark(mark: str, record_id: str) -> str:
    return digest("spared", mark, record_id)


@dataclass
class Burial:
    """The tombstones that an erasure leaves, beside those of its records' ids."""

    marks: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)  # the marks of whole texts
    phrases: Sequence[Phrase] = ()
    peers: Collection[str] = ()  # who had said the phrases, or was described by them
    readers: set[str] = field(default_factory=set)  # the keys whose answers from Honcho are out of date now
    until: float | None = None
    needs_sweep: bool = False  # No tombstone can tell what Honcho has inferred from it.
    copies: Sequence[Tombstone] = ()  # that were made elsewhere


def bury(db: Connection, burial: Burial) -> None:
    peers = " ".join(map(peer_mark, burial.peers))
    now = time.time()
    earlier = _times(db, [*burial.marks, *burial.texts, *(phrase.mark for phrase in burial.phrases)])

    def at(mark: str) -> float:
        """Forgetting a thing again must be news to the other machines, even if the first one's clock was ahead."""
        return burial.until or max(now, earlier.get(mark, 0) + 0.001)

    stones = [Tombstone(mark, at(mark)) for mark in burial.marks]
    stones += [Tombstone(mark, at(mark), of_text=True) for mark in burial.texts]
    stones += [Tombstone(phrase.mark, at(phrase.mark), *phrase[1:], peers) for phrase in burial.phrases]
    _store(db, [*stones, *burial.copies])


def _store(db: Connection, stones: Sequence[Tombstone]) -> None:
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
    if names:
        counters.raise_by_one(db, [counters.TOMBSTONES])
        news.note(db, "tombstone", names)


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
    return [stone for row in rows if (stone := _opened(db.secret, *row))]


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


def buried_ids(db: Connection, ids: Iterable[str]) -> set[str]:
    if not _any(db):
        return set()
    marks = {id_mark(record_id): record_id for record_id in ids}
    return {marks[mark] for mark in _times(db, marks)}


@dataclass(frozen=True)
class Sieve:
    """Tells which of some tombstones keep a record out."""

    times: Callable[[Iterable[str]], dict[str, float]]
    phrases: Sequence[Tombstone]
    is_on_card: Callable[[Record], bool] = lambda _line: False

    @classmethod
    def of(cls, stones: Iterable[Tombstone]) -> "Sieve":
        stones = sorted(stones, key=lambda stone: stone.at)
        times = {stone.mark: stone.at for stone in stones}
        return cls(lambda marks: {m: times[m] for m in marks if m in times}, [one for one in stones if one.length])

    def survivors(self, copies: Sequence[Record], undated: float | None = None) -> list[Record]:
        """The copies that hold nothing forgotten. Those whose time is `undated` may be of any age."""
        against = self._against(copies, undated)
        spared = self.times(spared_mark(mark, copy.id) for copy, marks in against for mark in marks)
        return [
            copy
            for copy, marks in against
            if all(spared.get(spared_mark(mark, copy.id), -1) >= at for mark, at in marks.items())
        ]

    def sparing(self, kept: Sequence[Record]) -> dict[str, list[Tombstone]]:
        """By id, what lets in each of those that these would keep out."""
        against = ((one.id, marks) for one, marks in self._against(kept, None) if marks and one.kind != "card")
        return {
            name: [Tombstone(spared_mark(mark, name), at) for mark, at in marks.items()]
            for name, marks in against
            if id_mark(name) not in marks
        }

    def _against(self, copies: Sequence[Record], undated: float | None) -> list[tuple[Record, dict[str, float]]]:
        against, marks = [], [_marks(copy, undated) for copy in copies]
        times = self.times({mark for for_good, until_then in marks for mark in for_good + until_then})
        for copy, (for_good, until_then) in zip(copies, marks, strict=True):
            found = {mark: times[mark] for mark in until_then if times.get(mark, -1) >= copy.at}
            found |= self._phrases_in(copy, undated)
            found |= {mark: times[mark] for mark in for_good if mark in times}
            if found and id_mark(copy.id) not in found and self.is_on_card(copy):
                found = {}
            against.append((copy, found))
        return against

    @cached_property
    def matcher(self) -> tuple[Matcher, dict[Phrase, Tombstone]]:
        stones = {Phrase(one.mark, one.hint, one.length, one.whole_word): one for one in self.phrases}
        return Matcher(stones), stones

    def _phrases_in(self, copy: Record, undated: float | None) -> dict[str, float]:
        (matcher, stones), found = self.matcher, {}
        for match in matcher.matches(copy.text):
            stone = stones[match.phrase]
            signs = (not match.inside_word, not {_EVERYBODY, peer_mark(copy.peer)}.isdisjoint(stone.peers.split()))
            is_derived = copy.kind != "message" and not _is_dated(copy)
            if copy.at <= stone.at or (all(signs) if copy.at == undated else is_derived and any(signs)):
                found[stone.mark] = stone.at
        return found


def _is_dated(copy: Record) -> bool:
    """Whether its time is when somebody said it in a chat, and not when it was copied or derived."""
    return bool(copy.turn if copy.kind == "message" else copy.traits and copy.traits.author != "import")


def _marks(copy: Record, undated: float | None) -> tuple[list[str], list[str]]:
    """Those that keep it out for good, and those that do if it is older than they are."""
    for_good = [id_mark(copy.id)] + [summary_mark(copy.conversation)] * (copy.kind == "summary")
    until_then = [conversation_mark(copy.conversation), peer_mark(copy.peer), peer_mark(copy.person), EVERYTHING_MARK]
    (until_then if _is_dated(copy) and copy.at != undated else for_good).append(text_mark(copy))
    return for_good, until_then


def _sieve(db: Connection) -> Sieve | None:
    if not _any(db):
        return None
    return Sieve(partial(_times, db), _read(db, "phrase NOT NULL"), partial(_is_on_card, db))


def survivors(db: Connection, copies: Sequence[Record], undated: float | None = None) -> list[Record]:
    return sieve.survivors(copies, undated) if copies and (sieve := _sieve(db)) else list(copies)


def _is_on_card(db: Connection, line: Record) -> bool:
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

    def sparing(self, kept: Sequence[Record]) -> dict[str, list[Tombstone]]:
        with self.database.connect() as db:
            return sieve.sparing(kept) if kept and (sieve := _sieve(db)) else {}

    def suspects(self, stones: Sequence[Tombstone], after: int = 0) -> Iterator[list[str]]:
        """A page at a time, the ids past that row, less the messages that these plainly do not cover."""
        marks, (matcher, phrases) = {stone.mark for stone in stones}, Sieve.of(stones).matcher
        query = f"""SELECT row, kind != 'message' OR audience = 'sealed', id, peer, person, conversation, fingerprint,
                    {"text" if phrases else "''"} FROM records WHERE row > ? ORDER BY row LIMIT {PAGE}"""
        while rows := self.database.rows(query, after):
            after, found = rows[-1][0], []
            for _, is_other, name, peer, person, conversation, words, text in rows:
                own = id_mark(name), _text_mark("message", peer, words)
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
        return int(self.database.column("SELECT count(*) FROM tombstones")[0]) - len(self.all())

    def reseal(self, earlier_secret: bytes) -> None:
        """For an archive that comes from another home."""
        with self.database.transaction() as db:
            for name, at, phrase in db.execute("SELECT name, at, phrase FROM tombstones").fetchall():
                stone = _opened(earlier_secret, name, at, phrase)
                if stone and stone.of_text:
                    db.execute("DELETE FROM tombstones WHERE name = ?", (name,))
                    _store(db, [stone])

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
