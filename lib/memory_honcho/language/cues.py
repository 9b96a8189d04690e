"""Phrases that say what a message is doing, whatever it is about. No public data has these; they are model-written."""

import re
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

from ..base.text import is_unspaced
from .lexicon import Language, is_function_word
from .spelling import comparable, is_letter, searchable, words_in

PATH = Path(__file__).with_name("cues.txt")
SENTENCE = re.compile(r"[^\n]+?(?:[.!?؟।](?=\s)|[。！？]|$)", re.MULTILINE)
_MARKS_TO_SPACES = bytes(code if bytes([code]).isalnum() else ord(" ") for code in range(256))

# A rule, a preference or a change bears on tasks that share few words with it.
Statement = Literal["", "statement", "change"]


class Phrases:
    """Finds listed phrases in comparable text: as whole words, where the script has them.

    A phrase that ends in `*` may have any ending. To compile a regular expression would take longer than a recall.
    """

    def __init__(self, listed: Iterable[str]) -> None:
        longest_first = sorted(dict.fromkeys(listed), key=len, reverse=True)
        self._open_ended = {phrase.rstrip("*"): phrase.endswith("*") for phrase in longest_first}
        self._by_word: dict[bytes, list[str]] = {}  # each under the longest whole word in it
        self._wordless: list[str] = []
        for phrase in filter(str.isascii, self._open_ended):
            words = _ascii_words(phrase)
            if self._open_ended[phrase]:
                words = words[:-1]
            if words:
                self._by_word.setdefault(max(words, key=len), []).append(phrase)
            else:
                self._wordless.append(phrase)

    def __contains__(self, word: str) -> bool:
        return word in self._open_ended

    def __iter__(self) -> Iterator[str]:
        return iter(self._open_ended)

    def occur_in(self, text: str) -> bool:
        return any(True for _ in self._spans(text))

    def start(self, text: str) -> bool:
        return any(start == 0 for start, _ in self._spans(text))

    def replaced(self, text: str, by: Callable[[str, int], str] = lambda _phrase, _place: " ") -> str:
        """Of phrases that overlap, the first, and then the longest."""
        parts, done = [], 0
        for start, end in sorted(self._spans(text), key=lambda span: (span[0], -span[1])):
            if start >= done:
                parts += [text[done:start], by(text[start:end], start)]
                done = end
        return "".join([*parts, text[done:]])

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        for phrase in self._possible_in(text):
            start = text.find(phrase)
            while start >= 0:
                end = start + len(phrase)
                while self._open_ended[phrase] and is_letter(text, end):
                    end += 1
                if is_unspaced(phrase) or not (is_letter(text, start - 1) or is_letter(text, end)):
                    yield start, end
                start = text.find(phrase, start + 1)

    def _possible_in(self, text: str) -> list[str]:
        """A recall asks this of hundreds of texts. Looking up their words is quicker than seeking each phrase."""
        if not text.isascii():
            return [phrase for phrase in self._open_ended if phrase in text]
        possible = [phrase for phrase in self._wordless if phrase in text]
        for word in self._by_word.keys() & _ascii_words(text):
            possible += self._by_word[word]
        return possible


def _ascii_words(text: str) -> list[bytes]:
    return text.encode().translate(_MARKS_TO_SPACES).split()


class Cue(StrEnum):
    SMALL_TALK = "small talk"  # a message made only of these asks for nothing
    SELF = "self"  # the first person
    REFERRING = "referring"  # leans on the turns before
    TALK = "talk"  # about the conversation, and not its subject
    ANYONE = "anyone"  # a first person that could be anybody
    QUESTION = "question"  # starts one, for those who leave out the question mark
    ADVICE = "advice"  # asks for something that a taste could bear on
    REQUEST = "request"  # how things are asked for, whatever they are
    REPLY = "reply"  # asks for what the assistant said
    OVERVIEW = "overview"  # asks about the whole history
    ABOUT_ME = "about me"
    PICK_UP = "pick up"  # picks up earlier work, in any message
    GO_ON = "go on"  # does so in a clause with no subject of its own
    PAST = "past"  # asks how things used to be
    STATEMENT = "statement"  # a rule or a preference
    CHANGE = "change"
    SINCE = "since"
    PREFIX = "prefix"  # glued to the start of a word
    ENDING = "ending"  # for a language that Snowball has no stemmer for


@cache
def _table() -> dict[tuple[str, str], str]:
    table: dict[tuple[str, str], str] = {}
    code = ""
    for line in PATH.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            code = line.strip("[]")
        elif line and not line.startswith("#"):
            cue, _, listed = line.partition(": ")
            table[code, cue] = f"{table.get((code, cue), '')}, {listed}"
    return table


@cache
def phrases(cue: Cue, code: str) -> tuple[str, ...]:
    """As they are written. One that ends in `*` may have any ending."""
    return tuple(filter(None, _table().get((code, cue), "").split(", ")))


@lru_cache(maxsize=256)
def of(cue: Cue, languages: tuple[Language, ...]) -> Phrases:
    return Phrases(comparable(phrase) for language in languages for phrase in phrases(cue, language.code))


@lru_cache(maxsize=64)
def cue_words(languages: tuple[Language, ...]) -> tuple[str, ...]:
    """The cues that are cheap to look up: a phrase with a function word in it reads half of the index."""
    listed = (each for cue in (Cue.STATEMENT, Cue.CHANGE) for one in languages for each in phrases(cue, one.code))
    return tuple(
        searchable(phrase)
        for phrase in listed
        if not any(is_function_word(word, languages) for word in words_in(comparable(phrase)))
    )


def statement_in(text: str, languages: tuple[Language, ...]) -> Statement:
    plain = comparable(text)
    if of(Cue.CHANGE, languages).occur_in(plain):
        return "change"
    return "statement" if of(Cue.STATEMENT, languages).occur_in(plain) else ""


def statements_in(text: str, languages: tuple[Language, ...]) -> Iterator[str]:
    return (sentence.strip() for sentence in SENTENCE.findall(text) if statement_in(sentence, languages))


def asks(text: str) -> bool:
    end = text[-120:]
    return "?" in end or "？" in end or "؟" in end
