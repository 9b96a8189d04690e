"""Follows each chat's transcript from the start of its last turn, to keep that turn's steps."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...api.hooked import EventMemory
from ...base.clock import timestamp
from ...base.repositories import branch_of, repository_of
from ...errors import BusyError, StorageError
from ...model.people import Origin
from ...model.steps import RUNNING_SECONDS, Reading
from .hooks import NOTIFICATION, Event, HookHost, Json, with_reports
from .host import host_named

MAX_READ_BYTES = 32_000_000  # of one turn
MAX_LINE_BYTES = 2_000_000


def follow(memory: EventMemory, host: HookHost, event: Event, origin: Origin) -> None:
    """Whatever goes wrong here costs the steps, and never the turn."""
    with memory.guard("keeping a turn's steps"), suppress(StorageError):  # Storing the turn tells of a bad disk.
        reading = next(iter(memory.readings(origin.session)), None)
        if reading and event.kind == "reply":
            reading = replace(reading, branch=branch_of(origin.directory), is_answered=True, size=0)
        if reading:
            with memory.guard("reading a transcript"), suppress(BusyError):  # Then the next event reads it again.
                reading = _read(memory, reading, event.reply, is_ours=True)
        is_new_turn = event.kind == "prompt" and not event.prompt.startswith(NOTIFICATION)
        if not reading or (is_new_turn and reading.turn != event.turn):
            reading = replace(_begun(host, event, origin), has_erased=bool(reading and reading.has_erased))
        memory.note_reading(reading if event.kind == "start" else replace(reading, active=time.time()))


def catch_up(memory: EventMemory, origin: Origin) -> None:
    """No hook tells of an interruption, so a chat looks at the unanswered turns of the others in its project."""
    with memory.guard("looking for interrupted turns"), suppress(BusyError):
        for reading in memory.readings():
            is_open = reading.turn and not reading.is_answered and reading.chat != origin.session
            if is_open and _root(Path(reading.folder)) == _root(origin.directory or Path()):
                read = _read(memory, reading, "", is_ours=False)
                if read != reading and read.active == 0:  # A running chat's own hooks may be writing it.
                    memory.note_reading(read)


def _begun(host: HookHost, event: Event, origin: Origin) -> Reading:
    """Codex may compact a resumed chat before it tells of its start, so a start looks back a little."""
    folder, branch, size = str(origin.directory or ""), branch_of(origin.directory), _size(event.transcript)
    if event.kind == "start":
        return Reading(
            origin.session, host.name, event.transcript, folder, branch, "", max(size - MAX_LINE_BYTES, 0), 0
        )
    return Reading(origin.session, host.name, event.transcript, folder, branch, event.turn, size, size)


def _read(memory: EventMemory, reading: Reading, reply: str, *, is_ours: bool) -> Reading:
    size, settings = _size(reading.transcript), memory.settings
    host = host_named(reading.host)
    if size in (0, reading.size) or not (settings.capture and settings.capture_steps and isinstance(host, HookHost)):
        return reading
    origin = Origin(reading.chat, directory=Path(reading.folder) if reading.folder else None)
    summaries: list[tuple[str, str]] = []
    lines = host.noting_summaries(_lines(reading), summaries)
    turns = [turn for turn in with_reports(host.turns(lines, reading.chat)) if turn.name == reading.turn]
    changed = Path(reading.transcript).stat().st_mtime
    if not is_ours and time.time() - changed < RUNNING_SECONDS and not any(turn.was_stopped for turn in turns):
        return reading
    for turn in turns:
        if not turn.erased and memory.takes_steps(origin, turn.name):
            prompt, at = "\n\n".join(turn.words), timestamp(turn.asked_at)
            memory.keep_steps(origin, turn.name, turn.steps, prompt, turn.reply or reply, at=at, branch=reading.branch)
    has_erased = reading.has_erased or any(turn.erased for turn in turns)
    for summary, written in summaries:
        is_new = reading.turn or time.time() - timestamp(written) < RUNNING_SECONDS
        if is_new and not has_erased:
            memory.keep_summary(origin, summary, timestamp(written))
    return replace(reading, size=size, has_erased=has_erased, active=reading.active if is_ours else 0)


def _root(folder: Path) -> Path:
    return repository_of(folder) or folder


def _size(transcript: str) -> int:
    with suppress(OSError, ValueError):
        if Path(transcript).is_file():  # Opening a pipe would wait for ever.
            return Path(transcript).stat().st_size
    return 0


def _lines(reading: Reading) -> Iterator[Json]:
    """A line that is too long comes in pieces, which are no more JSON than one that is half written."""
    with suppress(OSError), Path(reading.transcript).open("rb") as file:
        file.seek(reading.start)
        while file.tell() < reading.start + MAX_READ_BYTES:
            raw = file.readline(MAX_LINE_BYTES)
            if not raw:
                return
            try:
                line = json.loads(raw)
            except (ValueError, RecursionError):
                continue
            if isinstance(line, dict):
                yield line
