"""What was said in a turn. The output slot is told only the last reply, and a prompt that slots have added to."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HISTORY_MESSAGES = 400  # enough for the longest tool loop


@dataclass
class Opening:
    """What only the input slot can know of a turn."""

    typed: str = ""
    attachments: list[dict[str, Any]] = field(default_factory=list)
    at: float | None = None
    log_size: int | None = None
    block: str = ""  # what we added to the user's message

    @classmethod
    def of(cls, turn_input: Any, log: Path) -> "Opening":
        attachments = [{**item, "text": None} if isinstance(item, dict) else {} for item in turn_input.attachments]
        opening = cls(turn_input.raw_text, attachments, time.time())
        with suppress(OSError):
            opening.log_size = log.stat().st_size
        return opening


def transcribe(
    turn: Any, opening: Opening, reply: str, log: Path, read_history: Callable[[], Sequence[Any] | None]
) -> tuple[str, str]:
    """The user's message and the assistant's, which begins with what it said before any tool calls."""
    # Demiurge reads a whole session for each look at its history, so the usual turn does without.
    if _was_answered_at_once(log, opening.log_size, turn.turn_id) and _prompt(turn, opening) == opening.typed.strip():
        return opening.typed.strip(), reply
    if (history := read_history()) is None:
        return _prompt(turn, opening), reply
    said = [message for message in history if message.turn_id == turn.turn_id and message.content]
    asked = [message.content for message in said if message.role == "user"]
    answered = [message.content for message in said if message.role == "assistant" and message.tool_calls]
    if not asked and len(history) >= HISTORY_MESSAGES:  # Demiurge reads no message past a session's 10,000th.
        asked = [_prompt(turn, opening)]
    if reply and answered[-1:] != [reply]:
        answered.append(reply)
    return "\n\n".join(asked), "\n\n".join(answered)


def _prompt(turn: Any, opening: Opening) -> str:
    return str(turn.user_input.content).replace(opening.block, "").strip()


def _was_answered_at_once(log: Path, start: int | None, turn: str) -> bool:
    """Whether the log proves that the host saved only the user's message before the reply. In any doubt, no."""
    if start is None:
        return False
    saved: list[str] = []
    with suppress(OSError, ValueError, LookupError, TypeError), log.open("rb") as file:
        file.seek(start)
        for event in (json.loads(line) for line in file if b'"message.' in line):
            if event["turn_id"] == turn and event["type"] == "message.persisted":
                saved.append(event["role"])
            if len(saved) > 1 or (event["turn_id"] == turn and event["type"] == "message.completed"):
                return saved == ["user"]
    return False
