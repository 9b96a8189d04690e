"""What a turn's recall is given by Honcho. Without one, it is empty."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .records import Record


class Answer(NamedTuple):
    record: Record
    source: Literal["honcho", "cache"]


@dataclass(frozen=True)
class Answers:
    card: Sequence[Answer] | None = None  # its lines, or None where our own card is the current one
    facts: Sequence[Answer] = ()
    summaries: Sequence[Answer] = ()
    messages: Sequence[Record] = ()
    degraded: str = ""  # why a part is missing
