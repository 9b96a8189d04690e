"""Changes our own keys in a host's configuration file, and takes the changes back."""

import json
import re
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tomlkit
import yaml
from tomlkit.exceptions import TOMLKitError

from ...base.files import replace_file
from ...errors import InputError, storage_errors
from ...settings.sources import parse_yaml
from .installation import ConfigEdit, lookup

Keys = tuple[str, ...]


class HostConfig(ABC):
    """Edits stay in memory until `save`. A subclass knows the format, and keeps its comments."""

    data: Any

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with storage_errors(path):
                self.parse(path.read_bytes().decode() if path.exists() else "")
            if not isinstance(self.data, dict):
                raise InputError("it is not a mapping")
        except (UnicodeDecodeError, RecursionError, InputError) as error:
            cause = error if isinstance(error, InputError) else "it is not UTF-8, or is nested too deeply"
            raise InputError(f"{path} cannot be read: {cause}. Correct it, and run this again.") from None
        self._unchanged = self.text()

    @abstractmethod
    def parse(self, text: str) -> None: ...

    @abstractmethod
    def text(self) -> str: ...

    @abstractmethod
    def put(self, path: Keys, value: Any) -> None:
        """Set a key of a mapping that exists."""

    @abstractmethod
    def drop(self, path: Keys) -> None: ...

    def append(self, path: Keys, item: Any) -> None:
        self.put(path, [*self.get(*path), item])

    def discard(self, path: Keys, item: Any) -> None:
        self.put(path, [other for other in self.get(*path) if other != item])

    def get(self, *path: str) -> Any:
        return lookup(self.data, *path)

    def holds(self, change: ConfigEdit) -> bool:
        found = self.get(*change.path)
        return isinstance(found, list) and change.value in found if change.listed else bool(found == change.value)

    def apply(self, wanted: Sequence[ConfigEdit], known: Sequence[ConfigEdit]) -> list[ConfigEdit]:
        """Returns the changes with what they replaced. One that still holds keeps what was `known` of it.

        A known change that is no longer wanted is taken back.
        """
        goals = [(change.path, change.value) for change in wanted]
        self.revert([change for change in known if (change.path, change.value) not in goals])
        made = {change.path: change for change in known if self.holds(change)}
        missing = [
            change.model_copy(update={"existed": self._depth(change), "earlier": self.get(*change.path)})
            for change in wanted
            if not self.holds(change)
        ]
        for change in missing:
            made[change.path] = change.model_copy(deep=True)
            for end in range(1, len(change.path)):
                if self.get(*change.path[:end]) is None:
                    self.put(change.path[:end], {})
            if change.listed and self.get(*change.path) is not None:
                self.append(change.path, change.value)
            else:
                self.put(change.path, [change.value] if change.listed else change.value)
        # With no record of what a key was, it is taken out at the end. A list's item may be the user's own.
        unrecorded = (change for change in wanted if change.path not in made and not change.listed)
        return [*made.values(), *(one.model_copy(update={"existed": len(one.path) - 1}) for one in unrecorded)]

    def revert(self, changes: Sequence[ConfigEdit]) -> None:
        """A key that the user has changed since is theirs, and stays."""
        for change in filter(self.holds, reversed(changes)):
            if change.listed:
                self.discard(change.path, change.value)
            elif change.existed == len(change.path):
                self.put(change.path, change.earlier)
            else:
                self.drop(change.path)
            for end in range(len(change.path), change.existed, -1):
                if self.get(*change.path[:end]) in ({}, []):
                    self.drop(change.path[:end])

    def save(self) -> None:
        text = self.text()
        if text == self._unchanged:
            return
        target = self.path.resolve()  # It may be a link into somebody's dotfiles.
        with storage_errors(target):
            mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o600
            replace_file(target, [text.encode()])
            target.chmod(mode)

    def _depth(self, change: ConfigEdit) -> int:
        found = self.data
        for depth, key in enumerate(change.path):
            if found is not None and not isinstance(found, dict):
                raise InputError(f"In {self.path}, {'.'.join(change.path[:depth])} is not a mapping. Correct it.")
            if found is None or key not in found:
                return depth
            found = found[key]
        if change.listed and not isinstance(found, list | None):
            raise InputError(f"In {self.path}, {'.'.join(change.path)} is not a list. Correct it.")
        return len(change.path)


class TomlConfig(HostConfig):
    def parse(self, text: str) -> None:
        try:
            self._document = tomlkit.parse(text)
            self.data = self._document.unwrap()
        except TOMLKitError as error:  # Its own message may quote a key.
            raise InputError(f"line {getattr(error, 'line', 1)} is not valid TOML") from None

    def text(self) -> str:
        return self._document.as_string()

    def put(self, path: Keys, value: Any) -> None:
        self._at(path[:-1])[path[-1]] = tomlkit.table(is_super_table=True) if value == {} else value
        self.data = self._document.unwrap()

    def drop(self, path: Keys) -> None:
        ending = self.text()[len(self.text().rstrip()) :]
        del self._at(path[:-1])[path[-1]]
        text = self.text().rstrip()  # The blank line before a last table goes too.
        self.parse(text + ending if text else "")

    def _at(self, path: Keys) -> Any:
        table: Any = self._document
        for key in path:
            table = table[key]
        return table


_ABSENT = object()


class YamlConfig(HostConfig):
    """Edited in place: any YAML writer would also refold and respell the lines around ours."""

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
            if text and not text.endswith("\n"):
                text += self._newline
            return text + member + self._newline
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
        text = self._text
        key, node = self._member(path)
        parent_key, parent = self._member(path[:-1])
        start, end = key.start_mark.index, node.end_mark.index
        if parent.flow_style:
            return text[:start] + re.sub(r"\A *, ?", "", text[end:])
        if parent_key and len(parent.value) == 1:
            colon = text.index(":", parent_key.end_mark.index) + 1
            return f"{text[:colon]} {{}}{text[colon:start].rstrip()}{text[end:]}"
        return text[: start - key.start_mark.column] + text[end:].partition("\n")[2]


def _written(value: Any) -> str:
    if isinstance(value, str) and re.fullmatch(r"\w[\w.-]*", value) and yaml.safe_load(value) == value:
        return value
    return "''" if value == "" else json.dumps(value)


def _replaced(data: dict[str, Any], path: Keys, value: Any) -> dict[str, Any]:
    inner = _replaced(data[path[0]], path[1:], value) if path[1:] else value
    return {key: one for key, one in (data | {path[0]: inner}).items() if one is not _ABSENT}
