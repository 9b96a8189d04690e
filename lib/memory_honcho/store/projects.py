"""`projects.json`: which project each folder belongs to, and which project each conversation.

It is no table of the archive: a turn is placed before it is stored, also while the archive is locked or damaged.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from ..base import repositories
from ..base.files import Document, JsonFile
from ..base.text import encodable, safe_id
from ..errors import StorageError
from ..model.people import Person
from ..settings.paths import Paths
from .database import Database

MAX_OTHER_PATHS = 200


class ProjectSize(NamedTuple):
    name: str
    messages: int
    facts: int
    last: float  # when something was last said in it; 0 if nothing was


class _Folder(BaseModel):
    """A repository's main checkout or a plain folder, as it was last seen."""

    path: str
    project: str = ""
    birth: str = ""
    remote: str = ""
    first_commit: str = ""
    branches_changed: int = 0  # when git was last asked for the first commit; 0 for a plain folder
    other_paths: list[str] = []  # its worktrees, and where it used to be

    @classmethod
    def at(cls, root: Path, project: str = "") -> "_Folder":
        """All that can be seen without running git."""
        return cls(
            path=encodable(str(root)),
            project=project,
            birth=repositories.birth(repositories.home_of(root)),
            remote=repositories.remote(root),
            other_paths=repositories.worktrees(root)[-MAX_OTHER_PATHS:],
        )

    @property
    def address(self) -> str:
        """The remote that a clone of this folder has."""
        return repositories.address(self.path, Path())

    def is_gone(self) -> bool:
        home = repositories.home_of(Path(self.path))
        return not _exists(home) or repositories.birth(home) != self.birth

    def still_has_its_remote(self) -> bool:
        return self.is_gone() or repositories.remote(Path(self.path)) == self.remote


class _State(Document):
    folders: list[_Folder] = []  # the oldest first
    conversations: dict[str, str] = {}  # the project of each that is named after a subfolder or a worktree
    names: dict[str, _Folder] = {}  # by project, from when only paths were kept; read into `folders`


class Projects:
    """A project has the name of the folder in which it first stored something, as it does on other machines."""

    def __init__(self, paths: Paths) -> None:
        self._data, self._file = paths.folder, JsonFile(paths.projects, _State, durable=True)

    def place(self, person: Person, *, keep: bool = False, remote: str = "") -> Person:
        """The person in its folder's project and conversation. With `keep`, their names stay theirs.

        `remote` is the URL that the folder had, for one that may be gone.
        """
        if not (person.folder and person.project):
            return person
        placed, keep = person, keep and person.writes
        with suppress(StorageError):  # The turn is worth more than its label.
            saved = self._file.read()
            state = saved.model_copy(update={"conversations": dict(saved.conversations)})
            folder = _examine(person.folder, _folders(state), keep=keep, remote=remote)
            placed = _settle(person, folder, state)
            if keep and state != saved:
                self._data.require()
                with self._file.edit() as state:
                    placed = _settle(person, folder, state)
        return placed

    def rename(self, old: str, new: str) -> None:
        """Its folders belong to `new` from now on, beside any that do already."""
        with self._file.edit() as state:
            state.folders, state.names = _folders(state), {}
            for folder in state.folders:
                if folder.project == old:
                    folder.project = new
            state.conversations = {name: new if owner == old else owner for name, owner in state.conversations.items()}

    def folders(self, project: str) -> list[str]:
        return [folder.path for folder in _folders(self._file.read()) if folder.project == project]

    def take_in(self, other: "Projects", *, keep_conversations: bool) -> tuple[dict[str, str], dict[str, str]]:
        """Enter another memory's folders. Returns what its projects and its conversations are called here."""
        theirs = other._file.read()
        folders = _folders(theirs)
        projects: dict[str, str] = {}
        conversations = {}
        with self._file.edit() as state:
            known = _folders(state)
            for folder in folders:
                same = _earlier_self(folder, known)
                project = same.project if same else _project_of_a_copy(folder, known)
                if project:
                    projects.setdefault(folder.project, project)
            for folder in folders:
                if folder.project not in projects:
                    others = [one for one in folders if one.project != folder.project]
                    projects[folder.project] = _free_name(folder.project, folder, [*known, *others])
                if not _earlier_self(folder, known):
                    known.append(folder.model_copy(update={"project": projects[folder.project]}))
            state.folders, state.names = known, {}
            for name, owner in ({project: project for project in projects} | theirs.conversations).items():
                person = Person("", "", "", private=True, project=owner, named_after=name)
                conversations[safe_id(name)] = _conversation(person, projects.get(owner, owner), state)
        return projects, {} if keep_conversations else conversations


def sizes(database: Database) -> list[ProjectSize]:
    """The one that was last worked in comes first."""
    query = """SELECT project, sum(messages), sum(facts), max(last) FROM (
                   SELECT project, sum(messages) AS messages, 0 AS facts, max(last) AS last FROM conversations
                   WHERE project != '' GROUP BY project
                   UNION ALL SELECT scope, 0, sum(ended_at IS NULL), 0 FROM facts WHERE scope != '' GROUP BY scope)
               GROUP BY project ORDER BY 4 DESC, 1"""
    return [ProjectSize(*row) for row in database.rows(query)] if database.has_contents() else []


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - `Path.exists` raises where it may not look


