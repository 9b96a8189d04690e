"""The forms that a word takes in a sentence, by Snowball's stemmers."""

import os
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from . import cues
from .cues import Cue
from .lexicon import Language
from .spelling import comparable

MIN_STEM = 3
# Where Snowball has no stemmer under a language's code, its closest.
_STEMMERS = {"nb": "no", "sh": "sr", "sk": "cs", "sl": "sr", "ms": "id", "bg": "ru", "mk": "ru"}
_stemming = threading.Lock()  # A stemmer keeps the word that it works on.


@cache
def _stemmer(code: str) -> Any:
    try:
        import Stemmer

        return Stemmer.Stemmer(_STEMMERS.get(code, code))
    except (ImportError, KeyError):  # A host's update may have removed it.
        return None


def _stems(word: str, language: Language) -> Iterator[str]:
    plain, endings = comparable(word), list(cues.of(Cue.ENDING, (language,)))
    if stemmer := _stemmer(language.code):
        with _stemming:
            stem = comparable(stemmer.stemWord(word))
        # A stem may differ from its word at the end ("happi"), or leave out its start.
        yield stem if stem in plain else os.path.commonprefix([stem, plain])  # noqa: RUF071 - these are no paths
    elif not endings:
        yield plain[: max(4, len(plain) - 2)]
    yield from (plain.removesuffix(ending) for ending in endings if plain.endswith(ending))


def stem_of(word: str, languages: Sequence[Language]) -> str:
    """What the forms of a lower-case word start with, as comparable text."""
    plain = comparable(word)
    stems = (stem for language in languages for stem in _stems(word, language) if plain.startswith(stem))
    return min((stem for stem in stems if len(stem) >= MIN_STEM), key=len, default=plain)


def bare_forms(word: str, language: Language) -> list[str]:
    """The word, and what is left without an article or a preposition that may be glued to its start."""
    glued = (prefix for prefix in cues.of(Cue.PREFIX, (language,)) if word.startswith(prefix))
    return [word, *(word[len(prefix) :] for prefix in glued if len(word) - len(prefix) >= MIN_STEM)]
