"""How likely each match is to be useful, and whether anything on record bears on a message at all.

Each is a logistic regression over a few named features. `benchmarks/fit_ranking.py` fits the weights in `weights.py`:
one column for words alone, and one for a record that a model has read.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ..language.cues import asks
from ..language.dates import DAY
from ..model.match import Match, Shares
from .finding import NEIGHBOUR_STEPS, WHOLE_CHARS, Usage, believed
from .query import Query
from .weights import BEARING, USEFUL

Features = dict[str, float]

SHORT_CHARS = 200
SITTING_SECONDS = 6 * 3600  # Messages further apart are no neighbours.
WITNESSES = 8  # So many of the best matches show whether anything bears on a message.


def probability(features: Features, weights: Mapping[str, tuple[float, float]], *, by_meaning: bool) -> float:
    odds = sum(weights[name][by_meaning] * value for name, value in features.items() if value)
    return 1 / (1 + math.exp(-odds))


def score(matches: Sequence[Match], query: Query, usage: Usage, project: str) -> None:
    """Give each the probability that it is useful, if anything is."""
    for match, features in zip(matches, match_features(matches, query, usage, project), strict=True):
        match.score = probability(features, USEFUL, by_meaning=match.closeness is not None)


def bearing(matches: Sequence[Match], query: Query, usage: Usage) -> float:
    """The probability that any of these scored matches bears on the message."""
    chances = [0.0]
    for by_meaning in (False, True):  # A model has not read what is new, nor what Honcho has found.
        some = [match for match in matches if (match.closeness is not None) == by_meaning]
        if some:
            chances.append(probability(message_features(some, query, usage), BEARING, by_meaning=by_meaning))
    return max(chances)


def match_features(matches: Sequence[Match], query: Query, usage: Usage, project: str) -> list[Features]:
    words = [_words_of(match, query, usage) for match in matches]
    closeness = [match.closeness or 0 for match in matches]
    most_words, closest = max(words, default=0) or 1, max(closeness, default=0)
    word_places, meaning_places = _places(words, matches), _places(closeness, matches)
    around = _Surroundings(matches, usage)
    wants_statements = not (query.speaker or query.overview)
    found = []
    for number, match in enumerate(matches):
        record = match.record
        is_reply = record.role == "assistant" and not query.speaker
        is_rule_here = bool(match.statement) and record.project in ("", project)
        states = wants_statements and (is_rule_here or record.kind == "conclusion")
        found.append(
            {
                "base": 1,
                "records": math.log(1 + usage.records),
                # What it shares with the message.
                "words": words[number],
                "words against the best": words[number] / most_words,
                "place by words": math.log(word_places[number]),
                "meaning behind the best": closest - closeness[number],
                "place by meaning": math.log(meaning_places[number]),
                # What is around it. An answer seldom repeats the words of its question.
                "words of its question": around.in_question(match) / most_words,
                "words of a neighbour": around.in_neighbours(match) / most_words,
                "words of its day": around.in_day(match) / most_words,
                "meaning of its day": around.closeness_of_day(match),
                # What it is.
                "reply": is_reply,
                "reply, for a task": is_reply and not query.is_question,
                "not the named speaker": query.names_speaker and query.speaker not in (None, record.role),
                "length": _length_of(match),
                "question": asks(record.text),
                "short statement": states and match.size < SHORT_CHARS,
                "statement, for a task": states and (query.wants_advice or not query.is_question),
                "said elsewhere": record.kind == "message" and record.project != project,
            }
        )
    return found


def _words_of(match: Match, query: Query, usage: Usage) -> float:
    """The share of the query that it holds. A period that the query names is a third of it."""
    share = usage.share_of(match.shares)
    return (2 * share + query.period.closeness(match.record.at)) / 3 if query.period else share


def _length_of(match: Match) -> float:
    """A long message has many passages, and so many chances to hold the words."""
    return math.log(min(max(match.size / WHOLE_CHARS, 1), 6))


def _places(values: Sequence[float], matches: Sequence[Match]) -> list[int]:
    """Each one's place from 1, by its value and then the newest first. Those with no value share the last."""
    valued = [number for number, value in enumerate(values) if value > 0]
    valued.sort(key=lambda number: (values[number], believed(matches[number].record.at)), reverse=True)
    places = [len(valued) + 1] * len(values)
    for place, number in enumerate(valued, 1):
        places[number] = place
    return places


