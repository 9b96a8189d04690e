"""Follows each chat's transcript from the start of its last turn, to keep that turn's steps."""

import time
import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...api.hooked import EventMemory
from ...base.clock import timestamp
from ...base.repositories import branch_of, repository_of
from ...errors import BusyError, StorageError
from ...model.people import Origin
from ...model.steps import RUNNING_SECONDS, Reading
from .hooks import MAX_LINE_BYTES, NOTIFICATION, Event, HookHost, TranscriptTurn, with_reports
from .host import host_named

REPLY_SECONDS = 2  # A reply that is written later still is stored at the chat's next event.


def follow(memory: EventMemory, host: HookHost, event: Event, origin: Origin) -> None:
    """Whatever goes wrong here costs the steps, and never the turn."""
    if event.source == "fork":
        memory.inherit_secrets(origin)
        memory.inherit(origin, event.parents)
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


def with_turn(memory: EventMemory, host: HookHost, event: Event, origin: Origin) -> Event:
    """For a host that names no turns. An event belongs to the chat's last, but for a prompt after its end."""
    reading, turn = None, None
    with memory.guard("finding an event's turn"), suppress(StorageError):
        reading = next(iter(memory.readings(origin.session)), None)
        if reading and host.end_of(reading.transcript):
            turn = _last_turn(host, reading, waits=event.kind == "reply" and not event.reply)
    name = reading.turn if reading else ""
    reply = turn.reply if turn else ""
    if turn and not turn.words:  # Only its transcript shows that the host began it.
        name, reply = "", ""
        event = event._replace(reply="")
    if event.kind == "reply":
        reply = reply or event.reply
        return event._replace(turn=name, reply=reply, kind="reply" if reply else None)
    if reading and reply and not reading.is_answered and event.kind in ("prompt", "end"):
        memory.close_turn(origin, name, reply)
    if event.kind == "prompt" and not (turn and turn.is_running):
        name = uuid.uuid4().hex
    return event._replace(turn=name)


def begins_afresh(memory: EventMemory, host: HookHost, event: Event, origin: Origin) -> bool:
    """Whether the chat is new, or was compacted since its last prompt. One that is resumed looks back a little."""
    with memory.guard("looking for a compaction"), suppress(StorageError):
        reading = next(iter(memory.readings(origin.session)), None)
        end = host.end_of(event.transcript)
        start = reading.start if reading else max(end - MAX_LINE_BYTES, 0)
        summaries: list[tuple[str, str]] = []
        lines = host.lines_from(event.transcript, start) if end else ()
        turns = list(host.turns(host.noting_summaries(lines, summaries), event.chat))
        return bool(summaries) or not (reading or turns)
    return False


def disown_hosts_prompt(memory: EventMemory, host: HookHost, event: Event, origin: Origin) -> None:
    if not (event.turn and event.kind in ("tool_call", "reply")):
        return
    with memory.guard("looking for a scheduled prompt"), suppress(StorageError):
        start = next((reading.start for reading in memory.readings(origin.session)), 0)
        deadline = time.monotonic() + REPLY_SECONDS
        while True:  # A quick model's call can come before the host has written the prompt's line.
            words = host.own_prompt(host.lines_from(event.transcript, start), event.turn)
            if words is not None or not host.end_of(event.transcript) or time.monotonic() > deadline:
                break
            time.sleep(0.05)
        memory.disown_prompt(origin, event.turn, words or "")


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
    folder = str(origin.directory or "")
    branch = branch_of(origin.directory)
    size = host.end_of(event.transcript)
    if event.kind == "start":
        return Reading(
            origin.session, host.name, event.transcript, folder, branch, "", max(size - MAX_LINE_BYTES, 0), 0
        )
    return Reading(origin.session, host.name, event.transcript, folder, branch, event.turn, size, size)


def _read(memory: EventMemory, reading: Reading, reply: str, *, is_ours: bool) -> Reading:
    host, settings = host_named(reading.host), memory.settings
    if not (settings.capture and settings.capture_steps and isinstance(host, HookHost)):
        return reading
    size = host.end_of(reading.transcript)
    if size in (0, reading.size):
        return reading
    origin = Origin(reading.chat, directory=Path(reading.folder) if reading.folder else None)
    summaries: list[tuple[str, str]] = []
    turns = _turns(host, reading, summaries)
    changed = Path(reading.transcript).stat().st_mtime if host.transcripts else size / 1000
    if not is_ours and time.time() - changed < RUNNING_SECONDS and not any(turn.was_stopped for turn in turns):
        return reading
    for turn in turns:
        if not turn.erased and memory.takes_steps(origin, turn.name):
            prompt = "\n\n".join(turn.words)
            at = timestamp(turn.asked_at)
            memory.keep_steps(origin, turn.name, turn.steps, prompt, turn.reply or reply, at=at, branch=reading.branch)
    has_erased = reading.has_erased or any(turn.erased for turn in turns)
    for summary, written in summaries:
        is_new = reading.turn or time.time() - timestamp(written) < RUNNING_SECONDS
        if is_new and not has_erased:
            memory.keep_summary(origin, summary, timestamp(written))
    return replace(reading, size=size, has_erased=has_erased, active=reading.active if is_ours else 0)


def _turns(host: HookHost, reading: Reading, summaries: list[tuple[str, str]]) -> list[TranscriptTurn]:
    """The reading's own. Where we have named it, that is the first."""
    lines = host.noting_summaries(host.lines_from(reading.transcript, reading.start), summaries)
    turns = list(with_reports(host.turns(lines, reading.chat)))
    if turns and not host.turn_field:
        turns[0].name = reading.turn
    return [turn for turn in turns if turn.name == reading.turn]


def _last_turn(host: HookHost, reading: Reading, *, waits: bool) -> TranscriptTurn | None:
    """Copilot tells of a reply before it has written it."""
    deadline = time.monotonic() + REPLY_SECONDS
    while True:
        turn = next(iter(_turns(host, reading, [])), None)
        if not waits or (turn and (turn.reply or turn.was_stopped)) or time.monotonic() > deadline:
            return turn
        time.sleep(0.05)


def _root(folder: Path) -> Path:
    return repository_of(folder) or folder
