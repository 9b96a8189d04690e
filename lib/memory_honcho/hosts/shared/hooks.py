"""The description of a coding agent that runs a hook process for each event, and gets the tools over MCP.

`hook_events.py`, `hook_installer.py`, `transcripts.py` and `own_model.py` do the work for all such hosts.
"""

import json
import os
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from ...base.files import WINDOWS
from ...base.text import encodable
from ...errors import Check, ModelError
from ...model.people import Origin
from ...model.steps import Step, other_call
from ...settings.paths import Paths
from .host import Host
from .installation import ConfigEdit

if TYPE_CHECKING:
    from ...importers.history import History
    from .hook_installer import HookInstaller
    from .installer import Installer

Json = dict[str, Any]
Kind = Literal["start", "prompt", "tool_call", "step", "sub_agent", "reply", "end"]

NOTIFICATION = "<task-notification>"  # begins the prompt with which a host reports on a background job
MAX_CONTEXT = 10_000  # Past this, the model gets only a preview or the two ends.
# Seconds. The hooks keep to `recall_wait_ms` by themselves; these end one that the disk has stalled.
TIMEOUTS = {"SessionStart": 30, "UserPromptSubmit": 30, "SubagentStart": 30, "Stop": 30, "SessionEnd": 3}
STEP_TIMEOUT = 10
MAX_READ_BYTES = 32_000_000  # of one turn's transcript
MAX_LINE_BYTES = 2_000_000


class Event(NamedTuple):
    """What a hook was told, in our words."""

    kind: Kind | None
    name: str  # the host's own for it
    chat: str
    folder: str
    turn: str
    source: str  # of a start: `startup`, `resume`, `fork`, `compact` or `clear`
    prompt: str
    reply: str
    transcript: str = ""
    output: str = ""  # of a step: what a command printed
    paths: tuple[str, ...] = ()  # and the files that it edits
    call: str = ""  # the id of a call to one of our tools
    parents: tuple[str, ...] = ()  # of a fork: transcripts, one of which is its parent's
    scheduled: tuple[str, ...] = ()  # prompts that the host is going to send by itself


class CallIds(NamedTuple):
    """A call over MCP names either its chat and turn, or the id that a `tool_call` event has announced."""

    chat: str = ""
    turn: str = ""
    call: str = ""


