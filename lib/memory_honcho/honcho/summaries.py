"""Passes on the learner's summary of the last chat in each place: a person's project, or else a conversation.

It is kept as a spare, and cached like Honcho's own. So an erasure in its conversation takes it, wherever that is made.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..base.containers import batches
from ..base.text import digest
from ..errors import HonchoError
from ..model.people import Person
from ..model.records import Record
from ..model.tombstones import SUMMARY_ID_PREFIX, summary_id
from ..store.archive import Archive
from .cache import LEARNED, Cache, Profile
from .wire import MAX_BATCH, SCRIBE, SUSPECT_STATUSES

if TYPE_CHECKING:
    from .client import Client


def _place_of(person: Person) -> str:
    is_in_own_project = person.private and person.project
    return digest(person.key, person.project, "" if is_in_own_project else person.conversation)


def _reader_of(summary: Record) -> Person:
    return Person(summary.person, "", summary.conversation, summary.audience == "private", project=summary.project)


def learned_elsewhere(archive: Archive, cache: Cache, server: str, person: Person) -> Record | None:
    found = cache.under(server, person, LEARNED + _place_of(person))
    return next((one for one in found if person.sees(one) and not archive.facts.has_changed_since(one)), None)


@dataclass(frozen=True)
class Summaries:
    archive: Archive
    cache: Cache
    client: "Client"

    def of(self, messages: Sequence[Record]) -> list[Record]:
        """Of these messages' chats, the latest in each place, as the other machines are to have them."""
        last_in_place = {_place_of(_reader_of(one)): one for one in sorted(messages, key=lambda one: one.at)}
        found = filter(None, map(self.archive.learning.summary, last_in_place.values()))
        leaving = (summary for summary in found if not self.archive.owed.retells_steps(summary.session, summary.text))
        return [replace(summary, id=summary_id(summary.id)) for summary in leaving]

    def send(self, summaries: Sequence[Record]) -> list[str]:
        """Returns their places."""
        places = []
        for summary in summaries:
            place = _place_of(_reader_of(summary))
            spares = self.client.spares_of([place], "")
            older = [spare for spare in spares if spare.item.at < summary.at]
            try:
                if older == spares:
                    self.client.add_spare(summary, place)
            except HonchoError as error:
                # Its session may be gone. One summary is not worth holding up the journal for.
                if error.status not in (404, *SUSPECT_STATUSES):
                    raise
            for spare in older:
                self.client.delete_conclusion(SCRIBE, spare.id)
            places.append(place)
        return places

    def fetch(self, places: Collection[str]) -> None:
        for batch in batches(sorted(places), MAX_BATCH):
            spares = self.client.spares_of(batch, "")
            for summary in sorted((spare.item for spare in spares), key=lambda summary: summary.at):
                self._keep(summary)

    def sweep(self) -> None:
        """Delete those that hold, or may hold, something forgotten."""
        spares = self.client.spares({"content": {"contains": summary_id("m_")}}, "")
        kept = self.archive.tombstones.survivors([spare.item for spare in spares])
        for spare in spares:
            if spare.item.kind == "summary" and spare.item not in kept:
                self.client.delete_conclusion(SCRIBE, spare.id)

    def _keep(self, summary: Record) -> None:
        """One that is this machine's own only puts an end to the one before."""
        reader = _reader_of(summary)
        last = self.archive.find(summary.id.removeprefix(SUMMARY_ID_PREFIX))
        is_ours = last and self.archive.learning.summary(last)
        profile = Profile(asked_at=time.time(), revision=self.archive.counters.revision(reader.key).own, lasts=True)
        profile = profile.holding([] if is_ours else [summary])
        self.cache.put(self.client.server.id, reader, profile, for_all=True, name=LEARNED + _place_of(reader))
