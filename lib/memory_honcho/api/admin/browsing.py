"""The operator's look into everybody's memory."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from ...base.text import fingerprint
from ...model.records import Record, person_key
from ...recall.inquiry import Inquiry
from ...recall.profile import current_card
from ...store.archive.index import Filters
from ...store.archive.inventory import Conversation, Person
from ...tool_schemas import SearchTool
from .basis import Basis

T = TypeVar("T")


@dataclass(frozen=True)
class Listing(Generic[T]):
    items: list[T]
    degraded: str = ""  # why Honcho's part is missing


@dataclass(frozen=True)
class Card:
    peer: str
    id: str  # empty for one that only Honcho has
    card: list[str]


@dataclass(frozen=True)
class Reject:
    reason: str
    id: str
    text: str


class Browsing(Basis):
    """`peer` is a peer's name or a sender's, such as telegram:111."""

    def search(
        self,
        query: str,
        *,
        peer: str | None = None,
        conversation: str | None = None,
        kind: str | None = None,
        since: str | None = None,
        until: str | None = None,
        limit: int = 20,
    ) -> Listing[Record]:
        """The best first. Honcho is asked about the operator, or about `peer`."""
        call = SearchTool.parse({"query": query, "kind": kind, "since": since, "until": until})
        conversation = self._conversation(conversation)
        inquiry = self._inquiry(self._peer(peer), conversation)
        people = {inquiry.viewer.peer, *(() if peer else (one.peer for one in self._archive.inventory.people()))}
        filters = Filters(call.kind, None, conversation, *call.period)
        return _listing(inquiry, inquiry.search(query, filters, limit, list(map(person_key, people))))

    def peers(self, peer: str | None = None) -> list[Person]:
        """Those with the most messages first."""
        links = self.configuration.settings.peers
        people = (one for one in self._archive.inventory.people() if self._peer(peer) in (None, one.peer))
        return [replace(one, senders=tuple(name for name in links if links[name] == one.peer)) for one in people]

    def conversations(self, peer: str | None = None) -> list[Conversation]:
        """The latest first."""
        return [one for one in self._archive.inventory.conversations() if self._peer(peer) in (None, *one.peers)]

    def messages(self, peer: str | None = None, conversation: str | None = None, limit: int = 100) -> list[Record]:
        """The last ones, in order."""
        records = self._archive.inventory.records(
            person=self._peer(peer), conversation=self._conversation(conversation)
        )
        return list(deque((record for record in records if record.kind == "message"), limit))

    def cards(self, peer: str | None = None) -> Listing[Card]:
        inquiry, person = self._inquiry(self._peer(peer)), self._peer(peer)
        viewer, records = inquiry.viewer, self._archive.inventory.cards_and_conclusions()
        ours = (record for record in records if record.kind == "card" and person in (None, record.peer))
        cards = {card.peer: Card(card.peer, card.id, card.text.splitlines()) for card in ours}
        profile = inquiry.answer(inquiry.ask(lambda honcho: honcho.card("user")))
        if lines := current_card(
            self._archive, viewer, "user", profile or self._parts.cache.get(inquiry.server_id, viewer)
        ):
            cards[viewer.peer] = replace(
                cards.get(viewer.peer, Card(viewer.peer, "", [])), card=[one.text for one in lines]
            )
        return Listing(list(cards.values()), inquiry.degraded)

    def conclusions(
        self, peer: str | None = None, conversation: str | None = None, limit: int = 100
    ) -> Listing[Record]:
        """Ours and Honcho's, the newest first."""
        filters, person = Filters("conclusion", conversation=self._conversation(conversation)), self._peer(peer)
        inquiry = self._inquiry(person, filters.conversation)
        theirs = inquiry.answer(inquiry.ask(lambda honcho: honcho.conclusions("", filters, limit))) or []
        ours = list(filter(filters.allow, self._archive.items.all(person)))
        known = {(record.peer, fingerprint(record.text)) for record in ours}
        records = ours + [record for record in theirs if (record.peer, fingerprint(record.text)) not in known]
        return _listing(inquiry, sorted(records, key=lambda record: -record.at)[:limit])

    def rejected(self) -> list[Reject]:
        """The writes that were set aside."""
        writes = ((line.reason, line.write and line.write.item) for line in self._parts.outbox.rejected_lines())
        return [Reject(reason, getattr(item, "id", ""), getattr(item, "text", "")[:200]) for reason, item in writes]

    def last_recall(self) -> tuple[str, float]:
        """The last block that a chat got, and when."""
        state = self._parts.health.read()
        return state.last_recall, state.last_recall_at

    def _conversation(self, name: str | None) -> str | None:
        return self._archive.inventory.conversation_named(name) if name else None


def _listing(inquiry: Inquiry, records: Iterable[Record]) -> Listing[Record]:
    return Listing(inquiry.as_shown(list(records)), inquiry.degraded)
