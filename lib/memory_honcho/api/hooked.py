"""For a host that starts a process for each event, so that nothing of a turn can stay in memory."""

import json
import mmap
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ..base.files import lock, open_to_append, remove_file
from ..base.text import fingerprint, one_line, safe_id
from ..capture.open_turns import OpenTurn
from ..capture.turns import Archiving
from ..cleaning import MAX_MESSAGE_CHARS, TooLongError, clean_message
from ..errors import BusyError, StorageError, storage_errors
from ..learning.learner import Learning
from ..model.people import Origin, Person
from ..model.records import message_id
from ..model.steps import Reading
from ..recall import briefing
from ..recall.block import Draft, Recall, compose
from ..recall.noting import RecallNotes
from ..scheduler import Job
from ..store.counters import ERASURES
from ..store.hook_turns import PendingTurn
from ..store.state import MOMENT_SECONDS
from .memory import Memory
from .wiring import Wiring
from .working import WorkingMemory

Fits = Callable[[str], bool]

# The worker waits for a job that is due this soon, and gives one round of work this long.
HORIZON_SECONDS = 3
ROUND_SECONDS = 600

_changing_turn = threading.Lock()


class HookedMemory(WorkingMemory):
    """For the tools' server and the commands. Like `Memory`'s calls for a turn, these never raise."""

    def guidance(self, operator: Origin | None = None) -> str:
        return briefing.guidance(self.settings)

    def run_tool_in_turn(
        self, otherwise: Origin, name: str, arguments: object, *, session: str = "", turn: str = "", call: str = ""
    ) -> dict[str, Any]:
        """In the turn with these ids, or that of an announced call. Outside any, nobody has said anything."""
        turns, pending = self._wiring.hook_turns, None
        with self.guard("finding a tool call's turn"):
            pending = turns.read(session, safe_id(turn)) if turn else turns.of_call(call)
        origin = _origin_of(pending) if pending else otherwise
        if name not in ("honcho_conclude", "honcho_profile"):
            return self.run_tool(origin, name, arguments)
        with _changing_turn:
            opened = _opened(pending) if pending else OpenTurn()
            self._resume(origin, opened)
            result = self.run_tool(origin, name, arguments)
            if pending and opened.gone:
                with self.guard("noting what a turn has erased"), turns.locked():
                    pending = turns.read(pending.prompt.session, pending.prompt.turn)
                    if pending:
                        text = opened.without_forgotten(pending.prompt.text)
                        marks = _marks(_opened(pending) | opened)
                        turns.write(replace(pending, prompt=replace(pending.prompt, text=text), marks=marks))
        return result

    @staticmethod
    def _runs(job: Job) -> bool:
        return not isinstance(job, Learning)  # Only the worker has the variables with which the host signs in.

    def _person(self, origin: Origin) -> Person | None:
        context = self._context(origin, self._configuration())
        return context.person if context else None

    def _resume(self, origin: Origin, opened: OpenTurn) -> None:
        person = self._person(origin)
        if person:
            self._wiring.open_turns.resume(person, opened)


