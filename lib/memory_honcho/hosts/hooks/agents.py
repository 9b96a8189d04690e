"""What tells the coding agents apart."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from ...model.people import Origin
from .prompts import project_folder

MAX_CONTEXT = 10_000  # Past this, the model gets only a preview or the two ends.


@dataclass(frozen=True)
class CodingAgent:
    name: str  # as `--host` has it
    turn_field: str
    measure: Callable[[str], int]
    root_variable: str = ""  # names the folder in which the session began

    def fits(self, text: str) -> bool:
        return self.measure(text) < MAX_CONTEXT

    def origin(self, session: str, folder: str) -> Origin:
        root = os.environ.get(self.root_variable, "") if self.root_variable else ""
        return Origin(self.session(session), directory=project_folder(folder, root))

    def session(self, session: str) -> str:
        return f"{self.name}:{session}"


CLAUDE_CODE = CodingAgent(
    "claude-code", "prompt_id", lambda text: len(text.encode("utf-16-le", "replace")) // 2, "CLAUDE_PROJECT_DIR"
)
CODEX = CodingAgent("codex", "turn_id", lambda text: len(text.encode(errors="replace")))
AGENTS = {agent.name: agent for agent in (CLAUDE_CODE, CODEX)}
