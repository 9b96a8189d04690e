"""What would go. Making a plan changes nothing, and carrying it out takes nothing that it does not show."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..base.text import digest, fingerprint, one_line
from ..errors import InputError
from ..model.records import ConclusionDeletion, Erasure, Record, SessionDeletion, Sweep, new_id
from ..store.archive import Archive
from ..store.changes import Change
from ..store.tombstones import Burial, id_mark, summary_mark, text_mark

MAX_MESSAGE_SAMPLES = 200
SAMPLE_CHARS = 100
_ORDER = ("standing request", "fact", "card", "summary", "message")


@dataclass(frozen=True)
class Choice:
    """What the operator asks to forget; see `Admin.plan_forgetting`."""

    id: str | None = None
    text: str | None = None
    chat: str | None = None
    conversation: str | None = None
    peer: str | None = None
    summary: str | None = None
    line: str | None = None
    word: bool | None = None
    with_sources: bool = False
    until: str | None = None

    def check(self) -> None:
        ways = (self.id, self.text, self.chat, self.conversation, self.peer, self.summary)
        chosen = [way for way in ways if way is not None]
        if len(chosen) > 1 or not (chosen[0].strip() if chosen else self.until):
            raise InputError("Give exactly one of --id, --text, --chat, --conversation and --peer, or --until alone.")
        if self.word and not self.text:
            raise InputError("--word goes only with --text.")
        if self.with_sources and not self.id:
            raise InputError("--with-sources goes only with --id.")
        if self.until is not None and (self.id or self.summary or self.line):
            raise InputError("--until does not go with --id.")
        if self.line is not None and not (self.peer and self.line.strip()):
            raise InputError("Give a line of a card together with the peer whose card it is.")


class Sample(NamedTuple):
    record: Record
    match: str  # such as `[sam]e`
    context: str  # or, with no match, the text or its start

    @property
    def noun(self) -> str:
        if self.record.kind != "conclusion":
            return self.record.kind
        return "standing request" if self.record.traits and self.record.traits.kind == "instruction" else "fact"


@dataclass
class Plan:
    choice: Choice = field(default_factory=Choice)
    ids: list[str] = field(default_factory=list)
    summaries: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)  # by kind
    matches: int = 0
    inside_words: int = 0  # of the matches
    left: list[Sample] = field(default_factory=list)  # matches inside longer words, which stay
    left_count: int = 0
    offered: list[Record] = field(default_factory=list)  # messages that stay, and would say what a fact did
    moved: list[Record] = field(default_factory=list)  # facts that stay, as they will stand with their next source
    peers: set[str] = field(default_factory=set)  # who spoke, or was described
    chats: set[tuple[str, str]] = field(default_factory=set)  # the conversation and session of each message
    conclusions: list[Record] = field(default_factory=list)
    burial: Burial = field(default_factory=Burial)
    erasures: list[Erasure] = field(default_factory=list)
    cards: list[Record] = field(default_factory=list)  # what is left of each card that loses lines
    left_in_honcho: list[str] = field(default_factory=list)  # what this way of choosing does not reach
    unshown: int = 0  # messages for which `samples` has no room
    _lasting: list[Sample] = field(default_factory=list)
    _messages: list[Sample] = field(default_factory=list)

    @property
    def samples(self) -> list[Sample]:
        """Every standing request, fact, card and summary, and then the first messages."""
        return sorted(self._lasting, key=lambda sample: _ORDER.index(sample.noun)) + self._messages

    @property
    def version(self) -> str:
        """The same for two plans that take the same."""
        summaries = (sample.record.text for sample in self._lasting if sample.noun == "summary")
        return digest(repr(self.choice), *sorted(self.ids), *sorted(summaries))

    @property
    def conversations(self) -> set[str]:
        return {conversation for conversation, _ in self.chats}

    @property
    def sessions(self) -> set[str]:
        """Those that Honcho is to delete whole."""
        return {erasure.conversation for erasure in self.erasures if isinstance(erasure, SessionDeletion)}

    def include(self, record: Record, samples: Iterable[Sample] | None = None) -> None:
        (self.summaries if record.kind == "summary" else self.ids).append(record.id)
        self.burial.readers.update(record.readers)
        if record.kind == "message":
            self.chats.add((record.conversation, record.session))
        elif record.kind == "conclusion":
            self.conclusions.append(record)
            self.burial.texts.append(text_mark(record))
        self.show(record, samples)

    def show(self, record: Record, samples: Iterable[Sample] | None = None) -> None:
        self.counts[record.kind] += 1
        self.peers |= {record.peer, record.person} - {""}
        if record.kind != "message":
            self._lasting += [Sample(record, "", one_line(record.text))] if samples is None else samples
        elif len(self._messages) >= MAX_MESSAGE_SAMPLES:
            self.unshown += 1
        elif samples is None:
            self._messages.append(Sample(record, "", one_line(record.text[: 2 * SAMPLE_CHARS])[:SAMPLE_CHARS]))
        else:
            self._messages += samples

    def include_dependents(self, archive: Archive, also_going: Collection[str] = ()) -> None:
        """A message takes with it its chat's summary, and each fact that has no other source, whoever saved it."""
        going = {*self.ids, *also_going}
        for fact in archive.facts.resting_on(going):
            if fact.id not in going:
                self.include(fact)
                going.add(fact.id)
        settled = going | {fact.id for fact in self.moved}
        for fact in archive.facts.from_messages(going):
            if fact.id not in settled and fact.traits and fact.traits.source in going:
                moved = on_next_source(archive, fact, going)
                self.moved += [moved] if moved else []
        for summary in archive.learning.summaries() if self.chats else ():
            if (summary.conversation, summary.session) in self.chats and summary.id not in self.summaries:
                self.include(summary)

    def change(self, archive: Archive, server: str) -> Change:
        remote_ids = archive.owed.remote_ids(server, self.ids).values()
        # Honcho builds each summary on the last, so one that has seen a message may hold it for good.
        summaries = map(summary_mark, self.conversations - self.sessions)
        marks = [*self.burial.marks, *map(id_mark, remote_ids), *summaries]
        cards = {card.id: replace(card, id=new_id("card")) for card in self.cards}
        # A sweep takes the same lines off Honcho's card, which may have more than ours.
        held = {rest.id: "" for old, rest in cards.items() if archive.owed.delivered_at(server, old) is not None}
        # Honcho cannot move a conclusion to another session, so there it is deleted and made anew.
        moved = {fact.id: fact for fact in self.moved}
        leaving = [old for old in archive.inventory.with_ids(moved) if old.conversation != moved[old.id].conversation]
        deletions = [
            *_deletions(archive, server, self.conclusions, sweep=True),
            *_deletions(archive, server, leaving, sweep=False),
        ]
        return Change(
            add=list(cards.values()),
            erase=self.ids,
            summaries=self.summaries,
            moved=self.moved,
            resent=[moved[old.id] for old in leaving if not old.outdated],
            burial=replace(self.burial, marks=marks, needs_sweep=not self.burial.phrases),
            erasures=list(dict.fromkeys([*self.erasures, *deletions])),
            server=server,
            held=held,
        )


def on_next_source(archive: Archive, fact: Record, going: Collection[str]) -> Record | None:
    """The fact in the chat of the first of its sources that stays. None if none does."""
    for name in fact.traits.sources if fact.traits else ():
        source = None if name in going else archive.find(name)
        if source:
            fact = replace(fact, conversation=source.conversation, session=source.session, audience=source.audience)
            return replace(fact, at=source.at, project=source.project)
    return None


def replacing(archive: Archive, server: str, new: Record | None, old: Sequence[Record]) -> Change:
    """Ours become history. Honcho keeps none, and would go on giving them as true, so there they are deleted."""
    said_again = new and new.traits and (fingerprint(new.text), new.traits.scope)
    old = [item for item in old if (fingerprint(item.text), item.traits and item.traits.scope) != said_again]
    theirs = [item for item in old if not item.traits]
    return Change(
        add=[new] if new else [],
        ends=[item.id for item in old],
        burial=Burial(texts=[text_mark(item) for item in theirs]) if theirs else None,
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
