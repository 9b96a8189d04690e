"""Each language's frequent words, function words and date words, and which languages a text may be in."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

from ..base.text import is_unspaced
from .spelling import comparable

PATH = Path(__file__).with_name("lexicon.txt")
SAMPLE_WORDS = 24
MAX_LANGUAGES = 3
UNLISTED_RANK = 10_000
# In powers of ten: how much less likely than the best a language may be, and still count.
MARGIN = 0.8
# The first and last character of each. Chinese is last, because the others use its characters too.
OWN_SCRIPTS = {"ko": ("\uac00", "\ud7a3"), "ja": ("\u3041", "\u30ff"), "zh": ("\u3400", "\u9fff")}


@dataclass(frozen=True, eq=False)
class Language:
    code: str
    _fields: dict[str, bytes]  # Nothing is decoded until it is used: a hook starts a process for each prompt.

    @cached_property
    def letters(self) -> frozenset[str]:
        return frozenset(self._fields["letters"].decode())

    @cached_property
    def function_words(self) -> frozenset[str]:
        return frozenset(self._fields["function"].decode().split())

    @cached_property
    def dates(self) -> dict[str, str]:
        return dict(json.loads(self._fields["dates"]))

    def most_frequent(self, count: int) -> list[str]:
        return [word.decode() for word in self._fields["frequent"].split(maxsplit=count)[:count]]

    def rank(self, word: str) -> int:
        """How common a word is: 1 for the most frequent, and UNLISTED_RANK for one that is not on the list."""
        frequent = self._fields["frequent"]
        place = frequent.find(f" {word} ".encode())
        if place < 0:
            return UNLISTED_RANK
        return frequent.count(b" ", 0, place + 1)


@cache
def languages() -> dict[str, Language]:
    fields: dict[str, dict[str, bytes]] = {}
    for line in PATH.read_bytes().splitlines():
        if not line.startswith(b"#"):
            code, field, value = line.split(b"\t")
            fields.setdefault(code.decode(), {})[field.decode()] = value
    return {code: Language(code, values) for code, values in fields.items()}


@lru_cache(maxsize=4096)
def _likelihood(language: Language, word: str) -> float:
    """How much likelier this word is in the language than any unlisted one, in powers of ten."""
    if not language.letters.issuperset(word):
        return -1.0
    return max(math.log10(UNLISTED_RANK / language.rank(comparable(word))), 0)


def detect(words: Sequence[str]) -> tuple[Language, ...]:
    """The languages that these lower-case words may be in, the likeliest first. A text may mix scripts."""
    known = languages()
    found: list[Language] = []
    unspaced = "".join(filter(is_unspaced, words))
    for code, (first, last) in OWN_SCRIPTS.items():
        if any(first <= char <= last for char in unspaced):
            found.append(known[code])
            break
    spaced = [word for word in dict.fromkeys(words) if word.isalpha() or not word.isascii()]
    spaced = [word for word in spaced if not is_unspaced(word)]
    for latin in (False, True):
        sample = [word for word in spaced if _is_latin(word[0]) == latin]
        if sample:
            found += _likeliest(sample[:SAMPLE_WORDS], latin)
    return tuple(found) or (known["en"],)


def _is_latin(letter: str) -> bool:
    return letter < "\u0370" or "\u1e00" <= letter < "\u1f00"


def _likeliest(words: Sequence[str], latin: bool) -> list[Language]:
    english = languages()["en"]
    if latin and sum(_likelihood(english, word) > 1 for word in words) >= max(3, 0.6 * len(words)):
        return [english]
    candidates = (language for language in languages().values() if any(w[0] in language.letters for w in words))
    scores = {language: sum(_likelihood(language, word) for word in words) for language in candidates}
    if english in scores:  # It wins a tie: names and technical words are in no list.
        scores[english] += MARGIN / 2
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    if ranked[:1] == [english]:
        return [english]
    return [language for language in ranked[:MAX_LANGUAGES] if scores[language] >= scores[ranked[0]] - MARGIN]


def is_function_word(word: str, languages: Sequence[Language]) -> bool:
    return any(word in language.function_words for language in languages)
