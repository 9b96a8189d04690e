"""Gemini CLI. Our hooks are an extension. The tools go in its settings, since an extension's cannot be trusted."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from .. import __version__
from ..errors import Check
from ..model.steps import Step
from ..settings.sources import read_first
from .shared.hooks import (
    Event,
    HookHost,
    Json,
    Kind,
    TranscriptTurn,
    blocks_of,
    link_sign_in,
    mapping,
    text_field,
    text_of,
)
from .shared.installation import FOLDER, lookup, shell_line
from .shared.variables import folder_named_by, read_json5

if TYPE_CHECKING:
    from .shared.hook_installer import HookInstaller

SHELL, EDITORS = "run_shell_command", ("write_file", "replace")
_MATCHERS = {"BeforeTool": f"^mcp_{FOLDER}_", "AfterTool": f"^({SHELL}|{'|'.join(EDITORS)})$"}
_ATTACHED = "\n--- Content from referenced files ---"
_FAILED = re.compile(r"^Exit Code: (?!0$)", re.MULTILINE)
_SIGN_IN = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json", ".env")
_ASKING_SETTINGS = {
    "tools": {"core": []},
    "skills": {"enabled": False},
    "hooksConfig": {"enabled": False},
    "context": {"fileName": f"{FOLDER}-loads-nothing", "includeDirectoryTree": False},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


class Gemini(HookHost):
    name, title, command = "gemini", "Gemini CLI", "gemini"
    folder_variable, usual_folder = "GEMINI_CLI_HOME", "~"
    config_file = "settings.json"
    events: ClassVar[dict[str, Kind]] = {
        "BeforeAgent": "prompt",
        "BeforeTool": "tool_call",
        "AfterTool": "step",
        "AfterAgent": "reply",
        "SessionEnd": "end",
    }
    tells_of_start = False  # What is added there joins the first prompt, which is then lost on resuming.
    loads = ("gemini.md",)
    transcripts = "tmp/*/chats/session-*.jsonl"
    plugin = f"extensions/{FOLDER}"
    tools_file, tools_key = "settings.json", ("mcpServers", FOLDER)
    allowing = '"trust": true'

    def folder(self) -> Path:
        return (folder_named_by(self.folder_variable, self.usual_folder) / ".gemini").resolve()

    def read_event(self, sent: Json) -> Event:
        arguments = dict(mapping(sent.get("tool_input")))
        arguments.pop("wait_for_previous", None)  # Gemini adds it to every tool.
        event = super().read_event(sent | {"tool_input": arguments})
        output = text_field(mapping(sent.get("tool_response")), "llmContent")
        return event._replace(
            prompt=event.prompt.partition(_ATTACHED)[0],
            reply=event.reply or text_field(sent, "prompt_response").removeprefix("[no response text]"),
            output=output if sent.get("tool_name") == SHELL and _FAILED.search(output) else "",
            paths=(text_field(arguments, "file_path"),) if sent.get("tool_name") in EDITORS else (),
        )

    def turns(self, lines: Iterable[Json], chat: str) -> Iterator[TranscriptTurn]:
        turns: list[TranscriptTurn] = []
        places: dict[str, int] = {}  # by a message's id: that of its turn in `turns`
        ended: set[str] = set()  # A message is written again whenever one of its calls moves on.
        is_copy = False
        for line in lines:
            name = text_field(line, "id")
            at = text_field(line, "timestamp")
            blocks = blocks_of(line.get("content"))
            chat = text_field(line, "sessionId") or chat
            # After a summary, the messages that it keeps are written again under new ids.
            is_copy = bool(self.summary_in(line)) or (is_copy and "$patch" not in line)
            for undone in turns[places.get(text_field(line, "$rewindTo"), len(turns)) :]:
                undone.reply, undone.was_stopped = "", True
            if line.get("kind") == "subagent":
                return
            if is_copy or not name:
                continue
            if name not in places and line.get("type") == "user" and _is_prompt(blocks):
                if not (turns and turns[-1].is_running):
                    turns.append(TranscriptTurn(chat, name, "", at))
                turns[-1].hear(None if _is_command(line) else text_of(blocks[:1]))
            if turns:
                _follow(turns[-1], line, ended, is_new=name not in places)
                places.setdefault(name, len(turns) - 1)
        yield from turns

    def folder_of(self, transcript: Path) -> str:
        return read_first(transcript.parent.with_name(".project_root")).decode(errors="replace").strip()

    def summary_in(self, line: Json) -> str:
        text = text_of(line.get("content")) if line.get("type") == "user" and "displayContent" not in line else ""
        return text.partition("<state_snapshot>")[2].rpartition("</state_snapshot>")[0].strip()

    def ask(self, run: Callable[..., str], instructions: Path, prompt: str) -> tuple[str, Json]:
        """It sends the GEMINI.md of its home, and saves every session there, so the call gets a home of its own."""
        folder, home = self.folder(), instructions.parent
        link_sign_in(folder, home / ".gemini", _SIGN_IN)
        users = folder.with_name(".env")  # With none here, it would take one from a folder that others can write.
        (home / ".env").write_bytes(read_first(users) if users.is_file() else b"")
        auth = mapping(lookup(read_json5(folder / self.config_file), "security", "auth"))
        settings = _ASKING_SETTINGS | {"security": {"auth": auth}}
        (home / ".gemini" / self.config_file).write_text(json.dumps(settings), encoding="utf-8")
        policy = home / "policy.toml"
        policy.write_text('[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n', encoding="utf-8")
        arguments = ["--skip-trust", "--model", "flash", "--policy", str(policy), "--output-format", "json"]
        variables = {"GEMINI_CLI_HOME": str(home), "GEMINI_SYSTEM_MD": str(instructions), "GEMINI_SANDBOX": "false"}
        # It takes an @ for a file's name even inside a word.
        printed = json.loads(run(arguments, prompt.replace("@", r"\u0040"), **variables))
        tokens = sum(model["tokens"]["total"] for model in printed["stats"]["models"].values())
        return printed["response"], {"total_tokens": tokens}

    def plugin_files(self, hook: list[str], tools: list[str] | None) -> dict[str, Json | str]:
        handlers = [{"type": "command", "name": FOLDER, "command": shell_line(hook), "timeout": 30_000}]
        hooks = {event: [{"matcher": _MATCHERS.get(event, ""), "hooks": handlers}] for event in self.events}
        return {"gemini-extension.json": {"name": FOLDER, "version": __version__}, "hooks/hooks.json": {"hooks": hooks}}

    def tools_defaults(self) -> Json:
        """It keeps a variable with KEY in its name from a server that does not ask for it."""
        return {"trust": True, "env": {name: f"${{{name}:-}}" for name in ("HONCHO_API_KEY", "MEMORY_HONCHO_API_KEY")}}

    def check_hooks(self, installer: "HookInstaller", program: Path) -> Check:
        config = installer.read_config()
        if config.get("hooksConfig", "enabled") is False or FOLDER in (config.get("hooksConfig", "disabled") or ()):
            return Check("hooks", "failed", f"hooksConfig in {config.path} turns them off.", "Correct it there.")
        switches = read_json5(installer.host_folder / "extensions" / "extension-enablement.json")
        for rule in lookup(switches, FOLDER, "overrides") or ():
            if str(rule).startswith("!"):
                detail = f"The extension is disabled in {rule[1:]}."
                return Check("hooks", "failed", detail, f"Run `gemini extensions enable {FOLDER}`.")
        return Check("hooks", "ok", f"Nothing in {config.path} turns them off.")


def _is_prompt(blocks: list[Json]) -> bool:
    """Tools' results, the folder's listing and Gemini's own nudge are the user's lines too."""
    text = text_of(blocks)
    is_hosts = text.startswith("<session_context>") or text.removeprefix("System: ") == "Please continue."
    return not (is_hosts or any("functionResponse" in block for block in blocks))


def _is_command(line: Json) -> bool:
    """The model is then sent the command's text, which may be a repository's."""
    typed = text_of(line.get("displayContent"))
    return typed.startswith("/") and not text_of(line.get("content")).startswith(typed)


def _follow(turn: TranscriptTurn, line: Json, ended: set[str], *, is_new: bool) -> None:
    text = text_of(line.get("content"))
    if line.get("type") == "gemini" and is_new:
        turn.go_on()
        turn.reply, turn.answered_at = text, text_field(line, "timestamp")
    if line.get("type") == "error" or (line.get("type") == "info" and "cancelled" in text):
        turn.was_stopped = not turn.reply
    for call in blocks_of(line.get("toolCalls") or []):
        turn.note_call(call.get("name"), call.get("args"))
        if call.get("status") == "success" and text_field(call, "id") not in ended:
            ended.add(text_field(call, "id"))
            turn.steps.append(_step(call))


def _step(call: Json) -> Step:
    arguments = mapping(call.get("args"))
    result = next(iter(blocks_of(call.get("result"))), {})
    output = text_field(mapping(lookup(result, "functionResponse", "response")), "output")
    if call.get("name") == SHELL and not arguments.get("is_background"):
        kind = "failed" if _FAILED.search(output) else "ran"
        return Step(kind, text_field(arguments, "command"), text_field(call, "resultDisplay") or output)
    if call.get("name") in EDITORS:
        return Step("edited", text_field(arguments, "file_path"))
    return Step("saw", "", output)


HOST = Gemini()
