"""A host's own past chats. The host's reader gives the turns, and this makes of them what a live turn would have."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path
from typing import ClassVar

from ..base import repositories
from ..base.text import safe_id
from ..cleaning.redaction import Redactor
from ..errors import InputError
from ..model.people import Claim, Origin, Person, identify
from ..model.records import Record, Role, Terms, message_id
from ..model.steps import SUMMARY_TURN, worklog_id
from ..settings.definitions import Settings
from ..store.archive import Archive
from ..store.projects import Projects
from ..store.writer import Copied, Writer
from .compact import WINDOW_SECONDS, Twins
from .pipeline import Report, Source

# Why a turn is skipped.
UNFINISHED = "turns that failed or were interrupted"
AUTOMATIC = "automatic turns"
SEEN_LIVE = "turns of chats that memory has taken part in"


class NoHistoryError(InputError):
    """The host has kept no chats."""


@dataclass(frozen=True)
class PastTurn:
    origin: Origin
    name: str
    messages: Sequence[tuple[Role, str, float]]  # each with its time; none if the turn did not end in a reply
    branch: str = ""
    remote: str = ""  # the address of its repository
    worklog: tuple[str, float] | None = None  # its steps as they are kept, and its time
    redactor: Redactor | None = None  # its chat's, if that has read the steps


class History(ABC):
    """A host's reader. It changes nothing."""

    name: str
    chat_prefix = ""  # A turn's name is unique among the chats that begin with this.
    owner: ClassVar[str] = ""  # the host, where its chats' names do not say so
    has_other_people: ClassVar[bool] = False  # Then a chat's first turn says whose the chat is.
    # If not, nothing tells which turns of a chat were stored or erased, so one that we took part in is left out.
    names_live_turns: ClassVar[bool] = True
    overlaps_builtin: ClassVar[bool] = False  # Demiurge's built-in package may have stored these turns too.

    @abstractmethod
    def turns(self, settings: Settings, skipped: Counter[str]) -> Iterator[PastTurn]:
        """Counts those that it leaves out in `skipped`, by reason."""

    def was_delivered(self, turn: str) -> bool:
        """Whether Honcho has it already."""
        return False


