"""Scores records against a query, the same way for recall and for every search.

A record earns each query term that it holds, weighed by how rare the term is, and a share of those that
the messages around it hold. Closeness in meaning counts as one more term. Who said it, when and where then
scale the sum.
"""

import math
import re
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from ..base.text import fingerprint
from ..model.records import Record
from ..store.archive.index import Entry, Search
from .matching import PERIOD_BASE, PERIOD_BOOST, Matches, Shares
from .query import Query
from .surroundings import NEIGHBOUR_SHARES, asks, scores_in_context, worth

SEEDS = 80  # records taken from the index
SEEDS_WITH_NEIGHBOURS = 40
MAX_HITS = 150

LENGTH_POWER = 0.1
USUAL_LENGTH = 140
NAMED_SPEAKER_BOOST = 1.8
OWN_WORDS_BOOST = 1.2
BARE_QUESTION_FACTOR = 0.7
OTHER_PROJECT_FACTOR = 0.7
CONCLUSION_BOOST = 1.5
RECENCY_BOOST = 0.05
CUT_OFF = 0.12  # as a share of the best score

NEIGHBOUR = ("neighbour",)  # the reasons of a hit that has none of its own

_BARE_QUESTION = re.compile(r"[^.!。！]*[?？]")  # It asks, and tells nothing.


@dataclass(frozen=True)
class Hit:
    record: Record
    score: float
    source: str  # archive, honcho or cache
    reasons: tuple[str, ...] = ()
    entry: Entry | None = None  # if it is from the archive, when `record` may hold only the start of its text

    @property
    def fingerprint(self) -> str:
        return self.entry.fingerprint if self.entry else fingerprint(self.record.text)

    @property
    def position(self) -> int:
        return (self.entry and self.entry.position) or 0


class Ranking:
    def __init__(self, search: Search, query: Query, matches: Matches, project: str = "") -> None:
        self._search, self._query, self._matches, self._project = search, query, matches, project
        self._now = time.time()

    def archived(self, *, neighbours: bool) -> list[Hit]:
        """The best first. With `neighbours`, a message may be a hit only for being beside one."""
        seeds = self._seeds()
        entries = {entry.row: entry for entry in seeds}
        entries |= {entry.row: entry for entry in self._neighbours(seeds)}
        shares = self._matches.of_rows(entries)
        scores = scores_in_context(entries.values(), shares, self._matches.weights)
        hits = [
            self._hit(entry.record, scores[row], shares[row], entry)
            for row, entry in entries.items()
            if neighbours or self._matches.is_found(row, shares[row]) or not self._query.terms
        ]
        return sorted(hits, key=lambda hit: (-hit.score, -hit.record.at))

    def fused(self, archived: Sequence[Hit], remote: Sequence[Record]) -> list[Hit]:
        """Add Honcho's finds, by the same scores. Its message search always finds something, so a message
        must share words with the query; a conclusion has passed a test of meaning already."""
        hits = list(archived)
        for record, shares in zip(remote, self._matches.of_texts([r.text for r in remote]), strict=True):
            terms = worth(shares, self._matches.weights)
            if record.kind == "conclusion":
                terms = max(terms, self._matches.total / 4)
            if record.kind == "conclusion" or self._matches.is_telling(shares):
                hits.append(self._hit(record, terms, shares))
        return _distinct(hits)

    def _seeds(self) -> list[Entry]:
        """The best rows. Of several repeats, the one that the query's period points to, or else the newest."""
        rows, period = self._matches.best_rows, self._query.period
        seeds: dict[str, tuple[float, float, int]] = {}
        for start in range(0, len(rows), SEEDS):
            chunk = rows[start : start + SEEDS]
            glanced = self._search.glance(chunk)
            for row in filter(glanced.__contains__, chunk):
                mark, at = glanced[row]
                standing = (period.closeness(at) if period else 0, at, row)
                seeds[mark] = max(standing, seeds.get(mark, standing))
            if len(seeds) >= SEEDS * 0.75:
                break
        entries = {entry.row: entry for entry in self._search.entries([row for _, _, row in seeds.values()])}
        return [entries[row] for _, _, row in seeds.values() if row in entries]

    def _neighbours(self, seeds: Sequence[Entry]) -> list[Entry]:
        have = [(seed.record.conversation, seed.position) for seed in seeds if seed.position]
        near = {(name, place + step) for name, place in have[:SEEDS_WITH_NEIGHBOURS] for step in NEIGHBOUR_SHARES}
        return self._search.messages_at(near.difference(have))

    def _hit(self, record: Record, terms: float, shares: Shares, entry: Entry | None = None) -> Hit:
        size = entry.size if entry else len(record.text)
        query, reasons = self._query, self._matches.describe(shares)
        score = terms * _length_factor(size) if record.kind == "message" else terms * CONCLUSION_BOOST
        if query.period and (closeness := query.period.closeness(record.at)):
            score += closeness * (PERIOD_BOOST * score + PERIOD_BASE * self._matches.total * _length_factor(size))
            reasons += ("date",)
        if query.speaker:
            score *= NAMED_SPEAKER_BOOST if record.role == query.speaker else 1
        elif record.role == "user":
            score *= OWN_WORDS_BOOST
        if _BARE_QUESTION.fullmatch(record.text):
            score *= BARE_QUESTION_FACTOR
        if record.project and self._project and record.project != self._project:
            score *= OTHER_PROJECT_FACTOR
        score *= 1 + RECENCY_BOOST / (1 + max(self._now - record.at, 0) / (90 * 86400))
        return Hit(record, score / self._matches.total, "archive" if entry else "honcho", reasons or NEIGHBOUR, entry)


@lru_cache(maxsize=1024)
def _length_factor(size: int) -> float:
    """A longer message says more, up to where it holds every word by sheer size."""
    return float((min(size, 3 * USUAL_LENGTH) / USUAL_LENGTH) ** LENGTH_POWER / (1 + math.log(max(size / 800, 1)) / 3))


def _distinct(hits: Sequence[Hit]) -> list[Hit]:
    """The best first, without repeats and without the long tail."""
    ranked = sorted(hits, key=lambda hit: (-hit.score, -hit.record.at))
    kept: dict[tuple[str, str], Hit] = {}
    for hit in ranked[:MAX_HITS]:
        if hit.score <= ranked[0].score * CUT_OFF:
            break
        key = (hit.record.kind, hit.fingerprint)
        first = kept.setdefault(key, hit)
        if hit.source == first.source and hit.record.role == first.record.role and hit.reasons == first.reasons:
            kept[key] = replace(hit, score=first.score) if hit.record.at > first.record.at else first
    return list(kept.values())


def worth_showing(hits: list[Hit], seen: Collection[str]) -> list[Hit]:
    """A recall's hits in the order of their claim to the budget. `seen` is the fingerprints that the model has."""
    direct = [hit for hit in hits if hit.reasons != NEIGHBOUR]
    if all(hit.fingerprint in seen for hit in direct):
        return []  # The rest are only the surroundings of what is in the prompt already.
    # The newest fair match comes second, so that a changed fact is never crowded out by its old versions.
    fair = (hit for hit in direct if hit.score > hits[0].score / 3 and hit.record.role == "user")
    newest = max((hit for hit in fair if not asks(hit.record.text)), key=lambda hit: hit.record.at, default=hits[0])
    return [hits[0], *([] if newest is hits[0] else [newest]), *(hit for hit in hits[1:] if hit is not newest)]
