"""Changes our own keys in a host's configuration file, and takes the changes back."""

import stat
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..base.files import replace_file
from ..errors import InputError, storage_errors
from ..hosts.installation import ConfigEdit
from ..hosts.nested import lookup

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
        if (text := self.text()) == self._unchanged:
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
