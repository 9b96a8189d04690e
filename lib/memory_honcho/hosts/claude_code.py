"""Claude Code. Our plugin goes among its skills, and its settings allow the tools."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from .. import __version__
from ..errors import Check, ModelError
from ..model.steps import Step
from ..settings.sources import read_first
from .shared.hooks import (
    STEP_TIMEOUT,
    TIMEOUTS,
    CallIds,
    Event,
    HookHost,
    Json,
    TranscriptTurn,
    blocks_of,
    mapping,
    text_field,
    text_of,
    typed_words,
)
from .shared.installation import FOLDER, ConfigEdit, lookup
from .shared.variables import Variables, may_set_ours, read_json5, texts

if TYPE_CHECKING:
    from .shared.hook_installer import HookInstaller

PLUGIN = f"{FOLDER}@skills-dir"
START_SECONDS = 60  # by which a hook may be late
MAX_PARENTS = 20
EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
SHELLS = ("Bash", "PowerShell")
TOOLS = f"mcp__plugin_{FOLDER}_memory"

# Laid over the user's settings, which are still needed for the sign-in. Safe mode leaves these in force.
_ASKING_SETTINGS = {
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


class ClaudeCode(HookHost):
    name, title, command = "claude-code", "Claude Code", "claude"
    folder_variable, usual_folder = "CLAUDE_CONFIG_DIR", "~/.claude"
    config_file = "settings.json"
    turn_field = "prompt_id"
    root_variable = "CLAUDE_PROJECT_DIR"
    loads = ("claude.md", "claude.local.md", "memory.md")
    transcripts = "projects/*/*.jsonl"
    plugin = f"skills/{FOLDER}"
    tools_file = ".mcp.json"
    allowing = f"permissions.allow gains {TOOLS}"

    def variables(self, folder: Path) -> Variables:
        """What it starts has these already, and its project's settings on top."""
        settings = folder / self.config_file
        own = lookup(read_json5(settings), "env") if may_set_ours(read_first(settings)) else None
        return texts(own) | dict(os.environ)

    def read_event(self, sent: Json) -> Event:
        event = super().read_event(sent)
        # Cursor, Copilot and Gemini can run these hooks too. Claude Code itself sends no time.
        if "cursor_version" in sent or ("timestamp" in sent and not event.turn):
            return event._replace(chat="")
        event = event._replace(output=text_field(sent, "error"))
        step = _begun({"name": sent.get("tool_name"), "input": sent.get("tool_input")})
        if step.kind == "edited":
            event = event._replace(kind="step", paths=(step.text,))
        if event.source == "fork":
            event = event._replace(parents=_possible_parents(event.transcript, sent.get("seconds_since_last_response")))
        crons = sent.get("session_crons")
        if isinstance(crons, list):
            prompts = [text_field(mapping(cron), "prompt") for cron in crons]
            event = event._replace(scheduled=tuple(filter(None, prompts)))
        return event

    def measure(self, text: str) -> int:
        return len(text.encode("utf-16-le", "replace")) // 2

    def tool_call(self, meta: object) -> CallIds:
        return CallIds(call=str(lookup(meta, "claudecode/toolUseId") or ""))

    def turns(self, lines: Iterable[Json], chat: str) -> Iterator[TranscriptTurn]:
        branches = _Branches()
        turns = list(self._all_turns(lines, chat, branches))
        rewound = branches.rewound()
        return (turn for turn in turns if turn.name not in rewound)

    def _all_turns(self, lines: Iterable[Json], chat: str, branches: "_Branches") -> Iterator[TranscriptTurn]:
        turn, message_id = None, None
        calls: dict[str, Step] = {}  # by id, until their results come
        for line in branches.follow(lines):
            kind = line.get("type")
            message = mapping(line.get("message"))
            blocks = blocks_of(message.get("content"))
            at = str(line.get("timestamp") or "")
            if line.get("isSidechain") or line.get("isCompactSummary"):
                continue
            is_prompt = kind == "user" and not any(block.get("type") == "tool_result" for block in blocks)
            name = str(line.get("promptId") or ("" if line.get("isMeta") else line.get("uuid") or at))
            if is_prompt and name and not (turn and turn.name == name):
                if turn:
                    yield turn
                turn = TranscriptTurn(str(line.get("sessionId") or chat), name, str(line.get("cwd") or ""), at)
                turn.branch = str(line.get("gitBranch") or "")
                branches.begin(name, line)
            if turn and (is_prompt or "attachment" in line):
                _hear(turn, line, blocks)
            elif turn and kind == "user":
                turn.steps += _results(blocks, calls, mapping(line.get("toolUseResult")))
            elif turn and line.get("isApiErrorMessage"):
                turn.was_stopped = True
            elif turn and kind == "assistant" and message.get("model") != "<synthetic>":
                message_id = _follow(turn, message, at, message_id)
                calls |= {text_field(block, "id"): _begun(block) for block in blocks if block.get("type") == "tool_use"}
        if turn:
            yield turn

    def own_prompt(self, lines: Iterable[Json], turn: str) -> str | None:
        """A prompt's event does not say so, and its line is written only after that hook has run.

        `session_crons` gives warning of some, but leaves out those that outlast a session.
        """
        words = None
        for line in lines:
            if line.get("type") == "user" and line.get("promptId") == turn:
                words = ""
                if line.get("promptSource") == "system":
                    return typed_words(text_field(mapping(line.get("message")), "content"))
                if "promptSource" in line:
                    break
        return words

    def summary_in(self, line: Json) -> str:
        if not line.get("isCompactSummary") or line.get("isSidechain"):
            return ""
        text = text_of(mapping(line.get("message")).get("content"))
        return typed_words(text.partition("\n\n")[2].partition("If you need specific details from before")[0])

    def ask(self, run: Callable[..., str], instructions: Path, prompt: str) -> tuple[str, Json]:
        settings = instructions.with_name("settings.json")
        settings.write_text(json.dumps(_ASKING_SETTINGS), encoding="utf-8")
        alone = ["--safe-mode", "--tools", "", "--no-session-persistence", "--settings", str(settings)]
        model = ["--model", "haiku", "--system-prompt-file", str(instructions)]
        printed = json.loads(run(["-p", *alone, *model, "--output-format", "json"], prompt))
        result = printed[-1] if isinstance(printed, list) else printed  # The setting `verbose` lists every event.
        if result.get("is_error"):  # Its result is then the error's text.
            raise ModelError("Claude Code's model failed. Check its sign-in and its limits.")
        return result["result"], result["usage"]

    def plugin_files(self, hook: list[str], tools: list[str] | None) -> dict[str, Json]:
        handler = {"type": "command", "command": hook[0], "args": hook[1:]}
        hooks: Json = {event: [{"hooks": [handler | {"timeout": seconds}]}] for event, seconds in TIMEOUTS.items()}
        for event, matcher in (("PreToolUse", "|".join(EDITORS)), ("PostToolUseFailure", "|".join(SHELLS))):
            hooks[event] = [{"matcher": matcher, "hooks": [handler | {"timeout": STEP_TIMEOUT}]}]
        about = {"name": FOLDER, "version": __version__, "description": "Private, durable long-term memory."}
        files: dict[str, Json] = {".claude-plugin/plugin.json": about, "hooks/hooks.json": {"hooks": hooks}}
        if tools:
            # A tool call names no chat, so this hook notes which turn it belongs to.
            hooks["PreToolUse"].insert(0, {"matcher": f"{TOOLS}__.*", "hooks": [handler | {"timeout": 30}]})
            # Without `alwaysLoad`, the model would have to search for the tools before it could see them.
            files[self.tools_file] = {"mcpServers": {"memory": self.tools_entry(tools) | {"alwaysLoad": True}}}
        return files

    def config_edits(self, hook: list[str]) -> list[ConfigEdit]:
        return [ConfigEdit(path=("permissions", "allow"), value=TOOLS, listed=True)]

    def check_hooks(self, installer: "HookInstaller", program: Path) -> Check:
        config = installer.read_config()
        if config.get("enabledPlugins", PLUGIN) is False:
            return Check("hooks", "failed", "The plugin is disabled.", f"Run `claude plugin enable {PLUGIN}`.")
        if not (installer.host_folder / self.plugin / "hooks" / "hooks.json").is_file():
            return Check("hooks", "failed", "The plugin has lost its hooks.", installer.again)
        return super().check_hooks(installer, program)


