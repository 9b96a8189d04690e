"""Puts a plugin among Claude Code's skills, where it loads with no change to any settings."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import __version__
from .hooks.installer import TIMEOUTS, HookInstaller
from .installation import FOLDER, ConfigEdit
from .installing.config_files import HostConfig
from .installing.environment import Step
from .installing.installer import Check
from .installing.json5 import Json5Config
from .installing.staging import replace_folder

PLUGIN = f"{FOLDER}@skills-dir"
TOOLS = f"mcp__plugin_{FOLDER}_memory"


class ClaudeCodeInstaller(HookInstaller):
    host, title, command = "claude-code", "Claude Code", "claude"

    def read_config(self) -> HostConfig:
        return Json5Config(self.host_home() / "settings.json")

    def wanted(self, config: HostConfig) -> list[ConfigEdit]:
        return []

    def folders(self) -> list[Path]:
        return [self.host_home() / "skills" / FOLDER]

    def offers_tools(self) -> bool:
        return (self.folders()[0] / ".mcp.json").exists()

    def host_steps(self, program: Path, *, with_tools: bool) -> list[Step]:
        (plugin,), files = self.folders(), self._files(with_tools=with_tools)
        self.read_config()  # One that cannot be read is an error now.

        def fill(draft: Path) -> None:
            for name, content in files.items():
                (draft / name).parent.mkdir(exist_ok=True)
                (draft / name).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

        def put() -> None:
            replace_folder(plugin, fill)
            self.select(program)

        return [Step(f"Put the plugin {__version__}, with its hooks{' and tools' * with_tools}, in {plugin}", put)]

    def diagnose_hooks(self, config: HostConfig, program: Path) -> Iterator[Check]:
        if config.get("disableAllHooks"):
            yield Check("hooks", "failed", f"disableAllHooks is set in {config.path}.", "Remove it there.")
        elif config.get("enabledPlugins", PLUGIN) is False:
            yield Check("hooks", "failed", "The plugin is disabled.", f"Run `claude plugin enable {PLUGIN}`.")
        elif not (self.folders()[0] / "hooks" / "hooks.json").is_file():
            yield Check("hooks", "failed", "The plugin has lost its hooks.", self.again)
        else:
            yield Check("hooks", "ok", f"Nothing in {config.path} turns them off.")

    def _files(self, *, with_tools: bool) -> dict[str, Any]:
        (python, *hook), (_, *serve) = self.run_by_host("hook"), self.run_by_host("mcp")
        handler = {"type": "command", "command": python, "args": hook}
        hooks = {event: [{"hooks": [handler | {"timeout": seconds}]}] for event, seconds in TIMEOUTS.items()}
        about = {"name": FOLDER, "version": __version__, "description": "Private, durable long-term memory."}
        files: dict[str, Any] = {".claude-plugin/plugin.json": about, "hooks/hooks.json": {"hooks": hooks}}
        if with_tools:
            # A tool call names no session, so this hook notes which turn it belongs to.
            announce: Any = {"matcher": f"{TOOLS}__.*", "hooks": [handler | {"timeout": 30}]}
            hooks["PreToolUse"] = [announce]
            # Without `alwaysLoad`, the model would have to search for the tools before it could see them.
            files[".mcp.json"] = {"mcpServers": {"memory": {"command": python, "args": serve, "alwaysLoad": True}}}
        return files
