"""The past chats of Claude Code or Codex, each in its project. Their files are only read."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...base.clock import timestamp
from ...base.text import encodable
from ...importers.compact import CompactMap
from ...importers.history import AUTOMATIC, History, NoHistoryError, PastTurn
from ...importers.reading import read_errors
from ...model.people import Origin
from ...model.records import Role
from ...settings.definitions import Settings
from .prompts import project_folder
from .transcript_lines import Line, TranscriptTurn, claude_code_turns, codex_turns

DAMAGED = "lines that are not JSON"
ERASING = "turns that asked for something to be forgotten"

_FORMATS = {
    "claude-code": ("Claude Code", "projects/*/*.jsonl", claude_code_turns),
    "codex": ("Codex", "*sessions/**/rollout-*.jsonl", codex_turns),  # `archived_sessions` too
}


class Transcripts(History):
    def __init__(self, host: str, folder: Path) -> None:
        self._host = host
        title, pattern, self._turns = _FORMATS[host]
        self.name, self.chat_prefix = f"{title}'s past chats", f"{host}:"
        with read_errors(folder):
            self._files = sorted(filter(Path.is_file, folder.glob(pattern)), key=lambda path: path.stat().st_mtime)
        if not self._files:
            variable = "CODEX_HOME" if host == "codex" else "CLAUDE_CONFIG_DIR"
            raise NoHistoryError(f"{title} has no past chats in {folder}. If its folder is another, set {variable}.")

    def turns(self, settings: Settings, skipped: Counter[str]) -> Iterator[PastTurn]:
        seen = CompactMap()
        for path in self._files:
            root = ""
            for turn in self._turns(_lines(path, skipped), path.stem):
                root = root or (turn.folder if self._host == "claude-code" else "")
                if seen.count(turn.name):  # A forked chat's file repeats its parent's turns.
                    continue
                if not turn.words:
                    skipped[AUTOMATIC] += 1
                elif turn.erased:
                    skipped[ERASING] += 1
                else:
                    chat = encodable(self.chat_prefix + turn.session)
                    origin = Origin(chat, directory=project_folder(turn.folder, root))
                    yield PastTurn(origin, turn.name, _messages(turn, path), turn.branch, turn.remote)


def _messages(turn: TranscriptTurn, path: Path) -> list[tuple[Role, str, float]]:
    if not turn.reply:
        return []
    return [
        ("user", "\n\n".join(turn.words), timestamp(turn.asked_at) or path.stat().st_mtime),
        ("assistant", turn.reply, timestamp(turn.answered_at) or path.stat().st_mtime),
    ]


def _lines(path: Path, skipped: Counter[str]) -> Iterator[Line]:
    """A file that is being written ends in half a line, and the host deletes old ones by itself."""
    with read_errors(path), suppress(FileNotFoundError), path.open("rb") as file:
        for raw in filter(bytes.strip, file):
            try:
                line = json.loads(raw)
            except (ValueError, RecursionError):
                line = None
            if isinstance(line, dict):
                yield line
            else:
                skipped[DAMAGED] += 1
