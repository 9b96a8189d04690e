"""The operator's look into everybody's memory."""

import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property, partial
from itertools import count, islice
from typing import Generic, TypeVar

from ...base.clock import today, typed_time
from ...base.text import UNSPACED, fingerprint, fold, is_unspaced, one_line
from ...errors import InputError, StorageError
from ...language.spelling import searchable
from ...model.people import Context, Person, peer_named
from ...model.records import FactKind, Kind, Record, person_key
from ...recall.briefing import current_card
from ...recall.choosing import FOUND_CLOSENESS
from ...recall.inquiry import Inquiry
from ...recall.meaning import Meaning
from ...recall.query import read_search
from ...settings.sources import Configuration
from ...store.archive import Archive
from ...store.index import Filters, match_texts
from ...store.inventory import NO_SUCH_CHAT, Among, Conversation, Participant, Presence
from ...store.inventory import Chat as Chat
from ...store.inventory import Reader as Reader
from ...tool_schemas import SearchTool

T = TypeVar("T")

PAGE_SIZE = 20
KIND_PAGE_SIZE = 10
CHAT_PAGE_SIZE = 40
MAX_PAGE = 1_000_000
MAX_WORDS = 20
RANKED_TOGETHER = 200  # of each kind
SENTENCE_CHARS = 100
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
    worklogs: list[Record]


@dataclass(frozen=True)
class Listing(Generic[T]):
    items: list[T]
    degraded: str = ""  # why Honcho's part is missing


@dataclass(frozen=True)
class Card:
    peer: str
    id: str  # empty for one that only Honcho has
    card: list[str]


