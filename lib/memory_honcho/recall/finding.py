"""Finds the records worth scoring for a query, each with the terms that its best passage holds.

The index says which rows hold which terms. The best of them in a rough order are the seeds, which are read together
with the messages around them.
"""

import heapq
import math
import re
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, chain, groupby, islice
from typing import NamedTuple, Protocol

from ..base.text import count_tokens, split_text
from ..language import cues
from ..language.cues import Cue, cue_words, statement_in
from ..language.dates import DAY
from ..language.spelling import comparable, searchable
from ..model.match import Match, Shares
from ..model.records import Role
from ..store.index import PREVIEW_CHARS, Header, Search, match_texts
from .query import Query
from .terms import Term

# Only a word's newest uses are read, which keeps memory flat; fewer still of a common or a related word.
MAX_USES = 20_000
MAX_WEAK_USES = 2_000
# So many rows are looked through for seeds, and so many of one score: those may all be repeats.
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

SEEDS = 60  # records taken from the index
SEEDS_WITH_NEIGHBOURS = 40
NEIGHBOUR_STEPS = (-3, -2, -1, 1, 2, 3)
RESERVED = 8
HEADER_ROWS = 100
LONG_SEEDS = 24  # A long text takes as much reading as dozens of short ones.
READ_CHARS = 20_000
SPREAD_ROWS = 300

WHOLE_CHARS = 520  # A message up to this size is one passage.
LONG_DAMPING = 0.5
PASSAGE_TOKENS = 100
SCATTERED_SHARE = 0.3  # for a term outside the best passage
NAMED_SPEAKER_BOOST = 1.8
ASKED_REPLY_BOOST = 1.4
ASSISTANT_FACTOR = 0.55

MAX_PLACES = 200  # of one term in one text

_SENTENCE_END = re.compile(r"[.!?؟।] +|[。！？\n]\s*")


class Closeness(Protocol):
    """How near each record is to the query in meaning: about 0 if unrelated, and 0.5 if on the same subject."""

    def nearest(self, count: int) -> Mapping[int, float]: ...

    def of(self, rows: Collection[int]) -> Mapping[int, float]: ...


class Postings:
    def __init__(self, search: Search, query: Query, closeness: Closeness | None) -> None:
        self._search, self._query, self._closeness = search, query, closeness
        self._holders: list[tuple[set[int], set[int]]] = []  # by term: of the word itself, and of related ones
        self.weights: list[float] = []
        self.size = search.size()
        limits = [MAX_WEAK_USES if term.common or term.guessed else MAX_USES for term in query.terms]
        postings = [search.postings(term.forms, limit) for term, limit in zip(query.terms, limits, strict=True)]
        for term, limit, exact in zip(query.terms, limits, postings, strict=True):
            related = search.postings(term.related, MAX_WEAK_USES) if term.related else []
            # An identifier holds the words that it is made of.
            joined = (rows for other, rows in zip(query.terms, postings, strict=True) if term.forms[0] in other.joins)
            holders = set(exact).union(*joined)
            relatives = set(related) - holders
            self._holders.append((holders, relatives))
            uses = _uses(exact, limit)
            if related:
                uses += RELATED_SHARE * _uses(related, MAX_WEAK_USES) * len(relatives) / len(related)
            # A word that nobody has used is as rare as one used once, and a guess that missed is no word.
            rarity = math.log(1 + (self.size + 10) / (min(max(uses, 1), self.size) + 0.5))
            self.weights.append(0 if term.guessed and not uses and self.size else term.weight * rarity)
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
        stating = cue_words(self._query.languages)
        if scores and stating:
            self.cued = scores.keys() & self._search.postings(stating, MAX_WEAK_USES)
            for row in self.cued:
                scores[row] *= CUE_BOOST
        period = self._query.period
        if period:
            for row in self._search.rows_between(period.start, period.end):
                scores[row] = scores.get(row, 0) * (1 + PERIOD_BOOST) + PERIOD_BASE * self.total
        ranked = sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)
        ties = (islice(rows, MAX_TIES) for _, rows in groupby(ranked, scores.__getitem__))
        return {row: scores[row] for row in islice(chain.from_iterable(ties), MAX_ROWS)}

    def note_shares(self, matches: Mapping[int, Match]) -> None:
        """Give each match, by row, the terms that it holds."""
        for place, (term, (holders, relatives)) in enumerate(zip(self._query.terms, self._holders, strict=True)):
            for row in relatives.intersection(matches):
                matches[row].shares[place] = RELATED_SHARE
            lossy = term.lossy
            for row in holders.intersection(matches):
                if not lossy or _may_hold(matches[row], term):
                    matches[row].shares[place] = 1
        for row, similarity in self.closeness(matches).items():
            if similarity > MEANING_FLOOR:
                matches[row].shares[self.meaning] = self._meaning_share(similarity)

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

    def is_found(self, match: Match) -> bool:
        """Whether a search finds this record itself. Nearly any two texts are a little close in meaning."""
        return bool(match.shares.keys() - {self.meaning}) or self._nearest.get(match.row, 0) >= MEANING_FOUND

    def describe(self, shares: Shares) -> tuple[str, ...]:
        return tuple(map(self._names.__getitem__, shares))

    def _meaning_share(self, similarity: float) -> float:
        best = max(next(iter(self._nearest.values())), MEANING_FLOOR + 0.1)
        return float(max((similarity - MEANING_FLOOR) / (best - MEANING_FLOOR), 0) ** MEANING_POWER)


