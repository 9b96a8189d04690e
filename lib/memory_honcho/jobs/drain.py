"""One pass over the outbox. The caller holds the drain lock."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace

from ..api.parts import Stores
from ..config.settings import Settings
from ..errors import HonchoError, StorageError
from ..honcho import wire
from ..honcho.server import Server
from ..model.records import Erasure, Record, Sweep, Write
from ..store.ledger import ledger_file, open_ledger
from ..store.outbox import Line
from .sender import Sender

# After a request's own limit, how many times `timeout_seconds` Honcho is given to commit it.
SETTLE_TIMEOUTS = 4
# Statuses that may be about one write's content. Only 422 says so for certain.
SUSPECT_STATUSES = (400, 403, 413, 422, 500)
# How often a write must fail alone, each time after a probe has gone through, before it is set aside.
STRIKES = 3

Lane = tuple[str, str]  # A workspace and a session or card. Order matters only within one.


@dataclass(frozen=True, slots=True)
class _Queued:
    line: Line
    record: Record
    check: bool


class _UnsettledError(Exception):
    """An earlier request for this write may still commit."""


class Drain:
    def __init__(self, stores: Stores, server: Server, settings: Settings, progress: Callable[[int], object]) -> None:
        self._stores, self._server, self._settings, self._progress = stores, server, settings, progress
        self._file = ledger_file(stores.paths)
        self._ledger = open_ledger(self._file, server.id)
        self._removed = 0
        self.unsettled: set[Lane] = set()
        self.blocked: dict[Lane, HonchoError] = {}
        self.last_delivered: dict[str, Record] = {}  # by conversation, in the configured workspace

    def run(self) -> None:
        """Raises on an outage. A lane that alone cannot go on is noted, and the others are drained."""
        outbox = self._stores.outbox
        if outbox.is_empty():
            return
        finished = False
        try:
            with closing(outbox.windows()) as windows:  # Windows cannot compact a file that is still open.
                for window in windows:
                    for lane, lines in self._lanes(window).items():
                        if lane not in self.unsettled and lane not in self.blocked:
                            self._drain_lane(lane, lines)
            if finished := not (self.unsettled or self.blocked):
                self._ledger.doubts, self._ledger.doubt_all = {}, False
        finally:
            if self._removed or finished:
                outbox.compact()
            self._file.write(self._ledger)

    def _lanes(self, window: Sequence[Line]) -> dict[Lane, list[tuple[Line, Write]]]:
        lanes: dict[Lane, list[tuple[Line, Write]]] = {}
        for line in window:
            if line.write is None:
                self._set_aside(line, "This line of the outbox is torn or damaged.")
                continue
            item = line.write.item
            name = item.conversation or (f"card of {item.peer}" if isinstance(item, Record | Sweep) else "")
            lanes.setdefault((line.write.workspace or self._server.workspace, name), []).append((line, line.write))
        return lanes

    def _drain_lane(self, lane: Lane, lines: Sequence[tuple[Line, Write]]) -> None:
        workspace, conversation = lane
        client = self._stores.link.client(replace(self._server, workspace=workspace))
        sender = Sender(client, self._stores.archive, self._settings, self._ledger)
        try:
            for step in _steps(lines):
                if isinstance(step, list):
                    self._deliver(sender, step)
                else:
                    self._erase(sender, *step)
        except _UnsettledError:
            self.unsettled.add(lane)
        except HonchoError as error:
            if error.status == 404:
                client.check()  # Raises if it is the address that is wrong.
                sender.undeclare(conversation)
                self.blocked[lane] = HonchoError(
                    f"Honcho is still deleting the session {conversation}. Its new turns wait for a few minutes."
                )
            elif error.status == 401 and workspace != self._server.workspace:
                self.blocked[lane] = HonchoError(f"Writes are waiting for the workspace {workspace}. {error}")
            else:
                raise

    def _deliver(self, sender: Sender, batch: list[_Queued], strikes: int = 0) -> None:
        if not (batch := self._still_owed(sender, batch)):
            return
        records = [queued.record for queued in batch]
        sender.declare(records)
        try:
            self._send(sender, records)
        except HonchoError as error:
            if error.status not in SUSPECT_STATUSES:
                raise
            if error.status != 422 and (len(batch) == 1 or not strikes):
                sender.prove_writable()
            if len(batch) > 1:
                self._deliver(sender, batch[: len(batch) // 2], 1)
                self._deliver(sender, batch[len(batch) // 2 :], 1)
            elif error.status != 422 and strikes < STRIKES:
                self._deliver(sender, batch, strikes + 1)
            else:
                self._set_aside(batch[0].line, str(error))
        else:
            self._confirm(batch)
            if sender.client.server == self._server and records[-1].kind != "card":
                self.last_delivered.pop(records[-1].conversation, None)
                self.last_delivered[records[-1].conversation] = records[-1]

    def _still_owed(self, sender: Sender, batch: list[_Queued]) -> list[_Queued]:
        """Drop what Honcho has, or must not have."""
        ledger, forgotten = self._ledger, set()
        with suppress(StorageError):  # The keeper reports a broken archive; delivery can do without it.
            forgotten = self._stores.archive.tombstones.among(queued.record.id for queued in batch)
        landed = {queued.record.id for queued in batch if not queued.check and ledger.has_confirmed(queued.record)}
        unsure = [
            queued.record
            for queued in batch
            if queued.record.id not in forgotten
            if queued.check or ledger.doubt_all or queued.record.id in ledger.doubts or queued.record.kind != "message"
        ]
        landed |= sender.landed(unsure) if unsure else set()
        if any(ledger.doubts.get(q.record.id, 0) > time.time() for q in batch if q.record.id not in landed):
            raise _UnsettledError
        self._confirm([queued for queued in batch if queued.record.id in landed or queued.record.id in forgotten])
        return [queued for queued in batch if queued.record.id not in landed and queued.record.id not in forgotten]

    def _send(self, sender: Sender, records: Sequence[Record]) -> None:
        limit = sender.client.write_limit(sum(len(wire.parts_of(record)) for record in records))
        settled = time.time() + limit + SETTLE_TIMEOUTS * self._server.timeout
        ids = [record.id for record in records]
        # On disk before the request leaves, so that a crash at any later point ends in a lookup.
        self._ledger.doubts.update(dict.fromkeys(ids, settled))
        self._file.write(self._ledger)
        try:
            sender.send(records)
        except HonchoError as error:
            if not error.unfinished:
                self._ledger.doubts.update(dict.fromkeys(ids, 0.0))
            raise

    def _erase(self, sender: Sender, line: Line, erasure: Erasure) -> None:
        try:
            sender.erase(erasure)
        except HonchoError as error:
            if error.status != 422:
                raise
            self._set_aside(line, str(error))
        else:
            self._remove([line])

    def _confirm(self, batch: Sequence[_Queued]) -> None:
        if batch:
            self._remove([queued.line for queued in batch])
            self._ledger.confirm(queued.record for queued in batch)

    def _remove(self, lines: Sequence[Line]) -> None:
        self._stores.outbox.remove(lines)
        self._removed += len(lines)
        self._progress(len(lines))

    def _set_aside(self, line: Line, reason: str) -> None:
        self._stores.outbox.set_aside(line, reason)
        self._removed += 1
        self._stores.health.count("set_aside")
        self._stores.guard.log(f"Set a write aside: {reason}")


def _steps(lines: Sequence[tuple[Line, Write]]) -> Iterator[list[_Queued] | tuple[Line, Erasure]]:
    """Full batches of messages, and every other write alone. A message's parts share a batch, so it lands whole."""
    batch: dict[str, _Queued] = {}
    parts = 0
    for line, write in lines:
        item = write.item
        is_message = isinstance(item, Record) and item.kind == "message"
        size = len(wire.parts_of(item)) if isinstance(item, Record) and is_message else wire.MAX_BATCH
        if batch and (parts + size > wire.MAX_BATCH or (isinstance(item, Record) and item.id in batch)):
            yield list(batch.values())
            batch, parts = {}, 0
        if isinstance(item, Record):
            batch[item.id] = _Queued(line, item, write.check)
            parts += size
        else:
            yield line, item
    if batch:
        yield list(batch.values())
