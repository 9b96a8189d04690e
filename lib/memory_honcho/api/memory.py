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

from ..base.threads import QUESTIONS, READS, WRITES, wait
from ..capture.builtin_outbox import Adoption
from ..capture.turns import Archiving
from ..cleaning import Content, with_each_text
from ..cleaning.markup import disarm_tags
from ..errors import BusyError, HonchoError, InputError, StorageError
from ..honcho.asking import Asker
from ..honcho.clients import require_dependencies
from ..learning.learner import Learning
from ..learning.models import HostModel
from ..learning.prompts import is_own_call
from ..model.people import Claim, Context, Origin, identify
from ..recall import briefing
from ..recall.block import Recall
from ..recall.recaller import FAILED, RecallNotes
from ..scheduler import AFTER_TURN_SECONDS, Job, unwatched
from ..settings.definitions import Settings
from ..settings.paths import DEFAULT_CORE, Paths
from ..settings.sources import Configuration
from ..store.database import BUSY_SECONDS
from .parts import CLOSE_SECONDS, Parts

if TYPE_CHECKING:
    from .admin import Admin
    from .edits import Shown

STORE_WAIT_SECONDS = 0.8
CATCH_UP_SECONDS = 0.1
_NO_SETTINGS = "Memory is closed, as its settings cannot be read. This says nothing about what is known."
_NOT_ADMITTED = "Memory is closed to this turn: it is automatic, has no speaker, or is in somebody else's session."


