"""Asking Honcho for a turn: what becomes of answers that fail or come late, and reasoning ahead of time."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ..base.containers import keep_last
from ..base.guard import Guard
from ..base.text import digest
from ..base.threads import QUESTIONS, wait
from ..errors import HonchoError
from ..model.answers import Answer, Answers
from ..model.people import Context, Person
from ..model.records import Kind, Record
from ..scheduler import Job, Stopping, Written
from ..settings.sources import Configuration
from ..store.archive import Archive
from ..store.health import Health
from ..store.index import Filters
from .cache import REASONED, Cache, Profile
from .clients import Clients
from .summaries import learned_elsewhere
from .view import HonchoView

HONCHO_MESSAGES = 10
MAX_COUNTED_CHATS = 1_000
HONCHO_LATE = "Honcho did not answer within recall_wait_ms."
WHAT_TO_KEEP_IN_MIND = (
    "What should an assistant keep in mind about this person now: their goals, preferences and open matters? "
    "Answer in at most 100 words, and only from what is known."
)
RECENT_SECONDS = 3600
_COUNTED = "turns counted for reasoning"


@dataclass(frozen=True)
class Asked:
    profile: Future[Profile] | None = None
    messages: Future[list[Record]] | None = None
    degraded: str = ""

    @property
    def futures(self) -> list[Future[Any]]:
        return [future for future in (self.profile, self.messages) if future]


@dataclass
class Asker:
    archive: Archive
    clients: Clients
    cache: Cache
    health: Health
    guard: Guard
    note_outage: Callable[[Context, HonchoError], None]
    submit: Callable[[Context, Callable[[], Any]], Future[Any]]  # starts a request
    makes_requests: bool  # A hook would spend all of `recall_wait_ms` on loading the SDK.
    _turns: dict[str, int] = field(default_factory=dict)
    _overdue: Future[None] | None = None

    def ask(self, context: Context, query: str, *, for_messages: bool) -> Asked:
        """Start a turn's requests, if any are due."""
        route, person = context.route, context.person
        if not self.makes_requests:
            outage = self.health.outage(route)
            return Asked(degraded=route.problem or (outage.cause if outage else ""))
        if route.problem:
            self.note_outage(context, HonchoError(route.problem))
            return Asked(degraded=route.problem)
        if context.settings.mirror and self.archive.bookmarks.has_copy(route.server_id):
            return Asked()
        if not route.server or not self._is_due(person, context.settings.context_cadence) or not query:
            return Asked()
        outage = self.health.known_outage(route)
        if outage:
            return Asked(degraded=outage.cause)
        if self._overdue and not self._overdue.done():
            return Asked(degraded="Honcho has not yet answered an earlier recall.")
        view = HonchoView(self.archive, self.clients, route.server, context.settings, person)
        return Asked(
            self.submit(context, lambda: view.profile(query)),
            self.submit(context, lambda: view.messages(query, Filters(), HONCHO_MESSAGES)) if for_messages else None,
            HONCHO_LATE,
        )

    def collect(self, context: Context, asked: Asked) -> Answers:
        """Take what has arrived. What comes later is for the cache, never for another turn."""
        arrived = [future for future in asked.futures if future.done()]
        errors = list(filter(None, (future.exception() for future in arrived)))
        for error in errors:
            if not isinstance(error, HonchoError):
                raise error
        late = len(arrived) < len(asked.futures)
        if late:
            # Until these end, we cannot tell a slow Honcho from one that hangs. Settling counts too.
            self._overdue = QUESTIONS.submit(lambda: self._settle(context, asked))
        elif errors:
            self._settle(context, asked)
        else:
            QUESTIONS.submit(lambda: self._settle(context, asked))
        good = [future for future in arrived if not future.exception()]
        profile = asked.profile.result() if asked.profile and asked.profile in good else None
        messages = asked.messages.result() if asked.messages and asked.messages in good else []
        if errors:
            return self.answers(context, profile, messages, str(errors[0]))
        return self.answers(context, profile, messages, HONCHO_LATE if late else "")

    def answers(
        self, context: Context, fresh: Profile | None = None, messages: Sequence[Record] = (), degraded: str = ""
    ) -> Answers:
        """What has just been fetched, with the cache standing in for the rest."""
        server, person = context.route.server_id, context.person
        cached = self.cache.get(server, person) if server and not (fresh and fresh.has_card) else None

        def of(profile: Profile | None, kind: Kind) -> list[Answer]:
            source: Literal["honcho", "cache"] = "honcho" if profile is fresh else "cache"
            return [Answer(record, source) for record in profile.of_kind(kind)] if profile else []

        profile = fresh or cached
        card = of(profile, "card") if profile and profile.outranks(self.archive.card(person, person.id)) else None
        facts = of(profile, "conclusion")
        if server and person.private and context.settings.reasoning_cadence:
            facts = [Answer(answer, "cache") for answer in self.cache.under(server, person, REASONED)] + facts
        # A group's summary would be a third request, so it comes from the cache.
        spans_projects = person.project and context.settings.session_strategy == "global"
        summaries = [] if spans_projects else of(cached or fresh, "summary")
        learned = learned_elsewhere(self.archive, self.cache, server, person) if server else None
        if learned and all(one.record.at <= learned.at + RECENT_SECONDS for one in summaries):
            summaries = [Answer(learned, "cache")]
        return Answers(card, facts, summaries, messages, degraded)

    def _is_due(self, person: Person, cadence: int) -> bool:
        key = person.chat or person.conversation
        turn = self._turns[key] = self._turns.pop(key, -1) + 1
        keep_last(self._turns, MAX_COUNTED_CHATS)
        return turn % cadence == 0

    def _settle(self, context: Context, asked: Asked) -> None:
        wait(asked.futures)
        errors = [future.exception() for future in asked.futures]
        with self.guard("keeping Honcho's answer"):
            # One of two failing is a miss, not an outage: Honcho's search can break while the rest works.
            if all(errors) and isinstance(errors[0], HonchoError) and not errors[0].passing:
                self.note_outage(context, errors[0])
            elif asked.profile and not errors[0]:
                self._keep(context.route.server_id, context.person, asked.profile.result())

    def _keep(self, server: str, person: Person, fresh: Profile) -> None:
        """Cache the card and the summary. The conclusions answered one question, so they are no profile."""
        if fresh.has_card:
            cached = self.cache.get(server, person)
            conclusions = (cached if cached and cached.of_kind("conclusion") else fresh).of_kind("conclusion")
            kept = fresh.holding(fresh.of_kind("card") + conclusions + fresh.of_kind("summary"))
            if not cached or _gist(cached) != _gist(kept):
                self.cache.put(server, person, kept)


