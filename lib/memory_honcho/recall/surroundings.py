"""What a message earns from those around it: an answer seldom repeats its question's words."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache

from ..store.index import Entry
from .gist import asks
from .matching import Shares

SITTING_SECONDS = 6 * 3600
WHOLE_CHARS = 520  # A message up to this size is one passage.
LONG_DAMPING = 0.5

# The share of its terms that a message lends to the one this many places after it (or before, if negative).
NEIGHBOUR_SHARES = {1: 0.45, 2: 0.55, 3: 0.2, -1: 0.35, -2: 0.25, -3: 0.15}
QUESTION_SHARES = NEIGHBOUR_SHARES | {1: 0.8}
DAY_SHARE = 0.05  # to all of its conversation that day
# A term counts once, at its best share. This much of all that was lent is added.
LENT_SUM = 0.1


@lru_cache(maxsize=4096)
def length_factor(size: int) -> float:
    """A long message has many passages, and so many chances to hold the words."""
    return 1 / (1 + LONG_DAMPING * math.log(max(size / WHOLE_CHARS, 1)))


def worth(shares: Shares, weights: Sequence[float]) -> float:
    total = 0.0
    for term, held in shares.items():  # A recall does this hundreds of times, and `sum` takes twice as long.
        total += weights[term] * held
    return total


def scores_in_context(
    entries: Collection[Entry], shares: Mapping[int, Shares], weights: Sequence[float]
) -> dict[int, float]:
    """By row, the worth of the terms that an entry holds or is lent."""
    best = {entry.row: dict(shares[entry.row]) for entry in entries}
    lent = dict.fromkeys(best, 0.0)
    for terms, borrowers in (*_neighbour_loans(entries, shares), *_day_loans(entries, shares)):
        whole = worth(terms, weights)
        for row, share in borrowers:
            lent[row] += share * whole
            theirs = best[row]
            for term, held in terms.items():
                if share * held > theirs.get(term, 0):
                    theirs[term] = share * held
    return {row: worth(best[row], weights) + LENT_SUM * lent[row] for row in best}


# Some terms, and the rows that get a share of them.
_Loan = tuple[Shares, list[tuple[int, float]]]


def _neighbour_loans(entries: Collection[Entry], shares: Mapping[int, Shares]) -> Iterator[_Loan]:
    conversations: dict[str, dict[int, Entry]] = defaultdict(dict)
    for entry in entries:
        if entry.position:
            conversations[entry.record.conversation][entry.position] = entry
    for messages in conversations.values():
        for position, lender in messages.items():
            if terms := shares[lender.row]:
                at, borrowers = lender.record.at, []
                for step, share in (QUESTION_SHARES if asks(lender.record.text) else NEIGHBOUR_SHARES).items():
                    if (other := messages.get(position + step)) and abs(other.record.at - at) < SITTING_SECONDS:
                        borrowers.append((other.row, share * length_factor(lender.size)))
                yield terms, borrowers


def _day_loans(entries: Collection[Entry], shares: Mapping[int, Shares]) -> Collection[_Loan]:
    days: dict[tuple[str, float], _Loan] = defaultdict(lambda: ({}, []))
    for entry in entries:
        terms, borrowers = days[entry.record.conversation, entry.record.at // 86400]
        borrowers.append((entry.row, DAY_SHARE))
        for term, held in shares[entry.row].items():
            if held > terms.get(term, 0):
                terms[term] = held
    return days.values()
