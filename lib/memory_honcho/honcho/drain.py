"""One pass over the outbox: what goes next, and what a failure means."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from ..base.guard import Guard
from ..errors import HonchoError, StorageError
from ..model.records import Deletion, Record, SessionDeletion, Sweep, Write
from ..settings.definitions import Settings
from ..settings.route import Server
from ..store.bookmarks import Bookmark
from ..store.health import Health
from ..store.writer import Writer
from . import wire
from .clients import Clients
from .outbox import Line, Outbox
from .sender import Sender
from .wire import SUSPECT_STATUSES

# After a request's own limit, how many times `timeout_seconds` Honcho is given to commit it.
SETTLE_TIMEOUTS = 4
# How often a write must fail alone, each time after a probe has gone through, before it is set aside.
STRIKES = 3


class Lane(NamedTuple):
    """Order matters only within one."""

    workspace: str
    name: str  # of a session, a card or a lone deletion

    def __str__(self) -> str:
        return f"{self.workspace}/{self.name}"


@dataclass(frozen=True, slots=True)
class _Queued:
    line: Line
    record: Record
    check: bool


def lane_of(item: Record | Deletion, workspace: str) -> Lane:
    unplaced = f"card of {item.peer}" if isinstance(item, Record | Sweep) else str(item)
    return Lane(workspace, item.conversation or unplaced)


class _UnsettledError(Exception):
    """An earlier request for this write may still commit."""


class _OutageError(HonchoError):
    """A probe has failed too, so the fault is not one write's."""


