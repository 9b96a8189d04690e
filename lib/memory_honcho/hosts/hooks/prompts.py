"""A coding agent's prompt, live or in a transcript: which words its user typed, and in which project."""

import json
import re
from contextlib import suppress
from pathlib import Path

# A prompt that starts with one of these is the host's, a sub-agent's or another program's, to its end.
_AUTOMATIC = re.compile(
    r"""<(?:task-notification|local-command-\w+|command-(?:name|message)|bash-(?:input|stdout|stderr)|tick|channel
         |(?:teammate|agent|cross-session)-message|scheduled-task|<autonomous-loop[\w-]*|user-prompt-submit-hook
         |subagent_notification|turn_aborted|environment_context|user_instructions|user_shell_command|hook_prompt
         |heartbeat|goal_context|codex_\w+)[\s>]
       | \[Request[ ]interrupted[ ]by[ ]user | Stop[ ]hook[ ]feedback: | \#[ ]AGENTS\.md[ ]instructions""",
    re.VERBOSE,
)
_ADDED = re.compile(r"^<(system-reminder|ide_opened_file|ide_selection)>.*?(?:</\1>|\Z)", re.MULTILINE | re.DOTALL)
_IDE_START, _IDE_END = "# Context from my IDE setup:", "## My request for Codex:"


def typed_words(prompt: str) -> str:
    """Empty if nobody spoke."""
    words = (_ADDED.sub("", prompt) if "<" in prompt else prompt).strip()
    if words.startswith(_IDE_START):
        words = words.rpartition(_IDE_END)[2].strip()
    return "" if _AUTOMATIC.match(words) else words


def host_prompt(transcript: Path, turn: str) -> str:
    """The words with which Claude Code began this turn by itself, as for a schedule, if it did.

    A prompt's event does not say so, and its line is written only after that hook has run. `session_crons` gives
    warning of some, but leaves out those that outlast a session.
    """
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError), transcript.open("rb") as lines:
        name = turn.encode()
        for line in (json.loads(raw) for raw in lines if name in raw and b'"promptSource"' in raw):
            if line["type"] == "user" and line.get("promptId") == turn:
                content = line["message"]["content"]
                return typed_words(content) if line["promptSource"] == "system" and isinstance(content, str) else ""
    return ""


def project_folder(folder: str, root: str) -> Path | None:
    """A model that changes to a folder inside the project has not left it."""
    return Path(root if root and Path(folder).is_relative_to(root) else folder) if folder else None
