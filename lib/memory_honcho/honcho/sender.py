"""What each kind of write does in Honcho. `drain.py` decides which goes next."""

import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..errors import HonchoError, StorageError
from ..model.records import ConclusionDeletion, Deletion, Record, SessionDeletion, Sweep
from ..model.tombstones import conversation_mark
from ..settings.definitions import Settings
from ..store.archive import Archive
from ..store.tidying import traits_of
from .outbox import Ledger
from .wire import SCRIBE

if TYPE_CHECKING:
    from .client import Client


@dataclass(frozen=True)
class Sender:
    """Carries out each kind of write on one workspace."""

    client: "Client"
    archive: Archive
    settings: Settings
    ledger: Ledger

    def landed(self, records: Sequence[Record]) -> set[str]:
        """The ids of those that Honcho already has."""
        first = records[0]
        with suppress(StorageError):
            if first.kind != "card" and self.archive.tombstones.has(conversation_mark(first.conversation)):
                self.declare(records)  # Fails while Honcho is deleting the session, whose records it still lists.
        if first.kind == "message":
            return self.client.stored_messages(first.conversation, [record.id for record in records])
        if self.archive.owed.for_machines([first.id]):  # Sending it looks first.
            return set()
        remote_id = self.client.same_conclusion(first) if first.kind == "conclusion" else None
        if remote_id:
            self._keep_spare(first, remote_id)
            return {first.id}
        # A card that was delivered before must not replace what Honcho has added to it since.
        was_delivered = first.kind == "card" and self.archive.owed.delivered_at(self.client.server.id, first.id)
        return {first.id} if was_delivered and self.client.card(first.peer, first.peer) else set()

    def declare(self, records: Sequence[Record]) -> None:
        """Give Honcho each peer's observation flags before their first message, which would set its own."""
        conversation = records[0].conversation
        if not conversation:
            self.client.create_peer(records[0].peer)
            return
        wanted = {record.peer: self._observing(record) for record in records}
        known = {peer: self.ledger.members.get(self._member(conversation, peer)) for peer in wanted}
        changed = {peer: flags for peer, flags in wanted.items() if flags != known[peer]}
        if changed:
            is_older = self.client.declare(conversation, changed)
            for peer, flags in changed.items():
                if is_older or known[peer]:
                    self.client.set_observing(conversation, peer, flags)
                self.ledger.members[self._member(conversation, peer)] = flags

    def undeclare(self, conversation: str) -> None:
        prefix = self._member(conversation, "")
        self.ledger.members = {key: flags for key, flags in self.ledger.members.items() if not key.startswith(prefix)}

    def send(self, records: Sequence[Record]) -> None:
        first = records[0]
        if first.kind == "message":
            self.client.add_messages(first.conversation, records)
        elif self.archive.owed.for_machines([first.id]):
            self._keep_spare(first, first.id)
        elif first.kind == "conclusion":
            self._keep_spare(first, self.client.add_conclusion(first))
        else:
            self.client.set_card(first.peer, first.peer, first.text.splitlines())
            self._receive(first, "")

    def erase(self, erasure: Deletion) -> None:
        if isinstance(erasure, SessionDeletion):
            self.client.delete_session(erasure.conversation)
            self.undeclare(erasure.conversation)
        elif isinstance(erasure, ConclusionDeletion):
            if erasure.peer:  # Or it is known to have only a spare.
                self.client.delete_conclusion(erasure.peer, erasure.conclusion)
            for spare in self.client.spares_of([erasure.conclusion], self.settings.ai_peer):
                self.client.delete_conclusion(SCRIBE, spare.id)
        else:
            self._sweep_conclusions(erasure)
            if not erasure.conversation:
                self._sweep_card(erasure)

    def prove_writable(self) -> None:
        """Tell a write that Honcho cannot take from a Honcho that can take none.

        Trying the next real message instead would put it ahead of one that may yet succeed.
        """
        conversation, peer = f"memory-honcho-probe-{uuid.uuid4().hex[:12]}", self.settings.ai_peer
        probe = Record("probe", "message", "probe", time.time(), peer, "assistant", "", conversation, "sealed")
        self.client.declare(conversation, {peer: (False, False)})
        try:
            self.client.add_messages(conversation, [probe])
        finally:
            with suppress(HonchoError):
                self.client.delete_session(conversation)

    def _keep_spare(self, record: Record, remote_id: str) -> None:
        """The receipt comes last: without one, an erasure sweeps the session, and so finds both."""
        [fact] = self.archive.inventory.with_ids([record.id]) or [record]  # It may have changed while it waited.
        cues = (cue for cue in traits_of(fact).cues if not self.archive.owed.retells_steps(fact.session, cue))
        fact = replace(fact, traits=replace(traits_of(fact), cues=tuple(cues)))
        spares = self.client.spares_of([record.id], self.settings.ai_peer)
        good = [spare for spare in spares if spare.remote_id == remote_id and _stands_for(spare.item, fact)]
        if not good:
            self.client.add_spare(fact, remote_id)
        for spare in spares:
            if spare not in good:  # An erasure would not find it, or has taken some of it.
                self.client.delete_conclusion(SCRIBE, spare.id)
        self._receive(record, remote_id)

    def _sweep_conclusions(self, sweep: Sweep) -> None:
        filters = {"session_id": sweep.conversation} if sweep.conversation else {}
        found = list(self.client.conclusions(sweep.observer, sweep.peer, filters, self.settings.ai_peer))
        spares = []
        if sweep.observer == sweep.peer:
            spares = self.client.spares(filters | {"observed_id": sweep.peer}, self.settings.ai_peer)
        # A spare tells a fact that another machine has saved since from what Honcho has derived.
        kept = self._kept(sweep, [*found, *(spare.item for spare in spares)])
        for spare in spares:
            if spare.item.id in kept:
                kept.add(spare.remote_id)
            else:
                self.client.delete_conclusion(SCRIBE, spare.id)
        for conclusion in found:
            if conclusion.id not in kept:
                self.client.delete_conclusion(sweep.observer, conclusion.id)

    def _kept(self, sweep: Sweep, found: Sequence[Record]) -> set[str]:
        survivors = set() if sweep.any_date else {one.id for one in self.archive.tombstones.survivors(found)}
        if sweep.derived_since is not None:
            survivors -= {one.id for one in found if not one.traits and one.at >= sweep.derived_since}
        # One that is in the archive was concluded again after its words had been forgotten.
        return {one.id for one in found if one.id in survivors or self.archive.find(one.id)}

    def _sweep_card(self, sweep: Sweep) -> None:
        card = self.client.card(sweep.observer, sweep.peer)
        lines = [Record("", "card", line, time.time(), sweep.peer, "user", "", "", "sealed") for line in card]
        kept = [] if sweep.whole_card else [line.text for line in self.archive.tombstones.survivors(lines)]
        if kept != card:
            self.client.set_card(sweep.observer, sweep.peer, kept)

    def _observing(self, record: Record) -> tuple[bool, bool]:
        """Whether Honcho observes this peer, and whether the peer observes others."""
        if record.role == "assistant":
            return self.settings.observe_assistant, self.settings.assistant_observe_others
        return True, self.settings.owner_observe_others and record.peer == self.settings.peer_name

    def _member(self, conversation: str, peer: str) -> str:
        return f"{self.client.server.workspace}/{conversation}/{peer}"

    def _receive(self, record: Record, remote_id: str) -> None:
        self.archive.owed.receive(self.client.server.id, {record.id: remote_id})


def _stands_for(spare: Record, fact: Record) -> bool:
    """If two runs have made one result, the earlier one's words hold."""
    theirs = traits_of(spare)
    ours = traits_of(fact)
    is_in_its_chat = (spare.conversation, spare.at) == (fact.conversation, fact.at)
    return is_in_its_chat and (theirs.run < ours.run or (theirs.run == ours.run and set(theirs.cues) <= set(ours.cues)))
