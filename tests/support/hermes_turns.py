"""Runs under Hermes' own Python: a real turn for each JSON line."""

import json
import os
import socket
import sys
import time
from pathlib import Path


def loopback_only(host, *arguments, resolve=socket.getaddrinfo, **more):
    if host not in ("127.0.0.1", "localhost", None):
        raise socket.gaierror("tests stay on loopback")
    return resolve(host, *arguments, **more)


def in_profile(home):
    """What the gateway does around a turn when it serves several profiles."""
    from agent.secret_scope import build_profile_secret_scope, set_secret_scope
    from hermes_constants import set_hermes_home_override

    set_hermes_home_override(home)
    set_secret_scope(build_profile_secret_scope(Path(home)))


def with_default_model(provider):
    """What the gateway gives an agent when config.yaml names no model."""
    from hermes_cli.models import get_default_model_for_provider
    from hermes_cli.runtime_provider import resolve_runtime_provider

    runtime = resolve_runtime_provider(requested=provider)
    chosen = {name: runtime[name] for name in ("provider", "base_url", "api_key", "api_mode")}
    assert chosen["base_url"].startswith("http://127.0.0.1:")
    return chosen | {"model": get_default_model_for_provider(provider)}


def main(model_url):
    socket.getaddrinfo = loopback_only
    answers, sys.stdout = sys.stdout, sys.stderr
    if "STAND_IN_OPENROUTER" in os.environ:
        import hermes_constants

        hermes_constants.OPENROUTER_BASE_URL = os.environ["STAND_IN_OPENROUTER"]
    from run_agent import AIAgent

    chats = {}
    for request in map(json.loads, sys.stdin):
        if "profile" in request:
            in_profile(request["profile"])
        if request["chat"] not in chats:
            model = {"base_url": model_url, "api_key": "none", "model": "stand-in"}
            if "provider" in request:
                model = with_default_model(request["provider"])
            quiet = {"enabled_toolsets": ["memory"], "quiet_mode": True, "skip_context_files": True}
            chats[request["chat"]] = AIAgent(**model | request.get("who", {}), **quiet), []
        agent, history = chats[request["chat"]]
        began = time.perf_counter()
        result = agent.run_conversation(request["say"], conversation_history=list(history))
        seconds = time.perf_counter() - began
        history[:] = result["messages"]
        if agent._memory_manager:
            agent._memory_manager.flush_pending(60)
        print(json.dumps(seconds if request.get("timed") else result["final_response"]), file=answers, flush=True)
    for agent, _history in chats.values():
        agent.shutdown_memory_provider()


if __name__ == "__main__":
    main(sys.argv[1])