def _may_hold(match: Match, term: Term) -> bool:
    """In some scripts the index finds other words too. The text settles it, if all of it is at hand."""
    return match.size > PREVIEW_CHARS or any(True for _ in term.places(comparable(match.record.text)))


def _uses(newest: Sequence[int], limit: int) -> float:
    """How often a word is used in all, going by how closely its newest uses follow each other."""
    return len(newest) if len(newest) < limit else limit * newest[0] / (newest[0] - newest[-1] + 1)


def _raise(scores: dict[int, float], rows: set[int], amount: float) -> None:
    """Few rows have a score already, and the rest are added in one step."""
    earlier = {row: scores[row] + amount for row in scores.keys() & rows}
    scores.update(dict.fromkeys(rows, amount))
    scores.update(earlier)


def worth(shares: Shares, weights: Sequence[float]) -> float:
    total = 0.0
    for term, held in shares.items():  # A recall does this hundreds of times, and `sum` takes twice as long.
        total += weights[term] * held
    return total


def speaker_factor(role: Role, query: Query) -> float:
    """What the person said comes first, unless the query asks for the assistant's words."""
    if query.speaker and not query.names_speaker:  # The request that led to an answer is part of it.
        return ASKED_REPLY_BOOST if role == query.speaker else 1
    if query.speaker:
        return NAMED_SPEAKER_BOOST if role == query.speaker else 1
    return 1 if role == "user" else ASSISTANT_FACTOR


def believed(at: float) -> float:
    """A time to order by. One in the future is a mistake, and must not count as the newest for ever."""
    return at if at < time.time() + DAY else 0


def find(search: Search, query: Query, postings: Postings) -> list[Match]:
    """The seeds and their neighbours, not yet scored."""
    if query.is_empty:
        return []
    rough = postings.best_rows()
    rows = _seed_rows(search, query, rough) + _reserved_rows(search, rough, postings.cued)
    if query.overview:
        rows += _spread_rows(search, query)
    by_row = {match.row: match for match in search.matches(rows)}
    seeds = [by_row[row] for row in dict.fromkeys(rows) if row in by_row]
    by_row |= {match.row: match for match in _neighbours(search, seeds)}
    postings.note_shares(by_row)
    matches = list(by_row.values())
    _read_passages(search, query, postings, [match for match in matches if match.size > WHOLE_CHARS])
    for match in matches:
        if match.record.role == "user":
            match.statement = statement_in(match.record.text, query.languages)
    return matches


def _seed_rows(search: Search, query: Query, rough: dict[int, float]) -> list[int]:
    """The best rows, once it is known whose they are and how long. Long replies hold every word, and come first in
    the rough order, so it is read until the rest cannot do better."""
    kept: dict[str, tuple[tuple[float, float, int], float]] = {}
    rows, period = iter(rough), query.period
    while chunk := list(islice(rows, HEADER_ROWS)):
        for row, header in search.headers(chunk).items():
            # Of several repeats, the one that the query's period points to, or else the newest.
            standing = (period.closeness(header.at) if period else 0, believed(header.at), row)
            if header.mark not in kept or standing > kept[header.mark][0]:
                kept[header.mark] = (standing, rough[row] * _promise(header, query))
        if sum(score >= ASSISTANT_FACTOR * rough[chunk[-1]] for _, score in kept.values()) >= 0.75 * SEEDS:
            break
    return [row for (_, _, row), _ in heapq.nlargest(SEEDS, kept.values(), key=lambda seed: seed[::-1])]


def _reserved_rows(search: Search, rough: dict[int, float], cued: Collection[int]) -> list[int]:
    """The person's likeliest statements and newest matches, which any number of better matches must not hide."""
    stated = list(islice(filter(cued.__contains__, rough), HEADER_ROWS))
    newest = sorted(rough, reverse=True)[: 3 * RESERVED]
    return _first_of_person(search, stated) + _first_of_person(search, newest)


def _first_of_person(search: Search, rows: list[int]) -> list[int]:
    """Up to RESERVED of these rows that are not the assistant's. No more are read than that takes."""
    theirs: list[int] = []
    for start in range(0, len(rows), 3 * RESERVED):
        chunk = rows[start : start + 3 * RESERVED]
        headers = search.headers(chunk)
        theirs += [row for row in chunk if row in headers and headers[row].role == "user"]
        if len(theirs) >= RESERVED:
            break
    return theirs[:RESERVED]


