"""Turns words into terms: what to ask the index for, and how much it says that a record holds it."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from ..base.text import HAN, HANGUL, is_unspaced
from ..language.lexicon import UNLISTED_RANK, Language
from ..language.spelling import comparable, is_letter, is_lossy, pointed, spellings
from . import cues, word_forms
from .cues import Cue
from .word_forms import MIN_STEM, bare_forms, stem_of

EMPTY_RANK = 100  # A word this frequent says nothing about a subject.
COMMON = 0.3  # of `information`
LEAST_WEIGHT = 0.4
REQUEST_WEIGHT = 0.2
UNLISTED_INFORMATION = 0.8  # English alone has a list long enough to show that a word is rare.
NAME_INFORMATION = 0.8
NUMBER_INFORMATION = 0.2  # for each digit
GUESS_INFORMATION = 0.7
CHARACTER_SHARE = 0.5
PART_SHARE = 0.5
PHRASE_WEIGHT = 0.3

_FINAL_LETTERS = str.maketrans("ךםןףץ", "כמנפצ")


@dataclass(frozen=True)
class Term:
    forms: tuple[str, ...]  # for the index; one that ends in `*` is a prefix
    starts: tuple[str, ...]  # what its forms start with, in comparable text
    information: float = 1  # from 0 for a word of every text, to 1 for a rare one
    weight: float = 1
    related: tuple[str, ...] = ()
    name: bool = False  # capitalised within a sentence
    guessed: bool = False  # perhaps no word of the subject, so it means nothing if no record holds it
    joins: tuple[str, ...] = ()  # the words of a phrase

    @property
    def common(self) -> bool:
        return self.information < COMMON

    @property
    def lossy(self) -> bool:
        return is_lossy(self.starts[0])

    def places(self, text: str, *, related: bool = False) -> Iterator[int]:
        """Where a comparable text seems to hold it. The index is the judge of whether it does."""
        for start in (form.rstrip("*")[:5] for form in self.related) if related else self.starts:
            place, glued = text.find(start), is_unspaced(start)
            while place >= 0:
                if glued or not is_letter(text, place - 1):
                    yield place
                place = text.find(start, place + len(start))


def _information(rank: int) -> float:
    return min(max(math.log(rank / EMPTY_RANK) / math.log(UNLISTED_RANK / EMPTY_RANK), 0), 1)


def _weight(information: float) -> float:
    return LEAST_WEIGHT + (1 - LEAST_WEIGHT) * min(information / 0.6, 1)


def is_function_word(word: str, languages: Sequence[Language]) -> bool:
    return any(word in language.function_words for language in languages)


def is_request_word(word: str, language: Language) -> bool:
    return any(word in cues.of(cue, (language,)) for cue in (Cue.REQUEST, Cue.ADVICE, Cue.QUESTION))


@lru_cache(maxsize=4096)
def word_term(word: str, languages: tuple[Language, ...], *, name: bool = False) -> Term:
    """`word` is in lower case, with the accents that a stemmer needs."""
    plain = comparable(word)
    if not plain.isalpha() and not is_lossy(plain):
        information = min(NUMBER_INFORMATION * len(plain), 1)
        return Term((plain,), (plain,), information, _weight(max(information, 0.3)))
    own = [language for language in languages if word[0] in language.letters] or languages[:1]
    stem = stem_of(word, own)
    ranks = [min(language.rank(form) for language in own) for form in (plain, stem, f"{stem}e")]
    information = (_information(ranks[0]) + _information(min(ranks))) / 2  # A rare form of a frequent word is between.
    information = information if own[0].code == "en" else min(information, UNLISTED_INFORMATION)
    information = max(information, NAME_INFORMATION) if name else information
    if is_request_word(plain, own[0]):
        return Term((plain,), (plain,), 0, REQUEST_WEIGHT, guessed=True)
    related = word_forms.RELATED_WORDS.get(plain, ())
    if own[0].code == "en":  # The index stems English itself.
        forms = word_forms.FORMS.get(plain, (plain,))
        starts = (stem, *(form for form in forms if form != plain))
        if information == 1 or name:
            forms = (*forms, *spellings(plain)[1:])
        if len(plain) >= 7 and information >= COMMON:  # Its relatives mostly start the same: "painter", "painting".
            related += (f"{plain[: max(5, len(plain) - 3)]}*",)
    else:
        forms, starts = _inflected(word, own)
    return Term(forms, starts, information, _weight(information), related, name)


def _inflected(word: str, languages: Sequence[Language]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    words = bare_forms(word, languages[0])
    stems = [stem_of(each, languages) for each in words]
    stems += [stem.translate(_FINAL_LETTERS) for stem in stems]
    prefixes = ("", *cues.of(Cue.PREFIX, (languages[0],)))
    forms = [form for each in words for form in (*spellings(comparable(each)), *pointed(each))]
    starts = list(dict.fromkeys(prefix + stem for stem in stems for prefix in prefixes))
    for stem in dict.fromkeys(stems):
        # Without its vowel signs, a stem is a few letters, each of which starts many words.
        ending = "*" if len(stem) >= MIN_STEM and not is_lossy(stem) else ""
        forms += [f"{prefix}{spelling}{ending}" for spelling in spellings(stem)[:8] for prefix in prefixes]
    return tuple(dict.fromkeys(forms)), tuple(starts)


def compound_term(parts: Sequence[str], written: str) -> Term:
    """An identifier or a dotted number, in any style: `retry_delay` is `retryDelay`."""
    joined = () if any(map(str.isdigit, parts)) else ("".join(parts),)
    size = sum(map(len, parts))
    starts = (written, *joined, *(mark.join(parts) for mark in "_- "))
    return Term((" ".join(parts), *joined), tuple(dict.fromkeys(starts)), min(size / 8, 1), guessed=True)


def part_term(part: str, languages: tuple[Language, ...]) -> Term:
    term = word_term(part, languages)
    return replace(term, weight=term.weight * PART_SHARE, information=term.information * PART_SHARE, guessed=True)


def phrase_term(first: str, second: str) -> Term:
    """Two words side by side say more than apart, and may be one identifier."""
    forms = (f"{first} {second}", f"{first}{second}*")
    return Term(forms, (forms[0], first + second), PHRASE_WEIGHT, PHRASE_WEIGHT, guessed=True, joins=(first, second))


def run_terms(run: str, languages: Sequence[Language]) -> Iterator[Term]:
    """With no dictionary to find words by, any two characters may be one, and so may a single Han."""
    language = languages[0]
    if re.match(f"[{HANGUL}]", run):  # Korean has spaces, and a word's stem comes first.
        endings = [ending for ending in cues.phrases(Cue.ENDING, "ko") if run.endswith(ending) and run != ending]
        run = run.removesuffix(max(endings, key=len, default=""))
        grammar = [all(_grammar(run, language))] * len(run)
    else:
        grammar = _grammar(run, language)
    if len(run) == 1 and not grammar[0]:
        yield _unspaced_term(run, language, 1)
        return
    for place, pair in enumerate(map("".join, pairwise(run))):
        if (plain := 2 - grammar[place] - grammar[place + 1]) and pair not in language.function_words:
            yield _unspaced_term(pair, language, plain / 2)
    for place, char in enumerate(run):
        if re.match(f"[{HAN}]", char) and not grammar[place]:
            alone = all(grammar[near] for near in (place - 1, place + 1) if 0 <= near < len(run))
            yield _unspaced_term(char, language, 1 if alone else CHARACTER_SHARE)


def _grammar(run: str, language: Language) -> list[bool]:
    """For each character, whether it is in a function word. The longest known word wins."""
    marks: list[bool] = []
    while (place := len(marks)) < len(run):
        pieces = (run[place : place + size] for size in (4, 3, 2))
        word = next((piece for piece in pieces if language.rank(piece) < UNLISTED_RANK), run[place])
        marks += [word in language.function_words] * len(word)
    return marks


def _unspaced_term(text: str, language: Language, share: float) -> Term:
    rank = language.rank(text)
    guessed = len(text) == 2 and rank == UNLISTED_RANK
    information = share * (GUESS_INFORMATION if guessed else _information(rank))
    related = word_forms.RELATED_WORDS.get(text, ())
    return Term((text,), (text,), information, share * _weight(information / share), related, guessed=guessed)
