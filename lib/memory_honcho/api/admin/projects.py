"""What memory has of each project, and giving one another name."""

from dataclasses import dataclass

from ...base.text import one_line
from ...errors import InputError
from ...model.fixes import Fix, fixes_in, signature
from ...model.match import Match
from ...model.people import Context, Person
from ...model.records import Record
from ...model.steps import steps_in, texts_of
from ...recall.block import Recall
from ...settings.sources import Configuration
from ...store.projects import ProjectSize, relabel, sizes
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
        block = self._wiring.work.added_to(Recall(), Context(settings, self._configuration.route, person), "", None, ())
        brief = [match for match in block.matches if "left off" not in match.reasons]
        solved: dict[tuple[str, ...], tuple[Record, Fix]] = {}
        for log in worklogs.latest(person, TURNS_SHOWN, solving=True):
            for fix in fixes_in(steps_in(log.text)):
                if fix.errors:
                    solved.setdefault(tuple(signature(fix.errors[0])), (log, fix))
        tasks = (log for log in worklogs.latest(person, TURNS_SHOWN) if texts_of(steps_in(log.text), "task"))
        return ProjectWork(self._wiring.projects.folders(name), brief, list(solved.values()), next(tasks, None))

    def message_of_steps(self, worklog: Record) -> str:
        """The id of the message that began its turn, if that is stored."""
        query = "SELECT id FROM records WHERE turn != '' AND turn = ? AND session = ? AND kind = 'message' ORDER BY row"
        return next(iter(self._archive.database.column(query, worklog.turn, worklog.session)), "")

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
        relabel(self._archive.database, old, new)
        return new
