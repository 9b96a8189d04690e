"""Which messages the learner has read or is to read, and its summary of each chat.

A message with no row in `learning` is history: it came while learning was off, or from an import.
"""

import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from ..base.text import fingerprint
from ..model.people import Person
from ..model.records import Record
from . import counters, tombstones
from .database import LISTED, Database, listed
from .steps import Worklogs

STRIKES = 12  # after which a message is set aside
ASSENT_CHARS = 80

# A chat is one session's messages, for one audience and in one project.
_CHAT = "conversation, session, project, audience, iif(audience = 'private', person, '')"
_WAITING = f"learning CROSS JOIN records USING (row) WHERE NOT done AND strikes < {STRIKES}"
_UNREAD = """records LEFT JOIN learning USING (row)
    WHERE kind = 'message' AND audience != 'sealed' AND NOT ifnull(done, 0) AND at >= ?"""


class Backlog(NamedTuple):
    chat: tuple[str, ...]
    turns: int
    last_at: float
    since: float | None  # for history: how far back it goes

    @property
    def session(self) -> str:
        return self.chat[1]

    @property
    def person(self) -> str:
        """Empty for a group."""
        return self.chat[4]

    @property
    def circle(self) -> tuple[str, ...]:
        """Its audience and project. Only chats of one circle may share a call."""
        conversation, _, project, audience, person = self.chat
        return project, audience, person or conversation


class Batch(NamedTuple):
    messages: Sequence[Record]  # of one chat, or of several in turn
    worklogs: Mapping[str, Record]  # by the id of the reply that ended their turn
    summary: str  # of the first chat so far
    strikes: int
    revision: int  # how much had been erased when it was read
    earlier_reply: Record | None = None  # which has been read, but which the first message may accept

    @property
    def in_context(self) -> Sequence[Record]:
        return [self.earlier_reply, *self.messages] if self.earlier_reply else self.messages

    @property
    def chats(self) -> list[list[Record]]:
        return [list(chat) for _, chat in groupby(self.in_context, _chat_of)]


class Learned(NamedTuple):
    """What was made of a batch."""

    batch: Batch
    facts: Sequence[Record]
    summaries: Mapping[Record, str]  # by the last message that each covers
    ends: Mapping[str, Record | None]  # by a fact's id, the one that takes its place, or the message that ends it
    last_days: Mapping[str, str]  # by id, of the facts that a coming change will end
    is_whole: bool  # or else the batch is to be read again


def _chat_of(record: Record) -> tuple[str, ...]:
    person = record.person if record.audience == "private" else ""
    return record.conversation, record.session, record.project, record.audience, person


def enqueue(db: sqlite3.Connection, messages: Iterable[Record]) -> None:
    query = "INSERT INTO learning (row) SELECT row FROM records WHERE id = ?"
    db.executemany(query, ((message.id,) for message in messages))


def is_stale(db: sqlite3.Connection, learned: Learned) -> bool:
    """Whether anything was erased, or a speaker renamed, while the model was reading."""
    query, batch = "SELECT 1 FROM records WHERE id = ? AND person = ?", learned.batch
    as_it_was = all(db.execute(query, (one.id, one.person)).fetchone() for one in batch.messages)
    return not as_it_was or counters.tombstones_so_far(db) != batch.revision


