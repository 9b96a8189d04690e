"""Hermes and OpenClaw for tests: stand-ins that are always there, and the real ones where they are named."""

import json
import os
import queue
import shutil
import socket
import subprocess
import sys
import sysconfig
import threading
import venv
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PATIENCE = 120  # seconds; only there to end a test that has failed

_HOST_VARIABLES = ("HERMES_", "OPENCLAW_", "TERMINAL_CWD", "HONCHO_WORKSPACE_ID")
HERMES_PYTHON, OPENCLAW_BIN = os.environ.get("HERMES_PYTHON"), os.environ.get("OPENCLAW_BIN")
needs_hermes = pytest.mark.skipif(not HERMES_PYTHON, reason="HERMES_PYTHON is not set")
needs_openclaw = pytest.mark.skipif(not OPENCLAW_BIN, reason="OPENCLAW_BIN is not set")


def isolate(folder, monkeypatch):
    """Gives both hosts a home of their own, so that the developer's are never read or changed."""
    for name in [name for name in os.environ if name.startswith(_HOST_VARIABLES)]:
        monkeypatch.delenv(name)
    homes = {"HERMES_HOME": folder / "hermes", "OPENCLAW_STATE_DIR": folder / "openclaw"}
    for name, home in homes.items():
        home.mkdir()
        monkeypatch.setenv(name, str(home))
    monkeypatch.setenv("OPENCLAW_HONCHO_PEERS_FILE", str(folder / "openclaw-peers.json"))
    return tuple(homes.values())


def borrowing_environment(folder):
    """An environment with the tests' dependencies, so that `install` has none to fetch. Returns its packages."""
    venv.create(folder, symlinks=os.name != "nt")
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return packages


def stand_in_hermes(folder, version="0.19.0"):
    info = borrowing_environment(folder) / f"hermes_agent-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: hermes-agent\nVersion: {version}\n")
    return folder


def stand_in_openclaw(state, version="2026.9.6"):
    """A command that knows its version."""
    borrowing_environment(state / "memory-honcho" / "venv")
    command = state.with_name("openclaw.cmd" if os.name == "nt" else "openclaw.sh")
    command.write_text(("@" if os.name == "nt" else "#!/bin/sh\n") + f"echo OpenClaw {version}\n")
    command.chmod(0o755)
    return command


class Driven:
    """A process that answers each JSON line with one."""

    def __init__(self, *command, **options):
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8", **options)
        self._lines = queue.Queue()
        self.exit_codes = {0}
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with self._process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put("")

    def ask(self, **request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return json.loads(self._lines.get(timeout=PATIENCE))

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        self._process.stdin.close()
        try:
            assert self._process.wait(PATIENCE) in self.exit_codes
        finally:
            self._process.kill()


def _bare_environment(home):
    """None of the developer's keys, which a real host would use."""
    kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    return kept | {"HOME": str(home), "USERPROFILE": str(home)}


def hermes_config(model):
    return f"model:\n  default: stand-in\n  provider: custom\n  base_url: {model.url}\n  context_length: 64000\n"


def real_hermes(home, model, **more):
    """Takes `say=`, and `who=` for AIAgent's arguments. Each `chat=` is one agent."""
    variables = _bare_environment(home) | {"HERMES_HOME": str(home), "HERMES_DISABLE_LAZY_INSTALLS": "1"}
    return Driven(HERMES_PYTHON, "-I", HERE / "hermes_turns.py", model.url, env=variables | more, cwd=home)


def run_hermes(home, *arguments, typed=""):
    variables = _bare_environment(home.parent) | {"HERMES_HOME": str(home), "HERMES_DISABLE_LAZY_INSTALLS": "1"}
    command = [HERMES_PYTHON, "-I", "-m", "hermes_cli.main", *map(str, arguments)]
    done = subprocess.run(command, env=variables, input=typed, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def openclaw_gateway_config(state, model, bot, **more):
    """A gateway on a free port of loopback, whose Telegram bot anybody may write to."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    anybody = {"dmPolicy": "open", "allowFrom": ["*"], "streaming": {"mode": "off"}}
    return openclaw_config(
        state,
        model,
        gateway={"mode": "local", "bind": "loopback", "port": port, "auth": {"mode": "token", "token": "none"}},
        session={"dmScope": "per-channel-peer"},
        channels={"telegram": {"botToken": "42:none", "apiRoot": bot.url} | anybody},
        **more,
    )


def openclaw_config(state, model, **more):
    models = [{"id": "stand-in", "name": "stand-in", "contextWindow": 200_000}]
    provider = {"baseUrl": model.url, "api": "openai-completions", "apiKey": "none", "models": models}
    return {
        "update": {"checkOnStart": False},
        "logging": {"file": str(state / "openclaw.log")},
        "tools": {"profile": "coding"},
        "models": {"catalogRefresh": {"enabled": False}, "providers": {"local": provider}},
        "agents": {"defaults": {"model": {"primary": "local/stand-in"}, "heartbeat": {"every": "0m"}}},
    } | more


def openclaw_environment(state):
    quiet = dict.fromkeys(("OPENCLAW_NO_AUTO_UPDATE", "OPENCLAW_DISABLE_BONJOUR", "DO_NOT_TRACK"), "1")
    return _bare_environment(state.parent) | quiet | {"OPENCLAW_STATE_DIR": str(state)}


def run_openclaw(state, *arguments):
    done = subprocess.run(
        [OPENCLAW_BIN, *arguments], env=openclaw_environment(state), capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def plugin_host(state, config=None, *flags):
    """The installed plugin under Node, without OpenClaw. See openclaw_host.mjs."""
    if not shutil.which("node"):
        pytest.skip("Node is not installed")
    entry = state / "extensions" / "memory-honcho" / "index.js"
    return Driven("node", HERE / "openclaw_host.mjs", entry, json.dumps(config or {}), *flags)


def hook_context(session="s1", key="main", **more):
    """As OpenClaw gives it for `openclaw agent --local`."""
    return {"agentId": "main", "sessionKey": f"agent:main:{key}", "sessionId": session, "trigger": "user"} | more


@asynccontextmanager
async def mcp_client(*arguments):
    """The SDK's own client, on the real command."""
    from mcp import ClientSession, StdioServerParameters
    from mcp.client.stdio import stdio_client

    command = ["-m", "memory_honcho", "mcp", *map(str, arguments)]
    server = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))
    async with stdio_client(server, errlog=sys.__stderr__) as streams, ClientSession(*streams) as client:
        yield client, await client.initialize()


async def mcp_call(client, name, **arguments):
    result = (await client.call_tool(name, arguments)).model_dump(by_alias=True)
    answer = json.loads(result["content"][0]["text"])
    assert result["isError"] == ("error" in answer)
    return answer
