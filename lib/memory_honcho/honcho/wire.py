"""How records look inside Honcho, how Honcho's look to us, and what machines tell each other through it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_serializer

from ..base.clock import timestamp
from ..base.text import digest, split_text
from ..model.records import MESSAGE_ID_PREFIX, Audience, Record, Traits
from ..model.tombstones import SUMMARY_ID_PREFIX, Tombstone
from ..store.following import own_traits

if TYPE_CHECKING:
    from honcho import Conclusion, Message


# A clock that is further ahead of Honcho's than this is not believed.
MAX_SKEW_SECONDS = 24 * 3600
MAX_MESSAGE_CHARS = 25_000
MAX_BATCH = 100
# Statuses that may be about one write's content. Only 422 says so for certain.
SUSPECT_STATUSES = (400, 403, 413, 422, 500)
# Our own sessions, and the peer who writes in them. Their messages have no text, so no search finds them.
JOURNAL, ACTIVITY, SCRIBE = "memory-honcho-journal", "memory-honcho-activity", "memory-honcho-sync"

_OF_RECORD = ("id", "at", "person", "audience", "project")
_OBSERVATION = re.compile(r"(?:\[id:[^\]]*\] *)?(?:\[(\d{4}-\d\d-\d\d[ T][\d:]{8})\] *)?(?:[-*] )?(.*)")


class FactNews(BaseModel):
    """All that Honcho does not keep of a fact."""

    id: str
    remote_id: str
    at: float
    person: str
    audience: Audience
    project: str = ""
    session: str = ""  # only in a spare
    traits: Traits
    sets_aside: dict[str, Literal["folded", "overruled"]] = {}  # of a result, by the ids of its grounds
    is_restored: bool = False  # The operator has put it back as it was, whatever was told before.

    @classmethod
    def of(cls, fact: Record, remote_id: str) -> "FactNews":
        kept = {name: getattr(fact, name) for name in _OF_RECORD}
        # Nothing can be erased from the journal, so it gets no words.
        return cls(**kept, remote_id=remote_id, traits=replace(own_traits(fact), quote="", cues=()))

    def record(self, conclusion: Record) -> Record:
        return replace(conclusion, **{name: getattr(self, name) for name in (*_OF_RECORD, "session", "traits")})


class JournalEntry(BaseModel):
    """Ids, digests and traits, and never what anybody said.

    The journal has tombstones and facts, for every machine. The activity log has the rest, for mirrors.
    """

    model_config = ConfigDict(allow_inf_nan=False)

    at: float = 0  # when Honcho got it
    id: str = Field(default="", exclude=True)  # of its message in Honcho
    tombstones: list[Tombstone] = []
    sealed: str = ""  # the tombstones of text
    earlier_keys: str = ""  # with which other entries were sealed, themselves sealed
    items: list[FactNews] = []  # the facts that Honcho has as conclusions
    learned: list[FactNews] = []  # those that it has only as spares. Release 0.2.0 ignores this field and the next two.
    read: list[str] = []  # the messages that the learner is done with
    summaries: list[str] = []  # the places that have a new one
    sessions: list[str] = []  # that have new messages
    reread: list[str] = []  # sessions with a message that has been spared, and may have been passed over
    cards: list[str] = []  # by peer

    @field_serializer("tombstones")
    def _without_of_text(self, stones: list[Tombstone]) -> list[tuple[object, ...]]:
        """A machine that has not been upgraded passes over an entry whose tombstones have a seventh field."""
        return [stone[:6] for stone in stones]

    @property
    def misdated(self) -> list[Tombstone]:
        return [stone for stone in self.tombstones if stone.at > self.at + MAX_SKEW_SECONDS]

    @property
    def believed(self) -> list[Tombstone]:
        misdated = set(self.misdated)
        return [stone._replace(at=self.at) if stone in misdated else stone for stone in self.tombstones]


class Listed(BaseModel):
    """A session, a peer or a conclusion."""

    id: str
    created_at: datetime


class ListedConclusion(Listed):
    content: str
    observer_id: str
    observed_id: str
    session_id: str | None = None
    level: str | None = None


class Spare(NamedTuple):
    """A second conclusion for a fact, with its traits. Of what the learner wrote it is the only one.

    Honcho's deriver and dreamer delete a peer's conclusions that are near twins of theirs. A spare is in the scribe's
    view of the peer, which they never touch and no recall reads. Unlike a message in the journal, it can be deleted.
    """

    id: str
    remote_id: str  # of the fact's own conclusion; else the fact's id, or a summary's place
    item: Record


def defuse(text: str) -> str:
    """Honcho's tokenizer fails on special tokens such as `<|endoftext|>`."""
    return text.replace("<|", "<\u200b|")


