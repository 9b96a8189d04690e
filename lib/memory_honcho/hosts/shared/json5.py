"""Reads JSON5 and notes where each value stands, so that one can be changed without touching the rest."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ...errors import InputError
from .config_files import HostConfig, Keys

_TOKEN = re.compile(
    r"""(?P<gap>[\s\ufeff]+ | //[^\n]* | /\*.*?\*/)
      | "(?:[^"\\\n]|\\\r\n|\\.)*" | '(?:[^'\\\n]|\\\r\n|\\.)*' | [\w$.+-]+ | .""",
    re.DOTALL | re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(\r\n|.))", re.DOTALL)
_ESCAPED = dict(zip("bfnrtv0", "\b\f\n\r\t\v\0", strict=True)) | {"\n": "", "\r\n": ""}
_WORDS = {"true": True, "false": False, "null": None}


@dataclass
class Node:
    value: Any
    start: int
    end: int
    key_start: int = 0  # where its key begins; in a list, the same as `start`
    comma: int | None = None  # where the comma after it stands
    children: dict[str | int, "Node"] = field(default_factory=dict)


def parse(text: str) -> Node:
    tokens = (token for token in _TOKEN.finditer(f"{text}\n\0") if not token["gap"])  # NUL marks the end.
    root = _value(next(tokens), tokens)
    after = next(tokens)
    if after.start() <= len(text):
        raise _unexpected(after)
    return root


def _unexpected(token: re.Match[str]) -> InputError:
    line = token.string.rstrip("\n\0").count("\n", 0, token.start()) + 1
    return InputError(f"line {line} is not valid JSON5, or repeats a key")


def _value(token: re.Match[str], tokens: Iterator[re.Match[str]]) -> Node:
    if token[0] not in ("{", "["):
        return Node(_scalar(token), *token.span())
    node = Node(None, *token.span())
    closer = "}" if token[0] == "{" else "]"
    token = next(tokens)
    while token[0] != closer:
        key: str | int = len(node.children)
        key_start = token.start()
        if closer == "}":
            key = token[0] if re.fullmatch(r"[\w$]+", token[0]) else _string(token)
            if key in node.children or next(tokens)[0] != ":":
                raise _unexpected(token)
            token = next(tokens)
        child = node.children[key] = _value(token, tokens)
        child.key_start, token = key_start, next(tokens)
        if token[0] == ",":
            child.comma = token.start()
            token = next(tokens)
        elif token[0] != closer:
            raise _unexpected(token)
    values = {key: child.value for key, child in node.children.items()}
    node.value = values if closer == "}" else list(values.values())
    node.end = token.end()
    return node


def _scalar(token: re.Match[str]) -> Any:
    if token[0] in _WORDS:
        return _WORDS[token[0]]
    try:
        return int(token[0], 0) if re.fullmatch(r"[+-]?(\d+|0[xX]\w+)", token[0]) else float(token[0])
    except ValueError:
        return _string(token)


def _string(token: re.Match[str]) -> str:
    if len(token[0]) < 2 or token[0][0] not in "'\"":
        raise _unexpected(token)
    text = _ESCAPE.sub(lambda m: _ESCAPED.get(m[3], m[3]) if m[3] else chr(int(m[1] or m[2], 16)), token[0][1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")  # Pairs become one character.


class Json5Config(HostConfig):
    """Edited in place: any writer would drop its comments and its layout."""

    def parse(self, text: str) -> None:
        self._text = text if text.strip() else "{}\n"
        self._root = parse(self._text)
        self.data = self._root.value

    def text(self) -> str:
        return self._text

    def put(self, path: Keys, value: Any) -> None:
        parent = self._at(path[:-1])
        old = parent.children.get(path[-1])
        if old:
            self._splice(old.start, old.end, json.dumps(value))
        else:
            self._insert(parent, f"{json.dumps(path[-1])}: {json.dumps(value)}")

    def drop(self, path: Keys) -> None:
        self._remove(self._at(path[:-1]), self._at(path))

    def append(self, path: Keys, item: Any) -> None:
        """At the end, since Codex trusts a hook by its place in the list."""
        items = list(self._at(path).children.values())
        if not items:
            self._insert(self._at(path), json.dumps(item))
            return
        last, newline = items[-1], "\r\n" if "\r\n" in self._text else "\n"
        indent = self._text[self._text.rfind("\n", 0, last.start) + 1 : last.start]
        self._splice(last.end, last.end, f",{' ' if indent.strip() else newline + indent}{json.dumps(item)}")

    def discard(self, path: Keys, item: Any) -> None:
        parent = self._at(path)
        items = list(parent.children.values())
        index = next(index for index, node in enumerate(items) if node.value == item)
        start = items[index - 1].end
        if index and self._text[start : items[index].start].strip() == ",":
            self._splice(start, items[index].end, "")
        else:
            self._remove(parent, items[index])

    def _at(self, path: Keys) -> Node:
        node = self._root
        for key in path:
            node = node.children[key]
        return node

    def _insert(self, parent: Node, member: str) -> None:
        """As the first member, which needs no change to any other and keeps plain JSON plain."""
        inside, newline = parent.start + 1, "\r\n" if "\r\n" in self._text else "\n"
        if not parent.children:
            self._splice(inside, inside, member)
            return
        first = next(iter(parent.children.values()))
        opening_line = re.compile(r"[ \t]*(?://[^\r\n]*)?(?=\r?\n)").match(self._text, inside)
        indent = self._text[self._text.rfind("\n", 0, first.key_start) + 1 : first.key_start]
        if opening_line and not indent.strip():
            self._splice(opening_line.end(), opening_line.end(), f"{newline}{indent}{member},")
        else:
            self._splice(first.key_start, first.key_start, f"{member}, ")

    def _remove(self, parent: Node, node: Node) -> None:
        text = self._text
        start = node.key_start
        end = node.end if node.comma is None else node.comma + 1
        line_start = text.rfind("\n", 0, start) + 1
        rest = re.compile(r"[ \t]*\r?\n").match(text, end)
        if rest and not text[line_start:start].strip():
            start, end = line_start, rest.end()
        elif node.comma is not None and text[end] == " ":
            end += 1
        self._splice(start, end, "")
        others = [other for other in parent.children.values() if other is not node]
        comma = others[-1].comma if others else None
        if node.comma is None and comma:  # It would now be a trailing one.
            self._splice(comma, comma + 1, "")

    def _splice(self, start: int, end: int, new: str) -> None:
        self.parse(self._text[:start] + new + self._text[end:])
