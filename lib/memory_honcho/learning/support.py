"""Whether a chat bears out what a model wrote of it."""

import re
from collections.abc import Sequence

from ..base.text import UNSPACED, count_tokens, fold, plain
from ..language.lexicon import detect, languages
from ..language.own_words import _NAME, _NO_NAMES, RARE_RANK, names_in, typed
from ..language.spelling import comparable, lower_words
from ..model.records import Record

STEM_CHARS = 4
SMALL_RANK = 100  # among a language's words, by frequency
LEAST_QUOTE_TOKENS = 2  # Less, such as "I", is found anywhere.

_WORD = rf"[{UNSPACED}]|\d+|[^\W\d_{UNSPACED}]+"
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")
_SCRIPTS = ("a-z", "\u0370-\u03ff", "\u0400-\u052f", "\u0590-\u05ff", "\u0600-\u06ff", "\u0900-\u0dff", UNSPACED)


def stems(text: str) -> set[str]:
    empty = languages()["en"].function_words
    return {word[:STEM_CHARS] for word in re.findall(_WORD, fold(text)) if word not in empty}


def _comparable(text: str) -> str:
    return plain(text.translate(_TYPOGRAPHY))


def source_of(quote: str, messages: Sequence[Record]) -> Record | None:
    """The last of the people's messages that holds the quote. There is none if two people said it."""
    quote = _comparable(quote).strip("\"'.… ")
    said = [one for one in messages if one.role == "user" and quote in _comparable(one.text)]
    if count_tokens(quote) < LEAST_QUOTE_TOKENS or len({one.peer for one in said}) != 1:
        return None
    return said[-1]


class Support:
    def __init__(self, messages: Sequence[Record], known: Sequence[Record]) -> None:
        said = [one.text for one in messages if one.role == "user"]
        self._said = fold(" ".join(said))
        self._words = set(lower_words(" ".join(said)))
        self._languages = {language for text in said for language in detect(lower_words(text))}
        self._in_chat = stems(" ".join(one.text for one in messages))
        around = [*(fact.text for fact in known), *(f"{one.peer} {one.project}" for one in messages), _NO_NAMES]
        self._theirs = stems(" ".join([*map(typed, said), *around]))
        self._names = self._in_chat | stems(" ".join(around))

    def is_foreign(self, text: str) -> bool:
        """Whether it is in a script, or has the small words of a language, that the person did not use."""
        if any(re.search(f"[{one}]", fold(text)) and not re.search(f"[{one}]", self._said) for one in _SCRIPTS):
            return True
        words = lower_words(text)
        likely = detect(words)
        if not self._languages.isdisjoint(likely):
            return False
        return any(
            likely[0].rank(word) <= SMALL_RANK and all(own.rank(word) > RARE_RANK for own in self._languages)
            for word in map(comparable, set(text.split()).intersection(words) - self._words)
        )

    def is_theirs(self, text: str, said: str, *, is_request: bool) -> bool:
        """Whether it rests on these words of the person's, and not on what a reply or a paste dictated."""
        borrowed = (stems(text) & self._in_chat) - self._theirs
        shared = stems(text) & stems(said)
        if not shared or not stems(names_in(text)) <= self._theirs:
            return False
        if is_request:
            return len(shared) > 2 * len(borrowed)
        # A fact may take a word from the reply, such as "partner" for "we".
        return len(shared) >= 2 * len(borrowed) - 1

    def bears_out(self, text: str) -> bool:
        """It shares a word with the chat, and names nobody and nothing that is new."""
        nouns_have_capitals = any(language.code == "de" for language in self._languages)
        names = set() if nouns_have_capitals else stems(" ".join(_NAME.findall(text)))
        return names <= self._names and not self._in_chat.isdisjoint(stems(text))
