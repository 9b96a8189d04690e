"""`health.json`: whether Honcho is down, what has been missed or lost, and what the operator has been told."""

import random
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import ExitStack, suppress

from pydantic import BaseModel

from ..base.clock import MAX_RETRY_SECONDS, Moment, backoff, seconds_until
from ..base.files import Document, JsonFile, remove_drafts
from ..errors import HonchoError, StorageError
from ..settings.paths import Paths
from ..settings.route import Route

COUNTED = {
    "recall_misses": "recalls that lacked a part",
    "set_aside": "writes set aside",
    "too_long": "messages too long to store",
    "no_settings": "turns dropped while the settings could not be read",
    "no_sender": "turns dropped for naming no session or conversation",
    "other_audience": "turns dropped for being in somebody else's session",
    "asked_to_forget": "messages cut for naming what their turn had erased",
    "unpaired": "turns that hooks lost to a full disk, or whose prompt they did not have",
    "overflow": "turns dropped while the disk took none",
    "failed": "messages or turns dropped by a fault of ours",
}


class Outage(BaseModel):
    route: str  # a digest of the address and key, so that correcting either ends the wait
    cause: str
    since: float
    failures: int
    retry_at: float
    noted: Moment | None = None

    @property
    def seconds_left(self) -> float:
        return seconds_until(self.retry_at, self.noted, MAX_RETRY_SECONDS)


class State(Document):
    outage: Outage | None = None
    outage_told: bool = False
    rejects_told: int = 0
    counters: dict[str, int] = {}
    last_recall: str = ""
    last_recall_at: float = 0


class Health:
    def __init__(self, paths: Paths) -> None:
        self._file, self._folder = JsonFile(paths.health, State), paths.folder
        self._uncounted: deque[str] = deque()

    def read(self) -> State:
        return self._file.read()

    def count(self, what: str, *, now: bool = True) -> None:
        """A count that the disk will not take is saved with a later one."""
        self._uncounted.append(what)
        if now:
            with suppress(StorageError):
                self.save_counts()

    def save_counts(self) -> None:
        if self._uncounted:
            self._folder.require()
            with ExitStack() as unless_saved:
                with self._file.edit() as state:
                    counted = [self._uncounted.popleft() for _ in range(len(self._uncounted))]
                    unless_saved.callback(self._uncounted.extend, counted)
                    state.counters = dict(Counter(state.counters) + Counter(counted))
                unless_saved.pop_all()

    def outage(self, route: Route) -> Outage | None:
        outage = self.read().outage
        return outage if outage and outage.route == route.id else None

    def known_outage(self, route: Route) -> Outage | None:
        """One that no worker has looked at lately, after a restart say, proves nothing."""
        outage = self.outage(route)
        return outage if outage and outage.seconds_left > -MAX_RETRY_SECONDS else None

    def note_failure(self, route: Route, error: HonchoError) -> Outage:
        with self._file.edit() as state:
            earlier, now = self.outage(route), Moment.now()
            failures = earlier.failures + 1 if earlier else 1
            state.outage = Outage(
                route=route.id,
                cause=str(error),
                since=min(earlier.since, now.wall) if earlier else now.wall,
                failures=failures,
                retry_at=now.wall + backoff(failures, random.random(), error.retry_after),
                noted=now,
            )
            return state.outage

    def end_outage(self, *, quietly: bool = False) -> None:
        if self.read().outage:
            with self._file.edit() as state:
                state.outage = None
                state.outage_told = state.outage_told and not quietly

    def note_recall(self, block: str, still_true: Callable[[], bool]) -> None:
        with self._file.edit() as state:
            if still_true():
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