def restore(text: str) -> str:
    return text.replace("<\u200b|", "<|")


def parts_of(record: Record) -> list[str]:
    return [part for part in split_text(defuse(record.text), MAX_MESSAGE_CHARS) if part.strip()]


def tags_of(record: Record, part: int, parts: int) -> dict[str, Any]:
    """What lets us find a message again, and lets another machine tell whose it is."""
    tags = {"turn": record.turn, "message": record.id, "role": record.role, "person": record.person}
    tags |= {"audience": record.audience, "project": record.project}
    return {name: tag for name, tag in tags.items() if tag} | ({"part": part, "parts": parts} if parts > 1 else {})


def from_message(message: "Message", assistant: str) -> Record:
    """A message that another program wrote has no tags. It comes back sealed, for the caller to place."""
    tags = {name: tag for name, tag in (message.metadata or {}).items() if isinstance(tag, str)}
    ours = tags.get("message", "").startswith(MESSAGE_ID_PREFIX) and "person" in tags
    tags = tags if ours else {}
    audience = tags.get("audience")
    return Record(
        id=tags.get("message", MESSAGE_ID_PREFIX + message.id),
        kind="message",
        text=restore(message.content),
        at=message.created_at.timestamp(),
        peer=message.peer_id,
        role="assistant" if tags.get("role") == "assistant" or message.peer_id == assistant else "user",
        person=tags.get("person", ""),
        conversation=message.session_id,
        audience="private" if audience == "private" else "shared" if audience == "shared" else "sealed",
        turn=tags.get("turn", ""),
        project=tags.get("project", ""),
    )


def from_conclusion(conclusion: "Conclusion | ListedConclusion", assistant: str) -> Record:
    """Honcho keeps no audience for a conclusion. It comes back sealed, for the caller to place."""
    return Record(
        id=conclusion.id,
        kind="conclusion",
        text=restore(conclusion.content),
        at=conclusion.created_at.timestamp(),
        peer=conclusion.observed_id,
        role="assistant" if conclusion.observed_id == assistant else "user",
        person="",
        conversation=conclusion.session_id or "",
        audience="sealed",
    )


def spare_of(fact: Record, remote_id: str) -> str:
    news = FactNews.of(fact, remote_id)
    news.session = fact.session
    if fact.traits and remote_id == fact.id:
        news.traits = replace(news.traits, cues=fact.traits.cues)
    return defuse(f"{news.model_dump_json(exclude_defaults=True)}\n{fact.text}")


def spares_among(conclusions: Iterable[ListedConclusion], assistant: str) -> list[Spare]:
    spares = []
    for found in (from_conclusion(one, assistant) for one in conclusions if one.observer_id == SCRIBE):
        head, _, text = found.text.partition("\n")
        with suppress(ValidationError):  # It is not ours.
            news = FactNews.model_validate_json(head)
            fact = news.record(replace(found, text=text))
            if fact.id.startswith(SUMMARY_ID_PREFIX):
                fact = replace(fact, kind="summary", traits=None)
            spares.append(Spare(found.id, news.remote_id, fact))
    return spares


def sealed_id(record_id: str) -> str:
    """A sealed copy has an id of its own, so that the one that can be recalled may take its place."""
    return record_id[:2] + digest("sealed", record_id)


def derived_id(conclusion_id: str) -> str:
    return f"c_{digest('honcho', conclusion_id)}"


def whole_messages(messages: Iterable["Message"], assistant: str) -> Iterator[Record]:
    """With the parts of our long messages joined again."""
    whole: Record | None = None
    for message in messages:
        record = from_message(message, assistant)
        if whole and whole.id == record.id and message.metadata.get("part", 1) != 1:
            whole = replace(whole, text=restore(whole.text + record.text))
            continue
        if whole:
            yield whole
        whole = record
    if whole:
        yield whole


def observations(representation: str) -> list[tuple[str, float]]:
    """The facts in a representation, each with its time or 0. Headings and indented premises are left out."""
    facts = []
    for line in representation.splitlines():
        fact = _OBSERVATION.fullmatch(line.strip())
        if fact and line.strip() and not line.startswith(("#", "  ")):
            facts.append((restore(fact[2]), timestamp(fact[1] or "")))
    return facts