def finish(db: sqlite3.Connection, learned: Learned, saved: Sequence[Record]) -> None:
    messages, stored = learned.batch.messages, {(fact.peer, fingerprint(fact.text)): fact.id for fact in saved}
    for old, new in learned.ends.items():
        successor = stored.get((new.peer, fingerprint(new.text)), new.id) if new and new.traits else ""
        db.execute(
            """UPDATE facts SET ended_at = ?, replaced_by = ?
               WHERE row = (SELECT row FROM records WHERE id = ?) AND ended_at IS NULL AND author != 'operator'""",
            (new.at if new else time.time(), successor, old),
        )
    db.executemany(
        """UPDATE facts SET until = ?2 WHERE row = (SELECT row FROM records WHERE id = ?1)
           AND (until = '' OR until > ?2) AND author != 'operator'""",
        learned.last_days.items(),
    )
    if not learned.is_whole:
        return
    db.execute(
        f"REPLACE INTO learning (row, done) SELECT row, 1 FROM records WHERE id IN {LISTED}",
        (listed(message.id for message in messages),),
    )
    for last, summary in learned.summaries.items():
        db.execute(
            """INSERT INTO summaries VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
               SET message = excluded.message, text = excluded.text
               WHERE ? >= (SELECT at FROM records WHERE id = summaries.message)""",
            (last.conversation, last.session, last.project, last.id, summary, last.at),
        )


def summaries_covering(db: sqlite3.Connection, messages: Iterable[Record]) -> set[str]:
    """Those of these messages' chats. A summary has the id of the last message that it covers."""
    query = "SELECT message FROM summaries WHERE conversation = ? AND session = ?"
    chats = {(message.conversation, message.session) for message in messages}
    return {summary for chat in chats for (summary,) in db.execute(query, chat)}


def erase_summaries(db: sqlite3.Connection, ids: Iterable[str]) -> None:
    db.execute(f"DELETE FROM summaries WHERE message IN {LISTED}", (listed(ids),))


