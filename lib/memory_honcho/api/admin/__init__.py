"""`memory.admin`: the operator's API. The command line and the page only parse, call this and show the result."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...errors import BusyError
from ...model.people import Origin
from ...recall.block import Recall
from ...scheduler import Progress
from ...settings.paths import Paths
from ...store.database import BUSY_SECONDS
from ..wiring import Wiring
from .backups import Backups
from .browser import Browser
from .connection import Connection
from .doctor import Doctor
from .erasures import Erasures
from .given import Given
from .history import History
from .merging import Merging, copy_of
from .names import Names
from .news import News
from .notes import Notes
from .projects import ProjectBrowser
from .tidying import Tidying
from .transfers import Transfers
from .trials import Trials


class Admin:
    """It sees everybody's memory. Unlike a turn's calls, these raise `MemoryHonchoError`.

    Each call is a method of one plain object, which has its description. This only makes them, and names the calls.
    """

    def __init__(
        self, wiring: Wiring, recall: Callable[[Origin, str], Recall], flush: Callable[[Progress], object]
    ) -> None:
        self._wiring = wiring
        paths, archive, writer, turns = wiring.paths, wiring.archive, wiring.writer, wiring.turns
        # The settings, their sources and their problems, read once. A preview leaves an unused home as it is.
        self.configuration = configuration = wiring.reader.read(keep=archive.exists())
        honcho = wiring.honcho_on(configuration.route)

        browser = Browser(archive, configuration, wiring.inquiry, wiring.meaning)
        self.search = browser.search
        self.find = browser.find
        self.matching = browser.matching
        self.peers = browser.peers
        self.readers = browser.readers
        self.people = browser.people
        self.name_of = browser.name_of
        self.count_chats = browser.count_chats
        self.count_facts = browser.count_facts
        self.chat_of = browser.chat_of
        self.projects = browser.projects
        self.conversations = browser.conversations
        self.messages = browser.messages
        self.stretch = browser.stretch
        self.learned_in = browser.learned_in
        self.known = browser.known
        self.once_known = browser.once_known
        self.newly_known = browser.newly_known
        self.cards = browser.cards
        self.card_lines = browser.card_lines
        self.conclusions = browser.conclusions
        self.activity = browser.activity

        notes = Notes(writer, configuration)
        self.note = notes.note
        self.end = notes.end
        self.resume = notes.resume
        self.changes = notes.changes
        self.undo = notes.undo
        self.facts = notes.facts
        self.detail = notes.detail
        self.provenance = notes.provenance
        self.latest = notes.latest

        trials = Trials(archive, configuration, wiring.projects, wiring.meaning, wiring.recaller, recall, honcho)
        self.warm_up = trials.warm_up
        self.explain = trials.explain
        self.try_message = trials.try_message
        self.always_given = trials.always_given

        self._merging = merging = Merging(wiring, _keep_copy)
        self.plan_merge = merging.plan_merge
        self.merge = merging.merge

        erasures = Erasures(archive, configuration, turns, wiring.eraser, honcho)
        self.plan_forgetting = merging.once_caught_up(erasures.plan_forgetting)
        self.forget = erasures.forget
        self.what_remains = erasures.what_remains

        names = Names(writer, configuration, turns, honcho)
        self.plan_rename = names.plan_rename
        self.rename_peer = names.rename_peer
        self.likely_operators = names.likely_operators

        history = History(archive, configuration, wiring.learner, wiring.configuration)
        self.learning = history.learning
        self.estimate_learning = history.estimate_learning
        self.learn = history.learn
        self.learn_due = history.learn_due

        tidying = Tidying(writer, configuration, wiring.learner, wiring.tidier, notes)
        self.tidy = tidying.tidy
        self.undo_tidying = tidying.undo_tidying
        self.undo_result = tidying.undo_result
        self.suggestions = tidying.suggestions
        self.accept_suggestion = tidying.accept_suggestion
        self.suggest_again = tidying.suggest_again

        news = News(writer, notes)
        self.look = news.look
        self.news = news.news
        self.grounds_of = news.grounds_of
        self.take_back = news.take_back

        projects = ProjectBrowser(wiring, configuration)
        self.project_sizes = projects.project_sizes
        self.project_work = projects.project_work
        self.steps = projects.steps
        self.steps_of = projects.steps_of
        self.message_of_steps = projects.message_of_steps
        self.rename_project = projects.rename_project

        backups = Backups(paths, writer, configuration, turns, wiring.health, wiring.guard, honcho)
        self.backup = backups.backup
        self.checked_backup = backups.checked_backup
        self.restore = backups.restore
        self.loss = archive.loss

        connection = Connection(
            paths,
            writer,
            configuration,
            wiring.reader,
            wiring.health,
            wiring.guard,
            wiring.eraser,
            wiring.retention,
            honcho,
            flush,
        )
        self.pending = connection.pending
        self.rejected = connection.rejected
        self.flush = connection.flush
        self.queue_everything = connection.queue_everything
        self.adopt_builtin_turns = connection.adopt_builtin_turns
        self.sync = connection.sync
        self.sync_if_due = connection.sync_if_due
        self.freshness = connection.freshness
        self.preview_keep_days = connection.preview_keep_days
        self.try_server = wiring.try_server
        self.disconnect = connection.disconnect

        transfers = Transfers(paths, writer, configuration, wiring.projects, connection)
        self.sources = transfers.sources
        self.history = transfers.history
        self.transcripts = transfers.transcripts
        self.note_past_audiences = transfers.note_past_audiences
        self.workspace = transfers.workspace
        self.honcho_has_sessions = transfers.honcho_has_sessions
        self.preview_import = transfers.preview_import
        self.check_import = transfers.check_import
        self.import_ = transfers.import_
        self.export = transfers.export
        self.export_to = transfers.export_to

        doctor = Doctor(
            paths, archive, configuration, turns, wiring.health, wiring.meaning, history, connection, honcho
        )
        self.status = doctor.status
        self.checks = doctor.checks
        self.reindex = doctor.reindex

        given = Given(paths, archive, wiring.health)
        self.given = given.given
        self.given_turn = given.given_turn
        self.last_recall = given.last_recall
        self.mark_unwanted = given.mark_unwanted
        self.unmark = given.unmark
        self.unwanted = given.unwanted

    def problems(self) -> list[str]:
        """What has gone wrong in the background, and not been told yet."""
        return self._wiring.guard.untold()

    def catch_up(self) -> None:
        """Archive the turns that are waiting, and finish a merge or an erasure that was interrupted."""
        with self._wiring.guard("catching up"), suppress(BusyError):
            self._wiring.turns.save(BUSY_SECONDS / 10)
            self._merging.catch_up()
            self._wiring.eraser.clear_files(self.configuration.route, wait=0)


def _keep_copy(wiring: Wiring, target: Path) -> None:
    configuration = wiring.reader.read(keep=False)
    honcho = wiring.honcho_on(configuration.route)
    backups = Backups(wiring.paths, wiring.writer, configuration, wiring.turns, wiring.health, wiring.guard, honcho)
    backups.keep_copy(target)


@contextmanager
def planning_on(paths: Paths) -> Iterator[Admin]:
    """For previews alone. It works on a copy, so an archive of an earlier release stays as its hosts need it."""
    with copy_of(paths) as wiring:
        yield Admin(wiring, recall=lambda _origin, _message: Recall(), flush=lambda _progress: None)
