"""Decides when the outbox is drained: in the background with backoff, or now, on request. Its place is the outbox."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ..base.clock import backoff
from ..base.guard import Guard
from ..base.threads import QUESTIONS, blocked
from ..errors import HonchoError, StorageError
from ..model.people import Context, Person
from ..model.records import Deletion, Record
from ..scheduler import Job, Progress, Stopping, Written, unwatched
from ..settings.definitions import Settings
from ..settings.route import Route, Server
from ..settings.sources import Configuration, SettingsReader
from ..store.counters import ERASURES, SWEPT
from ..store.health import Health
from ..store.writer import Writer
from .cache import Cache
from .clients import Clients
from .drain import Drain, lane_of
from .outbox import Outbox
from .view import HonchoView

POLL_SECONDS = 0.5
# The wait for Honcho is broken up, so that corrected settings take effect.
MAX_WAIT_SECONDS = 10.0
MAX_REFRESHES = 4


@dataclass
class Delivery(Job):
    doing = "delivering to Honcho"

    writer: Writer
    outbox: Outbox
    clients: Clients
    cache: Cache
    health: Health
    guard: Guard
    reader: SettingsReader
    announce: Callable[[Server], object]  # tells the other machines what has been delivered
    _stale: dict[str, Person] = field(default_factory=dict)
    _drains: int = 0
    _stuck_rounds: int = 0
    _stuck_rest_until: float = 0

    def follows(self, written: Written) -> bool:
        return written.owed

    def note_outage(self, context: Context, error: HonchoError) -> None:
        """A recall has failed. The outage ends when the same read works again, not just any request."""
        self._stale[context.person.conversation] = context.person
        if not self.health.known_outage(context.route):
            self._fail(context.route, error)

    def flush(
        self,
        route: Route,
        settings: Settings,
        progress: Progress = unwatched,
        seconds: float | None = None,
        own: Sequence[Record | Deletion] | None = None,
    ) -> None:
        """Deliver everything now, whatever the backoff. With `seconds`, give up after those, and refresh nothing.

        With `own`, a stuck write is an error only if it holds up one of those. Its author must not hear of others.
        """
        if not route:
            return
        try:
            drain = self._drain_all(route, settings, progress, seconds)
            if not seconds:
                self._finish(route, settings, drain)
        except HonchoError as error:
            if not error.passing:
                self._fail(route, error)
            raise
        workspace = route.require().workspace
        lanes = drain.stuck.keys() if own is None else {lane_of(item, workspace) for item in own}
        for lane, cause in drain.stuck.items():
            if lane in lanes:
                raise cause

    def run(self, configuration: Configuration, stopping: Stopping) -> float | None:
        route, settings = configuration.route, configuration.settings
        if not route or stopping():
            return None
        outage = self.health.outage(route)
        if outage and outage.seconds_left > 0:
            return min(outage.seconds_left, MAX_WAIT_SECONDS)
        resting = time.monotonic() < self._stuck_rest_until
        try:
            drain = self._drain(route, settings, unwatched, 0, stopping, skip_stuck=resting)
            if drain.is_unfinished:
                return 2 * POLL_SECONDS if drain.unsettled else 0
            if not stopping():
                self.announce(route.require())
            if drain.last_delivered:
                self._drains += 1
                if (self._drains - 1) % settings.context_cadence == 0:
                    self._mark_stale(settings, drain)
            if not stopping():
                self._recover(route, settings)
        except HonchoError as error:
            return min(self._fail(route, error), MAX_WAIT_SECONDS)
        if not resting:
            self._stuck_rounds = self._stuck_rounds + 1 if drain.stuck else 0
            self._stuck_rest_until = time.monotonic() + backoff(self._stuck_rounds, 0) if drain.stuck else 0
            self.guard.report("delivering to one session", *map(str, drain.stuck.values()))
        return max(self._stuck_rest_until - time.monotonic(), 0) if self._stuck_rest_until else None

    def _drain_all(self, route: Route, settings: Settings, progress: Progress, seconds: float | None) -> Drain:
        give_up = time.monotonic() + (seconds or math.inf)

        def stopping() -> bool:
            return time.monotonic() > give_up

        while True:
            drain = self._drain(route, settings, progress, seconds or -1, stopping)
            if not drain.is_unfinished:
                return drain
            if stopping():
                raise HonchoError("Honcho is slow or busy.", passing=True)
            if drain.unsettled:
                with blocked():
                    time.sleep(POLL_SECONDS)

    def _drain(
        self,
        route: Route,
        settings: Settings,
        progress: Progress,
        wait: float,
        stopping: Stopping,
        skip_stuck: bool = False,
    ) -> Drain:
        writer, server = self.writer, route.require()
        self.clients.of(server)  # Names a missing dependency before the lock trips over it.
        self.reader.note_use(route)
        with self.outbox.draining(wait):
            erasures = swept = 0
            try:
                counts = writer.archive.counters.read(ERASURES, SWEPT)
                self.outbox.hand_over()
                erasures, swept = counts
            except StorageError as error:
                if self.outbox.is_empty():
                    raise
                self.guard.report("queueing for Honcho", str(error))
            drain = Drain(writer, self.outbox, self.clients, self.health, self.guard, server, settings, progress)
            drain.run(stopping, skip_stuck=skip_stuck)
            if erasures > swept and drain.is_complete:
                with suppress(StorageError):  # The next drain notes it.
                    writer.archive.counters.advance(SWEPT, erasures)
        return drain

    def _finish(self, route: Route, settings: Settings, drain: Drain) -> None:
        """Side by side, since after a backlog Honcho is busy embedding, and slow to answer either."""
        announced = QUESTIONS.submit(lambda: self.announce(route.require()))
        self._mark_stale(settings, drain)
        with suppress(HonchoError):  # Everything has been delivered, which is what was asked for.
            self._recover(route, settings)
        with blocked():
            announced.result()

    def _mark_stale(self, settings: Settings, drain: Drain) -> None:
        if settings.mirror and self.writer.archive.bookmarks.has_copy(drain.server.id):
            return
        for record in list(drain.last_delivered.values())[-MAX_REFRESHES:]:
            if record.audience != "sealed":
                person = Person(record.person, settings.ai_peer, record.conversation, record.audience == "private")
                self._stale[record.conversation] = person

    def _recover(self, route: Route, settings: Settings) -> None:
        """Refresh the cache, and end any outage if Honcho answers."""
        server = route.require()
        stale = list(self._stale.values())[-MAX_REFRESHES:]
        self._stale.clear()
        failures = []
        for person in stale:
            view = HonchoView(self.writer.archive, self.clients, server, settings, person)
            try:
                with suppress(StorageError):  # A broken store is not an outage, and the next recall reports it.
                    self.cache.put(server.id, person, view.profile())
            except HonchoError as error:
                failures.append(error)
        if failures and len(failures) == len(stale):  # One person's profile failing is no outage for the others.
            self._stale |= {person.conversation: person for person in stale}
            raise failures[0]
        if not stale and self.health.read().outage:
            self.clients.of(server).check()
        self.health.end_outage()

    def _fail(self, route: Route, error: HonchoError) -> float:
        outage = self.health.note_failure(route, error)
        if outage.failures == 1:
            self.guard.log(str(error))
        return outage.seconds_left
