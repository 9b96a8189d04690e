"""A search result, at any stage: as the index returns it, once it is scored, and in a block."""

from dataclasses import dataclass, field

from ..base.text import fingerprint
from .records import Record

# By a term's place in the query, how fully a record holds it: 1, or less for a related word.
Shares = dict[int, float]


@dataclass(slots=True, unsafe_hash=True)
class Match:
    """Finding and scoring fill it in. After that it does not change."""

    record: Record  # from the index, with only the start of a long text
    score: float = 0  # the probability that it is useful
    source: str = "archive"  # or honcho, or cache
    reasons: tuple[str, ...] = ()
    # These four are known only for a match from the index.
    row: int = 0
    position: int = 0  # of a message in its conversation, from 1
    size: int = 0  # of the whole text
    stored_fingerprint: str = ""
    shares: Shares = field(default_factory=dict, compare=False)
    closeness: float | None = None  # in meaning, if a model has read both it and the query
    statement: str = ""  # "statement" for a rule or a preference, and "change" for news of a change
    is_first_person: bool = False  # the person speaks of themself
    was_read: bool = False  # by the learner, which has kept what lasts of it as facts

    @property
    def fingerprint(self) -> str:
        return self.stored_fingerprint or fingerprint(self.record.text)
