"""Puts the plugin among OpenClaw's extensions, gives it the memory slot, and grants it the conversation."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import __version__
from ..config import editing
from ..config.sources import load, read_first
from ..errors import InputError
from ..hosts.installation import FOLDER, ConfigEdit
from ..hosts.openclaw import ID
from ..hosts.openclaw.routing import MAIN, Routing, enabled_channels
from . import predecessor
from .environment import run
from .host_config import HostConfig
from .host_variables import openclaw_config
from .installer import Check, Step
from .json5_config import Json5Config
from .openclaw_runtime import ChildRuntime, stage_plugin
from .plugin_installer import PluginInstaller
from .staging import replace_folder

OLDEST = (2026, 9, 6)
_ENTRY = ("plugins", "entries", ID)
_SERVER = {"api_key", "base_url"}


class OpenClawInstaller(PluginInstaller):
    host, title, command = "openclaw", "OpenClaw", "openclaw"

    def read_config(self) -> HostConfig:
        return Json5Config(openclaw_config(self.host_home()))

    def wanted(self, config: HostConfig) -> list[ConfigEdit]:
        changes = [
            ConfigEdit(path=("plugins", "slots", "memory"), value=ID),
            ConfigEdit(path=(*_ENTRY, "enabled"), value=True),
            ConfigEdit(path=(*_ENTRY, "hooks", "allowConversationAccess"), value=True),
        ]
        # An empty allowlist allows everything, so one is added to but never started.
        lists = [path for path in (("plugins", "allow"), ("tools", "allow")) if config.get(*path)]
        if config.get("tools", "profile") in ("coding", "messaging") and not config.get("tools", "allow"):
            lists.append(("tools", "alsoAllow"))
        return changes + [ConfigEdit(path=path, value=ID, listed=True) for path in lists]

    def folders(self) -> list[Path]:
        return [self.host_home() / "extensions" / ID, self._runtime.lib, self._runtime.venv]

    def channels(self) -> list[str]:
        return enabled_channels(self.read_config().data)

    def install_steps(self, options: dict[str, Any], *, semantic: bool) -> list[Step]:
        (program, _), config = self._find_host(), self.read_config()
        _require_room(config)
        old = config.get("plugins", "slots", "memory") or "memory-core"
        grant = "Let the plugin read every conversation, and give it the memory slot"
        select = self.select_step(program, grant + f" in place of {old}" * (old != ID))
        granted = all(map(config.holds, self.wanted(config)))
        return [
            *self._runtime.steps(semantic=semantic),
            *self.settings_steps(options),
            *self._carry_steps(config, options),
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
        command, with_tools = self._runtime.command(self.paths), load(self.paths).settings.enable_tools
        replace_folder(self.folders()[0], lambda draft: stage_plugin(draft, command, with_tools=with_tools))

    def _find_host(self) -> tuple[Path, str]:
        program, version = self.find_command()
        if not version or tuple(map(int, version.split("."))) < OLDEST:
            oldest = ".".join(map(str, OLDEST))
            raise InputError(f"{program} is not OpenClaw {oldest} or later. On Node 24, install openclaw@{oldest}.")
        return program, version

    def _carry_steps(self, config: HostConfig, options: dict[str, Any]) -> list[Step]:
        """What this home or an option has set already stays. A key never goes with another's address."""
        present = load(self.paths)
        taken = set(options) | {name for name, source in present.sources.items() if source.endswith(".yaml")}
        taken |= _SERVER if taken & _SERVER else set()
        found = predecessor.carried_settings(config, self.host_home())
        carried = {name: value for name, value in found.items() if name not in taken}
        if "peers" in found:
            carried["peers"] = found["peers"] | (options.get("peers") or present.settings.peers)
        merged = carried.pop("unknown_senders", None)
        steps = []
        if carried:
            keep = f"Keep {', '.join(carried)} from {predecessor.PLUGIN}, in {self.paths.settings}"
            steps.append(Step(keep, lambda: editing.save(self.paths, carried), "optional"))
        if merged:
            keep = f"Like {predecessor.PLUGIN}, take every sender for you, so that any of them reads your memory"
            steps.append(Step(keep, lambda: editing.save(self.paths, {"unknown_senders": merged}), "optional"))
        return steps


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
