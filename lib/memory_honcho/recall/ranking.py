"""For each match, the probability that it is the line that a message needs.

The matches compete with each other, and with the answer that nothing on record helps: a multinomial logistic
regression. So their scores add up to the probability that anything helps, however large the history, and a clear best
match leaves little to the rest. `benchmarks/fit_ranking.py` fits the weights in `weights.py`.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from ..language.cues import asks
from ..language.dates import DAY
from ..language.spelling import comparable, words_in
from ..model.match import Match
from .finding import NEIGHBOUR_STEPS, WHOLE_CHARS, Usage
from .query import Query
from .weights import WEIGHTS

Features = dict[str, float]

SHORT_CHARS = 200
TELLING_CHARS = 60
WHOLE_SHARE = 0.95  # of a query's words, which is no chance
SUBJECT_CHARS = 8  # A statement's subject starts within so many, after a word like "my" or "the".
SITTING_SECONDS = 6 * 3600  # Messages further apart are no neighbours.


def score(matches: Sequence[Match], query: Query, usage: Usage, project: str) -> None:
    """All are scored by words. Those that a model has read, which what is new or Honcho's is not, are scored again."""
    described = list(zip(matches, features(matches, query, usage, project), strict=True))
    read = [(match, values) for match, values in described if match.closeness is not None]
    for column, rivals in enumerate((described, read)):
        odds = [math.exp(sum(WEIGHTS[name][column] * value for name, value in one.items())) for _, one in rivals]
        total = 1 + sum(odds)  # The odds are against nothing helping.
        for (match, _), own in zip(rivals, odds, strict=True):
            match.score = own / total


def features(matches: Sequence[Match], query: Query, usage: Usage, project: str) -> list[Features]:
    of_message = _of_message(matches, query, usage)
    return [of_message | of_match for of_match in _of_matches(matches, query, usage, project)]


def _of_message(matches: Sequence[Match], query: Query, usage: Usage) -> Features:
    """These are the same for every match, so they only decide whether anything helps."""
    unknown = [term for term, uses in zip(query.terms, usage.uses, strict=True) if not (uses or term.guessed)]
    told = [match for match in matches if match.size < SHORT_CHARS and not asks(match.record.text)]
    is_general = query.is_question and not (query.personal or query.wants_advice)
    return {
        "base": 1,
        "records": math.log(1 + usage.records),
        "terms": math.log(1 + len(query.terms)),
        "words never said": math.log(1 + sum(term.information**2 for term in unknown)),
        "personal": query.personal,
        "names a speaker": query.names_speaker,
        "wants advice": query.wants_advice,
        "a taste for that advice": query.wants_advice and any(match.statement and match.shares for match in told),
        "about the world": is_general and len(query.terms) > 1,
        "closest meaning": max((match.closeness or 0 for match in matches), default=0),
        "several words together": max((_further_words(match, query) for match in matches), default=0),
        "rare word in something told": max((_rarest_word(match, query, usage) for match in told), default=0),
        "subject of something told": max((_subject(match, query, usage) for match in told), default=0),
        "all its words": any(usage.share_of(match.shares) > WHOLE_SHARE for match in matches),
    }


