"""Digests of what has been forgotten, by which a copy from Honcho or an import is known and kept out.

Ids and whole texts are forgotten for good. A phrase, a conversation or a person may come up again, so of those only
what came before is gone; but Honcho keeps the messages, and what it writes from them later is kept out too.
A record that its machine has kept, though a tombstone covers it, is spared by a mark of its own.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from ..base.text import digest, fingerprint
from .phrases import Matcher, Phrase
from .records import Record


class Tombstone(NamedTuple):
    """Only a phrase has a length."""

    mark: str
    at: float
    hint: int = 0
    length: int = 0
    whole_word: bool = False
    peers: str = ""  # their marks
    of_text: bool = False  # It is of a phrase or a whole text, so its mark can be guessed.


EVERYTHING_MARK = digest("everything")
SUMMARY_ID_PREFIX = "s_"
_EVERYBODY = "*"


def id_mark(record_id: str) -> str:
    return digest("id", record_id)


def summary_id(last_message: str) -> str:
    """That of the learner's summary up to this message, on the other machines."""
    return SUMMARY_ID_PREFIX + last_message


def text_mark(record: Record) -> str:
    return fingerprint_mark(record.kind, record.peer, fingerprint(record.text))


def fingerprint_mark(kind: str, peer: str, text_fingerprint: str) -> str:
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
class NewTombstones:
    """The tombstones that an erasure leaves, beside those of its records' ids."""

    marks: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)  # the marks of whole texts
    phrases: Sequence[Phrase] = ()
    peers: Collection[str] = ()  # who had said the phrases, or was described by them
    readers: set[str] = field(default_factory=set)  # the keys whose answers from Honcho are out of date now
    until: float | None = None
    copies: Sequence[Tombstone] = ()  # that were made elsewhere

    @property
    def all_phrases(self) -> list[Phrase]:
        copied = (Phrase(one.mark, one.hint, one.length, one.whole_word) for one in self.copies if one.length)
        return [*self.phrases, *copied]


@dataclass(frozen=True)
class Sieve:
    """Tells which of some tombstones keep a record out."""

    times: Callable[[Iterable[str]], dict[str, float]]
    phrases: Sequence[Tombstone]
    is_on_card: Callable[[Record], bool] = lambda _line: False

    @classmethod
    def of(cls, tombstones: Iterable[Tombstone]) -> "Sieve":
        tombstones = sorted(tombstones, key=lambda tombstone: tombstone.at)
        latest = {tombstone.mark: tombstone.at for tombstone in tombstones}

        def times(marks: Iterable[str]) -> dict[str, float]:
            return {mark: latest[mark] for mark in marks if mark in latest}

        return cls(times, [tombstone for tombstone in tombstones if tombstone.length])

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
        spared = {}
        for record, marks in self._against(kept, None):
            if marks and record.kind != "card" and id_mark(record.id) not in marks:
                spared[record.id] = [Tombstone(spared_mark(mark, record.id), at) for mark, at in marks.items()]
        return spared

    def _against(self, copies: Sequence[Record], undated: float | None) -> list[tuple[Record, dict[str, float]]]:
        """Each copy, with the marks that cover it and their times."""
        against = []
        marks = [_marks(copy, undated) for copy in copies]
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
        tombstones = {Phrase(one.mark, one.hint, one.length, one.whole_word): one for one in self.phrases}
        return Matcher(tombstones), tombstones

    def _phrases_in(self, copy: Record, undated: float | None) -> dict[str, float]:
        matcher, tombstones = self.matcher
        found = {}
        for match in matcher.matches(copy.text):
            tombstone = tombstones[match.phrase]
            is_whole = not match.inside_word
            is_theirs = not {_EVERYBODY, peer_mark(copy.peer)}.isdisjoint(tombstone.peers.split())
            if copy.at <= tombstone.at:
                is_covered = True
            elif copy.at == undated:
                is_covered = is_whole and is_theirs
            else:
                is_derived = copy.kind != "message" and not _is_dated(copy)
                is_covered = is_derived and (is_whole or is_theirs)
            if is_covered:
                found[tombstone.mark] = tombstone.at
        return found


def _is_dated(copy: Record) -> bool:
    """Whether its time is when somebody said it in a chat, and not when it was copied or derived."""
    if copy.kind == "message":
        return bool(copy.turn)
    return copy.traits is not None and copy.traits.author != "import"


def _marks(copy: Record, undated: float | None) -> tuple[list[str], list[str]]:
    """Those that keep it out for good, and those that do if it is older than they are."""
    for_good = [id_mark(copy.id)]
    if copy.kind == "summary":
        for_good.append(summary_mark(copy.conversation))
    until_then = [conversation_mark(copy.conversation), peer_mark(copy.peer), peer_mark(copy.person), EVERYTHING_MARK]
    if _is_dated(copy) and copy.at != undated:
        until_then.append(text_mark(copy))
    else:
        for_good.append(text_mark(copy))
    return for_good, until_then
