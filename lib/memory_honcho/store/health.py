"""Whether Honcho is down, what has been missed or lost, and what the operator has been told.

A turn neither waits for these notes nor fails by them, and they go on working while the archive does not.
"""

import random
import uuid
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from ..base.clock import MAX_RETRY_SECONDS, Moment, backoff, seconds_until
from ..base.files import remove_file
from ..errors import BusyError, HonchoError, StorageError, storage_errors
from ..settings.route import Route
from .database import Database
from .state import MOMENT_SECONDS, StoredDocument

JOB_SECONDS = 0.25  # how long a job waits for the archive's lock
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


class State(BaseModel):
    outage: Outage | None = None
    outage_told: bool = False
    rejects_told: int = 0
    counters: dict[str, int] = {}
    counted_marks: list[str] = []  # A mark is removed only after its count is saved, and must not count twice.
    last_recall: str = ""  # only as an earlier release left it, until the next block or erasure
    last_recall_at: float = 0


class Health:
    def __init__(self, database: Database) -> None:
        self._state = StoredDocument(database, "health", State)
        self._folder = database.path.parent

    def read(self) -> State:
        """Not for a turn, since it may wait for an upgrade."""
        try:
            state = self._state.read()
        except StorageError:
            state = self._state.read_at_once()
        self._add_marks(state)
        return state

    def count(self, what: str, *, now: bool = True) -> None:
        """One that is made `now` outlives this process even if the archive will not take it.

        It begins as a mark: an empty file, for which even a full disk has room.
        """

        def add_one(state: State) -> None:
            state.counters[what] = state.counters.get(what, 0) + 1

        if not now:
            self._state.change_later(add_one)
            return
        try:
            (self._folder / f"{what}.{uuid.uuid4().hex}.count").touch(0o600)
        except OSError:
            self._state.change_later(add_one)
        self.retry()

    def save(self, patience: float) -> None:
        with suppress(BusyError):
            self._state.save(patience)

    def retry(self) -> None:
        """Save what the archive has not taken, if it will take it at once."""
        with suppress(StorageError), storage_errors(self._folder):
            if not self._marks():
                self._state.save(MOMENT_SECONDS)
                return
            with self._state.edit(MOMENT_SECONDS) as state:
                self._add_marks(state)
            for name in state.counted_marks:
                remove_file(self._folder / name)

    def _marks(self) -> list[Path]:
        with suppress(OSError):
            return list(self._folder.glob("*.count"))
        return []

    def _add_marks(self, state: State) -> None:
        names = {mark.name for mark in self._marks()}
        for name in names.difference(state.counted_marks):
            what = name.partition(".")[0]
            state.counters[what] = state.counters.get(what, 0) + 1
        state.counted_marks = sorted(names)

    def outage(self, route: Route) -> Outage | None:
        outage = self._state.read_at_once().outage
        return outage if outage and outage.route == route.id else None

    def known_outage(self, route: Route) -> Outage | None:
        """One that no worker has looked at lately, after a restart say, proves nothing."""
        outage = self.outage(route)
        return outage if outage and outage.seconds_left > -MAX_RETRY_SECONDS else None

    def note_failure(self, route: Route, error: HonchoError) -> Outage:
        earlier = self.outage(route)
        now = Moment.now()
        failures = earlier.failures + 1 if earlier else 1
        outage = Outage(
            route=route.id,
            cause=str(error),
            since=min(earlier.since, now.wall) if earlier else now.wall,
            failures=failures,
            retry_at=now.wall + backoff(failures, random.random(), error.retry_after),
            noted=now,
        )

        def begin(state: State) -> None:
            state.outage = outage

        self._state.change(begin)
        return outage

    def end_outage(self, *, quietly: bool = False) -> None:
        def end(state: State) -> None:
            state.outage = None
            if quietly:
                state.outage_told = False

        if self.read().outage:
            self._state.change(end, JOB_SECONDS)

    def note_recall(self, at: float) -> None:
        """That a turn got a block. It is written with the next save."""

        def note(state: State) -> None:
            state.last_recall = ""
            state.last_recall_at = at

        self._state.change_later(note)

    def clear_recall(self) -> None:
        with self._state.edit() as state:
            state.last_recall = ""

    def untold(self) -> list[str]:
        """One notice when an outage starts, one when it ends, and one for each batch of rejects."""
        seen = self._state.read_at_once()
        self._add_marks(seen)
        news = _news(seen)

        def mark_told(state: State) -> None:
            state.outage_told = seen.outage is not None
            state.rejects_told = seen.counters.get("set_aside", 0)

        if news:
            self._state.change(mark_told)
        return news


def _news(state: State) -> list[str]:
    news = []
    if state.outage and not state.outage_told:
        news.append(f"{state.outage.cause} Turns are kept on this machine, and sent when Honcho can be reached.")
    elif state.outage_told and not state.outage:
        news.append("Honcho is back, and is getting the turns that waited.")
    rejects = state.counters.get("set_aside", 0) - state.rejects_told
    if rejects > 0:
        news.append(f"{rejects} write(s) could not be sent to Honcho and were set aside. See `memory-honcho doctor`.")
    return news
