"""OpenCode's chats are in one database. A chat's transcript is named as if it were a file inside that."""

import json
import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...base.clock import utc_time
from ...errors import Check, InputError, ModelError
from ...model.steps import Step
from ...settings.sources import read_first
from ..shared.hooks import Event, HookHost, Json, TranscriptTurn, mapping, patched_files, text_field, text_of
from ..shared.installation import FOLDER, lookup
from ..shared.variables import folder_named_by

if TYPE_CHECKING:
    from ..shared.hook_installer import HookInstaller

_MESSAGES = """
    SELECT message.id, message.time_created, session.directory, message.data FROM message
    JOIN session ON session.id = session_id WHERE session_id = ? AND message.time_created > ?
    ORDER BY message.time_created, message.id
"""
_LAST_TIME = "SELECT max(time_created) FROM message WHERE session_id = ?"
_LAST_MODEL = """
    SELECT json_extract(data, '$.model.providerID') || '/' || json_extract(data, '$.model.modelID') FROM message
    WHERE json_extract(data, '$.role') = 'user' ORDER BY time_created DESC LIMIT 1
"""
# All that is taken from the user's configuration: which models there are, where, and how to sign in.
_ASKING_KEYS = ("model", "provider", "enabled_providers", "disabled_providers")
_ASKING_VARIABLES = {
    **{f"OPENCODE_DISABLE_{name}": "1" for name in ("PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS", "AUTOUPDATE")},
    "OPENCODE_PERMISSION": '{"*": "deny"}',
    "OPENCODE_AUTO_SHARE": "0",
    "OPENCODE_DB": ":memory:",
    "npm_config_offline": "true",  # It would fetch a package for each new folder.
}


class OpenCode(HookHost):
    name, title, command = "opencode", "OpenCode", "opencode"
    folder_variable, usual_folder = "XDG_CONFIG_HOME", "~/.config"
    config_file = "opencode.json"
    turn_field = "turn_id"
    tells_of_start = False
    loads = ("agents.md",)
    plugin = f"plugins/{FOLDER}.js"

    def folder(self) -> Path:
        return (folder_named_by(self.folder_variable, self.usual_folder) / "opencode").resolve()

    def read_event(self, sent: Json) -> Event:
        event = super().read_event(sent)
        return event._replace(
            transcript=str(_database() / event.chat),
            output=text_field(sent, "error"),
            paths=_edited(mapping(sent.get("tool_input"))),
        )

    def past_transcripts(self) -> list[Path]:
        if not _database().is_file():
            return []
        chats = _rows(_database(), "SELECT id FROM session WHERE parent_id IS NULL ORDER BY time_created")
        return [_database() / chat for (chat,) in chats]

    def end_of(self, transcript: str) -> int:
        """The time of its last message."""
        path = Path(transcript)
        with suppress(InputError):
            return _rows(path.parent, _LAST_TIME, path.name)[0][0] or 0
        return 0

    def lines_from(self, transcript: str, start: int) -> Iterator[Json]:
        """One for each message, with its parts."""
        path = Path(transcript)
        with suppress(sqlite3.Error, ValueError), _connect(path.parent) as db:
            for name, at, folder, data in db.execute(_MESSAGES, (path.name, start)):
                parts = db.execute("SELECT data FROM part WHERE message_id = ? ORDER BY id", (name,))
                own = {"id": name, "timestamp": utc_time(at / 1000).isoformat(), "folder": folder}
                yield mapping(json.loads(data)) | own | {"parts": [mapping(json.loads(part)) for (part,) in parts]}

    def turns(self, lines: Iterable[Json], chat: str) -> Iterator[TranscriptTurn]:
        turn, busy_until = None, 0
        for line in lines:
            said = [part for part in line["parts"] if part.get("type") == "text" and not part.get("synthetic")]
            if line.get("role") == "user" and said:
                was_queued = (lookup(line, "time", "created") or 0) < busy_until
                if not (turn and was_queued):
                    if turn:
                        yield turn
                    turn = TranscriptTurn(chat, line["id"], line["folder"], line["timestamp"])
                turn.hear(said)
            elif turn and line.get("role") == "assistant" and not line.get("summary"):
                busy_until = lookup(line, "time", "completed") or 0
                _follow(turn, line)
        if turn:
            yield turn

    def summary_in(self, line: Json) -> str:
        if line.get("summary") is not True:
            return ""
        return text_of([part for part in line["parts"] if part.get("type") == "text"])

    def ask(self, run: Callable[..., str], instructions: Path, prompt: str) -> tuple[str, Json]:
        """It sends the AGENTS.md of its folder whatever the agent is, so the call gets a folder of its own."""
        folder = self.folder()
        home = instructions.with_name("opencode")
        home.mkdir()
        variables = _ASKING_VARIABLES | {"XDG_CONFIG_HOME": str(home.parent)}
        for name in ("config.json", "opencode.json", "opencode.jsonc"):
            (home / name).write_text(json.dumps(self._models_in(folder / name)), encoding="utf-8")
        if os.environ.get("OPENCODE_CONFIG_DIR"):
            raise self.refusal("OPENCODE_CONFIG_DIR is set")
        config = self._models_in(Path(os.environ["OPENCODE_CONFIG"])) if os.environ.get("OPENCODE_CONFIG") else {}
        agent = {"mode": "primary", "prompt": f"{{file:{instructions.as_posix()}}}", "permission": {"*": "deny"}}
        config |= {"agent": {FOLDER: agent}, "share": "disabled", "snapshot": False, "compaction": {"auto": False}}
        variables["OPENCODE_CONFIG"] = str(home / "asking.json")
        (home / "asking.json").write_text(json.dumps(config), encoding="utf-8")
        merged = json.loads(run(["debug", "config", "--pure"], "", **variables))
        if merged.get("instructions") or merged.get("mcp"):
            raise self.refusal("it has instructions or servers for every call, from ~/.opencode or an organisation")
        model = merged.get("model") or _last_model()  # Left to itself, it would choose its maker's free one.

        arguments = ["run", "--pure", "--title", FOLDER, "--agent", FOLDER, "--model", model, "--format", "json"]
        text, tokens = "", 0
        for line in run(arguments, prompt, **variables).strip().split("\n"):
            match json.loads(line):
                case {"type": "text", "part": {"text": said}}:
                    text = said
                case {"type": "step_finish", "part": {"tokens": {"total": total}}}:
                    tokens += total
                case {"type": "error"}:
                    raise ModelError("OpenCode's model failed. Check its sign-in and its limits.")
        return text, {"total_tokens": tokens}

    def _models_in(self, file: Path) -> Json:
        """`debug config` would give them too, but with stars for the keys."""
        from ..shared import json5

        try:
            text = read_first(file).decode() or "{}"
            text = re.sub(r"\{file:(?![~/]|\w:)", lambda _: f"{{file:{file.parent.as_posix()}/", text)
            config = mapping(json5.parse(text).value)
        except (InputError, ValueError):
            raise self.refusal(f"{file} cannot be read, so its model's address is not known") from None
        return {key: config[key] for key in _ASKING_KEYS if key in config}

    def plugin_files(self, hook: list[str], tools: list[str] | None) -> dict[str, Json | str]:
        commands = f"const HOOK = {json.dumps(hook)};\nconst TOOLS = {json.dumps(tools)};\n"
        return {"": commands + Path(__file__).with_name("plugin.js").read_text(encoding="utf-8")}

    def check_hooks(self, installer: "HookInstaller", program: Path) -> Check:
        if not installer.find_host()[1].startswith("1."):
            return Check("hooks", "failed", "Only OpenCode 1 loads this plugin.", "Use that, or upgrade memory-honcho.")
        return Check("hooks", "ok", "It loads the plugin, unless it is run with --pure.")


