"""What is kept about each chat: its audience, its messages in order, and what it was told at its start."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from ..base.containers import keep_last
from ..errors import StorageError
from ..model.people import Claim, Person
from ..model.records import Record
from . import tombstones
from .database import Connection, Database

CLAIM_SECONDS = 0.05
# An audience is kept for good, since a host may resume any chat. A lost briefing only lets a fact be repeated.
MAX_BRIEFINGS = 1_000
MAX_SEEN = 1_000

_TURNS = """row > ? AND kind = 'message' AND role = 'user' AND audience = 'private' AND turn != ''
    AND NOT EXISTS (SELECT 1 FROM receipts WHERE record = id)"""
_FIRST = "SELECT session, place, sender, peer FROM chat_audiences WHERE session = ?"


def add_title(db: Connection, first: Record, title: str) -> None:
    if tombstones.survivors(db, [replace(first, kind="conclusion", text=title)]):
        values = (first.conversation, first.session, first.project, first.id, title)
        db.execute("INSERT OR IGNORE INTO summaries VALUES (?, ?, ?, ?, ?)", values)


class Chats:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._first: dict[str, Claim] = {}  # stands in while the archive cannot be written

    def admit(self, claim: Claim | None) -> bool:
        """Whether a turn belongs to the audience that its chat began with."""
        if not claim:
            return True
        first = self._database.rows(_FIRST, claim.session)
        if first:
            return claim.follows(self._see(Claim(*first[0])))
        with suppress(StorageError), self._database.transaction(patience=CLAIM_SECONDS) as db:
            return self.admit_within(db, claim)
        return claim.follows(self._see(self._first.get(claim.session, claim)))

    def admit_within(self, db: sqlite3.Connection, claim: Claim) -> bool:
        db.execute("INSERT OR IGNORE INTO chat_audiences VALUES (?, ?, ?, ?)", self._first.get(claim.session, claim))
        return claim.follows(self._see(Claim(*db.execute(_FIRST, (claim.session,)).fetchone())))

    def was_admitted(self, claim: Claim | None) -> bool:
        """What can be said without the archive. In doubt, no."""
        if not claim:
            return True
        first = self._first.get(claim.session)
        return first is not None and claim.follows(first)

    def _see(self, first: Claim) -> Claim:
        self._first[first.session] = first
        keep_last(self._first, MAX_SEEN)
        return first

    def last_messages(self, person: Person, count: int) -> list[Record]:
        where = "session = ? AND session != '' AND kind = 'message' ORDER BY row DESC LIMIT ?"
        return [record for record in self._database.records(where, person.chat, count)[::-1] if person.sees(record)]

    def ids_of(self, chat: str) -> list[str]:
        return self._database.column("SELECT id FROM records WHERE session = ? AND session != ''", chat)

    def names(self) -> list[str]:
        """Of all that have a record or steps."""
        query = "SELECT session FROM records WHERE session != '' UNION SELECT session FROM worklogs WHERE session != ''"
        return self._database.column(query)

    def has_audience(self, chat: str) -> bool:
        return bool(self._database.rows(_FIRST, chat))

    def has_message(self, turn: str, role: str, chat_prefix: str) -> bool:
        """In any chat whose name begins so, since a forked chat repeats its parent's turns."""
        query = "SELECT session FROM records WHERE turn = ? AND turn != '' AND role = ?"
        return any(chat.startswith(chat_prefix) for chat in self._database.column(query, turn, role))

    def messages_between(self, start: float, end: float) -> list[Record]:
        return self._database.records("at >= ? AND at < ? AND kind = 'message'", start, end)

    def facts_from_file(self, name: str, project: str) -> list[str]:
        """The texts that were imported from a file of this name, for the project or for all."""
        query = "SELECT text FROM records WHERE session > ? AND session < ? AND session != '' AND project IN ('', ?)"
        return self._database.column(query, f"file:{name}:", f"file:{name};", project)

    def closing_messages(self, person: Person, count: int, *, anywhere: bool = False) -> list[Record]:
        """Those of the person's last chat in this project or, with none, in this conversation. The last comes first.

        Outside a project, `anywhere` lets their last one-to-one chat stand in if this conversation has no other.
        """
        others = "(session != ?1 OR ?1 = '')"
        if person.project:
            where = f"""{others} AND project != '' AND kind = 'message' AND project = ?2 AND person = ?3 AND at <= ?4
                        AND audience = 'private' ORDER BY at DESC, row DESC LIMIT 1"""
            last = self._database.records(where, person.chat, person.project, person.id, time.time())
        else:
            where = f"""{others} AND conversation = ?2 AND position NOT NULL AND project = ''
                        ORDER BY position DESC LIMIT 1"""
            last = self._database.records(where, person.chat, person.conversation)
            if anywhere and person.private and not last:
                where = f"""{others} AND position NOT NULL AND person = ?2 AND audience = 'private' AND at <= ?3
                            AND conversation IN (SELECT conversation FROM conversations
                            WHERE person = ?2 AND audience = 'private' ORDER BY last DESC LIMIT 3)
                            ORDER BY at DESC, row DESC LIMIT 1"""
                last = self._database.records(where, person.chat, person.id, time.time())
        # Another chat may have run beside it, in the same conversation.
        before = self.around(last[0].id, 10 * count, after=0)[::-1] if last else []
        same = (one for one in before if (one.session, one.project) == (last[0].session, last[0].project))
        return list(filter(person.sees, same))[:count]

    def around(self, message_id: str, before: int, after: int | None = None) -> list[Record]:
        """A message among its neighbours, in order."""
        where = """conversation = (SELECT conversation FROM records WHERE id = ?1)
                   AND position BETWEEN (SELECT position FROM records WHERE id = ?1) - ?2
                   AND (SELECT position FROM records WHERE id = ?1) + ?3 ORDER BY position"""
        return self._database.records(where, message_id, before, before if after is None else after)

    def first_of_turn(self, chat: str, turn: str) -> str:
        """The id of its first message, if any is stored."""
        query = "SELECT id FROM records WHERE turn != '' AND turn = ? AND session = ? AND kind = 'message' ORDER BY row"
        return self._database.value(query, turn, chat) or ""

    def turns_of(self, message_ids: Iterable[str]) -> Iterator[Record]:
        """Each message, and the other half of its turn. Another chat may have a turn of the same name."""
        for message_id in filter(None, message_ids):
            near = self.around(message_id, 1)
            for message in (one for one in near if one.id == message_id):
                for one in near:
                    if one is message or (one.turn and (one.session, one.turn) == (message.session, message.turn)):
                        yield one

    def speakers(self, after: int, since: float) -> list[str]:
        """Who has had a one-to-one turn on this machine, after that row and since that time."""
        return self._database.column(f"SELECT DISTINCT person FROM records WHERE {_TURNS} AND at > ?", after, since)

    def count_turns(self, person: str, after: int, most: int) -> int:
        query = f"SELECT 1 FROM records WHERE {_TURNS} AND person = ? ORDER BY row DESC LIMIT ?"
        return len(self._database.rows(query, after, person, most))

    def note_names(self, names: Mapping[str, str]) -> None:
        """Once a turn of theirs is stored, since a name goes with its last message. A later turn tries again."""
        wanted = """SELECT ?1, ?2 WHERE ?1 NOT IN (SELECT id FROM names)
                    AND EXISTS (SELECT 1 FROM conversations WHERE person = ?1 OR conversation = ?1)"""
        for named in names.items():
            if self._database.rows(wanted, *named):
                with self._database.transaction(durable=False) as db:
                    db.execute(f"INSERT INTO names {wanted}", named)

    def note_briefing(self, chat: str, fingerprints: Iterable[str], tokens: int) -> None:
        with self._database.transaction(patience=CLAIM_SECONDS) as db:
            db.execute("REPLACE INTO briefings VALUES (?, ?, ?)", (chat, " ".join(fingerprints), tokens))
            db.execute("DELETE FROM briefings WHERE rowid <= last_insert_rowid() - ?", (MAX_BRIEFINGS,))

    def clear_briefings(self) -> None:
        """After an erasure, since a short text can be guessed from its fingerprint."""
        with self._database.transaction() as db:
            db.execute("DELETE FROM briefings")

    def briefing(self, chat: str) -> tuple[set[str], int]:
        """The fingerprints of the facts that the chat was given at its start, and their tokens."""
        rows = self._database.rows("SELECT fingerprints, tokens FROM briefings WHERE session = ?", chat)
        return (set(rows[0][0].split()), rows[0][1]) if rows else (set(), 0)
