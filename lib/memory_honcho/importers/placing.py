"""Puts a host's past turns in their projects. A folder is given its name only on import, and never by a preview."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ..base import repositories
from ..model.people import Origin, Person, identify
from ..model.records import Record, message_id
from ..settings.definitions import Settings
from ..store.projects import Projects

STRATEGIES = ("per-directory", "per-repo", "per-session", "global")


class Placing:
    def __init__(self, projects: Projects, settings: Settings) -> None:
        self._projects, self._settings = projects, settings
        self._viewers: dict[tuple[str, str, str], tuple[Person, str]] = {}
        self._conversations = lru_cache(maxsize=1)(self._possible_conversations)

    def note(self, person: Person, remote: str = "") -> None:
        """Call it for each person whose records will be `placed`."""
        self._viewers[person.chat, person.project, person.conversation] = person, remote

    def placed(self, records: Sequence[Record]) -> list[Record]:
        keys = [(record.session, record.project, record.conversation) for record in records]
        places = {}
        # A repository is named after a folder that is still there, rather than after a removed worktree.
        for key in sorted(dict.fromkeys(keys), key=lambda key: _is_gone(self._viewers[key][0].folder)):
            person, remote = self._viewers[key]
            places[key] = self._projects.place(person, keep=True, remote=remote)
        return [_moved(record, places[key]) for record, key in zip(records, keys, strict=True)]

    def ids(self, origin: Origin, record: Record) -> Iterator[str]:
        """Those that it may have had, under any `session_strategy`."""
        for conversation in self._conversations(origin):
            yield message_id(conversation, record.session, record.turn, record.role)

    def _possible_conversations(self, origin: Origin) -> set[str]:
        conversations = set()
        for strategy in STRATEGIES:
            if person := identify(origin, self._settings.model_copy(update={"session_strategy": strategy})):
                conversations |= {person.conversation, self._projects.place(person).conversation}
        return conversations


def repository_of_removed(worktree: Path, branch: str) -> Path | None:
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
    return replace(record, id=record_id, project=person.project, conversation=person.conversation)
