"""Scores matches against a query, the same way for recall and for every search, and says whether any is relevant.

A match earns each query term that its best passage holds, weighed by how rare the term is, and a share of those that
the messages around it hold. Closeness in meaning counts as one more term. Who said it, when and where scale the sum.
"""

import math
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from ..language import cues
from ..language.cues import Cue, asks
from ..language.dates import DAY
from ..language.spelling import comparable
from ..model.match import Match as Match
from ..model.match import Shares
from ..model.records import Record
from .finding import (
    LONG_DAMPING,
    PERIOD_BASE,
    PERIOD_BOOST,
    WHOLE_CHARS,
    Postings,
    believed,
    speaker_factor,
    worth,
)
from .query import Query

MAX_MATCHES = 150

STATEMENT_BOOST = 1.4
BARE_QUESTION_FACTOR = 0.7
OTHER_PROJECT_FACTOR = 0.5
FACT_BOOST = 1.5
RECENCY_BOOST = 0.05
OVERVIEW_BASE = 0.1  # as a share of all the terms' weight
CUT_OFF = 0.1  # as a share of the best score

BREVITY = 0.8  # Among statements, a short one is likelier to be a rule, and costs less.
STATEMENT_PLACES = 5
STATEMENT_SHARE = 0.15  # of the best score, to be worth a place
SPREAD_POWER = 0.3

NEIGHBOUR = ("neighbour",)  # the reasons of a match that has none of its own

_BARE_QUESTION = re.compile(r"[^.!,。！，]*[?？؟]")  # It asks, and tells nothing.

SITTING_SECONDS = 6 * 3600

# The share of its terms that a message lends to the one this many places after it (or before, if negative).
NEIGHBOUR_SHARES = {1: 0.45, 2: 0.55, 3: 0.2, -1: 0.35, -2: 0.25, -3: 0.15}
QUESTION_SHARES = NEIGHBOUR_SHARES | {1: 0.8}
DAY_SHARE = 0.05  # to all of its conversation that day
# A term counts once, at its best share. This much of all that was lent is added.
LENT_SUM = 0.1


class Scorer:
    def __init__(self, query: Query, postings: Postings, project: str = "") -> None:
        self._query, self._postings, self._project = query, postings, project
        self._now = time.time()

    def archived(self, matches: list[Match], *, neighbours: bool) -> list[Match]:
        """Score what was found. With `neighbours`, a message may be kept only for being beside a match."""
        query, postings = self._query, self._postings
        in_context = _worth_in_context(matches, postings.weights)
        if query.terms and not neighbours:
            matches = [match for match in matches if postings.is_found(match)]
        if query.overview and query.period and query.is_vague:
            matches = [match for match in matches if query.period.closeness(match.record.at) == 1]
        for match in matches:
            self._score(match, in_context[match.row])
        return _spread(matches) if query.overview else matches

    def remote(self, record: Record, shares: Shares) -> Match:
        """One of Honcho's finds, by the same scores. A fact has passed a test of meaning already."""
        match = Match(record, source="honcho", size=len(record.text), shares=shares)
        terms = worth(shares, self._postings.weights)
        if record.kind == "conclusion":
            terms = max(terms, self._postings.total / 4)
        self._score(match, terms)
        return match

    def _score(self, match: Match, terms: float) -> None:
        query, total, record = self._query, self._postings.total, match.record
        reasons = self._postings.describe(match.shares)
        length = _length_factor(match.size)
        if query.overview and not query.period and self._is_for_overview(record):
            terms += OVERVIEW_BASE * total
            reasons += ("overview",)
        score = terms * length if record.kind == "message" else terms * FACT_BOOST
        closeness = query.period.closeness(record.at) if query.period else 0
        if closeness:
            score += closeness * (PERIOD_BOOST * score + PERIOD_BASE * total * length)
            reasons += ("date",)
        if record.kind == "message":
            score *= speaker_factor(record.role, query)
        elsewhere = record.project and self._project and record.project != self._project
        # Another project's rules do not hold here, and a question about what somebody said has no need of any.
        if elsewhere or (match.statement != "change" and (query.speaker or query.overview)):
            match.statement = ""
        if match.statement and not query.speaker:
            score *= STATEMENT_BOOST
        if len(record.text) < 200 and _BARE_QUESTION.fullmatch(record.text):
            score *= BARE_QUESTION_FACTOR
        if elsewhere:
            score *= OTHER_PROJECT_FACTOR
        score *= 1 + RECENCY_BOOST / (1 + max(self._now - believed(record.at), 0) / (90 * DAY))
        match.score = score / total
        match.reasons = reasons or NEIGHBOUR

    def _is_for_overview(self, record: Record) -> bool:
        if record.role != "user" or not self._query.about_me:
            return record.role == "user"
        return not asks(record.text) and cues.of(Cue.SELF, self._query.languages).occur_in(comparable(record.text))


