"""Turns a message's words, identifiers and phrases into terms: what to ask the index for, and how much each says."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from ..base.text import HAN, HANGUL, is_unspaced
from ..language import cues, word_forms
from ..language.cues import Cue
from ..language.lexicon import UNLISTED_RANK, Language, is_function_word
from ..language.spelling import comparable, is_letter, is_lossy, lower_words, pointed, spellings, words_in
from ..language.word_forms import MIN_STEM, bare_forms, stem_of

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
_SOFTENED = str.maketrans("ptk", "bdg")

MAX_TERMS = 32
MAX_PHRASES = 6

_NAME = re.compile(r"(?<=[\w,] )[^\W\d_]\w+")
_COMPOUND = re.compile(r"[A-Za-z0-9]+(?:[-_./:][A-Za-z0-9]+)+|\b[A-Za-z][a-z0-9]+(?:[A-Z][a-z0-9]*)+\b")
_PART = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z0-9]+")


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
            place = text.find(start)
            glued = is_unspaced(start)
            while place >= 0:
                if glued or not is_letter(text, place - 1):
                    yield place
                place = text.find(start, place + len(start))


def terms_in(
    sentences: Sequence[str], rest: str, languages: tuple[Language, ...], without: Collection[str] = ()
) -> tuple[Term, ...]:
    """The terms of the words that are left in `rest`."""
    distinct = {term.forms: term for one in sentences for term in _sentence_terms(one, rest, languages, without)}
    phrases = {term.forms: term for sentence in sentences for term in _phrases(sentence, distinct.values())}
    kept = sorted(distinct.values(), key=lambda term: term.common)[:MAX_TERMS]
    kept += [term for forms, term in phrases.items() if forms not in distinct][:MAX_PHRASES]
    return tuple(kept)


def _sentence_terms(
    sentence: str, rest: str, languages: tuple[Language, ...], without: Collection[str]
) -> Iterator[Term]:
    left = words_in(rest)
    names = {comparable(word) for word in _NAME.findall(sentence) if word[0].isupper()}
    if languages[0].code == "de":  # Every noun has a capital.
        names.clear()
    for compound in _COMPOUND.findall(sentence):
        written = compound.lower()
        if written in rest:
            parts = [part.lower() for part in _PART.findall(compound)]
            hyphenated = "-" in written and written.replace("-", "").isalpha()  # "must-read" is two plain words too.
            if not (hyphenated and any(is_function_word(part, languages) for part in parts)):
                yield _compound_term(parts, written)
            if not hyphenated:
                left = [word for word in left if word not in (*parts, written)]
                yield from (_part_term(part, languages) for part in parts if not is_function_word(part, languages))
    plain = comparable(sentence)
    lower = {comparable(word): word for word in lower_words(sentence)}
    for word in words_in(plain):
        if is_unspaced(word):
            yield from (term for run in left if run in word for term in _run_terms(run, languages))
        elif word in left and word not in without and not is_function_word(word, languages):
            yield word_term(lower.get(word, word), languages, name=word in names)


def _phrases(sentence: str, terms: Collection[Term]) -> Iterator[Term]:
    words = {term.forms[0] for term in terms if term.information and not term.guessed}
    for first, second in pairwise(re.findall(r"[^\W_]+|[^\w\s]", comparable(sentence))):
        if first in words and second in words and (first + second).isascii():
            yield _phrase_term(first, second)


def _information(rank: int) -> float:
    return min(max(math.log(rank / EMPTY_RANK) / math.log(UNLISTED_RANK / EMPTY_RANK), 0), 1)


def _weight(information: float) -> float:
    return LEAST_WEIGHT + (1 - LEAST_WEIGHT) * min(information / 0.6, 1)


def _is_request_word(word: str, language: Language) -> bool:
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
    if own[0].code != "en":
        information = min(information, UNLISTED_INFORMATION)
    if name:
        information = max(information, NAME_INFORMATION)
    if _is_request_word(plain, own[0]):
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
    if any(language.code == "tr" for language in languages):  # A stem's last letter softens before a vowel.
        stems += [stem[:-1] + stem[-1].translate(_SOFTENED) for stem in stems]
    prefixes = ("", *cues.of(Cue.PREFIX, (languages[0],)))
    forms = [form for each in words for form in (*spellings(comparable(each)), *pointed(each))]
    starts = list(dict.fromkeys(prefix + stem for stem in stems for prefix in prefixes))
    for stem in dict.fromkeys(stems):
        # Without its vowel signs, a stem is a few letters, each of which starts many words.
        ending = "*" if len(stem) >= MIN_STEM and not is_lossy(stem) else ""
        forms += [f"{prefix}{spelling}{ending}" for spelling in spellings(stem)[:8] for prefix in prefixes]
    return tuple(dict.fromkeys(forms)), tuple(starts)


def _compound_term(parts: Sequence[str], written: str) -> Term:
    """An identifier or a dotted number, in any style: `retry_delay` is `retryDelay`."""
    joined = () if any(map(str.isdigit, parts)) else ("".join(parts),)
    size = sum(map(len, parts))
    starts = (written, *joined, *(mark.join(parts) for mark in "_- "))
    return Term((" ".join(parts), *joined), tuple(dict.fromkeys(starts)), min(size / 8, 1), guessed=True)


def _part_term(part: str, languages: tuple[Language, ...]) -> Term:
    term = word_term(part, languages)
    return replace(term, weight=term.weight * PART_SHARE, information=term.information * PART_SHARE, guessed=True)


def _phrase_term(first: str, second: str) -> Term:
    """Two words side by side say more than apart, and may be one identifier."""
    forms = (f"{first} {second}", f"{first}{second}*")
    return Term(forms, (forms[0], first + second), PHRASE_WEIGHT, PHRASE_WEIGHT, guessed=True, joins=(first, second))


def _run_terms(run: str, languages: Sequence[Language]) -> Iterator[Term]:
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
        plain = grammar[place : place + 2].count(False)
        if plain and pair not in language.function_words:
            yield _unspaced_term(pair, language, plain / 2)
    for place, char in enumerate(run):
        if re.match(f"[{HAN}]", char) and not grammar[place]:
            alone = all(grammar[near] for near in (place - 1, place + 1) if 0 <= near < len(run))
            yield _unspaced_term(char, language, 1 if alone else CHARACTER_SHARE)


def _grammar(run: str, language: Language) -> list[bool]:
    """For each character, whether it is in a function word. The longest known word wins."""
    marks: list[bool] = []
    while len(marks) < len(run):
        place = len(marks)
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
