"""The plugin's child process. Requests and replies are JSON lines, paired by `id`.

The first line out has no `id` and says that the child is ready. It ends when its input does. The other way
round, a line out with `complete` asks for OpenClaw's model, and a `completed` request brings the answer.
"""

import json
import signal
import sys
import threading
import uuid
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from ...base.threads import DOORS
from ...config.paths import Paths
from ...errors import ModelError
from ...learning.agents import AgentModels
from ...learning.models import CALL_SECONDS, Completion, HostModel
from .plugin_requests import OpenClawAdapter, Request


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