def _gist(profile: Profile) -> set[str]:
    return {profile.after_card, *(record.text for record in profile.records)}


@dataclass
class Reasoning(Job):
    """Asks Honcho's dialectic about a person every `reasoning_cadence` turns. Its place is the last turn counted."""

    doing = "asking Honcho to reason"
    works_while_closing = False

    archive: Archive
    clients: Clients
    cache: Cache
    health: Health

    def follows(self, written: Written) -> bool:
        return written.is_turn and written.owed

    def run(self, configuration: Configuration, stopping: Stopping) -> None:
        settings, route, counters = configuration.settings, configuration.route, self.archive.counters
        if not (settings.reasoning_cadence and settings.injects and route.server) or self.health.known_outage(route):
            return
        [counted] = counters.read(_COUNTED)
        last = self.archive.database.last_row()
        # Only who has just spoken, or an import would pay for an answer about everybody.
        for peer in self.archive.chats.speakers(counted, time.time() - RECENT_SECONDS):
            cursor = f"reasoned {digest(peer)}"
            turns = self.archive.chats.count_turns(peer, counters.read(cursor)[0], settings.reasoning_cadence)
            person = Person(peer, settings.ai_peer, REASONED, private=True)
            view = HonchoView(self.archive, self.clients, route.server, settings, person)
            if stopping():
                return
            # The cursor moves first: a request that fails may have been paid for, and is not made again.
            if turns >= settings.reasoning_cadence and view.sees_whole_peer() and counters.advance(cursor, last):
                self._ask(view)
        counters.advance(_COUNTED, last)

    def _ask(self, view: HonchoView) -> None:
        person, revision = view.person, self.archive.counters.revision(view.person.key)
        try:
            answer = view.reason(WHAT_TO_KEEP_IN_MIND, "low")
        except HonchoError as error:
            raise HonchoError(f"Honcho did not reason about a person, and is asked again later. {error}") from None
        if self.archive.counters.revision(person.key) == revision:  # Or the answer may hold what was just erased.
            records = [replace(person.record("", "conclusion", "user", answer), conversation="")] if answer else []
            profile = Profile(asked_at=time.time(), records=records, revision=revision.own, lasts=True)
            self.cache.put(view.server.id, person, profile)