class _Branches:
    """After a rewind, the new prompt has the parent of the one that it replaces, and the file keeps both."""

    def __init__(self) -> None:
        self._turn_of: dict[str, str] = {}  # by a line's uuid
        self._parents: dict[str, str] = {}  # by turn, in order: the uuid of the line before it
        self._last = ""

    def follow(self, lines: Iterable[Json]) -> Iterator[Json]:
        for line in lines:
            parent = str(line.get("parentUuid") or line.get("logicalParentUuid"))
            self._turn_of[str(line.get("uuid"))] = self._turn_of.get(parent, "")
            yield line

    def begin(self, turn: str, prompt: Json) -> None:
        if prompt.get("uuid") and "parentUuid" in prompt:
            self._turn_of[str(prompt["uuid"])] = self._last = turn
            self._parents.setdefault(turn, str(prompt["parentUuid"] or ""))

    def rewound(self) -> set[str]:
        """The turns that have a sibling on the last one's branch, and all that followed them."""
        kept, turn = set(), self._last
        while turn in self._parents and turn not in kept:
            kept.add(turn)
            turn = self._turn_of.get(self._parents[turn], "")
        forks = {self._parents[turn] for turn in kept}
        rewound = set()
        for turn, parent in self._parents.items():
            if turn not in kept and (parent in forks or self._turn_of.get(parent) in rewound):
                rewound.add(turn)
        return rewound


