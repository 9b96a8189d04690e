"""From a completed turn to the disk: into the archive, or else into a waiting file, or else kept in memory."""

import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ..base.guard import Guard
from ..base.text import fingerprint, safe_id
from ..cleaning import Content, TooLongError, clean_message
from ..cleaning.redaction import Redactor
from ..errors import DamagedError, StorageError
from ..model.people import Context
from ..model.records import Record, Role, Terms, message_id
from ..scheduler import Job, Stopping
from ..settings.sources import Configuration
from ..store.health import Health
from ..store.secrets import ChatSecrets
from ..store.waiting import WaitingTurns
from ..store.writer import Turn, Writer
from .open_turns import OpenTurn, OpenTurns

MAX_UNSAVED_TURNS = 10_000
# How long a turn waits for the archive's lock, and how long once others are waiting before it.
PATIENCE_SECONDS = 0.4
RETRY_SECONDS = 0.02


class TurnQueue:
    def __init__(
        self,
        writer: Writer,
        waiting: WaitingTurns,
        open_turns: OpenTurns,
        secrets: ChatSecrets,
        health: Health,
        guard: Guard,
        send_unarchived: Callable[[Sequence[Record], Terms], object],
    ) -> None:
        """`send_unarchived` is for a damaged archive, which need not keep turns from Honcho."""
        self._writer = writer
        self._waiting = waiting
        self._open_turns = open_turns
        self._secrets = secrets
        self._health = health
        self._guard = guard
        self._send_unarchived = send_unarchived
        self._unsaved: deque[Turn] = deque()
        self._saving = threading.Lock()
        self._archiving = threading.Lock()

    def __len__(self) -> int:
        """The turns that are not in the archive yet."""
        return len(self._unsaved) + len(self._waiting)

    @property
    def on_disk(self) -> bool:
        """Whether every turn would outlive this process."""
        return not self._unsaved

    def take(self, context: Context, user: Content, assistant: Content, turn: object, asked_at: object) -> None:
        turn = safe_id(uuid.uuid4().hex if turn in (None, "") else str(turn))
        at = asked_at if isinstance(asked_at, int | float) else None
        with self._secrets.of(context.person) as redactor:
            records = [
                *self._message(context, "user", user, turn, at, redactor),
                *self._message(context, "assistant", assistant, turn, None, redactor),
            ]
        began = at if at and at <= time.time() else 0
        opened = self._open_turns.get(context.person)
        if opened:
            # A host may store one turn after it has begun the next, which must stay open.
            if any(record.role == "user" and fingerprint(record.text) == opened.message for record in records):
                self._open_turns.close(context.person)
                began = began or opened.at
            else:
                self._open_turns.note_other_prompt(context.person)
            records = list(self._without_forgotten(records, opened))
        # The reply may have shown that a word of the prompt is a secret.
        records = [replace(record, text=redactor.redact_repeats(record.text)) for record in records]
        if records and len(self._unsaved) >= MAX_UNSAVED_TURNS:
            self._health.count("overflow")
            raise StorageError(f"{MAX_UNSAVED_TURNS:,} turns are waiting for the disk, so new ones are being lost.")
        if records:
            self._unsaved.append(Turn(records, began, context.claim, Terms.on(context.route), context.settings.learns))

    def _without_forgotten(self, records: list[Record], opened: OpenTurn) -> Iterator[Record]:
        for record in records:
            text = opened.without_forgotten(record.text)
            if text != record.text:
                self._health.count("asked_to_forget")
            if text:
                yield replace(record, text=text)

    def _message(
        self, context: Context, role: Role, content: Content, turn: str, at: float | None, redactor: Redactor
    ) -> Iterator[Record]:
        """Nothing that is wrong with one half of a turn may cost the other."""
        person, text, reason = context.person, "", ""
        with self._guard(f"cleaning the {role}'s message") as attempt:
            try:
                text = clean_message(content, context.settings, from_user=role == "user", redactor=redactor)
            except TooLongError as error:
                self._guard.tell(str(error))
                reason = "too_long"
        if reason or attempt.failed:
            self._health.count(reason or "failed")
        if text:
            record_id = message_id(person.conversation, person.chat, turn, role)
            yield person.record(record_id, "message", role, text, at=at, turn=turn)

    def save(self, patience: float = RETRY_SECONDS) -> None:
        """Archive every turn, in order. Raises if one has to go on waiting."""
        with self._saving:
            try:
                while self._unsaved and not self._waiting:
                    self._commit(self._unsaved[0], max(patience, PATIENCE_SECONDS), self._unsaved.popleft)
            except StorageError as error:
                with suppress(StorageError):
                    self._set_waiting(damaged=isinstance(error, DamagedError))
                raise
            self._set_waiting(damaged=bool(self._unsaved) and self._writer.archive.database.is_damaged())
        with self._archiving:
            for path, turn in self._waiting.oldest_first():
                self._commit(turn, patience, lambda: self._waiting.remove(path))  # noqa: B023 - called at once
        self._health.retry()

    def _commit(self, turn: Turn | None, patience: float, done: Callable[[], object]) -> None:
        """Only the disk's faults keep a turn, so that no fault of its own holds up the rest."""
        dropped = "failed"
        try:
            if turn:
                dropped = "" if self._writer.add_turn(turn, patience) else "other_audience"
        except StorageError:
            raise
        except Exception as error:  # noqa: BLE001
            self._guard.report_bug("archiving a turn", error)
        done()
        if dropped:
            self._health.count(dropped)

    def _set_waiting(self, *, damaged: bool) -> None:
        while self._unsaved:
            turn = self._unsaved[0]
            # Honcho gets no turn whose audience is unproven, nor any that would overtake such a one.
            proven = damaged and self._writer.archive.chats.was_admitted(turn.claim)
            terms = turn.terms if proven and self._waiting.all_are_queued() else None
            self._waiting.add(turn, queued=bool(terms))
            self._unsaved.popleft()
            if terms:
                self._send_unarchived(turn.messages, terms)


@dataclass
class Archiving(Job):
    """Archives the turns that had to wait. Its place is the oldest file that is left."""

    doing = "storing a turn"

    turns: TurnQueue

    def run(self, configuration: Configuration, stopping: Stopping) -> None:
        self.turns.save()
