"""The journal in Honcho, by which machines tell each other what was forgotten, and what became of their facts."""

import hashlib
import hmac
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from ..base.sealing import seal, unseal
from ..cleaning import clean
from ..errors import HonchoError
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
from ..settings.route import NO_KEY, Server
from ..store.archive import Archive
from ..store.bookmarks import CONCLUSIONS, Bookmark
from ..store.following import Told, merged
from ..store.reach import covered
from ..store.tidying import traits_of
from ..store.writer import Writer
from . import wire
from .cache import Cache
from .outbox import Outbox
from .summaries import Summaries
from .wire import ACTIVITY, JOURNAL, FactNews, JournalEntry

if TYPE_CHECKING:
    from .client import Client


ENTRY_TOMBSTONES = 2_000
ENTRY_RECORDS = 500
KEY_BYTES = 32
_KEYS = "the journal's keys"


class LockedError(HonchoError):
    """It is no outage: what this machine says and forgets is still sent."""

    cause = "Another machine's erasures are sealed with a key that this one has not had, so Honcho is not read."
    fix = (
        "Run `memory-honcho config set journal_secret` with one value on every machine, and then `sync` on each. "
        "If that machine is gone, set journal_secret to its api_key for one `sync`."
    )

    def __init__(self) -> None:
        super().__init__(f"{self.cause} {self.fix}", passing=True)


@dataclass(frozen=True)
class Opened:
    entries: list[JournalEntry]  # with the tombstones that could be opened
    is_whole: bool
    handover: JournalEntry | None  # that a machine with only today's key would need, and the journal lacks


@dataclass(frozen=True)
class Keyring:
    """Seals the tombstones of text, since whoever reads one can guess a short text.

    The key is stretched from what the machines share and Honcho's database lacks. When that changes, a machine that
    had the earlier keys hands them over in the journal, sealed with the new one.
    """

    archive: Archive
    server: Server

    @property
    def name(self) -> str:
        """It changes with the key, and does not give that away."""
        return hmac.new(self.archive.secret, self._shared.encode(), "sha256").hexdigest()[:16]

    def entry(self, stones: Sequence[Tombstone]) -> JournalEntry:
        entry, of_text = JournalEntry(), []
        for stone in stones:
            if stone.of_text or stone.length:
                of_text.append(stone._replace(of_text=True))
            else:
                entry.tombstones.append(stone)
        if of_text:
            self._keep([self._key])
            entry.sealed = seal(self._key, _tombstones().dump_json(of_text))
        return entry

    def open(self, entries: Sequence[JournalEntry]) -> Opened:
        if not any(entry.sealed for entry in entries):
            return Opened(list(entries), True, None)
        keys = self._kept() | {self._key}
        within_reach = {self._key}  # of a machine that has had no other key
        for entry in reversed(entries):  # Each key opens those that came before it.
            if entry.earlier_keys:
                key, earlier = _open_with(keys, entry.earlier_keys)
                keys |= _split(earlier)
                if key in within_reach:
                    within_reach |= _split(earlier)
        self._keep(keys)

        opened, used = [], set()
        for entry in entries:
            stones = entry.tombstones
            if entry.sealed:
                key, data = _open_with(keys, entry.sealed)
                used.add(key)
                stones = stones + _tombstones().validate_json(data or b"[]")
            opened.append(entry.model_copy(update={"tombstones": stones}))

        needed = (used & keys) - within_reach
        handover = None
        if needed and self._shared != NO_KEY:  # Anybody could open what is sealed with that.
            handover = JournalEntry(earlier_keys=seal(self._key, _joined(needed)))
        return Opened(opened, used <= keys, handover)

    @property
    def _shared(self) -> str:
        return self.server.journal_secret or self.server.key

    @property
    def _key(self) -> bytes:
        return _stretch(self._shared, self.server.workspace)

    def _kept(self) -> set[bytes]:
        kept = self.archive.bookmarks.get(self.server.id, _KEYS).last
        return _split(unseal(self.archive.secret, kept) or b"")

    def _keep(self, keys: Collection[bytes]) -> None:
        kept = self._kept()
        if not kept.issuperset(keys):
            sealed = seal(self.archive.secret, _joined(kept.union(keys)))
            self.archive.bookmarks.put(self.server.id, {_KEYS: Bookmark(last=sealed)})


@lru_cache(maxsize=8)
def _stretch(shared: str, workspace: str) -> bytes:
    salt = f"memory-honcho journal of {workspace}".encode()
    return hashlib.scrypt(shared.encode(), salt=salt, n=2**14, r=8, p=1, dklen=KEY_BYTES)


@lru_cache(maxsize=1)
def _tombstones() -> TypeAdapter[list[Tombstone]]:
    return TypeAdapter(list[Tombstone])


def _open_with(keys: Iterable[bytes], sealed: str) -> tuple[bytes, bytes]:
    """The key that opens it, and the data. Both are empty if none does."""
    for key in keys:
        data = unseal(key, sealed)
        if data is not None:
            return key, data
    return b"", b""


def _joined(keys: Iterable[bytes]) -> bytes:
    return b"".join(sorted(keys))


