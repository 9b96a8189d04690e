"""Runs under Hermes' own Python: a real turn for each JSON line."""

import json
import socket
import sys


def loopback_only(host, *arguments, resolve=socket.getaddrinfo, **more):
    if host not in ("127.0.0.1", "localhost", None):
        raise socket.gaierror("tests stay on loopback")
    return resolve(host, *arguments, **more)


def main(model_url):
    socket.getaddrinfo = loopback_only
    answers, sys.stdout = sys.stdout, sys.stderr
    from run_agent import AIAgent

    chats = {}
    for request in map(json.loads, sys.stdin):
        if request["chat"] not in chats:
            model = {"base_url": model_url, "api_key": "none", "model": "stand-in"}
            quiet = {"enabled_toolsets": ["memory"], "quiet_mode": True, "skip_context_files": True}
            chats[request["chat"]] = AIAgent(**model, **quiet, **request.get("who", {})), []
        agent, history = chats[request["chat"]]
        result = agent.run_conversation(request["say"], conversation_history=list(history))
        history[:] = result["messages"]
        agent._memory_manager.flush_pending(60)
        print(json.dumps(result["final_response"]), file=answers, flush=True)
    for agent, _history in chats.values():
        agent.shutdown_memory_provider()


if __name__ == "__main__":
    main(sys.argv[1])
