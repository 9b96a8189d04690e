"""Carries out the plan that was shown, and then takes the bytes of what was erased out of every file."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..errors import PlanChangedError
from ..model.plan import Plan
from ..model.records import Terms
from ..scheduler import Job, Stopping, Written
from ..settings.route import Route
from ..settings.sources import Configuration
from ..store import state
from ..store.counters import ERASURES, REMOVALS
from ..store.health import Health
from ..store.hook_turns import HookTurns
from ..store.secrets import ChatSecrets
from ..store.waiting import WaitingTurns
from ..store.writer import Writer

if TYPE_CHECKING:
    from ..honcho.link import Honcho

_SCRUBBED = "erasures scrubbed"
# For each counter, how far the archive has been compacted. A scrub deletes text too.
_COMPACTED = {REMOVALS: "removals compacted", _SCRUBBED: "scrubs compacted"}


@dataclass
class Eraser(Job):
    """An erasure's own transaction notes that the files are due to be cleared, so no kill can skip that."""

    doing = "clearing out what was erased"

    writer: Writer
    health: Health
    waiting: WaitingTurns
    hook_turns: HookTurns
    secrets: ChatSecrets
    honcho_on: Callable[[Route], "Honcho | None"]

    def erase(self, shown: Plan, plan_again: Callable[[], Plan], configuration: Configuration) -> None:
        """Raises, and erases nothing, if the same choice would now take anything else."""
        route = configuration.route
        honcho = self.honcho_on(route)
        with honcho.paused() if honcho else nullcontext():
            plan = plan_again()
            if plan.version != shown.version:
                raise PlanChangedError
            deletions = honcho.deletions_for(plan, configuration.settings) if honcho else []
            self.writer.erase(plan, Terms.on(route), deletions, as_shown=True)
        self.clear_files(route, wait=-1)

    def follows(self, written: Written) -> bool:
        return written.removed

    def run(self, configuration: Configuration, stopping: Stopping) -> None:
        self.clear_files(configuration.route, wait=0)

    def is_due(self) -> bool:
        return self.writer.archive.exists() and bool(self._due(ERASURES, _SCRUBBED) or self._uncompacted())

    def clear_files(self, route: Route, wait: float) -> None:
        """`wait` limits the wait for another process that is delivering, or is at this too."""
        archive = self.writer.archive
        self.hook_turns.expire()
        self.secrets.expire()
        if not archive.exists():
            return
        erasures = self._due(ERASURES, _SCRUBBED)
        if erasures:
            archive.learning.scrub()
            archive.chats.clear_briefings()
            archive.given.scrub()
            archive.remove_what_the_upgrade_left()
            self.health.clear_recall()
            self.waiting.remove_drafts()
            self.hook_turns.scrub(archive.tombstones.survivors)
            self.secrets.scrub(archive.tombstones.survivors)
            honcho = self.honcho_on(route)
            if honcho:
                honcho.scrub(wait)
            archive.counters.advance(_SCRUBBED, erasures)
        if self._uncompacted():
            with archive.compacting(wait):
                uncompacted = self._uncompacted()  # Whoever had the lock may have done it.
                if _COMPACTED[REMOVALS] in uncompacted:
                    archive.inventory.compact()
                elif uncompacted:
                    state.compact(archive.database)
                for cursor, count in uncompacted.items():
                    archive.counters.advance(cursor, count)

    def _uncompacted(self) -> dict[str, int]:
        """Each cursor that is behind, and where it is to be."""
        due = {cursor: self._due(counter, cursor) for counter, cursor in _COMPACTED.items()}
        return {cursor: count for cursor, count in due.items() if count}

    def _due(self, counter: str, cursor: str) -> int:
        """The counter's value if the cursor has not reached it, and otherwise 0."""
        count, done = self.writer.archive.counters.read(counter, cursor)
        return count if done < count else 0
