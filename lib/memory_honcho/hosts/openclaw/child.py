"""The plugin's child process. Requests and replies are JSON lines, paired by `id`.

The first line out has no `id` and says that the child is ready. It ends when its input does. The other way
round, a line out with `complete` asks for OpenClaw's model, and a `completed` request brings the answer.
"""

import json
import signal
import sys
import threading
import uuid
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from ...api.memory import Memory
from ...base.threads import DOORS
from ...errors import ModelError
from ...learning.agents import AgentModels, note_owner
from ...learning.models import CALL_SECONDS, Completion, HostModel
from ...model.people import Origin
from ...settings.paths import Paths
from .exchange import new_exchange, own_words, with_sent_replies
from .origins import Routing, origin_of

# MERGED: Turns the plugin's requests into calls on `Memory`.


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


def _completion(outcome: Request) -> Completion:
    if outcome.get("code") == "LLM_COMPLETION_NOT_AUTHORIZED":
        fix = "Run `memory-honcho install --host openclaw` again."
        raise ModelError(f"OpenClaw does not let the plugin ask this agent's model. {fix}", outage=True)
    if "text" not in outcome:
        raise ModelError("OpenClaw's model failed. See OpenClaw's own log.")
    return Completion(str(outcome["text"]), int(outcome.get("tokens") or 0))


def serve(adapter: OpenClawAdapter, requests: Iterable[bytes], replies: BinaryIO) -> None:
    guard, writing = adapter.memory.guard, threading.Lock()
    methods = {"recall": adapter.recall, "store": adapter.store, "tool": adapter.tool}
    calls: dict[str, Future[Request]] = {}

    def send(reply: dict[str, Any]) -> None:
        wait_ms = max(one.settings.recall_wait_ms for one in adapter.memories)
        line = json.dumps(reply | {"waitMs": wait_ms}).encode() + b"\n"
        with writing, suppress(OSError):  # The host has gone, but the turns that it sent are still to be stored.
            replies.write(line)
            replies.flush()

    def answer(request: Request) -> None:
        reply: dict[str, Any] = {}
        with guard("answering OpenClaw"):
            reply = methods[request["method"]](request)
        send(reply | {"id": request["id"]})

    def complete(agent: str, system: str, prompt: str) -> Completion:
        calls[call := uuid.uuid4().hex] = Future()
        try:
            asked = {"call": call, "agent": agent, "system": system, "prompt": prompt, "ms": CALL_SECONDS * 1000}
            send({"complete": asked})
            outcome = calls[call].result(CALL_SECONDS)
        finally:
            del calls[call]
        return _completion(outcome)

    def model_of(usual: str, agent: str) -> HostModel:
        return partial(complete, agent or usual)

    for usual, memory in {"": adapter.memory, **adapter.own}.items():
        memory.use_host_model(AgentModels("openclaw", partial(model_of, usual)))
    adapter.memory.guidance()  # It starts loading Honcho's SDK.
    send({})
    for line in requests:
        with guard("reading OpenClaw's request"):
            request = json.loads(line)
            if request["method"] == "store":  # In order, and before the next turn's recall.
                answer(request)
            elif request["method"] == "completed":
                calls.get(request["call"], Future()).set_result(request)
            else:
                DOORS.submit(partial(answer, request))


def main(home: str, core: str, *agents: str) -> None:
    # Ctrl-C and a service's stop reach the host's whole group. It is the host's exit that ends this process.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    replies, sys.stdout = sys.stdout.buffer, sys.stderr  # No library's print can pose as a reply.
    with closing(OpenClawAdapter(Paths(Path(home), core), agents)) as adapter:
        serve(adapter, sys.stdin.buffer, replies)
