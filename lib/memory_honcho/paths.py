"""Where everything is kept."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from .errors import InputError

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

    @property
    def data(self) -> Path:
        # Not under agents/: Demiurge commits that folder to git, and resets it on a rollback.
        return self.home / "memory" / "honcho" / self.core

    @property
    def core_folder(self) -> Path:
        return self.home / "agents" / self.core

    @property
    def installed_config(self) -> Path:
        return self.core_folder / "agent" / "lib" / "memory_honcho" / "config.yaml"

    @property
    def last_installed_config(self) -> Path:
        """Stands in for `installed_config` once an uninstall or a rollback has removed that."""
        return self.data / "installed.yaml"

    @property
    def settings(self) -> Path:
        return self.data / "settings.yaml"

    @property
    def archive(self) -> Path:
        return self.data / "archive.sqlite3"

    @property
    def outbox(self) -> Path:
        return self.data / "outbox.jsonl"

    @property
    def rejected(self) -> Path:
        return self.data / "rejected.jsonl"

    @property
    def ledger(self) -> Path:
        return self.data / "synced_turns.json"

    @property
    def cache(self) -> Path:
        return self.data / "cache.json"

    @property
    def health(self) -> Path:
        return self.data / "health.json"

    @property
    def connection(self) -> Path:
        return self.data / "connection.json"

    @property
    def log(self) -> Path:
        return self.data / "memory.log"
