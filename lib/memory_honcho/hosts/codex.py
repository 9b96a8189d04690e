"""Codex. Our hooks go in its `hooks.json`, and the tools in its `config.toml`. Only the user can trust the hooks."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import __version__
from ..base.threads import QUESTIONS, blocked, wait
from ..errors import Check, ModelError
from ..model.steps import Step
from .shared.hooks import (
    STEP_TIMEOUT,
    TIMEOUTS,
    CallIds,
    Event,
    HookHost,
    Json,
    TranscriptTurn,
    link_sign_in,
    mapping,
    patched_files,
    text_field,
    text_of,
)
from .shared.installation import FOLDER, ConfigEdit, lookup, shell_line
from .shared.variables import names_that_memory_reads

if TYPE_CHECKING:
    from .shared.hook_installer import HookInstaller

TRUST = "Start Codex, run /hooks, and trust the hooks of memory_honcho."
ANSWER_SECONDS = 30
_USERS = ("UserMessage", "user_message")  # the types of a transcript's items that the user wrote

# All that is taken from the user's config.toml: which model, where it is and how to sign in.
_ASKING_KEYS = (
    *("model", "model_provider", "model_providers", "oss_provider", "openai_base_url", "chatgpt_base_url"),
    *("forced_login_method", "forced_chatgpt_workspace_id"),
)
_FEATURES_OFF = (
    *("hooks", "shell_tool", "shell_snapshot", "view_image", "image_generation", "sleep_tool", "tool_suggest"),
    *("multi_agent", "apps", "plugins", "goals", "memories", "daemon_auto_start"),
    "incremental_tools",  # It sends the instructions twice.
)
_ASKING_SETTINGS = {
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
    "features": dict.fromkeys(_FEATURES_OFF, False),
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


class Codex(HookHost):
    name, title, command = "codex", "Codex", "codex"
    folder_variable, usual_folder = "CODEX_HOME", "~/.codex"
    config_file = "hooks.json"
    turn_field = "turn_id"
    loads = ("agents.md", "agents.override.md")
    transcripts = "*sessions/**/rollout-*.jsonl"  # `archived_sessions` too
    tools_file, tools_key = "config.toml", ("mcp_servers", FOLDER)
    allowing = 'default_tools_approval_mode = "approve"'
    last_words = f"Codex skips new and changed hooks until they are trusted. {TRUST}"

    def read_event(self, sent: Json) -> Event:
        """It does not say whether a command failed, so any output is looked through for a known error."""
        event = super().read_event(sent)
        if sent.get("tool_name") != "apply_patch":
            return event._replace(output=text_field(sent, "tool_response"))
        patch = text_field(mapping(sent.get("tool_input")), "command")
        return event._replace(paths=patched_files(patch))

    def tool_call(self, meta: object) -> CallIds:
        about = mapping(lookup(meta, "x-codex-turn-metadata"))
        return CallIds(str(about.get("session_id") or ""), str(about.get("turn_id") or ""))

    def turns(self, lines: Iterable[Json], chat: str) -> Iterator[TranscriptTurn]:
        turn = None
        folder = ""
        current = ""
        git: Json = {}
        for number, line in enumerate(lines):
            payload = mapping(line.get("payload"))
            at = str(line.get("timestamp") or "")
            if line.get("type") == "session_meta" and not folder:
                if isinstance(payload.get("source"), dict) or payload.get("thread_source") == "subagent":
                    return
                chat = str(payload.get("id") or chat)
                git = mapping(payload.get("git"))
            if line.get("type") in ("session_meta", "turn_context"):
                folder = str(payload.get("cwd") or folder)
            if line.get("type") != "event_msg":
                continue
            item = mapping(payload.get("item")) or payload
            current = str(payload.get("turn_id") or current)
            is_users = item.get("type") in _USERS
            if is_users and not (turn and turn.name == current):
                if turn:
                    yield turn
                turn = TranscriptTurn(chat, current or f"{chat}-{number}", folder, at)
                turn.branch = str(git.get("branch") or "")
                turn.remote = str(git.get("repository_url") or "")
            if turn and current in ("", turn.name):
                _follow(turn, item, at)
        if turn:
            yield turn

    def summary_in(self, line: Json) -> str:
        """Its first line is addressed to the next model."""
        text = text_field(mapping(line.get("payload")), "message") if line.get("type") == "compacted" else ""
        return text.partition("\n")[2]

    def ask(self, run: Callable[..., str], instructions: Path, prompt: str) -> tuple[str, Json]:
        """Codex sends the AGENTS.md of its home whatever the settings are, so the call gets a home of its own."""
        import tomlkit

        folder = self.folder()
        home = instructions.with_name("home")
        theirs = _users_config(folder)
        link_sign_in(folder, home, ("auth.json", ".env"))

        def run_with(config: Json, arguments: list[str], prompt: str = "") -> str:
            (home / "config.toml").write_text(tomlkit.dumps(config), encoding="utf-8")
            return run(arguments, prompt, CODEX_HOME=str(home))

        config = {key: theirs[key] for key in _ASKING_KEYS if key in theirs} | _ASKING_SETTINGS
        if "model_catalog_json" in theirs:
            config["model_catalog_json"] = str(folder / Path(theirs["model_catalog_json"]).expanduser())
        models = json.loads(run_with(config, ["debug", "models"]))["models"]
        catalogue = home / "models.json"
        catalogue.write_text(json.dumps({"models": [model | _PLAIN_MODEL for model in models]}), encoding="utf-8")
        config |= {"model_catalog_json": str(catalogue), "model_instructions_file": str(instructions)}

        printed = run_with(config, ["exec", "--json", "--ephemeral", "--skip-git-repo-check"], prompt)
        text, tokens = "", 0
        for line in printed.strip().split("\n"):
            match json.loads(line):
                case {"type": "item.completed", "item": {"type": "agent_message", "text": said}}:
                    text = said
                case {"type": "turn.completed", "usage": usage}:
                    tokens += usage["input_tokens"] + usage["output_tokens"]
        return text, {"total_tokens": tokens}

    def config_edits(self, hook: list[str]) -> list[ConfigEdit]:
        handler = {"type": "command", "command": shell_line(hook)}
        hooks: Json = {event: {"hooks": [handler | {"timeout": seconds}]} for event, seconds in TIMEOUTS.items()}
        hooks["PostToolUse"] = {"matcher": "Bash|apply_patch", "hooks": [handler | {"timeout": STEP_TIMEOUT}]}
        return [ConfigEdit(path=("hooks", event), value=value, listed=True) for event, value in hooks.items()]

    def tools_entry(self, tools: list[str]) -> Json:
        return super().tools_entry(tools) | {"env_vars": sorted({*names_that_memory_reads(), self.folder_variable})}

    def tools_defaults(self) -> Json:
        return {"default_tools_approval_mode": "approve"}

    def check_hooks(self, installer: "HookInstaller", program: Path) -> Check:
        listed = _listed_hooks(program, installer.host_folder)
        if listed is None:
            return Check("trust", "note", "Codex did not say whether the hooks are trusted.", TRUST)
        ours = [hook for hook in listed if lookup(hook, "command") == shell_line(installer.command_for("hook"))]
        running = [hook for hook in ours if hook.get("enabled") and hook.get("trustStatus") in ("trusted", "managed")]
        skipped = len(ours) - len(running)
        if len(ours) < len(TIMEOUTS) or installer.tools_config().get("features", "hooks") is False:
            return Check("trust", "failed", "Codex does not load the hooks.", "Run `codex features enable hooks`.")
        if skipped:
            return Check("trust", "failed", f"Codex skips {skipped} of the hooks: not trusted, or turned off.", TRUST)
        return Check("trust", "ok", "The hooks are trusted.")


def _follow(turn: TranscriptTurn, item: Json, at: str) -> None:
    content = item.get("content") or item.get("message")
    if item.get("type") in _USERS:
        turn.hear(content)
    elif item.get("type") in ("AgentMessage", "agent_message"):
        turn.go_on()
        turn.reply, turn.answered_at = text_of(content), at
        if item.get("phase") == "commentary":
            turn.go_on()
    elif item.get("type") in ("McpToolCall", "CommandExecution", "FileChange", "CollabAgentToolCall", "turn_aborted"):
        turn.note_call(item.get("tool"), item.get("arguments"))
        turn.steps += _steps(item)
    if item.get("type") in ("turn_aborted", "task_complete"):
        turn.was_stopped = not turn.reply


def _steps(item: Json) -> Iterator[Step]:
    command = item.get("command")
    code = item.get("exit_code")
    if command and isinstance(command, list) and isinstance(code, int):
        line = command[-1] if command[-2:-1] in (["-lc"], ["-c"], ["-Command"]) else " ".join(map(str, command))
        yield Step("failed" if code else "ran", str(line), text_field(item, "aggregated_output"))
    if item.get("status") == "completed":
        yield from (Step("edited", path) for path in mapping(item.get("changes")))
    for state in mapping(item.get("agents_states")).values():
        yield Step("found", text_field(mapping(state), "completed"))


def _users_config(folder: Path) -> Json:
    import tomlkit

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


def _listed_hooks(program: Path, folder: Path) -> list[Any] | None:
    """Only Codex can compute the hashes that it trusts. None if it does not answer."""
    import subprocess

    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": FOLDER, "version": __version__}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {}},
    ]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [program, "app-server"], cwd=folder, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
    ) as app:

        def ask() -> list[Any] | None:
            with blocked(), suppress(OSError, ValueError, LookupError, TypeError):
                assert app.stdin and app.stdout
                os.write(app.stdin.fileno(), "".join(f"{json.dumps(request)}\n" for request in requests).encode())
                for reply in map(json.loads, app.stdout):
                    if lookup(reply, "id") == 2:
                        return list(reply["result"]["data"][0]["hooks"])
            return None

        answer = QUESTIONS.submit(ask)
        answered = wait([answer], ANSWER_SECONDS)
        app.terminate()
    return answer.result() if answered else None


HOST = Codex()
