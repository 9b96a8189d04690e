"""The past chats of a host with hooks, each in its project. Their files are only read."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from ...base.clock import timestamp
from ...base.text import encodable
from ...capture.steps import summary_text, worklog_text
from ...cleaning.redaction import Redactor
from ...errors import InputError
from ...importers.compact import CompactMap
from ...importers.history import AUTOMATIC, History, NoHistoryError, PastTurn
from ...importers.json_items import MAX_ITEM_CHARS, require_few_values
from ...importers.reading import BadRecord, read_errors
from ...model.records import Role
from ...model.steps import SUMMARY_TURN
from ...settings.definitions import Settings
from ...settings.paths import Paths
from .. import NAMES
from .hooks import HookHost, Json, TranscriptTurn, oldest_first, with_reports
from .host import all_hosts, host_named

DAMAGED = "lines that are not JSON"
SAMPLED_LINES = 200
ERASING = "turns that asked for something to be forgotten"


class Transcripts(History):
    def __init__(self, host: HookHost, files: list[Path] | None = None) -> None:
        """With no `files`, all in the host's folder."""
        self._host = host
        self.name, self.chat_prefix = f"{host.title}'s past chats", host.chat("")
        self.names_live_turns = bool(host.turn_field)  # type: ignore[misc]
        folder = host.folder()
        with read_errors(folder):
            self._files = oldest_first(files) if files else host.past_transcripts()
        if not self._files:
            fix = f"If its folder is another, set {host.folder_variable}."
            raise NoHistoryError(f"{host.title} has no past chats in {folder}. {fix}")

    def turns(self, settings: Settings, skipped: Counter[str]) -> Iterator[PastTurn]:
        seen = CompactMap()
        for path in self._files:
            first_folder, origin, has_erased, redactor = "", None, False, Redactor()
            summaries: list[tuple[str, str]] = []
            lines = _lines(path, skipped) if self._host.transcripts else self._host.lines_from(str(path), 0)
            for turn in with_reports(self._host.turns(self._host.noting_summaries(lines, summaries), path.stem)):
                turn.folder = turn.folder or self._host.folder_of(path)
                has_erased = has_erased or turn.erased
                first_folder = first_folder or turn.folder
                place = self._host.origin(encodable(turn.chat), turn.folder, first_folder)
                worklog = _worklog(turn, place.directory, settings, redactor)  # One that is left out has secrets too.
                if seen.count(turn.name):  # A forked chat's file repeats its parent's turns.
                    continue
                if not turn.words:
                    skipped[AUTOMATIC] += 1
                elif turn.erased:
                    skipped[ERASING] += 1
                else:
                    origin, messages = place, _messages(turn, path)
                    yield PastTurn(origin, turn.name, messages, turn.branch, turn.remote, worklog, redactor)
            for summary, at in summaries:
                text = summary_text(summary, settings, redactor)
                if origin and text and not has_erased:
                    yield PastTurn(origin, SUMMARY_TURN, [], worklog=(text, timestamp(at)))


def past_chats(name: str, paths: Paths, folder: Path | None) -> History:
    """The reader of a host's chats: those in its own folder, or else in the one that is given."""
    if name not in NAMES:
        raise InputError(f"{name} is no host. Give one of {', '.join(NAMES)}.")
    host = host_named(name)
    if folder is None:
        return host.history(paths)
    if not (isinstance(host, HookHost) and host.transcripts):
        raise InputError(f"{host.title} keeps no transcripts in files.")
    with read_errors(folder):
        files = list(folder.expanduser().glob(host.transcripts))
    if not files:
        raise NoHistoryError(f"{host.title} has no past chats in {folder}.")
    return Transcripts(host, files)


def transcripts_at(path: Path) -> list[History]:
    """What a path holds: it may be a transcript, a folder of them, or a copy of a host's folder or a part of that."""
    found: list[History] = []
    for host in all_hosts():
        if not (isinstance(host, HookHost) and host.transcripts):
            continue
        files = [path] if path.suffix.lower() == ".jsonl" else []
        if path.is_dir():
            parts = host.transcripts.split("/")
            patterns = {host.transcripts, parts[-1], *(["/".join(parts[1:])] if path.name == parts[0] else [])}
            files = list({file for pattern in patterns for file in path.glob(pattern)})
        if any(_is_transcript(file, host) for file in files):
            found.append(Transcripts(host, files))
    return found


def _is_transcript(file: Path, host: HookHost) -> bool:
    lines = islice(_lines(file, Counter()), SAMPLED_LINES)
    return file.is_file() and any(turn.folder or host.folder_of(file) for turn in host.turns(lines, file.stem))


def _worklog(
    turn: TranscriptTurn, folder: Path | None, settings: Settings, redactor: Redactor
) -> tuple[str, float] | None:
    prompt = "\n\n".join(turn.words)
    text = worklog_text(
        turn.steps, settings, redactor, prompt=prompt, reply=turn.reply, branch=turn.branch, folder=folder
    )
    return (text, timestamp(turn.asked_at)) if text else None


def _messages(turn: TranscriptTurn, path: Path) -> list[tuple[Role, str, float]]:
    if not turn.reply:
        return []
    return [
        ("user", "\n\n".join(turn.words), timestamp(turn.asked_at) or path.stat().st_mtime),
        ("assistant", turn.reply, timestamp(turn.answered_at) or path.stat().st_mtime),
    ]


def _lines(path: Path, skipped: Counter[str]) -> Iterator[Json]:
    """A file that is being written ends in half a line, and the host deletes old ones by itself."""
    with read_errors(path), suppress(FileNotFoundError), path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, raw in enumerate(iter(partial(file.readline, MAX_ITEM_CHARS + 1), ""), 1):
            if len(raw) > MAX_ITEM_CHARS:
                raise InputError(f"{path}, line {number}: it has over {MAX_ITEM_CHARS:,} characters. Remove it.")
            if raw.isspace():
                continue
            try:
                require_few_values(raw)
                line = json.loads(raw)
            except BadRecord as problem:
                raise InputError(f"{path}, line {number}: {problem}") from None
            except (ValueError, RecursionError):
                line = None
            if isinstance(line, dict):
                yield line
            else:
                skipped[DAMAGED] += 1
