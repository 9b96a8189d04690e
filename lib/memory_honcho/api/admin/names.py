"""Moves a person's memory to another name, or merges two."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ...base.text import fingerprint
from ...capture.turns import TurnQueue
from ...errors import InputError
from ...model.people import is_own_name, peer_named
from ...model.records import Terms, new_id
from ...settings.sources import Configuration
from ...store.database import BUSY_SECONDS
from ...store.writer import Writer

if TYPE_CHECKING:
    from ...honcho.link import Honcho


@dataclass(frozen=True)
class Move:
    old: str
    new: str
    counts: dict[str, int]  # by kind
    merges: bool  # `new` has a memory already, and the two cannot be parted again


@dataclass
class Names:
    writer: Writer
    configuration: Configuration
    turns: TurnQueue
    honcho: "Honcho | None"

    def plan_rename(self, old: str, new: str) -> Move:
        """What `rename_peer` would move. Each name is a peer's or a sender's."""
        settings, inventory = self.configuration.settings, self.writer.archive.inventory
        if not (old.strip() and new.strip()):
            raise InputError("Give the old name and the new one.")
        old = peer_named(old.strip(), settings)
        new = peer_named(new.strip(), settings)
        self.turns.save(BUSY_SECONDS)
        people = [person.peer for person in inventory.people()]
        if old == new or {old, new} & {settings.ai_peer, *inventory.assistants()}:
            raise InputError("Give two different people, neither of them the assistant.")
        if old not in people:
            raise InputError(f"Nothing is stored for {old}. `memory-honcho show peers` lists the peers.")
        counts = Counter(record.kind for record in inventory.records(person=old) if record.person == old)
        return Move(old, new, {str(kind): count for kind, count in counts.items()}, new in people)

    def rename_peer(self, move: Move) -> None:
        """On this machine. Honcho keeps what it has under the old name, and is given the card under the new one."""
        cards = self.writer.archive.inventory.cards(move.new) + self.writer.archive.inventory.cards(move.old)
        lines = {fingerprint(line): line for card in cards for line in card.text.splitlines()}
        merged = [
            replace(card, id=new_id("card"), peer=move.new, person=move.new, text="\n".join(lines.values()))
            for card in cards[-1:]
        ]
        self.writer.rename(move.old, move.new, merged, Terms.on(self.configuration.route))
        if self.honcho:
            self.honcho.clear_cache()

    def likely_operators(self, people: Collection[str]) -> list[str]:
        """Those of these peers that may be an earlier name of the operator's, since no sender accounts for them."""
        return [peer for peer in people if is_own_name(peer, self.configuration.settings)]
