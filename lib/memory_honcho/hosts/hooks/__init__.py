"""Claude Code and Codex: a hook process for each event, and the tools over MCP."""
