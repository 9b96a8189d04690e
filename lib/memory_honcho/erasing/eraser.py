"""Takes the bytes of what was erased out of every file. The erasure notes that this is due, so no kill can skip it."""

from dataclasses import dataclass

from ..capture.hook_turns import PendingTurns
from ..honcho.cache import Cache
from ..honcho.outbox import Line, Outbox
from ..model.records import Record
from ..scheduler import Job, Stopping
from ..settings.sources import Configuration
from ..store.archive import Archive
from ..store.changes import Change
from ..store.counters import ERASURES, REMOVALS
from ..store.health import Health
from ..store.waiting import WaitingTurns

_SCRUBBED, _COMPACTED = "erasures scrubbed", "removals compacted"


@dataclass
class Purging(Job):
    doing = "clearing out what was erased"

    archive: Archive
    outbox: Outbox
    cache: Cache
    health: Health
    waiting: WaitingTurns
    pending: PendingTurns

    def follows(self, change: Change) -> bool:
        return change.erases or bool(change.drop)

    def run(self, configuration: Configuration, stopping: Stopping) -> None:
        self.finish(wait=0)

    def finish(self, wait: float) -> None:
        """`wait` limits the wait for another process that is delivering or purging."""
        archive = self.archive
        self.pending.expire()
        if not archive.exists():
            return
        erasures, scrubbed = archive.counters.read(ERASURES, _SCRUBBED)
        if scrubbed < erasures:
            self.cache.scrub()
            archive.learning.scrub()
            archive.chats.clear_briefings()
            archive.remove_upgrade_backup()
            self.health.clear_recall()
            self.waiting.remove_drafts()
            self.pending.scrub(archive.tombstones.survivors)
            self.outbox.scrub(self._is_forgotten, wait)
            archive.counters.advance(_SCRUBBED, erasures)
        if self._removals_due():
            with archive.compacting(wait):
                if removals := self._removals_due():
                    archive.inventory.compact()
                    archive.counters.advance(_COMPACTED, removals)

    def _removals_due(self) -> int:
        removals, compacted = self.archive.counters.read(REMOVALS, _COMPACTED)
        return removals if compacted < removals else 0

    def _is_forgotten(self, line: Line) -> bool:
        # Nobody can tell whose a torn line was, and its whole original is in the archive.
        item = line.write.item if line.write else None
        return item is None or (isinstance(item, Record) and bool(self.archive.tombstones.among([item.id])))
