"""Cursor, which gets the MCP server."""

from .shared.host import McpClient


class Cursor(McpClient):
    name, title = "cursor", "Cursor"
    usual_folder, config_file = "~/.cursor", "mcp.json"


HOST = Cursor()
