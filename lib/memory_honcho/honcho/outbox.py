"""The queue to Honcho: `outbox.jsonl`, `rejected.jsonl` for what it refused, and the ledger of what it has confirmed.

They are files, and not tables, so that they can be read by hand, and delivered while the archive is damaged.
A confirmed line is overwritten with spaces where it stands. That needs no free space and no cursor that
could be lost, and the blanks are squeezed out once, when a drain ends.
"""

import json
import os
import re
import time
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import TypeAdapter

from ..base.clock import Moment, seconds_until
from ..base.containers import keep_last
from ..base.files import (
    FORMAT_VERSION,
    Document,
    JsonFile,
    lock,
    open_to_append,
    patiently,
    refuse_newer,
    remove_drafts,
    replace_file,
)
from ..errors import StorageError, storage_errors
from ..model.records import FIELDS, Record, Write
from ..settings.paths import Paths
from ..store.owed import OwedWrites

LOCK_SECONDS = 5
HAND_OVER_CHUNK = 500
# What a drain holds in memory at once.
WINDOW_LINES = 5_000
WINDOW_BYTES = 8_000_000
# What the ledger remembers.
MAX_TURNS = 500
MAX_MEMBERS = 2_000

_WRITE = TypeAdapter(Write)


@dataclass(frozen=True, slots=True)
class Line:
    offset: int
    raw: bytes
    write: Write | None  # None when the line is torn or damaged

    @property
    def reason(self) -> str:
        """Why a line of rejected.jsonl was set aside."""
        with suppress(ValueError, LookupError, TypeError):
            return str(json.loads(self.raw)["reason"])
        return ""


def _encode(fields: dict[str, Any]) -> bytes:
    return json.dumps({"version": FORMAT_VERSION, **fields}, ensure_ascii=False).encode() + b"\n"


def _fields(write: Write) -> dict[str, Any]:
    item = write.item
    fields = {name: getattr(item, name) for name in FIELDS} if isinstance(item, Record) else asdict(item)
    return {"item": fields, "workspace": write.workspace, "check": write.check}


def _read(path: Path) -> Iterator[Line]:
    offset = 0
    for raw in _raw_lines(path):
        if not raw.isspace():
            try:
                fields = json.loads(raw)
                refuse_newer(fields, path)
                write = _WRITE.validate_python(fields)
            except (ValueError, RecursionError):
                write = None
            yield Line(offset, raw, write)
        offset += len(raw)


def _raw_lines(path: Path) -> Iterator[bytes]:
    with storage_errors(path):
        if path.exists():
            with patiently(lambda: path.open("rb")) as file:
                yield from file


