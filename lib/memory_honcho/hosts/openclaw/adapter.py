"""Turns the plugin's requests into calls on `Memory`."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...configuration import Configuration
from ...identity import Origin
from ...memory import Memory
from ...paths import Paths
from ...text import safe_id
from .origins import origin_of
from .routing import Routing
from .transcript import new_exchange, own_words

Request = Mapping[str, Any]

AGENT_PREFIX = "agent-"


class _AgentMemory(Memory):
    """The same memory, in which another of the host's agents speaks under its own peer."""

    def __init__(self, paths: Paths, peer: str) -> None:
        super().__init__(paths.home, paths.core)
        self._peer = peer

    def _configuration(self) -> Configuration:
        configuration = super()._configuration()
        return replace(configuration, settings=configuration.settings.model_copy(update={"ai_peer": self._peer}))


class Adapter:
    def __init__(self, paths: Paths) -> None:
        self.memory = Memory(paths.home, paths.core)
        self._agents: dict[str, Memory] = {}
        self._opening = threading.Lock()

    def recall(self, request: Request) -> dict[str, Any]:
        memory, origin = self._turn(request)
        recall = memory.recall(origin, own_words(request["prompt"]))
        if memory.settings.recall_placement == "user" and recall:
            context = {"appendSystemContext": memory.guidance(), "prependContext": recall.text}
        else:
            context = {"appendSystemContext": f"{memory.guidance()}\n\n{recall.text}".strip()}
        return {"result": context, "notices": memory.notices(origin, recall)}

    def store(self, request: Request) -> dict[str, Any]:
        memory, origin = self._turn(request)
        if said := new_exchange(request["messages"], request["prompt"], private=origin.kind == "private"):
            memory.remember(origin, said.user, said.assistant, turn=request["turn"], asked_at=said.asked_at)
        return {"notices": memory.notices(origin)}

    def tool(self, request: Request) -> dict[str, Any]:
        memory, origin = self._turn(request)
        return {"result": memory.run_tool(origin, request["name"], request.get("arguments"))}

    def close(self) -> None:
        for memory in (*self._agents.values(), self.memory):
            memory.close()

    def _turn(self, request: Request) -> tuple[Memory, Origin]:
        context, settings = request["context"], self.memory.settings
        origin = origin_of(context, Routing(request["config"], settings))
        peer = safe_id(f"{AGENT_PREFIX}{context['agentId']}") if context.get("agentId") else settings.ai_peer
        if peer == settings.ai_peer or not settings.ai_peer.startswith(AGENT_PREFIX):
            return self.memory, origin
        with self._opening:
            if peer not in self._agents:
                self._agents[peer] = _AgentMemory(self.memory.stores.paths, peer)
            return self._agents[peer], origin