class Drain:
    """The caller holds the drain lock."""

    def __init__(
        self,
        writer: Writer,
        outbox: Outbox,
        clients: Clients,
        health: Health,
        guard: Guard,
        server: Server,
        settings: Settings,
        progress: Callable[[int], object],
    ) -> None:
        self._writer = writer
        self._archive = writer.archive
        self._outbox = outbox
        self._clients = clients
        self._health = health
        self._guard = guard
        self.server = server
        self._settings = settings
        self._progress = progress
        longest_doubt = clients.of(server).write_limit(wire.MAX_BATCH) + SETTLE_TIMEOUTS * server.timeout
        self._ledger = self._outbox.ledger.open(server.id, longest_doubt)
        self._removed = 0
        self._held: set[Lane] = set()  # lanes that get no further in this pass
        self._cut_short = False
        self.unsettled: set[Lane] = set()
        self.stuck: dict[Lane, HonchoError] = {}
        self.last_delivered: dict[str, Record] = {}  # by conversation, in the configured workspace

    @property
    def is_unfinished(self) -> bool:
        return bool(self.unsettled) or self._cut_short

    @property
    def is_complete(self) -> bool:
        return not (self._held or self._cut_short)

    def run(self, stopping: Callable[[], bool], *, skip_stuck: bool) -> None:
        """Raises on an outage. A lane that alone cannot go on is noted, and the others are drained."""
        size = self._outbox.size()
        if not size:
            return
        finished = False
        try:
            with closing(self._outbox.windows()) as windows:  # Windows cannot compact a file that is still open.
                for window in windows:
                    for lane, lines in self._lanes(window):
                        # New turns do not wait for a long run of erasures, but each pass makes some.
                        makes_way = self._removed and _only_erases(lines) and self._outbox.size() > size
                        if makes_way:
                            self._cut_short = True
                        if makes_way or (skip_stuck and str(lane) in self._ledger.stuck):
                            self._held.add(lane)
                        if lane not in self._held and not self._drain_lane(lane, lines, stopping):
                            self._cut_short = True
                            return
            finished = not self._held
            if finished:
                self._ledger.doubts, self._ledger.doubt_all, self._ledger.stuck = {}, False, []
        finally:
            if self._removed or finished:
                self._outbox.compact()
            self._outbox.ledger.save(self._ledger)

    def _lanes(self, window: Sequence[Line]) -> list[tuple[Lane, list[tuple[Line, Write]]]]:
        lanes: dict[Lane, list[tuple[Line, Write]]] = {}
        for line in window:
            if line.write is None:
                self._set_aside(line, "This line of the outbox is torn or damaged.")
                continue
            lane = lane_of(line.write.item, line.write.workspace or self.server.workspace)
            lanes.setdefault(lane, []).append((line, line.write))
        stuck = set(self._ledger.stuck)
        return sorted(lanes.items(), key=lambda lane: (str(lane[0]) in stuck, _only_erases(lane[1])))

    def _drain_lane(self, lane: Lane, lines: Sequence[tuple[Line, Write]], stopping: Callable[[], bool]) -> bool:
        """False if it was told to stop."""
        client = self._clients.of(replace(self.server, workspace=lane.workspace))
        sender = Sender(client, self._archive, self._settings, self._ledger)
        for step in _steps(lines):
            if stopping():
                return False
            try:
                if isinstance(step, list):
                    self._deliver(sender, step)
                else:
                    self._erase(sender, *step)
            except _UnsettledError:
                self.unsettled.add(lane)
            except HonchoError as error:
                of_messages = isinstance(step, list) and step[0].record.kind == "message"
                self.stuck[lane] = self._judge(lane, sender, error, of_messages)
            else:
                continue
            self._held.add(lane)
            return True
        self._ledger.stuck = [name for name in self._ledger.stuck if name != str(lane)]
        return True

    def _judge(self, lane: Lane, sender: Sender, error: HonchoError, of_messages: bool) -> HonchoError:
        """Why this lane alone is stuck. Raises if Honcho is failing the others too."""
        if error.status == 401 and lane.workspace != self.server.workspace:
            return HonchoError(f"Writes are waiting for the workspace {lane.workspace}. {error}")
        again = str(lane) in self._ledger.stuck
        if not again:
            self._ledger.stuck.append(str(lane))
        if isinstance(error, _OutageError) or error.status == 429:
            raise error
        if error.status == 404:
            sender.client.check()  # Raises if it is the address that is wrong.
            sender.undeclare(lane.name)
            return HonchoError(
                f"Honcho is still deleting the session {lane.name}. Its new turns wait for a few minutes."
            )
        if not of_messages:
            sender.client.check()
        elif again or error.status in SUSPECT_STATUSES:
            sender.prove_writable()
        else:
            raise error  # Most such faults pass by themselves, and are not worth a probe.
        return HonchoError(f"A write for {lane.name} is waiting, and holds up no other session. {error}")

    def _deliver(self, sender: Sender, batch: list[_Queued], strikes: int = 0) -> None:
        batch = self._still_owed(sender, batch)
        if not batch:
            return
        records = [queued.record for queued in batch]
        sender.declare(records)
        try:
            self._send(sender, records)
        except HonchoError as error:
            if error.status not in SUSPECT_STATUSES:
                raise
            if error.status != 422 and (len(batch) == 1 or not strikes):
                try:
                    sender.prove_writable()
                except HonchoError as outage:
                    raise _OutageError(str(outage), retry_after=outage.retry_after) from None
            if len(batch) > 1:
                self._deliver(sender, batch[: len(batch) // 2], 1)
                self._deliver(sender, batch[len(batch) // 2 :], 1)
            elif error.status != 422 and strikes < STRIKES:
                self._deliver(sender, batch, strikes + 1)
            else:
                self._set_aside(batch[0].line, str(error))
        else:
            self._confirm(batch)
            if sender.client.server == self.server and records[-1].kind != "card":
                self.last_delivered.pop(records[-1].conversation, None)
                self.last_delivered[records[-1].conversation] = records[-1]

    def _still_owed(self, sender: Sender, batch: list[_Queued]) -> list[_Queued]:
        """Drop what Honcho has, or must not have."""
        ledger = self._ledger
        forgotten: set[str] = set()
        with suppress(StorageError):  # Storing a turn reports a broken archive; delivery can do without it.
            forgotten = self._archive.tombstones.among(queued.record.id for queued in batch)
            if batch[0].record.kind == "conclusion":
                ended = self._archive.facts.ended([batch[0].record.id])
                forgotten |= ended - self._archive.owed.for_machines(ended)
        landed = {queued.record.id for queued in batch if not queued.check and ledger.has_confirmed(queued.record)}
        unsure = [
            queued.record
            for queued in batch
            if queued.record.id not in forgotten
            if queued.check or ledger.doubt_all or queued.record.id in ledger.doubts or queued.record.kind != "message"
        ]
        if unsure:
            landed |= sender.landed(unsure)
        not_landed = (queued.record.id for queued in batch if queued.record.id not in landed)
        if any(ledger.doubts.get(record_id, 0) > time.monotonic() for record_id in not_landed):
            raise _UnsettledError
        done = landed | forgotten
        self._confirm([queued for queued in batch if queued.record.id in done])
        return [queued for queued in batch if queued.record.id not in done]

    def _send(self, sender: Sender, records: Sequence[Record]) -> None:
        limit = sender.client.write_limit(sum(len(wire.parts_of(record)) for record in records))
        settled = time.monotonic() + limit + SETTLE_TIMEOUTS * self.server.timeout
        ids = [record.id for record in records]
        # On disk before the request leaves, so that a crash at any later point ends in a lookup.
        self._ledger.doubts.update(dict.fromkeys(ids, settled))
        self._outbox.ledger.save(self._ledger)
        try:
            sender.send(records)
        except HonchoError as error:
            if not error.unfinished:
                self._ledger.doubts.update(dict.fromkeys(ids, 0.0))
            raise

    def _erase(self, sender: Sender, line: Line, erasure: Deletion) -> None:
        try:
            has_more = isinstance(erasure, SessionDeletion) and self._rescue(sender, erasure.conversation)
            sender.erase(erasure)
            self._cut_short |= has_more  # Only now, or a deletion that keeps failing would be tried without a pause.
        except HonchoError as error:
            if error.status != 422:
                raise
            self._set_aside(line, str(error))
        else:
            self._remove([line])

    def _rescue(self, sender: Sender, conversation: str) -> bool:
        """What other machines have said there since it was forgotten would go with the session, so it is sent again."""
        client, assistant = sender.client, self._settings.ai_peer
        rescued = False
        messages = (page for page, _ in client.messages_after(conversation, Bookmark(), assistant))
        facts = [spare.item for spare in client.spares({"session_id": conversation}, assistant) if spare.item.traits]
        for page in chain(messages, [facts]):
            later = self._archive.tombstones.survivors([one for one in page if one.audience != "sealed"])
            if later:
                self._writer.download(later, client.server.id, {})
                self._archive.owed.owe([record.id for record in later], client.server.workspace)
                self._outbox.hand_over()
                rescued = True
        return rescued

    def _confirm(self, batch: Sequence[_Queued]) -> None:
        if batch:
            self._remove([queued.line for queued in batch])
            self._ledger.confirm(queued.record for queued in batch)

    def _remove(self, lines: Sequence[Line]) -> None:
        self._outbox.remove(lines)
        self._removed += len(lines)
        self._progress(len(lines))

    def _set_aside(self, line: Line, reason: str) -> None:
        self._outbox.set_aside(line, reason)
        self._removed += 1
        self._health.count("set_aside")
        self._guard.log(f"Set a write aside: {reason}")


def _only_erases(lines: Sequence[tuple[Line, Write]]) -> bool:
    return not any(isinstance(write.item, Record) for _, write in lines)


def _steps(lines: Sequence[tuple[Line, Write]]) -> Iterator[list[_Queued] | tuple[Line, Deletion]]:
    """Full batches of messages, and every other write alone. A message's parts share a batch, so it lands whole."""
    batch: dict[str, _Queued] = {}
    parts = 0
    for line, write in lines:
        item = write.item
        size = len(wire.parts_of(item)) if isinstance(item, Record) and item.kind == "message" else wire.MAX_BATCH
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
