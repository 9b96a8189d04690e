"""Claude Desktop, which gets the MCP server."""

import sys

from .shared.host import McpClient

_FOLDERS = {"darwin": "~/Library/Application Support/Claude", "win32": "~/AppData/Roaming/Claude"}


class ClaudeDesktop(McpClient):
    name, title = "claude-desktop", "Claude Desktop"
    usual_folder, config_file = _FOLDERS.get(sys.platform, "~/.config/Claude"), "claude_desktop_config.json"


HOST = ClaudeDesktop()