def _folders(state: _State) -> list[_Folder]:
    return [*(_Folder.at(Path(old.path), name) for name, old in state.names.items()), *state.folders]


def _examine(root: Path, known: Sequence[_Folder], *, keep: bool, remote: str) -> _Folder:
    """Git is run only for a repository that is new here, or that has changed what it could be known by."""
    folder = _Folder.at(root)
    if remote and not _exists(root):
        folder.remote = repositories.address(remote, root)
    changed = repositories.branches_changed(root)
    for same in known:
        if (same.path, same.birth, same.remote) == (folder.path, folder.birth, folder.remote):
            folder.first_commit, folder.branches_changed = same.first_commit, same.branches_changed
            if same.first_commit or (same.remote and same.branches_changed) or not keep:
                return folder
    if changed != folder.branches_changed and (keep or any(one.first_commit and one.is_gone() for one in known)):
        folder.first_commit, folder.branches_changed = repositories.first_commit(root), changed
    return folder


def _settle(person: Person, folder: _Folder, state: _State) -> Person:
    """Enters the folder and its conversation in `state`."""
    known = _folders(state)
    project = "" if _exists(Path(folder.path)) else _project_that_was_at(folder, known)
    if not project:
        earlier = _earlier_self(folder, known)
        if earlier and not _has_parted(folder, earlier, known):
            project = earlier.project
        else:
            others = [one for one in known if one is not earlier]
            project = _project_of_a_copy(folder, others) or _free_name(person.project, folder, known)
        known = _entered(folder.model_copy(update={"project": project}), earlier, known)
    state.folders, state.names = known, {}
    return replace(person, project=project, conversation=_conversation(person, project, state))


def _project_that_was_at(missing: _Folder, known: Sequence[_Folder]) -> str:
    """For a folder that has been moved or removed, or that only a host in a container has."""
    for one in reversed(known):
        if missing.remote and one.remote and missing.remote != one.remote:
            continue
        for path in (one.path, *one.other_paths):
            if missing.path == path or (one.branches_changed and Path(missing.path).is_relative_to(path)):
                return one.project
    return ""


def _earlier_self(folder: _Folder, known: Sequence[_Folder]) -> _Folder | None:
    """The very folder, here or where it was before a move, or else one that it has been put in the place of."""
    here = [one for one in known if one.path == folder.path]
    twins = [one for one in known if one.birth and one.birth == folder.birth]
    for one in [*(one for one in here if one in twins), *(one for one in twins if one.is_gone())]:
        if not (_differ(one.remote, folder.remote) and _differ(one.first_commit, folder.first_commit)):
            return one
    for one in here:
        marks = {one.remote, one.first_commit} - {""}
        if not marks or marks & {folder.remote, folder.first_commit}:
            return one
    return None


def _differ(mark: str, other: str) -> bool:
    return bool(mark and other and mark != other)


def _has_parted(folder: _Folder, earlier: _Folder, known: Sequence[_Folder]) -> bool:
    """A second clone that is given a remote of its own was cloned as a template."""
    first = next(one for one in known if one.project == earlier.project)
    if first is earlier or folder.remote == earlier.remote or first.is_gone():
        return False
    return folder.remote not in (repositories.remote(Path(first.path)), first.address)


def _project_of_a_copy(folder: _Folder, known: Sequence[_Folder]) -> str:
    for one in known:
        if one.birth and one.birth == folder.birth and one.path != folder.path:  # `shop` and `shop/.bare`
            return one.project
        if one.remote == folder.address or folder.remote == one.address:
            return one.project
        if one.remote and one.remote == folder.remote and one.still_has_its_remote():
            return one.project
    # Forks, and projects from one template, share a first commit. So that alone proves only a move.
    for one in known:
        related = one.first_commit and one.first_commit == folder.first_commit
        copies = (other for other in known if other.project == one.project)
        if related and not _differ(one.remote, folder.remote) and all(copy.is_gone() for copy in copies):
            return one.project
    return ""


def _free_name(name: str, folder: _Folder, known: Sequence[_Folder]) -> str:
    def names() -> Iterator[str]:
        longer = name
        yield longer
        for parent in reversed(repositories.home_of(Path(folder.path)).parent.parts[1:]):
            longer = f"{parent}/{longer}"
            yield longer
        yield from (f"{name}-{number}" for number in count(2))

    taken = {one.project for one in known}
    return next(one for one in names() if one not in taken)


def _entered(folder: _Folder, earlier: _Folder | None, known: Sequence[_Folder]) -> list[_Folder]:
    if not earlier:
        return [*known, folder]
    paths = dict.fromkeys([*earlier.other_paths, earlier.path, *folder.other_paths])
    folder.other_paths = [path for path in paths if path != folder.path][-MAX_OTHER_PATHS:]
    return [folder if one is earlier else one for one in known]


def _conversation(person: Person, project: str, state: _State) -> str:
    """No two projects share one that is named after a folder."""
    if not person.named_after:
        return person.conversation
    name = project if person.named_after == person.project else person.named_after
    owner = state.conversations.get(name)
    if owner is None and any(one.project == name for one in state.folders):
        owner = name
    if owner is None:
        owner = state.conversations[name] = project
    return safe_id(name) if owner == project else safe_id(name, project)
