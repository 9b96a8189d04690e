"""The operator's ways to choose what is forgotten."""

import difflib
import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from ..base.text import encodable, id_stem, plain, safe_id
from ..capture import clean
from ..config.settings import Settings
from ..errors import InputError
from ..model.identity import peer_named
from ..model.phrases import Matcher, in_context
from ..model.records import MESSAGE_ID_PREFIX, Erasure, Record, SessionDeletion, Sweep, person_key
from ..store.archive import Archive
from ..store.archive.tombstones import EVERYTHING_MARK, conversation_mark, id_mark, peer_mark, text_mark
from ..store.outbox import Outbox
from .plan import Plan, Sample

if TYPE_CHECKING:
    from ..honcho.client import Client

# An erased text of this length is also looked for inside Honcho's summaries and conclusions.
QUOTABLE_CHARS = range(20, 2_000)


@dataclass(frozen=True)
class Planner:
    archive: Archive
    outbox: Outbox
    settings: Settings
    honcho: Callable[[], "Client"] | None
    until: float | None = None  # only what is older

    def by_id(self, record_id: str) -> Plan:
        plan = Plan()
        record = self.archive.find(record_id) or next((r for r in self._queued() if r.id == record_id), None)
        if not record and self.archive.tombstones.among([record_id]):
            return plan
        plan.burial.marks.append(id_mark(record_id))
        if not record and self.honcho and record_id.startswith(MESSAGE_ID_PREFIX):
            return plan  # From another machine: Honcho's copy can only be hidden.
        if not (record := record or self._honchos_conclusion(record_id)):
            raise InputError(f"Nothing has the id {record_id}. `memory-honcho search` shows ids.")
        plan.include(record)
        if len(record.text) in QUOTABLE_CHARS:
            plan.burial.phrases, plan.burial.peers = Matcher.of(record.text).phrases, plan.peers
            plan.burial.marks.append(text_mark(record))
        plan.burial.readers.add(person_key(record.peer))
        plan.erasures = self._sweeps([record.peer], whole_card=record.kind == "card")
        return plan

    def by_text(self, text: str, *, whole_word: bool) -> Plan:
        if not plain(text := encodable(text)):
            raise InputError("--text needs some text to look for.")
        plan, matcher = self._plan(()), Matcher.of(text, whole_word=whole_word)
        for record in self._records():
            if matches := matcher.matches(record.text):
                shown = (Sample(record, *in_context(record.text, one)) for one in matches if plan.has_room)
                plan.include(record, shown)
                plan.matches += len(matches)
                plan.inside_words += sum(match.inside_word for match in matches)
                plan.burial.marks.append(text_mark(record))
                if record.kind == "card":
                    kept = "\n".join(line for line in record.text.splitlines() if not matcher.matches(line))
                    plan.cards.append(replace(record, text="" if matcher.matches(kept) else kept))
        # Anybody else's copies in Honcho are hidden when they are read, so the cost follows what matched.
        plan.burial.phrases = matcher.phrases
        plan.burial.peers = peers = sorted({self.settings.peer_name, *self._assistants, *plan.peers})
        plan.erasures = self._sweeps(peers)
        return plan

    def by_conversation(self, name: str) -> Plan:
        conversation = self.archive.inventory.conversation_named(name)
        plan = self._plan(r for r in self._records(conversation=conversation) if r.conversation == conversation)
        if not plan.ids and not self.archive.tombstones.has(conversation_mark(conversation)):
            known = [one.conversation for one in self.archive.inventory.conversations()]
            self._require(name, conversation, "conversation", known, lambda client: client.sessions())
            plan.burial.readers.add(person_key(self.settings.peer_name))
        # Honcho deletes a session in the background, so its conclusions are deleted first.
        plan.erasures = [Sweep(peer, peer, conversation) for peer in sorted({*plan.peers, *self._assistants})]
        plan.erasures += self._deletions([conversation])
        plan.burial.marks.append(conversation_mark(conversation))
        return plan

    def by_peer(self, name: str) -> Plan:
        if (peer := peer_named(name, self.settings)) in self._assistants:
            raise InputError("That is the assistant, who is in every chat. Forget a person or a conversation.")
        plan = self._plan(record for record in self._records(person=peer) if peer in (record.person, record.peer))
        if not plan.ids and not self.archive.tombstones.has(peer_mark(peer)):
            known = [person.peer for person in self.archive.inventory.people()]
            self._require(name, peer, "peer", known, lambda client: client.peers())
        own = self.archive.private_conversations(peer)
        plan.burial.marks += [peer_mark(peer), *map(conversation_mark, own)]
        plan.burial.readers.add(person_key(peer))
        plan.erasures = self._sweeps(
            [peer], whole_card=self.until is None or "card" in plan.counts, any_date=self.until is None
        )
        plan.erasures += [*self._sweeps(self._assistants), *self._deletions(own)]
        plan.left_in_honcho.append("its conclusions about the assistant in a group, which may mention the person")
        return plan

    def everything(self) -> Plan:
        cards = {r.peer for r in self.archive.inventory.cards_and_conclusions() if r.kind == "card" and self._is_old(r)}
        plan = self._plan(self._records())
        plan.burial.marks.append(EVERYTHING_MARK)
        plan.erasures = self._sweeps(sorted(cards), whole_card=True)
        plan.erasures += self._sweeps(sorted({self.settings.peer_name, *plan.peers} - cards))
        return plan

    @cached_property
    def _assistants(self) -> list[str]:
        return sorted({self.settings.ai_peer, *self.archive.inventory.assistants()})

    def _plan(self, records: Iterable[Record]) -> Plan:
        plan = Plan(last_row=self.archive.database.last_row())
        if self.until is not None:
            plan.burial.until = min(self.until, time.time())  # What is said later that day is new.
            plan.left_in_honcho.append("conclusions that it derived after that date, even from older messages")
        for record in records:
            plan.include(record)
        return plan

    def _is_old(self, record: Record) -> bool:
        return record.at <= (math.inf if self.until is None else self.until)

    def _records(self, **narrowed: str) -> Iterator[Record]:
        queued = {record.id: record for record in self._queued()}
        unarchived = (queued[record_id] for record_id in queued.keys() - self.archive.known(queued))
        return filter(self._is_old, chain(self.archive.inventory.records(**narrowed), unarchived))

    def _queued(self) -> Iterator[Record]:
        return (write.item for write in self.outbox.writes(rejected=True) if isinstance(write.item, Record))

    def _require(
        self, typed: str, name: str, noun: str, known: list[str], in_honcho: Callable[["Client"], Collection[str]]
    ) -> None:
        if name not in known and self.honcho:
            known = list(dict.fromkeys([*known, *in_honcho(self.honcho())]))
        if name not in known:
            stem = id_stem(typed)
            near = sorted(known, key=lambda one: -_likeness(stem, one))[:3]
            near = [one for one in near if _likeness(stem, one) > 0.5]
            advice = f"Did you mean {' or '.join(near)}? " * bool(near)
            raise InputError(
                f"There is no {noun} {typed}, so nothing was erased. {advice}`memory-honcho show {noun}s` lists them."
            )

    def _sweeps(self, peers: Iterable[str], *, whole_card: bool = False, any_date: bool = False) -> list[Erasure]:
        """Observing may have been on before, so the assistant's and the operator's views are swept too."""
        observers = (*self._assistants, self.settings.peer_name)
        pairs = dict.fromkeys((observer, peer) for peer in peers for observer in (peer, *observers))
        return [Sweep(observer, peer, whole_card=whole_card, any_date=any_date) for observer, peer in pairs]

    def _deletions(self, conversations: Iterable[str]) -> list[Erasure]:
        """None with `until`, since a session may have later messages, from other machines too."""
        return [SessionDeletion(conversation) for conversation in sorted(conversations) if self.until is None]

    def _honchos_conclusion(self, conclusion_id: str) -> Record | None:
        if conclusion_id != safe_id(conclusion_id) or not self.honcho:
            return None
        client, settings = self.honcho(), self.settings
        peers = [settings.peer_name, *self._assistants, *(person.peer for person in self.archive.inventory.people())]
        found = (client.conclusions(peer, peer, {"id": conclusion_id}, settings.ai_peer) for peer in peers if peer)
        return next((replace(one, text=clean(one.text, settings)) for one in chain.from_iterable(found)), None)


def _likeness(stem: str, name: str) -> float:
    """An id may end in a digest, which nobody types."""
    return max(difflib.SequenceMatcher(None, stem, form).ratio() for form in (name.lower(), name[:-17]))
