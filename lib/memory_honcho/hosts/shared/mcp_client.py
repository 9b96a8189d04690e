"""A program that we give only the MCP server. Its model has to ask for what it recalls, and to say what is stored."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...errors import Check, InputError
from ...settings.paths import Paths
from .config_files import HostConfig
from .environment import Step
from .hook_installer import check_python, require_lasting_python
from .installation import FOLDER, ConfigEdit, own_command
from .installer import PluginInstaller
from .json5 import Json5Config


class McpInstaller(PluginInstaller):
    def __post_init__(self) -> None:
        self._python = self.installation.python or sys.executable

    def find_host(self) -> tuple[Path, str]:
        """It is known by its folder, since it may have no command."""
        if not self.host_folder.is_dir():
            raise InputError(f"{self.host.title} was not found: there is no {self.host_folder}. Start it once.")
        return self.host_folder, ""

    def read_config(self) -> HostConfig:
        return Json5Config(self.host_folder / self.host.config_file)

    def wanted(self, config: HostConfig) -> list[ConfigEdit]:
        python, *arguments = own_command("mcp", self.host.name, self.paths, self._python)
        return [ConfigEdit(path=("mcpServers", FOLDER), value={"command": python, "args": arguments})]

    def folders(self) -> list[Path]:
        return []

    def install_steps(self, options: dict[str, Any], *, semantic: bool) -> list[Step]:
        require_lasting_python()
        self._python = sys.executable
        saying = "Add the MCP server, through which its model recalls and stores only when it chooses to"
        return [*self.settings_steps(options), self.select_step(self.find_host()[0], saying)]

    def diagnose_host(self, config: HostConfig) -> Iterator[Check]:
        yield check_python("server", self._python, self.again)

    def try_turn(self, scratch: Paths, message: str) -> str:
        import asyncio

        from mcp import ClientSession, StdioServerParameters, stdio_client

        python, *arguments = own_command("mcp", self.host.name, scratch, self._python)
        server = StdioServerParameters(command=python, args=arguments)

        async def turn() -> str:
            async with (
                stdio_client(server, errlog=sys.__stderr__ or sys.stderr) as streams,
                ClientSession(*streams) as client,
            ):
                await client.initialize()
                given = await client.call_tool("honcho_context", {})
                await client.call_tool("honcho_remember", {"user": message, "assistant": "Noted."})
                return given.model_dump_json()

        try:
            return asyncio.run(turn())
        except (OSError, ExceptionGroup):
            raise InputError(f"{python} could not serve its trial turn.") from None
