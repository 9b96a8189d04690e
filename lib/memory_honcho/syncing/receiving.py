"""Reads the journal: erases what other machines have forgotten, and follows what became of their items."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..capture import clean
from ..config.settings import Settings
from ..erasing.plan import Plan
from ..erasing.relay import covered
from ..honcho import wire
from ..model.journal import Bookmark, ItemNews, JournalEntry, Tombstone
from ..model.records import MESSAGE_ID_PREFIX, ConclusionDeletion, Record, Terms
from ..store.archive.bookmarks import CONCLUSIONS
from ..store.archive.changes import Change
from ..store.archive.tombstones import Burial, conversation_mark, summary_mark
from ..store.cache import Cache
from ..store.writer import Writer
from .keyring import Keyring, LockedError

if TYPE_CHECKING:
    from ..honcho.client import Client

# A mirror also adds items, so one that has just become a mirror reads the journal from its start.
# So does a machine whose key has changed.
_BOOKMARKS = {False: "the journal", True: "the journal, as a mirror"}


@dataclass(frozen=True)
class Receiver:
    writer: Writer
    cache: Cache
    client: "Client"
    settings: Settings

    def run(self, wait: float, *, in_haste: bool) -> int:
        """Returns how many records it has erased. `wait` limits the wait for a delivery that is under way."""
        archive, server = self.writer.archive, self.client.server.id
        keyring = Keyring(archive, self.client.server)
        name = f"{_BOOKMARKS[self.settings.mirror]}, with the key {keyring.name}"
        start = archive.bookmarks.get(server, name)
        found, end, is_new = self.client.entries_after(wire.JOURNAL, start, in_haste=in_haste)
        opened = keyring.open(found)
        entries = opened.entries
        if is_new:
            archive.news.repeat_all()
        for entry in entries:
            if entry.misdated:
                archive.tombstones.redate(entry.misdated, entry.at)
        stones = archive.tombstones.lacking([stone for entry in entries for stone in entry.believed])
        erased = self._erase(stones, wait) if stones else 0
        if misdated := {stone.mark for entry in entries for stone in entry.misdated}:
            self._send_again(misdated)
        items = _latest([item for entry in entries for item in entry.items])
        for first in range(0, len(items), wire.MAX_BATCH):
            self._follow(items[first : first + wire.MAX_BATCH])
        if opened.handover:
            self.client.append(wire.JOURNAL, opened.handover)
        if not opened.is_whole:  # The bookmark stays, so these are tried again.
            raise LockedError
        self._seal_phrases(found, keyring)
        if end != start:
            archive.bookmarks.put(server, {name: end})
        return erased

    def _seal_phrases(self, entries: Sequence[JournalEntry], keyring: Keyring) -> None:
        """Those that a machine on release 0.2.0 has written in the open."""
        for entry in entries:
            if any(stone.length for stone in entry.tombstones):
                self.client.rewrite(wire.JOURNAL, entry.id, keyring.entry(entry.tombstones))

    def _erase(self, stones: Sequence[Tombstone], wait: float) -> int:
        writer, server = self.writer, self.client.server
        last = writer.archive.database.last_row()
        named, others = covered(writer.archive, stones, server.id)
        with writer.outbox.draining(wait):  # A write that is on its way must have its receipt first.
            self._finish(others)
            self._withdraw(named.conclusions)
            writer.commit(Change(erase=named.ids, burial=Burial(copies=stones), relayed=True))
            late = covered(writer.archive, stones, server.id, after=last)
            for plan in late:
                self._finish(plan)
        # Honcho may have put what was erased in other words.
        self.cache.clear(but_summaries=True)
        writer.archive.bookmarks.put(server.id, {CONCLUSIONS: Bookmark()})
        return sum(len(plan.ids) for plan in (named, others, *late))

    def _send_again(self, misdated: set[str]) -> None:
        """A machine whose clock was far ahead may have deleted, with a session, messages of ours that are to stay."""
        archive, server = self.writer.archive, self.client.server
        for name in {one.conversation for one in archive.inventory.conversations()}:
            if conversation_mark(name) in misdated:
                ids = (one.id for one in archive.inventory.records(conversation=name) if one.kind == "message")
                archive.owed.owe(
                    [one for one in ids if archive.owed.delivered_at(server.id, one) is None], server.workspace
                )

    def _finish(self, plan: Plan) -> None:
        """What the forgetting machine did not know of. Only the ids of such messages are news to the others."""
        if plan.ids:
            change = plan.change(self.writer.archive, self.client.server.id)
            if messages := [record_id for record_id in plan.ids if record_id.startswith(MESSAGE_ID_PREFIX)]:
                self.writer.commit(Change(erase=messages, burial=Burial([*map(summary_mark, plan.conversations)])))
            terms = Terms(self.client.server.workspace)
            self.writer.commit(replace(change, burial=Burial(), terms=terms, relayed=True))

    def _follow(self, items: Sequence[ItemNews]) -> None:
        archive, unknown = self.writer.archive, {}
        changed_here, revised, superseded = set(archive.news.about("record").values()), [], []
        for item in items:
            found = archive.find(item.id) or archive.find(item.remote_id)
            if found and found.id != item.id and found.id == wire.derived_id(item.remote_id):
                # It was downloaded before its traits were known.
                superseded.append(found.id)
                unknown[item.remote_id] = item
            elif found:
                [ours] = archive.items.with_traits([found])
                revised += _revision(ours, item, changed_here=ours.id in changed_here)
                if ours.id not in changed_here:
                    self._follow_resending(ours, item)
            elif self.settings.mirror and not archive.tombstones.among([item.id, item.remote_id]):
                unknown[item.remote_id] = item
        texts = {record_id: archive.find(record_id) for record_id in unknown}
        for page in self.client.all_conclusions(self.settings.ai_peer, ids=list(unknown)) if unknown else ():
            texts |= {one.id: replace(one, text=clean(one.text, self.settings)) for one in page.records}
        gone = {item.id: item for item in unknown.values() if not texts[item.remote_id] and not item.traits.ended_at}
        for spare in self.client.spares_of(gone, self.settings.ai_peer):
            texts[gone[spare.item.id].remote_id] = replace(spare.item, text=clean(spare.item.text, self.settings))
        new = [unknown[remote_id].record(found) for remote_id, found in texts.items() if found and found.text]
        self._withdraw([item for item in revised if item.traits and item.traits.ended_at is not None])
        if new or revised:
            held = {item.id: item.remote_id for item in unknown.values()}
            server = self.client.server.id
            self.writer.commit(
                Change(new, copies=True, drop=superseded, revised=revised, relayed=True, server=server, held=held)
            )

    def _follow_resending(self, ours: Record, item: ItemNews) -> None:
        """An item that was sent anew has another id in Honcho, which an erasure made here must name."""
        owed, server = self.writer.archive.owed, self.client.server.id
        if ours.id == item.id and owed.remote_ids(server, [ours.id]).get(ours.id) != item.remote_id:
            owed.receive(server, {ours.id: item.remote_id})

    def _withdraw(self, items: Sequence[Record]) -> None:
        """What this machine sent, it deletes. The other may not know of the spare, or of a later sending."""
        owed, server = self.writer.archive.owed, self.client.server
        sent = [item for item in items if owed.delivered_at(server.id, item.id)]
        remote_ids = owed.remote_ids(server.id, (item.id for item in sent))
        deletions = [ConclusionDeletion(remote_ids[item.id], item.peer, item.conversation) for item in sent]
        if deletions:
            self.writer.commit(Change(erasures=deletions, terms=Terms(server.workspace), relayed=True))


def _latest(items: Sequence[ItemNews]) -> list[ItemNews]:
    """The last word on each. An end is final, whatever a machine that had not heard of it said later."""
    ended = [item for item in items if item.traits.ended_at is not None]
    return list({item.id: item for item in [*items, *ended]}.values())


def _revision(ours: Record, item: ItemNews, *, changed_here: bool) -> list[Record]:
    if not ours.traits or ours.traits.ended_at is not None or (changed_here and item.traits.ended_at is None):
        return []
    sources = list(dict.fromkeys([*ours.traits.sources, *item.traits.sources])) or [""]
    traits = replace(item.traits, source=sources[0], more_sources=tuple(sources[1:]), quote=ours.traits.quote)
    return [replace(ours, traits=traits)] if traits != ours.traits else []
