"""An import: every source is read once to check it, and a second time to store it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, islice

from ..base.text import one_line
from ..cleaning import MAX_MESSAGE_CHARS, TooLongError, clean, clean_message
from ..cleaning.redaction import Redactor
from ..model.records import Record, Role, Terms
from ..scheduler import Progress
from ..settings.definitions import Settings
from ..store.archive import Archive
from ..store.writer import Copied, Writer
from .compact import CompactMap
from .reading import InputFile

# One transaction. A running host gets the archive's lock between two of them.
CHUNK_RECORDS = 1_000
CHUNK_CHARS = 4_000_000

MAX_TITLE_CHARS = 1_000

NOISE = "empty or noise"
TOO_LONG = f"over {MAX_MESSAGE_CHARS:,} characters"


@dataclass
class Report:
    added: Counter[str] = field(default_factory=Counter)  # by kind
    sealed: int = 0  # of those added
    present: int = 0
    forgotten: int = 0
    removed: int = 0
    people: Counter[str] = field(default_factory=Counter)  # whose private records were added
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    notes: set[str] = field(default_factory=set)
    chat: str = field(default="", compare=False, repr=False)  # the one that is being read
    redactor: Redactor = field(default_factory=Redactor, compare=False, repr=False)  # that chat's

    def count(self, offered: int, added: Sequence[Record], forgotten: int) -> None:
        self.present += offered - len(added) - forgotten
        self.forgotten += forgotten
        for record in added:
            self.added[record.kind] += 1
            if record.audience == "sealed":
                self.sealed += 1
            elif record.audience == "private":
                self.people[record.person] += 1

    def redactor_for(self, chat: str) -> Redactor:
        if chat != self.chat:
            self.chat, self.redactor = chat, Redactor()
        return self.redactor

    def cleaned(self, text: str, role: Role, settings: Settings, chat: str) -> str:
        """What is kept of a message that its owner cannot edit. If that is nothing, the reason is counted."""
        try:
            text = clean_message(text, settings, from_user=role == "user", redactor=self.redactor_for(chat))
        except TooLongError:
            self.skipped[TOO_LONG] += 1
            return ""
        if not text:
            self.skipped[NOISE] += 1
        return text


class Source(ABC):
    name: str
    overlaps_builtin = False  # It may hold turns that Demiurge's built-in package left undelivered.

    @property
    def undated(self) -> float | None:
        """The time that it gives to what has none."""
        return None

    @abstractmethod
    def records(self, report: Report) -> Iterator[Record]:
        """Clean records, with the same ids every time. Changes nothing, and raises InputError at a bad one."""

    def checked(self) -> Iterator[object]:
        """Something for each good record. Raises wherever `records` would, and may take less time."""
        return self.records(Report())

    def count(self, progress: Progress) -> int:
        """Raises at the first bad record."""
        total, good = 0, self.checked()
        while count := sum(1 for _ in islice(good, CHUNK_RECORDS)):
            total += count
            progress(count)
        return total

    def store(self, writer: Writer, records: Sequence[Record], terms: Terms | None) -> Iterator[Copied]:
        # Honcho would take a sealed message for its peer's own words.
        for sealed, run in groupby(records, lambda record: record.audience == "sealed"):
            yield writer.copy_in(list(run), None if sealed else terms, self.undated)

    def removals(self) -> list[str]:
        """The ids of what an earlier import took from it, and it no longer holds. Asked once every source is read."""
        return []

    def finish(self, writer: Writer) -> None:  # noqa: B027 - Most have nothing left to do.
        """Called once every source's records are stored."""


class FileSource(Source):
    document: InputFile

    @property
    def undated(self) -> float:
        return self.document.modified


def cleaned_title(title: str, settings: Settings) -> str:
    return one_line(clean(title[:MAX_TITLE_CHARS], settings))


def titled(writer: Writer, copies: Iterable[Copied], titles: Mapping[str, str]) -> Iterator[Copied]:
    """`titles` are by message. Only a new one brings its title, which would otherwise come back after an erasure."""
    for copied in copies:
        new = {record: titles[record.id] for record in copied.added if titles.get(record.id)}
        if new:
            writer.add_titles(new)
        yield copied


def chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    chunk: list[Record] = []
    size = 0
    for record in records:
        chunk.append(record)
        size += len(record.text)
        if len(chunk) >= CHUNK_RECORDS or size >= CHUNK_CHARS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _redacted_by_chat(source: Source, report: Report) -> Iterator[Record]:
    """A message waits for those after it in its chat, which may show that a word in it is a secret."""
    report.redactor = Redactor()
    for redactor, chat in groupby(source.records(report), lambda _: report.redactor):
        for chunk in chunks(chat):
            for record in chunk:
                yield replace(record, text=redactor.redact_repeats(record.text)) if redactor.seen else record


def preview(archive: Archive, sources: Sequence[Source], progress: Progress) -> Report:
    """Checks, and reports what `store` would do."""
    report = Report()
    seen = CompactMap()
    for source in sources:
        for chunk in chunks(_redacted_by_chat(source, report)):
            known = archive.known(record.id for record in chunk) if archive.exists() else set()
            absent = [record for record in chunk if record.id not in known]
            missing = archive.tombstones.survivors(absent, source.undated) if archive.exists() else absent
            report.count(len(chunk), [one for one in missing if not seen.count(one.id)], len(absent) - len(missing))
            progress(len(chunk))
    for source in sources:
        report.removed += len(source.removals())
    return report


def store(writer: Writer, terms: Terms | None, sources: Sequence[Source], report: Report, progress: Progress) -> None:
    """Fills in `report` as it goes, so that it tells how far an interrupted import came."""
    for source in sources:
        for chunk in chunks(_redacted_by_chat(source, report)):
            added: list[Record] = []
            forgotten = 0
            for copied in source.store(writer, chunk, terms):
                added += copied.added
                forgotten += copied.forgotten
            report.count(len(chunk), added, forgotten)
            progress(len(chunk))
    for source in sources:
        report.removed += len(source.removals())
        source.finish(writer)
