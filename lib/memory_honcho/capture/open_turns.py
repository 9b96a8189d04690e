"""What the user said in the turns that are under way, so that a tool call can be held to their own words.

A web page, a tool's result or recalled text can make a model call a tool. It cannot put words in the user's message.
"""

import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..base.text import UNSPACED, fold
from ..model.identity import Viewer

MAX_OPEN_TURNS = 1_000
MAX_CHARS = 4_000  # of each end of a message; the middle of a longer one is pasted
STEM_CHARS = 4

_WORD = rf"[{UNSPACED}]|[^\W{UNSPACED}]+"
# What a model adds when it writes a request down. None of these can say what is to be done.
_FRAMING = frozenset(
    """a about always an and answer answers any are as ask asked asks assistant be by every for from give he her him his
    i in is it its like likes me message messages my now of on only or please prefer preferred prefers replies reply
    respond response responses s she should that the their them they this to unit units use used user uses using want
    wants when with write you your""".split()
)
_NEGATIONS = frozenset("no not never t don dont avoid stop without".split())
_ASKS_TO_DROP = re.compile(
    r"\b(?:forget|drop|remove|delete|erase|cancel|scrap|stop|no longer|anymore|never ?mind"
    r"|olvid|oubli|vergiss|vergess|esque[cç]|dimentic|забуд|удали)|忘|删|削除|잊|삭제"
)


def _words(text: str) -> set[str]:
    return set(re.findall(_WORD, fold(text)))


def _stems(words: set[str]) -> set[str]:
    return {"not" if word in _NEGATIONS else word[:STEM_CHARS] if word.isalpha() else word for word in words}


def _subject(text: str) -> set[str]:
    return _stems(_words(text) - _FRAMING)


def _marks(stems: Iterable[str]) -> set[int]:
    return {zlib.crc32(stem.encode(errors="replace")) for stem in stems}


@dataclass
class OpenTurn:
    """It has checksums in place of words, since it may wait on disk. The default is a turn in which nobody spoke."""

    spoken: bool = False
    asks_to_drop: bool = False
    said: list[int] = field(default_factory=list)
    subject: list[int] = field(default_factory=list)
    gone: list[int] = field(default_factory=list)  # of what the turn has erased

    @classmethod
    def of(cls, message: str) -> "OpenTurn":
        ends = message if len(message) <= 2 * MAX_CHARS else f"{message[:MAX_CHARS]} {message[-MAX_CHARS:]}"
        words = _words(ends)
        said, subject = sorted(_marks(_stems(words))), sorted(_marks(_stems(words - _FRAMING)))
        return cls(bool(message), bool(_ASKS_TO_DROP.search(fold(ends))), said, subject)

    def __or__(self, other: "OpenTurn") -> "OpenTurn":
        return OpenTurn(
            self.spoken or other.spoken,
            self.asks_to_drop or other.asks_to_drop,
            sorted({*self.said, *other.said}),
            sorted({*self.subject, *other.subject}),
            sorted({*self.gone, *other.gone}),
        )

    def has_said(self, text: str, earlier: list[str]) -> bool:
        """Whether every word that carries the text is the user's, here or in their `earlier` messages."""
        return self.spoken and _marks(_subject(text) - _stems(_words(" ".join(earlier)))) <= set(self.said)

    def may_drop(self, text: str) -> bool:
        return self.asks_to_drop or not _marks(_subject(text)).isdisjoint(self.subject)

    def note_forgotten(self, texts: Iterable[str]) -> None:
        stems = {stem for text in texts for stem in _subject(text)} - {"not"}
        self.gone += _marks(stem for stem in stems if len(stem) > 2 or not stem.isascii())

    def repeats_forgotten(self, text: str) -> bool:
        """A turn that names what it had erased would bring it straight back."""
        return bool(self.gone) and not _marks(_subject(text)).isdisjoint(self.gone)


class OpenTurns:
    """Only a session's turns are known: a recall without one is a dry run."""

    def __init__(self) -> None:
        self._turns: dict[tuple[str, str], OpenTurn] = {}

    def open(self, viewer: Viewer, message: str) -> None:
        self.resume(viewer, OpenTurn.of(message))

    def resume(self, viewer: Viewer, turn: OpenTurn) -> None:
        if viewer.session:
            self.close(viewer)
            self._turns[viewer.session, viewer.peer] = turn
            if len(self._turns) > MAX_OPEN_TURNS:
                self._turns.pop(next(iter(self._turns.copy())), None)

    def get(self, viewer: Viewer) -> OpenTurn | None:
        return self._turns.get((viewer.session, viewer.peer))

    def close(self, viewer: Viewer) -> OpenTurn | None:
        return self._turns.pop((viewer.session, viewer.peer), None)
