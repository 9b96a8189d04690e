"""The records of a JSON or JSON Lines file, one at a time, each with its line.

The standard decoder does the parsing. ijson would not do: it turns half an emoji into a wrong character or an error,
names no line, and needs memory in the square of a file's nesting.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from .reading import BadRecord, InputFile, Item

MAX_ITEM_CHARS = 64_000_000
MAX_ITEM_VALUES = 5_000_000  # Each takes up to 200 bytes when parsed, however short it is written.
PIECE_CHARS = 2**18
# In a file that is one object, the records are in the list under one of these.
LISTS = ("conversations", "messages", "results", "memories", "facts")

_TOO_DEEP = "it is nested too deeply. Flatten or remove it."
_NOT_JSON = "it is not valid JSON. Correct it, or export it again."
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()
_LONGEST_TOKEN = 16  # An error this near the end of what has been read may be only a cut.


def require_few_values(text: str) -> None:
    if len(text) > MAX_ITEM_VALUES and sum(map(text.count, ",[{")) > MAX_ITEM_VALUES:
        raise BadRecord(f"one item has over {MAX_ITEM_VALUES:,} values. Remove it.")


def of_lines(document: InputFile) -> Iterator[Item]:
    for number, line in document.lines():
        if line.isspace():
            continue
        try:
            require_few_values(line)
            # Files that were joined have a byte-order mark where each began.
            value = json.loads(line.removeprefix("\ufeff"))
        except BadRecord as problem:
            raise document.refusal(f"line {number}", problem) from None
        except ValueError:
            raise document.refusal(f"line {number}", "it is not valid JSON. Write one whole object a line.") from None
        except RecursionError:
            raise document.refusal(f"line {number}", _TOO_DEEP) from None
        yield f"line {number}", value


def of_document(document: InputFile, envelope: dict[str, Any] | None = None) -> Iterator[Item]:
    """The items of the top list or of a well-known one; where there is neither, the whole document.

    `envelope` gets what stands beside a well-known list.
    """
    envelope, found_list = {} if envelope is None else envelope, False
    with document.open() as file:
        text = _Text(file)
        try:
            if text.peek() == "[":
                yield from _listed(text)
            else:
                for _ in text.members("{", "}"):
                    key = str(text.value())
                    text.expect(":")
                    if not found_list and key.lower() in LISTS and text.peek() == "[":
                        found_list = True
                        yield from _listed(text)
                    else:
                        envelope[key] = text.value()
                if not found_list:
                    yield "line 1", envelope
            text.expect("")
        except BadRecord as problem:
            raise document.refusal(f"line {text.line}", problem) from None


def _listed(text: "_Text") -> Iterator[Item]:
    for count, _ in enumerate(text.members("[", "]"), 1):
        yield f"line {text.line} (item {count})", text.value()  # An export is often one long line.


class _Text:
    """A window on the file that grows until it holds one whole value, which the standard decoder then reads."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._window, self._place, self.line = file, "", 0, 1

    def peek(self) -> str:
        """The next character but for spaces, or nothing at the end."""
        while True:
            self._move_to(_SPACE.match(self._window, self._place).end())  # type: ignore[union-attr]
            if self._place < len(self._window) or not self._read_more():
                return self._window[self._place : self._place + 1]

    def expect(self, mark: str) -> None:
        if self.peek() != mark:
            raise BadRecord(_NOT_JSON)
        self._place += len(mark)

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each member of a list or an object."""
        self.expect(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self.expect(",")
        self.expect(closing)

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._window, self._place)
                if end + _LONGEST_TOKEN < len(self._window) or not self._read_more():  # A number may go on.
                    self._move_to(end)
                    return value
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or error.pos + _LONGEST_TOKEN > len(self._window)
                if not (is_cut and self._read_more()):
                    self._move_to(error.pos)
                    raise BadRecord(_NOT_JSON) from None
            except RecursionError:
                raise BadRecord(_TOO_DEEP) from None
            except ValueError:
                raise BadRecord(_NOT_JSON) from None

    def _move_to(self, place: int) -> None:
        self.line += self._window.count("\n", self._place, place)
        self._place = place

    def _read_more(self) -> bool:
        held = len(self._window) - self._place
        if held > MAX_ITEM_CHARS:
            raise BadRecord(f"one item has over {MAX_ITEM_CHARS:,} characters. Remove it.")
        piece = self._file.read(min(max(PIECE_CHARS, held), MAX_ITEM_CHARS + 1 - held))
        if piece:
            self._window, self._place = self._window[self._place :] + piece, 0
            require_few_values(self._window)
        return bool(piece)
