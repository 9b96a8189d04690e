"""The journal in Honcho, by which machines tell each other what was forgotten, and what became of their facts."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from ..base.containers import batches
from ..cleaning import clean
from ..model.plan import Plan
from ..model.records import MESSAGE_ID_PREFIX, ConclusionDeletion, Record, Terms
from ..model.tombstones import (
    EVERYTHING_MARK,
    NewTombstones,
    Sieve,
    Tombstone,
    conversation_mark,
    id_mark,
    peer_mark,
    spared_mark,
    summary_mark,
)
from ..settings.definitions import Settings
from ..store.bookmarks import CONCLUSIONS, Bookmark
from ..store.following import Told, merged
from ..store.reach import covered
from ..store.tidying import traits_of
from ..store.writer import Writer
from . import wire
from .cache import Cache
from .keyring import Keyring, LockedError
from .outbox import Outbox
from .summaries import Summaries
from .wire import ACTIVITY, JOURNAL, FactNews, JournalEntry

if TYPE_CHECKING:
    from .client import Client


ENTRY_TOMBSTONES = 2_000
ENTRY_RECORDS = 500


@dataclass(frozen=True)
class Publisher:
    """Tells the other machines."""

    writer: Writer
    outbox: Outbox
    client: "Client"
    summaries: Summaries

    def erasures(self) -> None:
        archive = self.writer.archive
        news = archive.news.about("tombstone")
        if not news:
            return
        stones = archive.tombstones.named(news.values())
        sieve = Sieve.of(stones)
        pages = map(archive.inventory.with_ids, archive.tombstones.suspects(stones))
        spared = [stone for page in pages for stone in _classed(page, sieve.sparing(page))]
        self._tell(spared, stones)
        self.summaries.sweep()
        archive.news.clear(news)

    def deliveries(self) -> None:
        archive = self.writer.archive
        if not archive.news.any():
            return
        news, restored, read = (archive.news.about(kind) for kind in ("record", "restored", "read"))
        undelivered = self.outbox.undelivered()
        # A result that came before its grounds would be passed over.
        late_facts = archive.owed.for_machines(undelivered)
        if late_facts:
            undelivered |= {result.id for result in archive.facts.resting_on(late_facts)}
        describe = partial(self._describe, restored=set(restored.values()))
        for untold, tell in ((news | restored, describe), (read, self._describe_learning)):
            numbers = [number for number, record_id in untold.items() if record_id not in undelivered]
            for chunk in batches(numbers, ENTRY_RECORDS):
                tell(archive.inventory.with_ids(untold[number] for number in chunk))
                archive.news.clear(chunk)

    def _describe(self, records: Sequence[Record], restored: Collection[str]) -> None:
        archive = self.writer.archive
        remote_ids = archive.owed.remote_ids(self.client.server.id, (record.id for record in records))
        facts = [one for one in records if one.traits and one.id in remote_ids and one.audience != "sealed"]
        news = [self._news_of(fact, remote_ids[fact.id], is_restored=fact.id in restored) for fact in facts]
        messages = [record for record in records if record.kind == "message"]
        in_honcho = [replace(one, id=remote_ids[one.id], traits=None) for one in facts if remote_ids[one.id] != one.id]
        spared = self._spare([*messages, *facts, *in_honcho])
        if facts:
            saved = [one for one in news if one.remote_id != one.id]
            learned = [one for one in news if one.remote_id == one.id]
            self.client.append(JOURNAL, JournalEntry(items=saved, learned=learned))
        activity = JournalEntry(
            sessions=sorted({message.conversation for message in messages}),
            reread=sorted({message.conversation for message in messages if message.id in spared}),
            cards=sorted({record.peer for record in records if record.kind == "card"}),
        )
        if activity != JournalEntry():
            self.client.append(ACTIVITY, activity)

    def _news_of(self, fact: Record, remote_id: str, *, is_restored: bool) -> FactNews:
        news = FactNews.of(fact, remote_id)
        news.is_restored = is_restored
        for ground in self.writer.archive.inventory.with_ids(news.traits.grounds):
            traits = traits_of(ground)
            if traits.set_aside and traits.replaced_by == fact.id:
                news.sets_aside[ground.id] = traits.set_aside
        return news

    def _describe_learning(self, read: Sequence[Record]) -> None:
        latest = self.summaries.of(read)
        self._spare(latest)
        places = self.summaries.send(latest)
        if read:
            self.client.append(JOURNAL, JournalEntry(read=[message.id for message in read], summaries=places))

    def _spare(self, kept: Sequence[Record]) -> Collection[str]:
        """Have the others let in those of these that a tombstone covers. Returns their ids."""
        sparing = self.writer.archive.tombstones.sparing(kept)
        self._tell(_classed(kept, sparing), [])
        return sparing.keys()

    def _tell(self, spared: list[Tombstone], stones: list[Tombstone]) -> None:
        """What is spared goes first, since a reader may come between two entries."""
        keyring = Keyring(self.writer.archive, self.client.server)
        for told in batches(spared + stones, ENTRY_TOMBSTONES):
            self.client.append(JOURNAL, keyring.entry(told))
        if spared:
            self.writer.spare(spared)


def _classed(kept: Sequence[Record], sparing: Mapping[str, list[Tombstone]]) -> list[Tombstone]:
    """A mark that spares a record from a tombstone of text gives that text away as well."""
    stones = []
    for record in (one for one in kept if one.id in sparing):
        names = [conversation_mark(record.conversation), peer_mark(record.peer), peer_mark(record.person)]
        of_names = {spared_mark(mark, record.id) for mark in (*names, EVERYTHING_MARK)}
        stones += [stone._replace(of_text=stone.mark not in of_names) for stone in sparing[record.id]]
    return stones


# A mirror also adds facts, so one that has just become a mirror reads the journal from its start.
# So does a machine whose key has changed.
_BOOKMARKS = {False: "the journal", True: "the journal, as a mirror"}


@dataclass(frozen=True)
class Receiver:
    """Does here what the other machines have told."""

    writer: Writer
    outbox: Outbox
    cache: Cache
    client: "Client"
    summaries: Summaries
    settings: Settings

    @property
    def _terms(self) -> Terms:
        return Terms(self.client.server.workspace, server=self.client.server.id)

    def run(self, wait: float, *, in_haste: bool) -> int:
        """Returns how many records it has erased. `wait` limits the wait for a delivery that is under way."""
        archive, server = self.writer.archive, self.client.server.id
        keyring = Keyring(archive, self.client.server)
        name = f"{_BOOKMARKS[self.settings.mirror]}, with the key {keyring.name}"
        start = archive.bookmarks.get(server, name)
        found, end, is_new = self.client.entries_after(JOURNAL, start, in_haste=in_haste)
        opened = keyring.open(found)
        entries = opened.entries
        if is_new:
            archive.news.repeat_all()
        for entry in entries:
            if entry.misdated:
                archive.tombstones.redate(entry.misdated, entry.at)
        stones = archive.tombstones.lacking([stone for entry in entries for stone in entry.believed])
        erased = self._erase(stones, wait) if stones else 0
        misdated = {stone.mark for entry in entries for stone in entry.misdated}
        if misdated:
            self._send_again(misdated)
        self._follow(entries, is_whole=opened.is_whole)
        if opened.handover:
            self.client.append(JOURNAL, opened.handover)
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
                self.client.rewrite(JOURNAL, entry.id, keyring.entry(entry.tombstones))

    def _erase(self, stones: Sequence[Tombstone], wait: float) -> int:
        writer, server = self.writer, self.client.server
        last = writer.archive.database.last_row()
        named, others = covered(writer.archive, stones, server.id)
        with self.outbox.draining(wait):  # A write that is on its way must have its receipt first.
            self._finish(others)
            self._withdraw(named.facts)
            writer.erase(Plan(ids=named.ids, tombstones=NewTombstones(copies=stones)), self._terms, is_news=False)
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
                sent_from_here = [one for one in ids if archive.owed.delivered_at(server.id, one) is None]
                archive.owed.owe(sent_from_here, server.workspace)

    def _finish(self, plan: Plan) -> None:
        """What the forgetting machine did not know of. Only the ids of messages and learned facts are news."""
        learned = self.writer.archive.owed.for_machines(plan.ids)
        unsure = {fact.id for fact in plan.facts if fact.id in learned and self._may_have_moved(fact, plan)}
        plan.ids = [record_id for record_id in plan.ids if record_id not in unsure]
        plan.facts = [fact for fact in plan.facts if fact.id not in unsure]
        news = [record_id for record_id in plan.ids if record_id.startswith(MESSAGE_ID_PREFIX) or record_id in learned]
        if news:
            marks = [*map(id_mark, news), *map(summary_mark, plan.conversations)]
            self.writer.erase(Plan(tombstones=NewTombstones(marks)))
        if plan.ids or plan.moved:
            self.writer.erase(replace(plan, tombstones=NewTombstones()), self._terms, is_news=False)
        if unsure:
            self.writer.drop(list(unsure))

    def _may_have_moved(self, fact: Record, plan: Plan) -> bool:
        """It was also said in a message that only another machine has. That one erases it, or tells of it anew."""
        archive, traits = self.writer.archive, traits_of(fact)
        if traits.grounds or not traits.more_sources or archive.owed.delivered_at(self.client.server.id, fact.id) != 0:
            return False
        return bool(set(traits.sources) - archive.known(traits.sources) - archive.tombstones.among(traits.sources))

    def _follow(self, entries: Sequence[JournalEntry], *, is_whole: bool) -> None:
        for saved in _in_batches(fact for entry in entries for fact in entry.items):
            self._follow_saved(saved)
        if not is_whole:  # Any of the rest may have been forgotten.
            return
        for learned in _in_batches(fact for entry in entries for fact in entry.learned):
            self._follow_learned(learned)
        self.writer.archive.bookmarks.note_read([message_id for entry in entries for message_id in entry.read])
        if any(entry.tombstones for entry in entries):  # A summary may have been sent after the forgetting one looked.
            self.summaries.sweep()
        self.summaries.fetch({place for entry in entries for place in entry.summaries})

    def _follow_learned(self, news: Sequence[FactNews]) -> None:
        """Honcho's own search gives none of these, so a machine takes them even if it is no mirror."""
        archive = self.writer.archive
        erased = archive.tombstones.among(one.id for one in news)
        ours = {fact.id: (fact.at, traits_of(fact).run) for fact in archive.inventory.with_ids(one.id for one in news)}
        wanted = {one.id for one in news if ours.get(one.id) != (one.at, one.traits.run)} - erased
        spares = self.client.spares_of(wanted, self.settings.ai_peer)  # The newest are first.
        copies: dict[str, Record] = {}
        for spare in sorted(spares, key=lambda spare: traits_of(spare.item).run):
            text = clean(spare.item.text, self.settings)
            if text:
                copies.setdefault(spare.item.id, replace(spare.item, text=text))
        told = [Told(one.id, one.traits, one.sets_aside, one.is_restored, copies.get(one.id)) for one in news]
        self.writer.follow(told, self._terms)

    def _follow_saved(self, news: Sequence[FactNews]) -> None:
        archive = self.writer.archive
        changed_here = set(archive.news.about("record").values())
        unknown: dict[str, FactNews] = {}  # by their ids in Honcho
        revised: list[Told] = []
        ending: list[Record] = []
        superseded: list[str] = []
        for fact in news:
            found = archive.find(fact.id) or archive.find(fact.remote_id)
            if found and found.id != fact.id and found.id == wire.derived_id(fact.remote_id):
                # It was downloaded before its traits were known.
                superseded.append(found.id)
                unknown[fact.remote_id] = fact
            elif found:
                revised.append(Told(found.id, fact.traits, {}, fact.is_restored))
                if fact.traits.ended_at is not None and not archive.facts.ended([found.id]):
                    ending.append(found)
                if found.id not in changed_here:
                    self._follow_resending(found, fact)
            elif self.settings.mirror and not archive.tombstones.among([fact.id, fact.remote_id]):
                unknown[fact.remote_id] = fact
        texts = {record_id: archive.find(record_id) for record_id in unknown}
        for page in self.client.all_conclusions(self.settings.ai_peer, ids=list(unknown)) if unknown else ():
            texts |= {one.id: replace(one, text=clean(one.text, self.settings)) for one in page.records}
        gone = {fact.id: fact for fact in unknown.values() if not texts[fact.remote_id] and not fact.traits.ended_at}
        for spare in self.client.spares_of(gone, self.settings.ai_peer):
            texts[gone[spare.item.id].remote_id] = replace(spare.item, text=clean(spare.item.text, self.settings))
        new = [unknown[remote_id].record(found) for remote_id, found in texts.items() if found and found.text]
        self._withdraw(ending)
        if new:
            remote_ids = {fact.id: fact.remote_id for fact in unknown.values()}
            self.writer.download(new, self.client.server.id, remote_ids, superseded)
        self.writer.follow(revised, self._terms)

    def _follow_resending(self, ours: Record, fact: FactNews) -> None:
        """A fact that was sent anew has another id in Honcho, which an erasure made here must name."""
        owed, server = self.writer.archive.owed, self.client.server.id
        if ours.id == fact.id and owed.remote_ids(server, [ours.id]).get(ours.id) != fact.remote_id:
            owed.receive(server, {ours.id: fact.remote_id})

    def _withdraw(self, facts: Sequence[Record]) -> None:
        """What this machine sent, it deletes. The other may not know of the spare, or of a later sending."""
        owed, server = self.writer.archive.owed, self.client.server
        sent = [fact for fact in facts if owed.delivered_at(server.id, fact.id)]
        remote_ids = owed.remote_ids(server.id, (fact.id for fact in sent))
        deletions = [ConclusionDeletion(remote_ids[fact.id], fact.peer, fact.conversation) for fact in sent]
        if deletions:
            self.writer.owe(deletions, Terms(server.workspace))


def _in_batches(news: Iterable[FactNews]) -> Iterator[list[FactNews]]:
    """All that was told of each fact as one, in the order in which each was first told of."""
    latest: dict[str, FactNews] = {}
    for fact in news:
        earlier = latest.get(fact.id, fact)
        fact.traits = merged(earlier.traits, fact.traits, is_restored=fact.is_restored)
        fact.sets_aside = earlier.sets_aside | fact.sets_aside
        fact.is_restored |= earlier.is_restored
        latest[fact.id] = fact
    return batches(list(latest.values()), wire.MAX_BATCH)
