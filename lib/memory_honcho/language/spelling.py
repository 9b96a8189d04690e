"""The spellings of a word that a reader takes for the same, and that the index keeps apart.

The index keeps words as they were written, and a query asks it for each spelling.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import combinations, islice

from ..base.text import UNSPACED, fold

MAX_SPELLINGS = 24
MAX_CUTS = 128

# Letters that no normal form takes apart, and those that keyboards and habits swap.
_VARIANTS = {"d": "đ", "o": "ø", "l": "ł", "i": "ı", "ا": "أإآ", "ه": "ة", "ي": "یى", "ك": "ک"}
_OPTIONAL_MARKS = "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u064b-\u065f\u0670"
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0dff"
_SAME = str.maketrans(
    {variant: letter for letter, variants in _VARIANTS.items() for variant in variants} | {"’": "'", "\u200c": " "}
)
_OPTIONAL = re.compile(f"[{_OPTIONAL_MARKS}]")
_ABJAD = re.compile("[\u05d0-\u05ea\u0620-\u06d3]+")
_LOSSY = re.compile(f"[{_VOWEL_SIGNS}\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff]")
_SYMBOL_NAMES = re.compile(r"\b([a-z])(\+\+|#)")

# Its group is a word of a spaced script.
_WORD = rf"[{UNSPACED}]+|((?:[^\W_{UNSPACED}]|[\u0300-\u036f{_VOWEL_SIGNS}{_OPTIONAL_MARKS}])+)"


def comparable(text: str) -> str:
    """One spelling for all: without case, accents, strokes or optional vowels."""
    text = searchable(text)
    return text if text.isascii() else _OPTIONAL.sub("", text).translate(_SAME)


def words_in(text: str) -> list[str]:
    """Where a script has no spaces, a whole run of it is one."""
    return [found[0] for found in re.finditer(_WORD, text)]


def is_letter(text: str, place: int) -> bool:
    """Whether a word of a spaced script goes on at this place."""
    if not 0 <= place < len(text):
        return False
    char = text[place]
    if char.isascii():
        return char.isalnum()
    found = re.match(_WORD, char)
    return bool(found and found[1])


def is_lossy(word: str) -> bool:
    """Whether the index drops this script's vowel signs, and so finds other words too."""
    return not word.isascii() and bool(_LOSSY.search(word))


def spellings(word: str) -> list[str]:
    """Of a comparable word, itself first. A word takes its variants from one alphabet, so few letters vary."""
    places = [(place, variant) for place, letter in enumerate(word) for variant in _VARIANTS.get(letter, "")]
    found = [word]
    for count in (1, 2, 3):
        for changes in islice(combinations(places, count), 10 * MAX_SPELLINGS):
            swaps = dict(changes)
            if len(swaps) == count and (not word.isascii() or len(set(swaps.values())) == 1):
                found.append("".join(swaps.get(place, letter) for place, letter in enumerate(word)))
    return found[:MAX_SPELLINGS]


def pointed(word: str) -> Iterator[str]:
    """The index ends a word at each optional vowel, so a pointed word is there in pieces."""
    word = _OPTIONAL.sub("", word)
    if _ABJAD.fullmatch(word):
        gaps = range(1, len(word))
        # Text is pointed fully or hardly at all.
        counts = sorted(gaps, key=lambda count: min(count, len(word) - 1 - count))
        for cuts in islice((cuts for count in counts for cuts in combinations(gaps, count)), MAX_CUTS):
            yield " ".join(word[start:end] for start, end in zip((0, *cuts), (*cuts, None), strict=True))


def searchable(text: str) -> str:
    """Text as it is indexed, but for the spaces between CJK characters."""
    text = fold(text)
    if "++" in text or "#" in text:
        text = _SYMBOL_NAMES.sub(lambda name: name[1] + ("sharp" if name[2] == "#" else "plusplus"), text)
    return text


def lower_words(text: str) -> list[str]:
    return words_in(unicodedata.normalize("NFKC", text).replace("İ", "i").lower())
