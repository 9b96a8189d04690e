"""Hermes' `config.yaml`, edited in place: any YAML writer would also refold and respell the lines around ours."""

import json
import re
from collections.abc import Callable
from typing import Any

import yaml

from ..config.sources import parse_yaml
from ..errors import InputError
from .host_config import HostConfig, Keys

_ABSENT = object()


class YamlConfig(HostConfig):
    def parse(self, text: str) -> None:
        parse_yaml(text)  # Its errors give the line without quoting it.
        try:
            self.data = yaml.safe_load(text) or {}
        except (yaml.YAMLError, ValueError):
            raise InputError("it has a tag or a date that YAML does not know") from None
        self._text, self._newline = text, "\r\n" if "\r\n" in text else "\n"

    def text(self) -> str:
        return self._text

    def put(self, path: Keys, value: Any) -> None:
        self._edit(path, value, lambda: self._with(path, _written(value)))

    def drop(self, path: Keys) -> None:
        self._edit(path, _ABSENT, lambda: self._without(path))

    def _edit(self, path: Keys, value: Any, edited: Callable[[], str]) -> None:
        """An anchor or a merge can make an edit reach further than its line, so each one is checked."""
        expected = _replaced(self.data, path, value)
        try:
            self.parse(edited())
        except (InputError, LookupError):
            self.data = None
        if self.data != expected:
            raise InputError(f"{'.'.join(path)} cannot be changed alone in {self.path}. Write it as plain lines there.")

    def _member(self, path: Keys) -> tuple[Any, Any]:
        """The nodes of a key and its value."""
        key = None
        node: Any = yaml.compose(self._text, yaml.SafeLoader)
        for name in path:
            key, node = {one.value: (one, value) for one, value in node.value}[name]
        return key, node

    def _with(self, path: Keys, value: str) -> str:
        text, member = self._text, f"{path[-1]}: {value}"
        if path[-1] in self.get(*path[:-1]):
            old = self._member(path)[1]
            start, end = old.start_mark.index, old.end_mark.index
            return text[:start] + (value if start < end else f" {value}") + text[end:]
        key, parent = self._member(path[:-1])
        if not key and not getattr(parent, "flow_style", False):
            return text + self._newline * (text[-1:] not in "\n") + member + self._newline
        start, end = parent.start_mark.index, parent.end_mark.index
        if parent.value:
            first = parent.value[0][0].start_mark
            line_start = first.index - first.column
            if parent.flow_style:
                return f"{text[: first.index]}{member}, {text[first.index :]}"
            return f"{text[:line_start]}{' ' * first.column}{member}{self._newline}{text[line_start:]}"
        if not key or text[:start].rpartition("\n")[2].strip() != f"{key.value}:":  # Inside other braces.
            return f"{text[:start]}{{{member}}}{text[end:]}"
        indent = " " * (key.start_mark.column + 2)
        return f"{text[:start].rstrip(' ')}{self._newline}{indent}{member}{text[end:]}"

    def _without(self, path: Keys) -> str:
        text, (key, node), (parent_key, parent) = self._text, self._member(path), self._member(path[:-1])
        start, end = key.start_mark.index, node.end_mark.index
        if parent.flow_style:
            return text[:start] + re.sub(r"\A *, ?", "", text[end:])
        if parent_key and len(parent.value) == 1:
            colon = text.index(":", parent_key.end_mark.index) + 1
            return f"{text[:colon]} {{}}{text[colon:start].rstrip()}{text[end:]}"
        return text[: start - key.start_mark.column] + text[end:].partition("\n")[2]


def _written(value: Any) -> str:
    plain = isinstance(value, str) and re.fullmatch(r"\w[\w.-]*", value) and yaml.safe_load(value) == value
    return value if plain else "''" if value == "" else json.dumps(value)


def _replaced(data: dict[str, Any], path: Keys, value: Any) -> dict[str, Any]:
    inner = _replaced(data[path[0]], path[1:], value) if path[1:] else value
    return {key: one for key, one in (data | {path[0]: inner}).items() if one is not _ABSENT}
