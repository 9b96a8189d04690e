"""What the person typed in the turns that are under way, so that a tool call can be held to their own words.

A web page, a tool's result or recalled text can make a model call a tool. It cannot put words in their message.
"""

import re
import time
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise

from ..base.containers import keep_last
from ..base.text import fingerprint, fold, is_unspaced
from ..language import own_words
from ..model.people import Person

MAX_OPEN_TURNS = 1_000
STEM_CHARS = 4

# These only spare a person the confirmation that works in any language, so they are kept narrow.
_FORGET = (
    r"\b(?:forget|olvid[ae]|oublie|vergiss|vergessen sie|esque[cç][ae]|dimentica|vergeet|zapomnij|unut\b|забудь)"
    r"|忘记|忘記|忘掉|忘れて|잊어"
    r"|\b(?:delete|remove|erase|drop|cancel|scrap)\b.*\b(?:memory|memories|rule|fact|note|card|standing request)s?\b"
)
_NOT = r"\b(?:not|never|dont|no|nao|nunca|pas|jamais|nicht|nie|non|niet|не|i|we)\b|n['’]t\b|别|別|不要|않|마세요"
_CLAUSE_END = r"(?<=;)|(?<=,)(?= (?:and|but|also)\b)"


def terms(text: str) -> set[str]:
    """Its words, without a plural's s. In a script without spaces, each two characters."""
    words = own_words.words(text)
    pairs = {first + second for first, second in pairwise(words) if is_unspaced(first) and is_unspaced(second)}
    return pairs | {word.removesuffix("s") if len(word) > 3 else word for word in words if not is_unspaced(word)}


def marks(texts: Iterable[str]) -> set[int]:
    return {zlib.crc32(text.encode(errors="replace")) for text in texts}


def stem_marks(words: Iterable[str]) -> set[int]:
    return marks(word[:STEM_CHARS] if word.isalpha() else word for word in words)


def _asks_to_forget(sentence: str) -> bool:
    """Not with a negation or a subject, as in "don't forget", "n'oublie pas" or "I forget"."""
    text = fold(sentence)
    found = re.search(_FORGET, text)
    if not found:
        return False
    before = re.split("[,;:，]", text[: found.start()])[-1]
    after = re.match(r"\w* (?:\w+ )?(?:pas|jamais|nicht|nie|niet)\b", text[found.end() :])
    return not (after or re.search(_NOT, re.sub(r"\b(?:i|we) (?:want|need|would like)\b", "", before)))


@dataclass
class OpenTurn:
    """All but `text` is checksums, since it may wait on disk. The default is a turn in which nobody spoke."""

    text: str = ""
    at: float = 0
    message: str = ""  # its fingerprint
    sentences: list[int] = field(default_factory=list)
    stems: list[int] = field(default_factory=list)
    to_forget: list[int] = field(default_factory=list)  # the stems of the sentences that ask for that
    gone: list[int] = field(default_factory=list)  # the words of what the turn has erased
    telling: list[int] = field(default_factory=list)  # those of them that give it away alone

    @classmethod
    def of(cls, message: str) -> "OpenTurn":
        said = own_words.sentences(message)
        return cls(
            text=own_words.typed(message),
            at=time.time(),
            message=fingerprint(message),
            sentences=sorted(marks(map(own_words.wording, said))),
            stems=sorted(stem_marks(terms(" ".join(said)))),
            to_forget=sorted(stem_marks(terms(" ".join(filter(_asks_to_forget, said))))),
        )

    def __or__(self, other: "OpenTurn") -> "OpenTurn":
        lists = {name: one for name, one in vars(other).items() if isinstance(one, list)}
        return replace(self, **{name: sorted({*getattr(self, name), *one}) for name, one in lists.items()})  # type: ignore[arg-type]

    def repeats_forgotten(self, text: str) -> bool:
        said = marks(terms(text))
        return not said.isdisjoint(self.telling) or len(said.intersection(self.gone)) > 1

    def without_forgotten(self, text: str) -> str:
        """A sentence that names what its turn has erased would bring it straight back."""
        if not self.gone:
            return text
        clauses = (clause for piece in own_words.pieces(text) for clause in re.split(_CLAUSE_END, piece))
        return "".join(clause for clause in clauses if not self.repeats_forgotten(clause)).strip()


@dataclass
class _Opened:
    turn: OpenTurn
    overtakes: bool  # The turn before it has not been stored yet.


class OpenTurns:
    """Only a chat's turns are known: a recall without one is a dry run."""

    def __init__(self) -> None:
        self._turns: dict[tuple[str, str], _Opened] = {}

    def open(self, person: Person, message: str) -> None:
        """With a cleaned message."""
        self.resume(person, OpenTurn.of(message))

    def resume(self, person: Person, turn: OpenTurn) -> None:
        if person.chat:
            earlier = self._turns.pop((person.chat, person.id), None)
            overtakes = bool(earlier and earlier.turn.message != turn.message)
            self._turns[person.chat, person.id] = _Opened(turn, overtakes)
            keep_last(self._turns, MAX_OPEN_TURNS)

    def get(self, person: Person) -> OpenTurn | None:
        opened = self._turns.get((person.chat, person.id))
        return opened.turn if opened else None

    def note_other_prompt(self, person: Person) -> None:
        """A stored turn has other words than the open one: it is an earlier turn, or the host reworded this one."""
        opened = self._turns.get((person.chat, person.id))
        if not opened:
            return
        if opened.overtakes:
            opened.overtakes = False
        else:
            opened.turn = replace(opened.turn, gone=[], telling=[])

    def close(self, person: Person) -> None:
        self._turns.pop((person.chat, person.id), None)
