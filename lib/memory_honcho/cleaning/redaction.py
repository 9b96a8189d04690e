"""Replaces credentials, and their values wherever else the same chat repeats them."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from urllib.parse import quote, unquote

from ..base.text import digest
from .credentials import MARKER, find_credentials

MIN_CHARS = 4
MAX_CHARS = 200  # A longer value is known by its long words.
MAX_PER_WORD = 8  # A word that more values share is itself replaced, which keeps the time linear.

_WORD = r"[A-Za-z0-9]+|[^\W\x00-\x7f]+"
# Everybody knows these, and a chat about them needs the words.
_DEFAULTS = frozenset("admin example guest mysql pass password postgres redis root secret test token user".split())


@dataclass(eq=False)
class Redactor:
    """One chat's. It holds salted digests and no value, so that it can wait on disk for the next turn."""

    salt: str = field(default_factory=lambda: os.urandom(16).hex())
    # By the digest of a value's longest word: each value's digest, with that word's offset and the value's length.
    seen: dict[str, dict[str, list[int]]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(map(len, self.seen.values()))

    def add(self, other: "Redactor") -> None:
        if other.salt == self.salt:
            for word, values in other.seen.items():
                self.seen.setdefault(word, {}).update(values)

    def redact(self, text: str) -> str:
        credentials = list(find_credentials(text))
        if not (credentials or self.seen):
            return text
        for value in {credential.value for credential in credentials}:
            self._note(value)
        return _replaced(text, [*((start, end) for start, end, _ in credentials), *self._repeats(text)])

    def redact_repeats(self, text: str) -> str:
        """For a text that was redacted before the rest of its turn or chat was read."""
        return _replaced(text, self._repeats(text))

    def _note(self, value: str) -> None:
        if len(value) > MAX_CHARS:
            spellings = set(re.findall(r"[A-Za-z0-9]{16,}", value))
        else:
            spellings = {value, value.rstrip("!"), unquote(value), quote(value, safe="")}
        for spelling in spellings:
            words = list(re.finditer(_WORD, spelling))
            if words and len(spelling) >= MIN_CHARS and spelling.lower() not in _DEFAULTS:
                longest = max(words, key=lambda word: len(word[0]))
                values = self.seen.setdefault(self._digest(longest[0]), {})
                values[self._digest(spelling)] = [longest.start(), len(spelling)]

    def _repeats(self, text: str) -> Iterator[tuple[int, int]]:
        if not self.seen:
            return
        digest_of = cache(self._digest)
        for word in re.finditer(_WORD, text):
            values = self.seen.get(digest_of(word[0]), {})
            if len(values) > MAX_PER_WORD and len(word[0]) >= MIN_CHARS:
                yield word.span()
                continue
            for value, (offset, length) in islice(values.items(), MAX_PER_WORD):
                start = word.start() - offset
                if start >= 0 and self._digest(text[start : start + length]) == value:
                    yield start, start + length

    def _digest(self, text: str) -> str:
        return digest(self.salt, text)


def _replaced(text: str, spans: Iterable[tuple[int, int]]) -> str:
    kept, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            kept += [text[done:start], MARKER]
        done = max(done, end)
    return "".join([*kept, text[done:]])
