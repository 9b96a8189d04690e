"""Notes what each turn was given, a moment after the turn has moved on, and puts such a note back into words."""

import re
import time
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from ..base.text import ELLIPSIS, one_line
from ..cleaning.markup import disarm_tags
from ..model.match import Match
from ..model.people import Person
from ..model.records import Record
from ..scheduler import Job, Stopping
from ..settings.sources import Configuration
from ..store.archive import Archive
from ..store.given import KEEP_DAYS, MAX_BLOCKS, Block, Line, mark_of
from ..store.health import JOB_SECONDS, Health
from .block import Recall

_GAP = re.compile(f"( ?{ELLIPSIS} ?)")


class Given(NamedTuple):
    recall: Recall
    person: Person
    asked: str  # the fingerprint of the message, if it came with one
    occasion: str
    at: float


@dataclass
class RecallNotes(Job):
    doing = "noting a recall"

    health: Health
    archive: Archive
    patience: float = JOB_SECONDS  # for the archive's lock
    _waiting: deque[Given] = field(default_factory=deque)

    def add(self, recall: Recall, person: Person, asked: str, occasion: str) -> None:
        if len(self._waiting) < MAX_BLOCKS:  # More wait only while the archive takes nothing.
            self._waiting.append(Given(recall, person, asked, occasion, time.time()))

    def run(self, configuration: Configuration, stopping: Stopping) -> None:
        waiting = list(self._waiting.copy())
        if waiting:
            days = min(KEEP_DAYS, configuration.settings.keep_days or KEEP_DAYS)
            blocks = [(self._block(given), given.recall.revision) for given in waiting]
            self.archive.given.add(blocks, days, self.patience)
        for given in waiting:
            self._waiting.popleft()
            if given.recall:
                self.health.note_recall(given.at)
        self.health.save(self.patience)

    def _block(self, given: Given) -> Block:
        recall, person = given.recall, given.person
        sources = {one.id: one for one in self.archive.inventory.with_ids(match.record.id for match in recall.matches)}
        matches = deque((part.name, match) for part in recall.parts for match in part.matches)
        lines = []
        for written in recall.body.splitlines():
            if written.startswith("- "):
                part, match = matches.popleft()
                lines.append(_line(written, part, match, sources.get(match.record.id)))
            else:
                lines.append(Line(lead=written))
        return Block(
            at=given.at,
            chat=person.chat,
            person=person.id,
            reader=person.key,
            project=person.project,
            asked=given.asked,
            occasion=given.occasion,
            degraded=recall.degraded,
            lines=lines,
        )


def _as_shown(text: str) -> str:
    return disarm_tags(one_line(text))


def _line(written: str, part: str, match: Match, source: Record | None) -> Line:
    record = match.record
    text = _as_shown(record.text)
    if not written.endswith(text):
        text = written.removeprefix("- ")
    pieces = _places(text, _as_shown(source.text)) if source else []
    return Line(
        lead=written.removesuffix(text),
        part=part,
        id=record.id,
        kind=record.kind,
        mark=mark_of(match),
        source=match.source,
        reasons=match.reasons,
        pieces=pieces,
        copied="" if pieces else text,
    )


def _places(text: str, whole: str) -> list[tuple[int, int] | str]:
    """Nothing, unless the text is made of passages of the whole."""
    pieces: list[tuple[int, int] | str] = []
    for piece in filter(None, _GAP.split(text)):
        start = whole.find(piece)
        if _GAP.fullmatch(piece):
            pieces.append(piece)
        elif start >= 0:
            pieces.append((start, start + len(piece)))
        else:
            return []
    return pieces


def text_of(line: Line, source: Record | None) -> str:
    """What a line said after its lead. Empty once that is gone."""
    if not (line.pieces and source):
        return line.copied
    whole = _as_shown(source.text)
    return "".join(piece if isinstance(piece, str) else whole[piece[0] : piece[1]] for piece in line.pieces)
