"""`Memory`: all that a host needs."""

import atexit
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, cast

from ..base.text import safe_id
from ..base.threads import spawn
from ..capture import Content, TooLongError, clean_message
from ..capture.turns import Keeper, Turn
from ..config.paths import DEFAULT_CORE, Paths
from ..config.settings import Settings
from ..config.sources import Configuration
from ..errors import HonchoError, InputError, MemoryHonchoError
from ..honcho.server import require_dependencies
from ..jobs.delivery import Courier
from ..jobs.recall_notes import RecallNotes
from ..model.identity import Origin, Viewer, identify
from ..model.records import Record, Role, message_id
from ..recall import briefing
from ..recall.block import Recall
from ..recall.inquiry import Inquiry
from ..recall.meaning import Meaning
from ..recall.recaller import TOO_SLOW, Recaller
from ..tool_schemas import parse_call
from .parts import Stores
from .tools import ToolCall

CLOSE_SECONDS = 1.0
STORE_WAIT_SECONDS = 0.8
# The end of `recall_wait_ms` is kept for ranking what has arrived and writing the block.
COMPOSE_SHARE = 0.2
MAX_COMPOSE_SECONDS = 0.06


class Memory:
    """One core's long-term memory. It is synchronous and thread-safe, and every call says who speaks, and where.

    `guidance`, `recall`, `remember`, `run_tool` and `notices` never raise. What goes wrong in them is
    logged, and comes out of `notices` once.
    """

    def __init__(self, home: str | Path | None = None, core: str = DEFAULT_CORE) -> None:
        self.stores = Stores(Paths.find(home, core))
        self.meaning = Meaning(self.stores)
        self._guard = self.stores.guard
        self._keeper = Keeper(self.stores)
        self._courier = Courier(self.stores, self._keeper)
        self._recaller = Recaller(self.stores, self.meaning, self._courier.note_outage)
        self._notes = RecallNotes(self.stores)
        self._shown: dict[tuple[str, str], Record] = {}
        self._saving: Future[None] | None = None
        self._steady = threading.local()
        self._started = False
        atexit.register(self.close)

    @property
    def settings(self) -> Settings:
        """The settings as they are at this moment."""
        return self._configuration().settings

    @contextmanager
    def steady_settings(self) -> Iterator[Settings]:
        """Read the settings once, for all the calls that this thread makes within."""
        earlier, self._steady.configuration = getattr(self._steady, "configuration", None), self._configuration()
        try:
            yield self.settings
        finally:
            self._steady.configuration = earlier

    def guidance(self, operator: Origin | None = None) -> str:
        """Text for the start of a session. Give `operator` only if nobody else can ever read that session."""
        configuration = self._configuration()
        settings, profile = configuration.settings, [""]
        if self.stores.link.is_wanted(configuration):
            spawn(require_dependencies)  # The SDK is slow to import; have it ready for the first recall.
        deadline = time.monotonic() + settings.recall_wait_ms / 1000

        def gather() -> None:
            with self._guard("starting a session"):
                if operator and settings.injects and (viewer := identify(operator, settings)):
                    profile[0] = briefing.cached_profile(self.stores, configuration, viewer, deadline)

        wait([spawn(gather)], settings.recall_wait_ms / 1000)
        return f"{briefing.guidance(settings)}\n\n{profile[0]}".strip()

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
        started, configuration = time.monotonic(), self._configuration()
        seconds = configuration.settings.recall_wait_ms / 1000
        deadline = started + seconds - min(seconds * COMPOSE_SHARE, MAX_COMPOSE_SECONDS)
        answer = [Recall(degraded=TOO_SLOW)]

        def offer(recall: Recall) -> None:
            if time.monotonic() < started + seconds:
                answer[0] = recall

        def gather() -> None:
            failed = True
            with self._guard("recalling"):
                self._start(configuration)
                if (viewer := self._admit(origin, configuration)) and configuration.settings.injects:
                    for recall in self._recaller.recall(configuration, viewer, message, recent, given, deadline):
                        offer(recall)
                else:
                    offer(Recall())
                failed = False
            if failed:
                offer(replace(answer[0], degraded="Recall failed. Run `memory-honcho doctor`."))

        began = time.time()
        wait([spawn(gather)], max(started + seconds - time.monotonic(), 0))
        recall = answer[0]
        if origin.session:  # Without one it is a dry run, which `show recall` and `status` leave out.
            self._notes.add(recall, began)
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
        with self._guard("storing a turn"):
            configuration = self._configuration()
            viewer = identify(origin, configuration.settings)
            if not (viewer and viewer.writes and configuration.settings.capture):
                return
            turn, records = safe_id(turn or uuid.uuid4().hex), []
            said: list[tuple[Role, Content, float | None]] = [
                ("user", user, asked_at),
                ("assistant", assistant, None),
            ]
            for role, content, at in said:
                if text := self._cleaned(content, role, configuration.settings):
                    record_id = message_id(viewer.conversation, origin.session, turn, role)
                    records.append(viewer.record(record_id, "message", role, text, at=at, turn=turn))
            if records:
                self._keeper.take(Turn(origin, viewer, records, self.stores.link.debt(configuration)))
                self._saving = spawn(lambda: self._save(configuration))
                wait([self._saving], STORE_WAIT_SECONDS)

    def _cleaned(self, content: Content, role: Role, settings: Settings) -> str:
        try:
            return clean_message(content, settings, from_user=role == "user")
        except TooLongError as error:
            self._guard.report(str(error), again=True)
            with suppress(MemoryHonchoError):
                self.stores.health.count("too_long")
            return ""

    def _save(self, configuration: Configuration) -> None:
        with self._guard("storing a turn"):
            self._keeper.save()
            self.stores.link.note_use(configuration)
        if self._keeper.unsaved or self.stores.link.is_wanted(configuration):
            self._courier.wake()
        if configuration.settings.embedding_model:
            self.meaning.wake()

    def run_tool(self, origin: Origin, name: str, arguments: object = None) -> dict[str, Any]:
        """Run one of the five tools. A failure is a result with `error`, worded for the model."""
        result: dict[str, Any] = {"error": "Memory failed, so this says nothing about what is known."}
        with self._guard(f"running {name}"):
            try:
                call, configuration = parse_call(name, arguments), self._configuration()
                if not (viewer := self._admit(origin, configuration)):
                    raise InputError("Memory is closed to this turn: it is automatic, or in somebody else's session.")
                inquiry = Inquiry(self.stores, self.meaning, configuration, viewer)
                result = ToolCall(inquiry, self._courier, self._shown).run(call)
            except (InputError, HonchoError) as error:
                result = {"error": str(error)}
        return result

    def notices(self, origin: Origin, recall: Recall | None = None) -> list[str]:
        """What the operator has not been told yet. Empty for anybody else's turn, and in a group."""
        news: list[str] = []
        with self._guard("reading notices"):
            settings = self.settings
            # The folder has no bearing on who speaks, and looking for its repository takes time.
            if not ((viewer := identify(replace(origin, directory=None), settings)) and viewer.operator):
                return []
            news += self._guard.untold()
            news += [f"Recalled {recall.describe()}."] if recall and settings.show_recall else []
            news += self.stores.health.untold()
        return [f"Memory: {notice}" for notice in news]

    def flush(self, progress: Callable[[int], object] = lambda _count: None) -> None:
        """Deliver all that waits, ignoring backoff and waiting for any other drainer. Raises if it cannot."""
        self._courier.flush(progress)

    def close(self, timeout: float = CLOSE_SECONDS) -> None:
        """Deliver for up to `timeout` seconds, and leave the rest in the outbox. Also runs at exit."""
        atexit.unregister(self.close)
        deadline = time.monotonic() + timeout
        if self._saving:
            wait([self._saving], timeout)
        self._notes.close(max(deadline - time.monotonic(), 0))
        if self._keeper.unsaved:
            self._courier.wake()
        self.meaning.stop(0)
        if self._courier.stop(max(deadline - time.monotonic(), 0)):
            self.stores.close()
        self.meaning.stop(max(deadline - time.monotonic(), 0))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def _configuration(self) -> Configuration:
        if steady := getattr(self._steady, "configuration", None):
            return cast(Configuration, steady)
        configuration = Configuration(hold="The settings cannot be read.")
        with self._guard("reading the settings"):
            configuration = self.stores.configuration()
        for problem in configuration.problems:
            # One that keeps turns from Honcho is announced as an outage instead.
            if problem != configuration.hold or not self.stores.link.is_wanted(configuration):
                self._guard.report(problem)
        return configuration

    def _start(self, configuration: Configuration) -> None:
        """The first turn sets off whatever an earlier run left waiting."""
        if not self._started and self.stores.link.is_wanted(configuration):
            self._started = True
            self._courier.wake()

    def _admit(self, origin: Origin, configuration: Configuration) -> Viewer | None:
        viewer = identify(origin, configuration.settings)
        return viewer if viewer and self.stores.archive.sessions.admit(origin, viewer) else None
