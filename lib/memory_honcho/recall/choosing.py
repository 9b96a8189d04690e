"""Which of the matches a turn is given, and in what order of claim to the budget. Often it is none."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from ..language import cues
from ..language.cues import Cue
from ..language.dates import DAY
from ..language.spelling import comparable, words_in
from ..model.match import Match
from .block import LeftOut
from .changes import without_superseded
from .finding import NEIGHBOUR_STEPS, WHOLE_CHARS, Usage, believed
from .query import Query
from .ranking import bearing, score

LEAST_BEARING = 0.35  # Nothing is given unless it is this likely that something bears on the message.
# The probability of being useful that a line needs for each 100 characters.
PRICE = 0.0075
ASKED_PRICE = 0.002  # A person who asks about their own past would rather have too much.
# In a small memory every line is worth that by chance, so it must also beat a record that is picked at random.
TIMES_CHANCE = 2.5
ALWAYS_ENOUGH = 0.07
FOUND_CLOSENESS = 0.12
FACT_CLOSENESS = 0.6  # as a share of the closest
LINE_CHARS = 22  # for its date and speaker
# Another project's message is an exact match if it holds this many of the query's words, and this share of its weight.
EXACT_WORDS = 3
EXACT_SHARE = 0.8


def choose(
    matches: Sequence[Match], query: Query, usage: Usage, project: str, seen: Collection[str] = ()
) -> tuple[list[Match], list[LeftOut]]:
    """`seen` has the fingerprints of what the model has already."""
    matches, foreign = without_foreign(matches, query, usage, project)
    left_out = [LeftOut(match, "another project's") for match in foreign if usage.share_of(match.shares) >= 0.5]
    score(matches, query, usage, project)
    if query.overview and query.is_vague:
        given = [match for match in matches if _is_in_overview(match, query)]
    elif _bears(matches, query, usage, seen):
        price = ASKED_PRICE if query.asks_memory else PRICE
        best = max((match.score for match in matches), default=0)
        least = min(TIMES_CHANCE / (usage.records + 1), ALWAYS_ENOUGH, best)
        given = [match for match in _connected(matches, query) if _worth(match) >= price and match.score >= least]
    else:
        return [], left_out

    given = distinct(_spread(given) if query.overview else given)
    changes = [match for match in given if match.statement == "change" and match.shares]
    newest_change = sorted(changes, key=lambda match: -believed(match.record.at))[:1]
    ordered = [*given[:1], *newest_change, *sorted(given, key=_worth, reverse=True)]
    ordered = list({id(match): match for match in ordered}.values())
    if query.about_the_past or query.overview:
        return ordered, left_out
    ordered, superseded = without_superseded(ordered, query)
    return ordered, [*superseded, *left_out]


def without_foreign(
    matches: Sequence[Match], query: Query, usage: Usage, project: str
) -> tuple[list[Match], list[Match]]:
    """Those that hold in this project, and the others."""
    said_here = {term for match in matches if match.record.project == project for term in match.shares}
    kept, foreign = [], []
    for match in matches:
        is_answered_here = bool(match.shares) and said_here.issuperset(match.shares)
        if not _is_foreign(match, query, usage, project) or (not is_answered_here and _is_about_themself(match, query)):
            kept.append(match)
        else:
            foreign.append(match)
    return kept, foreign


def _is_about_themself(match: Match, query: Query) -> bool:
    """What a person says of themself holds in whichever folder they said it."""
    first_person = cues.of(Cue.SELF, query.languages)
    texts = (query.text, match.record.text)
    return match.record.role == "user" and all(first_person.occur_in(comparable(text)) for text in texts)


def _is_foreign(match: Match, query: Query, usage: Usage, project: str) -> bool:
    """Said in another project, which the message does not name, and no exact match, as the same error would be."""
    other = match.record.project
    if match.record.kind == "conclusion" or not project or other in ("", project):
        return False
    said, own_name, other_name = (set(words_in(comparable(text))) for text in (query.text, project, other))
    is_named = bool(other_name - own_name) and other_name <= said
    held = sum(share == 1 and not query.terms[place].joins for place, share in match.shares.items())
    return not (is_named or (held >= EXACT_WORDS and usage.share_of(match.shares) >= EXACT_SHARE))


def _bears(matches: Sequence[Match], query: Query, usage: Usage, seen: Collection[str]) -> bool:
    if query.period and query.period.end < time.time() and query.asks_memory:
        return True
    unseen = [match for match in matches if match.fingerprint not in seen and is_found(match)]
    return bearing(unseen, query, usage) >= LEAST_BEARING


def is_found(match: Match) -> bool:
    """By itself, and not as a neighbour. Nearly any two texts are a little close in meaning."""
    return bool(match.shares) or (match.closeness or 0) >= FOUND_CLOSENESS


def _connected(matches: Sequence[Match], query: Query) -> Sequence[Match]:
    """Without those that share nothing with the message, and stand beside nothing that does."""
    closest = max((match.closeness or 0 for match in matches), default=0)
    matches = [match for match in matches if not _is_far_fact(match, closest)]
    if query.period or query.overview:
        return matches
    found = [match for match in matches if is_found(match) and match.position]
    near = {(match.record.conversation, match.position + step) for match in found for step in NEIGHBOUR_STEPS}
    return [match for match in matches if is_found(match) or (match.record.conversation, match.position) in near]


def _is_far_fact(match: Match, closest: float) -> bool:
    """A fact is one sentence with no context, so with no word or cue in common it must be among the closest."""
    return match.record.kind == "conclusion" and not match.shares and (match.closeness or 0) < closest * FACT_CLOSENESS


def _is_in_overview(match: Match, query: Query) -> bool:
    if query.period:
        return query.period.closeness(match.record.at) == 1
    return match.record.role == "user"


def _worth(match: Match) -> float:
    return match.score * 100 / (min(match.size, WHOLE_CHARS) + LINE_CHARS)


def _spread(matches: Sequence[Match]) -> list[Match]:
    """For an overview: a match counts for less, the more better ones there are from its conversation that day."""
    taken: Counter[tuple[str, float]] = Counter()
    damped = []
    for match in sorted(matches, key=lambda match: -match.score):
        day = (match.record.conversation, match.record.at // DAY)
        taken[day] += 1
        damped.append(replace(match, score=match.score / taken[day] ** 0.5))
    return damped


def distinct(matches: Sequence[Match]) -> list[Match]:
    """The best first, and each text once."""
    kept: dict[tuple[str, str], Match] = {}
    for match in sorted(matches, key=lambda match: (-match.score, -match.record.at)):
        kept.setdefault((match.record.kind, match.fingerprint), match)
    return list(kept.values())
