"""The operator's ways to choose what is forgotten."""

import difflib
import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from ..base.clock import typed_time
from ..base.text import encodable, fingerprint, id_stem, one_line, plain, safe_id
from ..cleaning import clean
from ..errors import InputError
from ..honcho.outbox import Outbox
from ..model.people import Person, peer_named
from ..model.phrases import Match, Matcher, has_a_letter_at_an_end, in_context
from ..model.records import MESSAGE_ID_PREFIX, Erasure, Record, SessionDeletion, Sweep, person_key
from ..settings.definitions import Settings
from ..store.archive import Archive
from ..store.tombstones import EVERYTHING_MARK, conversation_mark, id_mark, peer_mark, text_mark
from .plan import Choice, Plan, Sample, on_next_source

if TYPE_CHECKING:
    from ..honcho.client import Client

# An erased text of this length is also looked for inside Honcho's summaries and conclusions.
QUOTABLE_CHARS = range(20, 2_000)
MAX_MATCHES_SHOWN = 10  # of one record
MAX_LEFT_SAMPLES = 20


@dataclass(frozen=True)
class Planner:
    archive: Archive
    outbox: Outbox
    settings: Settings
    honcho: Callable[[], "Client"] | None
    choice: Choice

    def plan(self) -> Plan:
        choice = self.choice
        choice.check()
        if choice.id:
            plan = self.by_id(choice.id, with_sources=choice.with_sources)
        elif choice.text:
            plan = self.by_text(choice.text, whole_word=choice.word)
        elif choice.chat:
            plan = self.by_chat(choice.chat)
        elif choice.conversation:
            plan = self.by_conversation(choice.conversation)
        elif choice.summary:
            plan = self.by_summary(choice.summary)
        elif choice.peer:
            plan = self.by_card_line(choice.peer, choice.line) if choice.line else self.by_peer(choice.peer)
        else:
            plan = self.everything()
        plan.include_dependents(self.archive)
        plan.choice = choice
        return plan

    @cached_property
    def until(self) -> float | None:
        """Only what is older goes."""
        return None if self.choice.until is None else typed_time(self.choice.until, "--until", end=True) - 1e-6

    def by_id(self, record_id: str, *, with_sources: bool = False) -> Plan:
        plan = Plan()
        record = self.archive.find(record_id) or next((r for r in self._queued() if r.id == record_id), None)
        if not record and self.archive.tombstones.among([record_id]):
            return plan
        plan.burial.marks.append(id_mark(record_id))
        is_elsewhere = self.honcho and record_id.startswith(MESSAGE_ID_PREFIX)  # Honcho's copy can only be hidden.
        if not record and (is_elsewhere or self.archive.facts.from_messages([record_id])):
            plan.include_dependents(self.archive, [record_id])
            return plan
        record = record or self._honchos_conclusion(record_id)
        if not record:
            raise InputError(f"Nothing has the id {record_id}. `memory-honcho search` shows ids.")
        [record] = self.archive.facts.with_traits([record])
        plan.include(record)
        sources = list(self.archive.chats.turns_of(record.traits.sources if record.traits else ()))
        if with_sources:
            for message in sources:
                plan.include(message)
        else:
            plan.offered = sources
        if len(record.text) in QUOTABLE_CHARS:
            plan.burial.phrases = Matcher.of(record.text).phrases
            plan.burial.peers = plan.peers
            plan.burial.texts.append(text_mark(record))
        plan.burial.readers.add(person_key(record.peer))
        plan.erasures = self._sweeps([record.peer], whole_card=record.kind == "card")
        return plan

    def by_text(self, text: str, *, whole_word: bool | None) -> Plan:
        """Unless `whole_word` says otherwise, letters match whole words, and digits match anywhere."""
        text = encodable(text)
        if not plain(text):
            raise InputError("--text needs some text to look for.")
        if whole_word is None:
            whole_word = has_a_letter_at_an_end(text)
        plan = self._plan(())
        anywhere = Matcher.of(text)
        chosen = Matcher.of(text, whole_word=whole_word)
        for record in chain(self._records(), filter(self._is_old, self.archive.learning.summaries())):
            found = anywhere.matches(record.text)
            matches = [match for match in found if not (whole_word and match.inside_word)]
            if matches:
                self._include_matches(plan, record, matches, chosen)
            elif found:
                plan.left_count += 1
                if len(plan.left) < MAX_LEFT_SAMPLES:
                    plan.left.append(Sample(record, *in_context(record.text, found[0])))
        # Anybody else's copies in Honcho are hidden when they are read, so the cost follows what matched.
        plan.burial.phrases = chosen.phrases
        plan.burial.peers = peers = sorted({self.settings.peer_name, *self._assistants, *plan.peers})
        plan.erasures = self._sweeps(peers)
        return plan

    def _include_matches(self, plan: Plan, record: Record, matches: Sequence[Match], matcher: Matcher) -> None:
        plan.include(record, (Sample(record, *in_context(record.text, one)) for one in matches[:MAX_MATCHES_SHOWN]))
        plan.matches += len(matches)
        plan.inside_words += sum(match.inside_word for match in matches)
        plan.burial.texts.append(text_mark(record))
        if record.kind == "card":
            kept = "\n".join(line for line in record.text.splitlines() if not matcher.matches(line))
            plan.cards.append(replace(record, text="" if matcher.matches(kept) else kept))

    def by_chat(self, name: str) -> Plan:
        """`name` is the host's id for the chat, or the id of any message in it."""
        message = self.archive.find(name)
        if message and not message.session:
            raise InputError(f"{name} came with no chat of its own. Use --conversation {message.conversation}.")
        records = self.archive.inventory.of_chat(message.session if message else encodable(name))
        if not records:
            raise InputError(f"There is no chat {name}, so nothing was erased. Give the id of any message in it.")
        # A card was last written in some chat, but its lines come from any.
        plan = self._plan(record for record in records if record.kind != "card" and self._is_old(record))
        plan.erasures = self._sweeps(sorted(plan.peers))
        return plan

    def by_summary(self, last_message: str) -> Plan:
        plan = Plan()
        for summary in self.archive.learning.summaries():
            if summary.id == last_message:
                plan.include(summary)
        if not plan.summaries:
            raise InputError("There is no such summary. It may have been written anew, or forgotten.")
        return plan

    def by_card_line(self, name: str, line: str) -> Plan:
        """The line may be only on Honcho's card."""
        peer = peer_named(name, self.settings)
        alone = Person(peer, self.settings.ai_peer, "", private=True).record("", "card", "user", encodable(line))
        sample = Sample(alone, "", one_line(line))
        plan = Plan()
        records = self.archive.inventory.cards_and_conclusions()
        for card in (one for one in records if one.kind == "card" and one.peer == peer):
            kept = [one for one in card.text.splitlines() if fingerprint(one) != fingerprint(line)]
            if kept != card.text.splitlines():
                plan.include(card, [sample])
                plan.cards.append(replace(card, text="\n".join(kept)))
        if self.honcho and not plan.ids:
            plan.show(alone)
        plan.burial.texts.append(text_mark(alone))
        plan.burial.readers.add(person_key(peer))
        plan.erasures = [Sweep(peer, peer)]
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
        """These records, but for the facts that were also said in a message which stays."""
        plan = Plan()
        if self.until is not None:
            plan.burial.until = min(self.until, time.time())  # What is said later that day is new.
            plan.left_in_honcho.append("conclusions that it derived after that date, even from older messages")
        facts = []
        for record in records:
            if record.traits:
                facts.append(record)
            else:
                plan.include(record)
        going = set(plan.ids)
        for fact in facts:
            moved = on_next_source(self.archive, fact, going)
            if moved and moved != fact:
                plan.moved.append(moved)
            else:
                plan.include(fact)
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
