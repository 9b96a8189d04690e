"""The past chats of Claude Code or Codex, each in its project. Their files are only read."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import get_args

from ...base.clock import timestamp
from ...base.text import encodable, safe_id
from ...errors import InputError
from ...importers.compact import CompactMap
from ...importers.pipeline import Report, Source
from ...importers.placing import Placing, repository_of_removed
from ...importers.reading import read_errors
from ...model.people import Origin, identify
from ...model.records import Record, Role, Terms, message_id
from ...settings.definitions import Settings
from ...store.archive import Archive
from ...store.projects import Projects
from ...store.writer import Copied, Writer
from ..demiurge.history import AUTOMATIC, UNFINISHED
from .prompts import project_folder
from .transcript_lines import Line, TranscriptTurn, claude_code_turns, codex_turns

DAMAGED = "lines that are not JSON"
ERASING = "turns that asked for something to be forgotten"

_FORMATS = {
    "claude-code": ("Claude Code", "projects/*/*.jsonl", claude_code_turns),
    "codex": ("Codex", "*sessions/**/rollout-*.jsonl", codex_turns),  # `archived_sessions` too
}


class NoTranscriptsError(InputError):
    """The host has kept none."""


class Transcripts(Source):
    def __init__(self, archive: Archive, projects: Projects, settings: Settings, host: str, folder: Path) -> None:
        self._archive, self._settings, self._host = archive, settings, host
        self._placing = Placing(projects, settings)
        title, pattern, self._turns = _FORMATS[host]
        self.name = f"{title}'s past chats"
        with read_errors(folder):
            self._files = sorted(filter(Path.is_file, folder.glob(pattern)), key=lambda path: path.stat().st_mtime)
        if not self._files:
            variable = "CODEX_HOME" if host == "codex" else "CLAUDE_CONFIG_DIR"
            raise NoTranscriptsError(
                f"{title} has no past chats in {folder}. If its folder is another, set {variable}."
            )

    def records(self, report: Report) -> Iterator[Record]:
        """A turn is known by its id alone, since a forked session's file repeats its parent's turns."""
        archive, stored, seen = (self._archive if self._archive.exists() else None), CompactMap(), CompactMap()
        for record in archive.inventory.records() if archive else ():
            if record.session.startswith(f"{self._host}:"):
                stored.count(f"{record.turn} {record.role}")
        find_repository = cache(repository_of_removed)
        for path in self._files:
            root = ""
            for turn in self._turns(_lines(path, report), path.stem):
                root = root or (turn.folder if self._host == "claude-code" else "")
                folder = project_folder(turn.folder, root)
                if folder:
                    folder = find_repository(folder, turn.branch) or folder
                origin = Origin(encodable(f"{self._host}:{turn.session}"), directory=folder)
                for record in () if seen.count(turn.name) else self._records(origin, turn, path, report):
                    if stored[f"{record.turn} {record.role}"]:
                        report.present += 1
                    elif archive and archive.tombstones.among(self._placing.ids(origin, record)):
                        report.forgotten += 1
                    else:
                        yield record

    def store(self, writer: Writer, records: Sequence[Record], terms: Terms | None) -> Iterator[Copied]:
        return super().store(writer, self._placing.placed(records), terms)

    def _records(self, origin: Origin, turn: TranscriptTurn, path: Path, report: Report) -> Iterator[Record]:
        if reason := AUTOMATIC if not turn.words else ERASING if turn.erased else "" if turn.reply else UNFINISHED:
            report.skipped[reason] += 1
        elif person := identify(origin, self._settings):
            self._placing.note(person, turn.remote)
            name, halves = (
                safe_id(turn.name),
                (("\n\n".join(turn.words), turn.asked_at), (turn.reply, turn.answered_at)),
            )
            for role, (said, at) in zip(get_args(Role), halves, strict=True):
                if text := report.cleaned(said, role, self._settings):
                    record_id = message_id(person.conversation, person.chat, name, role)
                    yield person.record(
                        record_id, "message", role, text, at=timestamp(at) or path.stat().st_mtime, turn=name
                    )


def _lines(path: Path, report: Report) -> Iterator[Line]:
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
                report.skipped[DAMAGED] += 1
