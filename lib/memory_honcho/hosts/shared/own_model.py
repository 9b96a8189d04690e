"""`learn_with: host`: the agent's own command, with its user's sign-in and endpoint and nothing else of theirs."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...base.files import find_program
from ...errors import ModelError
from ...learning.agents import AgentModels
from ...learning.models import CALL_SECONDS, Completion, HostModel
from .. import names_with_model
from .hooks import HookHost
from .host import host_named
from .installation import installation_file
from .variables import Variables

# These would make the command a part of the chat whose hook started us.
_OF_CHAT = ("CLAUDECODE", "CLAUDE_PROJECT_", "CLAUDE_PLUGIN_", "CLAUDE_CODE_SESSION_", "CLAUDE_CODE_MESSAGING_")
# Hosts replace `@file` or `$skill` in a prompt with what it names.
_MENTION = re.compile(r"(?<!\w)@|\$")


@dataclass(frozen=True)
class _Models(AgentModels):
    sign_ins: Mapping[str, Variables]

    def for_owner(self, owner: str) -> HostModel | None:
        name = owner.partition(":")[0]
        host = host_named(name) if name in self.sign_ins and self.knows(owner) else None
        if isinstance(host, HookHost):
            return partial(_complete, host, self.sign_ins[name])
        return super().for_owner(owner)


def own_model(host: HookHost, sign_ins: Mapping[str, Variables]) -> AgentModels:
    """`sign_ins` has, by host, the environment of its latest hook. Each of those hosts reads its own chats."""

    def usual(_agent: str) -> HostModel | None:
        if not host.cannot_learn:
            return partial(_complete, host, dict(os.environ))
        others = [name for name in models.all_hosts if name in sign_ins]
        return models.for_owner(others[0]) if others else None

    models = _Models(host.name, usual, names_with_model(), sign_ins)
    return models


def refused_model(host: HookHost) -> HostModel:
    """For a command, where no host of the memory has a model: it says why, since no later turn would learn."""

    def refuse(_system: str, _prompt: str) -> str:
        raise host.refusal(host.cannot_learn)

    return refuse


def _complete(host: HookHost, environment: Variables, system: str, prompt: str) -> Completion:
    installed = installation_file(host.folder()).read().program
    path = environment.get("PATH")
    program = find_program(installed or host.command, path=path) or find_program(host.command, path=path)
    if not program:
        fix = "Run `memory-honcho setup`."
        raise ModelError(f"`{host.command}` was not found. {fix}", outage=True)
    # Chats are in JSON strings, where an escape is the same text to the model and nothing to the host.
    prompt = _MENTION.sub(lambda sign: f"\\u{ord(sign[0]):04x}", prompt)
    with tempfile.TemporaryDirectory() as empty:
        instructions = Path(empty, "instructions.txt")
        instructions.write_text(system, encoding="utf-8")
        text, usage = host.ask(partial(_run, program, empty, environment), instructions, prompt)
    return Completion.of(text, usage)


def _run(program: str, folder: str, environment: Variables, arguments: list[str], stdin: str, **variables: str) -> str:
    inherited = {key: value for key, value in environment.items() if not key.startswith(_OF_CHAT)}
    done = subprocess.run(
        [program, *arguments],
        input=stdin.encode(errors="replace"),
        capture_output=True,
        cwd=folder,
        env=inherited | {"PWD": folder} | variables,
        timeout=CALL_SECONDS - 10,
        check=False,
    )
    if done.returncode:  # What it said may quote the chat.
        name = Path(program).stem
        raise ModelError(f"`{name}` exited with {done.returncode}. Check its sign-in and its limits.")
    return done.stdout.decode(errors="replace")
