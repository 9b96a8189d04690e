"""Installs into any host with hooks, by its description. Such a host runs this command's own Python."""

import json
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from ... import __version__
from ...base.files import replace_file
from ...errors import Check, InputError
from ...settings.paths import Paths
from ...settings.sources import load, read_first
from .config_files import HostConfig, TomlConfig
from .environment import Environment, Step, run
from .hooks import HookHost
from .installation import ConfigEdit, own_command
from .installer import PluginInstaller
from .json5 import Json5Config
from .staging import replace_folder


class HookInstaller(PluginInstaller):
    host: HookHost

    def __post_init__(self) -> None:
        self._python = self.installation.python or sys.executable

    def command_for(self, name: str) -> list[str]:
        return own_command(name, self.host.name, self.paths, self._python)

    def read_config(self) -> HostConfig:
        return _read(self.host_folder / self.host.config_file)

    def tools_config(self) -> HostConfig:
        return _read(self.host_folder / self.host.tools_file)

    def wanted(self, config: HostConfig) -> list[ConfigEdit]:
        return self.host.config_edits(self.command_for("hook"))

    def folders(self) -> list[Path]:
        return [self.host_folder / self.host.plugin] if self.host.plugin else []

    def last_words(self) -> str:
        return self.host.last_words or super().last_words()

    def install_steps(self, options: dict[str, Any], *, semantic: bool) -> list[Step]:
        require_lasting_python()
        self._python = sys.executable
        steps = self._environment().dependency_steps(semantic=semantic) + self.settings_steps(options)
        with_tools = self.settings_with(options).enable_tools
        program, _version = self.find_host()
        steps += self._tools_steps(with_tools=with_tools)
        if not self.host.plugin:
            return [*steps, self.select_step(program, "Add the hooks")]
        contents = "hooks and tools" if with_tools and not self.host.tools_key else "hooks"
        description = f"Put the plugin {__version__}, with its {contents}, in {self.folders()[0]}"
        steps.append(Step(description, partial(self._put_plugin, with_tools=with_tools)))
        if not self.wanted(self.read_config()):
            return [*steps, Step(f"Note in {self.host_folder} which memory it uses", partial(self.select, program))]
        return [*steps, self.select_step(program, f"Let its tools run unasked: {self.host.allowing}")]

    def is_in_use(self) -> bool:
        """A plugin runs whatever the settings say of its tools."""
        return bool(self.uninstall_steps()) if self.host.plugin else super().is_in_use()

    def uninstall_steps(self) -> list[Step]:
        steps = super().uninstall_steps()
        return self._tools_steps(with_tools=False) + steps if steps else []

    def try_turn(self, scratch: Paths, message: str) -> str:
        names = {kind: name for name, kind in self.host.events.items()}
        turn = {"session_id": "trial", self.host.turn_field or "unread": "trial", "cwd": str(scratch.home)}
        prompt = turn | {"hook_event_name": names["prompt"], "prompt": message}
        reply = turn | {"hook_event_name": names["reply"], "last_assistant_message": "Noted."}
        hook = own_command("hook", self.host.name, scratch, self._python)[:-2]  # With no --core, it starts no worker.
        given = self._run_on(scratch, hook, json.dumps(prompt))
        self._run_on(scratch, hook, json.dumps(reply))
        return given

    def diagnose_host(self, config: HostConfig) -> Iterator[Check]:
        yield check_python("hook", self._python, self.again)
        if self._offers_tools() != load(self.paths).settings.enable_tools:
            detail = f"What {self.host.title} offers does not agree with enable_tools."
            yield Check("tools", "failed", detail, self.again)
        program, version = self.find_host()
        yield Check("host", "ok", f"{self.host.title} {version}.")
        yield self.host.check_hooks(self, program)

    def _version_of(self, program: str) -> str:
        return _version_of(program, Path(program).stat().st_mtime_ns, self.host.title)

    def _put_plugin(self, *, with_tools: bool) -> None:
        tools = self.command_for("mcp") if with_tools else None
        files = self.host.plugin_files(self.command_for("hook"), tools)

        def write(place: Path) -> None:
            for name, content in files.items():
                text = content if isinstance(content, str) else json.dumps(content, indent=2) + "\n"
                replace_file(place / name, [text.encode()])

        if "" in files:
            write(self.folders()[0])
        else:
            replace_folder(self.folders()[0], write)

    def _offers_tools(self) -> bool:
        if self.host.tools_key:
            return bool(self.tools_config().get(*self.host.tools_key))
        return b'"mcp"' in read_first(self.folders()[0] / self.host.tools_file)

    def _tools_steps(self, *, with_tools: bool) -> list[Step]:
        """None if the tools come and go with the plugin."""
        if not self.host.tools_key or not (with_tools or self._offers_tools()):
            return []
        path = self._edited_tools_config(with_tools).path  # One that cannot be edited is an error now.
        description = f"Take the tools out of {path}"
        if with_tools:
            unasked = f", and let them run unasked: {self.host.allowing}" if self.host.allowing else ""
            description = f"Add the tools to {path}{unasked}"
        return [Step(description, lambda: self._edited_tools_config(with_tools).save())]

    def _edited_tools_config(self, with_tools: bool) -> HostConfig:
        """Keys that the user has added to our entry stay while it does."""
        config, key = self.tools_config(), self.host.tools_key
        if with_tools:
            entry = self.host.tools_entry(self.command_for("mcp"))
            entry |= {name: value for name, value in self.host.tools_defaults().items() if not config.get(*key, name)}
            config.apply([ConfigEdit(path=(*key, name), value=value) for name, value in entry.items()], ())
        elif config.get(*key):
            config.revert([ConfigEdit(path=key, value=config.get(*key))])
        return config

    def _environment(self) -> Environment:
        found = Environment.find("memory-honcho", [self._python])
        if not found:
            raise InputError(f"memory-honcho is not installed for {self._python}. Install it with `uv tool install`.")
        return found


def check_python(name: str, python: str, fix: str) -> Check:
    try:
        run([python, "-E", "-P", "-m", "memory_honcho", "--version"], doing=f"run {python}")
    except InputError as error:
        return Check(name, "failed", str(error), fix)
    return Check(name, "ok", f"{python} can run it.")


@cache
def _version_of(program: str, _changed: int, title: str) -> str:
    """`setup` asks several times, and some hosts take seconds to answer."""
    return run([program, "--version"], doing=f"run {title}")


def _read(config: Path) -> HostConfig:
    return TomlConfig(config) if config.suffix == ".toml" else Json5Config(config)


def require_lasting_python() -> None:
    """uv and pipx tag the caches in which `uvx` and `pipx run` make an environment."""
    for folder in Path(sys.prefix).parents:
        if (folder / "CACHEDIR.TAG").exists():
            raise InputError(
                f"This command runs from the cache {folder}, and memory would stop when that is cleaned. "
                "Install it with `uv tool install`, and run that one."
            )
