"""Tells the other machines what was forgotten here, and what has been delivered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..honcho.wire import ACTIVITY, JOURNAL, sealed_id
from ..model.journal import ItemNews, JournalEntry, Tombstone
from ..model.records import Record
from ..store.archive.changes import Change
from ..store.archive.tombstones import (
    EVERYTHING_MARK,
    Burial,
    Sieve,
    conversation_mark,
    id_mark,
    peer_mark,
    spared_mark,
)
from ..store.writer import Writer
from .keyring import Keyring

if TYPE_CHECKING:
    from ..honcho.client import Client

ENTRY_TOMBSTONES = 2_000
ENTRY_RECORDS = 500


@dataclass(frozen=True)
class Publisher:
    writer: Writer
    client: "Client"

    def erasures(self) -> None:
        archive = self.writer.archive
        if not (news := archive.news.about("tombstone")):
            return
        # An older release buried a sealed copy when the one that can be recalled took its place. That was no erasure.
        superseded = {id_mark(sealed_id(record_id)) for record_id in archive.owed.unsealed()}
        stones = archive.tombstones.named(set(news.values()) - superseded)
        sieve, pages = Sieve.of(stones), map(archive.inventory.with_ids, archive.tombstones.suspects(stones))
        spared = [stone for page in pages for stone in _classed(page, sieve.sparing(page))]
        self._tell(spared, stones)
        archive.news.clear(news)

    def deliveries(self) -> None:
        archive = self.writer.archive
        news = archive.news.about("record")
        undelivered = self.writer.undelivered() if news else set()
        numbers = [number for number, record_id in news.items() if record_id not in undelivered]
        for start in range(0, len(numbers), ENTRY_RECORDS):
            chunk = numbers[start : start + ENTRY_RECORDS]
            self._describe(archive.inventory.with_ids(news[number] for number in chunk))
            archive.news.clear(chunk)

    def _describe(self, records: Sequence[Record]) -> None:
        archive = self.writer.archive
        remote_ids = archive.owed.remote_ids(self.client.server.id, (record.id for record in records))
        items = [one for one in records if one.traits and one.id in remote_ids and not self._stays_here(one)]
        messages = [record for record in records if record.kind == "message"]
        in_honcho = [replace(item, id=remote_ids[item.id], traits=None) for item in items]
        kept = [*messages, *items, *in_honcho]
        sparing = archive.tombstones.sparing(kept)
        self._tell(_classed(kept, sparing), [])
        if items:
            self.client.append(JOURNAL, JournalEntry(items=[ItemNews.of(item, remote_ids[item.id]) for item in items]))
        activity = JournalEntry(
            sessions=sorted({message.conversation for message in messages}),
            reread=sorted({message.conversation for message in messages if message.id in sparing}),
            cards=sorted({record.peer for record in records if record.kind == "card"}),
        )
        if activity != JournalEntry():
            self.client.append(ACTIVITY, activity)

    def _stays_here(self, item: Record) -> bool:
        """What the learner wrote does, and so does the end of what it replaced, or the others would have neither."""
        successor = self.writer.archive.inventory.with_ids([item.traits.replaced_by] if item.traits else [])
        learned = any(one.traits and one.traits.author == "learner" for one in (item, *successor))
        return learned or item.audience == "sealed"

    def _tell(self, spared: list[Tombstone], stones: list[Tombstone]) -> None:
        """What is spared goes first, since a reader may come between two entries."""
        told, keyring = spared + stones, Keyring(self.writer.archive, self.client.server)
        for start in range(0, len(told), ENTRY_TOMBSTONES):
            self.client.append(JOURNAL, keyring.entry(told[start : start + ENTRY_TOMBSTONES]))
        if spared:
            self.writer.commit(Change(burial=Burial(copies=spared), relayed=True))


def _classed(kept: Sequence[Record], sparing: Mapping[str, list[Tombstone]]) -> list[Tombstone]:
    """A mark that spares a record from a tombstone of text gives that text away as well."""
    stones = []
    for record in (one for one in kept if one.id in sparing):
        names = [conversation_mark(record.conversation), peer_mark(record.peer), peer_mark(record.person)]
        of_names = {spared_mark(mark, record.id) for mark in (*names, EVERYTHING_MARK)}
        stones += [stone._replace(of_text=stone.mark not in of_names) for stone in sparing[record.id]]
    return stones
