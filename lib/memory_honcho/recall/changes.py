"""Leaves out what the person has since changed, going by their words alone. A learner does this for facts."""

import re
from collections.abc import Sequence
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

_CLAUSE_END = re.compile(r"[,;:，；：] ?")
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


def without_superseded(matches: Sequence[Match], query: Query) -> tuple[list[Match], list[LeftOut]]:
    """A message loses the sentences that a later one of these has changed, and goes if it matched by those alone."""
    changes = [_Change(match, query.languages) for match in matches if match.statement == "change"]
    kept, left_out = [], []
    for match in matches:
        later = [change for change in changes if change.follows(match)]
        is_at_hand = match.record.kind == "message" and match.size <= PREVIEW_CHARS
        sentences = SENTENCE.findall(match.record.text) if later and is_at_hand else []
        stale = [one for one in sentences if any(change.supersedes(one) for change in later)]
        rest = [one for one in sentences if one not in stale]
        if not stale:
            kept.append(match)
        elif not rest or (_has_term(stale, query) and not _has_term(rest, query)):
            left_out.append(LeftOut(match, "changed later"))
        else:
            text = " ".join(one.strip() if one in rest else ELLIPSIS for one in sentences)
            kept.append(replace(match, record=replace(match.record, text=text)))
    return kept, left_out


def _has_term(sentences: Sequence[str], query: Query) -> bool:
    plain = comparable(" ".join(sentences))
    return any(True for term in query.terms for _ in term.places(plain))
