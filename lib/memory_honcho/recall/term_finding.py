"""Finds the terms in a message's sentences: its words, identifiers and phrases."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from ..base.text import is_unspaced
from ..language.lexicon import Language
from ..language.spelling import comparable, lower_words, words_in
from .terms import Term, compound_term, is_function_word, part_term, phrase_term, run_terms, word_term

MAX_TERMS = 32
MAX_PHRASES = 6

_NAME = re.compile(r"(?<=[\w,] )[^\W\d_]\w+")
_COMPOUND = re.compile(r"[A-Za-z0-9]+(?:[-_./:][A-Za-z0-9]+)+|\b[A-Za-z][a-z0-9]+(?:[A-Z][a-z0-9]*)+\b")
_PART = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z0-9]+")


def terms_in(
    sentences: Sequence[str], rest: str, languages: tuple[Language, ...], without: Collection[str] = ()
) -> tuple[tuple[Term, ...], tuple[frozenset[int], ...]]:
    """The terms of the words that are left in `rest`, and which of them each sentence has."""
    found = [list(_sentence_terms(sentence, rest, languages, without)) for sentence in sentences]
    distinct = {term.forms: term for terms in found for term in terms}
    phrases = {term.forms: term for sentence in sentences for term in _phrases(sentence, distinct.values())}
    kept = sorted(distinct.values(), key=lambda term: term.common)[:MAX_TERMS]
    kept += [term for forms, term in phrases.items() if forms not in distinct][:MAX_PHRASES]
    places = {term.forms: place for place, term in enumerate(kept)}
    by_sentence = (frozenset(places[term.forms] for term in terms if term.forms in places) for terms in found)
    return tuple(kept), tuple(filter(None, by_sentence))


def _sentence_terms(
    sentence: str, rest: str, languages: tuple[Language, ...], without: Collection[str]
) -> Iterator[Term]:
    left = words_in(rest)
    names = {comparable(word) for word in _NAME.findall(sentence) if word[0].isupper()}
    if languages[0].code == "de":  # Every noun has a capital.
        names.clear()
    for compound in _COMPOUND.findall(sentence):
        if (written := compound.lower()) in rest:
            parts = [part.lower() for part in _PART.findall(compound)]
            hyphenated = "-" in written and written.replace("-", "").isalpha()  # "must-read" is two plain words too.
            if not (hyphenated and any(is_function_word(part, languages) for part in parts)):
                yield compound_term(parts, written)
            if not hyphenated:
                left = [word for word in left if word not in (*parts, written)]
                yield from (part_term(part, languages) for part in parts if not is_function_word(part, languages))
    plain = comparable(sentence)
    lower = {comparable(word): word for word in lower_words(sentence)}
    for word in words_in(plain):
        if is_unspaced(word):
            yield from (term for run in left if run in word for term in run_terms(run, languages))
        elif word in left and word not in without and not is_function_word(word, languages):
            yield word_term(lower.get(word, word), languages, name=word in names)


def _phrases(sentence: str, terms: Collection[Term]) -> Iterator[Term]:
    words = {term.forms[0] for term in terms if term.information and not term.guessed}
    for first, second in pairwise(re.findall(r"[^\W_]+|[^\w\s]", comparable(sentence))):
        if first in words and second in words and (first + second).isascii():
            yield phrase_term(first, second)