def _promise(header: Header, query: Query) -> float:
    return speaker_factor(header.role, query) / math.pow(max(header.size / WHOLE_CHARS, 1), LONG_DAMPING)


def _spread_rows(search: Search, query: Query) -> list[int]:
    """Rows from all over a period or the whole history, whatever their words."""
    if query.about_me:
        mine = [searchable(each) for one in query.languages for each in cues.phrases(Cue.SELF, one.code)]
        rows = []
        for forms in (mine, cue_words(query.languages)):
            if forms:
                rows += _evenly(search.postings(forms, MAX_WEAK_USES))
        return rows
    if not query.is_vague:
        return []
    period = query.period
    return _evenly(search.rows_between(period.start, period.end) if period else search.rows_between(0, math.inf))


def _evenly(rows: list[int]) -> list[int]:
    if len(rows) <= SPREAD_ROWS:
        return rows
    step = len(rows) // SPREAD_ROWS
    if step % 2 == 0:  # The person and the assistant alternate, so an even step would meet only one of them.
        step += 1
    return rows[::step]


def _neighbours(search: Search, seeds: Iterable[Match]) -> list[Match]:
    have = [(seed.record.conversation, seed.position) for seed in seeds if seed.position]
    near = {(name, position + step) for name, position in have[:SEEDS_WITH_NEIGHBOURS] for step in NEIGHBOUR_STEPS}
    positions = defaultdict(list)
    for name, position in near.difference(have):
        positions[name].append(position)
    return search.messages_at(positions)


def _read_passages(search: Search, query: Query, postings: Postings, long: list[Match]) -> None:
    """Words count in full only where they are together. Those of a text that is not read count as scattered."""
    long.sort(key=lambda match: -worth(match.shares, postings.weights) * speaker_factor(match.record.role, query))
    cut = [match for match in long if match.size > PREVIEW_CHARS and match.shares]
    texts = search.texts(cut[:LONG_SEEDS], READ_CHARS)
    for match in long:
        weights = {term: postings.weights[term] for term in match.shares if term != postings.meaning}
        text = match.record.text if match.size <= PREVIEW_CHARS else texts.get(match.row)
        together = best_passage(text, query, weights, PASSAGE_TOKENS).terms if text and weights else frozenset()
        if text and match.size > READ_CHARS and not together:
            continue  # They are further on, and the index's word has to do.
        for term in weights.keys() - together:
            match.shares[term] *= SCATTERED_SHARE


class Passage(NamedTuple):
    start: int
    end: int
    terms: frozenset[int]  # the places in the query of those that it holds


def _pieces_of(text: str, limit: int) -> list[str]:
    """Sentences, and parts of those over `limit` characters. They join up to `text` again."""
    ends = [found.end() for found in _SENTENCE_END.finditer(text)]
    sentences = (text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True) if start < end)
    return [part for one in sentences for part in ((one,) if len(one) <= limit else split_text(one, limit))]


def best_passage(text: str, query: Query, weights: Mapping[int, float], tokens: float) -> Passage:
    """The run of sentences that holds the most weight, each term counted once. Of equals, the first."""
    size = max(int(tokens * len(text) / (count_tokens(text) or 1)), 24)
    pieces = _pieces_of(text.replace("\0", " "), size // 3)
    plain = comparable("\0".join(pieces))
    plain_starts = [0, *accumulate(len(piece) + 1 for piece in plain.split("\0"))]
    starts = [0, *accumulate(map(len, pieces))]
    held: dict[int, dict[int, float]] = {}  # by piece and term
    for place, weight in weights.items():
        for related, amount in ((True, weight * RELATED_SHARE), (False, weight)):
            for found in islice(query.terms[place].places(plain, related=related), MAX_PLACES):
                held.setdefault(bisect_right(plain_starts, found) - 1, {})[place] = amount

    def reach(first: int) -> int:
        return max(bisect_right(starts, starts[first] + size) - 1, first + 1)

    best, first, last, terms = 0.0, 0, 0, dict[int, float]()
    order = sorted(held)
    for number, piece in enumerate(order):
        within: dict[int, float] = {}
        inside = order[number : bisect_right(order, reach(piece) - 1)]
        for final in inside:
            for place, amount in held[final].items():
                if amount > within.get(place, 0):
                    within[place] = amount
        total = sum(within.values())
        if total > best:
            best, first, last, terms = total, piece, inside[-1], within
    # What room is left goes to the context: a third of it before, or all if the text's start or end is near.
    room = size - (starts[last + 1] - starts[first]) if pieces else 0
    earliest = 0 if starts[first] <= room else min(starts[first] - room // 3, len(text) - size)
    first = min(bisect_right(starts, earliest - 1), first)
    return Passage(starts[first], starts[reach(first)] if pieces else 0, frozenset(terms))
