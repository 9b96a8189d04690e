"""Turns Demiurge's events into calls on `Memory`."""

import asyncio
import json
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from ...api.working import WorkingMemory
from ...base.containers import keep_last
from ...capture.builtin_outbox import enabled_channels
from ...learning.agents import AgentModels, note_owner
from ...learning.models import CALL_SECONDS, Completion
from ...model.people import Origin
from ...model.steps import Step, other_call
from .. import names_with_model
from .origins import event_log, origin_of

HISTORY_MESSAGES = 800  # enough for the longest tool loop
_COMMAND_RESULT = re.compile(r"exit_code: -?\d+\s*")
MAX_OPEN_TURNS = 1_000

# Demiurge takes what follows these for a secret, and blanks it wherever it stands in the result. One
# character of each is written as a JSON escape: the same text to a parser, and nothing to the host.
_SETS_OFF_REDACTION = re.compile(
    r"""(?:token|key|authorization|cookie|credential|password|passwd|secret)\s{0,200}+(?P<sign>[=:])
        | (?:https?|wss?|ftp):(?P<slash>/)
        | -(?P<dash>-)(?=access|api|authorization|cookie|credential|passw|private|secret|token)""",
    re.IGNORECASE | re.VERBOSE,
)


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
    """The user's message and the assistant's, which begins with what it said before any tool calls.

    The output slot is told only the last reply, and a prompt that slots have added to.
    """
    # Demiurge reads a whole chat for each look at its history, so the usual turn does without.
    if _was_answered_at_once(log, opening.log_size, turn.turn_id) and _prompt(turn, opening) == opening.typed.strip():
        return opening.typed.strip(), reply
    history = read_history()
    if history is None:
        return _prompt(turn, opening), reply
    said = [message for message in history if message.turn_id == turn.turn_id and message.content]
    asked = [message.content for message in said if message.role == "user"]
    answered = [message.content for message in said if message.role == "assistant" and message.tool_calls]
    if not asked and len(history) >= HISTORY_MESSAGES:  # Demiurge reads no message past a chat's 10,000th.
        asked = [_prompt(turn, opening)]
    if reply and answered[-1:] != [reply]:
        answered.append(reply)
    return "\n\n".join(asked), "\n\n".join(answered)


def steps_of(messages: Sequence[Any]) -> Iterator[Step]:
    """Of one turn's messages. A command that was refused, or that runs in the background, has no exit code."""
    calls: dict[str, Any] = {}
    for message in messages:
        calls |= {call.get("id"): call.get("arguments") or {} for call in message.tool_calls}
        if message.tool_calls:
            yield Step("said", message.content or "")
        if message.role != "tool":
            continue
        arguments = calls.get(message.tool_call_id, {})
        result = _COMMAND_RESULT.match(message.content)
        if message.tool_name == "terminal" and result:
            kind = "failed" if message.is_error else "ran"
            yield Step(kind, str(arguments.get("command")), message.content[result.end() :])
        elif message.tool_name in ("write_file", "patch") and not message.is_error:
            yield Step("edited", str(arguments.get("path") or ""))
        else:
            yield other_call(message.tool_name, arguments, message.content)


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


def complete(ctx: Any, loop: asyncio.AbstractEventLoop, system: str, prompt: str) -> Completion:
    """Asks the core's own model, after the turn.

    `ctx.agents.run` can start only within a turn, and Demiurge would keep the text for good, where `forget` cannot
    reach it. So the provider is called directly, under the capability that `ctx.agents.run` would need.
    """
    types, agents = import_module("demiurge.providers.types"), ctx.agents
    core, runner = agents.capability.core, agents.host.runner
    agents.capability.require(f"agents.run:{core.core_id}", slot_path=agents.slot_path)
    messages = [types.LLMMessage("system", system), types.LLMMessage("user", prompt)]
    call = runner.provider.complete(types.LLMRequest(runner.resolve_turn_model_name(core), messages))
    reply = asyncio.run_coroutine_threadsafe(asyncio.wait_for(call, CALL_SECONDS), loop).result(CALL_SECONDS)
    usage = reply.raw.get("usage") if isinstance(reply.raw, dict) else None
    return Completion.of(reply.content, usage)


