"""Puts the provider among Hermes' plugins, and selects it."""

import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from packaging.version import Version

from ... import __version__
from ...base.text import one_line
from ...errors import InputError
from ...settings.sources import load
from ..installation import ConfigEdit
from ..installing.config_files import HostConfig, YamlConfig
from ..installing.environment import Environment, Step, run
from ..installing.installer import Check, PluginInstaller
from ..installing.staging import LIB, copy_folder, replace_folder
from . import NAME
from .predecessor import PROVIDER, HermesHoncho, was_operators

DISTRIBUTION = "hermes-agent"
OLDEST = Version("0.19")

_ENTRY = '''"""Written by `memory-honcho install --host hermes`."""

from agent.memory_provider import MemoryProvider
from hermes_constants import get_hermes_home

from .memory_honcho.hosts.hermes.provider import Provider


class HonchoMemory(Provider, MemoryProvider):
    pass


def register(ctx):
    # Not this file's folder: one process may serve several profiles, and imports this once.
    ctx.register_memory_provider(HonchoMemory(get_hermes_home()))
'''
_MANIFEST = f"""name: {NAME}
version: {__version__}
kind: exclusive
description: Private, durable long-term memory, with a Honcho server or without one.
"""
_TRIAL = "import sys; sys.path.insert(0, sys.argv[1]); import memory_honcho.hosts.hermes.provider"


class HermesInstaller(PluginInstaller):
    host, title, command = "hermes", "Hermes", "hermes"

    def read_config(self) -> HostConfig:
        return YamlConfig(self.host_home() / "config.yaml")

    def wanted(self, config: HostConfig) -> list[ConfigEdit]:
        return [ConfigEdit(path=("memory", "provider"), value=NAME)]

    def folders(self) -> list[Path]:
        return [self.host_home() / "plugins" / NAME]

    def install_steps(self, options: dict[str, Any], *, semantic: bool) -> list[Step]:
        environment, (plugin,) = self._environment(), self.folders()
        old = self.read_config().get("memory", "provider")
        replaces = bool(old) and old != NAME
        select = self.select_step(
            environment.python, f"Select it as the memory provider{f' in place of {old}' * replaces}"
        )
        return [
            *environment.dependency_steps(semantic=semantic),
            *self.settings_steps(options),
            *(self._carry_steps(options) if old == PROVIDER else ()),
            Step(f"Put the plugin {__version__} in {plugin}", lambda: replace_folder(plugin, _stage)),
            Step(select.description, select.run, "required" if replaces else "none"),
        ]

    def _carry_steps(self, options: dict[str, Any]) -> list[Step]:
        theirs = HermesHoncho(self.host_home(), self.channels())
        found, earlier = theirs.settings(), f"Hermes' Honcho provider ({theirs.path})"
        if not (theirs.path.exists() or found.keys() & {"api_key", "base_url"}):
            return []
        steps = self.carry_steps(earlier, found, options)

        def offer_history() -> None:
            if load(self.paths).settings.workspace == found["workspace"]:
                self.was_operators = partial(was_operators, pinned="unknown_senders" in found)

        left = ", ".join(map(one_line, theirs.left_behind)) or "nothing"
        return [*steps, Step(f"Leave behind what has no counterpart here: {left}", offer_history)]

    def channels(self) -> list[str]:
        config = self.read_config()
        platforms = config.get("platforms") or config.get("gateway", "platforms")
        enabled = platforms.items() if isinstance(platforms, dict) else ()
        return [str(name) for name, platform in enabled if isinstance(platform, dict) and platform.get("enabled")]

    def diagnose_host(self, config: HostConfig) -> Iterator[Check]:
        environment = self._environment()
        yield Check("host", "ok", f"Hermes Agent {environment.versions[DISTRIBUTION]}.")
        yield environment.diagnose(self.paths)
        try:  # Hermes says nothing of a provider that it cannot import.
            run([environment.python, "-I", "-B", "-c", _TRIAL, self.folders()[0]], doing="import the provider")
        except InputError as error:
            yield Check("provider", "failed", str(error), self.again)
        else:
            yield Check("provider", "ok", "Hermes' Python can import it.")

    def _environment(self) -> Environment:
        usual = (os.environ.get("HERMES_PYTHON"), self.installation.program, shutil.which("hermes"))
        checkouts = (self.host_home() / DISTRIBUTION, f"~/.hermes/{DISTRIBUTION}")
        if not (found := Environment.find(DISTRIBUTION, [self.program] if self.program else [*usual, *checkouts])):
            where = f"at {self.program}" if self.program else "on the PATH or in its home"
            raise InputError(f"Hermes was not found {where}. Give its command, Python or checkout with --program.")
        if Version(version := found.versions[DISTRIBUTION]) < OLDEST:
            raise InputError(f"Hermes {version} is too old: the plugin needs {OLDEST} or later. Run `hermes update`.")
        return found


def _stage(folder: Path) -> None:
    copy_folder(LIB, folder / "memory_honcho")
    (folder / "__init__.py").write_text(_ENTRY, encoding="utf-8")
    (folder / "plugin.yaml").write_text(_MANIFEST, encoding="utf-8")
