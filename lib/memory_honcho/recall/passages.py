"""The part of a long text that a query is about."""

from ..archive.index import match_texts
from ..text import count_tokens, split_text
from .query import Query

ELLIPSIS = "…"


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
    if count_tokens(text) <= tokens:
        return text
    # The passage is three pieces, so that whatever is found in the middle one has its context.
    pieces = split_text(text, max(int((tokens - 2) * len(text) / count_tokens(text) / 3), 8))
    windows = ["".join(pieces[max(middle - 1, 0) : middle + 2]) for middle in range(len(pieces))]
    scores = [0.0] * len(pieces)
    for term, found in zip(query.terms, match_texts([t.forms + t.related for t in query.terms], pieces), strict=True):
        for middle in {near for position in found for near in (position - 1, position, position + 1)}:
            if 0 <= middle < len(pieces):
                scores[middle] += term.weight / len(found) ** 0.5 * (1.1 if middle in found else 1)
    best = max(range(len(pieces)), key=scores.__getitem__) if any(scores) else 1
    opening = f"{ELLIPSIS} " if best > 1 else ""
    closing = f" {ELLIPSIS}" if best < len(pieces) - 2 else ""
    return shorten(f"{opening}{windows[best].strip()}{closing}", tokens * 1.5)
