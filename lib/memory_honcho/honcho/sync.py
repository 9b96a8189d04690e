"""Decides when this machine and Honcho exchange their news. Its place is the bookmarks."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from ..base.clock import backoff
from ..base.files import lock
from ..base.threads import QUESTIONS
from ..errors import BusyError, HonchoError, StorageError
from ..model.people import Context
from ..scheduler import Job, Progress, Stopping, unwatched
from ..settings.definitions import Settings
from ..settings.route import Server
from ..settings.sources import Configuration
from ..store.bookmarks import CONTACT, COPY, LOCKED, Bookmark
from ..store.health import Health
from ..store.writer import Writer
from .cache import Cache
from .clients import Clients
from .journal import Publisher, Receiver
from .keyring import LockedError
from .mirror import Mirror
from .outbox import Outbox
from .summaries import Summaries

T = TypeVar("T")

POLL_SECONDS = 30.0
OVERDUE_SECONDS = 2 * POLL_SECONDS
# A long download stops this often, for erasures to be read.
DOWNLOAD_SECONDS = 20.0
LOCK_SECONDS = 2.0


@dataclass
class Sync(Job):
    doing = "syncing with the other machines"
    works_while_closing = False

    writer: Writer
    outbox: Outbox
    clients: Clients
    cache: Cache
    health: Health
    save_turns: Callable[[float], object]  # archives those that wait, with that much patience
    _failures: int = 0
    _refusal: HonchoError | None = None

    def run(self, configuration: Configuration, stopping: Stopping) -> float | None:
        route, settings = configuration.route, configuration.settings
        if not route.server or configuration.closed or stopping():
            return POLL_SECONDS
        outage = self.health.outage(route)
        if outage and outage.seconds_left > 0:
            return min(outage.seconds_left + 1, POLL_SECONDS)
        try:
            if self.is_due(route.server, settings):
                self.exchange(route.server, settings, LOCK_SECONDS)
                pause = time.monotonic() + DOWNLOAD_SECONDS
                with suppress(BusyError):  # Another process is downloading.
                    if self.download(route.server, settings, lambda: stopping() or time.monotonic() > pause) is None:
                        return 0
        except HonchoError as error:  # `status` shows it. Delivery and recall tell of outages.
            self._failures += 1
            return backoff(self._failures + 3, 0, error.retry_after)
        self._failures = 0
        return POLL_SECONDS

    def is_due(self, server: Server, settings: Settings) -> bool:
        """Every process of a home polls, and one of them is enough."""
        marks = self.writer.archive.bookmarks
        last = marks.get(server.id, COPY if settings.mirror else CONTACT).at
        return not 0 <= time.time() - last < POLL_SECONDS * 0.9

    def ask(self, context: Context, question: Callable[[], T]) -> Future[T]:
        """Start a request, once the other machines' erasures have been read."""

        def informed() -> T:
            self._catch_up(context)
            return question()

        return QUESTIONS.submit(informed)

    def _catch_up(self, context: Context) -> None:
        """Before Honcho is asked anything after a time away, since it still has what was forgotten meanwhile."""
        server = context.route.server
        if not server:
            return

        def is_overdue() -> bool:
            return not 0 <= time.time() - self.writer.archive.bookmarks.get(server.id, CONTACT).at < OVERDUE_SECONDS

        earlier = self._refusal
        try:
            if is_overdue():
                with self.exchanging(server.timeout + LOCK_SECONDS):
                    if self._refusal and self._refusal is not earlier:  # A turn's other question has just tried.
                        raise self._refusal
                    try:
                        if is_overdue():
                            self._receive(server, context.settings, LOCK_SECONDS, in_haste=True)
                    except HonchoError as error:
                        self._refusal = error
                        raise
        except BusyError:
            raise HonchoError("The other machines' erasures are still being read.", passing=True) from None
        except StorageError:  # The question itself reports a broken archive.
            return

    def announce(self, server: Server) -> None:
        """Tell the others at once, if that can be done. Otherwise the next poll does."""
        with suppress(HonchoError, StorageError):
            if self.writer.archive.news.any():
                with self.exchanging(LOCK_SECONDS):
                    self._publish(server)

    def exchange(self, server: Server, settings: Settings, wait: float) -> int:
        """Read the journal and add to it. Returns how many records were erased here."""
        with self._noting_failure(server), self.exchanging(wait):
            try:
                erased = self._receive(server, settings, wait)
            except LockedError:
                self._publish(server)
                raise
            has_erasures = bool(self.writer.archive.news.about("tombstone"))
            self._publish(server)
            if has_erasures:  # Read back, they are dated as the others will date them, before any session is deleted.
                erased += self._receive(server, settings, wait)
        return erased

    def download(
        self,
        server: Server,
        settings: Settings,
        stopping: Stopping = bool,
        progress: Progress = unwatched,
        *,
        survey: bool = False,
        wait: float = 0,
    ) -> int | None:
        """Returns how many records it has added, or None if it was stopped."""
        if not settings.mirror:
            return 0
        between_erasures = partial(self.exchanging, -1)
        mirror = Mirror(
            self.writer, self.cache, self.clients.of(server), settings, between_erasures, progress, stopping
        )
        with self._noting_failure(server), lock(self.writer.archive.database.path.with_name("download"), wait):
            return mirror.added if mirror.run(survey=survey) else None

    def _receive(self, server: Server, settings: Settings, wait: float, *, in_haste: bool = False) -> int:
        began = time.time()
        self.save_turns(LOCK_SECONDS)  # They may be among what is erased.
        marks = self.writer.archive.bookmarks
        client = self.clients.of(server)
        receiver = Receiver(self.writer, self.outbox, self.cache, client, self._summaries(server), settings)
        try:
            erased = receiver.run(wait, in_haste=in_haste)
        except LockedError as error:
            # With no time of contact, every question tries the journal first.
            marks.put(server.id, {CONTACT: Bookmark(last=str(error)), LOCKED: Bookmark(at=began)})
            self.cache.clear(but_summaries=True)
            raise
        marks.put(server.id, {CONTACT: Bookmark(at=began), LOCKED: Bookmark()})
        return erased

    @contextmanager
    def _noting_failure(self, server: Server) -> Iterator[None]:
        try:
            yield
        except HonchoError as error:
            marks = self.writer.archive.bookmarks
            marks.put(server.id, {CONTACT: marks.get(server.id, CONTACT)._replace(last=str(error))})
            raise

    def _publish(self, server: Server) -> None:
        publisher = Publisher(self.writer, self.outbox, self.clients.of(server), self._summaries(server))
        publisher.erasures()
        with suppress(BusyError):  # A delivery is under way, and announces itself when it ends.
            publisher.deliveries()

    def _summaries(self, server: Server) -> Summaries:
        return Summaries(self.writer.archive, self.cache, self.clients.of(server))

    def exchanging(self, wait: float) -> AbstractContextManager[None]:
        """Taken before the drain lock, by whoever needs both."""
        return lock(self.writer.archive.database.path.with_name("journal"), wait, optional=True)
