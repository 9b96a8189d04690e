"""A JSON or JSON5 file, edited in place: any writer would drop its comments and its layout."""

import json
import re
from typing import Any

from . import json5
from .host_config import HostConfig, Keys
from .json5 import Node


class Json5Config(HostConfig):
    def parse(self, text: str) -> None:
        self._text = text if text.strip() else "{}\n"
        self._root = json5.parse(self._text)
        self.data = self._root.value

    def text(self) -> str:
        return self._text

    def put(self, path: Keys, value: Any) -> None:
        parent = self._at(path[:-1])
        if old := parent.children.get(path[-1]):
            self._splice(old.start, old.end, json.dumps(value))
        else:
            self._insert(parent, f"{json.dumps(path[-1])}: {json.dumps(value)}")

    def drop(self, path: Keys) -> None:
        self._remove(self._at(path[:-1]), self._at(path))

    def append(self, path: Keys, item: Any) -> None:
        """At the end, since Codex trusts a hook by its place in the list."""
        if not (items := list(self._at(path).children.values())):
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
        text, start, end = self._text, node.key_start, node.end if node.comma is None else node.comma + 1
        line_start, rest = text.rfind("\n", 0, start) + 1, re.compile(r"[ \t]*\r?\n").match(text, end)
        if rest and not text[line_start:start].strip():
            start, end = line_start, rest.end()
        elif node.comma is not None and text[end] == " ":
            end += 1
        self._splice(start, end, "")
        others = [other for other in parent.children.values() if other is not node]
        if node.comma is None and others and (comma := others[-1].comma):  # It would now be a trailing one.
            self._splice(comma, comma + 1, "")

    def _splice(self, start: int, end: int, new: str) -> None:
        self.parse(self._text[:start] + new + self._text[end:])
