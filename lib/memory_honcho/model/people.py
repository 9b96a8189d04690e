"""From what the host says about a turn to who is speaking, and who is listening."""

import math
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self, overload
from urllib.parse import unquote

from ..base.repositories import branch_of, home_of, repository_of
from ..base.text import digest, encodable, one_line, safe_id
from ..errors import InputError
from ..settings.definitions import Settings
from ..settings.route import Route
from .records import Audience, Kind, Record, Role, person_key, room_key

LOCAL = "local"
MAX_NAME_CHARS = 100


@dataclass(frozen=True)
class Origin:
    """What the host says about a turn. The default is the operator, at this machine.

    `kind` is `private` for a one-to-one chat and `shared` for a group. It is `unknown` where the host
    cannot tell, which counts as shared unless `private_conversations` lists the conversation. A
    `schedule` or any other `machine` turn has no speaker. For anybody but the operator, use `direct` or `group`.
    """

    session: str = ""
    channel: str = LOCAL
    sender: str | None = ""
    conversation: str = ""
    kind: Literal["private", "shared", "unknown", "schedule", "machine"] = "private"
    directory: Path | None = None
    assistant: str = ""  # where a host has several agents, the peer that answers in place of `ai_peer`

    def __post_init__(self) -> None:
        """Hosts give ids as numbers, and None for what they lack. A sender of None is not the operator's ""."""
        for name in ("session", "channel", "sender", "conversation", "assistant"):
            value = getattr(self, name)
            if value is None and name != "sender":
                object.__setattr__(self, name, "")
            elif value is not None and not isinstance(value, str):
                object.__setattr__(self, name, str(value))

    @classmethod
    def direct(cls, channel: str, sender: str | int | None, *, session: str = "", conversation: str = "") -> Self:
        """A one-to-one chat. With no sender it is a visitor, who is known for this session only."""
        return cls(session, channel, _sender(sender) or None, conversation, "private")

    @classmethod
    def group(cls, channel: str, sender: str | int | None, *, conversation: str, session: str = "") -> Self:
        """A chat that several people read."""
        if not _sender(conversation):
            raise InputError("A group needs a conversation, such as its room's id, to keep it apart from others.")
        return cls(session, channel, _sender(sender) or None, conversation, "shared")


def _sender(sender: object) -> str:
    return "" if sender is None or not str(sender).strip() else str(sender)


class Claim(NamedTuple):
    """A turn's claim to a chat, as digests. The first claim sets the chat's audience."""

    session: str
    place: str
    sender: str
    peer: str  # empty if others are listening

    @classmethod
    def of(cls, origin: Origin, person: "Person") -> "Claim | None":
        if not person.chat:
            return None
        peer = digest(person.id) if person.private else ""
        return cls(person.chat, digest(place_of(origin)), digest(origin.sender or ""), peer)

    def follows(self, first: "Claim") -> bool:
        if not self.peer:
            return self.place == first.place and not first.peer
        # Linking a sender to a peer changes their name, not who is listening.
        return self.peer == first.peer or (self.place, self.sender) == (first.place, first.sender)


@dataclass(frozen=True)
class Person:
    """Who speaks in a turn, and who is listening."""

    id: str
    assistant: str
    conversation: str
    private: bool
    operator: bool = False
    writes: bool = True
    project: str = ""
    chat: str = ""  # the host's id for it
    known: bool = True  # False for a name that several people in a group may share
    folder: Path | None = None  # the project's
    branch: str = ""
    names: tuple[tuple[str, str], ...] = ()  # peers whose id is not their name as it was typed
    named_after: str = ""  # the folder or repository that gave the conversation its name, if one did

    @property
    def key(self) -> str:
        return person_key(self.id) if self.private else room_key(self.conversation)

    @property
    def audience(self) -> Audience:
        return "private" if self.private else "shared"

    def sees(self, record: Record) -> bool:
        return self.key in record.readers

    def may_change(self, record: Record) -> bool:
        return self.writes and self.known and self.sees(record) and record.person == self.id

    def name_of(self, peer: str) -> str:
        return next((name for named, name in self.names if named == peer), peer)

    def peer_of(self, role: Role) -> str:
        return self.id if role == "user" else self.assistant

    def record(
        self, record_id: str, kind: Kind, role: Role, text: str, *, at: float | None = None, turn: str = ""
    ) -> Record:
        """A record that belongs to this turn's audience. A time in the future is not believed."""
        if at is None or not 0 <= at <= time.time():
            at = time.time()
        return Record(
            id=record_id,
            kind=kind,
            text=text,
            at=round(at, 6),
            peer=self.peer_of(role),
            role=role,
            person=self.id,
            conversation="" if kind == "card" else self.conversation,
            audience=self.audience,
            turn=turn,
            project=self.project,
            session=self.chat,
        )