def distinct(matches: Sequence[Match]) -> list[Match]:
    """The best first, without repeats and without the long tail."""
    ranked = sorted(matches, key=lambda match: (-match.score, -match.record.at))
    kept: dict[tuple[str, str], Match] = {}
    for match in ranked[:MAX_MATCHES]:
        if match.score <= ranked[0].score * CUT_OFF:
            break
        key = (match.record.kind, match.fingerprint)
        first = kept.setdefault(key, match)
        if match.source == first.source and match.record.role == first.record.role and match.reasons == first.reasons:
            newer = believed(match.record.at) > believed(first.record.at)
            kept[key] = replace(match, score=first.score) if newer else first
    return list(kept.values())


def _spread(matches: Sequence[Match]) -> list[Match]:
    """For an overview: a match counts for less, the more better ones there are from its conversation that day."""
    taken: dict[tuple[str, float], int] = {}
    damped = []
    for match in sorted(matches, key=lambda match: -match.score):
        sitting = (match.record.conversation, match.record.at // DAY)
        before = taken.get(sitting, 0)
        taken[sitting] = before + 1
        damped.append(replace(match, score=match.score / (1 + before) ** SPREAD_POWER))
    return damped


def worth_showing(matches: list[Match], seen: Collection[str]) -> list[Match]:
    """A recall's matches in the order of their claim to the budget. `seen` is the fingerprints that the model has."""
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


@lru_cache(maxsize=4096)
def _length_factor(size: int) -> float:
    """A long message has many passages, and so many chances to hold the words."""
    return 1 / (1 + LONG_DAMPING * math.log(max(size / WHOLE_CHARS, 1)))


def _worth_in_context(matches: Collection[Match], weights: Sequence[float]) -> dict[int, float]:
    """By row, the worth of the terms that a match holds or is lent: an answer seldom repeats its question's words."""
    best = {match.row: dict(match.shares) for match in matches}
    lent = dict.fromkeys(best, 0.0)
    for terms, borrowers in (*_neighbour_loans(matches), *_day_loans(matches)):
        whole = worth(terms, weights)
        for row, share in borrowers:
            lent[row] += share * whole
            theirs = best[row]
            for term, held in terms.items():
                if share * held > theirs.get(term, 0):
                    theirs[term] = share * held
    return {row: worth(best[row], weights) + LENT_SUM * lent[row] for row in best}


# Some terms, and the rows that get a share of them.
_Loan = tuple[Shares, list[tuple[int, float]]]


def _neighbour_loans(matches: Collection[Match]) -> Iterator[_Loan]:
    conversations: dict[str, dict[int, Match]] = defaultdict(dict)
    for match in matches:
        if match.position:
            conversations[match.record.conversation][match.position] = match
    for messages in conversations.values():
        for position, lender in messages.items():
            if not lender.shares:
                continue
            at, length = lender.record.at, _length_factor(lender.size)
            borrowers = []
            for step, share in (QUESTION_SHARES if asks(lender.record.text) else NEIGHBOUR_SHARES).items():
                other = messages.get(position + step)
                if other and abs(other.record.at - at) < SITTING_SECONDS:
                    borrowers.append((other.row, share * length))
            yield lender.shares, borrowers


def _day_loans(matches: Collection[Match]) -> Collection[_Loan]:
    days: dict[tuple[str, float], _Loan] = defaultdict(lambda: ({}, []))
    for match in matches:
        terms, borrowers = days[match.record.conversation, match.record.at // DAY]
        borrowers.append((match.row, DAY_SHARE))
        for term, held in match.shares.items():
            if held > terms.get(term, 0):
                terms[term] = held
    return days.values()


# The gate: whether anything on record bears on a message. If nothing does, no earlier message is recalled.
#
# Evidence adds up, and no single word can veto it. Each sentence of the message is weighed by itself, so a greeting,
# a signature or an instruction takes nothing from the question beside it. The weights started as a logistic
# regression on the benchmarks' tuning data. A match that comes out above 0 opens the gate.
BASE = -1.0
# What the message is.
PERSONAL = 0.9
OWN_WORD_USES = 3
NAMES_SPEAKER = 3.0
LOOKS_BACK = 2.0
WANTS_ADVICE = 1.4
GENERAL_QUESTION = -2.1  # about the world, and nobody here
# What a record shares with a sentence, by the information of the words.
BEST_WORD = 1.8
FURTHER_WORDS = 5.5
MAX_FURTHER = 1.5
COVERAGE = 4.0
PHRASE = 3.3
LEAST_INFORMATION = 0.15  # so that even ordinary words can be covered
# For the share of a sentence that is in no record at all. It counts for less against a short thing that the person
# told, as a new task about a known thing has new words.
UNKNOWN = -4.3
TOLD_RELIEF = 0.9
TELLING_WORD = 0.45  # the information of a shared word that earns all of that relief
TOLD_CHARS = 200
# What the record is.
STATEMENT = 0.7
LENGTH = -2.8  # for each e-fold over SHORT_CHARS: a long text shares words by chance
SHORT_CHARS = 70
# The most that a text's size counts as: the person's own or one that is asked for, and any other reply.
WANTED_CHARS = 300
REPLY_CHARS = 2_000
# With a model.
WORDS_BESIDE_MEANING = 0.55
MEANING = 10.0
# The closeness that speaks neither for a record nor against it. The more records, the closer one is by chance.
MEANING_EVEN = 0.08
MEANING_EVEN_GROWTH = 0.055  # for each e-fold of records
MEANING_EVEN_MAX = 0.45
MEANING_VETO = 1.0  # the most that a model can take from the words


def is_relevant(query: Query, postings: Postings, matches: Sequence[Match]) -> bool:
    # In a language without cues, nothing shows that a question is personal.
    may_be_personal = query.personal or not any(cues.of(Cue.SELF, query.languages))
    past = query.period and query.period.end < time.time() and may_be_personal and query.is_question
    if (query.overview and query.is_vague) or past:
        return True
    scale = _Scale(query, postings, _names_their_own(query, matches))
    closeness = postings.closeness([match.row for match in matches])
    even = min(MEANING_EVEN + MEANING_EVEN_GROWTH * math.log(postings.size or 1), MEANING_EVEN_MAX)
    for match in matches:
        if not match.shares:
            continue
        evidence = scale.weigh(match.record, match.size, match.shares)
        if match.statement:
            evidence += STATEMENT
        if match.row in closeness:
            by_meaning = MEANING * (closeness[match.row] - even)
            evidence = max(evidence - MEANING_VETO, WORDS_BESIDE_MEANING * evidence + by_meaning)
        if evidence > 0:
            return True
    return False


def admits(query: Query, postings: Postings, record: Record, shares: Shares) -> bool:
    """For a message that Honcho has found. The archive may be empty, so it cannot say which words are unknown."""
    return bool(shares) and _Scale(query, postings).weigh(record, SHORT_CHARS, shares, remote=True) > 0


def _names_their_own(query: Query, matches: Sequence[Match]) -> bool:
    """A rare word that the person keeps using, such as a child's name, makes a message as personal as "my" does."""
    theirs = [match.shares for match in matches if match.record.role == "user"]
    rare = (place for place, term in enumerate(query.terms) if term.information == 1)
    return any(sum(shares.get(place) == 1 for shares in theirs) >= OWN_WORD_USES for place in rare)


class _Scale:
    def __init__(self, query: Query, postings: Postings, personal: bool = False) -> None:
        personal = personal or query.personal
        self._terms = terms = query.terms
        self._speaker = query.speaker
        general = query.is_question and not (personal or query.wants_advice)
        signs = (
            (personal, PERSONAL),
            (query.names_speaker, NAMES_SPEAKER),
            (query.wants_advice, WANTS_ADVICE),
            (general, GENERAL_QUESTION),
            (query.looks_back and query.personal, LOOKS_BACK),
        )
        self._base = BASE + sum(weight for holds, weight in signs if holds)
        self._sentences = []
        for sentence in query.sentences:
            words = [place for place in sentence if not terms[place].guessed or postings.uses(place)]
            total = sum(terms[place].information + LEAST_INFORMATION for place in words) or 1
            unknown = sum(terms[place].information for place in words if not postings.uses(place)) / total
            self._sentences.append((words, total, unknown))
        self._phrases = set(range(len(terms))).difference(*query.sentences)

    def weigh(self, record: Record, size: int, shares: Shares, *, remote: bool = False) -> float:
        told = remote or (record.role == "user" and size < TOLD_CHARS and not asks(record.text))
        words = max(self._by_sentence(shares, told), default=0)
        if any(shares.get(place) == 1 for place in self._phrases):
            words += PHRASE
        size = min(size, WANTED_CHARS if record.role in ("user", self._speaker) else REPLY_CHARS)
        return self._base + words + LENGTH * math.log(max(size / SHORT_CHARS, 1))

    def _by_sentence(self, shares: Shares, told: bool) -> Iterator[float]:
        for words, total, unknown in self._sentences:
            held = [(self._terms[place].information, shares[place]) for place in words if place in shares]
            amounts = [information * share for information, share in held]
            best = max(amounts, default=0)
            covered = sum((information + LEAST_INFORMATION) * share for information, share in held) / total
            further = min(sum(amounts) - best, MAX_FURTHER)
            relief = TOLD_RELIEF * min(best / TELLING_WORD, 1) if told else 0
            missing = unknown * (1 - relief)
            yield BEST_WORD * best + FURTHER_WORDS * further + COVERAGE * covered + UNKNOWN * missing
