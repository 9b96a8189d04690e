"""Codex's `config.toml`, with its comments and layout."""

from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ..errors import InputError
from .host_config import HostConfig, Keys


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
        self.parse((text := self.text().rstrip()) and text + ending)  # The blank line before a last table goes too.

    def _at(self, path: Keys) -> Any:
        table: Any = self._document
        for key in path:
            table = table[key]
        return table
