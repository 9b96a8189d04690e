"""Wires one memory's parts together, and ends them. Only `api/` holds the whole; each part gets what it uses."""

import atexit
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakSet

from ..base import threads
from ..base.guard import Guard
from ..capture.builtin_outbox import Adoption
from ..capture.hook_turns import PendingTurns
from ..capture.turns import Archiving, TurnQueue
from ..erasing.eraser import Purging
from ..erasing.retention import Retention
from ..errors import HonchoError, StorageError
from ..honcho.asking import Asker
from ..honcho.cache import Cache
from ..honcho.clients import Clients
from ..honcho.delivery import Delivery
from ..honcho.outbox import LedgerFile, Outbox
from ..honcho.reasoning import Reasoning
from ..honcho.sync import Sync
from ..learning.learner import Learner, Learning
from ..model.people import Context
from ..recall.inquiry import Inquiry
from ..recall.meaning import Embedding, Meaning
from ..recall.recaller import Recaller, RecallNotes
from ..scheduler import Job, Scheduler
from ..settings.paths import Paths
from ..settings.sources import Configuration, SettingsReader
from ..store.archive import Archive, Witness
from ..store.changes import Change
from ..store.health import Health
from ..store.projects import Projects
from ..store.waiting import WaitingTurns
from ..store.writer import Writer

CLOSE_SECONDS = 1.0


class Parts:
    """Nothing touches the disk or starts a thread until it is used. A forked child makes its own."""

    def __init__(self, paths: Paths, runs: Callable[[Job], bool], asker: type[Asker]) -> None:
        self.paths, self.pid = paths, os.getpid()
        self.guard = guard = Guard(paths.folder, paths.log)
        self.reader, self.clients = SettingsReader(paths), Clients()

        self.archive = archive = Archive(paths, guard.tell)
        self.outbox, self.cache, self.health = Outbox(paths), Cache(paths, archive), Health(paths)
        self.writer = Writer(archive, self.outbox, LedgerFile(paths), guard, self._follow)
        self.witness = Witness(paths, archive)
        waiting, self.projects = WaitingTurns(paths.waiting), Projects(paths)
        self.pending_turns = PendingTurns(paths.pending)

        self.turns = TurnQueue(self.writer, waiting, self.health, guard)
        self.open_turns, self.editing_card = self.turns.open_turns, threading.Lock()
        self.meaning = Meaning(archive.vectors, guard.tell, lambda: self.scheduler.wake(Embedding))
        self.sync = Sync(self.writer, self.clients, self.cache, self.health, self.turns)
        asking = asker(archive, self.clients, self.cache, self.health, guard, self._note_outage, self.sync.catch_up)
        self.recaller = Recaller(archive, self.cache, self.meaning, asking, self.open_turns, guard)

        self.adoption = Adoption(paths, self.writer)
        self.delivery = Delivery(self.writer, self.clients, self.cache, self.health, self.reader, self.sync.announce)
        self.purging = Purging(archive, self.outbox, self.cache, self.health, waiting, self.pending_turns)
        self.notes = RecallNotes(self.health, archive.counters)
        self.learner = Learner(self.writer, paths)
        self.reasoning = Reasoning(archive, self.clients, self.cache, self.health)
        self.retention = Retention(self.writer, self.clients)
        jobs = [Archiving(self.turns), self.adoption, self.purging, self.delivery, Embedding(self.meaning), self.notes]
        jobs += [Learning(self.learner), self.sync, self.reasoning, self.retention]
        self.scheduler: Scheduler = Scheduler(list(filter(runs, jobs)), self._for_a_job, guard)
        _open.add(self)

    def configuration(self) -> Configuration:
        configuration = Configuration(closed="The settings cannot be read.")
        with self.guard("reading the settings"):
            configuration = self.reader.read()
        # A problem that only keeps turns from Honcho is announced as an outage instead.
        as_outage = configuration.hold if configuration.route and not configuration.closed else ""
        self.guard.report("checking the settings", *(one for one in configuration.problems if one != as_outage))
        return configuration

    def inquiry(self, context: Context) -> Inquiry:
        return Inquiry(self.archive, self.clients, self.meaning, context, self.sync.catch_up)

    def pending(self) -> int:
        """Writes that Honcho has not confirmed. Those in the outbox can be counted without the archive."""
        pending = self.outbox.pending()
        with suppress(StorageError):
            pending += self.archive.owed.count()
        return pending

    def stop(self, seconds: float = CLOSE_SECONDS) -> None:
        """Returns at once. The files and sockets are closed when the jobs have ended."""
        if self.pid == os.getpid():
            self.scheduler.wake(RecallNotes)
            if self.turns:
                self.scheduler.wake(Archiving)
            self.scheduler.stop(seconds, then=self._release)

    def _follow(self, change: Change) -> None:
        self.witness.note_use()
        self.scheduler.follow(change)

    def _release(self) -> None:
        self.clients.close()
        self.archive.database.close()

    def _for_a_job(self) -> Configuration:
        self.paths.folder.require()
        return self.configuration()

    def _note_outage(self, context: Context, error: HonchoError) -> None:
        self.delivery.note_outage(context, error)
        self.scheduler.wake(Delivery)


def _close_all() -> None:
    give_up, ending = time.monotonic() + CLOSE_SECONDS, list(_open)
    for parts in ending:
        parts.stop(give_up - time.monotonic())
    for parts in ending:
        parts.scheduler.join()


def _close_connections() -> None:
    """A child would believe that it holds the locks of any SQLite connection that crossed the fork."""
    for parts in list(_open):
        parts.archive.database.close()


def _disown() -> None:
    for parts in list(_open):
        parts.clients.disown()
    _open.clear()


_open: WeakSet[Parts] = WeakSet()
atexit.register(_close_all)
threads.before_fork.append(_close_connections)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
