"""Which records hold which of a query's terms, and whether any holds enough to be worth recalling."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import chain, groupby, islice
from typing import Literal, Protocol

from ..store.archive.index import Search, match_texts
from .query import Query

# A term's place in the query, and how fully a record holds it: 1, or less for a related word.
Shares = dict[int, float]

# Only a word's newest uses are read, which keeps memory flat; fewer still of a common or a related word.
MAX_USES = 20_000
MAX_WEAK_USES = 2_000
# Ranking reads so many rows while it looks for seeds, and so many of one score: those may all be repeats.
MAX_ROWS = 600
MAX_TIES = 200
# A record from the period that the query names earns this many times its score again, and a share of the whole.
PERIOD_BOOST = 2.0
PERIOD_BASE = 0.15
RELATED_SHARE = 0.5
# The share of an impersonal question's weight that one record must hold.
IMPERSONAL_COVERAGE = 0.5

MEANING_SEEDS = 120
MEANING_WEIGHT = 0.5  # as a share of all the words' weight
MEANING_POWER = 2.0
# Cosine similarities: where meaning starts to count, where it hints at a match, and where it is one.
MEANING_FLOOR = 0.05
MEANING_HINT = 0.17
MEANING_MATCH = 0.45


class Closeness(Protocol):
    """How near each record is to the query in meaning."""

    def nearest(self, count: int) -> Mapping[int, float]: ...

    def of(self, rows: Collection[int]) -> Mapping[int, float]: ...


class Matches:
    def __init__(self, search: Search, query: Query, closeness: Closeness | None, *, lenient: bool) -> None:
        self._search, self._query, self._closeness = search, query, closeness
        self._lenient = lenient or query.personal
        self._holders: list[tuple[set[int], set[int]]] = []  # by term: of the word itself, and of related ones
        self.weights: list[float] = []
        size = search.size()
        for term in query.terms:
            limit = MAX_WEAK_USES if term.common else MAX_USES
            exact = search.postings(term.forms, limit)
            related = search.postings(term.related, MAX_WEAK_USES) if term.related else []
            self._holders.append((holders := set(exact), relatives := set(related) - holders))
            uses = _uses(exact, limit) + RELATED_SHARE * _uses(related, MAX_WEAK_USES) * len(relatives) / (
                len(related) or 1
            )
            # A word that nobody has used is as rare as one used once, and a guess that missed is no word.
            rarity = math.log(1 + (size + 10) / (min(max(uses, 1), size) + 0.5))
            self.weights.append(0 if term.guessed and not uses and size else term.weight * rarity)
        self.total = sum(self.weights) or 1
        self._nearest = closeness.nearest(MEANING_SEEDS) if closeness and query.terms else {}
        self._meaning = len(self.weights)
        self._names = [*(term.forms[0] for term in query.terms), "meaning"]
        self.weights.append(MEANING_WEIGHT * self.total)
        self.best_rows = self._best_rows()

    def _best_rows(self) -> list[int]:
        """A first, rough order, from the index alone."""
        scores: dict[int, float] = {}
        for weight, (holders, relatives) in zip(self.weights, self._holders, strict=False):
            _raise(scores, holders, weight)
            _raise(scores, relatives, weight * RELATED_SHARE)
        for row, similarity in self._nearest.items():
            _raise(scores, {row}, self.weights[self._meaning] * self._meaning_share(similarity))
        if period := self._query.period:
            for row in self._search.rows_between(period.start, period.end):
                scores[row] = scores.get(row, 0) * (1 + PERIOD_BOOST) + PERIOD_BASE * self.total
        ranked = sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)
        ties = (islice(rows, MAX_TIES) for _, rows in groupby(ranked, scores.__getitem__))
        return list(islice(chain.from_iterable(ties), MAX_ROWS))

    def of_rows(self, rows: Collection[int]) -> dict[int, Shares]:
        shares: dict[int, Shares] = {row: {} for row in rows}
        for term, (holders, relatives) in enumerate(self._holders):
            for found, share in ((holders, 1), (relatives, RELATED_SHARE)):
                for row in found.intersection(shares):
                    shares[row][term] = share
        if self._closeness and self._nearest:
            for row, similarity in self._closeness.of(rows).items():
                if similarity > MEANING_FLOOR:
                    shares[row][self._meaning] = self._meaning_share(similarity)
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

    def strength(self) -> Literal["none", "hint", "match"]:
        """Whether anything on record is about the query."""
        query, nearest = self._query, max(self._nearest.values(), default=0)
        only_a_period = query.period and self._lenient and all(term.common for term in query.terms)
        if query.speaker or only_a_period or nearest >= MEANING_MATCH:
            return "match"
        if any(map(self.is_telling, self.of_rows(self.best_rows[:200]).values())):
            return "match"
        return "hint" if self._lenient and nearest >= MEANING_HINT else "none"

    def is_telling(self, shares: Shares) -> bool:
        """Whether a record has enough of the query to be about the same thing."""
        terms = self._query.terms
        held = [term for term in shares if term != self._meaning]
        if any(not terms[term].common and (self._lenient or terms[term].name) for term in held):
            return True
        if any(term.name and not any(holders) for term, holders in zip(terms, self._holders, strict=True)):
            return False  # It asks about something that nobody has ever named.
        return sum(self.weights[term] * shares[term] for term in held) >= IMPERSONAL_COVERAGE * self.total

    def is_found(self, row: int, shares: Shares) -> bool:
        """Whether a search finds this record itself. Nearly any two texts are a little close in meaning."""
        return bool(shares.keys() - {self._meaning}) or self._nearest.get(row, 0) >= MEANING_HINT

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
