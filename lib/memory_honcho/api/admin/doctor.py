"""How a memory is: `status`, which makes no request, and each of `doctor`'s checks."""

import math
import shlex
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from ...base.text import counted, safe_id
from ...capture.turns import TurnQueue
from ...errors import Check, MemoryHonchoError
from ...model.people import is_own_name
from ...model.records import person_key
from ...recall.meaning import Meaning
from ...recall.query import read_search
from ...recall.retrieval import Retrieval
from ...scheduler import Progress, unwatched
from ...settings.paths import Paths
from ...settings.sources import Configuration
from ...store import backups
from ...store.archive import Archive
from ...store.health import COUNTED, Health
from ...store.index import Filters
from .connection import Connection, Freshness
from .history import History, LearningStatus

if TYPE_CHECKING:
    from ...honcho.link import Honcho

_SWITCHES = {
    "capture": "Turns are not stored.",
    "enable_tools": "The model has no memory tools.",
    "redact_secrets": "Credentials are stored as they were typed.",
    "default_noise": "The hosts' automatic messages are stored.",
    "cross_session_search": "honcho_search covers one conversation unless it is told otherwise.",
}


@dataclass(frozen=True)
class HonchoStatus:
    address: str = ""
    workspace: str = ""
    outage: str = ""
    since: float = 0


@dataclass(frozen=True)
class Status:
    data: str
    peer: str
    recall_mode: str
    capture: bool
    embedding_model: str | None
    archive: dict[str, int]
    honcho: HonchoStatus | None
    pending: int
    rejected: int
    waiting: int  # turns that the archive has not taken yet
    counters: dict[str, int]
    last_recall: float
    problems: tuple[str, ...]
    learning: LearningStatus
    sync: Freshness | None

    @property
    def counted(self) -> dict[str, int]:
        """What has been missed or dropped, by its reason in words."""
        return {COUNTED.get(name, name): count for name, count in self.counters.items() if count}


