"""Decides when the outbox is drained: in the background with backoff, or now, on request."""

import time
from collections.abc import Callable
from contextlib import suppress

from ..api.parts import Stores
from ..base.threads import Worker
from ..capture.turns import Keeper, hand_over
from ..config.sources import Configuration
from ..errors import BusyError, HonchoError, StorageError
from ..honcho.server import Server, route_of
from ..model.identity import Viewer
from ..recall.honcho_view import HonchoView
from .drain import Drain

POLL_SECONDS = 0.25
SLOW_POLL_SECONDS = 10.0
MAX_REFRESHES = 4


def _unwatched(_count: int) -> None:
    """Nobody is shown the worker's progress."""


class Courier:
    def __init__(self, stores: Stores, keeper: Keeper) -> None:
        self._stores, self._keeper = stores, keeper
        self._worker = Worker(self._work)
        self._stale: dict[str, Viewer] = {}
        self._drains = 0

    def wake(self) -> None:
        self._worker.wake()

    def stop(self, timeout: float) -> bool:
        return self._worker.stop(timeout)

    def note_outage(self, configuration: Configuration, viewer: Viewer, error: HonchoError) -> None:
        """A recall has failed. The outage ends when the same read works again, not just any request."""
        self._stale[viewer.conversation] = viewer
        if not self._stores.health.is_down(route_of(configuration)):
            self._fail(configuration, error)
        self.wake()

    def flush(self, progress: Callable[[int], object] = _unwatched, *, wait: float = -1, refresh: bool = True) -> None:
        """Deliver everything now, whatever the backoff. `wait` limits the wait for another drainer."""
        self._save()
        configuration = self._stores.configuration()
        if not self._stores.link.is_wanted(configuration):
            return
        try:
            while (drain := self._drain(configuration, progress, wait)).unsettled:
                time.sleep(POLL_SECONDS * 2)
            if refresh:
                self._mark_stale(configuration, drain)
                with suppress(HonchoError):  # Everything has been delivered, which is what was asked for.
                    self._recover(configuration)
        except HonchoError as error:
            self._fail(configuration, error)
            raise
        if drain.blocked:
            raise next(iter(drain.blocked.values()))

    def _save(self) -> None:
        with self._stores.guard("storing a turn"):
            self._keeper.save()

    def _work(self) -> float | None:
        """One round of the worker. Returns the seconds until the next."""
        self._save()
        delay: float | None = SLOW_POLL_SECONDS
        with self._stores.guard("delivering to Honcho"):
            delay = self._deliver_when_due(self._stores.configuration())
        return min(delay or SLOW_POLL_SECONDS, SLOW_POLL_SECONDS) if delay or self._keeper.unsaved else None

    def _deliver_when_due(self, configuration: Configuration) -> float | None:
        if not self._stores.link.is_wanted(configuration):
            return None
        outage = self._stores.health.outage(route_of(configuration))
        if outage and (wait := outage.retry_at - time.time()) > 0:
            return wait
        try:
            drain = self._drain(configuration, _unwatched, 0)
            if drain.unsettled:
                return POLL_SECONDS * 4
            if drain.last_delivered:
                self._drains += 1
                if (self._drains - 1) % configuration.settings.context_cadence == 0:
                    self._mark_stale(configuration, drain)
            self._recover(configuration)
        except BusyError:
            return POLL_SECONDS  # The other drainer may have started before our turn was queued.
        except HonchoError as error:
            return self._fail(configuration, error)
        return SLOW_POLL_SECONDS if drain.blocked else None

    def _server(self, configuration: Configuration) -> Server:
        if not (server := self._stores.link.server(configuration)):
            raise HonchoError("Honcho has been disconnected.")
        return server

    def _drain(self, configuration: Configuration, progress: Callable[[int], object], wait: float) -> Drain:
        stores, server = self._stores, self._server(configuration)
        stores.link.client(server)  # Names a missing dependency before the lock trips over it.
        stores.link.note_use(configuration)
        with stores.outbox.draining(wait):
            try:
                hand_over(stores)
            except StorageError as error:
                if stores.outbox.is_empty():
                    raise
                stores.guard.report(str(error))
            drain = Drain(stores, server, configuration.settings, progress)
            drain.run()
        return drain

    def _mark_stale(self, configuration: Configuration, drain: Drain) -> None:
        assistant = configuration.settings.ai_peer
        for record in list(drain.last_delivered.values())[-MAX_REFRESHES:]:
            if record.audience != "sealed":
                viewer = Viewer(record.person, assistant, record.conversation, record.audience == "private")
                self._stale[record.conversation] = viewer

    def _recover(self, configuration: Configuration) -> None:
        """Refresh the cache, and end any outage if Honcho answers."""
        stores, server = self._stores, self._server(configuration)
        stale = list(self._stale.values())[-MAX_REFRESHES:]
        if not stale and stores.health.read().outage:
            stores.link.client(server).check()
        with suppress(StorageError):  # A broken store is not an outage, and the next recall reports it.
            for viewer in stale:
                view = HonchoView(stores, server, configuration.settings, viewer)
                stores.cache.put(server.id, viewer, view.profile())
        self._stale.clear()
        stores.health.end_outage()

    def _fail(self, configuration: Configuration, error: HonchoError) -> float:
        outage = self._stores.health.note_failure(route_of(configuration), error)
        if outage.failures == 1:
            self._stores.guard.log(str(error))
        return outage.retry_at - time.time()
