"""Phrases that say what a message is doing, whatever it is about. No public data has these; they are model-written."""

import re
from collections.abc import Iterable
from enum import StrEnum
from functools import cache, lru_cache
from pathlib import Path

from .lexicon import Language
from .spelling import comparable, is_unspaced

PATH = Path(__file__).with_name("cues.txt")
# `\b` takes a vowel sign for the end of a word, and CJK characters for more of it.
_IN_WORD = "0-9a-z\u00c0-\u0963\u0966-\u0dff"
_START, _END = f"(?<![{_IN_WORD}])", f"(?![{_IN_WORD}])"
_ARABIC_PUNCTUATION = "\u060c\u061b\u061f"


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
    listed = _table().get((code, cue), "")
    return tuple(filter(None, (listed if cue in (Cue.STATEMENT, Cue.CHANGE) else comparable(listed)).split(", ")))


def phrase_pattern(listed: Iterable[str]) -> str:
    """Matches the longest of these phrases, as whole words where the script has them."""
    ordered = sorted(listed, key=len, reverse=True)
    glued = [re.escape(phrase) for phrase in ordered if any(map(is_unspaced, phrase))]
    spaced = [re.escape(phrase) for phrase in ordered if not any(map(is_unspaced, phrase))]
    words = "|".join(spaced).replace(r"\*", f"[{_IN_WORD}]*")
    ends = f"(?:{_END}|(?=[{_ARABIC_PUNCTUATION}]))"
    return "|".join(glued + [f"{_START}(?:{words}){ends}"] * bool(spaced)) or "(?!)"


@lru_cache(maxsize=256)
def pattern(cue: Cue, languages: tuple[Language, ...]) -> re.Pattern[str]:
    """Finds a cue in comparable text."""
    return re.compile(
        phrase_pattern(comparable(each) for language in languages for each in phrases(cue, language.code))
    )