def _of_matches(matches: Sequence[Match], query: Query, usage: Usage, project: str) -> list[Features]:
    words = [_words_of(match, query, usage) for match in matches]
    most_words = max(words, default=0) or 1
    by_meaning = sorted((match.closeness or 0 for match in matches), reverse=True)
    # A few words say little, unless nothing on record says more.
    usual_size = min(max((match.size for match in matches if match.shares), default=1), TELLING_CHARS)
    wanted = projects_wanted(matches, query, project)
    at_position = {(match.record.conversation, match.position): match for match in matches if match.position}
    closest_of_day: dict[tuple[str, float], float] = defaultdict(float)
    for match in matches:
        closest_of_day[day_of(match)] = max(closest_of_day[day_of(match)], match.closeness or 0)

    described = []
    for match, own_words in zip(matches, words, strict=True):
        record = match.record
        is_reply = record.role == "assistant" and not query.speaker
        near = (at_position.get((record.conversation, match.position + step)) for step in NEIGHBOUR_STEPS)
        added = [_added_by(other, match, usage) for other in near if other]
        before = at_position.get((record.conversation, match.position - 1))
        asked = _added_by(before, match, usage) if before and asks(before.record.text) else 0
        described.append(
            {
                # What it shares with the message. An answer seldom repeats the words of its question.
                "words": own_words,
                "words against the best": own_words / most_words,
                "words of a neighbour": max(added, default=0) / most_words,
                "words of its question": asked / most_words,
                "rare word": _rarest_word(match, query, usage),
                "meaning": match.closeness or 0,
                "meaning that its words explain": (match.closeness or 0) * math.sqrt(own_words),
                "place by meaning": math.log(1 + by_meaning.index(match.closeness or 0)),
                "meaning of its day": closest_of_day[day_of(match)],
                # What it is.
                "fact": record.kind == "conclusion",
                "read by the learner": match.was_read and not is_reply,
                "rule or preference": bool(match.statement) and not (query.speaker or query.overview),
                "brevity": max(math.log(usual_size / (match.size + 1)), 0) if record.kind == "message" else 0,
                "reply": is_reply,
                "reply, for a task": is_reply and not (query.is_question or project),
                "first person": match.is_first_person and not query.names_speaker,
                "question": asks(record.text),
                "length": 0 if query.speaker == record.role or own_words > WHOLE_SHARE else _length_of(match),
                "the other speaker": query.speaker not in (None, record.role),
                "said in this project": bool(project) and record.project == project,
                "said elsewhere": record.kind == "message" and record.project not in wanted,
            }
        )
    return described


def projects_wanted(matches: Sequence[Match], query: Query, project: str) -> set[str]:
    """This one, and those that the message names."""
    said, own_name = set(words_in(comparable(query.text))), set(words_in(comparable(project)))
    names = {other: set(words_in(comparable(other))) for other in {match.record.project for match in matches}}
    return {project, *(other for other, name in names.items() if name <= said and not name <= own_name)}


def day_of(match: Match) -> tuple[str, float]:
    return match.record.conversation, match.record.at // DAY


def _words_of(match: Match, query: Query, usage: Usage) -> float:
    """The share of the query that it holds. A period that the query names is a third of it."""
    share = usage.share_of(match.shares)
    return (2 * share + query.period.closeness(match.record.at)) / 3 if query.period else share


def _length_of(match: Match) -> float:
    """A long message has many passages, and so many chances to hold the words."""
    return math.log(min(max(match.size / WHOLE_CHARS, 1), 6))


def _added_by(neighbour: Match, match: Match, usage: Usage) -> float:
    if abs(neighbour.record.at - match.record.at) >= SITTING_SECONDS:
        return 0
    lacking = {term: max(share - match.shares.get(term, 0), 0) for term, share in neighbour.shares.items()}
    return usage.share_of(lacking) / (1 + _length_of(neighbour))


def _further_words(match: Match, query: Query) -> float:
    """How much the words that it shares say, beyond the rarest. Any one word may be shared by chance."""
    held = [query.terms[place].information * share for place, share in match.shares.items()]
    return min(sum(held) - max(held, default=0), 1.5)


def _rarest_word(match: Match, query: Query, usage: Usage) -> float:
    """How rare the rarest word that it shares is, both in the language and on record."""
    return max((query.terms[place].information / math.sqrt(usage.uses[place]) for place in match.shares), default=0)


def _subject(match: Match, query: Query, usage: Usage) -> float:
    """Whether it opens with a word of the query, which counts for less the more often that was used."""
    opening = comparable(match.record.text[:40]) if match.shares else ""
    places = [place for place, share in match.shares.items() if share == 1 and not query.terms[place].guessed]
    opened = [place for place in places if min(query.terms[place].places(opening), default=40) < SUBJECT_CHARS]
    return max((1 / usage.uses[place] for place in opened), default=0)
