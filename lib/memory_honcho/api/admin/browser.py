"""The operator's look into everybody's memory."""

import math
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from typing import Generic, TypeVar

from ...base.clock import today, typed_time
from ...base.text import UNSPACED, fingerprint, is_unspaced, one_line
from ...errors import InputError
from ...language.spelling import searchable
from ...model.people import Context, Person, peer_named
from ...model.records import FactKind, Record, person_key
from ...recall.briefing import current_card
from ...recall.inquiry import Inquiry
from ...settings.sources import Configuration
from ...store.archive import Archive
from ...store.index import Filters, match_texts
from ...store.inventory import Among, Conversation, Participant
from ...store.inventory import Reader as Reader
from ...tool_schemas import SearchTool

T = TypeVar("T")

PAGE_SIZE = 20
KIND_PAGE_SIZE = 10  # Three kinds share a screen.
CHAT_PAGE_SIZE = 40
MAX_PAGE = 1_000_000
MAX_WORDS = 20
MAX_PROJECTS = 500
NEW_DAYS = 3

_LAST_POSITION = 2**62
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\u0900-\u0963\u0966-\u0dff"  # in words, but not in `\w`
_WORD = rf"[{UNSPACED}]+|(?:[^\W_{UNSPACED}]|[{_MARKS}])+(?:\+\+|#)?"


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    number: int = 1
    more: bool = False
    total: int | None = None  # where they are counted


@dataclass(frozen=True)
class Stretch:
    """Part of a conversation. `earlier` and `later` are what to give as `last` for the parts beside it."""

    conversation: Conversation
    messages: list[Record]
    learned: list[Record]  # from these messages
    summaries: list[Record]  # of their sessions, each with the id of the last message that it covers
    earlier: int | None
    later: int | None


@dataclass(frozen=True)
class Listing(Generic[T]):
    items: list[T]
    degraded: str = ""  # why Honcho's part is missing


@dataclass(frozen=True)
class Card:
    peer: str
    id: str  # empty for one that only Honcho has
    card: list[str]