class HookHost(Host):
    """The defaults are the format that Claude Code began, and other hosts have taken up."""

    rank = 1
    events: ClassVar[Mapping[str, Kind]] = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "PreToolUse": "tool_call",
        "PostToolUse": "step",
        "PostToolUseFailure": "step",
        "SubagentStart": "sub_agent",
        "Stop": "reply",
        "SessionEnd": "end",
    }
    turn_field: ClassVar[str] = ""  # of an event: the turn's id. With none, `following.py` tells the turns apart.
    tells_of_start: ClassVar[bool] = True  # If not, a prompt brings the guidance, and a transcript shows a compaction.
    root_variable: ClassVar[str] = ""  # names the folder in which the chat began
    transcripts: ClassVar[str] = ""  # a pattern for them, in its folder
    loads: ClassVar[tuple[str, ...]] = ()  # the files that it gives its model by itself, in lower case
    plugin: ClassVar[str] = ""  # the folder or file, in the host's, that is ours alone, if it loads one
    tools_file: ClassVar[str] = ""  # in the plugin; or with `tools_key`, a configuration in the host's folder
    tools_key: ClassVar[tuple[str, ...]] = ()
    allowing: ClassVar[str] = ""  # the change to its settings by which it runs the tools without asking
    last_words: ClassVar[str] = ""  # what the user has to do after `install`, if not to restart
    shakes_hands_late: ClassVar[bool] = False  # It tries MCP's newer protocol, and the older if we are slow to start.

    # A turn

    def read_event(self, sent: Json) -> Event:
        name = text_field(sent, "hook_event_name")
        is_sub_agents = text_field(sent, "agent_id") and name != "SubagentStart"  # Its prompt is a model's text.
        return Event(
            self.events.get(name),
            name,
            chat="" if is_sub_agents else text_field(sent, "session_id"),
            folder=text_field(sent, "cwd"),
            turn=text_field(sent, self.turn_field),
            source=text_field(sent, "source"),
            prompt=text_field(sent, "prompt"),
            reply=text_field(sent, "last_assistant_message"),
            transcript=text_field(sent, "transcript_path"),
            call=text_field(sent, "tool_use_id") or self.call_with(sent.get("tool_input")),
        )

    def output(self, event: Event, context: str, notices: list[str]) -> list[Json]:
        """The lines that a hook prints, to give `context` to the model and `notices` to the user."""
        output: Json = {}
        if context:
            output["hookSpecificOutput"] = {"hookEventName": event.name, "additionalContext": context}
        if notices:
            output["systemMessage"] = "\n".join(notices)
        return [output] if output else []

    def measure(self, text: str) -> int:
        """As the host counts it against `MAX_CONTEXT`."""
        return len(text.encode(errors="replace"))

    def fits(self, text: str) -> bool:
        return self.measure(text) < MAX_CONTEXT

    def chat(self, its_id: str) -> str:
        return f"{self.name}:{its_id}"

    def origin(self, chat: str, folder: str, first_folder: str | None = None) -> Origin:
        """A model that changes to a folder inside the project has not left it. A transcript gives `first_folder`."""
        root = ""
        if self.root_variable:
            root = os.environ.get(self.root_variable, "") if first_folder is None else first_folder
        if folder and root and Path(folder).is_relative_to(root):
            folder = root
        return Origin(self.chat(chat), directory=Path(folder) if folder else None)

    def tool_call(self, meta: object) -> CallIds:
        """From the `_meta` of an MCP request."""
        return CallIds()

    def call_with(self, arguments: object) -> str:
        """Stands for the id of a call that has none: its hook and its MCP request have the same arguments."""
        return self.name + json.dumps(arguments or {}, sort_keys=True)

    # Its past chats, and its model

    @abstractmethod
    def turns(self, lines: Iterable[Json], chat: str) -> Iterator["TranscriptTurn"]:
        """Those of one transcript, as the hooks would have seen them. `chat` is the file's name."""

    def past_transcripts(self) -> list[Path]:
        """The oldest first."""
        return oldest_first(self.folder().glob(self.transcripts))

    def folder_of(self, transcript: Path) -> str:
        """In which its chat ran, if its lines do not say."""
        return ""

    def end_of(self, transcript: str) -> int:
        """Where its next line is going to start; 0 if there is no such transcript."""
        with suppress(OSError, ValueError):
            if Path(transcript).is_file():  # Opening a pipe would wait for ever.
                return Path(transcript).stat().st_size
        return 0

    def lines_from(self, transcript: str, start: int) -> Iterator[Json]:
        """A line that is too long comes in pieces, which are no more JSON than one that is half written."""
        with suppress(OSError), Path(transcript).open("rb") as file:
            file.seek(start)
            while file.tell() < start + MAX_READ_BYTES:
                raw = file.readline(MAX_LINE_BYTES)
                if not raw:
                    return
                try:
                    line = json.loads(raw)
                except (ValueError, RecursionError):
                    continue
                if isinstance(line, dict):
                    yield line

    def own_prompt(self, lines: Iterable[Json], turn: str) -> str | None:
        """The words with which it began this turn by itself, as for a schedule. None until the turn is written."""
        return ""

    def summary_in(self, line: Json) -> str:
        """The summary with which it has compacted a chat, if this line of a transcript holds one."""
        return ""

    def noting_summaries(self, lines: Iterable[Json], summaries: list[tuple[str, str]]) -> Iterator[Json]:
        """Leaves the last summary, and its time, in `summaries`."""
        for line in lines:
            summary = self.summary_in(line)
            if summary:
                summaries[:] = [(summary, text_field(line, "timestamp"))]
            yield line

    def ask(self, run: Callable[..., str], instructions: Path, prompt: str) -> tuple[str, Json]:
        """Its model's reply and the usage, with no tools and nothing of the user's but their sign-in and endpoint.

        `run(arguments, stdin, **variables)` runs the host's command in the folder of `instructions`, a temporary one.
        """
        raise self.refusal(self.cannot_learn)

    def refusal(self, reason: str) -> ModelError:
        fix = "Name a model in learn_with to learn from its chats."
        return ModelError(f"`learn_with: host` is refused for {self.title}: {reason}. {fix}", outage=True)

    def history(self, paths: Paths) -> "History":
        from .transcripts import Transcripts

        return Transcripts(self)

    def notes_folder(self, paths: Paths) -> None:
        return None

    # Installing. `hook` and `tools` are the commands that the host is to run.

    def plugin_files(self, hook: list[str], tools: list[str] | None) -> Mapping[str, Json | str]:
        """By their paths in `plugin`. A plugin that is one file has only the empty path."""
        return {}

    def config_edits(self, hook: list[str]) -> list[ConfigEdit]:
        """In `config_file`."""
        return []

    def tools_entry(self, tools: list[str]) -> Json:
        return {"command": tools[0], "args": tools[1:]}

    def tools_defaults(self) -> Json:
        """More of that entry, unless the user has chosen otherwise there."""
        return {}

    def check_hooks(self, installer: "HookInstaller", program: Path) -> Check:
        """Whether the host is going to run them."""
        config = installer.read_config()
        if config.get("disableAllHooks"):
            return Check("hooks", "failed", f"disableAllHooks is set in {config.path}.", "Remove it there.")
        return Check("hooks", "ok", f"Nothing in {config.path} turns them off.")

    def installer_class(self) -> "type[Installer]":
        from .hook_installer import HookInstaller

        return HookInstaller


