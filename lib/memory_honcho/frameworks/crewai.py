"""Memory for CrewAI, through its hooks. A task's prompt is the application's text, and never a person's words."""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from crewai.hooks.dispatch import InterceptionPoint, get_scoped_hooks, scoped_hooks
from crewai.tools.base_tool import Tool as CrewTool

from ..api.memory import Memory
from ..model.people import Origin
from ..tool_schemas import TOOLS, Tool

# Outside a turn nobody is known to speak, so the tools read nothing.
_speaking = ContextVar("memory_honcho_origin", default=Origin(kind="machine"))  # noqa: B039 - it is frozen


class CrewMemory:
    """Give `tools` to the agents that may use them, and kick the crew off inside `turn`."""

    def __init__(self, memory: Memory | None = None) -> None:
        self.memory = memory or Memory()
        self.tools = [self._offered(tool) for tool in TOOLS.values()] if self.memory.settings.enable_tools else []

    @contextmanager
    def turn(self, origin: Origin | None = None, message: str = "") -> Iterator[None]:
        """`message` is what the person typed, if they typed anything. With no `origin`, it is a visitor."""
        origin = origin or Origin.direct("crewai", None)
        origin = replace(origin, session=origin.session or uuid.uuid4().hex)
        asked_at = time.time()
        kickoff = _Kickoff(self.memory, origin, message)
        hooks = {point: get_scoped_hooks(point) for point in InterceptionPoint}  # The application's own stay.
        hooks[InterceptionPoint.PRE_MODEL_CALL].append(kickoff.add_block)
        hooks[InterceptionPoint.POST_MODEL_CALL].append(kickoff.remove_block)
        hooks[InterceptionPoint.EXECUTION_END].append(kickoff.note_reply)
        token = _speaking.set(origin)
        try:
            with scoped_hooks(hooks):
                yield
        finally:
            _speaking.reset(token)
        self.memory.remember(origin, message, kickoff.reply, asked_at=asked_at)

    def _offered(self, tool: type[Tool]) -> Any:
        def run(**arguments: object) -> str:
            return json.dumps(self.memory.run_tool(_speaking.get(), tool.name, arguments), ensure_ascii=False)

        def may_cache(*_call: object) -> bool:
            return False  # The crew would give one person's result to the next.

        return CrewTool(
            name=tool.name, description=tool.description(), args_schema=tool, func=run, cache_function=may_cache
        )


class _Kickoff:
    def __init__(self, memory: Memory, origin: Origin, message: str) -> None:
        self._memory, self._origin, self._message = memory, origin, message
        self._guidance = memory.guidance()
        # This also holds the tools to the message, even to an empty one.
        self._blocks = {message: memory.recall(origin, message).text}
        self.reply = ""

    def add_block(self, call: Any) -> None:
        if not call.agent:  # The application's own call of a model
            return
        self.remove_block(call)
        query = self._message or (call.task.description if call.task else "")
        if query not in self._blocks:  # With no session, the task's words give the tools no warrant.
            self._blocks[query] = self._memory.recall(replace(self._origin, session=""), query).text
        place = sum(message["role"] == "system" for message in call.messages[:1])
        call.messages.insert(place, {"role": "user", "content": f"{self._guidance}\n\n{self._blocks[query]}".strip()})

    def remove_block(self, call: Any) -> None:
        """CrewAI saves a task's messages in a file, which no erasure reaches."""
        call.messages[:] = [one for one in call.messages if not str(one.get("content")).startswith(self._guidance)]

    def note_reply(self, end: Any) -> None:
        """A flow ends after the crews within it, so the last word is its own."""
        self.reply = str(end.output or "")