class Memory:
    """One core's long-term memory. It is synchronous and thread-safe, and every call says who speaks, and where.

    `guidance`, `recall`, `remember`, `run_tool` and `notices` never raise. What goes wrong in them is
    logged, and comes out of `notices` once.
    """

    _asker: ClassVar[type[Asker]] = Asker

    def __init__(self, home: str | Path | None = None, core: str = DEFAULT_CORE) -> None:
        self.paths = Paths.find(home, core)
        self._steady = threading.local()
        self._shown: Shown = {}
        self._own = self._new_parts()

    @property
    def settings(self) -> Settings:
        """The settings as they are at this moment."""
        return self._configuration().settings

    @property
    def admin(self) -> "Admin":
        """The operator's API, which sees everybody's memory. The copy of the library inside a host lacks it."""
        from .admin import Admin

        return Admin(self, self._parts)

    @contextmanager
    def steady_settings(self) -> Iterator[Settings]:
        """Read the settings once, for all the calls that this thread makes within."""
        earlier, self._steady.configuration = getattr(self._steady, "configuration", None), self._configuration()
        try:
            yield self.settings
        finally:
            self._steady.configuration = earlier

    def guard(self, doing: str) -> AbstractContextManager[object]:
        """For an adapter's own code: an error within is logged and comes out of `notices`, and is not raised."""
        return self._parts.guard(doing)

    def use_host_model(self, complete: HostModel) -> None:
        """Give `learn_with: host` its model: `complete(system_prompt, user_message)` returns the reply, or raises.

        It is called on one of memory's threads, may block, and is given up on after five minutes.
        """
        self._parts.learner.host = complete
        self._parts.scheduler.wake(Learning)

    def guidance(self, operator: Origin | None = None) -> str:
        """Text for the start of a session. Give `operator` only if nobody else can ever read that session."""
        parts, configuration, profile = self._parts, self._configuration(), ""
        if configuration.route:
            QUESTIONS.submit(require_dependencies)  # The SDK is slow to import; have it ready for the first recall.
        with parts.guard("starting a session"), suppress(BusyError):
            if operator and configuration.settings.injects and (context := _context(parts, operator, configuration)):
                task = READS.submit(lambda: briefing.cached_profile(parts.archive, parts.cache, context))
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
        parts, recall = self._parts, Recall(degraded=FAILED)
        with parts.guard("beginning a recall"):
            context = _context(parts, origin, configuration := self._configuration())
            self._catch_up(configuration)
            recall = Recall(degraded=configuration.closed)
            if context and not is_own_call(message):
                recall = parts.recaller.recall(context, message, recent, given)
            # Without a session it is a dry run, which `show recall` and `status` leave out.
            if origin.session and (recall or recall.degraded):
                parts.notes.add(recall)
                parts.scheduler.wake(RecallNotes, AFTER_TURN_SECONDS)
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
        parts = self._parts
        with parts.guard("taking a turn"):
            configuration = self._configuration()
            context = _context(parts, origin, configuration, storing=configuration.settings.capture)
            if origin.kind in ("machine", "schedule") or not (configuration.settings.capture or configuration.closed):
                return
            if is_own_call(user):
                return
            if not context:
                parts.health.count("no_settings" if configuration.closed else "no_sender")
                return
            parts.turns.take(context, user, assistant, turn, asked_at)
            wait([WRITES.submit(lambda: _save(parts, context))], STORE_WAIT_SECONDS)

    def run_tool(self, origin: Origin, name: str, arguments: object = None) -> dict[str, Any]:
        """Run one of the five tools. A failure is a result with `error`, worded for the model."""
        parts = self._parts
        with parts.guard(f"running {name}"):
            from ..tool_schemas import parse_call  # A hook starts for every prompt, and calls no tool.
            from .tools import ToolCall

            try:
                call, configuration = parse_call(name, arguments), self._configuration()
                self._catch_up(configuration)
                context = _context(parts, origin, configuration, storing=True)
                if not (context and parts.archive.chats.admit(context.claim)):
                    raise InputError(_NO_SETTINGS if configuration.closed else _NOT_ADMITTED)
                redactor = parts.open_turns.redactor(context.person)
                if redactor.seen:
                    call = parse_call(name, with_each_text(arguments, redactor.redact_repeats))
                return dict(with_each_text(ToolCall(parts, context, self._shown).run(call), disarm_tags))
            except (InputError, HonchoError) as error:
                return {"error": disarm_tags(str(error))}
        return {"error": "Memory failed, so this says nothing about what is known."}

    def notices(self, origin: Origin, recall: Recall | None = None) -> list[str]:
        """What the operator has not been told yet. Empty for anybody else's turn, and in a group."""
        parts, news = self._parts, []
        with parts.guard("reading notices"):
            settings = self.settings
            # The folder has no bearing on who speaks, and looking for its repository takes time.
            if not ((person := identify(replace(origin, directory=None), settings)) and person.operator):
                return []
            news += parts.guard.untold()
            news += [f"Recalled {recall.describe()}."] if recall and settings.show_recall else []
            news += parts.health.untold()
        return [f"Memory: {notice}" for notice in news]

    def flush(self, progress: Callable[[int], object] = unwatched) -> None:
        """Deliver all that waits, ignoring backoff and waiting for any other drainer. Raises if it cannot."""
        parts = self._parts
        self.paths.folder.require()
        with parts.guard(Archiving.doing):
            parts.turns.save(BUSY_SECONDS)
        configuration = parts.configuration()
        parts.delivery.flush(configuration.route, configuration.settings, progress)

    def close(self, timeout: float = CLOSE_SECONDS) -> None:
        """Deliver for up to `timeout` seconds, and leave the rest in the outbox. Also runs at exit."""
        self._parts.stop(timeout)
        self._parts.scheduler.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    @property
    def _parts(self) -> Parts:
        if self._own.pid != os.getpid():
            host, self._own = self._own.learner.host, self._new_parts()
            self._own.learner.host = host
        return self._own

    def _runs(self, job: Job) -> bool:
        """Whether this process runs a job, or leaves it to another."""
        return True

    def _new_parts(self) -> Parts:
        parts = Parts(self.paths, self._runs, self._asker)
        # A finalizer may run while any lock is held, so the stopping is left to another thread.
        weakref.finalize(self, WRITES.submit, parts.stop).atexit = False
        return parts

    def _configuration(self) -> Configuration:
        return getattr(self._steady, "configuration", None) or self._parts.configuration()

    def _catch_up(self, configuration: Configuration) -> None:
        """Turns that are not archived yet are older than this one, so they are given a moment to go first."""
        parts = self._parts
        parts.scheduler.start()
        for job, is_due in ((Archiving, bool(parts.turns)), (Adoption, parts.adoption.is_due())):
            if is_due:
                parts.scheduler.run_now(job, min(CATCH_UP_SECONDS, configuration.settings.recall_wait_ms / 8000))


def _context(parts: Parts, origin: Origin, configuration: Configuration, *, storing: bool = False) -> Context | None:
    """None for a turn that may neither read nor write."""
    settings = configuration.settings
    deadline = time.monotonic() + settings.recall_wait_ms / 1000
    person = None if configuration.closed else identify(origin, settings)
    person = person and parts.projects.place(person, keep=storing)
    return Context(settings, configuration.route, person, Claim.of(origin, person), deadline) if person else None


def _save(parts: Parts, context: Context) -> None:
    with parts.guard(Archiving.doing), suppress(BusyError):
        parts.turns.save()
    with suppress(StorageError):
        parts.reader.note_use(context.route)
    parts.scheduler.start()
    if parts.turns:
        parts.scheduler.wake(Archiving)
