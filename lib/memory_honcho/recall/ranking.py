"""Scores records against a query, the same way for recall and for every search.

A record earns each query term that its best passage holds, weighed by how rare the term is, and a share of those
that the messages around it hold. Closeness in meaning counts as one more term. Who said it, when and where then
scale the sum.
"""

import re
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from ..base.text import fingerprint
from ..language.spelling import comparable
from ..model.records import Record
from ..store.index import Entry
from . import cues
from .cues import Cue
from .dates import DAY
from .gist import asks
from .matching import PERIOD_BASE, PERIOD_BOOST, Postings, Shares
from .query import Query
from .shortlist import Contender, believed, speaker_factor
from .statements import Statement
from .surroundings import length_factor, scores_in_context, worth

MAX_HITS = 150

STATEMENT_BOOST = 1.4
BARE_QUESTION_FACTOR = 0.7
OTHER_PROJECT_FACTOR = 0.5
CONCLUSION_BOOST = 1.5
RECENCY_BOOST = 0.05
OVERVIEW_BASE = 0.1  # as a share of all the terms' weight
CUT_OFF = 0.1  # as a share of the best score

BREVITY = 0.8  # Among statements, a short one is likelier to be a rule, and costs less.
STATEMENT_PLACES = 5
STATEMENT_SHARE = 0.15  # of the best score, to be worth a place
SPREAD_POWER = 0.3

NEIGHBOUR = ("neighbour",)  # the reasons of a hit that has none of its own

_BARE_QUESTION = re.compile(r"[^.!,。！，]*[?？؟]")  # It asks, and tells nothing.


@dataclass(frozen=True)
class Match:
    record: Record
    score: float
    source: str  # archive, honcho or cache
    reasons: tuple[str, ...] = ()
    entry: Entry | None = None  # if it is from the archive, when `record` may hold only the start of its text
    statement: Statement = ""

    @property
    def fingerprint(self) -> str:
        return self.entry.fingerprint if self.entry else fingerprint(self.record.text)

    @property
    def position(self) -> int:
        return (self.entry and self.entry.position) or 0


class Ranking:
    def __init__(self, query: Query, postings: Postings, project: str = "") -> None:
        self._query, self._postings, self._project = query, postings, project
        self._now = time.time()

    def archived(self, contenders: Mapping[int, Contender], *, neighbours: bool) -> list[Match]:
        """With `neighbours`, a message may be a hit only for being beside one."""
        query, postings = self._query, self._postings
        shares = {row: each.shares for row, each in contenders.items()}
        scores = scores_in_context([each.entry for each in contenders.values()], shares, postings.weights)
        matches = [
            self._hit(each.entry.record, scores[row], each.shares, each.entry, each.statement)
            for row, each in contenders.items()
            if neighbours or postings.is_found(row, each.shares) or not query.terms
        ]
        if query.overview and (period := query.period) and query.is_vague:
            matches = [match for match in matches if period.closeness(match.record.at) == 1]
        return matches

    def remote(self, record: Record, shares: Shares) -> Match:
        """One of Honcho's finds, by the same scores. A conclusion has passed a test of meaning already."""
        terms = worth(shares, self._postings.weights)
        return self._hit(record, max(terms, self._postings.total / 4) if record.kind == "conclusion" else terms, shares)

    def _hit(
        self, record: Record, terms: float, shares: Shares, entry: Entry | None = None, statement: Statement = ""
    ) -> Match:
        query, total, reasons = self._query, self._postings.total, self._postings.describe(shares)
        length = length_factor(entry.size if entry else len(record.text))
        if query.overview and not query.period and self._is_for_overview(record):
            terms, reasons = terms + OVERVIEW_BASE * total, (*reasons, "overview")
        score = terms * length if record.kind == "message" else terms * CONCLUSION_BOOST
        if query.period and (closeness := query.period.closeness(record.at)):
            score += closeness * (PERIOD_BOOST * score + PERIOD_BASE * total * length)
            reasons += ("date",)
        score *= speaker_factor(record.role, query) if record.kind == "message" else 1
        elsewhere = record.project and self._project and record.project != self._project
        # Another project's rules do not hold here, and a question about what somebody said has no need of any.
        if elsewhere or (statement != "change" and (query.speaker or query.overview)):
            statement = ""
        if statement and not query.speaker:
            score *= STATEMENT_BOOST
        if len(record.text) < 200 and _BARE_QUESTION.fullmatch(record.text):
            score *= BARE_QUESTION_FACTOR
        if elsewhere:
            score *= OTHER_PROJECT_FACTOR
        score *= 1 + RECENCY_BOOST / (1 + max(self._now - believed(record.at), 0) / (90 * DAY))
        return Match(record, score / total, "archive" if entry else "honcho", reasons or NEIGHBOUR, entry, statement)

    def _is_for_overview(self, record: Record) -> bool:
        if record.role != "user" or not self._query.about_me:
            return record.role == "user"
        return not asks(record.text) and cues.of(Cue.SELF, self._query.languages).occur_in(comparable(record.text))


def distinct(matches: Sequence[Match]) -> list[Match]:
    """The best first, without repeats and without the long tail."""
    ranked = sorted(matches, key=lambda match: (-match.score, -match.record.at))
    kept: dict[tuple[str, str], Match] = {}
    for match in ranked[:MAX_HITS]:
        if match.score <= ranked[0].score * CUT_OFF:
            break
        key = (match.record.kind, match.fingerprint)
        first = kept.setdefault(key, match)
        if match.source == first.source and match.record.role == first.record.role and match.reasons == first.reasons:
            newer = believed(match.record.at) > believed(first.record.at)
            kept[key] = replace(match, score=first.score) if newer else first
    return list(kept.values())


def spread(matches: Sequence[Match]) -> list[Match]:
    """For an overview: a hit counts for less, the more better ones there are from its conversation that day."""
    taken: dict[tuple[str, float], int] = {}
    damped = []
    for match in sorted(matches, key=lambda match: -match.score):
        sitting = (match.record.conversation, match.record.at // DAY)
        taken[sitting] = before = taken.get(sitting, -1) + 1
        damped.append(replace(match, score=match.score / (1 + before) ** SPREAD_POWER))
    return damped


def worth_showing(matches: list[Match], seen: Collection[str]) -> list[Match]:
    """A recall's hits in the order of their claim to the budget. `seen` is the fingerprints that the model has."""
    direct = [match for match in matches if match.reasons != NEIGHBOUR]
    if all(match.fingerprint in seen for match in direct):
        return []  # The rest are only the surroundings of what is in the prompt already.
    # A changed fact is never crowded out by its old versions, nor a rule by talk on the same subject.
    fair = [match for match in direct if match.score > matches[0].score / 3 and match.record.role == "user"]
    told = [match for match in fair if not asks(match.record.text)]
    changes = [match for match in fair if match.statement == "change"]
    newest = [max(some, key=lambda match: believed(match.record.at)) for some in (changes, told) if some]
    stated = [match for match in matches if match.statement and match.score > matches[0].score * STATEMENT_SHARE]
    stated.sort(key=lambda match: -match.score / max(len(match.record.text), 80) ** BREVITY)
    return list({id(match): match for match in (matches[0], *newest, *stated[:STATEMENT_PLACES], *matches)}.values())
