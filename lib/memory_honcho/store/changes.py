"""A change to the records, and what came of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..model.people import Claim
from ..model.records import Erasure, Record, Terms
from .learning import Learned
from .tombstones import Burial


@dataclass(frozen=True)
class Change:
    add: Sequence[Record] = ()
    copies: bool = False  # They were not said just now, so they may hold what has been forgotten under another id.
    undated: float | None = None  # the time of those copies whose own is unknown
    began: float | None = None  # for a turn: when, or 0 if that is not known
    ends: Sequence[str] = ()  # items that become history, replaced by the one that is added
    erase: Sequence[str] = ()
    summaries: Sequence[str] = ()  # to erase
    moved: Sequence[Record] = ()  # facts that lose their first source, as they are to stand with their next
    resent: Sequence[Record] = ()  # those of them that Honcho is to get again, in another session
    as_shown: bool = False  # Nothing changes if more would go with `erase` than this names.
    drop: Sequence[str] = ()  # These go without a tombstone, and what came from them stays.
    revised: Sequence[Record] = ()  # stored items, with the traits that they have been given elsewhere
    relayed: bool = False  # It was made on another machine, so it is no news to the others.
    burial: Burial | None = None
    erasures: Sequence[Erasure] = ()  # for Honcho to make
    terms: Terms | None = None  # on which Honcho is owed the new records and the erasures
    server: str = ""
    held: Mapping[str, str] = field(default_factory=dict)  # new records that `server` has, and its ids for them
    rename: tuple[str, str] | None = None  # a person's old name and their new one
    claim: Claim | None = None  # Nothing changes unless the session has this audience.
    to_learn: bool = False  # The new messages wait for the learner.
    lesson: Learned | None = None  # Nothing changes if anything was erased since its batch was read.

    @property
    def erases(self) -> bool:
        return bool(self.erase or self.summaries or self.burial)


@dataclass(frozen=True)
class Committed:
    added: Sequence[Record] = ()
    forgotten: int = 0
    items: Sequence[Record] = ()  # added, or confirmed by being said again
    refused: bool = False  # by the session's audience, or as a stale lesson
