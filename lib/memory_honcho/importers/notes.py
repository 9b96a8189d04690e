"""The memory files of Demiurge's `memory_basic`, OpenClaw and Hermes, as messages that name their file."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from ..base.clock import epoch_seconds, utc_time
from ..base.text import digest, one_line, split_text
from ..cleaning import clean
from ..errors import InputError
from ..model.plan import Plan
from ..model.records import Record, Role, message_id
from ..model.tombstones import NewTombstones
from ..settings.definitions import Settings
from ..store.archive import Archive
from ..store.writer import Writer
from .facts import BULLET
from .pipeline import FileSource, Report
from .reading import BadRecord, InputFile, moment, without_front_matter

ABOUT_USER = ("user.md", "memory.md")
ABOUT_ASSISTANT = ("soul.md", "identity.md", "agents.md", "tools.md", "bootstrap.md")
FOLDERS = ("memory", "memories", "canvas")
TEXT_SUFFIXES = (".md", ".markdown", ".txt")

MAX_FILE_CHARS = 16_000_000
MAX_ENTRY_CHARS = 20_000

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_HEADING = re.compile(r"(#{1,6})\s+(.*)")
_RULE = re.compile(r"[-*_=]{3,}")
# OpenClaw writes its dreams in a folder of their own, or between these marks in a daily log.
_DREAM = re.compile(r"<!-- openclaw:dreaming:\w+:(start|end) -->")
DREAMS = "OpenClaw's dreams, which nobody said"


class NoteHistory:
    """What earlier imports took from memory files, and what all the files of this import hold."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._current: set[str] = set()

    def id_of(self, entry_id: str) -> str:
        """A removed entry's id has a tombstone, so one that is written again gets the next."""
        while self._archive.exists() and self._archive.tombstones.has(_removed_mark(entry_id)):
            entry_id = entry_id[:2] + digest(entry_id, "again")
        self._current.add(entry_id)
        return entry_id

    def removed_from(self, file: str) -> list[str]:
        earlier = self._archive.chats.ids_of(file) if self._archive.exists() else []
        return [entry_id for entry_id in earlier if entry_id not in self._current]


def _removed_mark(entry_id: str) -> str:
    return digest("removed entry", entry_id)


@dataclass
class NoteFile(FileSource):
    document: InputFile
    title: str  # how its messages name it, such as memory/2026-03-02.md
    conversation: str
    settings: Settings
    history: NoteHistory

    def __post_init__(self) -> None:
        self.name = f"{self.document} (memory file)"
        self.chat = f"file:{digest(str(self.document.path))}"

    def records(self, report: Report) -> Iterator[Record]:
        if "dreaming" in self.title.lower().split("/")[:-1]:
            report.skipped[DREAMS] += 1
            return
        role: Role = "assistant" if self.title.lower() in ABOUT_ASSISTANT else "user"
        operator = self.settings.peer_name
        day = self._day()
        repeats = Counter[str]()
        peer = operator if role == "user" else self.settings.ai_peer
        at = epoch_seconds(utc_time(day).replace(tzinfo=None)) if day else self.document.modified
        for headings, entry in entries(self.text(), report):
            # A title that only repeats the file's name says nothing of the entries below it.
            named = [one for one in headings[:-1] if not one.lower().startswith(self.document.place.stem.lower())]
            source = one_line(clean(", ".join([self.title, *named, *headings[-1:]]), self.settings))
            for part in split_text(entry, MAX_ENTRY_CHARS):
                text = report.cleaned(part, role, self.settings, self.title)
                if not text:
                    continue
                # Without the file's name, so that an entry is known again after a move or a rename.
                same = message_id("note", role, str(day), "".join(headings[-1:]), text)
                repeats[same] += 1
                key = self.history.id_of(message_id(same, str(repeats[same])))
                text = f"From {source}: {text}"
                yield Record(
                    key, "message", text, at, peer, role, operator, self.conversation, "private", session=self.chat
                )

    def removals(self) -> list[str]:
        return self.history.removed_from(self.chat)

    def finish(self, writer: Writer) -> None:
        gone = self.removals()
        if gone:
            writer.erase(Plan(ids=gone, tombstones=NewTombstones([_removed_mark(entry_id) for entry_id in gone])))

    def text(self) -> str:
        self.document.head()
        with self.document.open() as file:
            text = file.read(MAX_FILE_CHARS + 1)
        if len(text) > MAX_FILE_CHARS:
            raise InputError(f"{self.document} has over {MAX_FILE_CHARS:,} characters. Split it.")
        return clean(text, self.settings)  # Whole, since a private key or a recalled block spans entries.

    def _day(self) -> float | None:
        """Noon in UTC on a daily log's date, which is part of its entries' ids."""
        date = _DATE.search(self.document.place.name)
        if date:
            with suppress(BadRecord):
                return moment(f"{date[0]}T12:00", "name")
        return None


def _without_dreams(text: str, report: Report) -> Iterator[str]:
    dreaming = False
    for line in without_front_matter(found[0].rstrip() for found in re.finditer(r"(?m)^.*$", text)):
        mark = _DREAM.fullmatch(line)
        if mark and mark[1] == "start":
            dreaming = True
            report.skipped[DREAMS] += 1
        elif mark:
            dreaming = False
        elif not dreaming:
            yield line


def entries(text: str, report: Report) -> Iterator[tuple[list[str], str]]:
    """Each paragraph, list item or `§` entry with its headings. A file that grows leaves the others as they were."""
    headings: dict[int, str] = {}  # by level
    lines: list[str] = []
    fenced = False
    for line in _without_dreams(text, report):
        title = _HEADING.fullmatch(line)
        bullet = BULLET.match(line)
        is_break = line.strip() in ("", "§") or _RULE.fullmatch(line)
        if (fenced and line != "§") or not (title or bullet or is_break):
            lines.append(line)
            if line.lstrip().startswith("```"):
                fenced = not fenced
            continue
        if lines:
            yield list(headings.values()), "\n".join(lines)
        lines, fenced = [line[bullet.end() :]] if bullet else [], False
        if title:
            level = len(title[1])
            headings = {above: heading for above, heading in headings.items() if above < level}
            headings[level] = title[2][:200]
        elif line == "§":
            headings = {}
    if lines:
        yield list(headings.values()), "\n".join(lines)
