"""Asking Honcho: what a turn may ask, what becomes of answers that fail or come late, and reasoning ahead of time."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

from ..base.clock import utc_time
from ..base.guard import Guard
from ..base.text import digest
from ..base.threads import QUESTIONS, wait
from ..cleaning import clean, clean_reply
from ..errors import HonchoError
from ..model.answers import Answer, Answers
from ..model.people import Context, Person
from ..model.records import Kind, Record, Role
from ..scheduler import Job, Stopping, Written
from ..settings.definitions import Settings
from ..settings.route import Server
from ..settings.sources import Configuration
from ..store.archive import Archive
from ..store.bookmarks import LOCKED
from ..store.health import Health
from ..store.index import Filters
from .cache import REASONED, Cache, Profile
from .clients import Clients
from .summaries import learned_elsewhere

if TYPE_CHECKING:
    from .client import Client, ReasoningLevel

HONCHO_MESSAGES = 10
MAX_COUNTED_SESSIONS = 1_000
HONCHO_LATE = "Honcho did not answer within recall_wait_ms."
WHAT_TO_KEEP_IN_MIND = (
    "What should an assistant keep in mind about this person now: their goals, preferences and open matters? "
    "Answer in at most 100 words, and only from what is known."
)
RECENT_SECONDS = 3600
_COUNTED = "turns counted for reasoning"
PROFILE_CONCLUSIONS = 12
MAX_SESSIONS = 200


@dataclass(frozen=True)
class HonchoView:
    """Honcho as one turn may see it.

    Honcho keeps a card and conclusions per peer, across all sessions, and knows nothing of audiences. So each
    question is limited to what the turn may read, or not asked; and each answer passes the visibility rule.
    """

    archive: Archive
    clients: Clients
    server: Server
    settings: Settings
    person: Person

    @property
    def _client(self) -> "Client":
        return self.clients.of(self.server)

    @cached_property
    def _name_is_own(self) -> bool:
        return not self.archive.has_sealed_peer(self.person.id)

    @cached_property
    def _is_swept(self) -> bool:
        """Read before the request leaves, so that an answer from before the sweep is never trusted."""
        return not self.archive.counters.is_unswept(self.person.key)

    def sees_whole_peer(self, role: Role = "user") -> bool:
        """Whether all that Honcho knows of a peer is this turn's to read. Of the assistant, it never is."""
        return self._is_swept and role == "user" and self.person.private and self._name_is_own

    def profile(self, query: str = "", role: Role = "user") -> Profile:
        """The card, conclusions and summary. With a `query`, this is one request."""
        whole, person = self.sees_whole_peer(role), self.person
        asked = self._asking(role, has_card=whole)
        records = [] if whole else self.conclusions(query, Filters(role=role), PROFILE_CONCLUSIONS)
        if whole or not query:
            context = self._client.context(person.conversation, person.id if whole else None, query)
            found: list[tuple[Kind, str, float]] = [("card", line, asked.asked_at) for line in context.card]
            found += [("conclusion", text, at) for text, at in context.facts]
            if context.summary and not self.archive.has_sealed_conversation(person.conversation):
                found.append(("summary", *context.summary))
            records += self._readable(self._unplaced(kind, text, at, role) for kind, text, at in found)
        return asked.holding(records)

    def card(self, role: Role) -> Profile | None:
        """None where Honcho's card may hold what somebody else said."""
        operators_own = role == "assistant" and self.person.operator and not self.settings.observe_assistant
        if not (operators_own or self.sees_whole_peer(role)):
            return None
        asked, peer = self._asking(role, has_card=True), self.person.peer_of(role)
        lines = (self._unplaced("card", line, asked.asked_at, role) for line in self._client.card(peer, peer))
        return asked.holding(self._readable(lines))

    def _asking(self, role: Role, *, has_card: bool) -> Profile:
        """What has to be known before the request leaves."""
        ours = self.archive.card(self.person, self.person.peer_of(role))
        after = ours.id if ours and self.archive.owed.delivered_at(self.server.id, ours.id) is not None else ""
        revision = self.archive.counters.revision(self.person.key).own
        return Profile(asked_at=time.time(), has_card=has_card, after_card=after, revision=revision)

    def messages(self, query: str, filters: Filters, limit: int) -> list[Record]:
        person, role = self.person, filters.role or "user"
        limits = _time_limits(filters)
        if filters.conversation or not person.private:
            limits["session_id"] = person.conversation
        elif role == "assistant":
            limits["session_id"] = {"in": self._own_sessions}
        if person.private or filters.role:
            limits["peer_id"] = person.peer_of(role)
        found = self._client.search_messages(query, limits, limit, person.assistant)
        return list(filter(filters.allow, self._readable(map(self._placed, found))))

    def conclusions(self, query: str, filters: Filters, limit: int) -> list[Record]:
        """Those nearest to the query, or with none the newest."""
        role = filters.role or "user"
        peer, limits = self.person.peer_of(role), self._conclusion_limits(role) | _time_limits(filters)
        if filters.conversation:
            limits["session_id"] = filters.conversation
        if query:
            found = self._client.search_conclusions(peer, query, limits, limit, self.person.assistant)
        else:
            found = list(islice(self._client.conclusions(peer, peer, limits, self.person.assistant), limit))
        return list(filter(filters.allow, self._readable(map(self._placed, found))))

    def conclusion(self, conclusion_id: str, role: Role) -> Record | None:
        peer, limits = self.person.peer_of(role), self._conclusion_limits(role) | {"id": conclusion_id}
        found = self._client.conclusions(peer, peer, limits, self.person.assistant)
        return next(iter(self._readable(self._placed(one) for one in found if one.id == conclusion_id)), None)

    def reason(self, query: str, level: "ReasoningLevel") -> str | None:
        """Call only if `sees_whole_peer`. None if the answer holds something that was forgotten."""
        answer = self._client.reason(self.person.id, query, level)
        readable = self._readable([self._unplaced("conclusion", answer, time.time(), "user")])
        return readable[0].text if readable else None if answer.strip() else ""

    @cached_property
    def _own_sessions(self) -> list[str]:
        archive, person = self.archive, self.person
        if not person.private:
            return [person.conversation]
        current = [] if archive.has_sealed_conversation(person.conversation) else [person.conversation]
        return list(dict.fromkeys(current + archive.private_conversations(person.id)))[:MAX_SESSIONS]

    def _conclusion_limits(self, role: Role) -> dict[str, Any]:
        if self.sees_whole_peer(role):
            return {}
        sessions = self._own_sessions
        # Honcho tags an inference with one session, though it may draw on any.
        return {"level": "explicit", "session_id": sessions[0] if len(sessions) == 1 else {"in": sessions}}

    def _unplaced(self, kind: Kind, text: str, at: float, role: Role) -> Record:
        record = self.person.record("", kind, role, text, at=at)
        return replace(record, session="", project="", conversation=record.conversation if kind == "summary" else "")

    def _placed(self, found: Record) -> Record:
        """Give an audience to what Honcho keeps none for, where its peer or its session proves one."""
        person = self.person
        if found.person:
            return found
        if not person.private:
            if found.conversation != person.conversation:
                return found
            return replace(found, audience="shared", person=found.peer)
        is_own = found.peer == person.id and self._name_is_own
        if is_own or found.conversation in self._own_sessions:
            return replace(found, audience="private", person=person.id)
        return found

    def _readable(self, found: Iterable[Record]) -> list[Record]:
        if self.archive.bookmarks.get(self.server.id, LOCKED).at:  # Any of it may have been forgotten.
            return []
        cleaned = (
            replace(r, text=(clean if r.kind == "message" else clean_reply)(r.text, self.settings)) for r in found
        )
        trusted = (r for r in cleaned if r.kind in ("message", "card") or self._is_swept)
        return self.archive.tombstones.survivors([r for r in trusted if r.text and self.person.sees(r)])


def _time_limits(filters: Filters) -> dict[str, Any]:
    bounds = {"gte": filters.since, "lt": filters.until}
    limits = {test: utc_time(at).isoformat() for test, at in bounds.items() if at is not None}
    return {"created_at": limits} if limits else {}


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
