"""What recent turns were given, and the lines that are no use in some place."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ...cleaning.markup import CLOSE, OPEN
from ...errors import InputError
from ...learning.agents import owner_of
from ...model.match import Match
from ...model.records import Record
from ...recall.noting import text_of
from ...settings.paths import Paths
from ...store.archive import Archive
from ...store.given import KEEP_DAYS as KEEP_DAYS
from ...store.given import Block, Line
from ...store.given import Mark as Mark
from ...store.health import Health

ERASED = "[no longer stored]"
CLEARED = "[its wording was cleared when something was erased]"
# What stands for a turn's message where it has none.
OCCASIONS = {
    "message": "A message that is not stored, or not yet",
    "step": "Within a turn, after a command or an edit",
    "sub-agent": "For a sub-agent",
    "compaction": "After the chat was compacted",
}
# The reasons that are ours. Any other is a word of the message.
_REASONS = {
    "standing": "Always given",
    "brief": "Given at the start of each chat in its project",
    "left off": "The end of earlier work",
    "neighbour": "Next to a message that matches",
    "overview": "Part of an overview",
    "meaning": "Close in meaning",
    "date": "From the time that was asked about",
    "planned": "Falls on a day that the message names",
    "same error": "The same error came up before",
    "command": "A command that worked here",
    "trap": "A warning from earlier work",
    "finding": "Found in earlier work",
    "summary": "From a chat's summary",
}


class GivenLine(NamedTuple):
    line: Line
    text: str
    record: Record | None  # its source, as that stands now
    is_unwanted: bool

    @property
    def why(self) -> str:
        return why(self.line, self.line.kind)

    @property
    def can_mark(self) -> bool:
        record = self.record
        return bool(self.line.mark and record and not (record.traits and record.traits.essential))


@dataclass
class GivenTurn:
    """Its lines' sources are read only when they are asked for, since a list of turns shows none."""

    number: int
    block: Block
    host: str  # empty for a program of the operator's own, and in some hosts until the turn is stored
    message: Record | None
    _archive: Archive

    @property
    def size(self) -> int:
        return sum(bool(line.part) for line in self.block.lines)

    @cached_property
    def lines(self) -> list[GivenLine]:
        """Without the headings."""
        block = self.block
        marks = set(self._archive.given.marks())
        sources = _sources(self._archive, [line.id for line in block.lines if line.id])
        lines = []
        for line in block.lines:
            if line.part:
                source = sources.get(line.id)
                text = text_of(line, source) or (CLEARED if source or line.source != "archive" else ERASED)
                lines.append(GivenLine(line, text, source, Mark(line.mark, block.reader, block.project) in marks))
        return lines

    @property
    def text(self) -> str:
        """The block as the turn got it, but for what has been erased since."""
        texts = (one.text for one in self.lines)
        written = [line.lead + next(texts) if line.part else line.lead for line in self.block.lines]
        return "\n".join([OPEN, *written, CLOSE]) if written else ""


class Given:
    def __init__(self, paths: Paths, archive: Archive, health: Health) -> None:
        self._paths = paths
        self._archive = archive
        self._health = health

    def given(self, limit: int = 20, start: int = 0, *, empty: bool = True) -> list[GivenTurn]:
        """The last turns first, for a week. Without `empty`, only those that got a block."""
        blocks = self._archive.given.latest(start, limit, with_lines=not empty)
        return [self._turn(number, block) for number, block in blocks]

    def given_turn(self, number: int) -> GivenTurn:
        block = self._archive.given.numbered(number)
        if not block:
            raise InputError(f"That block is no longer kept. One goes after {KEEP_DAYS} days, or with its message.")
        return self._turn(number, block)

    def last_recall(self) -> tuple[str, float]:
        """The last block that a chat got, and when."""
        for turn in self.given(1, empty=False):
            return turn.text, turn.block.at
        state = self._health.read()  # An earlier release may have left one.
        return state.last_recall, state.last_recall_at if state.last_recall else 0

    def mark_unwanted(self, number: int, name: str) -> Mark:
        """No later block has this line, for that turn's reader in that project or outside all. A search finds it."""
        turn = self.given_turn(number)
        if not any(one.line.mark == name and one.can_mark for one in turn.lines):
            raise InputError("That line cannot be marked: it is essential, or is no longer stored.")
        mark = Mark(name, turn.block.reader, turn.block.project)
        self._archive.given.mark(mark)
        return mark

    def unmark(self, mark: Mark) -> None:
        self._archive.given.unmark(mark)

    def unwanted(self) -> dict[Mark, Record]:
        """Each mark with its line's source, the newest first."""
        marks = self._archive.given.marks()
        sources = _sources(self._archive, [mark.record for mark in marks])
        return {mark: sources[mark.record] for mark in marks if mark.record in sources}

    def _turn(self, number: int, block: Block) -> GivenTurn:
        host = owner_of(self._paths, block.chat).partition(":")[0]
        return GivenTurn(number, block, host, self._archive.given.message_of(block), self._archive)


def _sources(archive: Archive, ids: list[str]) -> dict[str, Record]:
    records = [*archive.inventory.with_ids(ids), *archive.worklogs.with_ids(ids)] if ids else []
    return {record.id: record for record in records}


def why(line: Line | Match, kind: str) -> str:
    """Why it was chosen. `kind` is its record's."""
    words = [reason for reason in line.reasons if reason not in _REASONS]
    words = [word for word in words if " " not in word or not set(word.split()) <= set(words)]
    reasons = [f"Matches: {', '.join(words)}"] if words else []
    reasons += [_REASONS[reason] for reason in line.reasons if reason in _REASONS]
    if reasons:
        return ". ".join(reasons)
    if kind == "card":
        return _REASONS["standing"]
    return "Not kept" if line.source == "archive" else "Honcho found it relevant"
