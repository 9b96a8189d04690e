"""Erases on the operator's request: here at once, and in Honcho as far as Honcho allows."""

import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

from ...base.text import encodable, plain, safe_id
from ...capture import clean
from ...capture.turns import offer
from ...errors import InputError
from ...model.identity import peer_named
from ...model.records import MESSAGE_ID_PREFIX, ConclusionDeletion, Erasure, Record, SessionDeletion, Sweep
from ...store.archive.tombstones import conversation_mark, id_mark, peer_mark, summary_mark, text_mark
from ...store.outbox import Line
from ..parts import Stores

SAMPLES = 10
# An erased text of this length is also looked for inside Honcho's summaries and conclusions.
QUOTABLE_CHARS = range(20, 2_000)


@dataclass
class Plan:
    """What would go. Making one changes nothing."""

    ids: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    samples: list[Record] = field(default_factory=list)
    # The conversation and the person of each message.
    places: set[tuple[str, str]] = field(default_factory=set)
    marks: list[str] = field(default_factory=list)
    phrases: list[str] = field(default_factory=list)
    erasures: list[Erasure] = field(default_factory=list)
    cards: dict[str, Record] = field(default_factory=dict)  # what is left of each card, by its old id


class Forgetting:
    def __init__(self, stores: Stores) -> None:
        self._stores, self._archive = stores, stores.archive
        self._configuration = stores.configuration()
        self._settings = self._configuration.settings
        self._assistants = sorted({self._settings.ai_peer, *self._archive.inventory.assistants()})
        self.uses_honcho = stores.link.is_wanted(self._configuration)

    def by_id(self, record_id: str) -> Plan:
        record = self._archive.find(record_id) or next(self._queued(lambda r: r.id == record_id), None)
        if not record and self._archive.tombstones.among([record_id]):
            return Plan()
        if not record and self.uses_honcho and record_id.startswith(MESSAGE_ID_PREFIX):
            return Plan(marks=[id_mark(record_id)])  # From another machine: Honcho's copy can only be hidden.
        if not (record := record or self._honchos_conclusion(record_id)):
            raise InputError(f"Nothing has the id {record_id}. `memory-honcho search` shows ids.")
        plan = self._plan([record])
        plan.marks.append(id_mark(record_id))
        plan.phrases = [record.text] if len(record.text) in QUOTABLE_CHARS else []
        plan.erasures = self._sweeps([record.peer], whole_card=record.kind == "card")
        return _without_summaries(plan)

    def by_text(self, text: str) -> Plan:
        if not (phrase := plain(encodable(text))):
            raise InputError("--text needs some text to look for.")
        plan = Plan(phrases=[phrase])
        for record in self._found(lambda record: phrase in plain(record.text)):
            if record.kind == "card":
                lines = record.text.splitlines()
                kept = [line for line in lines if phrase not in plain(line)]
                kept = [] if phrase in plain(" ".join(kept)) else kept
                plan.cards[record.id] = replace(record, text="\n".join(kept))
                record = replace(record, text=" / ".join(line for line in lines if line not in kept))
            _include(plan, record)
        plan.erasures = self._sweeps(self._peers())
        return _without_summaries(plan)

    def by_conversation(self, name: str) -> Plan:
        conversation = self._archive.inventory.conversation_named(name)
        plan = self._plan(self._found(lambda record: record.conversation == conversation, conversation=conversation))
        peers = [*sorted({person for _, person in plan.places}), *self._assistants]
        # Honcho deletes a session in the background, so its conclusions are deleted first.
        plan.erasures = [*(Sweep(peer, peer, conversation) for peer in peers), SessionDeletion(conversation)]
        plan.marks.append(conversation_mark(conversation))
        return plan

    def by_peer(self, name: str) -> Plan:
        peer = peer_named(name, self._settings)
        if peer in self._assistants:
            raise InputError("That is the assistant, who is in every chat. Forget a person or a conversation.")
        plan = self._plan(self._found(lambda record: peer in (record.person, record.peer), person=peer))
        own = set(self._archive.private_conversations(peer))
        plan.marks += [peer_mark(peer), *map(conversation_mark, own)]
        plan.marks += [summary_mark(conversation) for conversation, _ in plan.places if conversation not in own]
        plan.erasures = [*self._sweeps([peer], whole_card=True), *self._sweeps(self._assistants)]
        plan.erasures += map(SessionDeletion, sorted(own))
        return plan

    def carry_out(self, plan: Plan) -> None:
        stores, debt = self._stores, self._stores.link.debt(self._configuration)
        server = usable.id if (usable := stores.link.usable_server(self._configuration)) else ""
        with stores.outbox.draining(-1):
            remote_ids = self._archive.owed.remote_ids(server, plan.ids).values()
            plan.marks += map(id_mark, [*plan.ids, *remote_ids])
            plan.erasures += (ConclusionDeletion(remote_id, self._settings.peer_name) for remote_id in remote_ids)
            delivered = {old for old in plan.cards if self._archive.owed.delivered_at(server, old) is not None}
            for old, card in plan.cards.items():
                rest = replace(card, id=f"k_{uuid.uuid4().hex[:20]}", at=time.time())
                self._archive.add([rest], None if old in delivered else debt)
                if old in delivered:  # The sweep takes the same lines off Honcho's card, which may have more.
                    self._archive.owed.receive(server, {rest.id: ""})
            self._archive.erase(plan.ids, marks=plan.marks, phrases=plan.phrases, erasures=plan.erasures, debt=debt)
            stores.outbox.scrub(self._is_forgotten)
        stores.cache.clear()
        stores.health.clear_recall()
        offer(stores)
        self._archive.inventory.purge()

    def _is_forgotten(self, line: Line) -> bool:
        # Nobody can tell whose a torn line was, and its whole original is in the archive.
        item = line.write.item if line.write else None
        return item is None or (isinstance(item, Record) and bool(self._archive.tombstones.among([item.id])))

    def _found(self, wanted: Callable[[Record], bool], **narrowed: str) -> Iterator[Record]:
        unarchived = (record for record in self._queued(wanted) if not self._archive.known([record.id]))
        return chain(filter(wanted, self._archive.inventory.records(**narrowed)), unarchived)

    def _queued(self, wanted: Callable[[Record], bool]) -> Iterator[Record]:
        lines = chain(self._stores.outbox.lines(), self._stores.outbox.rejected_lines())
        items = (line.write.item for line in lines if line.write)
        return (item for item in items if isinstance(item, Record) and wanted(item))

    def _plan(self, records: Iterable[Record]) -> Plan:
        plan = Plan()
        for record in records:
            _include(plan, record)
        return plan

    def _peers(self) -> list[str]:
        people = (row["peer"] for row in self._archive.inventory.people())
        return list(filter(None, dict.fromkeys([self._settings.peer_name, *self._assistants, *people])))

    def _sweeps(self, peers: Iterable[str], *, whole_card: bool = False) -> list[Erasure]:
        """Observing may have been on before, so the assistant's and the operator's views are swept too."""
        observers = (*self._assistants, self._settings.peer_name)
        pairs = dict.fromkeys((observer, peer) for peer in peers for observer in (peer, *observers))
        return [Sweep(observer, peer, whole_card=whole_card) for observer, peer in pairs]

    def _honchos_conclusion(self, conclusion_id: str) -> Record | None:
        if conclusion_id != safe_id(conclusion_id) or not (server := self._stores.link.server(self._configuration)):
            return None
        client, assistant = self._stores.link.client(server), self._settings.ai_peer
        found = (client.conclusions(peer, peer, {"id": conclusion_id}, assistant) for peer in self._peers())
        return next((replace(one, text=clean(one.text, self._settings)) for one in chain.from_iterable(found)), None)


def _include(plan: Plan, record: Record) -> None:
    plan.ids.append(record.id)
    plan.counts[record.kind] += 1
    if len(plan.samples) < SAMPLES:
        plan.samples.append(record)
    if record.kind == "message":
        plan.places.add((record.conversation, record.person))
    elif record.kind == "conclusion":
        plan.marks.append(text_mark(record))


def _without_summaries(plan: Plan) -> Plan:
    """Honcho builds each summary on the last, so one that has seen a message may hold it for good."""
    plan.marks += [summary_mark(conversation) for conversation, _ in plan.places]
    return plan
