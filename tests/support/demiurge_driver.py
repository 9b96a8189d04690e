"""Runs in Demiurge's own Python: one real turn for each JSON line on standard input, with a scripted model."""

import asyncio
import json
import sys
import time
from pathlib import Path

from demiurge.app import create_app
from demiurge.providers.base import ProviderFactoryConfig
from demiurge.providers.factory import create_provider_from_config
from demiurge.providers.profiles import BUILTIN_PROVIDER_PROFILES
from demiurge.providers.types import LLMResponse, ToolCall
from demiurge.runtime.interaction_factory import runtime_factory_for_app
from demiurge.runtime.interactions import InteractionInbound, InteractionRuntime
from demiurge.security.approval import StaticApprovalProvider


class Model:
    async def complete(self, request):
        if request.messages[0].content.startswith("[memory_honcho:"):  # the learner's call
            return LLMResponse(content=json.dumps(self.lesson))
        self.prompts.append([{"role": message.role, "content": message.content} for message in request.messages])
        self.tools = [tool.name for tool in request.tools]
        reply = self.replies.pop(0)
        if reply.get("fail"):
            raise RuntimeError("the model failed")
        calls = [ToolCall(reply["tool"], reply["arguments"], f"call_{len(self.prompts)}")] if "tool" in reply else []
        return LLMResponse(content=reply.get("content", ""), tool_calls=calls)


class Chat:
    def __init__(self):
        self.said = []

    async def deliver(self, outbound):
        self.said += [delivery.text for delivery in outbound.deliveries]
        outbound.mark_delivered()


async def run_turn(runtime, model, turn):
    model.prompts, model.replies = [], turn.pop("replies")
    model.lesson = turn.pop("lesson", None)
    started, chat = time.perf_counter(), Chat()
    result = {"said": chat.said}
    try:
        await runtime.handle(InteractionInbound(**turn), route=chat)
    except RuntimeError as error:
        result["error"] = str(error)
    return result | {"seconds": time.perf_counter() - started, "prompts": model.prompts, "tools": model.tools}


def provider_at(url, profile):
    config = ProviderFactoryConfig(profile.provider_id, profile.api_mode, url, "none", profile)
    return create_provider_from_config(config=config)[0]


async def main(home, workspace, model_url=None, provider="openai"):
    """With `model_url`, that stands in for one of Demiurge's own providers, with the model that its setup suggests."""
    profile = next(one for one in BUILTIN_PROVIDER_PROFILES if one.provider_id == provider)
    name = profile.suggested_model if model_url else None
    app = create_app(home=Path(home), provider_name="fake", model=name, workspace=Path(workspace))
    app.runner.provider = model = Model()
    if model_url:
        app.runner.provider, model.tools = provider_at(model_url, profile), []
    app.approval_runtime.provider = StaticApprovalProvider("allow")
    make_runtime, runtimes = runtime_factory_for_app(app), {None: InteractionRuntime(app.runner)}
    while line := await asyncio.to_thread(sys.stdin.readline):
        turn = json.loads(line)
        key = turn.get("conversation_key")
        runtime = runtimes[key] = runtimes.get(key) or make_runtime(key)
        print(json.dumps(await run_turn(runtime, model, turn)), flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