def _database() -> Path:
    data = folder_named_by("XDG_DATA_HOME", "~/.local/share") / "opencode"
    return (data / (os.environ.get("OPENCODE_DB") or "opencode.db")).absolute()


def _connect(database: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True, timeout=1))


def _rows(database: Path, query: str, *values: str) -> list[Any]:
    try:
        with _connect(database) as db:
            return db.execute(query, values).fetchall()
    except sqlite3.Error as error:
        raise InputError(f"Cannot read {database}: {error}.") from None


def _last_model() -> str:
    with suppress(InputError, IndexError):
        return str(_rows(_database(), _LAST_MODEL)[0][0])
    raise ModelError("OpenCode has no usual model yet. Set `model` in its opencode.json.", outage=True)


def _follow(turn: TranscriptTurn, message: Json) -> None:
    turn.go_on()
    for part in message["parts"]:
        state = mapping(part.get("state"))
        if part.get("type") == "text":
            turn.reply, turn.answered_at = f"{turn.reply}\n{text_field(part, 'text')}".strip(), message["timestamp"]
        if part.get("type") == "tool":
            turn.note_call(part.get("tool"), state.get("input"))
        if state.get("status") == "completed":
            turn.steps += _steps(part.get("tool"), state)
    if message.get("error") or not message.get("finish"):
        turn.go_on()
        turn.was_stopped = bool(message.get("error"))


def _steps(tool: object, state: Json) -> list[Step]:
    arguments = mapping(state.get("input"))
    output = text_field(state, "output")
    code = lookup(state, "metadata", "exit")
    if tool == "bash" and code is not None:
        return [Step("failed" if code else "ran", text_field(arguments, "command"), output)]
    if tool in ("edit", "write", "apply_patch"):
        return [Step("edited", path) for path in _edited(arguments)]
    if tool == "task":
        return [Step("found", output.partition("<task_result>")[2].rpartition("</task_result>")[0])]
    return [Step("saw", "", output)]


def _edited(arguments: Json) -> tuple[str, ...]:
    path = text_field(arguments, "filePath")
    return (path,) if path else patched_files(text_field(arguments, "patchText"))


HOST = OpenCode()
