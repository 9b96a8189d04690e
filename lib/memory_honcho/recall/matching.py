"""Which records hold which of a query's terms, from the index alone."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import chain, groupby, islice
from typing import Protocol

from ..language.spelling import comparable
from ..store.index import Search, match_texts
from .query import Query
from .statements import cue_words

# A term's place in the query, and how fully a record holds it: 1, or less for a related word.
Shares = dict[int, float]

# Only a word's newest uses are read, which keeps memory flat; fewer still of a common or a related word.
MAX_USES = 20_000
MAX_WEAK_USES = 2_000
# Ranking reads so many rows while it looks for seeds, and so many of one score: those may all be repeats.
MAX_ROWS = 2_000
MAX_TIES = 200
# A record from the period that the query names earns this many times its score again, and a share of the whole.
PERIOD_BOOST = 2.0
PERIOD_BASE = 0.15
RELATED_SHARE = 0.5
CUE_BOOST = 1.5  # in the rough order, for a row that may be a statement

MEANING_SEEDS = 120
MEANING_WEIGHT = 0.5  # as a share of all the words' weight
MEANING_POWER = 1.5
MEANING_FLOOR = 0.05  # the closeness at which meaning starts to count
MEANING_FOUND = 0.2  # and at which a search finds a record by it alone


class Closeness(Protocol):
    """How near each record is to the query in meaning: about 0 if unrelated, and 0.5 if on the same subject."""

    def nearest(self, count: int) -> Mapping[int, float]: ...

    def of(self, rows: Collection[int]) -> Mapping[int, float]: ...


class Postings:
    def __init__(self, search: Search, query: Query, closeness: Closeness | None) -> None:
        self._search, self._query, self._closeness = search, query, closeness
        self._holders: list[tuple[set[int], set[int]]] = []  # by term: of the word itself, and of related ones
        self.weights: list[float] = []
        self.size = size = search.size()
        limits = [MAX_WEAK_USES if term.common or term.guessed else MAX_USES for term in query.terms]
        postings = [search.postings(term.forms, limit) for term, limit in zip(query.terms, limits, strict=True)]
        for term, limit, exact in zip(query.terms, limits, postings, strict=True):
            related = search.postings(term.related, MAX_WEAK_USES) if term.related else []
            # An identifier holds the words that it is made of.
            joined = (rows for other, rows in zip(query.terms, postings, strict=True) if term.forms[0] in other.joins)
            self._holders.append((holders := set(exact).union(*joined), relatives := set(related) - holders))
            uses = _uses(exact, limit) + RELATED_SHARE * _uses(related, MAX_WEAK_USES) * len(relatives) / (
                len(related) or 1
            )
            # A word that nobody has used is as rare as one used once, and a guess that missed is no word.
            rarity = math.log(1 + (size + 10) / (min(max(uses, 1), size) + 0.5))
            self.weights.append(0 if term.guessed and not uses and size else term.weight * rarity)
        self.total = sum(self.weights) or 1
        self._nearest = closeness.nearest(MEANING_SEEDS) if closeness and query.terms else {}
        self.meaning = len(self.weights)  # its place among the terms
        self._names = [*(term.forms[0] for term in query.terms), "meaning"]
        self.weights.append(MEANING_WEIGHT * self.total)
        self.cued: set[int] = set()  # rows of `best_rows` that may be statements

    def uses(self, term: int) -> int:
        return len(self._holders[term][0])

    def best_rows(self) -> dict[int, float]:
        """A first, rough order and its scores."""
        scores: dict[int, float] = {}
        for weight, (holders, relatives) in zip(self.weights, self._holders, strict=False):
            _raise(scores, holders, weight)
            _raise(scores, relatives, weight * RELATED_SHARE)
        for row, similarity in self._nearest.items():
            _raise(scores, {row}, self.weights[self.meaning] * self._meaning_share(similarity))
        if scores and (cues := cue_words(self._query.languages)):
            self.cued = scores.keys() & self._search.postings(cues, MAX_WEAK_USES)
            for row in self.cued:
                scores[row] *= CUE_BOOST
        if period := self._query.period:
            for row in self._search.rows_between(period.start, period.end):
                scores[row] = scores.get(row, 0) * (1 + PERIOD_BOOST) + PERIOD_BASE * self.total
        ranked = sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)
        ties = (islice(rows, MAX_TIES) for _, rows in groupby(ranked, scores.__getitem__))
        return {row: scores[row] for row in islice(chain.from_iterable(ties), MAX_ROWS)}

    def of_rows(self, texts: Mapping[int, str | None]) -> dict[int, Shares]:
        """`texts` has each row's text, if all of it is at hand."""
        shares: dict[int, Shares] = {row: {} for row in texts}
        for place, (term, (holders, relatives)) in enumerate(zip(self._query.terms, self._holders, strict=True)):
            for row in relatives.intersection(shares):
                shares[row][place] = RELATED_SHARE
            lossy = term.lossy
            for row in holders.intersection(shares):
                if not lossy or (text := texts[row]) is None or any(True for _ in term.places(comparable(text))):
                    shares[row][place] = 1
        for row, similarity in self.closeness(texts).items():
            if similarity > MEANING_FLOOR:
                shares[row][self.meaning] = self._meaning_share(similarity)
        return shares

    def of_texts(self, texts: Sequence[str]) -> list[Shares]:
        shares: list[Shares] = [{} for _ in texts]
        if texts:
            terms = self._query.terms
            found = match_texts([t.forms for t in terms] + [t.related or t.forms for t in terms], texts)
            for term, (exact, related) in enumerate(zip(found, found[len(terms) :], strict=False)):
                for position in exact | related:
                    shares[position][term] = 1 if position in exact else RELATED_SHARE
        return shares

    def closeness(self, rows: Collection[int]) -> Mapping[int, float]:
        return self._closeness.of(rows) if self._closeness and self._nearest else {}

    def is_found(self, row: int, shares: Shares) -> bool:
        """Whether a search finds this record itself. Nearly any two texts are a little close in meaning."""
        return bool(shares.keys() - {self.meaning}) or self._nearest.get(row, 0) >= MEANING_FOUND

    def describe(self, shares: Shares) -> tuple[str, ...]:
        return tuple(map(self._names.__getitem__, shares))

    def _meaning_share(self, similarity: float) -> float:
        best = max(next(iter(self._nearest.values())), MEANING_FLOOR + 0.1)
        return float(max((similarity - MEANING_FLOOR) / (best - MEANING_FLOOR), 0) ** MEANING_POWER)


def _uses(newest: Sequence[int], limit: int) -> float:
    """How often a word is used in all, going by how closely its newest uses follow each other."""
    return len(newest) if len(newest) < limit else limit * newest[0] / (newest[0] - newest[-1] + 1)


def _raise(scores: dict[int, float], rows: set[int], amount: float) -> None:
    """Few rows have a score already, and the rest are added in one step."""
    earlier = {row: scores[row] + amount for row in scores.keys() & rows}
    scores.update(dict.fromkeys(rows, amount))
    scores.update(earlier)
