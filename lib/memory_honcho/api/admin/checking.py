"""`status`, which makes no request, and `doctor`'s checks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ...errors import Check, MemoryHonchoError
from ...store.health import COUNTED
from .studying import LearningStatus, Studying
from .syncing import Freshness, Syncing


@dataclass(frozen=True)
class HonchoStatus:
    address: str = ""
    workspace: str = ""
    outage: str = ""
    since: float = 0


@dataclass(frozen=True)
class Status:
    data: str
    peer: str
    recall_mode: str
    capture: bool
    embedding_model: str | None
    archive: dict[str, int]
    honcho: HonchoStatus | None
    pending: int
    rejected: int
    waiting: int  # turns that the archive has not taken yet
    counters: dict[str, int]
    last_recall: float
    problems: tuple[str, ...]
    learning: LearningStatus
    sync: Freshness | None

    @property
    def counted(self) -> dict[str, int]:
        """What has been missed or dropped, by its reason in words."""
        return {COUNTED.get(name, name): count for name, count in self.counters.items() if count}


class Checking(Studying, Syncing):
    def status(self) -> Status:
        """One screen of state. It makes no request."""
        parts, settings, route = self._parts, self.configuration.settings, self.configuration.route
        health, honcho = parts.health.read(), HonchoStatus(outage=route.problem) if route else None
        if route.server:
            trouble = (outage.cause, outage.since) if (outage := parts.health.outage(route)) else ("", 0.0)
            honcho = HonchoStatus(route.server.address, route.server.workspace, *trouble)
        return Status(
            data=str(parts.paths.data),
            peer=settings.peer_name,
            recall_mode=settings.recall_mode,
            capture=settings.capture,
            embedding_model=settings.embedding_model,
            archive=self._archive.inventory.counts(),
            honcho=honcho,
            pending=parts.pending(),
            rejected=parts.outbox.rejected(),
            waiting=len(parts.turns),
            counters=dict.fromkeys(COUNTED, 0) | health.counters,
            last_recall=health.last_recall_at,
            problems=self.configuration.problems,
            learning=self.learning(),
            sync=self.freshness(),
        )

    def checks(self, host: Callable[[], Iterable[Check]] = tuple) -> list[Check]:
        """Check everything in order, each failure with its fix. `host` gives an installer's own checks."""
        from .examination import Examination

        checks: list[Check] = []
        parts = Examination(self._parts, self.configuration).parts(host) | {"learning": self._check_learning}
        for name, part in parts.items():
            try:
                checks.extend(part())
            except MemoryHonchoError as error:  # Such an error holds its own fix.
                repeated = any(check.detail == str(error) for check in checks)
                failure = Check(name, "failed", str(error), exit_code=error.exit_code)
                checks.append(Check(name, "skipped", "See above.") if repeated else failure)
        return checks

    def reindex(self) -> None:
        """Build the word index anew."""
        self._archive.inventory.rebuild_index()
