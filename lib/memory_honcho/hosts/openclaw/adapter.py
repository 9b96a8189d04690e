"""The plugin's child process. It picks each new turn out of a chat's messages, and calls `Memory`.

Requests and replies are JSON lines, paired by `id`. The first line out has no `id` and says that the child is ready.
It ends when its input does. The other way round, a line out with `complete` asks for OpenClaw's model, and a
`completed` request brings the answer.
"""

import json
import re
import signal
import sys
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO

from ...api.working import WorkingMemory
from ...base.threads import DOORS
from ...cleaning.markup import is_silent
from ...errors import ModelError
from ...learning.agents import AgentModels, note_owner
from ...learning.models import CALL_SECONDS, Completion, HostModel
from ...model.people import Origin
from ...model.steps import Step, other_call
from ...settings.paths import Paths
from .. import names_with_model
from .origins import Routing, origin_of

Message = Mapping[str, Any]
Part = str | Mapping[str, Any]

_MARK = "⟦openclaw:ctx⟧"
_HOSTS_OWN = re.compile(
    rf"""^<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>$ (?s:.*?) (?:^<<<END_OPENCLAW_INTERNAL_CONTEXT>>>$|\Z)
       | ^Context:\n<active_memory_plugin>$ (?s:.*?) (?:^</active_memory_plugin>$|\Z)
       | ^Context:[ ]{_MARK}$ (?s:.*)
       | ^.*(?:{_MARK}|\(untrusted[ ]metadata\):)$ (?: \n```json$ (?s:.*?) (?:^```$|\Z) | (?:\n.+)* )
       | ^Delivery:[ ].*`message`[ ]tool.*$
       | ^System:[ ]\[\d{{4}}-\d\d-\d\d[ ].*$""",
    re.MULTILINE | re.VERBOSE,
)
_TIMESTAMP = re.compile(r"\A\[[A-Za-z]{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]*\] *")
_HISTORY_END = "[Current message - respond to this]\n"
_DIRECTIVES = re.compile(r"\[\[\s*(?:reply_to[^\]\n]{0,200}|audio_as_voice\s*)\]\]")
_EXIT = re.compile(r"\(Command exited with code \d+\)\Z")
_SENDING = ("send", "reply", "thread-reply")
_UNFINISHED = ("error", "aborted")


@dataclass(frozen=True)
class Exchange:
    user: list[Part]
    assistant: str
    asked_at: float | None
    messages: Sequence[Message] = field(default=(), compare=False)


def own_words(text: str) -> str:
    text = _HOSTS_OWN.sub("", _TIMESTAMP.sub("", text)).rpartition(_HISTORY_END)[2]
    return _TIMESTAMP.sub("", text.strip())


def with_sent_replies(messages: Sequence[Message], context: Mapping[str, Any]) -> list[Message]:
    """What the `message` tool sent to this chat is a reply. What it sent to anybody else is not."""
    channel = str(context.get("channel") or "").lower()
    chat = _address(context.get("chatId"))

    def came_here(call: Mapping[str, Any]) -> bool:
        places = [call[key] for key in ("target", "to", "channelId") if call.get(key)]
        same_channel = str(call.get("channel") or channel).lower() == channel
        return same_channel and not call.get("targets") and all(_address(place) == chat for place in places)

    def sent(message: Message) -> list[str]:
        calls = (call for call in message.get("sent", ()) if call.get("action") in _SENDING and not call.get("dryRun"))
        return [call["message"] for call in calls if came_here(call) and isinstance(call.get("message"), str)]

    return [
        said
        for message in messages
        for said in (message, *({"role": "assistant", "content": [text]} for text in sent(message)))
    ]


def _address(place: object) -> str:
    """One chat is written as `111`, `telegram:111` or `channel:111`."""
    return re.sub(r"\A(?:[a-z]+:)+", "", str(place or "").lower())


def new_exchange(messages: Sequence[Message], prompt: str, *, private: bool) -> Exchange | None:
    """None for a turn that did not end in a reply. `prompt` is what the run began with, if that is known."""
    asked = [index for index, message in enumerate(messages) if message["role"] == "user"]
    if not asked or messages[-1]["role"] != "assistant" or messages[-1].get("stopReason") in _UNFINISHED:
        return None
    words = own_words(prompt)
    start = next(
        (index for index in reversed(asked) if words and own_words(_text(messages[index])) == words), asked[-1]
    )
    turn = messages[start:]
    # A message steered into a running turn names no sender, so only a private chat says whose it is.
    said = [message for message in (turn if private else turn[:1]) if message["role"] == "user"]
    parts = [own_words(part) if isinstance(part, str) else part for message in said for part in message["content"]]
    replies = (_DIRECTIVES.sub("", _text(message)).strip() for message in turn if message["role"] == "assistant")
    spoken = "\n\n".join(reply for reply, _ in groupby(replies) if reply and not is_silent(reply))
    at = turn[0].get("timestamp")
    return Exchange(parts, spoken, at / 1000 if isinstance(at, int | float) else None, turn)


