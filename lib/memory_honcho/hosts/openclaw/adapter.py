"""Turns the plugin's requests into calls on `Memory`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...api.memory import Memory
from ...config.paths import Paths
from ...model.identity import Origin
from .origins import origin_of
from .routing import Routing
from .transcript import new_exchange, own_words

Request = Mapping[str, Any]

AGENT_PREFIX = "agent-"


class OpenClawAdapter:
    def __init__(self, paths: Paths) -> None:
        self.memory = Memory(paths.home, paths.core)

    def recall(self, request: Request) -> dict[str, Any]:
        memory, origin = self.memory, self._origin(request)
        recall = memory.recall(origin, own_words(request["prompt"]))
        if memory.settings.recall_placement == "user" and recall:
            context = {"appendSystemContext": memory.guidance(), "prependContext": recall.text}
        else:
            context = {"appendSystemContext": f"{memory.guidance()}\n\n{recall.text}".strip()}
        return {"result": context, "notices": memory.notices(origin, recall)}

    def store(self, request: Request) -> dict[str, Any]:
        origin = self._origin(request)
        if said := new_exchange(request["messages"], request["prompt"], private=origin.kind == "private"):
            self.memory.remember(origin, said.user, said.assistant, turn=request["turn"], asked_at=said.asked_at)
        return {"notices": self.memory.notices(origin)}

    def tool(self, request: Request) -> dict[str, Any]:
        return {"result": self.memory.run_tool(self._origin(request), request["name"], request.get("arguments"))}

    def close(self) -> None:
        self.memory.close()

    def _origin(self, request: Request) -> Origin:
        context, settings = request["context"], self.memory.settings
        origin = origin_of(context, Routing(request["config"], settings))
        if context.get("agentId") and settings.ai_peer.startswith(AGENT_PREFIX):
            return replace(origin, assistant=f"{AGENT_PREFIX}{context['agentId']}")
        return origin