@dataclass(frozen=True)
class LearningLog:
    database: Database

    def backlogs(self, since: float | None = None) -> list[Backlog]:
        """The chats with messages that wait or, given `since`, with any that are unread. The oldest first."""
        source, values = (_WAITING, ()) if since is None else (_UNREAD, (since,))
        rows = self.database.rows(
            f"SELECT {_CHAT}, sum(role = 'user'), max(at) FROM {source} GROUP BY {_CHAT} ORDER BY min(at), min(row)",
            *values,
        )
        return [Backlog(tuple(chat), turns, last_at, since) for *chat, turns, last_at in rows]

    def batch(self, backlog: Backlog, count: int) -> Batch:
        revision = counters.Counters(self.database).revision().anybody
        source, values = (_WAITING, ()) if backlog.since is None else (_UNREAD, (backlog.since,))
        rows = self.database.rows(
            f"""SELECT row, ifnull(strikes, 0) FROM {source} AND ({_CHAT}) = (?, ?, ?, ?, ?)
                AND ifnull(strikes, 0) < {STRIKES} ORDER BY position LIMIT ?""",
            *values,
            *backlog.chat,
            count,
        )
        messages = self.database.records(f"row IN {LISTED} ORDER BY position", listed(row for row, _ in rows))
        summary = self.summary(messages[0]) if messages else None
        earlier = summary.text if summary and summary.at <= messages[0].at else ""
        earlier_reply = self._reply_before(messages[0]) if messages else None
        return Batch(messages, self._worklogs(messages), earlier, rows[0][1] if rows else 0, revision, earlier_reply)

    def _worklogs(self, messages: Sequence[Record]) -> dict[str, Record]:
        """Only in a project, since that is where a fact from steps holds."""
        replies = [one for one in messages if one.role == "assistant" and one.project]
        by_turn = {log.turn: log for log in Worklogs(self.database).of_messages(one.id for one in replies)}
        return {one.id: by_turn[one.turn] for one in replies if one.turn in by_turn}

    def _reply_before(self, message: Record) -> Record | None:
        """Only for a message that is too short to say by itself what it agrees to, and only if that was read."""
        if len(message.text) > ASSENT_CHARS:
            return None
        return self.database.record(
            f"""row = (SELECT row FROM records INDEXED BY records_in_order WHERE ({_CHAT}) = (?, ?, ?, ?, ?)
                AND position < (SELECT position FROM records WHERE id = ?) ORDER BY position DESC LIMIT 1)
                AND role = 'assistant' AND (SELECT done FROM learning WHERE learning.row = records.row)""",
            *_chat_of(message),
            message.id,
        )

    def read_among(self, rows: Iterable[int]) -> set[int]:
        return set(self.database.column(f"SELECT row FROM learning WHERE done AND row IN {LISTED}", listed(rows)))

    def strike(self, batch: Batch, strikes: int) -> None:
        with self.database.transaction() as db:
            db.execute(
                f"""INSERT INTO learning (row, strikes) SELECT row, ?1 FROM records WHERE id IN {LISTED}
                    ON CONFLICT DO UPDATE SET strikes = strikes + ?1""",
                (strikes, listed(message.id for message in batch.messages)),
            )

    def take_up(self, since: float, *, history: bool) -> None:
        """Have what was set aside wait again and, with `history`, all else that is unread."""
        with self.database.transaction() as db:
            query = f"REPLACE INTO learning (row) SELECT row FROM {_UNREAD} AND (? OR strikes >= {STRIKES})"
            db.execute(query, (since, history))

    def unread_size(self, since: float, limits: Mapping[str, int]) -> int:
        """In characters, with each message cut to its role's limit."""
        query = f"SELECT total(min(size, iif(role = 'user', ?, ?))) FROM {_UNREAD}"
        return self.database.number(query, limits["user"], limits["assistant"], since)

    def counts(self) -> tuple[int, int]:
        """The turns that wait, and those that are set aside."""
        [(waiting, set_aside)] = self.database.rows(
            f"""SELECT total(strikes < {STRIKES}), total(strikes >= {STRIKES})
                FROM learning CROSS JOIN records USING (row) WHERE NOT done AND role = 'user'"""
        )
        return int(waiting), int(set_aside)

    def summary(self, message: Record) -> Record | None:
        """That of a message's chat. It has the readers and the time of the last message that it covers."""
        where = "summaries.conversation = ? AND summaries.session = ? AND summaries.project = ?"
        found = self._summaries(where, message.conversation, message.session, message.project)
        return next((one for one in self._unforgotten(found) if _chat_of(one) == _chat_of(message)), None)

    def latest_summary(self, person: Person) -> Record | None:
        found = self._summaries("summaries.conversation = ? ORDER BY at DESC LIMIT 20", person.conversation)
        here = [one for one in found if person.sees(one) and one.project == person.project]
        return next(iter(self._unforgotten(here)), None)

    def summaries(self) -> list[Record]:
        return self._summaries("1")

    def titles(self) -> dict[str, str]:
        """By a chat's first message. A title is a summary that covers no more than that."""
        where = """NOT EXISTS (SELECT 1 FROM records AS earlier WHERE earlier.conversation = records.conversation
                   AND earlier.session = records.session AND earlier.position < records.position)"""
        return {title.id: title.text for title in self._unforgotten(self._summaries(where))}

    def scrub(self) -> None:
        """Take out the summaries that hold a phrase which was forgotten elsewhere."""
        summaries = self.summaries()
        gone = set(summaries) - set(self._unforgotten(summaries))
        if gone:
            with self.database.transaction() as db:
                erase_summaries(db, [summary.id for summary in gone])
                counters.raise_by_one(db, [counters.REMOVALS])

    def _summaries(self, where: str, *values: object) -> list[Record]:
        """Each has the id of the last message that it covers."""
        rows = self.database.rows(
            f"""SELECT id, 'summary', summaries.text, at, person, 'user', person, records.conversation, audience, '',
                       records.project, records.session
                FROM summaries CROSS JOIN records ON id = message WHERE {where}""",
            *values,
        )
        return [Record(*row) for row in rows]

    def _unforgotten(self, summaries: Sequence[Record]) -> list[Record]:
        # Unlike Honcho's, ours start afresh after an erasure, so their conversation is not barred for good.
        with self.database.connect() as db:
            kept = tombstones.survivors(db, [replace(one, kind="conclusion") for one in summaries])
        return [replace(one, kind="summary") for one in kept]
