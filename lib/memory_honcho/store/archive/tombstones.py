"""Digests of what has been forgotten, by which a copy from Honcho or an import is known and kept out."""

import re
import sqlite3
import time
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...base.text import UNSPACED, digest, fingerprint, plain
from ...model.records import Record
from .database import LISTED, Database, listed

_WORD_START = re.compile(rf"[{UNSPACED}]|(?<![^\W{UNSPACED}])\w|[^\w\s]")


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


def _hint(text: str, start: int) -> int:
    """Eight bits of a phrase's first character: enough to skip most places, too few to reveal it."""
    return zlib.crc32(text[start].encode()) & 0xFF


def bury(db: sqlite3.Connection, marks: Iterable[str], phrases: Iterable[str] = ()) -> None:
    now, marks = time.time(), list(marks)
    for phrase in map(plain, phrases):
        marks.append(digest(phrase))
        db.execute("REPLACE INTO phrases VALUES (?, ?, ?)", (marks[-1], _hint(phrase, 0), len(phrase)))
    db.executemany("REPLACE INTO tombstones VALUES (?, ?)", ((mark, now) for mark in marks))


def buried_ids(db: sqlite3.Connection, ids: Iterable[str]) -> set[str]:
    marks = {id_mark(record_id): record_id for record_id in ids}
    found = db.execute(f"SELECT mark FROM tombstones WHERE mark IN {LISTED}", (listed(marks),))
    return {marks[mark] for (mark,) in found}


@dataclass(frozen=True)
class Tombstones:
    database: Database

    def latest(self) -> float:
        """When something was last forgotten. Whatever was read before then may hold it."""
        return float(self.database.column("SELECT max(at) FROM tombstones")[0] or 0)

    def among(self, ids: Iterable[str]) -> set[str]:
        with self.database.connect() as db:
            return buried_ids(db, ids)

    def survivors(self, copies: Sequence[Record]) -> list[Record]:
        """The copies from Honcho that hold nothing forgotten."""
        if not copies or not self.latest():
            return list(copies)
        phrases: dict[int, dict[int, set[str]]] = {}
        for mark, hint, length in self.database.rows("SELECT mark, hint, length FROM phrases"):
            phrases.setdefault(hint, {}).setdefault(length, set()).add(mark)
        return [copy for copy in copies if not self._marked(copy) and not _holds_phrase(copy.text, phrases)]

    def _marked(self, copy: Record) -> bool:
        forever = [id_mark(copy.id), text_mark(copy)]
        if copy.kind == "summary":
            forever.append(summary_mark(copy.conversation))
        # A conversation or a peer may be used again: only what came before is gone.
        until_then = [conversation_mark(copy.conversation), peer_mark(copy.peer), peer_mark(copy.person)]
        query = f"SELECT 1 FROM tombstones WHERE mark IN {LISTED} OR (mark IN {LISTED} AND +at >= ?)"
        return bool(self.database.rows(query, listed(forever), listed(until_then), copy.at))


def _holds_phrase(text: str, phrases: dict[int, dict[int, set[str]]]) -> bool:
    text = plain(text) if phrases else ""
    return any(
        digest(text[start : start + length]) in marks
        for start in (match.start() for match in _WORD_START.finditer(text))
        for length, marks in phrases.get(_hint(text, start), {}).items()
        if start + length <= len(text)
    )