@dataclass
class Browser:
    """`peer` is a peer's name or a sender's, such as telegram:111."""

    archive: Archive
    configuration: Configuration
    inquire: Callable[[Context], Inquiry]
    meaning: Meaning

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
        people = {inquiry.person.id, *(() if peer else (one.peer for one in self.archive.inventory.people()))}
        filters = Filters(call.kind, None, conversation, *call.period)
        return _listing(inquiry, inquiry.search_with_steps(query, filters, limit, list(map(person_key, people))))

    def peers(self, peer: str | None = None) -> list[Participant]:
        """Those with the most messages first."""
        links = self.configuration.settings.peers
        people = (one for one in self.archive.inventory.people() if self._peer(peer) in (None, one.peer))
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
            return paged(page, size, lambda start, limit: list(self.archive.inventory.chats(among, start, limit)))
        return paged(page, size, partial(self.archive.inventory.conversations, among))

    def messages(
        self, peer: str | None = None, conversation: str | None = None, limit: int = 100, *, project: str | None = None
    ) -> list[Record]:
        """The last ones, in order."""
        among = Among(self._peer(peer), project, self._conversation(conversation))
        return self.archive.inventory.messages(among, limit)[::-1]

    def find(
        self,
        query: str,
        peer: str | None = None,
        *,
        project: str | None = None,
        since: str | None = None,
        until: str | None = None,
        page: int = 1,
        kinds: Sequence[Kind] = ("message",),
        by_meaning: bool = False,
    ) -> Page[Record]:
        """All on this machine that holds all of the words, or is close to them `by_meaning`. The best first."""
        among = self._among(peer, project, since, until)
        close = self._close_to(query, among) if by_meaning else {}
        if close and "worklog" in kinds:
            close |= self._steps_of(close)
        close = {record: closeness for record, closeness in close.items() if record.kind in kinds}
        found = self._ranked(_words(query), kinds, among, close)
        return paged(page, PAGE_SIZE, lambda start, limit: list(islice(found, start, start + limit)))

    def _ranked(
        self, words: Sequence[str], kinds: Sequence[Kind], among: Among, close: Mapping[Record, float]
    ) -> Iterator[Record]:
        """The newest of each kind are ranked together, then the next newest, so a common word costs no more."""
        inventory, seen = self.archive.inventory, set[Record]()
        phrase = " ".join(words).casefold()
        for start in count(0, RANKED_TOGETHER) if words else ():
            holding = {one for kind in kinds for one in inventory.holding(kind, words, among, start, RANKED_TOGETHER)}
            scores = {record: 1 + _aptness(record, phrase) + close.get(record, 0) for record in holding}
            scores = {**close, **scores}
            yield from sorted(scores.keys() - seen, key=lambda one: (scores[one], one.at, one.id), reverse=True)
            seen.update(scores)
            if len(holding) < RANKED_TOGETHER:
                return

    def _close_to(self, text: str, among: Among) -> dict[Record, float]:
        settings, inventory = self.configuration.settings, self.archive.inventory
        if not settings.embedding_model:
            return {}
        people = [among.person] if among.person else [reader.name for reader in inventory.readers(0, -1)]
        closeness = self.meaning.closeness(settings.embedding_model, read_search(text), list(map(person_key, people)))
        nearest = closeness.nearest(RANKED_TOGETHER) if closeness else {}
        rows = [row for row in nearest if nearest[row] >= FOUND_CLOSENESS]
        return {record: min(nearest[row], 1) for row, record in inventory.in_rows(rows, among).items()}

    def _steps_of(self, close: Mapping[Record, float]) -> dict[Record, float]:
        """Steps have no vectors. They are found by what was asked and answered in their turn, and come after it."""
        turns = {(one.session, one.turn): close[one] for one in sorted(close, key=close.__getitem__)}
        logs = self.archive.worklogs.of_messages(record.id for record in close)
        return {log: turns[log.session, log.turn] / 2 for log in logs if (log.session, log.turn) in turns}

    def matching(self, query: str, text: str) -> list[tuple[int, int]]:
        """Where a text holds the words that `find` looks for: in any of their forms, or else inside other words."""
        words = re.findall(_WORD, query)[:MAX_WORDS]
        unspaced = list(filter(is_unspaced, words))
        spans = [found.span() for found in re.finditer("|".join(unspaced), text)] if unspaced else []
        spaced = [word for word in words if word not in unspaced]
        if spaced:
            seen = list(set(re.findall(_WORD, text)))
            forms = {seen[place] for place in match_texts([list(map(searchable, spaced))], seen)[0]}
            spans += [found.span() for found in re.finditer(_WORD, text) if found[0] in forms]
        if spaced and not spans:
            spans = [found.span() for found in re.finditer("(?i)" + "|".join(map(re.escape, spaced)), text)]
        return sorted(spans)

    def chat_of(self, record: Record) -> Chat | None:
        """That of a message or a worklog. None for steps in a chat of which no message is stored."""
        message = self.archive.inventory.message_near(record) if record.kind == "worklog" else record
        return self.archive.inventory.chat(message.conversation, message.session) if message else None

    def stretch(self, conversation: str, *, last: int | None = None, around: str | None = None) -> Stretch:
        """The end of a conversation, or of its part up to the position `last`.

        With the id of a message or a worklog, the part `around` it, and only of its own chat.
        """
        archive, inventory = self.archive, self.archive.inventory
        logs = archive.worklogs.with_ids([around]) if around else []
        centre = inventory.message_near(logs[0]) if logs else archive.find(around or "")
        position = inventory.position_of(centre.id) if centre else None
        whole: Sequence[Conversation]
        if centre and position:
            conversation, session = centre.conversation, centre.session
            whole = [inventory.chat(conversation, session)]
            if last is None:
                room = CHAT_PAGE_SIZE - len(inventory.stretch(conversation, session, position, CHAT_PAGE_SIZE // 2))
                last = max(inventory.positions_after(conversation, session, position, room), default=position)
        else:
            session, whole = None, inventory.conversations(Among(conversation=conversation))
        if not whole:
            raise InputError(NO_SUCH_CHAT)
        last = _LAST_POSITION if last is None else min(max(last, 0), _LAST_POSITION)
        rows = inventory.stretch(conversation, session, last, CHAT_PAGE_SIZE + 1)
        messages = [message for _, message in rows[-CHAT_PAGE_SIZE:]]
        earlier = rows[0][0] if len(rows) > CHAT_PAGE_SIZE else None
        later = max(inventory.positions_after(conversation, session, last, CHAT_PAGE_SIZE), default=None)
        period = rows[0][1].at if earlier else 0, messages[-1].at if later and messages else math.inf
        sessions = {(message.session, message.project): message for message in messages}.values()
        return Stretch(
            whole[0],
            messages,
            archive.facts.from_messages(message.id for message in messages),
            list(filter(None, map(archive.learning.summary, sessions))),
            earlier,
            later,
            list(dict.fromkeys([*inventory.worklogs_of(messages, *period), *logs])),
        )

    def learned_in(self, conversation: str, page: int = 1, session: str | None = None) -> Page[Record]:
        return paged(page, PAGE_SIZE, partial(self.archive.inventory.facts_from, conversation, session))

    def people(self, query: str = "", page: int = 1) -> Page[Presence]:
        """As `readers`, with how much each has, and only those whose name, id or sender holds `query`."""
        inventory, links = self.archive.inventory, self.configuration.settings.peers

        def is_wanted(reader: Reader) -> bool:
            senders = (sender for sender in links if links[sender] == reader.name)
            return any(fold(query) in fold(name) for name in (reader.name, self.name_of(reader.name), *senders))

        readers = [reader for reader in inventory.readers(0, -1) if not query or is_wanted(reader)]
        shown = paged(page, PAGE_SIZE, lambda start, limit: [*map(inventory.presence, readers[start : start + limit])])
        return replace(shown, total=len(readers))

    def name_of(self, name: str) -> str:
        """What a person or a group was called before it was made an id, or "" if the id says as much."""
        return self._names.get(name, "")

    @cached_property
    def _names(self) -> dict[str, str]:
        names = dict(self.configuration.settings.typed_names)
        with suppress(StorageError):  # An error's page shows names too.
            names = self.archive.inventory.names() | names
        return names

    def count_chats(self) -> int:
        return self.archive.inventory.count_chats()

    def count_facts(self) -> int:
        return self.archive.inventory.count_facts()

    def readers(self, page: int = 1, size: int = PAGE_SIZE) -> Page[Reader]:
        """People and groups, the latest to speak first."""
        return paged(page, size, self.archive.inventory.readers)

    def projects(self, reader: Reader | None = None) -> list[str]:
        """Everybody's, or those in which a person has a fact of its own."""
        return self.archive.inventory.projects(reader, MAX_PROJECTS)

    def known(
        self, reader: Reader, kind: FactKind, project: str | None = None, page: int = 1, query: str = ""
    ) -> Page[Record]:
        """The facts that hold now, with all words of `query`. A `project` of "" means those that hold everywhere."""
        chosen = reader, kind, project, _words(query)
        inventory = self.archive.inventory
        return counted_page(page, inventory.count_current(*chosen), partial(inventory.current_facts, *chosen))

    def once_known(self, reader: Reader, project: str | None = None, page: int = 1, query: str = "") -> Page[Record]:
        """The facts that have been replaced, ended or have run out, the last to go first."""
        return paged(page, PAGE_SIZE, partial(self.archive.inventory.past_facts, reader, project, _words(query)))

    def newly_known(self, reader: Reader, project: str | None = None, page: int = 1) -> Page[Record]:
        since = time.time() - NEW_DAYS * 86400
        return paged(page, PAGE_SIZE, partial(self.archive.inventory.new_facts, reader, since, project))

    def card_lines(self, peer: str) -> list[str]:
        """A person's card as it was last seen. It makes no request."""
        inquiry = self._inquiry(self._peer(peer))
        return [line.text for line in current_card(self.archive, inquiry.person, "user", inquiry.cached())]

    def activity(self, days: int) -> dict[date, int]:
        """How many messages date from each of the last days."""
        dates = [date.fromisoformat(today()) - timedelta(days - 1 - day) for day in range(days + 1)]
        counts = self.archive.inventory.activity([typed_time(day.isoformat(), "day") for day in dates])
        return dict(zip(dates[:-1], counts, strict=True))

    def cards(self, peer: str | None = None) -> Listing[Card]:
        peer = self._peer(peer)
        inquiry = self._inquiry(peer)
        person = inquiry.person
        ours = self.archive.inventory.cards(peer)
        cards = {card.peer: Card(card.peer, card.id, card.text.splitlines()) for card in ours}
        profile = inquiry.answer(inquiry.ask(lambda honcho: honcho.card("user")))
        lines = current_card(self.archive, person, "user", profile or inquiry.cached())
        if lines:
            cards[person.id] = replace(cards.get(person.id, Card(person.id, "", [])), card=[one.text for one in lines])
        return Listing(list(cards.values()), inquiry.degraded)

    def conclusions(
        self, peer: str | None = None, conversation: str | None = None, limit: int = 100
    ) -> Listing[Record]:
        """Ours and Honcho's, the newest first."""
        filters = Filters("conclusion", conversation=self._conversation(conversation))
        person = self._peer(peer)
        inquiry = self._inquiry(person, filters.conversation)
        theirs = inquiry.answer(inquiry.ask(lambda honcho: honcho.conclusions("", filters, limit))) or []
        ours = list(filter(filters.allow, self.archive.facts.all(person)))
        known = {(record.peer, fingerprint(record.text)) for record in ours}
        records = ours + [record for record in theirs if (record.peer, fingerprint(record.text)) not in known]
        return _listing(inquiry, sorted(records, key=lambda record: -record.at)[:limit])

    def _inquiry(self, peer: str | None, conversation: str | None = None) -> Inquiry:
        """Honcho is asked about one person: the one named, or else the operator."""
        settings = self.configuration.settings
        person = Person(peer or settings.peer_name, settings.ai_peer, conversation or settings.workspace, private=True)
        return self.inquire(Context(settings, self.configuration.route, person))

    def _among(self, peer: str | None, project: str | None, since: str | None, until: str | None) -> Among:
        first = typed_time(since, "since") if since else None
        last = typed_time(until, "until", end=True) if until else None
        if first is not None and last is not None and first >= last:
            raise InputError("The first date comes after the last. Swap them.")
        return Among(self._peer(peer), project, None, first, last)

    def _peer(self, name: str | None) -> str | None:
        return peer_named(name, self.configuration.settings)

    def _conversation(self, name: str | None) -> str | None:
        return self.archive.inventory.conversation_named(name) if name else None


def _words(query: str) -> list[str]:
    words = re.findall(_WORD, one_line(query))
    if len(words) > MAX_WORDS or len(query) > 50 * MAX_WORDS:
        raise InputError(f"That is too long to search for. Give up to {MAX_WORDS} words.")
    return words


def _aptness(record: Record, phrase: str) -> float:
    """Of a record that holds all of the words. In a short text they are more likely to be its subject."""
    score = round(SENTENCE_CHARS / (SENTENCE_CHARS + len(record.text)), 1)  # Of near equals, the newer wins.
    if phrase in record.text.casefold():
        score += 1
    if record.traits and not record.outdated:
        score += 1
    elif record.kind == "message" and record.role == "user":
        score += 0.25
    return score


def paged(number: int, size: int, read: Callable[[int, int], list[T]]) -> Page[T]:
    """One more is read than is shown: counting them all would take longer the more there are."""
    number = min(max(number, 1), MAX_PAGE)
    items = read((number - 1) * size, size + 1)
    return Page(items[:size], number, len(items) > size)


def counted_page(number: int, total: int, read: Callable[[int, int], list[T]]) -> Page[T]:
    """Of one of several lists on a screen."""
    number = min(number, math.ceil(total / KIND_PAGE_SIZE))  # The last page may just have been emptied.
    return replace(paged(number, KIND_PAGE_SIZE, read), total=total) if total else Page([], total=0)


def _listing(inquiry: Inquiry, records: Iterable[Record]) -> Listing[Record]:
    return Listing(inquiry.as_shown(list(records)), inquiry.degraded)
