"""What memory has of each project, and giving one another name."""

from dataclasses import dataclass

from ...base.text import one_line
from ...errors import InputError
from ...model.fixes import Fix, signature
from ...model.match import Match
from ...model.people import Person, peer_named
from ...model.records import Record
from ...model.steps import SUMMARY_TURN, steps_in, texts_of
from ...recall.work import Work
from ...settings.sources import Configuration
from ...store.projects import ProjectSize, sizes
from ..wiring import Wiring

MAX_NAME_CHARS = 100
TURNS_SHOWN = 15


@dataclass(frozen=True)
class ProjectWork:
    folders: list[str]
    brief: list[Match]  # what a new chat is told from earlier steps
    solved: list[tuple[Record, Fix]]  # the last first, and each error once
    last_task: Record | None  # a worklog


class ProjectBrowser:
    def __init__(self, wiring: Wiring, configuration: Configuration) -> None:
        self._wiring = wiring
        self._archive = wiring.archive
        self._configuration = configuration

    def project_sizes(self) -> dict[str, ProjectSize]:
        """By name, the one that was last worked in first."""
        return {size.name: size for size in sizes(self._archive.database)}

    def project_work(self, name: str) -> ProjectWork:
        """The operator's, since nobody else's steps are kept."""
        settings, worklogs = self._configuration.settings, self._archive.worklogs
        person = Person(settings.peer_name, settings.ai_peer, "", private=True, operator=True, project=name)
        work = Work(worklogs, person)
        solved: dict[tuple[str, ...], tuple[Record, Fix]] = {}
        for log in worklogs.latest(person, TURNS_SHOWN, with_errors=True):
            for fix in work.fixes_of(log)[0]:
                if fix.errors:
                    solved.setdefault(tuple(signature(fix.errors[0])), (log, fix))
        tasks = (log for log in worklogs.latest(person, TURNS_SHOWN) if texts_of(steps_in(log.text), "task"))
        return ProjectWork(self._wiring.projects.folders(name), work.brief(), list(solved.values()), next(tasks, None))

    def steps(
        self, peer: str | None = None, conversation: str | None = None, limit: int = 100, *, project: str | None = None
    ) -> list[Record]:
        """The last worklogs, in order."""
        person = peer_named(peer, self._configuration.settings)
        conversation = self._archive.inventory.conversation_named(conversation) if conversation else None
        return self._archive.worklogs.last(person, conversation, project, limit)[::-1]

    def steps_of(self, record_id: str) -> Record | None:
        """The worklog with this id, or that of this message's turn."""
        worklogs = self._archive.worklogs
        of_turn = [log for log in worklogs.of_messages([record_id]) if log.turn != SUMMARY_TURN]
        return next(iter(worklogs.with_ids([record_id]) + of_turn), None)

    def message_of_steps(self, worklog: Record) -> str:
        """The id of the message that began its turn, if that is stored."""
        return self._archive.chats.first_of_turn(worklog.session, worklog.turn)

    def rename_project(self, old: str, new: str, *, merge: bool = False) -> str:
        """Its chats, steps, facts and folders go with it, on this machine. Returns the new name.

        With `merge` they join those of a project that has that name, which cannot be undone.
        """
        new = one_line(new)
        self._wiring.turns.save()
        known = self.project_sizes()
        if old not in known:
            raise InputError(f"There is no project {old}.")
        if not new or len(new) > MAX_NAME_CHARS:
            raise InputError(f"Give the project a name of up to {MAX_NAME_CHARS} characters.")
        if new == old:
            return new
        if merge and new not in known:
            raise InputError(f"There is no project {new} to merge it into.")
        if not merge and (new in known or self._wiring.projects.folders(new)):
            raise InputError(f"There is a project {new} already. Choose another name, or merge the two.")
        # The folders go first: after a kill the old name is still listed, and this can be done again.
        self._wiring.projects.rename(old, new)
        self._wiring.writer.rename_project(old, new)
        return new
