"""Where everything is kept.

State belongs in the archive. A file beside it is one that people read or edit, that is needed before the archive opens
or while it is locked or damaged, or that no copy of the archive may hold.
"""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..base.files import DataFolder, Document, JsonFile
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
        home = home or os.environ.get("MEMORY_HONCHO_HOME")
        if home:
            return cls(Path(home).expanduser().resolve(), core).followed()
        # A program that names no home keeps what it has stored in Demiurge's.
        in_demiurge = cls.find(os.environ.get("DEMIURGE_HOME") or "~/.demiurge", core)
        if os.environ.get("DEMIURGE_HOME") or in_demiurge.holds_memory() or in_demiurge.core_folder.is_dir():
            return in_demiurge
        default = choice_file().read().paths or cls(own_home())
        return (default if core == DEFAULT_CORE else cls(default.home, core)).followed()

    def holds_memory(self) -> bool:
        return any(map(os.path.exists, (self.archive, self.settings, self.outbox, self.waiting)))

    def siblings(self) -> list["Paths"]:
        """The memories of all cores in this home."""
        return [Paths(self.home, folder.name) for folder in sorted(self.data.parent.glob("[!.]*/"))]

    def is_fixed(self) -> bool:
        """Whether its host can use it only where it is: Demiurge can, and so can one with further cores beside it."""
        return self.core_folder.is_dir() or any(one != self and one.holds_memory() for one in self.siblings())

    def followed(self) -> "Paths":
        """The memory that this one was merged into, or else itself."""
        seen = [self]
        while os.path.exists(seen[-1].merged_into):  # noqa: PTH110 - This never raises.
            target = JsonFile(seen[-1].merged_into, Choice).read().paths
            if target is None or target in seen or seen[-1].core_folder.is_dir():
                break
            seen.append(target)
        return seen[-1]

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
        """Stands in for a settings file that cannot be read. It has no secrets."""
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
        """The address that this home has used, so that a missing one counts as an outage."""
        return self.data / "connection.json"

    @cached_property
    def pending(self) -> Path:
        return self.data / "pending"

    @cached_property
    def work_wanted(self) -> Path:
        """A hook's request for background work. It is a file because a hook must not wait for a lock."""
        return self.data / "work_wanted"

    @cached_property
    def backups(self) -> Path:
        return self.data / "backups"

    @cached_property
    def drafts(self) -> Path:
        """Notes where a running backup, export or restore has its draft, for removal after a kill."""
        return self.data / "drafts"

    @cached_property
    def witness(self) -> Path:
        """An empty file that tells a lost archive from a new one."""
        return self.data / "archive.used"

    @cached_property
    def merged_into(self) -> Path:
        return self.data / "merged_into.json"

    @cached_property
    def log(self) -> Path:
        return self.data / "memory.log"


class Choice(Document):
    """Names a memory: the default, or the one that another was merged into."""

    home: str = ""
    core: str = DEFAULT_CORE
    apart: list[str] = []  # the data folders of those that are separate on purpose

    @property
    def paths(self) -> Paths | None:
        return Paths(Path(self.home), self.core) if self.home else None


def own_home() -> Path:
    """Ours in the user's data folder."""
    from platformdirs import user_data_path  # A host lacks it, and is always told its home.

    return user_data_path("memory-honcho", appauthor=False).resolve()


def choice_file() -> JsonFile[Choice]:
    return JsonFile(own_home() / "default.json", Choice, durable=True)
