"""The records of a JSON or JSON Lines file, one at a time, each with its line."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

import ijson

from .reading import MAX_DEPTH, MAX_LINE_CHARS, BadRecord, InputFile, Item

MAX_ITEM_CHARS = 64_000_000
PIECE_CHARS = 2**18
# In a file that is one object, the records are in the list under one of these.
LISTS = ("conversations", "results", "memories", "facts")

_BRACKETS = frozenset(("start_map", "end_map", "start_array", "end_array"))
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep. Flatten or remove it."
_NOT_JSON = "it is not valid JSON. Correct it, or export it again."
# Exports hold emoji that were cut in half, and the parser fails on the half or eats the next character.
_ESCAPES = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE)


def of_lines(document: InputFile) -> Iterator[Item]:
    for number, line in document.lines():
        if line.isspace():
            continue
        try:
            # Files that were joined have a byte-order mark where each began.
            value = json.loads(line.removeprefix("\ufeff"))
        except ValueError:
            raise document.refusal(f"line {number}", "it is not valid JSON. Write one whole object a line.") from None
        except RecursionError:
            raise document.refusal(f"line {number}", _TOO_DEEP) from None
        yield f"line {number}", value


def of_document(document: InputFile) -> Iterator[Item]:
    """The items of the top list or of a well-known one; where there is neither, the whole document."""
    events = ijson.sendable_list()
    parser, builder, line, idle, count = ijson.basic_parse_coro(events), _Builder(), 1, 0, 0
    with document.open() as file:
        for piece in _pieces(file):
            try:
                _feed(parser, piece)
                idle = 0 if events else idle + len(piece)
                if idle > MAX_LINE_CHARS:
                    raise BadRecord(f"a value has over {MAX_LINE_CHARS:,} characters. Shorten it.")
                items = builder.take(events, line, len(piece))
            except BadRecord as problem:
                raise document.refusal(f"line {line}", problem) from None
            events.clear()
            for start, value in items:
                count += 1
                yield f"line {start} (item {count})", value  # An export is often one long line.
            line += piece.endswith("\n")
    if not builder.found_list:
        yield "line 1", builder.root[0]


def _pieces(file: TextIO) -> Iterator[str]:
    """Lines, or parts of long ones that do not end inside an escape. The last is empty."""
    while piece := file.readline(PIECE_CHARS):
        while (
            "\\" in piece[-12:] and piece[-1] != "\n" and len(piece) < 2 * PIECE_CHARS and (more := file.readline(12))
        ):
            piece += more
        if len(piece) >= 2 * PIECE_CHARS:  # Nothing but escapes, so there is no safe place to cut.
            yield piece
        else:
            yield _ESCAPES.sub(lambda found: found[1] or "\ufffd", piece) if "\\u" in piece else piece
    yield ""


def _feed(parser: Any, piece: str) -> None:
    try:
        if piece:
            parser.send(piece.encode())
        else:
            parser.close()
    except (ijson.JSONError, ValueError, ArithmeticError):  # Their messages quote the text.
        raise BadRecord(_NOT_JSON) from None


class _Builder:
    """Makes values of the parser's events. `ijson.items` would too, but with no limits and no lines."""

    def __init__(self) -> None:
        self.root: list[Any] = []
        self.found_list = False
        self._open: list[Any] = [self.root]
        self._key = ""
        self._list: list[Any] | None = None
        self._start = self._size = 0

    def take(self, events: list[tuple[str, Any]], line: int, size: int) -> list[tuple[int, Any]]:
        """The items that these events complete, each with the line on which it began."""
        done, opened, key, parent = [], self._open, self._key, self._open[-1]
        self._size += size
        for event, value in events:
            if event == "map_key":
                key = value
            elif type(parent) is dict and event not in _BRACKETS:  # Nearly every value, so it goes first.
                parent[key] = value
            else:
                if event in ("end_map", "end_array"):
                    opened.pop()
                else:
                    self._begin(event, key, value, line)
                if (parent := opened[-1]) is self._list and parent:
                    done.append((self._start, parent.pop()))
                    self._size = 0
        self._key = key
        if self._size > MAX_ITEM_CHARS:
            raise BadRecord(f"one item has over {MAX_ITEM_CHARS:,} characters. Remove it.")
        return done

    def _begin(self, event: str, key: str, value: Any, line: int) -> None:
        opened, parent = self._open, self._open[-1]
        if event == "start_map":
            opened.append(value := {})
        elif event == "start_array":
            opened.append(value := [])
            if not self.found_list and (parent is self.root or (len(opened) == 3 and key.lower() in LISTS)):
                self._list, self.found_list = value, True
        if len(opened) > MAX_DEPTH + 1:
            raise BadRecord(_TOO_DEEP)
        if type(parent) is dict:
            parent[key] = value
        else:
            parent.append(value)
            if parent is self._list:
                self._start = line
