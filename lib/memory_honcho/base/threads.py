"""The only place that starts threads. They are bounded, and are brought to rest before a fork and at exit.

All are daemons, so none can keep a host from exiting. But Python ends a daemon by unwinding it, which aborts the
process if that thread is inside Rust or C++. So exit waits until each is idle or `blocked`, and keeps it there.
"""

import atexit
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

IDLE_SECONDS = 60.0  # A turn needs several threads, and starting them anew costs it about a millisecond.
EXIT_SECONDS = 10.0
FORK_SECONDS = 5.0

before_fork: list[Callable[[], object]] = []  # called once the threads are at rest


@dataclass
class _Load:
    queue: SimpleQueue[Callable[[], None]] = field(default_factory=SimpleQueue)
    threads: int = 0
    tasks: int = 0  # queued or running
    blocked: int = 0


class _Process:
    """All that a forked child must not inherit."""

    def __init__(self) -> None:
        self.lock = threading.RLock()  # Reentrant, since a finalizer may submit a task at any moment.
        self.rested = threading.Condition(self.lock)
        self.alarm_set = threading.Condition(self.lock)
        self.loads: dict[Pool, _Load] = {}
        self.alarms: dict[object, tuple[float, Callable[[], object]]] = {}
        self.own = threading.local()
        self.unforkable: Counter[int] = Counter()  # by thread, a host's too
        self.ringing = self.exiting = self.forking = self.forked_too_soon = False

    def is_at_rest(self) -> bool:
        return all(min(load.tasks, load.threads) <= load.blocked for load in list(self.loads.values()))


@dataclass(frozen=True)
class Pool:
    """Runs tasks in order on up to `limit` threads. The standard pool would join them at exit, however they hang."""

    name: str
    limit: int

    def submit(self, task: Callable[[], T]) -> Future[T]:
        """Where no thread can be had, as at exit, the task runs before this returns."""
        future: Future[T] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(task())
                except Exception as error:  # noqa: BLE001 - not swallowed: `result()` raises it
                    future.set_exception(error)

        if not self.enqueue(run):
            run()
        return future

    def enqueue(self, run: Callable[[], None]) -> bool:
        with _process.lock:
            if _process.exiting:
                return False
            load = _process.loads.get(self) or _process.loads.setdefault(self, _Load())
            if load.threads <= load.tasks and load.threads < self.limit:
                try:
                    threading.Thread(
                        target=_serve, args=(load,), name=f"memory-honcho-{self.name}", daemon=True
                    ).start()
                    load.threads += 1
                except RuntimeError:  # Python 3.12 starts no thread once it is exiting.
                    if not load.threads:
                        return False
            load.tasks += 1
            load.queue.put(run)
            return True


# A task waits only for tasks of a pool further down, so no pool can fill up with tasks that wait for each other.
DOORS = Pool("door", 32)  # calls from an event loop
QUESTIONS = Pool("question", 16)  # what a turn or a tool asks Honcho
REQUESTS = Pool("request", 24)
_SOCKETS = Pool("socket", REQUESTS.limit)
READS = Pool("read", 4)
SEARCHES = Pool("search", 4)  # apart, so that no short read queues behind them
WRITES = Pool("write", 2)
_ALARMS = Pool("alarm", 1)


def _serve(load: _Load) -> None:
    process = _process
    process.own.load = load
    while True:
        try:
            load.queue.get(timeout=IDLE_SECONDS)()
        except Empty:
            with process.lock:
                if load.threads > load.tasks:
                    load.threads -= 1
                    return
        else:
            with process.lock:
                load.tasks -= 1
                process.rested.notify_all()


@contextmanager
def blocked(*waiters: _Load) -> Iterator[None]:
    """Marks a wait in Python or C, which neither exit nor a fork needs to sit out. No caller may be Rust or C++."""
    process = _process
    load = getattr(process.own, "load", None)
    if not load:
        yield
        return
    with process.lock:
        process.own.load = None
        for one in (load, *waiters):
            one.blocked += 1
        process.rested.notify_all()
    try:
        yield
    finally:
        with process.lock:
            process.rested.wait_for(lambda: not process.exiting)
            process.own.load = load
            for one in (load, *waiters):
                one.blocked -= 1


@contextmanager
def unforkable() -> Iterator[None]:
    """A fork waits for this to end, in whichever thread it runs, and none begins until the fork is over."""
    process, thread = _process, threading.get_ident()
    with process.lock:
        if process.forking and thread not in process.unforkable:
            with blocked():
                process.rested.wait_for(lambda: not process.forking)
        process.unforkable[thread] += 1
    try:
        yield
    finally:
        with process.lock:
            process.unforkable -= Counter([thread])
            process.rested.notify_all()


def was_forked_too_soon() -> bool:
    """Whether this is the child of a fork that gave up waiting for something `unforkable`."""
    return _process.forked_too_soon


def blocked_aside(call: Callable[[], T]) -> T:
    """`blocked` for a thread that Rust has called back. Another waits in its place, and never wakes it after exit."""
    load = getattr(_process.own, "load", None)
    if not load:
        return call()

    def run() -> T:
        if _process.own.load is load:  # No other thread could be had, so exit has to wait for this one.
            return call()
        with blocked(load):
            return call()

    return _SOCKETS.submit(run).result()


def wait(tasks: Iterable[Future[Any]], seconds: float | None = None) -> bool:
    """Whether all have ended in time."""
    with blocked():
        return not futures.wait(tasks, None if seconds is None else max(seconds, 0)).not_done


def set_alarm(key: object, at: float, ring: Callable[[], object]) -> None:
    """Call `ring`, which must be quick, at the monotonic time `at`. It replaces the alarm that `key` had."""
    with _process.lock:
        _process.alarms[key] = at, ring
        _process.ringing = _process.ringing or _ALARMS.enqueue(_ring_alarms)
        _process.alarm_set.notify()


def cancel_alarm(key: object) -> None:
    with _process.lock:
        _process.alarms.pop(key, None)
        _process.alarm_set.notify()


def _ring_alarms() -> None:
    while ring := _next_alarm(_process):
        ring()
        del ring  # It holds its owner, which may be dropped during the next wait.


def _next_alarm(process: _Process) -> Callable[[], object] | None:
    with blocked(), process.lock:
        while process.alarms:
            key = min(process.alarms, key=lambda key: process.alarms[key][0])
            seconds = process.alarms[key][0] - time.monotonic()
            if seconds <= 0:
                return process.alarms.pop(key)[1]
            process.alarm_set.wait(seconds)
        process.ringing = False
        return None


def _before_exit() -> None:
    with _process.lock:
        with blocked():
            _process.rested.wait_for(_process.is_at_rest, EXIT_SECONDS)
        _process.exiting = True


def _before_fork() -> None:
    _process.lock.acquire()  # Held until after the fork, so that no thread leaves its rest.
    _process.forking = True
    with blocked():
        _process.rested.wait_for(lambda: _process.is_at_rest() and not _process.unforkable, FORK_SECONDS)
    for prepare in before_fork:
        prepare()


def _go_on() -> None:
    _process.forking = False
    _process.rested.notify_all()
    _process.lock.release()


def _start_afresh() -> None:
    global _process
    parent, _process = _process, _Process()
    _process.forked_too_soon = parent.forked_too_soon or bool(parent.unforkable)


def watch_forks() -> None:
    """The last to ask prepares first. To be asked twice does no harm."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before_fork, after_in_parent=_go_on, after_in_child=_start_afresh)


_process = _Process()
atexit.register(_before_exit)
watch_forks()
