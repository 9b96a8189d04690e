"""Leaves out what the person has since changed, going by their words alone. A learner does this for facts."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ..base.text import ELLIPSIS, is_unspaced
from ..language.cues import SENTENCE, asks, statement_in
from ..language.lexicon import Language, is_function_word
from ..language.spelling import comparable, lower_words
from ..language.word_forms import stem_of
from ..model.match import Match
from ..store.index import PREVIEW_CHARS
from .block import LeftOut
from .finding import believed
from .query import Query
from .ranking import SHORT_CHARS

MAX_SENTENCE_CHARS = 120  # A longer one says several things, and is never cut.
# A statement is amended by one that repeats this share of its long words, if it has this many.
AMENDED_SHARE = 0.5
AMENDED_WORDS = 12

_CLAUSE_END = re.compile(r"[,;:，；：] ?")
_LONG_WORD = re.compile(r"\w{5,}")
_DIGIT = re.compile(r"\d")


class _Change:
    """A message in which the person says that something has changed."""

    def __init__(self, match: Match, languages: tuple[Language, ...]) -> None:
        self.match, self._languages = match, languages
        told = [one for one in SENTENCE.findall(match.record.text) if not asks(one)]
        if match.size > SHORT_CHARS:  # Most of a long message is about other things.
            told = [one for one in told if len(one) <= MAX_SENTENCE_CHARS and statement_in(one, languages) == "change"]
        news = " ".join(told)
        self._subject = self._stems(news)
        self._has_number = bool(_DIGIT.search(news))

    def follows(self, other: Match) -> bool:
        earlier, later = other.record, self.match.record
        is_own_turn = earlier.conversation == later.conversation and other.position == self.match.position + 1
        is_theirs = (earlier.person, earlier.project) == (later.person, later.project)
        return bool(self._subject) and is_theirs and not is_own_turn and earlier.at < believed(later.at)

    def supersedes(self, sentence: str) -> bool:
        """It takes up half of a clause's words: two at least, or one and a new number for its number."""
        if len(sentence) > MAX_SENTENCE_CHARS:
            return False
        for clause in _CLAUSE_END.split(sentence):
            stems = self._stems(clause)
            shared = len(stems & self._subject)
            is_figure = bool(_DIGIT.search(clause))
            if is_figure and not self._has_number:
                continue
            if shared >= max(1 if is_figure else 2, len(stems) / 2):
                return True
        return False

    def _stems(self, text: str) -> set[str]:
        stems: set[str] = set()
        for word in lower_words(text):
            if is_unspaced(word):
                stems.update(word[start : start + 2] for start in range(len(word) - 1))
            elif len(word) > 2 and word.isalpha() and not is_function_word(comparable(word), self._languages):
                stems.add(stem_of(word, self._languages))
        return stems


def up_to_date(given: Sequence[Match], found: Sequence[Match], query: Query) -> tuple[list[Match], list[LeftOut]]:
    """What a later one of those `found` has changed gives its place to that, however low that scored."""
    newest_first = sorted(found, key=lambda match: -believed(match.record.at))
    changes = [_Change(match, query.languages) for match in newest_first if match.statement == "change"]
    long = {match: _long_words(match) for match in newest_first if match.size > MAX_SENTENCE_CHARS}
    kept, left_out = [], []
    waiting = [*given[:1], *_news_of(given[:1], changes), *given[1:]]
    done = set()
    while waiting:
        match = waiting.pop(0)
        if match in done:
            continue
        done.add(match)
        amended = _amendment_of(match, long, query)
        rest, successors = (None, [amended]) if amended else _less_changes(match, changes, query)
        waiting[:0] = successors
        if rest:
            kept.append(rest)
        else:
            left_out.append(LeftOut(match, "changed later"))
    return kept, left_out


def _news_of(best: Sequence[Match], changes: Sequence[_Change]) -> list[Match]:
    """The latest change that has a word of the query in common with the best match. It may say it in other words."""
    return [
        change.match
        for match in best
        for change in changes
        if change.follows(match) and change.match.shares.keys() & match.shares.keys()
    ][:1]


def _less_changes(match: Match, changes: Sequence[_Change], query: Query) -> tuple[Match | None, list[Match]]:
    """What is left of it without the sentences that were changed, unless it matched by those alone; and the changes."""
    later = [change for change in changes if change.follows(match)]
    if not later or match.record.kind != "message" or match.size > PREVIEW_CHARS:
        return match, []
    sentences = SENTENCE.findall(match.record.text)
    stale = {one: change.match for change in reversed(later) for one in sentences if change.supersedes(one)}
    rest = [one for one in sentences if one not in stale]
    if not stale:
        return match, []
    if not rest or (_has_term(stale, query) and not _has_term(rest, query)):
        return None, list(stale.values())
    text = " ".join(one.strip() if one in rest else ELLIPSIS for one in sentences)
    return replace(match, record=replace(match.record, text=text)), list(stale.values())


def _long_words(match: Match) -> set[str]:
    """Roughly those that carry its meaning. To stem every long match would take too long."""
    return set(_LONG_WORD.findall(match.record.text.lower()))


def _amendment_of(match: Match, long: Mapping[Match, set[str]], query: Query) -> Match | None:
    """A long statement that the same speaker made again in a later chat, mostly in the same words and with a change."""
    earlier, words = match.record, long.get(match, set())
    if len(words) < AMENDED_WORDS:
        return None
    for other, other_words in long.items():
        later = other.record
        is_theirs = (earlier.kind, earlier.peer, earlier.project) == (later.kind, later.peer, later.project)
        is_later = believed(later.at) > earlier.at and later.session != earlier.session
        repeats = is_theirs and is_later and len(words & other_words) >= AMENDED_SHARE * len(words)
        if repeats and statement_in(later.text, query.languages) == "change":
            return other
    return None


def _has_term(sentences: Iterable[str], query: Query) -> bool:
    plain = comparable(" ".join(sentences))
    return any(True for term in query.terms for _ in term.places(plain))
