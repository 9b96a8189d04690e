"""Puts the plugin among OpenClaw's extensions, in place of memory-core or beside it, and grants it the conversation."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ... import __version__
from ...errors import InputError
from ...settings import editing
from ...settings.paths import Paths
from ...settings.sources import load, read_first
from ..installation import FOLDER, ConfigEdit
from ..installing.config_files import HostConfig
from ..installing.environment import Step, run
from ..installing.installer import Check, PluginInstaller
from ..installing.json5 import Json5Config
from ..installing.staging import replace_folder
from ..own_memories import holdings
from ..variables import openclaw_config
from . import ID, predecessor
from .origins import MAIN, Routing, enabled_channels
from .runtime import ChildRuntime, stage_plugin

OLDEST = (2026, 9, 6)
_ENTRY = ("plugins", "entries", ID)
_SLOT = ("plugins", "slots", "memory")
CORE = "memory-core"


class OpenClawInstaller(PluginInstaller):
    host, title, command = "openclaw", "OpenClaw", "openclaw"

    def __post_init__(self) -> None:
        installed = self.installation
        self.beside = installed.beside if self.beside is None else self.beside
        self.agents = sorted({*installed.agents, *map(str.lower, self.agents)})

    def read_config(self) -> HostConfig:
        return Json5Config(openclaw_config(self.host_home()))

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
        return [ConfigEdit(path=_SLOT, value=CORE)] * taken

    def replacing_question(self) -> str:
        installed = self.installation
        if installed.release and (installed.beside or any(CORE in one.path for one in installed.changes)):
            return ""
        return f"OpenClaw has a memory of its own, {CORE}. Replace it, with its tools and dreaming (no: run beside it)?"

    def folders(self) -> list[Path]:
        return [self.host_home() / "extensions" / ID, self._runtime.lib, self._runtime.venv]

    def channels(self) -> list[str]:
        return enabled_channels(self.read_config().data)

    def install_steps(self, options: dict[str, Any], *, semantic: bool) -> list[Step]:
        (program, _), config = self._find_host(), self.read_config()
        _require_room(config)
        old = config.get(*_SLOT) or CORE
        place = f"turn {CORE} off, and give it the memory slot" + f" in place of {old}" * (old not in (ID, CORE))
        place = "and run it beside OpenClaw's own memory" if self.beside else place
        select = self.select_step(program, f"Let the plugin read every conversation, {place}")
        found = predecessor.carried_settings(config, self.host_home())
        granted = all(map(config.holds, self.wanted(config)))
        return [
            *self._runtime.steps(semantic=semantic),
            *self.settings_steps(options),
            *self.carry_steps(predecessor.PLUGIN, found, options),
            *self._agent_steps(config),
            Step(f"Put the plugin {__version__} in {self.folders()[0]}", self._stage),
            replace(select, consent="none" if granted else "required"),
        ]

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
        held = holdings(self.host, self.host_home())
        yield Check(
            CORE, "note" if held else "ok", f"{state} {held and f'`forget` does not reach its files. {held}'}".strip()
        )
        yield from self._diagnose_child()
        _require_room(config)
        yield Check("host", "ok", f"OpenClaw {self._find_host()[1]}.")

    def _diagnose_child(self) -> Iterator[Check]:
        if not (environment := self._runtime.environment()):
            yield Check("child", "failed", f"There is no working Python in {self._runtime.venv}.", self.again)
            return
        yield environment.diagnose(self.paths)
        try:
            run(self._runtime.command(self.paths), doing="start the plugin's child")
        except InputError as error:
            yield Check("child", "failed", str(error), self.again)
        else:
            yield Check("child", "ok", "The plugin's Python child starts.")

    @property
    def _runtime(self) -> ChildRuntime:
        return ChildRuntime(self.host_home() / FOLDER)

    def _stage(self) -> None:
        command = [*self._runtime.command(self.paths), *self.agents]
        with_tools, in_slot = load(self.paths).settings.enable_tools, not self.beside
        replace_folder(
            self.folders()[0], lambda draft: stage_plugin(draft, command, with_tools=with_tools, in_slot=in_slot)
        )

    def _find_host(self) -> tuple[Path, str]:
        program, version = self.find_command()
        if not version or tuple(map(int, version.split("."))) < OLDEST:
            oldest = ".".join(map(str, OLDEST))
            raise InputError(f"{program} is not OpenClaw {oldest} or later. On Node 24, install openclaw@{oldest}.")
        return program, version

    def _agent_steps(self, config: HostConfig) -> Iterator[Step]:
        known = predecessor.agents(config)
        for agent in self.agents:
            if agent not in known or agent == self.paths.core:
                raise InputError(f"{agent} cannot have a memory of its own. OpenClaw's agents are: {', '.join(known)}.")
            if not (paths := Paths.find(self.paths.home, agent)).settings.exists():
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
