"""An import: every source is read once to check it, and a second time to store it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice

from ..api.parts import Stores
from ..capture import MAX_MESSAGE_CHARS, TooLongError, clean_message
from ..capture.turns import offer
from ..config.settings import Settings
from ..model.records import Record, Role
from ..store.archive import Archive
from ..store.archive.owed import Terms
from .compact import CompactMap

# One transaction. A running host gets the archive's lock between two of them.
CHUNK_RECORDS = 1_000
CHUNK_CHARS = 4_000_000

NOISE = "empty or noise"
TOO_LONG = f"over {MAX_MESSAGE_CHARS:,} characters"

Progress = Callable[[int], object]


@dataclass
class Report:
    added: Counter[str] = field(default_factory=Counter)  # by kind
    sealed: int = 0  # of those added
    present: int = 0
    forgotten: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    notes: set[str] = field(default_factory=set)

    def count_added(self, records: Iterable[Record]) -> None:
        for record in records:
            self.added[record.kind] += 1
            self.sealed += record.audience == "sealed"

    def cleaned(self, text: str, role: Role, settings: Settings) -> str:
        """What is kept of a message that its owner cannot edit. If that is nothing, the reason is counted."""
        try:
            text = clean_message(text, settings, from_user=role == "user")
        except TooLongError:
            self.skipped[TOO_LONG] += 1
            return ""
        if not text:
            self.skipped[NOISE] += 1
        return text


class Source(ABC):
    name: str

    @abstractmethod
    def records(self, report: Report) -> Iterator[Record]:
        """Clean records, with the same ids every time. Changes nothing, and raises InputError at a bad one."""

    def checked(self) -> Iterator[object]:
        """Something for each good record. Raises wherever `records` would, and may take less time."""
        return self.records(Report())

    def save(self, archive: Archive, records: Sequence[Record], debt: Terms | None) -> list[Record]:
        """Returns those that were added."""
        added = []
        # Honcho would take a sealed message for its peer's own words.
        for sealed, run in groupby(records, lambda record: record.audience == "sealed"):
            added += archive.add(list(run), None if sealed else debt)
        return added

    def finish(self) -> None:  # noqa: B027 - few sources need it
        """Called once all of its records are stored."""


def existing_archive(stores: Stores) -> Archive | None:
    """Opening an archive creates it, which a preview must not."""
    return stores.archive if stores.paths.archive.exists() else None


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


def check(sources: Sequence[Source], progress: Progress) -> int:
    """Raises at the first bad record. Returns how many records there are."""
    total = 0
    for source in sources:
        good = source.checked()
        while count := sum(1 for _ in islice(good, CHUNK_RECORDS)):
            total += count
            progress(count)
    return total


def preview(stores: Stores, sources: Sequence[Source], progress: Progress) -> Report:
    """Checks, and reports what `store` would do."""
    report, archive, seen = Report(), existing_archive(stores), CompactMap()
    for source in sources:
        for chunk in chunks(source.records(report)):
            missing = _missing(archive, chunk, report) if archive else chunk
            new = [record for record in missing if not seen.count(record.id)]
            report.present += len(missing) - len(new)
            report.count_added(new)
            progress(len(chunk))
    return report


def store(stores: Stores, sources: Sequence[Source], report: Report, progress: Progress) -> None:
    """Fills in `report` as it goes, so that it tells how far an interrupted import came."""
    configuration = stores.configuration()
    debt = stores.link.debt(configuration, check=True)
    for source in sources:
        for chunk in chunks(source.records(report)):
            missing = _missing(stores.archive, chunk, report)
            added = source.save(stores.archive, missing, debt)
            report.present += len(missing) - len(added)
            report.count_added(added)
            progress(len(chunk))
        source.finish()
    if debt:
        stores.link.note_use(configuration)
        offer(stores)


def _missing(archive: Archive, records: list[Record], report: Report) -> list[Record]:
    known = archive.known(record.id for record in records)
    absent = [record for record in records if record.id not in known]
    # Not by id alone: forgotten words may come back under a new one, from another file.
    missing = archive.tombstones.survivors(absent)
    report.present += len(records) - len(absent)
    report.forgotten += len(absent) - len(missing)
    return missing