def _split(joined: bytes) -> set[bytes]:
    return {joined[start : start + KEY_BYTES] for start in range(0, len(joined), KEY_BYTES)}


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
            for start in range(0, len(numbers), ENTRY_RECORDS):
                chunk = numbers[start : start + ENTRY_RECORDS]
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
            saved = [item for item in news if item.remote_id != item.id]
            learned = [item for item in news if item.remote_id == item.id]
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
        told = spared + stones
        keyring = Keyring(self.writer.archive, self.client.server)
        for start in range(0, len(told), ENTRY_TOMBSTONES):
            self.client.append(JOURNAL, keyring.entry(told[start : start + ENTRY_TOMBSTONES]))
        if spared:
            self.writer.erase(Plan(tombstones=NewTombstones(copies=spared)), is_news=False)


def _classed(kept: Sequence[Record], sparing: Mapping[str, list[Tombstone]]) -> list[Tombstone]:
    """A mark that spares a record from a tombstone of text gives that text away as well."""
    stones = []
    for record in (one for one in kept if one.id in sparing):
        names = [conversation_mark(record.conversation), peer_mark(record.peer), peer_mark(record.person)]
        of_names = {spared_mark(mark, record.id) for mark in (*names, EVERYTHING_MARK)}
        stones += [stone._replace(of_text=stone.mark not in of_names) for stone in sparing[record.id]]
    return stones


# A mirror also adds items, so one that has just become a mirror reads the journal from its start.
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
                archive.owed.owe(
                    [one for one in ids if archive.owed.delivered_at(server.id, one) is None], server.workspace
                )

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
        for saved in _in_batches(item for entry in entries for item in entry.items):
            self._follow_saved(saved)
        if not is_whole:  # Any of the rest may have been forgotten.
            return
        for learned in _in_batches(item for entry in entries for item in entry.learned):
            self._follow_learned(learned)
        self.writer.archive.bookmarks.note_read([message_id for entry in entries for message_id in entry.read])
        if any(entry.tombstones for entry in entries):  # A summary may have been sent after the forgetting one looked.
            self.summaries.sweep()
        self.summaries.fetch({place for entry in entries for place in entry.summaries})

    def _follow_learned(self, news: Sequence[FactNews]) -> None:
        """Honcho's own search gives none of these, so a machine takes them even if it is no mirror."""
        archive = self.writer.archive
        erased = archive.tombstones.among(item.id for item in news)
        ours = {fact.id: (fact.at, traits_of(fact).run) for fact in archive.inventory.with_ids(one.id for one in news)}
        wanted = {item.id for item in news if ours.get(item.id) != (item.at, item.traits.run)} - erased
        spares = self.client.spares_of(wanted, self.settings.ai_peer)  # The newest are first.
        copies: dict[str, Record] = {}
        for spare in sorted(spares, key=lambda spare: traits_of(spare.item).run):
            text = clean(spare.item.text, self.settings)
            if text:
                copies.setdefault(spare.item.id, replace(spare.item, text=text))
        told = [Told(one.id, one.traits, one.sets_aside, one.is_restored, copies.get(one.id)) for one in news]
        self.writer.follow(told, self._terms)

    def _follow_saved(self, items: Sequence[FactNews]) -> None:
        archive = self.writer.archive
        changed_here = set(archive.news.about("record").values())
        unknown: dict[str, FactNews] = {}  # by their ids in Honcho
        revised: list[Told] = []
        ending: list[Record] = []
        superseded: list[str] = []
        for item in items:
            found = archive.find(item.id) or archive.find(item.remote_id)
            if found and found.id != item.id and found.id == wire.derived_id(item.remote_id):
                # It was downloaded before its traits were known.
                superseded.append(found.id)
                unknown[item.remote_id] = item
            elif found:
                revised.append(Told(found.id, item.traits, {}, item.is_restored))
                if item.traits.ended_at is not None and not archive.facts.ended([found.id]):
                    ending.append(found)
                if found.id not in changed_here:
                    self._follow_resending(found, item)
            elif self.settings.mirror and not archive.tombstones.among([item.id, item.remote_id]):
                unknown[item.remote_id] = item
        texts = {record_id: archive.find(record_id) for record_id in unknown}
        for page in self.client.all_conclusions(self.settings.ai_peer, ids=list(unknown)) if unknown else ():
            texts |= {one.id: replace(one, text=clean(one.text, self.settings)) for one in page.records}
        gone = {item.id: item for item in unknown.values() if not texts[item.remote_id] and not item.traits.ended_at}
        for spare in self.client.spares_of(gone, self.settings.ai_peer):
            texts[gone[spare.item.id].remote_id] = replace(spare.item, text=clean(spare.item.text, self.settings))
        new = [unknown[remote_id].record(found) for remote_id, found in texts.items() if found and found.text]
        self._withdraw(ending)
        if new:
            remote_ids = {item.id: item.remote_id for item in unknown.values()}
            self.writer.download(new, self.client.server.id, remote_ids, superseded)
        self.writer.follow(revised, self._terms)

    def _follow_resending(self, ours: Record, item: FactNews) -> None:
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
            self.writer.owe(deletions, Terms(server.workspace))


def _in_batches(news: Iterable[FactNews]) -> Iterator[list[FactNews]]:
    """All that was told of each fact as one, in the order in which each was first told of."""
    latest: dict[str, FactNews] = {}
    for item in news:
        earlier = latest.get(item.id, item)
        item.traits = merged(earlier.traits, item.traits, is_restored=item.is_restored)
        item.sets_aside = earlier.sets_aside | item.sets_aside
        item.is_restored |= earlier.is_restored
        latest[item.id] = item
    items = list(latest.values())
    return (items[start : start + wire.MAX_BATCH] for start in range(0, len(items), wire.MAX_BATCH))
