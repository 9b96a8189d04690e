"""From what the host says about a turn to who is speaking, and who is listening."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from ..base.text import encodable, safe_id
from ..config.settings import Settings
from .records import Audience, Kind, Record, Role, person_key, room_key

LOCAL = "local"
LATEST_TIME = 1e11  # A time past this is a mistake, such as milliseconds, and has no date.


@dataclass(frozen=True)
class Origin:
    """What the host says about a turn. The default is the operator, at this machine.

    `kind` is `private` for a one-to-one chat and `shared` for a group. It is `unknown` where the host
    cannot tell, which counts as shared unless `private_conversations` lists the conversation. A
    `schedule` or any other `machine` turn has no speaker.
    """

    session: str = ""
    channel: str = LOCAL
    sender: str = ""
    conversation: str = ""
    kind: Literal["private", "shared", "unknown", "schedule", "machine"] = "private"
    directory: Path | None = None
    assistant: str = ""  # where a host has several agents, the peer that answers in place of `ai_peer`


@dataclass(frozen=True)
class Viewer:
    """A turn's speaker and audience, in Honcho's ids."""

    peer: str
    assistant: str
    conversation: str
    private: bool
    operator: bool = False
    writes: bool = True
    project: str = ""
    session: str = ""

    @property
    def key(self) -> str:
        return person_key(self.peer) if self.private else room_key(self.conversation)

    @property
    def audience(self) -> Audience:
        return "private" if self.private else "shared"

    def sees(self, record: Record) -> bool:
        return self.key in record.readers

    def may_change(self, record: Record) -> bool:
        return self.writes and self.sees(record) and record.person == self.peer

    def peer_of(self, role: Role) -> str:
        return self.peer if role == "user" else self.assistant

    def record(
        self, record_id: str, kind: Kind, role: Role, text: str, *, at: float | None = None, turn: str = ""
    ) -> Record:
        """A record that belongs to this turn's audience."""
        return Record(
            id=record_id,
            kind=kind,
            text=text,
            at=round(at if at is not None and 0 <= at < LATEST_TIME else time.time(), 6),
            peer=self.peer_of(role),
            role=role,
            person=self.peer,
            conversation="" if kind == "card" else self.conversation,
            audience=self.audience,
            turn=turn,
            project=self.project,
            session=self.session,
        )


def identify(origin: Origin, settings: Settings) -> Viewer | None:
    """None for a turn that may neither read nor write."""
    if origin.kind == "machine" or (origin.kind == "schedule" and not settings.machine_recall):
        return None
    if origin.kind == "schedule" or (origin.channel == LOCAL and not origin.sender and origin.kind == "private"):
        return _operator(origin, settings)

    sender = f"{origin.channel}:{origin.sender}"
    # The colon makes every such name illegal as an id, so none can be chosen to equal another peer's.
    stranger = settings.peer_name if settings.unknown_senders == "owner" else safe_id(sender)
    peer = settings.peers.get(sender, stranger)
    place = place_of(origin)
    listed = origin.kind == "unknown" and unquote(place) in map(unquote, settings.private_conversations)
    private = bool(origin.sender) and (origin.kind == "private" or listed)
    return Viewer(
        peer=peer,
        assistant=safe_id(origin.assistant or settings.ai_peer),
        # A Honcho session never holds two audiences, even where two senders share a listed room.
        conversation=safe_id(place, origin.sender) if private else safe_id(place),
        private=private,
        operator=private and peer == settings.peer_name,
        session=encodable(origin.session),
    )


def peer_named(name: str, settings: Settings) -> str:
    """The peer that an operator means by a peer's name or a sender's."""
    return settings.peers.get(name, safe_id(name))


def place_of(origin: Origin) -> str:
    """The conversation's name, which always starts with its channel: callers cannot name another's."""
    name = origin.conversation or (origin.sender if origin.kind == "private" else origin.session)
    return f"{origin.channel}:{name.removeprefix(f'{origin.channel}:')}"


def _operator(origin: Origin, settings: Settings) -> Viewer:
    project = ""
    if folder := origin.directory and origin.directory.resolve():
        project = _repository_name(folder) or folder.name
    name = {
        "per-directory": folder.name if folder else "",
        "per-repo": project,
        "per-session": origin.session,
        "global": "",
    }[settings.session_strategy]
    return Viewer(
        peer=settings.peer_name,
        assistant=safe_id(origin.assistant or settings.ai_peer),
        conversation=safe_id(origin.conversation or name or settings.workspace),
        private=True,
        operator=origin.kind != "schedule",
        writes=origin.kind != "schedule",
        project=encodable(project),
        session=encodable(origin.session),
    )


def _repository_name(folder: Path) -> str:
    for parent in (folder, *folder.parents):
        marker = parent / ".git"
        if marker.is_dir():
            return parent.name
        if marker.is_file():  # A worktree points to <repository>/.git/worktrees/<name>.
            target = marker.read_text(encoding="utf-8", errors="replace").removeprefix("gitdir:").strip()
            store = (parent / target).resolve().parent
            if store.name != "worktrees":
                return parent.name
            return store.parent.name.removesuffix(".git") or store.parent.parent.name
    return ""