def _escape_last(found: re.Match[str]) -> str:
    return found[0][:-1] + ("\\/" if found["slash"] else f"\\u{ord(found[0][-1]):04x}")


class DemiurgeAdapter:
    def __init__(self, home: Path, core: str) -> None:
        self.memory = WorkingMemory(home, core)
        self._paths = self.memory.paths
        self._open: dict[str, Opening] = {}

    def guidance(self, session: str, workspace: str | None) -> str:
        # Bootstrap knows no sender, and its text stays for the whole chat.
        alone = not enabled_channels(self._paths)
        operator = Origin(session, directory=Path(workspace) if workspace else None)
        return self.memory.guidance(operator if alone else None)

    def lend_model(self, ctx: Any, loop: asyncio.AbstractEventLoop) -> None:
        if self.memory.settings.learn_with == "host":
            model = partial(complete, ctx, loop)
            self.memory.use_host_model(AgentModels("demiurge", lambda _agent: model, names_with_model()))

    def recall(self, turn: Any, turn_input: Any, history: Any) -> tuple[str, str, list[str]]:
        """The block, the role to add it under, and notices."""
        opening = self._open[turn.turn_id] = Opening.of(turn_input, event_log(self._paths.home, turn.session_id))
        keep_last(self._open, MAX_OPEN_TURNS)  # One that fails is never stored.
        origin = origin_of(turn.metadata, turn.session_id, turn_input.workspace)
        # The archive has the chat's last messages, and is quicker to ask than the host, unless capture is off.
        settings = self.memory.settings
        recent = None if settings.capture else [said.content for said in self._read(history) or () if said.content]
        recall = self.memory.recall(origin, turn_input.raw_text, recent=recent)
        opening.block = recall.text if settings.recall_placement == "user" else ""
        return recall.text, settings.recall_placement, self.memory.notices(origin, recall)

    def store(self, turn: Any, output: Any, history: Any) -> list[str]:
        origin = origin_of(turn.metadata, turn.session_id, output.workspace)
        opening = self._open.pop(turn.turn_id, Opening())
        log = event_log(self._paths.home, turn.session_id)
        read: list[Any] = []

        def read_history() -> list[Any] | None:
            messages = self._read(history, "tool")
            read.extend(message for message in messages or () if message.turn_id == turn.turn_id)
            return messages

        asked, answered = transcribe(turn, opening, output.response_text, log, read_history)
        note_owner(self._paths, origin.session, "demiurge")
        with self.memory.guard("keeping a turn's steps"):
            steps = list(steps_of(read))
            self.memory.keep_steps(origin, turn.turn_id, steps, asked, output.response_text or answered, at=opening.at)
        self.memory.remember(origin, [*opening.attachments, asked], answered, turn=turn.turn_id, asked_at=opening.at)
        return self.memory.notices(origin)

    def run_tool(self, turn: Any, workspace: Path | None, name: str, arguments: object) -> dict[str, Any]:
        result = self.memory.run_tool(origin_of(turn.metadata, turn.session_id, workspace), name, arguments)
        content = _SETS_OFF_REDACTION.sub(_escape_last, json.dumps(result, ensure_ascii=False))
        return {"content": content, "is_error": "error" in result}

    def _read(self, history: Any, *more_roles: str) -> list[Any] | None:
        """The chat's last messages, or None if the host fails to give them, as when its database is busy."""
        with self.memory.guard("reading Demiurge's history"):
            return list(history.recent_messages(HISTORY_MESSAGES, roles={"user", "assistant", *more_roles}))
        return None
