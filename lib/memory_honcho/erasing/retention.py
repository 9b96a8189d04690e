"""Drops messages that have outlived `keep_days`, once Honcho is seen to have them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..errors import HonchoError
from ..model.records import Record
from ..scheduler import Job, Stopping
from ..settings.definitions import Settings
from ..settings.route import Route
from ..settings.sources import Configuration
from ..store.bookmarks import Bookmark
from ..store.expiry import cutoff
from ..store.writer import Writer

if TYPE_CHECKING:
    from ..honcho.link import Honcho

CHECK_SECONDS = 60
_DONE = "dropped before"


@dataclass
class Retention(Job):
    doing = "dropping old messages"
    works_while_closing = False

    writer: Writer
    honcho_on: Callable[[Route], "Honcho | None"]

    def run(self, configuration: Configuration, stopping: Stopping) -> float | None:
        marks, before = self.writer.archive.bookmarks, cutoff(configuration.settings)
        if configuration.settings.keep_days and not configuration.problems and marks.get("", _DONE).at != before:
            try:
                self.drop(configuration, stopping)
            except HonchoError:  # Delivery tells of outages.
                return 10 * CHECK_SECONDS
            if not stopping():
                marks.put("", {_DONE: Bookmark(at=before)})
        return CHECK_SECONDS

    def due(self, settings: Settings, route: Route) -> Iterator[list[Record]]:
        """Those that are old enough and wait for nothing, a page at a time."""
        honcho = self.honcho_on(route)
        waiting = honcho.undelivered_ids() if honcho else set()
        for page in self.writer.archive.expiry.older_than(cutoff(settings)):
            yield [record for record in page if record.id not in waiting]

    def drop(self, configuration: Configuration, stopping: Stopping = bool) -> int:
        if not configuration.settings.keep_days or configuration.problems:
            return 0
        route = configuration.route
        honcho = self.honcho_on(route) if route else None
        self.writer.drop(self.writer.archive.worklogs.older_than(cutoff(configuration.settings)))
        dropped = 0
        for page in self.due(configuration.settings, route):
            if stopping():
                break
            ids = list(honcho.delivered(route, page)) if honcho else [record.id for record in page]
            self.writer.drop(ids)
            dropped += len(ids)
        return dropped
