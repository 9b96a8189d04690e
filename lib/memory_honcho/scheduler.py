"""The one scheduler. Each kind of job has threads and a backoff of its own, so none can starve another."""

import math
import random
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from .base.clock import backoff
from .base.guard import Guard
from .base.threads import Pool, blocked, cancel_alarm, set_alarm
from .errors import BusyError
from .model.records import Record
from .settings.sources import Configuration

THREADS_PER_JOB = 4  # for all of a process's memories
MAX_BUSY_SECONDS = 2.0
# Begun at once, work that follows a turn would compete for the interpreter with the host, which is still at that turn.
AFTER_TURN_SECONDS = 0.25

Stopping = Callable[[], bool]


@dataclass(frozen=True)
class Written:
    """What a write has done, for the jobs that follow it."""

    added: Sequence[Record] = ()
    owed: bool = False  # to Honcho
    removed: bool = False
    is_turn: bool = False
    to_learn: bool = False


class Job(ABC):
    """Background work. It keeps its place on disk, so it may be stopped or killed at any point."""

    doing: ClassVar[str]
    works_while_closing: ClassVar[bool] = True

    def follows(self, written: Written) -> bool:
        """Whether a write gives it something to do. Every job also runs at the first turn."""
        return False

    @abstractmethod
    def run(self, configuration: Configuration, stopping: Stopping) -> float | None:
        """Returns the seconds until it wants to run again, if it does. If it raises, it runs again after a backoff."""


@dataclass(eq=False)
class _Entry:
    job: Job
    due: float = math.inf
    woken: bool = False  # as against waiting to try again
    running: bool = False
    failures: int = 0
    rests_until: float = 0


class Scheduler:
    def __init__(self, runs: Callable[[Job], bool], configure: Callable[[], Configuration], guard: Guard) -> None:
        """`runs` says whether this process runs a job, or leaves it to another."""
        self.runs = runs
        self.entries: dict[type[Job], _Entry] = {}
        self._configure = configure
        self._guard = guard
        self._changed = threading.Condition()
        self._started = False
        self._stops_at: float | None = None
        self._then: Callable[[], object] = lambda: None

    def add(self, *jobs: Job) -> None:
        for job in filter(self.runs, jobs):
            with self._changed:
                self.entries = self.entries | {type(job): _Entry(job)}  # Another thread may be going through them.
            self.wake(type(job))

    def start(self) -> None:
        """Take up whatever an earlier run left. Until then nothing runs, so a command does only what it says."""
        if not self._started:
            self._started = True
            for job in self.entries:
                self.wake(job)

    def follow(self, written: Written) -> None:
        for job, entry in self.entries.items():
            if entry.job.follows(written):
                self.wake(job, AFTER_TURN_SECONDS if written.is_turn else 0)

    def wake(self, job: type[Job], after: float = 0) -> None:
        entry = self.entries.get(job)
        if entry and self._started and self._stops_at is None:
            with self._changed:
                earliest = max(time.monotonic() + after, entry.rests_until)
                entry.due = min(entry.due, earliest)
                entry.woken = True
            self._dispatch(entry)

    def run_now(self, job: type[Job], seconds: float) -> None:
        """Wake a job, and wait up to `seconds` for a run of it to end."""
        if entry := self.entries.get(job):
            self.wake(job)
            with blocked(), self._changed:
                self._changed.wait_for(lambda: not entry.running, seconds)

    def run_all(self, horizon: float, seconds: float) -> None:
        """Run every job, and wait up to `seconds` until none is running or due within `horizon`."""
        self._started = True
        for job in self.entries:
            self.wake(job)
        with blocked(), self._changed:
            self._changed.wait_for(lambda: self._is_idle(time.monotonic() + horizon), seconds)

    def stop(self, seconds: float, then: Callable[[], object]) -> None:
        """Give the work already asked for `seconds`, take no more, and call `then` when the last of it has ended."""
        with self._changed:
            self._stops_at = min(time.monotonic() + seconds, self._stops_at or math.inf)
            self._then = then
            for entry in self.entries.values():
                entry.due = 0 if entry.woken and entry.job.works_while_closing else math.inf
        for entry in self.entries.values():
            self._dispatch(entry)

    def join(self) -> None:
        """Wait until the work has ended, or the time that `stop` gave it."""
        with blocked(), self._changed:
            self._changed.wait_for(self._is_idle, max((self._stops_at or 0) - time.monotonic(), 0))

    def _is_idle(self, until: float = math.inf) -> bool:
        return not any(entry.running or entry.due < until for entry in self.entries.values())

    def _dispatch(self, entry: _Entry) -> None:
        with self._changed:
            starts = not entry.running and entry.due <= time.monotonic()
            if starts:
                entry.due = math.inf
                entry.woken = False
                entry.running = True
            if entry.running or entry.due == math.inf:
                cancel_alarm(entry)
            else:
                set_alarm(entry, entry.due, lambda: self._dispatch(entry))
            if self._stops_at is not None and self._is_idle():
                self._then()
                self._changed.notify_all()
        if starts:
            Pool(type(entry.job).__name__.lower(), THREADS_PER_JOB).submit(lambda: self._run(entry))

    def _run(self, entry: _Entry) -> None:
        def stopping() -> bool:
            if self._stops_at is None:
                return False
            return not entry.job.works_while_closing or time.monotonic() > self._stops_at

        delay = None
        busy = False
        with self._guard(entry.job.doing) as attempt:
            try:
                delay = entry.job.run(self._configure(), stopping)
            except BusyError:  # Another process is at work, which is no news to the operator.
                busy = True
        with self._changed:
            entry.failures = entry.failures + 1 if busy or attempt.failed else 0
            if entry.failures:
                delay = min(backoff(entry.failures, random.random()), MAX_BUSY_SECONDS if busy else math.inf)
            if self._stops_at is None and delay is not None:
                again = time.monotonic() + delay
                entry.rests_until = again if attempt.failed else 0
                entry.due = max(min(entry.due, again), entry.rests_until)
            entry.running = False
            self._changed.notify_all()
        self._dispatch(entry)


Progress = Callable[[int], object]


def unwatched(_count: int) -> None:
    """Nobody is shown this progress."""