def _append(path: Path, lines: Iterable[bytes]) -> None:
    """Add all of the lines, durably, or none of them."""
    with storage_errors(path), open_to_append(path) as file:
        size = file.seek(0, os.SEEK_END)
        data = memoryview(_prepare_end(file, size, path) + b"".join(lines))
        try:
            while data:
                data = data[file.write(data) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            raise


def _prepare_end(file: BinaryIO, size: int, path: Path) -> bytes:
    file.seek(0)
    version = re.match(rb'\s*\{"version": ?(\d+)', file.read(32))
    if version:
        refuse_newer({"version": int(version[1])}, path)
    file.seek(max(size - 1, 0))
    return b"" if file.read(1) in (b"", b"\n") else b"\n"  # A torn line must not swallow the next one.


class Ledger(Document):
    """`synced_turns.json`: what one server has confirmed lately, and which writes may or may not have landed."""

    server: str = ""
    # Turn id to its messages' ids.
    turns: dict[str, list[str]] = {}
    # Record id to the time after which a request for it can no longer commit.
    doubts: dict[str, float] = {}
    # The ledger was lost, so everything that waits is in doubt.
    doubt_all: bool = False
    # "workspace/session/peer" to the observation flags that Honcho was given.
    members: dict[str, tuple[bool, bool]] = {}
    # Lanes whose last write failed. They go last, so that none can keep the others from their turn.
    stuck: list[str] = []
    saved: Moment | None = None

    def confirm(self, records: Iterable[Record]) -> None:
        for record in records:
            self.doubts.pop(record.id, None)
            if record.turn:
                self.turns[record.turn] = [*self.turns.pop(record.turn, [])[-7:], record.id]
        keep_last(self.turns, MAX_TURNS)
        keep_last(self.members, MAX_MEMBERS)

    def has_confirmed(self, record: Record) -> bool:
        return record.id in self.turns.get(record.turn, ())


class LedgerFile:
    def __init__(self, paths: Paths) -> None:
        self._file = JsonFile(paths.ledger, Ledger, durable=True)

    def begin(self) -> None:
        """From here on, a missing ledger is a lost one."""
        if not self._file.path.exists():
            self._file.write(Ledger())

    def open(self, server: str, longest_doubt: float) -> Ledger:
        """Its doubts are on the monotonic clock until it is saved."""
        saved = self._file.find() or Ledger(doubt_all=True)
        left = {
            name: min(seconds_until(at, saved.saved, longest_doubt), longest_doubt) for name, at in saved.doubts.items()
        }
        # Doubts carry over, as a new address may be the old server's. They only ever cause a lookup.
        if saved.server == server:
            ledger = saved.model_copy(deep=True)
        else:
            ledger = Ledger(server=server, doubt_all=saved.doubt_all)
        ledger.doubts = {name: time.monotonic() + seconds for name, seconds in left.items()}
        return ledger

    def save(self, ledger: Ledger) -> None:
        now = Moment.now()
        doubts = {name: now.wall + at - now.steady if at > now.steady else 0.0 for name, at in ledger.doubts.items()}
        self._file.write(ledger.model_copy(update={"doubts": doubts, "saved": now}))


class Outbox:
    def __init__(self, paths: Paths, owed: OwedWrites) -> None:
        self.ledger = LedgerFile(paths)
        self._owed = owed
        self._path = paths.outbox
        self._rejected = paths.rejected

    def appending(self) -> AbstractContextManager[None]:
        """The short lock, which `append` needs."""
        return lock(self._path, LOCK_SECONDS)

    def draining(self, timeout: float) -> AbstractContextManager[None]:
        """The long lock, which everything that changes or removes a line needs."""
        return lock(self._path.with_name("drain"), timeout)

    def hand_over(self, fresh: Collection[Record] = ()) -> None:
        """Take in what the archive owes Honcho.

        Anything but a `fresh` record may have been taken before, by a process that died before clearing it.
        """
        fresh = set(fresh)
        while self._owed.oldest(1):
            with self.appending():
                writes = self._owed.oldest(HAND_OVER_CHUNK)
                if writes:
                    self.append(one if one.item in fresh else replace(one, check=True) for one in writes.values())
                    self._owed.clear_through(max(writes))

    def undelivered(self, *, rejected: bool = False) -> set[str]:
        """The ids of the records that wait for Honcho. Raises BusyError while they are being delivered."""
        ids = set(self._owed.record_ids())  # First, since writes move from there to here.
        if (rejected and self.rejected()) or not self.is_empty():
            with self.draining(0.2):
                ids |= {record.id for record in self.records(rejected=rejected)}
        return ids

    def records(self, *, rejected: bool) -> Iterator[Record]:
        return (write.item for write in self.writes(rejected=rejected) if isinstance(write.item, Record))

    def append(self, writes: Iterable[Write]) -> None:
        if self.is_empty():
            self.ledger.begin()
        _append(self._path, (_encode(_fields(write)) for write in writes))

    def size(self) -> int:
        with storage_errors(self._path):
            return self._path.stat().st_size if self._path.exists() else 0

    def is_empty(self) -> bool:
        return not self.size()

    def pending(self) -> int:
        """The writes that Honcho has not confirmed. Those in the file can be counted without the archive."""
        pending = sum(not raw.isspace() for raw in _raw_lines(self._path))
        with suppress(StorageError):
            pending += self._owed.count()
        return pending

    def lines(self) -> Iterator[Line]:
        return _read(self._path)

    def writes(self, *, rejected: bool) -> Iterator[Write]:
        """The oldest first. With `rejected`, those that were set aside too."""
        lines = chain(_read(self._rejected) if rejected else (), _read(self._path))
        return (line.write for line in lines if line.write)

    def windows(self) -> Generator[list[Line], None, None]:
        """The lines that are there now. One that is appended meanwhile may be half written, and waits."""
        with self.appending():
            end = self.size()
        window: list[Line] = []
        for line in _read(self._path):
            if line.offset >= end:
                break
            window.append(line)
            if len(window) >= WINDOW_LINES or line.offset - window[0].offset >= WINDOW_BYTES:
                yield window
                window = []
        if window:
            yield window

    def remove(self, lines: Iterable[Line]) -> None:
        with storage_errors(self._path), self._path.open("r+b") as file:
            for line in lines:
                file.seek(line.offset)
                file.write(b" " * len(line.raw.rstrip(b"\n")))
            file.flush()
            os.fsync(file.fileno())

    def compact(self) -> None:
        with self.appending(), storage_errors(self._path):
            remove_drafts(self._path)
            if all(raw.isspace() for raw in _raw_lines(self._path)):
                os.truncate(self._path, 0)
            else:
                replace_file(self._path, (raw for raw in _raw_lines(self._path) if not raw.isspace()))

    def set_aside(self, line: Line, reason: str) -> None:
        fields = _fields(line.write) if line.write else {"damaged": line.raw.decode(errors="replace").strip()}
        _append(self._rejected, [_encode({"reason": reason, **fields})])
        self.remove([line])

    def rejected(self) -> int:
        return sum(not raw.isspace() for raw in _raw_lines(self._rejected))

    def retry_rejected(self) -> None:
        """Put what was set aside back in the queue. Damaged lines stay where they are."""
        lines = list(_read(self._rejected))
        writes = [Write(line.write.item, line.write.workspace, check=True) for line in lines if line.write]
        if writes:
            with self.appending():
                self.append(writes)
            replace_file(self._rejected, (line.raw for line in lines if not line.write))

    def rejected_lines(self) -> Iterator[Line]:
        return _read(self._rejected)

    def scrub(self, doomed: Callable[[Line], bool], wait: float) -> None:
        if not (self._path.exists() or self._rejected.exists()):
            return
        with self.draining(wait), self.appending():
            for path in filter(Path.exists, (self._path, self._rejected)):
                remove_drafts(path)
                replace_file(path, (line.raw for line in _read(path) if not doomed(line)))
