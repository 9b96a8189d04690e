"""What would go. Making a plan changes nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..base.text import fingerprint, one_line
from ..model.records import ConclusionDeletion, Erasure, Record, SessionDeletion, Sweep, new_id
from ..store.archive import Archive
from ..store.archive.changes import Change
from ..store.archive.tombstones import Burial, id_mark, summary_mark, text_mark

MAX_SAMPLES = 200


class Sample(NamedTuple):
    record: Record
    match: str  # such as `[sam]e`
    context: str  # or, with no match, the start of the text


@dataclass
class Plan:
    ids: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)  # by kind
    samples: list[Sample] = field(default_factory=list)
    matches: int = 0
    inside_words: int = 0  # of the matches
    peers: set[str] = field(default_factory=set)  # who spoke, or was described
    conversations: set[str] = field(default_factory=set)  # of the messages
    conclusions: list[Record] = field(default_factory=list)
    burial: Burial = field(default_factory=Burial)
    erasures: list[Erasure] = field(default_factory=list)
    cards: list[Record] = field(default_factory=list)  # what is left of each card that loses lines
    left_in_honcho: list[str] = field(default_factory=list)  # what this way of choosing does not reach
    last_row: int | None = None  # of the archive, when the operator was shown this

    @property
    def sessions(self) -> set[str]:
        """Those that Honcho is to delete whole."""
        return {erasure.conversation for erasure in self.erasures if isinstance(erasure, SessionDeletion)}

    @property
    def has_room(self) -> bool:
        return len(self.samples) < MAX_SAMPLES

    def include(self, record: Record, samples: Iterable[Sample] | None = None) -> None:
        self.ids.append(record.id)
        self.counts[record.kind] += 1
        self.peers |= {record.peer, record.person} - {""}
        self.burial.readers.update(record.readers)
        for sample in [Sample(record, "", one_line(record.text)[:100])] if samples is None else samples:
            if self.has_room:
                self.samples.append(sample)
        if record.kind == "message":
            self.conversations.add(record.conversation)
        elif record.kind == "conclusion":
            self.conclusions.append(record)
            self.burial.marks.append(text_mark(record))

    def include_learned(self, archive: Archive) -> None:
        """What was learned from its messages goes with them in any case. This is so that a preview shows it."""
        named = set(self.ids)
        for item in archive.items.from_messages(named):
            if item.id not in named and item.traits and item.traits.author == "learner":
                self.include(item)

    def change(self, archive: Archive, server: str) -> Change:
        remote_ids = archive.owed.remote_ids(server, self.ids).values()
        # Its source may have been dropped for its age, and is then known only by its mark.
        named = set(self.burial.marks)
        learned = archive.expiry.learned_from(lambda source: id_mark(source) in named)
        # Honcho builds each summary on the last, so one that has seen a message may hold it for good.
        summaries = map(summary_mark, self.conversations - self.sessions)
        marks = [*self.burial.marks, *map(id_mark, [*self.ids, *remote_ids]), *summaries]
        cards = {card.id: replace(card, id=new_id("card")) for card in self.cards}
        # A sweep takes the same lines off Honcho's card, which may have more than ours.
        held = {rest.id: "" for old, rest in cards.items() if archive.owed.delivered_at(server, old) is not None}
        return Change(
            add=list(cards.values()),
            erase=[*self.ids, *learned],
            burial=replace(self.burial, marks=marks, needs_sweep=not self.burial.phrases),
            erasures=list(dict.fromkeys([*self.erasures, *_deletions(archive, server, self.conclusions, sweep=True)])),
            server=server,
            held=held,
        )


def replacing(archive: Archive, server: str, new: Record | None, old: Sequence[Record]) -> Change:
    """Ours become history. Honcho keeps none, and would go on giving them as true, so there they are deleted."""
    said_again = new and new.traits and (fingerprint(new.text), new.traits.scope)
    old = [item for item in old if (fingerprint(item.text), item.traits and item.traits.scope) != said_again]
    theirs = [item for item in old if not item.traits]
    return Change(
        add=[new] if new else [],
        ends=[item.id for item in old],
        burial=Burial([text_mark(item) for item in theirs]) if theirs else None,
        erasures=list(_deletions(archive, server, old, sweep=False)),
    )


def _deletions(archive: Archive, server: str, conclusions: Sequence[Record], *, sweep: bool) -> Iterator[Erasure]:
    ids = [conclusion.id for conclusion in conclusions]
    ours, remote_ids = archive.known(ids), archive.owed.remote_ids(server, ids)
    for one in conclusions:
        if remote_id := remote_ids.get(one.id) if one.id in ours else one.id:
            yield ConclusionDeletion(remote_id, one.peer, one.conversation)
        elif sweep:  # With no id from Honcho it may still have landed there, so its session is swept for the words.
            yield Sweep(one.peer, one.peer, one.conversation)