@dataclass
class Doctor:
    paths: Paths
    archive: Archive
    configuration: Configuration
    turns: TurnQueue
    health: Health
    meaning: Meaning
    history: History
    connection: Connection
    honcho: "Honcho | None"

    def status(self) -> Status:
        """One screen of state. It makes no request."""
        settings = self.configuration.settings
        health = self.health.read()
        return Status(
            data=str(self.paths.data),
            peer=settings.peer_name,
            recall_mode=settings.recall_mode,
            capture=settings.capture,
            embedding_model=settings.embedding_model,
            archive=self.archive.inventory.counts(),
            honcho=self._honcho_status(),
            pending=self.connection.pending(),
            rejected=self.connection.count_rejected(),
            waiting=len(self.turns),
            counters=dict.fromkeys(COUNTED, 0) | health.counters,
            last_recall=health.last_recall_at,
            problems=self.configuration.problems,
            learning=self.history.learning(),
            sync=self.connection.freshness(),
        )

    def checks(
        self,
        host: Callable[[], Iterable[Check]] = tuple,
        by_subject: dict[str, list[Check]] | None = None,
        embedding: Progress = unwatched,
    ) -> list[Check]:
        """Check everything in order, each failure with its fix. `host` gives an installer's own checks.

        `by_subject` gains each subject as it is begun, so that another thread can tell how far this has got.
        """
        subjects: dict[str, Callable[[], Iterable[Check]]] = {
            "settings": self._check_settings,
            "host": host,
            "archive": self._check_archive,
            "sender links": self._check_links,
            "recall": partial(self._check_recall, embedding),
            "outbox": self._check_outbox,
            "honcho": self._check_server,
            "features": self._check_features,
            "learning": self.history.checks,
        }
        checks: list[Check] = []
        by_subject = {} if by_subject is None else by_subject
        for name, check in subjects.items():
            found = by_subject[name] = []
            try:
                found.extend(check())
            except MemoryHonchoError as error:  # Such an error holds its own fix.
                if any(earlier.detail == str(error) for earlier in [*checks, *found]):
                    found.append(Check(name, "skipped", "See above."))
                else:
                    found.append(Check(name, "failed", str(error), exit_code=error.exit_code))
            checks += found
        return checks

    def reindex(self) -> None:
        """Build the word index anew."""
        self.archive.inventory.rebuild_index()

    def _honcho_status(self) -> HonchoStatus | None:
        route = self.configuration.route
        if not route.server:
            return HonchoStatus(outage=route.problem) if route else None
        outage = self.health.outage(route)
        if outage:
            return HonchoStatus(route.server.address, route.server.workspace, outage.cause, outage.since)
        return HonchoStatus(route.server.address, route.server.workspace)

    def _check_outbox(self) -> Iterable[Check]:
        if not self.honcho:
            return [Check("outbox", "ok", "Nothing is pending.")]
        return self.honcho.check_outbox()

    def _check_server(self) -> Iterable[Check]:
        if not (self.honcho and self.configuration.route):
            return [Check("honcho", "ok", "Not configured: memory is the archive, and nothing is sent to any Honcho.")]
        return self.honcho.check_server(self.configuration)

    def _check_settings(self) -> Iterator[Check]:
        fix = "Correct it there. `memory-honcho config` shows where each setting comes from."
        problems = self.configuration.problems
        failed = [Check("settings", "failed", one, fix) for one in problems if not one.startswith("peers:")]
        yield from failed or [Check("settings", "ok", "All are valid.")]

    def _check_archive(self) -> Iterator[Check]:
        waiting = len(self.turns)
        if waiting:
            yield Check("waiting", "note", f"{counted(waiting, 'turn')} not archived yet, in {self.paths.waiting}.")
        path = self.paths.archive
        if backups.is_damaged(path):
            fix = "Run `memory-honcho restore` on a backup. Without one: `export`, move the file away, and `import`."
            yield Check("archive", "failed", f"{path} is damaged, and is left as it is.", fix, 2)
            return
        loss = self.archive.loss()
        if loss:
            yield Check("archive", "failed", loss, exit_code=2)
            return
        schema = self.archive.inventory.schema()
        messages = counted(self.archive.inventory.counts()["messages"], "message")
        yield Check("archive", "ok", f"Intact, schema {schema}, {messages}.")
        if self.archive.inventory.index_is_complete():
            yield Check("index", "ok", "It covers every record.")
        else:
            yield Check("index", "failed", "It does not match the records.", "Run `memory-honcho doctor --reindex`.", 2)
        lost = self.archive.tombstones.unreadable()
        if lost:
            secret = self.paths.secret
            detail = f"{secret} is not the one that sealed {counted(lost, 'tombstone')}, so they keep no copy out."
            yield Check("tombstones", "failed", detail, "Put that file back, or restore a backup.", 2)
        for reason, count in self.health.read().counters.items():
            if reason not in ("recall_misses", "set_aside"):
                yield Check("dropped", "note", f"{COUNTED.get(reason, reason).capitalize()}: {count:,}.")

    def _check_links(self) -> Iterator[Check]:
        name = "sender links"
        for problem in self.configuration.problems:
            if problem.startswith("peers:"):
                yield Check(name, "failed", problem, "Keep one line for that sender in settings.yaml.")
        links = self.configuration.settings.peers
        operator = self.configuration.settings.peer_name
        people = {person.peer: counted(person.messages, "message") for person in self.archive.inventory.people()}
        yield Check(name, "ok", f"{counted(len(links), 'link')} in use.")
        earlier_name = next((peer for peer in people if is_own_name(peer, self.configuration.settings)), None)
        if earlier_name and operator not in people:
            detail = f"Nothing is stored for {operator}, and {people[earlier_name]} for {earlier_name}."
            fix = f"If that is you: `memory-honcho rename-peer {earlier_name} {operator}`."
            yield Check("operator", "note", detail, fix)
        for sender, peer in links.items():
            unlinked = safe_id(sender)
            if unlinked in people and unlinked != peer:
                yield Check(name, "note", f"From before {sender} was linked, {unlinked} keeps {people[unlinked]}.")
            if peer == operator and sender.startswith(("email:", "webhook:")):
                fix = f"Run `memory-honcho config unset peers.{shlex.quote(sender)}`."
                yield Check(name, "note", f"{sender} can be forged, and is linked to the operator.", fix)

    def _check_recall(self, embedding: Progress) -> Iterator[Check]:
        """Looks for the start of the newest message. It asks no model, and is not kept as the last recall."""
        archive, meaning, model = self.archive, self.meaning, self.configuration.settings.embedding_model
        meaning.catch_up(model, embedding)
        if meaning.problem:
            yield Check("embedding_model", "failed", meaning.problem)
        record = archive.inventory.newest_message()
        if not record:
            yield Check("recall", "skipped", "The archive has no messages yet.")
            return
        keys = [person_key(record.person)]
        started = time.monotonic()
        query = read_search(record.text[:200])
        search = archive.search(keys, Filters())
        closeness = meaning.closeness(model, query, keys)
        matches = Retrieval(archive, search, query, closeness, deliberate=True).matches()
        milliseconds = (time.monotonic() - started) * 1000
        detail = f"A dry run found {counted(len(matches), 'item')} in {milliseconds:.0f} ms."
        if milliseconds > self.configuration.settings.recall_wait_ms:
            yield Check("recall", "failed", detail, _setting("recall_wait_ms", math.ceil(2 * milliseconds)))
        else:
            yield Check("recall", "ok", detail)

    def _check_features(self) -> Iterator[Check]:
        settings = self.configuration.settings
        for name, effect in _SWITCHES.items():
            if not getattr(settings, name):
                yield Check(name, "note", f"Off. {effect}", _setting(name, "true"))
        if not settings.injects:
            detail = "It is `tools`, so turns get no block."
            yield Check("recall_mode", "note", detail, _setting("recall_mode", "hybrid"))
        if settings.unknown_senders == "owner":
            detail = "Whoever can message the bot reads the operator's memory."
            yield Check("unknown_senders", "note", detail, _setting("unknown_senders", "per-sender"))
        if settings.machine_recall:
            detail = "Scheduled runs read the operator's memory."
            yield Check("machine_recall", "note", detail, _setting("machine_recall", "false"))
        if self.archive.has_sealed_peer(settings.peer_name):
            name = settings.peer_name
            detail = f"Others may have spoken as {name}, so Honcho's card and reasoning about it are not used."
            yield Check("operator", "note", detail, "Choose a new peer_name.")
        if not settings.embedding_model:
            yield Check("embedding_model", "note", "Off. Recall is by words.", "Run `memory-honcho setup --meaning`.")


def _setting(name: str, value: object) -> str:
    return f"Run `memory-honcho config set {name} {value}`."
