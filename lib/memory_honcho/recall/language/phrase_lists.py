"""Finds listed phrases in comparable text. A regular expression would take longer to compile than a recall takes."""

from collections.abc import Callable, Iterable, Iterator

from ...base.text import is_unspaced
from .spelling import is_letter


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
