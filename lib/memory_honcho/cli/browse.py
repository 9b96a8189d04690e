"""`search` and `show`: the operator's look into everybody's memory."""

from collections import deque
from enum import StrEnum
from typing import Annotated, Any

import typer

from ..api.memory import Memory
from ..base.text import fingerprint
from ..config.paths import DEFAULT_CORE
from ..model.identity import Viewer, peer_named
from ..model.records import Record, person_key
from ..recall.inquiry import Inquiry
from ..recall.profile import current_card
from ..store.archive.index import Filters
from ..tool_schemas import SearchTool
from .options import AsJson, Core, Home, Host, HostName, locate, opened
from .output import listing, say, say_json, warn, when
from .recall_command import warm_up

Peer = Annotated[
    str | None,
    typer.Option("--peer", help="Only this person's memory: a peer, or a sender such as telegram:111."),
]
Conversation = Annotated[str | None, typer.Option("--conversation", help="Only this conversation.")]
Limit = Annotated[int, typer.Option("--limit", min=1, help="The most items to show.")]
Row = dict[str, Any]

_ITEM_COLUMNS = ("id", "date", "speaker", "text")


class Subject(StrEnum):
    peers = "peers"
    conversations = "conversations"
    messages = "messages"
    cards = "cards"
    conclusions = "conclusions"
    recall = "recall"
    rejected = "rejected"


def _inquiry(memory: Memory, peer: str | None, conversation: str | None = None) -> Inquiry:
    """Honcho is asked about one person: the one named, or else the operator."""
    configuration = memory.stores.configuration()
    settings = configuration.settings
    person = peer_named(peer, settings) if peer else settings.peer_name
    viewer = Viewer(person, settings.ai_peer, conversation or settings.workspace, private=True)
    return Inquiry(memory.stores, memory.meaning, configuration, viewer)


def search(
    query: Annotated[str, typer.Argument(help="What to look for.")],
    peer: Peer = None,
    conversation: Conversation = None,
    kind: Annotated[str | None, typer.Option("--kind", help="`message` or `conclusion`.")] = None,
    since: Annotated[str | None, typer.Option("--since", help="The first date or time.")] = None,
    until: Annotated[str | None, typer.Option("--until", help="The last date or time.")] = None,
    limit: Limit = 20,
    as_json: AsJson = False,
    home: Home = None,
    core: Core = DEFAULT_CORE,
    host: Host = HostName.demiurge,
) -> None:
    """Search everybody's messages and conclusions. Honcho is asked about the operator, or about --peer."""
    call = SearchTool.parse({"query": query, "kind": kind, "since": since, "until": until})
    with opened(locate(home, core, host)) as memory:
        warm_up(memory)
        inventory = memory.stores.archive.inventory
        conversation = conversation and inventory.conversation_named(conversation)
        inquiry = _inquiry(memory, peer, conversation)
        people = {inquiry.viewer.peer, *(() if peer else (row["peer"] for row in inventory.people()))}
        filters = Filters(call.kind, None, conversation, *call.period)
        found = inquiry.search(query, filters, limit, [person_key(person) for person in people])
        _report("items", _rows(inquiry, found), ("kind", *_ITEM_COLUMNS), inquiry.degraded, as_json)


def show(
    subject: Annotated[
        Subject,
        typer.Argument(
            help="`peers`, `conversations`, `messages`, `cards`, `conclusions`, `rejected` or the last `recall`."
        ),
    ] = Subject.peers,
    peer: Peer = None,
    conversation: Conversation = None,
    limit: Limit = 100,
    as_json: AsJson = False,
    home: Home = None,
    core: Core = DEFAULT_CORE,
    host: Host = HostName.demiurge,
) -> None:
    """Look through memory."""
    with opened(locate(home, core, host)) as memory:
        if subject == Subject.recall:
            state = memory.stores.health.read()
            if as_json:
                say_json({"text": state.last_recall, "at": when(state.last_recall_at) or None})
            else:
                say(f"{when(state.last_recall_at)}\n{state.last_recall}" if state.last_recall else "No block yet.")
            return
        conversation = conversation and memory.stores.archive.inventory.conversation_named(conversation)
        inquiry = _inquiry(memory, peer, conversation)
        rows, columns = _subject(subject, inquiry, inquiry.viewer.peer if peer else None, conversation, limit)
        _report(subject, rows[:limit], columns, inquiry.degraded, as_json)
        if len(rows) > limit:
            warn(f"Showing the first {limit}. Raise --limit for more.")


