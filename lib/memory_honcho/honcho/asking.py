"""What Honcho is asked for a turn, and what becomes of answers that fail or come late."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from ..base.guard import Guard
from ..base.threads import QUESTIONS, wait
from ..errors import HonchoError
from ..model.answers import Answer, Answers
from ..model.people import Context, Person
from ..model.records import Kind, Record
from ..store.archive import Archive
from ..store.health import Health
from ..store.index import Filters
from .cache import Cache, Profile
from .clients import Clients
from .view import HonchoView

T = TypeVar("T")

HONCHO_MESSAGES = 10
MAX_COUNTED_SESSIONS = 1_000
HONCHO_LATE = "Honcho did not answer within recall_wait_ms."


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
    read_erasures: Callable[[Context], None]  # those of other machines, if that is overdue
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

        def submit(question: Callable[[], T]) -> Future[T]:
            def informed() -> T:
                self.read_erasures(context)
                return question()

            return QUESTIONS.submit(informed)

        return Asked(
            submit(lambda: view.profile(query)),
            submit(lambda: view.messages(query, Filters(), HONCHO_MESSAGES)) if for_messages else None,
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
            facts = [Answer(answer, "cache") for answer in self.cache.reasoned(server, person)] + facts
        # A group's summary would be a third request, so it comes from the cache.
        spans_projects = person.project and context.settings.session_strategy == "global"
        summaries = [] if spans_projects else of(cached or fresh, "summary")
        return Answers(card, facts, summaries, messages, degraded)

    def _is_due(self, person: Person, cadence: int) -> bool:
        key = person.chat or person.conversation
        turn = self._turns[key] = self._turns.pop(key, -1) + 1
        if len(self._turns) > MAX_COUNTED_SESSIONS:
            self._turns.pop(next(iter(self._turns.copy())), None)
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
