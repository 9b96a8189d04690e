"""What is remembered, and who may read it."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import lru_cache
from typing import Literal, NamedTuple

from ..base.clock import local_time, utc_time
from ..base.text import counted, digest
from ..settings.route import Route

Kind = Literal["message", "conclusion", "card", "summary", "worklog"]
Role = Literal["user", "assistant"]
# `sealed` is for imported text whose real speaker is unknown: kept, but never recalled.
Audience = Literal["private", "shared", "sealed"]
# A standing request; a fact that could matter to any task; one that is found when its subject comes up.
FactKind = Literal["instruction", "profile", "detail"]
# What tidying did to make a fact.
Form = Literal["", "merge", "settle", "rewrite", "retire", "profile", "detail", "brief", "pattern", "suggestion"]
Author = Literal["model", "operator", "learner", "import"]

MESSAGE_ID_PREFIX = "m_"
MAX_FACT_CHARS = 2_000
MAX_QUERY_CHARS = 400


def noun_for(kind: str) -> str:
    """What a person is shown for a kind of record. Stored records and JSON keep Honcho's spelling."""
    return {"conclusion": "fact", "worklog": "step log"}.get(kind, kind)


def in_words(counts: Mapping[str, int]) -> str:
    """Counts by kind, such as "2 messages, 1 fact". A kind may be given in the plural."""
    return ", ".join(counted(count, noun_for(kind.removesuffix("s"))) for kind, count in counts.items())


def new_id(kind: Literal["conclusion", "card"]) -> str:
    return f"{'k' if kind == 'card' else 'c'}_{uuid.uuid4().hex[:20]}"


def message_id(*identity: str) -> str:
    """The same for the same message, so that it is stored once however often it is offered."""
    return MESSAGE_ID_PREFIX + digest(*identity)


def person_key(peer: str) -> str:
    return f"person:{peer}"


def room_key(conversation: str) -> str:
    return f"room:{conversation}"


@lru_cache(maxsize=1024)
def readers_of(audience: Audience, person: str, conversation: str) -> tuple[str, ...]:
    """The visibility rule. A turn holds one key, and reads a record only if its key is listed here."""
    if audience == "private":
        return (person_key(person),)
    if audience == "shared":
        return (person_key(person), room_key(conversation))
    return ()


@dataclass(frozen=True, slots=True)
class Traits:
    """What a fact has beyond its text."""

    kind: FactKind = "profile"
    scope: str = ""  # the only project in which it holds
    until: str = ""  # the last day on which it holds
    author: Author = "import"
    source: str = ""  # the id of the first message that said it
    quote: str = ""
    replaced_by: str = ""
    ended_at: float | None = None
    more_sources: tuple[str, ...] = ()  # those that said it again
    essential: bool = False  # To ignore it could harm the person.
    cues: tuple[str, ...] = ()  # words under which it is found, and which are never shown
    form: Form = ""
    grounds: tuple[str, ...] = ()  # the ids of the facts that tidying made it from
    run: float = 0  # when it did
    # How tidying ended it. One that is `folded` is still true, and no search gives it: its successor says it.
    set_aside: Literal["", "folded", "overruled"] = ""

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.source, *self.more_sources) if self.source else ()

    @property
    def rests_on_sources(self) -> bool:
        """Then it goes when the last of them is erased. The operator's own word needs no message."""
        return bool(self.source) and self.author != "operator"

    @property
    def rests_on_grounds(self) -> bool:
        """Then it goes when any of them is erased, since it has words of each."""
        return bool(self.grounds) and self.author != "operator"


@dataclass(frozen=True, slots=True)
class Record:
    id: str
    kind: Kind
    text: str
    at: float  # seconds since the epoch
    peer: str  # who said it, or whom it describes
    role: Role  # whether that peer is a person or the assistant
    person: str  # whose turn it came from
    conversation: str  # the Honcho session
    audience: Audience
    turn: str = ""
    project: str = ""
    session: str = ""  # the host's session
    # These two are not part of the record itself. The store fills them in.
    traits: Traits | None = field(default=None, compare=False)
    outdated: bool = field(default=False, compare=False)

    @property
    def readers(self) -> tuple[str, ...]:
        return readers_of(self.audience, self.person, self.conversation)

    @property
    def speaker(self) -> str:
        """As people see it. The assistant's peer is a name for Honcho, and the same in every host."""
        return "assistant" if self.role == "assistant" else self.peer

    @property
    def is_folded(self) -> bool:
        return bool(self.traits and self.traits.set_aside == "folded")

    @property
    def time(self) -> datetime:
        return utc_time(self.at)

    @property
    def date(self) -> str:
        return local_time(self.at).date().isoformat()

    def as_result(self) -> dict[str, object]:
        """As tools and commands show it."""
        shown: dict[str, object] = {
            "id": self.id,
            "kind": self.kind,
            "text": self.text,
            "speaker": self.speaker,
            "date": self.date,
        }
        optional: dict[str, object] = {"project": self.project, "outdated": self.outdated}
        if self.traits:
            optional |= {"item_kind": self.traits.kind, "only_in": self.traits.scope, "until": self.traits.until}
            optional["essential"] = self.traits.essential
        return shown | {name: value for name, value in optional.items() if value}


FIELDS = tuple(one.name for one in fields(Record) if one.compare)


@dataclass(frozen=True, slots=True)
class Sweep:
    """Have Honcho delete what has been forgotten among one observer's conclusions about a peer."""

    observer: str
    peer: str
    conversation: str = ""  # look only in this session
    whole_card: bool = False  # empty the card, not just its forgotten lines
    kind: Literal["sweep"] = "sweep"
    any_date: bool = False  # delete every conclusion that is not ours, since Honcho's clock dates them
    derived_since: float | None = None  # also delete what Honcho has derived since then


@dataclass(frozen=True, slots=True)
class SessionDeletion:
    conversation: str
    kind: Literal["session_deletion"] = "session_deletion"


@dataclass(frozen=True, slots=True)
class ConclusionDeletion:
    """Honcho deletes any conclusion by its id, whoever asks. So the owner is confirmed before one of these is made."""

    conclusion: str
    peer: str
    conversation: str = ""
    kind: Literal["conclusion_deletion"] = "conclusion_deletion"


Deletion = Sweep | SessionDeletion | ConclusionDeletion


@dataclass(frozen=True, slots=True)
class Write:
    """Something that Honcho is owed."""

    item: Record | Deletion
    workspace: str = ""  # empty for whichever is configured at delivery
    check: bool = False  # Honcho may have it already, so look first


class Terms(NamedTuple):
    """Those on which Honcho is owed something; see `Write`. A write that is given none stays on this machine."""

    workspace: str = ""
    check: bool = False
    server: str = ""  # whose receipts tell what it has

    @classmethod
    def on(cls, route: Route, *, check: bool = False) -> "Terms | None":
        """On a route with a problem the workspace may be as wrong as the rest, so it is settled at delivery."""
        if not route:
            return None
        return cls(route.server.workspace if route.server else "", check, route.server_id)