def oldest_first(files: Iterable[Path]) -> list[Path]:
    return sorted(filter(Path.is_file, files), key=lambda path: path.stat().st_mtime)


def link_sign_in(folder: Path, home: Path, names: Iterable[str]) -> None:
    """Makes `home`, with links to those of the files that `folder` has. A renewed sign-in must reach the user's."""
    home.mkdir()
    link = Path.hardlink_to if WINDOWS else Path.symlink_to  # There, a symbolic link takes a privilege.
    for name in names:
        if (folder / name).exists():
            link(home / name, (folder / name).resolve())


def patched_files(patch: str) -> tuple[str, ...]:
    """In the format of OpenAI's `apply_patch`."""
    return tuple(re.findall(r"(?m)^\*\*\* \w+ File: (.+)", patch))


def text_field(sent: Json, name: str) -> str:
    value = sent.get(name)
    return encodable(value) if isinstance(value, str) else ""


# A prompt that starts with one of these is the host's, a sub-agent's or another program's, to its end.
_AUTOMATIC = re.compile(
    r"""<(?:task-notification|local-command-\w+|command-(?:name|message)|bash-(?:input|stdout|stderr)|tick|channel
         |(?:teammate|agent|cross-session)-message|scheduled-task|<autonomous-loop[\w-]*|user-prompt-submit-hook
         |subagent_notification|turn_aborted|environment_context|user_instructions|user_shell_command|hook_prompt
         |heartbeat|goal_context|codex_\w+)[\s>]
       | \[Request[ ]interrupted[ ]by[ ]user | Stop[ ]hook[ ]feedback: | \#[ ]AGENTS\.md[ ]instructions""",
    re.VERBOSE,
)
_ADDED = re.compile(r"(?ms)^<(system-reminder|ide_opened_file|ide_selection|hook_context)>.*?(?:</\1>|\Z)")
_IDE_START, _IDE_END = "# Context from my IDE setup:", "## My request for Codex:"


def typed_words(prompt: str) -> str:
    """Empty if nobody spoke."""
    words = (_ADDED.sub("", prompt) if "<" in prompt else prompt).strip()
    if words.startswith(_IDE_START):
        words = words.rpartition(_IDE_END)[2].strip()
    return "" if _AUTOMATIC.match(words) else words


@dataclass
class TranscriptTurn:
    chat: str
    name: str
    folder: str
    asked_at: str
    words: list[str] = field(default_factory=list)  # none if the host began it
    reply: str = ""  # the last, as a hook is given it; none if the turn did not end in one
    answered_at: str = ""
    erased: bool = False  # It called on memory to forget, so it may name what was forgotten.
    branch: str = ""
    remote: str = ""
    steps: list[Step] = field(default_factory=list)
    was_stopped: bool = False  # by the user, or by its model's failure
    is_report: bool = False  # The host began it with word of a background job.

    @property
    def is_running(self) -> bool:
        """Then a further prompt joins it."""
        return bool(self.words) and not (self.reply or self.was_stopped)

    def hear(self, content: object) -> None:
        words = typed_words(text_of(content))
        if words:
            self.words.append(words)
        self.go_on()
        self.was_stopped = text_of(content).startswith("[Request interrupted by user")

    def hear_of_job(self, content: object) -> None:
        notification = text_of(content)
        if notification.startswith(NOTIFICATION):
            self.is_report = not self.words
            result = notification.partition("<result>")[2].rpartition("</result>")[0]
            if result:
                self.steps.append(Step("found", result))

    def go_on(self) -> None:
        """What seemed to be the reply was a remark."""
        if self.reply:
            self.steps.append(Step("said", self.reply))
        self.reply, self.was_stopped = "", False

    def note_call(self, name: object, arguments: object) -> None:
        self.go_on()
        if other_call(name, mapping(arguments), "").kind == "erased":
            self.erased = True


def with_reports(turns: Iterable[TranscriptTurn]) -> Iterator[TranscriptTurn]:
    """What an agent does and says on word of a background job counts among the steps of the turn before."""
    last = None
    for turn in turns:
        if last and turn.is_report:
            last.steps += [*turn.steps, Step("found", turn.reply)]
            last.erased |= turn.erased
            continue
        if last:
            yield last
        last = turn
    if last:
        yield last


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def blocks_of(content: object) -> list[Json]:
    return list(map(mapping, content)) if isinstance(content, list) else [{"type": "text", "text": content}]


def text_of(content: object) -> str:
    return "\n".join(block["text"] for block in blocks_of(content) if isinstance(block.get("text"), str))
