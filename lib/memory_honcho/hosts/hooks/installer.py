"""What the Claude Code and Codex installers share. Both hosts run this command's own Python."""

import sys
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...settings.sources import load
from ..installation import own_command
from ..installing.config_files import HostConfig
from ..installing.environment import Environment, Step, run
from ..installing.installer import Check, PluginInstaller

# Seconds. The hooks keep to `recall_wait_ms` by themselves; these end one that the disk has stalled.
TIMEOUTS = {"SessionStart": 30, "UserPromptSubmit": 30, "Stop": 30, "SessionEnd": 3}


class _WithMcp(Environment):
    also_needs = ("mcp",)


def _require_lasting_python() -> None:
    """uv and pipx tag the caches in which `uvx` and `pipx run` make an environment."""
    for folder in Path(sys.prefix).parents:
        if (folder / "CACHEDIR.TAG").exists():
            raise InputError(
                f"This command runs from the cache {folder}, and memory would stop when that is cleaned. "
                "Install it with `uv tool install`, and run that one."
            )


class HookInstaller(PluginInstaller):
    @abstractmethod
    def host_steps(self, program: Path, *, with_tools: bool) -> list[Step]: ...

    @abstractmethod
    def diagnose_hooks(self, config: HostConfig, program: Path) -> Iterator[Check]: ...

    @abstractmethod
    def offers_tools(self) -> bool: ...

    def run_by_host(self, name: str) -> list[str]:
        return own_command(name, self.host, self.paths, self._python)

    def install_steps(self, options: dict[str, Any], *, semantic: bool) -> list[Step]:
        _require_lasting_python()
        self._python = sys.executable
        edited = self.settings_steps(options)
        with_tools = self.settings_with(options).enable_tools
        return [
            *self._environment().dependency_steps(semantic=semantic),
            *edited,
            *self.host_steps(self.find_command()[0], with_tools=with_tools),
        ]

    def diagnose_host(self, config: HostConfig) -> Iterator[Check]:
        try:
            run([self._python, "-E", "-P", "-m", "memory_honcho", "--version"], doing=f"run {self._python}")
        except InputError as error:
            yield Check("hook", "failed", str(error), self.again)
        else:
            yield Check("hook", "ok", f"{self._python} can run it.")
            if self.offers_tools() and (missing := self._environment().missing(semantic=False)):
                yield Check("tools", "failed", f"{self._python} lacks {', '.join(missing)}.", self.again)
        if self.offers_tools() != load(self.paths).settings.enable_tools:
            yield Check("tools", "failed", f"What {self.title} offers does not agree with enable_tools.", self.again)
        program, version = self.find_command()
        yield Check("host", "ok", f"{self.title} {version}.")
        yield from self.diagnose_hooks(config, program)

    def __post_init__(self) -> None:
        self._python = self.installation.python or sys.executable

    def _environment(self) -> Environment:
        if not (found := _WithMcp.find("memory-honcho", [self._python])):
            raise InputError(f"memory-honcho is not installed for {self._python}. Install it with `uv tool install`.")
        return found