class HistorySource(Source):
    def __init__(
        self,
        history: History,
        archive: Archive,
        projects: Projects,
        settings: Settings,
        note_owner: Callable[[str, str], None],
    ) -> None:
        self._note_owner = note_owner
        self.name, self.overlaps_builtin = history.name, history.overlaps_builtin
        self._history, self._archive, self._settings = history, archive, settings
        self._placing = Placing(projects, settings)
        self._claims: dict[str, Claim | None] = {}  # by chat, until they are stored

    def records(self, report: Report) -> Iterator[Record]:
        has_archive = self._archive.exists()
        twins = Twins()
        windows = set[int]()
        with_erasures = set()  # chats, whose summaries would retell what was erased
        for origin, record in self._all_records(report):
            if has_archive and self._is_stored(record, twins, windows):
                report.present += 1
            elif has_archive and self._archive.tombstones.among(self._possible_ids(origin, record)):
                report.forgotten += 1
                with_erasures.add(record.session)
            elif record.turn == SUMMARY_TURN and record.session in with_erasures:
                report.forgotten += 1
            else:
                yield record

    def store(self, writer: Writer, records: Sequence[Record], terms: Terms | None) -> Iterator[Copied]:
        for delivered, run in groupby(self._placing.placed(records), lambda one: self._history.was_delivered(one.turn)):
            placed = list(run)
            for record in placed:
                # If a later turn has claimed the chat, that claim stays. Our records carry their own audience.
                self._claim(writer, record.session)
            yield from super().store(writer, placed, None if delivered else terms)

    def finish(self, writer: Writer) -> None:
        """A chat that gave no records has an audience all the same."""
        for chat in list(self._claims):
            self._claim(writer, chat)

    def _claim(self, writer: Writer, chat: str) -> None:
        claim = self._claims.pop(chat, None)
        if claim:
            writer.claim_chat(claim)
        if claim and self._history.owner:
            self._note_owner(chat, self._history.owner)

    def _is_stored(self, record: Record, twins: Twins, windows: set[int]) -> bool:
        """`twins` holds those of the `windows` of time that have been read."""
        if record.kind == "worklog":
            return self._archive.worklogs.has_turn(record.turn, self._history.chat_prefix)
        chats = self._archive.chats
        if chats.has_message(record.turn, record.role, self._history.chat_prefix):
            return True
        if not self.overlaps_builtin:
            return False
        own = int(record.at // WINDOW_SECONDS)
        for window in {own - 1, own, own + 1} - windows:
            windows.add(window)
            near = chats.messages_between(window * WINDOW_SECONDS, (window + 1) * WINDOW_SECONDS)
            for stored in near:
                if stored.audience == "private" and not stored.turn:
                    twins.add(stored)
        return twins.take(record)

    def _all_records(self, report: Report) -> Iterator[tuple[Origin, Record]]:
        find_repository = cache(_repository_of_removed)
        for turn in self._history.turns(self._settings, report.skipped):
            origin = turn.origin
            if origin.directory and turn.branch:
                origin = replace(origin, directory=find_repository(origin.directory, turn.branch) or origin.directory)
            person = identify(origin, self._settings)
            if not person:
                continue
            if not self._history.names_live_turns and self._was_live(person.chat):
                report.skipped[SEEN_LIVE] += 1
                continue
            self._placing.note(person, turn.remote)
            if self._history.has_other_people:
                self._claims.setdefault(origin.session, Claim.of(origin, person))
            if not (turn.messages or turn.worklog):
                report.skipped[UNFINISHED] += 1
            for record in self._cleaned(turn, person, report):
                yield origin, record

    def _was_live(self, chat: str) -> bool:
        return self._archive.exists() and self._archive.chats.has_audience(chat)

    def _cleaned(self, turn: PastTurn, person: Person, report: Report) -> Iterator[Record]:
        name = safe_id(turn.name)
        if turn.redactor:
            report.chat, report.redactor = person.chat, turn.redactor
        for role, said, at in turn.messages:
            text = report.cleaned(said, role, self._settings, person.chat)
            if text:
                record_id = message_id(person.conversation, person.chat, name, role)
                yield person.record(record_id, "message", role, text, at=at, turn=name)
        if turn.worklog:
            text, at = turn.worklog
            yield person.record(worklog_id(person.chat, name), "worklog", "assistant", text, at=at, turn=name)

    def _possible_ids(self, origin: Origin, record: Record) -> Iterator[str]:
        """Those that it had if it was taken over from the built-in package, or stored under another strategy."""
        if self.overlaps_builtin:
            yield message_id("built-in", record.turn, record.role)
        yield from self._placing.ids(origin, record)
        if record.kind == "worklog":  # It goes with either half of its turn.
            yield from self._placing.ids(origin, replace(record, role="user"))


STRATEGIES = ("per-directory", "per-repo", "per-session", "global")


class Placing:
    """Puts past turns in their projects. A folder is given its name only on import, and never by a preview."""

    def __init__(self, projects: Projects, settings: Settings) -> None:
        self._projects, self._settings = projects, settings
        self._people: dict[tuple[str, str, str], tuple[Person, str]] = {}
        self._conversations = lru_cache(maxsize=1)(self._possible_conversations)

    def note(self, person: Person, remote: str = "") -> None:
        """Call it for each person whose records will be `placed`."""
        self._people[person.chat, person.project, person.conversation] = person, remote

    def placed(self, records: Sequence[Record]) -> list[Record]:
        keys = [(record.session, record.project, record.conversation) for record in records]
        places = {}
        # A repository is named after a folder that is still there, rather than after a removed worktree.
        for key in sorted(dict.fromkeys(keys), key=lambda key: _is_gone(self._people[key][0].folder)):
            person, remote = self._people[key]
            places[key] = self._projects.place(person, keep=True, remote=remote)
        return [_moved(record, places[key]) for record, key in zip(records, keys, strict=True)]

    def ids(self, origin: Origin, record: Record) -> Iterator[str]:
        """Those that it may have had, under any `session_strategy`."""
        for conversation in self._conversations(origin):
            yield message_id(conversation, record.session, record.turn, record.role)

    def _possible_conversations(self, origin: Origin) -> set[str]:
        conversations = set()
        for strategy in STRATEGIES:
            person = identify(origin, self._settings.model_copy(update={"session_strategy": strategy}))
            if person:
                conversations |= {person.conversation, self._projects.place(person).conversation}
        return conversations


def _repository_of_removed(worktree: Path, branch: str) -> Path | None:
    """A removed worktree leaves its branch behind. It is commonly named after that, and put beside its repository."""
    if not (branch and worktree.name.endswith(branch.rpartition("/")[2]) and _is_gone(worktree)):
        return None
    with suppress(OSError):
        roots = {repositories.repository_of(neighbour) for neighbour in worktree.parent.iterdir()}
        found = [root for root in roots if root and repositories.has_branch(root, branch)]
        if len(found) == 1 and not repositories.repository_of(worktree):
            return found[0]
    return None


def _is_gone(folder: Path | None) -> bool:
    with suppress(OSError):
        return not (folder and folder.exists())
    return False


def _moved(record: Record, person: Person) -> Record:
    record_id = message_id(person.conversation, record.session, record.turn, record.role)
    if record.kind == "worklog":
        record_id = record.id
    return replace(record, id=record_id, project=person.project, conversation=person.conversation)
