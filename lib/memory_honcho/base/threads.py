"""The only place that starts threads. All are daemons, so none can keep a host from exiting."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

T = TypeVar("T")
Inbox = SimpleQueue[Callable[[], None]]

# A turn needs four threads or more, and starting them anew costs it about a millisecond.
IDLE_SECONDS = 300.0
_idle: dict[int, list[Inbox]] = defaultdict(list)  # by process, since a fork copies none of the threads


def _start(run: Callable[[], None]) -> bool:
    try:
        threading.Thread(target=run, name="memory-honcho", daemon=True).start()
    except RuntimeError:  # Python 3.12 starts no thread once it is exiting.
        return False
    return True


def _serve(inbox: Inbox) -> None:
    idle = _idle[os.getpid()]
    while True:
        try:
            inbox.get(timeout=IDLE_SECONDS)()
        except Empty:
            with suppress(ValueError):  # Somebody has just taken this thread, and their job is on its way.
                return idle.remove(inbox)
        else:
            idle.append(inbox)


def _hand_over(run: Callable[[], None]) -> bool:
    try:
        inbox = _idle[os.getpid()].pop()
    except IndexError:
        inbox = Inbox()
        if not _start(lambda: _serve(inbox)):
            return False
    inbox.put(run)
    return True


def spawn(job: Callable[[], T]) -> Future[T]:
    """Start a job at once, however many others hang. The standard pool would queue it, and join them at exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(job())
        except Exception as error:  # noqa: BLE001 - not swallowed: `result()` raises it
            future.set_exception(error)

    if not _hand_over(run):
        run()
    return future


class Worker:
    """Runs a job in the background when woken, and again after the seconds that the job returns."""

    def __init__(self, job: Callable[[], float | None]) -> None:
        self._job = job
        self._reset()

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._changed = threading.Condition()
        self._woken = self._running = self.stopping = False

    def wake(self) -> None:
        if self._pid != os.getpid():  # A fork copies our state but not our thread.
            self._reset()
        with self._changed:
            if not self.stopping:
                self._woken = True
                self._running = self._running or _start(self._run)
                self._changed.notify_all()

    def stop(self, timeout: float) -> bool:
        """Give the work already asked for `timeout` seconds, and take no more. True if it has ended."""
        if self._pid != os.getpid():
            return True
        with self._changed:
            self.stopping = True
            self._changed.notify_all()
            return self._changed.wait_for(lambda: not self._running, timeout)

    def _run(self) -> None:
        delay: float | None = None
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._woken or self.stopping, delay)
                if self.stopping and not self._woken:
                    self._running = False
                    self._changed.notify_all()
                    return
                self._woken = False
            delay = self._job()
