"""`learn_with: host`: the agent's own command, with its user's sign-in and endpoint and nothing else of theirs."""

import os
import re
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from ...errors import ModelError
from ...learning.agents import AgentModels
from ...learning.models import CALL_SECONDS, Completion
from .. import NAMES
from .hooks import HookHost
from .installation import installation_file

# These would make the command a part of the chat whose hook started us.
_OF_CHAT = ("CLAUDECODE", "CLAUDE_PROJECT_", "CLAUDE_PLUGIN_", "CLAUDE_CODE_SESSION_", "CLAUDE_CODE_MESSAGING_")
# Hosts replace `@file` or `$skill` in a prompt with what it names.
_MENTION = re.compile(r"(?<!\w)@|\$")


def own_model(host: HookHost) -> AgentModels:
    return AgentModels(host.name, lambda _agent: partial(_complete, host), NAMES)


def _complete(host: HookHost, system: str, prompt: str) -> Completion:
    installed = installation_file(host.folder()).read().program
    program = shutil.which(installed or host.command) or shutil.which(host.command)
    if not program:
        fix = f"Run `memory-honcho install --host {host.name}` again."
        raise ModelError(f"`{host.command}` was not found. {fix}", outage=True)
    # Chats are in JSON strings, where an escape is the same text to the model and nothing to the host.
    prompt = _MENTION.sub(lambda sign: f"\\u{ord(sign[0]):04x}", prompt)
    with tempfile.TemporaryDirectory() as empty:
        instructions = Path(empty, "instructions.txt")
        instructions.write_text(system, encoding="utf-8")
        text, usage = host.ask(partial(_run, program, empty), instructions, prompt)
    return Completion.of(text, usage)


def _run(program: str, folder: str, arguments: list[str], stdin: str, **variables: str) -> str:
    done = subprocess.run(
        [program, *arguments],
        input=stdin.encode(errors="replace"),
        capture_output=True,
        cwd=folder,
        env={key: value for key, value in os.environ.items() if not key.startswith(_OF_CHAT)} | variables,
        timeout=CALL_SECONDS - 10,
        check=False,
    )
    if done.returncode:  # What it said may quote the chat.
        name = Path(program).stem
        raise ModelError(f"`{name}` exited with {done.returncode}. Check its sign-in and its limits.")
    return done.stdout.decode(errors="replace")
