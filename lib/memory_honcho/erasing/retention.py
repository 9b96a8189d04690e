"""Drops messages that have outlived `keep_days`, once Honcho is seen to have them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from ..base.clock import today, typed_time
from ..errors import HonchoError
from ..honcho import wire
from ..honcho.clients import Clients
from ..model.journal import Bookmark
from ..model.records import Record
from ..scheduler import Job, Stopping
from ..settings.definitions import Settings
from ..settings.sources import Configuration
from ..store.changes import Change
from ..store.writer import Writer

CHECK_SECONDS = 60
_DONE = "dropped before"


def cutoff(settings: Settings) -> float:
    """It moves once a day, since each drop has the archive rewritten."""
    return typed_time(today(), "today") - settings.keep_days * 86400 if settings.keep_days else -float("inf")


@dataclass
class Retention(Job):
    doing = "dropping old messages"
    works_while_closing = False

    writer: Writer
    clients: Clients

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

    def due(self, settings: Settings) -> Iterator[list[Record]]:
        """Those that are old enough and wait for nothing, a page at a time."""
        waiting = self.writer.undelivered(rejected=True)
        for page in self.writer.archive.expiry.older_than(cutoff(settings)):
            yield [record for record in page if record.id not in waiting]

    def drop(self, configuration: Configuration, stopping: Stopping = bool) -> int:
        dropped = 0
        if not configuration.settings.keep_days or configuration.problems:
            return 0
        for page in self.due(configuration.settings):
            if stopping():
                break
            if ids := list(self._delivered(page, configuration)):
                self.writer.commit(Change(drop=ids))
                dropped += len(ids)
        return dropped

    def _delivered(self, records: list[Record], configuration: Configuration) -> Iterator[str]:
        """An empty outbox proves nothing of what was said before Honcho was connected, so Honcho is asked."""
        if not configuration.route:
            yield from (record.id for record in records)
            return
        client, owed = self.clients.of(configuration.route.require()), self.writer.archive.owed
        given = {record.id for record in records if owed.delivered_at(client.server.id, record.id) == 0}
        yield from given
        places = sorted((record.conversation, record.id) for record in records if record.id not in given)
        for conversation, group in groupby(places, lambda place: place[0]):
            ids = [record_id for _, record_id in group]
            for start in range(0, len(ids), wire.MAX_BATCH):
                yield from client.stored_messages(conversation, ids[start : start + wire.MAX_BATCH])
