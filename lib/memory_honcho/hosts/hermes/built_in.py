"""Hermes' built-in memory. It names a changed entry only by a part of its text, and only once that is gone."""

from contextlib import suppress
from pathlib import Path

from ...model.records import FactKind

# What it knows of the user could matter to any task; its own notes are found when their subject comes up.
TARGETS: dict[str, tuple[str, FactKind]] = {"user": ("USER.md", "profile"), "memory": ("MEMORY.md", "detail")}


class BuiltInMemory:
    def __init__(self, hermes_home: Path) -> None:
        self._folder = hermes_home / "memories"
        self._entries: dict[str, list[str]] = {}

    def file(self, target: str) -> Path:
        return (self._folder / TARGETS[target][0]).resolve()

    def read(self) -> None:
        for target in TARGETS:
            with suppress(OSError):
                text = self.file(target).read_text(encoding="utf-8", errors="replace")
                self._entries[target] = [entry.strip() for entry in text.split("\n§\n")]

    def change(self, target: str, part: str, new: str) -> str:
        """Returns the entry that held `part`, whole."""
        entries = self._entries.setdefault(target, [])
        old = next((entry for entry in entries if part and part in entry), "")
        entries[:] = [entry for entry in (*entries, new) if entry and entry != old]
        return old