def identify(origin: Origin, settings: Settings) -> Person | None:
    """None for a turn that may neither read nor write."""
    if origin.kind == "machine" or (origin.kind == "schedule" and not settings.machine_recall):
        return None
    if origin.kind == "schedule" or (origin.channel, origin.sender, origin.kind) == (LOCAL, "", "private"):
        return _operator(origin, settings)
    if not _sender(origin.sender):
        return _visitor(origin, settings)

    sender = f"{origin.channel}:{origin.sender}"
    # The colon makes every such name illegal as an id, so none can be chosen to equal another peer's.
    stranger = settings.peer_name if settings.unknown_senders == "owner" else safe_id(sender)
    peer = settings.peers.get(sender, stranger)
    place = place_of(origin)
    listed = origin.kind == "unknown" and unquote(place) in map(unquote, settings.private_conversations)
    private = origin.kind == "private" or listed
    if not (private or origin.conversation or origin.session):  # Or all such chats would be one room.
        return None
    return Person(
        id=peer,
        assistant=safe_id(origin.assistant or settings.ai_peer),
        # A Honcho session never holds two audiences, even where two senders share a listed room.
        conversation=safe_id(place, origin.sender or "") if private else safe_id(place),
        private=private,
        operator=private and peer == settings.peer_name,
        names=settings.typed_names,
        chat=encodable(origin.session),
    )


def _visitor(origin: Origin, settings: Settings) -> Person | None:
    """Somebody without a name reads only their group or, if they are said to be alone, their chat."""
    if not (origin.session or origin.conversation):
        return None
    place = place_of(origin)
    chat = encodable(origin.session)
    alone = origin.kind == "private"
    return Person(
        id=safe_id(f"{origin.channel}:visitor", place, chat),
        assistant=safe_id(origin.assistant or settings.ai_peer),
        conversation=safe_id(place, "", chat) if alone else safe_id(place),
        private=False,
        chat=chat,
        known=alone,
    )


@overload
def peer_named(name: str, settings: Settings) -> str: ...
@overload
def peer_named(name: None, settings: Settings) -> None: ...
def peer_named(name: str | None, settings: Settings) -> str | None:
    """The peer that an operator means by a peer's name or a sender's."""
    if name is None:
        return None
    return settings.peers.get(name, safe_id(name))


def is_own_name(peer: str, settings: Settings) -> bool:
    """Whether somebody chose it as a `peer_name`: no link has it, and it is not made from a channel and a sender."""
    return bool(peer) and peer not in settings.peers.values() and not re.fullmatch(r".+-.+-[0-9a-f]{16}", peer)


def place_of(origin: Origin) -> str:
    """The conversation's name, which always starts with its channel: callers cannot name another's."""
    name = origin.conversation or (origin.sender if origin.kind == "private" else origin.session) or ""
    return f"{origin.channel}:{name.removeprefix(f'{origin.channel}:')}"


def lost_names(origin: Origin, person: Person) -> dict[str, str]:
    """By id, the names of a turn's sender and group, where the id could not keep their letters."""
    names = (f"{origin.channel}:{origin.sender}", place_of(origin))
    by_id = {safe_id(name): one_line(name)[:MAX_NAME_CHARS] for name in names if not name.isascii()}
    return {name: by_id[name] for name in (person.id, person.conversation) if name in by_id}


def _operator(origin: Origin, settings: Settings) -> Person:
    """Its project and conversation have their folders' names, until `Projects.place` has seen them."""
    project = folder_name = ""
    root = None
    if origin.directory:
        folder = Path(origin.directory).resolve()
        folder_name = folder.name
        root = repository_of(folder) or folder
        is_bare = root != folder and not (root / ".git").exists()
        project = home_of(root).name.removesuffix(".git") if is_bare else root.name
    named_after = {"per-directory": folder_name, "per-repo": project}.get(settings.session_strategy, "")
    name = origin.session if settings.session_strategy == "per-session" else named_after
    return Person(
        id=settings.peer_name,
        assistant=safe_id(origin.assistant or settings.ai_peer),
        conversation=safe_id(origin.conversation or name or settings.workspace),
        private=True,
        operator=origin.kind != "schedule",
        writes=origin.kind != "schedule",
        project=encodable(project),
        folder=root,
        branch=branch_of(origin.directory),
        names=settings.typed_names,
        chat=encodable(origin.session),
        named_after="" if origin.conversation else encodable(named_after),
    )


@dataclass(frozen=True)
class Context:
    """What is read once at the door, and passed down."""

    settings: Settings
    route: Route
    person: Person
    claim: Claim | None = None
    deadline: float = math.inf  # on the monotonic clock
