"""The real OpenCode, Copilot CLI and Gemini CLI, where they are named. Each has the methods of `RealAgent`."""

import json
import os
import subprocess
import sys

import pytest

from .coding_agents import texts
from .loopback import Loopback

PROGRAMS = {host: os.environ.get(f"{host.upper()}_BIN") for host in ("opencode", "copilot", "gemini")}
TOKENS = 1_002  # of each request


def real(*hosts):
    """As a test's parameters."""
    skips = {host: pytest.mark.skipif(not PROGRAMS[host], reason=f"{host.upper()}_BIN is not set") for host in PROGRAMS}
    return [pytest.param(host, marks=skips[host]) for host in hosts or PROGRAMS]


def _full_name(name, names):
    """A host puts its own prefix before ours."""
    return name if name in names else next(one for one in names if one.endswith(name))


def _chat_completions(text, call, tools, *, streams=True):
    message, reason = {"role": "assistant", "content": text}, "stop"
    if call:
        name = _full_name(call[0], [tool["function"]["name"] for tool in tools])
        function = {"name": name, "arguments": json.dumps(call[1])}
        message["tool_calls"] = [{"index": 0, "id": os.urandom(8).hex(), "type": "function", "function": function}]
        reason = "tool_calls"
    head = {"id": os.urandom(8).hex(), "object": "chat.completion.chunk", "created": 0, "model": "stand-in"}
    usage = {"prompt_tokens": TOKENS - 2, "completion_tokens": 2, "total_tokens": TOKENS}
    if not streams:
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return json.dumps(head | {"object": "chat.completion", "choices": [choice], "usage": usage})
    first = head | {"choices": [{"index": 0, "delta": message}]}
    last = head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}
    return [json.dumps(first), json.dumps(last), "[DONE]"]


def _gemini(text, call, tools):
    parts = [{"text": text}]
    if call:
        name = _full_name(call[0], [tool["name"] for tool in tools[0]["functionDeclarations"]])
        parts.append({"functionCall": {"name": name, "args": call[1]}})
    usage = {"promptTokenCount": TOKENS - 2, "candidatesTokenCount": 2, "totalTokenCount": TOKENS}
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    return [json.dumps({"candidates": [candidate], "usageMetadata": usage})]


class Model(Loopback):
    """Makes the tool calls in `calls`, one a request and each with a remark, and then says `Noted.`"""

    REMARK = "Let me see."

    def __init__(self):
        super().__init__()
        self.calls, self.reply = [], lambda _request: "Noted."

    def answer(self, path, headers, request):
        is_gemini = ":streamGenerateContent" in path
        self.requests.append(request | {"path": path, "key": headers["Authorization"] or headers["x-goog-api-key"]})
        if path.endswith(":generateContent"):  # for a summary
            return 200, "application/json", _gemini(self.reply(request), None, None)[0]
        if not (is_gemini or path.endswith("/chat/completions")):
            return self.NOT_FOUND
        call = self.calls.pop(0) if self.calls and request.get("tools") else None
        said = self.REMARK if call else self.reply(request), call, request.get("tools")
        if not (is_gemini or request.get("stream")):
            return 200, "application/json", _chat_completions(*said, streams=False)
        chunks = _gemini(*said) if is_gemini else _chat_completions(*said)
        return 200, "text/event-stream", "".join(f"data: {chunk}\n\n" for chunk in chunks)


def plant(folder, files):
    """JSON is added to what a file has."""
    for name, content in files.items():
        file = folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            earlier = json.loads(file.read_text()) if file.exists() else {}
            file.write_text(json.dumps(earlier | content))
        else:
            file.write_text(content)


class Agent:
    """One real host in a temporary home. Every command, ours too, runs with none of the developer's variables."""

    def __init__(self, home, model):
        self.home, self.model = home, model
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
        home.mkdir(parents=True, exist_ok=True)

    def ours(self, *arguments):
        command = [sys.executable, "-m", "memory_honcho", *map(str, arguments), "--host", self.host]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=300)

    def install(self, memory_home):
        done = self.ours("install", "--yes", "--home", memory_home, "--program", PROGRAMS[self.host])
        assert done.returncode == 0, done.stderr
        return done.stdout

    def run(self, folder, *arguments, stdin=""):
        command, environment = [PROGRAMS[self.host], *arguments], self.environment | {"PWD": str(folder)}
        done = subprocess.run(
            command, env=environment, cwd=folder, input=stdin, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def say(self, folder, prompt, *calls, resume=False):
        """Returns all that the model was sent in the turn's last request, but for the tools."""
        folder.mkdir(exist_ok=True)
        self.model.calls, earlier = list(calls), len(self.model.requests)
        self.run(folder, *self.arguments(resume), stdin=prompt)
        last = [request for request in self.model.requests[earlier:] if request.get("tools")][-1]
        return "\n".join(texts(last | {"tools": None}))


class OpenCode(Agent):
    host = "opencode"

    def __init__(self, home, model):
        super().__init__(home, model)
        off = ("MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "SHARE")
        self.environment |= {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {"npm_config_offline": "true"}
        local = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{model.url}/v1", "apiKey": "made-up"}}
        providers = {"local": local | {"models": {"stand-in": {}}}}
        config = {"model": "local/stand-in", "provider": providers, "enabled_providers": ["local"]}
        # Before it loads any plugin, it waits to install a package that ours does not use. This says that it has.
        locked = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        files = {"opencode.json": config, "package-lock.json": locked, "node_modules/.keep": ""}
        plant(home / ".config" / "opencode", files)

    def arguments(self, resume):
        return ["run", "--continue"] if resume else ["run"]

    def running(self, command):
        return "bash", {"command": command, "description": "Run it"}

    def writing(self, path):
        return "write", {"filePath": str(path), "content": "new"}


class Copilot(Agent):
    host = "copilot"

    def __init__(self, home, model):
        super().__init__(home, model)
        self.environment |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_BASE_URL": f"{model.url}/v1",
            "COPILOT_MODEL": "stand-in",
            "XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"],  # It unpacks 230 MB there.
        }

    def arguments(self, resume):
        allowed = ["--allow-tool=shell", "--allow-tool=write", "--allow-tool=memory-honcho"]
        return [*allowed, "--continue"] if resume else allowed

    def running(self, command):
        return "bash", {"command": command, "description": "Run it"}

    def writing(self, path):
        return "create", {"path": str(path), "file_text": "new"}


class Gemini(Agent):
    host = "gemini"

    def __init__(self, home, model):
        super().__init__(home, model)
        self.environment |= {"GOOGLE_GEMINI_BASE_URL": model.url, "GEMINI_API_KEY": "made-up"}
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        plant(home, {".gemini/settings.json": settings})

    def arguments(self, resume):
        allowed = ["--skip-trust", "--allowed-tools=run_shell_command,write_file"]
        return [*allowed, "--resume=latest"] if resume else allowed

    def running(self, command):
        return "run_shell_command", {"command": command}

    def writing(self, path):
        return "write_file", {"file_path": str(path), "content": "new"}


AGENTS = {agent.host: agent for agent in (OpenCode, Copilot, Gemini)}
