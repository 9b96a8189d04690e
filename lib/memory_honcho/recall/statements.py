"""Sentences in which a person states a rule, a preference or a change. They bear on tasks that share few words."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from ..language.lexicon import Language
from ..language.spelling import comparable, searchable, words_in
from . import cues
from .cues import Cue
from .gist import SENTENCE
from .terms import is_function_word

Statement = Literal["", "statement", "change"]


@lru_cache(maxsize=64)
def cue_words(languages: tuple[Language, ...]) -> tuple[str, ...]:
    """The cues that are cheap to look up: a phrase with a function word in it reads half of the index."""
    listed = (each for cue in (Cue.STATEMENT, Cue.CHANGE) for one in languages for each in cues.phrases(cue, one.code))
    return tuple(
        searchable(phrase)
        for phrase in listed
        if not any(is_function_word(word, languages) for word in words_in(comparable(phrase)))
    )


def statement_in(text: str, languages: tuple[Language, ...]) -> Statement:
    plain = comparable(text)
    if cues.of(Cue.CHANGE, languages).occur_in(plain):
        return "change"
    return "statement" if cues.of(Cue.STATEMENT, languages).occur_in(plain) else ""


def statements_in(text: str, languages: tuple[Language, ...]) -> Iterator[str]:
    return (sentence.strip() for sentence in SENTENCE.findall(text) if statement_in(sentence, languages))
