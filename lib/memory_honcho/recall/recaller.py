"""One turn's recall: the archive and Honcho side by side, until the deadline."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from typing import Any

from ..api.parts import Stores
from ..base.text import fingerprint
from ..base.threads import spawn
from ..capture import Content, TooLongError, clean_message
from ..config.sources import Configuration
from ..errors import HonchoError
from ..honcho.server import Server, route_of
from ..model.identity import Viewer
from ..model.records import Record
from ..store.archive.index import Filters
from ..store.cache import Profile
from .block import Recall, compose
from .honcho_view import HonchoView
from .meaning import Meaning
from .profile import current_card
from .query import Query, read_query
from .ranking import Hit, worth_showing
from .retrieval import Retrieval

RECENT_MESSAGES = 6
HONCHO_MESSAGES = 10
MAX_COUNTED_SESSIONS = 1_000
HONCHO_LATE = "Honcho did not answer within recall_wait_ms."
TOO_SLOW = "The archive did not answer within recall_wait_ms."


@dataclass
class _Asked:
    """What Honcho has been asked for one turn."""

    server: Server | None = None
    profile: Future[Profile] | None = None
    messages: Future[list[Record]] | None = None
    degraded: str = ""

    @property
    def futures(self) -> list[Future[Any]]:
        return [future for future in (self.profile, self.messages) if future]


@dataclass
class Recaller:
    stores: Stores
    meaning: Meaning
    note_outage: Callable[[Configuration, Viewer, HonchoError], None]
    _turns: dict[str, int] = field(default_factory=dict)
    _overdue: list[Future[Any]] = field(default_factory=list)

    def recall(
        self,
        configuration: Configuration,
        viewer: Viewer,
        message: Content,
        recent: Sequence[str] | None,
        given: Collection[str],
        deadline: float,
    ) -> Iterator[Recall]:
        """Yields a block without Honcho before waiting for it, so that there is one whenever time runs out."""
        archive, started = self.stores.archive, time.time()
        if recent is None:
            recent = [record.text for record in archive.sessions.last_messages(viewer, RECENT_MESSAGES)]
        else:
            recent = [self._clean(text, configuration) for text in recent[-RECENT_MESSAGES:]]
        query = read_query(self._clean(message, configuration), viewer, recent)
        asked = self._ask(configuration, viewer, query)
        retrieval, cut_short = self._search(configuration, viewer, query, deadline)
        seen = set(map(fingerprint, [*recent, *given]))
        briefed, briefing_tokens = archive.sessions.briefing(viewer.session)

        def block(fresh: Profile | None, remote: list[Record], degraded: str) -> Recall:
            hits = self._profile_hits(viewer, asked.server, fresh, worth_showing(retrieval.hits(remote), seen))
            hits = [hit for hit in hits if hit.record.kind == "message" or hit.fingerprint not in briefed]
            if archive.tombstones.latest() >= started:  # Whatever was forgotten meanwhile may be among these.
                kept = archive.known(hit.record.id for hit in hits)
                hits = [hit for hit in hits if hit.record.id in kept]
            tokens = configuration.settings.context_tokens - briefing_tokens
            recall = compose(hits, viewer, tokens, seen, retrieval.excerpt)
            return replace(recall, degraded=degraded or (TOO_SLOW if cut_short else ""))

        yield block(None, [], HONCHO_LATE if asked.futures else asked.degraded)
        if asked.futures:
            fresh, remote = self._collect(configuration, viewer, asked, deadline)
            yield block(fresh, remote, asked.degraded)

    def _search(
        self, configuration: Configuration, viewer: Viewer, query: Query, deadline: float
    ) -> tuple[Retrieval, bool]:
        archive, model = self.stores.archive, configuration.settings.embedding_model
        search = archive.search([viewer.key], Filters(), deadline)
        closeness = self.meaning.closeness(model, query, [viewer.key])
        try:
            return Retrieval(archive, search, query, closeness, deliberate=False, project=viewer.project), False
        except TimeoutError:
            return Retrieval(archive, replace(search, deadline=None), Query(query.text), None, deliberate=False), True

    @staticmethod
    def _clean(message: Content, configuration: Configuration) -> str:
        try:
            return clean_message(message, configuration.settings, from_user=True)
        except TooLongError:  # Storing the turn reports it.
            return ""

    def _ask(self, configuration: Configuration, viewer: Viewer, query: Query) -> _Asked:
        try:
            server = self.stores.link.server(configuration)
        except HonchoError as error:
            self.note_outage(configuration, viewer, error)
            return _Asked(degraded=str(error))
        if not server or not self._is_due(viewer, configuration.settings.context_cadence) or not query.text:
            return _Asked(server)
        route = route_of(configuration)
        if self.stores.health.is_down(route) and (outage := self.stores.health.outage(route)):
            return _Asked(server, degraded=outage.cause)
        if not all(future.done() for future in self._overdue):
            return _Asked(server, degraded="Honcho has not yet answered an earlier recall.")

        view = HonchoView(self.stores, server, configuration.settings, viewer)
        asked = _Asked(server, spawn(lambda: view.profile(query.text)))
        if not query.is_empty:
            asked.messages = spawn(lambda: view.messages(query.text, Filters(), HONCHO_MESSAGES))
        return asked

    def _is_due(self, viewer: Viewer, cadence: int) -> bool:
        key = viewer.session or viewer.conversation
        turn = self._turns[key] = self._turns.pop(key, -1) + 1
        if len(self._turns) > MAX_COUNTED_SESSIONS:
            self._turns.pop(next(iter(self._turns.copy())), None)
        return turn % cadence == 0

    def _collect(
        self, configuration: Configuration, viewer: Viewer, asked: _Asked, deadline: float
    ) -> tuple[Profile | None, list[Record]]:
        """Take what has arrived by the deadline. What comes later is for the cache, never for another turn."""
        arrived, late = wait(asked.futures, max(deadline - time.monotonic(), 0))
        errors = [error for future in arrived if (error := future.exception())]
        for error in errors:
            if not isinstance(error, HonchoError):
                raise error
        if late:
            # Until these end, we cannot tell a slow Honcho from one that hangs. Settling counts too.
            self._overdue = [spawn(lambda: self._settle(configuration, viewer, asked))]
        elif errors:
            self._settle(configuration, viewer, asked)
        elif arrived:
            spawn(lambda: self._settle(configuration, viewer, asked))
        if late or errors:
            asked.degraded = str(errors[0]) if errors else HONCHO_LATE
        good = {future for future in arrived if not future.exception()}
        return (
            asked.profile.result() if asked.profile and asked.profile in good else None,
            asked.messages.result() if asked.messages and asked.messages in good else [],
        )

    def _settle(self, configuration: Configuration, viewer: Viewer, asked: _Asked) -> None:
        errors = [future.exception() for future in asked.futures]
        with self.stores.guard("keeping Honcho's answer"):
            # One of two failing is a miss, not an outage: Honcho's search can break while the rest works.
            if all(errors) and isinstance(errors[0], HonchoError):
                self.note_outage(configuration, viewer, errors[0])
            elif asked.server and asked.profile and not errors[0]:
                self._keep(asked.server, viewer, asked.profile.result())

    def _keep(self, server: Server, viewer: Viewer, fresh: Profile) -> None:
        """Cache the card and the summary. The conclusions answered one question, so they are no profile."""
        if fresh.has_card:
            cached = self.stores.cache.get(server.id, viewer)
            conclusions = (cached if cached and cached.of_kind("conclusion") else fresh).of_kind("conclusion")
            kept = fresh.holding(fresh.of_kind("card") + conclusions + fresh.of_kind("summary"))
            if not cached or _texts(cached) != _texts(kept):
                self.stores.cache.put(server.id, viewer, kept)

    def _profile_hits(
        self, viewer: Viewer, server: Server | None, fresh: Profile | None, found: list[Hit]
    ) -> list[Hit]:
        cached = self.stores.cache.get(server.id, viewer) if server and not (fresh and fresh.has_card) else None
        profile = fresh or cached
        card = current_card(self.stores.archive, viewer, "user", server.id if server else "", profile)
        source = "honcho" if fresh else "cache"
        hits = [Hit(line, 1, "archive" if line.id else source) for line in card] + found
        if profile:
            hits += [Hit(record, 1, source) for record in profile.records if record.kind != "card"]
        if fresh and cached:  # A group's summary would be a third request, so it comes from the cache.
            hits += [Hit(summary, 1, "cache") for summary in cached.of_kind("summary")]
        return hits


def _texts(profile: Profile) -> set[str]:
    return {record.text for record in profile.records}
