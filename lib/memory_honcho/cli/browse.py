"""`search` and `show`: looking through memory, which changes nothing."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

import typer

from ..api.admin import Admin
from ..api.admin.browser import Listing
from ..api.admin.notes import Detail
from ..base.clock import when
from ..errors import InputError
from ..model.records import Record, Traits
from .given import show_recall
from .options import AsJson, Place
from .output import listing, say, say_json, table, warn
from .recall_command import warm_up

Peer = Annotated[
    str | None, typer.Option("--peer", help="Only this person's memory: a peer, or a sender such as telegram:111.")
]
InConversation = Annotated[str | None, typer.Option("--conversation", help="Only this conversation.")]
Limit = Annotated[int, typer.Option("--limit", min=1, help="The most to show.")]

_RECORD_COLUMNS = ("id", "date", "speaker", "text")
_CONVERSATION_COLUMNS = ("conversation", "audience", "messages", "last", "peers", "title")

MOST_SHOWN = 100
SUBJECTS = ("facts", "peers", "conversations", "messages", "steps", "cards", "conclusions", "rejected", "recall")


def search(
    place: Place,
    query: Annotated[str, typer.Argument(help="What to look for.")],
    peer: Peer = None,
    conversation: InConversation = None,
    kind: Annotated[str | None, typer.Option(help="`message`, `conclusion` (a fact) or `worklog` (steps).")] = None,
    since: Annotated[str | None, typer.Option("--since", help="The first date or time.")] = None,
    until: Annotated[str | None, typer.Option("--until", help="The last date or time.")] = None,
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """Search everybody's messages, facts and steps. Honcho is asked about the operator, or about --peer."""
    with place.open() as memory:
        warm_up(memory.admin)
        found = memory.admin.search(
            query, peer=peer, conversation=conversation, kind=kind, since=since, until=until, limit=limit
        )
        _report("items", found, ("kind", *_RECORD_COLUMNS), limit, as_json)


def show(
    place: Place,
    subject: Annotated[
        str,
        typer.Argument(help=f"{', '.join(f'`{name}`' for name in SUBJECTS)} (the last blocks), or a record's id."),
    ] = "peers",
    peer: Peer = None,
    conversation: InConversation = None,
    project: Annotated[
        str | None, typer.Option("--project", help="With `conversations`, `messages` or `steps`: only this project's.")
    ] = None,
    history: Annotated[bool, typer.Option("--history", help="With `facts`: also those that no longer hold.")] = False,
    limit: Limit = MOST_SHOWN,
    as_json: AsJson = False,
) -> None:
    """Look through memory. An id shows a fact with its source, or a message among its neighbours."""
    with place.open() as memory:
        admin = memory.admin
        listings: dict[str, tuple[Callable[[], Listing[Any]], tuple[str, ...]]] = {
            "facts": (lambda: Listing(admin.facts(peer, history=history)), ("id", "date", "speaker", "holds", "text")),
            "peers": (lambda: Listing(admin.peers(peer)), ("peer", "messages", "conversations", "senders")),
            "conversations": (
                lambda: Listing(admin.conversations(peer, project=project, size=limit + 1).items),
                _CONVERSATION_COLUMNS,
            ),
            "messages": (lambda: Listing(admin.messages(peer, conversation, limit, project=project)), _RECORD_COLUMNS),
            "steps": (lambda: Listing(admin.steps(peer, conversation, limit, project=project)), _RECORD_COLUMNS),
            "cards": (lambda: admin.cards(peer), ("id", "peer", "card")),
            "conclusions": (lambda: admin.conclusions(peer, conversation, limit + 1), _RECORD_COLUMNS),
            "rejected": (lambda: Listing(admin.rejected()), ("id", "reason", "text")),
        }
        if subject in listings:
            find, columns = listings[subject]
            _report(subject, find(), columns, limit, as_json)
        elif subject == "recall":
            show_recall(admin, None if limit == MOST_SHOWN else limit, as_json)
        elif subject.isalpha() and len(subject) < 20:
            raise InputError(f"{subject} is none of {', '.join(SUBJECTS)}, and no id.")
        else:
            _show_record(admin, subject, as_json)


def _show_record(admin: Admin, record_id: str, as_json: bool) -> None:
    steps = admin.steps_of(record_id)
    detail = None if steps and steps.id == record_id else admin.detail(record_id)
    if as_json:
        parts = vars(detail) if detail else {"record": steps}
        say_json({name: _as_json(part) for name, part in (parts | {"steps": steps}).items()})
        return
    if detail:
        _show_detail(detail)
    if steps:
        say(f"\nSteps, {steps.id}:" if detail else f"{steps.id}, {steps.date}")
        say(steps.text)


def _show_detail(detail: Detail) -> None:
    record = detail.record
    traits = record.traits
    about = f": {_holds(record)}, by the {traits.author}" if traits else ""
    say(f"{record.id}, {record.date}, {record.speaker}{about}")
    say(record.text)
    if traits and traits.quote:
        say(f'Quote: "{traits.quote}"')
    if detail.grounds:
        say("\nTidied from:")
        table((one.id, one.date, _with_its_words(one)) for one in detail.grounds)
    related = {
        "Replaced": [one for one in detail.replaced if one not in detail.grounds],
        "Replaced by": [detail.replaced_by] if detail.replaced_by else [],
        "From this chat" if traits else "In its chat": detail.around,
        "Facts from it": detail.items,
    }
    for heading, records in related.items():
        if records:
            say(f"\n{heading}:")
            marked = (record, detail.source)
            table((">" if one in marked else "", one.id, one.date, one.speaker, one.text) for one in records)
    if traits and not (detail.source or detail.grounds):
        say("\nIt came from no message that is stored.")


def _with_its_words(fact: Record) -> str:
    traits = fact.traits or Traits()
    if traits.grounds or not traits.source:
        return fact.text
    return f'{fact.text}\n"{traits.quote}" in {traits.source}' if traits.quote else f"{fact.text}\nin {traits.source}"


def _as_json(part: Record | list[Record] | None) -> object:
    if isinstance(part, list):
        return [as_row(record) for record in part]
    return as_row(part) if part else None


def _holds(fact: Record) -> str:
    traits = fact.traits or Traits()
    terms: list[str] = [traits.kind]
    if traits.essential:
        terms.append("essential")
    if traits.scope:
        terms.append(f"in {traits.scope}")
    if traits.form:
        terms.append(f"tidied ({traits.form})")
    if fact.is_folded:
        terms.append("set aside")
    elif traits.ended_at:
        terms.append(f"ended {when(traits.ended_at)[:10]}")
    elif traits.until:
        terms.append(f"until {traits.until}")
    return ", ".join(terms)


def as_row(listed: Any) -> dict[str, Any]:
    if not isinstance(listed, Record):
        return {name: when(value) if name == "last" else value for name, value in asdict(listed).items()}
    row = listed.as_result() | {"conversation": listed.conversation, "audience": listed.audience}
    if listed.traits:
        row |= {"holds": _holds(listed), "item": asdict(listed.traits)}
    return row


def _report(name: str, found: Listing[Any], columns: tuple[str, ...], limit: int, as_json: bool) -> None:
    rows = list(map(as_row, found.items[:limit]))
    if as_json:
        say_json({name: rows} | ({"degraded": found.degraded} if found.degraded else {}))
    else:
        listing(rows, columns, nothing="Nothing found in the archive." if found.degraded else "Nothing found.")
        if found.degraded:
            warn(f"Incomplete: {found.degraded}")
    if len(found.items) > limit:
        warn(f"Showing the first {limit}. Raise --limit for more.")