def steps_of(turn: Sequence[Message]) -> Iterator[Step]:
    """A command that was refused, or that runs in the background, has no exit code."""
    for message in turn:
        if message.get("calls"):
            yield Step("said", _text(message))
        for call in message.get("calls", ()):
            name = call["name"]
            arguments = call["arguments"]
            code = call.get("exitCode")
            if name == "exec" and isinstance(code, int):
                yield Step("failed" if code else "ran", str(arguments.get("command")), _EXIT.sub("", call["output"]))
            elif name in ("write", "edit", "apply_patch") and call["worked"]:
                yield from (Step("edited", path) for path in call["paths"])
            else:
                yield other_call(name, arguments, call["output"])


def _text(message: Message) -> str:
    return "\n".join(part for part in message["content"] if isinstance(part, str))


Request = Mapping[str, Any]

AGENT_PREFIX = "agent-"


def _agent(request: Request) -> str:
    context = request["context"]
    in_key = str(context.get("sessionKey") or "").removeprefix("agent:").partition(":")[0]
    return str(context.get("agentId") or in_key).lower()


class OpenClawAdapter:
    def __init__(self, paths: Paths, agents: Iterable[str] = ()) -> None:
        """Each of `agents` has the core of its own name. All others share that of `paths`."""
        self.memory = WorkingMemory(paths.home, paths.core)
        self.own = {agent: WorkingMemory(paths.home, agent) for agent in agents}
        self.memories = [self.memory, *self.own.values()]

    def recall(self, request: Request) -> dict[str, Any]:
        memory = self._memory(request)
        origin = self._origin(request)
        recall = memory.recall(origin, own_words(request["prompt"]))
        if memory.settings.recall_placement == "user" and recall:
            context = {"appendSystemContext": memory.guidance(), "prependContext": recall.text}
        else:
            context = {"appendSystemContext": f"{memory.guidance()}\n\n{recall.text}".strip()}
        return {"result": context, "notices": memory.notices(origin, recall)}

    def store(self, request: Request) -> dict[str, Any]:
        memory = self._memory(request)
        origin = self._origin(request)
        messages = with_sent_replies(request["messages"], request["context"])
        said = new_exchange(messages, request["prompt"], private=origin.kind == "private")
        if said:
            note_owner(memory.paths, origin.session, "openclaw", _agent(request))
            with memory.guard("keeping a turn's steps"):
                steps = list(steps_of(said.messages))
                prompt = _text({"content": said.user})
                reply = _text(said.messages[-1]) or said.assistant
                memory.keep_steps(origin, request["turn"], steps, prompt, reply, at=said.asked_at)
            memory.remember(origin, said.user, said.assistant, turn=request["turn"], asked_at=said.asked_at)
        return {"notices": memory.notices(origin)}

    def tool(self, request: Request) -> dict[str, Any]:
        memory = self._memory(request)
        origin = self._origin(request)
        note_owner(memory.paths, origin.session, "openclaw", _agent(request))
        return {"result": memory.run_tool(origin, request["name"], request.get("arguments"))}

    def close(self) -> None:
        for memory in self.memories:
            memory.close()

    def _memory(self, request: Request) -> WorkingMemory:
        return self.own.get(_agent(request), self.memory)

    def _origin(self, request: Request) -> Origin:
        context, settings = request["context"], self._memory(request).settings
        origin = origin_of(context, Routing(request["config"], settings))
        if context.get("agentId") and settings.ai_peer.startswith(AGENT_PREFIX):
            return replace(origin, assistant=f"{AGENT_PREFIX}{context['agentId']}")
        return origin


def _completion(outcome: Request) -> Completion:
    if outcome.get("code") == "LLM_COMPLETION_NOT_AUTHORIZED":
        fix = "Run `memory-honcho setup`."
        raise ModelError(f"OpenClaw does not let the plugin ask this agent's model. {fix}", outage=True)
    if "text" not in outcome:
        raise ModelError("OpenClaw's model failed. See OpenClaw's own log.")
    return Completion.of(outcome["text"], {"total_tokens": outcome.get("tokens")})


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
        call = uuid.uuid4().hex
        calls[call] = Future()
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
        memory.use_host_model(AgentModels("openclaw", partial(model_of, usual), names_with_model()))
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
