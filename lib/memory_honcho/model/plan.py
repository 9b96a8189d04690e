"""What would go. Making a plan changes nothing, and carrying it out takes nothing that it does not show."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..base.text import digest, one_line
from ..errors import InputError
from .records import Record, noun_for
from .tombstones import NewTombstones, text_mark

MAX_MESSAGE_SAMPLES = 200
SAMPLE_CHARS = 100
_ORDER = ("standing request", "fact", "cue", "card", "summary", "message", "step log")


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
    more_ids: tuple[str, ...] = ()  # that go with `id`

    def check(self) -> None:
        ways = (self.id, self.text, self.chat, self.conversation, self.peer, self.summary)
        chosen = [way for way in ways if way is not None]
        given = chosen[0].strip() if chosen else self.until
        if len(chosen) > 1 or not given:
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
    is_cue: bool = False  # Then its fact stays.

    @property
    def noun(self) -> str:
        if self.is_cue:
            return "cue"
        if self.record.traits and self.record.traits.kind == "instruction":
            return "standing request"
        return noun_for(self.record.kind)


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
    chats: set[tuple[str, str]] = field(default_factory=set)  # the conversation and chat of each message
    facts: list[Record] = field(default_factory=list)
    cards: list[Record] = field(default_factory=list)  # what is left of each card that loses lines
    tombstones: NewTombstones = field(default_factory=NewTombstones)
    # How far it reaches in a Honcho, which may hold more of what was chosen than this machine does.
    people: list[str] = field(default_factory=list)  # whose conclusions and cards may hold some of it
    whole_cards: set[str] = field(default_factory=set)  # by person
    whole_people: set[str] = field(default_factory=set)  # one person, under each name that they have had
    conversation: str = ""  # that was chosen
    whole_conversations: set[str] = field(default_factory=set)
    # By conversation. Honcho does not say which messages it derived a fact from, only where and when.
    derived_since: dict[str, float] = field(default_factory=dict)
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

    def include(self, record: Record, samples: Iterable[Sample] | None = None) -> None:
        if record.kind == "summary":
            self.summaries.append(record.id)
        else:
            self.ids.append(record.id)
        self.tombstones.readers.update(record.readers)
        if record.kind == "message":
            self.chats.add((record.conversation, record.session))
        elif record.kind == "conclusion":
            self.facts.append(record)
            self.tombstones.texts.append(text_mark(record))
        self.show(record, samples)

    def show_cue(self, fact: Record, cue: str) -> None:
        sample = Sample(fact, cue, f"It finds this fact, which stays: {one_line(fact.text)}", is_cue=True)
        if sample not in self._lasting:
            self.counts["cue"] += 1
            self._lasting.append(sample)

    def show(self, record: Record, samples: Iterable[Sample] | None = None) -> None:
        self.counts[record.kind] += 1
        self.peers |= {record.peer, record.person} - {""}
        if record.kind not in ("message", "worklog"):
            self._lasting += [Sample(record, "", one_line(record.text))] if samples is None else samples
        elif len(self._messages) >= MAX_MESSAGE_SAMPLES:
            self.unshown += 1
        elif samples is None:
            self._messages.append(Sample(record, "", one_line(record.text[: 2 * SAMPLE_CHARS])[:SAMPLE_CHARS]))
        else:
            self._messages += samples
