"""Puts the plugin among OpenClaw's extensions, in place of memory-core or beside it, and grants it the conversation."""

import json
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ... import __version__
from ...base.files import find_program
from ...errors import Check, InputError
from ...settings import editing
from ...settings.paths import Paths
from ...settings.sources import load, read_first
from ...tool_schemas import as_functions
from ..shared.config_files import HostConfig
from ..shared.environment import Environment, Step, run
from ..shared.installation import FOLDER, ConfigEdit
from ..shared.installer import PluginInstaller
from ..shared.json5 import Json5Config
from ..shared.staging import copy_folder, copy_lib, replace_folder
from . import ID, predecessor
from .description import HOST
from .origins import MAIN, Routing, enabled_channels

OLDEST = (2026, 9, 6)
_ENTRY = ("plugins", "entries", ID)
_SLOT = ("plugins", "slots", "memory")
CORE = "memory-core"

_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); "
    "from memory_honcho.hosts.openclaw.adapter import main; main(*sys.argv[2:])"
)
# The child drops a recall when its input ends, so each request waits for its answer.
_ASK = """
import subprocess, sys
with subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
    child.stdout.readline()
    for request in sys.stdin:
        print(request, end="", file=child.stdin, flush=True)
        print(child.stdout.readline())
sys.exit(child.returncode)
"""


class _Bare(Environment):
    also_needs = ("httpx", "pydantic", "pyyaml")  # A Python host has these already.


@dataclass(frozen=True)
class ChildRuntime:
    """What the plugin runs: a copy of the lib and a Python environment of its own, which outlive this command's.

    It is outside the plugin's folder, which OpenClaw copies at every load.
    """

    folder: Path

    @property
    def venv(self) -> Path:
        return self.folder / "venv"

    @property
    def lib(self) -> Path:
        return self.folder / "lib"

    @property
    def python(self) -> Path:
        return self.venv / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

    def command(self, paths: Paths) -> list[str]:
        return [str(self.python), "-I", "-c", _START, str(self.lib), str(paths.home), paths.core]

    def environment(self) -> Environment | None:
        """None if it is missing, or no longer runs, as after the system's Python was replaced."""
        try:
            return _Bare.find("pydantic", [self.venv])
        except InputError:
            return None

    def steps(self, *, semantic: bool) -> list[Step]:
        steps = []
        environment = self.environment()
        if not environment:
            ours = Environment.find("memory-honcho", [sys.executable])
            environment = _Bare(self.python, {}, ours.has_fts5 if ours else True)
            steps.append(Step(f"Create a Python environment in {self.venv}", self._create))
        steps += [replace(step, consent="required") for step in environment.dependency_steps(semantic=semantic)]
        return [*steps, Step(f"Put memory_honcho {__version__} in {self.lib}", self.stage)]

    def stage(self) -> None:
        modules = ("openclaw/adapter.py", "openclaw/origins.py", "shared/installation.py")
        replace_folder(self.lib, lambda draft: copy_lib(draft / "memory_honcho", modules, without=("beside.py",)))

    def _create(self) -> None:
        # `venv` builds on the Python beneath this command's environment, so that one may be temporary.
        pip = ["--without-pip"] if find_program("uv") or os.environ.get("UV") else []
        run([sys.executable, "-m", "venv", "--clear", *pip, self.venv], doing="create a Python environment")


def stage_plugin(folder: Path, command: list[str], *, with_tools: bool, in_slot: bool = True) -> None:
    tools = as_functions() if with_tools else []
    package = {"name": ID, "version": __version__, "private": True, "type": "module"}
    manifest = {
        "id": ID,
        "name": "memory_honcho",
        "description": "Private, durable long-term memory, with a Honcho server or without one.",
        **({"kind": "memory"} if in_slot else {}),
        "activation": {"onStartup": True},
        "contracts": {"tools": [tool["name"] for tool in tools]},
        "configSchema": {"type": "object", "additionalProperties": False, "properties": {}},
    }
    files = {
        "package.json": json.dumps(package | {"openclaw": {"extensions": ["./index.js"]}}, indent=2),
        "openclaw.plugin.json": json.dumps(manifest, indent=2),
        "installed.js": f"export default {json.dumps({'id': ID, 'command': command, 'tools': tools}, indent=2)};",
    }
    copy_folder(Path(__file__).with_name("plugin"), folder)
    for name, text in files.items():
        (folder / name).write_text(f"{text}\n", encoding="utf-8")


