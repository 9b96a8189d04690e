"""The records worth reading for a query, each with the terms that its best passage holds."""

import heapq
import math
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from ..language.spelling import searchable
from ..model.records import Role
from ..store.index import PREVIEW_CHARS, Entry, Glance, Search
from . import cues
from .cues import Cue
from .dates import DAY
from .matching import MAX_WEAK_USES, Postings, Shares
from .passages import best_passage
from .query import Query
from .statements import Statement, cue_words, statement_in
from .surroundings import LONG_DAMPING, NEIGHBOUR_SHARES, WHOLE_CHARS, worth

SEEDS = 60  # records taken from the index
SEEDS_WITH_NEIGHBOURS = 40
RESERVED = 8
GLANCE_ROWS = 100
LONG_SEEDS = 24  # A long text takes as much reading as dozens of short ones.
READ_CHARS = 20_000
SPREAD_ROWS = 300

PASSAGE_TOKENS = 100
SCATTERED_SHARE = 0.3  # for a term outside the best passage
NAMED_SPEAKER_BOOST = 1.8
ASKED_REPLY_BOOST = 1.4
ASSISTANT_FACTOR = 0.55


@dataclass(slots=True)
class Contender:
    entry: Entry
    shares: Shares
    statement: Statement = ""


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


def shortlist(search: Search, query: Query, postings: Postings) -> dict[int, Contender]:
    rough = postings.best_rows()
    rows = _seed_rows(search, query, rough) + _reserved_rows(search, rough, postings.cued)
    rows += _spread_rows(search, query) if query.overview else []
    found = {entry.row: entry for entry in search.entries(rows)}
    seeds = [found[row] for row in dict.fromkeys(rows) if row in found]
    entries = found | {entry.row: entry for entry in _neighbours(search, seeds)}
    whole = {row: entry.record.text if entry.size <= PREVIEW_CHARS else None for row, entry in entries.items()}
    contenders = {row: Contender(entries[row], shares) for row, shares in postings.of_rows(whole).items()}
    _read_passages(search, query, postings, [each for each in contenders.values() if each.entry.size > WHOLE_CHARS])
    for each in contenders.values():
        if each.entry.record.role == "user":
            each.statement = statement_in(each.entry.record.text, query.languages)
    return contenders


def _seed_rows(search: Search, query: Query, rough: dict[int, float]) -> list[int]:
    """The best rows, once it is known whose they are and how long. Long replies hold every word, and come first in
    the rough order, so it is read until the rest cannot do better."""
    kept: dict[str, tuple[tuple[float, float, int], float]] = {}
    rows, period = iter(rough), query.period
    while chunk := list(islice(rows, GLANCE_ROWS)):
        for row, glance in search.glance(chunk).items():
            # Of several repeats, the one that the query's period points to, or else the newest.
            standing = (period.closeness(glance.at) if period else 0, believed(glance.at), row)
            if glance.mark not in kept or standing > kept[glance.mark][0]:
                kept[glance.mark] = (standing, rough[row] * _promise(glance, query))
        if sum(score >= ASSISTANT_FACTOR * rough[chunk[-1]] for _, score in kept.values()) >= 0.75 * SEEDS:
            break
    return [row for (_, _, row), _ in heapq.nlargest(SEEDS, kept.values(), key=lambda seed: seed[::-1])]


def _reserved_rows(search: Search, rough: dict[int, float], cued: Collection[int]) -> list[int]:
    """The person's likeliest statements and newest matches, which any number of better matches must not hide."""
    groups = (list(islice(filter(cued.__contains__, rough), GLANCE_ROWS)), heapq.nlargest(3 * RESERVED, rough))
    theirs = {row for row, glance in search.glance([*groups[0], *groups[1]]).items() if glance.role == "user"}
    return [row for group in groups for row in islice(filter(theirs.__contains__, group), RESERVED)]


def _promise(glance: Glance, query: Query) -> float:
    return speaker_factor(glance.role, query) / math.pow(max(glance.size / WHOLE_CHARS, 1), LONG_DAMPING)


def _spread_rows(search: Search, query: Query) -> list[int]:
    """Rows from all over a period or the whole history, whatever their words."""
    if query.about_me:
        mine = [searchable(each) for one in query.languages for each in cues.phrases(Cue.SELF, one.code)]
        rows = search.postings(mine, MAX_WEAK_USES) if mine else []
        return _evenly(rows) + _evenly(
            search.postings(stated, MAX_WEAK_USES) if (stated := cue_words(query.languages)) else []
        )
    if not query.is_vague:
        return []
    period = query.period
    return _evenly(search.rows_between(period.start, period.end) if period else search.rows_between(0, math.inf))


def _evenly(rows: Sequence[int]) -> list[int]:
    return list(rows[:: len(rows) // SPREAD_ROWS | 1 if len(rows) > SPREAD_ROWS else 1])  # Odd, as speakers alternate.


def _neighbours(search: Search, seeds: Iterable[Entry]) -> list[Entry]:
    have = [(seed.record.conversation, seed.position) for seed in seeds if seed.position]
    near = {(name, place + step) for name, place in have[:SEEDS_WITH_NEIGHBOURS] for step in NEIGHBOUR_SHARES}
    return search.messages_at(near.difference(have))


def _read_passages(search: Search, query: Query, postings: Postings, long: list[Contender]) -> None:
    """Words count in full only where they are together. Those of a text that is not read count as scattered."""
    long.sort(key=lambda each: -worth(each.shares, postings.weights) * speaker_factor(each.entry.record.role, query))
    cut = [each for each in long if each.entry.size > PREVIEW_CHARS and each.shares]
    texts = search.texts([each.entry for each in cut[:LONG_SEEDS]], READ_CHARS)
    for each in long:
        entry, shares = each.entry, each.shares
        weights = {term: postings.weights[term] for term in shares if term != postings.meaning}
        text = entry.record.text if entry.size <= PREVIEW_CHARS else texts.get(entry.row)
        together = best_passage(text, query, weights, PASSAGE_TOKENS).terms if text and weights else frozenset()
        if text and entry.size > READ_CHARS and not together:
            continue  # They are further on, and the index's word has to do.
        for term in weights.keys() - together:
            shares[term] *= SCATTERED_SHARE
