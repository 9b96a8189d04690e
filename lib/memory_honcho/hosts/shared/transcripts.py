"""The past chats of a host with hooks, each in its project. Their files are only read."""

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
from ...model.records import Role
from ...settings.definitions import Settings
from .hooks import HookHost, Json, TranscriptTurn

DAMAGED = "lines that are not JSON"
ERASING = "turns that asked for something to be forgotten"


class Transcripts(History):
    def __init__(self, host: HookHost) -> None:
        self._host = host
        self.name, self.chat_prefix = f"{host.title}'s past chats", host.chat("")
        folder = host.folder()
        with read_errors(folder):
            files = filter(Path.is_file, folder.glob(host.transcripts))
            self._files = sorted(files, key=lambda path: path.stat().st_mtime)
        if not self._files:
            fix = f"If its folder is another, set {host.folder_variable}."
            raise NoHistoryError(f"{host.title} has no past chats in {folder}. {fix}")

    def turns(self, settings: Settings, skipped: Counter[str]) -> Iterator[PastTurn]:
        seen = CompactMap()
        for path in self._files:
            first_folder = ""
            for turn in self._host.turns(_lines(path, skipped), path.stem):
                first_folder = first_folder or turn.folder
                if seen.count(turn.name):  # A forked chat's file repeats its parent's turns.
                    continue
                if not turn.words:
                    skipped[AUTOMATIC] += 1
                elif turn.erased:
                    skipped[ERASING] += 1
                else:
                    origin = self._host.origin(encodable(turn.chat), turn.folder, first_folder)
                    yield PastTurn(origin, turn.name, _messages(turn, path), turn.branch, turn.remote)


def _messages(turn: TranscriptTurn, path: Path) -> list[tuple[Role, str, float]]:
    if not turn.reply:
        return []
    return [
        ("user", "\n\n".join(turn.words), timestamp(turn.asked_at) or path.stat().st_mtime),
        ("assistant", turn.reply, timestamp(turn.answered_at) or path.stat().st_mtime),
    ]


def _lines(path: Path, skipped: Counter[str]) -> Iterator[Json]:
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
