"""Takes over the turns that Demiurge's built-in package left undelivered. Its files are only read."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field

from ..base.guard import Guard
from ..cleaning import TooLongError, clean_message
from ..cleaning.redaction import Redactor
from ..errors import InputError, storage_errors
from ..model.records import Record, Role, Terms, message_id
from ..scheduler import Job, Stopping
from ..settings.definitions import Id, Settings
from ..settings.paths import Paths
from ..settings.sources import Configuration, parse_yaml
from ..store.writer import Writer


class _Session(BaseModel):
    workspace_id: Id
    session_id: Id
    user_peer_id: Id
    assistant_peer_id: Id


class _BuiltinTurn(BaseModel):
    turn_id: Id
    session: _Session
    user_text: str | None = None
    assistant_text: str | None = None
    created_at: float = Field(ge=0, lt=1e11)


def _folder(paths: Paths) -> Path:
    return paths.core_folder / "memory" / "honcho"


def outbox_signature(paths: Paths) -> tuple[int, int] | None:
    with suppress(OSError):
        status = (_folder(paths) / "outbox.jsonl").stat()
        return status.st_size, status.st_mtime_ns
    return None


def adopt_pending_turns(paths: Paths, settings: Settings, writer: Writer, guard: Guard) -> None:
    """Each turn is taken once, since its records' ids come from its own."""
    if outbox_signature(paths):
        # The built-in package made everybody on a gateway one peer, so there we cannot tell who spoke.
        alone = not enabled_channels(paths)
        for turn in _pending(paths, guard):
            terms = Terms(turn.session.workspace_id, check=True)
            writer.add_records(list(_records(turn, settings, alone)), terms)


def _pending(paths: Paths, guard: Guard) -> Iterator[_BuiltinTurn]:
    folder = _folder(paths)
    delivered = set()
    with suppress(OSError, ValueError, TypeError):
        delivered = set(json.loads((folder / "synced_turns.json").read_bytes()))
    with storage_errors(folder), (folder / "outbox.jsonl").open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                turn = _BuiltinTurn.model_validate(json.loads(line))
                if turn.turn_id not in delivered:
                    yield turn
            except ValueError:
                guard.tell(f"Line {number} of {folder / 'outbox.jsonl'} is damaged, and was not taken over.")


def _records(turn: _BuiltinTurn, settings: Settings, alone: bool) -> Iterator[Record]:
    session = turn.session
    said: list[tuple[Role, str, str | None]] = [
        ("user", session.user_peer_id, turn.user_text),
        ("assistant", session.assistant_peer_id, turn.assistant_text),
    ]
    redactor = Redactor()
    for role, peer, content in said:
        with suppress(TooLongError):
            text = clean_message(content or "", settings, from_user=role == "user", redactor=redactor)
            if text:
                yield Record(
                    id=message_id("built-in", turn.turn_id, role),
                    kind="message",
                    text=text,
                    at=turn.created_at,
                    peer=peer,
                    role=role,
                    person=settings.peer_name if alone else session.user_peer_id,
                    conversation=session.session_id,
                    audience="private" if alone else "sealed",
                    turn=turn.turn_id,
                )


@dataclass
class Adoption(Job):
    doing = "taking over the built-in package's turns"

    paths: Paths
    writer: Writer
    guard: Guard
    _adopted: object = None

    def is_due(self) -> bool:
        return outbox_signature(self.paths) != self._adopted

    def run(self, configuration: Configuration, stopping: Stopping) -> None:
        if configuration.closed:
            return
        signature = outbox_signature(self.paths)
        if signature != self._adopted:
            adopt_pending_turns(self.paths, configuration.settings, self.writer, self.guard)
            self._adopted = signature


def enabled_channels(paths: Paths) -> list[str]:
    """The channels on which others can reach the core. A file that cannot be read may hide any."""
    try:
        channels = parse_yaml((paths.core_folder / "agent.yaml").read_bytes()).get("channels") or {}
        switches = {name: str(channel.get("enabled", "false")).lower() for name, channel in channels.items()}
    except (OSError, InputError, AttributeError):
        return ["unknown"]
    return [name for name, switch in switches.items() if switch not in ("false", "no", "off", "0")]
