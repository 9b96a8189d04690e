"""Turns the plugin's requests into calls on `Memory`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ...api.memory import Memory
from ...config.paths import Paths
from ...learning.agents import note_owner
from ...model.identity import Origin
from .exchange import new_exchange, own_words, with_sent_replies
from .origins import origin_of
from .routing import Routing

Request = Mapping[str, Any]

AGENT_PREFIX = "agent-"


def _agent(request: Request) -> str:
    context = request["context"]
    in_key = str(context.get("sessionKey") or "").removeprefix("agent:").partition(":")[0]
    return str(context.get("agentId") or in_key).lower()


class OpenClawAdapter:
    def __init__(self, paths: Paths, agents: Iterable[str] = ()) -> None:
        """Each of `agents` has the core of its own name. All others share that of `paths`."""
        self.memory = Memory(paths.home, paths.core)
        self.own = {agent: Memory(paths.home, agent) for agent in agents}
        self.memories = [self.memory, *self.own.values()]

    def recall(self, request: Request) -> dict[str, Any]:
        memory, origin = self._memory(request), self._origin(request)
        recall = memory.recall(origin, own_words(request["prompt"]))
        if memory.settings.recall_placement == "user" and recall:
            context = {"appendSystemContext": memory.guidance(), "prependContext": recall.text}
        else:
            context = {"appendSystemContext": f"{memory.guidance()}\n\n{recall.text}".strip()}
        return {"result": context, "notices": memory.notices(origin, recall)}

    def store(self, request: Request) -> dict[str, Any]:
        memory, origin = self._memory(request), self._origin(request)
        messages = with_sent_replies(request["messages"], request["context"])
        if said := new_exchange(messages, request["prompt"], private=origin.kind == "private"):
            note_owner(memory.paths, origin.session, "openclaw", _agent(request))
            memory.remember(origin, said.user, said.assistant, turn=request["turn"], asked_at=said.asked_at)
        return {"notices": memory.notices(origin)}

    def tool(self, request: Request) -> dict[str, Any]:
        memory, origin = self._memory(request), self._origin(request)
        note_owner(memory.paths, origin.session, "openclaw", _agent(request))
        return {"result": memory.run_tool(origin, request["name"], request.get("arguments"))}

    def close(self) -> None:
        for memory in self.memories:
            memory.close()

    def _memory(self, request: Request) -> Memory:
        return self.own.get(_agent(request), self.memory)

    def _origin(self, request: Request) -> Origin:
        context, settings = request["context"], self._memory(request).settings
        origin = origin_of(context, Routing(request["config"], settings))
        if context.get("agentId") and settings.ai_peer.startswith(AGENT_PREFIX):
            return replace(origin, assistant=f"{AGENT_PREFIX}{context['agentId']}")
        return origin
