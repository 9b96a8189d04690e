"""The part of a long text that a query is about."""

import heapq
from collections import defaultdict

from ..base.text import count_tokens, split_text
from ..store.archive.index import match_texts, searchable
from .query import Query

ELLIPSIS = "…"
MAX_PIECES = 100


def shorten(text: str, tokens: float) -> str:
    """The start of a text, up to the end of a sentence where one is near."""
    if count_tokens(text) <= tokens:
        return text
    start = text[: int(max(tokens, 0) * 4)]
    while start and count_tokens(start) > tokens - 1:
        start = start[: len(start) * 9 // 10]
    end = max(start.rfind(mark, len(start) // 2) + 1 for mark in (". ", "。", "\n", "! ", "? "))
    return f"{start[: end or max(start.rfind(' '), 0) or None].rstrip()} {ELLIPSIS}" if start else ""


def passage(text: str, query: Query, tokens: float) -> str:
    if (size := count_tokens(text)) <= tokens:
        return text
    # The passage is three pieces, so that whatever is found in the middle one has its context.
    pieces = split_text(text, max(int((tokens - 2) * len(text) / size / 3), 8))
    likely = _likely(pieces, query)
    forms = [term.forms + term.related for term in query.terms]
    scores: dict[int, float] = defaultdict(float)
    for term, found in zip(query.terms, match_texts(forms, [pieces[place] for place in likely]), strict=True):
        places = {likely[position] for position in found}
        for middle in {near for place in places for near in (place - 1, place, place + 1)}:
            scores[middle] += term.weight / len(places) ** 0.5 * (1.1 if middle in places else 1)
    best = min(max(max(sorted(scores), key=scores.__getitem__, default=1), 1), len(pieces) - 2)
    window = "".join(pieces[best - 1 : best + 2]).strip()
    return shorten(f"{ELLIPSIS} " * (best > 1) + window + f" {ELLIPSIS}" * (best < len(pieces) - 2), tokens * 1.5)


def _likely(pieces: list[str], query: Query) -> list[int]:
    """The pieces worth indexing, by a rough look for the start of each word. A message can have thousands."""
    if len(pieces) <= MAX_PIECES:
        return list(range(len(pieces)))
    folded, scores = list(map(searchable, pieces)), [0.0] * len(pieces)
    for start in {form.rstrip("*")[:4] for term in query.terms for form in term.forms}:
        found = [place for place, piece in enumerate(folded) if start in piece]
        for place in found:
            scores[place] += 1 / len(found)
    return heapq.nlargest(MAX_PIECES, range(len(pieces)), scores.__getitem__)