class EventMemory(HookedMemory):
    """For one event. Its exit is waited for, so it makes no request and starts no job that takes time."""

    _asks_honcho = False  # A prompt gets what the worker has last fetched.

    def start_over(self, origin: Origin) -> None:
        """The model no longer sees what this chat was given."""
        with self.guard("starting a session"):
            self._wiring.archive.chats.note_briefing(origin.session, (), 0)

    def inherit(self, origin: Origin, transcripts: Sequence[str]) -> None:
        """A forked chat has its parent's blocks. It is not given the standing facts that all these transcripts hold."""
        archive = self._wiring.archive
        with self.guard("starting a session"), suppress(OSError, ValueError, BusyError):  # Then they are given again.
            person = self._person(origin)
            if not (person and transcripts) or archive.chats.briefing(origin.session)[0]:
                return
            given = briefing.standing(archive, person, self.settings.context_tokens).matches
            for path in map(Path, transcripts):
                with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as said:
                    given = [fact for fact in given if said.find(_as_json_line(fact.record.text)) >= 0]
            if given:
                archive.chats.note_briefing(origin.session, [fact.fingerprint for fact in given], 0)

    def inherit_secrets(self, origin: Origin) -> None:
        with self.guard("starting a session"):
            person = self._person(origin)
            if person:
                self._wiring.secrets.inherit(person)

    def recall_once(self, origin: Origin, message: str, fits: Fits, loaded: Sequence[str] = ()) -> Recall:
        """A block whose text `fits`, without what this chat has been given or has from the files named in `loaded`."""
        chats, in_files = self._wiring.archive.chats, []
        with self.guard("reading what a host loads itself"):
            person = self._person(origin) if loaded else None
            if person:
                in_files = [text for name in loaded for text in chats.facts_from_file(name, person.project)]
        recall, context = self._recall(origin, message, None, in_files)
        recall = self._once(origin, recall, fits)
        self._note(origin, recall, context, "message" if message else "compaction")
        return recall

    def recall_for_call(self, origin: Origin, output: str, paths: Sequence[str], fits: Fits) -> Recall:
        """What is known of the error that a command printed, and of the files that are being edited."""
        with self.guard("recalling earlier work"):
            context = self._context(origin, self._configuration())
            if context:
                recall = self._once(origin, self._wiring.recaller.for_call(context, output, paths), fits)
                self._note(origin, recall, context, "step")
                return recall
        return Recall()

    def recall_for_sub_agent(self, origin: Origin, fits: Fits) -> Recall:
        """What always holds, and the project's brief. It has seen nothing of the chat, and has a task of its own."""
        recall, context = self._recall(replace(origin, session=""), "", None, ())
        with self.guard("fitting a recall"):
            if context:
                draft = replace(Draft.of(recall), left_off=())
                block = compose(draft, context.person, context.settings.context_tokens)
                recall = self._fitted(replace(block, revision=recall.revision), context.person, fits)
                self._note(origin, recall, context, "sub-agent")
                return recall
        return Recall()

    def _once(self, origin: Origin, recall: Recall, fits: Fits) -> Recall:
        chats = self._wiring.archive.chats
        with self.guard("fitting a recall"):
            person = None if fits(recall.text) else self._person(origin)
            if person:
                recall = self._fitted(recall, person, fits)
            if recall:
                given, _ = chats.briefing(origin.session)
                given.update(fingerprint(match.record.text) for match in recall.matches)
                with suppress(BusyError):  # Then it is given once more.
                    chats.note_briefing(origin.session, given, 0)
        return recall if fits(recall.text) else Recall()

    def open_turn(self, origin: Origin, turn: str, words: str) -> None:
        """Keep the user's words until the reply. With none, the host began the turn, and nothing of it is stored."""
        wiring, turn = self._wiring, safe_id(turn)
        with self.guard("keeping a prompt"):
            wiring.hook_turns.expire()
            wiring.secrets.expire()
            person = self._person(origin)
            if not person:
                return
            stores = bool(words) and self.settings.capture
            try:
                words = self._cleaned(person, words)
            except TooLongError as error:
                wiring.guard.tell(str(error))
                wiring.health.count("too_long")
                words = ""
            record_id = message_id(person.conversation, person.chat, turn, "user")
            prompt = person.record(record_id, "message", "user", words if stores else "", turn=turn)
            new = PendingTurn(prompt, str(origin.directory or ""), _marks(OpenTurn.of(words)), stores)
            if not wiring.hook_turns.read(person.chat, turn):
                wiring.hook_turns.write(new)
            elif words:  # They were typed while the turn ran.
                with wiring.hook_turns.locked():
                    wiring.hook_turns.write(_joined(wiring.hook_turns.read(person.chat, turn), new))

    def close_turn(self, origin: Origin, turn: str, reply: str) -> None:
        """Store the reply with its prompt. A turn that another hook keeps going has more than one."""
        turns = self._wiring.hook_turns
        with self.guard("pairing a reply with its prompt"):
            turn = safe_id(turn)
            if not turns.read(origin.session, turn):
                if reply and self.settings.capture and self._person(origin):
                    self._wiring.health.count("unpaired")
                return
            with turns.locked():
                pending = turns.read(origin.session, turn)
                if not pending:
                    return
                prompt, opened = pending.prompt, _opened(pending)
                mark = self._mark_of(origin, reply)
                if pending.stores and (prompt.text or mark not in pending.replies):
                    origin = _origin_of(pending)
                    self._resume(origin, opened)
                    name = f"{turn}-{len(pending.replies)}" if pending.replies else turn
                    self.remember(origin, prompt.text, reply, turn=name, asked_at=prompt.at)
                    self._require_on_disk()
                    pending.replies.append(mark)
                marks = _marks(OpenTurn(gone=opened.gone, telling=opened.telling))
                turns.write(replace(pending, prompt=replace(prompt, text=""), marks=marks))

    def takes_steps(self, origin: Origin, turn: str) -> bool:
        """Not of a turn that is not stored itself, or that has erased something and so may name it."""
        pending = self._wiring.hook_turns.read(origin.session, safe_id(turn))
        return bool(pending and pending.stores and not _opened(pending).gone)

    def readings(self, chat: str | None = None) -> list[Reading]:
        return self._wiring.hook_turns.readings(chat)

    def note_reading(self, reading: Reading) -> None:
        self._wiring.hook_turns.note_reading(reading)

    def note_scheduled(self, origin: Origin, prompts: list[str]) -> None:
        with self.guard("noting scheduled prompts"):
            self._wiring.hook_turns.note_scheduled(origin.session, prompts)

    def is_scheduled(self, origin: Origin, prompt: str) -> bool:
        with self.guard("looking for a scheduled prompt"):
            return self._wiring.hook_turns.is_scheduled(origin.session, prompt)
        return False

    def disown_prompt(self, origin: Origin, turn: str, words: str) -> None:
        """The turn's first `words`, if any, have proved to be the host's. Whatever was typed after it still counts."""
        if not words:
            return
        turns = self._wiring.hook_turns
        with self.guard("setting a scheduled prompt aside"), suppress(TooLongError), turns.locked():
            person = self._person(origin)
            words = self._cleaned(person, words) if person else ""
            pending = turns.read(origin.session, safe_id(turn))
            if pending and _opened(pending).message == fingerprint(words):
                rest = pending.prompt.text.removeprefix(words).strip()
                prompt = replace(pending.prompt, text=rest)
                turns.write(replace(pending, prompt=prompt, marks=_marks(OpenTurn.of(rest)), stores=bool(rest)))

    def end_session(self, origin: Origin) -> None:
        with self.guard("ending a session"):
            self._wiring.hook_turns.end_session(origin.session)

    def announce_call(self, origin: Origin, turn: str, call: str) -> None:
        with self.guard("noting a tool call"):
            self._wiring.hook_turns.link(origin.session, safe_id(turn), call)

    def needs_child(self, ended: str = "") -> bool:
        """Asks for a round of background work, if there can be any. True unless a child is at work, and will see that.

        A chat that has `ended` is learned from without waiting for it to go quiet.
        """
        configuration, wanted = self._configuration(), self.paths.work_wanted
        with self.guard("asking for background work"), suppress(BusyError), storage_errors(wanted):
            settings = configuration.settings
            has_jobs = configuration.route or settings.learns or settings.embedding_model or settings.keep_days
            if has_jobs or self._wiring.turns or self._wiring.eraser.is_due():
                with open_to_append(wanted) as file:
                    if ended:
                        file.write(f"{one_line(ended)}\n".encode())
                with lock(wanted, 0):
                    return True
        return False

    @staticmethod
    def _runs(job: Job) -> bool:
        return isinstance(job, Archiving | RecallNotes)

    def _new_wiring(self) -> Wiring:
        wiring = super()._new_wiring()
        wiring.notes.patience = MOMENT_SECONDS  # The turn is worth more than its note.
        return wiring

    def _cleaned(self, person: Person, words: str) -> str:
        with self._wiring.secrets.of(person) as redactor:
            return clean_message(words, self.settings, from_user=True, redactor=redactor)

    def _mark_of(self, origin: Origin, reply: str) -> str:
        """The stored reply gives all but its secrets, so a fingerprint of the whole would give those."""
        person = self._person(origin)
        if not person:
            return ""
        with self._wiring.secrets.of(person) as redactor:
            return fingerprint(redactor.redact(reply[:MAX_MESSAGE_CHARS]))

    def _require_on_disk(self) -> None:
        """This process is about to end, and with it any turn that is only in memory."""
        turns = self._wiring.turns
        if not turns.on_disk:
            with suppress(StorageError):
                turns.save()
        if not turns.on_disk:
            self._wiring.health.count("unpaired")
            raise StorageError("This turn was not stored, as the disk would not take it. Check its free space.")

    def _fitted(self, recall: Recall, person: Person, fits: Fits) -> Recall:
        draft = Draft.of(recall)
        tokens = float(self.settings.context_tokens)
        fitted = recall
        # A host counts characters or bytes, and how many of those make a token depends on the script.
        while fitted and not fits(fitted.text):
            tokens = min(tokens, sum(part.tokens for part in fitted.parts)) * 0.85
            fitted = compose(draft, person, tokens)
        return replace(fitted, degraded=recall.degraded, revision=recall.revision)


