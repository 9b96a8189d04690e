"""The real Claude Code and Codex, where they are named, with a stand-in model on loopback for both."""

import json
import os
import re
import subprocess
import sys

import pytest

from .loopback import Loopback

PROGRAMS = {"claude-code": os.environ.get("CLAUDE_BIN"), "codex": os.environ.get("CODEX_BIN")}
REAL = [
    pytest.param(host, marks=pytest.mark.skipif(not PROGRAMS[host], reason=f"{name} is not set"))
    for host, name in zip(PROGRAMS, ("CLAUDE_BIN", "CODEX_BIN"), strict=True)
]


def texts(value):
    """Every string in a request."""
    if isinstance(value, dict | list):
        return [text for one in (value.values() if isinstance(value, dict) else value) for text in texts(one)]
    return [value] if isinstance(value, str) else []


def _anthropic(text, call, tools):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    if call:
        name = next(tool["name"] for tool in tools if tool["name"].endswith(call[0]))
        block = {"type": "tool_use", "id": f"toolu_{os.urandom(8).hex()}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    usage = {"input_tokens": 10, "output_tokens": 2}
    message = {"id": f"msg_{os.urandom(8).hex()}", "type": "message", "role": "assistant", "model": "stand-in"}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def _openai(text, call, tools):
    name = os.urandom(8).hex()
    item = {"type": "message", "id": f"msg_{name}", "role": "assistant"}
    item["content"] = [{"type": "output_text", "text": text}]
    if call:
        space = next((tool["name"] for tool in tools if call[0] in texts(tool.get("tools"))), None)
        item = {"type": "function_call", "call_id": name, "namespace": space, "name": call[0]}
        item["arguments"] = json.dumps(call[1])
    usage = {"input_tokens": 1_000, "output_tokens": 2, "total_tokens": 1_002}
    return [
        {"type": "response.created", "response": {"id": name}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": name, "usage": usage}},
    ]


class CodingModel(Loopback):
    """Makes the tool calls in `calls`, one a request, and then says `Noted.`"""

    def __init__(self):
        super().__init__()
        self.calls, self.reply = [], lambda _request: "Noted."

    def answer(self, path, _headers, request):
        if not (api := re.search(r"/v1/(messages|responses)(\?|$)", path)):
            return self.NOT_FOUND
        self.requests.append(request)
        call = self.calls.pop(0) if self.calls and request.get("tools") else None
        events = (_anthropic if api[1] == "messages" else _openai)(self.reply(request), call, request.get("tools"))
        return 200, "text/event-stream", "".join(f"event: {one['type']}\ndata: {json.dumps(one)}\n\n" for one in events)

    @property
    def last_prompt(self):
        return "\n".join(texts(self.requests[-1].get("messages") or self.requests[-1]["input"]))


def codex_config(model):
    return f"""# mine
model = "stand-in"
model_provider = "local"
check_for_update_on_startup = false

[analytics]
enabled = false

[features]
plugins = false
apps = false
daemon_auto_start = false

[model_providers.local]
name = "local"
base_url = "{model.url}/v1"
wire_api = "responses"
env_key = "STAND_IN_KEY"
"""


def clean_environment(home, model):
    """None of the developer's keys, settings or proxies."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "ANTHROPIC_BASE_URL": model.url,
        "ANTHROPIC_API_KEY": "made-up",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        # On a busy machine, Claude Code would begin without waiting for the tools.
        "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "60000",
        "MCP_CONNECT_TIMEOUT_MS": "60000",
        "STAND_IN_KEY": "made-up",
    }


def run_host(host, environment, folder, *arguments):
    done = subprocess.run(
        [PROGRAMS[host], *arguments],
        env=environment,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class RealAgent:
    """One real host in a temporary home. Every command, ours too, runs in a clean environment."""

    def __init__(self, host, home, model):
        self.host, self.home, self.model = host, home, model
        self.environment = clean_environment(home, model)
        if not (config := home / ".codex" / "config.toml").exists():
            config.parent.mkdir(parents=True)
            config.write_text(codex_config(model))

    def ours(self, *arguments):
        command = [sys.executable, "-m", "memory_honcho", *map(str, arguments), "--host", self.host]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=300)

    def install(self, memory_home, *, trust=True):
        done = self.ours("install", "--yes", "--home", memory_home, "--program", PROGRAMS[self.host])
        assert done.returncode == 0, done.stderr
        if trust and self.host == "codex":
            self.trust()
        return done.stdout

    def trust(self):
        """What the user does with /hooks."""
        pipe, command = subprocess.PIPE, [PROGRAMS["codex"], "app-server"]
        hello = {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}
        with subprocess.Popen(command, env=self.environment, cwd=self.home, stdin=pipe, stdout=pipe, text=True) as app:
            for request in (hello, {"method": "initialized"}, {"id": 2, "method": "hooks/list", "params": {}}):
                print(json.dumps(request), file=app.stdin, flush=True)
            listed = next(reply for reply in map(json.loads, app.stdout) if reply.get("id") == 2)
        with (self.home / ".codex" / "config.toml").open("a") as config:
            for hook in listed["result"]["data"][0]["hooks"]:
                config.write(f'\n[hooks.state.{json.dumps(hook["key"])}]\ntrusted_hash = "{hook["currentHash"]}"\n')

    def say(self, folder, prompt, *calls, resume=False, more=()):
        """Returns all that the model was sent in its last request."""
        folder.mkdir(exist_ok=True)
        self.model.calls = list(calls)
        if self.host == "codex":
            # On a busy machine, Codex would begin without waiting for the tools.
            wait = ["--config=mcp_servers.memory-honcho.required=true"] if calls else []
            arguments = ["exec", "--skip-git-repo-check", *wait, *more, *["resume", "--last"] * resume, prompt]
        else:
            arguments = ["-p", prompt, *["--continue"] * resume]
        run_host(self.host, self.environment, folder, *arguments)
        return self.model.last_prompt

    def say_after_compaction(self, folder, prompt):
        if self.host == "claude-code":
            self.say(folder, "/compact", resume=True)
        return self.say(folder, prompt, resume=True, more=["-c", "model_auto_compact_token_limit=500"])
