"""Asks the core's own model, after the turn.

`ctx.agents.run` can start only within a turn, and Demiurge would keep the text for good, where `forget` cannot reach
it. So the provider is called directly, under the capability that `ctx.agents.run` would need.
"""

import asyncio
from importlib import import_module
from typing import Any

from ...learning.models import CALL_SECONDS, Completion, total_tokens


def complete(ctx: Any, loop: asyncio.AbstractEventLoop, system: str, prompt: str) -> Completion:
    types, agents = import_module("demiurge.providers.types"), ctx.agents
    core, runner = agents.capability.core, agents.host.runner
    agents.capability.require(f"agents.run:{core.core_id}", slot_path=agents.slot_path)
    messages = [types.LLMMessage("system", system), types.LLMMessage("user", prompt)]
    call = runner.provider.complete(types.LLMRequest(runner.resolve_turn_model_name(core), messages))
    reply = asyncio.run_coroutine_threadsafe(asyncio.wait_for(call, CALL_SECONDS), loop).result(CALL_SECONDS)
    usage = reply.raw.get("usage") if isinstance(reply.raw, dict) else None
    return Completion(str(reply.content or ""), total_tokens(usage))
