"""The operator's ways to choose what is forgotten."""

import difflib
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from ..base.clock import typed_time
from ..base.text import encodable, fingerprint, id_stem, one_line, plain
from ..errors import InputError
from ..model.people import Person, peer_named
from ..model.phrases import Matcher, Occurrence, has_a_letter_at_an_end, in_context
from ..model.plan import Choice, Plan, Sample
from ..model.records import MESSAGE_ID_PREFIX, Record, person_key
from ..model.tombstones import EVERYTHING_MARK, conversation_mark, id_mark, peer_mark, text_mark
from ..settings.definitions import Settings
from ..settings.sources import Configuration
from ..store.archive import Archive
from ..store.reach import include_dependents, on_next_source
from ..store.tidying import traits_of

if TYPE_CHECKING:
    from ..honcho.link import Honcho

# An erased text of this length is also looked for inside Honcho's summaries and conclusions.
QUOTABLE_CHARS = range(20, 2_000)
MAX_MATCHES_SHOWN = 10  # of one record
MAX_LEFT_SAMPLES = 20
CLOCK_MARGIN_SECONDS = 300  # by which Honcho's clock may be behind ours


@dataclass(frozen=True)
class Planner:
    archive: Archive
    configuration: Configuration
    honcho: "Honcho | None"
    choice: Choice
    open_prompts: Sequence[Record] = ()  # which wait for their replies, in a host with hooks

    def plan(self) -> Plan:
        choice = self.choice
        choice.check()
        if choice.id:
            plan = Plan()
            for record_id in (choice.id, *choice.more_ids):
                self._include_id(plan, record_id)
        elif choice.text:
            plan = self.by_text(choice.text, whole_word=choice.word)
        elif choice.chat:
            plan = self.by_chat(choice.chat)
        elif choice.conversation:
            plan = self.by_conversation(choice.conversation)
        elif choice.summary:
            plan = self.by_summary(choice.summary)
        elif choice.peer:
            plan = self.by_card_line(choice.peer, choice.line) if choice.line else self.by_person(choice.peer)
        else:
            plan = self.everything()
        include_dependents(self.archive, plan)
        plan.choice = choice
        return plan

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @cached_property
    def until(self) -> float | None:
        """Only what is older goes."""
        return None if self.choice.until is None else typed_time(self.choice.until, "--until", end=True) - 1e-6

    def _include_id(self, plan: Plan, record_id: str) -> None:
        others = chain(self.archive.worklogs.with_ids([record_id]), self._queued())
        record = self.archive.find(record_id) or next((r for r in others if r.id == record_id), None)
        if record_id in plan.ids or (not record and self.archive.tombstones.among([record_id])):
            return
        plan.tombstones.marks.append(id_mark(record_id))
        # Honcho's copy of a message can only be hidden.
        is_elsewhere = self.configuration.route and record_id.startswith(MESSAGE_ID_PREFIX)
        if not record and (is_elsewhere or self.archive.facts.from_messages([record_id])):
            include_dependents(self.archive, plan, [record_id])
            return
        if not record and self.honcho and self.configuration.route:
            record = self.honcho.find_fact(self.configuration, record_id)
        if not record:
            raise InputError(f"Nothing has the id {record_id}. `memory-honcho search` shows ids.")
        [record] = self.archive.facts.with_traits([record])
        plan.include(record)
        turns = self.archive.chats.turns_of(record.traits.sources if record.traits else ())
        sources = [message for message in turns if message.id not in plan.ids and message not in plan.offered]
        if self.choice.with_sources:
            for message in sources:
                plan.include(message)
        else:
            plan.offered += sources
        if len(record.text) in QUOTABLE_CHARS:
            self._include_quotes(plan, record)
        plan.tombstones.readers.add(person_key(record.peer))
        plan.people = sorted({*plan.people, record.peer})
        if record.kind == "card":
            plan.whole_cards.add(record.peer)

    def _include_quotes(self, plan: Plan, record: Record) -> None:
        quoted = Matcher.of(record.text)
        for prompt in self.open_prompts:  # The tombstone would take these, so they are shown.
            if prompt.id not in plan.ids and quoted.matches(prompt.text):
                plan.include(prompt)
        plan.tombstones.phrases = (*plan.tombstones.phrases, *quoted.phrases)
        plan.tombstones.peers = plan.peers
        plan.tombstones.texts.append(text_mark(record))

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
        plan.tombstones.phrases = chosen.phrases
        plan.people = sorted({self.settings.peer_name, *self._assistants, *plan.peers})
        plan.tombstones.peers = plan.people
        return plan

    def _include_matches(self, plan: Plan, record: Record, matches: Sequence[Occurrence], matcher: Matcher) -> None:
        plan.include(record, (Sample(record, *in_context(record.text, one)) for one in matches[:MAX_MATCHES_SHOWN]))
        plan.matches += len(matches)
        plan.inside_words += sum(match.inside_word for match in matches)
        plan.tombstones.texts.append(text_mark(record))
        if record.kind == "card":
            kept = "\n".join(line for line in record.text.splitlines() if not matcher.matches(line))
            plan.cards.append(replace(record, text="" if matcher.matches(kept) else kept))

    def by_chat(self, name: str) -> Plan:
        """`name` is the host's id for the chat, or the id of any message in it."""
        message = self.archive.find(name)
        if message and not message.session:
            raise InputError(f"{name} came with no chat of its own. Use --conversation {message.conversation}.")
        records = self._of_chat(message.session if message else self._chat_named(encodable(name)))
        # A card was last written in some chat, but its lines come from any.
        plan = self._plan(record for record in records if record.kind != "card" and self._is_old(record))
        plan.people = sorted(plan.peers)
        began = min(record.at for record in records) - CLOCK_MARGIN_SECONDS
        plan.derived_since = dict.fromkeys(plan.conversations, began)
        for fact in self.archive.facts.all():
            is_derived = not fact.session and traits_of(fact).author == "import"  # by Honcho, which names no chat
            if is_derived and fact.conversation in plan.derived_since and fact.at >= began:
                plan.include(fact)
        return plan

    def _chat_named(self, name: str) -> str:
        """Our name for a chat is its host's, a colon, and the id that the host shows."""
        chats = {*self.archive.chats.names(), *(prompt.session for prompt in self.open_prompts)}
        if name in chats:
            return name
        found = sorted(chat for chat in chats if chat.partition(":")[2] == name)
        if not found:
            raise InputError(f"There is no chat {name}, so nothing was erased. Give the id of any message in it.")
        if len(found) > 1:
            raise InputError(f"{name} could be any of {', '.join(found)}. Give one of these.")
        return found[0]

    def _of_chat(self, chat: str) -> list[Record]:
        stored = self.archive.inventory.of_chat(chat) + self.archive.worklogs.of_chat(chat)
        ids = {record.id for record in stored}
        return stored + [prompt for prompt in self.open_prompts if prompt.session == chat and prompt.id not in ids]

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
        for card in self.archive.inventory.cards(peer):
            kept = [one for one in card.text.splitlines() if fingerprint(one) != fingerprint(line)]
            if kept != card.text.splitlines():
                plan.include(card, [sample])
                plan.cards.append(replace(card, text="\n".join(kept)))
        if self.configuration.route and not plan.ids:
            plan.show(alone)
        plan.tombstones.texts.append(text_mark(alone))
        plan.tombstones.readers.add(person_key(peer))
        plan.people = [peer]
        return plan

    def by_conversation(self, name: str) -> Plan:
        conversation = self.archive.inventory.conversation_named(name)
        plan = self._plan(r for r in self._records(conversation=conversation) if r.conversation == conversation)
        if not plan.ids and not self.archive.tombstones.has(conversation_mark(conversation)):
            known = [one.conversation for one in self.archive.inventory.conversations()]
            self._require(name, conversation, "conversation", known)
            plan.tombstones.readers.add(person_key(self.settings.peer_name))
        plan.conversation = conversation
        if self.until is None:  # Or it may have later messages, from other machines too.
            plan.whole_conversations.add(conversation)
        plan.tombstones.marks.append(conversation_mark(conversation))
        return plan

    def by_person(self, name: str) -> Plan:
        person = peer_named(name, self.settings)
        if person in self._assistants:
            raise InputError("That is the assistant, who is in every chat. Forget a person or a conversation.")
        plan = self._plan(record for record in self._records(person=person) if person in (record.person, record.peer))
        known = [one.peer for one in self.archive.inventory.people()]
        former_names = self.archive.former_names(person)
        if not (plan.ids or former_names or self.archive.tombstones.has(peer_mark(person))):
            self._require(name, person, "peer", known)

        names = [person]
        for former in former_names:
            # Whoever has that name now may be somebody else, and the preview does not show what is theirs.
            if former in known or former == self.settings.peer_name or self.archive.has_sealed_peer(former):
                plan.left_in_honcho.append(f"what it has under their former name {former}, which others may have used")
            else:
                names.append(former)

        own = self.archive.private_conversations(person)
        plan.tombstones.marks += [*map(peer_mark, names), *map(conversation_mark, own)]
        plan.tombstones.readers.update(map(person_key, names))
        plan.people = [*names, *self._assistants]
        if self.until is None or "card" in plan.counts:
            plan.whole_cards.update(names)
        if self.until is None:
            plan.whole_people.update(names)
            plan.whole_conversations.update(own)
        plan.left_in_honcho.append("its conclusions about the assistant in a group, which may mention the person")
        return plan

    def everything(self) -> Plan:
        cards = {card.peer for card in self.archive.inventory.cards() if self._is_old(card)}
        plan = self._plan(self._records())
        plan.tombstones.marks.append(EVERYTHING_MARK)
        plan.people = sorted({self.settings.peer_name, *plan.peers, *cards})
        plan.whole_cards = cards
        return plan

    @cached_property
    def _assistants(self) -> list[str]:
        return sorted({self.settings.ai_peer, *self.archive.inventory.assistants()})

    def _plan(self, records: Iterable[Record]) -> Plan:
        """These records, but for the facts that were also said in a message which stays."""
        plan = Plan()
        if self.until is not None:
            plan.tombstones.until = min(self.until, time.time())  # What is said later that day is new.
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
        worklogs = self.archive.worklogs.all(**narrowed)
        unarchived = (queued[record_id] for record_id in queued.keys() - self.archive.known(queued))
        return filter(self._is_old, chain(self.archive.inventory.records(**narrowed), unarchived, worklogs))

    def _queued(self) -> Iterable[Record]:
        """What the archive may lack: open prompts, and turns that went to the outbox while it was damaged."""
        undelivered = self.honcho.undelivered_records() if self.honcho else ()
        return chain(undelivered, self.open_prompts)

    def _require(self, typed: str, name: str, noun: str, known: list[str]) -> None:
        if name not in known and self.honcho and self.configuration.route:
            client = self.honcho.client(self.configuration.route)
            known = list(dict.fromkeys([*known, *(client.peers() if noun == "peer" else client.sessions())]))
        if name not in known:
            stem = id_stem(typed)
            near = sorted(known, key=lambda one: -_likeness(stem, one))[:3]
            near = [one for one in near if _likeness(stem, one) > 0.5]
            advice = f"Did you mean {' or '.join(near)}? " if near else ""
            raise InputError(
                f"There is no {noun} {typed}, so nothing was erased. {advice}`memory-honcho show {noun}s` lists them."
            )


def _likeness(stem: str, name: str) -> float:
    """An id may end in a digest, which nobody types."""
    return max(difflib.SequenceMatcher(None, stem, form).ratio() for form in (name.lower(), name[:-17]))
