"""What one turn may ask Honcho, and may read of its answers."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from ..base.clock import utc_time
from ..cleaning import clean, clean_reply
from ..model.people import Person
from ..model.records import Kind, Record, Role
from ..settings.definitions import Settings
from ..settings.route import Server
from ..store.archive import Archive
from ..store.bookmarks import LOCKED
from ..store.index import Filters
from .cache import Profile
from .clients import Clients

if TYPE_CHECKING:
    from .client import Client, ReasoningLevel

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
        asked = self._asking(role, has_card=True)
        peer = self.person.peer_of(role)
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
        peer = self.person.peer_of(role)
        limits = self._conclusion_limits(role) | _time_limits(filters)
        if filters.conversation:
            limits["session_id"] = filters.conversation
        if query:
            found = self._client.search_conclusions(peer, query, limits, limit, self.person.assistant)
        else:
            found = list(islice(self._client.conclusions(peer, peer, limits, self.person.assistant), limit))
        return list(filter(filters.allow, self._readable(map(self._placed, found))))

    def conclusion(self, conclusion_id: str, role: Role) -> Record | None:
        peer = self.person.peer_of(role)
        limits = self._conclusion_limits(role) | {"id": conclusion_id}
        found = self._client.conclusions(peer, peer, limits, self.person.assistant)
        return next(iter(self._readable(self._placed(one) for one in found if one.id == conclusion_id)), None)

    def reason(self, query: str, level: "ReasoningLevel") -> str | None:
        """Call only if `sees_whole_peer`. None if the answer holds something that was forgotten."""
        answer = self._client.reason(self.person.id, query, level)
        readable = self._readable([self._unplaced("conclusion", answer, time.time(), "user")])
        if readable:
            return readable[0].text
        return None if answer.strip() else ""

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
        readable = []
        for record in found:
            cleaned = clean if record.kind == "message" else clean_reply
            text = cleaned(record.text, self.settings)
            is_trusted = record.kind in ("message", "card") or self._is_swept
            if is_trusted and text and self.person.sees(record):
                readable.append(replace(record, text=text))
        return self.archive.tombstones.survivors(readable)


def _time_limits(filters: Filters) -> dict[str, Any]:
    bounds = {"gte": filters.since, "lt": filters.until}
    limits = {test: utc_time(at).isoformat() for test, at in bounds.items() if at is not None}
    return {"created_at": limits} if limits else {}
