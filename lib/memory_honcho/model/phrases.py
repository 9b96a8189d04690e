"""The one meaning of "holds this text": for the preview, the erasure, the tombstones and what comes from Honcho.

A phrase is known by its digest, so it can still be found once its text has been forgotten.
"""

import unicodedata
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..base.text import digest, excerpt, is_unspaced, one_line, plain

CONTEXT_CHARS = 40


class Phrase(NamedTuple):
    mark: str
    hint: int
    length: int
    whole_word: bool = False


class Occurrence(NamedTuple):
    """`start` and `end` count in the plain text."""

    start: int
    end: int
    inside_word: bool
    phrase: Phrase


def _spellings(text: str) -> list[str]:
    """Case folding keeps Turkish ı apart from I. Released digests have it that way, so both forms are used."""
    text = plain(text)
    return [text, text.replace("ı", "i")] if "ı" in text else [text]


def _hint(char: str) -> int:
    """Eight bits of a phrase's first character: enough to skip most places, too few to reveal it."""
    return zlib.crc32(char.encode(errors="surrogatepass")) & 0xFF


def _continues_word(text: str, place: int) -> bool:
    pair = text[place - 1 : place + 1] if 0 < place < len(text) else " "
    return all(unicodedata.category(char)[0] in "LMN" and not is_unspaced(char) for char in pair)


def has_a_letter_at_an_end(text: str) -> bool:
    """Letters may be part of a word that means something else, but an account's digits still give it away."""
    text = plain(text)
    return any(unicodedata.category(char)[0] in "LM" and not is_unspaced(char) for char in (text[0], text[-1]))


class Matcher:
    def __init__(self, phrases: Iterable[Phrase], known: str = "") -> None:
        self.phrases = tuple(phrases)
        self._known = known
        self._by_hint: dict[int, dict[int, dict[str, Phrase]]] = {}
        for phrase in self.phrases:
            self._by_hint.setdefault(phrase.hint, {}).setdefault(phrase.length, {})[phrase.mark] = phrase

    @classmethod
    def of(cls, text: str, *, whole_word: bool = False) -> "Matcher":
        forms = _spellings(text)
        return cls((Phrase(digest(form), _hint(form[0]), len(form), whole_word) for form in forms), forms[-1])

    def matches(self, text: str) -> list[Occurrence]:
        """In order, and one for each place."""
        forms = _spellings(text) if self.phrases else []
        if not forms or self._known not in forms[-1]:  # With the text at hand, most need no digest.
            return []
        found = sorted(match for form in forms for match in self._scan(form))
        return list({match[:2]: match for match in found}.values())

    def _scan(self, text: str) -> Iterator[Occurrence]:
        for char in set(text):
            for length, phrases in self._by_hint.get(_hint(char), {}).items():
                start = text.find(char)
                while 0 <= start <= len(text) - length:
                    if phrase := phrases.get(digest(text[start : start + length])):
                        inside = _continues_word(text, start) or _continues_word(text, start + length)
                        if not (inside and phrase.whole_word):
                            yield Occurrence(start, start + length, inside, phrase)
                    start = text.find(char, start + 1)


def in_context(text: str, match: Occurrence) -> tuple[str, str]:
    """The match as it was written: in brackets within its word, and among the words around it."""

    def reaching(length: int) -> int:
        return bisect_left(range(len(text)), length, key=lambda end: len(plain(text[:end])))

    start = reaching(match.start + 1) - 1
    end = reaching(match.end)
    first = max(start - CONTEXT_CHARS, 0)
    last = min(end + CONTEXT_CHARS, len(text))
    word_start = next((place for place in range(start, first, -1) if not _continues_word(text, place)), first)
    word_end = next((place for place in range(end, last) if not _continues_word(text, place)), last)
    word = f"{text[word_start:start]}[{text[start:end]}]{text[end:word_end]}"
    return one_line(word), one_line(excerpt(text, first, last))
