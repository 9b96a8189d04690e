"""Makes two memories one. The other is emptied into this one, and from then on leads whoever opens it here."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import wraps
from itertools import count
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from pydantic import BaseModel

from ...base.clock import local_time
from ...base.files import Document, JsonFile, drafting, lock, make_folder, remove_file, replace_file
from ...base.text import counted, safe_id
from ...errors import InputError, storage_errors
from ...model.people import is_own_name
from ...model.plan import Plan
from ...model.records import Record, Terms, Write
from ...settings import editing
from ...settings.definitions import Settings
from ...settings.paths import DEFAULT_CORE, Choice, Paths
from ...settings.sources import Configuration
from ...store.archive import Archive
from ...store.backups import copy_file
from ...store.database import BUSY_SECONDS
from ...store.merging import ArchiveMerge, Translation, is_empty
from ...store.reach import covered
from ..wiring import Wiring
from .merged_settings import carried_settings, share_a_workspace, what_closes, why_apart

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Merge:
    """What `merge` would do, or has done."""

    other: Paths
    refusal: str = ""  # why the two stay apart
    counts: dict[str, int] = field(default_factory=dict)  # of what the other holds
    people: dict[str, str] = field(default_factory=dict)  # each name there, and that person's name here
    settings: dict[str, Any] = field(default_factory=dict, repr=False)  # those that change here
    erases: int = 0  # records here that the other has forgotten
    notes: tuple[str, ...] = ()  # a sentence for each consequence that the user should see first
    backups: tuple[Path, ...] = ()


class _Merged(BaseModel):
    home: str
    core: str
    began: float
    same_workspace: bool
    people: dict[str, str]  # kept, since after the first copy every name looks taken
    is_done: bool = False

    @property
    def paths(self) -> Paths:
        return Paths(Path(self.home), self.core)


class _Merges(Document):
    merged: dict[str, _Merged] = {}  # by data folder


class Merging:
    def __init__(self, wiring: Wiring, back_up: Callable[[Wiring, Path], object]) -> None:
        self._own = wiring
        self._back_up = back_up
        self._paths = wiring.paths
        self._file = JsonFile(wiring.paths.data / "merges.json", _Merges, durable=True)

    def plan_merge(self, other: Paths) -> Merge:
        """What `merge` would do. It changes neither memory."""
        refusal = self._refusal(other)
        if refusal:
            return Merge(other, refusal)
        with copy_of(other) as theirs:
            return self._plan(other, theirs)

    def merge(self, other: Paths) -> Merge:
        """Take in all of another memory, after a backup of both. If it is killed, the next command finishes it."""
        with lock(self._paths.data / "merging", BUSY_SECONDS), _opened(other) as theirs:
            if self._is_merged(other):
                self._take_in(theirs)
                return Merge(other)
            plan = self.plan_merge(other)
            if plan.refusal:
                raise InputError(plan.refusal)
            backups = self._back_up_both(theirs)
            same_workspace = share_a_workspace(self._configuration(), theirs.reader.read(keep=False))
            earlier = self._file.read().merged.get(str(other.data))
            if not earlier or earlier.is_done:
                merged = _Merged(
                    home=str(other.home),
                    core=other.core,
                    began=time.time(),
                    same_workspace=same_workspace,
                    people=plan.people,
                )
                self._note(merged)
            editing.save(self._paths, plan.settings)
            remove_file(self._paths.merged_into)
            here = Choice(home=str(self._paths.home), core=self._paths.core)
            JsonFile(other.merged_into, Choice, durable=True).write(here)
            self._take_in(theirs)
        return replace(plan, backups=backups)

    def catch_up(self) -> None:
        """Take in what hosts that were still running have since written to the memories that were merged."""
        for merged in self._file.read().merged.values():
            if self._is_merged(merged.paths):
                with _opened(merged.paths) as theirs:
                    Merging(theirs, self._back_up).catch_up()
                    has_turns = len(theirs.turns) or any(merged.paths.pending.glob("[!.]*"))
                    if has_turns or not merged.is_done or not is_empty(theirs.archive):
                        with lock(self._paths.data / "merging", BUSY_SECONDS):
                            self._take_in(theirs)

    def once_caught_up(self, call: Callable[P, T]) -> Callable[P, T]:
        """For a call that must miss nothing that lies in another memory's folder."""

        @wraps(call)
        def caught_up(*arguments: P.args, **more: P.kwargs) -> T:
            self.catch_up()
            return call(*arguments, **more)

        return caught_up

    def _is_merged(self, other: Paths) -> bool:
        is_noted = str(other.data) in self._file.read().merged
        return is_noted and other != other.followed() == self._paths.followed()

    def _note(self, merged: _Merged) -> None:
        with self._file.edit() as merges:
            merges.merged[str(merged.paths.data)] = merged

    def _configuration(self) -> Configuration:
        return self._own.reader.read(keep=False)

    def _refusal(self, other: Paths) -> str:
        if other == self._paths:
            return "That is this memory."
        if other.followed() not in (other, self._paths):
            return f"{other.data} has been merged into {other.followed().data}."
        if other.home == self._paths.home or other.core not in (DEFAULT_CORE, self._paths.core):
            return f"The core {other.core} in {other.home} is another agent, with a memory of its own."
        if other.is_fixed():
            return f"{other.data} can be used only where it is, by Demiurge or beside further cores. Merge into it."
        if not other.home.is_dir():
            return f"There is no memory in {other.data}."
        return ""

    def _plan(self, other: Paths, theirs: Wiring) -> Merge:
        own = self._configuration()
        their = theirs.reader.read(keep=False)
        refusal = why_apart(own, their, other)
        if refusal:
            return Merge(other, refusal)
        is_new = is_empty(self._own.archive)
        settings = carried_settings(own, their, is_new=is_new)
        after = Settings.model_validate(own.settings.model_dump() | settings)
        same_workspace = share_a_workspace(own, their)
        earlier = self._file.read().merged.get(str(other.data))
        known = earlier.people if earlier and not earlier.is_done else {}
        try:
            people = self._match_people(theirs, after, known, same_workspace=same_workspace)
        except InputError as error:
            return Merge(other, str(error))
        renamed = {old: new for old, new in people.items() if old != new}
        namesakes = sorted(renamed.keys() & self._names_taken(after))
        if namesakes and their.route and not own.route:
            fix = "Give the one here another name with `memory-honcho rename-peer`."
            return Merge(other, f"In Honcho, {namesakes[0]} is somebody else than here. {fix}")
        links = {sender: people[person] for sender, person in their.settings.peers.items()} | own.settings.peers
        if links != own.settings.peers:
            settings["peers"] = links

        erases = kept_out = 0
        if theirs.archive.exists() and self._own.archive.exists():
            merge = self._archive_merge(theirs, Translation(people), same_workspace, time.time())
            erases = sum(len(plan.ids) for plan in self._forgotten_there(merge))
            kept_out = merge.count_kept_out()
        notes = [f"{old} there is {new} here." for old, new in renamed.items()]
        notes += what_closes(settings, after, their.settings)
        if erases:
            notes.append(f"It has forgotten what {counted(erases, 'record')} here hold, so those are erased too.")
        if kept_out:
            notes.append(f"What was forgotten here is in {counted(kept_out, 'record')} there, which will be left out.")
        server = their.route.server or own.route.server
        if server and not same_workspace:
            notes.append(f"New turns of both will go to Honcho at {server.address}, workspace {server.workspace}.")
        counts = theirs.archive.inventory.counts() if theirs.archive.exists() else {}
        return Merge(other, "", counts, people, settings, erases, tuple(notes))

    def _names_taken(self, settings: Settings) -> set[str]:
        archive = self._own.archive
        assistants = archive.inventory.assistants() if archive.exists() else []
        return {settings.peer_name, settings.ai_peer, *settings.peers.values(), *assistants, *_people_in(archive)}

    def _match_people(
        self, theirs: Wiring, own: Settings, known: dict[str, str], *, same_workspace: bool
    ) -> dict[str, str]:
        """Two are one person if both are the operator, or if they are one sender. A name alone proves nothing."""
        their = theirs.reader.read(keep=False).settings
        everybody = dict.fromkeys([their.peer_name, *their.peers.values(), *_people_in(theirs.archive)])
        taken = self._names_taken(own)
        people = dict(known)
        for person in (one for one in everybody if one not in known):
            senders = [sender for sender in own.peers if their.peers.get(sender, safe_id(sender)) == person]
            same = {own.peers[sender] for sender in senders}
            if person == their.peer_name:
                same.add(own.peer_name)
            if len(same) > 1:
                raise InputError(
                    f"In one memory {', '.join(senders)} is {person}, and in the other that would be both "
                    f"{' and '.join(sorted(same))}. Correct `peers` in one of them."
                )
            is_from_sender = person not in their.peers.values() and not is_own_name(person, their)
            is_one_peer = same_workspace and person != own.peer_name
            if same:
                people[person] = same.pop()
            elif is_from_sender or is_one_peer or person not in taken:
                people[person] = person
            else:
                names = (f"{person}-{number}" for number in count(2))
                people[person] = next(name for name in names if name not in {*taken, *everybody, *people.values()})
        return people

    def _archive_merge(self, theirs: Wiring, names: Translation, same_workspace: bool, began: float) -> ArchiveMerge:
        own = self._configuration().settings
        their = theirs.reader.read(keep=False).settings
        everybody = {*_people_in(self._own.archive), *names.people.values()}
        from_senders = {one for one in everybody if one not in own.peers.values() and not is_own_name(one, own)}
        linked = {own.peers[sender] for sender in own.peers.keys() & their.peers.keys()}
        same_people = (from_senders | linked) - {own.peer_name}
        return ArchiveMerge(theirs.archive, self._own.writer, names, same_people, same_workspace, began)

    def _forgotten_there(self, merge: ArchiveMerge) -> Sequence[Plan]:
        stones, _ = merge.new_tombstones()
        server = self._configuration().route.server_id
        return covered(self._own.archive, stones, server, spared=merge.source.known) if stones else ()

    def _back_up_both(self, theirs: Wiring) -> tuple[Path, ...]:
        """Here, where `forget` looks for backups that hold what it erases."""
        stamp = f"{local_time(time.time()):%Y%m%d-%H%M%S-%f}"
        name = safe_id(theirs.paths.home.name.lstrip(".") or "other")
        made = []
        for wiring, file in ((self._own, f"before-merge-{stamp}"), (theirs, f"merged-{name}-{stamp}")):
            if wiring.archive.exists() or len(wiring.turns):
                wiring.turns.save(BUSY_SECONDS)
                made.append(self._paths.backups / file)
                self._back_up(wiring, made[-1])
        return tuple(made)

    def _take_in(self, theirs: Wiring) -> None:
        own, configuration = self._own, self._configuration()
        merged = self._file.read().merged[str(theirs.paths.data)]
        route, their_route = configuration.route, theirs.reader.read(keep=False).route
        theirs.turns.save(BUSY_SECONDS)
        same_workspace = merged.same_workspace
        people = self._match_people(theirs, configuration.settings, merged.people, same_workspace=same_workspace)
        self._note(merged.model_copy(update={"people": people, "is_done": False}))
        projects, conversations = own.projects.take_in(theirs.projects, keep_conversations=bool(their_route))
        names = Translation(people, projects, conversations)
        merge = self._archive_merge(theirs, names, same_workspace, merged.began)

        honcho = own.honcho_on(route)
        for plan in self._forgotten_there(merge):
            if plan.ids or plan.moved:
                deletions = honcho.deletions_for(plan, configuration.settings) if honcho else []
                own.writer.erase(plan, Terms.on(route), deletions)
        if their_route:
            merge.note_former_names(self._names_taken(configuration.settings))
        self._move_files(theirs.paths, "agents")

        their_honcho = theirs.honcho_on(their_route)
        with their_honcho.frozen() if their_honcho else nullcontext(list[Write]()) as unsent:
            remove_file(theirs.paths.ledger)  # If this is killed, either side looks in Honcho before it sends.
            with theirs.archive.database.transaction():  # Meanwhile its hosts' turns wait on disk.
                late = theirs.archive.owed.oldest(-1).values()
                terms = Terms.on(route) if their_route else None
                copied = merge.copy(self._not_owed_yet([*unsent, *late]), terms)
            for file in filter(Path.exists, (theirs.paths.outbox, theirs.paths.rejected)):
                replace_file(file, [])
            theirs.writer.drop(copied)
        self._clear_out(theirs)
        self._note(merged.model_copy(update={"people": people, "is_done": True}))
        if unsent or late:
            own.honcho().queue([])
        own.eraser.clear_files(route, wait=BUSY_SECONDS)

    def _not_owed_yet(self, writes: Sequence[Write]) -> list[Write]:
        """An earlier attempt may have brought some."""

        def identity(write: Write) -> object:
            return write.item.id if isinstance(write.item, Record) else write.item

        if not writes:
            return []
        waiting = [*self._own.archive.owed.oldest(-1).values(), *self._own.honcho().undelivered_writes()]
        owed = set(map(identity, waiting))
        return [write for write in writes if identity(write) not in owed]

    def _clear_out(self, theirs: Wiring) -> None:
        """No text stays behind, where no `forget` would reach it. Its tombstones and its chats' audiences stay."""
        archive = theirs.archive
        archive.remove_what_the_upgrade_left()
        archive.cached_profiles.rewrite(lambda _profile: None)
        archive.chats.clear_briefings()
        archive.given.scrub()
        theirs.health.clear_recall()
        for folder in ("backups", "pending", "redacted"):
            self._move_files(theirs.paths, folder)
        archive.inventory.compact()

    def _move_files(self, other: Paths, folder: str) -> None:
        with storage_errors(other.data / folder):
            for file in filter(Path.is_file, (other.data / folder).glob("[!.]*")):
                make_folder(self._paths.data / folder)
                shutil.move(file, self._paths.data / folder / file.name)


