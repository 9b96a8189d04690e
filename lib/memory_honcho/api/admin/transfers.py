"""Import and export. The readers are imported on use, since most commands need none."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from ...base.files import drafting, put_in_place, replace_file
from ...errors import InputError, storage_errors
from ...importers import pipeline
from ...importers.history import History, HistorySource
from ...importers.notes import NoteHistory
from ...importers.pipeline import Report, Source
from ...learning.agents import note_owner
from ...model.people import peer_named
from ...model.records import Terms
from ...scheduler import Progress, unwatched
from ...settings.paths import Paths
from ...settings.sources import Configuration
from ...store.projects import Projects
from ...store.writer import Writer
from .connection import Connection

if TYPE_CHECKING:
    from ...importers.workspace import Workspace


class Transfers:
    def __init__(
        self,
        paths: Paths,
        writer: Writer,
        configuration: Configuration,
        projects: Projects,
        connection: Connection,
    ) -> None:
        self._paths = paths
        self._writer = writer
        self._configuration = configuration
        self._projects = projects
        self._connection = connection
        self._archive = writer.archive

    def sources(self, path: Path, *, me: str = "", memory_files_only: bool = False) -> list[Source]:
        """What can be imported from a file, a zip or a folder. `me` is the operator's id in a Mem0 export."""
        from ...importers.finding import SourceLocator

        locator = SourceLocator(self._paths, self._configuration.settings, self._note_history, self._projects, me)
        return list(locator.memory_files(path)) if memory_files_only else locator.sources(path)

    @cached_property
    def _note_history(self) -> NoteHistory:
        return NoteHistory(self._archive)

    def history(self, host: str | History = "demiurge") -> Source:
        """A host's own past chats. Give its name, as `--host` has it, or its reader."""
        reader = self._reader(host) if isinstance(host, str) else host
        settings = self._configuration.settings
        return HistorySource(reader, self._archive, self._projects, settings, partial(note_owner, self._paths))

    def transcripts(self, host: str, folder: Path) -> Source:
        """A coding agent's past chats, from a copy of its folder or one in an unusual place."""
        return self.history(self._reader(host, folder))

    def _reader(self, host: str, folder: Path | None = None) -> History:
        from ...hosts.shared.transcripts import past_chats

        return past_chats(host, self._paths, folder)

    def note_past_audiences(self, history: History) -> None:
        """Otherwise a chat that is older than this memory would belong to whoever resumes it first."""
        source = self.history(history)
        for _record in source.records(Report()):  # Reading them is how it finds out.
            pass
        source.finish(self._writer)

    def workspace(self, mine: Collection[str] = (), progress: Progress = unwatched) -> "Workspace":
        """The Honcho workspace. `mine` has patterns for the sessions that were the operator's private chats."""
        from ...importers.workspace import Workspace

        workspace = Workspace(self._archive, self._connection.client(), self._configuration.settings)
        workspace.survey(progress)
        workspace.claim(mine)
        return workspace

    def honcho_has_sessions(self) -> bool:
        return bool(self._connection.client().sessions())

    def preview_import(self, sources: Sequence[Source], progress: Progress = unwatched) -> Report:
        """What `import_` would do. It changes nothing."""
        return pipeline.preview(self._archive, sources, progress)

    def check_import(self, sources: Sequence[Source], progress: Progress = unwatched) -> int:
        """Raises at the first bad record, and returns how many there are."""
        return sum(source.count(progress) for source in sources)

    def import_(
        self, sources: Sequence[Source], progress: Progress = unwatched, report: Report | None = None
    ) -> Report:
        """Add whatever is missing. A `report` that is given tells how far an interrupted import came."""
        report, route = report or Report(), self._configuration.route
        if any(source.overlaps_builtin for source in sources):
            self._connection.adopt_builtin_turns()  # Or the next turn would take them over, and double them.
        with storage_errors():
            pipeline.store(self._writer, Terms.on(route, check=True), sources, report, progress)
        self._connection.note_use()
        if report.sealed:
            self._connection.clear_cache()  # It may hold a profile of a peer that has turned out to be several people.
        return report

    def export(self, peer: str | None = None) -> Iterator[bytes]:
        """Every record, or one person's, as the lines of JSON that `import_` reads."""
        from ...importers.native import to_line

        found = False
        archive, person = self._archive, peer_named(peer, self._configuration.settings)
        records = chain(archive.inventory.records(person=person), archive.worklogs.all(person=person))
        titles = archive.learning.titles() if archive.exists() else {}
        for record in records if archive.exists() else ():
            found = True
            yield to_line(record, titles.get(record.id, ""))
        if peer is not None and not found:
            raise InputError(f"Nothing is stored for {peer}. `memory-honcho show peers` lists the peers.")

    def export_to(self, path: Path, peer: str | None = None, progress: Progress = unwatched) -> int:
        """Returns how many records were written."""
        target, written = path.expanduser().resolve(), 0
        if target.is_relative_to(self._paths.data.parent.resolve()):
            raise InputError(f"{path} is among memory_honcho's own files. Give --output a path somewhere else.")
        if target.exists() and not target.is_file():
            raise InputError(f"{path} is not a regular file. Give --output a file's name, or leave it out.")

        def lines() -> Iterator[bytes]:
            nonlocal written
            for written, line in enumerate(self.export(peer), 1):  # noqa: B007
                progress(1)
                yield line

        with drafting(self._paths.drafts, target) as folder:
            replace_file(folder / "export", lines())
            put_in_place(folder / "export", target)
        return written
