"""The memory files of Demiurge's `memory_basic`, OpenClaw and Hermes, as messages that name their file."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from ..base.text import one_line, split_text
from ..capture import clean
from ..config.settings import Settings
from ..errors import InputError
from ..model.records import Record, Role, message_id
from .pipeline import FileSource, Report
from .reading import BadRecord, InputFile, moment

ABOUT_USER = ("user.md", "memory.md")
ABOUT_ASSISTANT = ("soul.md", "identity.md", "agents.md", "tools.md", "bootstrap.md")
FOLDERS = ("memory", "memories", "canvas")
TEXT_SUFFIXES = (".md", ".markdown", ".txt")

MAX_FILE_CHARS = 16_000_000
MAX_ENTRY_CHARS = 20_000

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_HEADING = re.compile(r"#{1,6}[ \t]+(.*)")
_BULLET = re.compile(r"(?:[-*+•]|\d{1,4}[.)])[ \t]+")
_RULE = re.compile(r"[-*_=]{3,}")


@dataclass
class NoteFile(FileSource):
    document: InputFile
    title: str  # how its messages name it, such as memory/2026-03-02.md
    conversation: str
    settings: Settings

    def __post_init__(self) -> None:
        self.name = f"{self.document} (memory file)"

    def records(self, report: Report) -> Iterator[Record]:
        role: Role = "assistant" if self.title.lower() in ABOUT_ASSISTANT else "user"
        operator, day, repeats = self.settings.peer_name, self._day(), Counter[str]()
        peer, at = operator if role == "user" else self.settings.ai_peer, day or self.document.modified
        for heading, entry in _entries(self._text()):
            for part in split_text(entry, MAX_ENTRY_CHARS):
                if text := report.cleaned(part, role, self.settings):
                    # Without the file's name, so that an entry is known again after a move or a rename.
                    same = message_id("note", role, str(day), heading, text)
                    repeats[same] += 1
                    source = one_line(clean(f"{self.title}, {heading}" if heading else self.title, self.settings))
                    record_id, text = message_id(same, str(repeats[same])), f"From {source}: {text}"
                    yield Record(record_id, "message", text, at, peer, role, operator, self.conversation, "private")

    def _text(self) -> str:
        self.document.head()
        with self.document.open() as file:
            text = file.read(MAX_FILE_CHARS + 1)
        if len(text) > MAX_FILE_CHARS:
            raise InputError(f"{self.document} has over {MAX_FILE_CHARS:,} characters. Split it.")
        return clean(text, self.settings)  # Whole, since a private key or a recalled block spans entries.

    def _day(self) -> float | None:
        """A daily log's date, at noon so that it is the same date in nearly every time zone."""
        if date := _DATE.search(self.document.place.name):
            with suppress(BadRecord):
                return moment(f"{date[0]}T12:00", "name")
        return None


def _entries(text: str) -> Iterator[tuple[str, str]]:
    """Each paragraph, list item or `§` entry with its heading. A file that grows leaves the others as they were."""
    heading, fenced = "", False
    lines: list[str] = []
    for line in map(str.rstrip, text.split("\n")):
        title, bullet = _HEADING.fullmatch(line), _BULLET.match(line)
        is_break = line.strip() in ("", "§") or _RULE.fullmatch(line)
        if (fenced and line != "§") or not (title or bullet or is_break):
            lines.append(line)
            fenced ^= line.lstrip().startswith("```")
            continue
        if lines:
            yield heading, "\n".join(lines)
        lines, fenced = [line[bullet.end() :]] if bullet else [], False
        if title or line == "§":
            heading = title[1][:200] if title else ""
    if lines:
        yield heading, "\n".join(lines)
