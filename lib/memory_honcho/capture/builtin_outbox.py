"""Takes over the turns that Demiurge's built-in package left undelivered. Its files are only read."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, Field

from ..api.parts import Stores
from ..config.paths import Paths
from ..config.settings import Id, Settings
from ..errors import storage_errors
from ..model.records import Record, Role, message_id
from ..store.archive.owed import Terms
from . import TooLongError, clean_message
from .demiurge_origins import enabled_channels
from .turns import offer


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


def adopt_pending_turns(stores: Stores) -> int:
    """Each turn is taken once, since its records' ids come from its own. Returns how many were new."""
    if not outbox_signature(stores.paths):
        return 0
    settings, adopted = stores.configuration().settings, 0
    # The built-in package made everybody on a gateway one peer, so there we cannot tell who spoke.
    alone = not enabled_channels(stores.paths)
    for turn in _pending(stores):
        debt = Terms(turn.session.workspace_id, check=True)
        adopted += bool(stores.archive.add(list(_records(turn, settings, alone)), debt))
    offer(stores)
    return adopted


def _pending(stores: Stores) -> Iterator[_BuiltinTurn]:
    folder, delivered = _folder(stores.paths), set()
    with suppress(OSError, ValueError, TypeError):
        delivered = set(json.loads((folder / "synced_turns.json").read_bytes()))
    with storage_errors(folder), (folder / "outbox.jsonl").open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip() and (turn := _BuiltinTurn.model_validate(json.loads(line))).turn_id not in delivered:
                    yield turn
            except ValueError:
                stores.guard.report(f"Line {number} of {folder / 'outbox.jsonl'} is damaged, and was not taken over.")


def _records(turn: _BuiltinTurn, settings: Settings, alone: bool) -> Iterator[Record]:
    session = turn.session
    said: list[tuple[Role, str, str | None]] = [
        ("user", session.user_peer_id, turn.user_text),
        ("assistant", session.assistant_peer_id, turn.assistant_text),
    ]
    for role, peer, content in said:
        with suppress(TooLongError):
            if text := clean_message(content or "", settings, from_user=role == "user"):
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
