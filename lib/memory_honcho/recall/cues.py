"""Phrases that say what a message is doing, whatever it is about. No public data has these; they are model-written."""

from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from functools import cache, lru_cache
from pathlib import Path

from ..base.text import is_unspaced
from ..language.lexicon import Language
from ..language.spelling import comparable, is_letter

# Finds listed phrases in comparable text. A regular expression would take longer to compile than a recall takes.


class Phrases:
    """Whole words, where the script has them. A phrase that ends in `*` may have any ending."""

    def __init__(self, listed: Iterable[str]) -> None:
        longest_first = sorted(dict.fromkeys(listed), key=len, reverse=True)
        self._open_ended = {phrase.rstrip("*"): phrase.endswith("*") for phrase in longest_first}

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
        for phrase in [phrase for phrase in self._open_ended if phrase in text]:
            start = -1
            while (start := text.find(phrase, start + 1)) >= 0:
                end = start + len(phrase)
                while self._open_ended[phrase] and is_letter(text, end):
                    end += 1
                if is_unspaced(phrase) or not (is_letter(text, start - 1) or is_letter(text, end)):
                    yield start, end


PATH = Path(__file__).with_name("cues.txt")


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
