"""Turns Demiurge's events into calls on `Memory`."""

import json
import re
from asyncio import AbstractEventLoop
from functools import partial
from pathlib import Path
from typing import Any

from ...api.memory import Memory
from ...capture.demiurge_origins import enabled_channels, event_log, origin_of
from ...learning.agents import AgentModels, note_owner
from ...model.identity import Origin
from .host_model import complete
from .transcript import HISTORY_MESSAGES, Opening, transcribe

MAX_OPEN_TURNS = 1_000

# Demiurge takes what follows these for a secret, and blanks it wherever it stands in the result. One
# character of each is written as a JSON escape: the same text to a parser, and nothing to the host.
_SETS_OFF_REDACTION = re.compile(
    r"""(?:token|key|authorization|cookie|credential|password|passwd|secret)\s{0,200}+(?P<sign>[=:])
        | (?:https?|wss?|ftp):(?P<slash>/)
        | -(?P<dash>-)(?=access|api|authorization|cookie|credential|passw|private|secret|token)""",
    re.IGNORECASE | re.VERBOSE,
)


def _escape_last(found: re.Match[str]) -> str:
    return found[0][:-1] + ("\\/" if found["slash"] else f"\\u{ord(found[0][-1]):04x}")


class DemiurgeAdapter:
    def __init__(self, home: Path, core: str) -> None:
        self.memory = Memory(home, core)
        self._paths = self.memory.paths
        self._open: dict[str, Opening] = {}

    def guidance(self, session: str, workspace: str | None) -> str:
        # Bootstrap knows no sender, and its text stays for the whole session.
        alone = not enabled_channels(self._paths)
        return self.memory.guidance(
            Origin(session, directory=Path(workspace) if workspace else None) if alone else None
        )

    def lend_model(self, ctx: Any, loop: AbstractEventLoop) -> None:
        if self.memory.settings.learn_with == "host":
            self.memory.use_host_model(AgentModels("demiurge", lambda _agent: partial(complete, ctx, loop)))

    def recall(self, turn: Any, turn_input: Any, history: Any) -> tuple[str, str, list[str]]:
        """The block, the role to add it under, and notices."""
        opening = self._open[turn.turn_id] = Opening.of(turn_input, event_log(self._paths.home, turn.session_id))
        for failed in list(self._open)[:-MAX_OPEN_TURNS]:
            self._open.pop(failed, None)
        origin = origin_of(turn.metadata, turn.session_id, turn_input.workspace)
        # The archive has the session's last messages, and is quicker to ask than the host, unless capture is off.
        settings = self.memory.settings
        recent = None if settings.capture else [said.content for said in self._read(history) or () if said.content]
        recall = self.memory.recall(origin, turn_input.raw_text, recent=recent)
        opening.block = recall.text if settings.recall_placement == "user" else ""
        return recall.text, settings.recall_placement, self.memory.notices(origin, recall)

    def store(self, turn: Any, output: Any, history: Any) -> list[str]:
        origin = origin_of(turn.metadata, turn.session_id, output.workspace)
        opening, log = self._open.pop(turn.turn_id, Opening()), event_log(self._paths.home, turn.session_id)
        asked, answered = transcribe(turn, opening, output.response_text, log, lambda: self._read(history))
        note_owner(self._paths, origin.session, "demiurge")
        self.memory.remember(origin, [*opening.attachments, asked], answered, turn=turn.turn_id, asked_at=opening.at)
        return self.memory.notices(origin)

    def run_tool(self, turn: Any, workspace: Path | None, name: str, arguments: object) -> dict[str, Any]:
        result = self.memory.run_tool(origin_of(turn.metadata, turn.session_id, workspace), name, arguments)
        content = _SETS_OFF_REDACTION.sub(_escape_last, json.dumps(result, ensure_ascii=False))
        return {"content": content, "is_error": "error" in result}

    def _read(self, history: Any) -> list[Any] | None:
        """The session's last messages, or None if the host fails to give them, as when its database is busy."""
        with self.memory.guard("reading Demiurge's history"):
            return list(history.recent_messages(HISTORY_MESSAGES, roles={"user", "assistant"}))
        return None