class Browser:
    """`peer` is a peer's name or a sender's, such as telegram:111."""

    def __init__(
        self,
        archive: Archive,
        configuration: Configuration,
        inquire: Callable[[Context], Inquiry],
    ) -> None:
        self._archive = archive
        self._configuration = configuration
        self._inquire = inquire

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
        inquiry = self._inquiry(peer_named(peer, self._configuration.settings), conversation)
        people = {inquiry.person.id, *(() if peer else (one.peer for one in self._archive.inventory.people()))}
        filters = Filters(call.kind, None, conversation, *call.period)
        return _listing(inquiry, inquiry.search(query, filters, limit, list(map(person_key, people))))

    def peers(self, peer: str | None = None) -> list[Participant]:
        """Those with the most messages first."""
        links = self._configuration.settings.peers
        people = (
            one
            for one in self._archive.inventory.people()
            if peer_named(peer, self._configuration.settings) in (None, one.peer)
        )
        return [replace(one, senders=tuple(name for name in links if links[name] == one.peer)) for one in people]

    def conversations(
        self,
        peer: str | None = None,
        *,
        project: str | None = None,
        since: str | None = None,
        until: str | None = None,
        page: int = 1,
        size: int = PAGE_SIZE,
        by_chat: bool = False,
    ) -> Page[Conversation]:
        """The latest first. With `by_chat`, each of their chats apart."""
        among = self._among(peer, project, since, until)
        if by_chat:
            return _page(page, size, lambda start, limit: [*self._archive.inventory.chats(among, start, limit)])
        return _page(page, size, lambda start, limit: self._archive.inventory.conversations(among, start, limit))

    def messages(
        self, peer: str | None = None, conversation: str | None = None, limit: int = 100, *, project: str | None = None
    ) -> list[Record]:
        """The last ones, in order."""
        among = Among(peer_named(peer, self._configuration.settings), project, self._conversation(conversation))
        return self._archive.inventory.messages(among, limit)[::-1]

    def find(
        self,
        query: str,
        peer: str | None = None,
        *,
        project: str | None = None,
        since: str | None = None,
        until: str | None = None,
        page: int = 1,
    ) -> Page[Record]:
        """Every message on this machine that holds all of the words, the last to arrive first."""
        among, inventory = self._among(peer, project, since, until), self._archive.inventory
        words = _words(query)
        return _page(
            page, PAGE_SIZE, lambda start, limit: inventory.messages(among, limit, start, words) if words else []
        )

    def matching(self, query: str, text: str) -> list[tuple[int, int]]:
        """Where a text holds the words that `find` looks for, in any of their forms."""
        words = re.findall(_WORD, query)[:MAX_WORDS]
        unspaced = list(filter(is_unspaced, words))
        spans = [found.span() for found in re.finditer("|".join(unspaced), text)] if unspaced else []
        if spaced := [word for word in words if word not in unspaced]:
            seen = list(set(re.findall(_WORD, text)))
            forms = {seen[place] for place in match_texts([list(map(searchable, spaced))], seen)[0]}
            spans += [found.span() for found in re.finditer(_WORD, text) if found[0] in forms]
        return sorted(spans)

    def stretch(self, conversation: str, *, last: int | None = None, around: str | None = None) -> Stretch:
        """The end of a conversation, the part up to a position, or the part that has one message."""
        inventory = self._archive.inventory
        if not (found := inventory.conversations(Among(conversation=conversation))):
            raise InputError("There is no such chat. It may have been forgotten.")
        if around and (position := inventory.position_of(around)):
            last = max(position + CHAT_PAGE_SIZE // 2, CHAT_PAGE_SIZE)
        last = _LAST_POSITION if last is None else min(max(last, 0), _LAST_POSITION)
        rows = inventory.stretch(conversation, last, CHAT_PAGE_SIZE + 1)
        messages = [message for _, message in rows[-CHAT_PAGE_SIZE:]]
        sessions = {(message.session, message.project): message for message in messages}.values()
        return Stretch(
            found[0],
            messages,
            self._archive.facts.from_messages(message.id for message in messages),
            list(filter(None, map(self._archive.learning.summary, sessions))),
            earlier=rows[0][0] if len(rows) > CHAT_PAGE_SIZE else None,
            later=max(inventory.positions_after(conversation, last, CHAT_PAGE_SIZE), default=None),
        )

    def learned_in(self, conversation: str, page: int = 1) -> Page[Record]:
        return _page(page, PAGE_SIZE, partial(self._archive.inventory.items_from, conversation))

    def readers(self, page: int = 1, size: int = PAGE_SIZE) -> Page[Reader]:
        """People and groups, the latest to speak first."""
        return _page(page, size, self._archive.inventory.readers)

    def projects(self, reader: Reader | None = None) -> list[str]:
        """Everybody's, or those in which a person has an item of its own."""
        return self._archive.inventory.projects(reader, MAX_PROJECTS)

    def known(
        self, reader: Reader, kind: FactKind, project: str | None = None, page: int = 1, query: str = ""
    ) -> Page[Record]:
        """The items that hold now, with all words of `query`. A `project` of "" means those that hold everywhere."""
        chosen = reader, kind, project, _words(query)
        total = self._archive.inventory.count_current(*chosen)
        page = min(page, math.ceil(total / KIND_PAGE_SIZE))  # The last page may just have been emptied.
        shown = _page(page, KIND_PAGE_SIZE, partial(self._archive.inventory.current_items, *chosen))
        return replace(shown, total=total)

    def once_known(self, reader: Reader, project: str | None = None, page: int = 1, query: str = "") -> Page[Record]:
        """The items that have been replaced, ended or have run out, the last to go first."""
        return _page(page, PAGE_SIZE, partial(self._archive.inventory.past_items, reader, project, _words(query)))

    def newly_known(self, reader: Reader, project: str | None = None, page: int = 1) -> Page[Record]:
        since = time.time() - NEW_DAYS * 86400
        return _page(page, PAGE_SIZE, partial(self._archive.inventory.new_items, reader, since, project))

    def card_lines(self, peer: str) -> list[str]:
        """A person's card as it was last seen. It makes no request."""
        inquiry = self._inquiry(peer_named(peer, self._configuration.settings))
        return [line.text for line in current_card(self._archive, inquiry.person, "user", inquiry.cached())]

    def activity(self, days: int) -> dict[date, int]:
        """How many messages date from each of the last days."""
        dates = [date.fromisoformat(today()) - timedelta(days - 1 - day) for day in range(days + 1)]
        counts = self._archive.inventory.activity([typed_time(day.isoformat(), "day") for day in dates])
        return dict(zip(dates[:-1], counts, strict=True))

    def cards(self, peer: str | None = None) -> Listing[Card]:
        inquiry, only = (
            self._inquiry(peer_named(peer, self._configuration.settings)),
            peer_named(peer, self._configuration.settings),
        )
        person, records = inquiry.person, self._archive.inventory.cards_and_conclusions()
        ours = (record for record in records if record.kind == "card" and only in (None, record.peer))
        cards = {card.peer: Card(card.peer, card.id, card.text.splitlines()) for card in ours}
        profile = inquiry.answer(inquiry.ask(lambda honcho: honcho.card("user")))
        if lines := current_card(self._archive, person, "user", profile or inquiry.cached()):
            cards[person.id] = replace(cards.get(person.id, Card(person.id, "", [])), card=[one.text for one in lines])
        return Listing(list(cards.values()), inquiry.degraded)

    def conclusions(
        self, peer: str | None = None, conversation: str | None = None, limit: int = 100
    ) -> Listing[Record]:
        """Ours and Honcho's, the newest first."""
        filters, person = (
            Filters("conclusion", conversation=self._conversation(conversation)),
            peer_named(peer, self._configuration.settings),
        )
        inquiry = self._inquiry(person, filters.conversation)
        theirs = inquiry.answer(inquiry.ask(lambda honcho: honcho.conclusions("", filters, limit))) or []
        ours = list(filter(filters.allow, self._archive.facts.all(person)))
        known = {(record.peer, fingerprint(record.text)) for record in ours}
        records = ours + [record for record in theirs if (record.peer, fingerprint(record.text)) not in known]
        return _listing(inquiry, sorted(records, key=lambda record: -record.at)[:limit])

    def _inquiry(self, peer: str | None, conversation: str | None = None) -> Inquiry:
        """Honcho is asked about one person: the one named, or else the operator."""
        settings = self._configuration.settings
        person = Person(peer or settings.peer_name, settings.ai_peer, conversation or settings.workspace, private=True)
        return self._inquire(Context(settings, self._configuration.route, person))

    def _among(self, peer: str | None, project: str | None, since: str | None, until: str | None) -> Among:
        first = typed_time(since, "since") if since else None
        last = typed_time(until, "until", end=True) if until else None
        if first is not None and last is not None and first >= last:
            raise InputError("The first date comes after the last. Swap them.")
        return Among(peer_named(peer, self._configuration.settings), project, None, first, last)

    def _conversation(self, name: str | None) -> str | None:
        return self._archive.inventory.conversation_named(name) if name else None


def _words(query: str) -> list[str]:
    words = re.findall(_WORD, one_line(query))
    if len(words) > MAX_WORDS or len(query) > 50 * MAX_WORDS:
        raise InputError(f"That is too long to search for. Give up to {MAX_WORDS} words.")
    return words


def _page(number: int, size: int, read: Callable[[int, int], list[T]]) -> Page[T]:
    """One more is read than is shown: counting them all would take longer the more there are."""
    number = min(max(number, 1), MAX_PAGE)
    items = read((number - 1) * size, size + 1)
    return Page(items[:size], number, len(items) > size)


def _listing(inquiry: Inquiry, records: Iterable[Record]) -> Listing[Record]:
    return Listing(inquiry.as_shown(list(records)), inquiry.degraded)
