"""The part of a long text that a query is about."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate, islice
from typing import NamedTuple

from ..base.text import ELLIPSIS, count_tokens, split_text
from ..language.spelling import comparable
from .query import Query

MAX_PLACES = 200  # of one term in one text
RELATED_SHARE = 0.5

_SENTENCE_END = re.compile(r"[.!?؟।] +|[。！？\n]\s*")


class Passage(NamedTuple):
    start: int
    end: int
    terms: frozenset[int]  # the places in the query of those that it holds


def pieces_of(text: str, limit: int) -> list[str]:
    """Sentences, and parts of those over `limit` characters. They join up to `text` again."""
    ends = [found.end() for found in _SENTENCE_END.finditer(text)]
    sentences = (text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True) if start < end)
    return [part for one in sentences for part in ((one,) if len(one) <= limit else split_text(one, limit))]


def best_passage(text: str, query: Query, weights: Mapping[int, float], tokens: float) -> Passage:
    """The run of sentences that holds the most weight, each term counted once. Of equals, the first."""
    size = max(int(tokens * len(text) / (count_tokens(text) or 1)), 24)
    pieces = pieces_of(text.replace("\0", " "), size // 3)
    plain = comparable("\0".join(pieces))
    plain_starts = [0, *accumulate(len(piece) + 1 for piece in plain.split("\0"))]
    starts = [0, *accumulate(map(len, pieces))]
    held: dict[int, dict[int, float]] = {}  # by piece and term
    for place, weight in weights.items():
        for related, worth in ((True, weight * RELATED_SHARE), (False, weight)):
            for found in islice(query.terms[place].places(plain, related=related), MAX_PLACES):
                held.setdefault(bisect_right(plain_starts, found) - 1, {})[place] = worth

    def reach(first: int) -> int:
        return max(bisect_right(starts, starts[first] + size) - 1, first + 1)

    best, first, last, terms = 0.0, 0, 0, dict[int, float]()
    order = sorted(held)
    for number, piece in enumerate(order):
        within: dict[int, float] = {}
        for final in (inside := order[number : bisect_right(order, reach(piece) - 1)]):
            for place, worth in held[final].items():
                if worth > within.get(place, 0):
                    within[place] = worth
        if (total := sum(within.values())) > best:
            best, first, last, terms = total, piece, inside[-1], within
    # What room is left goes to the context: a third of it before, or all if the text's start or end is near.
    room = size - (starts[last + 1] - starts[first]) if pieces else 0
    earliest = 0 if starts[first] <= room else min(starts[first] - room // 3, len(text) - size)
    first = min(bisect_right(starts, earliest - 1), first)
    return Passage(starts[first], starts[reach(first)] if pieces else 0, frozenset(terms))


def excerpt_of(text: str, passage: Passage) -> str:
    before, after = f"{ELLIPSIS} " * (passage.start > 0), f" {ELLIPSIS}" * (passage.end < len(text))
    return before + text[passage.start : passage.end].strip() + after
