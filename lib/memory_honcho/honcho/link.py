"""`Honcho`: all that a memory has to do with a Honcho server. A memory without one never imports this folder."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, groupby
from typing import TYPE_CHECKING, TypeVar

from ..base.guard import Guard
from ..base.text import safe_id
from ..base.threads import QUESTIONS, wait
from ..cleaning import clean
from ..errors import BusyError, HonchoError
from ..model.people import Context
from ..model.plan import Plan
from ..model.records import Deletion, Record, SessionDeletion, Sweep, Terms, Write
from ..scheduler import Job
from ..settings.definitions import Settings
from ..settings.paths import Paths
from ..settings.route import Route
from ..settings.sources import Configuration, SettingsReader
from ..store.health import Health
from ..store.writer import Writer
from . import wire
from .asking import Asker
from .cache import Cache
from .clients import Clients, require_dependencies
from .delivery import Delivery
from .outbox import Line, Outbox
from .reasoning import Reasoning
from .sync import Sync
from .view import HonchoView

if TYPE_CHECKING:
    from .client import Client

T = TypeVar("T")


class Honcho:
    """The settings may change between two calls, so each call says which server it means."""

    def __init__(
        self,
        paths: Paths,
        reader: SettingsReader,
        writer: Writer,
        health: Health,
        guard: Guard,
        save_turns: Callable[[float], object],
        wake: Callable[[type[Job]], object],
        *,
        asks_in_turns: bool,
    ) -> None:
        self._archive = archive = writer.archive
        self._guard = guard
        self._wake = wake
        self.clients = clients = Clients()
        self.outbox = outbox = Outbox(paths, archive.owed)
        self.cache = cache = Cache(archive)
        self.sync = Sync(writer, outbox, clients, cache, health, save_turns)
        self.delivery = Delivery(writer, outbox, clients, cache, health, guard, reader, self.sync.announce)
        self.asker = Asker(archive, clients, cache, health, guard, self._note_outage, self.sync.catch_up, asks_in_turns)
        self.jobs: list[Job] = [self.delivery, self.sync, Reasoning(archive, clients, cache, health)]

    # Reading

    def load_sdk(self) -> None:
        """In the background. It is slow to import, and the first recall needs it."""
        QUESTIONS.submit(require_dependencies)

    def client(self, route: Route) -> "Client":
        return self.clients.of(route.require())

    def view(self, context: Context) -> HonchoView | None:
        server = context.route.server
        return HonchoView(self._archive, self.clients, server, context.settings, context.person) if server else None

    def ask(self, context: Context, question: Callable[[], T]) -> Future[T]:
        """Start a request, once the other machines' erasures have been read."""

        def informed() -> T:
            self.sync.catch_up(context)
            return question()

        return QUESTIONS.submit(informed)

    def find_fact(self, configuration: Configuration, remote_id: str) -> Record | None:
        """Anybody's, for the operator."""
        if remote_id != safe_id(remote_id):
            return None
        client, settings = self.client(configuration.route), configuration.settings
        peers = [settings.peer_name, *self._assistants(settings)]
        peers += [person.peer for person in self._archive.inventory.people()]
        found = (client.conclusions(peer, peer, {"id": remote_id}, settings.ai_peer) for peer in peers if peer)
        return next((replace(one, text=clean(one.text, settings)) for one in chain.from_iterable(found)), None)

    # Writing

    def queue(self, fresh: Sequence[Record]) -> None:
        """After a write. What is owed is safe in the archive already, and delivery takes whatever this cannot."""
        with self._guard("queueing for Honcho"), suppress(BusyError):
            self.outbox.hand_over(fresh)

    def queue_unarchived(self, records: Sequence[Record], terms: Terms) -> None:
        with self.outbox.appending():
            self.outbox.append(Write(record, terms.workspace) for record in records)

    def deliver_briefly(self, context: Context, own: Sequence[Record]) -> str:
        """For a tool that has changed these records. Returns why Honcho does not have that yet, if it does not."""
        route, settings = context.route, context.settings
        if not route.server:
            return ""
        seconds = settings.timeout_seconds
        delivery = QUESTIONS.submit(lambda: self.delivery.flush(route, settings, seconds=seconds, own=own))
        error = delivery.exception() if wait([delivery], seconds * 1.5) else BusyError("the outbox")
        if isinstance(error, BusyError):
            return "Honcho is slow or busy."
        return str(error or "")

    def delivered(self, route: Route, messages: Sequence[Record]) -> Iterator[str]:
        """The ids of those that it has. An empty outbox proves nothing of what was said before it was connected."""
        client, owed = self.client(route), self._archive.owed
        downloaded = {one.id for one in messages if owed.delivered_at(client.server.id, one.id) == 0}
        yield from downloaded
        places = sorted((one.conversation, one.id) for one in messages if one.id not in downloaded)
        for conversation, group in groupby(places, lambda place: place[0]):
            ids = [message_id for _, message_id in group]
            for start in range(0, len(ids), wire.MAX_BATCH):
                yield from client.stored_messages(conversation, ids[start : start + wire.MAX_BATCH])

    # Erasing

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Within, no write is on its way without its receipt, and no download is waiting to be stored."""
        with self.sync.exchanging(-1), self.outbox.draining(-1):
            yield

    def deletions_for(self, plan: Plan, settings: Settings) -> list[Deletion]:
        """What Honcho is to look through, and to delete whole."""
        assistants = self._assistants(settings)
        deletions: list[Deletion] = []
        for peer in plan.people:
            # Observing may have been on before, so the assistant's and the operator's views are swept too.
            for observer in dict.fromkeys([peer, *assistants, settings.peer_name]):
                is_all_of_them = peer in plan.whole_people
                deletions.append(Sweep(observer, peer, whole_card=peer in plan.whole_cards, any_date=is_all_of_them))
        if plan.conversation:  # Honcho deletes a session in the background, so its conclusions are deleted first.
            deletions += [Sweep(peer, peer, plan.conversation) for peer in sorted({*plan.peers, *assistants})]
        return deletions + [SessionDeletion(name) for name in sorted(plan.whole_conversations)]

    def scrub(self, wait: float) -> None:
        """Take what has been erased out of the cache and the outbox. `wait` limits the wait for a delivery."""
        self.cache.scrub()
        self.outbox.scrub(self._is_forgotten, wait)

    def _is_forgotten(self, line: Line) -> bool:
        if not line.write:  # Nobody can tell whose a torn line was, and its whole original is in the archive.
            return True
        return isinstance(line.write.item, Record) and bool(self._archive.tombstones.among([line.write.item.id]))

    def _assistants(self, settings: Settings) -> list[str]:
        return sorted({settings.ai_peer, *self._archive.inventory.assistants()})

    def _note_outage(self, context: Context, error: HonchoError) -> None:
        self.delivery.note_outage(context, error)
        self._wake(Delivery)
