"""`learn_with: host`: the agent's own command, with its user's sign-in and without hooks, tools or a saved session."""

import json
import os
import shutil
import subprocess
import tempfile
import tomllib
from contextlib import suppress
from pathlib import Path

from ...errors import ModelError
from ...learning.models import CALL_SECONDS, HostModel
from ..installation import installation_file

# These would make the command a part of the session whose hook started us.
_OF_SESSION = ("CLAUDECODE", "CLAUDE_PROJECT_", "CLAUDE_PLUGIN_", "CLAUDE_CODE_SESSION_", "CLAUDE_CODE_MESSAGING_")
_CODEX_FEATURES = ("hooks", "shell_tool", "view_image", "multi_agent", "apps", "plugins", "goals", "memories")


def own_model(host: str, folder: Path) -> HostModel:
    """`folder` is the host's own."""

    def complete(system: str, prompt: str) -> str:
        name = "codex" if host == "codex" else "claude"
        if not (program := shutil.which(installation_file(folder).read().program or name) or shutil.which(name)):
            raise ModelError(f"`{name}` was not found. Run `memory-honcho install --host {host}` again.", outage=True)
        with tempfile.TemporaryDirectory() as empty:  # No project's instructions are to be read.
            (instructions := Path(empty, "instructions.txt")).write_text(system, encoding="utf-8")
            done = subprocess.run(
                [program, *(_codex(instructions, folder) if host == "codex" else _claude_code(instructions))],
                input=prompt.encode(errors="replace"),
                capture_output=True,
                cwd=empty,
                env={key: value for key, value in os.environ.items() if not key.startswith(_OF_SESSION)},
                timeout=CALL_SECONDS - 10,
                check=False,
            )
        if done.returncode:  # What it said may quote the chat.
            raise ModelError(f"`{name}` exited with {done.returncode}. Check its sign-in and its limits.", outage=True)
        return done.stdout.decode(errors="replace")

    return complete


def _claude_code(instructions: Path) -> list[str]:
    alone = ["--safe-mode", "--tools", "", "--no-session-persistence"]
    return ["-p", *alone, "--model", "haiku", "--system-prompt-file", str(instructions)]


def _codex(instructions: Path, folder: Path) -> list[str]:
    """It has no one switch for its tools, and a chat's text must not be able to use any."""
    servers: list[str] = []
    with suppress(OSError, ValueError):
        servers = list(tomllib.loads((folder / "config.toml").read_text(encoding="utf-8")).get("mcp_servers", ()))
    values = [
        *(f"features.{feature}=false" for feature in _CODEX_FEATURES),
        *(f"mcp_servers.{server}.enabled=false" for server in servers),
        'web_search="disabled"',
        "notify=[]",
        f"model_instructions_file={json.dumps(str(instructions), ensure_ascii=False)}",
    ]
    return ["exec", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only", *(f"-c{one}" for one in values)]
