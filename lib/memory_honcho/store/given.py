"""The blocks that recent turns were given, and the lines that the operator has marked as no use in some place.

A line is kept as the places in its source that it showed, so it goes when that is erased. Only a line that no record
holds word for word is kept as a copy. One that was worded from steps is cleared when any steps of that chat are erased.
Any other, such as one from Honcho, is cleared by every erasure.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel

from ..model.match import Match
from ..model.people import Person
from ..model.records import Record
from . import counters
from .database import Connection, Database

KEEP_DAYS = 7
MAX_BLOCKS = 300

_IS_STORED = """EXISTS (SELECT 1 FROM records WHERE session != '' AND session = blocks.chat AND person = blocks.person
    AND kind = 'message' AND blocks.asked IN ('', fingerprint))"""


class Line(BaseModel):
    """A heading or a notice has only its `lead`."""

    lead: str = ""  # our own words before the text, such as the date
    part: str = ""
    id: str = ""
    kind: str = ""
    mark: str = ""
    source: str = "archive"
    reasons: tuple[str, ...] = ()
    pieces: list[tuple[int, int] | str] = []  # places in the source, and the ellipses between them
    copied: str = ""
    worklogs: int = 0  # how many its source's chat had


class Block(BaseModel):
    at: float
    chat: str = ""
    person: str = ""
    reader: str = ""  # the key that the turn held
    project: str = ""
    asked: str = ""  # the fingerprint of the message
    occasion: str = "message"  # or step, sub-agent or compaction
    degraded: str = ""
    lines: list[Line] = []


class Mark(NamedTuple):
    """A line that one reader is not given in one project, or outside all projects."""

    name: str
    reader: str
    project: str

    @property
    def record(self) -> str:
        return self.name.partition(" ")[0]


def mark_of(match: Match) -> str:
    """Empty for a line that cannot be marked. A turn's steps give several lines, and a summary has a message's id."""
    record = match.record
    if match.source != "archive" or record.kind == "card" or (record.traits and record.traits.essential):
        return ""
    if record.kind in ("worklog", "summary"):
        return " ".join([record.id, record.kind, *match.reasons[:1]])
    return record.id


def _insert(db: Connection, block: Block) -> None:
    values = block.at, block.chat, block.person, block.reader, block.project, block.asked
    db.execute("INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", (*values, _document(block)))


def _document(block: Block) -> str:
    """What has no column of its own."""
    return block.model_dump_json(include={"occasion", "degraded", "lines"}, exclude_defaults=True)


def _worklogs_beside(db: Connection, line: Line, block: Block) -> int:
    query = "SELECT count(*) FROM worklogs WHERE session = (SELECT session FROM worklogs WHERE id = ?) AND at <= ?"
    return int(db.execute(query, (line.id, block.at)).fetchone()[0])


def _scrub(db: Connection, after: int = 0) -> None:
    """A block goes with its message, since its reasons are words of that. So does one whose message was never kept."""
    db.execute(f"DELETE FROM blocks WHERE row > ? AND NOT {_IS_STORED}", (after,))
    for row, block in _read(db, "row > ?", after):
        query = "SELECT 1 FROM records WHERE id = ?1 UNION ALL SELECT 1 FROM worklogs WHERE id = ?1"
        for place, line in enumerate(block.lines):
            if not line.worklogs or line.worklogs != _worklogs_beside(db, line, block):
                line.copied = ""
            if line.part and not db.execute(query, (line.id,)).fetchone():
                block.lines[place] = Line(lead="- ", part=line.part, source=line.source)
        db.execute("UPDATE blocks SET document = ? WHERE row = ?", (_document(block), row))


def _read(db: Connection, where: str, *values: object) -> list[tuple[int, Block]]:
    query = f"""SELECT row, json_set(document, '$.at', at, '$.chat', chat, '$.person', person, '$.reader', reader,
                '$.project', project, '$.asked', asked) FROM blocks WHERE {where}"""
    return [(row, Block.model_validate_json(document)) for row, document in db.execute(query, values)]


@dataclass(frozen=True)
class GivenBlocks:
    database: Database

    def add(self, blocks: Sequence[tuple[Block, int]], days: float, patience: float) -> None:
        """Each comes with the revision at which it was made, since an erasure may have come in between."""
        with self.database.transaction(durable=False, patience=patience) as db:
            for block, revision in blocks:
                [(last,)] = db.execute("SELECT ifnull(max(row), 0) FROM blocks")
                is_stale = revision != counters.tombstones_so_far(db)
                for line in block.lines:
                    if is_stale:  # These words must not reach the file at all.
                        line.copied, line.reasons = "", ()
                    elif line.kind == "worklog":
                        line.worklogs = _worklogs_beside(db, line, block)
                _insert(db, block)
                if is_stale and any(line.part for line in block.lines):
                    _scrub(db, after=last)
            db.execute(
                "DELETE FROM blocks WHERE at < ? OR row <= (SELECT max(row) FROM blocks) - ?",
                (time.time() - days * 86400, MAX_BLOCKS),
            )

    def scrub(self) -> None:
        """After an erasure."""
        with self.database.transaction() as db:
            _scrub(db)
            db.execute(
                """DELETE FROM unwanted WHERE NOT EXISTS (SELECT 1 FROM records WHERE id = record)
                   AND NOT EXISTS (SELECT 1 FROM worklogs WHERE id = record)"""
            )

    def latest(self, start: int, limit: int, *, with_lines: bool = False) -> list[tuple[int, Block]]:
        """Each with its number, the last first."""
        where = "at > ? AND (json_array_length(document, '$.lines') OR NOT ?) ORDER BY row DESC LIMIT ?, ?"
        return self._where(where, time.time() - KEEP_DAYS * 86400, with_lines, start, limit)

    def numbered(self, number: int) -> Block | None:
        return next((block for _, block in self._where("row = ?", number)), None)

    def message_of(self, block: Block) -> Record | None:
        """The one that it was given with, once that is stored."""
        where = """session != '' AND session = ? AND fingerprint = ? AND role = 'user' AND kind = 'message'
                   AND person = ? ORDER BY abs(at - ?) LIMIT 1"""
        return self.database.record(where, block.chat, block.asked, block.person, block.at)

    def unwanted(self, person: Person) -> set[str]:
        """The marks that hold in this turn. A fact's covers the messages that it came from, which say the same."""
        query = """SELECT name FROM unwanted WHERE reader = ?1 AND project = ?2 UNION ALL
                   SELECT message FROM unwanted CROSS JOIN records ON id = name CROSS JOIN sources ON fact = row
                   WHERE reader = ?1 AND unwanted.project = ?2"""
        return set(self.database.column(query, person.key, person.project))

    def marks(self) -> list[Mark]:
        """The newest first."""
        if not self.database.has_contents():
            return []
        return [Mark(*row) for row in self.database.rows("SELECT name, reader, project FROM unwanted ORDER BY -rowid")]

    def mark(self, mark: Mark) -> None:
        with self.database.transaction() as db:
            db.execute("INSERT OR IGNORE INTO unwanted VALUES (?, ?, ?, ?)", (mark.record, *mark))

    def unmark(self, mark: Mark) -> None:
        with self.database.transaction() as db:
            db.execute("DELETE FROM unwanted WHERE (name, reader, project) = (?, ?, ?)", mark)

    def _where(self, where: str, *values: object) -> list[tuple[int, Block]]:
        if not self.database.has_contents():
            return []
        with self.database.connect() as db:
            return _read(db, where, *values)
