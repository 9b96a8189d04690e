"""A middleware for LangChain's `create_agent`, and so for the LangGraph graph that it makes."""

import asyncio
import json
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any, NotRequired, TypedDict

from langchain.agents.middleware.types import AgentMiddleware, AgentState, ModelRequest, ModelResponse, PrivateStateAttr
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.tools import StructuredTool
from langgraph.runtime import Runtime

from ..api.memory import Memory
from ..base.containers import keep_last
from ..model.people import Origin
from ..tool_schemas import TOOLS, Tool

MAX_BLOCKS = 1_000  # A turn that fails never takes its block away.
NOBODY = Origin(kind="machine")


class _Turn(TypedDict):
    id: str
    chat: str
    message: Any
    message_id: str
    asked_at: float


class _State(AgentState[Any]):
    # In the state, it outlasts an interrupt, and a summary that takes the message's place.
    memory_turn: NotRequired[Annotated[_Turn, PrivateStateAttr]]


class MemoryMiddleware(AgentMiddleware[_State, Any]):
    """Recalls once a turn, stores the turn, and offers the five tools. The block never enters the agent's state.

    `who` is given the invocation's `context`, and says who speaks. Without it, or if it gives None, it is a visitor.
    """

    state_schema = _State

    def __init__(self, memory: Memory | None = None, *, who: Callable[[Any], Origin | None] | None = None) -> None:
        self.memory = memory or Memory()
        self._who = who
        self._blocks: dict[tuple[Origin, str], str] = {}
        self.tools = [self._offered(tool) for tool in TOOLS.values()] if self.memory.settings.enable_tools else []

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        turn_id, messages = uuid.uuid4().hex, state["messages"]
        thread = runtime.execution_info.thread_id if runtime.execution_info else None
        turn = _Turn(id=turn_id, chat=str(thread or turn_id), message="", message_id=turn_id, asked_at=time.time())
        last = messages[-1] if messages else None
        # A summary poses as a person's message, and names the middleware that wrote it.
        if isinstance(last, HumanMessage) and "lc_source" not in last.additional_kwargs:
            turn.update({"message": last.content, "message_id": last.id or turn_id})
        return {"memory_turn": turn}

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._with_memory(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._with_memory, request))

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        origin = self._origin(state, runtime.context)
        if origin is NOBODY:
            return
        turn, last = state["memory_turn"], state["messages"][-1]
        self._blocks.pop((origin, turn["id"]), None)
        reply = last.text if isinstance(last, AIMessage) else ""
        self.memory.remember(origin, turn["message"], reply, turn=turn["message_id"], asked_at=turn["asked_at"])

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        await asyncio.to_thread(self.after_agent, state, runtime)

    def _origin(self, state: Mapping[str, Any], context: Any) -> Origin:
        with self.memory.guard("asking the application who speaks"):
            origin = (self._who and self._who(context)) or Origin.direct("langchain", None)
            return replace(origin, session=origin.session or f"{origin.channel}:{state['memory_turn']['chat']}")
        return NOBODY

    def _with_memory(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        origin = self._origin(request.state, request.runtime.context)
        if origin is NOBODY:
            return request
        block = self._block(origin, request.state)
        messages = list(request.messages)
        asked = [place for place, message in enumerate(messages) if isinstance(message, HumanMessage)]
        if block and asked:  # All before it stays as the provider has cached it.
            messages[asked[-1]] = _extended(messages[asked[-1]], block)
        system = _extended(request.system_message or SystemMessage(""), self.memory.guidance())
        return request.override(system_message=system, messages=messages)

    def _block(self, origin: Origin, state: Mapping[str, Any]) -> str:
        turn = state["memory_turn"]
        block = self._blocks.get((origin, turn["id"]))
        if block is None:
            block = self._blocks[origin, turn["id"]] = self.memory.recall(origin, turn["message"]).text
            keep_last(self._blocks, MAX_BLOCKS)
        return block

    def _offered(self, tool: type[Tool]) -> StructuredTool:
        def run(runtime: ToolRuntime[Any], **arguments: object) -> str:
            result = self.memory.run_tool(self._origin(runtime.state, runtime.context), tool.name, arguments)
            return json.dumps(result, ensure_ascii=False)

        return StructuredTool(name=tool.name, description=tool.description(), args_schema=tool.input_schema(), func=run)


def _extended(message: Any, text: str) -> Any:
    if isinstance(message.content, str):
        return message.model_copy(update={"content": f"{message.content}\n\n{text}".lstrip()})
    return message.model_copy(update={"content": [*message.content, {"type": "text", "text": text}]})
