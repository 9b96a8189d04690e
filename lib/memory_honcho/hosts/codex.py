"""Adds our hooks to Codex's `hooks.json`, and the tools to its `config.toml`. Only the user can trust the hooks."""

import json
import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import __version__
from ..base.threads import QUESTIONS, blocked, wait
from .hooks.installer import TIMEOUTS, HookInstaller
from .installation import FOLDER, ConfigEdit, lookup
from .installing.config_files import HostConfig, TomlConfig
from .installing.environment import Step
from .installing.installer import Check
from .installing.json5 import Json5Config
from .variables import passed_variables

TRUST = "Start Codex, run /hooks, and trust the hooks of memory_honcho."
ANSWER_SECONDS = 30
_SERVER = ("mcp_servers", FOLDER)


class CodexInstaller(HookInstaller):
    host, title, command = "codex", "Codex", "codex"

    def read_config(self) -> HostConfig:
        return Json5Config(self.host_home() / "hooks.json")

    def wanted(self, config: HostConfig) -> list[ConfigEdit]:
        handler = {"type": "command", "command": self._hook}
        return [
            ConfigEdit(path=("hooks", event), value={"hooks": [handler | {"timeout": seconds}]}, listed=True)
            for event, seconds in TIMEOUTS.items()
        ]

    def folders(self) -> list[Path]:
        return []

    def offers_tools(self) -> bool:
        return bool(self._toml().get(*_SERVER))

    def host_steps(self, program: Path, *, with_tools: bool) -> list[Step]:
        config, steps = self._toml(with_tools), []
        if with_tools or self.offers_tools():
            saying = f"{'Add the tools to' if with_tools else 'Take the tools out of'} {config.path}"
            steps.append(Step(saying, lambda: self._toml(with_tools).save()))
        return [*steps, self.select_step(program, "Add the hooks")]

    def uninstall_steps(self) -> list[Step]:
        if not ((steps := super().uninstall_steps()) and self.offers_tools()):
            return steps
        return [Step(f"Take the tools out of {self._toml().path}", lambda: self._toml(False).save()), *steps]

    def last_words(self) -> str:
        return f"Codex skips new and changed hooks until they are trusted. {TRUST}"

    def diagnose_hooks(self, config: HostConfig, program: Path) -> Iterator[Check]:
        if (listed := _listed_hooks(program, self.host_home())) is None:
            yield Check("trust", "note", "Codex did not say whether the hooks are trusted.", TRUST)
            return
        ours = [hook for hook in listed if lookup(hook, "command") == self._hook]
        running = [hook for hook in ours if hook.get("enabled") and hook.get("trustStatus") in ("trusted", "managed")]
        if len(ours) < len(TIMEOUTS) or self._toml().get("features", "hooks") is False:
            yield Check("trust", "failed", "Codex does not load the hooks.", "Run `codex features enable hooks`.")
        elif skipped := len(ours) - len(running):
            yield Check("trust", "failed", f"Codex skips {skipped} of the hooks: not trusted, or turned off.", TRUST)
        else:
            yield Check("trust", "ok", "The hooks are trusted.")

    @property
    def _hook(self) -> str:
        return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(self.run_by_host("hook"))

    def _toml(self, with_tools: bool | None = None) -> HostConfig:
        """As it is or, unsaved, as it is to be. Keys that the user has added to our table stay while it does."""
        config = TomlConfig(self.host_home() / "config.toml")
        python, *serve = self.run_by_host("mcp")
        server = {"command": python, "args": serve, "env_vars": passed_variables()}
        if with_tools:
            config.apply([ConfigEdit(path=(*_SERVER, key), value=value) for key, value in server.items()], ())
        elif with_tools is False and config.get(*_SERVER):
            config.revert([ConfigEdit(path=_SERVER, value=config.get(*_SERVER))])
        return config


def _listed_hooks(program: Path, folder: Path) -> list[Any] | None:
    """Only Codex can compute the hashes that it trusts. None if it does not answer."""
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": FOLDER, "version": __version__}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {}},
    ]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [program, "app-server"], cwd=folder, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
    ) as app:

        def ask() -> list[Any] | None:
            with blocked(), suppress(OSError, ValueError, LookupError, TypeError):
                assert app.stdin and app.stdout
                os.write(app.stdin.fileno(), "".join(f"{json.dumps(request)}\n" for request in requests).encode())
                for reply in map(json.loads, app.stdout):
                    if lookup(reply, "id") == 2:
                        return list(reply["result"]["data"][0]["hooks"])
            return None

        answered = wait([answer := QUESTIONS.submit(ask)], ANSWER_SECONDS)
        app.terminate()
    return answer.result() if answered else None
