"""Where everything is kept."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..base.files import DataFolder
from ..errors import InputError

DEFAULT_CORE = "assistant"


@dataclass(frozen=True)
class Paths:
    home: Path
    core: str = DEFAULT_CORE

    @classmethod
    def find(cls, home: str | Path | None = None, core: str = DEFAULT_CORE) -> "Paths":
        if not re.fullmatch(r"\w[\w.-]*", core):
            raise InputError(f"{core!r} is not a core's name. Give the name of a folder under agents/.")
        home = home or os.environ.get("MEMORY_HONCHO_HOME") or os.environ.get("DEMIURGE_HOME") or "~/.demiurge"
        return cls(Path(home).expanduser().resolve(), core)

    @cached_property
    def data(self) -> Path:
        # Not under agents/: Demiurge commits that folder to git, and resets it on a rollback.
        return self.home / "memory" / "honcho" / self.core

    @cached_property
    def folder(self) -> DataFolder:
        return DataFolder(self.data)

    @cached_property
    def waiting(self) -> Path:
        return self.data.with_name(f".{self.core}.waiting")

    @cached_property
    def last_good_settings(self) -> Path:
        return self.data / "last_good_settings.json"

    @cached_property
    def core_folder(self) -> Path:
        return self.home / "agents" / self.core

    @cached_property
    def installed_config(self) -> Path:
        return self.core_folder / "agent" / "lib" / "memory_honcho" / "config.yaml"

    @cached_property
    def last_installed_config(self) -> Path:
        """Stands in for `installed_config` once an uninstall or a rollback has removed that."""
        return self.data / "installed.yaml"

    @cached_property
    def settings(self) -> Path:
        return self.data / "settings.yaml"

    @cached_property
    def archive(self) -> Path:
        return self.data / "archive.sqlite3"

    @cached_property
    def secret(self) -> Path:
        return self.data / "secret"

    @cached_property
    def outbox(self) -> Path:
        return self.data / "outbox.jsonl"

    @cached_property
    def rejected(self) -> Path:
        return self.data / "rejected.jsonl"

    @cached_property
    def ledger(self) -> Path:
        return self.data / "synced_turns.json"

    @cached_property
    def projects(self) -> Path:
        return self.data / "projects.json"

    @cached_property
    def connection(self) -> Path:
        return self.data / "connection.json"

    @cached_property
    def pending(self) -> Path:
        return self.data / "pending"

    @cached_property
    def work_wanted(self) -> Path:
        return self.data / "work_wanted"

    @cached_property
    def backups(self) -> Path:
        return self.data / "backups"

    @cached_property
    def drafts(self) -> Path:
        return self.data / "drafts"

    @cached_property
    def witness(self) -> Path:
        return self.data / "archive.used"

    @cached_property
    def log(self) -> Path:
        return self.data / "memory.log"