class OpenClawInstaller(PluginInstaller):
    def __post_init__(self) -> None:
        installed = self.installation
        self.beside = installed.beside if self.beside is None else self.beside
        self.agents = sorted({*installed.agents, *map(str.lower, self.agents)})

    def read_config(self) -> HostConfig:
        return Json5Config(HOST.config_path(self.host_folder))

    def wanted(self, config: HostConfig) -> list[ConfigEdit]:
        changes = [
            *self._place(config),
            ConfigEdit(path=(*_ENTRY, "enabled"), value=True),
            ConfigEdit(path=(*_ENTRY, "hooks", "allowConversationAccess"), value=True),
            ConfigEdit(path=(*_ENTRY, "llm", "allowAgentIdOverride"), value=True),  # Each agent's model reads its own.
        ]
        # An empty allowlist allows everything, so one is added to but never started.
        lists = [path for path in (("plugins", "allow"), ("tools", "allow")) if config.get(*path)]
        if config.get("tools", "profile") in ("coding", "messaging") and not config.get("tools", "allow"):
            lists.append(("tools", "alsoAllow"))
        return changes + [ConfigEdit(path=path, value=ID, listed=True) for path in lists]

    def _place(self, config: HostConfig) -> list[ConfigEdit]:
        """Taking the slot alone leaves memory-core loaded, and turns its dreaming back on."""
        if not self.beside:
            off = ConfigEdit(path=("plugins", "entries", CORE, "enabled"), value=False)
            return [ConfigEdit(path=_SLOT, value=ID), off]
        ours = (one.earlier for one in self.installation.changes if one.path == _SLOT and config.holds(one))
        # The earlier plugin has tools of the same names, so it is the one that ours cannot run beside.
        taken = next(ours, config.get(*_SLOT)) in (predecessor.PLUGIN, ID)
        return [ConfigEdit(path=_SLOT, value=CORE)] if taken else []

    def replacing_question(self) -> str:
        installed = self.installation
        if installed.release and (installed.beside or any(CORE in one.path for one in installed.changes)):
            return ""
        return f"OpenClaw has a memory of its own, {CORE}. Replace it, with its tools and dreaming (no: run beside it)?"

    def folders(self) -> list[Path]:
        return [self.host_folder / "extensions" / ID, self._runtime.lib, self._runtime.venv]

    def channels(self) -> list[str]:
        return enabled_channels(self.read_config().data)

    def install_steps(self, options: dict[str, Any], *, semantic: bool) -> list[Step]:
        program, _ = self.find_host()
        config = self.read_config()
        _require_room(config)
        old = config.get(*_SLOT) or CORE
        place = f"turn {CORE} off, and give it the memory slot"
        if self.beside:
            place = "and run it beside OpenClaw's own memory"
        elif old not in (ID, CORE):
            place += f" in place of {old}"
        select = self.select_step(program, f"Let the plugin read every conversation, {place}")
        found = predecessor.carried_settings(config, self.host_folder)
        granted = all(map(config.holds, self.wanted(config)))
        return [
            *self._runtime.steps(semantic=semantic),
            *self.settings_steps(options),
            *self.carry_steps(predecessor.PLUGIN, found, options),
            *self._agent_steps(config),
            Step(f"Put the plugin {__version__} in {self.folders()[0]}", self._stage),
            replace(select, consent="none" if granted else "required"),
        ]

    def try_turn(self, scratch: Paths, message: str) -> str:
        context = {"sessionKey": "agent:main:trial", "trigger": "user"}
        turn = {"context": context, "config": {}, "prompt": message, "turn": "trial"}
        messages = [{"role": "user", "content": [message]}, {"role": "assistant", "content": ["Noted."]}]
        recall = turn | {"id": 1, "method": "recall"}
        store = turn | {"id": 2, "method": "store", "messages": messages}
        command = [str(self._runtime.python), "-I", "-c", _ASK, *self._runtime.command(scratch)]
        return self._run_on(scratch, command, f"{json.dumps(recall)}\n{json.dumps(store)}\n")

    def diagnose_host(self, config: HostConfig) -> Iterator[Check]:
        settings = load(self.paths).settings
        offered = b'"honcho_search"' in read_first(self.folders()[0] / "openclaw.plugin.json")
        if offered != settings.enable_tools:
            yield Check("tools", "failed", "enable_tools has changed since the plugin was installed.", self.again)
        if Routing(config.data, settings).main_is_mixed:
            fix = (
                'Set session.dmScope to "per-channel-peer" and keep groups out of the main session. '
                f"If only you write to the bot, add {MAIN} to private_conversations."
            )
            yield Check("main session", "note", "Others may be in it, so no turn there gets private memory.", fix)
        state = "It runs beside this memory." if self.beside else "It is turned off."
        if config.get("plugins", "entries", CORE, "enabled") is not False and not self.beside:
            state = "It is still loaded, with its tools and its dreaming."
        held = self.host.own_memory_holds(self.host_folder)
        if held:
            yield Check(CORE, "note", f"{state} `forget` does not reach its files. {held}")
        else:
            yield Check(CORE, "ok", state)
        yield from self._diagnose_child()
        _require_room(config)
        yield Check("host", "ok", f"OpenClaw {self.find_host()[1]}.")

    def _diagnose_child(self) -> Iterator[Check]:
        environment = self._runtime.environment()
        if not environment:
            yield Check("child", "failed", f"There is no working Python in {self._runtime.venv}.", self.again)
            return
        yield environment.diagnose(self.paths, self.again)
        try:
            run(self._runtime.command(self.paths), doing="start the plugin's child")
        except InputError as error:
            yield Check("child", "failed", str(error), self.again)
        else:
            yield Check("child", "ok", "The plugin's Python child starts.")

    @property
    def _runtime(self) -> ChildRuntime:
        return ChildRuntime(self.host_folder / FOLDER)

    def _stage(self) -> None:
        command = [*self._runtime.command(self.paths), *self.agents]
        with_tools, in_slot = load(self.paths).settings.enable_tools, not self.beside
        replace_folder(
            self.folders()[0], lambda draft: stage_plugin(draft, command, with_tools=with_tools, in_slot=in_slot)
        )

    def find_host(self) -> tuple[Path, str]:
        program, version = super().find_host()
        if not version or tuple(map(int, version.split("."))) < OLDEST:
            oldest = ".".join(map(str, OLDEST))
            raise InputError(f"{program} is not OpenClaw {oldest} or later. On Node 24, install openclaw@{oldest}.")
        return program, version

    def _agent_steps(self, config: HostConfig) -> Iterator[Step]:
        known = predecessor.agents(config)
        for agent in self.agents:
            if agent not in known or agent == self.paths.core:
                raise InputError(f"{agent} cannot have a memory of its own. OpenClaw's agents are: {', '.join(known)}.")
            paths = Paths.find(self.paths.home, agent)
            if not paths.settings.exists():
                yield Step(f"Give the agent {agent} a memory of its own, in {paths.data}", partial(self._begin, paths))

    def _begin(self, paths: Paths) -> None:
        """With the same settings, but not the same workspace, through which the two would read each other."""
        workspace = f"{load(self.paths).settings.workspace}-{paths.core}"
        editing.save(paths, editing.own_values(self.paths) | {"workspace": workspace})


def _require_room(config: HostConfig) -> None:
    """What the user has switched off, or keeps in another file, is not ours to change."""
    if config.get("plugins", "enabled") is False or ID in (config.get("plugins", "deny") or ()):
        raise InputError(f"plugins.enabled or plugins.deny in {config.path} keeps the plugin out. Change it there.")
    if config.get(*_ENTRY, "hooks", "allowPromptInjection") is False:
        raise InputError(f"allowPromptInjection is false for {ID} in {config.path}, which blocks recall. Remove it.")
    for path in ((), ("plugins",), ("plugins", "slots"), ("plugins", "entries"), _ENTRY):
        if config.get(*path, "$include"):
            where = ".".join(path) or "the top level"
            raise InputError(
                f"In {config.path}, {where} has an $include, which hides its keys. Move them into the file."
            )