@contextmanager
def _opened(paths: Paths) -> Iterator[Wiring]:
    """With no jobs, so that it sends and learns nothing."""
    wiring = Wiring(paths, lambda _job: False, asks_honcho=False)
    try:
        yield wiring
    finally:
        wiring.stop(0)
        wiring.archive.database.close()


@contextmanager
def copy_of(other: Paths) -> Iterator[Wiring]:
    """To open an archive of an earlier release is to upgrade it, which would shut out the hosts that run that."""
    if not other.holds_memory():
        with _opened(other) as wiring:
            yield wiring
        return
    with drafting(other.drafts, other.archive) as folder:
        copy = Paths(folder, other.core)
        with storage_errors(other.data):
            make_folder(copy.data)
            for file in (other.settings, other.last_installed_config, other.connection, other.secret):
                if file.exists():
                    shutil.copyfile(file, copy.data / file.name)
            if other.waiting.is_dir():
                shutil.copytree(other.waiting, copy.waiting)
        if other.archive.exists():
            copy_file(other.archive, copy.archive)
        with _opened(copy) as wiring:
            wiring.turns.save(BUSY_SECONDS)
            yield wiring
    with suppress(OSError):
        other.drafts.rmdir()


def _people_in(archive: Archive) -> list[str]:
    return [person.peer for person in archive.inventory.people() if person.peer] if archive.exists() else []
