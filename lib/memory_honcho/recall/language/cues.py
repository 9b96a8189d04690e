"""Phrases that say what a message is doing, whatever it is about. No public data has these; they are model-written."""

from enum import StrEnum
from functools import cache, lru_cache
from pathlib import Path

from .lexicon import Language
from .phrase_lists import Phrases
from .spelling import comparable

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