def _hear(turn: TranscriptTurn, line: Json, blocks: list[Json]) -> None:
    """A prompt, or one that was queued while the turn ran."""
    queued = mapping(line.get("attachment"))
    turn.hear_of_job(queued.get("prompt") if queued else blocks)
    if queued.get("type") == "queued_command" and queued.get("commandMode") == "prompt":
        turn.hear(None if queued.get("isMeta") else queued.get("prompt"))
    elif not (queued or line.get("isMeta") or line.get("promptSource") == "system"):
        turn.hear(blocks)


def _follow(turn: TranscriptTurn, message: Json, at: str, replying: str | None) -> str | None:
    """A message has a line for each of its blocks. Takes and returns the id of the one that holds the reply."""
    blocks = blocks_of(message.get("content"))
    text = text_of(blocks)
    if text:
        earlier = turn.reply if replying and message.get("id") == replying else ""
        turn.reply, turn.answered_at = f"{earlier}\n{text}".strip(), at
        replying = message.get("id")
    for block in blocks:
        if block.get("type") == "tool_use":
            turn.note_call(block.get("name"), block.get("input"))
    return replying


def _begun(call: Json) -> Step:
    name = call.get("name")
    arguments = mapping(call.get("input"))
    if name in EDITORS:
        return Step("edited", text_field(arguments, "file_path") or text_field(arguments, "notebook_path"))
    if name in SHELLS and not arguments.get("run_in_background"):
        return Step("ran", text_field(arguments, "command"))
    return Step("found" if name in ("Agent", "Task") else "saw", "")


def _results(blocks: list[Json], calls: dict[str, Step], details: Json) -> Iterator[Step]:
    """A call that was refused or interrupted is an error too, but has no exit code."""
    for block in blocks:
        step = calls.pop(text_field(block, "tool_use_id"), Step("saw", ""))
        output = text_of(block.get("content"))
        if block.get("is_error"):
            if step.kind == "ran" and output.startswith("Exit code"):
                yield Step("failed", step.text, output)
        elif step.kind != "found":
            yield step._replace(output=output)
        elif not details.get("isAsync"):
            yield Step("found", text_of(details.get("content")) or output)


def _possible_parents(transcript: str, quiet_seconds: object) -> tuple[str, ...]:
    """A fork has no transcript until after its first prompt, and of its parent is told only when that last replied."""
    if not (transcript and isinstance(quiet_seconds, int | float)):
        return ()
    replied = time.time() - quiet_seconds
    with suppress(OSError, ValueError):
        changed = {str(path): path.stat().st_mtime for path in Path(transcript).parent.glob("*.jsonl")}
        later = tuple(path for path, at in changed.items() if at > replied - START_SECONDS and path != transcript)
        if len(later) <= MAX_PARENTS:
            return later
    return ()


HOST = ClaudeCode()
