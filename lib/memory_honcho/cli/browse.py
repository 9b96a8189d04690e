"""`search` and `show`."""

from dataclasses import asdict
from enum import StrEnum
from typing import Annotated, Any

import typer

from ..api.admin import Admin
from ..api.admin.browsing import Listing
from ..base.clock import when
from ..model.records import Record
from .options import AsJson, Place
from .output import listing, say, say_json, warn
from .recall_command import warm_up

Peer = Annotated[
    str | None, typer.Option("--peer", help="Only this person's memory: a peer, or a sender such as telegram:111.")
]
InConversation = Annotated[str | None, typer.Option("--conversation", help="Only this conversation.")]
Limit = Annotated[int, typer.Option("--limit", min=1, help="The most items to show.")]

_RECORD_COLUMNS = ("id", "date", "speaker", "text")


class Subject(StrEnum):
    peers = "peers"
    conversations = "conversations"
    messages = "messages"
    cards = "cards"
    conclusions = "conclusions"
    recall = "recall"
    rejected = "rejected"


def search(
    place: Place,
    query: Annotated[str, typer.Argument(help="What to look for.")],
    peer: Peer = None,
    conversation: InConversation = None,
    kind: Annotated[str | None, typer.Option("--kind", help="`message` or `conclusion`.")] = None,
    since: Annotated[str | None, typer.Option("--since", help="The first date or time.")] = None,
    until: Annotated[str | None, typer.Option("--until", help="The last date or time.")] = None,
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """Search everybody's messages and conclusions. Honcho is asked about the operator, or about --peer."""
    with place.open() as memory:
        warm_up(admin := memory.admin)
        found = admin.search(
            query, peer=peer, conversation=conversation, kind=kind, since=since, until=until, limit=limit
        )
        _report("items", found, ("kind", *_RECORD_COLUMNS), limit, as_json)


def show(
    place: Place,
    subject: Annotated[
        Subject,
        typer.Argument(
            help="`peers`, `conversations`, `messages`, `cards`, `conclusions`, `rejected` or the last `recall`."
        ),
    ] = Subject.peers,
    peer: Peer = None,
    conversation: InConversation = None,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """Look through memory."""
    with place.open() as memory:
        if subject != Subject.recall:
            _report(subject, *_subject(memory.admin, subject, peer, conversation, limit), limit, as_json)
            return
        block, at = memory.admin.last_recall()
        if as_json:
            say_json({"text": block, "at": when(at) or None})
        else:
            say(f"{when(at)}\n{block}" if block else "No block yet.")


def _subject(
    admin: Admin, subject: Subject, peer: str | None, conversation: str | None, limit: int
) -> tuple[Listing[Any], tuple[str, ...]]:
    match subject:
        case Subject.peers:
            return Listing(admin.peers(peer)), ("peer", "messages", "conversations", "senders")
        case Subject.conversations:
            return Listing(admin.conversations(peer)), ("conversation", "audience", "messages", "last", "peers")
        case Subject.messages:
            return Listing(admin.messages(peer, conversation, limit)), _RECORD_COLUMNS
        case Subject.cards:
            return admin.cards(peer), ("id", "peer", "card")
        case Subject.conclusions:
            return admin.conclusions(peer, conversation, limit + 1), _RECORD_COLUMNS
    return Listing(admin.rejected()), ("id", "reason", "text")


def _row(item: Any) -> dict[str, Any]:
    if isinstance(item, Record):
        return item.as_result() | {"conversation": item.conversation, "audience": item.audience}
    return {name: when(value) if name == "last" else value for name, value in asdict(item).items()}


def _report(name: str, found: Listing[Any], columns: tuple[str, ...], limit: int, as_json: bool) -> None:
    rows = list(map(_row, found.items[:limit]))
    if as_json:
        say_json({name: rows} | ({"degraded": found.degraded} if found.degraded else {}))
    else:
        listing(rows, columns, nothing="Nothing found in the archive." if found.degraded else "Nothing found.")
        if found.degraded:
            warn(f"Incomplete: {found.degraded}")
    if len(found.items) > limit:
        warn(f"Showing the first {limit}. Raise --limit for more.")
