"""Which of the matches a turn is given, and in what order of claim to the budget. Usually it is none."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..language.cues import asks
from ..model.match import Match
from .block import LeftOut
from .changes import up_to_date
from .finding import NEIGHBOUR_STEPS, WHOLE_CHARS, Usage
from .query import Query
from .ranking import day_of, projects_wanted, score


class Bar(NamedTuple):
    total: float  # Nothing is given unless it is this likely that something helps.
    line: float  # the score that a line then needs
    asked_line: float  # A person who asks what they have said would rather have too much.


# The more that the rest of the block knows, the less a weak match is worth.
TALK_ALONE = Bar(0.3, 0.012, 0.005)
WITH_LEARNER = Bar(0.5, 0.04, 0.02)
WITH_STEPS = Bar(0.35, 0.08, 0.03)
WITH_BOTH = Bar(0.7, 0.12, 0.05)

FOUND_CLOSENESS = 0.12
FACT_CLOSENESS = 0.6  # as a share of the closest
LINE_CHARS = 22  # for its date and speaker
# Another project's message is an exact match if it holds this many of the query's words, and this share of its weight.
EXACT_WORDS = 3
EXACT_SHARE = 0.8


def choose(
    matches: Sequence[Match], query: Query, usage: Usage, project: str, bar: Bar, seen: Collection[str] = ()
) -> tuple[list[Match], list[LeftOut]]:
    """`seen` has the fingerprints of what the model has already."""
    rivals, left_out = rivals_among(matches, query, usage, project, seen)
    score(rivals, query, usage, project)
    total = sum(match.score for match in rivals)
    threshold = bar.asked_line if query.asks_memory and query.looks_up else bar.line
    if query.overview and query.is_vague:
        given = [match for match in rivals if _is_in_overview(match, query)]
    elif _asks_about_a_period(query):  # Then something does help, and the question is only what.
        given = [match for match in rivals if match.score >= threshold * total]
    elif total >= bar.total:
        given = [match for match in rivals if match.score >= threshold]
        given += _answers_to(distinct(given)[:1], rivals)
        if bar is TALK_ALONE:  # Many messages on one matter must not crowd out the person's rule about it.
            rules = [match for match in rivals if match.statement == "statement" and 1 in match.shares.values()]
            given += distinct(rules)[:1]
    else:
        return [], left_out

    given = distinct(_spread(given) if query.overview else given)
    given[1:] = sorted(given[1:], key=_worth, reverse=True)
    if not (query.about_the_past or query.overview):
        given, superseded = up_to_date(given, rivals, query)
        left_out = [*superseded, *left_out]
    return _without_echoes(given, query), left_out


def bar_for(matches: Sequence[Match], *, has_steps: bool = False) -> Bar:
    was_read = [match.was_read for match in matches if match.record.kind == "message"]
    if sum(was_read) > len(was_read) / 2:
        return WITH_BOTH if has_steps else WITH_LEARNER
    return WITH_STEPS if has_steps else TALK_ALONE


def rivals_among(
    matches: Sequence[Match], query: Query, usage: Usage, project: str, seen: Collection[str] = ()
) -> tuple[list[Match], list[LeftOut]]:
    """Those that may be given, and the good matches that may not."""
    foreign = _foreign(matches, query, usage, project)
    rivals, left_out = [], []
    for match in matches:
        if match not in foreign and match.fingerprint not in seen:
            rivals.append(match)
        elif usage.share_of(match.shares) >= 1 / 2:
            left_out.append(LeftOut(match, "another project's" if match in foreign else "in the prompt already"))
    return rivals if query.period or query.overview else _connected(rivals), left_out


def _foreign(matches: Sequence[Match], query: Query, usage: Usage, project: str) -> set[Match]:
    """Other projects' messages. A fact says by itself where it holds."""
    if not project:
        return set()
    wanted = {"", *projects_wanted(matches, query, project)}
    answered = {term for match in matches if match.record.project == project for term in match.shares}
    foreign = set()
    for match in matches:
        if match.record.kind != "message" or match.record.project in wanted:
            continue
        held = sum(share == 1 and not query.terms[place].joins for place, share in match.shares.items())
        is_exact = held >= EXACT_WORDS and usage.share_of(match.shares) >= EXACT_SHARE  # as the same error is
        is_answered_here = bool(match.shares) and answered.issuperset(match.shares)
        is_about_themself = query.is_first_person and match.is_first_person and not is_answered_here
        if not (is_exact or is_about_themself):
            foreign.add(match)
    return foreign


def is_found(match: Match) -> bool:
    """By itself, and not as a neighbour. Nearly any two texts are a little close in meaning."""
    return bool(match.shares) or (match.closeness or 0) >= FOUND_CLOSENESS


def _connected(matches: Sequence[Match]) -> list[Match]:
    """Without those that share nothing with the message, and stand beside nothing that does."""
    # A fact is one sentence with no context, so with no word or cue in common it must be among the closest.
    least = FACT_CLOSENESS * max((match.closeness or 0 for match in matches), default=0)
    matches = [one for one in matches if one.record.kind != "conclusion" or one.shares or (one.closeness or 0) >= least]
    found = [match for match in matches if is_found(match) and match.position]
    near = {(match.record.conversation, match.position + step) for match in found for step in NEIGHBOUR_STEPS}
    return [match for match in matches if is_found(match) or (match.record.conversation, match.position) in near]


def _answers_to(given: Sequence[Match], rivals: Sequence[Match]) -> list[Match]:
    """A question is of little use without the message after it."""
    questions = [match for match in given if match.position and asks(match.record.text)]
    following = {(match.record.conversation, match.position + 1) for match in questions}
    return [match for match in rivals if (match.record.conversation, match.position) in following]


def _asks_about_a_period(query: Query) -> bool:
    return bool(query.period and query.period.end < time.time() and query.asks_memory)


def _is_in_overview(match: Match, query: Query) -> bool:
    if query.period:
        return query.period.closeness(match.record.at) == 1
    return match.record.role == "user"


def _worth(match: Match) -> float:
    return match.score / (min(match.size, WHOLE_CHARS) + LINE_CHARS)


def _spread(matches: Sequence[Match]) -> list[Match]:
    """For an overview: a match counts for less, the more better ones there are from its conversation that day."""
    taken: Counter[tuple[str, float]] = Counter()
    damped = []
    for match in sorted(matches, key=lambda match: -match.score):
        taken[day_of(match)] += 1
        damped.append(replace(match, score=match.score / taken[day_of(match)] ** 0.5))
    return damped


def distinct(matches: Sequence[Match]) -> list[Match]:
    """The best first, and each text once."""
    kept: dict[tuple[str, str], Match] = {}
    for match in sorted(matches, key=lambda match: (-match.score, -match.record.at)):
        kept.setdefault((match.record.kind, match.fingerprint), match)
    return list(kept.values())


def _without_echoes(given: Sequence[Match], query: Query) -> list[Match]:
    """Without a message that adds no word of the query to a fact that says most of it, or a reply to its message."""
    told = [match for match in given if match.position and not asks(match.record.text)]  # An answer is no echo.
    at_position = {(match.record.conversation, match.position): match for match in told}
    facts = {source: match for match in given if match.record.traits for source in match.record.traits.sources}
    wants_replies = query.speaker or query.looks_up
    kept = []
    for match in given:
        original = facts.get(match.record.id)
        if original and original.size < match.size / 2:
            original = None
        if match.record.role == "assistant" and not wants_replies:
            original = at_position.get((match.record.conversation, match.position - 1))
        if not (original and original.shares.keys() >= match.shares.keys()):
            kept.append(match)
    return kept
