"""Worklogs. They have a table of their own, so nothing that reads records can send one to Honcho."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from ..model.fixes import signature
from ..model.people import Person
from ..model.records import FIELDS, Record, message_id
from ..model.steps import SUMMARY_TURN, steps_in, texts_of
from . import tombstones
from .database import LISTED, PAGE, Connection, Database, listed
from .index import Filters

_COLUMNS = ", ".join(FIELDS)
_values = attrgetter(*FIELDS)
# A turn's later replies are named after it, and a summary may hold anything of its chat.
_OF_MESSAGES = f"""row IN (SELECT logs.row FROM records CROSS JOIN worklogs AS logs USING (session)
    WHERE records.id IN {LISTED} AND records.kind = 'message'
    AND (logs.turn IN (records.turn, '{SUMMARY_TURN}') OR records.turn GLOB logs.turn || '-[0-9]*'))"""


def keep(db: Connection, worklog: Record) -> None:
    """In place of an earlier reading of its turn, and without the lines that hold something forgotten."""
    lines = [replace(worklog, text=line) for line in worklog.text.split("\n")]
    text = "\n".join(line.text for line in tombstones.survivors(db, lines))
    if text and not _turn_is_erased(db, worklog):
        _write(db, "REPLACE", replace(worklog, text=text))


def copy_in(db: Connection, copies: Sequence[Record]) -> tuple[list[Record], int]:
    """Returns those that are new, and how many were kept out by a tombstone."""
    kept = [copy for copy in tombstones.survivors(db, copies) if not _turn_is_erased(db, copy)]
    return [copy for copy in kept if _write(db, "IGNORE", copy)], len(copies) - len(kept)


def remove(db: Connection, ids: Sequence[str]) -> None:
    """Those with these ids, and those of the messages with them. Call it before the messages go."""
    db.execute(f"DELETE FROM worklogs WHERE id IN {LISTED} OR {_OF_MESSAGES}", (listed(ids), listed(ids)))


def _turn_is_erased(db: Connection, log: Record) -> bool:
    ids = [message_id(log.conversation, log.session, log.turn, role) for role in ("user", "assistant")]
    return bool(tombstones.erased_ids(db, ids))


def _write(db: Connection, on_conflict: str, worklog: Record) -> bool:
    errors = "\n".join(" ".join(signature(error)) for error in texts_of(steps_in(worklog.text), "error"))
    query = f"INSERT OR {on_conflict} INTO worklogs ({_COLUMNS}, errors) VALUES ({'?, ' * len(FIELDS)} ?)"
    return bool(db.execute(query, (*_values(worklog), errors)).rowcount)


@dataclass(frozen=True)
class Worklogs:
    database: Database

    def all(self, *, person: str | None = None, conversation: str | None = None) -> Iterator[Record]:
        query = f"""SELECT row, {_COLUMNS} FROM worklogs WHERE row > ? AND ifnull(person = ?, 1)
                    AND ifnull(conversation = ?, 1) ORDER BY row LIMIT {PAGE}"""
        after = 0
        while rows := self.database.rows(query, after, person, conversation):
            yield from (Record(*row[1:]) for row in rows)
            after = rows[-1][0]

    def with_ids(self, ids: Iterable[str]) -> list[Record]:
        return self._where(f"id IN {LISTED} ORDER BY at DESC", listed(ids))

    def of_chat(self, chat: str) -> list[Record]:
        return self._where("session = ? ORDER BY at", chat)

    def of_messages(self, ids: Iterable[str]) -> list[Record]:
        return self._where(_OF_MESSAGES, listed(ids))

    def has_turn(self, turn: str, chat_prefix: str) -> bool:
        """In any chat of a host, since a forked chat repeats its parent's turns."""
        return turn != SUMMARY_TURN and bool(self._where("turn = ? AND instr(session, ?) = 1", turn, chat_prefix))

    def older_than(self, at: float) -> list[str]:
        return self.database.column("SELECT id FROM worklogs WHERE at < ?", at)

    def latest(self, person: Person, count: int, *, with_errors: bool = False) -> list[Record]:
        """In the person's project, the last first."""
        wanted = "errors != ''" if with_errors else "1"  # Spelt as its index has it.
        where = f"person = ? AND project = ? AND {wanted} ORDER BY at DESC LIMIT ?"
        return list(filter(person.sees, self._where(where, person.id, person.project, count)))

    def last(self, person: str | None, conversation: str | None, project: str | None, count: int) -> list[Record]:
        where = """ifnull(person = ?, 1) AND ifnull(conversation = ?, 1) AND ifnull(project = ?, 1)
                   ORDER BY at DESC LIMIT ?"""
        return self._where(where, person, conversation, project, count)

    def after(self, worklog: Record, count: int) -> list[Record]:
        """The next turns of its chat."""
        where = "session = ? AND +person = ? AND at > ? AND turn != ? ORDER BY at LIMIT ?"
        return self._where(where, worklog.session, worklog.person, worklog.at, SUMMARY_TURN, count)

    def errors(self, person: Person) -> list[tuple[str, str, str]]:
        """Of each that met an error, in any project: its id, its project, and a signature on each line."""
        query = "SELECT id, project, errors FROM worklogs WHERE person = ? AND errors != ''"
        return self.database.rows(query, person.id)

    def holding(self, person: Person, words: Sequence[str], filters: Filters, count: int) -> list[Record]:
        """Those with the most of these lower-case words first, and of them the last."""
        held = "(SELECT total(instr(lower(text), value) > 0) FROM json_each(?))"
        where = f"""person = ? AND ifnull(conversation = ?, 1) AND ifnull(at >= ?, 1) AND ifnull(at < ?, 1)
                    ORDER BY {held} DESC, at DESC LIMIT ?"""
        values = (person.id, filters.conversation, filters.since, filters.until, listed(words), count)
        return list(filter(person.sees, self._where(where, *values)))

    def count(self) -> int:
        return self.database.number("SELECT count(*) FROM worklogs")

    def _where(self, where: str, *values: object) -> list[Record]:
        return [Record(*row) for row in self.database.rows(f"SELECT {_COLUMNS} FROM worklogs WHERE {where}", *values)]
