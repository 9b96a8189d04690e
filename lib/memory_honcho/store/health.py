"""`health.json`: whether Honcho is down, what has been missed or lost, and what the operator has been told."""

import random
import time
from collections.abc import Callable

from pydantic import BaseModel

from ..base.files import Document, JsonFile, remove_drafts
from ..config.paths import Paths
from ..errors import HonchoError

FIRST_RETRY_SECONDS = 0.5
MAX_RETRY_SECONDS = 60.0
MAX_RETRY_AFTER_SECONDS = 3600.0


def backoff(failures: int, jitter: float, retry_after: float = 0) -> float:
    """Seconds until the next attempt. `jitter` is between 0 and 1."""
    delay = min(FIRST_RETRY_SECONDS * 2.0 ** min(failures - 1, 32), MAX_RETRY_SECONDS)
    return max(delay * (1 - jitter / 4), min(retry_after, MAX_RETRY_AFTER_SECONDS))


class Outage(BaseModel):
    route: str  # a digest of the address and key, so that correcting either ends the wait
    cause: str
    since: float
    failures: int
    retry_at: float


class State(Document):
    outage: Outage | None = None
    outage_told: bool = False
    rejects_told: int = 0
    counters: dict[str, int] = {}
    last_recall: str = ""
    last_recall_at: float = 0


class Health:
    def __init__(self, paths: Paths) -> None:
        self._file = JsonFile(paths.health, State)

    def read(self) -> State:
        return self._file.read()

    def count(self, what: str, amount: int = 1) -> None:
        with self._file.edit() as state:
            state.counters[what] = state.counters.get(what, 0) + amount

    def outage(self, route: str) -> Outage | None:
        outage = self.read().outage
        return outage if outage and outage.route == route else None

    def is_down(self, route: str) -> bool:
        """An outage that no worker has looked at lately, after a restart say, proves nothing."""
        outage = self.outage(route)
        return outage is not None and time.time() < outage.retry_at + MAX_RETRY_SECONDS

    def note_failure(self, route: str, error: HonchoError) -> Outage:
        with self._file.edit() as state:
            earlier, now = self.outage(route), time.time()
            failures = earlier.failures + 1 if earlier else 1
            state.outage = Outage(
                route=route,
                cause=str(error),
                since=earlier.since if earlier else now,
                failures=failures,
                retry_at=now + backoff(failures, random.random(), error.retry_after),
            )
            return state.outage

    def end_outage(self, *, quietly: bool = False) -> None:
        if self.read().outage:
            with self._file.edit() as state:
                state.outage = None
                state.outage_told = state.outage_told and not quietly

    def note_recall(self, block: str, *, misses: int, still_true: Callable[[], bool]) -> None:
        with self._file.edit() as state:
            if misses:
                state.counters["recall_misses"] = state.counters.get("recall_misses", 0) + misses
            if block and still_true():
                state.last_recall, state.last_recall_at = block, time.time()

    def clear_recall(self) -> None:
        with self._file.edit() as state:
            remove_drafts(self._file.path)
            state.last_recall, state.last_recall_at = "", 0

    def untold(self) -> list[str]:
        """One notice when an outage starts, one when it ends, and one for each batch of rejects."""
        if not _news(self.read()):
            return []
        with self._file.edit() as state:
            news = _news(state)
            state.outage_told, state.rejects_told = (
                state.outage is not None,
                state.counters.get("set_aside", 0),
            )
            return news


def _news(state: State) -> list[str]:
    news = []
    if state.outage and not state.outage_told:
        news.append(f"{state.outage.cause} Turns are kept on this machine, and sent when Honcho can be reached.")
    elif state.outage_told and not state.outage:
        news.append("Honcho is back, and is getting the turns that waited.")
    if (rejects := state.counters.get("set_aside", 0) - state.rejects_told) > 0:
        news.append(f"{rejects} write(s) could not be sent to Honcho and were set aside. See `memory-honcho doctor`.")
    return news
