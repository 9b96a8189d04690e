"""Finds the records worth scoring for a query, each with the terms that its best passage holds.

The index says which rows hold which terms, and a model which are close in meaning. The best of each are the seeds,
which are read together with the messages around them.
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
from ..store.index import PREVIEW_CHARS, Header, Search, match_texts
from .query import Query
from .terms import Term

# Only a word's newest uses are read, which keeps memory flat; fewer still of a common or a related word.
MAX_USES = 20_000
MAX_WEAK_USES = 2_000
# So many rows are looked through for seeds, and so many of one score: those may all be repeats.
MAX_ROWS = 2_000
MAX_TIES = 200
HEADER_ROWS = 100

# How many records are read.
WORD_SEEDS = 36
MEANING_SEEDS = 20
RESERVED_SEEDS = 6  # for the person's statements, and for their newest matches
SEEDS_WITH_NEIGHBOURS = 20
NEIGHBOUR_STEPS = (-2, -1, 1, 2)
SPREAD_ROWS = 300
LONG_SEEDS = 16  # A long text takes as much reading as dozens of short ones.
READ_CHARS = 20_000

WHOLE_CHARS = 520  # A message up to this size is one passage.
PASSAGE_TOKENS = 100
RELATED_SHARE = 0.5
SCATTERED_SHARE = 0.3  # for a term outside the best passage
MAX_PLACES = 200  # of one term in one text

_SENTENCE_END = re.compile(r"[.!?؟।] +|[。！？\n]\s*")


class Closeness(Protocol):
    """How near each record is to the query in meaning: about 0 if unrelated, and 0.5 if on the same subject."""

    def nearest(self, count: int) -> Mapping[int, float]: ...

    def of(self, rows: Collection[int]) -> Mapping[int, float]: ...


class Usage(NamedTuple):
    """How the archive uses a query's terms."""

    records: int  # that the person may read
    weights: list[float]  # by term: the rarer, the more
    uses: list[int]

    def share_of(self, shares: Shares) -> float:
        """The share of the query's weight that these terms have."""
        held = 0.0
        for term, share in shares.items():
            held += self.weights[term] * share
        return held / (sum(self.weights) or 1)


class Postings:
    """The rows that hold each of a query's terms."""

    def __init__(self, search: Search, query: Query) -> None:
        self._search, self._query = search, query
        self._holders: list[tuple[set[int], set[int]]] = []  # by term: of the word itself, and of related ones
        size = search.size()
        self.usage = Usage(size, [], [])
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
            rarity = math.log(1 + (size + 10) / (min(max(uses, 1), size) + 0.5))
            self.usage.weights.append(0 if term.guessed and not uses and size else term.weight * rarity)
            self.usage.uses.append(len(holders) + len(relatives))

    def best_rows(self) -> dict[int, float]:
        """A first, rough order and its scores. The query's period counts as much as its rarest term."""
        scores: dict[int, float] = {}
        for weight, (holders, relatives) in zip(self.usage.weights, self._holders, strict=True):
            _raise(scores, holders, weight)
            _raise(scores, relatives, weight * RELATED_SHARE)
        period = self._query.period
        if period:
            _raise(scores, set(self._search.rows_between(period.start, period.end)), max(self.usage.weights, default=1))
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


def shares_in(texts: Sequence[str], query: Query) -> list[Shares]:
    """For texts that are not in the index."""
    shares: list[Shares] = [{} for _ in texts]
    if texts:
        terms = query.terms
        found = match_texts([t.forms for t in terms] + [t.related or t.forms for t in terms], texts)
        for term, (exact, related) in enumerate(zip(found, found[len(terms) :], strict=False)):
            for position in exact | related:
                shares[position][term] = 1 if position in exact else RELATED_SHARE
    return shares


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


def believed(at: float) -> float:
    """A time to order by. One in the future is a mistake, and must not count as the newest for ever."""
    return at if at < time.time() + DAY else 0