def _as_json_line(text: str) -> bytes:
    """As a transcript holds a block's line."""
    return json.dumps(f"\n- {text}\n", ensure_ascii=False)[1:-1].encode()


def _origin_of(pending: PendingTurn) -> Origin:
    return Origin(pending.prompt.session, directory=Path(pending.directory) if pending.directory else None)


def _marks(opened: OpenTurn) -> dict[str, Any]:
    return asdict(replace(opened, text=""))


def _opened(pending: PendingTurn) -> OpenTurn:
    """A turn may have been begun by an earlier release, with other marks."""
    marks = {name: one for name, one in pending.marks.items() if name in OpenTurn.__dataclass_fields__}
    return replace(OpenTurn(**marks), text=pending.prompt.text)


def _joined(first: PendingTurn | None, more: PendingTurn) -> PendingTurn:
    if not first:
        return more
    texts = dict.fromkeys(filter(None, (first.prompt.text, more.prompt.text)))
    prompt = replace(first.prompt if first.prompt.text else more.prompt, text="\n\n".join(texts)[:MAX_MESSAGE_CHARS])
    marks = _marks(_opened(first) | _opened(more))
    return replace(first, prompt=prompt, marks=marks, stores=more.stores)


class WorkerMemory(Memory):
    """For the process that runs the hooks' slow jobs, and stays to answer their events."""

    def for_event(self) -> EventMemory:
        """As a hook's own would be, but that it searches with the model and the vectors that are loaded here."""
        memory = EventMemory(self.paths.home, self.paths.core)
        wiring = memory._wiring
        wiring.meaning = self._wiring.meaning
        wiring.recaller = replace(wiring.recaller, meaning=wiring.meaning)
        return memory

    def erasures(self) -> int | None:
        """How many there have been, in any process. None while the archive cannot be read."""
        archive = self._wiring.archive
        with suppress(StorageError):
            return archive.counters.read(ERASURES)[0] if archive.exists() else 0
        return None

    def work(self) -> bool:
        """Rounds of every job, for as long as hooks ask for more. False if it could do none."""
        wanted = self.paths.work_wanted
        with self.guard("working in the background"), suppress(BusyError), storage_errors(wanted), lock(wanted, 1):
            while wanted.exists():
                ended = set(wanted.read_bytes().decode(errors="replace").splitlines())
                remove_file(wanted)
                self._wiring.honcho_on(self._configuration().route)
                self._wiring.scheduler.run_all(HORIZON_SECONDS, ROUND_SECONDS)
                for chat in ended:
                    with self.guard(Learning.doing), suppress(BusyError):
                        self.admin.learn_due(ended=chat)
            return True
        return False
