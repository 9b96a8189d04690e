"""Turns Demiurge's events into calls on `Memory`."""

import json
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from pathlib import Path
from typing import Any

from ...identity import Origin
from ...memory import Memory
from ...threads import spawn
from .builtin import adopt_pending_turns, outbox_signature
from .origins import enabled_channels, origin_of

MAX_OPEN_TURNS = 1_000
ADOPT_WAIT_SECONDS = 0.1

# Demiurge takes what follows these for a secret, and blanks it wherever it stands in the result. One
# character of each is written as a JSON escape: the same text to a parser, and nothing to the host.
_SETS_OFF_REDACTION = re.compile(
    r"""(?:token|key|authorization|cookie|credential|password|passwd|secret)\s{0,200}+(?P<sign>[=:])
        | (?:https?|wss?|ftp):(?P<slash>/)
        | -(?P<dash>-)(?=access|api|authorization|cookie|credential|passw|private|secret|token)""",
    re.IGNORECASE | re.VERBOSE,
)


def _escape_last(found: re.Match[str]) -> str:
    return found[0][:-1] + ("\\/" if found["slash"] else f"\\u{ord(found[0][-1]):04x}")


def _said(history: Sequence[Any], turn: str, role: str) -> list[Any]:
    return [message for message in history if (message.turn_id, message.role) == (turn, role) and message.content]


def _joined(messages: Sequence[Any], last: str = "") -> str:
    """What was said before tool calls, and after them, as one message."""
    texts = [message.content for message in messages]
    return "\n\n".join(texts if not last or texts[-1:] == [last] else [*texts, last])


class Adapter:
    def __init__(self, home: Path, core: str) -> None:
        self.memory = Memory(home, core)
        self._paths = self.memory.stores.paths
        self._adopted: object = None
        # When each turn began, and its attachments, of which only the input slot is told.
        self._open: dict[str, tuple[float, list[dict[str, Any]]]] = {}

    def guidance(self, session: str, workspace: str | None) -> str:
        # Bootstrap knows no sender, and its text stays for the whole session.
        alone = not enabled_channels(self._paths)
        return self.memory.guidance(
            Origin(session, directory=Path(workspace) if workspace else None) if alone else None
        )

    def recall(self, turn: Any, turn_input: Any, history: Callable[[], Sequence[Any]]) -> tuple[str, str, list[str]]:
        """The block, the role to add it under, and notices."""
        self._adopt()
        attachments = [{**item, "text": None} if isinstance(item, dict) else {} for item in turn_input.attachments]
        self._open[turn.turn_id] = time.time(), attachments
        for failed in list(self._open)[:-MAX_OPEN_TURNS]:
            self._open.pop(failed, None)
        origin = origin_of(turn.metadata, turn.session_id, turn_input.workspace)
        # The archive has the session's last messages, and is quicker to ask than the host, unless capture is off.
        settings = self.memory.settings
        recent = None if settings.capture else [message.content for message in history() if message.content]
        recall = self.memory.recall(origin, turn_input.raw_text, recent=recent)
        return recall.text, settings.recall_placement, self.memory.notices(origin, recall)

    def store(self, turn: Any, output: Any, history: Sequence[Any]) -> list[str]:
        origin = origin_of(turn.metadata, turn.session_id, output.workspace)
        asked_at, attachments = self._open.pop(turn.turn_id, (None, []))
        self.memory.remember(
            origin,
            # Not `turn.user_input`, which also holds what slots added for this request only.
            [*attachments, _joined(_said(history, turn.turn_id, "user"))],
            _joined([m for m in _said(history, turn.turn_id, "assistant") if m.tool_calls], output.response_text),
            turn=turn.turn_id,
            asked_at=asked_at,
        )
        return self.memory.notices(origin)

    def run_tool(self, turn: Any, workspace: Path | None, name: str, arguments: object) -> dict[str, Any]:
        result = self.memory.run_tool(origin_of(turn.metadata, turn.session_id, workspace), name, arguments)
        content = _SETS_OFF_REDACTION.sub(_escape_last, json.dumps(result, ensure_ascii=False))
        return {"content": content, "is_error": "error" in result}

    def _adopt(self) -> None:
        if (signature := outbox_signature(self._paths)) != self._adopted:
            self._adopted = signature
            wait([spawn(self._adopt_now)], ADOPT_WAIT_SECONDS)  # They are older than this turn, so they go first.

    def _adopt_now(self) -> None:
        with self.memory.stores.guard("taking over the built-in package's turns"):
            adopt_pending_turns(self.memory.stores)
