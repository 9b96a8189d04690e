"""Makes one memory's objects, gives each what it uses, and ends them. Only `Memory` and `Admin` hold the whole."""

import atexit
import os
import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING
from weakref import WeakSet

from ..base import threads
from ..base.guard import Guard
from ..capture.builtin_outbox import Adoption
from ..capture.open_turns import OpenTurns
from ..capture.turns import Archiving, TurnQueue
from ..erasing.eraser import Eraser
from ..erasing.retention import Retention
from ..learning.learner import Learner, Learning
from ..learning.tidying import Tidier
from ..model.people import Context
from ..model.records import Record, Terms
from ..recall.inquiry import Inquiry
from ..recall.meaning import Embedding, Meaning
from ..recall.noting import RecallNotes
from ..recall.recaller import Recaller
from ..scheduler import Job, Scheduler, Written
from ..settings.definitions import Settings
from ..settings.paths import Paths
from ..settings.route import Route, Server
from ..settings.sources import Configuration, SettingsReader
from ..store.archive import Archive
from ..store.health import Health
from ..store.hook_turns import HookTurns
from ..store.projects import Projects
from ..store.secrets import ChatSecrets
from ..store.waiting import WaitingTurns
from ..store.writer import Writer

if TYPE_CHECKING:
    from ..honcho.link import Honcho

CLOSE_SECONDS = 1.0


class Wiring:
    """Nothing touches the disk or starts a thread until it is used. A forked child makes its own."""

    def __init__(self, paths: Paths, runs: Callable[[Job], bool], *, asks_honcho: bool) -> None:
        self.paths = paths
        self.pid = os.getpid()
        self.guard = guard = Guard(paths.folder, paths.log)
        self.reader = SettingsReader(paths)
        self.scheduler = Scheduler(runs, self._for_a_job, guard)

        self.archive = archive = Archive(paths, guard.tell)
        self.writer = writer = Writer(archive, self._after_write, lambda: Terms.on(self.configuration().route))
        self.health = health = Health(archive.database)
        self.projects = Projects(paths)
        self.hook_turns = HookTurns(paths.pending)
        self.secrets = ChatSecrets(paths)
        waiting = WaitingTurns(paths.waiting)

        self.open_turns = OpenTurns()
        self.turns = TurnQueue(writer, waiting, self.open_turns, self.secrets, health, guard, self._send_unarchived)
        self.adoption = Adoption(paths, writer, guard)
        self.meaning = Meaning(archive.vectors, guard.tell, lambda: self.scheduler.wake(Embedding))
        self.recaller = Recaller(
            archive, self.meaning, self.secrets, self.open_turns.open, self.hook_turns.is_running, guard
        )
        self.notes = RecallNotes(health, archive)
        self.learner = Learner(writer, paths)
        self.tidier = Tidier(self.learner, writer)
        self.learner.when_idle = self.tidier.step
        self.eraser = Eraser(writer, health, waiting, self.hook_turns, self.secrets, self.honcho_on)
        self.retention = Retention(writer, self.honcho_on)
        self.scheduler.add(Archiving(self.turns), self.adoption, self.eraser, self.retention)
        self.scheduler.add(Embedding(self.meaning), self.notes, Learning(self.learner))

        self._honcho: Honcho | None = None
        self._asks_honcho = asks_honcho
        self._connecting = threading.Lock()
        _open.add(self)

    def configuration(self) -> Configuration:
        configuration = Configuration(closed="The settings cannot be read.")
        with self.guard("reading the settings"):
            configuration = self.reader.read()
        # A problem that only keeps turns from Honcho is announced as an outage instead.
        as_outage = configuration.hold if configuration.route and not configuration.closed else ""
        self.guard.report("checking the settings", *(one for one in configuration.problems if one != as_outage))
        return configuration

    def honcho_on(self, route: Route) -> "Honcho | None":
        """None for a home that has no server, and nothing left from one."""
        return self.honcho() if route or self._honcho or os.path.exists(self.paths.outbox) else None  # noqa: PTH110

    def honcho(self) -> "Honcho":
        from ..honcho.link import Honcho

        with self._connecting:
            if self._honcho:
                return self._honcho
            self._honcho = Honcho(
                self.paths,
                self.reader,
                self.writer,
                self.health,
                self.guard,
                self.turns.save,
                self.scheduler.wake,
                asks_in_turns=self._asks_honcho,
            )
        self.scheduler.add(*self._honcho.jobs)
        return self._honcho

    def try_server(self, settings: Settings) -> None:
        """Raises unless the server that these settings name takes their key."""
        server = Server.of(settings)
        if server:
            from ..honcho.link import try_server

            try_server(server)

    def inquiry(self, context: Context) -> Inquiry:
        return Inquiry(self.archive, self.meaning, context, self.honcho_on(context.route))

    def stop(self, seconds: float = CLOSE_SECONDS) -> None:
        """Returns at once. The files and sockets are closed when the jobs have ended."""
        if self.pid == os.getpid():
            self.scheduler.wake(RecallNotes)
            if self.turns:
                self.scheduler.wake(Archiving)
            self.scheduler.stop(seconds, then=self._release)

    def disown(self) -> None:
        """In a forked child, which must not close its parent's sockets."""
        if self._honcho:
            self._honcho.disown()

    def _after_write(self, written: Written) -> None:
        self.archive.note_use()
        if written.owed:
            self.honcho().queue(written.added)
        self.scheduler.follow(written)

    def _send_unarchived(self, messages: Sequence[Record], terms: Terms) -> None:
        self.honcho().queue_unarchived(messages, terms)

    def _for_a_job(self) -> Configuration:
        self.paths.folder.require()
        configuration = self.configuration()
        self.honcho_on(configuration.route)  # A server that has been set meanwhile gets its jobs.
        return configuration

    def _release(self) -> None:
        if self._honcho:
            self._honcho.close()
        self.archive.database.close()


def _close_all() -> None:
    give_up = time.monotonic() + CLOSE_SECONDS
    ending = list(_open)
    for wiring in ending:
        wiring.stop(give_up - time.monotonic())
    for wiring in ending:
        wiring.scheduler.join()


def _close_connections() -> None:
    """A child would believe that it holds the locks of any SQLite connection that crossed the fork."""
    for wiring in list(_open):
        wiring.archive.database.close()


def _disown_all() -> None:
    for wiring in list(_open):
        wiring.disown()
    _open.clear()


_open: WeakSet[Wiring] = WeakSet()
atexit.register(_close_all)
threads.before_fork.append(_close_connections)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
