"""The one write path. Turns, tools, imports and erasures all go through `commit`."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from ..base.guard import Guard
from ..errors import BusyError
from ..honcho.outbox import LedgerFile, Outbox
from ..model.records import Record, Write
from . import learning, records
from .archive import Archive
from .changes import Change, Committed
from .database import BUSY_SECONDS

HAND_OVER_CHUNK = 500


@dataclass(frozen=True)
class Writer:
    archive: Archive
    outbox: Outbox
    ledger: LedgerFile
    guard: Guard
    on_commit: Callable[[Change], object]

    def commit(self, change: Change, patience: float = BUSY_SECONDS) -> Committed:
        """Check against what was forgotten, store, index and owe Honcho: durably, and all or nothing."""
        with self.archive.database.transaction(patience=patience, small_steps=not change.rename) as db:
            if change.claim and not self.archive.chats.admit_within(db, change.claim):
                return Committed(refused=True)
            if change.lesson and learning.is_stale(db, change.lesson):
                return Committed(refused=True)
            committed = records.apply(db, change)
        if change.terms:
            # What is owed is safe already, and delivery hands over whatever this cannot.
            with self.guard("queueing for Honcho"), suppress(BusyError):
                self.hand_over(committed.added)
        self.on_commit(change)
        return committed

    def hand_over(self, fresh: Collection[Record] = ()) -> None:
        """Move what the archive owes Honcho into the outbox.

        Anything but a `fresh` record may have been moved before, by a process that died before clearing it.
        """
        owed, fresh = self.archive.owed, set(fresh)
        while owed.oldest(1):
            with self.outbox.appending():
                if writes := owed.oldest(HAND_OVER_CHUNK):
                    self._append(one if one.item in fresh else replace(one, check=True) for one in writes.values())
                    owed.clear_through(max(writes))

    def undelivered(self, *, rejected: bool = False) -> set[str]:
        """The ids of the records that wait for Honcho. Raises BusyError while they are being delivered."""
        ids = set(self.archive.owed.record_ids())  # First, since writes move from here to the outbox.
        if (rejected and self.outbox.rejected()) or not self.outbox.is_empty():
            with self.outbox.draining(0.2):
                ids |= {one.item.id for one in self.outbox.writes(rejected=rejected) if isinstance(one.item, Record)}
        return ids

    def queue_unarchived(self, writes: Iterable[Write]) -> None:
        """A damaged archive need not keep turns from Honcho."""
        with self.outbox.appending():
            self._append(writes)

    def _append(self, writes: Iterable[Write]) -> None:
        if self.outbox.is_empty():
            self.ledger.begin()
        self.outbox.append(writes)
