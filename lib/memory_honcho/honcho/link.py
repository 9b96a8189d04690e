"""`Honcho`: all that a memory has to do with a Honcho server. A memory without one never imports this folder."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ..base.clock import when
from ..base.containers import batches
from ..base.guard import Guard
from ..base.text import counted, safe_id
from ..base.threads import QUESTIONS, wait
from ..cleaning import clean
from ..errors import BusyError, Check, HonchoError
from ..model.people import Context, Origin, identify
from ..model.plan import Plan
from ..model.records import Deletion, Record, SessionDeletion, Sweep, Terms, Write
from ..scheduler import Job, Progress
from ..settings.definitions import Settings
from ..settings.paths import Paths
from ..settings.route import Route, Server
from ..settings.sources import Configuration, SettingsReader
from ..store.bookmarks import LOCKED
from ..store.health import Health
from ..store.writer import Writer
from . import wire
from .asking import Asker, Reasoning
from .cache import STALE_SECONDS, Cache, Profile
from .clients import Clients, require_dependencies
from .delivery import Delivery
from .keyring import LockedError
from .outbox import Line, Outbox
from .sync import Sync
from .view import HonchoView

if TYPE_CHECKING:
    from .client import Client

T = TypeVar("T")

MAX_PEERS_COUNTED = 20


def try_server(server: Server) -> None:
    """Raises unless it takes the key. It need not be any memory's server yet."""
    with closing(Clients()) as clients:
        clients.of(server).check()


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
        self._paths = paths
        self._guard = guard
        self._wake = wake
        self.clients = clients = Clients()
        self.outbox = outbox = Outbox(paths, archive.owed)
        self.cache = cache = Cache(archive)
        self.sync = Sync(writer, outbox, clients, cache, health, save_turns)
        self.delivery = Delivery(writer, outbox, clients, cache, health, guard, reader, self.sync.announce)
        self.asker = Asker(archive, clients, cache, health, guard, self._note_outage, self.sync.ask, asks_in_turns)
        self.jobs: list[Job] = [self.delivery, self.sync, Reasoning(archive, clients, cache, health)]

    def close(self) -> None:
        self.clients.close()

    def disown(self) -> None:
        """In a forked child, which must not close its parent's sockets."""
        self.clients.disown()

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
        return self.sync.ask(context, question)

    def cached_profile(self, context: Context) -> Profile | None:
        return self.cache.get(context.route.server_id, context.person)

    def clear_cache(self) -> None:
        self.cache.clear()

    def find_fact(self, configuration: Configuration, remote_id: str) -> Record | None:
        """Anybody's, for the operator."""
        if remote_id != safe_id(remote_id):
            return None
        client = self.client(configuration.route)
        settings = configuration.settings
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

    def flush(self, configuration: Configuration, progress: Progress) -> None:
        """Deliver everything now, whatever the backoff."""
        self.delivery.flush(configuration.route, configuration.settings, progress)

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
            for ids in batches([message_id for _, message_id in group], wire.MAX_BATCH):
                yield from client.stored_messages(conversation, ids)

    # What waits

    def pending(self) -> int:
        return self.outbox.pending()

    def count_rejected(self) -> int:
        return self.outbox.rejected()

    def rejected(self) -> Iterator[tuple[str, Record | Deletion | None]]:
        """Why each write was set aside, and what it was, unless its line is damaged."""
        return ((line.reason, line.write.item if line.write else None) for line in self.outbox.rejected_lines())

    def retry_rejected(self) -> None:
        with self.outbox.draining(-1):
            self.outbox.retry_rejected()

    def undelivered_ids(self) -> set[str]:
        """Of the records that wait or were set aside. Raises BusyError while they are being delivered."""
        return self.outbox.undelivered(rejected=True)

    def undelivered_records(self) -> Iterator[Record]:
        return self.outbox.records(rejected=True)

    def undelivered_writes(self) -> list[Write]:
        with self.outbox.appending():
            return list(self.outbox.writes(rejected=True))

    @contextmanager
    def frozen(self) -> Iterator[list[Write]]:
        """For a restore. Within, all that is owed is in the outbox, which it yields, and nothing enters or leaves."""
        with self.paused():
            self.outbox.hand_over()
            writes = self.undelivered_writes()
            with self.outbox.appending():
                yield writes

    # The other machines

    def exchange_news(self, configuration: Configuration) -> int:
        """Returns how many records were erased here."""
        return self.sync.exchange(configuration.route.require(), configuration.settings, -1)

    def download(self, configuration: Configuration, progress: Progress, *, survey: bool) -> int:
        """Returns how many records a mirror has added."""
        server = configuration.route.require()
        return self.sync.download(server, configuration.settings, progress=progress, survey=survey, wait=-1) or 0

    # For `doctor`

    def check_outbox(self) -> Iterator[Check]:
        outbox = self.outbox
        damaged = sum(not line.write for line in outbox.lines())
        if damaged:
            fix = "`memory-honcho flush` sets them aside."
            yield Check("outbox", "note", f"{counted(damaged, 'damaged line')}.", fix)
        pending = outbox.pending()
        if pending:
            yield Check("outbox", "note", f"{counted(pending, 'write')} pending.", "Run `memory-honcho flush`.")
        else:
            yield Check("outbox", "ok", "Nothing is pending.")
        rejected = list(outbox.rejected_lines())
        if rejected:
            detail = f"{counted(len(rejected), 'write')} set aside. The last: {rejected[-1].reason}"
            retry = "Retry with `memory-honcho flush --retry-rejected`"
            fix = f"See `memory-honcho show rejected`. {retry}, or delete {self._paths.rejected}."
            yield Check("rejects", "note", detail, fix)

    def check_server(self, configuration: Configuration) -> Iterator[Check]:
        archive, settings = self._archive, configuration.settings
        client = self.client(configuration.route)
        server = client.server
        client.check()
        yield Check("honcho", "ok", f"{server.address} takes the key, for the workspace {server.workspace}.")
        if archive.bookmarks.get(server.id, LOCKED).at:
            yield Check("erasures", "failed", LockedError.cause, LockedError.fix)
        queue = client.queue()
        waiting = f"{queue['waiting']} waiting, {queue['running']} running. Honcho can take 30 minutes over a fact."
        yield Check("queue", "ok", waiting, "If it never shrinks, start Honcho's deriver." if queue["waiting"] else "")

        people = [settings.peer_name, *(one.peer for one in archive.inventory.people()[:MAX_PEERS_COUNTED])]
        observers = [settings.ai_peer, settings.peer_name] if settings.owner_observe_others else [settings.ai_peer]
        pairs = dict.fromkeys((one, peer) for peer in [*people, settings.ai_peer] for one in (peer, *observers))
        counts = {pair: client.count_conclusions(*pair) for pair in pairs}
        lines = [f"{one} about {peer}: {count:,}" for (one, peer), count in counts.items() if count or one == peer]
        yield Check("conclusions", "ok", "\n".join(lines))

        person = identify(Origin(directory=Path.cwd()), settings)
        newest = archive.inventory.newest_message()
        latest = newest or person
        conversation = latest.conversation if latest else ""
        summary = client.context(conversation, None).summary
        if not summary:
            yield Check("summary", "ok", f"None yet for {conversation}. Honcho writes one every 20 messages.")
        else:
            old = archive.inventory.messages_since(conversation, summary[1]) > 40
            detail = f"That of {conversation} dates from {when(summary[1])}."
            yield Check("summary", "note" if old else "ok", detail, "Check Honcho's deriver." if old else "")
        if not self.cache.profiles(server.id):
            detail = f"No profile from the last {STALE_SECONDS // 3600} hours could stand in for Honcho."
            yield Check("cache", "note", detail)

    # Erasing

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Within, no write is on its way without its receipt, and no download is waiting to be stored."""
        with self.sync.exchanging(-1), self.outbox.draining(-1):
            yield

    def deletions_for(self, plan: Plan, settings: Settings) -> list[Deletion]:
        """What Honcho is to look through, and to delete whole."""
        assistants = self._assistants(settings)
        # Observing may have been on before, so the assistant's and the operator's views are swept too.
        views = dict.fromkeys((one, peer) for peer in plan.people for one in (peer, *assistants, settings.peer_name))
        deletions: list[Deletion] = []
        for observer, peer in views:
            is_all_of_them = peer in plan.whole_people
            deletions.append(Sweep(observer, peer, whole_card=peer in plan.whole_cards, any_date=is_all_of_them))
        if plan.conversation:  # Honcho deletes a session in the background, so its conclusions are deleted first.
            deletions += [Sweep(peer, peer, plan.conversation) for peer in sorted({*plan.peers, *assistants})]
        for conversation, since in sorted(plan.derived_since.items()):
            deletions += [Sweep(observer, peer, conversation, derived_since=since) for observer, peer in views]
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
