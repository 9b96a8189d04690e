"""A coding agent's prompt, live or in a transcript: which words its user typed, and in which project."""

import re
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


def project_folder(folder: str, root: str) -> Path | None:
    """A model that changes to a folder inside the project has not left it."""
    return Path(root if root and Path(folder).is_relative_to(root) else folder) if folder else None