class _Surroundings:
    """What the messages around a match hold of the query."""

    def __init__(self, matches: Iterable[Match], usage: Usage) -> None:
        self._usage = usage
        self._at_position: dict[tuple[str, int], Match] = {}
        terms: dict[tuple[str, float], Shares] = defaultdict(dict)
        self._day_closeness: dict[tuple[str, float], float] = defaultdict(float)
        for match in matches:
            if match.position:
                self._at_position[match.record.conversation, match.position] = match
            day = _day_of(match)
            self._day_closeness[day] = max(self._day_closeness[day], match.closeness or 0)
            for term, share in match.shares.items():
                terms[day][term] = max(terms[day].get(term, 0), share)
        self._day_words = {day: usage.share_of(shares) for day, shares in terms.items()}

    def in_question(self, match: Match) -> float:
        before = self._neighbour(match, -1)
        return self._added_by(before, match) if before and asks(before.record.text) else 0

    def in_neighbours(self, match: Match) -> float:
        neighbours = (self._neighbour(match, step) for step in NEIGHBOUR_STEPS)
        return max((self._added_by(other, match) for other in neighbours if other), default=0)

    def in_day(self, match: Match) -> float:
        return self._day_words.get(_day_of(match), 0)

    def closeness_of_day(self, match: Match) -> float:
        return self._day_closeness[_day_of(match)]

    def _neighbour(self, match: Match, step: int) -> Match | None:
        other = self._at_position.get((match.record.conversation, match.position + step)) if match.position else None
        return other if other and abs(other.record.at - match.record.at) < SITTING_SECONDS else None

    def _added_by(self, other: Match, match: Match) -> float:
        lacking = {term: max(share - match.shares.get(term, 0), 0) for term, share in other.shares.items()}
        return self._usage.share_of(lacking) / (1 + _length_of(other))


def _day_of(match: Match) -> tuple[str, float]:
    return match.record.conversation, match.record.at // DAY


def message_features(matches: Sequence[Match], query: Query, usage: Usage) -> Features:
    """Each sentence is weighed by itself, so a greeting or a signature takes nothing from the question beside it."""
    witnesses = sorted(matches, key=lambda match: -match.score)[:WITNESSES]
    evidence = [_evidence(match, sentence, query, usage) for match in witnesses for sentence in query.sentences]
    is_general = query.is_question and not (query.personal or query.wants_advice)
    strongest = {name: max(one[name] for one in evidence) for name in evidence[0]} if evidence else {}
    return {
        "base": 1,
        "records": math.log(1 + usage.records),
        "terms": math.log(1 + len(query.terms)),
        # What the message is.
        "personal": query.personal,
        "personal question": query.personal and query.is_question,
        "names a speaker": query.names_speaker,
        "looks back": query.looks_back and query.personal,
        "wants advice": query.wants_advice,
        "about the world": is_general and len(query.terms) > 1,
        # What was found.
        "best score": math.log(witnesses[0].score),
        "words": max(usage.share_of(match.shares) for match in witnesses),
        "meaning": max(match.closeness or 0 for match in witnesses),
        **strongest,
    }


def _evidence(match: Match, sentence: Iterable[int], query: Query, usage: Usage) -> Features:
    """What a match shares with one sentence, by how much its words say in the language."""
    terms = query.terms
    places = [place for place in sentence if not terms[place].guessed or usage.uses[place]]
    total = sum(usage.weights[place] for place in places) or 1
    shared = [place for place in places if place in match.shares and usage.uses[place]]
    held = [terms[place].information * match.shares[place] for place in shared]
    covered = sum(usage.weights[place] * match.shares[place] for place in shared) / total
    unknown = sum(terms[place].information ** 2 for place in places if not usage.uses[place])
    seldom_said = [terms[place].information / usage.uses[place] ** 0.5 for place in shared]
    was_told = match.size < SHORT_CHARS and not asks(match.record.text)
    rarest = max(held, default=0) ** 2 if was_told or match.record.role == "user" else 0
    return {
        "further words": min(sum(held) - max(held, default=0), 1.5),
        "no new rare words": 1 / (1 + unknown) if held else 0,
        "covered by something told": covered if was_told else 0,
        "rare word in something told": max(seldom_said, default=0) if was_told else 0,
        "meaning of something told": (match.closeness or 0) if was_told and query.personal else 0,
        "rare word, in a question": rarest if query.is_question and not query.personal else 0,
    }
