"""`learn_with: host`: the agent's own command, with its user's sign-in and endpoint and nothing else of theirs."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import tomlkit

from ...errors import ModelError
from ...learning.agents import AgentModels
from ...learning.models import CALL_SECONDS, Completion, total_tokens
from ..installation import installation_file

# These would make the command a part of the session whose hook started us.
_OF_SESSION = ("CLAUDECODE", "CLAUDE_PROJECT_", "CLAUDE_PLUGIN_", "CLAUDE_CODE_SESSION_", "CLAUDE_CODE_MESSAGING_")
# Both hosts replace `@file` or `$skill` in a prompt with what it names.
_MENTION = re.compile(r"(?<!\w)@|\$")

# Laid over the user's settings, which are still needed for the sign-in. Safe mode leaves these in force.
_CLAUDE_SETTINGS = {
    "language": "",
    "outputStyle": "default",
    "alwaysThinkingEnabled": False,
    "fallbackModel": [],
    "env": {
        "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
        "CLAUDE_CODE_DISABLE_ADVISOR_TOOL": "1",
        "CLAUDE_CODE_EFFORT_LEVEL": "low",
    },
}

# All that is taken from the user's config.toml: which model, where it is and how to sign in.
_CODEX_KEYS = (
    *("model", "model_provider", "model_providers", "oss_provider", "openai_base_url", "chatgpt_base_url"),
    *("forced_login_method", "forced_chatgpt_workspace_id"),
)
_CODEX_FEATURES = (
    *("hooks", "shell_tool", "shell_snapshot", "view_image", "image_generation", "sleep_tool", "tool_suggest"),
    *("multi_agent", "apps", "plugins", "goals", "memories", "daemon_auto_start"),
    "incremental_tools",  # It sends the instructions twice.
)
_CODEX_SETTINGS = {
    "model_reasoning_effort": "low",
    "approval_policy": "never",
    "sandbox_mode": "read-only",
    "web_search": "disabled",
    "project_doc_max_bytes": 0,
    "include_permissions_instructions": False,
    "include_environment_context": False,
    "include_collaboration_mode_instructions": False,
    "check_for_update_on_startup": False,
    "analytics": {"enabled": False},
    "skills": {"include_instructions": False, "bundled": {"enabled": False}},
    "tools": {"experimental_request_user_input": {"enabled": False}, "update_plan": {"enabled": False}},
    "features": dict.fromkeys(_CODEX_FEATURES, False),
}
# A model's entry in Codex's catalogue brings tools and instructions that no setting turns off.
_PLAIN_MODEL: dict[str, Any] = {
    "tool_mode": None,
    "shell_type": "disabled",
    "apply_patch_tool_type": None,
    "multi_agent_version": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
    "model_messages": None,
}


def own_model(host: str, folder: Path) -> AgentModels:
    """`folder` is the host's own."""

    def complete(system: str, prompt: str) -> Completion:
        name = "codex" if host == "codex" else "claude"
        program = shutil.which(installation_file(folder).read().program or name) or shutil.which(name)
        if not program:
            raise ModelError(f"`{name}` was not found. Run `memory-honcho install --host {host}` again.", outage=True)
        # Chats are in JSON strings, where an escape is the same text to the model and nothing to the host.
        prompt = _MENTION.sub(lambda sign: f"\\u{ord(sign[0]):04x}", prompt)
        with tempfile.TemporaryDirectory() as empty:
            instructions = Path(empty, "instructions.txt")
            instructions.write_text(system, encoding="utf-8")
            if host == "codex":
                return _ask_codex(program, instructions, prompt, folder)
            return _ask_claude_code(program, instructions, prompt)

    return AgentModels(host, lambda _agent: complete)


def _run(command: list[str], folder: Path, prompt: str = "", **variables: str) -> str:
    done = subprocess.run(
        command,
        input=prompt.encode(errors="replace"),
        capture_output=True,
        cwd=folder,
        env={key: value for key, value in os.environ.items() if not key.startswith(_OF_SESSION)} | variables,
        timeout=CALL_SECONDS - 10,
        check=False,
    )
    if done.returncode:  # What it said may quote the chat.
        name = Path(command[0]).stem
        raise ModelError(f"`{name}` exited with {done.returncode}. Check its sign-in and its limits.", outage=True)
    return done.stdout.decode(errors="replace")


def _ask_claude_code(program: str, instructions: Path, prompt: str) -> Completion:
    settings = instructions.with_name("settings.json")
    settings.write_text(json.dumps(_CLAUDE_SETTINGS), encoding="utf-8")
    alone = ["--safe-mode", "--tools", "", "--no-session-persistence", "--settings", str(settings)]
    model = ["--model", "haiku", "--system-prompt-file", str(instructions)]
    printed = json.loads(_run([program, "-p", *alone, *model, "--output-format", "json"], instructions.parent, prompt))
    result = printed[-1] if isinstance(printed, list) else printed  # The setting `verbose` lists every event.
    return Completion(result["result"], total_tokens(result["usage"]))


def _ask_codex(program: str, instructions: Path, prompt: str, folder: Path) -> Completion:
    """Codex sends the AGENTS.md of its home whatever the settings are, so the call gets a home of its own."""
    home, theirs = instructions.with_name("home"), _codex_config(folder)
    home.mkdir()
    for name in ("auth.json", ".env"):
        if (folder / name).exists():
            (home / name).symlink_to((folder / name).resolve())  # No copy: a renewed sign-in must reach the user's.

    def run(arguments: list[str], config: dict[str, Any], prompt: str = "") -> str:
        (home / "config.toml").write_text(tomlkit.dumps(config), encoding="utf-8")
        return _run([program, *arguments], home.parent, prompt, CODEX_HOME=str(home))

    config = {key: theirs[key] for key in _CODEX_KEYS if key in theirs} | _CODEX_SETTINGS
    if "model_catalog_json" in theirs:
        config["model_catalog_json"] = str(folder / Path(theirs["model_catalog_json"]).expanduser())
    models = json.loads(run(["debug", "models"], config))["models"]
    catalogue = home / "models.json"
    catalogue.write_text(json.dumps({"models": [model | _PLAIN_MODEL for model in models]}), encoding="utf-8")
    config |= {"model_catalog_json": str(catalogue), "model_instructions_file": str(instructions)}

    text, tokens = "", 0
    for line in run(["exec", "--json", "--ephemeral", "--skip-git-repo-check"], config, prompt).strip().split("\n"):
        match json.loads(line):
            case {"type": "item.completed", "item": {"type": "agent_message", "text": said}}:
                text = said
            case {"type": "turn.completed", "usage": usage}:
                tokens += usage["input_tokens"] + usage["output_tokens"]
    return Completion(text, tokens)


def _codex_config(folder: Path) -> dict[str, Any]:
    file = folder / "config.toml"
    config = tomlkit.parse(file.read_text(encoding="utf-8")).unwrap() if file.exists() else {}
    config |= config.get("profiles", {}).get(config.get("profile"), {})
    in_keyring = config.get("cli_auth_credentials_store") in ("keyring", "auto") and not (folder / "auth.json").exists()
    if in_keyring and config.get("model_provider", "openai") == "openai":
        raise ModelError(
            "`learn_with: host` is refused: Codex's sign-in is in the keyring, and cannot be used without sending "
            'your AGENTS.md too. Set cli_auth_credentials_store = "file" and sign in again, or name a model.',
            outage=True,
        )
    return config
