"""`Memory`: all that a host needs."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ..base.text import encodable
from ..base.threads import READS, WRITES, wait
from ..capture.builtin_outbox import Adoption
from ..capture.turns import Archiving
from ..cleaning import Content, with_each_text
from ..cleaning.markup import disarm_tags
from ..errors import BusyError, HonchoError, InputError, StorageError
from ..learning.learner import Learning
from ..learning.models import HostModel
from ..learning.prompts import is_own_call
from ..model.answers import Answers
from ..model.people import Claim, Context, Origin, identify, lost_names
from ..recall import briefing
from ..recall.block import Recall
from ..recall.inquiry import Inquiry
from ..recall.noting import RecallNotes
from ..recall.recaller import FAILED
from ..scheduler import AFTER_TURN_SECONDS, Job, unwatched
from ..settings.definitions import Settings
from ..settings.paths import DEFAULT_CORE, Paths
from ..settings.sources import Configuration
from ..store.database import BUSY_SECONDS
from .wiring import CLOSE_SECONDS, Wiring

if TYPE_CHECKING:
    from .admin import Admin
    from .edits import Edits, Shown

STORE_WAIT_SECONDS = 0.8
CATCH_UP_SECONDS = 0.1
_NO_SETTINGS = "Memory is closed, as its settings cannot be read. This says nothing about what is known."
_NOT_ADMITTED = "Memory is closed to this turn: it is automatic, has no speaker, or is in somebody else's session."


class Memory:
    """One core's long-term memory. It is synchronous and thread-safe, and every call says who speaks, and where.

    `guidance`, `recall`, `remember`, `run_tool` and `notices` never raise. What goes wrong in them is
    logged, and comes out of `notices` once.
    """

    _asks_honcho: ClassVar[bool] = True

    def __init__(self, home: str | Path | None = None, core: str = DEFAULT_CORE) -> None:
        self.paths = Paths.find(home, core)
        self._steady = threading.local()
        self._shown: Shown = {}
        self._editing_card = threading.Lock()
        self._own = self._new_wiring()

    @property
    def settings(self) -> Settings:
        """The settings as they are at this moment."""
        return self._configuration().settings

    @property
    def admin(self) -> "Admin":
        """The operator's API, which sees everybody's memory. The copy of the library inside a host lacks it."""
        from .admin import Admin

        return Admin(self._wiring, self.recall, self.flush)

    @contextmanager
    def steady_settings(self) -> Iterator[Settings]:
        """Read the settings once, for all the calls that this thread makes within."""
        earlier = getattr(self._steady, "configuration", None)
        self._steady.configuration = self._configuration()
        try:
            yield self.settings
        finally:
            self._steady.configuration = earlier

    def guard(self, doing: str) -> AbstractContextManager[object]:
        """For an adapter's own code: an error within is logged and comes out of `notices`, and is not raised."""
        return self._wiring.guard(doing)

    def use_host_model(self, complete: HostModel) -> None:
        """Give `learn_with: host` its model: `complete(system_prompt, user_message)` returns the reply, or raises.

        It is called on one of memory's threads, may block, and is given up on after five minutes.
        """
        self._wiring.learner.host = complete
        self._wiring.scheduler.wake(Learning)

    def guidance(self, operator: Origin | None = None) -> str:
        """Text for the start of a session. Give `operator` only if nobody else can ever read that session."""
        configuration = self._configuration()
        profile = ""
        with self.guard("starting a session"), suppress(BusyError):
            honcho = self._wiring.honcho_on(configuration.route)
            if honcho and configuration.route:
                honcho.load_sdk()
            context = self._context(operator, configuration) if operator and configuration.settings.injects else None
            if context:
                task = READS.submit(lambda: self._cached_profile(context))
                profile = task.result() if wait([task], context.deadline - time.monotonic()) else ""
        return f"{briefing.guidance(configuration.settings)}\n\n{profile}".strip()

    def recall(
        self,
        origin: Origin,
        message: Content,
        *,
        recent: Sequence[str] | None = None,
        given: Collection[str] = (),
    ) -> Recall:
        """What is worth adding to this turn, within `recall_wait_ms`.

        `recent` is the session's last messages, where the host has them, and `given` is any other text that
        the model can still see. Neither is repeated.
        """
        recall, context = self._recall(origin, message, recent, given)
        self._note(origin, recall, context, "message")
        return recall

    def remember(
        self,
        origin: Origin,
        user: Content,
        assistant: Content,
        *,
        turn: str = "",
        asked_at: float | None = None,
    ) -> None:
        """Store a completed turn. The same `turn` id given twice is stored once.

        The turn is on disk when this returns, unless the disk is too slow to wait for or refuses it; then it
        is saved as soon as it can be.
        """
        wiring = self._wiring
        with self.guard("taking a turn"):
            configuration = self._configuration()
            is_wanted = configuration.settings.capture or configuration.closed  # If closed, its loss is counted.
            if not is_wanted or origin.kind in ("machine", "schedule") or is_own_call(user):
                return
            context = self._context(origin, configuration, storing=True)
            if not context:
                wiring.health.count("no_settings" if configuration.closed else "no_sender")
                return
            wiring.turns.take(context, user, assistant, turn, asked_at)
            wait([WRITES.submit(lambda: _save(wiring, context, origin))], STORE_WAIT_SECONDS)

    def run_tool(self, origin: Origin, name: str, arguments: object = None) -> dict[str, Any]:
        """Run one of the five tools. A failure is a result with `error`, worded for the model."""
        with self.guard(f"running {name}"):
            try:
                return dict(with_each_text(self._run_tool(origin, name, arguments), disarm_tags))
            except (InputError, HonchoError) as error:
                return {"error": disarm_tags(str(error))}
        return {"error": "Memory failed, so this says nothing about what is known."}

    def notices(self, origin: Origin, recall: Recall | None = None) -> list[str]:
        """What the operator has not been told yet. Empty for anybody else's turn, and in a group."""
        news = []
        with self.guard("reading notices"):
            settings = self.settings
            # The folder has no bearing on who speaks, and looking for its repository takes time.
            person = identify(replace(origin, directory=None), settings)
            if not (person and person.operator):
                return []
            news += self._wiring.guard.untold()
            if recall and settings.show_recall:
                news.append(f"Recalled {recall.describe()}.")
            news += self._wiring.health.untold()
        return [f"Memory: {notice}" for notice in news]

    def flush(self, progress: Callable[[int], object] = unwatched) -> None:
        """Deliver all that waits, ignoring backoff and waiting for any other drainer. Raises if it cannot."""
        self.paths.folder.require()
        with self.guard(Archiving.doing):
            self._wiring.turns.save(BUSY_SECONDS)
        configuration = self._wiring.configuration()
        honcho = self._wiring.honcho_on(configuration.route)
        if honcho:
            honcho.flush(configuration, progress)

    def close(self, timeout: float = CLOSE_SECONDS) -> None:
        """Deliver for up to `timeout` seconds, and leave the rest in the outbox. Also runs at exit."""
        self._wiring.stop(timeout)
        self._wiring.scheduler.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    @property
    def _wiring(self) -> Wiring:
        if self._own.pid != os.getpid():
            host = self._own.learner.host
            self._own = self._new_wiring()
            self._own.learner.host = host
        return self._own

    @staticmethod
    def _runs(job: Job) -> bool:
        """Whether this process runs a job, or leaves it to another."""
        return True

    def _new_wiring(self) -> Wiring:
        wiring = Wiring(self.paths, self._runs, asks_honcho=self._asks_honcho)
        # A finalizer may run while any lock is held, so the stopping is left to another thread.
        weakref.finalize(self, WRITES.submit, wiring.stop).atexit = False
        return wiring

    def _configuration(self) -> Configuration:
        return getattr(self._steady, "configuration", None) or self._wiring.configuration()

    def _context(self, origin: Origin, configuration: Configuration, *, storing: bool = False) -> Context | None:
        """None for a turn that may neither read nor write."""
        settings = configuration.settings
        deadline = time.monotonic() + settings.recall_wait_ms / 1000
        person = None if configuration.closed else identify(origin, settings)
        if not person:
            return None
        person = self._wiring.projects.place(person, keep=storing)
        return Context(settings, configuration.route, person, Claim.of(origin, person), deadline)

    def _recall(
        self, origin: Origin, message: Content, recent: Sequence[str] | None, given: Collection[str]
    ) -> tuple[Recall, Context | None]:
        wiring = self._wiring
        recall, context = Recall(degraded=FAILED), None
        with self.guard("beginning a recall"):
            configuration = self._configuration()
            context = None if is_own_call(message) else self._context(origin, configuration)
            self._catch_up(configuration)
            recall = Recall(degraded=configuration.closed)
            if context:
                honcho = wiring.honcho_on(context.route)
                recall = wiring.recaller.recall(context, message, recent, given, honcho.asker if honcho else None)
        return recall, context

    def _note(self, origin: Origin, recall: Recall, context: Context | None, occasion: str) -> None:
        """For `show recall` and the page. Without a session it was a dry run."""
        if not origin.session:
            return
        wiring = self._wiring
        with self.guard(RecallNotes.doing):
            if recall.degraded:
                wiring.health.count("recall_misses", now=False)
            if context and context.settings.injects and (recall or occasion == "message"):
                person = replace(context.person, chat=encodable(origin.session))
                turn = wiring.open_turns.get(person) if occasion == "message" and context.settings.capture else None
                wiring.notes.add(recall, person, turn.message if turn else "", occasion)
            wiring.scheduler.start()
            wiring.scheduler.wake(RecallNotes, AFTER_TURN_SECONDS)

    def _catch_up(self, configuration: Configuration) -> None:
        """Turns that are not archived yet are older than this one, so they are given a moment to go first."""
        wiring = self._wiring
        wiring.honcho_on(configuration.route)
        wiring.scheduler.start()
        moment = min(CATCH_UP_SECONDS, configuration.settings.recall_wait_ms / 8000)
        if wiring.turns:
            wiring.scheduler.run_now(Archiving, moment)
        if wiring.adoption.is_due():
            wiring.scheduler.run_now(Adoption, moment)

    def _cached_profile(self, context: Context) -> str:
        honcho = self._wiring.honcho_on(context.route)
        cached = honcho.asker.answers(context) if honcho else Answers()
        return briefing.cached_profile(self._wiring.archive, context, cached)

    def _run_tool(self, origin: Origin, name: str, arguments: object) -> dict[str, Any]:
        from ..tool_schemas import parse_call  # A hook starts for every prompt, and calls no tool.
        from .tools import ToolCall

        wiring = self._wiring
        call = parse_call(name, arguments)
        configuration = self._configuration()
        self._catch_up(configuration)
        context = self._context(origin, configuration, storing=True)
        if not (context and wiring.archive.chats.admit(context.claim)):
            raise InputError(_NO_SETTINGS if configuration.closed else _NOT_ADMITTED)
        with wiring.secrets.of(context.person) as redactor:
            if redactor.seen:
                call = parse_call(name, with_each_text(arguments, redactor.redact_repeats))
        inquiry = wiring.inquiry(context)
        return ToolCall(wiring.archive, inquiry, wiring.learner, self._shown, lambda: self._edits(inquiry)).run(call)

    def _edits(self, inquiry: Inquiry) -> "Edits":
        from .edits import Edits

        turn = self._wiring.open_turns.get(inquiry.person)
        return Edits(self._wiring.writer, inquiry, turn, self._shown, self._editing_card)


def _save(wiring: Wiring, context: Context, origin: Origin) -> None:
    with wiring.guard(Archiving.doing), suppress(BusyError):
        wiring.turns.save()
    with suppress(StorageError):
        wiring.reader.note_use(context.route)
        wiring.archive.chats.note_names(lost_names(origin, context.person))
    wiring.scheduler.start()
    if wiring.turns:
        wiring.scheduler.wake(Archiving)