def _subject(
    subject: Subject, inquiry: Inquiry, person: str | None, conversation: str | None, limit: int
) -> tuple[list[Row], tuple[str, ...]]:
    inventory = inquiry.stores.archive.inventory
    match subject:
        case Subject.peers:
            links = inquiry.configuration.settings.peers
            people = [row for row in inventory.people() if person in (None, row["peer"])]
            rows = [row | {"senders": [sender for sender in links if links[sender] == row["peer"]]} for row in people]
            return rows, ("peer", "messages", "conversations", "senders")
        case Subject.conversations:
            rows = [
                row | {"last": when(row["last"])}
                for row in inventory.conversations()
                if person in (None, *row["peers"])
            ]
            return rows, ("conversation", "audience", "messages", "last", "peers")
        case Subject.messages:
            records = inventory.records(person=person, conversation=conversation)
            return _rows(inquiry, list(deque((r for r in records if r.kind == "message"), limit))), _ITEM_COLUMNS
        case Subject.cards:
            return _cards(inquiry, person), ("id", "peer", "card")
        case Subject.conclusions:
            return _conclusions(inquiry, person, conversation, limit), _ITEM_COLUMNS
    writes = ((line.reason, line.write and line.write.item) for line in inquiry.stores.outbox.rejected_lines())
    rows = [
        {"reason": why, "id": getattr(item, "id", ""), "text": getattr(item, "text", "")[:200]} for why, item in writes
    ]
    return rows, ("id", "reason", "text")


def _cards(inquiry: Inquiry, person: str | None) -> list[Row]:
    archive, viewer = inquiry.stores.archive, inquiry.viewer
    ours = (record for record in archive.inventory.cards_and_conclusions() if record.kind == "card")
    cards = {card.peer: {"id": card.id, "card": card.text.splitlines()} for card in ours if person in (None, card.peer)}
    profile = inquiry.answer(inquiry.ask(lambda honcho: honcho.card("user"))) or inquiry.stores.cache.get(
        inquiry.server_id, viewer
    )
    if lines := current_card(archive, viewer, "user", inquiry.server_id, profile):
        cards[viewer.peer] = cards.get(viewer.peer, {"id": ""}) | {"card": [line.text for line in lines]}
    return [{"peer": peer, **card} for peer, card in cards.items()]


def _conclusions(inquiry: Inquiry, person: str | None, conversation: str | None, limit: int) -> list[Row]:
    filters = Filters("conclusion", conversation=conversation)
    theirs = inquiry.answer(inquiry.ask(lambda honcho: honcho.conclusions("", filters, limit + 1))) or []
    archived = inquiry.stores.archive.inventory.cards_and_conclusions()
    ours = [record for record in archived if filters.allow(record) and person in (None, record.peer, record.person)]
    known = {(record.peer, fingerprint(record.text)) for record in ours}
    records = ours + [record for record in theirs if (record.peer, fingerprint(record.text)) not in known]
    return _rows(inquiry, sorted(records, key=lambda record: -record.at))


def _rows(inquiry: Inquiry, records: list[Record]) -> list[Row]:
    places = ({"conversation": record.conversation, "audience": record.audience} for record in records)
    return [item | place for item, place in zip(inquiry.items(records), places, strict=True)]


def _report(name: str, rows: list[Row], columns: tuple[str, ...], degraded: str, as_json: bool) -> None:
    if as_json:
        say_json({name: rows} | ({"degraded": degraded} if degraded else {}))
        return
    shown = [{key: "\n".join(cell) if isinstance(cell, list) else cell for key, cell in row.items()} for row in rows]
    listing(shown, columns, nothing="Nothing found in the archive." if degraded else "Nothing found.")
    if degraded:
        warn(f"Incomplete: {degraded}")