def find(search: Search, query: Query, closeness: Closeness | None, project: str) -> tuple[list[Match], Usage]:
    """The seeds and their neighbours, not yet scored."""
    postings = Postings(search, query)
    if query.is_empty:
        return [], postings.usage
    seeding = _Seeding(search, query, project)
    rough = postings.best_rows()
    by_words = seeding.best(rough, WORD_SEEDS)
    by_meaning = seeding.best(closeness.nearest(HEADER_ROWS), MEANING_SEEDS) if closeness else []
    leaders = _in_turns(by_words, by_meaning)
    rows = [*leaders, *seeding.reserved(rough), *(_spread_rows(search, query) if query.overview else ())]
    by_row = {match.row: match for match in search.matches(rows)}
    seeds = [by_row[row] for row in leaders[:SEEDS_WITH_NEIGHBOURS] if row in by_row]
    by_row |= {match.row: match for match in _neighbours(search, seeds, by_row.values())}

    postings.note_shares(by_row)
    for row, similarity in (closeness.of(by_row) if closeness else {}).items():
        by_row[row].closeness = similarity
    matches = list(by_row.values())
    _read_passages(search, query, postings.usage, [match for match in matches if match.size > WHOLE_CHARS])
    for match in matches:
        note_manner(match, query)
    return matches, postings.usage


def note_manner(match: Match, query: Query) -> None:
    if match.record.role == "user":
        match.statement = statement_in(match.record.text, query.languages)
        match.is_first_person = cues.of(Cue.SELF, query.languages).occur_in(comparable(match.record.text))


def _in_turns(first: Sequence[int], second: Sequence[int]) -> list[int]:
    return list(dict.fromkeys([*chain.from_iterable(zip(first, second, strict=False)), *first, *second]))


class _Seeding:
    """Chooses the rows to read, by their headers."""

    def __init__(self, search: Search, query: Query, project: str) -> None:
        self._search, self._query, self._project = search, query, project

    def best(self, rough: Mapping[int, float], count: int) -> list[int]:
        """Long replies hold every word and lead the rough order, so it is read until the rest cannot do better."""
        kept: dict[str, tuple[tuple[float, float, int], float]] = {}
        rows, period = iter(rough), self._query.period
        while chunk := list(islice(rows, HEADER_ROWS)):
            for row, header in self._search.headers(chunk).items():
                # Of several repeats, the one that the query's period points to, or else the newest.
                standing = (period.closeness(header.at) if period else 0, believed(header.at), row)
                if header.mark not in kept or standing > kept[header.mark][0]:
                    kept[header.mark] = (standing, rough[row] * self._promise(header))
            if sum(score >= rough[chunk[-1]] / 2 for _, score in kept.values()) >= count:
                break
        return [row for (_, _, row), _ in heapq.nlargest(count, kept.values(), key=lambda seed: seed[::-1])]

    def reserved(self, rough: Mapping[int, float]) -> list[int]:
        """The person's likeliest statements and newest matches, which any number of better ones must not hide."""
        stating = cue_words(self._query.languages)
        cued = set(self._search.postings(stating, MAX_WEAK_USES)) if rough and stating else set()
        stated = [row for row in rough if row in cued]
        return self._first_of_person(stated) + self._first_of_person(sorted(rough, reverse=True))

    def _first_of_person(self, rows: list[int]) -> list[int]:
        headers = self._search.headers(rows[: HEADER_ROWS // 2])
        theirs = (row for row in rows if row in headers and headers[row].role == "user")
        return list(islice((row for row in theirs if self._is_here(headers[row])), RESERVED_SEEDS))

    def _is_here(self, header: Header) -> bool:
        return not self._project or header.project in ("", self._project)

    def _promise(self, header: Header) -> float:
        query = self._query
        promise = 1 / math.sqrt(max(header.size / WHOLE_CHARS, 1))
        is_wanted = header.role == query.speaker or (header.role == "user" and not query.names_speaker)
        if not is_wanted:
            promise *= 0.6
        if not self._is_here(header):
            promise *= 0.6
        return promise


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


def _neighbours(search: Search, seeds: Iterable[Match], read: Iterable[Match]) -> list[Match]:
    messages = (seed for seed in seeds if seed.position)
    near = {(seed.record.conversation, seed.position + step) for seed in messages for step in NEIGHBOUR_STEPS}
    positions = defaultdict(list)
    for name, position in near.difference((match.record.conversation, match.position) for match in read):
        positions[name].append(position)
    return search.messages_at(positions)


def _read_passages(search: Search, query: Query, usage: Usage, long: list[Match]) -> None:
    """Words count in full only where they are together. Those of a text that is not read count as scattered."""
    long.sort(key=lambda match: (match.record.role != "user", -usage.share_of(match.shares)))
    cut = [match for match in long if match.size > PREVIEW_CHARS and match.shares]
    texts = search.texts(cut[:LONG_SEEDS], READ_CHARS)
    for match in long:
        weights = {term: usage.weights[term] for term in match.shares}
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
