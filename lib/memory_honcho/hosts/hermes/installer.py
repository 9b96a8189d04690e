"""Puts the provider among Hermes' plugins, and selects it."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from packaging.version import Version

from ... import __version__
from ...base.files import find_program
from ...base.text import one_line
from ...errors import Check, InputError
from ...settings.paths import Paths
from ...settings.sources import load
from ..shared.config_files import HostConfig, YamlConfig
from ..shared.environment import Environment, Step, run
from ..shared.installation import ConfigEdit
from ..shared.installer import PluginInstaller
from ..shared.staging import copy_lib, replace_folder
from . import NAME
from .predecessor import PROVIDER, HermesHoncho, was_operators

DISTRIBUTION = "hermes-agent"
OLDEST = Version("0.19")

_ENTRY = '''"""Written by `memory-honcho install --host hermes`."""

from agent.memory_provider import MemoryProvider
from hermes_constants import get_hermes_home

from .memory_honcho.hosts.hermes.adapter import Provider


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
_TRIAL = "import sys; sys.path.insert(0, sys.argv[1]); import memory_honcho.hosts.hermes.adapter"
_TURN = """
import importlib, sys, types
plugins, name, message = sys.argv[1:]
sys.path.append(plugins)
found = []
importlib.import_module(name).register(types.SimpleNamespace(register_memory_provider=found.append))
[provider] = found
provider.initialize("trial", platform="cli")
print(ascii(provider.prefetch(message)))
provider.sync_turn(message, "Noted.")
provider.shutdown()
"""


class HermesInstaller(PluginInstaller):
    def read_config(self) -> HostConfig:
        return YamlConfig(self.host_folder / self.host.config_file)

    def wanted(self, config: HostConfig) -> list[ConfigEdit]:
        return [ConfigEdit(path=("memory", "provider"), value=NAME)]

    def folders(self) -> list[Path]:
        return [self.host_folder / "plugins" / NAME]

    def find_host(self) -> tuple[Path, str]:
        environment = self._environment()
        return environment.python, environment.versions[DISTRIBUTION]

    def install_steps(self, options: dict[str, Any], *, semantic: bool) -> list[Step]:
        environment = self._environment()
        (plugin,) = self.folders()
        old = self.read_config().get("memory", "provider")
        replaces = bool(old) and old != NAME
        in_place = f" in place of {old}" if replaces else ""
        select = self.select_step(environment.python, f"Select it as the memory provider{in_place}")
        return [
            *environment.dependency_steps(semantic=semantic),
            *self.settings_steps(options),
            *(self._carry_steps(options) if old == PROVIDER else ()),
            Step(f"Put the plugin {__version__} in {plugin}", lambda: replace_folder(plugin, stage_plugin)),
            Step(select.description, select.run, "required" if replaces else "none"),
        ]

    def _carry_steps(self, options: dict[str, Any]) -> list[Step]:
        theirs = HermesHoncho(self.host_folder, self.channels())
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

    def try_turn(self, scratch: Paths, message: str) -> str:
        python, plugins = self.installation.program, self.folders()[0].parent
        return self._run_on(scratch, [python, "-I", "-c", _TURN, plugins, NAME, message])

    def diagnose_host(self, config: HostConfig) -> Iterator[Check]:
        environment = self._environment()
        yield Check("host", "ok", f"Hermes Agent {environment.versions[DISTRIBUTION]}.")
        yield environment.diagnose(self.paths, self.again)
        try:  # Hermes says nothing of a provider that it cannot import.
            run([environment.python, "-I", "-B", "-c", _TRIAL, self.folders()[0]], doing="import the provider")
        except InputError as error:
            yield Check("provider", "failed", str(error), self.again)
        else:
            yield Check("provider", "ok", "Hermes' Python can import it.")

    def _environment(self) -> Environment:
        usual = (os.environ.get("HERMES_PYTHON"), self.installation.program, find_program("hermes"))
        checkouts = (self.host_folder / DISTRIBUTION, f"~/.hermes/{DISTRIBUTION}")
        found = Environment.find(DISTRIBUTION, [self.program] if self.program else [*usual, *checkouts])
        if not found:
            where = f"at {self.program}" if self.program else "on the PATH or in its home"
            raise InputError(f"Hermes was not found {where}. Give its command, Python or checkout with --program.")
        version = found.versions[DISTRIBUTION]
        if Version(version) < OLDEST:
            raise InputError(f"Hermes {version} is too old: the plugin needs {OLDEST} or later. Run `hermes update`.")
        return found


def stage_plugin(folder: Path) -> None:
    modules = ("hermes/adapter.py", "hermes/origins.py", "hermes/own_model.py", "shared/installation.py")
    copy_lib(folder / "memory_honcho", modules)
    (folder / "__init__.py").write_text(_ENTRY, encoding="utf-8")
    (folder / "plugin.yaml").write_text(_MANIFEST, encoding="utf-8")
